//! The store: trees that map ordered key bytes to rows of datums, with snapshots, transactions, bulk load and locks.
#![allow(unused_variables, dead_code, clippy::todo)]

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pgsub_types::{Batch, Datum, Interrupt, Result, Value, Vector};

/// Every tree exists and is empty until it is written to. Take ids from [`Store::new_tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TreeId(pub u64);

pub type ColumnId = u32;

/// Counts commits since the store was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitSeq(pub u64);

/// What each snapshot carries for the layers above. It is `()` until a commit replaces it, and is not stored.
pub type Attachment = Arc<dyn Any + Send + Sync>;

/// A column to read, and its value in rows that were written without it.
#[derive(Clone, Debug)]
pub struct Column {
    pub id: ColumnId,
    pub missing: Value,
}

impl Column {
    pub fn new(id: ColumnId) -> Self {
        Column { id, missing: Value::Null }
    }
}

/// The keys from `start` up to but not including `end`. The default is all keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn all() -> Self {
        Self::default()
    }
    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        todo!()
    }
    /// The least key above all that begin with `prefix`; `None` if there is none.
    pub fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
        todo!()
    }
}

/// Clones share the store.
#[derive(Clone)]
pub struct Store;

impl Store {
    /// `memory_bytes` is the server's whole budget, of which the store takes its share.
    pub fn open(directory: &Path, memory_bytes: usize) -> Result<Store> {
        todo!()
    }
    /// Makes every commit durable and stops background work. Later commits fail.
    pub fn close(&self) -> Result<()> {
        todo!()
    }
    /// Where others may put temporary files (`tempfile::tempfile_in`).
    pub fn scratch_directory(&self) -> &Path {
        todo!()
    }
    pub fn new_tree(&self) -> TreeId {
        todo!()
    }
    /// The latest committed state.
    pub fn snapshot(&self) -> View {
        todo!()
    }
    pub fn begin(&self) -> Transaction {
        todo!()
    }
    /// Every commit up to this one is on disk.
    pub fn durable(&self) -> CommitSeq {
        todo!()
    }
    /// Syncs now, together with everyone else who waits.
    pub fn wait_durable(&self, commit: CommitSeq) -> Result<()> {
        todo!()
    }
    /// Writes (or, with `None`, deletes) one meta value outside any transaction, and waits until it is on disk.
    pub fn write_meta(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        todo!()
    }
    /// Starts a bulk load of rows with these columns (none for an index).
    pub fn loader(&self, columns: &[ColumnId], interrupt: &Interrupt) -> Loader {
        todo!()
    }
    pub fn locks(&self) -> &LockManager {
        todo!()
    }
    /// Writes the latest committed state as a new data directory.
    pub fn backup(&self, directory: &Path, interrupt: &Interrupt) -> Result<()> {
        todo!()
    }
}

/// A committed state, and perhaps one transaction's writes up to some moment. It never changes; cloning is cheap.
#[derive(Clone)]
pub struct View;

impl View {
    /// The last commit that this view sees.
    pub fn seq(&self) -> CommitSeq {
        todo!()
    }
    pub fn attachment(&self) -> &Attachment {
        todo!()
    }
    pub fn meta(&self, key: &[u8]) -> Option<Arc<[u8]>> {
        todo!()
    }
    /// In key order.
    pub fn meta_with_prefix(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Arc<[u8]>)> {
        todo!()
    }
    pub fn get(&self, tree: TreeId, key: &[u8]) -> Result<Option<Row>> {
        todo!()
    }
    /// The positions in `keys` of those that were found, and their rows. Sorted keys are faster.
    pub fn get_many(
        &self,
        tree: TreeId,
        keys: &mut dyn Iterator<Item = &[u8]>,
        columns: &[Column],
    ) -> Result<(Vec<u32>, Batch)> {
        todo!()
    }
    pub fn scan(&self, tree: TreeId, options: ScanOptions) -> Scan {
        todo!()
    }
    /// Cuts `range` into consecutive ranges of roughly `rows` rows each, for parallel scans.
    pub fn split(&self, tree: TreeId, range: &KeyRange, rows: u64) -> Vec<KeyRange> {
        todo!()
    }
    /// Reads no block. Zero rows means that the range is certainly empty.
    pub fn estimate(&self, tree: TreeId, range: &KeyRange) -> Estimate {
        todo!()
    }
    /// The last commit that wrote to the tree; equal in two views if none did between them.
    pub fn last_change(&self, tree: TreeId) -> CommitSeq {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub rows: u64,
    pub bytes: u64,
}

/// One stored row. It borrows nothing, and decodes only what is asked for.
#[derive(Clone)]
pub struct Row;

impl Row {
    /// `None` if the row was written without that column.
    pub fn datum(&self, column: ColumnId) -> Result<Option<Datum<'_>>> {
        todo!()
    }
    /// Fastest when the ids ascend.
    pub fn datums<'a>(&'a self, columns: &'a [Column]) -> Result<Vec<Datum<'a>>> {
        todo!()
    }
    /// Every column that the row was written with, by ascending id.
    pub fn cells(&self) -> Result<Vec<(ColumnId, Datum<'_>)>> {
        todo!()
    }
    /// Whether the two have the same columns and values: how to tell that a row changed between two views.
    pub fn same_as(&self, other: &Row) -> Result<bool> {
        todo!()
    }
}

