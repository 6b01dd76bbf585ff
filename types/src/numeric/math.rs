//! Roots, logarithms and powers: computed in binary fixed point with spare bits, then rounded once.

use std::f64::consts::{LN_10, LOG2_10, LOG10_E};

use dashu_int::IBig;
use dashu_int::ops::{BitTest, SquareRoot, UnsignedAbs};

use super::arithmetic::{MAX_RESULT_SCALE, SIGNIFICANT_DIGITS, result_scale};
use super::{Finite, MAX_INTEGER_DIGITS, Numeric, divide_rounding, is_negative, overflow, power_of_ten};
use crate::{Error, Result, SqlState};

const SPARE_BITS: usize = 96;
/// `exp` overflows from here on.
const EXP_LIMIT: f64 = 6000.0;

fn bits_for(digits: i64) -> usize {
    (digits.max(0) as f64 * LOG2_10) as usize + SPARE_BITS
}

/// ln((1 + z) / (1 - z)) for a small z ≥ 0.
fn log_series(z: IBig, bits: usize) -> IBig {
    let square = (&z * &z) >> bits;
    let (mut sum, mut power) = (IBig::ZERO, z);
    for odd in (1_u64..).step_by(2) {
        if power.is_zero() {
            break;
        }
        sum += &power / odd;
        power = (power * &square) >> bits;
    }
    sum << 1
}

fn ln_2(bits: usize) -> IBig {
    log_series((IBig::ONE << bits) / 3, bits)
}

fn exp_fixed(x: &IBig, bits: usize) -> IBig {
    // Halving makes the series short; squaring undoes it.
    let halvings = (x.bit_len() + 8).saturating_sub(bits);
    let small = x / (IBig::ONE << halvings);
    let (mut sum, mut term) = (IBig::ZERO, IBig::ONE << bits);
    for n in 1_u64.. {
        if term.is_zero() {
            break;
        }
        sum += &term;
        term = ((term * &small) >> bits) / n;
        if term == IBig::NEG_ONE {
            break;
        }
    }
    (0..halvings).fold(sum, |power, _| (&power * &power) >> bits)
}

impl Finite {
    fn from_fixed(fixed: IBig, bits: usize, scale: i64) -> Self {
        Self::scaled(divide_rounding(&(fixed * power_of_ten(scale as u32)), &(IBig::ONE << bits)), -scale)
    }

    fn times_fixed(&self, fixed: IBig) -> IBig {
        fixed * &self.units / power_of_ten(self.scale)
    }

    fn is_one(&self) -> bool {
        self.compare(&Self::integer(1)).is_eq()
    }

    /// Of the absolute value, roughly.
    fn log10(&self) -> f64 {
        let magnitude = self.magnitude();
        let leading = self.shift(15 - magnitude, divide_rounding).unsigned_abs().to_f64().value();
        (leading / 1e15).log10() + magnitude as f64
    }

    fn to_f64(&self) -> f64 {
        Numeric::Finite(self.clone()).to_f64()
    }

    pub(super) fn sqrt(&self, scale: i64) -> Self {
        let root = self.shift(2 * (scale + 1), |units, divisor| units / divisor).unsigned_abs().sqrt();
        Self::scaled(root.into(), -scale - 1).round(scale)
    }

    /// Of the absolute value.
    fn ln_fixed(&self, bits: usize) -> IBig {
        let (top, bottom) = (IBig::from((&self.units).unsigned_abs()), power_of_ten(self.scale));
        // The value is 2^twos times a number between 1/2 and 2.
        let twos = top.bit_len() as i64 - bottom.bit_len() as i64;
        let (top, bottom) = (top << (-twos).max(0) as usize, bottom << twos.max(0) as usize);
        let z = ((&top - &bottom) << bits) / (top + bottom);
        let rest = if is_negative(&z) { -log_series(-z, bits) } else { log_series(z, bits) };
        if twos == 0 { rest } else { rest + ln_2(bits) * twos }
    }

    /// The power of ten of this value's logarithm, as PostgreSQL estimates it.
    fn ln_magnitude(&self) -> i64 {
        let distance = self.add(&Self::integer(-1));
        let tenths = Self { units: (&distance.units).unsigned_abs().into(), scale: distance.scale };
        if distance.units.is_zero() {
            0
        } else if tenths.compare(&Self { units: IBig::ONE, scale: 1 }).is_le() {
            distance.magnitude()
        } else {
            (self.log10() * LN_10).abs().log10() as i64
        }
    }

    /// Keeps `digits` significant digits of each product, beside a power of ten.
    fn power_whole(&self, exponent: i32, digits: i64, scale: i64) -> Self {
        let shorten = |units: IBig, tens: i64| {
            let excess = (units.bit_len() as f64 / LOG2_10) as i64 - digits;
            if excess > 0 { (units / power_of_ten(excess as u32), tens + excess) } else { (units, tens) }
        };
        let (mut result, mut square) = ((IBig::ONE, 0), (self.units.clone(), -i64::from(self.scale)));
        let mut remaining = exponent.unsigned_abs();
        while remaining > 0 {
            if remaining & 1 == 1 {
                result = shorten(result.0 * &square.0, result.1 + square.1);
            }
            remaining >>= 1;
            if remaining > 0 {
                square = shorten(&square.0 * &square.0, square.1 * 2);
            }
        }
        let result = Self::scaled(result.0, result.1);
        if exponent < 0 { Self::integer(1).divide(&result, scale) } else { result.round(scale) }
    }

