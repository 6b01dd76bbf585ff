//! Reading one row.

use std::sync::{Arc, OnceLock};

use pgsub_types::{Batch, Datum, Result, Value, Vector};

use super::Page;
use crate::ColumnId;
use crate::block::{Block, Cell, ColumnMask};
use crate::demand::Demand;
use crate::packed_row::PackedRow;
use crate::run::BlockHandle;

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

/// One stored row. It borrows nothing, and decodes only what is asked for.
#[derive(Clone)]
pub struct Row {
    page: Page,
    index: usize,
    /// Its block with all columns, once one is asked for that `page` lacks.
    whole: OnceLock<Arc<Block>>,
    /// A place for each column of the block, to hold its value if that is large and has been asked for.
    large_values: OnceLock<Box<[OnceLock<Vec<u8>>]>>,
}

impl Row {
    pub(crate) fn new(page: Page, index: usize) -> Self {
        Row { page, index, whole: OnceLock::new(), large_values: OnceLock::new() }
    }

    fn packed(&self) -> Option<PackedRow<'_>> {
        match &self.page {
            Page::Leaf(leaf) => leaf.row(self.index).map(PackedRow::new),
            Page::Block(..) => None,
        }
    }

    #[inline]
    fn block_with<'a>(&'a self, block: &'a Block, handle: &BlockHandle, columns: ColumnMask) -> Result<&'a Block> {
        match self.whole.get() {
            _ if block.held.has_all(columns) => Ok(block),
            Some(whole) => Ok(whole),
            None => handle.load(&Demand::keeping(ColumnMask::ALL), 0).map(|whole| &**self.whole.get_or_init(|| whole)),
        }
    }

    /// `None` if the row was written without that column.
    pub fn datum(&self, column: ColumnId) -> Result<Option<Datum<'_>>> {
        let Page::Block(block, handle) = &self.page else {
            return Ok(self.packed().and_then(|mut packed| packed.find(column)));
        };
        match self.block_with(block, handle, ColumnMask::of(column))?.cell(column, self.index) {
            Cell::Absent => Ok(None),
            Cell::Datum(datum) => Ok(Some(datum)),
            Cell::Large(locator) => {
                let ids = self.block_with(block, handle, ColumnMask::ALL)?.column_ids();
                let places = self.large_values.get_or_init(|| vec![OnceLock::new(); ids.len()].into());
                let place = &places[ids.partition_point(|&id| id < column)];
                let mut value = Vec::new();
                if place.get().is_none() {
                    handle.annex().read(locator, &mut value)?;
                }
                Ok(Some(Datum::Bytes(place.get_or_init(|| value))))
            }
        }
    }

    /// Fastest when the ids ascend.
    pub fn datums<'a>(&'a self, columns: &'a [Column]) -> Result<Vec<Datum<'a>>> {
        self.some_datums(columns, |_| true)
    }

    /// With NULL at the positions that are not wanted.
    #[inline]
    pub fn some_datums<'a>(
        &'a self,
        columns: &'a [Column],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Datum<'a>>> {
        let (mut packed, mut datums) = (self.packed(), Vec::with_capacity(columns.len()));
        for (position, column) in columns.iter().enumerate() {
            let datum = match &mut packed {
                _ if !is_wanted(position) => Some(Datum::Null),
                Some(packed) => packed.find(column.id),
                None => self.datum(column.id)?,
            };
            datums.push(datum.unwrap_or_else(|| column.missing.datum()));
        }
        Ok(datums)
    }

    /// As a batch of constants, which take far fewer allocations than other vectors.
    pub(crate) fn read(&self, columns: &[Column]) -> Result<Batch> {
        let constant = |datum: Datum<'_>| Arc::new(Vector::constant(datum.to_value(), 1));
        Ok(Batch::new(self.datums(columns)?.into_iter().map(constant).collect(), 1))
    }

    /// Every column that the row was written with, by ascending id.
    pub fn cells(&self) -> Result<Vec<(ColumnId, Datum<'_>)>> {
        let Page::Block(block, handle) = &self.page else {
            return Ok(self.packed().iter().flat_map(PackedRow::cells).collect());
        };
        let block = self.block_with(block, handle, ColumnMask::ALL)?;
        let mut cells = Vec::with_capacity(block.column_ids().len());
        for &id in block.column_ids() {
            cells.extend(self.datum(id)?.map(|datum| (id, datum)));
        }
        Ok(cells)
    }

    /// Whether the two have the same columns and values: how to tell that a row changed between two views.
    pub fn same_as(&self, other: &Row) -> Result<bool> {
        match (&self.page, &other.page) {
            (Page::Leaf(a), Page::Leaf(b)) if a.row(self.index) == b.row(other.index) => Ok(true),
            (Page::Block(_, a), Page::Block(_, b)) if a.id == b.id && self.index == other.index => Ok(true),
            _ => Ok(self.cells()? == other.cells()?),
        }
    }
}
