//! Reading a table's stored rows by where they came from.

use pgsub_catalog::{Catalog, Column, Relation};
use pgsub_engine::writer::Provenance;
use pgsub_storage::{self as storage, KeyRange, ScanOptions, TreeId, View};
use pgsub_types::{Batch, Error, Interrupt, Result};

const ROWS_PER_PART: u64 = 100_000;

/// Some of the rows of a table, or of one of its partitions.
pub struct Part {
    view: View,
    tree: TreeId,
    range: KeyRange,
    columns: Vec<storage::Column>,
}

/// The rows of a table and its partitions, in parts that can be read side by side.
pub fn parts(view: &View, catalog: &Catalog, table: &Relation, columns: &[&Column]) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for holder in catalog.partition_tree(table.oid) {
        let Some(tree) = holder.tree.map(|tree| TreeId(tree.into())) else { continue };
        let stored = |column: &&Column| {
            let own = holder.column_named(&column.name).ok_or_else(|| Error::internal("a partition lacks a column"))?;
            Ok(storage::Column { id: own.id.into(), missing: own.missing.clone() })
        };
        let columns = columns.iter().map(stored).collect::<Result<Vec<_>>>()?;
        let ranges = view.split(tree, &KeyRange::all(), ROWS_PER_PART).into_iter();
        parts.extend(ranges.map(|range| Part { view: view.clone(), tree, range, columns: columns.clone() }));
    }
    Ok(parts)
}

impl Part {
    /// Visits the rows that `is_wanted` picks.
    pub fn read(
        &self,
        interrupt: &Interrupt,
        mut is_wanted: impl FnMut(Provenance) -> bool,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let mut scan = self.view.scan(self.tree, ScanOptions { range: self.range.clone(), ..ScanOptions::default() });
        while let Some(chunk) = scan.next_chunk()? {
            interrupt.check()?;
            let hidden = chunk.read(&Provenance::columns())?;
            let provenance = |row: u32| Provenance::from_datums(|column| hidden.columns[column].get(row as usize));
            let wanted: Vec<_> = (0..chunk.rows() as u32).filter(|&row| is_wanted(provenance(row))).collect();
            match wanted.len() {
                0 => {}
                count if count == chunk.rows() => visit(&chunk.read(&self.columns)?)?,
                _ => visit(&chunk.select(&wanted).read(&self.columns)?)?,
            }
        }
        Ok(())
    }
}
