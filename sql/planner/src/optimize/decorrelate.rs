//! Subqueries as joins.
//!
//! `EXISTS` and `IN` among a query's conditions become semi and anti joins before the joins are ordered. A correlated
//! aggregate, or an `EXISTS` elsewhere, is weighed afterwards: run for each row, or grouped once and joined.

use pgsub_functions::Call;
use pgsub_types::{Result, Value};

use super::estimate::{hash_cost, saved_by_sieve};
use super::lookup::hash_for_reruns;
use super::properties::{can_substitute, equality_between, is_repeatable, with_operands};
use super::simplify::add_conjuncts;
use super::{Optimizer, try_each};
use crate::plan::{
    Aggregate, AggregateCall, ColumnId, ColumnSet, Expr, ExprKind, JoinKind, Plan, Quantifier, Subquery, SubqueryKind,
};

/// Each level of subqueries that is planned in two ways doubles the work.
const ALTERNATIVES_MAX: u32 = 3;
/// Of running a subquery once more, beyond its plan's own cost.
const RERUN_COST: f64 = 500.0;

/// The plan without the conditions that read `outer`, and those conditions; none if it would still read `outer`.
pub(super) fn pull_conditions(mut plan: Plan, outer: &ColumnSet) -> Option<(Plan, Vec<Expr>)> {
    fn pull(plan: &mut Plan, outer: &ColumnSet, pulled: &mut Vec<Expr>) {
        let mut take = |conditions: &mut Vec<Expr>| {
            pulled.extend(conditions.extract_if(.., |condition| condition.columns().intersects(outer)));
        };
        match plan {
            Plan::Filter { input, conditions } => {
                take(conditions);
                pull(input, outer, pulled);
                *plan = input.take().filter_all(std::mem::take(conditions));
            }
            // The conditions may be what keeps a computed column from failing.
            Plan::Compute { input, columns }
                if columns.iter().all(|(_, expr)| expr.as_column().is_some() || expr.as_const().is_some()) =>
            {
                pull(input, outer, pulled);
            }
            Plan::Join(join) if join.kind == JoinKind::Inner => {
                take(&mut join.conditions);
                pull(&mut join.left, outer, pulled);
                pull(&mut join.right, outer, pulled);
            }
            Plan::Join(join) if join.kind == JoinKind::Left => pull(&mut join.left, outer, pulled),
            _ => {}
        }
    }
    let mut pulled = Vec::new();
    pull(&mut plan, outer, &mut pulled);
    let is_sound =
        !plan.outer_columns().intersects(outer) && !plan.is_volatile() && !pulled.iter().any(Expr::is_volatile);
    is_sound.then_some((plan, pulled))
}

/// Strips what changes neither whether there are rows nor which values `test` sees.
fn bare(mut plan: Plan, mut test: Option<&mut Expr>) -> Plan {
    loop {
        plan = match plan {
            Plan::Sort { input, .. } => *input,
            Plan::Distinct { input, .. } if test.is_none() => *input,
            Plan::Limit { input, count: Some(count), offset: None, .. }
                if test.is_none() && matches!(count.as_const(), Some(Value::Int(1..))) =>
            {
                *input
            }
            Plan::Compute { input, columns } if test.as_ref().is_none_or(|test| can_substitute(test, &columns)) => {
                test.iter_mut().for_each(|test| test.substitute(&columns));
                *input
            }
            plan => return plan,
        }
    }
}

