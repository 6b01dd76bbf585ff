//! The SQL functions that concern subscriptions.

use std::time::Duration;

use pgsub_catalog::Subscription;
use pgsub_engine::Context;
use pgsub_functions::{Call, Registry, Rows, rows};
use pgsub_types::datetime::{Interval, timestamp};
use pgsub_types::{Datum, Lsn, Result, Value};

use crate::Replication;
use crate::monitor::Counters;
use crate::statement::no_such_subscription;
use crate::verify::Differences;
use crate::waiting::Waiter;

pub fn register(registry: &mut Registry) {
    registry.scalar("pg_stat_reset_subscription_stats(oid) -> void", reset_statistics).volatile().lax();
    registry
        .scalar("pgsub.wait_for(subscription text, lsn pg_lsn = null, timeout interval = '30s') -> void", wait_for)
        .volatile()
        .lax();
    crate::origin::register(registry);
    let signature =
        "pgsub.verify(subscription text) -> (table_name text, missing int8, extra int8, different int8, local int8)";
    registry.set(signature, verify).volatile();
}

/// Of one subscription, or with NULL of all.
fn reset_statistics(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let context = call.state::<Context>()?;
    context.require_superuser_to_call("pg_stat_reset_subscription_stats")?;
    let is_wanted = |oid: u32| arguments[0].non_null().is_none_or(|wanted| wanted.int() == i64::from(oid));
    for subscription in context.catalog().subscriptions().filter(|subscription| is_wanted(subscription.oid)) {
        let fresh = Counters { reset_at: Some(timestamp::now()), ..Counters::default() };
        Replication::of(context.engine())?.monitor(subscription.oid).live.lock().counters = fresh;
    }
    Ok("".into())
}

fn named<'a>(context: &'a Context, name: Datum<'_>) -> Result<&'a Subscription> {
    let name = name.non_null().map_or("", Datum::text);
    Ok(context.catalog().subscription_named(context.database(), name).ok_or_else(|| no_such_subscription(name))?)
}

fn wait_for(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let context = call.state::<Context>()?;
    let timeout = arguments[2].non_null().map(|interval| Interval::from_bytes(interval.bytes()).rank());
    let timeout = timeout.map(|micros| Duration::from_micros(u64::try_from(micros.max(0)).unwrap_or(u64::MAX)));
    let waiter = Waiter::new(context, named(context, arguments[0])?, timeout)?;
    match arguments[1].non_null() {
        Some(position) => waiter.until_position(Lsn(position.int().cast_unsigned()))?,
        None => waiter.until_present()?,
    }
    Ok("".into())
}

fn verify(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Rows>> {
    let context = call.state::<Context>()?;
    context.require_superuser_to_call("verify")?;
    let row = |(table, Differences { missing, extra, different, local }): (String, Differences)| {
        let counts = [missing, extra, different, local].map(|count| Value::Int(count.cast_signed()));
        [&[table.into()][..], &counts].concat()
    };
    Ok(rows::tuples(crate::verify::verify(context, named(context, arguments[0])?)?.into_iter().map(row)))
}
