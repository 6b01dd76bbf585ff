//! The first pass: inlines common tables that are read once, and drops what nothing reads.

use std::collections::HashMap;

use pgsub_catalog::Relation;

use super::Optimizer;
use super::properties::equality_between;
use crate::plan::{
    Branch, ColumnId, ColumnSet, CteId, Expr, ExprKind, Join, JoinKind, Materialize, Plan, SubqueryKind,
};

const COPIED_CTES_MAX: usize = 12;

impl Optimizer<'_> {
    /// `needed` has the columns that anything visited so far reads. Readers are visited before what they read.
    pub(super) fn prune(&mut self, plan: &mut Plan, needed: &mut ColumnSet) {
        while self.inline_cte(plan) || self.drop_idle_join(plan, needed) {}
        match plan {
            Plan::Scan(scan) => scan.columns.retain(|(id, _)| needed.contains(*id)),
            Plan::Virtual(scan) => scan.columns.retain(|(id, _)| needed.contains(*id)),
            Plan::Compute { input, columns } => {
                columns.retain(|(id, expr)| needed.contains(*id) || expr.is_volatile());
                if columns.is_empty() {
                    *plan = input.take();
                    return self.prune(plan, needed);
                }
            }
            Plan::Aggregate(aggregate) => {
                aggregate.calls.retain(|call| needed.contains(call.output) || call.args.iter().any(Expr::is_volatile));
            }
            Plan::Window(window) => {
                window.calls.retain(|call| needed.contains(call.output));
                if window.calls.is_empty() {
                    *plan = window.input.take();
                    return self.prune(plan, needed);
                }
            }
            Plan::Append { columns, branches } => {
                for branch in branches {
                    let mut kept = columns.iter().map(|id| needed.contains(*id));
                    branch.output.retain(|_| kept.next() == Some(true));
                }
                columns.retain(|id| needed.contains(*id));
            }
            _ => {}
        }
        plan.for_each_expr_mut(&mut |expr| self.prune_subqueries(expr, needed));
        plan.add_passed_on(needed);
        match plan {
            Plan::Join(join) => {
                self.prune(&mut join.right, needed);
                self.prune(&mut join.left, needed);
            }
            _ => plan.for_each_input_mut(&mut |input| self.prune(input, needed)),
        }
    }

    pub(super) fn prune_subqueries(&mut self, expr: &mut Expr, needed: &mut ColumnSet) {
        expr.for_each_child_mut(&mut |child| self.prune_subqueries(child, needed));
        match &mut expr.kind {
            ExprKind::Column(id) => needed.insert(*id),
            ExprKind::Subquery(subquery) => {
                if let SubqueryKind::Scalar(id) | SubqueryKind::Array(id) = subquery.kind {
                    needed.insert(id);
                }
                self.prune(&mut subquery.plan, needed);
            }
            _ => {}
        }
    }

    /// Whether the plan was a left join that could neither add rows nor give a column that is read, and is now gone.
    fn drop_idle_join(&self, plan: &mut Plan, needed: &ColumnSet) -> bool {
        let Plan::Join(join) = plan else { return false };
        let is_idle =
            join.kind == JoinKind::Left && !join.right.produced().intersects(needed) && self.matches_once(join);
        if is_idle {
            *plan = join.left.take();
        }
        is_idle
    }

    fn matches_once(&self, join: &Join) -> bool {
        let (left, right) = (join.left.produced(), join.right.produced());
        let equalities =
            join.conditions.iter().flat_map(Expr::conjuncts).filter_map(|part| equality_between(part, &left, &right));
        let fixed: ColumnSet = equalities.filter_map(|(_, own)| own.as_column()).collect();
        self.is_unique_by(&join.right, &fixed)
            && !join.right.is_volatile()
            && !join.conditions.iter().any(Expr::is_volatile)
    }

    /// Whether no two rows have equal values, none of them null, in these columns.
    pub(super) fn is_unique_by(&self, plan: &Plan, columns: &ColumnSet) -> bool {
        let has = |expr: &Expr| expr.as_column().is_some_and(|id| columns.contains(id));
        match plan {
            Plan::Scan(scan) if !(scan.inherit && self.environment.catalog().has_children(scan.table)) => {
                let has_key = |table: &Relation| {
                    let is_there = |attribute: &u16| columns.iter().any(|id| scan.attribute(id) == Some(*attribute));
                    !table.row_key_columns().is_empty() && table.row_key_columns().iter().all(is_there)
                };
                self.relation(scan.table).is_ok_and(has_key)
            }
            Plan::Aggregate(aggregate) => {
                aggregate.sets.is_none() && aggregate.keys.iter().all(|key| columns.contains(key.0))
            }
            Plan::Distinct { keys, .. } => keys.iter().all(has),
            Plan::Filter { input, .. }
            | Plan::Compute { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Limit { input, .. } => self.is_unique_by(input, columns),
            _ => false,
        }
    }

    /// Whether the plan was a `WITH` that is now gone.
    fn inline_cte(&mut self, plan: &mut Plan) -> bool {
        let Plan::With { cte, body } = plan else { return false };
        let mut readers = 0;
        body.walk(&mut |plan| readers += usize::from(matches!(plan, Plan::CteScan { cte: id, .. } if *id == cte.id)));
        // Copies of a plan that reads another common table could multiply without end.
        let mut stands_alone = true;
        cte.query.plan.walk(&mut |plan| stands_alone &= !matches!(plan, Plan::CteScan { .. }));
        let readers_max = match cte.materialize {
            Materialize::Always => 0,
            _ if cte.query.plan.is_volatile() => 0,
            Materialize::Never if stands_alone && self.copied_ctes + readers <= COPIED_CTES_MAX => readers,
            _ => 1,
        };
        if readers > readers_max {
            return false;
        }
        self.copied_ctes += readers.saturating_sub(1);
        self.replace_cte_scan(body, cte.id, &mut cte.query, &mut readers);
        *plan = body.take();
        true
    }

    fn with_new_ids(&mut self, mut query: Branch) -> Branch {
        let (outer, mut ids) = (query.plan.outer_columns(), HashMap::new());
        let renew = &mut |id: &mut ColumnId| {
            if !outer.contains(*id) {
                *id = *ids.entry(*id).or_insert_with(|| self.columns.add_like(*id));
            }
        };
        query.plan.for_each_id(renew);
        query.output.iter_mut().for_each(renew);
        query
    }

    fn replace_cte_scan(&mut self, plan: &mut Plan, id: CteId, query: &mut Branch, readers: &mut usize) {
        fn each_subquery(expr: &mut Expr, visit: &mut dyn FnMut(&mut Plan)) {
            if let ExprKind::Subquery(subquery) = &mut expr.kind {
                visit(&mut subquery.plan);
            }
            expr.for_each_child_mut(&mut |child| each_subquery(child, visit));
        }
        match plan {
            Plan::CteScan { cte, columns, .. } if *cte == id => {
                *readers -= 1;
                let mut copy = (*readers > 0).then(|| self.with_new_ids(query.clone()));
                let query = copy.as_mut().unwrap_or(query);
                let aliases = columns.iter().map(|(id, at)| (*id, self.columns.reference(query.output[*at]))).collect();
                *plan = query.plan.take().compute(aliases);
            }
            _ => {
                plan.for_each_input_mut(&mut |input| self.replace_cte_scan(input, id, query, readers));
                plan.for_each_expr_mut(&mut |expr| {
                    each_subquery(expr, &mut |plan| self.replace_cte_scan(plan, id, query, readers))
                });
            }
        }
    }
}
