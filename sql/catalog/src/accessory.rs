//! The lesser objects that users define: operators, casts, operator classes, extended statistics and text search objects.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::KeyPart;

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
    #[serde(default)]
    pub details: Details,
}

/// Token types, by number, with the dictionaries that are tried on each.
pub type Mapping = Vec<(u8, Vec<Oid>)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Details {
    #[default]
    None,
    Statistics(ExtendedStatistics),
    Dictionary {
        template: String,
        options: Vec<(String, String)>,
    },
    Configuration(Mapping),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExtendedStatistics {
    pub table: Oid,
    /// Columns in their order, then expressions.
    pub keys: Vec<KeyPart>,
    /// Letters of [`Self::KINDS`].
    pub kinds: String,
    pub target: Option<i16>,
}

impl ExtendedStatistics {
    pub const KINDS: [(char, &str); 3] = [('d', "ndistinct"), ('f', "dependencies"), ('m', "mcv")];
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
    Statistics,
    Dictionary,
    Configuration,
}

impl Accessory {
    /// What a statistics object is on.
    pub fn keys(&self) -> &[KeyPart] {
        if let Details::Statistics(statistics) = &self.details { &statistics.keys } else { &[] }
    }

    /// Those that a configuration uses.
    pub fn dictionaries(&self) -> impl Iterator<Item = Oid> {
        let mapping = if let Details::Configuration(mapping) = &self.details { &mapping[..] } else { &[] };
        mapping.iter().flat_map(|(_, dictionaries)| dictionaries).copied()
    }
}

impl AccessoryKind {
    pub fn noun(self) -> &'static str {
        match self {
            AccessoryKind::Dictionary => "text search dictionary",
            AccessoryKind::Configuration => "text search configuration",
            AccessoryKind::Operator => "operator",
            AccessoryKind::Cast { .. } => "cast",
            AccessoryKind::HashClass => "operator class",
            AccessoryKind::Statistics => "statistics object",
        }
    }
}
