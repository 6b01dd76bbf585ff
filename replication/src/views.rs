//! PostgreSQL's catalogs and statistics for subscriptions, and the views of the `pgsub` schema.

use std::sync::Arc;

use pgsub_catalog::oids::{PG_CATALOG, PGSUB_SCHEMA};
use pgsub_catalog::{IndexStorage, Relation, Subscription};
use pgsub_engine::Context;
use pgsub_engine::system::{Rows, VirtualTable};
use pgsub_types::datetime::Interval;
use pgsub_types::{Datum, Lsn, Result, Value, array};

use crate::Replication;
use crate::definition::{Definition, Streaming};
use crate::record::{Records, TableRecord, TableState};

pub static VIEWS: &[VirtualTable] = &[
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_subscription",
        oid: 6100,
        columns: "oid oid, subdbid oid, subskiplsn pg_lsn, subname name, subowner oid, subenabled bool, subbinary bool, \
            substream char, subtwophasestate char, subdisableonerr bool, subpasswordrequired bool, subrunasowner bool, \
            subfailover bool, subconninfo text, subslotname name, subsynccommit text, subpublications _text, suborigin text",
        rows: pg_subscription,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_subscription_rel",
        oid: 6102,
        columns: "srsubid oid, srrelid oid, srsubstate char, srsublsn pg_lsn",
        rows: pg_subscription_rel,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_stat_subscription",
        oid: 0,
        columns: "subid oid, subname name, worker_type text, pid int4, leader_pid int4, relid oid, received_lsn pg_lsn, \
            last_msg_send_time timestamptz, last_msg_receipt_time timestamptz, latest_end_lsn pg_lsn, latest_end_time timestamptz",
        rows: pg_stat_subscription,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_stat_subscription_stats",
        oid: 0,
        columns: "subid oid, subname name, apply_error_count int8, sync_error_count int8, confl_insert_exists int8, \
            confl_update_origin_differs int8, confl_update_exists int8, confl_update_missing int8, \
            confl_delete_origin_differs int8, confl_delete_missing int8, confl_multiple_unique_conflicts int8, \
            stats_reset timestamptz",
        rows: pg_stat_subscription_stats,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_replication_origin",
        oid: 6000,
        columns: "roident oid, roname text",
        rows: pg_replication_origin,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_replication_origin_status",
        oid: 0,
        columns: "local_id oid, external_id text, remote_lsn pg_lsn, local_lsn pg_lsn",
        rows: pg_replication_origin_status,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_prepared_xacts",
        oid: 0,
        columns: "transaction xid, gid text, prepared timestamptz, owner name, database name",
        rows: pg_prepared_xacts,
    },
    VirtualTable {
        schema: PGSUB_SCHEMA,
        name: "subscriptions",
        oid: 0,
        columns: "name text, state text, lag_bytes int8, lag interval, last_error text, hint text",
        rows: subscriptions,
    },
    VirtualTable {
        schema: PGSUB_SCHEMA,
        name: "tables",
        oid: 0,
        columns: "subscription text, table_name text, state text, rows_copied int8, rows_estimated int8",
        rows: tables,
    },
    VirtualTable {
        schema: PGSUB_SCHEMA,
        name: "schema_gaps",
        oid: 0,
        columns: "object text, reason text",
        rows: schema_gaps,
    },
];

pub fn interval(duration: std::time::Duration) -> Value {
    Value::from(&Interval::from_micros(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)).to_bytes()[..])
}

fn letter(letter: u8) -> Value {
    Value::Int(letter.into())
}

fn count(count: u64) -> Value {
    Value::Int(count.cast_signed())
}

fn local_subscriptions(context: &Context) -> impl Iterator<Item = &Arc<Subscription>> {
    context.catalog().subscriptions().filter(|subscription| subscription.database == context.database())
}

