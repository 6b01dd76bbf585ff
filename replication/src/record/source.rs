//! What is stored of the publisher's table, to compare with the next reading of its catalog.

use std::collections::BTreeMap;

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

/// An OID of the publisher, which means nothing here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RemoteOid(pub u32);

/// A column's `attnum` on the publisher.
pub type ColumnNumber = i16;

/// The publisher's table as it was last seen: all that bears on its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    pub oid: RemoteOid,
    pub schema: String,
    pub name: String,
    pub partitioned: bool,
    pub columns: Vec<SourceColumn>,
    /// The highest column number ever used.
    pub last_column: ColumnNumber,
    /// The file of the table, or of each of its leaf partitions.
    pub files: BTreeMap<RemoteOid, u32>,
    pub toast_table: u32,
    /// Its partitions at every level, each with the `xmin` of the row that attaches it.
    pub partitions: BTreeMap<RemoteOid, u32>,
    pub published: Option<Published>,
    /// The columns that identify a row of its partitions, when the root's own identity does not.
    pub leaf_identity: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceColumn {
    pub number: ColumnNumber,
    pub name: String,
    pub type_oid: RemoteOid,
    pub typmod: i32,
    /// The built-in type whose binary form its values have, if there is one that we read.
    pub binary_as: Option<Oid>,
    /// The fields of the composite types within it.
    pub shape: String,
    /// The `xmin` of its `pg_attribute` row.
    pub version: u32,
    pub sent: bool,
}

/// What the subscription's publications together send of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    pub filter: Option<String>,
    pub inserts: bool,
    pub updates: bool,
    pub deletes: bool,
    pub truncates: bool,
    pub memberships: Vec<Membership>,
}

/// The `xmin` of each catalog row that puts a table in a publication. While these stay, it has not left for a moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub publication: RemoteOid,
    pub entries: Vec<u32>,
    /// Those that tie the table itself to its schema or parent.
    pub own_links: Vec<u32>,
}

impl Source {
    pub fn sent_columns(&self) -> impl Iterator<Item = &SourceColumn> {
        self.columns.iter().filter(|column| column.sent)
    }

    pub fn column(&self, number: ColumnNumber) -> Option<&SourceColumn> {
        self.columns.iter().find(|column| column.number == number)
    }

    /// Whether it differs from `other` only in the files that hold its rows.
    pub fn is_alike(&self, other: &Source) -> bool {
        *self == Source { files: self.files.clone(), toast_table: self.toast_table, ..other.clone() }
    }

    /// As messages name it.
    pub fn display_name(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

impl Published {
    /// Whether the stream keeps a copy equal to the publisher's table, rather than a selection of its history.
    pub fn sends_every_change(&self) -> bool {
        self.inserts && self.updates && self.deletes
    }
}
