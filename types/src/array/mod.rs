//! Arrays of any type, with up to six dimensions and any bounds.
//!
//! The stored form is packed by [`crate::row`]: the number of dimensions, each one's length and lower bound, then the
//! elements with the last subscript varying fastest. An empty array has no dimensions.

pub(crate) mod io;
mod subscript;

use smallvec::SmallVec;

use crate::io::check_size;
use crate::{Datum, Env, Error, Oid, Result, Type, Value, bail, row};
pub use subscript::Bounds;

pub const DIMENSIONS_MAX: usize = 6;
pub const ELEMENTS_MAX: usize = 134_217_727;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub len: usize,
    pub lower: i64,
}

pub type Dimensions = SmallVec<[Dimension; 2]>;

impl Dimension {
    pub fn from_one(len: usize) -> Self {
        Dimension { len, lower: 1 }
    }

    pub fn upper(self) -> i64 {
        self.lower + self.len as i64 - 1
    }
}

/// How many elements an array of this shape has, if PostgreSQL allows the shape.
pub fn element_count(dims: &[Dimension]) -> Result<usize> {
    check_dimension_count(dims.len())?;
    let count = dims.iter().fold(usize::from(!dims.is_empty()), |count, dim| count.saturating_mul(dim.len));
    if count > ELEMENTS_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed ({ELEMENTS_MAX})");
    }
    if let Some(dim) = dims.iter().find(|dim| dim.upper() >= i32::MAX.into() || dim.lower < i32::MIN.into()) {
        bail!(PROGRAM_LIMIT_EXCEEDED, "array lower bound is too large: {}", dim.lower);
    }
    Ok(count)
}

fn check_dimension_count(count: usize) -> Result<()> {
    if count > DIMENSIONS_MAX {
        bail!(
            PROGRAM_LIMIT_EXCEEDED,
            "number of array dimensions ({count}) exceeds the maximum allowed ({DIMENSIONS_MAX})"
        );
    }
    Ok(())
}

/// A view of an array datum.
#[derive(Clone, Debug)]
pub struct Array<'a> {
    dims: Dimensions,
    elements: &'a [u8],
}

impl<'a> Array<'a> {
    pub fn new(packed: &'a [u8]) -> Self {
        let mut reader = row::Reader::new(packed);
        let mut number = || reader.next().map_or(0, Datum::int);
        let dims = (0..number()).map(|_| Dimension { len: number() as usize, lower: number() }).collect();
        Array { dims, elements: reader.rest() }
    }

    pub fn dims(&self) -> &[Dimension] {
        &self.dims
    }

    /// The number of elements in all dimensions together.
    pub fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).reduce(|count, len| count * len).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.dims.is_empty()
    }

    pub fn iter(&self) -> row::Reader<'a> {
        row::Reader::new(self.elements)
    }

    /// What orders arrays whose elements are equal.
    pub(crate) fn shape(&self) -> impl Iterator<Item = i64> {
        let lengths = self.dims.iter().map(|dim| dim.len as i64);
        [self.dims.len() as i64].into_iter().chain(lengths).chain(self.dims.iter().map(|dim| dim.lower))
    }

    /// An array of the same shape.
    pub fn map(&self, change: &mut dyn FnMut(Datum<'a>) -> Result<Value>) -> Result<Value> {
        let mut changed = ArrayBuilder::new();
        for element in self.iter() {
            changed.push(change(element)?.datum());
        }
        changed.finish_shaped(&self.dims)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ArrayBuilder {
    elements: Vec<u8>,
    len: usize,
}

impl ArrayBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn push(&mut self, element: Datum) {
        row::push(&mut self.elements, element);
        self.len += 1;
    }

    /// Adds all of an array's elements.
    pub fn append(&mut self, array: &Array) {
        self.elements.extend_from_slice(array.elements);
        self.len += array.len();
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn memory_bytes(&self) -> usize {
        self.elements.len()
    }

    /// An array of one dimension that starts at 1.
    pub fn finish(&self) -> Value {
        let mut packed = Vec::new();
        self.write(&[Dimension::from_one(self.len)], &mut packed);
        packed.into()
    }

    pub fn finish_shaped(&self, dims: &[Dimension]) -> Result<Value> {
        assert_eq!(element_count(dims)?, self.len, "the shape must hold the elements");
        check_size(self.elements.len())?;
        let mut packed = Vec::new();
        self.write(dims, &mut packed);
        Ok(packed.into())
    }

    fn write(&self, dims: &[Dimension], out: &mut Vec<u8>) {
        let dims = if self.is_empty() { &[] } else { dims };
        out.reserve(self.elements.len() + 8);
        row::push(out, Datum::Int(dims.len() as i64));
        for dim in dims {
            row::push(out, Datum::Int(dim.len as i64));
            row::push(out, Datum::Int(dim.lower));
        }
        out.extend_from_slice(&self.elements);
    }
}

/// An array of one dimension that starts at 1.
pub fn pack<'a>(elements: impl IntoIterator<Item = Datum<'a>>) -> Value {
    let mut builder = ArrayBuilder::new();
    elements.into_iter().for_each(|element| builder.push(element));
    builder.finish()
}

/// An array of type `ty` as a value of `anyarray`, which carries its type after its elements. It is never stored.
pub fn described(ty: &Type, packed: &[u8]) -> Value {
    [packed, &ty.oid().to_be_bytes()].concat().into()
}

/// The array's own type and its stored form, be it [`described`] or not.
pub fn revealed<'a>(ty: &Type, packed: &'a [u8], env: &dyn Env) -> Result<(Type, &'a [u8])> {
    if *ty != Type::ANYARRAY {
        return Ok((ty.clone(), packed));
    }
    let own =
        packed.split_last_chunk().and_then(|(rest, oid)| Some((env.type_by_oid(Oid::from_be_bytes(*oid))?, rest)));
    own.filter(|(ty, _)| ty.element().is_some())
        .ok_or_else(|| Error::unsupported("this use of a value of type anyarray"))
}

/// `ARRAY[a, b]` of arrays: one more dimension. NULL counts as an empty array.
pub fn stack<'a>(arrays: impl IntoIterator<Item = Datum<'a>>) -> Result<Value> {
    let (mut builder, mut inner, mut count) = (ArrayBuilder::new(), None, 0);
    for array in arrays {
        let array = Array::new(array.non_null().map_or(&[], Datum::bytes));
        if *inner.get_or_insert_with(|| array.dims.clone()) != array.dims {
            bail!(
                ARRAY_SUBSCRIPT_ERROR,
                "multidimensional arrays must have array expressions with matching dimensions"
            );
        }
        builder.append(&array);
        count += 1;
    }
    let mut dims: Dimensions = inner.unwrap_or_default();
    if !dims.is_empty() {
        dims.insert(0, Dimension::from_one(count));
    }
    builder.finish_shaped(&dims)
}
