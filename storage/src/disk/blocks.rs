//! The blocks file: immutable, checksummed pages by id, behind a cache.
//!
//! New pages wait in memory and go to disk in durable batches, so a failed write loses none of them. A page that no
//! run names any more is *released*. It is deleted later, once the log on disk no longer names it either.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pgsub_types::{Result, SqlState};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{COPY_BATCH_BYTES, Database, Directory, Edit};
use crate::block::Block;
use crate::codec::{damaged, seal, unseal};
use crate::fail_points::fail_point;

/// redb rounds each value up to a power of two, with a few bytes of its own.
pub(crate) const PAGE_BYTES_MAX: usize = (32 << 10) - 64;

/// redb's own cache need only hold the branches above the pages.
const BRANCH_CACHE_BYTES: usize = 4 << 20;

/// Writers wait for one batch of deletions at most.
const DELETE_BATCH_BLOCKS: usize = 2048;

/// A block that is cut down to a few columns takes about this much.
const SMALL_BLOCK_BYTES: usize = 2048;

type PageKey = [u8; 8];

pub(crate) type PageCache = Cache<u64, Cached, ByMemory>;

#[derive(Clone)]
pub(crate) enum Cached {
    Block(Arc<Block>),
    Annex(Arc<Vec<u8>>),
}

#[derive(Clone)]
pub(crate) struct ByMemory;

impl Weighter<u64, Cached> for ByMemory {
    fn weight(&self, _: &u64, page: &Cached) -> u64 {
        match page {
            Cached::Block(block) => block.memory_bytes() as u64,
            Cached::Annex(bytes) => bytes.len() as u64 + 64,
        }
    }
}

#[derive(Default)]
struct Pending {
    pages: BTreeMap<PageKey, Arc<Vec<u8>>>,
    bytes: usize,
}

pub(crate) struct BlockStore {
    pub directory: Arc<Directory>,
    pub cache: PageCache,
    /// Asking the cache would lock each of its shards.
    pub cache_bytes: u64,
    database: Database,
    /// Pages, runs, deltas and trees all take their ids from here.
    next_id: AtomicU64,
    pending: Mutex<Pending>,
    batch_bytes: usize,
    /// Held while the file is written to. While it is being copied, lists the pages written since the copy began.
    writer: Mutex<Option<Vec<PageKey>>>,
    released: Mutex<Vec<Range<u64>>>,
    deleter: Mutex<()>,
    /// What the pages in use take on disk.
    live_bytes: AtomicU64,
    /// The pages that have been found damaged.
    pub damaged: Mutex<BTreeSet<u64>>,
}

impl BlockStore {
    pub fn open(directory: Arc<Directory>, cache_bytes: usize, batch_bytes: usize) -> Result<BlockStore> {
        let database = Database::open(directory.blocks_path(), BRANCH_CACHE_BYTES, true)?;
        let last_id = match database.last_key()? {
            Some(key) => u64::from_be_bytes(key.try_into().map_err(|_| damaged("the blocks file"))?),
            None => 0,
        };
        Ok(BlockStore {
            directory,
            cache: Cache::with_weighter(cache_bytes / SMALL_BLOCK_BYTES + 1, cache_bytes as u64, ByMemory),
            cache_bytes: cache_bytes as u64,
            database,
            next_id: AtomicU64::new(last_id + 1),
            pending: Mutex::default(),
            batch_bytes,
            writer: Mutex::default(),
            released: Mutex::default(),
            deleter: Mutex::default(),
            live_bytes: AtomicU64::new(0),
            damaged: Mutex::default(),
        })
    }

    /// The first of `count` consecutive ids.
    pub fn new_ids(&self, count: u64) -> u64 {
        self.next_id.fetch_add(count, Ordering::Relaxed)
    }

    pub fn next_id(&self) -> u64 {
        self.next_id.load(Ordering::Relaxed)
    }

    pub fn skip_ids_below(&self, id: u64) {
        self.next_id.fetch_max(id, Ordering::Relaxed);
    }

    pub fn stored_pages(&self) -> Result<u64> {
        self.database.len()
    }

    pub fn read<T>(&self, id: u64, take: &dyn Fn(&[u8]) -> Result<T>) -> Result<T> {
        let key = id.to_be_bytes();
        let take = |page: &[u8]| unseal(&key, page).map(take);
        let pending = self.pending.lock().pages.get(&key).cloned();
        let taken = match pending {
            Some(page) => Ok(take(&page)),
            None => self.database.get_with(&key, take).map(Option::flatten),
        };
        taken.and_then(|taken| taken.ok_or_else(|| damaged(format!("stored block {id}")))?).inspect_err(|error| {
            self.damaged.lock().extend((error.state == SqlState::DATA_CORRUPTED).then_some(id));
        })
    }

