//! What a reader sees.

use std::any::Any;
use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;
use pgsub_types::{Batch, Result, bail};

use crate::cells::Cells;
use crate::demand::{Caching, Demand};
use crate::key::KeyRange;
use crate::read::{Chunk, ChunkBuilder, Column, Page, Row, Scan, ScanOptions, into_batch};
use crate::tree::{Layer, Layers, Tree, TreeId};
use crate::{ColumnMask, CommitSeq, ROW_BYTES_MAX};

/// What each snapshot carries for the layers above. It is `()` until a commit replaces it, and is not stored.
pub type Attachment = Arc<dyn Any + Send + Sync>;

/// A committed state.
#[derive(Clone)]
pub(crate) struct Version {
    pub seq: CommitSeq,
    pub trees: OrdMap<TreeId, Arc<Tree>>,
    pub meta: OrdMap<Arc<[u8]>, Arc<[u8]>>,
    pub attachment: Attachment,
}

/// A transaction's changes to one tree: layers to go on top of it, or in its place.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub is_cleared: bool,
    pub layers: Layers,
}

#[derive(Clone, Default)]
pub(crate) struct Writes {
    pub trees: OrdMap<TreeId, Draft>,
    pub meta: OrdMap<Arc<[u8]>, Option<Arc<[u8]>>>,
    pub attachment: Option<Attachment>,
    /// What the drafts' deltas cost.
    pub delta_bytes: usize,
}

/// A committed state, and perhaps one transaction's writes up to some moment. It never changes; cloning is cheap.
#[derive(Clone)]
pub struct View {
    pub(crate) version: Arc<Version>,
    pub(crate) writes: Option<Arc<Writes>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub rows: u64,
    pub bytes: u64,
}

impl View {
    /// The last commit that this view sees.
    pub fn seq(&self) -> CommitSeq {
        self.version.seq
    }

    /// The same state without the transaction's writes.
    pub fn committed(&self) -> View {
        View { version: self.version.clone(), writes: None }
    }

    pub fn attachment(&self) -> &Attachment {
        self.writes.as_ref().and_then(|writes| writes.attachment.as_ref()).unwrap_or(&self.version.attachment)
    }

    pub fn meta(&self, key: &[u8]) -> Option<Arc<[u8]>> {
        match self.writes.as_ref().and_then(|writes| writes.meta.get(key)) {
            Some(written) => written.clone(),
            None => self.version.meta.get(key).cloned(),
        }
    }

    /// In key order.
    pub fn meta_with_prefix(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Arc<[u8]>)> {
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let has_prefix = |key: &&Arc<[u8]>| key.starts_with(prefix);
        let mut keys: Vec<_> =
            self.version.meta.range::<_, [u8]>(from).map(|(key, _)| key).take_while(has_prefix).collect();
        if let Some(writes) = &self.writes {
            keys.extend(writes.meta.range::<_, [u8]>(from).map(|(key, _)| key).take_while(has_prefix));
            keys.sort();
            keys.dedup();
        }
        keys.into_iter().filter_map(|key| Some((key.to_vec(), self.meta(key)?))).collect()
    }

    /// Oldest first.
    #[inline]
    pub(crate) fn layers(&self, tree: TreeId) -> impl DoubleEndedIterator<Item = &Layer> + Clone {
        let draft = self.writes.as_ref().and_then(|writes| writes.trees.get(&tree));
        let committed = self.version.trees.get(&tree).filter(|_| !draft.is_some_and(|draft| draft.is_cleared));
        committed.map_or(&[][..], |tree| &tree.layers).iter().chain(draft.map_or(&[][..], |draft| &draft.layers))
    }

    pub fn get(&self, tree: TreeId, key: &[u8]) -> Result<Option<Row>> {
        self.get_expecting(tree, key, ColumnMask::ALL)
    }

    /// It brings just these columns into the cache. Asking the row for another takes a second read.
    pub fn get_expecting(&self, tree: TreeId, key: &[u8], columns: ColumnMask) -> Result<Option<Row>> {
        let demand = Demand { columns, caching: Caching::KeepWanted };
        Ok(find(self.layers(tree), key, &demand)?.map(|(page, row)| Row::new(page, row)))
    }

    /// What the transaction has written, oldest first.
    fn own_layers(&self, tree: TreeId) -> &[Layer] {
        let draft = self.writes.as_ref().and_then(|writes| writes.trees.get(&tree));
        draft.map_or(&[], |draft| &draft.layers)
    }

    /// Whether the row at this key is of the transaction's own writing.
    pub fn has_written(&self, tree: TreeId, key: &[u8]) -> Result<bool> {
        Ok(find(self.own_layers(tree).iter(), key, &Demand::keeping(ColumnMask::ALL))?.is_some())
    }

    /// Whether the last that the transaction did to this key was to delete it.
    pub fn has_deleted(&self, tree: TreeId, key: &[u8]) -> Result<bool> {
        let layers = self.own_layers(tree);
        let first = layers.iter().position(|layer| layer.counts().tombstones > 0).unwrap_or(layers.len());
        for layer in layers[first..].iter().rev() {
            if let Some((page, row)) = layer.find(key, &Demand::keeping(ColumnMask::ALL))? {
                return Ok(page.is_deleted(row));
            }
        }
        Ok(false)
    }