/// The tables that changes are sent for, and that still exist here.
fn published_tables<'a>(context: &'a Context, subscription: &Subscription) -> Result<Vec<(TableRecord, &'a Relation)>> {
    let tables = Records(subscription.oid).tables(context.snapshot())?.into_iter();
    let with_relation =
        |record: TableRecord| context.catalog().relation(record.local).map(|relation| (record, &**relation));
    Ok(tables.filter(|record| record.state != TableState::Unpublished).filter_map(with_relation).collect())
}

fn pg_subscription(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in context.catalog().subscriptions() {
        let (definition, link) = (Definition::of(subscription)?, Records(subscription.oid).link(context.snapshot())?);
        let conninfo = definition.conninfo()?;
        let shown = if conninfo.get("password").is_some() { conninfo.to_string() } else { definition.conninfo.clone() };
        rows.push(&[
            subscription.oid.into(),
            subscription.database.into(),
            definition.skip_lsn.unwrap_or_default().into(),
            subscription.name.as_str().into(),
            subscription.owner.into(),
            definition.enabled.into(),
            definition.binary.into(),
            letter(match definition.streaming {
                Streaming::Off => b'f',
                Streaming::On => b't',
                Streaming::Parallel => b'p',
            }),
            letter(match (definition.two_phase, link.two_phase_started) {
                (false, _) => b'd',
                (true, false) => b'p',
                (true, true) => b'e',
            }),
            definition.disable_on_error.into(),
            definition.password_required.into(),
            definition.run_as_owner.into(),
            definition.failover.into(),
            context.is_superuser().then_some(shown).into(),
            definition.slot_name.as_deref().into(),
            definition.synchronous_commit.as_str().into(),
            array::pack(definition.publications.iter().map(|name| Datum::from_text(name))),
            if definition.only_local_origin { "none" } else { "any" }.into(),
        ]);
    }
    Ok(())
}

fn pg_subscription_rel(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in local_subscriptions(context) {
        let monitor = Replication::of(context.engine())?.monitor(subscription.oid);
        for (record, _) in published_tables(context, subscription)? {
            let state = match record.state {
                TableState::Ready => b'r',
                _ if monitor.live.lock().copies.contains_key(&record.local) => b'd',
                _ => b'i',
            };
            rows.push(&[subscription.oid.into(), record.local.into(), letter(state), record.copied_at.into()]);
        }
    }
    Ok(())
}

fn pg_stat_subscription(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in context.catalog().subscriptions() {
        let monitor = Replication::of(context.engine())?.monitor(subscription.oid);
        let live = monitor.live.lock();
        let mut push = |worker: &[Value]| {
            let mut row = [&[subscription.oid.into(), subscription.name.as_str().into()], worker].concat();
            row.resize(11, Value::Null);
            rows.push(&row);
        };
        let Some(pid) = live.pid else {
            push(&[]);
            continue;
        };
        let (sent, received) = (Value::from(live.last_sent_at), Value::from(live.last_received_at));
        push(&[
            "apply".into(),
            pid.into(),
            Value::Null,
            Value::Null,
            live.received.into(),
            sent.clone(),
            received,
            live.readable.into(),
            sent,
        ]);
        for (&table, copy) in &live.copies {
            (0..copy.streams())
                .for_each(|_| push(&["table synchronization".into(), copy.pid.into(), Value::Null, table.into()]));
        }
    }
    Ok(())
}

fn pg_stat_subscription_stats(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in context.catalog().subscriptions() {
        let counters = Replication::of(context.engine())?.monitor(subscription.oid).live.lock().counters;
        let mut row = vec![subscription.oid.into(), subscription.name.as_str().into()];
        row.extend([counters.apply_errors, counters.sync_errors].into_iter().chain(counters.conflicts).map(count));
        row.push(counters.reset_at.into());
        rows.push(&row);
    }
    Ok(())
}

fn origin(subscription: &Subscription) -> [Value; 2] {
    [subscription.oid.into(), crate::origin::name(subscription).into()]
}

