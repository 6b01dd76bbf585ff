//! The lesser objects that users define: operators, casts, operator classes and extended statistics.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accessory {
    pub oid: Oid,
    pub database: Oid,
    /// 0 for a cast, whose name is empty too.
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub kind: AccessoryKind,
    /// An operator's operands; a cast's source and target; a class's one type; the row type of the table that has statistics.
    pub types: Vec<Oid>,
    /// The user's or a built-in one. Casts and statistics can do without.
    pub function: Option<Oid>,
    #[serde(default)]
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessoryKind {
    Operator,
    /// The letters are those of `pg_cast`.
    Cast {
        context: char,
        method: char,
    },
    /// Its function is the seeded hash that places rows among hash partitions.
    HashClass,
    /// A name for `CREATE STATISTICS`, so that schemas with one load. The planner gathers statistics by itself.
    Statistics,
}

impl Accessory {
    pub fn noun(&self) -> &'static str {
        match self.kind {
            AccessoryKind::Operator => "operator",
            AccessoryKind::Cast { .. } => "cast",
            AccessoryKind::HashClass => "operator class",
            AccessoryKind::Statistics => "statistics object",
        }
    }
}
