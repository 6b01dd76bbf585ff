//! A mirrored table that has left the publication, while changes from before that are still on their way.
//!
//! They may use columns and partitions that it gained since we last looked. If gains are all that it has had, it is
//! followed as though still published. Otherwise it stays as it is here, since it may have left in order to be purged
//! there, and gets *catch-all* partitions for the rows that fit no other.

use std::collections::BTreeSet;

use pgsub_catalog::{PartitionBound, PartitionStrategy, Relation};
use pgsub_engine::Editor;
use pgsub_storage::{LockMode, ScanOptions, TreeId};
use pgsub_types::identifier::quote_qualified;
use pgsub_types::{Oid, Result};

use super::comparison::reason_to_copy;
use super::departure::detach;
use super::{Follower, alter};
use crate::mirror::free_name;
use crate::record::{Source, TableRecord, TableState, latest};

impl Follower<'_> {
    pub(super) fn awaits_last_changes(&self, record: &TableRecord) -> bool {
        record.state == TableState::Ready && self.is_ahead()
    }

    /// What to follow, if the table has left and has only gained or renamed columns, or gained partitions.
    pub(super) fn lingering_source(&self, record: &TableRecord) -> Option<Source> {
        let (remote, old) = (self.remote, &record.source);
        let table = remote.tables.get(&old.oid).filter(|_| self.awaits_last_changes(record))?;
        if remote.relatives(table).any(|relative| remote.published.contains_key(&relative.oid)) {
            return None;
        }
        let mut new = Source { published: old.published.clone(), ..remote.source(table).ok()? };
        let has_column_list =
            new.columns.iter().any(|it| it.sent && old.column(it.number).is_some_and(|was| !was.sent));
        for column in &mut new.columns {
            column.sent = old.column(column.number).map_or(column.sent && !has_column_list, |was| was.sent);
        }
        let has_lost_nothing = new.display_name() == old.display_name()
            && old.columns.iter().all(|column| new.column(column.number).is_some())
            && old.files.iter().all(|(leaf, file)| new.files.get(leaf) == Some(file));
        let has_gained = new.partitions != old.partitions
            || new.columns.iter().any(|it| old.column(it.number).is_none_or(|was| was.name != it.name))
            // An enum may have new labels.
            || new.sent_columns().any(|column| remote.types.contains_key(&column.type_oid));
        (has_lost_nothing && has_gained && reason_to_copy(old, &new, table, remote).is_none()).then_some(new)
    }

    pub(super) fn add_catch_alls(&self, root: Oid) -> Result<()> {
        let (transaction, before) = (self.transaction, self.transaction.catalog());
        for parent in before.partition_tree(root) {
            let siblings = Vec::from_iter(before.children(parent.oid).filter_map(|it| it.partition_bound.as_ref()));
            for bound in missing_bounds(parent, &siblings) {
                let (catalog, schema) = (transaction.catalog(), before.schema_name(parent.schema));
                let named =
                    |name: &str| transaction.catalog().relation_named(parent.database, parent.schema, name).cloned();
                let name = free_name(&format!("{}_rest", parent.name), |name| {
                    catalog.class_named(parent.database, parent.schema, name).is_some()
                        || catalog.type_named(parent.database, parent.schema, name).is_some()
                });
                let (table, parent_name) = (quote_qualified(schema, &name), quote_qualified(schema, &parent.name));
                Editor::mirroring(&transaction.context()?.as_user(parent.owner), self.subscription.oid)
                    .run(&format!("CREATE TABLE {table} PARTITION OF {parent_name} {bound}"))?;
                self.records()
                    .change_link(transaction, |link| link.catch_alls.extend(named(&name).map(|it| it.oid)))?;
            }
        }
        Ok(())
    }

    /// Once the last changes are in, an empty one goes. One with rows stays for as long as its table stays away.
    pub(super) fn retire_catch_alls(&self, departed: &[TableRecord]) -> Result<()> {
        let (transaction, catalog, mut kept) = (self.transaction, self.transaction.catalog(), BTreeSet::new());
        let catch_alls = self.records().link(&latest(transaction))?.catch_alls;
        for table in catch_alls.iter().filter_map(|oid| catalog.relation(*oid)) {
            let holds_it =
                |root: &&TableRecord| catalog.partition_tree(root.local).iter().any(|it| it.oid == table.oid);
            let root = departed.iter().filter(|record| record.source.published.is_some()).find(holds_it);
            let is_gone = root.is_some_and(|root| self.remote.has_dropped(root.source.oid));
            let is_needed = !is_gone && root.is_some_and(|root| self.awaits_last_changes(root));
            if !is_needed && (is_gone || self.is_empty(table)?) && self.drop_if_unneeded(table.oid)? {
                continue;
            }
            if root.is_some() && !is_gone {
                kept.insert(table.oid);
                continue;
            }
            tracing::warn!(subscription = self.subscription.name, "table \"{}\" is detached, and is yours", table.name);
            alter(transaction, table.oid, |table| {
                detach(table);
                table.mirrored_by = None;
            })?;
        }
        if kept == catch_alls { Ok(()) } else { self.records().change_link(transaction, |link| link.catch_alls = kept) }
    }

    fn is_empty(&self, table: &Relation) -> Result<bool> {
        self.transaction.lock_table(table.oid, LockMode::Exclusive)?;
        let Some(tree) = table.tree else { return Ok(true) };
        Ok(latest(self.transaction).scan(TreeId(tree.into()), ScanOptions::default()).next_chunk()?.is_none())
    }
}

/// The bounds, in SQL, of the partitions with which every row would have one.
fn missing_bounds(table: &Relation, bounds: &[&PartitionBound]) -> Vec<String> {
    match table.partition_key.as_ref().map(|key| key.strategy) {
        Some(PartitionStrategy::Hash) => {
            let taken = Vec::from_iter(bounds.iter().filter_map(|bound| match bound {
                PartitionBound::Hash { modulus, remainder } => Some((*modulus, *remainder)),
                _ => None,
            }));
            let largest = taken.iter().map(|(modulus, _)| *modulus).max().unwrap_or(1);
            let free = (0..largest).filter(|n| taken.iter().all(|(modulus, remainder)| n % modulus != *remainder));
            free.map(|remainder| format!("FOR VALUES WITH (MODULUS {largest}, REMAINDER {remainder})")).collect()
        }
        Some(_) if !bounds.iter().any(|bound| matches!(bound, PartitionBound::Default)) => vec!["DEFAULT".into()],
        _ => Vec::new(),
    }
}
