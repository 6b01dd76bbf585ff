//! Writes by a subscription's stream, one row at a time.

use std::sync::Arc;

use pgsub_storage::{ColumnMask, LockMode, ScanOptions};
use pgsub_types::{Batch, Datum, Error, Oid, Result, Vector};

use super::change::{Access, Collision, Keyed};
use super::feed::{Feed, Intake, Leaf};
use super::finder::{self, Finder, Search};
use super::layout::Layout;
use super::rebuild::truncate;
use super::router;
use super::stored_row::{ORIGIN_COLUMNS, Provenance, StoredRow};
use crate::Context;

/// Which rows go with those of a subscription.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    OnlyReplicated,
    /// Those inserted here too, which a new copy is about to bring back.
    WithSentHome,
    /// Those inserted here too.
    Truncation,
}

/// Serves one transaction. Its rows hold the feed's columns. It checks no foreign key.
pub struct ApplyWriter {
    intake: Intake,
    /// Positions in the feed.
    identity: Vec<usize>,
    leaves: Vec<(Leaf, Option<Finder>)>,
    waits: bool,
    key: Vec<u8>,
}

impl ApplyWriter {
    /// `identity` has the positions, in the feed, of the columns by which the publisher names a row.
    pub fn open(context: &Context, feed: &Feed, identity: &[usize]) -> Result<ApplyWriter> {
        Access::waiting(context).lock_table(feed.table, LockMode::RowExclusive)?;
        let intake = Intake::new(context, feed)?;
        Ok(ApplyWriter { intake, identity: identity.to_vec(), leaves: Vec::new(), waits: true, key: Vec::new() })
    }

    /// If false, a lock that is taken gives `55P03`, perhaps after part of the change was written.
    pub fn set_waits(&mut self, waits: bool) {
        self.waits = waits;
    }

