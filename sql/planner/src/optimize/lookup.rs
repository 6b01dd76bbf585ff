//! Finding the rows that match one row of another plan without reading a whole table each time.

use pgsub_functions::Comparison;
use pgsub_types::{Kind, Result, Type, Value};

use super::Optimizer;
use super::disjunction::is_divisible;
use super::estimate::{OPEN_AGGREGATE, hash_cost, saved_by_sieve};
use super::join::hash_or_lateral;
use super::order::rename;
use super::place::cheapest_first;
use super::properties::{equality_between, is_leakproof, is_repeatable};
use super::simplify::as_in_list;
use crate::plan::{
    Aggregate, Branch, ColumnSet, Expr, ExprKind, Join, JoinKey, JoinKind, KeyMatch, Plan, Quantifier, TableScan,
    VirtualScan,
};

/// Hashing a table costs about as much as scanning it this often.
const RUNS_WORTH_HASHING: f64 = 8.0;

/// A plan made to find each left row's matches by a key.
pub(super) struct Lookup {
    pub plan: Plan,
    /// The join conditions that are still to be tested.
    pub rest: Vec<Expr>,
    /// For one left row.
    pub cost: f64,
}

impl Optimizer<'_> {
    pub(super) fn as_lookup(&mut self, plan: &Plan, conditions: &[Expr], left: &ColumnSet) -> Result<Option<Lookup>> {
        match plan {
            Plan::Scan(scan) => self.table_lookup(scan, conditions, left),
            Plan::Virtual(scan) => {
                let mut hinted = scan.clone();
                let keys = self.environment.virtual_keys(scan.table);
                hinted.take_hints(conditions, &keys);
                let is_keyed = hinted.hints[scan.hints.len()..].iter().any(|(position, _)| keys.contains(position));
                let plan = Plan::Virtual(hinted);
                Ok(is_keyed.then(|| Lookup { cost: self.estimator.plan(&plan).cost, plan, rest: conditions.to_vec() }))
            }
            Plan::Filter { input, conditions: own } if !own.iter().any(Expr::is_volatile) => {
                let lookup = self.as_lookup(input, conditions, left)?;
                Ok(lookup.map(|lookup| Lookup { plan: lookup.plan.filter_all(own.clone()), ..lookup }))
            }
            Plan::Compute { input, columns } if columns.iter().all(|(_, expr)| is_repeatable(expr)) => {
                let computed: ColumnSet = columns.iter().map(|column| column.0).collect();
                let (above, below): (Vec<_>, Vec<_>) =
                    conditions.iter().cloned().partition(|condition| condition.columns().intersects(&computed));
                Ok(self.as_lookup(input, &below, left)?.map(|lookup| Lookup {
                    plan: lookup.plan.compute(columns.clone()),
                    rest: [lookup.rest, above].concat(),
                    cost: lookup.cost,
                }))
            }
            // What row security puts over a table.
            Plan::Limit { input, count: None, offset: Some(offset), .. }
                if offset.as_const() == Some(&Value::Int(0)) =>
            {
                let (below, above): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(is_leakproof);
                Ok(self.as_lookup(input, &below, left)?.map(|lookup| Lookup {
                    plan: lookup.plan.limit(None, Some((**offset).clone()), Vec::new()),
                    rest: [lookup.rest, above].concat(),
                    cost: lookup.cost,
                }))
            }
            Plan::Append { columns, branches } => {
                let (mut found, mut cost) = (Vec::new(), 0.0);
                for branch in branches {
                    let aliases: Vec<_> = columns.iter().copied().zip(branch.output.iter().copied()).collect();
                    let mut own: Vec<_> =
                        conditions.iter().filter(|condition| is_repeatable(condition)).cloned().collect();
                    own.iter_mut().for_each(|condition| rename(condition, &aliases));
                    let Some(lookup) = self.as_lookup(&branch.plan, &own, left)? else { return Ok(None) };
                    cost += lookup.cost;
                    found.push(Branch { plan: lookup.plan, output: branch.output.clone() });
                }
                let plan = Plan::Append { columns: columns.clone(), branches: found };
                Ok(Some(Lookup { plan, rest: conditions.to_vec(), cost }))
            }
            Plan::Aggregate(aggregate)
                if aggregate.sets.is_none() && !plan.is_volatile() && !aggregate.input.may_be_ordered() =>
            {
                let mut others = plan.produced();
                aggregate.keys.iter().filter(|key| is_repeatable(&key.1)).for_each(|key| others.remove(key.0));
                let (mut below, rest) = split_by(conditions, &others);
                below.iter_mut().for_each(|condition| condition.substitute(&aggregate.keys));
                let lookup = self.as_lookup(&aggregate.input, &below, left)?.filter(|_| !aggregate.keys.is_empty());
                Ok(lookup.map(|lookup| {
                    let grouped = Aggregate { input: lookup.plan.filter_all(lookup.rest), ..(**aggregate).clone() };
                    Lookup { plan: Plan::Aggregate(grouped.into()), rest, cost: lookup.cost + OPEN_AGGREGATE }
                }))
            }
            Plan::Join(join) if !plan.is_volatile() && !plan.may_be_ordered() => {
                self.join_lookup(join, conditions, left)
            }
            _ => Ok(None),
        }
    }

    /// Looks up the rows of one side, and then their matches in the other.
    fn join_lookup(&mut self, join: &Join, conditions: &[Expr], left: &ColumnSet) -> Result<Option<Lookup>> {
        let swap = !join.is_nested()
            && !conditions.iter().any(|condition| condition.columns().intersects(&join.left.produced()));
        let nested = if join.is_nested() { Some(join.clone()) } else { self.as_nested(join, swap)? };
        let Some(mut nested) = nested else { return Ok(None) };
        let (below, rest) = split_by(conditions, &nested.right.produced());
        let Some(first) = self.as_lookup(&nested.left, &below, left)? else { return Ok(None) };
        nested.left = first.plan.filter_all(first.rest);
        let cost = first.cost + self.estimator.plan(&nested.left).rows * self.estimator.plan(&nested.right).cost;
        Ok(Some(Lookup { plan: Plan::Join(nested.into()), rest, cost }))
    }

    /// A hash join as look-ups from its left side or, with `swap`, from its right.
    pub(super) fn as_nested(&mut self, join: &Join, swap: bool) -> Result<Option<Join>> {
        let mut join = join.clone();
        if swap {
            join.swap_sides();
        }
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti) {
            return Ok(None);
        }
        let conditions: Vec<_> = join.keys.drain(..).map(|key| key.equality).chain(join.conditions.drain(..)).collect();
        let lookup = self.as_lookup(&join.right, &conditions, &join.left.produced())?;
        Ok(lookup.map(|lookup| Join { right: lookup.plan, conditions: lookup.rest, ..join }))
    }

    /// The cheapest left join of two finished plans.
    pub(super) fn left_join(&mut self, left: Plan, right: Plan, conditions: Vec<Expr>) -> Result<Plan> {
        let (of_left, outer, inner) = (left.produced(), self.estimator.plan(&left), self.estimator.plan(&right));
        if right.outer_columns().intersects(&of_left) {
            return Ok(hash_or_lateral(JoinKind::Left, left, right, conditions));
        }
        let hashing = inner.cost + hash_cost(outer.rows.max(inner.rows), outer.rows.min(inner.rows), true);
        let hashing = hashing - saved_by_sieve(&right, hashing, outer.rows / inner.rows);
        if let Some(lookup) =
            self.as_lookup(&right, &conditions, &of_left)?.filter(|lookup| lookup.cost * outer.rows < hashing)
        {
            return Ok(hash_or_lateral(JoinKind::Left, left, lookup.plan, lookup.rest));
        }
        let mut plan = hash_or_lateral(JoinKind::Left, left, right, conditions);
        if let (Plan::Join(join), true) = (&mut plan, outer.rows * 2.0 < inner.rows) {
            join.swap_sides();
        }
        Ok(plan)
    }

    fn table_lookup(&mut self, scan: &TableScan, conditions: &[Expr], left: &ColumnSet) -> Result<Option<Lookup>> {
        let reads_left = |expr: &Expr| expr.columns().intersects(left);
        let (mut plain, others): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(is_repeatable);
        let own: ColumnSet = scan.column_ids().collect();
        self.add_implied_bounds(&mut plain, &own)?;
        let listed = |condition: Expr| match &condition.kind {
            ExprKind::Or(arms) => as_in_list(arms, &|value| !value.columns().intersects(&own)).unwrap_or(condition),
            _ => condition,
        };
        let all: Vec<_> = plain.into_iter().map(listed).chain(scan.conditions().cloned()).collect();
        let table = self.relation(scan.table)?;
        let mut best: Option<Lookup> = None;
        for path in self.paths(scan, table, &all) {
            let is_joined = |part: &KeyMatch| matches!(part, KeyMatch::Equal(value) | KeyMatch::AnyOf(value) | KeyMatch::Terms(_, value) if reads_left(value));
            let mut bounds = path.range.lower.iter().chain(&path.range.upper);
            if !path.range.prefix.iter().any(is_joined) && !bounds.any(|bound| reads_left(&bound.value)) {
                continue;
            }
            let mut lookup = path.apply(scan.clone(), all.clone());
            let rest =
                lookup.filter.extract_if(.., |condition| reads_left(condition)).chain(others.iter().cloned()).collect();
            let cost = self.estimator.lookup_cost(lookup.clone());
            if best.as_ref().is_none_or(|best| cost < best.cost) {
                best = Some(Lookup { plan: Plan::scan(lookup), rest, cost });
            }
        }
        if best.is_none() && all.iter().all(is_repeatable) {
            for at in (0..all.len()).filter(|at| is_divisible(&all[*at]) && reads_left(&all[*at])) {
                if let Some(plan) = self.union(scan, table, &all, at)? {
                    return Ok(Some(Lookup { cost: self.estimator.plan(&plan).cost, plan, rest: others }));
                }
            }
        }
        Ok(best)
    }
}

