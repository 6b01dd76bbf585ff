//! Each type's text and binary forms, as PostgreSQL reads and writes them.
//!
//! Input applies the type modifier but knows nothing of a domain's constraints. Output is never given a NULL.

use std::fmt::Display;

use crate::geometry::Figure;
use crate::json::Json;
use crate::network::Inet;
use crate::text_search::{self, query::Query};
use crate::{Datum, Env, Error, Kind, Lsn, Result, Type, Typmod, Value, VectorBuilder};
use crate::{array, bail, bytea, error, float, integer, numeric, oid, record, text, typmod};
use crate::{bits, datetime, hstore, json, money, network, range, tid};

/// The largest value, as in PostgreSQL.
pub const VALUE_BYTES_MAX: usize = (1 << 30) - 5;

/// Refuses to make a value of this size.
#[inline]
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > VALUE_BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "requested length too large");
    }
    crate::memory_cap::check("A value", bytes)
}

#[cold]
pub fn invalid_input(ty: impl Display, text: &str) -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type {ty}: \"{text}\"")
}

#[cold]
pub fn bad_binary() -> Error {
    error!(INVALID_BINARY_REPRESENTATION, "incorrect binary data format")
}

/// White space as C's `isspace` has it.
#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[inline]
pub fn trim_space(text: &str) -> &str {
    text.trim_matches(|char| u8::try_from(char).is_ok_and(is_space))
}

/// The whole of a binary value of fixed size.
#[inline]
pub(crate) fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| if bytes.len() < N { short_binary() } else { bad_binary() })
}

#[cold]
fn short_binary() -> Error {
    error!(PROTOCOL_VIOLATION, "insufficient data left in message")
}

pub(crate) fn take_i32(bytes: &mut &[u8]) -> Result<i32> {
    Ok(i32::from_be_bytes(exactly(bytes.split_off(..4).unwrap_or_default())?))
}

/// Reads a part of an array or record: a length (-1 for NULL) and that many bytes.
pub(crate) fn take_part<'a, 'b: 'a>(
    ty: &Type,
    typmod: Typmod,
    bytes: &mut &'b [u8],
    env: &dyn Env,
    scratch: &'a mut Vec<u8>,
) -> Result<Datum<'a>> {
    match take_i32(bytes)? {
        -1 => Ok(Datum::Null),
        length => {
            decode_binary(ty, typmod, bytes.split_off(..length as u32 as usize).ok_or_else(bad_binary)?, env, scratch)
        }
    }
}

/// Writes a length (-1 for NULL), then the binary form.
pub fn write_binary_with_length(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(&(-1_i32).to_be_bytes());
    if !datum.is_null() {
        let start = out.len();
        write_binary(ty, datum, env, out)?;
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

pub fn parse_text(ty: &Type, typmod: Typmod, text: &str, env: &dyn Env) -> Result<Value> {
    Ok(decode_text(ty, typmod, text, env, &mut Vec::new())?.to_value())
}

pub fn parse_binary(ty: &Type, typmod: Typmod, bytes: &[u8], env: &dyn Env) -> Result<Value> {
    Ok(decode_binary(ty, typmod, bytes, env, &mut Vec::new())?.to_value())
}

#[inline]
pub fn read_text(ty: &Type, typmod: Typmod, text: &str, env: &dyn Env, out: &mut VectorBuilder) -> Result<()> {
    out.push(decode_text(ty, typmod, text, env, &mut Vec::new())?);
    Ok(())
}

#[inline]
pub fn read_binary(ty: &Type, typmod: Typmod, bytes: &[u8], env: &dyn Env, out: &mut VectorBuilder) -> Result<()> {
    out.push(decode_binary(ty, typmod, bytes, env, &mut Vec::new())?);
    Ok(())
}

pub fn to_text(ty: &Type, datum: Datum, env: &dyn Env) -> Result<String> {
    let mut text = Vec::new();
    write_text(ty, datum, env, &mut text)?;
    String::from_utf8(text).map_err(Error::internal)
}

/// Runs a reader that appends bytes.
#[inline]
pub(crate) fn filled(scratch: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Datum<'_>> {
    scratch.clear();
    fill(scratch)?;
    Ok(Datum::Bytes(scratch))
}

#[inline]
fn fitted<'a>(ty: &Type, typmod: Typmod, value: Value, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    match value {
        Value::Int(value) => typmod::apply_in(ty, typmod, Datum::Int(value), false, scratch),
        Value::Decimal { units, scale } => {
            typmod::apply_in(ty, typmod, Datum::Decimal { units, scale }, false, scratch)
        }
        _ => Ok(typmod::apply(ty, typmod, value.datum(), false)?.held_in(scratch)),
    }
}

