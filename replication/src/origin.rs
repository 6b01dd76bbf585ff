//! A subscription's replication origin: the name under which SQL reads and moves its position.

use pgsub_catalog::Subscription;
use pgsub_engine::Context;
use pgsub_functions::{Call, Registry};
use pgsub_storage::LockMode;
use pgsub_types::{Datum, Lsn, Oid, Result, Value, bail, error};

use crate::definition::Definition;
use crate::record::{Records, latest};

pub fn register(registry: &mut Registry) {
    registry.scalar("pg_replication_origin_progress(text, bool) -> pg_lsn", progress).volatile();
    registry.scalar("pg_replication_origin_advance(text, pg_lsn) -> void", advance).volatile();
}

pub fn name(subscription: &Subscription) -> String {
    format!("pg_{}", subscription.oid)
}

fn named(context: &Context, function: &str, wanted: &str) -> Result<Oid> {
    context.require_superuser_to_call(function)?;
    let found = context.catalog().subscriptions().find(|subscription| name(subscription) == wanted);
    Ok(found.ok_or_else(|| error!(UNDEFINED_OBJECT, "replication origin \"{wanted}\" does not exist"))?.oid)
}

fn progress(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let context = call.state::<Context>()?;
    let records = Records(named(context, "pg_replication_origin_progress", arguments[0].text())?);
    let view = latest(context.transaction());
    if arguments[1].bool() {
        context.engine().store().wait_durable(view.seq())?;
    }
    Ok(Some(records.position(&view)?).filter(|position| *position != Lsn(0)).into())
}

/// Passes over every transaction that finishes before the position.
fn advance(call: &Call<'_>, arguments: &[Datum<'_>]) -> Result<Value> {
    let (context, origin) = (call.state::<Context>()?, arguments[0].text());
    let (oid, transaction) = (named(context, "pg_replication_origin_advance", origin)?, context.transaction());
    transaction.lock_table(oid, LockMode::Exclusive)?;
    let catalog = transaction.catalog();
    if catalog.subscription(oid).map(|it| Definition::of(it)).transpose()?.is_none_or(|it| it.enabled) {
        let error = error!(OBJECT_IN_USE, "replication origin \"{origin}\" is already active");
        return Err(error.with_hint("Disable the subscription first."));
    }
    let position = Lsn(arguments[1].int().cast_unsigned());
    if position < Records(oid).position(&latest(transaction))? {
        bail!(FEATURE_NOT_SUPPORTED, "moving a replication origin backwards is not supported");
    }
    Records(oid).put_position(transaction, position).map(|()| "".into())
}
