//! Taking an order from a key instead of sorting, and doing no work for rows that a limit drops.

use pgsub_types::{Result, Type, Value, key};

use super::Optimizer;
use super::access::Path;
use super::estimate::{WEIGH_ROW, sort_cost};
use super::properties::{can_substitute, is_repeatable, rejects_nulls};
use crate::plan::{
    Aggregate, Branch, ColumnId, ColumnSet, Expr, ExprKind, JoinKind, KeyMatch, Plan, SortKey, TableScan,
};

/// Assumed of a limit that is a parameter.
const UNKNOWN_LIMIT_ROWS: f64 = 100.0;
/// The first rows may take this much longer to find than their share.
const LIMIT_CAUTION: f64 = 4.0;

impl Optimizer<'_> {
    /// For a limit whose input has been placed.
    pub(super) fn limit(&mut self, plan: &mut Plan) -> Result<()> {
        let Plan::Limit { input, count: Some(count), offset, ties } = plan else { return Ok(()) };
        let rows_of = |count: &Expr| match count.as_const() {
            Some(Value::Int(rows)) => *rows as f64,
            Some(_) => f64::MAX,
            None => UNKNOWN_LIMIT_ROWS,
        };
        let rows = rows_of(count) + offset.as_deref().map_or(0.0, rows_of);
        let (locks, mut below) = (input.is_volatile(), &mut **input);
        while let Plan::Compute { input, .. } | Plan::Lock { input, .. } = below {
            below = input;
        }
        self.start_quickly(below, rows)?;
        self.avoid_sort(below, Some(rows))?;
        if ties.is_empty() {
            if !locks {
                self.read_first_texts(below, rows)?;
            }
            if let Some(first) = first_rows(count, offset.as_deref()).filter(|_| !locks) {
                self.sort_only_first(below, &first, rows)?;
                self.limit_early(below, &first)?;
                self.limit_window(below, &first, rows)?;
            }
            compute_after_sort(below);
        }
        // Rows that the offset skips need not be computed.
        if let Plan::Compute { input: inner, columns } = &mut **input
            && ties.is_empty()
            && !columns.iter().any(|(_, expr)| expr.is_volatile())
        {
            let columns = std::mem::take(columns);
            **input = inner.take();
            *plan = plan.take().compute(columns);
        }
        Ok(())
    }

    /// For joins of which only so many rows are wanted: looks matches up instead of first hashing a whole table.
    pub(super) fn start_quickly(&mut self, plan: &mut Plan, rows: f64) -> Result<()> {
        let mut top = &*plan;
        while let Plan::Filter { input, .. } | Plan::Compute { input, .. } = top {
            top = input;
        }
        if !matches!(top, Plan::Join(_)) || plan.may_be_ordered() {
            return Ok(());
        }
        let mut nested = plan.clone();
        if self.provide_order(&mut nested, &[], true)? {
            let (hashed, startup) = (self.estimator.plan(plan), self.estimator.startup_cost(plan));
            let share = (rows * LIMIT_CAUTION / hashed.rows).min(1.0);
            if self.estimator.plan(&nested).cost * share < startup + (hashed.cost - startup) * share {
                *plan = nested;
            }
        }
        Ok(())
    }

    /// For a sort of which only the `first` rows are wanted, whose input can come in the order of its leading keys: reads
    /// only that many, and those that tie with the last.
    fn sort_only_first(&mut self, plan: &mut Plan, first: &Expr, rows: f64) -> Result<()> {
        let Plan::Sort { input, keys } = plan else { return Ok(()) };
        for leading in (1..keys.len()).rev().map(|count| &keys[..count]) {
            let mut ordered = (**input).clone();
            if leading.iter().all(|key| is_repeatable(&key.expr)) && self.provide_order(&mut ordered, leading, true)? {
                let (sorted, whole) = (self.estimator.plan(input), self.estimator.plan(&ordered));
                let distinct = |key: &SortKey| self.estimator.spread_or(&key.expr, input, sorted.rows).distinct;
                let ties = sorted.rows / leading.iter().map(distinct).fold(1.0, f64::max);
                if whole.cost * (rows + ties) * LIMIT_CAUTION / sorted.rows < sorted.cost {
                    **input = ordered.limit(Some(first.clone()), None, leading.to_vec());
                }
                break;
            }
        }
        Ok(())
    }

    /// For a sort by collated text of which only so many rows are wanted: reads little more than those from a key.
    fn read_first_texts(&mut self, plan: &mut Plan, rows: f64) -> Result<()> {
        let Plan::Sort { input, keys } = plan else { return Ok(()) };
        let Some(mut key) = keys.first().filter(|key| key.collation.weighs_by_character()).cloned() else {
            return Ok(());
        };
        match beneath_computed(input, std::slice::from_mut(&mut key)) {
            Some(Plan::Scan(scan)) => self.walk_texts(scan, &key, rows),
            _ => Ok(()),
        }
    }

    fn walk_texts(&mut self, scan: &mut TableScan, key: &SortKey, rows: f64) -> Result<()> {
        let table = self.relation(scan.table)?;
        let (conditions, sorted): (Vec<_>, _) = (scan.conditions().cloned().collect(), self.estimator.scan(scan));
        let mut least_cost = sorted.cost + sorted.rows * WEIGH_ROW;
        for mut path in self.paths(scan, table, &conditions) {
            let next = path.parts.get(path.range.prefix.len());
            if !next.is_some_and(|part| part.is(&key.expr) && part.can_be_searched_by(&key.collation))
                || path.range.has_bound() && path.range.collation.as_ref() != Some(&key.collation)
            {
                continue;
            }
            path.range.collation = Some(key.collation.clone());
            let mut walked = path.apply(scan.clone(), conditions.clone());
            walked.access.sorted_next = Some(key.order());
            let cost = self.estimator.scan(&walked).cost * (rows * LIMIT_CAUTION / sorted.rows).min(1.0);
            if cost < least_cost {
                (least_cost, *scan) = (cost, walked);
            }
        }
        Ok(())
    }

    /// For a sort of which only the `first` rows are wanted: takes no more than those from each branch of a union, or from
    /// the side of a left join that it is sorted by.
    fn limit_early(&mut self, plan: &mut Plan, first: &Expr) -> Result<()> {
        let Plan::Sort { input, keys } = plan else { return Ok(()) };
        let mut keys = keys.clone();
        let Some(below) = beneath_computed(input, &mut keys) else { return Ok(()) };
        let mut top = |plan: &Plan, keys: Vec<SortKey>| {
            let mut top = plan.clone().sort(keys).limit(Some(first.clone()), None, Vec::new());
            self.limit(&mut top).map(|()| top)
        };
        match below {
            _ if keys.iter().any(|key| key.expr.has_subquery()) => {}
            Plan::Append { columns, branches } => {
                for branch in branches {
                    let mut keys = keys.clone();
                    let aliases: Vec<_> = columns.iter().copied().zip(branch.output.iter().copied()).collect();
                    keys.iter_mut().for_each(|key| rename(&mut key.expr, &aliases));
                    branch.plan = top(&branch.plan, keys)?;
                }
            }
            Plan::Join(join) if matches!(join.kind, JoinKind::Left | JoinKind::Right) => {
                let mut turned = join.clone();
                if turned.kind == JoinKind::Right {
                    turned.swap_sides();
                }
                let right = turned.right.produced();
                if !keys.iter().any(|key| key.expr.columns().intersects(&right)) {
                    let left = top(&turned.left, keys)?;
                    let conditions = turned.keys.into_iter().map(|key| key.equality).chain(turned.conditions).collect();
                    *below = self.left_join(left, turned.right, conditions)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Removes a sort whose input can come in that order. Under a limit, the input may be planned anew for it.
    pub(super) fn avoid_sort(&mut self, plan: &mut Plan, limit: Option<f64>) -> Result<()> {
        let Plan::Sort { input, keys } = plan else { return Ok(()) };
        let Some(limit) = limit else {
            if self.provide_order(input, keys, false)? {
                *plan = input.take();
            } else if matches!(&**input, Plan::Compute { columns, .. } if columns.iter().any(|(_, expr)| expr.is_volatile()))
            {
                compute_after_sort(plan);
            }
            return Ok(());
        };
        let mut ordered = (**input).clone();
        if self.provide_order(&mut ordered, keys, true)? {
            let (sorted, whole) = (self.estimator.plan(input), self.estimator.plan(&ordered));
            if whole.cost * (limit / sorted.rows).min(1.0) < sorted.cost + sort_cost(sorted.rows.min(limit)) {
                *plan = ordered;
            }
        }
        Ok(())
    }

    /// Makes the plan give its rows in this order, if it can. With `replan` it may take other paths and join methods,
    /// and is left spoiled by a failure.
    pub(super) fn provide_order(&mut self, plan: &mut Plan, keys: &[SortKey], replan: bool) -> Result<bool> {
        match plan {
            Plan::Scan(scan) => Ok(keys.is_empty() || self.order_scan(scan, keys, replan)?),
            Plan::Distinct { input, keys: own }
                if replan && !input.may_be_ordered() && keys.iter().all(|key| own.contains(&key.expr)) =>
            {
                self.provide_order(input, keys, replan)
            }
            Plan::Aggregate(aggregate) if replan || !aggregate.sorted_keys.is_empty() => {
                let position =
                    |key: &SortKey| aggregate.keys.iter().position(|own| key.expr.as_column() == Some(own.0));
                let Some(positions) = keys.iter().map(position).collect::<Option<Vec<_>>>() else { return Ok(false) };
                // The order within a group may matter, and an order of the whole is in use below already.
                if aggregate.sets.is_some()
                    || keys.is_empty()
                    || aggregate.sorted_keys.is_empty() && aggregate.input.may_be_ordered()
                {
                    return Ok(false);
                }
                let mut keys = keys.to_vec();
                keys.iter_mut().for_each(|key| key.expr.substitute(&aggregate.keys));
                let is_sorted = keys.iter().all(|key| is_repeatable(&key.expr))
                    && self.provide_order(&mut aggregate.input, &keys, replan)?;
                if is_sorted {
                    aggregate.sorted_keys = positions;
                }
                Ok(is_sorted)
            }
            Plan::Append { branches, .. } if replan => {
                let mut is_ordered = keys.first().and_then(|key| self.order_partitions(branches, key)).is_some();
                for branch in branches {
                    is_ordered = is_ordered && self.provide_order(&mut branch.plan, keys, replan)?;
                }
                Ok(is_ordered)
            }
            Plan::Filter { input, .. } => self.provide_order(input, keys, replan),
            Plan::Compute { input, columns } if keys.iter().all(|key| can_substitute(&key.expr, columns)) => {
                let mut keys = keys.to_vec();
                keys.iter_mut().for_each(|key| key.expr.substitute(columns));
                self.provide_order(input, &keys, replan)
            }
            Plan::Join(join) => {
                if replan && !join.is_nested() {
                    let sides = match keys.first().map(|key| key.expr.columns().intersects(&join.left.produced())) {
                        Some(is_on_left) => &[!is_on_left][..],
                        None => &[false, true],
                    };
                    let Some(nested) =
                        sides.iter().find_map(|swap| self.as_nested(join, *swap).transpose()).transpose()?
                    else {
                        return Ok(false);
                    };
                    **join = nested;
                }
                Ok(join.is_nested() && self.provide_order(&mut join.left, keys, replan)?)
            }
            _ => Ok(false),
        }
    }

    fn order_scan(&mut self, scan: &mut TableScan, keys: &[SortKey], replan: bool) -> Result<bool> {
        let table = self.relation(scan.table)?;
        let conditions: Vec<_> = scan.conditions().cloned().collect();
        let own_key = self.paths(scan, table, &[]).swap_remove(0).parts;
        let mut best: Option<(f64, TableScan)> = None;
        for mut path in self.paths(scan, table, &conditions) {
            let is_current = path.index.map(|index| index.oid) == scan.access.index;
            // Entries with equal values follow the table's key.
            if path.index.is_some_and(|index| index.parts.len() == path.parts.len()) {
                path.parts.extend(own_key.iter().cloned());
            }
            let Some(backward) = direction(&path, keys, &conditions).filter(|_| is_current || replan) else { continue };
            let mut ordered = path.apply(scan.clone(), conditions.clone());
            (ordered.access.ordered, ordered.access.backward) = (true, backward);
            let cost = if is_current { 0.0 } else { self.estimator.scan(&ordered).cost };
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, ordered));
            }
        }
        Ok(best.map(|(_, ordered)| *scan = ordered).is_some())
    }

    /// For `min` and `max` alone, reads just the first row in each one's order.
    pub(super) fn read_extremes_from_index(&mut self, aggregate: &mut Aggregate) -> Result<()> {
        let (Plan::Scan(scan), [], None) = (&aggregate.input, &aggregate.keys[..], &aggregate.sets) else {
            return Ok(());
        };
        let (mut branches, mut read, mut is_walked) = (Vec::new(), ColumnSet::default(), false);
        for call in &aggregate.calls {
            let ([arg], name @ ("min" | "max"), None) = (&call.args[..], call.callee.function.name, &call.filter)
            else {
                return Ok(());
            };
            let descending = name == "max";
            let key = SortKey {
                expr: arg.clone(),
                descending,
                nulls_first: descending,
                collation: call.callee.collation.clone(),
            };
            let mut first = scan.clone();
            first.filter.push(arg.clone().null_test(true));
            let first = if self.order_scan(&mut first, std::slice::from_ref(&key), true)? {
                Plan::Scan(first)
            } else {
                self.walk_texts(&mut first, &key, 1.0)?;
                is_walked = first.access.sorted_next.is_some();
                if !is_walked {
                    return Ok(());
                }
                Plan::Scan(first).sort(vec![key])
            };
            arg.add_columns(&mut read);
            branches.push(first.limit(Some(Expr::constant(Value::Int(1), Type::INT8)), None, Vec::new()));
        }
        let columns: Vec<_> = scan.column_ids().collect();
        let branches = branches.into_iter().map(|plan| Branch { plan, output: columns.clone() }).collect();
        let firsts = Plan::Append { columns, branches };
        // A walk has been costed already, and the estimate of a sort takes it to read all.
        let pays = is_walked || self.estimator.plan(&firsts).cost < self.estimator.plan(&aggregate.input).cost;
        if !read.is_empty() && pays {
            aggregate.input = firsts;
        }
        Ok(())
    }
}

