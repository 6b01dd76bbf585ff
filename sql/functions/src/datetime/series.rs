//! `generate_series` of timestamps.

use pgsub_types::datetime::timestamp;
use pgsub_types::{Datum, Result, Value, bail};

use super::zones::named_zone;
use super::{interval, zone_of};
use crate::{Call, Registry, Rows, rows};

pub(super) fn register(r: &mut Registry) {
    r.set("generate_series(timestamp, timestamp, interval) -> timestamp", series);
    r.set("generate_series(timestamptz, timestamptz, interval) -> timestamptz", series).stable();
    r.set("generate_series(timestamptz, timestamptz, interval, text) -> timestamptz", series);
}

fn series(call: &Call, args: &[Datum]) -> Result<Box<dyn Rows>> {
    let (stop, step) = (args[1].int(), interval(args[2]));
    let zone = match args.get(3) {
        Some(&name) => Some(named_zone(call, name)?.into_zone()),
        None => zone_of(call, call.result_type).cloned(),
    };
    if step.rank() == 0 {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    if !step.is_finite() {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot be infinite");
    }
    let beyond = step.rank().cmp(&0);
    let next =
        move |current: &Result<i64>| current.as_ref().ok().map(|&current| timestamp::add(current, step, zone.as_ref()));
    let values = std::iter::successors(Some(Ok(args[0].int())), next);
    Ok(rows::try_values(
        values
            .take_while(move |value| !value.as_ref().is_ok_and(|value| value.cmp(&stop) == beyond))
            .map(|value| value.map(Value::Int)),
    ))
}
