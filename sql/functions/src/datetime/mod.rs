//! Functions, operators and casts of dates, times and intervals.

mod arithmetic;
mod casts;
mod compare;
mod construct;
mod extract;
mod series;
mod truncate;
mod zones;

pub(crate) use casts::convert;
pub(crate) use compare::position;
use pgsub_types::datetime::{Interval, TimeTz, TimeZone, Unit};
use pgsub_types::{Data, Datum, Error, Kind, Result, Type, Value, Vector, error};

use crate::lift::{constant, fall_back};
use crate::{Call, Registry, Scalar};

pub(crate) fn register(r: &mut Registry) {
    arithmetic::register(r);
    casts::register(r);
    compare::register(r);
    construct::register(r);
    extract::register(r);
    series::register(r);
    truncate::register(r);
    zones::register(r);
}

fn interval(datum: Datum) -> Interval {
    Interval::from_bytes(datum.bytes())
}

fn timetz(datum: Datum) -> TimeTz {
    TimeTz::from_bytes(datum.bytes())
}

fn interval_value(span: Interval) -> Value {
    span.to_bytes().as_slice().into()
}

fn timetz_value(time: TimeTz) -> Value {
    time.to_bytes().as_slice().into()
}

pub(crate) fn session_zone<'a>(call: &Call<'a>) -> &'a TimeZone {
    &call.env().formats().time_zone
}

/// The session's zone, if values of this type are shown in it.
pub(crate) fn zone_of<'a>(call: &Call<'a>, ty: &Type) -> Option<&'a TimeZone> {
    (ty.kind() == Kind::TimestampTz).then(|| session_zone(call))
}

fn unit_not_recognized(name: Datum, ty: &Type) -> Error {
    error!(INVALID_PARAMETER_VALUE, "unit \"{}\" not recognized for type {ty}", name.text().to_ascii_lowercase())
}

fn unit_not_supported(name: Datum, ty: &Type) -> Error {
    error!(FEATURE_NOT_SUPPORTED, "unit \"{}\" not supported for type {ty}", name.text().to_ascii_lowercase())
}

/// A function of a unit's name and a value. In a scan the name is looked up once.
struct ByUnit {
    find: fn(&[u8]) -> Option<Unit>,
    /// `None` if the type has no such unit.
    row: fn(&Call, Unit, Datum) -> Result<Option<Value>>,
    /// `None` if these values must go one by one.
    column: fn(&Call, Unit, &[i64]) -> Option<Data>,
}

impl Scalar for ByUnit {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        if args[0].is_null() || args[1].is_null() {
            return Ok(Value::Null);
        }
        let ty = &call.arg_types[1];
        let unit = (self.find)(args[0].bytes()).ok_or_else(|| unit_not_recognized(args[0], ty))?;
        (self.row)(call, unit, args[1])?.ok_or_else(|| unit_not_supported(args[0], ty))
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        if let Some(unit) = constant(args[0]).and_then(|name| (self.find)(name.bytes()))
            && let Data::Int(values) = args[1].data()
            && let Some(data) = (self.column)(call, unit, values)
        {
            return Ok(Vector::new(data, args[1].nulls().map(<[_]>::to_vec)));
        }
        fall_back(self, call, args, rows)
    }
}
