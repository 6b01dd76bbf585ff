//! Opening and closing a store, and the way in to everything else.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use pgsub_types::{Interrupt, Result, error};

use crate::commit::Core;
use crate::disk::{BlockStore, Directory, Log, Purpose};
use crate::journal::Journal;
use crate::load::SortMemory;
use crate::run::Run;
use crate::tree::Layer;
use crate::view::Version;
use crate::{ColumnId, CommitSeq, Loader, LockManager, Transaction, TreeId, View, backup, maintenance, recovery};

const LOG_CACHE_BYTES: usize = 2 << 20;

/// Callers may name trees by 32-bit ids of their own.
const FIRST_NEW_TREE: u64 = 1 << 32;

/// The store's shares of the server's memory. They are seldom all in use at once, and leave room for queries.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    cache_bytes: usize,
    /// Of blocks that are written together. Twice as much may be waiting.
    block_batch_bytes: usize,
    /// The deltas are folded at this size, and writers wait at twice this size.
    pub fold_bytes: usize,
    /// For all loads together.
    pub sort_bytes: usize,
    /// For each transaction.
    pub write_set_bytes: usize,
}

impl Budget {
    fn new(memory_bytes: usize) -> Budget {
        // Past these sizes nothing gets faster, while recovery gets slower and offsets near 32 bits.
        let share = |divisor: usize, most: usize| (memory_bytes / divisor).clamp(1, most);
        Budget {
            cache_bytes: memory_bytes / 2,
            block_batch_bytes: share(32, 16 << 20),
            fold_bytes: share(8, 256 << 20),
            sort_bytes: share(4, 1 << 30),
            write_set_bytes: share(16, 128 << 20),
        }
    }
}

/// Clones share the store. It is closed when the last is dropped, if not before.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    core: Arc<Core>,
    locks: LockManager,
    sort_memory: Arc<SortMemory>,
    /// `None` once closed.
    workers: Mutex<Option<Vec<JoinHandle<()>>>>,
}

impl Store {
    /// `memory_bytes` is the server's whole budget, of which the store takes its share.
    pub fn open(directory: &Path, memory_bytes: usize) -> Result<Store> {
        let budget = Budget::new(memory_bytes);
        let directory = Arc::new(Directory::open(directory, Purpose::Serve)?);
        let log = Log::open(&directory, LOG_CACHE_BYTES)?;
        let blocks = Arc::new(BlockStore::open(directory.clone(), budget.cache_bytes, budget.block_batch_bytes)?);
        if !directory.is_stamped() {
            directory.stamp()?;
        }
        let recovered = recovery::recover(&log, &blocks)?;
        directory.raise_format()?;
        let journal = Journal::new(log, blocks.clone(), recovered.next_record);
        let core = Arc::new(Core::new(blocks, journal, budget, recovered.version, recovered.delta_bytes));
        let workers = Mutex::new(Some(maintenance::start(&core)?));
        Ok(Store(Arc::new(Inner { core, locks: LockManager::default(), sort_memory: Arc::default(), workers })))
    }

    /// Makes every commit durable and stops background work. Later commits fail.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }

    /// Where others may put temporary files (`tempfile::tempfile_in`).
    pub fn scratch_directory(&self) -> &Path {
        self.0.core.blocks.directory.scratch()
    }

    /// An id that no committed write has used, and that does not fit in 32 bits.
    pub fn new_tree(&self) -> TreeId {
        TreeId(FIRST_NEW_TREE + self.0.core.blocks.new_ids(1))
    }

    /// The latest committed state.
    pub fn snapshot(&self) -> View {
        View { version: self.0.core.visible(), writes: None }
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(self.0.core.clone())
    }

    /// Every commit up to this one is on disk.
    pub fn durable(&self) -> CommitSeq {
        self.0.core.journal.durable()
    }

    /// The trees in which a read has met damage.
    pub fn damaged_trees(&self) -> Vec<TreeId> {
        let (pages, latest) = (self.0.core.blocks.damaged.lock().clone(), self.0.core.latest());
        if pages.is_empty() {
            return Vec::new();
        }
        let is_damaged = |run: &Arc<Run>| run.blocks.iter().any(|block| pages.range(block.page_ids()).next().is_some());
        let trees =
            latest.trees.iter().filter(|(_, tree)| tree.layers.iter().filter_map(Layer::as_run).any(is_damaged));
        trees.map(|(id, _)| *id).collect()
    }

    /// Syncs now, together with everyone else who waits.
    pub fn wait_durable(&self, commit: CommitSeq) -> Result<()> {
        self.0.core.journal.sync_through(commit).map_err(|cause| {
            error!(STATEMENT_COMPLETION_UNKNOWN, "could not write the commit to disk: {cause}")
                .with_detail("It is visible, and will be kept if the disk can be written before the server stops.")
        })
    }

    /// Writes (or, with `None`, deletes) one meta value outside any transaction, and waits until it is on disk.
    pub fn write_meta(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let mut transaction = self.begin();
        transaction.make_synchronous();
        match value {
            Some(value) => transaction.put_meta(key, value),
            None => transaction.delete_meta(key),
        }
        self.wait_durable(transaction.commit()?)
    }

    /// Starts a bulk load of rows with these columns (none for an index).
    pub fn loader(&self, columns: &[ColumnId], interrupt: &Interrupt) -> Loader {
        Loader::new(self.0.core.clone(), self.0.sort_memory.clone(), columns, interrupt)
    }

    #[cfg(test)]
    pub(crate) fn delete_released_blocks(&self) {
        self.0.core.blocks.delete_released(|| self.0.core.journal.sync()).unwrap();
    }

    pub fn locks(&self) -> &LockManager {
        &self.0.locks
    }

    /// Writes the latest committed state as a new data directory, with the meta values that `amend` writes.
    pub fn backup(&self, directory: &Path, interrupt: &Interrupt, amend: impl FnOnce(&mut Transaction)) -> Result<()> {
        let core = &self.0.core;
        let mut copy = self.begin();
        amend(&mut copy);
        let meta =
            copy.view().meta_with_prefix(&[]).into_iter().map(|(key, value)| (Arc::<[u8]>::from(key), value)).collect();
        let version = Version { meta, ..Version::clone(&copy.view().version) };
        // A backup must not hold what the original could still lose.
        self.wait_durable(version.seq)?;
        backup::write(&version, core.blocks.next_id(), directory, &|| {
            interrupt.check().and_then(|()| core.check_open())
        })
    }
}

impl Inner {
    fn close(&self) -> Result<()> {
        let mut workers = self.workers.lock();
        let Some(threads) = workers.take() else { return Ok(()) };
        let core = &self.core;
        core.refuse_commits();
        core.journal.stop_writing_lazily();
        threads.into_iter().for_each(|thread| _ = thread.join());
        let result = core.journal.sync();
        core.journal.close();
        core.blocks.close();
        core.blocks.directory.unlock()?;
        result
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!("could not close the store: {error}");
        }
    }
}
