//! A run: blocks in key order that do not overlap, and the directory that finds them without reading them.

use std::ops::Range;
use std::sync::Arc;

use pgsub_types::row::{Reader, push_varint};
use pgsub_types::{Error, Result, SqlState};

use crate::block::{Block, ColumnMask, Locator, StoredBlock};
use crate::codec::{damaged, push_bytes, read_bytes, read_number};
use crate::delta::Counts;
use crate::demand::Demand;
use crate::disk::{BlockStore, Cached, PAGE_BYTES_MAX, PageCache, Scratch};
use crate::key::{KeyRange, head, partition_point};

/// Where a block's pages lie.
#[derive(Clone)]
pub(crate) enum Home {
    Store(Arc<BlockStore>),
    Scratch(Arc<Scratch>),
}

impl Home {
    fn read(&self, id: u64) -> Result<Vec<u8>> {
        self.read_with(id, &|bytes| Ok(bytes.to_vec()))
    }

    fn read_with<T>(&self, id: u64, take: &dyn Fn(&[u8]) -> Result<T>) -> Result<T> {
        match self {
            Home::Store(store) => store.read(id, take),
            Home::Scratch(scratch) => take(&scratch.read(id)?),
        }
    }

    pub fn write(&self, id: u64, page: Vec<u8>) -> Result<()> {
        match self {
            Home::Store(store) => store.write(id, page),
            Home::Scratch(scratch) => scratch.write(id, page),
        }
    }
}

#[derive(Clone)]
pub(crate) struct BlockSummary {
    /// The block's page. The pages of its annex follow.
    pub id: u64,
    pub rows: u32,
    pub tombstones: u32,
    pub bytes: u32,
    pub annex_bytes: u32,
    /// The length of its keys and byte strings once decoded.
    pub string_bytes: u32,
    /// The first key, the last key and the zones, in one allocation.
    tail: Box<[u8]>,
    key_ends: [u32; 2],
}

impl BlockSummary {
    /// `sizes` are the fields from `rows` to `string_bytes`.
    pub fn new(id: u64, sizes: [u32; 5], first_key: &[u8], last_key: &[u8], zones: &[u8]) -> Self {
        let [rows, tombstones, bytes, annex_bytes, string_bytes] = sizes;
        let key_ends = [first_key.len() as u32, (first_key.len() + last_key.len()) as u32];
        let tail = [first_key, last_key, zones].concat().into();
        BlockSummary { id, rows, tombstones, bytes, annex_bytes, string_bytes, tail, key_ends }
    }

    #[inline]
    pub fn first_key(&self) -> &[u8] {
        &self.tail[..self.key_ends[0] as usize]
    }

    #[inline]
    pub fn last_key(&self) -> &[u8] {
        &self.tail[self.key_ends[0] as usize..self.key_ends[1] as usize]
    }

    pub fn zones(&self) -> &[u8] {
        &self.tail[self.key_ends[1] as usize..]
    }

    pub fn page_ids(&self) -> Range<u64> {
        self.id..self.id + 1 + u64::from(self.annex_bytes).div_ceil(PAGE_BYTES_MAX as u64)
    }

    pub fn disk_bytes(&self) -> u64 {
        u64::from(self.bytes).next_power_of_two() + u64::from(self.annex_bytes)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        push_varint(out, self.id);
        for size in [self.rows, self.tombstones, self.bytes, self.annex_bytes, self.string_bytes] {
            push_varint(out, size.into());
        }
        for bytes in [self.first_key(), self.last_key(), self.zones()] {
            push_bytes(out, bytes);
        }
    }

    fn decode_all(bytes: &[u8]) -> Result<Vec<Self>> {
        let mut reader = Reader::new(bytes);
        std::iter::from_fn(|| (!reader.rest().is_empty()).then(|| Self::decode(&mut reader))).collect()
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self> {
        let (id, mut sizes) = (reader.varint()?, [0; 5]);
        for size in &mut sizes {
            *size = read_number(reader)?;
        }
        Ok(Self::new(id, sizes, read_bytes(reader)?, read_bytes(reader)?, read_bytes(reader)?))
    }
}

/// Owns a block's pages: they are released when the last run or reader lets go of it.
pub(crate) struct BlockHandle {
    summary: BlockSummary,
    pub home: Home,
}

impl std::ops::Deref for BlockHandle {
    type Target = BlockSummary;

    fn deref(&self) -> &BlockSummary {
        &self.summary
    }
}

impl Drop for BlockHandle {
    fn drop(&mut self) {
        if let Home::Store(store) = &self.home {
            store.release(self.page_ids(), self.disk_bytes());
        }
    }
}

impl BlockHandle {
    pub fn new(summary: BlockSummary, home: Home) -> Arc<Self> {
        if let Home::Store(store) = &home {
            store.retain(summary.disk_bytes());
        }
        Arc::new(BlockHandle { summary, home })
    }

