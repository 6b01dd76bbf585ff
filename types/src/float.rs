//! `real` and `double precision`: order and text.

use std::cmp::Ordering;

use dashu_int::UBig;

use crate::io::{invalid_input, trim_space};
use crate::{Kind, Result, Type, bail};

/// An integer that orders as SQL orders floats: the zeros are equal, and NaN equals itself and follows infinity.
#[inline]
pub fn rank(float: f64) -> i64 {
    let bits = (float + 0.0).to_bits() as i64;
    if float.is_nan() { i64::MAX } else { bits ^ ((bits >> 63) as u64 >> 1) as i64 }
}

#[inline]
pub fn compare(left: f64, right: f64) -> Ordering {
    rank(left).cmp(&rank(right))
}

fn parse_as(kind: Kind, text: &str) -> Option<f64> {
    if kind == Kind::Float4 { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

pub fn parse(ty: &Type, text: &str) -> Result<f64> {
    let trimmed = trim_space(text);
    let float = parse_as(ty.kind(), trimmed).ok_or_else(|| invalid_input(ty.base(), text))?;
    if float.is_infinite() || float == 0.0 {
        let mut mantissa = trimmed.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        if mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
            bail!(NUMERIC_VALUE_OUT_OF_RANGE, "\"{trimmed}\" is out of range for type {}", ty.base());
        }
    }
    Ok(float)
}

/// Significant digits without trailing zeros, and the power of ten of the first.
struct Digits {
    digits: smallvec::SmallVec<[u8; 32]>,
    exponent: i32,
}

impl Digits {
    fn of(unsigned: &str) -> Self {
        let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
        let point = mantissa.find('.').unwrap_or(mantissa.len());
        let all = mantissa.bytes().filter(|byte| *byte != b'.');
        let zeros = all.clone().take_while(|digit| *digit == b'0').count();
        let mut digits: smallvec::SmallVec<_> = all.skip(zeros).collect();
        while digits.last() == Some(&b'0') {
            digits.pop();
        }
        Digits { digits, exponent: exponent.parse().unwrap_or(0) + point as i32 - zeros as i32 - 1 }
    }

    fn shortest(kind: Kind, float: f64) -> Self {
        let mut buffer = ryu::Buffer::new();
        let text = if kind == Kind::Float4 { buffer.format_finite(float as f32) } else { buffer.format_finite(float) };
        let shortest = Self::of(text);
        if !shortest.is_halfway(kind, float) {
            return shortest;
        }
        // PostgreSQL does not rely on the reader breaking a tie the right way.
        let texts = (shortest.digits.len()..17).map(|places| format!("{float:.places$e}"));
        let mut longer = texts.filter(|text| parse_as(kind, text) == Some(float)).map(|text| Self::of(&text));
        longer.find(|digits| !digits.is_halfway(kind, float)).unwrap_or(shortest)
    }

    /// Whether these digits lie exactly between the float and a neighbour.
    fn is_halfway(&self, kind: Kind, float: f64) -> bool {
        let fraction_bits = if kind == Kind::Float4 { 23 } else { 52 };
        let power = (float.to_bits() >> 52) as i32 - 1023;
        let (Ok(half_step), Ok(zeros)) =
            (usize::try_from(power - fraction_bits - 1), usize::try_from(self.exponent + 1 - self.digits.len() as i32))
        else {
            return false;
        };
        let leading = self.digits.iter().fold(0_u64, |value, digit| value * 10 + u64::from(digit - b'0'));
        let written = UBig::from(leading) * UBig::from(10_u8).pow(zeros);
        written.trailing_zeros() == Some(half_step)
    }
}

pub fn write(kind: Kind, float: f64, extra_float_digits: i32, out: &mut Vec<u8>) {
    if float.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if float.is_sign_negative() {
        out.push(b'-');
    }
    let float = float.abs();
    if float.is_infinite() || float == 0.0 {
        return out.extend_from_slice(if float == 0.0 { b"0" } else { b"Infinity" });
    }
    let precision = (if kind == Kind::Float4 { 6 } else { 15 } + extra_float_digits.min(0)).max(1);
    let Digits { digits, exponent } = if extra_float_digits > 0 {
        Digits::shortest(kind, float)
    } else {
        Digits::of(&format!("{float:.*e}", precision as usize - 1))
    };
    let scientific = !(-4..precision).contains(&exponent);
    let whole = if scientific { 1 } else { (exponent + 1).max(0) as usize };
    let (before, after) = digits.split_at(whole.min(digits.len()));
    out.extend_from_slice(before);
    out.resize(out.len() + whole.max(1) - before.len(), b'0');
    if !after.is_empty() {
        out.push(b'.');
        out.resize(out.len() + if whole == 0 { (-exponent - 1) as usize } else { 0 }, b'0');
        out.extend_from_slice(after);
    }
    if scientific {
        out.extend_from_slice(format!("e{exponent:+03}").as_bytes());
    }
}
