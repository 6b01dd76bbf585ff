//! Array constructors, subscripts and casts.

use std::sync::Arc;

use pgsub_planner::plan::{ArrayMap, Expr, Subscript};
use pgsub_types::array::{self, Array, ArrayBuilder, Bounds};
use pgsub_types::{Datum, Result, Value, Vector, bail};

use super::{Evaluator, Input};

enum Place {
    Element(Vec<i64>),
    Slice(Vec<Bounds>),
}

fn operands(subscripts: &[Subscript]) -> impl Iterator<Item = &Expr> {
    subscripts
        .iter()
        .flat_map(|subscript| match subscript {
            Subscript::Index(index) => [Some(index), None],
            Subscript::Slice(lower, upper) => [lower.as_ref(), upper.as_ref()],
        })
        .flatten()
}

/// `None` if one of the operands' values is null.
fn place(subscripts: &[Subscript], values: &[Datum<'_>]) -> Option<Place> {
    let numbers: Vec<_> = values.iter().map(|value| value.non_null().map(Datum::int)).collect::<Option<_>>()?;
    if subscripts.iter().all(|subscript| matches!(subscript, Subscript::Index(_))) {
        return Some(Place::Element(numbers));
    }
    let mut numbers = numbers.into_iter();
    let bounds = subscripts.iter().map(|subscript| match subscript {
        Subscript::Index(_) => Bounds { lower: Some(1), upper: numbers.next() },
        Subscript::Slice(lower, upper) => Bounds {
            lower: lower.as_ref().and_then(|_| numbers.next()),
            upper: upper.as_ref().and_then(|_| numbers.next()),
        },
    });
    Some(Place::Slice(bounds.collect()))
}

impl Evaluator<'_> {
    pub(super) fn array(&self, elements: &[Expr], input: &Input<'_>) -> Result<Arc<Vector>> {
        let stacks = elements.first().is_some_and(|element| element.ty.element().is_some() && !element.ty.is_domain());
        self.map(elements, input, |row| {
            if stacks { array::stack(row.iter().copied()) } else { Ok(array::pack(row.iter().copied())) }
        })
    }

    pub(super) fn subscript(&self, array: &Expr, subscripts: &[Subscript], input: &Input<'_>) -> Result<Arc<Vector>> {
        self.map([array].into_iter().chain(operands(subscripts)), input, |row| {
            match (row[0], place(subscripts, &row[1..])) {
                (Datum::Bytes(array), Some(Place::Element(indexes))) => Ok(Array::new(array).get(&indexes).to_value()),
                (Datum::Bytes(array), Some(Place::Slice(bounds))) => Array::new(array).slice(&bounds),
                _ => Ok(Value::Null),
            }
        })
    }

    pub(super) fn assign_subscript(
        &self,
        array: &Expr,
        subscripts: &[Subscript],
        value: &Expr,
        input: &Input<'_>,
    ) -> Result<Arc<Vector>> {
        self.map([array, value].into_iter().chain(operands(subscripts)), input, |row| {
            let array = Array::new(row[0].non_null().map_or(&[], Datum::bytes));
            match (place(subscripts, &row[2..]), row[1]) {
                (None, _) => bail!(NULL_VALUE_NOT_ALLOWED, "array subscript in assignment must not be null"),
                (Some(Place::Element(indexes)), value) => array.with_element(&indexes, value),
                (Some(Place::Slice(_)), Datum::Null) => Ok(row[0].to_value()),
                (Some(Place::Slice(bounds)), source) => array.with_slice(&bounds, &Array::new(source.bytes())),
            }
        })
    }

    pub(super) fn map_array(&self, map: &ArrayMap, input: &Input<'_>) -> Result<Arc<Vector>> {
        let arrays = self.evaluate(&map.array, input)?;
        self.collect(input.rows(), |row| {
            let Datum::Bytes(packed) = arrays.get(row) else { return Ok(Value::Null) };
            let array = Array::new(packed);
            let (elements, rows) = (Arc::new(array.iter().collect()), vec![row as u32; array.len()]);
            let mapped =
                self.evaluate(&map.body, &Input::With(&Input::Gathered(input, &rows), map.element, &elements))?;
            let mut out = ArrayBuilder::new();
            mapped.iter().for_each(|element| out.push(element));
            out.finish_shaped(array.dims())
        })
    }
}