/// Reads text without allocating: the result borrows from the input, or from `scratch`, which is overwritten.
pub fn decode_text<'a>(
    ty: &Type,
    typmod: Typmod,
    text: &'a str,
    env: &dyn Env,
    scratch: &'a mut Vec<u8>,
) -> Result<Datum<'a>> {
    Ok(match ty.kind() {
        Kind::Opaque if let Some(like) = ty.like() => {
            filled(scratch, |out| write_text(like, parse_text(like, crate::NO_TYPMOD, text, env)?.datum(), env, out))?
        }
        Kind::Bool => Datum::Bool(integer::parse_bool(text).ok_or_else(|| invalid_input("boolean", text))?),
        Kind::Int2 | Kind::Int4 | Kind::Int8 => Datum::Int(integer::parse(ty, text)?),
        Kind::Oid => Datum::Int(integer::parse_unsigned(ty.base(), text)?),
        Kind::Reg if text == "-" => Datum::Int(0),
        Kind::Reg if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Datum::Int(integer::parse_unsigned(&Type::OID, text)?)
        }
        Kind::Reg => Datum::Int(env.object_by_name(ty.base().oid(), text)?.into()),
        Kind::Float4 | Kind::Float8 => Datum::Float(float::parse(ty, text)?),
        Kind::Numeric => fitted(ty, typmod, numeric::io::parse(text)?, scratch)?,
        Kind::Char => Datum::Int(text::parse_char(text.as_bytes()).into()),
        Kind::Name => Datum::from_text(text::truncate_name(text)),
        Kind::Text | Kind::Citext | Kind::Unknown | Kind::Opaque => Datum::from_text(text),
        Kind::Varchar | Kind::Bpchar => typmod::apply_in(ty, typmod, Datum::from_text(text), false, scratch)?,
        Kind::Bytea => filled(scratch, |out| bytea::parse(text, out))?,
        Kind::Uuid => filled(scratch, |out| bytea::parse_uuid(text, out))?,
        Kind::Tid => Datum::Int(tid::parse(text)?),
        Kind::Lsn if *ty.base() == Type::XID8 => Datum::Int(integer::parse_unsigned(ty.base(), text)?),
        Kind::Lsn => Datum::Int(text.parse::<Lsn>()?.0 as i64),
        Kind::Enum => match env.enum_rank(ty.base().oid(), text) {
            Some(rank) => env.check_enum_rank(ty.base().oid(), rank).map(|()| Datum::Int(rank))?,
            None => bail!(INVALID_TEXT_REPRESENTATION, "invalid input value for enum {}: \"{text}\"", ty.base()),
        },
        Kind::Array => filled(scratch, |out| array::io::parse(ty, typmod::effective(ty, typmod), text, env, out))?,
        Kind::Record => filled(scratch, |out| record::parse(ty, text, env, out))?,
        Kind::Void => Datum::Bytes(b""),
        datetime::io::kinds!() => datetime::io::parse(ty, typmod, text, env, scratch)?,
        Kind::Json => json::validate(text.as_bytes()).map(|()| Datum::from_text(text))?,
        Kind::Jsonb => filled(scratch, |out| json::parse(text.as_bytes(), out))?,
        Kind::JsonPath => filled(scratch, |out| json::path::Path::parse(text).map(|path| path.write(out)))?,
        Kind::Hstore => filled(scratch, |out| hstore::parse(text, out))?,
        Kind::Money => Datum::Int(money::parse(text)?),
        Kind::Inet => filled(scratch, |out| Inet::parse(ty, text).map(|inet| inet.store(out)))?,
        Kind::MacAddr => filled(scratch, |out| network::parse_mac(ty, text, out))?,
        Kind::Bit => filled(scratch, |out| bits::parse(text, out).and_then(|()| bits::fit(ty, typmod, false, out)))?,
        Kind::Geometric => filled(scratch, |out| Figure::parse(ty, text).map(|figure| figure.store(out)))?,
        Kind::TsVector => filled(scratch, |out| text_search::vector::parse(text, out))?,
        Kind::TsQuery => {
            filled(scratch, |out| Query::parse(text, &mut |term| Ok(Query::Term(term))).map(|query| query.store(out)))?
        }
        Kind::Range | Kind::Multirange => filled(scratch, |out| range::io::parse(ty, text, env, out))?,
        _ => bail!(FEATURE_NOT_SUPPORTED, "cannot accept a value of type {ty}"),
    })
}

