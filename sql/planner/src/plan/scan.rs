//! Reading tables.

use pgsub_types::{Collation, Oid, SortOrder};

use super::{ColumnId, Expr};

#[derive(Clone, Debug, PartialEq)]
pub struct TableScan {
    pub table: Oid,
    /// Shown by `EXPLAIN`.
    pub alias: String,
    /// Partitions and inheritance children are read too. The optimizer makes a scan of each.
    pub inherit: bool,
    pub columns: Vec<(ColumnId, ScanColumn)>,
    /// Conditions that rows must meet, beyond those that `access` ensures.
    pub filter: Vec<Expr>,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanColumn {
    /// By its number in the catalog, from 1.
    Attribute(u16),
    /// `tableoid`: the partition or child that holds the row.
    TableOid,
    /// The row's key in its table's tree, as `bytea`.
    RowKey,
}

/// How a scan finds its rows. By default it reads them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// None for the table's own tree.
    pub index: Option<Oid>,
    pub range: KeyRange,
    /// The conditions that `range` stands for.
    pub conditions: Vec<Expr>,
    pub backward: bool,
    /// Whatever reads the scan relies on the order of the keys.
    pub ordered: bool,
    /// A sort by the column after the prefix follows, in this order and the range's collation, and keeps few rows.
    pub sorted_next: Option<SortOrder>,
}

/// Conditions on the leading columns of a key. They read no column of the scan itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyRange {
    pub prefix: Vec<KeyMatch>,
    /// Bounds on the column after the prefix.
    pub lower: Option<KeyBound>,
    pub upper: Option<KeyBound>,
    /// Of that column, if its keys do not follow it. The bounds then find other rows too, so their conditions stay in
    /// the filter.
    pub collation: Option<Collation>,
}

impl KeyRange {
    pub fn has_bound(&self) -> bool {
        self.lower.is_some() || self.upper.is_some()
    }

    pub fn is_of_terms(&self) -> bool {
        matches!(self.prefix[..], [KeyMatch::Terms(..)])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyMatch {
    Equal(Expr),
    /// Equal to any element of an array.
    AnyOf(Expr),
    /// Of an inverted index. It finds other rows too, so its condition stays in the filter.
    Terms(pgsub_types::terms::Search, Expr),
    Null,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyBound {
    pub value: Expr,
    pub inclusive: bool,
}

/// A table whose rows the engine makes on demand, such as those of `pg_catalog`.
#[derive(Clone, Debug, PartialEq)]
pub struct VirtualScan {
    pub table: Oid,
    pub alias: String,
    /// Each with its position in the table, from 0.
    pub columns: Vec<(ColumnId, usize)>,
    /// What the columns at these positions must be. Other rows may come too, so a filter above tests the same.
    pub hints: Vec<(usize, KeyMatch)>,
    /// A publisher's view reads it, and must not be shown what only the caller may see.
    pub is_confined: bool,
}

impl TableScan {
    pub fn new(table: Oid, alias: String, inherit: bool, columns: Vec<(ColumnId, ScanColumn)>) -> Self {
        Self { table, alias, inherit, columns, filter: Vec::new(), access: Access::default() }
    }

    pub fn column_ids(&self) -> impl Iterator<Item = ColumnId> {
        self.columns.iter().map(|column| column.0)
    }

    /// The number in the catalog of one of the scan's columns.
    pub fn attribute(&self, id: ColumnId) -> Option<u16> {
        match self.columns.iter().find(|column| column.0 == id)? {
            (_, ScanColumn::Attribute(attribute)) => Some(*attribute),
            _ => None,
        }
    }
}
