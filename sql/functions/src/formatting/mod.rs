//! `to_char`, `to_date`, `to_timestamp` and `to_number`.

pub(crate) mod datetime_reader;
mod datetime_writer;
mod number_reader;
mod number_template;
mod number_writer;
pub(crate) mod template;

use datetime_writer::Parts;
use number_template::Template;
use number_writer::Number;
use pgsub_types::datetime::{Interval, date, local_seconds, out_of_range, timestamp, typmod};
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Kind, Result, Value, Vector};
use template::Item;

use crate::datetime::{session_zone, zone_of};
use crate::lift::{constant, fall_back, row_by_row};
use crate::{Call, Registry, Scalar};

pub(crate) fn register(r: &mut Registry) {
    for ty in ["timestamp", "timestamptz", "interval"] {
        r.custom(
            &format!("to_char({ty}, text) -> text"),
            ByTemplate {
                parse: |text| Ok(template::parse(text)),
                apply: |call, value, template, out| write_datetime(call, value, template, out),
            },
        )
        .stable();
    }
    for ty in ["int4", "int8", "numeric", "float4", "float8"] {
        r.custom(&format!("to_char({ty}, text) -> text"), ByTemplate { parse: Template::parse, apply: write_number })
            .stable();
    }
    for signature in ["to_date(text, text) -> date", "to_timestamp(text, text) -> timestamptz"] {
        r.custom(
            signature,
            ByTemplate {
                parse: |text| Ok(template::parse(text)),
                apply: |call, value, template, out| read_datetime(call, value, template, out),
            },
        )
        .stable();
    }
    r.scalar("to_number(text, text) -> numeric", |_, args| match args[1].text() {
        "" => Ok(Value::Null),
        template => Ok(number_reader::read(args[0].text(), &Template::parse(template)?)?.to_value()),
    })
    .stable();
}

pub(crate) fn format_timestamptz(call: &Call, instant: i64, template: &str, out: &mut Vec<u8>) -> Result<()> {
    Parts::of_timestamp(instant, Some(session_zone(call))).write(&template::parse(template), out)
}

/// A function of a value and a template. In a scan the template is parsed once.
struct ByTemplate<T> {
    parse: fn(&str) -> Result<T>,
    apply: Apply<T>,
}

/// Is given an empty buffer to hold its result.
type Apply<T> = for<'a> fn(&Call, Datum, &T, &'a mut Vec<u8>) -> Result<Datum<'a>>;

impl<T> Scalar for ByTemplate<T> {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        if args[0].is_null() || args[1].is_null() {
            return Ok(Value::Null);
        }
        Ok((self.apply)(call, args[0], &(self.parse)(args[1].text())?, &mut Vec::new())?.to_value())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Some(Ok(template)) = constant(args[1]).map(|text| (self.parse)(text.text())) else {
            return fall_back(self, call, args, rows);
        };
        let mut scratch = Vec::new();
        row_by_row(&args[..1], rows, &mut |row, out| {
            scratch.clear();
            out.push(if row[0].is_null() { Datum::Null } else { (self.apply)(call, row[0], &template, &mut scratch)? });
            Ok(())
        })
    }
}

fn write_datetime<'a>(call: &Call, value: Datum, template: &[Item], out: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    let parts = match value {
        Datum::Int(value) => {
            timestamp::is_finite(value).then(|| Parts::of_timestamp(value, zone_of(call, &call.arg_types[0])))
        }
        span => Some(Interval::from_bytes(span.bytes())).filter(|span| span.is_finite()).map(Parts::of_interval),
    };
    let Some(parts) = parts.filter(|_| !template.is_empty()) else { return Ok(Datum::Null) };
    parts.write(template, out)?;
    Ok(Datum::Bytes(out))
}

fn write_number<'a>(call: &Call, value: Datum, template: &Template, out: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    let number = match call.arg_types[0].kind() {
        Kind::Float4 => Number::Float(value.float(), f32::DIGITS as usize),
        Kind::Float8 => Number::Float(value.float(), f64::DIGITS as usize),
        Kind::Int4 if template.exponent => Number::Float(value.int() as f64, f64::DIGITS as usize),
        _ => Number::Exact(Numeric::from_datum(value)),
    };
    number_writer::write(&number, template, out)?;
    Ok(Datum::Bytes(out))
}

fn read_datetime<'a>(call: &Call, text: Datum, template: &[Item], _: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    let session = session_zone(call);
    let moment = datetime_reader::read(text.text(), template, false, session)?;
    if call.result_type.kind() == Kind::Date {
        return date::checked(moment.days)
            .map(Datum::Int)
            .map_err(|_| out_of_range(format!("date out of range: \"{}\"", text.text())));
    }
    let local = local_seconds(moment.days, moment.micros);
    let offset = moment.zone.map_or_else(|| session.offset_for_local(local), |zone| zone.offset_for_local(local));
    let instant = timestamp::from_parts(moment.days, moment.micros, offset)?;
    Ok(Datum::Int(moment.precision.and_then(|digits| typmod::round(instant, digits as i32)).unwrap_or(instant)))
}