/// The conditions that can be tested without these columns, and the others.
fn split_by(conditions: &[Expr], columns: &ColumnSet) -> (Vec<Expr>, Vec<Expr>) {
    conditions
        .iter()
        .cloned()
        .partition(|condition| is_repeatable(condition) && !condition.columns().intersects(columns))
}

impl VirtualScan {
    /// Notes the conditions that fix a column's value. One that reads an enclosing row is of use only on a key.
    pub(super) fn take_hints(&mut self, conditions: &[Expr], keys: &[usize]) {
        let own: ColumnSet = self.columns.iter().map(|column| column.0).collect();
        let hint = |column: &Expr, value: &Expr, kind: fn(Expr) -> KeyMatch| {
            let id = uncast(column).as_column()?;
            let (_, position) = self.columns.iter().find(|column| column.0 == id)?;
            let read = value.columns();
            (is_repeatable(value) && !read.intersects(&own) && (read.is_empty() || keys.contains(position)))
                .then(|| (*position, kind(value.clone())))
        };
        let hints = conditions.iter().filter_map(|condition| match (&condition.kind, condition.as_comparison()) {
            (_, Some((Comparison::Eq, left, right))) if is_plain(&left.ty) => {
                hint(left, right, KeyMatch::Equal).or_else(|| hint(right, left, KeyMatch::Equal))
            }
            (ExprKind::Quantified { quantifier: Quantifier::Any, left, operator, array }, _)
                if operator.function.comparison == Some(Comparison::Eq) && is_plain(&left.ty) =>
            {
                hint(left, array, KeyMatch::AnyOf)
            }
            _ => None,
        });
        let hints: Vec<_> = hints.collect();
        self.hints.extend(hints);
    }
}

