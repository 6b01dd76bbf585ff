//! Walks the entries of one layer that lie in a range, forward or backward.

use std::ops::Range;
use std::sync::Arc;

use pgsub_types::Result;

use super::Page;
use crate::block::zones::{self, ColumnBounds};
use crate::demand::Demand;
use crate::key::{KeyRange, head};
use crate::run::BlockHandle;
use crate::tree::Layer;

/// What all the cursors of a merge share.
pub(super) struct Course {
    pub range: KeyRange,
    pub backward: bool,
    pub demand: Demand,
}

pub(super) enum Place {
    /// At the near end of a block that lies wholly in the range and has not been read.
    Before(Arc<BlockHandle>),
    /// The rows of the page that are yet to come; never none.
    In(Page, Range<usize>),
    End,
}

pub(super) struct Cursor {
    layer: Layer,
    /// Blocks outside these are skipped, which is safe only in the oldest layer: elsewhere they hide older rows.
    bounds: Vec<ColumnBounds>,
    /// The blocks of a run that are yet to come.
    blocks: Range<usize>,
    pub place: Place,
    /// Of the next entry.
    pub key: Vec<u8>,
    pub head: u128,
    /// The page's number in the chunk being built, once it has one.
    pub part: Option<u32>,
}

impl Cursor {
    pub fn new(layer: Layer, bounds: Vec<ColumnBounds>, course: &Course) -> Result<Cursor> {
        let blocks = layer.as_run().map_or(0..0, |run| run.blocks_in(&course.range));
        let mut cursor = Cursor { layer, bounds, blocks, place: Place::End, key: Vec::new(), head: 0, part: None };
        cursor.next_page(course)?;
        Ok(cursor)
    }

    /// Moves on from the current page, or to the first if there is none.
    pub fn next_page(&mut self, course: &Course) -> Result<()> {
        let previous = std::mem::replace(&mut self.place, Place::End);
        self.part = None;
        match &self.layer {
            Layer::Delta(delta) => {
                let leaf = match (&previous, course.backward) {
                    (Place::In(Page::Leaf(leaf), _), false) => delta.first_leaf_from(leaf.key(leaf.len() - 1), false),
                    (Place::In(Page::Leaf(leaf), _), true) => delta.last_leaf_before(Some(leaf.key(0))),
                    (_, false) => delta.first_leaf_from(&course.range.start, true),
                    (_, true) => delta.last_leaf_before(course.range.end.as_deref()),
                };
                if let Some(leaf) = leaf {
                    self.enter(Page::Leaf(leaf.clone()), course);
                }
            }
            Layer::Run(run) => {
                while let Some(index) = if course.backward { self.blocks.next_back() } else { self.blocks.next() } {
                    if zones::exclude(run.blocks[index].zones(), &self.bounds)? {
                        continue;
                    }
                    let handle = run.blocks[index].clone();
                    if handle.first_key() < course.range.start.as_slice() || !course.range.ends_after(handle.last_key())
                    {
                        self.enter(Page::Block(handle.load(&course.demand, run.bytes)?, handle), course);
                    } else {
                        self.key.clear();
                        self.key.extend_from_slice(if course.backward {
                            handle.last_key()
                        } else {
                            handle.first_key()
                        });
                        self.head = head(&self.key);
                        self.place = Place::Before(handle);
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    /// A page with nothing in the range lies past its far end, so the walk is over.
    fn enter(&mut self, page: Page, course: &Course) {
        let position = |key: &[u8]| page.search(key).unwrap_or_else(|row| row);
        let start = if course.range.start.is_empty() { 0 } else { position(&course.range.start) };
        let rows = start..course.range.end.as_deref().map_or(page.rows(), position);
        if !rows.is_empty() {
            self.place = Place::In(page, rows);
            self.read_key(course);
        }
    }

    #[inline]
    fn read_key(&mut self, course: &Course) {
        if let Place::In(page, rows) = &self.place {
            self.key.clear();
            page.append_key(if course.backward { rows.end - 1 } else { rows.start }, &mut self.key);
            self.head = head(&self.key);
        }
    }

    /// Reads the block that the cursor is before, if it is.
    #[inline]
    pub fn load(&mut self, course: &Course) -> Result<()> {
        if let (Place::Before(handle), Layer::Run(run)) = (&self.place, &self.layer) {
            let page = Page::Block(handle.load(&course.demand, run.bytes)?, handle.clone());
            self.place = Place::In(page, 0..handle.rows as usize);
        }
        Ok(())
    }

    /// Passes `count` entries of a loaded page.
    #[inline]
    pub fn advance(&mut self, count: usize, course: &Course) -> Result<()> {
        let Place::In(page, rows) = &mut self.place else { return Ok(()) };
        if count == rows.len() {
            let is_cut_short = if course.backward { rows.start > 0 } else { rows.end < page.rows() };
            if is_cut_short {
                self.place = Place::End;
                return Ok(());
            }
            return self.next_page(course);
        }
        if course.backward {
            rows.end -= count;
        } else {
            rows.start += count;
        }
        self.read_key(course);
        Ok(())
    }
}
