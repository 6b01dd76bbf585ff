//! Types that users define. A composite type is a [`crate::Relation`].

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::access::Grant;
use crate::constraint::{Constraint, ConstraintKind};
use crate::sql::Sql;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserType {
    pub oid: Oid,
    pub database: Oid,
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub array_type: Oid,
    pub definition: TypeDefinition,
    #[serde(default)]
    pub mirrored_by: Option<Oid>,
    #[serde(default)]
    pub acl: Option<Vec<Grant>>,
    #[serde(default)]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TypeDefinition {
    Enum(Enum),
    Domain(Domain),
    Range(Range),
    /// The OID is its range type's.
    Multirange(Oid),
    /// A name for a base type that is yet to be defined, so that its functions can be.
    Shell,
    /// Its two functions are those of the built-in type `like`, under other names.
    Base {
        like: Oid,
        input: Oid,
        output: Oid,
    },
    /// A type that we do not know. Its values are the publisher's text.
    Opaque,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Enum {
    /// In the order of their ranks.
    pub labels: Vec<EnumLabel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EnumLabel {
    pub oid: Oid,
    pub name: String,
    /// What rows hold. It never changes, and ranks order as the labels do.
    pub rank: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Domain {
    pub base: Oid,
    pub typmod: i32,
    pub collation: Oid,
    pub default: Option<Sql>,
    /// NOT NULL, and checks over `VALUE`.
    pub constraints: Vec<Constraint>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Range {
    pub subtype: Oid,
    pub multirange: Oid,
    pub collation: Oid,
    pub subtype_diff: Option<String>,
}

impl Enum {
    /// Leaves room for 40 labels in a row to be put in one gap, and for 8 million at either end.
    pub const RANK_STEP: i64 = 1 << 40;

    pub fn label(&self, rank: i64) -> Option<&str> {
        let position = self.labels.binary_search_by_key(&rank, |label| label.rank).ok()?;
        Some(&self.labels[position].name)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.labels.iter().position(|label| label.name == name)
    }

    pub fn rank(&self, name: &str) -> Option<i64> {
        self.position(name).map(|position| self.labels[position].rank)
    }

    /// Puts a label at `position`. False if no rank is left between its neighbours.
    #[must_use]
    pub fn insert(&mut self, position: usize, oid: Oid, name: impl Into<String>) -> bool {
        let before = position.checked_sub(1).map(|position| self.labels[position].rank);
        let rank = match (before, self.labels.get(position).map(|label| label.rank)) {
            (None, None) => Some(Self::RANK_STEP),
            (Some(before), None) => before.checked_add(Self::RANK_STEP),
            (None, Some(after)) => after.checked_sub(Self::RANK_STEP),
            (Some(before), Some(after)) => (after - before > 1).then(|| before.midpoint(after)),
        };
        let Some(rank) = rank else { return false };
        self.labels.insert(position, EnumLabel { oid, name: name.into(), rank });
        true
    }
}

impl Range {
    /// The name that the multirange type gets unless it is given one.
    pub fn multirange_name(range: &str) -> String {
        let name = range.split_once("range").map(|(before, after)| format!("{before}multirange{after}"));
        pgsub_types::text::truncate_name(&name.unwrap_or_else(|| format!("{range}_multirange"))).to_owned()
    }
}

impl Domain {
    pub fn not_null(&self) -> bool {
        self.constraints.iter().any(|constraint| matches!(constraint.kind, ConstraintKind::NotNull { .. }))
    }

    /// Each check's name and expression.
    pub fn checks(&self) -> impl Iterator<Item = (&str, &Sql)> {
        self.constraints.iter().filter_map(|constraint| Some((constraint.name.as_str(), constraint.check()?)))
    }
}

impl UserType {
    pub fn as_enum(&self) -> Option<&Enum> {
        match &self.definition {
            TypeDefinition::Enum(labels) => Some(labels),
            _ => None,
        }
    }

    pub fn as_domain(&self) -> Option<&Domain> {
        match &self.definition {
            TypeDefinition::Domain(domain) => Some(domain),
            _ => None,
        }
    }
}
