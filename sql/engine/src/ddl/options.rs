//! Storage parameters and view options: `WITH (name = value)`.

use pgsub_catalog::{Relation, RelationKind};
use pgsub_planner::parse::NamedOption;
use pgsub_types::integer::parse_bool;
use pgsub_types::{Result, bail, error};

/// Storage parameters tune PostgreSQL's heap and change no result, so they are only kept for dumps.
const TABLE_OPTIONS: &[&str] = &[
    "fillfactor",
    "parallel_workers",
    "toast_tuple_target",
    "user_catalog_table",
    "vacuum_index_cleanup",
    "vacuum_max_eager_freeze_failure_rate",
    "vacuum_truncate",
];

const VIEW_OPTIONS: &[&str] = &["check_option", "security_barrier", "security_invoker"];

/// Sets, or with `reset` removes, options in a list of `name=value`.
pub(super) fn change_options(options: &mut Vec<String>, changes: &[NamedOption], reset: bool) {
    for change in changes {
        options.retain(|option| option.split('=').next() != Some(&change.name));
        if !reset {
            options.push(format!("{}={}", change.name, change.value.as_deref().unwrap_or("true")));
        }
    }
}

pub(super) fn check_fill_factor(value: &str) -> Result<()> {
    if value.parse().is_ok_and(|percent: f64| (10.0..=100.0).contains(&percent.round())) {
        return Ok(());
    }
    Err(error!(INVALID_PARAMETER_VALUE, "value {value} out of bounds for option \"fillfactor\"")
        .with_detail("Valid values are between \"10\" and \"100\"."))
}

pub(super) fn set_options(relation: &mut Relation, changes: &[NamedOption]) -> Result<()> {
    for (at, option) in changes.iter().enumerate() {
        if changes[..at].iter().any(|earlier| earlier.name == option.name) {
            bail!(INVALID_PARAMETER_VALUE, "parameter \"{}\" specified more than once", option.name);
        }
        let (name, value) = (option.name.trim_start_matches("toast."), option.value.as_deref().unwrap_or(""));
        match (relation.kind, name) {
            (RelationKind::View, "check_option") if !matches!(&*value.to_ascii_lowercase(), "local" | "cascaded") => {
                bail!(INVALID_PARAMETER_VALUE, "invalid value for enum option \"check_option\": {value}")
            }
            (RelationKind::View, "check_option") => {}
            (_, "security_barrier" | "security_invoker" | "autovacuum_enabled")
                if option.value.is_some() && parse_bool(value).is_none() =>
            {
                bail!(INVALID_PARAMETER_VALUE, "invalid value for boolean option \"{name}\": {value}")
            }
            (RelationKind::View, _) if VIEW_OPTIONS.contains(&name) => {}
            (RelationKind::Table, "oids") if !option.boolean()? => continue,
            (RelationKind::Table, "oids") => {
                bail!(FEATURE_NOT_SUPPORTED, "tables declared WITH OIDS are not supported")
            }
            (RelationKind::Partitioned, _) => {
                return Err(error!(WRONG_OBJECT_TYPE, "cannot specify storage parameters for a partitioned table")
                    .with_hint("Specify storage parameters for its leaf partitions instead."));
            }
            (_, "fillfactor") if relation.tree.is_some() => check_fill_factor(value)?,
            _ if relation.tree.is_some() && (TABLE_OPTIONS.contains(&name) || name.contains("autovacuum_")) => {}
            _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized parameter \"{name}\""),
        }
        change_options(&mut relation.options, std::slice::from_ref(option), false);
    }
    Ok(())
}

/// They tune PostgreSQL's own structures, so they are only kept for dumps.
pub(super) fn check_index_option(option: &pgsub_planner::parse::NamedOption) -> Result<()> {
    const KNOWN: [&str; 7] = [
        "deduplicate_items",
        "vacuum_cleanup_index_scale_factor",
        "buffering",
        "fastupdate",
        "gin_pending_list_limit",
        "pages_per_range",
        "autosummarize",
    ];
    match option.name.as_str() {
        "fillfactor" => check_fill_factor(option.value.as_deref().unwrap_or("true")),
        name if KNOWN.contains(&name) => Ok(()),
        name => bail!(INVALID_PARAMETER_VALUE, "unrecognized parameter \"{name}\""),
    }
}
