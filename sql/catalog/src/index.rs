//! Indexes. Each is part of its table's [`crate::Relation`].

use pgsub_types::{Kind, Oid, SortOrder, Type, check_comparable, terms};
use serde::{Deserialize, Serialize};

use crate::relation::{Column, ColumnId, TreeNumber};
use crate::sql::Sql;
use crate::stored::{self, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Index {
    pub oid: Oid,
    pub name: String,
    pub storage: IndexStorage,
    pub method: IndexMethod,
    pub parts: Vec<KeyPart>,
    pub include: Vec<ColumnId>,
    pub unique: bool,
    pub nulls_not_distinct: bool,
    pub predicate: Option<Sql>,
    /// The hidden index of replica identity FULL. It has no parts: its key is a hash of the whole row.
    pub row_hash: bool,
    /// Its entries are terms, as those of a GIN index always are.
    pub holds_terms: bool,
    /// The index of the partitioned table that this one is a partition of.
    pub parent: Option<Oid>,
    /// A partitioned table's index that some partition has no index for yet.
    pub incomplete: bool,
    pub clustered: bool,
    pub options: Vec<String>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexStorage {
    /// Not built yet; or on a partitioned table, whose partitions hold the entries.
    #[default]
    None,
    Tree(TreeNumber),
    /// The table's own tree is ordered by this index.
    RowKey,
    /// Defined, but neither kept up nor used, for this reason.
    Disabled(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexMethod {
    #[default]
    Btree,
    Hash,
    Gist,
    Gin,
    Spgist,
    Brin,
}

impl IndexMethod {
    pub const ALL: [Self; 6] = [Self::Btree, Self::Hash, Self::Gist, Self::Gin, Self::Spgist, Self::Brin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Btree => "btree",
            Self::Hash => "hash",
            Self::Gist => "gist",
            Self::Gin => "gin",
            Self::Spgist => "spgist",
            Self::Brin => "brin",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == name)
    }

    pub fn is_always_ordered(self) -> bool {
        matches!(self, Self::Btree | Self::Hash)
    }

    /// Its OID in `pg_am`.
    pub fn oid(self) -> Oid {
        match self {
            Self::Btree => 403,
            Self::Hash => 405,
            Self::Gist => 783,
            Self::Gin => 2742,
            Self::Spgist => 4000,
            Self::Brin => 3580,
        }
    }
}

/// One column or expression of an index or a partition key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyPart {
    pub source: KeySource,
    #[serde(with = "stored::type_oid")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "is_default")]
    pub collation: Oid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub descending: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nulls_first: bool,
    /// An operator class other than the type's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator_class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeySource {
    Column(ColumnId),
    Expression(Sql),
}

impl KeyPart {
    pub fn order(&self) -> SortOrder {
        SortOrder { descending: self.descending, nulls_first: self.nulls_first }
    }

    /// Ascending, in the type's default order.
    pub fn new(source: KeySource, ty: Type, collation: Oid) -> Self {
        Self { source, ty, collation, descending: false, nulls_first: false, operator_class: None }
    }

    pub fn of_column(column: &Column) -> Self {
        Self::new(KeySource::Column(column.id), column.ty.clone(), column.collation)
    }

    pub fn column(&self) -> Option<ColumnId> {
        match self.source {
            KeySource::Column(id) => Some(id),
            KeySource::Expression(_) => None,
        }
    }

    pub fn expression_mut(&mut self) -> Option<&mut Sql> {
        match &mut self.source {
            KeySource::Column(_) => None,
            KeySource::Expression(sql) => Some(sql),
        }
    }

    pub fn expression(&self) -> Option<&Sql> {
        match &self.source {
            KeySource::Column(_) => None,
            KeySource::Expression(sql) => Some(sql),
        }
    }
}

impl Index {
    /// Whether its entries are the terms of its first part.
    pub fn is_inverted(&self) -> bool {
        self.holds_terms || self.method == IndexMethod::Gin
    }

    /// What [`Self::holds_terms`] should be for a new tree.
    pub fn can_hold_terms(&self) -> bool {
        let has_terms = |part: &KeyPart| {
            let asks_for_trigrams = part.operator_class.as_ref().is_some_and(|class| class.contains("_trgm_ops"));
            terms::are_defined_for(&part.ty) || asks_for_trigrams && terms::are_trigrams_for(&part.ty)
        };
        matches!(self.method, IndexMethod::Gin | IndexMethod::Gist | IndexMethod::Spgist)
            && self.parts.first().is_some_and(has_terms)
    }

    /// In order, the entries of a GiST index lead to the rows that are equal in its first parts.
    pub fn can_be_ordered(&self) -> bool {
        let has_order = |part: &KeyPart| part.ty.kind() != Kind::Hstore && check_comparable(&part.ty).is_ok();
        self.method.is_always_ordered() || self.method == IndexMethod::Gist && self.parts.iter().all(has_order)
    }

    pub fn can_be_built(&self) -> bool {
        self.can_hold_terms() || self.can_be_ordered()
    }

    pub fn tree(&self) -> Option<TreeNumber> {
        match self.storage {
            IndexStorage::Tree(tree) => Some(tree),
            _ => None,
        }
    }

    /// Its key's columns, unless some part is an expression.
    pub fn columns(&self) -> Option<Vec<ColumnId>> {
        self.parts.iter().map(KeyPart::column).collect()
    }

    /// Whether the two would hold the same entries, whatever their names and storage.
    pub fn has_same_definition(&self, other: &Index) -> bool {
        (self.method, &self.parts, &self.include, self.unique, self.nulls_not_distinct, &self.predicate)
            == (other.method, &other.parts, &other.include, other.unique, other.nulls_not_distinct, &other.predicate)
    }

    /// Whether it reads the column of `table`, in its key, its INCLUDE list or its predicate.
    pub fn uses_column(&self, table: Oid, id: ColumnId) -> bool {
        let mut expressions = self.parts.iter().filter_map(KeyPart::expression).chain(&self.predicate);
        self.parts.iter().any(|part| part.column() == Some(id))
            || self.include.contains(&id)
            || expressions.any(|sql| sql.uses_column(table, id))
    }
}
