//! Recent changes, in memory: a B+tree whose clones share nodes until one of them writes. That is all that snapshots,
//! statement views and savepoints need. A deletion is an entry without a row, a *tombstone*, so no leaf is ever empty.

use std::ops::Range;
use std::sync::Arc;

use crate::key::{KeyRange, head, partition_point};

/// A write to a shared node copies it, so nodes are small.
const LEAF_ENTRIES_MAX: usize = 64;
const LEAF_BYTES_MAX: usize = 8 << 10;
const BRANCH_CHILDREN_MAX: usize = 32;

const STRETCH_SLOTS: usize = 8;

const TOMBSTONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    head: u128,
    /// The key starts here, and the row follows it.
    offset: u32,
    key_len: u32,
    row_len: u32,
}

impl Slot {
    fn row_bytes(&self) -> usize {
        if self.row_len == TOMBSTONE { 0 } else { self.row_len as usize }
    }
}

#[derive(Default)]
pub(crate) struct Leaf {
    slots: Vec<Slot>,
    data: Vec<u8>,
}

/// A leaf is cloned in order to be written to, so the clone gets a little room.
impl Clone for Leaf {
    fn clone(&self) -> Self {
        let mut leaf = Leaf::with_capacity(self.len() + 2, self.data.len() + 256);
        leaf.slots.extend_from_slice(&self.slots);
        leaf.data.extend_from_slice(&self.data);
        leaf
    }
}

impl Leaf {
    fn with_capacity(entries: usize, bytes: usize) -> Leaf {
        Leaf { slots: Vec::with_capacity(entries), data: Vec::with_capacity(bytes) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        let slot = &self.slots[index];
        &self.data[slot.offset as usize..][..slot.key_len as usize]
    }

    /// `None` for a tombstone.
    #[inline]
    pub fn row(&self, index: usize) -> Option<&[u8]> {
        let slot = &self.slots[index];
        let start = slot.offset as usize + slot.key_len as usize;
        (slot.row_len != TOMBSTONE).then(|| &self.data[start..start + slot.row_len as usize])
    }

    /// As `slice::binary_search`.
    #[inline]
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        self.search_with_head(key, head(key))
    }

    #[inline]
    fn search_with_head(&self, key: &[u8], head: u128) -> Result<usize, usize> {
        // Two rounds of loads that can miss the processor's cache together, where a binary search would wait for each.
        let is_before = |slot: &&Slot| slot.head < head;
        let stretch = self.slots.iter().step_by(STRETCH_SLOTS).skip(1).filter(is_before).count() * STRETCH_SLOTS;
        let first = stretch + self.slots[stretch..].iter().take(STRETCH_SLOTS).filter(is_before).count();
        match self.slots.get(first) {
            Some(slot) if slot.head == head && slot.key_len as usize == key.len() && key.len() <= 16 => Ok(first),
            Some(slot) if slot.head == head => {
                let alike = self.slots[first..].iter().take_while(|slot| slot.head == head).count();
                let index = first + partition_point(alike, |index| self.key(first + index) < key);
                if index < first + alike && self.key(index) == key { Ok(index) } else { Err(index) }
            }
            _ => Err(first),
        }
    }

    fn store(&mut self, key: &[u8], head: u128, row: Option<&[u8]>) -> Slot {
        let (offset, bytes) = (self.data.len(), key.len() + row.map_or(0, <[u8]>::len));
        if self.data.capacity() < offset + bytes {
            // Doubling would leave a quarter of the delta's memory unused.
            self.data.reserve_exact(bytes + (offset / 4).clamp(128, LEAF_BYTES_MAX));
        }
        self.data.extend_from_slice(key);
        self.data.extend_from_slice(row.unwrap_or_default());
        let row_len = row.map_or(TOMBSTONE, |row| row.len() as u32);
        Slot { head, offset: offset as u32, key_len: key.len() as u32, row_len }
    }