#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    pub range: KeyRange,
    pub backward: bool,
    /// Lets the scan skip blocks. Rows outside the bounds may still come, so the caller filters.
    pub bounds: Vec<ColumnBounds>,
    /// The size of the first chunk, if few rows are likely to be read. Later chunks grow.
    pub expected_rows: Option<usize>,
}

/// Only rows whose `Int` or `Decimal` column lies in `min..=max` are wanted. `Value::Null` leaves that side open.
#[derive(Clone, Debug)]
pub struct ColumnBounds {
    pub column: ColumnId,
    pub min: Value,
    pub max: Value,
}

/// Owned and `Send`.
pub struct Scan;

impl Scan {
    /// Never an empty chunk.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        todo!()
    }
}

/// Consecutive rows of a scan, not yet decoded.
pub struct Chunk;

impl Chunk {
    pub fn rows(&self) -> usize {
        todo!()
    }
    pub fn read(&self, columns: &[Column]) -> Result<Batch> {
        todo!()
    }
    /// The keys, as `Bytes`.
    pub fn keys(&self) -> Vector {
        todo!()
    }
    /// Narrows the chunk to these rows, so that the other columns are decoded only for rows that passed a filter.
    pub fn select(&self, rows: &[u32]) -> Chunk {
        todo!()
    }
    pub fn row(&self, row: usize) -> Row {
        todo!()
    }
}

/// A snapshot and private writes. Writes are blind: locks and conflict checks are the caller's. Dropping rolls back.
pub struct Transaction;

/// The writes of a transaction at some moment. Cheap to take.
#[derive(Clone)]
pub struct Savepoint;

