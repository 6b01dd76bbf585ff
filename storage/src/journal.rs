//! Carries commits to the log file. They queue their entries in commit order, and whoever next needs one of them on
//! disk writes all that is queued, in one atomic batch with one fsync. Blocks are synced before the log names them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pgsub_types::row::push_varint;
use pgsub_types::{Error, Result};

use crate::CommitSeq;
use crate::disk::{BlockStore, Log, PAGE_BYTES_MAX};
use crate::fail_points::fail_point;
use crate::log_format::{Change, LogKey, encode_layers};
use crate::run::Run;
use crate::tree::{Layer, TreeId};

/// How long a commit that nobody waits for stays off the disk.
const LAZY_DELAY: Duration = Duration::from_millis(20);
const RETRY_DELAY: Duration = Duration::from_millis(200);

enum Entry {
    Bytes(Vec<u8>),
    /// Encoded when it is written, outside the commit lock.
    Run(Arc<Run>),
    Deleted,
}

/// Entries that reach the log all together or not at all.
#[derive(Default)]
pub(crate) struct LogBatch {
    entries: BTreeMap<Vec<u8>, Entry>,
    /// Changes, cut to the size of a page.
    records: Vec<Vec<u8>>,
    /// Records with lower numbers are no longer needed.
    forget_below: Option<u64>,
}

impl LogBatch {
    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.records.is_empty() && self.forget_below.is_none()
    }

    pub fn meta(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.entries
            .insert(LogKey::Meta(key).encode(), value.map_or(Entry::Deleted, |value| Entry::Bytes(value.into())));
    }

    /// Records that the tree's layers were `old` and are `new`.
    pub fn layers(&mut self, tree: TreeId, old: &[Layer], new: &[Layer]) {
        if old.iter().map(Layer::id).eq(new.iter().map(Layer::id)) {
            return;
        }
        let lacks = |layers: &[Layer], run: &Run| layers.iter().all(|layer| layer.id() != run.id);
        for run in old.iter().filter_map(Layer::as_run).filter(|run| lacks(new, run)) {
            self.entries.insert(LogKey::Run(run.id).encode(), Entry::Deleted);
        }
        for run in new.iter().filter_map(Layer::as_run).filter(|run| lacks(old, run)) {
            self.entries.insert(LogKey::Run(run.id).encode(), Entry::Run(run.clone()));
        }
        let entry = if new.is_empty() { Entry::Deleted } else { Entry::Bytes(encode_layers(new)) };
        self.entries.insert(LogKey::Tree(tree).encode(), entry);
    }

    #[inline]
    pub fn change(&mut self, change: Change<'_>) {
        match self.records.last_mut() {
            Some(record) if record.len() + change.encoded_len() <= PAGE_BYTES_MAX => change.encode(record),
            _ => change.encode(self.records.push_mut(Vec::with_capacity(change.encoded_len().max(512)))),
        }
    }

    pub fn forget_records_below(&mut self, number: u64) {
        self.forget_below = Some(number);
    }
}

pub(crate) struct Journal {
    log: Log,
    blocks: Arc<BlockStore>,
    state: Mutex<State>,
    queued: Condvar,
    written: Condvar,
    durable: AtomicU64,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Vec<u8>, Entry>,
    /// The record that small commits are still being added to.
    open_record: Vec<u8>,
    next_record: u64,
    forget_below: Option<u64>,
    seq: CommitSeq,
    /// Batches count from one; unlike commits, they include background work.
    batches_queued: u64,
    batches_written: u64,
    logged_next_id: u64,
    is_writing: bool,
    is_closed: bool,
    /// Why the last write failed, if it did.
    failure: Option<Error>,
    is_short_of_room: bool,
}

impl State {
    fn close_record(&mut self) {
        if !self.open_record.is_empty() {
            let record = std::mem::take(&mut self.open_record);
            self.entries.insert(LogKey::Changes(self.next_record).encode(), Entry::Bytes(record));
            self.next_record += 1;
        }
    }
}

impl Journal {
    pub fn new(log: Log, blocks: Arc<BlockStore>, next_record: u64) -> Journal {
        let is_short_of_room = blocks.directory.check_room(0).is_err();
        let state = Mutex::new(State { next_record, is_short_of_room, ..State::default() });
        Journal { log, blocks, state, queued: Condvar::new(), written: Condvar::new(), durable: AtomicU64::new(0) }
    }

    /// Called under the commit lock.
    pub fn enqueue(&self, batch: LogBatch, seq: CommitSeq) {
        let mut state = self.state.lock();
        if batch.is_empty() && state.batches_written == state.batches_queued {
            state.seq = seq;
            return self.durable.store(seq.0, Ordering::Release);
        }
        state.entries.extend(batch.entries);
        for record in batch.records {
            if state.open_record.len() + record.len() > PAGE_BYTES_MAX {
                state.close_record();
            }
            if state.open_record.is_empty() {
                state.open_record = record;
            } else {
                state.open_record.extend_from_slice(&record);
            }
        }
        state.forget_below = state.forget_below.max(batch.forget_below);
        state.seq = seq;
        state.batches_queued += 1;
        self.queued.notify_one();
    }

