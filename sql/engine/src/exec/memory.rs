//! The memory that sorts, joins and aggregates share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pgsub_types::{Result, error, memory_cap};

use crate::Context;

/// An operator may use this much however many others are running, since spilling less would gain nothing.
const ALWAYS_GRANTED_BYTES: usize = 256 << 10;

pub(crate) struct WorkMemory {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
}

impl WorkMemory {
    pub fn new(limit_bytes: usize) -> Arc<WorkMemory> {
        Arc::new(WorkMemory { limit_bytes, used_bytes: AtomicUsize::new(0) })
    }
}

/// For what cannot spill: refuses a size that could cost the whole server its life.
pub(super) fn check_unspilled(what: &str, bytes: usize, context: &Context) -> Result<()> {
    const TIMES_THE_POOL: usize = 8;
    let limit = (context.engine().work_memory.limit_bytes * TIMES_THE_POOL).max(context.settings().work_mem);
    if bytes <= limit {
        return memory_cap::check(what, bytes);
    }
    Err(error!(OUT_OF_MEMORY, "out of memory")
        .with_detail(format!("{what} must fit in memory, and would take over {} MB.", limit >> 20))
        .with_hint("Raise work_mem above that size, or --memory above a quarter of it."))
}

/// One operator's part, given back when dropped.
pub(super) struct Reservation {
    pool: Arc<WorkMemory>,
    limit_bytes: usize,
    bytes: usize,
}

impl Reservation {
    /// For one of so many threads that share `work_mem`.
    pub fn new(context: &Context, threads: usize) -> Reservation {
        let pool = context.engine().work_memory.clone();
        Reservation { pool, limit_bytes: context.settings().work_mem / threads, bytes: 0 }
    }

    pub fn limit_bytes(&self) -> usize {
        self.limit_bytes
    }

    /// Like `resize`, for buffers that do not shrink.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        bytes <= self.bytes || self.resize(bytes)
    }

    /// Records what is in use, and says whether that is allowed.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let used = self.pool.used_bytes.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        bytes <= ALWAYS_GRANTED_BYTES
            || bytes <= self.limit_bytes && used <= self.pool.limit_bytes.max(self.limit_bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
