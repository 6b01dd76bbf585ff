//! Bulk load: an external sort whose pieces are runs.
//!
//! Rows that arrive in order go straight into stored blocks. Others gather until their share of memory is used, and
//! are sorted into a scratch run. The final merge passes on unread every block that no other overlaps, so streams over
//! disjoint ranges are encoded only once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use pgsub_types::{Batch, Datum, Interrupt, Result};

use crate::cells::{Cells, RowBuffer};
use crate::commit::Core;
use crate::disk::Scratch;
use crate::key::{common_prefix_len, head};
use crate::read::{Merge, Scan, ScanOptions, Tombstones};
use crate::run::{Home, Run};
use crate::run_writer::RunWriter;
use crate::transaction::check_row_bytes;
use crate::tree::Layer;
use crate::{ColumnId, ROW_BYTES_MAX};

/// Rows are written once this much of them has come in order. A sort, too, takes at least so much at a time.
const PIECE_BYTES_MIN: usize = 256 << 10;

/// What sorting takes for each row, beside the row.
const SORT_ENTRY_BYTES: usize = 20;

/// The memory of all the store's loads.
#[derive(Default)]
pub(crate) struct SortMemory {
    used_bytes: AtomicUsize,
    /// Streams that hold rows.
    users: AtomicUsize,
}

/// Sorts rows that come in any order, within the memory budget. `Sync`: each thread takes its own stream.
pub struct Loader(Arc<Load>);

struct Load {
    core: Arc<Core>,
    memory: Arc<SortMemory>,
    columns: Vec<ColumnId>,
    interrupt: Interrupt,
    scratch: Home,
    pieces: Mutex<Vec<Layer>>,
    duplicate: Mutex<Option<Vec<u8>>>,
}

impl Load {
    fn go_on(&self) -> Result<()> {
        self.interrupt.check().and_then(|()| self.core.check_open())
    }

    fn add_piece(&self, writer: RunWriter) -> Result<()> {
        let run = writer.finish()?;
        self.pieces.lock().extend(run.map(Layer::Run));
        Ok(())
    }
}

impl Loader {
    pub(crate) fn new(core: Arc<Core>, memory: Arc<SortMemory>, columns: &[ColumnId], interrupt: &Interrupt) -> Self {
        Loader(Arc::new(Load {
            scratch: Home::Scratch(Arc::new(Scratch::new(core.blocks.directory.clone()))),
            core,
            memory,
            columns: columns.to_vec(),
            interrupt: interrupt.clone(),
            pieces: Mutex::default(),
            duplicate: Mutex::default(),
        }))
    }

    pub fn stream(&self) -> LoadStream {
        LoadStream {
            load: self.0.clone(),
            buffer: RowBuffer::default(),
            is_sorted: true,
            charged_bytes: 0,
            ordered: None,
        }
    }

    /// Call once every stream has finished.
    pub fn finish(self) -> Result<Loaded> {
        let load = &self.0;
        let mut merge = Merge::for_rewrite(&std::mem::take(&mut *load.pieces.lock()), Tombstones::Keep)?;
        let mut writer = RunWriter::new(&load.core.blocks);
        writer.push_merge(&mut merge, &|| load.go_on())?;
        Ok(Loaded { run: writer.finish()?, duplicate: load.duplicate.lock().take().or(merge.duplicate) })
    }
}

/// Owned and `Send`.
pub struct LoadStream {
    load: Arc<Load>,
    buffer: RowBuffer,
    /// Whether the buffer's keys ascend strictly.
    is_sorted: bool,
    charged_bytes: usize,
    /// The run that takes rows for as long as they come in order.
    ordered: Option<RunWriter>,
}