impl Transaction {
    /// The snapshot and the writes so far. A clone is unaffected by later writes.
    pub fn view(&self) -> &View {
        todo!()
    }
    /// The latest committed state and the writes so far.
    pub fn latest(&self) -> View {
        todo!()
    }
    /// Moves the snapshot to the latest committed state.
    pub fn refresh(&mut self) {
        todo!()
    }
    pub fn has_writes(&self) -> bool {
        todo!()
    }
    /// Inserts or replaces the whole row. Fastest when the ids ascend.
    pub fn put(&mut self, tree: TreeId, key: &[u8], row: &[(ColumnId, Datum<'_>)]) -> Result<()> {
        todo!()
    }
    pub fn delete(&mut self, tree: TreeId, key: &[u8]) -> Result<()> {
        todo!()
    }
    /// Removes every row, which is also how a tree is dropped.
    pub fn clear(&mut self, tree: TreeId) {
        todo!()
    }
    /// Puts every loaded row into the tree, replacing rows with equal keys. Call `clear` first to replace all.
    pub fn install(&mut self, tree: TreeId, loaded: Loaded) -> Result<()> {
        todo!()
    }
    pub fn put_meta(&mut self, key: &[u8], value: &[u8]) {
        todo!()
    }
    pub fn delete_meta(&mut self, key: &[u8]) {
        todo!()
    }
    /// Replaces the attachment, in this transaction's views at once and for everyone at commit.
    pub fn set_attachment(&mut self, attachment: Attachment) {
        todo!()
    }
    pub fn savepoint(&self) -> Savepoint {
        todo!()
    }
    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        todo!()
    }
    /// Makes the writes visible now and durable within moments. For a durable commit, release locks and then call
    /// [`Store::wait_durable`].
    pub fn commit(self) -> Result<CommitSeq> {
        todo!()
    }
    /// Like `commit`, but first runs `finish` under the commit lock, on this transaction moved to the latest state.
    /// It is also given that state alone, without this transaction's writes. An error from it commits nothing.
    pub fn commit_with(self, finish: impl FnOnce(&mut Transaction, &View) -> Result<()>) -> Result<CommitSeq> {
        todo!()
    }
}

/// Sorts rows that come in any order, within the memory budget. `Sync`: each thread takes its own stream.
pub struct Loader;

/// Owned and `Send`.
pub struct LoadStream;

impl Loader {
    pub fn stream(&self) -> LoadStream {
        todo!()
    }
    /// Call once every stream has finished.
    pub fn finish(self) -> Result<Loaded> {
        todo!()
    }
}

impl LoadStream {
    /// One key for each row of `rows`, whose columns are the loader's.
    pub fn push(&mut self, keys: &mut dyn Iterator<Item = &[u8]>, rows: &Batch) -> Result<()> {
        todo!()
    }
    pub fn finish(self) -> Result<()> {
        todo!()
    }
}

/// Sorted rows that no tree holds yet. Dropping them frees their space.
#[derive(Clone)]
pub struct Loaded;

impl Loaded {
    pub fn rows(&self) -> u64 {
        todo!()
    }
    /// A key that was pushed more than once, if any was. One row of each such key is kept.
    pub fn duplicate(&self) -> Option<&[u8]> {
        todo!()
    }
    pub fn scan(&self, options: ScanOptions) -> Scan {
        todo!()
    }
}

/// PostgreSQL's table lock modes. Advisory locks use `Share` and `Exclusive`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowLockMode {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

/// What a lock is on. `scope` tells equal ids apart (a database, a kind of advisory key).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockTag {
    Object(u64),
    /// A hash of a name that is about to be taken.
    Name(u64),
    Advisory {
        scope: u64,
        id: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The call returns `false` rather than wait.
    Never,
    Forever,
    /// Then `55P03`, as for `lock_timeout`.
    For(Duration),
}

#[derive(Clone)]
pub struct LockManager;

pub struct LockStatus {
    pub tag: LockTag,
    pub mode: LockMode,
    pub process_id: i32,
    pub granted: bool,
}

impl LockManager {
    /// One for each session or apply worker. Waits end when `interrupt` is raised.
    pub fn locker(&self, process_id: i32, interrupt: Interrupt) -> Locker {
        todo!()
    }
    /// All but row locks.
    pub fn status(&self) -> Vec<LockStatus> {
        todo!()
    }
    pub fn blockers_of(&self, process_id: i32) -> Vec<i32> {
        todo!()
    }
}

/// Holds locks, and releases them all when dropped. The locking calls return whether the lock was granted, which is
/// always so unless they are given `Wait::Never`.
pub struct Locker;

#[derive(Clone, Copy, Debug)]
pub struct LockMark;

impl Locker {
    /// A privileged locker is not chosen as a deadlock victim. After waiting for `patience`, it raises
    /// `ReplicationConflict` on those in its way.
    pub fn set_privileged(&mut self, patience: Option<Duration>) {
        todo!()
    }
    /// Held until `release_all` or `release_to`.
    pub fn lock(&mut self, tag: LockTag, mode: LockMode, wait: Wait) -> Result<bool> {
        todo!()
    }
    /// Locks a key, present or not. Past a bound, one lock on all the tree's keys takes the place of further ones.
    pub fn lock_row(&mut self, tree: TreeId, key: &[u8], mode: RowLockMode, wait: Wait) -> Result<bool> {
        todo!()
    }
    pub fn mark(&self) -> LockMark {
        todo!()
    }
    /// Releases the transaction's locks taken since `mark`.
    pub fn release_to(&mut self, mark: LockMark) {
        todo!()
    }
    /// Releases the transaction's locks.
    pub fn release_all(&mut self) {
        todo!()
    }
    /// Held, across transactions, until unlocked as many times as it was locked.
    pub fn lock_for_session(&mut self, tag: LockTag, mode: LockMode, wait: Wait) -> Result<bool> {
        todo!()
    }
    /// Returns whether the lock was held.
    pub fn unlock_for_session(&mut self, tag: LockTag, mode: LockMode) -> bool {
        todo!()
    }
    pub fn unlock_all_for_session(&mut self) {
        todo!()
    }
}
