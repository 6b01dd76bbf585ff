//! Relations: tables, and whatever else has columns and a row type.

use pgsub_types::{Oid, Type, Value};
use serde::{Deserialize, Serialize};

use crate::access::{Grant, Policy};
use crate::constraint::{Constraint, ConstraintKind, ForeignKey};
use crate::index::{Index, IndexStorage, KeyPart};
use crate::publication::PublishedTable;
use crate::routine::Trigger;
use crate::sequence::Sequence;
use crate::sql::Sql;
use crate::stored::{self, is_default};

/// A column's number (`attnum`), from 1. It is never reused, and rows are stored by it.
pub type ColumnId = u16;

/// A tree of the store. Ids come from [`crate::Catalog::new_oid`], like PostgreSQL's `relfilenode`.
pub type TreeNumber = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelationKind {
    #[default]
    Table,
    /// Holds no rows itself; see [`Relation::partition_key`].
    Partitioned,
    View,
    MaterializedView,
    Sequence,
    /// The fields of `CREATE TYPE ... AS (...)`.
    Composite,
    /// Rows are computed by the engine. Never stored.
    Virtual,
}

impl RelationKind {
    /// The kind as PostgreSQL's messages name it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Table | Self::Partitioned | Self::Virtual => "table",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
            Self::Sequence => "sequence",
            Self::Composite => "composite type",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Persistence {
    #[default]
    Permanent,
    Unlogged,
    Temporary(OnCommit),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnCommit {
    #[default]
    PreserveRows,
    DeleteRows,
    Drop,
}

/// What orders a table's tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowKey {
    /// A hidden row number.
    #[default]
    RowNumber,
    /// The columns of the primary key or replica-identity index, ascending. None of them can be null.
    Columns(Vec<ColumnId>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplicaIdentity {
    #[default]
    Default,
    Nothing,
    Full,
    Index(Oid),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Relation {
    pub oid: Oid,
    pub database: Oid,
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub kind: RelationKind,
    pub persistence: Persistence,
    /// The composite type of a row and its array type; 0 for a sequence.
    pub row_type: Oid,
    pub array_type: Oid,
    /// The live columns in id order, which is also the order of `SELECT *`.
    pub columns: Vec<Column>,
    /// The highest id that a column has ever had.
    pub last_column_id: ColumnId,
    /// Set for tables and materialized views.
    pub tree: Option<TreeNumber>,
    pub row_key: RowKey,
    pub replica_identity: ReplicaIdentity,
    pub indexes: Vec<Index>,
    pub constraints: Vec<Constraint>,
    pub triggers: Vec<Trigger>,
    /// `DISABLE TRIGGER ALL`: in PostgreSQL, foreign keys are triggers too.
    pub skips_foreign_keys: bool,
    /// The tables it inherits from; a partition has exactly one.
    pub parents: Vec<Oid>,
    pub partition_key: Option<PartitionKey>,
    pub partition_bound: Option<PartitionBound>,
    /// The query of a view or materialized view. Its output matches `columns` by position.
    pub query: Option<Sql>,
    pub sequence: Option<Sequence>,
    /// The subscription that created it and whose publisher's DDL it follows.
    pub mirrored_by: Option<Oid>,
    /// Its subscription has been dropped. The code that was mirrored with it may go on using it.
    pub was_mirrored: bool,
    /// Why it cannot be read yet (`55000`).
    pub unreadable: Option<Unreadable>,
    /// Storage parameters and view options, as `name=value`.
    pub options: Vec<String>,
    pub row_security: bool,
    pub force_row_security: bool,
    pub policies: Vec<Policy>,
    /// In the order of their names, which is the order in which they apply.
    pub rules: Vec<crate::RewriteRule>,
    /// The composite type's relation that a typed table takes its columns from.
    pub of_type: Option<Oid>,
    /// The publications that name it.
    pub publications: Vec<PublishedTable>,
    /// Grows whenever changes to its rows may have gone unpublished. See [`crate::Catalog::revise`].
    pub revision: Oid,
    /// `None` until the first GRANT or REVOKE: the defaults of its kind.
    pub acl: Option<Vec<Grant>>,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreadable {
    /// This subscription's first copy is not whole yet.
    FirstCopy(Oid),
    /// A materialized view made `WITH NO DATA`.
    NotPopulated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    /// Stored as an OID; the catalog resolves it again whenever the type changes.
    #[serde(with = "stored::type_oid")]
    pub ty: Type,
    /// -1 for none.
    pub typmod: i32,
    /// 0 for a type that is not collatable; [`crate::DEFAULT_COLLATION`] for the database's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub collation: Oid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_null: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Sql>,
    /// What rows older than the column hold in it.
    #[serde(default, skip_serializing_if = "Value::is_null", with = "stored::value")]
    pub missing: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated: Option<Generated>,
    /// Why its values are unknown: it is mirrored, and generated by an expression that we cannot run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// Declared only by a parent (`NOT attislocal`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_inherited: bool,
    /// `attstorage`, `attcompression` and `attstattarget`, where set. They are kept for dumps and change no result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<char>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compression: Option<char>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statistics_target: Option<i16>,
    /// `attoptions`, kept for the same reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acl: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// `ALWAYS` rather than `BY DEFAULT`.
    pub always: bool,
    pub sequence: Oid,
}

/// Virtual generated columns are stored too; `is_virtual` is what the catalogs report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub expression: Sql,
    #[serde(default)]
    pub is_virtual: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionStrategy {
    Range,
    List,
    Hash,
}

impl PartitionStrategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::List => "list",
            Self::Hash => "hash",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionKey {
    pub strategy: PartitionStrategy,
    /// For each part of a hash key, the user's operator class that hashes it, or 0.
    #[serde(default)]
    pub hash_classes: Vec<Oid>,
    pub parts: Vec<KeyPart>,
}

/// Values are of the parent's key types.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PartitionBound {
    Default,
    List(Vec<BoundValue>),
    /// From inclusive, to exclusive.
    Range {
        from: Vec<BoundValue>,
        to: Vec<BoundValue>,
    },
    Hash {
        modulus: u32,
        remainder: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BoundValue {
    MinValue,
    /// Null only in a list.
    Value(#[serde(with = "stored::value")] Value),
    MaxValue,
}

impl Column {
    /// A nullable column with its type's usual collation. [`Relation::add_column`] gives it an id.
    pub fn new(name: impl Into<String>, ty: Type, typmod: i32) -> Self {
        Self {
            id: 0,
            name: name.into(),
            collation: crate::collation::of_type(&ty),
            ty,
            typmod,
            not_null: false,
            default: None,
            missing: Value::Null,
            identity: None,
            generated: None,
            unreadable: None,
            only_inherited: false,
            storage: None,
            compression: None,
            statistics_target: None,
            options: Vec::new(),
            acl: Vec::new(),
            comment: None,
        }
    }
}

impl Relation {
    /// Appends the column under the next id, which it returns.
    pub fn add_column(&mut self, mut column: Column) -> ColumnId {
        self.last_column_id += 1;
        column.id = self.last_column_id;
        self.columns.push(column);
        self.last_column_id
    }

    /// Where the column is in `columns`.
    pub fn position(&self, id: ColumnId) -> Option<usize> {
        self.columns.binary_search_by_key(&id, |column| column.id).ok()
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.position(id).map(|position| &self.columns[position])
    }

    pub fn column_mut(&mut self, id: ColumnId) -> Option<&mut Column> {
        self.position(id).map(|position| &mut self.columns[position])
    }

    pub fn column_named(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn index(&self, oid: Oid) -> Option<&Index> {
        self.indexes.iter().find(|index| index.oid == oid)
    }

    /// The indexes that users see.
    pub fn visible_indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|index| !index.row_hash)
    }

    pub fn constraint_named(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.name == name)
    }

    /// The PRIMARY KEY, UNIQUE or EXCLUDE constraint that the index implements.
    pub fn constraint_of_index(&self, index: Oid) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.index() == Some(index))
    }

    /// Whether the index implements a DEFERRABLE constraint.
    pub fn is_deferrable(&self, index: &Index) -> bool {
        self.constraint_of_index(index.oid).is_some_and(|constraint| constraint.deferrable)
    }

    pub fn primary_key(&self) -> Option<&Index> {
        self.constraints.iter().find_map(|constraint| match constraint.kind {
            ConstraintKind::PrimaryKey { index } => self.index(index),
            _ => None,
        })
    }

    /// Empty if rows are keyed by a hidden number.
    pub fn row_key_columns(&self) -> &[ColumnId] {
        match &self.row_key {
            RowKey::RowNumber => &[],
            RowKey::Columns(columns) => columns,
        }
    }

    /// The index that is the table's own tree.
    pub fn row_key_index(&self) -> Option<&Index> {
        self.indexes.iter().find(|index| index.storage == IndexStorage::RowKey)
    }

    pub fn foreign_keys(&self) -> impl Iterator<Item = (&Constraint, &ForeignKey)> {
        self.constraints.iter().filter_map(|constraint| match &constraint.kind {
            ConstraintKind::ForeignKey(key) => Some((constraint, key)),
            _ => None,
        })
    }

    /// Every tree that the relation and its indexes own.
    pub fn trees(&self) -> impl Iterator<Item = TreeNumber> {
        self.tree.into_iter().chain(self.indexes.iter().filter_map(Index::tree))
    }

    /// Whether a trigger takes the place of the command that needs this privilege.
    pub fn has_instead_of(&self, command: crate::Privileges) -> bool {
        self.triggers.iter().filter(|trigger| trigger.timing == crate::TriggerTiming::InsteadOf).any(|trigger| {
            match command {
                crate::Privileges::INSERT => trigger.on_insert,
                crate::Privileges::UPDATE => trigger.on_update,
                _ => trigger.on_delete,
            }
        })
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, RelationKind::Table | RelationKind::Partitioned)
    }

    /// A virtual table that is a view in PostgreSQL, and so has no fixed OID.
    pub fn is_system_view(&self) -> bool {
        self.kind == RelationKind::Virtual && self.oid >= crate::oids::FIRST_UNFIXED
    }

    pub fn is_partition(&self) -> bool {
        self.partition_bound.is_some()
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.persistence, Persistence::Temporary(_))
    }

    /// The value of a storage parameter or view option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// The parts of its indexes and of its partition key.
    pub fn key_parts(&self) -> impl Iterator<Item = &KeyPart> {
        let partition_key = self.partition_key.iter().flat_map(|key| &key.parts);
        self.indexes.iter().flat_map(|index| &index.parts).chain(partition_key)
    }

    pub fn key_parts_mut(&mut self) -> impl Iterator<Item = &mut KeyPart> {
        let partition_key = self.partition_key.iter_mut().flat_map(|key| &mut key.parts);
        self.indexes.iter_mut().flat_map(|index| &mut index.parts).chain(partition_key)
    }

    /// Every piece of SQL that the relation holds.
    pub fn sql(&self) -> Vec<&Sql> {
        let mut all: Vec<&Sql> = self.query.iter().collect();
        for column in &self.columns {
            all.extend(&column.default);
            all.extend(column.generated.iter().map(|generated| &generated.expression));
        }
        all.extend(self.key_parts().filter_map(KeyPart::expression));
        all.extend(self.indexes.iter().filter_map(|index| index.predicate.as_ref()));
        all.extend(self.constraints.iter().filter_map(Constraint::check));
        all.extend(self.rules.iter().flat_map(|rule| rule.condition.iter().chain(&rule.actions)));
        all.extend(self.triggers.iter().filter_map(|trigger| trigger.when.as_ref()));
        all.extend(self.policies.iter().flat_map(|policy| policy.using.iter().chain(&policy.with_check)));
        all.extend(self.publications.iter().filter_map(|published| published.filter.as_ref()));
        all
    }
}