    pub fn copy_to(&self, home: &Home) -> Result<Arc<Self>> {
        let copy = BlockHandle::new(self.summary.clone(), home.clone());
        self.copy_pages(home)?;
        Ok(copy)
    }

    pub fn copy_pages(&self, home: &Home) -> Result<()> {
        self.page_ids().try_for_each(|id| home.write(id, self.home.read(id)?))
    }

    /// Reads its pages, whatever the cache holds.
    pub fn is_sound(&self) -> Result<bool> {
        match self.page_ids().try_for_each(|id| self.home.read_with(id, &|_| Ok(()))) {
            Err(error) if error.state == SqlState::DATA_CORRUPTED => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn cache(&self) -> Option<&PageCache> {
        if let Home::Store(store) = &self.home { Some(&store.cache) } else { None }
    }

    fn cache_bytes(&self) -> u64 {
        if let Home::Store(store) = &self.home { store.cache_bytes } else { 0 }
    }

    fn damaged(&self) -> Error {
        damaged(format!("stored block {}", self.id))
    }

    /// `run_bytes` is the size of the run that it is read as part of.
    #[inline]
    pub fn load(&self, demand: &Demand, run_bytes: u64) -> Result<Arc<Block>> {
        match self.cache().and_then(|cache| cache.get(&self.id)) {
            Some(Cached::Block(block)) if block.held.has_all(demand.columns) => {
                demand.keeps(&block, self.cache_bytes());
                Ok(block)
            }
            Some(Cached::Block(block)) => self.read(demand, block.held, run_bytes),
            _ => self.read(demand, ColumnMask::NONE, run_bytes),
        }
    }

    fn read(&self, demand: &Demand, held: ColumnMask, run_bytes: u64) -> Result<Arc<Block>> {
        let cache_bytes = self.cache_bytes();
        let block = self.home.read_with(self.id, &|bytes| {
            let stored = StoredBlock::parse(bytes)?;
            let columns = demand.choose(&stored, held, run_bytes, cache_bytes);
            Ok(Arc::new(stored.copy(columns)))
        })?;
        if block.rows() != self.rows as usize {
            return Err(self.damaged());
        }
        if let Some(cache) = self.cache().filter(|_| demand.keeps(&block, cache_bytes)) {
            cache.insert(self.id, Cached::Block(block.clone()));
        }
        Ok(block)
    }

    fn annex_page(&self, index: usize) -> Result<Arc<Vec<u8>>> {
        let id = self.id + 1 + index as u64;
        if let Some(Cached::Annex(page)) = self.cache().and_then(|cache| cache.get(&id)) {
            return Ok(page);
        }
        let page = Arc::new(self.home.read(id)?);
        self.cache().inspect(|cache| cache.insert(id, Cached::Annex(page.clone())));
        Ok(page)
    }

    pub fn annex(&self) -> AnnexReader<'_> {
        AnnexReader { handle: self, last_page: None, stored: Vec::new() }
    }
}

pub(crate) struct AnnexReader<'a> {
    handle: &'a BlockHandle,
    /// Neighbouring values share a page.
    last_page: Option<(usize, Arc<Vec<u8>>)>,
    stored: Vec<u8>,
}

impl AnnexReader<'_> {
    pub fn read(&mut self, locator: Locator, out: &mut Vec<u8>) -> Result<()> {
        let mut range = locator.stored_range();
        self.stored.clear();
        while !range.is_empty() {
            let (index, start) = (range.start / PAGE_BYTES_MAX, range.start % PAGE_BYTES_MAX);
            let page = match self.last_page.take() {
                Some((last, page)) if last == index => page,
                _ => self.handle.annex_page(index)?,
            };
            let len = range.len().min(PAGE_BYTES_MAX - start);
            self.stored.extend_from_slice(page.get(start..start + len).ok_or_else(|| self.handle.damaged())?);
            range.start += len;
            self.last_page = Some((index, page));
        }
        locator.expand(&self.stored, out)
    }
}

/// The log names the blocks of a run that has no more than this. Commits wait while the log is written.
const LOGGED_BLOCKS_MAX: usize = if cfg!(test) { 2 } else { 512 };

/// Never empty.
#[derive(Clone)]
pub(crate) struct Run {
    pub id: u64,
    pub blocks: Vec<Arc<BlockHandle>>,
    /// Pages that list the blocks, if those are many. Each passes for a block of no rows.
    listing: Vec<Arc<BlockHandle>>,
    /// Of each block's last key, to search without following pointers.
    heads: Vec<u128>,
    /// Before each block, and in all.
    rows_before: Vec<u64>,
    pub counts: Counts,
    pub bytes: u64,
}

impl Run {
    pub fn new(id: u64, blocks: Vec<Arc<BlockHandle>>) -> Option<Arc<Run>> {
        Run::with_listing(id, blocks, Vec::new())
    }

