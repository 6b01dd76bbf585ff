//! The numbers that fit a machine word. Each operation gives `None` where [`super::Numeric`] has to take over.

use std::cmp::Ordering;

use crate::{Datum, Value};

/// The largest scale of a `Datum::Decimal`, so that any two can be aligned within an `i128`.
pub const MAX_SCALE: u8 = 18;

pub const POWERS_OF_TEN: [i64; MAX_SCALE as usize + 1] = {
    let mut powers = [1; MAX_SCALE as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub units: i64,
    pub scale: u8,
}

impl Decimal {
    #[inline]
    pub fn of(datum: Datum) -> Option<Self> {
        match datum {
            Datum::Decimal { units, scale } if scale <= MAX_SCALE => Some(Self { units, scale }),
            _ => None,
        }
    }

    #[inline]
    pub fn to_datum(self) -> Datum<'static> {
        Datum::Decimal { units: self.units, scale: self.scale }
    }

    #[inline]
    pub fn to_value(self) -> Value {
        Value::Decimal { units: self.units, scale: self.scale }
    }

    /// What the units are multiplied by to reach a scale that is no smaller.
    #[inline]
    pub fn factor(self, scale: u8) -> i64 {
        POWERS_OF_TEN[usize::from(scale - self.scale)]
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        if self.scale == other.scale {
            return self.units.cmp(&other.units);
        }
        let scale = self.scale.max(other.scale);
        let widen = |side: Self| i128::from(side.units) * i128::from(side.factor(scale));
        widen(self).cmp(&widen(other))
    }

    /// Halves round away from zero.
    #[inline]
    pub fn round(self, scale: u8) -> Option<Self> {
        let units = match scale.cmp(&self.scale) {
            Ordering::Equal => self.units,
            Ordering::Greater if scale > MAX_SCALE => return None,
            Ordering::Greater => self.units.checked_mul(self.factor(scale))?,
            Ordering::Less => {
                let divisor = POWERS_OF_TEN[usize::from(self.scale - scale)];
                self.units / divisor + self.units % divisor * 2 / divisor
            }
        };
        Some(Self { units, scale })
    }

    /// Fits the value to `numeric(precision, scale)`.
    #[inline]
    pub fn fit(self, precision: i64, scale: i64) -> Option<Self> {
        let rounded = self.round(scale.try_into().ok()?)?;
        let bound = POWERS_OF_TEN.get(precision as usize);
        (precision > 19 || rounded.units.unsigned_abs() < bound.map_or(u64::MAX, |bound| *bound as u64))
            .then_some(rounded)
    }

    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self { units: self.round(scale)?.units.checked_add(other.round(scale)?.units)?, scale })
    }

    #[inline]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { units: other.units.checked_neg()?, ..other })
    }

    #[inline]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        let scale = Some(self.scale + other.scale).filter(|scale| *scale <= MAX_SCALE)?;
        Some(Self { units: self.units.checked_mul(other.units)?, scale })
    }

    /// One division of two exact floats rounds correctly.
    #[inline]
    pub fn to_f64(self) -> Option<f64> {
        (self.units.unsigned_abs() < 1 << 53).then(|| self.units as f64 / POWERS_OF_TEN[usize::from(self.scale)] as f64)
    }
}
