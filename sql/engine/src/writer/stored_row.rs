//! A row as it lies in its table, with the hidden columns that say where it came from.

use std::sync::Arc;

use pgsub_catalog::Relation;
use pgsub_storage::{Column, ColumnBounds, ColumnId, Row};
use pgsub_types::{Datum, Oid, Result, Value, Vector};

use super::layout::Layout;
use crate::Context;

/// The ids of the source, the time and the edited mark. They lie above any that the catalog gives a column.
pub(super) const HIDDEN_COLUMNS: [ColumnId; 3] = [10_000, 10_001, 10_002];

/// Those that [`StoredRow::is_as_sent_by`] reads. The time is left out because it differs from row to row.
pub(super) const ORIGIN_COLUMNS: [ColumnId; 2] = [HIDDEN_COLUMNS[0], HIDDEN_COLUMNS[2]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provenance {
    /// The subscription that brought the row; `None` if it was inserted here.
    pub source: Option<Oid>,
    /// When its source committed it, or when it was copied or written here.
    pub at: i64,
    /// A replicated row that has since been updated here.
    pub edited: bool,
}

impl Provenance {
    pub(super) fn replicated(subscription: Oid, at: i64) -> Self {
        Provenance { source: Some(subscription), at, edited: false }
    }

    /// Whether the row holds anything that was written here.
    pub fn is_local(self) -> bool {
        self.source.is_none() || self.edited
    }

    pub fn columns() -> [Column; 3] {
        HIDDEN_COLUMNS.map(Column::new)
    }

    /// Lets a scan pass over the blocks that hold no edited row.
    pub(super) fn edited_bounds() -> ColumnBounds {
        ColumnBounds { column: HIDDEN_COLUMNS[2], min: Value::Bool(true), max: Value::Null }
    }

    pub(super) fn datums(self) -> [Datum<'static>; 3] {
        [Datum::Int(self.source.unwrap_or(0).into()), Datum::Int(self.at), Datum::Bool(self.edited)]
    }

    pub(super) fn vectors(self, rows: usize) -> [Arc<Vector>; 3] {
        self.datums().map(|datum| Arc::new(Vector::constant(datum.to_value(), rows)))
    }

    /// From the datums of [`Provenance::columns`].
    pub fn from_datums<'a>(datum: impl Fn(usize) -> Datum<'a>) -> Self {
        let source = Some(datum(0).int() as Oid).filter(|source| *source != 0);
        Provenance { source, at: datum(1).int(), edited: datum(2).bool() }
    }
}

/// Names a row by the table that holds it, which may be a partition or child of the one being written.
#[derive(Clone, Copy, Debug)]
pub struct RowId<'a> {
    pub table: Oid,
    pub key: &'a [u8],
}

#[derive(Clone)]
pub struct StoredRow {
    pub table: Oid,
    pub key: Vec<u8>,
    pub(super) row: Row,
}

impl StoredRow {
    pub fn id(&self) -> RowId<'_> {
        RowId { table: self.table, key: &self.key }
    }

    pub fn provenance(&self) -> Result<Provenance> {
        let columns = Provenance::columns();
        let datums = self.row.datums(&columns)?;
        Ok(Provenance::from_datums(|position| datums[position]))
    }

    /// Whether this subscription brought it, and it has not been updated here since.
    pub fn is_as_sent_by(&self, subscription: Oid) -> Result<bool> {
        let [source, edited] = ORIGIN_COLUMNS;
        Ok(self.row.datum(source)? == Some(Datum::Int(subscription.into()))
            && self.row.datum(edited)? != Some(Datum::Bool(true)))
    }

    /// The values of the columns of `as_table`, which is the row's table or one of its ancestors.
    pub fn values(&self, context: &Context, as_table: &Relation) -> Result<Vec<Value>> {
        let layout = Layout::of(context, self.table)?;
        let datums = self.row.datums(&layout.stored)?;
        Ok(layout.positions_of(as_table)?.into_iter().map(|position| datums[position].to_value()).collect())
    }
}
