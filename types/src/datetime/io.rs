//! Input, output, modifiers and keys for the six date and time types, by kind.

use super::typmod::{IntervalFields, interval_suffix, precision, round};
use super::{Interval, TimeTz, date, time, timestamp};
use crate::io::exactly;
use crate::{Datum, Env, Kind, Result, Type, Typmod, bail, key, typmod};

/// The pattern that matches the kinds of this module.
macro_rules! kinds {
    () => {
        Kind::Date | Kind::Time | Kind::TimeTz | Kind::Timestamp | Kind::TimestampTz | Kind::Interval
    };
}
pub(crate) use kinds;

fn held<'a>(bytes: &[u8], scratch: &'a mut Vec<u8>) -> Datum<'a> {
    scratch.clear();
    scratch.extend_from_slice(bytes);
    Datum::Bytes(scratch)
}

pub fn parse<'a>(ty: &Type, typmod: Typmod, text: &str, env: &dyn Env, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    let (kind, typmod) = (ty.kind(), typmod::effective(ty, typmod));
    let micros = match kind {
        Kind::Date => return date::parse(text, env).map(Datum::Int),
        Kind::Interval => {
            return Ok(held(&Interval::parse(text, typmod, env.formats().interval_style)?.to_bytes(), scratch));
        }
        Kind::TimeTz => return Ok(fit_timetz(TimeTz::parse(text, env)?, typmod, scratch)),
        Kind::Time => time::parse(text, env)?,
        _ => timestamp::parse(text, kind == Kind::TimestampTz, env)?,
    };
    Ok(fit_micros(micros, typmod))
}

#[inline]
pub fn receive<'a>(ty: &Type, typmod: Typmod, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    let datum = match ty.kind() {
        Kind::Date => {
            let days = i32::from_be_bytes(exactly(bytes)?).into();
            return Ok(Datum::Int(if date::is_finite(days) { date::checked(days)? } else { days }));
        }
        Kind::Interval => exactly::<16>(bytes).map(|_| Datum::Bytes(bytes))?,
        Kind::TimeTz => TimeTz::from_bytes(&exactly::<12>(bytes)?).checked().map(|_| Datum::Bytes(bytes))?,
        Kind::Time => Datum::Int(time::checked(i64::from_be_bytes(exactly(bytes)?))?),
        _ => {
            let micros = i64::from_be_bytes(exactly(bytes)?);
            Datum::Int(if timestamp::is_finite(micros) { timestamp::checked(Some(micros))? } else { micros })
        }
    };
    typmod::apply_in(ty, typmod, datum, false, scratch)
}

pub fn write(kind: Kind, datum: Datum, env: &dyn Env, out: &mut Vec<u8>) {
    let formats = env.formats();
    match kind {
        Kind::Date => date::write(datum.int(), formats.date_style, out),
        Kind::Time => time::write(datum.int(), out),
        Kind::TimeTz => TimeTz::from_bytes(datum.bytes()).write(out),
        Kind::Interval => Interval::from_bytes(datum.bytes()).write(formats.interval_style, out),
        _ => timestamp::write(
            datum.int(),
            (kind == Kind::TimestampTz).then_some(&formats.time_zone),
            formats.date_style,
            out,
        ),
    }
}

#[inline]
pub fn send(kind: Kind, datum: Datum, out: &mut Vec<u8>) {
    match kind {
        Kind::Date => out.extend_from_slice(&(datum.int() as i32).to_be_bytes()),
        Kind::TimeTz | Kind::Interval => out.extend_from_slice(datum.bytes()),
        _ => out.extend_from_slice(&datum.int().to_be_bytes()),
    }
}

pub fn encode_typmod(ty: &Type, arguments: &[i32]) -> Result<Typmod> {
    match (ty.kind(), arguments) {
        (Kind::Interval, &[fields]) => IntervalFields::checked(fields)?.typmod(None),
        (Kind::Interval, &[fields, digits]) => IntervalFields::checked(fields)?.typmod(Some(digits)),
        (_, &[digits]) => precision(&ty.name().to_ascii_uppercase(), digits),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid type modifier"),
    }
}

pub fn describe(ty: &Type, typmod: Typmod) -> String {
    match ty.kind() {
        Kind::Date => ty.to_string(),
        Kind::Interval => format!("interval{}", interval_suffix(typmod)),
        _ => ty.to_string().replacen(' ', &format!("({typmod}) "), 1),
    }
}

pub fn fit<'a>(kind: Kind, datum: Datum<'a>, typmod: Typmod, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    Ok(match kind {
        Kind::Date => datum,
        Kind::Interval => held(&Interval::from_bytes(datum.bytes()).with_typmod(typmod)?.to_bytes(), scratch),
        Kind::TimeTz => fit_timetz(TimeTz::from_bytes(datum.bytes()), typmod, scratch),
        _ => fit_micros(datum.int(), typmod),
    })
}

/// Only the infinities are near enough to the ends of `i64` to overflow, and they stay as they are.
fn fit_micros(micros: i64, typmod: Typmod) -> Datum<'static> {
    Datum::Int(round(micros, typmod).unwrap_or(micros))
}

fn fit_timetz(time: TimeTz, typmod: Typmod, scratch: &mut Vec<u8>) -> Datum<'_> {
    held(&TimeTz { micros: fit_micros(time.micros, typmod).int(), ..time }.to_bytes(), scratch)
}

/// What an `interval` or `timetz` orders by.
#[inline]
pub fn rank(kind: Kind, bytes: &[u8]) -> i128 {
    if kind == Kind::Interval { Interval::from_bytes(bytes).rank() } else { TimeTz::from_bytes(bytes).rank() }
}

pub fn encode_key(kind: Kind, bytes: &[u8], out: &mut Vec<u8>) {
    key::encode_fixed(&(rank(kind, bytes) ^ i128::MIN).to_be_bytes(), out);
}
