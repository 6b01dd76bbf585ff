//! `pg_replication_slots` and `pg_stat_replication`.

use pgsub_catalog::oids::{PG_CATALOG, READ_ALL_STATS};
use pgsub_engine::Context;
use pgsub_engine::change_log::{head, size_limit};
use pgsub_engine::system::{Rows, VirtualTable};
use pgsub_types::{NO_TYPMOD, Result, Type, Value, io};

use super::PLUGIN;
use crate::views::interval;

pub(super) static TABLES: &[VirtualTable] = &[
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_replication_slots",
        oid: 0,
        columns: "slot_name name, plugin name, slot_type text = logical, datoid oid, database name, temporary bool, \
            active bool, active_pid int4, xmin xid = null, catalog_xmin xid = null, restart_lsn pg_lsn, \
            confirmed_flush_lsn pg_lsn, wal_status text, safe_wal_size int8, two_phase bool, two_phase_at pg_lsn = null, \
            inactive_since timestamptz, conflicting bool = false, invalidation_reason text, failover bool, \
            synced bool = false",
        rows: pg_replication_slots,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_stat_replication",
        oid: 0,
        columns: "pid int4, usesysid oid, usename name, application_name text, client_addr inet, \
            client_hostname text = null, client_port int4, backend_start timestamptz, backend_xmin xid = null, \
            state text, sent_lsn pg_lsn, write_lsn pg_lsn, flush_lsn pg_lsn, replay_lsn pg_lsn, write_lag interval, \
            flush_lag interval, replay_lag interval, sync_priority int4, sync_state text, reply_time timestamptz",
        rows: pg_stat_replication,
    },
];

fn pg_replication_slots(context: &Context, rows: &mut Rows) -> Result<()> {
    let engine = context.engine();
    let (end, limit) = (head(&engine.store().snapshot()), size_limit(engine));
    for slot in engine.slots().all() {
        let room = |limit: u64| limit.cast_signed() - end.0.saturating_sub(slot.confirmed.0).cast_signed();
        rows.push(&[
            slot.name.as_str().into(),
            PLUGIN.into(),
            slot.database.into(),
            context.catalog().database(slot.database).map(|database| database.name.as_str()).into(),
            slot.options.temporary.into(),
            slot.holder.is_some().into(),
            slot.holder.into(),
            (!slot.is_lost).then_some(slot.confirmed).into(),
            slot.confirmed.into(),
            if slot.is_lost { "lost" } else { "reserved" }.into(),
            limit.filter(|_| !slot.is_lost).map(room).into(),
            slot.options.two_phase.into(),
            slot.inactive_since.into(),
            slot.is_lost.then_some("wal_removed").into(),
            slot.options.failover.into(),
        ]);
    }
    Ok(())
}

fn pg_stat_replication(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, reader) = (context.catalog(), context.user());
    for slot in context.engine().slots().all() {
        let Some(progress) = slot.progress else { continue };
        let name = catalog.role(progress.user).map(|role| role.name.as_str());
        let mut row = vec![slot.holder.into(), progress.user.into(), name.into(), progress.application_name.into()];
        if catalog.has_privileges_of(reader, READ_ALL_STATS) {
            let host = progress.address.map(|address| address.ip().to_canonical().to_string());
            row.extend([
                host.map_or(Ok(Value::Null), |host| io::parse_text(&Type::INET, NO_TYPMOD, &host, context))?,
                progress.address.map(|address| i64::from(address.port())).into(),
                progress.started_at.into(),
                if progress.has_caught_up { "streaming" } else { "catchup" }.into(),
                progress.sent.into(),
            ]);
            row.extend(progress.reported.map(Value::from));
            row.extend(progress.lags.map(|lag| lag.map(interval).into()));
            row.extend([Value::Int(0), "async".into(), progress.replied_at.into()]);
        }
        row.resize(18, Value::Null);
        rows.push(&row);
    }
    Ok(())
}
