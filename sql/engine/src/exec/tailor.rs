//! A costly query with parameters is planned again for each set of values, which can tell how many rows a condition
//! keeps, which partitions have them, or that a `LIKE` pattern has a fixed start.

use pgsub_planner::optimize::Estimator;
use pgsub_planner::plan::{Expr, ExprKind, Plan, Query};
use pgsub_types::{Result, Value};

use super::compile::{Compiler, Source};
use crate::{Context, optimize};

/// For each table, the least cost beside which planning again is cheap.
const COST_PER_TABLE_MIN: f64 = 200_000.0;

/// Whether the bound plan reads tables and has parameters.
pub(super) fn may_pay(plan: &Plan) -> bool {
    let mut has_scan = false;
    plan.walk(&mut |plan| has_scan |= matches!(plan, Plan::Scan(_)));
    has_scan && plan.any_expr(&mut |expr| matches!(expr.kind, ExprKind::Param(_)))
}

/// Judges by the optimized plan that serves all values.
pub(super) fn pays(generic: &Plan, context: &Context) -> bool {
    let (mut tables, mut are_all_keyed) = (0.0, true);
    generic.walk(&mut |plan| {
        if let Plan::Scan(scan) = plan {
            tables += 1.0;
            are_all_keyed &= !scan.access.range.prefix.is_empty();
        }
    });
    !are_all_keyed && Estimator::new(context).plan(generic).cost > tables * COST_PER_TABLE_MIN
}

pub(super) fn compile(bound: &Query, values: &[Value], context: &Context) -> Result<Source> {
    fn fill(plan: &mut Plan, values: &[Value]) {
        plan.for_each_expr_mut(&mut |expr| fill_expr(expr, values));
        plan.for_each_input_mut(&mut |input| fill(input, values));
    }
    fn fill_expr(expr: &mut Expr, values: &[Value]) {
        match &mut expr.kind {
            ExprKind::Param(index) if let Some(value) = values.get(*index) => {
                expr.kind = ExprKind::Const(value.clone())
            }
            ExprKind::Subquery(subquery) => fill(&mut subquery.plan, values),
            _ => {}
        }
        expr.for_each_child_mut(&mut |child| fill_expr(child, values));
    }
    let mut query = bound.clone();
    fill(&mut query.plan, values);
    let query = optimize::query(query, context)?;
    Compiler::new(context, &query.columns).exactly(&query.plan, &query.output)
}
