//! Dates and times inside a path: `.datetime()` and its kin, and their comparison.

use std::cmp::Ordering;
use std::sync::LazyLock;

use pgsub_types::datetime::calendar::MICROS_PER_SECOND;
use pgsub_types::datetime::{DateStyle, TimeTz, date, local_seconds, time, timestamp, typmod};
use pgsub_types::json::Json;
use pgsub_types::json::path::Method;
use pgsub_types::{Datum, Kind, Result, Type, Value, bail, error};

use super::evaluate::{Flow, Item, Query, Stop};
use super::jsonb;
use super::methods::integer_argument;
use crate::Call;
use crate::datetime::{convert, position, session_zone};
use crate::formatting::datetime_reader;
use crate::formatting::template::{self, Field};

/// The ISO 8601 forms that are tried when there is no template.
static ISO_TEMPLATES: LazyLock<Vec<Vec<template::Item>>> = LazyLock::new(|| {
    let times = ["HH24:MI:SS.USTZ", "HH24:MI:SSTZ", "HH24:MI:SS.US", "HH24:MI:SS"];
    let with_times =
        ["", "yyyy-mm-dd ", "yyyy-mm-dd\"T\""].into_iter().flat_map(|date| times.map(|time| format!("{date}{time}")));
    ["yyyy-mm-dd".to_owned()].into_iter().chain(with_times).map(|text| template::parse(&text)).collect()
});

#[derive(Clone, Copy)]
pub struct Moment {
    kind: Kind,
    value: i64,
    /// For the types with a zone, the offset that the value was written with.
    offset: i32,
}

fn has_zone(kind: Kind) -> bool {
    matches!(kind, Kind::TimeTz | Kind::TimestampTz)
}

fn has_date(kind: Kind) -> bool {
    !matches!(kind, Kind::Time | Kind::TimeTz)
}

impl Moment {
    pub fn new(call: &Call, kind: Kind, datum: Datum) -> Moment {
        match datum {
            Datum::Int(value) => Moment { kind, value, offset: timestamp::offset_at(value, session_zone(call)) },
            time => Moment {
                kind,
                value: TimeTz::from_bytes(time.bytes()).micros,
                offset: TimeTz::from_bytes(time.bytes()).offset,
            },
        }
    }

    fn timetz(self) -> TimeTz {
        TimeTz { micros: self.value, offset: self.offset }
    }

    pub fn to_value(self) -> Value {
        if self.kind == Kind::TimeTz { self.timetz().to_bytes().as_slice().into() } else { self.value.into() }
    }

    pub fn ty(self) -> Type {
        match self.kind {
            Kind::Date => Type::DATE,
            Kind::Time => Type::TIME,
            Kind::TimeTz => Type::TIMETZ,
            Kind::Timestamp => Type::TIMESTAMP,
            _ => Type::TIMESTAMPTZ,
        }
    }

    pub fn text(self) -> Vec<u8> {
        let mut out = Vec::new();
        match self.kind {
            Kind::Date => date::write(self.value, DateStyle::default(), &mut out),
            Kind::Time => time::write(self.value, &mut out),
            Kind::TimeTz => self.timetz().write_iso_8601(&mut out),
            Kind::TimestampTz if timestamp::is_finite(self.value) => {
                timestamp::write_iso_8601(
                    self.value + i64::from(self.offset) * MICROS_PER_SECOND,
                    Some(self.offset),
                    &mut out,
                );
            }
            _ => timestamp::write_iso_8601(self.value, None, &mut out),
        }
        out
    }
}

/// The type of the values that a template describes.
fn kind_of(template: &[template::Item]) -> Result<Kind> {
    let (mut dated, mut timed, mut zoned) = (false, false, false);
    for item in template {
        if let template::Item::Pattern(pattern) = item {
            match pattern.field {
                Field::Exact => {}
                Field::ZoneName | Field::ZoneOffset | Field::ZoneHour | Field::ZoneMinute => zoned = true,
                Field::Meridiem { .. }
                | Field::Hour12
                | Field::Hour24
                | Field::Minute
                | Field::Second
                | Field::SecondOfDay
                | Field::Millisecond
                | Field::Microsecond
                | Field::Fraction(_) => timed = true,
                _ => dated = true,
            }
        }
    }
    Ok(match (dated, timed, zoned) {
        (true, true, true) => Kind::TimestampTz,
        (true, true, false) => Kind::Timestamp,
        (true, false, false) => Kind::Date,
        (false, true, true) => Kind::TimeTz,
        (false, true, false) => Kind::Time,
        (true, false, true) => bail!(INVALID_DATETIME_FORMAT, "datetime format is zoned but not timed"),
        (false, false, _) => bail!(INVALID_DATETIME_FORMAT, "datetime format is not dated and not timed"),
    })
}

