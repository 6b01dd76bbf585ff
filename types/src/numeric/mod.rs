//! Exact decimal numbers, with PostgreSQL's result scales and rounding.
//!
//! A value whose digits fit an `i64` with a scale up to [`decimal::MAX_SCALE`] is always a `Datum::Decimal`. Any other
//! is `Datum::Bytes`, which is stored: a tag byte, and for a finite value its scale (2 bytes) and its digits as a
//! two's complement integer, both little-endian.

mod arithmetic;
pub mod decimal;
pub(crate) mod io;
mod math;

use std::cmp::Ordering;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, UBig};

use crate::{Datum, Error, Result, SqlState, Value};

/// Digits after the point that a value may have.
const MAX_SCALE: i64 = 16_383;
/// Digits before the point that a value may have.
const MAX_INTEGER_DIGITS: i64 = 131_072;

const FINITE: u8 = 0;
const NAN: u8 = 1;
const INFINITY: u8 = 2;
const NEGATIVE_INFINITY: u8 = 3;

#[derive(Clone, Debug)]
pub enum Numeric {
    NegativeInfinity,
    Finite(Finite),
    Infinity,
    NaN,
}

/// `units` / 10^`scale`.
#[derive(Clone, Debug, Default)]
pub struct Finite {
    units: IBig,
    scale: u32,
}

fn power_of_ten(exponent: u32) -> IBig {
    10_i128.checked_pow(exponent).map_or_else(|| IBig::from(10).pow(exponent as usize), IBig::from)
}

fn overflow() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
}

fn is_negative(integer: &IBig) -> bool {
    *integer < IBig::ZERO
}

/// Halves round away from zero.
fn divide_rounding(dividend: &IBig, divisor: &IBig) -> IBig {
    let (quotient, remainder) = dividend.div_rem(divisor);
    if remainder.unsigned_abs() << 1 < divisor.unsigned_abs() {
        quotient
    } else {
        quotient + dividend.signum() * divisor.signum()
    }
}

impl Finite {
    fn integer(units: impl Into<IBig>) -> Self {
        Self { units: units.into(), scale: 0 }
    }

    /// `units` * 10^`exponent`.
    fn scaled(units: IBig, exponent: i64) -> Self {
        match u32::try_from(exponent) {
            Ok(zeros) => Self::integer(units * power_of_ten(zeros)),
            Err(_) => Self { units, scale: exponent.unsigned_abs() as u32 },
        }
    }

    fn digit_count(&self) -> i64 {
        match i128::try_from(&self.units) {
            Ok(small) => small.unsigned_abs().checked_ilog10().map_or(0, |log| i64::from(log) + 1),
            Err(_) => self.units.ilog(&UBig::from(10_u8)) as i64 + 1,
        }
    }

    /// The power of ten of the leading digit, for a value other than zero.
    fn magnitude(&self) -> i64 {
        self.digit_count() - 1 - i64::from(self.scale)
    }

    /// The position and value of the leading digit in base 10,000, on which PostgreSQL bases its result scales.
    fn leading_group(&self) -> (i64, u32) {
        if self.units.is_zero() {
            return (0, 0);
        }
        let weight = self.magnitude().div_euclid(4);
        let group = self.shift(-4 * weight, |units, divisor| units / divisor);
        (weight, u32::try_from(group.unsigned_abs()).unwrap_or(0))
    }

    /// The value times 10^`digits`, made whole by `divide`.
    fn shift(&self, digits: i64, divide: fn(&IBig, &IBig) -> IBig) -> IBig {
        let change = digits - i64::from(self.scale);
        let factor = || power_of_ten(change.unsigned_abs() as u32);
        match change.cmp(&0) {
            Ordering::Equal => self.units.clone(),
            Ordering::Greater => &self.units * factor(),
            Ordering::Less => divide(&self.units, &factor()),
        }
    }

    fn round(&self, scale: i64) -> Self {
        Self::scaled(self.shift(scale, divide_rounding), -scale)
    }