    /// Writes nothing if there are collisions.
    pub fn insert(&mut self, context: &Context, sent: &[Datum<'_>], commit_time: i64) -> Result<Vec<Collision>> {
        if self.intake.defaults.is_empty() {
            return self.place(context, None, &self.spread(sent), commit_time);
        }
        let row = self.intake.widen(context, &one_row(sent))?;
        self.place(context, None, &row.row(0).collect::<Vec<_>>(), commit_time)
    }

    /// Locks and returns the row with this identity, or one of them if several are the same.
    pub fn find(&mut self, context: &Context, sent: &[Datum<'_>]) -> Result<Option<StoredRow>> {
        if self.intake.layout.router.is_none() {
            return self.find_in(context, self.intake.layout.oid(), sent);
        }
        // The identity need not hold the partition key, so routing it only says where to look first.
        let routed = router::route(self.access(context), &self.intake.layout, &one_row(&self.spread(sent)));
        let likely = routed.ok().and_then(|portions| Some(portions.first()?.layout.oid()));
        if let Some(found) = likely.map(|table| self.find_in(context, table, sent)).transpose()?.flatten() {
            return Ok(Some(found));
        }
        for table in self.holders(context) {
            if let Some(found) = self.find_in(context, table, sent)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// When the row with this identity was last deleted here, as far as [`super::WriteOrder`] has kept that.
    pub fn deleted_at(&mut self, context: &Context, sent: &[Datum<'_>]) -> Result<Option<i64>> {
        let (access, mut latest) = (self.access(context), None);
        for table in self.holders(context) {
            let leaf = self.leaf(context, table)?;
            let Leaf { layout, positions, .. } = &self.leaves[leaf].0;
            if layout.primary().is_unique {
                access.row_key(layout, &spread(sent, positions, layout.width()), None, &mut self.key)?;
                latest = latest.max(access.deleted_at(table, &self.key)?);
            }
        }
        Ok(latest)
    }

    /// A column that is `None`, or not in the feed, keeps its value. Writes nothing if there are collisions.
    pub fn update(
        &mut self,
        context: &Context,
        old: &StoredRow,
        sent: &[Option<Datum<'_>>],
        commit_time: i64,
    ) -> Result<Vec<Collision>> {
        let leaf = self.leaf(context, old.table)?;
        let layout = self.leaves[leaf].0.layout.clone();
        // Each column of a stored row is a miss of the processor's cache, so those that nothing needs are not read.
        let is_replaced_whole = layout.oid() == self.intake.layout.oid()
            && sent.iter().flatten().count() == layout.width()
            && needs_only_indexed(context, &layout);
        let old_row = old.row.some_datums(&layout.stored, |at| !is_replaced_whole || layout.is_indexed(at))?;
        let mut new_row = match old.table == self.intake.layout.oid() {
            true => old_row.clone(),
            false => layout
                .positions_of(&self.intake.layout.relation)?
                .into_iter()
                .map(|position| old_row[position])
                .collect(),
        };
        for (position, datum) in self.intake.positions.iter().zip(sent) {
            new_row[*position] = datum.unwrap_or(new_row[*position]);
        }
        self.place(context, Some((leaf, Keyed { key: &old.key, row: &old_row })), &new_row, commit_time)
    }

    pub fn delete(&mut self, context: &Context, old: &StoredRow) -> Result<()> {
        if !self.intake.layout.triggers.fire_on_apply {
            return self.discard(context, old);
        }
        let layout = Layout::of(context, old.table)?;
        let row = one_row(&old.row.datums(&layout.stored)?);
        layout.apply_between_triggers(context, [Some(&row), None], |row| self.discard(context, old).map(|()| Some(row)))
    }

    fn discard(&mut self, context: &Context, old: &StoredRow) -> Result<()> {
        let leaf = self.leaf(context, old.table)?;
        let layout = self.leaves[leaf].0.layout.clone();
        let is_whole = !needs_only_indexed(context, &layout);
        let row = match layout.indexes.is_empty() {
            true => Vec::new(),
            false => old.row.some_datums(&layout.stored, |at| is_whole || layout.is_indexed(at))?,
        };
        self.remove(context, leaf, Keyed { key: &old.key, row: &row })
    }

    /// Removes the subscription's rows and, if asked, those inserted here. `lost` sees each that was written here.
    pub fn remove_replicated(
        &mut self,
        context: &Context,
        removal: Removal,
        lost: &mut dyn FnMut(StoredRow) -> Result<()>,
    ) -> Result<()> {
        let (subscription, with_local_inserts) = (self.intake.subscription, removal != Removal::OnlyReplicated);
        let goes =
            |provenance: Provenance| provenance.source.map_or(with_local_inserts, |source| source == subscription);
        for table in self.holders(context) {
            let access = self.access(context);
            access.lock_table(table, LockMode::Exclusive)?;
            let layout = Layout::of(context, table)?;
            if removal != Removal::Truncation {
                crate::damage::salvage(context, &layout.relation)?;
            }
            let mut some_stay = false;
            for_each_row(access, &layout, &mut |provenance, row| {
                some_stay |= !goes(provenance);
                if goes(provenance) && provenance.is_local() { lost(row()) } else { Ok(()) }
            })?;
            if some_stay || !self.log_emptying(context, &layout, removal == Removal::Truncation)? {
                for_each_row(access, &layout, &mut |provenance, row| {
                    if goes(provenance) { self.discard(context, &row()) } else { Ok(()) }
                })?;
            } else {
                truncate(context, &layout.relation)?;
            }
        }
        Ok(())
    }

    /// Tells subscribers of a truncation, or returns false if they must be told of each row. A copy must not take
    /// their own rows with it, and a partition cannot be truncated through its root.
    fn log_emptying(&self, context: &Context, layout: &Layout, is_truncation: bool) -> Result<bool> {
        if !context.is_logged(&layout.relation)? {
            return Ok(true);
        }
        let catalog = context.transaction().latest_catalog()?;
        let is_sent = is_truncation && catalog.publishings(&layout.relation).all(|it| it.table.oid == layout.oid());
        if is_sent {
            context.log_truncate(&layout.relation, false)?;
        }
        Ok(is_sent)
    }

    fn access<'a>(&self, context: &'a Context) -> Access<'a> {
        Access { context, waits: self.waits, replaces: true }
    }

    /// The sent columns in the shape of the feed's table.
    fn spread<'a>(&self, sent: &[Datum<'a>]) -> Vec<Datum<'a>> {
        spread(sent, &self.intake.positions, self.intake.layout.width())
    }

    /// The tables that hold the feed's rows.
    fn holders(&self, context: &Context) -> Vec<Oid> {
        let table = self.intake.layout.oid();
        if self.intake.layout.router.is_none() {
            return vec![table];
        }
        let catalog = context.transaction().catalog();
        catalog.descendants(table).into_iter().filter(|table| table.tree.is_some()).map(|table| table.oid).collect()
    }

    /// The position in `leaves` of a table that holds rows, laid out by the present catalog: another writer of this
    /// transaction may have added or disabled an index.
    fn leaf(&mut self, context: &Context, table: Oid) -> Result<usize> {
        let version = context.transaction().catalog().version();
        let known = self.leaves.iter().position(|(leaf, _)| leaf.layout.oid() == table);
        if let Some(known) = known.filter(|&known| self.leaves[known].0.layout.catalog_version == version) {
            return Ok(known);
        }
        self.access(context).lock_table(table, LockMode::RowExclusive)?;
        let fresh = (self.intake.leaf(Layout::of(context, table)?)?, None);
        match known {
            Some(known) => self.leaves[known] = fresh,
            None => self.leaves.push(fresh),
        }
        Ok(known.unwrap_or(self.leaves.len() - 1))
    }

    fn find_in(&mut self, context: &Context, table: Oid, sent: &[Datum<'_>]) -> Result<Option<StoredRow>> {
        let (access, leaf) = (self.access(context), self.leaf(context, table)?);
        let (leaf, finder) = &mut self.leaves[leaf];
        let identity = || self.identity.iter().map(|&sent| leaf.positions[sent]).collect::<Vec<_>>();
        if finder.is_none() {
            if self.identity.is_empty() {
                return Err(Error::internal("a replicated change names its row by no column"));
            }
            let (layout, mut expected) = (&*leaf.layout, ColumnMask::ALL);
            if self.intake.layout.oid() == table && sent.len() == layout.width() && needs_only_indexed(context, layout)
            {
                let indexed = (0..layout.width()).filter(|at| layout.is_indexed(*at)).map(|at| layout.stored[at].id);
                expected = indexed.chain(ORIGIN_COLUMNS).collect();
            }
            *finder = Finder::new(layout, identity(), self.intake.subscription, expected);
        }
        let wanted = spread(sent, &leaf.positions, leaf.layout.width());
        match finder.as_mut().map(|finder| finder.find(access, &leaf.layout, &wanted)).transpose()? {
            Some(Search::Done(found)) => Ok(found),
            Some(Search::NeedsHashIndex) | None => {
                finder::add_hash_index(access, &leaf.layout, &identity())?;
                self.find_in(context, table, sent)
            }
        }
    }

    /// Puts a row, in the shape of the feed's table, where it belongs. `old` has its leaf's columns.
    fn place(
        &mut self,
        context: &Context,
        old: Option<(usize, Keyed<'_>)>,
        row: &[Datum<'_>],
        at: i64,
    ) -> Result<Vec<Collision>> {
        if self.intake.layout.router.is_none() {
            let leaf = match old {
                Some((leaf, _)) => leaf,
                None => self.leaf(context, self.intake.layout.oid())?,
            };
            return self.write(context, leaf, old.map(|(_, old)| old), row, at);
        }
        let portion = router::route(self.access(context), &self.intake.layout, &one_row(row))?.swap_remove(0);
        let leaf = self.leaf(context, portion.layout.oid())?;
        let staying = old.filter(|(old_leaf, _)| *old_leaf == leaf).map(|(_, old)| old);
        let collisions = self.write(context, leaf, staying, &portion.rows.row(0).collect::<Vec<_>>(), at)?;
        if let Some((old_leaf, old)) = old.filter(|_| staying.is_none() && collisions.is_empty()) {
            self.remove(context, old_leaf, old)?;
        }
        Ok(collisions)
    }

    fn write(
        &mut self,
        context: &Context,
        leaf: usize,
        old: Option<Keyed<'_>>,
        row: &[Datum<'_>],
        at: i64,
    ) -> Result<Vec<Collision>> {
        if !self.intake.layout.triggers.fire_on_apply {
            return self.store(context, leaf, old, row, at);
        }
        let (layout, mut collisions) = (self.leaves[leaf].0.layout.clone(), Vec::new());
        let before = old.map(|old| one_row(old.row));
        layout.apply_between_triggers(context, [before.as_ref(), Some(&one_row(row))], |mut new| {
            collisions = self.store(context, leaf, old, &Vec::from_iter(new.row(0)), at)?;
            let leaf = &self.leaves[leaf].0;
            layout.generate(context, &mut new, &leaf.positions, leaf.tolerance())?;
            Ok(collisions.is_empty().then_some(new))
        })?;
        Ok(collisions)
    }

    fn store(
        &mut self,
        context: &Context,
        leaf: usize,
        old: Option<Keyed<'_>>,
        row: &[Datum<'_>],
        at: i64,
    ) -> Result<Vec<Collision>> {
        let (access, leaf) = (self.access(context), &self.leaves[leaf].0);
        let layout = &*leaf.layout;
        let (subscription, key) = (self.intake.subscription, &mut self.key);
        let mut write_full = |old: Option<Keyed<'_>>, row: &[Datum<'_>]| {
            access.row_key(layout, row, old.map(|old| old.key), key)?;
            let new = Keyed { key, row };
            let mut collisions = Vec::new();
            // As in PostgreSQL, apply does not check a deferrable constraint.
            for collision in access.collisions(layout, new, old, &|index| !index.is_deferrable)? {
                // The publisher's rows may clash with each other while our indexes are ahead of or behind its own.
                let is_publishers_own = leaf.is_trusted && collision.row.is_as_sent_by(subscription)?;
                if !is_publishers_own || collision.row.key == new.key {
                    collisions.push(collision);
                }
            }
            if collisions.is_empty() {
                access.write(layout, old, Some((new, Provenance::replicated(subscription, at))))?;
            }
            Ok(collisions)
        };

        let is_unchecked =
            leaf.is_trusted || !layout.has_checks() && layout.required().all(|position| !row[position].is_null());
        if layout.has_no_formulas() && is_unchecked {
            return write_full(old, row);
        }
        let mut new = one_row(row);
        leaf.prepare(context, &mut new)?;
        let full_old = old.map(|old| full_row(context, leaf, old.row)).transpose()?;
        let full_old: Vec<_> = full_old.iter().flat_map(|row| row.row(0)).collect();
        let collisions = write_full(old.map(|old| Keyed { row: &full_old, ..old }), &new.row(0).collect::<Vec<_>>())?;
        leaf.casualties.record(context, layout.oid())?;
        Ok(collisions)
    }

    fn remove(&self, context: &Context, leaf: usize, old: Keyed<'_>) -> Result<()> {
        let (access, leaf) = (self.access(context), &self.leaves[leaf].0);
        if leaf.layout.has_no_formulas() || leaf.layout.indexes.is_empty() {
            return access.write(&leaf.layout, Some(old), None);
        }
        let full = full_row(context, leaf, old.row)?;
        access.write(&leaf.layout, Some(Keyed { row: &full.row(0).collect::<Vec<_>>(), ..old }), None)?;
        leaf.casualties.record(context, leaf.layout.oid())
    }
}

/// Whether nothing but the indexes needs the values of a row that is removed, or replaced whole.
fn needs_only_indexed(context: &Context, layout: &Layout) -> bool {
    layout.has_no_formulas() && !layout.triggers.fire_on_apply && !context.transaction().is_logged()
}

fn spread<'a>(sent: &[Datum<'a>], positions: &[usize], width: usize) -> Vec<Datum<'a>> {
    let mut row = vec![Datum::Null; width];
    positions.iter().zip(sent).for_each(|(position, datum)| row[*position] = *datum);
    row
}

pub(super) fn one_row(row: &[Datum<'_>]) -> Batch {
    Batch::new(row.iter().map(|datum| Arc::new(Vector::constant(datum.to_value(), 1))).collect(), 1)
}

fn full_row(context: &Context, leaf: &Leaf, row: &[Datum<'_>]) -> Result<Batch> {
    let mut row = one_row(row);
    leaf.layout.fill(context, &mut row, leaf.tolerance())?;
    Ok(row)
}

type RowVisitor<'a> = dyn FnMut(Provenance, &dyn Fn() -> StoredRow) -> Result<()> + 'a;

/// Reads only the hidden columns, and the rest of a row on request.
fn for_each_row(access: Access<'_>, layout: &Layout, visit: &mut RowVisitor<'_>) -> Result<()> {
    let mut scan = access.latest().scan(layout.primary().tree, ScanOptions::default());
    while let Some(chunk) = scan.next_chunk()? {
        access.context.interrupt().check()?;
        let (keys, hidden) = (chunk.keys(), chunk.read(&Provenance::columns())?);
        for row in 0..chunk.rows() {
            let stored = || StoredRow { table: layout.oid(), key: keys.get(row).bytes().to_vec(), row: chunk.row(row) };
            visit(Provenance::from_datums(|column| hidden.columns[column].get(row)), &stored)?;
        }
    }
    Ok(())
}
