//! An ordered scan of a tree.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pgsub_types::{BATCH_ROWS, Error, Result};

use super::{Chunk, ChunkBuilder, Merge};
use crate::block::zones::ColumnBounds;
use crate::key::KeyRange;
use crate::tree::Layer;
use crate::{ColumnMask, Footprint};

#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    pub range: KeyRange,
    pub backward: bool,
    /// Lets the scan skip blocks. Rows outside the bounds may still come, so the caller filters.
    pub bounds: Vec<ColumnBounds>,
    /// The size of the first chunk, if few rows are likely to be read. Later chunks grow.
    pub expected_rows: Option<usize>,
    /// No others may be read.
    pub columns: ColumnMask,
    /// For a scan that may be long.
    pub footprint: Option<Footprint>,
}

/// Owned and `Send`. After an error it gives only that error.
pub struct Scan {
    merge: Result<Merge, Error>,
    builder: ChunkBuilder,
    chunk_rows: usize,
    detours: Option<Arc<AtomicU64>>,
}

impl Scan {
    pub(crate) fn new(
        layers: impl Iterator<Item = Layer>,
        options: ScanOptions,
        detours: Option<Arc<AtomicU64>>,
    ) -> Scan {
        let chunk_rows = options.expected_rows.unwrap_or(BATCH_ROWS).clamp(1, BATCH_ROWS);
        let detours = detours.filter(|_| !options.backward);
        Scan { merge: Merge::for_scan(layers, options), builder: ChunkBuilder::default(), chunk_rows, detours }
    }

    /// Never an empty chunk.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.fill().inspect_err(|error| self.merge = Err(error.clone()))
    }

    fn fill(&mut self) -> Result<Option<Chunk>> {
        let merge = self.merge.as_mut().map_err(|error| error.clone())?;
        // A full-sized chunk ends with a block where it can, since a whole block decodes fastest.
        let (enough, most) = match self.chunk_rows {
            BATCH_ROWS => (BATCH_ROWS * 3 / 4, BATCH_ROWS * 3 / 2),
            rows => (rows, rows),
        };
        let builder = &mut self.builder;
        while builder.rows() < enough && !builder.is_heavy() && merge.step(most - builder.rows(), builder)? {}
        self.chunk_rows = (self.chunk_rows * 4).min(BATCH_ROWS);
        if let Some(detours) = self.detours.as_ref().filter(|_| builder.detours() > 0) {
            detours.fetch_add(builder.detours() as u64, Ordering::Relaxed);
        }
        Ok(merge.finish_chunk(builder))
    }
}
