//! Every setting: its name, default, type and who may change it.

use std::sync::LazyLock;

use super::values::Unit;

pub struct Definition {
    pub name: &'static str,
    /// In the form that [`Definition::normalize`] gives.
    pub default: &'static str,
    pub domain: Domain,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Bool,
    Integer {
        min: i64,
        max: i64,
        unit: Unit,
    },
    /// From 0 up.
    Real {
        max: f64,
        unit: Unit,
    },
    Enum(&'static [&'static str]),
    Text,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Internal,
    /// By ALTER SYSTEM.
    System,
    Superuser,
    User,
    /// Another value would change results in a way that pgsub has not built.
    OnlyDefault,
}

pub const ISOLATION_LEVELS: &[&str] = &["serializable", "repeatable read", "read committed", "read uncommitted"];
const MESSAGE_LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error"];

const LOG_LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "info", "notice", "warning", "error", "log", "fatal", "panic"];
pub(super) const INT_MAX: i64 = i32::MAX as i64;

const fn count(min: i64, max: i64) -> Domain {
    Domain::Integer { min, max, unit: Unit::None }
}

const fn amount(min: i64, unit: Unit) -> Domain {
    Domain::Integer { min, max: INT_MAX, unit }
}

const COST: Domain = Domain::Real { max: f64::MAX, unit: Unit::None };
const MILLISECONDS: Domain = amount(0, Unit::Milliseconds);
const SECONDS: Domain = amount(0, Unit::Seconds);