    fn insert(&mut self, index: usize, key: &[u8], head: u128, row: Option<&[u8]>) {
        let slot = self.store(key, head, row);
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(8);
        }
        self.slots.insert(index, slot);
    }

    fn replace(&mut self, index: usize, key: &[u8], row: Option<&[u8]>) {
        let slot = &mut self.slots[index];
        match row {
            None => slot.row_len = TOMBSTONE,
            Some(row) if row.len() <= slot.row_bytes() => {
                slot.row_len = row.len() as u32;
                self.data[slot.offset as usize + key.len()..][..row.len()].copy_from_slice(row);
            }
            Some(_) => {
                let head = slot.head;
                self.slots[index] = self.store(key, head, row);
            }
        }
    }

    fn live_bytes(&self, entries: Range<usize>) -> usize {
        self.slots[entries].iter().map(|slot| slot.key_len as usize + slot.row_bytes()).sum()
    }

    /// A copy of these entries, without the bytes of replaced rows.
    fn extract(&self, entries: Range<usize>) -> Leaf {
        let mut leaf = Leaf::with_capacity(entries.len(), self.live_bytes(entries.clone()));
        for index in entries {
            let slot = leaf.store(self.key(index), self.slots[index].head, self.row(index));
            leaf.slots.push(slot);
        }
        leaf
    }

    /// Returns the right part if the leaf had to be split.
    fn keep_small(&mut self, was_appended: bool) -> Option<Leaf> {
        let len = self.len();
        if len <= LEAF_ENTRIES_MAX && self.data.len() <= LEAF_BYTES_MAX {
            return None;
        }
        let live_bytes = self.live_bytes(0..len);
        if len == 1 || len <= LEAF_ENTRIES_MAX && live_bytes <= LEAF_BYTES_MAX / 4 * 3 {
            if live_bytes < self.data.len() {
                *self = self.extract(0..len);
            }
            return None;
        }
        if was_appended
            && live_bytes == self.data.len()
            && self.slots[len - 1].offset as usize == self.live_bytes(0..len - 1)
        {
            // Ascending keys leave full leaves behind them.
            let right = self.extract(len - 1..len);
            self.data.truncate(self.data.len() - right.data.len());
            self.data.shrink_to(2 * LEAF_BYTES_MAX);
            self.slots.pop();
            return Some(right);
        }
        let right = self.extract(len / 2..len);
        *self = self.extract(0..len / 2);
        Some(right)
    }
}

#[derive(Clone)]
struct Branch {
    /// The least key that each child but the first may hold.
    separators: Leaf,
    children: Vec<Node>,
}

impl Branch {
    #[inline]
    fn child_for(&self, key: &[u8], head: u128) -> usize {
        self.separators.search_with_head(key, head).map_or_else(|index| index, |index| index + 1)
    }
}

#[derive(Clone)]
enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub entries: u64,
    pub tombstones: u64,
}

impl Node {
    /// Returns a new right sibling and its separator if the node was split.
    fn put(
        &mut self,
        key: &[u8],
        head: u128,
        row: Option<&[u8]>,
        is_last: bool,
        counts: &mut Counts,
    ) -> Option<(Vec<u8>, Node)> {
        match self {
            Node::Leaf(leaf) => {
                let leaf = Arc::make_mut(leaf);
                let found = leaf.search_with_head(key, head);
                match found {
                    Ok(index) => {
                        counts.tombstones -= u64::from(leaf.row(index).is_none());
                        leaf.replace(index, key, row);
                    }
                    Err(index) => {
                        counts.entries += 1;
                        leaf.insert(index, key, head, row);
                    }
                }
                counts.tombstones += u64::from(row.is_none());
                let right = leaf.keep_small(is_last && found == Err(leaf.len() - 1))?;
                Some((right.key(0).to_vec(), Node::Leaf(Arc::new(right))))
            }
            Node::Branch(branch) => {
                let branch = Arc::make_mut(branch);
                let index = branch.child_for(key, head);
                let is_last = is_last && index + 1 == branch.children.len();
                let (separator, sibling) = branch.children[index].put(key, head, row, is_last, counts)?;
                branch.separators.insert(index, &separator, self::head(&separator), None);
                branch.children.insert(index + 1, sibling);
                let len = branch.children.len();
                (len > BRANCH_CHILDREN_MAX).then(|| {
                    let separator = branch.separators.key(len / 2 - 1).to_vec();
                    let separators = branch.separators.extract(len / 2..len - 1);
                    branch.separators = branch.separators.extract(0..len / 2 - 1);
                    let children = branch.children.split_off(len / 2);
                    (separator, Node::Branch(Arc::new(Branch { separators, children })))
                })
            }
        }
    }

