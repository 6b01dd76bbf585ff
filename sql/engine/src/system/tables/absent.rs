//! Catalogs of the kinds of object that pgsub has none of. Tools read them all the same.

use pgsub_catalog::oids::PG_CATALOG;
use pgsub_types::Oid;

use crate::system::VirtualTable;

const fn empty(name: &'static str, oid: Oid, columns: &'static str) -> VirtualTable {
    VirtualTable { schema: PG_CATALOG, name, oid, columns, rows: |_, _| Ok(()) }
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
    empty(
        "pg_statistic_ext",
        3381,
        "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys int2vector, \
         stxstattarget int2, stxkind _char, stxexprs pg_node_tree",
    ),
    empty("pg_transform", 3576, "oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc"),
    empty("pg_ts_config_map", 3603, "mapcfg oid, maptokentype int4, mapseqno int4, mapdict oid"),
    empty(
        "pg_ts_dict",
        3600,
        "oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption text",
    ),
    empty("pg_ts_template", 3764, "oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize regproc"),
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
        "pg_stats",
        0,
        "schemaname name, tablename name, attname name, inherited bool, null_frac float4, avg_width int4, \
         n_distinct float4, most_common_vals _text, most_common_freqs _float4, histogram_bounds _text, \
         correlation float4, most_common_elems _text, most_common_elem_freqs _float4, elem_count_histogram _float4, \
         range_length_histogram _text, range_empty_frac float4, range_bounds_histogram _text",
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
];