impl Optimizer<'_> {
    /// The semi or anti join that a condition on rows with these columns amounts to.
    pub(super) fn as_join(&self, condition: &Expr, outer: &ColumnSet) -> Option<(JoinKind, Plan, Vec<Expr>)> {
        let (kind, subquery) = match &condition.kind {
            ExprKind::Subquery(subquery) => (JoinKind::Semi, subquery),
            ExprKind::Not(arg) => match &arg.kind {
                ExprKind::Subquery(subquery) if subquery.kind == SubqueryKind::Exists => (JoinKind::Anti, subquery),
                _ => return None,
            },
            _ => return None,
        };
        if !condition.columns().intersects(outer) || condition.is_volatile() {
            return None;
        }
        let mut test = match &subquery.kind {
            SubqueryKind::Exists => None,
            SubqueryKind::Quantified(Quantifier::Any, test) => Some(test.clone()),
            _ => return None,
        };
        let (plan, mut conditions) = pull_conditions(bare(subquery.plan.clone(), test.as_mut()), outer)?;
        test.into_iter().for_each(|test| add_conjuncts(test, &mut conditions));
        Some((kind, plan, conditions))
    }

    /// The last pass.
    pub(super) fn subqueries(&mut self, plan: &mut Plan) -> Result<()> {
        try_each(|visit| plan.for_each_input_mut(visit), |input| self.subqueries(input))?;
        match plan {
            Plan::Filter { input, conditions } => {
                conditions.iter_mut().try_for_each(|expr| self.join_or_plan(expr, input))
            }
            Plan::Compute { input, columns } => {
                columns.iter_mut().try_for_each(|(_, expr)| self.join_or_plan(expr, input))
            }
            Plan::Aggregate(aggregate) if aggregate.calls.iter().all(|call| call.order.is_empty()) => {
                let Aggregate { input, keys, calls, .. } = &mut **aggregate;
                let operands = calls.iter_mut().flat_map(|call| call.args.iter_mut().chain(&mut call.filter));
                keys.iter_mut()
                    .map(|key| &mut key.1)
                    .chain(operands)
                    .try_for_each(|expr| self.join_or_plan(expr, input))
            }
            _ => {
                let mut is_correlated = false;
                plan.for_each_expr(&mut |expr| {
                    expr.for_each_subquery(&mut |plan| is_correlated |= !plan.outer_columns().is_empty())
                });
                let mut runs = 1.0_f64;
                if is_correlated {
                    plan.for_each_input(&mut |input| runs = runs.max(self.estimator.plan(input).rows));
                }
                try_each(|visit| plan.for_each_expr_mut(visit), |expr| self.plan_subqueries_of(expr, runs))
            }
        }
    }

    /// `runs` is how often the expression is likely to be evaluated.
    pub(super) fn plan_subqueries_of(&mut self, expr: &mut Expr, runs: f64) -> Result<()> {
        if let ExprKind::Subquery(subquery) = &mut expr.kind {
            if subquery.kind == SubqueryKind::Exists && !subquery.plan.is_volatile() {
                subquery.plan = bare(subquery.plan.take(), None);
            }
            subquery.plan = self.place(subquery.plan.take(), Vec::new())?;
            if subquery.kind == SubqueryKind::Exists {
                self.start_quickly(&mut subquery.plan, 1.0)?;
            }
            self.subqueries(&mut subquery.plan)?;
            hash_for_reruns(&mut subquery.plan, runs);
        }
        try_each(|visit| expr.for_each_child_mut(visit), |child| self.plan_subqueries_of(child, runs))
    }

    /// Plans the subqueries of an expression over `input`, to which it may add joins.
    fn join_or_plan(&mut self, expr: &mut Expr, input: &mut Plan) -> Result<()> {
        let ExprKind::Subquery(subquery) = &expr.kind else {
            return try_each(|visit| expr.for_each_child_mut(visit), |child| self.join_or_plan(child, input));
        };
        if subquery.plan.outer_columns().is_empty() {
            return self.plan_subqueries_of(expr, 1.0);
        }
        let outer = self.estimator.plan(input);
        let may_join = self.alternatives < ALTERNATIVES_MAX && !input.may_be_ordered();
        let Some((grouped, on, mut value)) = may_join.then(|| self.as_grouped(subquery, input)).flatten() else {
            return self.plan_subqueries_of(expr, outer.rows);
        };
        self.alternatives += 1;
        self.plan_subqueries_of(expr, 1.0)?;
        let grouped = self.finish(grouped)?;
        self.alternatives -= 1;
        let ExprKind::Subquery(subquery) = &mut expr.kind else { return Ok(()) };
        let (each, once) = (self.estimator.plan(&subquery.plan), self.estimator.plan(&grouped));
        let joining = hash_cost(outer.rows.max(once.rows), outer.rows.min(once.rows), true);
        let joined = once.cost + joining - saved_by_sieve(&grouped, once.cost + joining, outer.rows / once.rows);
        // It is not run again for neighbouring rows with the same values, such as one row's matches in a join.
        let (read, mut source, mut runs) = (subquery.plan.outer_columns(), &*input, outer.rows);
        while let Plan::Join(join) = source
            && read.is_subset(&join.left.produced())
        {
            (source, runs) = (&join.left, runs.min(self.estimator.plan(&join.left).rows));
        }
        if joined < runs * (each.cost + RERUN_COST) {
            *input = self.left_join(input.take(), grouped, on)?;
            self.plan_subqueries_of(&mut value, outer.rows)?;
            *expr = Expr::new(ExprKind::Relabel(Box::new(value)), expr.ty.clone());
        } else {
            hash_for_reruns(&mut subquery.plan, outer.rows);
        }
        Ok(())
    }

    /// The subquery grouped by what it is correlated on, the conditions of a left join with it, and the subquery's value
    /// after that join.
    fn as_grouped(&mut self, subquery: &Subquery, input: &Plan) -> Option<(Plan, Vec<Expr>, Expr)> {
        let (outer, read) = (input.produced(), subquery.plan.outer_columns());
        if read.is_empty() || !read.is_subset(&outer) || subquery.plan.is_volatile() {
            return None;
        }
        let (rows, calls, value) = match subquery.kind {
            SubqueryKind::Exists => (bare(subquery.plan.clone(), None), Vec::new(), None),
            SubqueryKind::Scalar(id) => {
                let mut value = self.columns.reference(id);
                let Plan::Aggregate(aggregate) = bare(subquery.plan.clone(), Some(&mut value)) else { return None };
                let Aggregate { input, keys, sets, calls, .. } = *aggregate;
                (keys.is_empty() && sets.is_none()).then_some((input, calls, Some(value)))?
            }
            _ => return None,
        };
        let (rows, conditions) = pull_conditions(rows, &outer)?;
        let (inner, mut keys, mut on) = (rows.produced(), Vec::new(), Vec::new());
        for condition in &conditions {
            let (left, right) = equality_between(condition, &outer, &inner).filter(|_| is_repeatable(condition))?;
            let name = right.as_column().map(|id| self.columns[id].name.clone()).unwrap_or_default();
            let key = self.columns.add(name, right.ty.clone());
            on.push(with_operands(condition, left, &self.columns.reference(key)));
            keys.push((key, right.clone()));
        }
        let has_rows = self.columns.reference(keys.first()?.0).null_test(true);
        let value = match value {
            None => has_rows,
            Some(mut value) => {
                value.substitute(
                    &calls.iter().map(|call| self.after_join(call, &has_rows)).collect::<Option<Vec<_>>>()?,
                );
                value
            }
        };
        let grouped = Plan::Aggregate(Aggregate::new(rows, keys, calls).into());
        grouped.outer_columns().is_empty().then_some((grouped, on, value))
    }

    /// An aggregate's value where the join may have found no group: a count of no rows is not null.
    fn after_join(&self, aggregate: &AggregateCall, has_rows: &Expr) -> Option<(ColumnId, Expr)> {
        let function = aggregate
            .callee
            .function
            .as_aggregate()
            .filter(|function| function.kind == pgsub_functions::AggregateKind::Plain)?;
        let (arg_types, value) = (
            aggregate.args.iter().map(|arg| arg.ty.clone()).collect::<Vec<_>>(),
            self.columns.reference(aggregate.output),
        );
        let ty = value.ty.clone();
        let call = Call {
            context: self.environment.functions(),
            arg_types: &arg_types,
            result_type: &ty,
            collation: &aggregate.callee.collation,
        };
        let mut accumulator = function.start(&[]);
        accumulator.resize(1);
        Some(match accumulator.value(&call, 0).ok()? {
            Value::Null => (aggregate.output, value),
            empty => {
                let otherwise = Box::new(Expr::constant(empty, ty.clone()));
                (aggregate.output, Expr::new(ExprKind::Case(vec![(has_rows.clone(), value)], otherwise), ty))
            }
        })
    }
}
