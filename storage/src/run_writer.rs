//! Cuts rows that come in key order into blocks, each as near a full page as it can be.

use std::ops::Range;
use std::sync::Arc;

use pgsub_types::Result;

use crate::block::{self, EncodedBlock};
use crate::cells::RowBuffer;
use crate::disk::{BlockStore, PAGE_BYTES_MAX};
use crate::read::{Chunk, ChunkBuilder, Merge};
use crate::run::{BlockHandle, BlockSummary, Home, Run};

const BLOCK_ROWS_MAX: usize = 16 << 10;
/// Bounds what decoding a block takes, however well it packs.
const BLOCK_STRING_BYTES_MAX: usize = 1 << 20;
/// Leaves room for the next block's rows to be a little longer than this one's.
const FULLNESS_AIM: f64 = 0.975;
const FULLNESS_MIN: f64 = 0.92;

const STEP_ROWS: usize = 4096;
const PENDING_BYTES_MAX: usize = 2 << 20;

pub(crate) struct RunWriter {
    store: Arc<BlockStore>,
    home: Home,
    blocks: Vec<Arc<BlockHandle>>,
    pending: RowBuffer,
    /// How many rows are expected to fill a block.
    block_rows: usize,
}

impl RunWriter {
    pub fn new(store: &Arc<BlockStore>) -> Self {
        Self::with_home(store, Home::Store(store.clone()))
    }

    pub fn with_home(store: &Arc<BlockStore>, home: Home) -> Self {
        RunWriter { store: store.clone(), home, blocks: Vec::new(), pending: RowBuffer::default(), block_rows: 512 }
    }

    pub fn last_key(&self) -> Option<&[u8]> {
        match self.pending.len() {
            0 => self.blocks.last().map(|block| block.last_key()),
            rows => Some(self.pending.keys.bytes(rows - 1)),
        }
    }

    /// Takes the given rows of `buffer`, in the given order.
    pub fn push_rows(&mut self, buffer: &RowBuffer, order: &[u32]) -> Result<()> {
        for rows in order.chunks(STEP_ROWS) {
            self.pending.extend_from(buffer, rows.iter().map(|&row| row as usize));
            self.cut_if_ample()?;
        }
        Ok(())
    }

    pub fn push_buffer(&mut self, buffer: RowBuffer) -> Result<()> {
        match self.pending.len() {
            0 => self.pending = buffer,
            _ => self.pending.extend_from(&buffer, 0..buffer.len()),
        }
        self.cut_if_ample()
    }

    fn push_chunk(&mut self, chunk: Option<Chunk>) -> Result<()> {
        chunk.map_or(Ok(()), |chunk| chunk.append_to(&mut self.pending))?;
        self.cut_if_ample()
    }

    /// Takes all that `merge` yields. A block that no other input overlaps is kept as it is, unread. `go_on` fails to
    /// give up.
    pub fn push_merge(&mut self, merge: &mut Merge, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        let mut builder = ChunkBuilder::default();
        loop {
            // A small block joins the rows before it, or each merge would leave more of them.
            let is_after_rows = builder.rows() + self.pending.len() > 0;
            let is_small = |block: &BlockSummary| {
                fullness(block.rows as usize, block.bytes as usize, block.string_bytes as usize) < 0.5
            };
            if let Some(block) = merge.take_block(|block| !(is_after_rows && is_small(block)))? {
                self.push_chunk(merge.finish_chunk(&mut builder))?;
                self.cut(true)?;
                go_on()?;
                let is_at_home = matches!((&block.home, &self.home), (Home::Store(_), Home::Store(_)));
                self.blocks.push(if is_at_home { block } else { block.copy_to(&self.home)? });
            } else if !merge.step(STEP_ROWS, &mut builder)? {
                return self.push_chunk(merge.finish_chunk(&mut builder));
            } else if builder.rows() >= STEP_ROWS || builder.is_heavy() {
                go_on()?;
                self.push_chunk(merge.finish_chunk(&mut builder))?;
            }
        }
    }