/// Settings that take effect or tell the truth about the server.
const EFFECTIVE: &[(&str, &str, Domain, Access)] = {
    use Access::{Internal, OnlyDefault, Superuser, System, User};
    use Domain::{Bool, Enum, Text};
    &[
        ("allow_system_table_mods", "off", Bool, OnlyDefault),
        ("application_name", "", Text, User),
        ("archive_mode", "off", Enum(&["always", "on", "off"]), Internal),
        ("array_nulls", "on", Bool, OnlyDefault),
        ("block_size", "8192", count(8192, 8192), Internal),
        ("bytea_output", "hex", Enum(&["escape", "hex"]), User),
        ("check_function_bodies", "on", Bool, User),
        ("client_encoding", "UTF8", Text, User),
        ("client_min_messages", "notice", Enum(MESSAGE_LEVELS), User),
        ("cluster_name", "", Text, Internal),
        ("createrole_self_grant", "", Text, OnlyDefault),
        ("data_directory_mode", "0700", Text, Internal),
        ("DateStyle", "ISO, MDY", Text, User),
        ("debug_assertions", "off", Bool, Internal),
        ("default_table_access_method", "heap", Text, OnlyDefault),
        ("default_tablespace", "", Text, OnlyDefault),
        ("default_text_search_config", "pg_catalog.english", Text, User),
        ("default_transaction_deferrable", "off", Bool, User),
        ("default_transaction_isolation", "read committed", Enum(ISOLATION_LEVELS), User),
        ("default_transaction_read_only", "off", Bool, User),
        ("default_with_oids", "off", Bool, OnlyDefault),
        ("exit_on_error", "off", Bool, OnlyDefault),
        ("extra_float_digits", "1", count(-15, 3), User),
        ("fsync", "on", Bool, Internal),
        ("idle_in_transaction_session_timeout", "0", MILLISECONDS, User),
        ("idle_session_timeout", "0", MILLISECONDS, User),
        ("in_hot_standby", "off", Bool, Internal),
        ("integer_datetimes", "on", Bool, Internal),
        ("IntervalStyle", "postgres", Enum(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"]), User),
        ("is_superuser", "off", Bool, Internal),
        ("lc_messages", "C", Text, OnlyDefault),
        ("lc_monetary", "C", Text, OnlyDefault),
        ("lc_numeric", "C", Text, OnlyDefault),
        ("lc_time", "C", Text, OnlyDefault),
        ("listen_addresses", "", Text, Internal),
        ("lo_compat_privileges", "off", Bool, OnlyDefault),
        ("local_preload_libraries", "", Text, OnlyDefault),
        ("lock_timeout", "0", MILLISECONDS, User),
        ("log_duration", "off", Bool, OnlyDefault),
        ("log_lock_waits", "off", Bool, OnlyDefault),
        ("log_statement", "none", Enum(&["none", "ddl", "mod", "all"]), OnlyDefault),
        ("log_temp_files", "-1", amount(-1, Unit::Kilobytes), OnlyDefault),
        ("logging_collector", "off", Bool, Internal),
        ("max_connections", "2000", count(1, 262_143), System),
        ("max_function_args", "100", count(100, 100), Internal),
        ("max_identifier_length", "63", count(63, 63), Internal),
        ("max_index_keys", "32", count(32, 32), Internal),
        ("max_logical_replication_workers", "4", count(0, 262_143), System),
        ("max_prepared_transactions", "0", count(0, 0), Internal),
        ("max_replication_slots", "64", count(0, 262_143), System),
        ("max_slot_wal_keep_size", "2048", amount(-1, Unit::Megabytes), System),
        ("max_standby_streaming_delay", "30000", amount(-1, Unit::Milliseconds), System),
        ("max_sync_workers_per_subscription", "2", count(0, 262_143), System),
        ("password_encryption", "scram-sha-256", Enum(&["md5", "scram-sha-256"]), OnlyDefault),
        ("plpgsql.check_asserts", "on", Bool, User),
        ("plpgsql.extra_errors", "none", Text, User),
        ("plpgsql.extra_warnings", "none", Text, User),
        ("plpgsql.variable_conflict", "error", Enum(&["error", "use_variable", "use_column"]), Superuser),
        ("port", "5433", count(0, 65535), Internal),
        ("quote_all_identifiers", "off", Bool, OnlyDefault),
        ("role", "none", Text, User),
        ("row_security", "on", Bool, User),
        ("scram_iterations", "4096", count(1, INT_MAX), OnlyDefault),
        ("search_path", "\"$user\", public", Text, User),
        ("server_encoding", "UTF8", Text, Internal),
        ("server_version", concat!("18.0 (pgsub ", env!("CARGO_PKG_VERSION"), ")"), Text, Internal),
        ("server_version_num", "180000", count(180_000, 180_000), Internal),
        ("session_authorization", "", Text, User),
        ("session_preload_libraries", "", Text, OnlyDefault),
        ("session_replication_role", "origin", Enum(&["origin", "replica", "local"]), Superuser),
        ("shared_preload_libraries", "", Text, Internal),
        ("ssl", "off", Bool, Internal),
        ("standard_conforming_strings", "on", Bool, OnlyDefault),
        ("statement_timeout", "0", MILLISECONDS, User),
        ("synchronous_commit", "on", Enum(&["local", "remote_write", "remote_apply", "on", "off"]), User),
        ("synchronous_standby_names", "", Text, Internal),
        ("temp_file_limit", "67108864", amount(-1, Unit::Kilobytes), Superuser),
        ("temp_tablespaces", "", Text, OnlyDefault),
        ("TimeZone", "UTC", Text, User),
        ("timezone_abbreviations", "Default", Text, OnlyDefault),
        ("track_commit_timestamp", "off", Bool, Internal),
        ("transaction_deferrable", "off", Bool, User),
        ("transaction_isolation", "read committed", Enum(ISOLATION_LEVELS), User),
        ("transaction_read_only", "off", Bool, User),
        ("transaction_timeout", "0", MILLISECONDS, User),
        ("transform_null_equals", "off", Bool, OnlyDefault),
        ("wal_level", "logical", Enum(&["minimal", "replica", "logical"]), Internal),
        ("wal_receiver_status_interval", "10", SECONDS, System),
        ("wal_receiver_timeout", "60000", MILLISECONDS, System),
        ("wal_retrieve_retry_interval", "5000", amount(1, Unit::Milliseconds), System),
        ("wal_sender_timeout", "60000", MILLISECONDS, User),
        ("work_mem", "4096", amount(64, Unit::Kilobytes), User),
        ("xmlbinary", "base64", Enum(&["base64", "hex"]), User),
        ("xmloption", "content", Enum(&["content", "document"]), User),
        ("zero_damaged_pages", "off", Bool, OnlyDefault),
    ]
};

/// PostgreSQL's knobs for machinery that pgsub lacks. They change no result, and applications and dumps set them.
const TUNING: &[(&str, &str, Domain)] = {
    use Domain::{Bool, Enum, Text};
    &[
        ("backend_flush_after", "0", amount(0, Unit::Blocks)),
        ("backslash_quote", "safe_encoding", Enum(&["safe_encoding", "on", "off"])),
        ("client_connection_check_interval", "0", MILLISECONDS),
        ("commit_delay", "0", count(0, 100_000)),
        ("commit_siblings", "5", count(0, 1_000)),
        ("compute_query_id", "auto", Enum(&["auto", "regress", "on", "off"])),
        ("constraint_exclusion", "partition", Enum(&["partition", "on", "off"])),
        ("cpu_index_tuple_cost", "0.005", COST),
        ("cpu_operator_cost", "0.0025", COST),
        ("cpu_tuple_cost", "0.01", COST),
        ("cursor_tuple_fraction", "0.1", COST),
        ("deadlock_timeout", "1000", amount(1, Unit::Milliseconds)),
        ("debug_parallel_query", "off", Enum(&["off", "on", "regress"])),
        ("default_statistics_target", "100", count(1, 10_000)),
        ("default_toast_compression", "pglz", Enum(&["pglz", "lz4"])),
        ("effective_cache_size", "524288", amount(1, Unit::Blocks)),
        ("effective_io_concurrency", "16", count(0, 1000)),
        ("enable_partitionwise_aggregate", "off", Bool),
        ("enable_partitionwise_join", "off", Bool),
        ("from_collapse_limit", "8", count(1, INT_MAX)),
        ("geqo_effort", "5", count(1, 10)),
        ("geqo_generations", "0", count(0, INT_MAX)),
        ("geqo_pool_size", "0", count(0, INT_MAX)),
        ("geqo_seed", "0", Domain::Real { max: 1.0, unit: Unit::None }),
        ("geqo_selection_bias", "2", Domain::Real { max: 2.0, unit: Unit::None }),
        ("geqo_threshold", "12", count(2, INT_MAX)),
        ("gin_fuzzy_search_limit", "0", count(0, INT_MAX)),
        ("gin_pending_list_limit", "4096", amount(64, Unit::Kilobytes)),
        ("hash_mem_multiplier", "2", COST),
        ("io_combine_limit", "16", amount(1, Unit::Blocks)),
        ("jit", "off", Bool),
        ("jit_above_cost", "100000", COST),
        ("jit_expressions", "on", Bool),
        ("jit_inline_above_cost", "500000", COST),
        ("jit_optimize_above_cost", "500000", COST),
        ("jit_tuple_deforming", "on", Bool),
        ("join_collapse_limit", "8", count(1, INT_MAX)),
        ("log_error_verbosity", "default", Enum(&["terse", "default", "verbose"])),
        ("log_min_duration_statement", "-1", amount(-1, Unit::Milliseconds)),
        ("log_min_error_statement", "error", Enum(LOG_LEVELS)),
        ("log_min_messages", "warning", Enum(LOG_LEVELS)),
        ("logical_decoding_work_mem", "65536", amount(64, Unit::Kilobytes)),
        ("maintenance_io_concurrency", "16", count(0, 1_000)),
        ("maintenance_work_mem", "65536", amount(64, Unit::Kilobytes)),
        ("max_active_replication_origins", "10", count(0, 262_143)),
        ("max_parallel_apply_workers_per_subscription", "2", count(0, 1024)),
        ("max_parallel_maintenance_workers", "2", count(0, 1024)),
        ("max_parallel_workers", "8", count(0, 1024)),
        ("max_parallel_workers_per_gather", "2", count(0, 1024)),
        ("max_stack_depth", "2048", amount(100, Unit::Kilobytes)),
        ("md5_password_warnings", "on", Bool),
        ("min_parallel_index_scan_size", "64", amount(0, Unit::Blocks)),
        ("min_parallel_table_scan_size", "1024", amount(0, Unit::Blocks)),
        ("parallel_setup_cost", "1000", COST),
        ("parallel_tuple_cost", "0.1", COST),
        ("plan_cache_mode", "auto", Enum(&["auto", "force_generic_plan", "force_custom_plan"])),
        ("random_page_cost", "4", COST),
        ("recursive_worktable_factor", "10", Domain::Real { max: 1000000.0, unit: Unit::None }),
        ("restrict_nonsystem_relation_kind", "", Text),
        ("seq_page_cost", "1", COST),
        ("stats_fetch_consistency", "cache", Enum(&["none", "cache", "snapshot"])),
        ("tcp_keepalives_count", "0", count(0, INT_MAX)),
        ("tcp_keepalives_idle", "0", SECONDS),
        ("tcp_keepalives_interval", "0", SECONDS),
        ("tcp_user_timeout", "0", amount(0, Unit::Milliseconds)),
        ("temp_buffers", "1024", amount(100, Unit::Blocks)),
        ("track_activities", "on", Bool),
        ("track_functions", "none", Enum(&["none", "pl", "all"])),
        ("track_io_timing", "off", Bool),
        ("track_wal_io_timing", "off", Bool),
        ("vacuum_buffer_usage_limit", "2048", amount(0, Unit::Kilobytes)),
        ("vacuum_cost_delay", "0", Domain::Real { max: 100.0, unit: Unit::Milliseconds }),
        ("vacuum_cost_limit", "200", count(1, 10_000)),
        ("vacuum_cost_page_dirty", "20", count(0, 10_000)),
        ("vacuum_cost_page_hit", "1", count(0, 10_000)),
        ("vacuum_cost_page_miss", "2", count(0, 10_000)),
        ("vacuum_failsafe_age", "1600000000", count(0, 2_100_000_000)),
        ("vacuum_freeze_min_age", "50000000", count(0, 1_000_000_000)),
        ("vacuum_freeze_table_age", "150000000", count(0, 2_000_000_000)),
        ("vacuum_multixact_failsafe_age", "1600000000", count(0, 2_100_000_000)),
        ("vacuum_multixact_freeze_min_age", "5000000", count(0, 1_000_000_000)),
        ("vacuum_multixact_freeze_table_age", "150000000", count(0, 2_000_000_000)),
        ("vacuum_truncate", "on", Bool),
        ("wal_skip_threshold", "2048", amount(0, Unit::Kilobytes)),
    ]
};

/// More of the same, all on by default.
const TUNING_SWITCHES: &str = "enable_async_append enable_bitmapscan enable_distinct_reordering enable_gathermerge \
    enable_group_by_reordering enable_hashagg enable_hashjoin enable_incremental_sort enable_indexonlyscan \
    enable_indexscan enable_material enable_memoize enable_mergejoin enable_nestloop enable_parallel_append \
    enable_parallel_hash enable_partition_pruning enable_presorted_aggregate enable_self_join_elimination \
    enable_seqscan enable_sort enable_tidscan escape_string_warning geqo parallel_leader_participation \
    synchronize_seqscans track_counts";

/// In the order of their lower-case names.
pub static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let switches = TUNING_SWITCHES.split(' ').map(|name| (name, "on", Domain::Bool));
    let tuning =
        TUNING.iter().copied().chain(switches).map(|(name, default, domain)| (name, default, domain, Access::User));
    let all = EFFECTIVE.iter().copied().chain(tuning);
    let mut all: Vec<_> =
        all.map(|(name, default, domain, access)| Definition { name, default, domain, access }).collect();
    all.sort_by_key(|definition| definition.name.to_ascii_lowercase());
    all
});

impl Definition {
    pub fn find(name: &str) -> Option<&'static Definition> {
        let folded = |name: &'_ str| {
            name.as_bytes().iter().map(u8::to_ascii_lowercase).collect::<smallvec::SmallVec<[u8; 48]>>()
        };
        let name = folded(name);
        DEFINITIONS.binary_search_by(|definition| folded(definition.name).cmp(&name)).ok().map(|at| &DEFINITIONS[at])
    }

    /// Whether `pg_settings` and SHOW ALL have it.
    pub fn is_listed(&self) -> bool {
        !matches!(self.name, "role" | "session_authorization" | "is_superuser" | "default_with_oids")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_a_normal_value() {
        for definition in DEFINITIONS.iter() {
            assert_eq!(
                definition.normalize(definition.default).as_deref(),
                Ok(definition.default),
                "{}",
                definition.name
            );
            assert_eq!(Definition::find(&definition.name.to_uppercase()).unwrap().name, definition.name);
        }
    }
}
