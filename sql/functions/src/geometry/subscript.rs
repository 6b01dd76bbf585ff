//! Subscripts of the types that are a fixed number of coordinates or points, counted from 0.

use std::ops::Range;

use pgsub_types::{Datum, Value, bail};

use crate::Registry;

/// Where a part of `width` bytes lies in a stored figure.
fn locate(args: &[Datum], width: usize) -> Option<Range<usize>> {
    let start = usize::try_from(args[1].int()).ok()? * width;
    (start < args[0].bytes().len()).then_some(start..start + width)
}

pub(super) fn register(r: &mut Registry) {
    for (ty, part, width) in
        [("point", "float8", 8), ("line", "float8", 8), ("lseg", "point", 16), ("box", "point", 16)]
    {
        r.scalar(&format!("figure_subscript({ty}, int4) -> {part}"), move |_, args| {
            let stored = locate(args, width).map(|range| &args[0].bytes()[range]);
            Ok(stored
                .map(|part| part.try_into().map_or(part.into(), |float| Value::Float(f64::from_be_bytes(float))))
                .into())
        });
        r.scalar(&format!("figure_subscript_assign({ty}, int4, {part}) -> {ty}"), move |_, args| {
            let mut stored = match *args {
                [_, Datum::Null, _] => bail!(NULL_VALUE_NOT_ALLOWED, "array subscript in assignment must not be null"),
                [Datum::Null, ..] | [.., Datum::Null] => return Ok(args[0].into()),
                _ => args[0].bytes().to_vec(),
            };
            let Some(range) = locate(args, width) else { bail!(ARRAY_SUBSCRIPT_ERROR, "array subscript out of range") };
            match args[2] {
                Datum::Float(float) => stored[range].copy_from_slice(&float.to_be_bytes()),
                point => stored[range].copy_from_slice(point.bytes()),
            }
            Ok(stored.into())
        })
        .lax();
    }
}