impl LoadStream {
    /// One key for each row of `rows`, whose columns are the loader's.
    pub fn push(&mut self, keys: &mut dyn Iterator<Item = &[u8]>, rows: &Batch) -> Result<()> {
        assert_eq!(rows.columns.len(), self.load.columns.len());
        self.load.go_on()?;
        if rows.memory_bytes() > ROW_BYTES_MAX {
            check_batch(rows)?;
        }
        for (&id, vector) in self.load.columns.iter().zip(&rows.columns) {
            self.buffer.column_mut(id).extend_from_vector(vector);
        }
        let (start, buffered) = (self.buffer.len(), &mut self.buffer.keys);
        keys.for_each(|key| buffered.push_key(key, false));
        assert_eq!(buffered.len(), start + rows.rows, "one key for each row");
        self.is_sorted =
            self.is_sorted && (start.max(1)..buffered.len()).all(|row| buffered.bytes(row - 1) < buffered.bytes(row));

        let bytes = self.buffer.memory_bytes() + self.buffer.len() * SORT_ENTRY_BYTES;
        self.charge(bytes);
        let (memory, limit) = (&self.load.memory, self.load.core.budget.sort_bytes);
        let has_its_share = bytes * memory.users.load(Ordering::Relaxed) >= limit;
        let is_full = bytes >= limit / 2 || has_its_share && memory.used_bytes.load(Ordering::Relaxed) >= limit;
        if bytes >= PIECE_BYTES_MIN && (self.is_sorted || is_full) { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.ordered.take().map_or(Ok(()), |writer| self.load.add_piece(writer))
    }

    fn charge(&mut self, bytes: usize) {
        let (memory, before) = (&self.load.memory, std::mem::replace(&mut self.charged_bytes, bytes));
        memory.used_bytes.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed);
        memory.users.fetch_add(usize::from(bytes > 0).wrapping_sub(usize::from(before > 0)), Ordering::Relaxed);
    }

    fn flush(&mut self) -> Result<()> {
        let (load, buffer) = (&self.load, std::mem::take(&mut self.buffer));
        if buffer.len() == 0 {
            return Ok(());
        }
        if self.is_sorted {
            if let Some(ended) = self.ordered.take_if(|writer| writer.last_key() >= Some(buffer.keys.bytes(0))) {
                load.add_piece(ended)?;
            }
            self.ordered.get_or_insert_with(|| RunWriter::new(&load.core.blocks)).push_buffer(buffer)?;
        } else {
            let (order, duplicate) = sort(&buffer.keys);
            if let Some(row) = duplicate {
                load.duplicate.lock().get_or_insert_with(|| buffer.keys.bytes(row).to_vec());
            }
            let mut writer = RunWriter::with_home(&load.core.blocks, load.scratch.clone());
            writer.push_rows(&buffer, &order)?;
            load.add_piece(writer)?;
        }
        self.is_sorted = true;
        self.charge(0);
        Ok(())
    }
}

impl Drop for LoadStream {
    fn drop(&mut self) {
        self.charge(0);
    }
}

/// A batch is buffered whole, so it is held to the limit of a row.
fn check_batch(rows: &Batch) -> Result<()> {
    let length = |datum| if let Datum::Bytes(bytes) = datum { bytes.len() } else { 0 };
    check_row_bytes(rows.columns.iter().flat_map(|column| column.iter()).map(length).sum())
}

/// The rows in key order, one for each key; and a row whose key came twice.
fn sort(keys: &Cells) -> (Vec<u32>, Option<usize>) {
    const ROW_BITS: u32 = u32::BITS;
    let key = |entry: u128| keys.bytes(entry as u32 as usize);
    let first = keys.bytes(0);
    let shared = (1..keys.len()).fold(first.len(), |shared, row| common_prefix_len(&first[..shared], keys.bytes(row)));
    // Twelve bytes of each key and its row make one number, and only ties need the keys themselves.
    let entry = |row: usize| head(&keys.bytes(row)[shared..]) >> ROW_BITS << ROW_BITS | row as u128;
    let mut entries: Vec<u128> = (0..keys.len()).map(entry).collect();
    entries.sort_unstable();

    let (mut order, mut duplicate) = (Vec::with_capacity(entries.len()), None);
    for ties in entries.chunk_by_mut(|a, b| a >> ROW_BITS == b >> ROW_BITS) {
        if let [only] = ties {
            order.push(*only as u32);
            continue;
        }
        ties.sort_by(|&a, &b| key(a).cmp(key(b)));
        for equal in ties.chunk_by(|&a, &b| key(a) == key(b)) {
            order.push(equal[0] as u32);
            duplicate = duplicate.or(equal.get(1).map(|&entry| entry as u32 as usize));
        }
    }
    (order, duplicate)
}

/// Sorted rows that no tree holds yet. Dropping them frees their space.
#[derive(Clone)]
pub struct Loaded {
    pub(crate) run: Option<Arc<Run>>,
    duplicate: Option<Vec<u8>>,
}

impl Loaded {
    pub fn rows(&self) -> u64 {
        self.run.as_ref().map_or(0, |run| run.counts.entries)
    }

    /// A key that was pushed more than once, if any was. One row of each such key is kept.
    pub fn duplicate(&self) -> Option<&[u8]> {
        self.duplicate.as_deref()
    }

    pub fn scan(&self, options: ScanOptions) -> Scan {
        Scan::new(self.run.iter().cloned().map(Layer::Run), options, None)
    }
}