/// The plan under any computed columns, if the keys can be rewritten to do without those.
pub(super) fn beneath_computed<'p>(mut plan: &'p mut Plan, keys: &mut [SortKey]) -> Option<&'p mut Plan> {
    while let Plan::Compute { input, columns } = plan {
        if !keys.iter().all(|key| can_substitute(&key.expr, columns)) {
            return None;
        }
        keys.iter_mut().for_each(|key| key.expr.substitute(columns));
        plan = input;
    }
    Some(plan)
}

/// How many rows a limit reads, if that is a constant or it skips none.
fn first_rows(count: &Expr, offset: Option<&Expr>) -> Option<Expr> {
    match (count.as_const(), offset.map(Expr::as_const)) {
        (Some(Value::Int(count @ 0..)), Some(Some(Value::Int(offset @ 0..)))) => {
            Some(Expr::constant(Value::Int(count.checked_add(*offset)?), Type::INT8))
        }
        (_, None) => Some(count.clone()).filter(is_repeatable),
        _ => None,
    }
}

pub(super) fn rename(expr: &mut Expr, aliases: &[(ColumnId, ColumnId)]) {
    if let ExprKind::Column(id) = &mut expr.kind {
        *id = aliases.iter().find(|alias| alias.0 == *id).map_or(*id, |alias| alias.1);
    }
    expr.for_each_child_mut(&mut |child| rename(child, aliases));
}

