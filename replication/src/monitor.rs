//! What a running subscription shows of itself. None of it is stored.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use pgsub_types::{Error, Lsn, Oid};

use crate::apply::ConflictKind;

#[derive(Default)]
pub struct Monitor {
    pub live: Mutex<Live>,
    /// Signalled when the position or a table's state has changed.
    pub advanced: Condvar,
}

#[derive(Default)]
pub struct Live {
    /// Of the apply worker, while it is connected.
    pub pid: Option<u32>,
    pub received: Lsn,
    /// Readers see every transaction that committed before this.
    pub readable: Lsn,
    /// The furthest that the publisher's log is known to reach.
    pub publisher_position: Lsn,
    pub last_sent_at: Option<i64>,
    pub last_received_at: Option<i64>,
    /// When the publisher committed the last transaction applied, while there are known to be later ones.
    pub behind_since: Option<i64>,
    /// Someone is waiting for the position, and wants the publisher asked for its own.
    pub is_awaited: bool,
    pub apply_error: Option<Error>,
    pub copy_errors: BTreeMap<Oid, Error>,
    pub copies: BTreeMap<Oid, Arc<CopyProgress>>,
    pub counters: Counters,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub apply_errors: u64,
    pub sync_errors: u64,
    pub conflicts: [u64; ConflictKind::COUNTED],
    pub reset_at: Option<i64>,
}

#[derive(Default)]
pub struct CopyProgress {
    pub pid: u32,
    pub rows_estimated: u64,
    rows: AtomicU64,
    streams: AtomicU64,
}

/// Counts as one of a copy's streams until it is dropped.
pub struct ActiveStream<'a>(&'a CopyProgress);

impl Monitor {
    pub fn start_copy(&self, table: Oid, pid: u32, rows_estimated: u64) -> Arc<CopyProgress> {
        let progress = Arc::new(CopyProgress { pid, rows_estimated, ..CopyProgress::default() });
        self.live.lock().copies.insert(table, progress.clone());
        progress
    }
}

impl Live {
    pub fn last_error(&self) -> Option<&Error> {
        self.apply_error.as_ref().or_else(|| self.copy_errors.values().next())
    }
}

impl Counters {
    pub fn conflicts_by_kind(&self) -> impl Iterator<Item = (&'static str, u64)> {
        ConflictKind::NAMES.into_iter().zip(self.conflicts)
    }
}

impl CopyProgress {
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    pub fn add_rows(&self, rows: u64) {
        self.rows.fetch_add(rows, Relaxed);
    }

    pub fn streams(&self) -> u64 {
        self.streams.load(Relaxed)
    }

    pub fn stream(&self) -> ActiveStream<'_> {
        self.streams.fetch_add(1, Relaxed);
        ActiveStream(self)
    }
}

impl Drop for ActiveStream<'_> {
    fn drop(&mut self) {
        self.0.streams.fetch_sub(1, Relaxed);
    }
}