/// Reads the binary form without allocating, as [`decode_text`] does.
pub fn decode_binary<'a>(
    ty: &Type,
    typmod: Typmod,
    bytes: &'a [u8],
    env: &dyn Env,
    scratch: &'a mut Vec<u8>,
) -> Result<Datum<'a>> {
    Ok(match ty.kind() {
        Kind::Bool => Datum::Bool(exactly::<1>(bytes)? != [0]),
        Kind::Char => Datum::Int(u8::from_be_bytes(exactly(bytes)?).into()),
        Kind::Int2 => Datum::Int(i16::from_be_bytes(exactly(bytes)?).into()),
        Kind::Int4 => Datum::Int(i32::from_be_bytes(exactly(bytes)?).into()),
        Kind::Int8 | Kind::Lsn | Kind::Money => Datum::Int(i64::from_be_bytes(exactly(bytes)?)),
        Kind::Tid => Datum::Int(tid::receive(bytes)?),
        Kind::Oid | Kind::Reg => Datum::Int(u32::from_be_bytes(exactly(bytes)?).into()),
        Kind::Float4 => Datum::Float(f32::from_be_bytes(exactly(bytes)?).into()),
        Kind::Float8 => Datum::Float(f64::from_be_bytes(exactly(bytes)?)),
        Kind::Numeric => fitted(ty, typmod, numeric::io::receive(bytes)?, scratch)?,
        Kind::Text | Kind::Citext | Kind::Unknown => Datum::Bytes(text::checked(bytes)?),
        Kind::Varchar | Kind::Bpchar => {
            typmod::apply_in(ty, typmod, Datum::Bytes(text::checked(bytes)?), false, scratch)?
        }
        Kind::Name | Kind::Enum | Kind::Void | Kind::Json => {
            decode_text(ty, typmod, text::validate(bytes)?, env, scratch)?
        }
        Kind::Opaque if has_binary(ty) => Datum::Bytes(text::checked(bytes)?),
        Kind::Bytea => Datum::Bytes(bytes),
        Kind::Uuid => exactly::<16>(bytes).map(|_| Datum::Bytes(bytes))?,
        Kind::Array => filled(scratch, |out| array::io::receive(ty, typmod::effective(ty, typmod), bytes, env, out))?,
        Kind::Record => filled(scratch, |out| record::receive(ty, bytes, env, out))?,
        datetime::io::kinds!() => datetime::io::receive(ty, typmod, bytes, scratch)?,
        Kind::Jsonb | Kind::JsonPath => decode_text(ty, typmod, json::versioned_text(bytes)?, env, scratch)?,
        Kind::Hstore => filled(scratch, |out| hstore::receive(bytes, out))?,
        Kind::Inet => filled(scratch, |out| Inet::receive(ty, bytes).map(|inet| inet.store(out)))?,
        Kind::MacAddr => filled(scratch, |out| network::receive_mac(ty, bytes, out))?,
        Kind::Bit => filled(scratch, |out| bits::receive(bytes, out).and_then(|()| bits::fit(ty, typmod, false, out)))?,
        Kind::Geometric => filled(scratch, |out| Figure::receive(ty, bytes).map(|figure| figure.store(out)))?,
        Kind::TsVector => filled(scratch, |out| text_search::vector::receive(bytes, out))?,
        Kind::TsQuery => filled(scratch, |out| Query::from_bytes(bytes).map(|query| query.store(out)))?,
        Kind::Range | Kind::Multirange => filled(scratch, |out| range::io::receive(ty, bytes, env, out))?,
        _ => return Err(no_binary(ty)),
    })
}

