//! Writes by local statements.

use std::sync::Arc;

use pgsub_catalog::IndexStorage;
use pgsub_storage::{Column, LockMode};
use pgsub_types::{Batch, Datum, Error, Oid, Result, VectorBuilder};

use super::change::{Access, Collision, Keyed};
use super::deferred::{Check, Checks};
use super::layout::{KeyLayout, Layout};
use super::long_copy::{LongCopy, ROWS_BEFORE_SORTING};
use super::router::{self, Portion};
use super::stored_row::{Provenance, RowId, StoredRow};
use super::trigger::Firings;
use crate::Context;
use crate::change_log::check_identity;
use crate::moves::Destination;

/// One statement's writes to a table and its partitions or children. Its batches have all of the table's columns;
/// what they hold for generated ones is ignored.
pub struct TableWriter {
    pub(super) target: Arc<Layout>,
    checks: Checks,
    /// The table and key of the last row written.
    pub last_written: Option<(Oid, Vec<u8>)>,
    pub(super) firings: Option<Box<Firings>>,
    long_copy: Option<Box<LongCopy>>,
}

/// Rows as they were stored, and the table that each went to.
pub struct Written {
    pub rows: Batch,
    pub tables: Vec<Oid>,
}

impl Written {
    /// By a trigger.
    pub fn is_skipped(&self) -> bool {
        self.tables.is_empty()
    }
}

/// Full rows that are about to be replaced.
pub(super) struct OldRows {
    pub rows: Batch,
    sources: Vec<Option<Oid>>,
}

impl TableWriter {
    pub fn open(context: &Context, table: Oid) -> Result<TableWriter> {
        Access::waiting(context).lock_table(table, LockMode::RowExclusive)?;
        Ok(TableWriter {
            target: Layout::of(context, table)?,
            checks: Checks::default(),
            firings: None,
            long_copy: None,
            last_written: None,
        })
    }

    pub fn insert(&mut self, context: &Context, rows: &Batch) -> Result<Written> {
        if self.goes_row_by_row() { self.insert_firing(context, rows) } else { self.insert_rows(context, rows) }
    }

    /// For a caller that has inserted so many rows, and lets nothing read the rest before [`Self::settle_sorted`].
    pub fn sort_if_long(&mut self, context: &Context, rows: u64) {
        let has_row_checks = self.target.foreign_keys.has_references() || !self.target.exclusions.is_empty();
        if rows >= ROWS_BEFORE_SORTING && self.long_copy.is_none() && !self.has_triggers() && !has_row_checks {
            let provenance = Provenance { source: None, at: pgsub_types::datetime::timestamp::now(), edited: false };
            self.long_copy = LongCopy::start(context, &self.target, provenance).map(Box::new);
        }
    }

    pub fn settle_sorted(&mut self, context: &Context) -> Result<()> {
        self.long_copy.take().map_or(Ok(()), |long_copy| long_copy.finish(context)?.install(context))
    }

