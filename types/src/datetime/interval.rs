//! `interval`: months, days and microseconds, kept apart because neither months nor days have one length.

use super::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, SECONDS_PER_DAY};
use super::typmod::{self, IntervalFields};
use super::words::Unit;
use super::{chunk, out_of_range};
use crate::{Error, Result, SqlState};

/// What a month counts for where it must have a length.
pub const DAYS_PER_MONTH: i64 = 30;

/// `==` compares the parts; SQL compares [`Interval::rank`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const INFINITY: Interval = Interval { months: i32::MAX, days: i32::MAX, micros: i64::MAX };
    pub const NEG_INFINITY: Interval = Interval { months: i32::MIN, days: i32::MIN, micros: i64::MIN };

    /// A finite interval, if the parts fit.
    pub fn new(months: i128, days: i128, micros: i128) -> Result<Interval> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) if (Interval { months, days, micros }).is_finite() => {
                Ok(Interval { months, days, micros })
            }
            _ => Err(Interval::overflow()),
        }
    }

    pub fn from_micros(micros: i64) -> Interval {
        Interval { months: 0, days: 0, micros }
    }

    #[cold]
    pub fn overflow() -> Error {
        out_of_range("interval out of range")
    }

    /// The stored form, which is PostgreSQL's binary one: microseconds, days and months, big-endian.
    #[inline]
    pub fn to_bytes(self) -> [u8; 16] {
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(&self.micros.to_be_bytes());
        bytes[8..12].copy_from_slice(&self.days.to_be_bytes());
        bytes[12..].copy_from_slice(&self.months.to_be_bytes());
        bytes
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Interval {
        Interval {
            micros: i64::from_be_bytes(chunk(bytes, 0)),
            days: i32::from_be_bytes(chunk(bytes, 8)),
            months: i32::from_be_bytes(chunk(bytes, 12)),
        }
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Interval::INFINITY && self != Interval::NEG_INFINITY
    }

    /// The length in microseconds, with months of 30 days and days of 24 hours. Intervals order by it.
    #[inline]
    pub fn rank(self) -> i128 {
        i128::from(i64::from(self.months) * DAYS_PER_MONTH + i64::from(self.days)) * i128::from(MICROS_PER_DAY)
            + i128::from(self.micros)
    }

    /// Months, days and microseconds, wide enough to add up without overflow.
    pub fn parts(self) -> [i128; 3] {
        [self.months.into(), self.days.into(), self.micros.into()]
    }

    pub fn negated(self) -> Result<Interval> {
        let [months, days, micros] = self.parts();
        match self {
            Interval::INFINITY => Ok(Interval::NEG_INFINITY),
            Interval::NEG_INFINITY => Ok(Interval::INFINITY),
            _ => Interval::new(-months, -days, -micros),
        }
    }

    pub fn plus(self, other: Interval) -> Result<Interval> {
        let (a, b) = (self.parts(), other.parts());
        match (self.is_finite(), other.is_finite()) {
            (true, true) => Interval::new(a[0] + b[0], a[1] + b[1], a[2] + b[2]),
            (true, false) => Ok(other),
            (false, false) if self != other => Err(Interval::overflow()),
            (false, _) => Ok(self),
        }
    }

    pub fn minus(self, other: Interval) -> Result<Interval> {
        let (a, b) = (self.parts(), other.parts());
        match (self.is_finite(), other.is_finite()) {
            (true, true) => Interval::new(a[0] - b[0], a[1] - b[1], a[2] - b[2]),
            (false, true) => Ok(self),
            (_, false) => self.plus(other.negated()?),
        }
    }

    pub fn times(self, factor: f64) -> Result<Interval> {
        if self.is_finite() && factor.is_finite() {
            return self.scaled(|part| part * factor);
        }
        Interval::infinite(self.rank().signum() as f64 * factor)
    }

    pub fn divided_by(self, divisor: f64) -> Result<Interval> {
        if divisor == 0.0 {
            return Err(Error::new(SqlState::DIVISION_BY_ZERO, "division by zero"));
        }
        if self.is_finite() {
            self.scaled(|part| part / divisor)
        } else {
            Interval::infinite(self.rank().signum() as f64 / divisor)
        }
    }

    /// The infinity with this sign. Zero and NaN have none.
    fn infinite(sign: f64) -> Result<Interval> {
        match sign {
            _ if sign > 0.0 => Ok(Interval::INFINITY),
            _ if sign < 0.0 => Ok(Interval::NEG_INFINITY),
            _ => Err(Interval::overflow()),
        }
    }

    /// Scales each part. Fractions of months fall to days and fractions of days to time; nothing moves up.
    fn scaled(self, scale: impl Fn(f64) -> f64) -> Result<Interval> {
        let to_millionths = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spare_days = to_millionths(months.fract() * DAYS_PER_MONTH as f64);
        let seconds = to_millionths((days.fract() + spare_days - spare_days.trunc()) * SECONDS_PER_DAY as f64);
        let carried_days = (seconds / SECONDS_PER_DAY as f64).trunc();
        let seconds = seconds - carried_days * SECONDS_PER_DAY as f64;
        let micros = (scale(self.micros as f64) + seconds * MICROS_PER_SECOND as f64).round_ties_even();
        if !micros.is_finite() || days.abs() > 1e10 {
            return Err(Interval::overflow());
        }
        Interval::new(months as i128, days as i128 + carried_days as i128 + spare_days as i128, micros as i128)
    }

    /// Drops the fields and digits that a type such as `interval day to second(2)` does not keep.
    pub fn with_typmod(mut self, typmod: i32) -> Result<Interval> {
        if typmod < 0 || !self.is_finite() {
            return Ok(self);
        }
        match IntervalFields::of(typmod).last() {
            Unit::Year => self = Interval { months: self.months / 12 * 12, days: 0, micros: 0 },
            Unit::Month => (self.days, self.micros) = (0, 0),
            Unit::Day => self.micros = 0,
            Unit::Hour => self.micros -= self.micros % MICROS_PER_HOUR,
            Unit::Minute => self.micros -= self.micros % MICROS_PER_MINUTE,
            _ => self.micros = typmod::round(self.micros, typmod & 0xffff).ok_or_else(Interval::overflow)?,
        }
        Ok(self)
    }
}
