//! Mirrored tables that the publisher has dropped or no longer publishes. Following never cascades, and never loses
//! a local write: such a table goes only if nothing here would miss it.

use std::collections::{BTreeMap, BTreeSet};

use pgsub_catalog::{Collation, Edit, Object, Relation, Schema, Unreadable, UserType};
use pgsub_engine::{Transaction, writer};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Oid, Result, error};

use super::mirrored::give_up_names;
use super::readable::make_readable;
use super::selection::Selection;
use super::{Follower, Occasion, alter};
use crate::apply::holds_only_replicated_rows;
use crate::definition::FollowSchema;
use crate::mirror::{ASIDE_PREFIX, free_name};
use crate::record::{TableRecord, TableState, latest};

/// The names that tables and indexes had before they were set aside.
pub(super) type Names = BTreeMap<Oid, String>;

impl Follower<'_> {
    /// A table that outlived the publisher's gives up its name once another is published under it.
    pub(super) fn rename_relics(&self) -> Result<()> {
        let (remote, relics) = (self.remote, self.records().link(&latest(self.transaction))?.relics);
        let published = remote.published.keys().filter_map(|oid| remote.tables.get(oid));
        let relatives = published.flat_map(|table| remote.relatives(table));
        for table in relatives.take_while(|_| !relics.is_empty() && self.definition.follow_schema != FollowSchema::Off)
        {
            let (catalog, database) = (self.transaction.catalog(), self.subscription.database);
            let namesake = catalog.relation_in_schema_named(database, &table.schema, &table.name);
            if let Some(relic) = namesake.filter(|namesake| relics.contains(&namesake.oid)) {
                let name = free_name(&relic.name, |name| catalog.class_named(database, relic.schema, name).is_some());
                tracing::warn!(
                    "table \"{}\" is now \"{name}\": the publisher has a new one of that name",
                    table.display_name()
                );
                alter(self.transaction, relic.oid, |relic| relic.name = name)?;
            }
        }
        Ok(())
    }

    /// A table that needs a new copy lacks changes, and cannot get them once it has left. Only REFRESH gives them up.
    pub(super) fn check_none_left_uncopied(&self, selection: &Selection<'_>, tables: &[TableRecord]) -> Result<()> {
        let (catalog, mirrored) = (self.transaction.catalog(), selection.mirrored.iter());
        let wanted = BTreeSet::from_iter(mirrored.map(|table| table.source.oid));
        let has_left = |record: &&TableRecord| {
            !wanted.contains(&record.source.oid)
                && !selection.users.contains_key(&record.local)
                && self.remote.existing.binary_search(&record.source.oid).is_ok()
                && catalog.relation(record.local).is_some()
        };
        for record in tables.iter().filter(|record| record.state == TableState::Stale).filter(has_left) {
            if !matches!(self.occasion, Occasion::Refresh { .. }) {
                let (table, name) = (record.source.display_name(), quote_identifier(&self.subscription.name));
                let message = format!("table \"{table}\" must be copied again, but has left the publication");
                return Err(error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{message}")
                    .with_detail("It lacks changes from before it left.")
                    .with_hint(format!(
                        "Publish it until it has been copied. To keep it as it is, run ALTER SUBSCRIPTION {name} \
                         REFRESH PUBLICATION."
                    )));
            }
            let given_up = TableRecord { state: TableState::Unpublished, ..record.clone() };
            self.records().put_table(self.transaction, &given_up)?;
        }
        Ok(())
    }

    /// Frees their names, and takes them out of their parents.
    pub(super) fn set_aside(&self, departed: &[TableRecord], selection: &Selection<'_>) -> Result<Names> {
        let catalog = self.transaction.catalog();
        let index_names = selection.mirrored.iter().flat_map(|table| &table.remote.indexes).map(|index| &index.name);
        let needed: BTreeSet<_> =
            selection.mirrored.iter().map(|table| &table.remote.name).chain(index_names).collect();
        let leaving: BTreeSet<_> = departed.iter().map(|record| record.local).collect();
        let stays = |parent: &Oid| {
            leaving.contains(parent) || catalog.relation(*parent).is_some_and(|parent| parent.mirrored_by.is_none())
        };
        let mut names = Names::new();
        for (record, table) in departed.iter().filter_map(|record| Some((record, catalog.relation(record.local)?))) {
            let its_names =
                || table.indexes.iter().map(|index| (index.oid, &index.name)).chain([(table.oid, &table.name)]);
            if its_names().any(|(_, name)| needed.contains(name)) {
                names.extend(its_names().map(|(oid, name)| (oid, name.clone())));
                alter(self.transaction, table.oid, |table| give_up_names(table, record))?;
            }
            if !table.parents.iter().all(stays) {
                alter(self.transaction, table.oid, detach)?;
            }
        }
        Ok(names)
    }

    pub(super) fn see_off(&self, departed: Vec<TableRecord>, names: Names) -> Result<()> {
        let (transaction, records) = (self.transaction, self.records());
        let is_gone = |record: &TableRecord| {
            let never_had_own_rows =
                record.state == TableState::Copying || record.source.published.is_none() && !record.source.partitioned;
            never_had_own_rows || self.remote.has_dropped(record.source.oid)
        };
        // A table that was fed through its root has its rows in its partitions, so they stay as long as it does.
        let catalog = transaction.catalog();
        let feeders = departed.iter().filter(|record| record.source.published.is_some() && !is_gone(record));
        let fed: BTreeSet<_> =
            feeders.flat_map(|record| catalog.partition_tree(record.local)).map(|member| member.oid).collect();
        let (mut gone, unpublished): (Vec<_>, Vec<_>) =
            departed.into_iter().partition(|record| is_gone(record) && !fed.contains(&record.local));
        for record in &gone {
            records.delete_table(transaction, record.local);
            make_readable(transaction, self.subscription.oid, record.local)?;

            alter(transaction, record.local, |table| {
                table.constraints.retain(|one| {
                    !(record.mirrors(one.oid) && matches!(one.kind, pgsub_catalog::ConstraintKind::ForeignKey(_)))
                });
                table.mirrored_by = None;
            })?;
        }
        // Each drop may free another, as a partition does its parent.
        let mut tried = 0;
        while tried != gone.len() {
            tried = gone.len();
            for record in std::mem::take(&mut gone) {
                gone.extend((!self.drop_if_unneeded(record.local)?).then_some(record));
            }
        }
        records.change_link(transaction, |link| link.relics.extend(gone.iter().map(|record| record.local)))?;
        self.restore_names(gone.iter().chain(&unpublished), names)?;
        for mut record in unpublished.into_iter().filter(|record| record.state != TableState::Unpublished) {
            if self.awaits_last_changes(&record) {
                self.add_catch_alls(record.local)?;
                record.mirror.iter_mut().for_each(|mirror| mirror.is_leaving = true);
                records.put_table(transaction, &record)?;
            } else {
                make_readable(transaction, self.subscription.oid, record.local)?;
                records.put_table(transaction, &TableRecord { state: TableState::Unpublished, ..record })?;
            }
        }
        Ok(())
    }

    /// Undoes [`Self::set_aside`] for the tables that stay, as far as their names are free.
    fn restore_names<'r>(&self, kept: impl Iterator<Item = &'r TableRecord>, mut names: Names) -> Result<()> {
        let transaction = self.transaction;
        for record in kept {
            let catalog = transaction.catalog();
            if names.contains_key(&record.local) {
                alter(transaction, record.local, |table| {
                    let (database, schema) = (table.database, table.schema);
                    let is_taken = |name: &str| catalog.class_named(database, schema, name).is_some();
                    let slots = table
                        .indexes
                        .iter_mut()
                        .map(|index| (index.oid, &mut index.name))
                        .chain([(table.oid, &mut table.name)]);
                    for (oid, name) in slots.filter(|(_, name)| name.starts_with(ASIDE_PREFIX)) {
                        *name = free_name(&names.remove(&oid).unwrap_or_default(), is_taken);
                    }
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_if_unneeded(&self, oid: Oid) -> Result<bool> {
        let (transaction, catalog) = (self.transaction, self.transaction.catalog());
        let Some(table) = catalog.relation(oid) else { return Ok(true) };
        let is_own_sequence = |other: &&Object| {
            let is_used_elsewhere = catalog.dependents(other.oid()).iter().any(|user| user.oid() != oid);
            catalog.relation(other.oid()).is_some_and(|other| other.sequence.is_some()) && !is_used_elsewhere
        };
        let (dependents, context) = (catalog.dependents(oid), transaction.context()?);
        if !dependents.iter().all(is_own_sequence) || !holds_only_replicated_rows(&context, self.subscription.oid, oid)?
        {
            return Ok(false);
        }
        writer::truncate(&context, table)?;
        dependents
            .iter()
            .map(|sequence| sequence.oid())
            .chain([oid])
            .try_for_each(|oid| transaction.edit_catalog(Edit::Delete(oid)))?;
        Ok(true)
    }
}

pub(super) fn detach(table: &mut Relation) {
    (table.parents, table.partition_bound) = (Vec::new(), None);
    table.columns.iter_mut().for_each(|column| column.only_inherited = false);
    table.indexes.iter_mut().for_each(|index| index.parent = None);
    table.constraints.iter_mut().for_each(|constraint| (constraint.parent, constraint.only_inherited) = (None, false));
}

/// Makes everything that a subscription has mirrored the user's.
pub fn release_all(transaction: &Transaction, subscription: Oid) -> Result<()> {
    let (ours, awaited) = (Some(subscription), Some(Unreadable::FirstCopy(subscription)));
    for object in transaction.catalog().objects() {
        let released = match object {
            Object::Schema(one) if one.mirrored_by == ours => {
                Edit::put(Schema { mirrored_by: None, ..Schema::clone(one) })
            }
            Object::Type(one) if one.mirrored_by == ours => {
                Edit::put(UserType { mirrored_by: None, ..UserType::clone(one) })
            }
            Object::Collation(one) if one.mirrored_by == ours => {
                Edit::put(Collation { mirrored_by: None, ..Collation::clone(one) })
            }
            Object::Relation(one) if one.mirrored_by == ours || one.unreadable == awaited => {
                alter(transaction, one.oid, |relation| {
                    relation.was_mirrored |= relation.mirrored_by.take_if(|by| *by == subscription).is_some();
                    relation.unreadable.take_if(|reason| Some(*reason) == awaited);
                })?;
                continue;
            }
            _ => continue,
        };
        transaction.edit_catalog(released)?;
    }
    Ok(())
}
