//! LOCK, VACUUM, ANALYZE and DISCARD.

use std::sync::Arc;

use pgsub_catalog::{Privileges, Relation, RelationKind};
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::{QualifiedName, TableName};
use pgsub_planner::parse::utility::{Discard, LOCK_MODES};
use pgsub_storage::{LockMode, Wait};
use pgsub_types::{Result, bail, error};

use crate::Context;
use crate::notify::ChannelAction;

pub(super) fn lock(context: &Context, tables: &[TableName], mode: &str, nowait: bool) -> Result<()> {
    use LockMode::*;
    let modes = [
        AccessShare,
        RowShare,
        RowExclusive,
        ShareUpdateExclusive,
        Share,
        ShareRowExclusive,
        Exclusive,
        AccessExclusive,
    ];
    let mode = modes[LOCK_MODES.iter().position(|known| *known == mode).expect("the parser gives one of these")];
    let any_write = Privileges::MAINTAIN.with(Privileges::UPDATE).with(Privileges::DELETE).with(Privileges::TRUNCATE);
    let sufficient = match mode {
        AccessShare => any_write.with(Privileges::INSERT).with(Privileges::SELECT),
        RowShare | RowExclusive => any_write.with(Privileges::INSERT),
        _ => any_write,
    };
    let (transaction, catalog) = (context.transaction(), context.catalog());
    let wait = if nowait { Wait::Never } else { transaction.lock_wait() };
    for table in tables {
        let relation = context.relation_named(&table.name)?;
        if !relation.is_table() && !matches!(relation.kind, RelationKind::View | RelationKind::Virtual) {
            bail!(WRONG_OBJECT_TYPE, "cannot lock relation \"{}\"", relation.name);
        }
        if catalog.relation_privileges(context.user(), relation).within(sufficient).is_empty() {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {} {}", relation.kind.noun(), relation.name);
        }
        let mut pending = if table.only { vec![relation] } else { catalog.descendants(relation.oid) };
        let mut seen = foldhash::HashSet::default();
        while let Some(relation) = pending.pop() {
            if !seen.insert(relation.oid) {
                continue;
            }
            if !transaction.try_lock_table(relation.oid, mode, wait)? {
                bail!(LOCK_NOT_AVAILABLE, "could not obtain lock on relation \"{}\"", relation.name);
            }
            if relation.kind == RelationKind::View {
                let used = relation
                    .query
                    .iter()
                    .flat_map(|query| &query.uses)
                    .filter_map(|used| catalog.relation(used.object()));
                let is_allowed = |under: &&Arc<Relation>| {
                    !catalog.relation_privileges(relation.owner, under).within(sufficient).is_empty()
                };
                pending.extend(
                    used.filter(|under| under.is_table() || under.kind == RelationKind::View).filter(is_allowed),
                );
            }
        }
    }
    Ok(())
}

/// The store reclaims space and the planner samples tables by themselves, so only the statement itself is checked.
pub(super) fn vacuum(
    context: &Context,
    is_vacuum: bool,
    options: &[NamedOption],
    tables: &[(QualifiedName, Vec<String>)],
) -> Result<()> {
    let command = if is_vacuum { "VACUUM" } else { "ANALYZE" };
    let mut analyzes = !is_vacuum;
    for option in options {
        match option.name.as_str() {
            "verbose" | "skip_locked" | "buffer_usage_limit" => {}
            "analyze" | "analyse" if is_vacuum => analyzes = option.boolean()?,
            "full"
            | "freeze"
            | "disable_page_skipping"
            | "index_cleanup"
            | "process_main"
            | "process_toast"
            | "truncate"
            | "parallel"
            | "skip_database_stats"
            | "only_database_stats"
                if is_vacuum => {}
            name => return Err(error!(SYNTAX_ERROR, "unrecognized {command} option \"{name}\"").at(option.position)),
        }
    }
    if is_vacuum {
        context.forbid_transaction_block(command)?;
    }
    if analyzes {
        context.engine().statistics.forget();
    }
    for (name, columns) in tables {
        if !columns.is_empty() && !analyzes {
            bail!(FEATURE_NOT_SUPPORTED, "ANALYZE option must be specified when a column list is provided");
        }
        let relation = context.relation_named(name)?;
        if let Some((_, name)) = columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name)) {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" of relation \"{}\" appears more than once", relation.name);
        }
        if let Some(missing) = columns.iter().find(|column| relation.column_named(column).is_none()) {
            bail!(UNDEFINED_COLUMN, "column \"{missing}\" of relation \"{}\" does not exist", relation.name);
        }
    }
    Ok(())
}

pub(super) fn discard(context: &Context, what: Discard) -> Result<&'static str> {
    let transaction = context.transaction();
    if what == Discard::All {
        context.forbid_transaction_block("DISCARD ALL")?;
        context.portals().remove_since(0);
        context.set("session_authorization", None, false)?;
        transaction.reset_all()?;
        context.prepared_statements().0.lock().clear();
        transaction.on_channels(ChannelAction::Unlisten(None));
        transaction.locker().unlock_all_for_session();
    }
    if matches!(what, Discard::All | Discard::Temporary) {
        crate::ddl::drop_temporary(context)?;
    }
    if matches!(what, Discard::All | Discard::Sequences) {
        crate::sequence::discard(context);
    }
    *context.backend().scope.lock() = Default::default();
    Ok(match what {
        Discard::All => "DISCARD ALL",
        Discard::Plans => "DISCARD PLANS",
        Discard::Sequences => "DISCARD SEQUENCES",
        Discard::Temporary => "DISCARD TEMP",
    })
}
