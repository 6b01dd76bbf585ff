//! Finding the row that a replicated update or delete means: by row key, by an index that tells rows apart well
//! enough, or else by a hidden index on a hash of the identity's columns, which is built when first needed.

use foldhash::HashMap;
use pgsub_catalog::{Edit, Index, IndexStorage, Relation};
use pgsub_storage::{ColumnMask, KeyRange, LockMode, RowLockMode};
use pgsub_types::{Datum, Oid, Result};

use super::as_sent::{self, EditedRows};
use super::change::Access;
use super::layout::{self, KeyLayout, Layout, tree_id};
use super::rebuild::build_index;
use super::stored_row::StoredRow;
use crate::Context;

/// Enough to pass over a row of another source or a hash collision, in the usual case, in one read.
const CANDIDATES_PER_READ: usize = 4;

/// An index that names more wrong rows than this for one change is given up for the hash.
const WRONG_CANDIDATES_MAX: usize = 8;

/// Past this, the places reached among identical rows are forgotten.
const TWIN_MARKS_MAX: usize = 1 << 16;

pub(super) struct Finder {
    /// The position among the layout's indexes; `None` for the row key.
    index: Option<usize>,
    /// Where the identity's columns are in the table.
    identity: Vec<usize>,
    /// Of several identical rows, one that this subscription brought is meant.
    subscription: Oid,
    /// What will be read of a row that is found by its row key.
    expected: ColumnMask,
    /// For each value that several rows share, where the last one was found. Without it, each of a million identical
    /// rows would be looked for behind all those already deleted.
    twin_marks: HashMap<Vec<u8>, TwinMark>,
    /// Looked for once a row is not found by its values.
    edited: Option<EditedRows>,
}

struct TwinMark {
    key: Vec<u8>,
    among: Among,
}

#[derive(Clone, Copy, PartialEq)]
enum Among {
    OwnRows,
    AllRows,
}

pub(super) enum Search {
    Done(Option<StoredRow>),
    NeedsHashIndex,
}

impl Finder {
    /// `None` until [`add_hash_index`] has been called, if no index will do.
    pub fn new(layout: &Layout, identity: Vec<usize>, subscription: Oid, expected: ColumnMask) -> Option<Finder> {
        let is_covered = |key: &KeyLayout| {
            key.predicate.is_none() && !key.is_inverted && key.parts.iter().all(|part| identity.contains(&part.slot))
        };
        let identifies = |key: &KeyLayout| is_covered(key) && identifies(layout, key);
        let index = match identifies(layout.primary()) {
            true => None,
            false => {
                let unique = layout.indexes.iter().position(identifies);
                let covered = layout.indexes.iter().enumerate().filter(|(_, index)| is_covered(index));
                let best =
                    covered.max_by_key(|(_, index)| (index.is_hash, index.parts.len())).map(|(position, _)| position);
                Some(unique.or(best)?)
            }
        };
        Some(Finder { index, identity, subscription, expected, twin_marks: HashMap::default(), edited: None })
    }

