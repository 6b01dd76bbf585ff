//! The current time, and values made from numbers.

use pgsub_types::datetime::calendar::{Clock, Day, MICROS_PER_HOUR, MICROS_PER_MINUTE, UNIX_EPOCH_SECONDS};
use pgsub_types::datetime::{Interval, ZoneSpec, date, local_seconds, out_of_range, timestamp};
use pgsub_types::{Datum, Result, Value, bail};

use super::zones::named_zone;
use super::{interval_value, session_zone};
use crate::formatting::format_timestamptz;
use crate::{Call, Registry};

const DATE: &str = "year int4, month int4, mday int4";
const TIME: &str = "hour int4, min int4, sec float8";

pub(super) fn register(r: &mut Registry) {
    r.scalar("now() -> timestamptz", |call, _| Ok(call.env().transaction_time().into()))
        .stable()
        .alias("transaction_timestamp");
    r.scalar("statement_timestamp() -> timestamptz", |call, _| Ok(call.context.statement_timestamp().into())).stable();
    r.scalar("clock_timestamp() -> timestamptz", |_, _| Ok(timestamp::now().into())).volatile();
    r.bytes("timeofday() -> text", |call, _, out| {
        format_timestamptz(call, timestamp::now(), "Dy Mon DD HH24:MI:SS.US YYYY TZ", out)
    })
    .volatile();

    r.scalar("make_date(year int4, month int4, day int4) -> date", |_, args| Ok(days(args)?.into()));
    r.scalar(&format!("make_time({TIME}) -> time"), |_, args| Ok(micros(args)?.into()));
    r.scalar(&format!("make_timestamp({DATE}, {TIME}) -> timestamp"), |_, args| moment(args, &ZoneSpec::offset(0)));
    r.scalar(&format!("make_timestamptz({DATE}, {TIME}) -> timestamptz"), |call, args| {
        moment(args, &ZoneSpec::Zone(session_zone(call).clone()))
    })
    .stable();
    r.scalar(&format!("make_timestamptz({DATE}, {TIME}, timezone text) -> timestamptz"), |call, args| {
        days(args)?;
        moment(args, &written_zone(call, args[6])?)
    })
    .stable();
    let counts =
        "years months weeks days hours mins".split(' ').map(|name| format!("{name} int4 = 0, ")).collect::<String>();
    r.scalar(&format!("make_interval({counts}secs float8 = 0.0) -> interval"), make_interval);
    r.unary("to_timestamp(float8) -> timestamptz", from_unix_seconds);
}

fn days(args: &[Datum]) -> Result<i64> {
    let [year, month, day] = [0, 1, 2].map(|index| args[index].int());
    let written = Day::new(year + i64::from(year < 0), month, day);
    if year == 0 || !written.is_valid() {
        return Err(out_of_range(format!("date field value out of range: {year}-{month:02}-{day:02}")));
    }
    date::checked(written.to_days()).map_err(|_| out_of_range(format!("date out of range: {year}-{month:02}-{day:02}")))
}

fn micros(args: &[Datum]) -> Result<i64> {
    let (hour, minute, seconds) = (args[0].int(), args[1].int(), args[2].float());
    let micros = (seconds * 1e6).round_ties_even();
    let clock = Clock { hour, minute, ..Clock::from_micros(micros as i64 % MICROS_PER_MINUTE) };
    let clock = if micros == 60e6 { Clock { second: 60, ..clock } } else { clock };
    if !(0.0..=60e6).contains(&micros) || !clock.is_valid() {
        return Err(out_of_range(format!("time field value out of range: {hour}:{minute:02}:{seconds:02}")));
    }
    Ok(clock.to_micros())
}

fn moment(args: &[Datum], zone: &ZoneSpec) -> Result<Value> {
    let (days, micros) = (days(args)?, micros(&args[3..])?);
    Ok(timestamp::from_parts(days, micros, zone.offset_for_local(local_seconds(days, micros)))?.into())
}

/// Here, unlike after `AT TIME ZONE`, `+2` is east of Greenwich.
fn written_zone(call: &Call, name: Datum) -> Result<ZoneSpec> {
    if name.bytes().first().is_some_and(u8::is_ascii_digit) {
        bail!(INVALID_PARAMETER_VALUE, "invalid input syntax for type numeric time zone: \"{}\"", name.text());
    }
    ZoneSpec::numeric(name.text()).unwrap_or_else(|| named_zone(call, name))
}

fn make_interval(_: &Call, args: &[Datum]) -> Result<Value> {
    let [years, months, weeks, days, hours, minutes] = std::array::from_fn(|index| i128::from(args[index].int()));
    let (seconds, micros) = (args[6].float(), (args[6].float() * 1e6).round_ties_even());
    if seconds.is_finite() && micros.is_infinite() {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow");
    }
    if !(i64::MIN as f64..-(i64::MIN as f64)).contains(&micros)
        || i32::try_from(years * 12).and(i32::try_from(weeks * 7)).is_err()
    {
        return Err(Interval::overflow());
    }
    let micros = hours * i128::from(MICROS_PER_HOUR) + minutes * i128::from(MICROS_PER_MINUTE) + micros as i128;
    Interval::new(years * 12 + months, weeks * 7 + days, micros).map(interval_value)
}

fn from_unix_seconds(seconds: f64) -> Result<i64> {
    // The conversion saturates, and the infinities are the ends of `i64`.
    let micros = ((seconds - UNIX_EPOCH_SECONDS as f64) * 1e6).round_ties_even() as i64;
    match seconds {
        _ if seconds.is_nan() => Err(out_of_range("timestamp cannot be NaN")),
        _ if seconds.is_infinite() || timestamp::is_in_range(micros) => Ok(micros),
        _ => Err(out_of_range(format!("timestamp out of range: \"{seconds:e}\""))),
    }
}
