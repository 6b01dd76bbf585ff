//! The third pass: tests each condition as early as it soundly can be.

use pgsub_types::{Result, Value};

use super::properties::{can_substitute, has_subquery_on, is_atom, is_leakproof, is_nested_beyond};
use super::simplify::add_conjuncts;
use super::{Optimizer, try_each};
use crate::plan::{ColumnId, ColumnSet, Expr, Plan};

/// A scan keeps several copies of a condition, which would multiply with each level.
const COPIED_SUBQUERY_LEVELS_MAX: usize = 3;

/// Takes out the conditions that pass the test. Volatile ones stay where they were written.
fn take_if(conditions: &mut Vec<Expr>, mut test: impl FnMut(&Expr) -> bool) -> Vec<Expr> {
    conditions.extract_if(.., |condition| !condition.is_volatile() && test(condition)).collect()
}

/// Takes out the conditions that, of the columns in `all`, read only those in `allowed`.
fn take_reading(conditions: &mut Vec<Expr>, mut all: ColumnSet, allowed: &ColumnSet) -> Vec<Expr> {
    all.remove_all(allowed);
    take_if(conditions, |condition| !condition.columns().intersects(&all))
}

fn plain_columns(exprs: &[Expr]) -> ColumnSet {
    exprs.iter().filter_map(Expr::as_column).collect()
}

impl Optimizer<'_> {
    /// The plan's rows that meet the conditions.
    pub(super) fn place(&mut self, mut plan: Plan, mut conditions: Vec<Expr>) -> Result<Plan> {
        if conditions.iter().any(|condition| condition.as_const().is_some_and(|value| *value != Value::Bool(true))) {
            return Ok(plan.emptied());
        }
        let produced = if conditions.is_empty() { ColumnSet::default() } else { plan.produced() };
        match &mut plan {
            Plan::Filter { input, conditions: own } => {
                own.append(&mut conditions);
                return self.place(input.take(), std::mem::take(own));
            }
            Plan::Join(_) => return self.joins(plan, conditions),
            Plan::Compute { input, columns } => {
                let has_effects = columns.iter().any(|(_, expr)| expr.is_volatile());
                let below = take_if(&mut conditions, |condition| !has_effects && can_substitute(condition, columns));
                let below = self.substituted(below, columns)?;
                **input = self.place(input.take(), below)?;
            }
            _ if conditions
                .iter()
                .any(|condition| condition.has_subquery() && self.as_join(condition, &produced).is_some()) =>
            {
                return self.joins(plan, conditions);
            }
            Plan::Scan(_) => {
                let mut pushed = take_if(&mut conditions, |condition| {
                    !has_subquery_on(condition, &produced) && !is_nested_beyond(condition, COPIED_SUBQUERY_LEVELS_MAX)
                });
                self.add_implied_bounds(&mut pushed, &produced)?;
                let Plan::Scan(scan) = plan else { unreachable!() };
                plan = self.table(*scan, pushed)?;
            }
            Plan::Virtual(scan) => scan.take_hints(&conditions, &self.environment.virtual_keys(scan.table)),
            Plan::Functions { input, .. } | Plan::Sort { input, .. } | Plan::Lock { input, .. } => {
                let below = take_reading(&mut conditions, produced, &input.produced());
                **input = self.place(input.take(), below)?;
                self.avoid_sort(&mut plan, None)?;
            }
            Plan::Distinct { input, keys } => {
                let below = take_reading(&mut conditions, produced, &plain_columns(keys));
                **input = self.place(input.take(), below)?;
            }
            Plan::Window(window) => {
                let below = take_reading(&mut conditions, produced, &plain_columns(&window.partition));
                window.input = self.place(window.input.take(), below)?;
            }
            Plan::Aggregate(aggregate) => {
                let mut below = Vec::new();
                if aggregate.sets.is_none() && !aggregate.keys.is_empty() {
                    below = take_reading(&mut conditions, produced, &aggregate.keys.iter().map(|key| key.0).collect());
                    conditions.extend(below.extract_if(.., |condition| !can_substitute(condition, &aggregate.keys)));
                }
                let below = self.substituted(below, &aggregate.keys)?;
                aggregate.input = self.place(aggregate.input.take(), below)?;
                self.read_extremes_from_index(aggregate)?;
                self.find_dependent_keys(aggregate);
                self.group_in_order(aggregate)?;
            }
            Plan::Append { columns, branches } => {
                let below = take_if(&mut conditions, |condition| !condition.has_subquery());
                for branch in branches {
                    let aliases =
                        columns.iter().zip(&branch.output).map(|(id, own)| (*id, self.columns.reference(*own)));
                    let below = self.substituted(below.clone(), &aliases.collect::<Vec<_>>())?;
                    branch.plan = self.place(branch.plan.take(), below)?;
                }
            }
            Plan::With { cte, body } => {
                cte.query.plan = self.place(cte.query.plan.take(), Vec::new())?;
                self.estimator.define_cte(cte.id, &cte.query.plan);
                **body = self.place(body.take(), std::mem::take(&mut conditions))?;
            }
            Plan::Recursive(recursive) => {
                recursive.initial.plan = self.place(recursive.initial.plan.take(), Vec::new())?;
                self.estimator.define_cte(recursive.working_table, &recursive.initial.plan);
                recursive.step.plan = self.place(recursive.step.plan.take(), Vec::new())?;
            }
            Plan::Limit { input, count, offset, .. } => {
                let keeps_all =
                    count.is_none() && offset.as_ref().is_some_and(|offset| offset.as_const() == Some(&Value::Int(0)));
                let below = take_if(&mut conditions, |condition| keeps_all && is_leakproof(condition));
                **input = self.place(input.take(), below)?;
                self.limit(&mut plan)?;
            }
            _ => try_each(
                |visit| plan.for_each_input_mut(visit),
                |input| self.place(input.take(), Vec::new()).map(|placed| *input = placed),
            )?,
        }
        cheapest_first(&mut conditions);
        Ok(plan.filter_all(conditions))
    }

    fn substituted(&mut self, conditions: Vec<Expr>, definitions: &[(ColumnId, Expr)]) -> Result<Vec<Expr>> {
        let mut rewritten = Vec::new();
        for mut condition in conditions {
            condition.substitute(definitions);
            if !condition.has_subquery() {
                self.simplify(&mut condition)?;
            }
            add_conjuncts(condition, &mut rewritten);
        }
        Ok(rewritten)
    }
}

/// Otherwise keeps the order written, since people guard one condition by another.
pub(super) fn cheapest_first(conditions: &mut [Expr]) {
    use crate::plan::ExprKind::{Column, IsNull, Routine, Subquery};
    conditions.sort_by_cached_key(|condition| match (&condition.kind, condition.as_comparison()) {
        (_, Some((_, left, right))) if is_atom(left) && is_atom(right) => 0,
        (IsNull { arg, .. }, _) if is_atom(arg) => 0,
        (Column(_), _) => 0,
        _ if condition.any(&mut |part| matches!(part.kind, Routine(..) | Subquery(_))) || condition.is_volatile() => 2,
        _ => 1,
    });
}
