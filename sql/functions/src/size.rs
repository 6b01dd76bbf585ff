//! About the bytes that PostgreSQL takes for a value, were it not compressed: what `pg_stats` gives as its width.

use pgsub_types::array::Array;
use pgsub_types::{Datum, Env, Kind, Result, Type, io, record};

const HEADER: usize = 4;
/// A value of up to this many bytes is stored under a header of one.
const SHORT_MAX: usize = 126;

/// As a column of a row.
pub fn stored_size(ty: &Type, value: Datum, env: &dyn Env) -> Result<usize> {
    let size = size(ty, value, env)?;
    Ok(if ty.length() < 0 && size - HEADER <= SHORT_MAX { size - HEADER + 1 } else { size })
}

/// With a full header.
fn size(ty: &Type, value: Datum, env: &dyn Env) -> Result<usize> {
    if let Ok(fixed) = usize::try_from(ty.length()) {
        return Ok(fixed);
    }
    Ok(match ty.kind() {
        Kind::Numeric => {
            // The binary form has the same digits, after 8 bytes where the stored one has 2.
            let mut sent = Vec::new();
            io::write_binary(ty, value, env, &mut sent)?;
            HEADER + sent.len() - 6
        }
        Kind::Array if let Some(element) = ty.element() => {
            let array = Array::new(value.bytes());
            let null_map = if array.iter().any(|it| it.is_null()) { array.len().div_ceil(8) } else { 0 };
            let sizes = array
                .iter()
                .filter(|it| !it.is_null())
                .map(|it| Ok(size(element, it, env)?.next_multiple_of(alignment(element))));
            (16 + 8 * array.dims().len() + null_map).next_multiple_of(8) + sizes.sum::<Result<usize>>()?
        }
        Kind::Record => {
            let mut end = 24_usize;
            for (field, value) in record::fields(ty, value.bytes()).filter(|(_, value)| !value.is_null()) {
                let size = stored_size(&field.ty, value, env)?;
                let is_short = field.ty.length() < 0 && size <= SHORT_MAX + 1;
                end = end.next_multiple_of(if is_short { 1 } else { alignment(&field.ty) }) + size;
            }
            end
        }
        _ => HEADER + value.bytes().len(),
    })
}

fn alignment(ty: &Type) -> usize {
    match (ty.kind(), ty.length()) {
        (Kind::Uuid | Kind::Name, _) | (_, 1) => 1,
        (_, 2) => 2,
        (_, 8..) => 8,
        _ => 4,
    }
}