    /// Locks and returns the row. `wanted` has the table's shape; only the identity's columns are read.
    pub fn find(&mut self, access: Access<'_>, layout: &Layout, wanted: &[Datum<'_>]) -> Result<Search> {
        let expected = if self.index.is_none() { self.expected } else { ColumnMask::ALL };
        let lock_and_get = |key: &[u8]| {
            access.lock_key(layout.primary().tree, key, RowLockMode::Write)?;
            access.get_expecting(layout, key, expected)
        };
        let index = self.index.map(|index| &layout.indexes[index]);
        let mut value = Vec::with_capacity(32);
        index.unwrap_or(layout.primary()).encode(|slot| wanted[slot], &mut value);
        let Some(index) = index else { return lock_and_get(&value).map(Search::Done) };

        // Among rows that only the publisher keeps unique, every column of the identity must match.
        let is_by_value = !identifies(layout, index) || index.is_deferrable;
        let has_identity = |row: &[Datum<'_>]| self.identity.iter().all(|&at| row[at] == wanted[at]);
        let is_wanted_among = |found: &StoredRow, among: Among| -> Result<bool> {
            let row = found.row.datums(&layout.stored)?;
            if !is_by_value {
                let mut held = Vec::new();
                return Ok(index.encode(|slot| row[slot], &mut held) && held == value);
            }
            Ok(has_identity(&row) && (among == Among::AllRows || found.provenance()?.source == Some(self.subscription)))
        };
        let mark = self.twin_marks.remove(&value);
        let prefers_own = is_by_value && mark.as_ref().is_none_or(|mark| mark.among == Among::OwnRows);
        let from_start = prefers_own.then_some(Among::OwnRows).into_iter().chain([Among::AllRows]);
        let passes = mark.into_iter().chain(from_start.map(|among| TwinMark { key: Vec::new(), among }));
        for TwinMark { key: mut start, among } in passes {
            let (is_wanted, mut wrong) = (|found: &StoredRow| is_wanted_among(found, among), 0);
            loop {
                let keys = access.keys_with(index, &value, &start, CANDIDATES_PER_READ)?;
                for key in &keys {
                    // A row that is not the one must not be locked, since a local writer may hold it.
                    let is_likely = !is_by_value
                        || keys.len() == 1
                        || access.get(layout, key)?.map_or(Ok(false), |row| is_wanted(&row))?;
                    let found = if is_likely { lock_and_get(key)? } else { None };
                    let Some(found) = found
                        .map(|row| is_wanted(&row).map(|is_wanted| is_wanted.then_some(row)))
                        .transpose()?
                        .flatten()
                    else {
                        wrong += 1;
                        if wrong > WRONG_CANDIDATES_MAX && !index.is_hash && !identifies(layout, index) {
                            return Ok(Search::NeedsHashIndex);
                        }
                        continue;
                    };
                    if self.twin_marks.len() >= TWIN_MARKS_MAX {
                        self.twin_marks.clear();
                    }
                    if keys.len() > 1 {
                        self.twin_marks.insert(value, TwinMark { key: key.clone(), among });
                    }
                    return Ok(Search::Done(Some(found)));
                }
                let Some(last) = keys.get(CANDIDATES_PER_READ - 1) else { break };
                let Some(next) = KeyRange::after_prefix(last) else { break };
                start = next;
            }
        }
        let edited = match &mut self.edited {
            _ if !is_by_value => return Ok(Search::Done(None)),
            Some(edited) => edited,
            none => none.insert(as_sent::edited_rows(access, layout, index)?),
        };
        for key in edited.get(&value).into_iter().flatten() {
            if let Some(found) = lock_and_get(key)?
                && has_identity(&as_sent::values(&found, layout)?)
            {
                return Ok(Search::Done(Some(found)));
            }
        }
        Ok(Search::Done(None))
    }
}

/// Whether no two rows have the same key in it. Its parts must be columns.
fn identifies(layout: &Layout, key: &KeyLayout) -> bool {
    key.is_unique && key.parts.iter().all(|part| layout.relation.columns[part.slot].not_null)
}

/// Builds the hidden index that `draft`, another transaction's definition of a table, has.
pub fn build_hash_index_of(context: &Context, draft: &Relation) -> Result<()> {
    let Some(index) = draft.indexes.iter().find(|index| index.row_hash) else { return Ok(()) };
    let access = Access::waiting(context);
    access.lock_table(draft.oid, LockMode::ShareRowExclusive)?;
    let layout = Layout::of(context, draft.oid)?;
    let identity = index.include.iter().map(|id| layout::position(&layout.relation, *id));
    add_hash_index(access, &layout, &identity.collect::<Result<Vec<_>>>()?)
}

/// Builds the hidden index on the columns at `identity`, in place of any earlier one.
pub(super) fn add_hash_index(access: Access<'_>, layout: &Layout, identity: &[usize]) -> Result<()> {
    access.lock_table(layout.oid(), LockMode::ShareRowExclusive)?;
    let transaction = access.context.transaction();
    let mut table = Relation::clone(&*layout::relation(access.context, layout.oid())?);
    let mut include: Vec<_> = identity.iter().map(|&position| layout.relation.columns[position].id).collect();
    for earlier in table.indexes.extract_if(.., |index| index.row_hash) {
        earlier.tree().into_iter().for_each(|tree| transaction.storage().clear(tree_id(tree)));
        // Two subscriptions with different columns then share one index instead of replacing each other's.
        if include.iter().any(|id| earlier.include.contains(id)) {
            include.retain(|id| earlier.include.contains(id));
        }
    }
    let catalog = transaction.catalog();
    let (oid, storage) = (catalog.new_oid(), IndexStorage::Tree(catalog.new_oid()));
    let index =
        Index { oid, name: format!("pgsub_row_hash_{oid}"), storage, include, row_hash: true, ..Index::default() };
    build_index(access.context, &table, &index)?;
    table.indexes.push(index);
    transaction.edit_catalog(Edit::put(table))
}
