//! One row going into, changing in or leaving a table's trees.

use pgsub_storage::{ColumnId, ColumnMask, KeyRange, LockMode, RowLockMode, ScanOptions, TreeId, View, Wait};
use pgsub_types::{Datum, Error, Oid, Result, bail, error};
use smallvec::SmallVec;

use super::layout::{KeyLayout, Layout};
use super::stored_row::{HIDDEN_COLUMNS, Provenance, StoredRow};
use super::{as_sent, row_numbers, violation};
use crate::moves::Destination;
use crate::{Context, index_entry};

/// A full row and its key.
#[derive(Clone, Copy)]
pub(super) struct Keyed<'a> {
    pub key: &'a [u8],
    pub row: &'a [Datum<'a>],
}

/// A stored row that has the same value in a unique index as a new one.
pub struct Collision {
    pub index: Oid,
    pub row: StoredRow,
    pub error: Error,
}

/// A writer's way to the store.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub context: &'a Context,
    /// Otherwise a lock that is taken is an error.
    pub waits: bool,
    /// It may go on to remove the rows that a new one collides with, so it needs them all.
    pub replaces: bool,
}

impl<'a> Access<'a> {
    pub fn waiting(context: &'a Context) -> Self {
        Access { context, waits: true, replaces: false }
    }

    pub fn latest(self) -> View {
        self.context.transaction().storage().latest()
    }

    pub fn lock_table(self, table: Oid, mode: LockMode) -> Result<()> {
        let transaction = self.context.transaction();
        if !self.waits {
            granted(transaction.try_lock_table(table, mode, Wait::Never)?)?;
        }
        transaction.lock_table(table, mode)
    }

    pub fn lock_key(self, tree: TreeId, key: &[u8], mode: RowLockMode) -> Result<()> {
        let transaction = self.context.transaction();
        let is_free = transaction.locker().lock_row(tree, key, mode, Wait::Never)?;
        if is_free || !self.waits {
            return granted(is_free);
        }
        let wait = transaction.lock_wait();
        transaction.locker().lock_row(tree, key, mode, wait).map(drop)
    }

    pub fn get(self, layout: &Layout, key: &[u8]) -> Result<Option<StoredRow>> {
        self.get_expecting(layout, key, ColumnMask::ALL)
    }

    pub fn get_expecting(self, layout: &Layout, key: &[u8], columns: ColumnMask) -> Result<Option<StoredRow>> {
        let row = self.latest().get_expecting(layout.primary().tree, key, columns)?;
        Ok(row.map(|row| StoredRow { table: layout.oid(), key: key.to_vec(), row }))
    }

    /// The key of a new row, or of a row that had `old_key`.
    pub fn row_key(self, layout: &Layout, row: &[Datum<'_>], old_key: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        match old_key {
            _ if layout.primary().is_unique => _ = layout.primary().encode(|slot| row[slot], out),
            Some(number) => out.extend_from_slice(number),
            None => {
                let engine = self.context.engine();
                row_numbers::encode(engine.writers.row_numbers.take(engine.store(), 1)?.start, out);
            }
        }
        Ok(())
    }

    /// As [`Self::holders`], each with the error that it would cause.
    pub fn collisions(
        self,
        layout: &Layout,
        new: Keyed<'_>,
        old: Option<Keyed<'_>>,
        is_checked: &dyn Fn(&KeyLayout) -> bool,
    ) -> Result<Vec<Collision>> {
        let explain = |(index, row): (&KeyLayout, StoredRow)| Collision {
            index: index.index,
            row,
            error: violation::unique(self.context, layout, index, new.row),
        };
        Ok(self.holders(layout, new, old, is_checked)?.into_iter().map(explain).collect())
    }

