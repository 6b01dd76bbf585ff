//! The tables that a subscription has made, and keeps like the publisher's.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use pgsub_catalog::Relation;
use pgsub_engine::writer::Removal;
use pgsub_protocol::pgoutput::RelationId;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result};

use super::comparison::{may_have_been_unlogged, reason_to_copy};
use super::harm::may_copy_again;
use super::readable::make_readable;
use super::selection::{Selection, Wanted};
use super::{Follower, Occasion, Outcome, alter};
use crate::apply::remove_rows;
use crate::definition::FollowSchema;
use crate::mirror::{Mirrorer, Pace, Plan, name_while_aside};
use crate::record::{Mirror, Objects, RemoteOid, TableRecord, TableState, latest};

type ByRemote = BTreeMap<RemoteOid, TableRecord>;

impl Follower<'_> {
    pub(super) fn follow_mirrored_tables(&self, selection: &Selection<'_>, before: &[TableRecord]) -> Result<Outcome> {
        let (transaction, records) = (self.transaction, self.records());
        let (stored, objects) = (records.tables(&latest(transaction))?, records.objects(&latest(transaction))?);
        let mut tables = self.mirrors(selection, &stored, before);
        let unexplained = self.review_states(selection, &mut tables, &objects)?;
        let mirrors = selection.mirrored.iter().filter_map(|wanted| tables.get(&wanted.source.oid));
        let users = stored.iter().filter(|record| record.mirror.is_none());
        let stale = mirrors.chain(users).filter(|record| record.state == TableState::Stale);
        let stale: BTreeSet<_> = stale.map(|record| record.local).collect();
        if !matches!(self.occasion, Occasion::Recopy(_))
            && (!stale.is_empty() || self.hides_readable_rows(selection, &tables))
        {
            return Ok(Outcome::NeedsCopy);
        }
        for &table in &stale {
            remove_rows(&transaction.context()?, self.subscription, table, Removal::OnlyReplicated)?;
        }

        let wanted: BTreeSet<_> = selection.mirrored.iter().map(|wanted| wanted.source.oid).collect();
        let departed: Vec<_> =
            tables.extract_if(.., |oid, _| !wanted.contains(oid)).map(|(_, record)| record).collect();
        let is_changed = |table: &Wanted<'_>, record: &TableRecord| {
            record.mirror.as_ref().and_then(|mirror| mirror.digest) != Some(digest(table, &wanted))
                || stale.contains(&record.local)
        };
        let changed: Vec<_> = selection
            .mirrored
            .iter()
            .filter(|table| tables.get(&table.source.oid).is_none_or(|record| is_changed(table, record)))
            .collect();
        self.retire_catch_alls(&departed)?;
        // Tables and indexes may have swapped names, or taken those of departed ones.
        let set_aside = self.set_aside(&departed, selection)?;
        for record in changed.iter().filter_map(|table| tables.get(&table.source.oid)) {
            alter(transaction, record.local, |table| give_up_names(table, record))?;
        }

        let mut mirrorer = self.mirrorer(objects, &tables, &departed);
        let changed: BTreeSet<_> = changed.iter().map(|table| table.source.oid).collect();
        let sources = selection.mirrored.iter().map(|table| (table.source.oid, &table.source)).collect();
        let code = mirrorer.begin_code(&sources, &changed)?;
        let mut first_copies = Vec::new();
        for table in &selection.mirrored {
            let oid = table.source.oid;
            if changed.contains(&oid) {
                let record = self.mirror_table(&mut mirrorer, table, &tables, digest(table, &wanted))?;
                // A table that is born in the stream stays hidden until its first transaction has arrived.
                let is_unborn = !tables.contains_key(&oid)
                    && table.remote.bound.is_none()
                    && self.is_ahead()
                    && self.streams_from_birth(table);
                first_copies.extend((record.state == TableState::Copying || is_unborn).then_some(record.local));
                tables.insert(oid, record);
            } else {
                // Its types may have changed, though it has not.
                table
                    .source
                    .sent_columns()
                    .try_for_each(|column| mirrorer.column_type(column.type_oid, column.typmod).map(drop))?;
            }
            let Some(record) = tables.get_mut(&oid) else { continue };
            let (files, toast_table) = (record.source.files.clone(), record.source.toast_table);
            self.note_source(record, table);
            // The question comes up again once the stream has caught up.
            if unexplained.contains(&oid) {
                (record.source.files, record.source.toast_table) = (files, toast_table);
            }
            if record.state == TableState::Ready && !self.is_ahead() {
                make_readable(transaction, self.subscription.oid, record.local)?;
            }
        }
        selection.mirrored.iter().try_for_each(|table| mirrorer.foreign_keys(table.remote, &mut tables))?;
        first_copies.into_iter().try_for_each(|table| self.await_first_copy(table))?;
        self.see_off(departed, set_aside)?;

        mirrorer.finish_code(code)?;
        records.put_objects(transaction, &mirrorer.objects)?;
        let stored: BTreeMap<_, _> = stored.iter().map(|record| (record.local, record)).collect();
        for record in tables.values().filter(|record| stored.get(&record.local) != Some(record)) {
            records.put_table(transaction, record)?;
        }
        Ok(Outcome::Followed)
    }

    /// The mirrored tables, with those of the user's that `follow_schema = all` takes over.
    fn mirrors(&self, selection: &Selection<'_>, stored: &[TableRecord], before: &[TableRecord]) -> ByRemote {
        let mut tables: ByRemote = stored
            .iter()
            .filter(|record| record.mirror.is_some())
            .map(|record| (record.source.oid, record.clone()))
            .collect();
        let (catalog, database) = (self.transaction.catalog(), self.subscription.database);
        for Wanted { source, .. } in
            selection.mirrored.iter().filter(|_| self.definition.follow_schema == FollowSchema::All)
        {
            let namesake = catalog.relation_in_schema_named(database, &source.schema, &source.name);
            if let Some(local) = namesake.filter(|local| local.mirrored_by.is_none()) {
                let state = if self.copies_new_tables() { TableState::Copying } else { TableState::Ready };
                let new =
                    TableRecord { local: local.oid, state, copied_at: None, source: source.clone(), mirror: None };
                let known = before.iter().find(|record| record.local == local.oid).cloned();
                tables
                    .entry(source.oid)
                    .or_insert(TableRecord { mirror: Some(Mirror::default()), ..known.unwrap_or(new) });
            }
        }
        tables
    }

    fn mirrorer(&self, mut objects: Objects, tables: &ByRemote, departed: &[TableRecord]) -> Mirrorer<'_> {
        // The other gaps are found again at each pass.
        let indexes =
            self.remote.tables.values().flat_map(|table| table.indexes.iter().map(move |index| (table, index)));
        let indexes: BTreeSet<_> =
            indexes.map(|(table, index)| format!("index {}.{}", table.schema, index.name)).collect();
        objects.gaps.retain(|object, _| object.starts_with("collation") || indexes.contains(object));
        let dropped = departed.iter().filter(|record| self.remote.has_dropped(record.source.oid));
        let mirrors = tables.values().chain(dropped).filter_map(|record| record.mirror.as_ref());
        let followed_parts = mirrors.flat_map(|mirror| &mirror.parts).copied().collect();
        Mirrorer {
            transaction: self.transaction,
            subscription: self.subscription,
            remote: self.remote,
            objects,
            followed_parts,
        }
    }

    /// Marks the tables that must be copied again. Returns those with a new file that the stream has yet to explain.
    fn review_states(
        &self,
        selection: &Selection<'_>,
        tables: &mut ByRemote,
        objects: &Objects,
    ) -> Result<BTreeSet<RemoteOid>> {
        let mut unexplained = BTreeSet::new();
        for wanted in &selection.mirrored {
            if let Some(record) = tables.get_mut(&wanted.source.oid) {
                let was = record.state;
                record.state = self.next_state(record, wanted, objects)?;
                if record.state == TableState::Stale && was != TableState::Stale {
                    self.records().put_table(self.transaction, record)?;
                } else if record.state == TableState::Ready && self.is_new_file_unexplained(record, wanted) {
                    unexplained.insert(wanted.source.oid);
                }
            }
        }
        Ok(unexplained)
    }

    fn next_state(&self, record: &TableRecord, wanted: &Wanted<'_>, objects: &Objects) -> Result<TableState> {
        if wanted.source.published.is_none() {
            return Ok(TableState::Unpublished);
        }
        let reason = match record.state {
            TableState::Copying | TableState::Stale => return Ok(record.state),
            TableState::Unpublished => Some("it has been published again"),
            TableState::Ready => reason_to_copy(&record.source, &wanted.source, wanted.remote, self.remote)
                .or_else(|| {
                    (!self.is_ahead() && self.is_new_file_unexplained(record, wanted))
                        .then_some("it may have been unlogged")
                })
                .or_else(|| self.takes_users_column(record, wanted).then_some("a new column was already here"))
                .or_else(|| self.reuses_label(wanted, objects).then_some("an enum label has been reused")),
        };
        let Some(reason) = reason else { return Ok(TableState::Ready) };
        let table = wanted.source.display_name();
        if record.state == TableState::Ready {
            may_copy_again(self.transaction, self.subscription, record, &wanted.source, reason)?;
        }
        tracing::info!("subscription \"{}\" copies table \"{table}\" again, because {reason}", self.subscription.name);
        Ok(TableState::Stale)
    }

    fn is_new_file_unexplained(&self, record: &TableRecord, wanted: &Wanted<'_>) -> bool {
        let truncated_by = self.witness.and_then(|witness| witness.truncations.get(&RelationId(wanted.source.oid.0)));
        may_have_been_unlogged(&record.source, &wanted.source, self.remote)
            && truncated_by != Some(&wanted.remote.version)
    }

    /// Whether a first copy in the background would make a name unreadable that can be read now: that of a table which
    /// gains a partition, or which another has replaced.
    fn hides_readable_rows(&self, selection: &Selection<'_>, tables: &ByRemote) -> bool {
        let names: BTreeSet<_> = tables.values().map(|record| (&record.source.schema, &record.source.name)).collect();
        let hides = |wanted: &Wanted<'_>| {
            names.contains(&(&wanted.source.schema, &wanted.source.name))
                || wanted.remote.parents.iter().any(|parent| tables.contains_key(parent))
                    && !self.streams_from_birth(wanted)
        };
        let mut new = selection.mirrored.iter().filter(|wanted| !tables.contains_key(&wanted.source.oid));
        self.copies_new_tables()
            && tables.values().all(|record| record.state != TableState::Copying)
            && new.any(|wanted| wanted.source.published.is_some() && hides(wanted))
    }

    /// Whether a column that the user added first holds something else than the publisher's old rows do.
    fn takes_users_column(&self, record: &TableRecord, wanted: &Wanted<'_>) -> bool {
        let catalog = self.transaction.catalog();
        let Some((local, mirror)) = catalog.relation(record.local).zip(record.mirror.as_ref()) else { return false };
        wanted.remote.columns.iter().filter(|column| record.source.column(column.number).is_none()).any(|column| {
            let users =
                local.column_named(&column.name).filter(|local| !mirror.columns.values().any(|id| *id == local.id));
            users.is_some_and(|users| column.missing.is_some() || users.default.is_some() || !users.missing.is_null())
        })
    }

    /// Whether a label that changes in the backlog may use now means another value.
    fn reuses_label(&self, wanted: &Wanted<'_>, objects: &Objects) -> bool {
        let catalog = self.transaction.catalog();
        wanted.source.columns.iter().flat_map(|column| self.remote.type_layers(column.type_oid)).any(|ty| {
            let local = objects.local.get(&ty.oid).and_then(|&oid| catalog.user_type(oid)?.as_enum());
            let ours = local
                .iter()
                .flat_map(|local| &local.labels)
                .filter(|label| ty.labels.iter().any(|(oid, _)| objects.local.get(oid) == Some(&label.oid)));
            ours.into_iter().any(|label| {
                ty.labels.iter().any(|(oid, name)| *name == label.name && objects.local.get(oid) != Some(&label.oid))
            })
        })
    }

    fn mirror_table(
        &self,
        mirrorer: &mut Mirrorer<'_>,
        wanted: &Wanted<'_>,
        tables: &ByRemote,
        digest: u64,
    ) -> Result<TableRecord> {
        let old = tables.get(&wanted.source.oid);
        old.map_or(Ok(()), |old| self.transaction.lock_table(old.local, LockMode::Exclusive))?;
        let catalog = self.transaction.catalog();
        let state = old.map_or_else(
            || match wanted.source.published {
                None => TableState::Unpublished,
                Some(_) if self.copies_new_tables() && !self.streams_from_birth(wanted) => TableState::Copying,
                Some(_) => TableState::Ready,
            },
            |old| old.state,
        );
        let mut feeders = self.remote.ancestry(wanted.remote).filter_map(|table| tables.get(&table.oid));
        let pace = match () {
            _ if old.is_none()
                || feeders.any(|feeder| matches!(feeder.state, TableState::Copying | TableState::Stale)) =>
            {
                Pace::Emptied
            }
            _ if self.is_ahead() => Pace::Behind,
            _ => Pace::Level,
        };
        let can_descend_from = |parent: &&TableRecord| {
            let is_sent = |name: &str| wanted.source.sent_columns().any(|column| column.name == name);
            let is_partitioned = catalog.relation(parent.local).is_some_and(|parent| parent.partition_key.is_some());
            is_partitioned == wanted.remote.bound.is_some()
                && parent.source.sent_columns().all(|column| is_sent(&column.name))
        };
        let parents = wanted.remote.parents.iter().filter_map(|parent| tables.get(parent)).filter(can_descend_from);
        let plan = Plan {
            remote: wanted.remote,
            source: &wanted.source,
            old: old.and_then(|old| Some((&**catalog.relation(old.local)?, &old.source))),
            parents: parents.map(|parent| parent.local).collect::<Vec<Oid>>(),
            is_partitioned: wanted.is_partitioned,
            pace,
        };
        let mut mirror = old.and_then(|old| old.mirror.clone()).unwrap_or_default();
        let (local, must_wait) = mirrorer.table(&plan, &mut mirror)?;
        mirror.digest = (!must_wait).then_some(digest);
        let (source, copied_at) = old.map_or((wanted.source.clone(), None), |old| (old.source.clone(), old.copied_at));
        Ok(TableRecord { local, state, copied_at, source, mirror: Some(mirror) })
    }

    /// Stores the new source, and the column names that the stream may still use.
    fn note_source(&self, record: &mut TableRecord, wanted: &Wanted<'_>) {
        let old = std::mem::replace(&mut record.source, wanted.source.clone());
        let Some(mirror) = &mut record.mirror else { return };
        mirror.is_leaving = false;
        let is_current =
            |number, name: &str| wanted.source.column(number).is_some_and(|now| now.sent && now.name == name);
        let former = old.sent_columns().filter(|column| !is_current(column.number, &column.name));
        mirror.former_names.extend(former.map(|column| (column.number, column.name.clone())));
        if !self.is_ahead() || record.state != TableState::Ready {
            mirror.former_names.clear();
        }
    }
}

/// Gives the table and its mirrored indexes names that nothing else can want.
pub(super) fn give_up_names(table: &mut Relation, record: &TableRecord) {
    table.name = name_while_aside(table.oid);

    table
        .indexes
        .iter_mut()
        .filter(|index| record.mirrors(index.oid))
        .for_each(|index| index.name = name_while_aside(index.oid));
}

/// Another release may hash differently, which only makes it look over each table once.
fn digest(table: &Wanted<'_>, wanted: &BTreeSet<RemoteOid>) -> u64 {
    let (remote, mut hasher) = (table.remote, DefaultHasher::new());
    (&remote.schema, &remote.name, remote.identity, &remote.bound, &remote.comment).hash(&mut hasher);
    (&remote.columns, &remote.indexes, &remote.constraints).hash(&mut hasher);
    remote.parents.iter().filter(|parent| wanted.contains(parent)).for_each(|parent| parent.hash(&mut hasher));
    table.source.sent_columns().for_each(|column| column.number.hash(&mut hasher));
    hasher.finish()
}
