//! `date`: days since 2000-01-01, with the ends of `i32` for the infinities.

use super::calendar::{Day, JULIAN_EPOCH, MICROS_PER_DAY};
use super::reader::{Moment, read_moment};
use super::style::DateStyle;
use super::{out_of_range, timestamp, writer};
use crate::{Env, Result};

pub const INFINITY: i64 = i32::MAX as i64;
pub const NEG_INFINITY: i64 = i32::MIN as i64;
const RANGE: std::ops::Range<i64> = -JULIAN_EPOCH..Day::new(5_874_898, 1, 1).to_days();

#[inline]
pub fn is_finite(date: i64) -> bool {
    date != INFINITY && date != NEG_INFINITY
}

#[inline]
pub fn is_in_range(days: i64) -> bool {
    RANGE.contains(&days)
}

#[inline]
pub fn checked(days: i64) -> Result<i64> {
    if is_in_range(days) { Ok(days) } else { Err(out_of_range("date out of range")) }
}

pub fn parse(text: &str, env: &dyn Env) -> Result<i64> {
    match read_moment(text, env).map_err(|fault| fault.into_error("date", text))? {
        Moment::Infinite { negative } => Ok(if negative { NEG_INFINITY } else { INFINITY }),
        Moment::Written { day, .. } => {
            checked(day.to_days()).map_err(|_| out_of_range(format!("date out of range: \"{text}\"")))
        }
    }
}

pub fn write(date: i64, style: DateStyle, out: &mut Vec<u8>) {
    if !is_finite(date) {
        return writer::push_infinity(out, date < 0);
    }
    let day = Day::from_days(date);
    writer::push_day(out, day, style);
    writer::push_era(out, day);
}

#[inline]
pub fn to_timestamp(date: i64) -> Result<i64> {
    match date {
        INFINITY => Ok(timestamp::INFINITY),
        NEG_INFINITY => Ok(timestamp::NEG_INFINITY),
        _ => date
            .checked_mul(MICROS_PER_DAY)
            .filter(|&micros| timestamp::is_in_range(micros))
            .ok_or_else(|| out_of_range("date out of range for timestamp")),
    }
}

#[inline]
pub fn from_timestamp(timestamp: i64) -> i64 {
    match timestamp {
        timestamp::INFINITY => INFINITY,
        timestamp::NEG_INFINITY => NEG_INFINITY,
        _ => timestamp.div_euclid(MICROS_PER_DAY),
    }
}
