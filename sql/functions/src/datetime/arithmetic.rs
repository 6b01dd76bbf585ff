//! Sums and differences of dates, times and intervals, `age`, `justify_*`, and the aggregates of intervals.

use pgsub_types::datetime::calendar::{self, Day, MICROS_PER_DAY};
use pgsub_types::datetime::{DAYS_PER_MONTH, Interval, TimeTz, TimeZone, date, out_of_range, timestamp};
use pgsub_types::{Data, Datum, Kind, Result, Type, Value, Vector};

use super::zones::named_zone;
use super::{interval, interval_value, timetz, timetz_value, zone_of};
use crate::lift::{constant, fall_back, map_rows};
use crate::{Call, Registry, Scalar, State};

pub(super) fn register(r: &mut Registry) {
    dates(r);
    shifts(r);
    differences(r);
    intervals(r);
}

fn dates(r: &mut Registry) {
    let add_days = |day: i64, days: i64| if date::is_finite(day) { date::checked(day + days) } else { Ok(day) };
    r.int2("date_pli(date, int4) -> date", add_days).operator("+");
    r.int2("integer_pl_date(int4, date) -> date", move |days, day| add_days(day, days)).operator("+");
    r.int2("date_mii(date, int4) -> date", move |day, days| add_days(day, -days)).operator("-");
    r.int2("date_mi(date, date) -> int4", |later, earlier| match date::is_finite(later) && date::is_finite(earlier) {
        true => Ok(later - earlier),
        false => Err(out_of_range("cannot subtract infinite dates")),
    })
    .operator("-");
    let at_time = |day: Datum, micros: i64| {
        let midnight = date::to_timestamp(day.int())?;
        Ok(if timestamp::is_finite(midnight) { timestamp::checked(midnight.checked_add(micros))? } else { midnight }
            .into())
    };
    r.scalar("datetime_pl(date, time) -> timestamp", move |_, args| at_time(args[0], args[1].int()))
        .operator("+")
        .alias("timestamp");
    r.scalar("timedate_pl(time, date) -> timestamp", move |_, args| at_time(args[1], args[0].int())).operator("+");
    r.scalar("datetimetz_pl(date, timetz) -> timestamptz", move |_, args| {
        at_time(args[0], timetz(args[1]).utc_micros())
    })
    .operator("+")
    .alias("timestamptz");
    r.scalar("timetzdate_pl(timetz, date) -> timestamptz", move |_, args| {
        at_time(args[1], timetz(args[0]).utc_micros())
    })
    .operator("+");
    r.scalar("timestamptz(date, time) -> timestamptz", move |call, args| {
        super::convert(call, Kind::Timestamp, Kind::TimestampTz, at_time(args[0], args[1].int())?.datum())
    })
    .stable();
}

fn shifts(r: &mut Registry) {
    for ty in ["date", "time", "timetz", "timestamp", "timestamptz"] {
        let result = if ty == "date" { "timestamp" } else { ty };
        for (signature, shift, operator, alias) in [
            (format!("{ty}_pl_interval({ty}, interval)"), Shift { moved: 0, backwards: false }, "+", Some("date_add")),
            (format!("interval_pl_{ty}(interval, {ty})"), Shift { moved: 1, backwards: false }, "+", None),
            (
                format!("{ty}_mi_interval({ty}, interval)"),
                Shift { moved: 0, backwards: true },
                "-",
                Some("date_subtract"),
            ),
        ] {
            let entry = r.custom(&format!("{signature} -> {result}"), shift).operator(operator);
            if ty == "timestamptz" {
                alias.into_iter().fold(entry.stable(), |entry, alias| entry.alias(alias));
            }
        }
    }
    for (name, backwards) in [("date_add", false), ("date_subtract", true)] {
        r.scalar(&format!("{name}(timestamptz, interval, text) -> timestamptz"), move |call, args| {
            let span = if backwards { interval(args[1]).negated()? } else { interval(args[1]) };
            Ok(timestamp::add(args[0].int(), span, Some(&named_zone(call, args[2])?.into_zone()))?.into())
        });
    }
}

/// Moves a date, time or timestamp by an interval.
#[inline]
pub(super) fn shift(call: &Call, ty: &Type, value: i64, span: Interval) -> Result<i64> {
    match ty.kind() {
        Kind::Date => timestamp::add(date::to_timestamp(value)?, span, None),
        Kind::Time | Kind::TimeTz if span.is_finite() => {
            Ok((value + span.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY))
        }
        Kind::Time | Kind::TimeTz => Err(out_of_range("cannot add infinite interval to time")),
        _ => timestamp::add(value, span, zone_of(call, ty)),
    }
}

struct Shift {
    /// Which argument is not the interval.
    moved: usize,
    backwards: bool,
}

impl Shift {
    fn span(&self, datum: Datum) -> Result<Interval> {
        if self.backwards { interval(datum).negated() } else { Ok(interval(datum)) }
    }
}

impl Scalar for Shift {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        let (ty, span) = (&call.arg_types[self.moved], args[1 - self.moved]);
        Ok(match args[self.moved] {
            value if value.is_null() || span.is_null() => Value::Null,
            Datum::Int(value) => shift(call, ty, value, self.span(span)?)?.into(),
            time => {
                timetz_value(TimeTz { micros: shift(call, ty, timetz(time).micros, self.span(span)?)?, ..timetz(time) })
            }
        })
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        match (args[self.moved].data(), constant(args[1 - self.moved]).map(|span| self.span(span))) {
            (Data::Int(values), Some(Ok(span))) => {
                map_rows(args, rows, |row| shift(call, &call.arg_types[self.moved], values[row], span))
            }
            _ => fall_back(self, call, args, rows),
        }
    }
}

