//! Under `REPLICA IDENTITY FULL` the publisher names a row by all its values. So a replicated row without a key that is
//! edited here keeps the values that the edit replaced, in one more hidden column, until apply writes it again.

use foldhash::HashMap;
use pgsub_storage::{Column, ColumnId, ScanOptions};
use pgsub_types::{Datum, Result, row};

use super::change::{Access, Keyed};
use super::layout::{KeyLayout, Layout};
use super::stored_row::{Provenance, StoredRow};

/// Holds pairs of a column's id and its value.
pub(super) const AS_SENT: ColumnId = 10_003;

/// What to keep with a replicated row that is being edited, if anything.
pub(super) fn replaced_values(
    access: Access<'_>,
    layout: &Layout,
    old: Keyed<'_>,
    new: &[Datum<'_>],
) -> Result<Option<Vec<u8>>> {
    if layout.primary().is_unique && !layout.indexes.iter().any(|index| index.is_hash) {
        return Ok(None);
    }
    let Some(stored) = access.get(layout, old.key)? else { return Ok(None) };
    let (sent, mut packed) = (values(&stored, layout)?, Vec::new());
    for ((column, sent), _) in layout.stored.iter().zip(sent).zip(new).filter(|((_, sent), new)| sent != *new) {
        row::push_varint(&mut packed, column.id.into());
        row::push(&mut packed, sent);
    }
    Ok(Some(packed))
}

/// The row as its publisher has it.
pub(super) fn values<'a>(stored: &'a StoredRow, layout: &'a Layout) -> Result<Vec<Datum<'a>>> {
    static COLUMN: std::sync::LazyLock<[Column; 1]> = std::sync::LazyLock::new(|| [Column::new(AS_SENT)]);
    let mut values = stored.row.datums(&layout.stored)?;
    let mut replaced = row::Reader::new(stored.row.datums(&*COLUMN)?[0].non_null().map_or(&[], Datum::bytes));
    while !replaced.rest().is_empty() {
        let (id, value) = (replaced.varint()?, replaced.datum()?);
        if let Some(position) = layout.stored.iter().position(|column| u64::from(column.id) == id) {
            values[position] = value;
        }
    }
    Ok(values)
}

/// The keys of the edited rows, by the entry that the index had for them.
pub(super) type EditedRows = HashMap<Vec<u8>, Vec<Vec<u8>>>;

pub(super) fn edited_rows(access: Access<'_>, layout: &Layout, index: &KeyLayout) -> Result<EditedRows> {
    let options = ScanOptions { bounds: vec![Provenance::edited_bounds()], ..ScanOptions::default() };
    let (mut edited, mut scan) = (EditedRows::default(), access.latest().scan(layout.primary().tree, options));
    while let Some(chunk) = scan.next_chunk()? {
        access.context.interrupt().check()?;
        let replaced = chunk.read(&[Column::new(AS_SENT)])?;
        for row in (0..chunk.rows()).filter(|&row| !replaced.columns[0].is_null(row)) {
            let key = chunk.select(&[row as u32]).keys().get(0).bytes().to_vec();
            let stored = StoredRow { table: layout.oid(), key, row: chunk.row(row) };
            let (sent, mut entry) = (values(&stored, layout)?, Vec::new());
            index.encode(|slot| sent[slot], &mut entry);
            edited.entry(entry).or_default().push(stored.key.clone());
        }
    }
    Ok(edited)
}
