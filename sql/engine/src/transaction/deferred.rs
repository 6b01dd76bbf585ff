//! The checks of deferred constraints, which wait for the commit or for SET CONSTRAINTS.

use std::sync::Arc;

use pgsub_types::{Oid, Result};

use super::Transaction;
use crate::Context;

type Check = Arc<dyn Fn(&Context) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Deferred {
    /// Each with its constraint, and the table whose change called for it.
    checks: imbl::Vector<(Oid, Oid, Check)>,
    /// SET CONSTRAINTS, oldest first: a constraint or all of them, and whether it is deferred.
    modes: Vec<(Option<Oid>, bool)>,
}

impl Transaction {
    /// Whether a deferrable constraint is deferred now.
    pub fn is_deferred(&self, constraint: Oid, initially_deferred: bool) -> bool {
        let state = self.0.state.lock();
        let mode = state.deferred.modes.iter().rfind(|(which, _)| which.is_none_or(|which| which == constraint));
        mode.map_or(initially_deferred, |(_, is_deferred)| *is_deferred)
    }

    /// Runs `check` before the commit, or when SET CONSTRAINTS makes the constraint immediate.
    pub fn defer(&self, constraint: Oid, table: Oid, check: impl Fn(&Context) -> Result<()> + Send + Sync + 'static) {
        self.0.state.lock().deferred.checks.push_back((constraint, table, Arc::new(check)));
    }

    pub(crate) fn has_deferred_checks(&self, table: Oid) -> bool {
        self.0.state.lock().deferred.checks.iter().any(|(_, changed, _)| *changed == table)
    }

    /// SET CONSTRAINTS, for one constraint or all.
    pub(crate) fn set_deferred(&self, constraint: Option<Oid>, is_deferred: bool) -> Result<()> {
        self.0.state.lock().deferred.modes.push((constraint, is_deferred));
        if is_deferred { Ok(()) } else { self.run_deferred(constraint) }
    }

    pub(crate) fn run_deferred(&self, constraint: Option<Oid>) -> Result<()> {
        loop {
            let mut state = self.0.state.lock();
            if state.deferred.checks.is_empty() {
                return Ok(());
            }
            let checks = std::mem::take(&mut state.deferred.checks).into_iter();
            let (due, later): (imbl::Vector<_>, _) =
                checks.partition(|(of, ..)| constraint.is_none_or(|wanted| wanted == *of));
            state.deferred.checks = later;
            drop(state);
            if due.is_empty() {
                return Ok(());
            }
            due.iter().try_for_each(|(.., check)| check(&self.context()?))?;
        }
    }
}
