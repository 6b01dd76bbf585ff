//! Casts among dates and times.

use pgsub_types::datetime::calendar::MICROS_PER_DAY;
use pgsub_types::datetime::{Interval, TimeTz, TimeZone, date, local_seconds, out_of_range, timestamp};
use pgsub_types::{Data, Datum, Error, Kind, Result, Value, Vector};

use super::{interval, interval_value, session_zone, timetz, timetz_value};
use crate::CastContext::{Assignment, Implicit};
use crate::lift::{fall_back, map_rows};
use crate::{Call, Registry, Scalar};

pub(super) fn register(r: &mut Registry) {
    for (from, to, context) in [
        ("date", "timestamp", Implicit),
        ("date", "timestamptz", Implicit),
        ("timestamp", "date", Assignment),
        ("timestamp", "time", Assignment),
        ("timestamp", "timestamptz", Implicit),
        ("timestamptz", "date", Assignment),
        ("timestamptz", "time", Assignment),
        ("timestamptz", "timetz", Assignment),
        ("timestamptz", "timestamp", Assignment),
        ("time", "interval", Implicit),
        ("time", "timetz", Implicit),
        ("timetz", "time", Assignment),
        ("interval", "time", Assignment),
    ] {
        let entry = r.custom(&format!("{to}({from}) -> {to}"), Convert).cast(context);
        if from == "timestamptz" || to.ends_with("tz") {
            entry.stable();
        }
    }
}

/// From one of `date`, `timestamp` and `timestamptz` to another.
#[inline]
fn convert_moment(from: Kind, to: Kind, value: i64, zone: &TimeZone) -> Result<i64> {
    let local = match from {
        Kind::Date => date::to_timestamp(value)?,
        Kind::TimestampTz => timestamp::wall_clock(value, zone),
        _ => value,
    };
    match to {
        Kind::Date => Ok(date::from_timestamp(local)),
        Kind::TimestampTz => timestamp::from_local(local, zone),
        _ if timestamp::is_finite(local) => timestamp::checked(Some(local)),
        _ => Ok(local),
    }
}

pub(crate) fn convert(call: &Call, from: Kind, to: Kind, datum: Datum) -> Result<Value> {
    let zone = session_zone(call);
    Ok(match (from, to) {
        _ if datum.is_null() || from == to => datum.to_value(),
        (Kind::TimeTz, _) => timetz(datum).micros.into(),
        (Kind::Interval, _) if interval(datum).is_finite() => interval(datum).micros.rem_euclid(MICROS_PER_DAY).into(),
        (Kind::Interval, _) => return Err(out_of_range("cannot convert infinite interval to time")),
        (Kind::Time, Kind::Interval) => interval_value(Interval::from_micros(datum.int())),
        (Kind::Time, Kind::TimeTz) => {
            let today = date::from_timestamp(timestamp::wall_clock(call.env().transaction_time(), zone));
            timetz_value(TimeTz {
                micros: datum.int(),
                offset: zone.offset_for_local(local_seconds(today, datum.int())),
            })
        }
        (_, Kind::Time | Kind::TimeTz) if !timestamp::is_finite(datum.int()) => Value::Null,
        (Kind::Timestamp, Kind::Time) => datum.int().rem_euclid(MICROS_PER_DAY).into(),
        (Kind::TimestampTz, Kind::Time) => timestamp::wall_clock(datum.int(), zone).rem_euclid(MICROS_PER_DAY).into(),
        (Kind::TimestampTz, Kind::TimeTz) => {
            timetz_value(TimeTz { micros: datum.int(), offset: 0 }.at_offset(timestamp::offset_at(datum.int(), zone)))
        }
        _ if is_moment(from) && is_moment(to) => convert_moment(from, to, datum.int(), zone)?.into(),
        _ => return Err(Error::internal(format_args!("no cast from {from:?} to {to:?}"))),
    })
}

fn is_moment(kind: Kind) -> bool {
    matches!(kind, Kind::Date | Kind::Timestamp | Kind::TimestampTz)
}

struct Convert;

impl Scalar for Convert {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        convert(call, call.arg_types[0].kind(), call.result_type.kind(), args[0])
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let (from, to, zone) = (call.arg_types[0].kind(), call.result_type.kind(), session_zone(call));
        match args[0].data() {
            Data::Int(values) if is_moment(to) => {
                map_rows(args, rows, |row| convert_moment(from, to, values[row], zone))
            }
            _ => fall_back(self, call, args, rows),
        }
    }
}
