//! A block: some hundreds or thousands of consecutive rows, column by column. It never changes, and is read as it is
//! stored. `docs/storage.md` gives the bytes.

mod annex;
mod column;
mod ints;
mod keys;
mod mask;
pub(crate) mod zones;

use std::ops::Range;

use pgsub_types::Result;

use self::annex::AnnexWriter;
pub(crate) use self::annex::Locator;
use self::column::BlockColumn;
pub(crate) use self::column::Cell;
pub(crate) use self::ints::Rows;
use self::ints::{Ints, PADDING, Parser};
use self::keys::Keys;
pub use self::mask::ColumnMask;
use crate::ColumnId;
use crate::cells::{ABSENT, Cells, RowBuffer};
use crate::codec::{damaged, push_count, read_number};

const FORMAT: u8 = 1;

pub(crate) struct EncodedBlock {
    pub bytes: Vec<u8>,
    pub annex: Vec<u8>,
    pub zones: Vec<u8>,
    pub tombstones: usize,
    pub has_large_values: bool,
}

/// Without `with_annex`, a block that has large values comes out at its true size but must not be stored.
pub(crate) fn encode(buffer: &RowBuffer, rows: Range<usize>, with_annex: bool) -> EncodedBlock {
    let (mut bytes, mut zones) = (vec![FORMAT], Vec::new());
    let mut annex = AnnexWriter::new(!with_annex);
    push_count(&mut bytes, rows.len());
    Keys::write(&buffer.keys, rows.clone(), &mut bytes);

    let key_tags = &buffer.keys.tags[rows.clone()];
    let tombstones = key_tags.iter().filter(|&&tag| tag == ABSENT).count();
    match tombstones {
        0 => Ints::write_constant(0, &mut bytes),
        _ => Ints::write(&key_tags.iter().map(|&tag| i64::from(tag == ABSENT)).collect::<Vec<_>>(), &mut bytes),
    }

    let is_used = |(_, cells): &(&ColumnId, &Cells)| cells.tags[rows.clone()].iter().any(|&tag| tag != ABSENT);
    let columns: Vec<_> = buffer.column_ids.iter().zip(&buffer.columns).filter(is_used).collect();
    push_count(&mut bytes, columns.len());
    for (&id, cells) in columns {
        column::write(id, cells, rows.clone(), &mut bytes, &mut annex, &mut zones);
    }
    bytes.extend_from_slice(&[0; PADDING]);
    EncodedBlock {
        bytes,
        annex: annex.bytes.unwrap_or_default(),
        zones,
        tombstones,
        has_large_values: annex.values > 0,
    }
}

/// A block as it is stored, and where its parts lie.
pub(crate) struct StoredBlock<'a> {
    /// All that comes before the columns.
    head: &'a [u8],
    rows: usize,
    keys: Keys,
    deleted: Ints,
    columns: Vec<(ColumnId, &'a [u8], BlockColumn)>,
}

impl<'a> StoredBlock<'a> {
    /// Checks the structure. The values in it are vouched for by the checksum, which the caller has verified.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut parser = Parser::new(bytes);
        if parser.reader.byte()? != FORMAT {
            return Err(damaged("a block's header"));
        }
        let rows = parser.count()?;
        let keys = Keys::parse(&mut parser, rows)?;
        let deleted = Ints::parse(&mut parser, rows)?;
        let count = parser.count()?;
        let head = parser.begin_part();
        let mut columns = Vec::with_capacity(count.min(bytes.len()));
        for _ in 0..count {
            let (id, column) = (read_number(&mut parser.reader)?, BlockColumn::parse(&mut parser, rows)?);
            columns.push((id, parser.begin_part(), column));
        }
        parser.skip(PADDING)?;
        Ok(StoredBlock { head, rows, keys, deleted, columns })
    }

    pub fn bytes_with(&self, wanted: ColumnMask) -> usize {
        let columns = self.columns.iter().filter(|(id, ..)| wanted.has(*id));
        self.head.len() + columns.map(|(_, bytes, _)| bytes.len()).sum::<usize>() + PADDING
    }

    pub fn copy(self, held: ColumnMask) -> Block {
        let mut bytes = Vec::with_capacity(self.bytes_with(held));
        bytes.extend_from_slice(self.head);
        let count = self.columns.iter().filter(|(id, ..)| held.has(*id)).count();
        let (mut column_ids, mut columns) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (id, stored, column) in self.columns.into_iter().filter(|(id, ..)| held.has(*id)) {
            column_ids.push(id);
            columns.push((bytes.len(), column));
            bytes.extend_from_slice(stored);
        }
        bytes.extend_from_slice(&[0; PADDING]);
        Block { bytes, rows: self.rows, keys: self.keys, deleted: self.deleted, held, column_ids, columns }
    }
}

/// A block in memory, with all of its columns or some.
pub(crate) struct Block {
    bytes: Vec<u8>,
    rows: usize,
    keys: Keys,
    deleted: Ints,
    pub held: ColumnMask,
    /// Ascending.
    column_ids: Vec<ColumnId>,
    /// Each with where its bytes start.
    columns: Vec<(usize, BlockColumn)>,
}

/// A column that was left out would otherwise pass for one that the rows lack.
const UNANNOUNCED: &str = "a reader asks for a column that it did not announce";

impl Block {
    pub fn memory_bytes(&self) -> usize {
        size_of::<Block>() + self.bytes.capacity() + self.columns.capacity() * size_of::<(usize, BlockColumn)>()
    }

    /// What it would take if it held no other columns.
    pub fn memory_bytes_with(&self, wanted: ColumnMask) -> usize {
        let ends = self.columns.iter().skip(1).map(|(start, _)| *start).chain([self.bytes.len()]);
        let others = self.column_ids.iter().zip(&self.columns).zip(ends).filter(|((id, _), _)| !wanted.has(**id));
        self.memory_bytes() - others.map(|((_, column), end)| end - column.0 + size_of_val(column)).sum::<usize>()
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column_ids(&self) -> &[ColumnId] {
        assert!(self.held == ColumnMask::ALL, "{UNANNOUNCED}");
        &self.column_ids
    }

    #[inline]
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        self.keys.search(&self.bytes, key)
    }

    #[inline]
    pub fn append_key(&self, row: usize, out: &mut Vec<u8>) {
        self.keys.append(&self.bytes, row, out);
    }

    #[inline]
    pub fn has_tombstones(&self) -> bool {
        self.deleted.constant() != Some(0)
    }

    #[inline]
    pub fn is_deleted(&self, row: usize) -> bool {
        self.has_tombstones() && self.deleted.get(&self.bytes, row) != 0
    }

    #[inline]
    fn column(&self, id: ColumnId) -> Option<(&BlockColumn, &[u8])> {
        assert!(self.held.has(id), "{UNANNOUNCED}");
        let (start, column) = &self.columns[self.column_ids.binary_search(&id).ok()?];
        Some((column, &self.bytes[*start..]))
    }

    #[inline]
    pub fn cell(&self, id: ColumnId, row: usize) -> Cell<'_> {
        self.column(id).map_or(Cell::Absent, |(column, bytes)| column.cell(bytes, row))
    }

    pub fn append_column(
        &self,
        id: ColumnId,
        rows: &Rows,
        out: &mut Cells,
        read_large: &mut dyn FnMut(Locator, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        match self.column(id) {
            Some((column, bytes)) => column.append(bytes, rows, out, read_large)?,
            None => out.pad_to(out.len() + rows.len()),
        }
        Ok(())
    }
}
