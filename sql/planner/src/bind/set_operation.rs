//! `UNION`, `INTERSECT` and `EXCEPT`.

use pgsub_types::{Result, bail, error};

use super::Binder;
use super::compare::check_sortable;
use super::expr::Typed;
use super::query::Rows;
use super::scope::{Lockable, ScopeColumn};
use crate::parse::ast;
use crate::parse::ast::SetOperator;
use crate::plan;
use crate::plan::Plan;

fn keyword(operator: SetOperator) -> &'static str {
    match operator {
        SetOperator::Union => "UNION",
        SetOperator::Intersect => "INTERSECT",
        SetOperator::Except => "EXCEPT",
    }
}

impl<'a> Binder<'a> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        all: bool,
        operands: &[ast::Query],
    ) -> Result<Rows<'a>> {
        let mut inputs = Vec::with_capacity(operands.len());
        for operand in operands {
            if let Some(locking) = operand.locking.first() {
                let clause = super::row_lock::locking_clause(locking.strength);
                bail!(FEATURE_NOT_SUPPORTED, "{clause} is not allowed with UNION/INTERSECT/EXCEPT");
            }
            inputs.push(self.in_level(Vec::new(), |binder| binder.query(operand))?);
        }
        self.combine(operator, all, inputs)
    }

    /// Types are settled pair by pair from the left; a union stays one node for as long as they do not change.
    pub(super) fn combine(&mut self, operator: SetOperator, all: bool, inputs: Vec<Rows<'a>>) -> Result<Rows<'a>> {
        let mut inputs = inputs.into_iter();
        let Some(mut left) = inputs.next() else {
            return Err(pgsub_types::Error::internal("a set operation of nothing"));
        };
        let mut extendable = false;
        for mut right in inputs {
            let common = self.match_columns(operator, all, &mut left, &mut right)?;
            let right = self.materialize(right)?.into_branch();
            let unchanged = left.columns.iter().all(|column| column.value.expr.as_column().is_some());
            let appended = match &mut left.plan {
                Plan::Distinct { input, .. } => &mut **input,
                plan => plan,
            };
            if let (Plan::Append { branches, .. }, true) = (appended, extendable && unchanged) {
                branches.push(right);
                for (column, common) in left.columns.iter_mut().zip(common) {
                    column.value = Typed { expr: column.value.expr.take(), ..common };
                }
                continue;
            }
            let named = left.columns.iter().zip(&common);
            let (ids, columns): (Vec<_>, Vec<_>) =
                named.map(|(column, like)| self.fresh_column(column.name.to_string(), like)).unzip();
            let first = self.materialize(left)?.into_branch();
            let plan = match operator {
                SetOperator::Union if all => Plan::Append { columns: ids, branches: vec![first, right] },
                SetOperator::Union => Plan::Append { columns: ids, branches: vec![first, right] }
                    .distinct(columns.iter().map(|column| column.value.expr.clone()).collect()),
                _ => Plan::SetOperation {
                    operator: if operator == SetOperator::Except {
                        plan::SetOperator::Except
                    } else {
                        plan::SetOperator::Intersect
                    },
                    all,
                    columns: ids,
                    left: first.into(),
                    right: right.into(),
                },
            };
            left = Rows {
                plan,
                columns,
                lockable: Lockable::Refused("is not allowed with UNION/INTERSECT/EXCEPT".into()),
            };
            extendable = operator == SetOperator::Union;
        }
        Ok(left)
    }

    /// Casts both sides' columns to their common types, and returns a null of each.
    pub(super) fn match_columns(
        &mut self,
        operator: SetOperator,
        all: bool,
        left: &mut Rows,
        right: &mut Rows,
    ) -> Result<Vec<Typed>> {
        let construct = keyword(operator);
        if left.columns.len() != right.columns.len() {
            let error = error!(SYNTAX_ERROR, "each {construct} query must have the same number of columns");
            return Err(right.columns.iter().take(1).fold(error, |error, first| error.at(first.value.position)));
        }
        let unify = |(left, right): (&mut ScopeColumn, &mut ScopeColumn)| {
            let mut pair = [left.value.take(), right.value.take()];
            let common = self.unify(construct, &mut pair)?;
            if !all || operator != SetOperator::Union {
                check_sortable(&common.expr.ty, "equality").map_err(|error| error.at(common.position))?;
            }
            [left.value, right.value] = pair;
            Ok(common)
        };
        left.columns.iter_mut().zip(&mut right.columns).map(unify).collect()
    }
}
