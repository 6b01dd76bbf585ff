//! Composite values. One is held as its fields packed by [`crate::row`]; fields added to the type since read as NULL.
//!
//! A `record` whose fields the binder does not know is [`described`]: it carries them with it. It is never stored.

use crate::io::{self, is_space};
use crate::{Datum, Env, Error, Field, Result, Type, Value, bail, error, row};

pub fn pack<'a>(fields: impl IntoIterator<Item = Datum<'a>>) -> Value {
    let mut packed = Vec::with_capacity(128);
    fields.into_iter().for_each(|field| row::push(&mut packed, field));
    packed.into()
}

/// Each field of the type, with its value.
pub fn fields<'t, 'a>(ty: &'t Type, packed: &'a [u8]) -> impl Iterator<Item = (&'t Field, Datum<'a>)> + use<'t, 'a> {
    ty.fields().unwrap_or_default().iter().zip(row::Reader::new(packed).chain(std::iter::repeat(Datum::Null)))
}

pub fn field(packed: &[u8], index: usize) -> Datum<'_> {
    row::Reader::new(packed).nth(index).unwrap_or_default()
}

/// What a described record starts with. No text has a zero byte.
const DESCRIBED: Datum<'static> = Datum::Bytes(b"\0described record");

/// A record of type `ty` as a value of the shapeless `record`.
pub fn described(ty: &Type, packed: &[u8]) -> Value {
    if ty.is_shapeless() {
        return packed.to_vec().into();
    }
    let mut out = Vec::new();
    [DESCRIBED, Datum::Bytes(packed)].into_iter().for_each(|part| row::push(&mut out, part));
    push_type(ty, &mut out);
    out.into()
}

fn push_type(ty: &Type, out: &mut Vec<u8>) {
    let row_type = ty.element().unwrap_or(ty);
    let fields = row_type.fields().filter(|_| *row_type == Type::RECORD);
    row::push(out, Datum::Int(ty.oid().into()));
    row::push(out, fields.map_or(Datum::Null, |fields| Datum::Int(fields.len() as i64)));
    for field in fields.unwrap_or_default() {
        row::push(out, Datum::from_text(&field.name));
        row::push(out, Datum::Int(field.typmod.into()));
        push_type(&field.ty, out);
    }
}

fn read_type(parts: &mut row::Reader, env: &dyn Env) -> Option<Type> {
    let (Datum::Int(oid), count) = (parts.next()?, parts.next()?) else { return None };
    let Datum::Int(count) = count else { return env.type_by_oid(oid as u32) };
    let field = |_| {
        let (name @ Datum::Bytes(_), Datum::Int(typmod)) = (parts.next()?, parts.next()?) else { return None };
        Some(Field { name: name.text().into(), typmod: typmod as i32, ty: read_type(parts, env)? })
    };
    let record = Type::new_record((0..count).map(field).collect::<Option<_>>()?);
    if record.oid() == oid as u32 { Some(record) } else { record.array() }
}

/// The packed fields of a record, be it described or not.
pub fn content<'a>(ty: &Type, packed: &'a [u8]) -> &'a [u8] {
    match (ty.is_shapeless() && field(packed, 0) == DESCRIBED).then(|| field(packed, 1)) {
        Some(Datum::Bytes(content)) => content,
        _ => packed,
    }
}

/// A type that has the record's fields, and those fields packed.
pub fn revealed<'a>(ty: &Type, packed: &'a [u8], env: &dyn Env) -> Result<(Type, &'a [u8])> {
    if !ty.is_shapeless() {
        return Ok((ty.clone(), packed));
    }
    let mut parts = row::Reader::new(packed);
    match (parts.next(), parts.next()) {
        (Some(mark), Some(Datum::Bytes(content)))
            if mark == DESCRIBED
                && let Some(ty) = read_type(&mut parts, env) =>
        {
            Ok((ty, content))
        }
        _ => Err(shapeless()),
    }
}

pub fn shapeless() -> Error {
    Error::unsupported("this use of a record whose fields are not known before the query runs")
}

fn input_fields(ty: &Type) -> Result<&[Field]> {
    ty.fields().ok_or_else(|| error!(FEATURE_NOT_SUPPORTED, "input of anonymous composite types is not implemented"))
}

