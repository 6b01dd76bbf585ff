//! What defines a sequence. Its position is not transactional, so the engine keeps that apart.

use pgsub_types::{NO_TYPMOD, Oid, Type};
use serde::{Deserialize, Serialize};

use crate::{Column, ColumnId, Relation};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// `smallint`, `integer` or `bigint`.
    pub type_oid: Oid,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cache: i64,
    pub cycle: bool,
    /// Names the stored position. RESTART takes a fresh one, so that a rollback finds the old position again.
    pub counter: u32,
    /// The first value of `counter`, and whether it counts as handed out already.
    pub first: i64,
    #[serde(default)]
    pub first_is_called: bool,
    #[serde(default)]
    pub owned_by: Option<(Oid, ColumnId)>,
    /// The first and last of the values that it handed out while it was mirrored, which it passes over.
    #[serde(default)]
    pub skipped: Option<(i64, i64)>,
}

impl Relation {
    pub fn add_sequence_columns(&mut self) {
        for (name, ty) in [("last_value", Type::INT8), ("log_cnt", Type::INT8), ("is_called", Type::BOOL)] {
            self.add_column(Column { not_null: true, ..Column::new(name, ty, NO_TYPMOD) });
        }
    }
}
