//! Integers, OIDs and booleans as text.

use std::borrow::Cow;

use crate::io::{invalid_input, trim_space};
use crate::{Error, Kind, Result, Type, error};

/// Whether a value fits an integer type.
#[inline]
pub fn fits(kind: Kind, value: i64) -> bool {
    match kind {
        Kind::Int2 => i16::try_from(value).is_ok(),
        Kind::Int4 => i32::try_from(value).is_ok(),
        Kind::Oid | Kind::Reg => u32::try_from(value).is_ok(),
        _ => true,
    }
}

#[cold]
pub fn out_of_range(kind: Kind) -> Error {
    let name = match kind {
        Kind::Int2 => "smallint",
        Kind::Int4 => "integer",
        Kind::Oid | Kind::Reg => "OID",
        _ => "bigint",
    };
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "{name} out of range")
}

/// Splits off `0x`, `0o` or `0b`, which an underscore may follow.
pub(crate) fn radix_prefix(text: &str) -> Option<(u32, &str)> {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return None,
    };
    Some((radix, text[2..].strip_prefix('_').unwrap_or(&text[2..])))
}

/// `None` unless the text is digits, with single underscores between them.
pub(crate) fn without_underscores(text: &str, radix: u32) -> Option<Cow<'_, str>> {
    let is_digits = |group: &str| !group.is_empty() && group.chars().all(|digit| digit.is_digit(radix));
    text.split('_').all(is_digits).then(|| if text.contains('_') { text.replace('_', "").into() } else { text.into() })
}

#[inline]
pub fn parse(ty: &Type, text: &str) -> Result<i64> {
    match text.parse() {
        Ok(value) if fits(ty.kind(), value) => Ok(value),
        _ => parse_any_spelling(ty.base(), text),
    }
}

fn parse_any_spelling(ty: &Type, text: &str) -> Result<i64> {
    let trimmed = trim_space(text);
    let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    let (radix, digits) = radix_prefix(unsigned).unwrap_or((10, unsigned));
    let digits = without_underscores(digits, radix).ok_or_else(|| invalid_input(ty, text))?;
    let sign = if trimmed.starts_with('-') { -1 } else { 1 };
    let value = u64::from_str_radix(&digits, radix).ok().and_then(|value| i64::try_from(sign * i128::from(value)).ok());
    value.filter(|value| fits(ty.kind(), *value)).ok_or_else(|| does_not_fit(ty, text))
}

fn does_not_fit(ty: &Type, text: &str) -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value \"{text}\" is out of range for type {ty}")
}

/// OIDs and transaction ids are read as C reads them: `010` is octal, and a negative number wraps round.
pub(crate) fn parse_unsigned(ty: &Type, text: &str) -> Result<i64> {
    let trimmed = trim_space(text);
    let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(invalid_input(ty, text));
    }
    let value = u64::from_str_radix(digits, radix).map_err(|_| does_not_fit(ty, text))? as i64;
    match if trimmed.starts_with('-') { value.wrapping_neg() } else { value } {
        value if ty.length() == 8 => Ok(value),
        value @ -0x8000_0000..=0xFFFF_FFFF => Ok((value as u32).into()),
        _ => Err(does_not_fit(ty, text)),
    }
}

/// Takes any unambiguous start of `true`, `yes`, `on`, `1` or their opposites.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = trim_space(text).as_bytes();
    let begins = |word: &str, least: usize| {
        text.len() >= least && word.as_bytes().get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text))
    };
    if begins("true", 1) || begins("yes", 1) || begins("on", 2) || text == b"1" {
        Some(true)
    } else {
        (begins("false", 1) || begins("no", 1) || begins("off", 2) || text == b"0").then_some(false)
    }
}