    /// For a run that the log may come to name.
    pub fn listed(store: &Arc<BlockStore>, blocks: Vec<Arc<BlockHandle>>) -> Result<Option<Arc<Run>>> {
        let (mut listing, mut page) = (Vec::new(), Vec::new());
        let mut write = |page: Vec<u8>| {
            let (id, sizes) = (store.new_ids(1), [0, 0, page.len() as u32, 0, 0]);
            listing.push(BlockHandle::new(BlockSummary::new(id, sizes, &[], &[], &[]), Home::Store(store.clone())));
            store.write(id, page)
        };
        if blocks.len() > LOGGED_BLOCKS_MAX {
            for block in &blocks {
                let start = page.len();
                block.encode(&mut page);
                if start > 0 && page.len() > PAGE_BYTES_MAX {
                    let next = page.split_off(start);
                    write(std::mem::replace(&mut page, next))?;
                }
            }
            write(page)?;
        }
        Ok(Run::with_listing(store.new_ids(1), blocks, listing))
    }

    pub fn under_id(&self, id: u64) -> Arc<Run> {
        let mut run = self.clone();
        run.id = id;
        Arc::new(run)
    }

    fn with_listing(id: u64, blocks: Vec<Arc<BlockHandle>>, listing: Vec<Arc<BlockHandle>>) -> Option<Arc<Run>> {
        let (mut counts, mut bytes) = (Counts::default(), 0);
        let (mut heads, mut rows_before) = (Vec::with_capacity(blocks.len()), Vec::with_capacity(blocks.len() + 1));
        rows_before.push(0);
        for block in &blocks {
            counts.entries += u64::from(block.rows);
            counts.tombstones += u64::from(block.tombstones);
            bytes += block.disk_bytes();
            rows_before.push(counts.entries);
            heads.push(head(block.last_key()));
        }
        (!blocks.is_empty()).then(|| Arc::new(Run { id, blocks, listing, heads, rows_before, counts, bytes }))
    }

    /// The owners of all its pages.
    pub fn handles(&self) -> impl Iterator<Item = &Arc<BlockHandle>> {
        self.blocks.iter().chain(&self.listing)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let named = if self.listing.is_empty() { &self.blocks } else { &self.listing };
        named.iter().for_each(|block| block.encode(&mut out));
        out
    }

    pub fn decode(id: u64, bytes: &[u8], mut handle: impl FnMut(BlockSummary) -> Arc<BlockHandle>) -> Result<Arc<Run>> {
        let (mut blocks, mut listing) = (Vec::new(), Vec::new());
        for named in BlockSummary::decode_all(bytes)? {
            let named = handle(named);
            if named.rows > 0 {
                blocks.push(named);
            } else {
                blocks.extend(named.home.read_with(named.id, &BlockSummary::decode_all)?.into_iter().map(&mut handle));
                listing.push(named);
            }
        }
        Run::with_listing(id, blocks, listing).ok_or_else(|| damaged("a run's directory"))
    }

    /// The first block whose last key is not below `key`.
    #[inline]
    pub fn block_from(&self, key: &[u8]) -> usize {
        let head = head(key);
        let first = self.heads.partition_point(|&other| other < head);
        if self.heads.get(first) != Some(&head) {
            return first;
        }
        first + partition_point(self.blocks.len() - first, |index| self.blocks[first + index].last_key() < key)
    }

    /// The blocks that may have keys in `range`.
    pub fn blocks_in(&self, range: &KeyRange) -> Range<usize> {
        let start = self.block_from(&range.start);
        let end = range.end.as_deref().map_or(self.blocks.len(), |end| {
            let index = self.block_from(end);
            index + usize::from(self.blocks.get(index).is_some_and(|block| block.first_key() < end))
        });
        start..end.max(start)
    }

    pub fn rows_of(&self, blocks: Range<usize>) -> u64 {
        self.rows_before[blocks.end] - self.rows_before[blocks.start]
    }

    /// Reads at most the two blocks at the ends. One that cannot be read counts in full.
    pub fn entries_in(&self, range: &KeyRange) -> u64 {
        let rank = |key: &[u8], if_unreadable: u32| {
            let index = self.block_from(key);
            let within = self.blocks.get(index).filter(|block| block.first_key() < key).map_or(0, |handle| {
                let position = |block: Arc<Block>| block.search(key).unwrap_or_else(|row| row) as u64;
                handle
                    .load(&Demand::keeping(ColumnMask::NONE), self.bytes)
                    .map_or(if_unreadable.min(handle.rows).into(), position)
            });
            self.rows_before[index] + within
        };
        range
            .end
            .as_deref()
            .map_or(self.counts.entries, |end| rank(end, u32::MAX))
            .saturating_sub(rank(&range.start, 0))
    }
}
