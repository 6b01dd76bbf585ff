//! `time`, which is microseconds since midnight, and `timetz`.

use std::cmp::Ordering;

use super::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use super::lexer::OFFSET_HOURS_MAX;
use super::reader::read_time;
use super::{out_of_range, writer};
use crate::{Env, Error, Result, SqlState};

pub fn parse(text: &str, env: &dyn Env) -> Result<i64> {
    Ok(read_time(text, env).map_err(|fault| fault.into_error("time", text))?.0)
}

pub fn write(time: i64, out: &mut Vec<u8>) {
    writer::push_time(out, time);
}

pub fn checked(micros: i64) -> Result<i64> {
    if (0..=MICROS_PER_DAY).contains(&micros) { Ok(micros) } else { Err(out_of_range("time out of range")) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeTz {
    pub micros: i64,
    /// Seconds east of Greenwich.
    pub offset: i32,
}

impl TimeTz {
    pub fn parse(text: &str, env: &dyn Env) -> Result<TimeTz> {
        let (micros, offset) = read_time(text, env).map_err(|fault| fault.into_error("time with time zone", text))?;
        // A POSIX zone can give an offset that could not be read back.
        TimeTz { micros, offset }.checked()
    }

    pub fn write(self, out: &mut Vec<u8>) {
        writer::push_time(out, self.micros);
        writer::push_offset(out, self.offset, false);
    }

    /// As [`Self::write`], but the offset always shows its minutes.
    pub fn write_iso_8601(self, out: &mut Vec<u8>) {
        writer::push_time(out, self.micros);
        writer::push_offset(out, self.offset, true);
    }

    /// The stored form, which is PostgreSQL's binary one: microseconds, then seconds west, both big-endian.
    pub fn to_bytes(self) -> [u8; 12] {
        let mut bytes = [0; 12];
        bytes[..8].copy_from_slice(&self.micros.to_be_bytes());
        bytes[8..].copy_from_slice(&(-self.offset).to_be_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> TimeTz {
        let (micros, west) = (super::chunk(bytes, 0), super::chunk(bytes, 8));
        TimeTz { micros: i64::from_be_bytes(micros), offset: i32::from_be_bytes(west).wrapping_neg() }
    }

    pub fn checked(self) -> Result<TimeTz> {
        checked(self.micros)?;
        if i64::from(self.offset).abs() >= (OFFSET_HOURS_MAX + 1) * 3600 {
            return Err(Error::new(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                "time zone displacement out of range",
            ));
        }
        Ok(self)
    }

    pub fn utc_micros(self) -> i64 {
        self.micros - i64::from(self.offset) * MICROS_PER_SECOND
    }

    /// The same instant on a clock with another offset.
    pub fn at_offset(self, offset: i32) -> TimeTz {
        TimeTz {
            micros: (self.utc_micros() + i64::from(offset) * MICROS_PER_SECOND).rem_euclid(MICROS_PER_DAY),
            offset,
        }
    }

    /// A number that orders as the values do: by instant, then from east to west.
    pub fn rank(self) -> i128 {
        (i128::from(self.utc_micros()) << 32) - i128::from(self.offset)
    }
}

impl Ord for TimeTz {
    fn cmp(&self, other: &TimeTz) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for TimeTz {
    fn partial_cmp(&self, other: &TimeTz) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