    fn truncate(&self, scale: i64) -> Self {
        Self::scaled(self.shift(scale, |units, divisor| units / divisor), -scale)
    }

    /// Both values' units at the larger of their scales, and that scale.
    fn aligned(&self, other: &Self) -> (IBig, IBig, u32) {
        let scale = self.scale.max(other.scale);
        (self.shift(scale.into(), divide_rounding), other.shift(scale.into(), divide_rounding), scale)
    }

    fn compare(&self, other: &Self) -> Ordering {
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }

    fn trim(&self) -> Self {
        let mut trimmed = self.clone();
        for step in [256, 16, 1] {
            while trimmed.scale >= step {
                let (quotient, remainder) = (&trimmed.units).div_rem(power_of_ten(step));
                if !remainder.is_zero() {
                    break;
                }
                trimmed = Self { units: quotient, scale: trimmed.scale - step };
            }
        }
        trimmed
    }

    fn checked(self) -> Result<Numeric> {
        let surely_small = self.units.bit_len() < 3 * MAX_INTEGER_DIGITS as usize;
        if i64::from(self.scale) > MAX_SCALE || !(surely_small || self.magnitude() < MAX_INTEGER_DIGITS) {
            return Err(overflow());
        }
        Ok(Numeric::Finite(self))
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Self::from(0)
    }
}

impl From<i64> for Numeric {
    fn from(integer: i64) -> Self {
        Self::Finite(Finite::integer(integer))
    }
}

impl Numeric {
    /// `units` / 10^`scale`.
    pub fn new(units: i128, scale: u32) -> Self {
        Self::Finite(Finite { units: units.into(), scale })
    }

    /// Reads a `numeric` datum or an integer one; anything else is NaN.
    pub fn from_datum(datum: Datum) -> Self {
        match datum {
            Datum::Decimal { units, scale } => Self::new(units.into(), scale.into()),
            Datum::Int(integer) => integer.into(),
            Datum::Bytes([FINITE, low, high, units @ ..]) => Self::Finite(Finite {
                units: IBig::from_le_bytes(units),
                scale: u16::from_le_bytes([*low, *high]).into(),
            }),
            Datum::Bytes([INFINITY]) => Self::Infinity,
            Datum::Bytes([NEGATIVE_INFINITY]) => Self::NegativeInfinity,
            _ => Self::NaN,
        }
    }

    pub fn to_value(&self) -> Value {
        let bytes = match self {
            Self::NegativeInfinity => vec![NEGATIVE_INFINITY],
            Self::Infinity => vec![INFINITY],
            Self::NaN => vec![NAN],
            Self::Finite(Finite { units, scale }) => match i64::try_from(units) {
                Ok(units) if *scale <= decimal::MAX_SCALE.into() => {
                    return Value::Decimal { units, scale: *scale as u8 };
                }
                _ => [&[FINITE], &(*scale as u16).to_le_bytes()[..], &units.to_le_bytes()].concat(),
            },
        };
        Value::Bytes(bytes.into())
    }

    /// Keeps 15 significant digits, as the cast from `float8` does.
    pub fn from_f64(float: f64) -> Self {
        Self::from_float(float, 15)
    }

    pub fn from_float(float: f64, significant_digits: usize) -> Self {
        let text = format!("{float:.*e}", significant_digits - 1);
        Self::parse(&text).map_or(Self::NaN, |number| number.trim_scale())
    }

    /// The nearest float; infinite or zero when out of range.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Rounded to a whole number, if that fits.
    pub fn to_i128(&self) -> Option<i128> {
        self.finite().and_then(|finite| finite.round(0).units.try_into().ok())
    }

    pub fn to_i64(&self) -> Option<i64> {
        self.to_i128().and_then(|integer| integer.try_into().ok())
    }

    fn finite(&self) -> Option<&Finite> {
        match self {
            Self::Finite(finite) => Some(finite),
            _ => None,
        }
    }

