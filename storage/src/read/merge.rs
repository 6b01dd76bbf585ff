//! Interleaves layers by key. Each step takes from the leading cursor every row that comes before the runner-up's
//! next key, found by a search, so the work follows the number of changes and not the number of rows.

use std::cmp::Ordering;
use std::sync::Arc;

use pgsub_types::Result;

use super::cursor::{Course, Cursor, Place};
use super::{Chunk, ChunkBuilder, ScanOptions};
use crate::ColumnMask;
use crate::demand::{Caching, Demand};
use crate::key::KeyRange;
use crate::run::{BlockHandle, BlockSummary};
use crate::tree::Layer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tombstones {
    /// They may hide rows in older layers that are not part of the merge.
    Keep,
    Drop,
}

pub(crate) struct Merge {
    course: Course,
    tombstones: Tombstones,
    /// Oldest first.
    cursors: Vec<Cursor>,
    /// The cursors that have entries left; the leader is last.
    queue: Vec<usize>,
    /// The cursor that took the last step.
    previous_leader: usize,
    /// The first key that several layers had, if that is wanted.
    pub duplicate: Option<Vec<u8>>,
    notes_duplicate: bool,
}

impl Merge {
    pub fn for_scan(layers: impl Iterator<Item = Layer>, options: ScanOptions) -> Result<Merge> {
        let demand =
            Demand { columns: options.columns, caching: options.footprint.map_or(Caching::Keep, Caching::Within) };
        let course = Course { range: options.range, backward: options.backward, demand };
        let mut bounds = options.bounds;
        let cursors = layers.map(|layer| Cursor::new(layer, std::mem::take(&mut bounds), &course));
        Ok(Merge::new(cursors.collect::<Result<_>>()?, course, Tombstones::Drop, false))
    }

    pub fn for_rewrite(layers: &[Layer], tombstones: Tombstones) -> Result<Merge> {
        let demand = Demand { columns: ColumnMask::ALL, caching: Caching::Bypass };
        let course = Course { range: KeyRange::all(), backward: false, demand };
        let cursors = layers.iter().map(|layer| Cursor::new(layer.clone(), Vec::new(), &course));
        Ok(Merge::new(cursors.collect::<Result<_>>()?, course, tombstones, true))
    }

    fn new(cursors: Vec<Cursor>, course: Course, tombstones: Tombstones, notes_duplicate: bool) -> Merge {
        let queue = Vec::with_capacity(cursors.len());
        let mut merge =
            Merge { course, tombstones, cursors, queue, previous_leader: 0, duplicate: None, notes_duplicate };
        (0..merge.cursors.len()).for_each(|cursor| merge.enqueue(cursor));
        merge
    }

    #[inline]
    fn compare_keys(&self, a: usize, b: usize) -> Ordering {
        let (a, b) = (&self.cursors[a], &self.cursors[b]);
        a.head.cmp(&b.head).then_with(|| a.key.cmp(&b.key))
    }

    /// On equal keys the newer layer leads.
    #[inline]
    fn leads(&self, a: usize, b: usize) -> bool {
        match self.compare_keys(a, b) {
            Ordering::Equal => a > b,
            order => order.is_lt() != self.course.backward,
        }
    }

    #[inline]
    fn enqueue(&mut self, cursor: usize) {
        if !matches!(self.cursors[cursor].place, Place::End) {
            let position = self.queue.partition_point(|&other| self.leads(cursor, other));
            self.queue.insert(position, cursor);
        }
    }

    /// Passes the next block whole and unread, if no other layer reaches into it and it is `wanted`. Forward only.
    #[inline]
    pub fn take_block(&mut self, wanted: impl Fn(&BlockSummary) -> bool) -> Result<Option<Arc<BlockHandle>>> {
        let Some((&leader, others)) = self.queue.split_last() else { return Ok(None) };
        let Place::Before(block) = &self.cursors[leader].place else { return Ok(None) };
        let is_alone = others.last().is_none_or(|&next| block.last_key() < self.cursors[next].key.as_slice());
        if !is_alone || !wanted(block) || block.tombstones > 0 && self.tombstones == Tombstones::Drop {
            return Ok(None);
        }
        let block = block.clone();
        self.queue.pop();
        self.cursors[leader].next_page(&self.course)?;
        self.enqueue(leader);
        Ok(Some(block))
    }

    /// Adds at most `rows_max` rows, perhaps none. Returns false at the end.
    pub fn step(&mut self, rows_max: usize, builder: &mut ChunkBuilder) -> Result<bool> {
        let Some(leader) = self.queue.pop() else { return Ok(false) };
        while let Some(&hidden) = self.queue.last().filter(|&&next| self.compare_keys(leader, next).is_eq()) {
            if self.notes_duplicate && self.duplicate.is_none() {
                self.duplicate = Some(self.cursors[leader].key.clone());
            }
            self.queue.pop();
            self.cursors[hidden].load(&self.course)?;
            self.cursors[hidden].advance(1, &self.course)?;
            self.enqueue(hidden);
        }
        self.cursors[leader].load(&self.course)?;
        let Place::In(page, rows) = &self.cursors[leader].place else { unreachable!("a queued cursor has entries") };

        let backward = self.course.backward;
        let count = match self.queue.last() {
            None => rows.len(),
            // Where layers alternate row by row, a search would be wasted.
            Some(_) if leader != self.previous_leader && self.queue.len() > 1 => 1,
            Some(&next) => match (page.search(&self.cursors[next].key), backward) {
                (Ok(row) | Err(row), false) => row.min(rows.end) - rows.start,
                (Ok(row), true) => rows.end - (row + 1).max(rows.start),
                (Err(row), true) => rows.end - row.max(rows.start),
            },
        };
        let count = count.min(rows_max);
        let taken = if backward { rows.end - count..rows.end } else { rows.start..rows.start + count };

        let mut part = self.cursors[leader].part;
        let mut push = |rows| builder.push(*part.get_or_insert_with(|| builder.next_part()), page, rows, backward);
        if self.tombstones == Tombstones::Keep || !page.may_have_tombstones() {
            push(taken);
        } else {
            let mut push_if_live = |row: usize| {
                if !page.is_deleted(row) {
                    push(row..row + 1);
                }
            };
            if backward { taken.rev().for_each(&mut push_if_live) } else { taken.for_each(&mut push_if_live) }
        }
        self.cursors[leader].part = part;
        self.cursors[leader].advance(count, &self.course)?;
        self.previous_leader = leader;
        self.enqueue(leader);
        Ok(true)
    }

    /// Takes what `builder` holds; `None` if that is no rows.
    pub fn finish_chunk(&mut self, builder: &mut ChunkBuilder) -> Option<Chunk> {
        if builder.rows() == 0 {
            return None;
        }
        self.cursors.iter_mut().for_each(|cursor| cursor.part = None);
        Some(builder.finish())
    }
}
