//! The SQL functions that concern subscriptions.

use std::time::{Duration, Instant};

use pgsub_engine::Context;
use pgsub_functions::{Call, Registry};
use pgsub_types::datetime::{Interval, timestamp};
use pgsub_types::{Datum, Lsn, Result, Value, bail, error};

use crate::Replication;
use crate::definition::Definition;
use crate::monitor::Counters;
use crate::publisher::{self, Publisher};
use crate::record::{Records, TableState};
use crate::statement::no_such_subscription;

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub fn register(registry: &mut Registry) {
    registry.scalar("pg_stat_reset_subscription_stats(oid) -> void", reset_statistics).volatile().lax();
    registry
        .scalar("pgsub.wait_for(subscription text, lsn pg_lsn = null, timeout interval = 30s) -> void", wait_for)
        .volatile()
        .lax();
}

fn context_of<'a>(call: &'a Call<'_>) -> Result<&'a Context> {
    call.state::<Context>()
}

/// Of one subscription, or with NULL of all.
fn reset_statistics(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let context = context_of(call)?;
    if !context.is_superuser() {
        bail!(INSUFFICIENT_PRIVILEGE, "permission denied for function pg_stat_reset_subscription_stats");
    }
    let is_wanted = |oid: u32| arguments[0].non_null().is_none_or(|wanted| wanted.int() == i64::from(oid));
    for subscription in context.catalog().subscriptions().filter(|subscription| is_wanted(subscription.oid)) {
        let fresh = Counters { reset_at: Some(timestamp::now()), ..Counters::default() };
        Replication::of(context.engine())?.monitor(subscription.oid).live.lock().counters = fresh;
    }
    Ok("".into())
}

/// Returns once the next statement will see everything that the publisher committed before the position.
fn wait_for(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let (context, name) = (context_of(call)?, arguments[0].non_null().map_or("", Datum::text));
    let subscription =
        context.catalog().subscription_named(context.database(), name).ok_or_else(|| no_such_subscription(name))?;
    let timeout = arguments[2].non_null().map(|interval| Interval::from_bytes(interval.bytes()).rank());
    let deadline = timeout
        .and_then(|micros| Instant::now().checked_add(Duration::from_micros(u64::try_from(micros).unwrap_or(0))));
    let position = match arguments[1].non_null() {
        Some(position) => Lsn(position.int().cast_unsigned()),
        None => {
            publisher::present_position(&Publisher::new(name, &Definition::of(subscription)?, context.interrupt())?)?
        }
    };
    let (monitor, records) = (Replication::of(context.engine())?.monitor(subscription.oid), Records(subscription.oid));
    let is_readable = |live_position: Lsn| -> Result<bool> {
        let view = context.engine().store().snapshot();
        let is_whole = |state: &TableState| matches!(state, TableState::Ready | TableState::Unpublished);
        Ok(live_position.max(records.position(&view)?) >= position && records.table_states(&view)?.iter().all(is_whole))
    };
    let mut live = monitor.live.lock();
    while !is_readable(live.readable)? {
        context.interrupt().check()?;
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            let detail = live.last_error().map_or_else(
                || format!("It has reached {}.", live.readable),
                |error| format!("Its last attempt failed: {error}."),
            );
            return Err(error!(QUERY_CANCELED, "timed out waiting for subscription \"{name}\" to reach {position}")
                .with_detail(detail));
        }
        if monitor.advanced.wait_for(&mut live, CHECK_INTERVAL).timed_out() {
            live.is_awaited = true;
        }
    }
    Ok("".into())
}
