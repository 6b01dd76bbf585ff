//! The part of the publisher's catalog that the published tables need, as read at one moment.

use std::collections::BTreeMap;

use pgsub_types::Lsn;
use serde::Deserialize;

use crate::record::{ColumnNumber, RemoteOid};

#[derive(Debug, Default)]
pub struct RemoteCatalog {
    pub version: u32,
    pub fingerprint: String,
    /// Everything that it shows had committed by this position.
    pub position: Lsn,
    /// The published tables with their ancestors and partitions, and the relations behind composite types.
    pub tables: BTreeMap<RemoteOid, Table>,
    /// Every table that exists, published or not.
    pub existing: Vec<RemoteOid>,
    /// For each table that changes name, its entry in each publication.
    pub published: BTreeMap<RemoteOid, Vec<Publishing>>,
    pub types: BTreeMap<RemoteOid, RemoteType>,
    pub sequences: BTreeMap<RemoteOid, RemoteSequence>,
    pub collations: BTreeMap<RemoteOid, RemoteCollation>,
    pub code: super::code::RemoteCode,
}

#[derive(Debug, Deserialize)]
pub struct Publishing {
    pub table: RemoteOid,
    /// `None` without a column list.
    pub columns: Option<Vec<ColumnNumber>>,
    pub filter: Option<String>,
    pub inserts: bool,
    pub updates: bool,
    pub deletes: bool,
    pub truncates: bool,
    pub publication: RemoteOid,
    /// Here and below, a version is the `xmin` of a catalog row.
    pub version: u32,
    /// Empty for a publication of all tables.
    pub entries: Vec<PublicationEntry>,
}

/// A row that puts a table, or one of its ancestors, in a publication.
#[derive(Debug, Deserialize)]
pub struct PublicationEntry {
    pub version: u32,
    pub table: RemoteOid,
    /// It names the schema of `table`.
    pub is_schema: bool,
}

#[derive(Debug, Deserialize)]
pub struct Table {
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    /// `relkind`
    pub kind: char,
    /// `relreplident`
    pub identity: char,
    pub file: u32,
    pub last_column: ColumnNumber,
    pub version: u32,
    /// TRUNCATE and VACUUM FULL keep it; a rewrite by ALTER TABLE replaces it. Zero if there is none.
    pub toast_table: u32,
    pub created_by: u32,
    /// Some column is as the table was created, so it has never been attached or detached.
    pub is_pristine: bool,
    /// The versions of the rows that tie it to its schema and to its partitioned parent.
    pub schema_link: u32,
    pub parent_link: Option<u32>,
    pub is_in_first_schema: bool,
    pub parents: Vec<RemoteOid>,
    pub children: Vec<RemoteOid>,
    /// `FOR VALUES ...` or `DEFAULT`.
    pub bound: Option<String>,
    pub partition_strategy: Option<char>,
    /// Zero stands for an expression.
    pub partition_columns: Option<Vec<ColumnNumber>>,
    pub comment: Option<String>,
    #[serde(default)]
    pub columns: Vec<RemoteColumn>,
    #[serde(default)]
    pub indexes: Vec<RemoteIndex>,
    #[serde(default)]
    pub constraints: Vec<RemoteConstraint>,
}

#[derive(Debug, Hash, Deserialize)]
pub struct RemoteColumn {
    pub table: RemoteOid,
    pub number: ColumnNumber,
    pub name: String,
    pub type_oid: RemoteOid,
    pub typmod: i32,
    pub collation: RemoteOid,
    pub not_null: bool,
    pub is_local: bool,
    /// The default, or the expression of a generated column.
    pub expression: Option<String>,
    /// The columns that the expression reads.
    pub uses: Vec<ColumnNumber>,
    /// The sequences that its default or identity draws from.
    pub sequences: Vec<RemoteOid>,
    /// `attidentity` and `attgenerated`; empty if it is neither.
    pub identity: String,
    pub generated: String,
    /// The text of a one-element array of what rows older than the column hold.
    pub missing: Option<String>,
    pub version: u32,
    pub comment: Option<String>,
}

#[derive(Debug, Hash, Deserialize)]
pub struct RemoteIndex {
    pub oid: RemoteOid,
    pub table: RemoteOid,
    pub name: String,
    pub method: String,
    pub is_unique: bool,
    pub is_primary: bool,
    pub is_identity: bool,
    pub is_immediate: bool,
    pub nulls_not_distinct: bool,
    pub parts: Vec<RemoteIndexPart>,
    pub include: Vec<ColumnNumber>,
    pub predicate: Option<String>,
    /// The columns that its expressions and predicate read.
    pub uses: Vec<ColumnNumber>,
    pub parent: Option<RemoteOid>,
}

