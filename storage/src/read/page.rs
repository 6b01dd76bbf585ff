//! Consecutive entries of one layer, in either of their forms.

use std::sync::Arc;

use pgsub_types::Result;

use crate::ColumnId;
use crate::block::{Block, Rows};
use crate::cells::{ABSENT, BYTES, Cells, span_word};
use crate::delta::Leaf;
use crate::packed_row::PackedRow;
use crate::run::BlockHandle;

#[derive(Clone)]
pub(crate) enum Page {
    Leaf(Arc<Leaf>),
    Block(Arc<Block>, Arc<BlockHandle>),
}

impl Page {
    pub fn rows(&self) -> usize {
        match self {
            Page::Leaf(leaf) => leaf.len(),
            Page::Block(block, _) => block.rows(),
        }
    }

    pub fn is(&self, other: &Page) -> bool {
        match (self, other) {
            (Page::Leaf(a), Page::Leaf(b)) => Arc::ptr_eq(a, b),
            (Page::Block(_, a), Page::Block(_, b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Roughly the memory that holding and decoding it takes.
    pub fn weight_bytes(&self) -> usize {
        match self {
            Page::Leaf(leaf) => leaf.bytes(),
            Page::Block(_, handle) => handle.bytes.max(handle.string_bytes) as usize,
        }
    }

    #[inline]
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        match self {
            Page::Leaf(leaf) => leaf.search(key),
            Page::Block(block, _) => block.search(key),
        }
    }

    #[inline]
    pub fn append_key(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Page::Leaf(leaf) => out.extend_from_slice(leaf.key(row)),
            Page::Block(block, _) => block.append_key(row, out),
        }
    }

    #[inline]
    pub fn may_have_tombstones(&self) -> bool {
        match self {
            Page::Leaf(_) => true,
            Page::Block(block, _) => block.has_tombstones(),
        }
    }

    #[inline]
    pub fn is_deleted(&self, row: usize) -> bool {
        match self {
            Page::Leaf(leaf) => leaf.row(row).is_none(),
            Page::Block(block, _) => block.is_deleted(row),
        }
    }

    pub fn append_keys(&self, rows: &Rows, out: &mut Cells) {
        for row in rows.iter() {
            let start = out.data.len();
            self.append_key(row, &mut out.data);
            out.words.push(span_word(start, out.data.len() - start));
            out.tags.push(if self.is_deleted(row) { ABSENT } else { BYTES });
        }
    }

    /// Visits each column that these rows have, some perhaps more than once.
    pub fn visit_column_ids(&self, rows: &Rows, visit: &mut dyn FnMut(ColumnId)) {
        match self {
            Page::Leaf(leaf) => {
                let mut previous = Vec::new();
                for packed in rows.iter().filter_map(|row| leaf.row(row)) {
                    for (index, (id, _)) in PackedRow::new(packed).cells().enumerate() {
                        if previous.get(index) != Some(&id) {
                            previous.truncate(index);
                            previous.push(id);
                            visit(id);
                        }
                    }
                }
            }
            Page::Block(block, _) => block.column_ids().iter().copied().for_each(visit),
        }
    }

    pub fn append_columns(&self, rows: &Rows, ids: &[ColumnId], out: &mut [Cells]) -> Result<()> {
        match self {
            Page::Leaf(leaf) => {
                for row in rows.iter() {
                    let mut packed = PackedRow::new(leaf.row(row).unwrap_or_default());
                    ids.iter().zip(&mut *out).for_each(|(&id, cells)| cells.push(packed.find(id)));
                }
                Ok(())
            }
            Page::Block(block, handle) => {
                let mut annex = handle.annex();
                ids.iter().zip(out).try_for_each(|(&id, cells)| {
                    block.append_column(id, rows, cells, &mut |locator, out| annex.read(locator, out))
                })
            }
        }
    }
}
