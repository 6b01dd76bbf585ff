//! The second pass: simplifies expressions, and lifts computed columns off the joins between which they stand.

use pgsub_types::Result;

use super::properties::{can_substitute, is_repeatable};
use super::simplify::add_conjuncts;
use super::{Optimizer, try_each};
use crate::plan::{ColumnId, Expr, Join, JoinKind, Plan};

impl Optimizer<'_> {
    pub(super) fn normalize(&mut self, plan: &mut Plan) -> Result<()> {
        try_each(|visit| plan.for_each_input_mut(visit), |input| self.normalize(input))?;
        try_each(|visit| plan.for_each_expr_mut(visit), |expr| self.simplify(expr))?;
        match plan {
            Plan::Filter { input, conditions } => {
                split(conditions);
                let lifted = lift(input, conditions, false);
                *plan = restore(plan.take(), lifted);
            }
            Plan::Join(join) => {
                split(&mut join.conditions);
                if join.kind == JoinKind::Right {
                    join.kind = JoinKind::Left;
                    std::mem::swap(&mut join.left, &mut join.right);
                }
                let lifted = lift_from_join(join);
                *plan = restore(plan.take(), lifted);
            }
            _ => {}
        }
        Ok(())
    }
}

fn split(conditions: &mut Vec<Expr>) {
    std::mem::take(conditions).into_iter().for_each(|condition| add_conjuncts(condition, conditions));
}

/// Layers of computed columns, the outermost first.
type Layers = Vec<Vec<(ColumnId, Expr)>>;

/// Takes the computed columns off the top of an input, and rewrites the conditions to do without them.
fn lift(plan: &mut Plan, conditions: &mut [Expr], aliases_only: bool) -> Layers {
    let mut layers = Vec::new();
    while let Plan::Compute { input, columns } = plan
        && !input.is_unit()
        && columns.iter().all(|(_, expr)| if aliases_only { expr.as_column().is_some() } else { is_repeatable(expr) })
        && conditions.iter().all(|condition| can_substitute(condition, columns))
    {
        // An alias of an enclosing row's column would not turn null with the rest.
        let produced = input.produced();
        if aliases_only && !columns.iter().all(|(_, expr)| expr.columns().is_subset(&produced)) {
            break;
        }
        conditions.iter_mut().for_each(|condition| condition.substitute(columns));
        layers.push(std::mem::take(columns));
        *plan = input.take();
    }
    layers
}

fn lift_from_join(join: &mut Join) -> Layers {
    let mut layers = Vec::new();
    if matches!(join.left, Plan::Compute { .. }) && !join.right.outer_columns().intersects(&join.left.produced()) {
        layers = lift(&mut join.left, &mut join.conditions, join.kind == JoinKind::Full);
    }
    if join.kind.produces_right() {
        // The right side's may read the left side's, so they go on top.
        layers.splice(0..0, lift(&mut join.right, &mut join.conditions, join.kind != JoinKind::Inner));
    }
    layers
}

fn restore(plan: Plan, layers: Layers) -> Plan {
    layers.into_iter().rev().fold(plan, Plan::compute)
}
