//! Rewrite rules: statements that run with, or in place of, a change to a table or view.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::{Privileges, Sql, TriggerFiring};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RewriteRule {
    pub oid: Oid,
    pub name: String,
    /// INSERT, UPDATE or DELETE.
    pub event: Privileges,
    pub is_instead: bool,
    pub condition: Option<Sql>,
    pub actions: Vec<Sql>,
    pub firing: TriggerFiring,
    pub comment: Option<String>,
}

impl RewriteRule {
    /// Whether the original statement never runs.
    pub fn replaces(&self) -> bool {
        self.is_instead && self.condition.is_none()
    }
}
