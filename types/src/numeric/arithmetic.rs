//! The exact operations.

use dashu_int::IBig;
use dashu_int::ops::{Gcd, UnsignedAbs};

use super::{Finite, MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, divide_rounding, overflow};
use crate::{Error, Result, SqlState};

/// An inexact result gets at least as many digits as a `float8` has…
pub(super) const SIGNIFICANT_DIGITS: i64 = 16;
/// …but no more than this many after the point.
pub(super) const MAX_RESULT_SCALE: i64 = 1000;

/// The scale of an inexact result near 10^`magnitude`.
pub(super) fn result_scale(magnitude: i64, inputs: &[&Finite]) -> i64 {
    let input_scale = inputs.iter().map(|input| i64::from(input.scale)).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS - magnitude).max(input_scale).min(MAX_RESULT_SCALE)
}

fn division_by_zero() -> Error {
    Error::new(SqlState::DIVISION_BY_ZERO, "division by zero")
}

impl Finite {
    pub(super) fn add(&self, other: &Self) -> Self {
        let (left, right, scale) = self.aligned(other);
        Self { units: left + right, scale }
    }

    pub(super) fn multiply(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, scale: self.scale + other.scale }
    }

    pub(super) fn divide(&self, other: &Self, scale: i64) -> Self {
        let places = i64::from(self.scale).max(i64::from(other.scale) + scale);
        let units =
            divide_rounding(&self.shift(places, divide_rounding), &other.shift(places - scale, divide_rounding));
        Self::scaled(units, -scale)
    }
}

impl Numeric {
    pub(super) fn infinity(sign: i64) -> Self {
        match sign {
            0 => Self::NaN,
            1.. => Self::Infinity,
            _ => Self::NegativeInfinity,
        }
    }

    pub fn negate(&self) -> Self {
        match self {
            Self::Finite(finite) => Self::Finite(Finite { units: -&finite.units, scale: finite.scale }),
            Self::NaN => Self::NaN,
            infinite => Self::infinity(-infinite.signum()),
        }
    }

    pub fn abs(&self) -> Self {
        if self.signum() < 0 { self.negate() } else { self.clone() }
    }

    pub fn add(&self, other: &Self) -> Result<Self> {
        match self.add_unbounded(other) {
            Self::Finite(sum) => sum.checked(),
            special => Ok(special),
        }
    }

