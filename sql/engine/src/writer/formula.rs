//! An expression that the catalog holds, compiled over a table's row.

use std::sync::Arc;

use pgsub_catalog::Relation;
use pgsub_types::{Batch, Error, Result, Type, Typmod, Vector};

use super::casualty::{Casualties, Casualty};
use crate::Context;

/// One that cannot be compiled fails only when a row needs it.
pub(super) struct Formula(Error);

impl Formula {
    pub fn over_row(_context: &Context, _table: &Relation, _sql: &str, _ty: &Type, _typmod: Typmod) -> Formula {
        Formula(Error::unsupported("a stored expression"))
    }

    /// `None` if the column gets null.
    pub fn default_of(_context: &Context, table: &Relation, position: usize) -> Option<Formula> {
        table.columns[position].default.as_ref().map(|_| Formula(Error::unsupported("a stored expression")))
    }

    pub fn evaluate(&self, _context: &Context, _rows: &Batch) -> Result<Arc<Vector>> {
        Err(self.0.clone())
    }

    /// With `casualties`, a failure costs only the column or index that needs the values.
    pub fn evaluate_or(
        &self,
        context: &Context,
        rows: &Batch,
        casualties: Option<&Casualties>,
        casualty: Casualty,
    ) -> Result<Arc<Vector>> {
        match (self.evaluate(context, rows), casualties) {
            (Err(error), Some(casualties)) => casualties.absorb(casualty, error, rows.rows),
            (outcome, _) => outcome,
        }
    }
}