    /// Returns a number above every record so far, and below or equal to every later one.
    pub fn cut_records(&self) -> u64 {
        let mut state = self.state.lock();
        state.close_record();
        state.next_record
    }

    /// Fails if a commit could not be stored now. One that adds no rows may use the disk's reserve: it may free space.
    pub fn check_writable(&self, adds_rows: bool) -> Result<()> {
        let mut state = self.state.lock();
        if state.is_short_of_room && adds_rows {
            self.blocks.directory.check_room(0)?;
            state.is_short_of_room = false;
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    pub fn durable(&self) -> CommitSeq {
        CommitSeq(self.durable.load(Ordering::Acquire))
    }

    pub fn sync_through(&self, seq: CommitSeq) -> Result<()> {
        if self.durable() >= seq {
            return Ok(());
        }
        let mut state = self.state.lock();
        let seq = seq.min(state.seq);
        self.write_until(&mut state, |_| self.durable() >= seq)
    }

    /// Makes all that has been queued durable.
    pub fn sync(&self) -> Result<()> {
        let mut state = self.state.lock();
        let target = state.batches_queued;
        self.write_until(&mut state, |state| state.batches_written >= target)
    }

    fn write_until(&self, state: &mut MutexGuard<'_, State>, is_done: impl Fn(&State) -> bool) -> Result<()> {
        while !is_done(state) {
            if state.is_writing {
                self.written.wait(state);
            } else {
                self.write_queue(state)?;
            }
        }
        Ok(())
    }

    fn write_queue(&self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        state.close_record();
        let next_id = self.blocks.next_id();
        if next_id != state.logged_next_id {
            let mut value = Vec::new();
            push_varint(&mut value, next_id);
            state.entries.insert(LogKey::NextId.encode(), Entry::Bytes(value));
        }
        let (mut entries, forget_below) = (std::mem::take(&mut state.entries), state.forget_below.take());
        let (seq, batches) = (state.seq, state.batches_queued);
        state.is_writing = true;
        let (result, is_short_of_room) = MutexGuard::unlocked(state, || {
            (self.write(&entries, forget_below), self.blocks.directory.check_room(0).is_err())
        });
        (state.is_writing, state.is_short_of_room, state.failure) = (false, is_short_of_room, result.clone().err());
        if result.is_ok() {
            (state.batches_written, state.logged_next_id) = (batches, next_id);
            self.durable.store(seq.0, Ordering::Release);
        } else {
            entries.append(&mut state.entries);
            state.entries = entries;
            state.forget_below = state.forget_below.max(forget_below);
        }
        self.written.notify_all();
        result
    }

    fn write(&self, entries: &BTreeMap<Vec<u8>, Entry>, forget_below: Option<u64>) -> Result<()> {
        if entries.values().any(|entry| matches!(entry, Entry::Run(_))) {
            self.blocks.sync()?;
        }
        let encode = |entry: &Entry| match entry {
            Entry::Bytes(bytes) => Some(bytes.clone()),
            Entry::Run(run) => Some(run.encode()),
            Entry::Deleted => None,
        };
        fail_point("storage.log.before_write");
        self.log.write(entries.iter().map(|(key, entry)| (key.clone(), encode(entry))).collect(), forget_below)?;
        fail_point("storage.log.after_write");
        Ok(())
    }

    /// The body of the thread that writes what nobody waits for, and retries what failed.
    pub fn write_lazily(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            if state.batches_written == state.batches_queued {
                self.queued.wait(&mut state);
                continue;
            }
            let (target, had_failed) = (state.batches_queued, state.failure.is_some());
            MutexGuard::unlocked(&mut state, || std::thread::sleep(if had_failed { RETRY_DELAY } else { LAZY_DELAY }));
            match self.write_until(&mut state, |state| state.batches_written >= target) {
                Err(error) if !had_failed => {
                    tracing::error!("writes are refused until the log can be written: {error}")
                }
                _ => {}
            }
        }
    }

    pub fn file_bytes(&self) -> Result<u64> {
        self.log.database.allocated_bytes()
    }

    /// Gives the log's unused space back by copying it. Durable commits wait meanwhile, so it should hold few changes.
    pub fn shrink(&self) -> Result<()> {
        let mut state = self.state.lock();
        while state.is_writing {
            self.written.wait(&mut state);
        }
        state.is_writing = true;
        let result = MutexGuard::unlocked(&mut state, || {
            let copy = self.log.database.copy_into(self.blocks.directory.scratch(), None, &|| Ok(()))?;
            self.log.database.replace_with(copy)
        });
        state.is_writing = false;
        self.written.notify_all();
        result
    }

    pub fn stop_writing_lazily(&self) {
        self.state.lock().is_closed = true;
        self.queued.notify_all();
    }

    pub fn close(&self) {
        self.log.close();
    }
}
