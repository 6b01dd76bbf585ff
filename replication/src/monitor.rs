//! What a running subscription shows of itself. None of it is stored.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};
use pgsub_storage::View;
use pgsub_types::{Error, Lsn, Oid, Result};

use crate::apply::ConflictKind;
use crate::publisher::Snapshot;
use crate::stream::Prompter;

pub type Ticket = u64;

/// The publisher's rows and ours at the same position.
pub struct Meeting {
    pub snapshot: Snapshot,
    pub view: View,
}

/// Where the apply worker leaves a [`Meeting`] for the session that asked for one.
pub type MeetingPlace = Mutex<Option<Result<Meeting>>>;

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
    pub prompter: Option<Prompter>,
    /// The last ticket taken by a session that waits for the publisher's present state, and the last that was served.
    pub present_asked: Ticket,
    pub present_reached: Ticket,
    pub meeting_places: Vec<Weak<MeetingPlace>>,
    pub retention_warning: Option<String>,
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
    rows_estimated: u64,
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

    /// At least the rows copied so far.
    pub fn rows_estimated(&self) -> u64 {
        self.rows_estimated.max(self.rows())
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