#[inline]
fn write_int(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

pub fn write_text(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    match ty.kind() {
        Kind::Bool => out.push(if datum.bool() { b't' } else { b'f' }),
        Kind::Int2 | Kind::Int4 | Kind::Int8 | Kind::Oid => write_int(datum.int(), out),
        Kind::Reg if datum.int() == 0 => out.push(b'-'),
        Kind::Reg => match env.object_name(ty.base().oid(), datum.int() as u32) {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => write_int(datum.int(), out),
        },
        kind @ (Kind::Float4 | Kind::Float8) => {
            float::write(kind, datum.float(), env.formats().extra_float_digits, out)
        }
        Kind::Numeric => numeric::io::write(datum, out),
        Kind::Char => text::write_char(datum.int() as u8, out),
        Kind::Name | Kind::Text | Kind::Varchar | Kind::Bpchar | Kind::Citext | Kind::Unknown | Kind::Opaque => {
            out.extend_from_slice(datum.bytes());
        }
        Kind::Bytea => bytea::write(datum.bytes(), env.formats().bytea_output, out),
        Kind::Uuid => bytea::write_uuid(datum.bytes(), out),
        Kind::Tid => tid::write(datum.int(), out),
        Kind::Lsn if *ty.base() == Type::XID8 => out.extend_from_slice((datum.int() as u64).to_string().as_bytes()),
        Kind::Lsn => out.extend_from_slice(Lsn(datum.int() as u64).to_string().as_bytes()),
        Kind::Enum => match env.enum_label(ty.base().oid(), datum.int()) {
            Some(label) => out.extend_from_slice(label.as_bytes()),
            None => bail!(INVALID_BINARY_REPRESENTATION, "invalid internal value for enum {ty}: {}", datum.int()),
        },
        Kind::Array => array::io::write(ty, datum.bytes(), env, out)?,
        Kind::Record => record::write(ty, datum.bytes(), env, out)?,
        Kind::Void => {}
        kind @ datetime::io::kinds!() => datetime::io::write(kind, datum, env, out),
        Kind::Json | Kind::JsonPath | Kind::Bit => out.extend_from_slice(datum.bytes()),
        Kind::Jsonb => Json::new(datum.bytes()).write(out),
        Kind::Hstore => hstore::write(datum.bytes(), out),
        Kind::Money => money::write(datum.int(), out),
        Kind::Inet => Inet::from_bytes(datum.bytes()).write(ty, out),
        Kind::MacAddr => network::write_mac(datum.bytes(), out),
        Kind::Geometric => Figure::from_bytes(ty, datum.bytes()).write(env.formats().extra_float_digits, out),
        Kind::TsVector => text_search::vector::write(datum.bytes(), out),
        Kind::TsQuery => Query::from_bytes(datum.bytes())?.write(out),
        Kind::Range | Kind::Multirange => range::io::write(ty, datum.bytes(), env, out)?,
        _ if *ty == Type::ANYARRAY => {
            let (ty, packed) = array::revealed(ty, datum.bytes(), env)?;
            array::io::write(&ty, packed, env, out)?
        }
        _ => bail!(FEATURE_NOT_SUPPORTED, "cannot display a value of type {ty}"),
    }
    Ok(())
}

pub fn write_binary(ty: &Type, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    match ty.kind() {
        Kind::Bool => out.push(datum.bool().into()),
        Kind::Char => out.push(datum.int() as u8),
        Kind::Int2 => out.extend_from_slice(&(datum.int() as i16).to_be_bytes()),
        Kind::Int4 | Kind::Oid | Kind::Reg => out.extend_from_slice(&(datum.int() as i32).to_be_bytes()),
        Kind::Int8 | Kind::Lsn | Kind::Money => out.extend_from_slice(&datum.int().to_be_bytes()),
        Kind::Tid => out.extend_from_slice(&datum.int().to_be_bytes()[2..]),
        Kind::Float4 => out.extend_from_slice(&(datum.float() as f32).to_be_bytes()),
        Kind::Float8 => out.extend_from_slice(&datum.float().to_be_bytes()),
        Kind::Numeric => numeric::io::send(datum, out),
        Kind::Name | Kind::Text | Kind::Varchar | Kind::Bpchar | Kind::Citext | Kind::Unknown => {
            out.extend_from_slice(datum.bytes());
        }
        Kind::Bytea | Kind::Uuid | Kind::Json | Kind::MacAddr | Kind::Geometric | Kind::TsVector | Kind::TsQuery => {
            out.extend_from_slice(datum.bytes())
        }
        Kind::Opaque if has_binary(ty) => out.extend_from_slice(datum.bytes()),
        Kind::Enum | Kind::Void => write_text(ty, datum, env, out)?,
        Kind::Array => array::io::send(ty, datum.bytes(), env, out)?,
        Kind::Record => record::send(ty, datum.bytes(), env, out)?,
        kind @ datetime::io::kinds!() => datetime::io::send(kind, datum, out),
        Kind::Jsonb | Kind::JsonPath => {
            out.push(json::WIRE_VERSION);
            write_text(ty, datum, env, out)?;
        }
        Kind::Hstore => hstore::send(datum.bytes(), env, out)?,
        Kind::Inet => Inet::send(ty, datum.bytes(), out),
        Kind::Bit => bits::send(datum.bytes(), out),
        Kind::Range | Kind::Multirange => range::io::send(ty, datum.bytes(), env, out)?,
        _ if *ty == Type::ANYARRAY => {
            let (ty, packed) = array::revealed(ty, datum.bytes(), env)?;
            array::io::send(&ty, packed, env, out)?
        }
        _ => return Err(no_binary(ty)),
    }
    Ok(())
}

fn no_binary(ty: &Type) -> Error {
    Error::unsupported(format_args!("the binary format of type {ty}"))
}

fn all_parts(ty: &Type, test: fn(&Type) -> bool) -> bool {
    ty.element().or(ty.subtype()).is_none_or(test)
        && ty.fields().unwrap_or_default().iter().all(|field| test(&field.ty))
}

pub fn has_binary(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Opaque => ty.base().oid() == oid::XML,
        Kind::Pseudo => *ty == Type::ANYARRAY,
        _ => all_parts(ty, has_binary),
    }
}

/// Whether the binary form from another server means the same here. An OID that stands for a name does not.
pub fn binary_is_portable(ty: &Type) -> bool {
    !matches!(ty.kind(), Kind::Reg | Kind::Opaque | Kind::Pseudo) && all_parts(ty, binary_is_portable)
}
