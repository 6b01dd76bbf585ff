//! Comparisons within and across the date and time types, `OVERLAPS` and `isfinite`.

use pgsub_types::datetime::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use pgsub_types::datetime::{TimeZone, date, timestamp};
use pgsub_types::{Data, Datum, Kind, Result, Value, Vector};

use super::arithmetic::shift;
use super::{interval, session_zone, timetz};
use crate::lift::{constant, fall_back, map_rows};
use crate::{Call, Comparison, Registry, Scalar};

const MOMENTS: [&str; 3] = ["date", "timestamp", "timestamptz"];

pub(super) fn register(r: &mut Registry) {
    "date time timetz timestamp timestamptz interval".split(' ').for_each(|ty| r.ordered(ty, ty));
    for (left, right) in
        MOMENTS.iter().flat_map(|left| MOMENTS.map(|right| (*left, right))).filter(|pair| pair.0 != pair.1)
    {
        for comparison in Comparison::ALL {
            let name = format!("{left}_{comparison:?}_{right}").to_lowercase();
            let entry = r
                .custom(&format!("{name}({left}, {right}) -> bool"), Across(comparison))
                .operator(comparison.operator());
            if [left, right].contains(&"timestamptz") {
                entry.stable();
            }
        }
        for (edge, body) in [("earliest", earliest as fn(&Call, &[Datum]) -> _), ("latest", latest)] {
            let entry = r.scalar(&format!("{edge}_{left}({right}) -> {left}"), body);
            if [left, right].contains(&"timestamptz") {
                entry.stable();
            }
        }
    }
    r.unary("isfinite(date) -> bool", |value: i64| Ok(date::is_finite(value)));
    r.unary("isfinite(timestamp) -> bool", |value: i64| Ok(timestamp::is_finite(value)));
    r.unary("isfinite(timestamptz) -> bool", |value: i64| Ok(timestamp::is_finite(value)));
    r.scalar("isfinite(interval) -> bool", |_, args| Ok(interval(args[0]).is_finite().into()));
    r.scalar("overlaps(timetz, timetz, timetz, timetz) -> bool", overlaps).lax();
    for ty in ["time", "timestamp", "timestamptz"] {
        for (first, second) in [(ty, ty), (ty, "interval"), ("interval", ty), ("interval", "interval")] {
            let entry = r.scalar(&format!("overlaps({ty}, {first}, {ty}, {second}) -> bool"), overlaps).lax();
            if ty == "timestamptz" && (first, second) != (ty, ty) {
                entry.stable();
            }
        }
    }
}

/// Where a date or timestamp lies on a line that is long enough for both. With a zone, that line is of instants.
#[inline]
pub(crate) fn position(kind: Kind, value: i64, zone: Option<&TimeZone>) -> i128 {
    let (is_finite, local) = match kind {
        Kind::Date => (date::is_finite(value), i128::from(value) * i128::from(MICROS_PER_DAY)),
        _ => (timestamp::is_finite(value), value.into()),
    };
    match zone {
        _ if !is_finite => i128::MAX * i128::from(value.signum()),
        Some(zone) if kind != Kind::TimestampTz => {
            let offset = zone.offset_for_local(local.div_euclid(MICROS_PER_SECOND.into()) as i64);
            local - i128::from(i64::from(offset) * MICROS_PER_SECOND)
        }
        _ => local,
    }
}

/// No value of the result's type that compares as equal to the argument, or as greater, is below this.
fn earliest(call: &Call, args: &[Datum]) -> Result<Value> {
    Ok(edge(call, args[0].int(), i32::min))
}

fn latest(call: &Call, args: &[Datum]) -> Result<Value> {
    Ok(edge(call, args[0].int(), i32::max))
}

fn edge(call: &Call, value: i64, pick: fn(i32, i32) -> i32) -> Value {
    let (from, to) = (call.arg_types[0].kind(), call.result_type.kind());
    let mut position = position(from, value, (to == Kind::TimestampTz).then(|| session_zone(call)));
    if from == Kind::TimestampTz && timestamp::is_finite(value) {
        // Near a change of offset, local times are out of order.
        let near =
            (-2..=2).map(|days| value.div_euclid(MICROS_PER_SECOND) + days * (MICROS_PER_DAY / MICROS_PER_SECOND));
        let offset = near.map(|instant| session_zone(call).offset_at(instant)).reduce(pick).unwrap_or(0);
        position += i128::from(i64::from(offset) * MICROS_PER_SECOND);
    }
    Value::Int(match to {
        Kind::Date => {
            position.div_euclid(MICROS_PER_DAY.into()).clamp(date::NEG_INFINITY.into(), date::INFINITY.into())
        }
        _ => position.clamp(timestamp::NEG_INFINITY.into(), timestamp::INFINITY.into()),
    } as i64)
}

struct Across(Comparison);

fn common_zone<'a>(call: &Call<'a>) -> Option<&'a TimeZone> {
    call.arg_types.iter().any(|ty| ty.kind() == Kind::TimestampTz).then(|| session_zone(call))
}

impl Scalar for Across {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        let side = |index: usize| {
            Some(position(call.arg_types[index].kind(), args[index].non_null()?.int(), common_zone(call)))
        };
        Ok(side(0).zip(side(1)).map(|(left, right)| self.0.holds(left.cmp(&right))).into())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let zone = common_zone(call);
        let side = |index: usize| match (args[index].data(), call.arg_types[index].kind()) {
            (Data::Int(values), kind) => Some(values.iter().map(|&value| position(kind, value, zone)).collect()),
            (_, kind) => constant(args[index]).map(|value| vec![position(kind, value.int(), zone); rows]),
        };
        match side(0).zip(side(1)) {
            Some((left, right)) => map_rows(args, rows, |row| Ok(self.0.holds(left[row].cmp(&right[row])))),
            None => fall_back(self, call, args, rows),
        }
    }
}

/// A period's start and, if it is known, its end.
fn period(call: &Call, args: &[Datum], first: usize) -> Result<Option<(i128, Option<i128>)>> {
    let ty = &call.arg_types[first];
    let rank = |datum: Datum| {
        datum.non_null().map(|datum| if ty.kind() == Kind::TimeTz { timetz(datum).rank() } else { datum.int().into() })
    };
    let second = match (args[first], args[first + 1]) {
        (Datum::Null, _) if call.arg_types[first + 1].kind() == Kind::Interval => Datum::Null,
        (Datum::Int(start), length @ Datum::Bytes(_)) => Datum::Int(shift(call, ty, start, interval(length))?),
        (_, end) => end,
    };
    Ok(match (rank(args[first]), rank(second)) {
        (Some(one), Some(other)) => Some((one.min(other), Some(one.max(other)))),
        (one, other) => one.or(other).map(|start| (start, None)),
    })
}

fn overlaps(call: &Call, args: &[Datum]) -> Result<Value> {
    let (Some(left), Some(right)) = (period(call, args, 0)?, period(call, args, 2)?) else { return Ok(Value::Null) };
    let (earlier, later) = if left.0 <= right.0 { (left, right) } else { (right, left) };
    Ok(match (earlier.1, later.1) {
        (Some(end), _) if later.0 > earlier.0 && later.0 < end => true.into(),
        (Some(_), Some(_)) => (earlier.0 == later.0).into(),
        _ => Value::Null,
    })
}