    /// The caller has locked the rows.
    pub fn update(&mut self, context: &Context, ids: &[RowId<'_>], rows: &Batch) -> Result<Written> {
        if self.goes_row_by_row() {
            self.update_firing(context, ids[0], rows)
        } else {
            self.update_rows(context, ids, rows)
        }
    }

    /// The caller has locked the rows. False if a trigger kept the row.
    pub fn delete(&mut self, context: &Context, ids: &[RowId<'_>]) -> Result<bool> {
        if self.goes_row_by_row() {
            self.delete_firing(context, ids[0])
        } else {
            self.delete_rows(context, ids).map(|()| true)
        }
    }

    pub(super) fn insert_rows(&mut self, context: &Context, rows: &Batch) -> Result<Written> {
        let mut portions = router::route(Access::waiting(context), &self.target, rows)?;
        for portion in &mut portions {
            self.prepare(context, portion)?;
            match &mut self.long_copy {
                Some(long_copy) => long_copy.push(context, &portion.rows)?,
                None => self.write(context, portion, None)?,
            }
        }
        self.written(portions, rows.rows)
    }

    pub(super) fn update_rows(&mut self, context: &Context, ids: &[RowId<'_>], rows: &Batch) -> Result<Written> {
        let mut portions = Vec::new();
        for routed in router::route(Access::waiting(context), &self.target, rows)? {
            let routed_ids: Vec<RowId<'_>> = routed.origins.iter().map(|&row| ids[row as usize]).collect();
            for (table, picked) in by_table(&routed_ids) {
                let keys: Vec<&[u8]> = picked.iter().map(|&row| routed_ids[row as usize].key).collect();
                let holder = self.holder(context, table)?;
                check_identity(context.catalog(), &holder.relation, true)?;
                let old = OldRows::read(context, &holder, &keys)?;
                let mut portion = routed.take(&picked);
                let is_moving = self.target.router.is_some() && portion.layout.oid() != table;
                if !is_moving && portion.layout.oid() != table {
                    portion = portion.into_child(holder.clone(), &old.rows)?;
                }
                self.prepare(context, &mut portion)?;
                if is_moving {
                    self.remove(context, &holder, &keys, &old, Some(&portion))?;
                }
                self.write(context, &portion, (!is_moving).then_some((&keys, &old)))?;
                portions.push(portion);
            }
        }
        self.written(portions, rows.rows)
    }

    pub(super) fn delete_rows(&mut self, context: &Context, ids: &[RowId<'_>]) -> Result<()> {
        for (table, picked) in by_table(ids) {
            let keys: Vec<&[u8]> = picked.iter().map(|&row| ids[row as usize].key).collect();
            let holder = self.holder(context, table)?;
            check_identity(context.catalog(), &holder.relation, false)?;
            self.remove(context, &holder, &keys, &OldRows::read(context, &holder, &keys)?, None)?;
        }
        Ok(())
    }

    /// The row that inserting this one would collide with in one of the `arbiters`, or in any unique index if none is
    /// named. After `None` the values stay locked, so the insert cannot collide there.
    pub fn find_conflict(&mut self, context: &Context, row: &Batch, arbiters: &[Oid]) -> Result<Option<StoredRow>> {
        let access = Access::waiting(context);
        let Some(mut portion) = router::route(access, &self.target, row)?.pop() else { return Ok(None) };
        self.prepare(context, &mut portion)?;
        let is_arbiter = |index: &KeyLayout| is_arbiter(context, index.index, arbiters);
        let mut deferrable =
            portion.layout.relation.constraints.iter().filter(|it| it.deferrable).filter_map(|it| it.index());
        if deferrable.any(|index| self::is_arbiter(context, index, arbiters)) {
            pgsub_types::bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "ON CONFLICT does not support deferrable unique constraints/exclusion constraints as arbiters"
            );
        }
        let (row, mut key): (Vec<_>, _) = (portion.rows.row(0).collect(), Vec::new());
        access.row_key(&portion.layout, &row, None, &mut key)?;
        let mark = context.transaction().locker().mark();
        let holders = access.holders(&portion.layout, Keyed { key: &key, row: &row }, None, &is_arbiter)?;
        if !holders.is_empty() {
            context.transaction().locker().release_to(mark);
        }
        Ok(holders.into_iter().next().map(|(_, row)| row))
    }

    /// Whether inserting the row would break an exclusion constraint among the `arbiters`.
    pub fn is_excluded(&self, context: &Context, row: &Batch, arbiters: &[Oid]) -> Result<bool> {
        if self.target.exclusions.is_empty() && self.target.router.is_none() {
            return Ok(false);
        }
        let Some(mut portion) = router::route(Access::waiting(context), &self.target, row)?.pop() else {
            return Ok(false);
        };
        portion.layout.generate(context, &mut portion.rows, &[], None)?;
        for exclusion in portion.layout.exclusions.iter().filter(|it| is_arbiter(context, it.index.oid, arbiters)) {
            if exclusion.conflict(context, &portion.rows, false)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds to an error the row that it is about.
    pub fn blame(&self, context: &Context, row: &[Datum<'_>], error: Error) -> Error {
        super::violation::with_failing_row(context, &self.target.relation, row, error)
    }

    /// The rows with their generated columns computed.
    pub fn with_generated(&self, context: &Context, rows: &Batch) -> Result<Batch> {
        let mut rows = rows.clone();
        self.target.generate(context, &mut rows, &[], None).map(|()| rows)
    }

    /// Ends the statement: runs referential actions, and the checks and AFTER triggers that are not deferred.
    pub fn finish(mut self, context: &Context) -> Result<()> {
        self.target.check_current(context)?;
        self.settle_sorted(context)?;
        self.checks.end_statement(context)?;
        self.firings.map_or(Ok(()), |firings| firings.end_statement(context, &self.target))
    }

    pub(super) fn holder(&self, context: &Context, table: Oid) -> Result<Arc<Layout>> {
        if table == self.target.oid() {
            return Ok(self.target.clone());
        }
        Access::waiting(context).lock_table(table, LockMode::RowExclusive)?;
        Layout::of(context, table)
    }

    /// Makes full rows, and checks each on its own.
    fn prepare(&self, context: &Context, portion: &mut Portion) -> Result<()> {
        let Portion { layout, rows, .. } = portion;
        refuse_unenforceable(layout)?;
        layout.generate(context, rows, &[], None)?;
        layout.check(context, rows)?;
        if self.target.relation.is_partition() {
            router::check_bounds(context, &self.target, &layout.reshape(rows, &self.target.relation)?)?;
        }
        layout.fill(context, rows, None)
    }

    fn write(&mut self, context: &Context, portion: &Portion, old: Option<(&[&[u8]], &OldRows)>) -> Result<()> {
        let (access, layout) = (Access::waiting(context), &portion.layout);
        let at = pgsub_types::datetime::timestamp::now();
        let (mut key, mut new_row, mut old_row) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..portion.rows.rows {
            context.interrupt().check()?;
            read_row(&portion.rows, row, &mut new_row);
            let source = old.and_then(|(_, old)| old.sources[row]);
            let old = old.map(|(keys, old)| {
                read_row(&old.rows, row, &mut old_row);
                Keyed { key: keys[row], row: &old_row }
            });
            access.row_key(layout, &new_row, old.map(|old| old.key), &mut key)?;
            let new = Keyed { key: &key, row: &new_row };
            for Collision { index, error, .. } in access.collisions(layout, new, old, &|_| true)? {
                match layout.indexes.iter().find(|layout| layout.index == index && layout.is_deferrable) {
                    Some(index) => self.checks.push(Check::unique(layout, index, new.row, error)),
                    // The value may have looked free, and a client retries only a serialization failure.
                    None => return context.transaction().check_read_unchanged(layout.primary().tree).and(Err(error)),
                }
            }
            let at = context.engine().write_order().tick().unwrap_or(at);
            // As in PostgreSQL, a row that the transaction has written before has its parents checked again.
            let settled = match old.filter(|_| layout.foreign_keys.has_references()) {
                Some(old) if context.transaction().storage().view().has_written(layout.primary().tree, old.key)? => {
                    None
                }
                old => old,
            };
            access.write(layout, old, Some((new, Provenance { source, at, edited: source.is_some() })))?;
            for exclusion in &layout.exclusions {
                self.checks.push(Check::Exclusion {
                    exclusion: exclusion.clone(),
                    table: layout.oid(),
                    key: key.clone(),
                });
            }
            layout.foreign_keys.note_references(settled.map(|old| old.row), new.row, &mut self.checks);
            if let Some(old) = old {
                layout.foreign_keys.note_referenced(old.row, Some(new.row), &mut self.checks);
            }
        }
        self.last_written = Some((layout.oid(), key));
        self.checks.settle_early(context)
    }

    /// `moved` has the rows as they will be in another partition, if that is why they go.
    fn remove(
        &mut self,
        context: &Context,
        layout: &Layout,
        keys: &[&[u8]],
        old: &OldRows,
        moved: Option<&Portion>,
    ) -> Result<()> {
        let moved = moved.map(|portion| portion.layout.reshape(&portion.rows, &layout.relation)).transpose()?;
        let mut old_row = Vec::new();
        for (row, key) in keys.iter().enumerate() {
            context.interrupt().check()?;
            read_row(&old.rows, row, &mut old_row);
            Access::waiting(context).write(layout, Some(Keyed { key, row: &old_row }), None)?;
            if moved.is_some() {
                context.transaction().note_move(layout.primary().tree, key, Destination::OtherPartition)?;
            }
            let new_row: Option<Vec<_>> = moved.as_ref().map(|moved| moved.row(row).collect());
            layout.foreign_keys.note_referenced(&old_row, new_row.as_deref(), &mut self.checks);
        }
        Ok(())
    }

    /// Puts the portions back into the target's shape and the statement's order.
    fn written(&self, portions: Vec<Portion>, count: usize) -> Result<Written> {
        let target = &self.target.relation;
        if let [only] = &portions[..] {
            return Ok(Written {
                rows: only.layout.reshape(&only.rows, target)?,
                tables: vec![only.layout.oid(); count],
            });
        }
        let mut columns = vec![VectorBuilder::with_capacity(count); target.columns.len()];
        let (mut order, mut tables) = (vec![0; count], vec![0; count]);
        let mut next = 0;
        for portion in portions {
            let rows = portion.layout.reshape(&portion.rows, target)?;
            columns.iter_mut().zip(&rows.columns).for_each(|(column, values)| column.extend(values));
            for origin in portion.origins {
                (order[origin as usize], tables[origin as usize]) = (next, portion.layout.oid());
                next += 1;
            }
        }
        Ok(Written { rows: Batch::from_builders(&mut columns, count).take(&order), tables })
    }
}

impl OldRows {
    pub fn read(context: &Context, layout: &Layout, keys: &[&[u8]]) -> Result<OldRows> {
        let columns: Vec<Column> = layout.stored.iter().cloned().chain(Provenance::columns()).collect();
        let latest = Access::waiting(context).latest();
        let (_, mut rows) = latest.get_many(layout.primary().tree, &mut keys.iter().copied(), &columns)?;
        if rows.rows != keys.len() {
            return Err(Error::internal("a locked row is gone"));
        }
        let hidden = rows.columns.split_off(layout.width());
        let sources =
            (0..rows.rows).map(|row| Provenance::from_datums(|column| hidden[column].get(row)).source).collect();
        layout.fill(context, &mut rows, None)?;
        Ok(OldRows { rows, sources })
    }
}

fn is_arbiter(context: &Context, index: Oid, arbiters: &[Oid]) -> bool {
    let parent = |index: &Oid| context.catalog().index(*index)?.1.parent;
    arbiters.is_empty() || std::iter::successors(Some(index), parent).any(|index| arbiters.contains(&index))
}

fn read_row<'a>(rows: &'a Batch, row: usize, out: &mut Vec<Datum<'a>>) {
    out.clear();
    out.extend(rows.row(row));
}

/// The positions of each table's rows.
fn by_table(ids: &[RowId<'_>]) -> Vec<(Oid, Vec<u32>)> {
    router::group(ids.iter().map(|id| id.table))
}

/// A mirrored table may have constraints that only its publisher can check.
fn refuse_unenforceable(layout: &Layout) -> Result<()> {
    let table = &layout.relation;
    let refuse =
        |what: String| Error::unsupported(format_args!("writing to table \"{}\", which has {what},", table.name));
    for index in table.indexes.iter().filter(|index| index.unique) {
        if let IndexStorage::Disabled(reason) = &index.storage {
            return Err(refuse(format!("the disabled unique index \"{}\"", index.name)).with_detail(reason));
        }
    }
    Ok(())
}
