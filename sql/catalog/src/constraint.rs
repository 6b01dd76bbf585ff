//! Constraints of tables and domains.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::relation::ColumnId;
use crate::sql::Sql;
use crate::stored::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constraint {
    pub oid: Oid,
    pub name: String,
    pub kind: ConstraintKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferrable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub initially_deferred: bool,
    /// Older rows were not checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_valid: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_enforced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_inherit: bool,
    /// Declared only by a parent (`NOT conislocal`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_inherited: bool,
    /// The key or foreign key of the partitioned table that this one is a partition's copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Oid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ConstraintKind {
    /// Names what [`crate::Column::not_null`] enforces. A domain's has column 0.
    NotNull {
        column: ColumnId,
    },
    Check(Sql),
    PrimaryKey {
        index: Oid,
    },
    Unique {
        index: Oid,
    },
    /// One operator for each part of the index.
    Exclusion {
        index: Oid,
        operators: Vec<String>,
    },
    ForeignKey(ForeignKey),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForeignKey {
    pub columns: Vec<ColumnId>,
    /// May be a partitioned table.
    pub referenced_table: Oid,
    pub referenced_columns: Vec<ColumnId>,
    pub referenced_index: Oid,
    pub match_full: bool,
    pub on_update: ReferentialAction,
    pub on_delete: ReferentialAction,
    /// The columns that `ON DELETE SET NULL` or `SET DEFAULT` sets; empty for all.
    pub on_delete_columns: Vec<ColumnId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReferentialAction {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

impl ReferentialAction {
    pub fn keywords(self) -> &'static str {
        ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"][self as usize]
    }
}

impl Constraint {
    /// A valid, enforced, immediate constraint.
    pub fn new(oid: Oid, name: impl Into<String>, kind: ConstraintKind) -> Self {
        Self {
            oid,
            name: name.into(),
            kind,
            deferrable: false,
            initially_deferred: false,
            not_valid: false,
            not_enforced: false,
            no_inherit: false,
            only_inherited: false,
            parent: None,
            comment: None,
        }
    }

    /// The index that implements it.
    pub fn index(&self) -> Option<Oid> {
        match self.kind {
            ConstraintKind::PrimaryKey { index }
            | ConstraintKind::Unique { index }
            | ConstraintKind::Exclusion { index, .. } => Some(index),
            _ => None,
        }
    }

    pub fn check_mut(&mut self) -> Option<&mut Sql> {
        match &mut self.kind {
            ConstraintKind::Check(sql) => Some(sql),
            _ => None,
        }
    }

    pub fn check(&self) -> Option<&Sql> {
        match &self.kind {
            ConstraintKind::Check(sql) => Some(sql),
            _ => None,
        }
    }
}