    fn power(&self, exponent: &Self) -> Result<Numeric> {
        let vanishing = || Self::integer(0).round(MAX_RESULT_SCALE).checked();
        let whole = Some(exponent.trim()).filter(|trimmed| trimmed.scale == 0).map(|trimmed| trimmed.units);
        if let Some(small) = whole.as_ref().and_then(|whole| i32::try_from(whole).ok()) {
            let magnitude = if self.units.is_zero() { 0.0 } else { f64::from(small) * self.log10() };
            if magnitude > MAX_INTEGER_DIGITS as f64 {
                return Err(overflow());
            }
            if magnitude + 1.0 < -MAX_RESULT_SCALE as f64 {
                return vanishing();
            }
            let scale = result_scale(magnitude as i64, &[self, exponent]);
            return self.power_whole(small, (magnitude as i64 + scale).max(0) + 40, scale).checked();
        }
        if self.units.is_zero() {
            return self.round(SIGNIFICANT_DIGITS).checked();
        }
        let base = Self { units: (&self.units).unsigned_abs().into(), scale: self.scale };
        // The exponent multiplies the logarithm's error.
        let logarithm = |bits| {
            let extra = bits_for(exponent.magnitude());
            exponent.times_fixed(base.ln_fixed(bits + extra)) >> extra
        };
        if !base.is_one() && base.ln_magnitude() + exponent.magnitude() > 6 {
            let grows = base.compare(&Self::integer(1)).is_gt() != is_negative(&exponent.units);
            return if grows { Err(overflow()) } else { vanishing() };
        }
        let estimate = logarithm(64).to_f64().value() / 2_f64.powi(64);
        if estimate.abs() >= EXP_LIMIT {
            return if estimate > 0.0 { Err(overflow()) } else { vanishing() };
        }
        let magnitude = (estimate * LOG10_E) as i64;
        let scale = result_scale(magnitude, &[self, exponent]);
        let bits = bits_for(scale + magnitude.max(0));
        let result = Self::from_fixed(exp_fixed(&logarithm(bits), bits), bits, scale).checked()?;
        let negative = is_negative(&self.units) && whole.is_some_and(|whole| whole.bit(0));
        Ok(if negative { result.negate() } else { result })
    }
}

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        if self.signum() < 0 {
            let message = "cannot take square root of a negative number";
            return Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message));
        }
        let Self::Finite(finite) = self else { return Ok(self.clone()) };
        finite.sqrt(result_scale(finite.leading_group().0 * 2 + 1, &[finite])).checked()
    }

    pub fn exp(&self) -> Result<Self> {
        let finite = match self {
            Self::Finite(finite) => finite,
            Self::NegativeInfinity => return Ok(0.into()),
            _ => return Ok(self.clone()),
        };
        let estimate = finite.to_f64();
        if estimate >= EXP_LIMIT {
            return Err(overflow());
        }
        let magnitude = (estimate.max(-EXP_LIMIT) * LOG10_E) as i64;
        let scale = result_scale(magnitude, &[finite]);
        let bits = bits_for(scale + magnitude.max(0));
        let fixed =
            if estimate > -EXP_LIMIT { exp_fixed(&finite.times_fixed(IBig::ONE << bits), bits) } else { IBig::ZERO };
        Finite::from_fixed(fixed, bits, scale).checked()
    }

    fn check_logarithm(&self) -> Result<()> {
        let of = match self.signum() {
            0 => "zero",
            -1 => "a negative number",
            _ => return Ok(()),
        };
        Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_LOGARITHM, format!("cannot take logarithm of {of}")))
    }

    pub fn ln(&self) -> Result<Self> {
        self.check_logarithm()?;
        let Self::Finite(finite) = self else { return Ok(self.clone()) };
        let scale = result_scale(finite.ln_magnitude(), &[finite]);
        Finite::from_fixed(finite.ln_fixed(bits_for(scale)), bits_for(scale), scale).checked()
    }

    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NaN);
        }
        base.min(self).check_logarithm()?;
        match (self, base) {
            (Self::Finite(_), Self::Finite(base)) if base.is_one() => self.divide(&0.into()),
            (Self::Finite(number), Self::Finite(base)) => {
                let magnitude = number.ln_magnitude() - base.ln_magnitude();
                let scale = result_scale(magnitude, &[number, base]);
                let bits = bits_for(scale + magnitude.max(0) + (-base.ln_magnitude()).max(0));
                Finite::integer(number.ln_fixed(bits)).divide(&Finite::integer(base.ln_fixed(bits)), scale).checked()
            }
            (Self::Finite(_), _) => Ok(0.into()),
            (_, Self::Finite(_)) => Ok(Self::Infinity),
            _ => Ok(Self::NaN),
        }
    }

    pub fn power(&self, exponent: &Self) -> Result<Self> {
        let one = Self::from(1);
        let undefined = |message| Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message));
        if self.is_nan() || exponent.is_nan() {
            return Ok(if exponent.is_zero() || *self == one { one } else { Self::NaN });
        }
        if self.is_zero() && exponent.signum() < 0 {
            return undefined("zero raised to a negative power is undefined");
        }
        if self.signum() < 0 && !exponent.is_integral() {
            return undefined("a negative number raised to a non-integer power yields a complex result");
        }
        Ok(match (self, exponent) {
            (Self::Finite(base), Self::Finite(exponent)) => return base.power(exponent),
            _ if exponent.is_zero() || self.abs() == one => one,
            _ if (self.abs() > one) != (exponent.signum() > 0) => 0.into(),
            (Self::NegativeInfinity, Self::Finite(whole)) if whole.trim().units.bit(0) => Self::NegativeInfinity,
            _ => Self::Infinity,
        })
    }
}
