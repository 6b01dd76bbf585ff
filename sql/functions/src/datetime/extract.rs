//! `extract`, which gives `numeric`, and `date_part`, which gives `float8`.

use pgsub_types::datetime::calendar::{
    self, Clock, Day, JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_SECOND, UNIX_EPOCH_DAYS,
};
use pgsub_types::datetime::{DAYS_PER_MONTH, Interval, Unit, date, timestamp};
use pgsub_types::numeric::Numeric;
use pgsub_types::{Data, Datum, Kind, Result, Value};

use super::{ByUnit, interval, session_zone, timetz, zone_of};
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    for ty in ["date", "time", "timetz", "timestamp", "timestamptz", "interval"] {
        for (name, result) in [("extract", "numeric"), ("date_part", "float8")] {
            let entry =
                r.custom(&format!("{name}(text, {ty}) -> {result}"), ByUnit { find: Unit::of_field, row, column });
            if ty == "timestamptz" {
                entry.stable();
            }
        }
    }
}

enum Part {
    /// `units` / 10^`scale`.
    Exact(i128, u32),
    /// A Julian day and microseconds into it.
    Julian(i64, i64),
    Infinite {
        negative: bool,
    },
    /// A field that goes round and round has no value at infinity.
    Undefined,
}

#[inline]
fn of_day(unit: Unit, days: i64) -> Option<i64> {
    let day = || Day::from_days(days);
    let era = |years: i64| match day().year {
        year @ 1.. => (year - 1) / years + 1,
        year => year / years - 1,
    };
    Some(match unit {
        Unit::Day => day().day,
        Unit::Month => day().month,
        Unit::Quarter => (day().month + 2) / 3,
        Unit::Year => calendar::signed_year(day().year),
        Unit::Decade => day().year.div_euclid(10),
        Unit::Century => era(100),
        Unit::Millennium => era(1000),
        Unit::Week => calendar::iso_week(days).1,
        Unit::IsoYear => calendar::signed_year(calendar::iso_week(days).0),
        Unit::DayOfWeek => calendar::weekday(days),
        Unit::IsoDayOfWeek => calendar::iso_weekday(days),
        Unit::DayOfYear => day().day_of_year(),
        _ => return None,
    })
}

/// The field's digits, of which [`scale`] are after the point.
#[inline]
fn of_clock(unit: Unit, micros: i64) -> Option<i64> {
    match unit {
        Unit::Hour => Some(Clock::from_micros(micros).hour),
        Unit::Minute => Some(Clock::from_micros(micros).minute),
        Unit::Second | Unit::Millisecond | Unit::Microsecond => Some(micros % calendar::MICROS_PER_MINUTE),
        _ => None,
    }
}

fn scale(unit: Unit) -> u32 {
    match unit {
        Unit::Second | Unit::Epoch => 6,
        Unit::Millisecond => 3,
        _ => 0,
    }
}

fn of_offset(unit: Unit, offset: i32) -> Option<i64> {
    match unit {
        Unit::Timezone => Some(offset.into()),
        Unit::TimezoneHour => Some((offset / 3600).into()),
        Unit::TimezoneMinute => Some((offset / 60 % 60).into()),
        _ => None,
    }
}

#[inline]
fn of_local(unit: Unit, local: i64) -> Option<i64> {
    let (days, micros) = calendar::split_days(local);
    of_day(unit, days).or_else(|| of_clock(unit, micros))
}

fn at_infinity(unit: Unit, negative: bool) -> Part {
    match unit {
        Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium | Unit::IsoYear | Unit::Julian | Unit::Epoch => {
            Part::Infinite { negative }
        }
        _ => Part::Undefined,
    }
}

fn of_date(unit: Unit, days: i64) -> Option<Part> {
    let whole = match unit {
        Unit::Epoch => (days + UNIX_EPOCH_DAYS) * calendar::SECONDS_PER_DAY,
        Unit::Julian => days + JULIAN_EPOCH,
        _ => of_day(unit, days)?,
    };
    Some(if date::is_finite(days) { Part::Exact(whole.into(), 0) } else { at_infinity(unit, days < 0) })
}

fn of_timestamp(unit: Unit, value: i64, offset: Option<i32>) -> Option<Part> {
    if !timestamp::is_finite(value) {
        return Some(at_infinity(unit, value < 0));
    }
    let local = value + i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND;
    let units = match unit {
        Unit::Julian => {
            return Some(Part::Julian(
                local.div_euclid(MICROS_PER_DAY) + JULIAN_EPOCH,
                local.rem_euclid(MICROS_PER_DAY),
            ));
        }
        Unit::Epoch => i128::from(value) - i128::from(timestamp::UNIX_ZERO),
        _ => of_local(unit, local).or_else(|| of_offset(unit, offset?))?.into(),
    };
    Some(Part::Exact(units, scale(unit)))
}

fn of_time(unit: Unit, micros: i64, offset: Option<i32>) -> Option<Part> {
    let units = match unit {
        Unit::Epoch => micros - i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND,
        _ => of_clock(unit, micros).or_else(|| of_offset(unit, offset?))?,
    };
    Some(Part::Exact(units.into(), scale(unit)))
}

