//! A publisher's expressions and views are bound into other people's statements, but must not get their rights.

use pgsub_catalog::Routine;
use pgsub_functions::{Function, Volatility};
use pgsub_types::{Result, bail};

use super::Binder;

/// Whether it changes the session or the server, as far as the rights of whoever runs the statement go.
fn acts_for_caller(function: &Function) -> bool {
    let is_harmless =
        function.name.starts_with("pg_sleep") || function.name.ends_with("_size") || function.name == "pg_notify";
    let is_administrative = function.name.starts_with("pg_") && !is_harmless || function.schema == "pgsub";
    function.volatility == Volatility::Volatile
        && (is_administrative || matches!(function.name, "set_config" | "setval"))
}

impl Binder<'_> {
    /// For text that a publisher wrote, if `is_mirrored`.
    pub fn confined(self, is_mirrored: bool) -> Self {
        Self { is_confined: is_mirrored, ..self }
    }

    pub(super) fn confining<T>(&mut self, is_mirrored: bool, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.is_confined;
        self.is_confined |= is_mirrored;
        let bound = bind(self);
        self.is_confined = before;
        bound
    }

    /// A local aggregate's steps would run with the caller's rights.
    pub(super) fn check_confined_aggregate(&self, aggregate: &Routine) -> Result<()> {
        if self.is_confined && aggregate.mirrored_by.is_none() {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied for aggregate {} in code mirrored from a publisher",
                aggregate.name
            );
        }
        Ok(())
    }

    pub(super) fn check_confined_call(&self, function: &Function) -> Result<()> {
        if self.is_confined && acts_for_caller(function) {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied for function {} in code mirrored from a publisher",
                function.name
            );
        }
        Ok(())
    }
}