    fn first_leaf_from(&self, key: &[u8], is_inclusive: bool) -> Option<&Arc<Leaf>> {
        match self {
            Node::Leaf(leaf) => {
                let last = leaf.key(leaf.len() - 1);
                (last > key || is_inclusive && last == key).then_some(leaf)
            }
            Node::Branch(branch) => {
                let children = &branch.children[branch.child_for(key, head(key))..];
                children.iter().find_map(|child| child.first_leaf_from(key, is_inclusive))
            }
        }
    }

    fn last_leaf_before(&self, end: Option<&[u8]>) -> Option<&Arc<Leaf>> {
        match self {
            Node::Leaf(leaf) => end.is_none_or(|end| leaf.key(0) < end).then_some(leaf),
            Node::Branch(branch) => {
                let last = end.map_or(branch.children.len() - 1, |end| branch.child_for(end, head(end)));
                branch.children[..=last].iter().rev().find_map(|child| child.last_leaf_before(end))
            }
        }
    }

    /// Exact in the leaves at the ends; between them, `entries` is taken to be spread evenly.
    fn estimate(&self, start: &[u8], end: Option<&[u8]>, entries: u64) -> u64 {
        match self {
            Node::Leaf(leaf) => {
                let position = |key| leaf.search(key).unwrap_or_else(|index| index);
                end.map_or(leaf.len(), position).saturating_sub(position(start)) as u64
            }
            Node::Branch(branch) => {
                let share = entries.div_ceil(branch.children.len() as u64);
                let first = branch.child_for(start, head(start));
                let last = end.map_or(branch.children.len() - 1, |end| branch.child_for(end, head(end)));
                if first >= last {
                    return branch.children[first].estimate(start, end, share);
                }
                branch.children[first].estimate(start, None, share)
                    + (last - first - 1) as u64 * share
                    + branch.children[last].estimate(&[], end, share)
            }
        }
    }

    fn for_each(&self, visit: &mut impl FnMut(&[u8], Option<&[u8]>)) {
        match self {
            Node::Leaf(leaf) => (0..leaf.len()).for_each(|index| visit(leaf.key(index), leaf.row(index))),
            Node::Branch(branch) => branch.children.iter().for_each(|child| child.for_each(visit)),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Delta {
    /// Zero while a transaction is writing to it.
    pub id: u64,
    root: Option<Node>,
    pub counts: Counts,
}

/// The memory that an entry is taken to need. Replacing one is charged alike, since it lengthens the log.
pub(crate) fn entry_cost(key: &[u8], row: Option<&[u8]>) -> usize {
    (key.len() + row.map_or(0, <[u8]>::len) + size_of::<Slot>()) * 5 / 4
}

impl Delta {
    pub fn with_id(id: u64) -> Delta {
        Delta { id, ..Delta::default() }
    }

    pub fn put(&mut self, key: &[u8], row: Option<&[u8]>) {
        let root = self.root.get_or_insert_with(|| Node::Leaf(Arc::default()));
        if let Some((separator, sibling)) = root.put(key, head(key), row, true, &mut self.counts) {
            let mut separators = Leaf::default();
            separators.insert(0, &separator, head(&separator), None);
            *root = Node::Branch(Arc::new(Branch { separators, children: vec![root.clone(), sibling] }));
        }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<(&Arc<Leaf>, usize)> {
        let (mut node, head) = (self.root.as_ref()?, head(key));
        loop {
            match node {
                Node::Leaf(leaf) => return Some((leaf, leaf.search_with_head(key, head).ok()?)),
                Node::Branch(branch) => node = &branch.children[branch.child_for(key, head)],
            }
        }
    }

    /// The first leaf that has a key above `key`, or equal to it if `is_inclusive`.
    pub fn first_leaf_from(&self, key: &[u8], is_inclusive: bool) -> Option<&Arc<Leaf>> {
        self.root.as_ref()?.first_leaf_from(key, is_inclusive)
    }

    /// The last leaf that has a key below `end`.
    pub fn last_leaf_before(&self, end: Option<&[u8]>) -> Option<&Arc<Leaf>> {
        self.root.as_ref()?.last_leaf_before(end)
    }

    pub fn estimate_entries(&self, range: &KeyRange) -> u64 {
        match &self.root {
            Some(root) if *range != KeyRange::all() => {
                root.estimate(&range.start, range.end.as_deref(), self.counts.entries)
            }
            _ => self.counts.entries,
        }
    }

    pub fn for_each(&self, visit: &mut impl FnMut(&[u8], Option<&[u8]>)) {
        if let Some(root) = &self.root {
            root.for_each(visit);
        }
    }
}
