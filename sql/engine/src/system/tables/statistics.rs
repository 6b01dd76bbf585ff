//! The statistics views. pgsub knows how many rows a table has; what it does not count is null.

use pgsub_catalog::{Relation, oids};
use pgsub_types::Result;

use super::relations::kind;
use super::{relations, view};
use crate::Context;
use crate::system::functions::sizes;
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable};

const TABLE_COLUMNS: &str = "relid oid, schemaname name, relname name, seq_scan int8 = null, \
    last_seq_scan timestamptz = null, seq_tup_read int8 = null, idx_scan int8 = null, \
    last_idx_scan timestamptz = null, idx_tup_fetch int8 = null, n_tup_ins int8 = null, n_tup_upd int8 = null, \
    n_tup_del int8 = null, n_tup_hot_upd int8 = 0, n_tup_newpage_upd int8 = 0, n_live_tup int8, n_dead_tup int8 = 0, \
    n_mod_since_analyze int8 = 0, n_ins_since_vacuum int8 = 0, last_vacuum timestamptz = null, \
    last_autovacuum timestamptz = null, last_analyze timestamptz = null, last_autoanalyze timestamptz = null, \
    vacuum_count int8 = 0, autovacuum_count int8 = 0, analyze_count int8 = 0, autoanalyze_count int8 = 0, \
    total_vacuum_time float8 = 0, total_autovacuum_time float8 = 0, total_analyze_time float8 = 0, \
    total_autoanalyze_time float8 = 0";
const TABLE_IO_COLUMNS: &str = "relid oid, schemaname name, relname name, heap_blks_read int8 = null, \
    heap_blks_hit int8 = null, idx_blks_read int8 = null, idx_blks_hit int8 = null, toast_blks_read int8 = null, \
    toast_blks_hit int8 = null, tidx_blks_read int8 = null, tidx_blks_hit int8 = null";
const INDEX_COLUMNS: &str = "relid oid, indexrelid oid, schemaname name, relname name, indexrelname name, \
    idx_scan int8 = null, last_idx_scan timestamptz = null, idx_tup_read int8 = null, idx_tup_fetch int8 = null";
const INDEX_IO_COLUMNS: &str = "relid oid, indexrelid oid, schemaname name, relname name, indexrelname name, \
    idx_blks_read int8 = null, idx_blks_hit int8 = null";

pub(super) const TABLES: &[VirtualTable] = &[
    view("pg_stat_all_tables", TABLE_COLUMNS, tables::<true>),
    view("pg_stat_user_tables", TABLE_COLUMNS, tables::<false>),
    view("pg_statio_all_tables", TABLE_IO_COLUMNS, table_names::<true>),
    view("pg_statio_user_tables", TABLE_IO_COLUMNS, table_names::<false>),
    view("pg_stat_all_indexes", INDEX_COLUMNS, indexes::<true>),
    view("pg_stat_user_indexes", INDEX_COLUMNS, indexes::<false>),
    view("pg_statio_all_indexes", INDEX_IO_COLUMNS, indexes::<true>),
    view("pg_statio_user_indexes", INDEX_IO_COLUMNS, indexes::<false>),
    view(
        "pg_stat_database",
        "datid oid, datname name, numbackends int4, xact_commit int8 = null, xact_rollback int8 = null, \
         blks_read int8 = null, blks_hit int8 = null, tup_returned int8 = null, tup_fetched int8 = null, \
         tup_inserted int8 = null, tup_updated int8 = null, tup_deleted int8 = null, conflicts int8 = null, \
         temp_files int8 = null, temp_bytes int8 = null, deadlocks int8 = null, checksum_failures int8 = null, \
         checksum_last_failure timestamptz = null, blk_read_time float8 = null, blk_write_time float8 = null, \
         session_time float8 = null, active_time float8 = null, idle_in_transaction_time float8 = null, \
         sessions int8 = null, sessions_abandoned int8 = null, sessions_fatal int8 = null, \
         sessions_killed int8 = null, parallel_workers_to_launch int8 = null, \
         parallel_workers_launched int8 = null, stats_reset timestamptz = null",
        databases,
    ),
];

fn listed<'c>(context: &'c Context, rows: &Rows, all: bool) -> impl Iterator<Item = &'c Relation> + use<'c> {
    let is_users = |table: &Relation| ![oids::PG_CATALOG, oids::PGSUB_SCHEMA].contains(&table.schema);
    relations(context, rows).filter(move |table| matches!(kind(table), 'r' | 'm' | 'p') && (all || is_users(table)))
}

fn tables<const ALL: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in listed(context, rows, ALL) {
        let schema = context.catalog().schema_name(it.schema);
        row!(rows, [it.oid, schema, &it.name, sizes::of_tree(context, it.tree).rows as i64]);
    }
    Ok(())
}

fn table_names<const ALL: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in listed(context, rows, ALL).filter(|table| table.partition_key.is_none()) {
        row!(rows, [it.oid, context.catalog().schema_name(it.schema), &it.name]);
    }
    Ok(())
}

fn indexes<const ALL: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in listed(context, rows, ALL).filter(|table| table.partition_key.is_none()) {
        for index in table.visible_indexes() {
            row!(rows, [table.oid, index.oid, context.catalog().schema_name(table.schema), &table.name, &index.name]);
        }
    }
    Ok(())
}

fn databases(context: &Context, rows: &mut Rows) -> Result<()> {
    let backends = context.engine().backends();
    for it in context.catalog().databases() {
        row!(rows, [it.oid, &it.name, backends.iter().filter(|backend| backend.database == it.oid).count()]);
    }
    Ok(())
}