    /// The rows that have these keys. It stops taking keys once the chunk is heavy. `found` is told the position of
    /// each key that has a row. Sorted keys are faster. Only `columns` may be read.
    pub fn find_many(
        &self,
        tree: TreeId,
        keys: &mut dyn Iterator<Item = &[u8]>,
        columns: ColumnMask,
        found: &mut dyn FnMut(usize),
    ) -> Result<Chunk> {
        let (layers, demand, mut builder) = (self.layers(tree), Demand::keeping(columns), ChunkBuilder::default());
        for (position, key) in keys.enumerate() {
            if let Some((page, row)) = find(layers.clone(), key, &demand)? {
                found(position);
                builder.push_row(&page, row);
                if builder.is_heavy() {
                    break;
                }
            }
        }
        Ok(builder.finish())
    }

    /// As [`Self::find_many`], but for all the keys, and decoded.
    pub fn get_many(
        &self,
        tree: TreeId,
        keys: &mut dyn Iterator<Item = &[u8]>,
        columns: &[Column],
    ) -> Result<(Vec<u32>, Batch)> {
        let ids: Vec<_> = columns.iter().map(|column| column.id).collect();
        let (mut cells, mut found, mut keys) =
            (vec![Cells::default(); columns.len()], Vec::new(), (0..).zip(keys).peekable());
        while let Some(&(first, _)) = keys.peek() {
            let chunk = self.find_many(
                tree,
                &mut keys.by_ref().map(|(_, key)| key),
                ids.iter().copied().collect(),
                &mut |at| found.push(first + at as u32),
            )?;
            if found.len() == 1 && chunk.rows() == 1 && keys.peek().is_none() {
                return Ok((found, chunk.read(columns)?));
            }
            chunk.append_columns(&ids, &mut cells)?;
            if cells.iter().any(|cells| cells.data.len() > ROW_BYTES_MAX) {
                bail!(PROGRAM_LIMIT_EXCEEDED, "the rows fetched at once exceed {ROW_BYTES_MAX} bytes");
            }
        }
        let batch = into_batch(cells, columns, found.len());
        Ok((found, batch))
    }

    pub fn scan(&self, tree: TreeId, options: ScanOptions) -> Scan {
        let committed = self.version.trees.get(&tree).filter(|tree| tree.layers.len() > 1);
        Scan::new(self.layers(tree).cloned(), options, committed.map(|tree| tree.detours.clone()))
    }

    /// Cuts `range` into consecutive ranges of roughly `rows` rows each, for parallel scans.
    pub fn split(&self, tree: TreeId, range: &KeyRange, rows: u64) -> Vec<KeyRange> {
        let runs = self.layers(tree).filter_map(Layer::as_run);
        let mut starts: Vec<(&[u8], u32)> = runs
            .flat_map(|run| &run.blocks[run.blocks_in(range)])
            .map(|block| (block.first_key(), block.rows))
            .collect();
        starts.sort();
        let (mut ranges, mut start, mut rows_so_far) = (Vec::new(), range.start.as_slice(), 0);
        for (key, block_rows) in starts {
            if rows_so_far >= rows && key > start {
                ranges.push(KeyRange { start: start.to_vec(), end: Some(key.to_vec()) });
                (start, rows_so_far) = (key, 0);
            }
            rows_so_far += u64::from(block_rows);
        }
        ranges.push(KeyRange { start: start.to_vec(), end: range.end.clone() });
        ranges
    }

    /// Reads at most the blocks at the ends of the range. Zero rows means that the range is certainly empty.
    pub fn estimate(&self, tree: TreeId, range: &KeyRange) -> Estimate {
        /// Of a row in memory, for want of a better figure.
        const DELTA_ROW_BYTES: u64 = 64;
        let (mut rows, mut bytes, mut has_entries) = (0.0, 0.0, false);
        for (depth, layer) in self.layers(tree).enumerate() {
            let counts = layer.counts();
            let (entries, layer_bytes) = match layer {
                Layer::Delta(delta) => (delta.estimate_entries(range), counts.entries * DELTA_ROW_BYTES),
                Layer::Run(run) => (run.entries_in(range), run.bytes),
            };
            let share = entries as f64 / counts.entries.max(1) as f64;
            let hidden = if depth == 0 { 0 } else { counts.tombstones };
            rows += share * ((counts.entries - counts.tombstones) as f64 - hidden as f64);
            bytes += share * layer_bytes as f64;
            has_entries |= entries > 0;
        }
        Estimate { rows: (rows.round() as u64).max(has_entries.into()), bytes: bytes as u64 }
    }

    /// The last commit that wrote to the tree; equal in two views if none did between them.
    pub fn last_change(&self, tree: TreeId) -> CommitSeq {
        self.version.trees.get(&tree).map(|tree| tree.last_change).unwrap_or_default()
    }
}

#[inline]
fn find<'a>(
    layers: impl DoubleEndedIterator<Item = &'a Layer>,
    key: &[u8],
    demand: &Demand,
) -> Result<Option<(Page, usize)>> {
    for layer in layers.rev() {
        if let Some((page, row)) = layer.find(key, demand)? {
            return Ok((!page.is_deleted(row)).then_some((page, row)));
        }
    }
    Ok(None)
}