pub(crate) fn parse(ty: &Type, text: &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let malformed =
        |detail| error!(INVALID_TEXT_REPRESENTATION, "malformed record literal: \"{text}\"").with_detail(detail);
    let fields = input_fields(ty)?;
    let mut rest = io::trim_space(text).strip_prefix('(').ok_or_else(|| malformed("Missing left parenthesis."))?;
    let mut scratch = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(',').ok_or_else(|| malformed("Too few columns."))?;
        }
        if rest.starts_with([',', ')']) {
            row::push(out, Datum::Null);
        } else {
            let item = take_item(&mut rest, &[',', ')']).ok_or_else(|| malformed("Unexpected end of input."))?;
            row::push(out, io::decode_text(&field.ty, field.typmod, &item, env, &mut scratch)?);
        }
    }
    match rest.strip_prefix(')') {
        Some("") => Ok(()),
        Some(_) => Err(malformed("Junk after right parenthesis.")),
        None => Err(malformed("Too many columns.")),
    }
}

/// Unquotes up to the first of `ends` outside quotes; `None` if there is none.
pub(crate) fn take_item(rest: &mut &str, ends: &[char]) -> Option<String> {
    let (mut item, mut quoted, mut chars) = (String::new(), false, rest.chars());
    while quoted || !chars.as_str().starts_with(ends) {
        match chars.next()? {
            '\\' => item.push(chars.next()?),
            '"' if quoted && chars.as_str().starts_with('"') => item.extend(chars.next()),
            '"' => quoted = !quoted,
            char => item.push(char),
        }
    }
    *rest = chars.as_str();
    Some(item)
}

/// Quotes what was written from `start` on, if it is empty or holds white space or one of `special`.
pub(crate) fn quote_item(out: &mut Vec<u8>, start: usize, special: &[u8]) -> Result<()> {
    if out.len() == start || out[start..].iter().any(|byte| is_space(*byte) || special.contains(byte)) {
        let item = out.split_off(start);
        out.push(b'"');
        for byte in item {
            out.extend(std::iter::repeat_n(byte, 1 + usize::from(matches!(byte, b'"' | b'\\'))));
        }
        out.push(b'"');
    }
    // Each level of nesting doubles the quotes.
    io::check_size(out.len() - start)
}

pub(crate) fn write(ty: &Type, packed: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (ty, packed) = revealed(ty, packed, env)?;
    out.push(b'(');
    for (index, (field, datum)) in fields(&ty, packed).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if !datum.is_null() {
            let start = out.len();
            io::write_text(&field.ty, datum, env, out)?;
            quote_item(out, start, b"\"\\(),")?;
        }
    }
    out.push(b')');
    Ok(())
}

/// Another server's OIDs for its own types mean nothing here, so only built-in ones are checked.
pub(crate) fn check_binary_type(sent: i32, expected: &Type) -> Result<()> {
    match Type::builtin(sent as u32) {
        Some(sent) if Type::builtin(expected.oid()).is_some() && sent != *expected => {
            bail!(DATATYPE_MISMATCH, "binary data has type {sent} instead of expected {expected}")
        }
        _ => Ok(()),
    }
}

pub(crate) fn receive(ty: &Type, mut bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (fields, count) = (input_fields(ty)?, io::take_i32(&mut bytes)?);
    if count as usize != fields.len() {
        bail!(DATATYPE_MISMATCH, "wrong number of columns: {count}, expected {}", fields.len());
    }
    let mut scratch = Vec::new();
    for field in fields {
        check_binary_type(io::take_i32(&mut bytes)?, &field.ty)?;
        row::push(out, io::take_part(&field.ty, field.typmod, &mut bytes, env, &mut scratch)?);
    }
    io::exactly::<0>(bytes).map(drop)
}

pub(crate) fn send(ty: &Type, packed: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (ty, packed) = revealed(ty, packed, env)?;
    out.extend_from_slice(&(ty.fields().unwrap_or_default().len() as i32).to_be_bytes());
    for (field, datum) in fields(&ty, packed) {
        out.extend_from_slice(&field.ty.oid().to_be_bytes());
        io::write_binary_with_length(&field.ty, datum, env, out)?;
    }
    Ok(())
}
