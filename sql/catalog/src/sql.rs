//! Expressions and queries that the catalog holds.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::relation::ColumnId;

/// SQL text, bound on use. Every name outside `pg_catalog` is qualified, so it is bound with an empty search path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sql {
    pub text: String,
    /// The user's objects that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<Use>,
    /// The last column that each relation in a FROM had. The text does not see those added since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_columns: Vec<(Oid, ColumnId)>,
    /// A publisher wrote it, so it never runs with a superuser's rights.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mirrored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Use {
    /// A relation, type or routine.
    Object(Oid),
    Column(Oid, ColumnId),
}

impl Use {
    pub fn object(self) -> Oid {
        match self {
            Self::Object(oid) | Self::Column(oid, _) => oid,
        }
    }
}

impl Sql {
    /// Text that depends on nothing known.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn mirrored(text: impl Into<String>) -> Self {
        Self { is_mirrored: true, ..Self::new(text) }
    }

    pub fn uses_column(&self, table: Oid, column: ColumnId) -> bool {
        self.uses.contains(&Use::Column(table, column))
    }
}