    /// `None` if there were no rows.
    pub fn finish(mut self) -> Result<Option<Arc<Run>>> {
        self.cut(true)?;
        match self.home {
            Home::Store(store) => Run::listed(&store, self.blocks),
            Home::Scratch(_) => Ok(Run::new(self.store.new_ids(1), self.blocks)),
        }
    }

    fn cut_if_ample(&mut self) -> Result<()> {
        let is_ample = self.pending.len() >= 4 * self.block_rows || self.pending.memory_bytes() >= PENDING_BYTES_MAX;
        if is_ample { self.cut(false) } else { Ok(()) }
    }

    /// Writes the pending rows that fill blocks and, if `is_last`, the rest.
    fn cut(&mut self, is_last: bool) -> Result<()> {
        let (mut start, end) = (0, self.pending.len());
        while start < end && (is_last || end - start >= self.block_rows || start == 0) {
            let Some((rows, encoded)) = self.fit(start..end, is_last) else { break };
            self.write(start..start + rows, encoded)?;
            start += rows;
        }
        if start > 0 {
            let written = std::mem::take(&mut self.pending);
            if start < end {
                self.pending.extend_from(&written, start..end);
            }
        }
        Ok(())
    }

    /// Finds by trial how many of the `available` rows fill a block. `None` if it is better to wait for more.
    fn fit(&mut self, available: Range<usize>, is_last: bool) -> Option<(usize, EncodedBlock)> {
        let mut was_too_full = false;
        loop {
            let count = self.block_rows.min(available.len());
            let rows = available.start..available.start + count;
            let string_bytes = self.pending.string_bytes(rows.clone());
            let encoded = (count == 1 || string_bytes <= BLOCK_STRING_BYTES_MAX)
                .then(|| block::encode(&self.pending, rows, false));
            let fullness = fullness(count, encoded.as_ref().map_or(0, |encoded| encoded.bytes.len()), string_bytes);
            let is_last_piece = is_last && count == available.len() && fullness <= 1.0;
            if !is_last_piece {
                self.block_rows = ((count as f64 * FULLNESS_AIM / fullness) as usize).max(1);
            }
            if fullness > 1.0 && count > 1 {
                was_too_full = true;
            } else if is_last_piece || was_too_full || fullness >= FULLNESS_MIN || self.block_rows <= count {
                return encoded.map(|encoded| (count, encoded));
            } else if count == available.len() {
                return None;
            }
        }
    }

    fn write(&mut self, rows: Range<usize>, mut encoded: EncodedBlock) -> Result<()> {
        if encoded.has_large_values {
            encoded = block::encode(&self.pending, rows.clone(), true);
        }
        let string_bytes = self.pending.string_bytes(rows.clone());
        let sizes = [rows.len(), encoded.tombstones, encoded.bytes.len(), encoded.annex.len(), string_bytes];
        let annex_pages = encoded.annex.chunks(PAGE_BYTES_MAX);
        let id = self.store.new_ids(1 + annex_pages.len() as u64);
        let [first_key, last_key] = [rows.start, rows.end - 1].map(|row| self.pending.keys.bytes(row));
        let summary = BlockSummary::new(id, sizes.map(|size| size as u32), first_key, last_key, &encoded.zones);
        // The handle comes first, so that a failure releases the pages already written.
        self.blocks.push(BlockHandle::new(summary, self.home.clone()));
        self.home.write(id, encoded.bytes)?;
        (id + 1..).zip(annex_pages).try_for_each(|(id, page)| self.home.write(id, page.to_vec()))
    }
}

/// One where the nearest of a block's limits is reached.
fn fullness(rows: usize, bytes: usize, string_bytes: usize) -> f64 {
    let shares = [(rows, BLOCK_ROWS_MAX), (bytes, PAGE_BYTES_MAX), (string_bytes, BLOCK_STRING_BYTES_MAX)];
    shares.into_iter().map(|(used, limit)| used as f64 / limit as f64).fold(0.0, f64::max)
}