    /// Locks the unique values that `new` takes and returns the other rows that hold them.
    pub fn holders<'l>(
        self,
        layout: &'l Layout,
        new: Keyed<'_>,
        old: Option<Keyed<'_>>,
        is_checked: &dyn Fn(&KeyLayout) -> bool,
    ) -> Result<Vec<(&'l KeyLayout, StoredRow)>> {
        let mut holders: Vec<(&KeyLayout, _)> = Vec::new();
        let old_key = old.map(|old| old.key);
        let primary = layout.primary();
        if primary.is_unique && old_key != Some(new.key) && is_checked(primary) {
            holders.extend(self.claim_key(layout, new.key)?.map(|row| (primary, row)));
        }
        let mut value = Vec::new();
        for index in layout.indexes.iter().filter(|index| index.must_be_unique(new.row) && is_checked(index)) {
            if !self.replaces && holders.iter().any(|(index, _)| !index.is_deferrable) {
                break;
            }
            value.clear();
            if old.is_some_and(|old| index.is_unchanged(old.row, new.row))
                || !index.encode(|slot| new.row[slot], &mut value)
            {
                continue;
            }
            for key in self.claim_value(layout, index, &value)? {
                if Some(&key[..]) != old_key {
                    holders.extend(self.get(layout, &key)?.map(|row| (index, row)));
                }
            }
        }
        Ok(holders)
    }

    /// Gives the row that has this key, or locks the key. As in PostgreSQL, it waits for whoever is changing that row,
    /// and not for those who have only locked it.
    fn claim_key(self, layout: &Layout, key: &[u8]) -> Result<Option<StoredRow>> {
        let (transaction, tree) = (self.context.transaction(), layout.primary().tree);
        if !transaction.locker().lock_row(tree, key, RowLockMode::KeyWrite, Wait::Never)? {
            if !self.replaces {
                self.await_unwritten(tree, key)?;
                if let Some(row) = self.get(layout, key)? {
                    return Ok(Some(row));
                }
            }
            self.lock_key(tree, key, RowLockMode::KeyWrite)?;
        }
        let holder = self.get(layout, key)?;
        // A fixed snapshot would have to show two rows under this key.
        if holder.is_none()
            && !self.replaces
            && transaction.lags_behind(tree)
            && transaction.storage().view().get(tree, key)?.is_some()
        {
            bail!(SERIALIZATION_FAILURE, "could not serialize access due to concurrent delete");
        }
        Ok(holder)
    }

    /// Locks a value of a unique index, and gives the keys of the rows that have it once nobody is changing them.
    fn claim_value(self, layout: &Layout, index: &KeyLayout, value: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (transaction, tree) = (self.context.transaction(), layout.primary().tree);
        let mark = transaction.locker().mark();
        'again: loop {
            self.lock_key(index.tree, value, RowLockMode::KeyWrite)?;
            let keys = self.keys_with(index, value, &[], UNIQUE_HOLDERS_MAX)?;
            for key in keys.iter().filter(|_| !self.replaces && !index.is_deferrable) {
                if !transaction.locker().await_unwritten(tree, key, Wait::Never)? {
                    // The other may yet need the value, to give it up.
                    transaction.locker().release_to(mark);
                    self.await_unwritten(tree, key)?;
                    continue 'again;
                }
            }
            return Ok(keys);
        }
    }

    fn await_unwritten(self, tree: TreeId, key: &[u8]) -> Result<()> {
        let transaction = self.context.transaction();
        let wait = transaction.lock_wait();
        transaction.locker().await_unwritten(tree, key, wait).map(drop)
    }

    /// The keys, from the key `start` on, of up to `limit` rows that have this value in an index.
    pub fn keys_with(self, index: &KeyLayout, value: &[u8], start: &[u8], limit: usize) -> Result<Vec<Vec<u8>>> {
        let range = KeyRange { start: [value, start].concat(), end: KeyRange::after_prefix(value) };
        let view = self.latest();
        let mut scan =
            view.scan(index.tree, ScanOptions { range, expected_rows: Some(limit), ..ScanOptions::default() });
        let mut keys = Vec::new();
        while keys.len() < limit
            && let Some(chunk) = scan.next_chunk()?
        {
            let entries = chunk.keys();
            keys.extend(
                entries.iter().take(limit - keys.len()).map(|entry| index_entry::row_key(entry.bytes()).to_vec()),
            );
        }
        Ok(keys)
    }

    /// Replaces `old` by `new` in the table and its indexes. The caller has locked `old` and found no collision.
    pub fn write(self, layout: &Layout, old: Option<Keyed<'_>>, new: Option<(Keyed<'_>, Provenance)>) -> Result<()> {
        let transaction = self.context.transaction();
        let written_at = self.order_write(layout, old, new)?;
        if transaction.is_logged() {
            self.log(layout, old, new.map(|(new, _)| new.row), written_at)?;
        }
        let kept = old.zip(new).filter(|(old, (new, _))| old.key == new.key).map(|(old, (new, _))| (old.row, new.row));
        let tree = layout.primary().tree;
        if let Some(old) = old.filter(|_| kept.is_none()) {
            self.lock_key(tree, old.key, RowLockMode::KeyWrite)?;
        }
        let (mut entry, mut changes_unique) = (Vec::new(), false);
        for index in layout.indexes.iter().filter(|index| !kept.is_some_and(|(old, new)| index.is_unchanged(old, new)))
        {
            if index.is_inverted {
                self.replace_terms(index, old, new.map(|(new, _)| new))?;
                continue;
            }
            if let Some(old) = old.filter(|_| kept.is_some() && index.can_be_referenced(layout)) {
                self.lock_key(tree, old.key, RowLockMode::KeyWrite)?;
                changes_unique = true;
            }
            entry.clear();
            if let Some(old) = old.filter(|old| index.entry(|slot| old.row[slot], old.key, &mut entry)) {
                if index.must_be_unique(old.row) {
                    self.lock_key(index.tree, index_entry::split(&entry).0, RowLockMode::KeyWrite)?;
                }
                transaction.storage().delete(index.tree, &entry)?;
            }
            entry.clear();
            if new.is_some_and(|(new, _)| index.entry(|slot| new.row[slot], new.key, &mut entry)) {
                transaction.storage().put(index.tree, &entry, &[])?;
            }
        }

        let replaced_values = match old.zip(new) {
            Some((old, (new, provenance))) if provenance.edited => {
                as_sent::replaced_values(self, layout, old, new.row)?
            }
            _ => None,
        };
        if let Some(old) = old.filter(|_| kept.is_none()) {
            transaction.storage().delete(tree, old.key)?;
            if let Some((new, _)) = new {
                transaction.note_move(tree, old.key, Destination::Key(new.key))?;
            }
        } else if let Some(old) = old {
            if changes_unique || transaction.locker().holds_for_update(tree, old.key) {
                transaction.note_move(tree, old.key, Destination::Key(old.key))?;
            }
        } else if let Some((new, _)) = new
            && layout.primary().is_unique
            && transaction.storage().view().has_deleted(tree, new.key)?
        {
            transaction.note_move(tree, new.key, Destination::Gone)?;
        }
        if let Some((new, provenance)) = new {
            let mut cells: SmallVec<[(ColumnId, Datum<'_>); 24]> =
                layout.stored.iter().map(|column| column.id).zip(new.row.iter().copied()).collect();
            cells.extend(HIDDEN_COLUMNS.into_iter().zip(provenance.datums()));
            cells.extend(replaced_values.as_deref().map(|values| (as_sent::AS_SENT, Datum::Bytes(values))));
            transaction.storage().put(tree, new.key, &cells)?;
        }
        Ok(())
    }

    /// Call before the change is made: `old` may have come without its columns.
    fn log(
        self,
        layout: &Layout,
        old: Option<Keyed<'_>>,
        new: Option<&[Datum<'_>]>,
        written_at: Option<i64>,
    ) -> Result<()> {
        let stored = old
            .filter(|old| old.row.len() < layout.width())
            .map(|old| self.get(layout, old.key))
            .transpose()?
            .flatten();
        let read = stored.as_ref().map(|stored| stored.row.datums(&layout.stored)).transpose()?;
        self.context.log_change(&layout.relation, read.as_deref().or(old.map(|old| old.row)), new, written_at)
    }
}

/// A unique value has one holder, or briefly a few while a deferred constraint or a publisher's changes are under way.
const UNIQUE_HOLDERS_MAX: usize = 4;

fn granted(is_granted: bool) -> Result<()> {
    is_granted
        .then_some(())
        .ok_or_else(|| error!(LOCK_NOT_AVAILABLE, "another transaction holds a lock that is needed"))
}
