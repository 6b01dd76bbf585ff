//! `date_trunc` and `date_bin`.

use pgsub_types::datetime::calendar::{
    self, Day, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use pgsub_types::datetime::{Interval, TimeZone, Unit, local_seconds, out_of_range, timestamp};
use pgsub_types::{Data, Datum, Result, Value, bail};

use super::zones::named_zone;
use super::{ByUnit, interval, interval_value, unit_not_recognized, unit_not_supported, zone_of};
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    let by_unit = || ByUnit { find: Unit::of_length, row, column };
    r.custom("date_trunc(text, timestamp) -> timestamp", by_unit());
    r.custom("date_trunc(text, timestamptz) -> timestamptz", by_unit()).stable();
    r.custom("date_trunc(text, interval) -> interval", by_unit());
    r.scalar("date_trunc(text, timestamptz, text) -> timestamptz", |call, args| {
        let (ty, zone) = (&call.arg_types[1], named_zone(call, args[2])?.into_zone());
        let unit = Unit::of_length(args[0].bytes()).ok_or_else(|| unit_not_recognized(args[0], ty))?;
        Ok(truncate(unit, args[1].int(), Some(&zone)).ok_or_else(|| unit_not_supported(args[0], ty))??.into())
    });
    // A window's frame over times of day ignores the months and days of its offset.
    r.scalar("pgsub_time_part(interval) -> interval", |_, args| {
        let whole = interval(args[0]);
        Ok(interval_value(if whole.is_finite() { Interval::from_micros(whole.micros) } else { whole }))
    });
    for ty in ["timestamp", "timestamptz"] {
        r.scalar(&format!("date_bin(interval, {ty}, {ty}) -> {ty}"), |_, args| {
            Ok(bin(interval(args[0]), args[1].int(), args[2].int())?.into())
        });
    }
}

/// How far `micros` is past the start of a unit shorter than a day.
#[inline]
fn excess(unit: Unit, micros: i64) -> Option<i64> {
    Some(match unit {
        Unit::Microsecond => 0,
        Unit::Millisecond => micros % 1000,
        Unit::Second => micros % MICROS_PER_SECOND,
        Unit::Minute => micros % MICROS_PER_MINUTE,
        Unit::Hour => micros % MICROS_PER_HOUR,
        _ => return None,
    })
}

#[inline]
fn first_day(unit: Unit, days: i64) -> Option<i64> {
    let Day { year, month, day } = match unit {
        Unit::Day => return Some(days),
        Unit::Week => return Some(days - calendar::iso_weekday(days) + 1),
        _ => Day::from_days(days),
    };
    let first = match unit {
        Unit::Month => return Some(days - day + 1),
        Unit::Quarter => Day::new(year, month - (month - 1) % 3, 1),
        Unit::Year => Day::new(year, 1, 1),
        Unit::Decade => Day::new(year - year.rem_euclid(10), 1, 1),
        Unit::Century => Day::new(year - (year - 1).rem_euclid(100), 1, 1),
        Unit::Millennium => Day::new(year - (year - 1).rem_euclid(1000), 1, 1),
        _ => return None,
    };
    Some(first.to_days())
}

/// `None` for a unit that is not a length of time.
#[inline]
fn truncate(unit: Unit, value: i64, zone: Option<&TimeZone>) -> Option<Result<i64>> {
    if !timestamp::is_in_range(value) {
        return excess(unit, 0).or(first_day(unit, 0)).map(|_| Ok(value));
    }
    let (days, micros) = calendar::split_days(zone.map_or(value, |zone| timestamp::wall_clock(value, zone)));
    Some(match excess(unit, micros) {
        Some(excess) => timestamp::checked(Some(value - excess)),
        None => {
            let days = first_day(unit, days)?;
            timestamp::from_parts(days, 0, zone.map_or(0, |zone| zone.offset_for_local(local_seconds(days, 0))))
        }
    })
}

fn truncate_interval(unit: Unit, span: Interval) -> Option<Interval> {
    let whole = |months: i32| Interval { months: span.months - span.months % months, days: 0, micros: 0 };
    let truncated = match unit {
        Unit::Day => Interval { micros: 0, ..span },
        Unit::Month => whole(1),
        Unit::Quarter => whole(3),
        Unit::Year => whole(12),
        Unit::Decade => whole(120),
        Unit::Century => whole(1200),
        Unit::Millennium => whole(12_000),
        _ => Interval { micros: span.micros - excess(unit, span.micros)?, ..span },
    };
    Some(if span.is_finite() { truncated } else { span })
}

fn row(call: &Call, unit: Unit, datum: Datum) -> Result<Option<Value>> {
    Ok(match datum {
        Datum::Int(value) => truncate(unit, value, zone_of(call, call.result_type)).transpose()?.map(Value::Int),
        span => truncate_interval(unit, interval(span)).map(interval_value),
    })
}

fn column(call: &Call, unit: Unit, values: &[i64]) -> Option<Data> {
    let (zone, mut truncated) = (zone_of(call, call.result_type), values.to_vec());
    for value in &mut truncated {
        *value = truncate(unit, *value, zone)?.ok()?;
    }
    Some(Data::Int(truncated))
}

fn bin(stride: Interval, value: i64, origin: i64) -> Result<i64> {
    if !timestamp::is_finite(value) {
        return Ok(value);
    }
    if !timestamp::is_finite(origin) {
        return Err(out_of_range("origin out of range"));
    }
    if !stride.is_finite() {
        return Err(out_of_range("timestamps cannot be binned into infinite intervals"));
    }
    if stride.months != 0 {
        bail!(FEATURE_NOT_SUPPORTED, "timestamps cannot be binned into intervals containing months or years");
    }
    let stride = i64::from(stride.days).checked_mul(MICROS_PER_DAY).and_then(|days| days.checked_add(stride.micros));
    match (stride, value.checked_sub(origin)) {
        (Some(..=0), _) => Err(out_of_range("stride must be greater than zero")),
        (Some(stride), Some(distance)) => timestamp::checked(value.checked_sub(distance.rem_euclid(stride))),
        _ => Err(Interval::overflow()),
    }
}