/// Registers a function that gives an interval.
fn spanning<'r>(
    r: &'r mut Registry,
    signature: &str,
    body: fn(&Call, &[Datum]) -> Result<Interval>,
) -> crate::Entry<'r> {
    r.bytes(&format!("{signature} -> interval"), move |call, args, out| {
        out.extend_from_slice(&body(call, args)?.to_bytes());
        Ok(())
    })
}

fn differences(r: &mut Registry) {
    spanning(r, "time_mi_time(time, time)", |_, args| Ok(Interval::from_micros(args[0].int() - args[1].int())))
        .operator("-");
    for ty in ["timestamp", "timestamptz"] {
        spanning(r, &format!("{ty}_mi({ty}, {ty})"), |_, args| timestamp::difference(args[0].int(), args[1].int()))
            .operator("-");
        spanning(r, &format!("age({ty}, {ty})"), |call, args| {
            age(args[0].int(), args[1].int(), zone_of(call, &call.arg_types[0]))
        });
        spanning(r, &format!("age({ty})"), |call, args| {
            let today = super::convert(call, Kind::TimestampTz, Kind::Date, Datum::Int(call.env().transaction_time()))?;
            let midnight = super::convert(call, Kind::Date, call.arg_types[0].kind(), today.datum())?;
            age(midnight.datum().int(), args[0].int(), zone_of(call, &call.arg_types[0]))
        })
        .stable();
    }
}

/// The difference in years, months and days, as people give it.
fn age(to: i64, from: i64, zone: Option<&TimeZone>) -> Result<Interval> {
    if let Some(infinite) = timestamp::infinite_difference(to, from) {
        return infinite;
    }
    let split = |value: i64| {
        let (days, micros) = calendar::split_days(zone.map_or(value, |zone| timestamp::wall_clock(value, zone)));
        (Day::from_days(days), micros)
    };
    let ((later, later_micros), (earlier, earlier_micros)) = (split(to.max(from)), split(to.min(from)));
    let (borrowed_day, micros) = calendar::split_days(later_micros - earlier_micros);
    let mut days = later.day - earlier.day + borrowed_day;
    let mut months = (later.year - earlier.year) * 12 + later.month - earlier.month;
    while days < 0 {
        (days, months) = (days + calendar::days_in_month(earlier.year, earlier.month), months - 1);
    }
    let sign = if to < from { -1 } else { 1 };
    Interval::new((sign * months).into(), (sign * days).into(), (sign * micros).into())
}

fn intervals(r: &mut Registry) {
    spanning(r, "interval_um(interval)", |_, args| interval(args[0]).negated()).operator("-");
    spanning(r, "interval_pl(interval, interval)", |_, args| interval(args[0]).plus(interval(args[1]))).operator("+");
    spanning(r, "interval_mi(interval, interval)", |_, args| interval(args[0]).minus(interval(args[1]))).operator("-");
    spanning(r, "interval_mul(interval, float8)", |_, args| interval(args[0]).times(args[1].float())).operator("*");
    spanning(r, "mul_d_interval(float8, interval)", |_, args| interval(args[1]).times(args[0].float())).operator("*");
    spanning(r, "interval_div(interval, float8)", |_, args| interval(args[0]).divided_by(args[1].float()))
        .operator("/");
    spanning(r, "justify_hours(interval)", |_, args| justify(interval(args[0]), true, false));
    spanning(r, "justify_days(interval)", |_, args| justify(interval(args[0]), false, true));
    spanning(r, "justify_interval(interval)", |_, args| justify(interval(args[0]), true, true));
    r.aggregate::<Total>("sum(interval) -> interval", |total, _| Ok(total.sum.map(interval_value).into()));
    r.aggregate::<Total>("avg(interval) -> interval", |total, _| {
        Ok(total.sum.map(|sum| sum.divided_by(total.count as f64)).transpose()?.map(interval_value).into())
    });
}

/// Carries 24 hours to a day, or 30 days to a month, or both, leaving the parts involved with one sign.
fn justify(span: Interval, hours: bool, days: bool) -> Result<Interval> {
    let (day, month) = (i128::from(MICROS_PER_DAY), i128::from(DAYS_PER_MONTH));
    let [months, whole_days, micros] = span.parts();
    match (hours, days) {
        _ if !span.is_finite() => Ok(span),
        (true, true) => Interval::new(span.rank() / day / month, span.rank() / day % month, span.rank() % day),
        (true, false) => Interval::new(months, (whole_days * day + micros) / day, (whole_days * day + micros) % day),
        _ => Interval::new((months * month + whole_days) / month, (months * month + whole_days) % month, micros),
    }
}

#[derive(Clone, Default)]
struct Total {
    sum: Option<Interval>,
    count: i64,
}

impl State for Total {
    const MERGEABLE: bool = true;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        self.merge(call, Total { sum: Some(interval(args[0])), count: 1 })
    }

    fn merge(&mut self, _: &Call, other: Total) -> Result<()> {
        if let Some(more) = other.sum {
            self.sum = Some(self.sum.unwrap_or_default().plus(more)?);
            self.count += other.count;
        }
        Ok(())
    }
}
