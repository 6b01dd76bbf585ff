//! How much of a block a read keeps in the cache.
//!
//! Of a run that is too large for the cache only the columns in use are kept, so that a query over a few narrow
//! columns of a large table still runs from memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::block::{Block, ColumnMask, StoredBlock};

/// Counts what the scans of one pass over a table keep in the cache. Once that is most of it they add no more, since
/// the start of a long pass would otherwise be pushed out by its end, and nothing be left for the next.
#[derive(Clone, Debug, Default)]
pub struct Footprint(Arc<AtomicU64>);

#[derive(Clone)]
pub(crate) enum Caching {
    Keep,
    /// No more columns than are asked for, even of a run that would fit whole.
    KeepWanted,
    Within(Footprint),
    /// For a block that is about to be replaced.
    Bypass,
}

#[derive(Clone)]
pub(crate) struct Demand {
    pub columns: ColumnMask,
    pub caching: Caching,
}

fn most_of(cache_bytes: u64) -> u64 {
    cache_bytes / 4 * 3
}

impl Demand {
    pub fn keeping(columns: ColumnMask) -> Demand {
        Demand { columns, caching: Caching::Keep }
    }

    /// The columns to take from a block, of which the cache has those in `held`.
    pub fn choose(&self, block: &StoredBlock<'_>, held: ColumnMask, run_bytes: u64, cache_bytes: u64) -> ColumnMask {
        if run_bytes <= most_of(cache_bytes) && !matches!(self.caching, Caching::KeepWanted) {
            return ColumnMask::ALL;
        }
        let share = |columns| block.bytes_with(columns) as f64 / block.bytes_with(ColumnMask::ALL) as f64;
        let both = self.columns.with(held);
        if share(both) * run_bytes as f64 <= cache_bytes as f64 / 2.0 {
            both
        } else if share(self.columns) < 0.75 {
            self.columns
        } else {
            ColumnMask::ALL
        }
    }

    /// Notes the use of a block, and says whether it belongs in the cache.
    #[inline]
    pub fn keeps(&self, block: &Block, cache_bytes: u64) -> bool {
        match &self.caching {
            Caching::Keep | Caching::KeepWanted => true,
            Caching::Within(Footprint(used)) => {
                used.fetch_add(block.memory_bytes_with(self.columns) as u64, Ordering::Relaxed) < most_of(cache_bytes)
            }
            Caching::Bypass => false,
        }
    }
}