/// Whether the path has to be read backward to give this order; none if it cannot give it.
fn direction(path: &Path, keys: &[SortKey], conditions: &[Expr]) -> Option<bool> {
    if path.is_unique {
        return Some(false);
    }
    let is_fixed = |at: usize| matches!(path.range.prefix.get(at), Some(KeyMatch::Equal(_) | KeyMatch::Null));
    let (mut next, mut backward) = (0, None);
    for key in keys {
        if path.parts.iter().enumerate().any(|(at, part)| (at < next || is_fixed(at)) && part.is(&key.expr)) {
            continue;
        }
        next += (next..).take_while(|at| is_fixed(*at)).count();
        let part = path.parts.get(next).filter(|part| part.is(&key.expr) && key::follows(&part.ty, &key.collation))?;
        let is_reversed = part.order.descending != key.descending;
        let has_no_nulls = part.not_null
            || key.expr.as_column().is_some()
                && conditions.iter().any(|condition| rejects_nulls(condition, &key.expr.columns()));
        let nulls_agree = has_no_nulls || (part.order.nulls_first != is_reversed) == key.nulls_first;
        if *backward.get_or_insert(is_reversed) != is_reversed || !nulls_agree {
            return None;
        }
        next += 1;
    }
    Some(backward.unwrap_or(false))
}

/// Moves the computed columns that a sort does not need above it, as PostgreSQL does with those that are costly or
/// volatile.
fn compute_after_sort(plan: &mut Plan) {
    let Plan::Sort { input, keys } = plan else { return };
    let Plan::Compute { input: inner, columns } = &mut **input else { return };
    let mut read = ColumnSet::default();
    keys.iter().for_each(|key| key.expr.add_columns(&mut read));
    let (before, after) = std::mem::take(columns).into_iter().partition(|(id, _)| read.contains(*id));
    **input = inner.take().compute(before);
    *plan = plan.take().compute(after);
}