#[derive(Debug, Hash, Deserialize)]
pub struct RemoteIndexPart {
    pub column: ColumnNumber,
    pub expression: Option<String>,
    pub type_oid: RemoteOid,
    pub collation: RemoteOid,
    pub descending: bool,
    pub nulls_first: bool,
    pub operator_class: Option<String>,
}

#[derive(Debug, Hash, Deserialize)]
pub struct RemoteConstraint {
    pub oid: RemoteOid,
    pub table: RemoteOid,
    pub name: String,
    /// `contype`
    pub kind: char,
    pub is_deferrable: bool,
    pub is_deferred: bool,
    pub is_valid: bool,
    pub is_enforced: bool,
    pub is_local: bool,
    pub no_inherit: bool,
    pub parent: RemoteOid,
    pub index: RemoteOid,
    pub columns: Vec<ColumnNumber>,
    pub check: Option<String>,
    pub referenced_table: RemoteOid,
    pub referenced_columns: Vec<ColumnNumber>,
    pub on_update: char,
    pub on_delete: char,
    pub on_delete_columns: Vec<ColumnNumber>,
    pub match_full: bool,
    /// `WITHOUT OVERLAPS` or `PERIOD`.
    pub is_temporal: bool,
}

#[derive(Debug, Deserialize)]
pub struct RemoteType {
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    /// `typtype`
    pub kind: char,
    /// Set for an array.
    pub element: Option<RemoteOid>,
    pub delimiter: char,
    /// Set for a domain, as are the five below.
    pub base: Option<RemoteOid>,
    pub typmod: i32,
    pub collation: RemoteOid,
    pub not_null: bool,
    pub default: Option<String>,
    /// Each check's name and expression.
    pub checks: Vec<(String, String)>,
    /// Set for a range with no canonical function, collation or order of its own.
    pub subtype: Option<RemoteOid>,
    /// Set for a composite type or a table's row type.
    pub relation: Option<RemoteOid>,
    pub labels: Vec<(RemoteOid, String)>,
}

#[derive(Debug, Deserialize)]
pub struct RemoteSequence {
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    pub type_oid: u32,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
    /// `None` before its first use, or without the right to read it.
    pub last: Option<i64>,
    pub owner: Option<(RemoteOid, ColumnNumber)>,
}

/// The default collation carries the database's locale.
#[derive(Debug, Deserialize)]
pub struct RemoteCollation {
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    pub provider: char,
    pub locale: String,
    pub is_deterministic: bool,
}

impl Table {
    pub fn is_partitioned(&self) -> bool {
        self.kind == 'p'
    }

    pub fn partition_parent(&self) -> Option<RemoteOid> {
        self.bound.as_ref().and(self.parents.first().copied())
    }

    pub fn column(&self, number: ColumnNumber) -> Option<&RemoteColumn> {
        self.columns.iter().find(|column| column.number == number)
    }

    /// The index that updates and deletes name rows by, unless they send the whole row.
    pub fn identity_index(&self) -> Option<&RemoteIndex> {
        self.indexes.iter().find(|index| match self.identity {
            'd' => index.is_primary && index.is_immediate,
            'i' => index.is_identity,
            _ => false,
        })
    }

    pub fn display_name(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

impl RemoteCatalog {
    /// The table and the partitioned tables above it, from the bottom up.
    pub fn ancestry<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Table> {
        std::iter::successors(Some(table), |table| self.tables.get(&table.partition_parent()?))
    }

    pub fn has_dropped(&self, table: RemoteOid) -> bool {
        self.existing.binary_search(&table).is_err()
    }

    /// The type if it is a user's, then what it is an array of or a domain over, and so on.
    pub fn type_layers(&self, oid: RemoteOid) -> impl Iterator<Item = &RemoteType> {
        std::iter::successors(self.types.get(&oid), |ty| self.types.get(&ty.element.or(ty.base)?))
    }

    /// The table with the partitioned tables above it and the partitions below it.
    pub fn relatives<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Table> {
        self.ancestry(table).chain(self.family(table))
    }

    /// The table and all its partitions, each parent before its children.
    pub fn family<'a>(&'a self, table: &'a Table) -> Vec<&'a Table> {
        let mut family = vec![table];
        if table.is_partitioned() {
            let children = table.children.iter().filter_map(|child| self.tables.get(child));
            family.extend(children.flat_map(|child| self.family(child)));
        }
        family
    }

    /// The tables that hold its rows.
    pub fn leaves<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Table> {
        self.family(table).into_iter().filter(|member| !member.is_partitioned())
    }
}