fn of_interval(unit: Unit, span: Interval) -> Option<Part> {
    let [months, days, micros] = span.parts();
    let units = match unit {
        Unit::Day => days,
        Unit::Week => days / 7,
        Unit::Month => months % 12,
        Unit::Quarter => months % 12 / 3 + if months < 0 { -1 } else { 1 },
        Unit::Year => months / 12,
        Unit::Decade => months / 120,
        Unit::Century => months / 1200,
        Unit::Millennium => months / 12_000,
        // A year counts for 365.25 days.
        Unit::Epoch => {
            (months / 12 * 1461 + 4 * (months % 12 * i128::from(DAYS_PER_MONTH) + days))
                * i128::from(MICROS_PER_DAY / 4)
                + micros
        }
        _ => of_clock(unit, span.micros)?.into(),
    };
    Some(match unit {
        _ if span.is_finite() => Part::Exact(units, scale(unit)),
        Unit::Hour | Unit::Day => Part::Infinite { negative: months < 0 },
        _ => at_infinity(unit, months < 0),
    })
}

/// Fields of seconds are summed from their whole and their fraction, which rounds as PostgreSQL does.
#[inline]
fn to_float(unit: Unit, units: i64, scale: u32) -> f64 {
    let (whole, fraction) = ((units / MICROS_PER_SECOND) as f64, (units % MICROS_PER_SECOND) as f64);
    match unit {
        Unit::Second => whole + fraction / 1e6,
        Unit::Millisecond => whole * 1e3 + fraction / 1e3,
        _ if scale == 0 => units as f64,
        _ => units as f64 / 1e6,
    }
}

fn row(call: &Call, unit: Unit, datum: Datum) -> Result<Option<Value>> {
    let wants_float = call.result_type.kind() == Kind::Float8;
    let part = match call.arg_types[1].kind() {
        Kind::Date if wants_float => of_timestamp(unit, date::to_timestamp(datum.int())?, None),
        Kind::Date => of_date(unit, datum.int()),
        Kind::Time => of_time(unit, datum.int(), None),
        Kind::TimeTz => of_time(unit, timetz(datum).micros, Some(timetz(datum).offset)),
        Kind::Interval if wants_float && unit == Unit::Epoch && interval(datum).is_finite() => {
            let Interval { months, days, micros } = interval(datum);
            let whole = [f64::from(months / 12) * 365.25, f64::from(months % 12) * 30.0, days.into()];
            return Ok(Some(whole.iter().fold(micros as f64 / 1e6, |seconds, days| seconds + days * 86_400.0).into()));
        }
        Kind::Interval => of_interval(unit, interval(datum)),
        Kind::Timestamp => of_timestamp(unit, datum.int(), None),
        _ => of_timestamp(unit, datum.int(), Some(timestamp::offset_at(datum.int(), session_zone(call)))),
    };
    let Some(part) = part else { return Ok(None) };
    Ok(Some(match part {
        Part::Undefined => Value::Null,
        Part::Infinite { negative } if wants_float => if negative { f64::NEG_INFINITY } else { f64::INFINITY }.into(),
        Part::Infinite { negative } => if negative { Numeric::NegativeInfinity } else { Numeric::Infinity }.to_value(),
        Part::Julian(day, micros) if wants_float => (day as f64 + to_float(Unit::Second, micros, 6) / 86_400.0).into(),
        Part::Julian(day, micros) => {
            Numeric::from(day).add(&Numeric::from(micros).divide(&MICROS_PER_DAY.into())?)?.to_value()
        }
        Part::Exact(units, scale) => match i64::try_from(units) {
            Ok(units) if wants_float => to_float(unit, units, scale).into(),
            Ok(units) => Value::Decimal { units, scale: scale as u8 },
            Err(_) if wants_float => (units as f64 / 1e6).into(),
            Err(_) => Numeric::new(units, scale).to_value(),
        },
    }))
}

fn column(call: &Call, unit: Unit, values: &[i64]) -> Option<Data> {
    let (ty, mut units) = (&call.arg_types[1], values.to_vec());
    let zone = zone_of(call, ty);
    for value in &mut units {
        *value = match ty.kind() {
            Kind::Date if date::is_in_range(*value) => of_day(unit, *value)?,
            Kind::Date => return None,
            Kind::Time => of_clock(unit, *value)?,
            _ if !timestamp::is_in_range(*value) => return None,
            _ if unit == Unit::Epoch => value.checked_sub(timestamp::UNIX_ZERO)?,
            _ => of_local(unit, zone.map_or(*value, |zone| timestamp::wall_clock(*value, zone)))?,
        };
    }
    Some(match call.result_type.kind() {
        Kind::Float8 => Data::Float(units.into_iter().map(|units| to_float(unit, units, scale(unit))).collect()),
        _ => Data::Decimal { units, scale: scale(unit) as u8 },
    })
}
