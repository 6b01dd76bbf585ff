//! Under `REPLICA IDENTITY FULL` the publisher names a row by all its values. So a replicated row without a key that is
//! edited here keeps the values that the edit replaced, in one more hidden column, until apply writes it again.

use std::sync::Arc;

use foldhash::HashMap;
use pgsub_catalog::Relation;
use pgsub_storage::{Chunk, Column, ColumnId, ScanOptions};
use pgsub_types::{Batch, Datum, Result, Vector, VectorBuilder, row};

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
    let columns = layout.stored.iter().zip(values(&stored, layout)?).zip(new);
    Ok(Some(pack(columns.filter(|((_, sent), new)| sent != *new).map(|((column, sent), _)| (column.id, sent)))))
}

/// The row as its publisher has it.
pub(super) fn values<'a>(stored: &'a StoredRow, layout: &'a Layout) -> Result<Vec<Datum<'a>>> {
    static COLUMN: std::sync::LazyLock<[Column; 1]> = std::sync::LazyLock::new(|| [Column::new(AS_SENT)]);
    let mut values = stored.row.datums(&layout.stored)?;
    for (id, value) in unpack(stored.row.datums(&*COLUMN)?[0].non_null().map_or(&[], Datum::bytes))? {
        if let Some(position) = layout.stored.iter().position(|column| column.id == ColumnId::from(id)) {
            values[position] = value;
        }
    }
    Ok(values)
}

fn pack<'a>(values: impl Iterator<Item = (ColumnId, Datum<'a>)>) -> Vec<u8> {
    let mut packed = Vec::new();
    for (id, value) in values {
        row::push_varint(&mut packed, id.into());
        row::push(&mut packed, value);
    }
    packed
}

fn unpack(packed: &[u8]) -> Result<Vec<(pgsub_catalog::ColumnId, Datum<'_>)>> {
    let (mut reader, mut values) = (row::Reader::new(packed), Vec::new());
    while !reader.rest().is_empty() {
        values.push((reader.varint()? as pgsub_catalog::ColumnId, reader.datum()?));
    }
    Ok(values)
}

/// The hidden column for a chunk whose `rows` are being rewritten: what it keeps goes through the same `transform`.
pub(super) fn rewritten(
    chunk: &Chunk,
    rows: &Batch,
    (old, new): (&Relation, &Relation),
    transform: &mut dyn FnMut(Batch) -> Result<Batch>,
) -> Result<Vector> {
    let (kept, mut column) = (chunk.read(&[Column::new(AS_SENT)])?, VectorBuilder::with_capacity(rows.rows));
    for (row, packed) in kept.columns[0].iter().enumerate() {
        let Some(packed) = packed.non_null() else {
            column.push_null();
            continue;
        };
        let (replaced, mut sent) = (unpack(packed.bytes())?, rows.slice(row..row + 1));
        for (position, value) in replaced.iter().filter_map(|(id, value)| Some((old.position(*id)?, value))) {
            sent.columns[position] = Arc::new(Vector::constant(value.to_value(), 1));
        }
        // Values that no query can see must not make the change fail.
        let Ok(sent) = transform(sent) else {
            column.push_null();
            continue;
        };
        let values = replaced.iter().filter_map(|&(id, _)| Some((id.into(), sent.columns[new.position(id)?].get(0))));
        column.push(Datum::Bytes(&pack(values)));
    }
    Ok(column.finish())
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
