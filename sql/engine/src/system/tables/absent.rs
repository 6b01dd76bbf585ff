//! Catalogs of the kinds of object that pgsub has none of. Tools read them all the same.

use pgsub_catalog::oids::{INFORMATION_SCHEMA, PG_CATALOG};
use pgsub_types::Oid;

use crate::system::VirtualTable;

const fn empty(name: &'static str, oid: Oid, columns: &'static str) -> VirtualTable {
    VirtualTable { schema: PG_CATALOG, name, oid, columns, rows: |_, _| Ok(()) }
}

const fn standard(name: &'static str, columns: &'static str) -> VirtualTable {
    VirtualTable { schema: INFORMATION_SCHEMA, ..empty(name, 0, columns) }
}

pub(super) const TABLES: &[VirtualTable] = &[
    empty(
        "pg_amop",
        2602,
        "oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2, amoppurpose char, \
         amopopr oid, amopmethod oid, amopsortfamily oid",
    ),
    empty(
        "pg_amproc",
        2603,
        "oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid, amprocnum int2, amproc regproc",
    ),
    empty(
        "pg_conversion",
        2607,
        "oid oid, conname name, connamespace oid, conowner oid, conforencoding int4, contoencoding int4, \
         conproc regproc, condefault bool",
    ),
    empty(
        "pg_event_trigger",
        3466,
        "oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags _text",
    ),
    empty(
        "pg_foreign_data_wrapper",
        2328,
        "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl _aclitem, fdwoptions _text",
    ),
    empty(
        "pg_foreign_server",
        1417,
        "oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl _aclitem, \
         srvoptions _text",
    ),
    empty("pg_foreign_table", 3118, "ftrelid oid, ftserver oid, ftoptions _text"),
    empty("pg_largeobject", 2613, "loid oid, pageno int4, data bytea"),
    empty("pg_largeobject_metadata", 2995, "oid oid, lomowner oid, lomacl _aclitem"),
    empty("pg_parameter_acl", 6243, "oid oid, parname text, paracl _aclitem"),
    empty("pg_seclabel", 3596, "objoid oid, classoid oid, objsubid int4, provider text, label text"),
    empty("pg_shseclabel", 3592, "objoid oid, classoid oid, provider text, label text"),
    empty("pg_transform", 3576, "oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc"),
    empty("pg_user_mapping", 1418, "oid oid, umuser oid, umserver oid, umoptions _text"),
    empty(
        "pg_file_settings",
        0,
        "sourcefile text, sourceline int4, seqno int4, name text, setting text, applied bool, error text",
    ),
    empty(
        "pg_ident_file_mappings",
        0,
        "map_number int4, file_name text, line_number int4, map_name text, sys_name text, pg_username text, \
         error text",
    ),
    empty(
        "pg_stat_user_functions",
        0,
        "funcid oid, schemaname name, funcname name, calls int8, total_time float8, self_time float8",
    ),
    empty(
        "pg_stat_wal_receiver",
        0,
        "pid int4, status text, receive_start_lsn pg_lsn, receive_start_tli int4, written_lsn pg_lsn, \
         flushed_lsn pg_lsn, received_tli int4, last_msg_send_time timestamptz, last_msg_receipt_time timestamptz, \
         latest_end_lsn pg_lsn, latest_end_time timestamptz, slot_name text, sender_host text, sender_port int4, \
         conninfo text",
    ),
    empty(
        "pg_seclabels",
        0,
        "objoid oid, classoid oid, objsubid int4, objtype text, objnamespace oid, objname text, provider text, \
         label text",
    ),
    empty("pg_user_mappings", 0, "umid oid, srvid oid, srvname name, umuser oid, usename name, umoptions _text"),
    empty(
        "pg_stat_progress_vacuum",
        0,
        "pid int4, datid oid, datname name, relid oid, phase text, heap_blks_total int8, heap_blks_scanned int8, \
         heap_blks_vacuumed int8, index_vacuum_count int8, max_dead_tuple_bytes int8, dead_tuple_bytes int8, \
         num_dead_item_ids int8, indexes_total int8, indexes_processed int8, delay_time float8",
    ),
    empty(
        "pg_stat_progress_cluster",
        0,
        "pid int4, datid oid, datname name, relid oid, command text, phase text, cluster_index_relid oid, \
         heap_tuples_scanned int8, heap_tuples_written int8, heap_blks_total int8, heap_blks_scanned int8, \
         index_rebuild_count int8",
    ),
    empty(
        "pg_stat_progress_basebackup",
        0,
        "pid int4, phase text, backup_total int8, backup_streamed int8, tablespaces_total int8, \
         tablespaces_streamed int8",
    ),
    empty(
        "pg_stat_progress_analyze",
        0,
        "pid int4, datid oid, datname name, relid oid, phase text, sample_blks_total int8, \
         sample_blks_scanned int8, ext_stats_total int8, ext_stats_computed int8, child_tables_total int8, \
         child_tables_done int8, current_child_table_relid oid, delay_time float8",
    ),
    empty(
        "pg_stat_xact_user_functions",
        0,
        "funcid oid, schemaname name, funcname name, calls int8, total_time float8, self_time float8",
    ),
    standard(
        "column_options",
        "table_catalog name, table_schema name, table_name name, column_name name, option_name name, \
         option_value varchar",
    ),
    standard(
        "foreign_data_wrapper_options",
        "foreign_data_wrapper_catalog name, foreign_data_wrapper_name name, option_name name, option_value varchar",
    ),
    standard(
        "foreign_data_wrappers",
        "foreign_data_wrapper_catalog name, foreign_data_wrapper_name name, authorization_identifier name, \
         library_name varchar, foreign_data_wrapper_language varchar",
    ),
    standard(
        "foreign_server_options",
        "foreign_server_catalog name, foreign_server_name name, option_name name, option_value varchar",
    ),
    standard(
        "foreign_servers",
        "foreign_server_catalog name, foreign_server_name name, foreign_data_wrapper_catalog name, \
         foreign_data_wrapper_name name, foreign_server_type varchar, foreign_server_version varchar, \
         authorization_identifier name",
    ),
    standard(
        "foreign_table_options",
        "foreign_table_catalog name, foreign_table_schema name, foreign_table_name name, option_name name, \
         option_value varchar",
    ),
    standard(
        "user_mapping_options",
        "authorization_identifier name, foreign_server_catalog name, foreign_server_name name, option_name name, \
         option_value varchar",
    ),
    standard("user_mappings", "authorization_identifier name, foreign_server_catalog name, foreign_server_name name"),
];
