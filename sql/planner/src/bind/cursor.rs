//! What `WHERE CURRENT OF` needs: a cursor that knows where its rows are, and a change that names it.

use pgsub_types::{Oid, Result, Type, bail};

use super::Binder;
use super::query::Rows;
use super::scope::Lockable;
use super::target::Target;
use crate::parse::ast::{Name, Query};
use crate::plan::{ColumnId, Expr, Plan};

impl Binder<'_> {
    /// For a query that a cursor will read.
    pub fn for_cursor(self) -> Self {
        Self { is_for_cursor: true, ..self }
    }

    /// The tables whose rows the query plainly gives, and the columns that locate those rows.
    pub(super) fn located(&self, query: &Query, rows: &Rows<'_>) -> (Vec<Oid>, Vec<ColumnId>) {
        let mut tables = match &rows.lockable {
            Lockable::Tables(tables) if self.is_for_cursor && (tables.len() == 1 || !query.locking.is_empty()) => {
                tables.clone()
            }
            _ => return Default::default(),
        };
        if !query.locking.is_empty() {
            let mut locked = Vec::new();
            rows.plan.walk(&mut |plan| {
                if let Plan::Lock { targets, .. } = plan {
                    locked.extend(targets.iter().map(|target| target.key));
                }
            });
            tables.retain(|(.., key)| locked.contains(key));
        }
        (
            tables.iter().map(|(table, ..)| *table).collect(),
            tables.iter().flat_map(|(_, holder, key)| [*holder, *key]).collect(),
        )
    }

    /// In PL/pgSQL it may be a variable that holds the name.
    pub(super) fn cursor_name(&self, target: &Target<'_>, name: &Name) -> Result<Expr> {
        if !target.named.is_table() {
            bail!(FEATURE_NOT_SUPPORTED, "WHERE CURRENT OF on a view is not implemented");
        }
        let variable = self.variables.and_then(|variables| variables.find(std::slice::from_ref(&name.text)));
        Ok(match variable.filter(|variable| variable.ty == Type::REFCURSOR) {
            Some(variable) => self.parameter_value(variable.parameter, variable.ty),
            None => Expr::constant(name.text.as_str().into(), Type::REFCURSOR),
        })
    }
}
