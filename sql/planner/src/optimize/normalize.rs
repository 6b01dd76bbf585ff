//! The first pass: simplifies expressions, inlines CTEs, and lifts computed columns off the joins between which they
//! stand.

use pgsub_types::Result;

use super::properties::{can_substitute, is_repeatable};
use super::simplify::add_conjuncts;
use super::{Optimizer, try_each};
use crate::plan::{Branch, ColumnId, CteId, Expr, ExprKind, Join, JoinKind, Materialize, Plan};

impl Optimizer<'_> {
    pub(super) fn normalize(&mut self, plan: &mut Plan) -> Result<()> {
        while self.inline_cte(plan) {}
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

    /// Whether the plan was a `WITH` that is now gone.
    fn inline_cte(&mut self, plan: &mut Plan) -> bool {
        let Plan::With { cte, body } = plan else { return false };
        let mut readers = 0;
        body.walk(&mut |plan| readers += usize::from(matches!(plan, Plan::CteScan { cte: id, .. } if *id == cte.id)));
        if readers > 1 || readers == 1 && (cte.materialize == Materialize::Always || cte.query.plan.is_volatile()) {
            return false;
        }
        self.replace_cte_scan(body, cte.id, &mut cte.query);
        *plan = body.take();
        true
    }

    fn replace_cte_scan(&self, plan: &mut Plan, id: CteId, query: &mut Branch) {
        fn each_subquery(expr: &mut Expr, visit: &mut dyn FnMut(&mut Plan)) {
            if let ExprKind::Subquery(subquery) = &mut expr.kind {
                visit(&mut subquery.plan);
            }
            expr.for_each_child_mut(&mut |child| each_subquery(child, visit));
        }
        match plan {
            Plan::CteScan { cte, columns, .. } if *cte == id => {
                let aliases = columns.iter().map(|(id, at)| (*id, self.columns.reference(query.output[*at]))).collect();
                *plan = query.plan.take().compute(aliases);
            }
            _ => {
                plan.for_each_input_mut(&mut |input| self.replace_cte_scan(input, id, query));
                plan.for_each_expr_mut(&mut |expr| {
                    each_subquery(expr, &mut |plan| self.replace_cte_scan(plan, id, query))
                });
            }
        }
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
