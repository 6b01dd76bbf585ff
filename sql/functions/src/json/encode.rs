//! Writes any SQL value as JSON text.

use pgsub_types::array::{self, Array, Dimension};
use pgsub_types::datetime::{DateStyle, date, timestamp};
use pgsub_types::json::{self, write_string};
use pgsub_types::{Datum, Env, Error, Kind, Result, Type, bail, io, record, row};

pub fn write_value(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    match ty.kind() {
        _ if datum.is_null() => out.extend_from_slice(b"null"),
        Kind::Bool => out.extend_from_slice(if datum.bool() { b"true" } else { b"false" }),
        Kind::Json | Kind::Jsonb | Kind::Int2 | Kind::Int4 | Kind::Int8 => io::write_text(ty, datum, env, out)?,
        Kind::Float4 | Kind::Float8 | Kind::Numeric => {
            let start = out.len();
            io::write_text(ty, datum, env, out)?;
            // NaN and the infinities are not JSON numbers.
            if !out.last().is_some_and(u8::is_ascii_digit) {
                out.insert(start, b'"');
                out.push(b'"');
            }
        }
        Kind::Hstore => json::Json::new(datum.bytes()).write(out),
        Kind::Array => write_array(ty, datum, ",", env, out)?,
        Kind::Pseudo if *ty == Type::ANYARRAY => write_array(ty, datum, ",", env, out)?,
        Kind::Record => write_record(ty, datum, ",", env, out)?,
        _ => write_quoted(ty, datum, env, out)?,
    }
    Ok(())
}

/// Whether `ABSENT ON NULL` leaves a member out of an object of type `object`. In `jsonb` a JSON null goes too.
pub fn is_absent(object: &Type, ty: &Type, value: Datum) -> bool {
    match (object.kind(), ty.kind(), value) {
        (Kind::Jsonb, Kind::Jsonb, Datum::Bytes(stored)) => matches!(json::Json::new(stored), json::Json::Null),
        (Kind::Jsonb, Kind::Json, Datum::Bytes(text)) => text.trim_ascii() == b"null",
        _ => value.is_null(),
    }
}

pub fn write_key(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    match ty.kind() {
        Kind::Array | Kind::Record | Kind::Json | Kind::Jsonb => {
            bail!(INVALID_PARAMETER_VALUE, "key value must be scalar, not array, composite, or json")
        }
        Kind::Bool => write_string(if datum.bool() { b"true" } else { b"false" }, out),
        _ => write_quoted(ty, datum, env, out)?,
    }
    Ok(())
}

fn write_quoted(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    match ty.kind() {
        Kind::Text | Kind::Varchar | Kind::Bpchar | Kind::Name | Kind::Unknown => write_string(datum.bytes(), out),
        kind @ (Kind::Date | Kind::Timestamp | Kind::TimestampTz) => {
            let (value, zone) = (datum.int(), &env.formats().time_zone);
            out.push(b'"');
            match kind {
                Kind::Date => date::write(value, DateStyle::default(), out),
                Kind::Timestamp => timestamp::write_iso_8601(value, None, out),
                _ => timestamp::write_iso_8601(
                    timestamp::wall_clock(value, zone),
                    Some(timestamp::offset_at(value, zone)),
                    out,
                ),
            }
            out.push(b'"');
        }
        // These types of PostGIS bring their own casts to JSON.
        Kind::Opaque if matches!(ty.base().name(), "geometry" | "geography") => {
            return Err(Error::unsupported(format_args!("turning a value of type {ty} into JSON")));
        }
        _ => write_string(io::to_text(ty, datum, env)?.as_bytes(), out),
    }
    Ok(())
}

/// `separator` goes between the items of the outermost dimension.
pub fn write_array(ty: &Type, datum: Datum, separator: &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (ty, packed) = array::revealed(ty, datum.bytes(), env)?;
    let array = Array::new(packed);
    let element = ty.element().ok_or_else(|| Error::internal("an array type has no element type"))?;
    let dims = if array.is_empty() { &[Dimension::from_one(0)] } else { array.dims() };
    write_dimension(element, dims, &mut array.iter(), separator, env, out)
}

fn write_dimension(
    ty: &Type,
    dims: &[Dimension],
    elements: &mut row::Reader,
    separator: &str,
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<()> {
    let Some((first, inner)) = dims.split_first() else {
        return write_value(ty, elements.next().unwrap_or_default(), env, out);
    };
    out.push(b'[');
    for index in 0..first.len {
        out.extend_from_slice(if index > 0 { separator.as_bytes() } else { b"" });
        write_dimension(ty, inner, elements, ",", env, out)?;
    }
    out.push(b']');
    Ok(())
}

pub fn write_record(ty: &Type, datum: Datum, separator: &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (ty, packed) = record::revealed(ty, datum.bytes(), env)?;
    out.push(b'{');
    for (index, (field, value)) in record::fields(&ty, packed).enumerate() {
        out.extend_from_slice(if index > 0 { separator.as_bytes() } else { b"" });
        write_string(field.name.as_bytes(), out);
        out.push(b':');
        write_value(&field.ty, value, env, out)?;
    }
    out.push(b'}');
    Ok(())
}

/// Turns the JSON text that is the whole of `out` into a value of type `ty`.
pub fn finish_as(ty: &Type, out: &mut Vec<u8>) -> Result<()> {
    if ty.kind() == Kind::Jsonb {
        let text = out.clone();
        out.clear();
        json::parse(&text, out)?;
    }
    Ok(())
}
