//! `timestamp` and `timestamptz`: microseconds since 2000-01-01, with the ends of `i64` for the infinities.

use std::time::{SystemTime, UNIX_EPOCH};

use super::calendar::{Day, JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_SECOND, UNIX_EPOCH_DAYS, split_days};
use super::interval::Interval;
use super::reader::{Moment, read_moment};
use super::style::{DateFormat, DateStyle};
use super::zone::TimeZone;
use super::{local_seconds, out_of_range, writer};
use crate::{Env, Error, Result};

pub const INFINITY: i64 = i64::MAX;
pub const NEG_INFINITY: i64 = i64::MIN;
/// 1970-01-01.
pub const UNIX_ZERO: i64 = -UNIX_EPOCH_DAYS * MICROS_PER_DAY;
const RANGE: std::ops::Range<i64> = -JULIAN_EPOCH * MICROS_PER_DAY..Day::new(294_277, 1, 1).to_days() * MICROS_PER_DAY;

/// The system clock's time.
pub fn now() -> i64 {
    UNIX_ZERO + SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

#[inline]
pub fn is_finite(timestamp: i64) -> bool {
    timestamp != INFINITY && timestamp != NEG_INFINITY
}

#[inline]
pub fn is_in_range(micros: i64) -> bool {
    RANGE.contains(&micros)
}

#[cold]
pub fn overflow() -> Error {
    out_of_range("timestamp out of range")
}

#[inline]
pub fn checked(micros: Option<i64>) -> Result<i64> {
    micros.filter(|&micros| is_in_range(micros)).ok_or_else(overflow)
}

/// The instant at which a clock with this offset shows `micros` after the start of the day.
#[inline]
pub fn from_parts(days: i64, micros: i64, offset: i32) -> Result<i64> {
    let time = micros.checked_sub(i64::from(offset) * MICROS_PER_SECOND);
    checked(days.checked_mul(MICROS_PER_DAY).zip(time).and_then(|(midnight, time)| midnight.checked_add(time)))
}

#[inline]
pub fn offset_at(instant: i64, zone: &TimeZone) -> i32 {
    zone.offset_at(instant.div_euclid(MICROS_PER_SECOND))
}

/// What the zone's clocks show at an instant, which may be a few hours outside the type's range.
#[inline]
pub fn wall_clock(instant: i64, zone: &TimeZone) -> i64 {
    if is_finite(instant) { instant + i64::from(offset_at(instant, zone)) * MICROS_PER_SECOND } else { instant }
}

/// `timestamp` to `timestamptz`.
#[inline]
pub fn from_local(local: i64, zone: &TimeZone) -> Result<i64> {
    if !is_finite(local) {
        return Ok(local);
    }
    let offset = zone.offset_for_local(local.div_euclid(MICROS_PER_SECOND));
    checked(local.checked_sub(i64::from(offset) * MICROS_PER_SECOND))
}

pub fn parse(text: &str, with_zone: bool, env: &dyn Env) -> Result<i64> {
    let type_name = if with_zone { "timestamp with time zone" } else { "timestamp" };
    match read_moment(text, env).map_err(|fault| fault.into_error(type_name, text))? {
        Moment::Infinite { negative } => Ok(if negative { NEG_INFINITY } else { INFINITY }),
        Moment::Written { day, micros, zone } => {
            let days = day.to_days();
            let offset = match zone {
                _ if !with_zone => 0,
                Some(zone) => zone.offset_for_local(local_seconds(days, micros)),
                None => env.formats().time_zone.offset_for_local(local_seconds(days, micros)),
            };
            from_parts(days, micros, offset).map_err(|_| out_of_range(format!("timestamp out of range: \"{text}\"")))
        }
    }
}

/// Writes a `timestamptz` if there is a zone, else a `timestamp`.
pub fn write(timestamp: i64, zone: Option<&TimeZone>, style: DateStyle, out: &mut Vec<u8>) {
    if !is_finite(timestamp) {
        return writer::push_infinity(out, timestamp < 0);
    }
    let offset = zone.map_or(0, |zone| offset_at(timestamp, zone));
    writer::push_timestamp(out, timestamp + i64::from(offset) * MICROS_PER_SECOND, style, |out| match zone {
        None => {}
        Some(_) if style.format == DateFormat::Iso => writer::push_offset(out, offset, false),
        Some(zone) => {
            out.push(b' ');
            out.extend(zone.period_at(timestamp.div_euclid(MICROS_PER_SECOND)).abbreviation.bytes().take(10));
        }
    });
}

/// Writes a wall-clock time, and its offset if it has one, in the ISO 8601 form that JSON uses.
pub fn write_iso_8601(local: i64, offset: Option<i32>, out: &mut Vec<u8>) {
    if !is_finite(local) {
        return writer::push_infinity(out, local < 0);
    }
    let (days, micros) = split_days(local);
    let day = Day::from_days(days);
    writer::push_day(out, day, DateStyle::default());
    out.push(b'T');
    writer::push_time(out, micros);
    if let Some(offset) = offset {
        writer::push_offset(out, offset, true);
    }
    writer::push_era(out, day);
}

/// Adds months, then days, both on the zone's clocks if there is a zone, then the time.
pub fn add(timestamp: i64, span: Interval, zone: Option<&TimeZone>) -> Result<i64> {
    if !span.is_finite() {
        let end = if span == Interval::INFINITY { INFINITY } else { NEG_INFINITY };
        return if is_finite(timestamp) || timestamp == end { Ok(end) } else { Err(overflow()) };
    }
    if !is_finite(timestamp) {
        return Ok(timestamp);
    }
    let moved = |from: i64, move_day: &dyn Fn(i64) -> i64| {
        let (days, micros) = split_days(zone.map_or(from, |zone| wall_clock(from, zone)));
        let days = move_day(days);
        from_parts(days, micros, zone.map_or(0, |zone| zone.offset_for_local(local_seconds(days, micros))))
    };
    let mut result = timestamp;
    if span.months != 0 {
        result = moved(result, &|days| Day::from_days(days).plus_months(span.months.into()).to_days())?;
    }
    if span.days != 0 {
        result = moved(result, &|days| days + i64::from(span.days))?;
    }
    checked(result.checked_add(span.micros))
}

/// `later - earlier` when either is infinite.
pub fn infinite_difference(later: i64, earlier: i64) -> Option<Result<Interval>> {
    if is_finite(later) && is_finite(earlier) {
        return None;
    }
    Some(match later.cmp(&earlier) {
        std::cmp::Ordering::Less => Ok(Interval::NEG_INFINITY),
        std::cmp::Ordering::Equal => Err(Interval::overflow()),
        std::cmp::Ordering::Greater => Ok(Interval::INFINITY),
    })
}

pub fn difference(later: i64, earlier: i64) -> Result<Interval> {
    infinite_difference(later, earlier).unwrap_or_else(|| {
        let micros = later.checked_sub(earlier).ok_or_else(Interval::overflow)?;
        Ok(Interval { months: 0, days: (micros / MICROS_PER_DAY) as i32, micros: micros % MICROS_PER_DAY })
    })
}