fn pg_replication_origin(context: &Context, rows: &mut Rows) -> Result<()> {
    context.catalog().subscriptions().for_each(|subscription| rows.push(&origin(subscription)));
    Ok(())
}

/// There is no log here for `local_lsn` to point into.
fn pg_replication_origin_status(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in context.catalog().subscriptions() {
        let position = Records(subscription.oid).position(context.snapshot())?;
        rows.push(&[origin(subscription), [position.into(), Lsn(0).into()]].concat());
    }
    Ok(())
}

fn pg_prepared_xacts(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for subscription in crate::record::preparers(context.snapshot(), catalog)? {
        for prepared in Records(subscription.oid).pending_prepared(context.snapshot())? {
            rows.push(&[
                prepared.xid.into(),
                crate::prepared::gid(subscription.oid, prepared.xid).into(),
                prepared.prepared_at.into(),
                catalog.role(subscription.owner).map(|role| role.name.as_str()).into(),
                catalog.database(subscription.database).map(|database| database.name.as_str()).into(),
            ]);
        }
    }
    Ok(())
}

fn subscriptions(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in local_subscriptions(context) {
        let status = Replication::of(context.engine())?.status_of(context.snapshot(), subscription)?;
        let lag = status.lag.map(interval);
        // An error may quote rows, which not everyone may read.
        let is_owner = context.catalog().has_privileges_of(context.user(), subscription.owner);
        let error = status.last_error.as_ref().filter(|_| is_owner);
        let hints: Vec<_> =
            error.and_then(|error| error.hint.clone()).into_iter().chain(status.warnings.clone()).collect();
        rows.push(&[
            status.name.as_str().into(),
            status.state.name().into(),
            status.lag_bytes.map(count).into(),
            lag.into(),
            error
                .map(|error| {
                    [Some(&error.message), error.detail.as_ref().filter(|_| context.is_superuser())]
                        .into_iter()
                        .flatten()
                        .cloned()
                        .collect::<Vec<_>>()
                        .join(". ")
                })
                .into(),
            (!hints.is_empty()).then(|| hints.join("\n")).into(),
        ]);
    }
    Ok(())
}

fn tables(context: &Context, rows: &mut Rows) -> Result<()> {
    for subscription in local_subscriptions(context) {
        let monitor = Replication::of(context.engine())?.monitor(subscription.oid);
        for (record, table) in published_tables(context, subscription)? {
            let live = monitor.live.lock();
            let copy = live.copies.get(&record.local);
            let state = match record.state {
                TableState::Ready => "ready",
                TableState::Stale => "stale",
                _ if live.copy_errors.contains_key(&record.local) => "retrying",
                _ if copy.is_some() => "copying",
                _ => "waiting",
            };
            rows.push(&[
                subscription.name.as_str().into(),
                context.catalog().display_name(table).into(),
                state.into(),
                copy.map(|copy| count(copy.rows())).into(),
                copy.map(|copy| count(copy.rows_estimated())).into(),
            ]);
        }
    }
    Ok(())
}

fn schema_gaps(context: &Context, rows: &mut Rows) -> Result<()> {
    let mut push = |object: String, reason: &str| rows.push(&[object.into(), reason.into()]);
    for subscription in local_subscriptions(context) {
        Records(subscription.oid)
            .objects(context.snapshot())?
            .gaps
            .into_iter()
            .for_each(|(object, reason)| push(object, &reason));
    }
    let catalog = context.catalog();
    for table in catalog.relations().filter(|table| table.database == context.database() && table.mirrored_by.is_some())
    {
        for index in &table.indexes {
            if let IndexStorage::Disabled(reason) = &index.storage {
                push(format!("index {}.{}", catalog.schema_name(table.schema), index.name), reason);
            }
        }
        for (column, reason) in table.columns.iter().filter_map(|column| Some((column, column.unreadable.as_ref()?))) {
            push(format!("column {} of table {}", column.name, context.catalog().display_name(table)), reason);
        }
    }
    Ok(())
}
