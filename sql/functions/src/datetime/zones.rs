//! `AT TIME ZONE` and `AT LOCAL`.

use std::cell::RefCell;

use pgsub_types::datetime::calendar::MICROS_PER_SECOND;
use pgsub_types::datetime::{Interval, TimeZone, ZoneSpec, timestamp};
use pgsub_types::{Data, Datum, Kind, Result, Type, Value, Vector, bail, io};

use super::{interval, session_zone, timetz, timetz_value};
use crate::lift::{constant, fall_back, map_rows};
use crate::{Call, Registry, Scalar};

pub(super) fn register(r: &mut Registry) {
    for (from, to) in [("timestamp", "timestamptz"), ("timestamptz", "timestamp"), ("timetz", "timetz")] {
        r.custom(&format!("timezone(interval, {from}) -> {to}"), AtTimeZone);
        let entry = r.custom(&format!("timezone(text, {from}) -> {to}"), AtTimeZone);
        drop(if from == "timetz" { entry.stable() } else { entry });
        r.scalar(&format!("timezone({from}) -> {to}"), |call, args| {
            in_zone(call, &ZoneSpec::Zone(session_zone(call).clone()), args[0])
        })
        .stable();
    }
}

pub(super) fn named_zone(call: &Call, name: Datum) -> Result<ZoneSpec> {
    thread_local! {
        /// The last look-up: the name, the session's zone, and the answer. Most queries repeat one for every row.
        static LAST: RefCell<Option<(String, TimeZone, ZoneSpec)>> = const { RefCell::new(None) };
    }
    let (name, session) = (name.text(), session_zone(call));
    LAST.with_borrow_mut(|last| match last {
        Some((known, within, zone)) if known == name && within == session => Ok(zone.clone()),
        _ => Ok(last.insert((name.to_owned(), session.clone(), ZoneSpec::find(name, session)?)).2.clone()),
    })
}

fn zone_argument(call: &Call, datum: Datum) -> Result<ZoneSpec> {
    if call.arg_types[0].kind() != Kind::Interval {
        return named_zone(call, datum);
    }
    let problem = match interval(datum) {
        Interval { months: 0, days: 0, micros } => return Ok(ZoneSpec::offset((micros / MICROS_PER_SECOND) as i32)),
        span if span.is_finite() => "not include months or days",
        _ => "be finite",
    };
    bail!(
        INVALID_PARAMETER_VALUE,
        "interval time zone \"{}\" must {problem}",
        io::to_text(&Type::INTERVAL, datum, call.env())?
    )
}

#[inline]
fn move_timestamp(zone: &ZoneSpec, value: i64, is_local: bool) -> Result<i64> {
    if !timestamp::is_finite(value) {
        return Ok(value);
    }
    let seconds = value.div_euclid(MICROS_PER_SECOND);
    let change = if is_local { -i64::from(zone.offset_for_local(seconds)) } else { zone.offset_at(seconds).into() };
    timestamp::checked(value.checked_add(change * MICROS_PER_SECOND))
}

fn in_zone(call: &Call, zone: &ZoneSpec, datum: Datum) -> Result<Value> {
    Ok(match call.result_type.kind() {
        Kind::TimeTz => {
            timetz_value(timetz(datum).at_offset(zone.offset_at(call.env().transaction_time() / MICROS_PER_SECOND)))
        }
        kind => move_timestamp(zone, datum.int(), kind == Kind::TimestampTz)?.into(),
    })
}

struct AtTimeZone;

impl Scalar for AtTimeZone {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        match *args {
            [Datum::Null, _] | [_, Datum::Null] => Ok(Value::Null),
            [_, Datum::Int(value)] if !timestamp::is_finite(value) => Ok(value.into()),
            _ => in_zone(call, &zone_argument(call, args[0])?, args[1]),
        }
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let is_local = call.result_type.kind() == Kind::TimestampTz;
        match (constant(args[0]).map(|zone| zone_argument(call, zone)), args[1].data()) {
            (Some(Ok(zone)), Data::Int(values)) => {
                map_rows(args, rows, |row| move_timestamp(&zone, values[row], is_local))
            }
            _ => fall_back(self, call, args, rows),
        }
    }
}
