//! Series of numbers, and sequences.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};

use crate::{Call, Registry, Rows, SequenceRequest, rows};

pub(crate) fn register(r: &mut Registry) {
    for (ty, series) in [("int4", integers as crate::function::SetFn), ("int8", integers), ("numeric", numerics)] {
        r.set(&format!("generate_series({ty}, {ty}) -> {ty}"), series);
        r.set(&format!("generate_series({ty}, {ty}, {ty}) -> {ty}"), series);
    }
    let mut sequence = |signature, request: fn(&[Datum]) -> SequenceRequest| {
        r.scalar(signature, move |call, args| call.context.sequence(request(args)).map(Value::Int)).volatile();
    };
    sequence("nextval(regclass) -> int8", |args| SequenceRequest::Next(args[0].int() as u32));
    // No statement can make an `internal`, so this can do without a check of privileges.
    sequence("pgsub_next_identity(internal) -> int8", |args| SequenceRequest::NextIdentity(args[0].int() as u32));
    sequence("currval(regclass) -> int8", |args| SequenceRequest::Current(args[0].int() as u32));
    sequence("lastval() -> int8", |_| SequenceRequest::Last);
    sequence("setval(regclass, int8) -> int8", set_request);
    sequence("setval(regclass, int8, bool) -> int8", set_request);
}

fn set_request(args: &[Datum]) -> SequenceRequest {
    let is_called = args.get(2).is_none_or(|is_called| is_called.bool());
    SequenceRequest::Set { sequence: args[0].int() as u32, value: args[1].int(), is_called }
}

fn check_step(sign: i64) -> Result<()> {
    if sign == 0 {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    Ok(())
}

fn integers(_: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let (stop, step) = (args[1].int(), args.get(2).map_or(1, |step| step.int()));
    check_step(step)?;
    let series = std::iter::successors(Some(args[0].int()), move |value| value.checked_add(step));
    Ok(rows::values(series.take_while(move |value| value.cmp(&stop) != step.cmp(&0)).map(Value::Int)))
}

fn numerics(_: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let finite = |index: usize, name| match Numeric::from_datum(args.get(index).copied().unwrap_or(Datum::Int(1))) {
        number if number.is_finite() => Ok(number),
        number => {
            bail!(INVALID_PARAMETER_VALUE, "{name} cannot be {}", if number.is_nan() { "NaN" } else { "infinity" })
        }
    };
    let (start, stop, step) = (finite(0, "start value")?, finite(1, "stop value")?, finite(2, "step size")?);
    check_step(step.signum())?;
    let beyond = step.signum().cmp(&0);
    let series = std::iter::successors(Some(start), move |value| Some(value.add_unbounded(&step)));
    Ok(rows::values(series.take_while(move |value| value.cmp(&stop) != beyond).map(|value| value.to_value())))
}
