//! A block: some hundreds or thousands of consecutive rows, column by column. It never changes, and is read as it is
//! stored. `docs/storage.md` gives the bytes.

mod annex;
mod column;
mod ints;
mod keys;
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
    let mut annex = AnnexWriter { bytes: with_annex.then(Vec::new), values: 0 };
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

pub(crate) struct Block {
    bytes: Vec<u8>,
    rows: usize,
    keys: Keys,
    deleted: Ints,
    /// Ascending.
    column_ids: Vec<ColumnId>,
    columns: Vec<BlockColumn>,
}

impl Block {
    /// Checks the structure. The values in it are vouched for by the checksum, which the caller has verified.
    pub fn parse(bytes: Vec<u8>) -> Result<Block> {
        let mut parser = Parser::new(&bytes);
        if parser.reader.byte()? != FORMAT {
            return Err(damaged("a block's header"));
        }
        let rows = parser.count()?;
        let keys = Keys::parse(&mut parser, rows)?;
        let deleted = Ints::parse(&mut parser, rows)?;
        let (mut column_ids, mut columns) = (Vec::new(), Vec::new());
        for _ in 0..parser.count()? {
            column_ids.push(read_number(&mut parser.reader)?);
            columns.push(BlockColumn::parse(&mut parser, rows)?);
        }
        parser.skip(PADDING)?;
        Ok(Block { bytes, rows, keys, deleted, column_ids, columns })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Block>() + self.bytes.capacity() + self.columns.capacity() * size_of::<BlockColumn>()
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column_ids(&self) -> &[ColumnId] {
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
    fn column(&self, id: ColumnId) -> Option<&BlockColumn> {
        self.column_ids.binary_search(&id).ok().map(|index| &self.columns[index])
    }

    #[inline]
    pub fn cell(&self, id: ColumnId, row: usize) -> Cell<'_> {
        self.column(id).map_or(Cell::Absent, |column| column.cell(&self.bytes, row))
    }

    pub fn append_column(
        &self,
        id: ColumnId,
        rows: &Rows,
        out: &mut Cells,
        read_large: &mut dyn FnMut(Locator, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        match self.column(id) {
            Some(column) => column.append(&self.bytes, rows, out, read_large)?,
            None => out.pad_to(out.len() + rows.len()),
        }
        Ok(())
    }
}
