//! Reading and assigning elements and slices.

use super::{Array, ArrayBuilder, Dimension, Dimensions, element_count};
use crate::{Datum, Result, Value, bail};

/// The ends of a slice in one dimension; a missing end is the array's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub lower: Option<i64>,
    pub upper: Option<i64>,
}

fn spanning(lower: i64, upper: i64) -> Dimension {
    Dimension { len: (upper - lower + 1).max(0) as usize, lower }
}

/// Whether the element at `position` of an array lies in `region`.
fn lies_in(dims: &[Dimension], region: &[Dimension], mut position: usize) -> bool {
    dims.iter().zip(region).rev().all(|(dim, part)| {
        let subscript = dim.lower + (position % dim.len) as i64;
        position /= dim.len;
        (part.lower..=part.upper()).contains(&subscript)
    })
}

impl<'a> Array<'a> {
    /// NULL if there is no such element.
    pub fn get(&self, subscripts: &[i64]) -> Datum<'a> {
        let position = self.dims.iter().zip(subscripts).try_fold(0, |position, (dim, subscript)| {
            (dim.lower..=dim.upper()).contains(subscript).then(|| position * dim.len + (subscript - dim.lower) as usize)
        });
        let position = position.filter(|_| subscripts.len() == self.dims.len());
        position.and_then(|position| self.iter().nth(position)).unwrap_or_default()
    }

    fn region(&self, bounds: &[Bounds]) -> impl Iterator<Item = (i64, i64)> {
        self.dims.iter().enumerate().map(|(index, dim)| {
            let bounds = bounds.get(index).copied().unwrap_or_default();
            (bounds.lower.unwrap_or(dim.lower), bounds.upper.unwrap_or(dim.upper()))
        })
    }

    pub fn slice(&self, bounds: &[Bounds]) -> Result<Value> {
        let mut sliced = ArrayBuilder::new();
        if bounds.len() > self.dims.len() {
            return Ok(sliced.finish());
        }
        let clipped = self.region(bounds).zip(&self.dims);
        let region: Dimensions =
            clipped.map(|((lower, upper), dim)| spanning(lower.max(dim.lower), upper.min(dim.upper()))).collect();
        for (position, element) in self.iter().enumerate() {
            if lies_in(&self.dims, &region, position) {
                sliced.push(element);
            }
        }
        sliced.finish_shaped(&region.iter().map(|dim| Dimension::from_one(dim.len)).collect::<Dimensions>())
    }

    /// `array[subscripts] = element`. For a NULL array use `Array::new(&[])`, which is empty.
    pub fn with_element(&self, subscripts: &[i64], element: Datum) -> Result<Value> {
        if !self.is_empty() && subscripts.len() != self.dims.len() {
            bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
        }
        let region: Dimensions = subscripts.iter().map(|&subscript| spanning(subscript, subscript)).collect();
        self.replace(&region, &mut std::iter::once(element))
    }

    /// `array[bounds] = source`.
    pub fn with_slice(&self, bounds: &[Bounds], source: &Array) -> Result<Value> {
        let ends: Option<Vec<_>> = match self.dims.len() {
            0 => bounds.iter().map(|bounds| bounds.lower.zip(bounds.upper)).collect(),
            count if count < bounds.len() => bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts"),
            _ => Some(self.region(bounds).collect()),
        };
        let Some(ends) = ends else {
            bail!(ARRAY_SUBSCRIPT_ERROR, "array slice subscript must provide both boundaries")
        };
        if ends.iter().any(|(lower, upper)| lower > upper) {
            bail!(ARRAY_SUBSCRIPT_ERROR, "upper bound cannot be less than lower bound");
        }
        let region: Dimensions = ends.into_iter().map(|(lower, upper)| spanning(lower, upper)).collect();
        if source.len() < element_count(&region)? {
            bail!(ARRAY_SUBSCRIPT_ERROR, "source array too small");
        }
        self.replace(&region, &mut source.iter())
    }

    /// An array of one dimension grows to take in the region, with NULLs in any gap.
    fn replace<'s>(&self, region: &[Dimension], source: &mut dyn Iterator<Item = Datum<'s>>) -> Result<Value> {
        let covering = self.dims.iter().zip(region);
        let covering = covering.map(|(dim, part)| spanning(dim.lower.min(part.lower), dim.upper().max(part.upper())));
        let dims: Dimensions = if self.is_empty() { region.into() } else { covering.collect() };
        if self.dims.len() > 1 && dims != self.dims {
            bail!(ARRAY_SUBSCRIPT_ERROR, "array subscript out of range");
        }
        let gap = self.dims.first().map_or(0, |dim| (dim.lower - dims[0].lower) as usize);
        let mut old = std::iter::repeat_n(Datum::Null, gap).chain(self.iter());
        let mut replaced = ArrayBuilder::new();
        for position in 0..element_count(&dims)? {
            let old = old.next().unwrap_or_default();
            if lies_in(&dims, region, position) {
                replaced.push(source.next().unwrap_or_default());
            } else {
                replaced.push(old);
            }
        }
        replaced.finish_shaped(&dims)
    }
}