    pub fn is_finite(&self) -> bool {
        self.finite().is_some()
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::NaN)
    }

    pub fn is_zero(&self) -> bool {
        self.finite().is_some_and(|finite| finite.units.is_zero())
    }

    pub fn is_integral(&self) -> bool {
        self.finite().is_none_or(|finite| finite.trim().scale == 0) && !self.is_nan()
    }

    /// -1, 0 or 1; NaN counts as positive, as it sorts.
    pub fn signum(&self) -> i64 {
        match self {
            Self::NegativeInfinity => -1,
            Self::Finite(finite) => finite.units.cmp(&IBig::ZERO) as i64,
            Self::Infinity | Self::NaN => 1,
        }
    }

    /// Digits shown after the point.
    pub fn scale(&self) -> Option<u32> {
        self.finite().map(|finite| finite.scale)
    }

    /// Without trailing zeros after the point.
    pub fn trim_scale(&self) -> Self {
        self.finite().map_or_else(|| self.clone(), |finite| Self::Finite(finite.trim()))
    }

    /// Fits the value to `numeric(precision, scale)`.
    pub fn fit(&self, precision: i64, scale: i64) -> Result<Self> {
        let problem = match self {
            Self::NaN => return Ok(Self::NaN),
            Self::Finite(finite) => {
                let rounded = finite.round(scale);
                if rounded.units.is_zero() || rounded.magnitude() < precision - scale {
                    return Ok(Self::Finite(rounded));
                }
                let bound = if precision == scale { "1".to_owned() } else { format!("10^{}", precision - scale) };
                format!("must round to an absolute value less than {bound}")
            }
            _ => "cannot hold an infinite value".to_owned(),
        };
        Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow")
            .with_detail(format!("A field with precision {precision}, scale {scale} {problem}.")))
    }

    fn rank(&self) -> u8 {
        match self {
            Self::NegativeInfinity => 0,
            Self::Finite(_) => 1,
            Self::Infinity => 2,
            Self::NaN => 3,
        }
    }
}

/// As SQL orders them: scale is ignored, and NaN equals itself and follows everything else.
impl Ord for Numeric {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Finite(left), Self::Finite(right)) => left.compare(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}

/// Orders two `numeric` datums.
#[inline]
pub fn compare(left: Datum, right: Datum) -> Ordering {
    match (decimal::Decimal::of(left), decimal::Decimal::of(right)) {
        (Some(left), Some(right)) => left.compare(right),
        _ => Numeric::from_datum(left).cmp(&Numeric::from_datum(right)),
    }
}

/// Appends bytes that order as the numbers do, are alike for equal numbers, and are never a prefix of another's.
///
/// A class byte; then for a number other than zero its power of ten as an integer key, and its digits without trailing
/// zeros, two to a byte: twice their value, plus one unless they are the last. Negative numbers invert what follows
/// the class.
pub fn encode_key(datum: Datum, out: &mut Vec<u8>) {
    let (mut small, large) = (itoa::Buffer::new(), std::cell::OnceCell::new());
    let (digits, scale) = match datum {
        Datum::Decimal { units, scale } => (small.format(units), scale.into()),
        _ => match Numeric::from_datum(datum) {
            Numeric::NegativeInfinity => return out.push(0x10),
            Numeric::Infinity => return out.push(0x14),
            Numeric::NaN => return out.push(0x15),
            Numeric::Finite(finite) => (large.get_or_init(|| finite.units.to_string()).as_str(), finite.scale),
        },
    };
    if digits == "0" {
        return out.push(0x12);
    }
    let unsigned = digits.trim_start_matches('-');
    let negative = unsigned.len() < digits.len();
    out.push(if negative { 0x11 } else { 0x13 });
    let start = out.len();
    crate::key::encode_int(unsigned.len() as i64 - i64::from(scale), out);
    let pairs = unsigned.trim_end_matches('0').as_bytes().chunks(2);
    out.extend(pairs.map(|pair| ((pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0')) * 2 + 1));
    if let Some(last) = out.last_mut() {
        *last -= 1;
    }
    if negative {
        crate::key::invert(&mut out[start..]);
    }
}