    /// For a running total, which may pass the type's limit on its way.
    pub fn add_unbounded(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Finite(left), Self::Finite(right)) => Self::Finite(left.add(right)),
            (Self::NaN, _) | (_, Self::NaN) => Self::NaN,
            (infinite, Self::Finite(_)) | (Self::Finite(_), infinite) => infinite.clone(),
            _ => Self::infinity(self.signum() + other.signum()),
        }
    }

    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.add(&other.negate())
    }

    pub fn multiply(&self, other: &Self) -> Result<Self> {
        match (self, other) {
            (Self::Finite(left), Self::Finite(right)) => {
                let product = left.multiply(right);
                if i64::from(product.scale) > MAX_SCALE { product.round(MAX_SCALE) } else { product }.checked()
            }
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            _ => Ok(Self::infinity(self.signum() * other.signum())),
        }
    }

    /// Exact, and perhaps past the type's limits: for a running total.
    pub fn squared(&self) -> Self {
        self.finite().map_or(Self::NaN, |finite| Self::Finite(finite.multiply(finite)))
    }

    pub fn divide(&self, other: &Self) -> Result<Self> {
        self.quotient(other, |left, right| left.divide(right, quotient_scale(left, right)))
    }

    /// The quotient without its fraction.
    pub fn divide_whole(&self, other: &Self) -> Result<Self> {
        self.quotient(other, |left, right| {
            let (left, right, _) = left.aligned(right);
            Finite::integer(left / right)
        })
    }

    fn quotient(&self, other: &Self, divide: fn(&Finite, &Finite) -> Finite) -> Result<Self> {
        match (self, other) {
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            _ if other.is_zero() => Err(division_by_zero()),
            (Self::Finite(left), Self::Finite(right)) => divide(left, right).checked(),
            (Self::Finite(_), _) => Ok(0.into()),
            (_, Self::Finite(_)) => Ok(Self::infinity(self.signum() * other.signum())),
            _ => Ok(Self::NaN),
        }
    }

    pub fn remainder(&self, other: &Self) -> Result<Self> {
        match (self, other) {
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            _ if other.is_zero() => Err(division_by_zero()),
            (Self::Finite(left), Self::Finite(right)) => {
                let (left, right, scale) = left.aligned(right);
                Ok(Self::Finite(Finite { units: left % right, scale }))
            }
            (Self::Finite(_), _) => Ok(self.clone()),
            _ => Ok(Self::NaN),
        }
    }

    /// To `scale` digits after the point, or before it if negative. Halves round away from zero.
    pub fn round(&self, scale: i64) -> Result<Self> {
        self.map_finite(|finite| finite.round(scale.clamp(-MAX_INTEGER_DIGITS - 1, MAX_SCALE)))
    }

    pub fn truncate(&self, scale: i64) -> Result<Self> {
        self.map_finite(|finite| finite.truncate(scale.clamp(-MAX_INTEGER_DIGITS - 1, MAX_SCALE)))
    }

    pub fn floor(&self) -> Result<Self> {
        self.map_finite(|finite| {
            let whole = finite.truncate(0);
            if whole.compare(finite).is_gt() { Finite::integer(whole.units - 1) } else { whole }
        })
    }

    pub fn ceil(&self) -> Result<Self> {
        Ok(self.negate().floor()?.negate())
    }

    fn map_finite(&self, operation: impl Fn(&Finite) -> Finite) -> Result<Self> {
        self.finite().map_or_else(|| Ok(self.clone()), |finite| operation(finite).checked())
    }

    pub fn gcd(&self, other: &Self) -> Self {
        let (Self::Finite(left), Self::Finite(right)) = (self, other) else { return Self::NaN };
        let (left, right, scale) = left.aligned(right);
        let units = if left.is_zero() { right.unsigned_abs() } else { left.gcd(right) };
        Self::Finite(Finite { units: units.into(), scale })
    }

    pub fn lcm(&self, other: &Self) -> Result<Self> {
        let divisor = self.gcd(other);
        match divisor.scale() {
            Some(scale) if !divisor.is_zero() => {
                self.divide_whole(&divisor)?.multiply(other)?.abs().round(scale.into())
            }
            _ => Ok(divisor),
        }
    }

    pub fn factorial(n: i64) -> Result<Self> {
        /// The last whose result has no more than `MAX_INTEGER_DIGITS`.
        const LARGEST: i64 = 32_177;
        match n {
            ..0 => Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "factorial of a negative number is undefined")),
            0..=LARGEST => Finite::integer((2..=n).fold(IBig::ONE, |product, factor| product * factor)).checked(),
            _ => Err(overflow()),
        }
    }

    /// The variance, or its root, of `count` numbers with this sum and sum of squares.
    pub fn variance(count: i64, sum: &Self, squares: &Self, sample: bool, root: bool) -> Self {
        let (Self::Finite(sum), Self::Finite(squares)) = (sum, squares) else { return Self::NaN };
        let mut square_of_sum = sum.multiply(sum);
        square_of_sum.units = -square_of_sum.units;
        let spread = squares.multiply(&Finite::integer(count)).add(&square_of_sum);
        if spread.units <= IBig::ZERO {
            return 0.into();
        }
        let divisor = Finite::integer(i128::from(count) * i128::from(count - i64::from(sample)));
        let scale = quotient_scale(&spread, &divisor);
        let variance = spread.divide(&divisor, scale);
        Self::Finite(if root { variance.sqrt(scale) } else { variance })
    }
}

fn quotient_scale(dividend: &Finite, divisor: &Finite) -> i64 {
    let ((top_weight, top), (bottom_weight, bottom)) = (dividend.leading_group(), divisor.leading_group());
    result_scale(4 * (top_weight - bottom_weight - i64::from(top <= bottom)), &[dividend, divisor])
}