    pub fn write(&self, id: u64, page: Vec<u8>) -> Result<()> {
        let key = id.to_be_bytes();
        let page = Arc::new(seal(&key, page));
        let mut pending = self.pending.lock();
        pending.bytes += page.len();
        pending.pages.insert(key, page);
        let bytes = pending.bytes;
        drop(pending);
        // While one thread waits for the disk, the others go on until a second batch is full.
        if bytes >= 2 * self.batch_bytes || bytes >= self.batch_bytes && !self.writer.is_locked() {
            self.check_room(bytes as u64)?;
            self.sync()?;
        }
        Ok(())
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        if self.unused_bytes()? > 4 * bytes { Ok(()) } else { self.directory.check_room(bytes) }
    }

    /// Makes every page written so far durable.
    pub fn sync(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        let pages = self.pending.lock().pages.clone();
        if pages.is_empty() {
            return Ok(());
        }
        fail_point("storage.blocks.before_write");
        self.database.write(&mut pages.iter().map(|(key, page)| Edit::Put(key, page)))?;
        fail_point("storage.blocks.after_write");
        if let Some(written) = &mut *writer {
            written.extend(pages.keys());
        }
        let pending = &mut *self.pending.lock();
        for key in pages.keys() {
            pending.bytes -= pending.pages.remove(key).map_or(0, |page| page.len());
        }
        Ok(())
    }

    pub fn retain(&self, disk_bytes: u64) {
        self.live_bytes.fetch_add(disk_bytes, Ordering::Relaxed);
    }

    pub fn release(&self, ids: Range<u64>, disk_bytes: u64) {
        self.live_bytes.fetch_sub(disk_bytes, Ordering::Relaxed);
        self.released.lock().push(ids.clone());
        ids.for_each(|id| drop(self.cache.remove(&id)));
    }

    /// For pages that an unclean stop left behind.
    pub fn release_orphans(&self, ids: impl Iterator<Item = Range<u64>>) {
        self.released.lock().extend(ids);
    }

    /// Deletes the released pages. `sync_log` must make durable whatever has been committed when it is called.
    pub fn delete_released(&self, sync_log: impl FnOnce() -> Result<()>) -> Result<()> {
        self.deleter.try_lock().map_or(Ok(()), |_deleter| self.delete_all_released(sync_log))
    }

    fn delete_all_released(&self, sync_log: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut released = std::mem::take(&mut *self.released.lock());
        if released.is_empty() {
            return Ok(());
        }
        released.sort_unstable_by_key(|ids| ids.start);
        sync_log()
            .and_then(|()| released.chunks(DELETE_BATCH_BLOCKS).try_for_each(|ids| self.delete(ids)))
            .inspect_err(|_| self.released.lock().extend(released))
    }

    fn delete(&self, ids: &[Range<u64>]) -> Result<()> {
        let mut ranges: Vec<[PageKey; 2]> = ids.iter().map(|ids| [ids.start, ids.end].map(u64::to_be_bytes)).collect();
        ranges.dedup_by(|next, range| {
            let is_adjacent = range[1] == next[0];
            if is_adjacent {
                range[1] = next[1];
            }
            is_adjacent
        });
        let _writer = self.writer.lock();
        {
            let pending = &mut *self.pending.lock();
            for [start, end] in &ranges {
                let removed = pending.pages.extract_if(*start..*end, |_, _| true);
                pending.bytes -= removed.map(|(_, page)| page.len()).sum::<usize>();
            }
        }
        fail_point("storage.blocks.before_delete");
        self.database.write(&mut ranges.iter().map(|[start, end]| Edit::DeleteRange(start, end)))
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes.load(Ordering::Relaxed)
    }

    /// Space in the file that redb will reuse but cannot give back.
    pub fn unused_bytes(&self) -> Result<u64> {
        Ok(self.database.allocated_bytes()?.saturating_sub(self.live_bytes()))
    }

    /// Gives unused space back by copying the pages to a new file. Reads go on throughout, and writes until the last
    /// moment. `go_on` fails to give up.
    pub fn shrink(&self, sync_log: impl FnOnce() -> Result<()>, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        self.directory.check_room(self.live_bytes())?;
        let _deleter = self.deleter.lock();
        self.delete_all_released(sync_log)?;
        *self.writer.lock() = Some(Vec::new());
        let copy = self.database.copy_into(self.directory.scratch(), Some(&self.next_id().to_be_bytes()), go_on);
        let mut writer = self.writer.lock();
        let (written_meanwhile, copy) = (writer.take().unwrap_or_default(), copy?);
        for keys in written_meanwhile.chunks(COPY_BATCH_BYTES / PAGE_BYTES_MAX) {
            let mut pages = Vec::new();
            for key in keys {
                pages.extend(self.database.get(key)?.map(|page| (key.to_vec(), page)));
            }
            copy.database.put_all(&pages)?;
        }
        self.database.replace_with(copy)
    }

    pub fn close(&self) {
        self.database.close();
    }
}
