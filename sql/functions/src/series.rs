//! `generate_series` of numbers.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};

use crate::{Call, Registry, Rows, rows};

pub(crate) fn register(r: &mut Registry) {
    for (ty, series) in [("int4", integers as crate::function::SetFn), ("int8", integers), ("numeric", numerics)] {
        r.set(&format!("generate_series({ty}, {ty}) -> {ty}"), series);
        r.set(&format!("generate_series({ty}, {ty}, {ty}) -> {ty}"), series);
    }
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
