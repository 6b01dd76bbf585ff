//! The least and greatest value of a block's boolean, integer and decimal columns, by which scans skip it unread.

use pgsub_types::row::{self, Reader, push_varint};
use pgsub_types::{Datum, Result, Value};

use crate::ColumnId;
use crate::cells::{self, Tag};

/// Only rows whose `Bool`, `Int` or `Decimal` column lies in `min..=max` are wanted. `Value::Null` leaves that side open.
#[derive(Clone, Debug)]
pub struct ColumnBounds {
    pub column: ColumnId,
    pub min: Value,
    pub max: Value,
}

pub(super) fn write(id: ColumnId, tag: Tag, words: &[i64], out: &mut Vec<u8>) {
    let (least, most) =
        words.iter().fold((i64::MAX, i64::MIN), |(least, most), &word| (least.min(word), most.max(word)));
    push_varint(out, id.into());
    row::push(out, cells::scalar(tag, least));
    row::push(out, cells::scalar(tag, most));
}

/// Whether no row of the block can be within all the bounds.
pub(crate) fn exclude(zones: &[u8], bounds: &[ColumnBounds]) -> Result<bool> {
    let mut reader = Reader::new(zones);
    while !bounds.is_empty() && !reader.rest().is_empty() {
        let (id, least, most) = (reader.varint()?, reader.datum()?, reader.datum()?);
        let excludes = |bound: &ColumnBounds| is_below(most, bound.min.datum()) || is_below(bound.max.datum(), least);
        if bounds.iter().any(|bound| u64::from(bound.column) == id && excludes(bound)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// False where the two cannot be compared.
fn is_below(a: Datum<'_>, b: Datum<'_>) -> bool {
    let scaled = |units: i64, digits: u8| 10i128.checked_pow(digits.into())?.checked_mul(units.into());
    match (a, b) {
        (Datum::Bool(a), Datum::Bool(b)) => !a && b,
        (Datum::Int(a), Datum::Int(b)) => a < b,
        (Datum::Decimal { units: a, scale: a_scale }, Datum::Decimal { units: b, scale: b_scale }) => {
            let scale = a_scale.max(b_scale);
            scaled(a, scale - a_scale).zip(scaled(b, scale - b_scale)).is_some_and(|(a, b)| a < b)
        }
        _ => false,
    }
}