/// Whether equal values are the same integer or the same bytes.
fn is_plain(ty: &Type) -> bool {
    matches!(
        ty.kind(),
        Kind::Oid | Kind::Reg | Kind::Int2 | Kind::Int4 | Kind::Int8 | Kind::Name | Kind::Text | Kind::Varchar
    )
}

/// The operand of a cast that leaves the value as it is.
fn uncast(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Relabel(arg) => uncast(arg),
        ExprKind::Call(callee, args)
            if callee.function.name == "text" && matches!(&args[..], [arg] if arg.ty.kind() == Kind::Name) =>
        {
            uncast(&args[0])
        }
        _ => expr,
    }
}

/// In a plan that is run again for each enclosing row, hashes once what it would otherwise search each time.
pub(super) fn hash_for_reruns(plan: &mut Plan, runs: f64) {
    if runs >= RUNS_WORTH_HASHING {
        let outer = plan.outer_columns();
        if !outer.is_empty() && !plan.is_volatile() {
            hash_searches(plan, &outer);
        }
    }
}

fn hash_searches(plan: &mut Plan, outer: &ColumnSet) {
    let own = plan.produced();
    let reads_others = |expr: &Expr| !expr.columns().is_subset(&own);
    let conditions = match plan {
        Plan::Scan(scan) if !scan.access.ordered && !scan.access.conditions.iter().any(reads_others) => {
            let mut bounds = scan.access.range.lower.iter().chain(&scan.access.range.upper);
            if scan.access.range.is_of_terms() || bounds.any(|bound| reads_others(&bound.value)) {
                return;
            }
            &mut scan.filter
        }
        Plan::Filter { input, conditions } => {
            if !input.outer_columns().is_empty() || input.may_be_ordered() {
                return hash_searches(input, outer);
            }
            conditions
        }
        _ => return plan.for_each_input_mut(&mut |input| hash_searches(input, outer)),
    };
    let key = |condition: &Expr| {
        let (left, right) = equality_between(condition, outer, &own).filter(|_| is_repeatable(condition))?;
        (!reads_others(right)).then(|| JoinKey {
            left: left.clone(),
            right: right.clone(),
            equality: condition.clone(),
        })
    };
    let keys: Vec<_> = conditions.iter().filter_map(key).collect();
    if keys.is_empty() {
        return;
    }
    conditions.retain(|condition| key(condition).is_none());
    let mut after: Vec<_> = conditions.extract_if(.., |condition| reads_others(condition)).collect();
    cheapest_first(&mut after);
    let right = match plan.take() {
        Plan::Filter { input, conditions } => input.filter_all(conditions),
        scan => scan,
    };
    let join = Join { kind: JoinKind::Inner, left: Plan::unit(), right, conditions: Vec::new(), keys };
    *plan = Plan::Join(Box::new(join)).filter_all(after);
}