impl Query<'_> {
    fn read_by(&self, template: &[template::Item], text: &str) -> Result<Moment> {
        let read = datetime_reader::read(text, template, true, session_zone(self.call))?;
        let (kind, offset) = (
            kind_of(template)?,
            read.zone.map_or(0, |zone| zone.offset_for_local(local_seconds(read.days, read.micros))),
        );
        let value = match kind {
            Kind::Date => date::checked(read.days)?,
            Kind::Time | Kind::TimeTz => read.micros,
            _ => timestamp::from_parts(read.days, read.micros, offset)?,
        };
        Ok(Moment {
            kind,
            value: read.precision.and_then(|digits| typmod::round(value, digits as i32)).unwrap_or(value),
            offset,
        })
    }

    pub(super) fn read_moment(&self, method: Method, argument: Option<&Value>, item: Item) -> Flow<Moment> {
        let invalid =
            |problem: String| Stop::Failed(error!(INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION, "{problem}"));
        let Item::Json(Json::String(text)) = item else {
            return Err(invalid(format!("jsonpath item method .{}() can only be applied to a string", method.name())));
        };
        let text = Datum::Bytes(text).text();
        if let Some(Json::String(written)) = argument.map(|argument| jsonb(argument.datum())) {
            return Ok(
                self.read_by(&template::parse_standard(Datum::Bytes(written).text()).map_err(Stop::Fatal)?, text)?
            );
        }
        let precision = argument.map_or(Some(-1), integer_argument);
        let precision = precision.ok_or_else(|| {
            invalid(format!(
                "time precision of jsonpath item method .{}() is out of range for type integer",
                method.name()
            ))
        })?;
        let unrecognized = || invalid(format!("{} format is not recognized: \"{text}\"", method.name()));
        let moment =
            ISO_TEMPLATES.iter().find_map(|template| self.read_by(template, text).ok()).ok_or_else(unrecognized)?;
        let kind = match (method, moment.kind) {
            (Method::DateTime, kind) => kind,
            (Method::Time, kind) if kind != Kind::Date => Kind::Time,
            (Method::TimeTz, Kind::Time | Kind::TimeTz | Kind::TimestampTz) => Kind::TimeTz,
            (Method::Date, kind) if has_date(kind) => Kind::Date,
            (Method::Timestamp, kind) if has_date(kind) => Kind::Timestamp,
            (Method::TimestampTz, kind) if has_date(kind) => Kind::TimestampTz,
            _ => return Err(unrecognized()),
        };
        let moment = self.cast_moment(moment, kind)?;
        Ok(Moment { value: typmod::round(moment.value, precision).unwrap_or(moment.value), ..moment })
    }

    fn check_zone_use(&self, from: Kind, to: Kind) -> Flow {
        if has_zone(from) == has_zone(to) || self.uses_zone {
            return Ok(());
        }
        let message = format!("cannot convert value from {from:?} to {to:?} without time zone usage").to_lowercase();
        Err(Stop::Fatal(
            error!(FEATURE_NOT_SUPPORTED, "{message}").with_hint("Use *_tz() function for time zone support."),
        ))
    }

    fn cast_moment(&self, moment: Moment, kind: Kind) -> Flow<Moment> {
        if moment.kind == kind {
            return Ok(moment);
        }
        self.check_zone_use(moment.kind, kind)?;
        let value = convert(self.call, moment.kind, kind, moment.to_value().datum()).map_err(Stop::Fatal)?;
        Ok(Moment::new(self.call, kind, value.datum()))
    }

    pub(super) fn compare_moments(&self, left: Moment, right: Moment) -> Flow<Option<Ordering>> {
        if has_date(left.kind) != has_date(right.kind) {
            return Ok(None);
        }
        let is_zoned = has_zone(left.kind) || has_zone(right.kind);
        let rank = |moment: Moment| -> Flow<i128> {
            Ok(match (has_date(moment.kind), is_zoned) {
                (true, true) => self
                    .check_zone_use(moment.kind, Kind::TimestampTz)
                    .map(|()| position(moment.kind, moment.value, Some(session_zone(self.call))))?,
                (true, false) => position(moment.kind, moment.value, None),
                (false, true) => self.cast_moment(moment, Kind::TimeTz)?.timetz().rank(),
                (false, false) => moment.value.into(),
            })
        };
        Ok(Some(rank(left)?.cmp(&rank(right)?)))
    }
}
