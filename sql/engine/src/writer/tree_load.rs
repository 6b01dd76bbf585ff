//! Loading many full rows at once into a table's trees, sorted and packed apart from any transaction.

use std::ops::Range;
use std::sync::Arc;

use pgsub_storage::{ColumnId, KeyRange, LoadStream, Loaded, Loader, ScanOptions};
use pgsub_types::{BATCH_ROWS, Batch, Datum, Error, Result, Vector};

use super::change::Access;
use super::layout::{KeyLayout, Layout};
use super::stored_row::HIDDEN_COLUMNS;
use super::{inverted, row_numbers, violation};
use crate::{Context, index_entry};

/// Each stream takes row numbers in blocks so large that its keys do not interleave with another's.
const ROW_NUMBER_BLOCK: u32 = 1 << 26;

pub(super) struct TreeLoad {
    layout: Arc<Layout>,
    rows: Loader,
    indexes: Vec<Loader>,
}

pub(super) struct TreeStream {
    layout: Arc<Layout>,
    rows: LoadStream,
    indexes: Vec<LoadStream>,
    row_numbers: Range<i64>,
}

pub(super) struct LoadedTrees {
    pub layout: Arc<Layout>,
    rows: Loaded,
    indexes: Vec<Loaded>,
}

/// The keys of a batch, one after another.
#[derive(Default)]
struct Keys {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Keys {
    /// Keeps what `encode` appends if it returns true.
    #[inline]
    fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> bool) {
        let start = self.bytes.len();
        if encode(&mut self.bytes) {
            self.spans.push(start..self.bytes.len());
        }
    }

    fn push_to(self, index: &mut LoadStream) -> Result<()> {
        index.push(&mut self.iter(), &Batch::new(Vec::new(), self.spans.len()))
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }
}

/// Pushes the index's entries for full rows with these keys.
pub(super) fn push_entries<'a>(
    stream: &mut LoadStream,
    index: &KeyLayout,
    rows: &Batch,
    keys: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    let mut entries = Keys::default();
    for (row, key) in keys.enumerate() {
        let slot = |slot: usize| rows.columns[slot].get(row);
        if !index.is_inverted {
            entries.push(|out| index.entry(slot, key, out));
            continue;
        }
        for term in index.terms(slot) {
            entries.push(|out| {
                inverted::entry(term, key, out);
                true
            });
        }
        if entries.spans.len() >= BATCH_ROWS {
            std::mem::take(&mut entries).push_to(stream)?;
        }
    }
    entries.push_to(stream)
}

/// The key of a row for whose unique value `is_taken` holds. It is asked in order, and given the value before too.
pub(super) fn find_taken(
    index: &KeyLayout,
    entries: &Loaded,
    is_taken: &mut impl FnMut(&[u8], Option<&[u8]>) -> Result<bool>,
) -> Result<Option<Vec<u8>>> {
    let mut scan = entries.scan(ScanOptions::default());
    let mut previous: Option<Vec<u8>> = None;
    while let Some(chunk) = scan.next_chunk()? {
        let entries = chunk.keys();
        let unique = entries
            .iter()
            .map(Datum::bytes)
            .filter(|entry| !(index.nulls_are_distinct && index_entry::has_null(entry)));
        for (value, key) in unique.map(index_entry::split) {
            if is_taken(value, previous.as_deref())? {
                return Ok(Some(key.to_vec()));
            }
            value.clone_into(previous.get_or_insert_default());
        }
    }
    Ok(None)
}

pub(super) fn find_duplicate(index: &KeyLayout, entries: &Loaded) -> Result<Option<Vec<u8>>> {
    find_taken(index, entries, &mut |value, previous| Ok(previous == Some(value)))
}

