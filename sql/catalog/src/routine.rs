//! Functions, procedures and aggregates that users define, and triggers.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::access::Grant;
use crate::relation::ColumnId;
use crate::sql::Sql;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Routine {
    pub oid: Oid,
    pub database: Oid,
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub kind: RoutineKind,
    /// `sql`, `plpgsql`, or one that we cannot run.
    pub language: String,
    pub parameters: Vec<Parameter>,
    pub return_type: Oid,
    pub returns_set: bool,
    /// The text after AS; or, if `standard_body`, `RETURN ...` or `BEGIN ATOMIC ... END`.
    pub body: Sql,
    pub standard_body: bool,
    pub volatility: Volatility,
    pub strict: bool,
    pub security_definer: bool,
    pub leakproof: bool,
    /// `proparallel`, `procost` and `prorows`, where set.
    pub parallel: Option<char>,
    pub cost: Option<f32>,
    pub rows: Option<f32>,
    /// Settings that hold while it runs.
    pub settings: Vec<(String, String)>,
    pub mirrored_by: Option<Oid>,
    pub acl: Option<Vec<Grant>>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum RoutineKind {
    #[default]
    Function,
    Procedure,
    Aggregate(Aggregate),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aggregate {
    pub transition: Oid,
    pub state_type: Oid,
    pub finish: Option<Oid>,
    pub initial_state: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Volatility {
    Immutable,
    Stable,
    #[default]
    Volatile,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameter {
    /// Empty if it has none.
    pub name: String,
    pub mode: ParameterMode,
    pub type_oid: Oid,
    pub default: Option<Sql>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterMode {
    #[default]
    In,
    Out,
    InOut,
    Variadic,
    /// A column of `RETURNS TABLE`.
    Table,
}

impl ParameterMode {
    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::InOut | Self::Variadic)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::InOut | Self::Table)
    }
}

impl Routine {
    pub fn inputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.mode.is_input())
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.mode.is_output())
    }

    pub fn input_types(&self) -> Vec<Oid> {
        self.inputs().map(|parameter| parameter.type_oid).collect()
    }

    pub fn noun(&self) -> &'static str {
        if self.kind == RoutineKind::Procedure { "procedure" } else { "function" }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    pub oid: Oid,
    pub name: String,
    pub timing: TriggerTiming,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
    pub on_truncate: bool,
    /// `UPDATE OF`; empty for any update.
    pub update_columns: Vec<ColumnId>,
    pub for_each_row: bool,
    /// A condition over `OLD` and `NEW`.
    pub when: Option<Sql>,
    pub function: Oid,
    pub arguments: Vec<String>,
    pub old_table: Option<String>,
    pub new_table: Option<String>,
    pub firing: TriggerFiring,
    /// A publisher defined it, so it never runs with a superuser's rights.
    pub is_mirrored: bool,
    /// Made by CREATE CONSTRAINT TRIGGER.
    pub is_constraint: bool,
    pub deferrable: bool,
    pub initially_deferred: bool,
    /// The partitioned table's trigger that this one is a copy of.
    pub parent: Option<Oid>,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TriggerTiming {
    #[default]
    Before,
    After,
    InsteadOf,
}

impl TriggerTiming {
    pub fn keywords(self) -> &'static str {
        match self {
            Self::Before => "BEFORE",
            Self::After => "AFTER",
            Self::InsteadOf => "INSTEAD OF",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TriggerFiring {
    /// On local writes only.
    #[default]
    Origin,
    Replica,
    Always,
    Disabled,
}
