//! The text and binary forms of ranges and multiranges.

use super::{
    Cut, EMPTY, LOWER_INCLUSIVE, NO_LOWER, NO_UPPER, Range, UPPER_INCLUSIVE, parts, store, store_union, subtype,
};
use crate::io::{self, bad_binary, take_i32, trim_space};
use crate::{Datum, Env, Error, Kind, NO_TYPMOD, Result, Type, Value, error, record};

fn malformed(ty: &Type, text: &str, detail: &str) -> Error {
    let what = if ty.kind() == Kind::Range { "range" } else { "multirange" };
    error!(INVALID_TEXT_REPRESENTATION, "malformed {what} literal: \"{text}\"").with_detail(detail)
}

/// Takes a range off the front of `rest` and appends its stored form.
fn take_range(ty: &Type, text: &str, rest: &mut &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let malformed = |detail| malformed(ty, text, detail);
    if rest.get(..5).is_some_and(|word| word.eq_ignore_ascii_case("empty")) {
        *rest = &rest[5..];
        store(None, out);
        return Ok(());
    }
    let includes_lower = rest.starts_with('[');
    let mut bounds = [None, None];
    for (bound, (before, missing)) in bounds
        .iter_mut()
        .zip([("[(", "Missing left parenthesis or bracket."), (",", "Missing comma after lower bound.")])
    {
        *rest = rest.strip_prefix(|c| before.contains(c)).ok_or_else(|| malformed(missing))?;
        if !rest.starts_with([',', ')', ']']) {
            *bound =
                Some(record::take_item(rest, &[',', ')', ']']).ok_or_else(|| malformed("Unexpected end of input."))?);
        }
    }
    let includes_upper = rest.starts_with(']');
    *rest = rest.strip_prefix([')', ']']).ok_or_else(|| malformed("Too many commas."))?;
    if ty.kind() == Kind::Range && !rest.is_empty() {
        return Err(malformed("Junk after right parenthesis or bracket."));
    }
    let [lower, upper] =
        bounds.map(|bound| bound.map_or(Ok(Value::Null), |text| io::parse_text(subtype(ty), NO_TYPMOD, &text, env)));
    let (lower, upper) = (lower?, upper?);
    store(
        Range::checked(
            ty,
            Cut::lower(ty, lower.datum(), includes_lower),
            Cut::upper(ty, upper.datum(), includes_upper),
        )?,
        out,
    );
    Ok(())
}

fn store_all(ty: &Type, ranges: &[Vec<u8>], out: &mut Vec<u8>) {
    store_union(ranges.iter().filter_map(|range| Range::from_bytes(ty, range)).collect(), out);
}

pub fn parse(ty: &Type, text: &str, env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let mut rest = trim_space(text);
    if ty.kind() == Kind::Range {
        take_range(ty, text, &mut rest, env, out)?;
    } else {
        rest = trim_space(rest.strip_prefix('{').ok_or_else(|| malformed(ty, text, "Missing left brace."))?);
        let mut ranges = Vec::new();
        while !rest.starts_with('}') {
            if !ranges.is_empty() {
                rest = trim_space(
                    rest.strip_prefix(',')
                        .ok_or_else(|| malformed(ty, text, "Expected comma or end of multirange."))?,
                );
            }
            let mut range = Vec::new();
            take_range(ty, text, &mut rest, env, &mut range)?;
            ranges.push(range);
            rest = trim_space(rest);
        }
        rest = &rest[1..];
        store_all(ty, &ranges, out);
    }
    if rest.is_empty() { Ok(()) } else { Err(malformed(ty, text, "Junk after the closing bracket.")) }
}

pub fn write(ty: &Type, bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let is_multirange = ty.kind() == Kind::Multirange;
    if !is_multirange && bytes == [EMPTY] {
        out.extend_from_slice(b"empty");
    }
    out.extend(is_multirange.then_some(b'{'));
    for (index, range) in parts(ty, bytes).enumerate() {
        out.extend((index > 0).then_some(b','));
        out.push(if range.includes_lower() { b'[' } else { b'(' });
        for (value, after) in
            [(range.lower.value, b','), (range.upper.value, if range.includes_upper() { b']' } else { b')' })]
        {
            if !value.is_null() {
                let start = out.len();
                io::write_text(subtype(ty), value, env, out)?;
                record::quote_item(out, start, b"\"\\()[],")?;
            }
            out.push(after);
        }
    }
    out.extend(is_multirange.then_some(b'}'));
    Ok(())
}

fn receive_range(ty: &Type, bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let (&flags, mut rest) = bytes.split_first().ok_or_else(bad_binary)?;
    let mut value = |absent: u8| match flags & (absent | EMPTY) {
        0 => io::take_part(subtype(ty), NO_TYPMOD, &mut rest, env, &mut Vec::new()).map(Datum::to_value),
        _ => Ok(Value::Null),
    };
    let (lower, upper) = (value(NO_LOWER)?, value(NO_UPPER)?);
    let (lower, upper) = (
        Cut::lower(ty, lower.datum(), flags & LOWER_INCLUSIVE != 0),
        Cut::upper(ty, upper.datum(), flags & UPPER_INCLUSIVE != 0),
    );
    store(Range::checked(ty, lower, upper)?.filter(|_| flags & EMPTY == 0), out);
    if rest.is_empty() { Ok(()) } else { Err(bad_binary()) }
}

pub fn receive(ty: &Type, mut bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    if ty.kind() == Kind::Range {
        return receive_range(ty, bytes, env, out);
    }
    let mut ranges = Vec::new();
    for _ in 0..take_i32(&mut bytes)? {
        let (length, mut range) = (take_i32(&mut bytes)? as u32 as usize, Vec::new());
        receive_range(ty, bytes.split_off(..length).ok_or_else(bad_binary)?, env, &mut range)?;
        ranges.push(range);
    }
    store_all(ty, &ranges, out);
    if bytes.is_empty() { Ok(()) } else { Err(bad_binary()) }
}

pub fn send(ty: &Type, bytes: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    let Some(range_type) = ty.range() else {
        out.push(bytes[0]);
        return parts(ty, bytes)
            .flat_map(Range::values)
            .try_for_each(|value| io::write_binary_with_length(subtype(ty), value, env, out));
    };
    out.extend_from_slice(&(crate::row::Reader::new(bytes).count() as i32).to_be_bytes());
    crate::row::Reader::new(bytes).try_for_each(|range| io::write_binary_with_length(range_type, range, env, out))
}
