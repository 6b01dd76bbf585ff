//! The text and binary forms of `numeric`.

use std::fmt;

use dashu_int::IBig;

use super::decimal::{self, Decimal, POWERS_OF_TEN};
use super::{Finite, MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, overflow};
use crate::integer::{radix_prefix, without_underscores};
use crate::io::{bad_binary, invalid_input, trim_space};
use crate::{Datum, Result, Value};

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

/// Plain digits with at most a sign and a point, which is nearly all input.
fn parse_decimal(text: &[u8]) -> Option<Decimal> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > usize::from(decimal::MAX_SCALE) || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut units, mut scale) = (0, None);
    for (position, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((unsigned.len() - position - 1) as u8),
            _ => return None,
        }
    }
    Some(Decimal { units: if unsigned.len() < text.len() { -units } else { units }, scale: scale.unwrap_or(0) })
}

pub fn parse(text: &str) -> Result<Value> {
    match parse_decimal(text.as_bytes()) {
        Some(decimal) => Ok(decimal.to_value()),
        None => Ok(Numeric::parse(text)?.to_value()),
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// `None` for bad syntax.
fn parse_unsigned(text: &str) -> Option<Result<Numeric>> {
    if let Some((radix, digits)) = radix_prefix(text) {
        let digits = without_underscores(digits, radix)?;
        if digits.len() as i64 > 4 * MAX_INTEGER_DIGITS {
            return Some(Err(overflow()));
        }
        return Some(Finite::integer(IBig::from_str_radix(&digits, radix).ok()?).checked());
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let optional = |digits| if str::is_empty(digits) { Some("".into()) } else { without_underscores(digits, 10) };
    let (whole, fraction) = (optional(whole)?, optional(fraction)?);
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let (negative_exponent, exponent) = split_sign(exponent);
    let Ok(exponent @ ..0x4000_0000) = without_underscores(exponent, 10)?.parse::<i64>() else {
        return Some(Err(overflow()));
    };
    let exponent = if negative_exponent { -exponent } else { exponent } - fraction.len() as i64;
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    if -exponent > MAX_SCALE || (!digits.is_empty() && digits.len() as i64 + exponent > MAX_INTEGER_DIGITS) {
        return Some(Err(overflow()));
    }
    Some(Ok(Numeric::Finite(match digits {
        "" => Finite::scaled(IBig::ZERO, exponent.min(0)),
        _ => Finite::scaled(digits.parse().ok()?, exponent),
    })))
}

impl Numeric {
    pub fn parse(text: &str) -> Result<Self> {
        let trimmed = trim_space(text);
        if trimmed.eq_ignore_ascii_case("nan") {
            return Ok(Self::NaN);
        }
        let (negative, unsigned) = split_sign(trimmed);
        let number = if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
            Self::Infinity
        } else {
            parse_unsigned(unsigned).ok_or_else(|| invalid_input("numeric", text))??
        };
        Ok(if negative { number.negate() } else { number })
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::NegativeInfinity => out.extend_from_slice(b"-Infinity"),
            Self::Infinity => out.extend_from_slice(b"Infinity"),
            Self::NaN => out.extend_from_slice(b"NaN"),
            Self::Finite(finite) => place_point(&finite.units.to_string(), finite.scale as usize, out),
        }
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

#[inline]
fn place_point(units: &str, scale: usize, out: &mut Vec<u8>) {
    let digits = units.as_bytes().strip_prefix(b"-").inspect(|_| out.push(b'-')).unwrap_or(units.as_bytes());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

pub fn write(datum: Datum, out: &mut Vec<u8>) {
    match datum {
        Datum::Decimal { units, scale } => place_point(itoa::Buffer::new().format(units), scale.into(), out),
        _ => Numeric::from_datum(datum).write(out),
    }
}

/// Four 16-bit fields (how many digits in base 10,000, the first one's power, sign, scale), then those digits.
pub fn receive(bytes: &[u8]) -> Result<Value> {
    let (&[count, weight, sign, scale, ref digits @ ..], []) = bytes.as_chunks::<2>() else { return Err(bad_binary()) };
    let [count, weight, sign, scale] = [count, weight, sign, scale].map(u16::from_be_bytes);
    let digits = digits.iter().map(|digit| u16::from_be_bytes(*digit));
    if digits.len() != count.into() || i64::from(scale) > MAX_SCALE || digits.clone().any(|digit| digit > 9999) {
        return Err(bad_binary());
    }
    let sign = match sign {
        POSITIVE => 1,
        NEGATIVE => -1,
        NAN => return Ok(Numeric::NaN.to_value()),
        INFINITY => return Ok(Numeric::Infinity.to_value()),
        NEGATIVE_INFINITY => return Ok(Numeric::NegativeInfinity.to_value()),
        _ => return Err(bad_binary()),
    };
    let exponent = 4 * (i64::from(weight as i16) + 1 - i64::from(count));
    let shift = exponent + i64::from(scale);
    if count <= 4 && scale <= decimal::MAX_SCALE.into() {
        let units = sign * digits.clone().fold(0, |units, digit| units * 10_000 + i64::from(digit));
        // Constant divisors become multiplications.
        let units = match shift {
            -3 => Some(units / 1000),
            -2 => Some(units / 100),
            -1 => Some(units / 10),
            _ => POWERS_OF_TEN.get(shift as usize).and_then(|factor| units.checked_mul(*factor)),
        };
        if let Some(units) = units {
            return Ok(Value::Decimal { units, scale: scale as u8 });
        }
    }
    let text: String = digits.map(|digit| format!("{digit:04}")).collect();
    let units = text.parse::<IBig>().unwrap_or_default() * sign;
    Ok(Finite::scaled(units, exponent).truncate(scale.into()).checked()?.to_value())
}

pub fn send(datum: Datum, out: &mut Vec<u8>) {
    let mut header = |count: usize, weight: isize, sign, scale| {
        out.extend([count as u16, weight as u16, sign, scale].into_iter().flat_map(u16::to_be_bytes));
    };
    let (mut small, large) = (itoa::Buffer::new(), std::cell::OnceCell::new());
    let (units, scale) = match datum {
        Datum::Decimal { units, scale } => (small.format(units), scale.into()),
        _ => match Numeric::from_datum(datum) {
            Numeric::NaN => return header(0, 0, NAN, 0),
            Numeric::Infinity => return header(0, 0, INFINITY, 32),
            Numeric::NegativeInfinity => return header(0, 0, NEGATIVE_INFINITY, 32),
            Numeric::Finite(finite) => (large.get_or_init(|| finite.units.to_string()).as_str(), finite.scale as u16),
        },
    };
    let digits = units.trim_start_matches('-');
    let significant = digits.trim_end_matches('0').as_bytes();
    if significant.is_empty() {
        return header(0, 0, POSITIVE, scale);
    }
    let magnitude = digits.len() as isize - 1 - scale as isize;
    let padding = 3 - magnitude.rem_euclid(4) as usize;
    let count = (padding + significant.len()).div_ceil(4);
    header(count, magnitude.div_euclid(4), if digits.len() < units.len() { NEGATIVE } else { POSITIVE }, scale);
    let digit = |place: usize| significant.get(place.wrapping_sub(padding)).map_or(0, |digit| u16::from(digit - b'0'));
    for group in 0..count {
        out.extend((0..4).fold(0, |value, place| value * 10 + digit(group * 4 + place)).to_be_bytes());
    }
}