/// Makes the error for a full row whose value in an index is not unique.
pub(super) type Complaint = fn(&Context, &Layout, &KeyLayout, &[Datum<'_>]) -> Error;

impl TreeLoad {
    pub fn new(context: &Context, layout: Arc<Layout>) -> TreeLoad {
        TreeLoad::with_hidden(context, layout, &HIDDEN_COLUMNS)
    }

    pub fn with_hidden(context: &Context, layout: Arc<Layout>, hidden: &[ColumnId]) -> TreeLoad {
        let loader = |columns: &[u32]| context.engine().store().loader(columns, context.interrupt());
        let columns: Vec<_> = layout.stored.iter().map(|column| column.id).chain(hidden.iter().copied()).collect();
        TreeLoad { rows: loader(&columns), indexes: layout.indexes.iter().map(|_| loader(&[])).collect(), layout }
    }

    pub fn stream(&self) -> TreeStream {
        let indexes = self.indexes.iter().map(Loader::stream).collect();
        TreeStream { layout: self.layout.clone(), rows: self.rows.stream(), indexes, row_numbers: 0..0 }
    }

    /// Sorts the trees side by side. The row key is always checked for duplicates; unique indexes, if asked.
    pub fn finish(self, context: &Context, checks_indexes: bool, complain: Complaint) -> Result<LoadedTrees> {
        let (rows, indexes) = rayon::join(
            || self.rows.finish(),
            || self.indexes.into_iter().map(Loader::finish).collect::<Result<Vec<_>>>(),
        );
        let loaded = LoadedTrees { layout: self.layout, rows: rows?, indexes: indexes? };
        if let Some(key) = loaded.rows.duplicate() {
            return loaded.refuse(context, loaded.layout.primary(), key, complain);
        }
        for (index, entries) in loaded.unique_indexes().filter(|_| checks_indexes) {
            if let Some(key) = find_duplicate(index, entries)? {
                return loaded.refuse(context, index, &key, complain);
            }
        }
        Ok(loaded)
    }
}

impl TreeStream {
    /// `hidden` has the columns of [`super::Provenance`], or those given to [`TreeLoad::with_hidden`].
    pub fn push(&mut self, context: &Context, rows: &Batch, hidden: &[Arc<Vector>]) -> Result<()> {
        let primary = self.layout.primary();
        if !primary.is_unique && self.row_numbers.end - self.row_numbers.start < rows.rows as i64 {
            let engine = context.engine();
            self.row_numbers =
                engine.writers.row_numbers.take(engine.store(), ROW_NUMBER_BLOCK.max(rows.rows as u32))?;
        }
        let mut keys = Keys::default();
        for row in 0..rows.rows {
            keys.push(|out| match self.row_numbers.next() {
                Some(number) => {
                    row_numbers::encode(number, out);
                    true
                }
                None => primary.encode(|slot| rows.columns[slot].get(row), out),
            });
        }
        for (index, stream) in self.layout.indexes.iter().zip(&mut self.indexes) {
            push_entries(stream, index, rows, keys.iter())?;
        }
        let columns = [&rows.columns[..self.layout.width()], hidden].concat();
        self.rows.push(&mut keys.iter(), &Batch::new(columns, rows.rows))
    }

    pub fn finish(self) -> Result<()> {
        self.rows.finish()?;
        self.indexes.into_iter().try_for_each(LoadStream::finish)
    }
}

impl LoadedTrees {
    pub fn rows(&self) -> u64 {
        self.rows.rows()
    }

    pub fn read(&self, positions: &[usize], visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        let columns: Vec<_> = positions.iter().map(|&position| self.layout.stored[position].clone()).collect();
        let mut scan = self.rows.scan(ScanOptions::default());
        while let Some(chunk) = scan.next_chunk()? {
            visit(&chunk.read(&columns)?)?;
        }
        Ok(())
    }

    /// Fails if a row already in the table has the row key or a unique value of a loaded one.
    pub fn check_against_table(&self, access: Access<'_>) -> Result<()> {
        let (primary, latest) = (self.layout.primary(), access.latest());
        if latest.estimate(primary.tree, &KeyRange::all()).rows == 0 {
            return Ok(());
        }
        let mut scan = self.rows.scan(ScanOptions::default());
        while primary.is_unique
            && let Some(chunk) = scan.next_chunk()?
        {
            let keys = chunk.keys();
            if let Some(row) = latest.get_many(primary.tree, &mut keys.iter().map(|key| key.bytes()), &[])?.0.first() {
                return self.refuse(access.context, primary, keys.get(*row as usize).bytes(), violation::unique);
            }
        }
        for (index, entries) in self.unique_indexes() {
            if let Some(key) =
                find_taken(index, entries, &mut |value, _| Ok(!access.keys_with(index, value, &[], 1)?.is_empty()))?
            {
                return self.refuse(access.context, index, &key, violation::unique);
            }
        }
        Ok(())
    }

    /// Tells subscribers of the rows, as inserts.
    pub fn log(&self, context: &Context) -> Result<()> {
        if !context.is_logged(&self.layout.relation)? {
            return Ok(());
        }
        let mut scan = self.rows.scan(ScanOptions::default());
        while let Some(chunk) = scan.next_chunk()? {
            context.interrupt().check()?;
            let rows = chunk.read(&self.layout.stored)?;
            for row in 0..rows.rows {
                context.log_change(&self.layout.relation, None, Some(&rows.row(row).collect::<Vec<_>>()), None)?;
            }
        }
        Ok(())
    }

    pub fn install(&self, context: &Context) -> Result<()> {
        let mut storage = context.transaction().storage();
        storage.install(self.layout.primary().tree, self.rows.clone())?;
        self.layout
            .indexes
            .iter()
            .zip(&self.indexes)
            .try_for_each(|(index, entries)| storage.install(index.tree, entries.clone()))
    }

    fn unique_indexes(&self) -> impl Iterator<Item = (&KeyLayout, &Loaded)> {
        self.layout.indexes.iter().zip(&self.indexes).filter(|(index, _)| index.is_unique)
    }

    fn refuse<T>(&self, context: &Context, index: &KeyLayout, key: &[u8], complain: Complaint) -> Result<T> {
        let options = ScanOptions { range: KeyRange::prefix(key), ..ScanOptions::default() };
        let chunk = self.rows.scan(options).next_chunk()?.ok_or_else(|| Error::internal("a loaded row is gone"))?;
        let mut rows = chunk.read(&self.layout.stored)?;
        self.layout.fill(context, &mut rows, None)?;
        Err(complain(context, &self.layout, index, &rows.row(0).collect::<Vec<_>>()))
    }
}
