//! How many rows a plan gives and what it costs, in rough nanoseconds of one core.

use pgsub_catalog::Relation;
use pgsub_functions::{Comparison, Volatility};
use pgsub_types::Value;
use pgsub_types::array::Array;

use super::Environment;
use crate::plan::{
    BoolTest, ColumnId, ColumnSet, CteId, Expr, ExprKind, Join, JoinKind, KeyMatch, Plan, Quantifier, TableScan,
    VirtualScan,
};

const SCAN_ROW: f64 = 5.0;
const TEST_ROW: f64 = 2.0;
const GET_ROW: f64 = 600.0;
const READ_BLOCK: f64 = 15_000.0;
/// Of its whole cost, what a scan spends on rows that a join's keys rule out.
const SIEVED_SHARE: f64 = 0.3;
const OPEN_RANGE: f64 = 1500.0;
/// To find text by a collation that its keys do not follow.
const OPEN_COLLATED_RANGE: f64 = 50_000.0;
/// To compare text by such a collation.
pub(super) const WEIGH_ROW: f64 = 30.0;
const OPEN_OPERATOR: f64 = 300.0;
pub(super) const OPEN_AGGREGATE: f64 = 2000.0;
const BUILD_ROW: f64 = 25.0;
const PROBE_ROW: f64 = 6.0;
pub(super) const OUTPUT_ROW: f64 = 10.0;

/// Assumed of a function and of an array of unknown size.
const UNKNOWN_ROWS: f64 = 100.0;
const UNKNOWN_DISTINCT: f64 = 200.0;
const UNKNOWN_ELEMENTS: f64 = 10.0;
/// Of the rows, those that an inverted index is assumed to find.
const UNKNOWN_TERM_SHARE: f64 = 0.001;
/// The most that is assumed of a look-up by several columns that, if independent, would find fewer.
const DEPENDENT_ROWS_MAX: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub rows: f64,
    pub cost: f64,
}

pub(super) fn sort_cost(rows: f64) -> f64 {
    rows * (30.0 + 4.0 * (rows + 1.0).log2())
}

/// Of a hash join, or without keys of comparing every pair; its inputs and output aside.
pub(super) fn hash_cost(probe_rows: f64, build_rows: f64, has_keys: bool) -> f64 {
    build_rows * BUILD_ROW + probe_rows * PROBE_ROW * if has_keys { 1.0 } else { build_rows }
}

/// What is saved of the cost of a join's unhashed side, if that is a scan and only this share of its rows can match.
pub(super) fn saved_by_sieve(side: &Plan, cost: f64, matching: f64) -> f64 {
    match side {
        Plan::Aggregate(aggregate) => saved_by_sieve(&aggregate.input, cost, matching),
        Plan::Scan(scan) if scan.access.index.is_none() && matching < 0.5 => {
            cost * (1.0 - SIEVED_SHARE) * (1.0 - matching)
        }
        _ => 0.0,
    }
}

/// The values of one side of an equality, as they are in the table that they come from, before any filter.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub distinct: f64,
    pub table_rows: f64,
}

/// The share of pairs that meet all these equalities. Columns of one key are seldom independent, so together they are
/// taken to tell apart no more values than the smaller table has rows.
pub(super) fn pair_selectivity(equalities: &[(Spread, Spread)]) -> f64 {
    let distinct = equalities.iter().map(|(left, right)| left.distinct.max(right.distinct));
    let largest = |side: fn(&(Spread, Spread)) -> f64| equalities.iter().map(side).fold(1.0, f64::max);
    let cap = largest(|sides| sides.0.table_rows).min(largest(|sides| sides.1.table_rows));
    1.0 / distinct.clone().product::<f64>().min(distinct.fold(cap, f64::max))
}

/// `rest` is the selectivity of the conditions other than the equalities.
pub(super) fn join_rows(kind: JoinKind, left: f64, right: f64, equalities: &[(Spread, Spread)], rest: f64) -> f64 {
    let pairs = left * right * pair_selectivity(equalities) * rest;
    let matched = |own: f64, other: f64, sides: fn(&(Spread, Spread)) -> (Spread, Spread)| {
        let covered = equalities.iter().map(sides).map(|(own, others)| others.distinct.min(other) / own.distinct);
        (own * covered.fold(1.0, f64::min)).min(pairs)
    };
    let (left_matched, right_matched) =
        (matched(left, right, |sides| *sides), matched(right, left, |sides| (sides.1, sides.0)));
    let rows = match kind {
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.max(left),
        JoinKind::Right => pairs.max(right),
        JoinKind::Full => pairs.max(left).max(right),
        JoinKind::Semi => left_matched,
        JoinKind::RightSemi => right_matched,
        JoinKind::Anti => (left - left_matched).max(left * 0.2),
        JoinKind::RightAnti => (right - right_matched).max(right * 0.2),
    };
    rows.clamp(1.0, 1e30)
}

pub struct Estimator<'a> {
    environment: &'a dyn Environment,
    cte_rows: Vec<(CteId, f64)>,
    /// What samples have said so far: the table, the conditions, and their selectivity.
    sampled: Vec<(pgsub_types::Oid, Vec<Expr>, Option<f64>)>,
}

impl<'a> Estimator<'a> {
    pub fn new(environment: &'a dyn Environment) -> Self {
        Self { environment, cte_rows: Vec::new(), sampled: Vec::new() }
    }

    pub(super) fn define_cte(&mut self, id: CteId, query: &Plan) {
        let rows = self.plan(query).rows;
        self.cte_rows.retain(|(known, _)| *known != id);
        self.cte_rows.push((id, rows));
    }

    pub fn plan(&mut self, plan: &Plan) -> Estimate {
        let (mut input, mut last_rows) = (Estimate { rows: 0.0, cost: OPEN_OPERATOR }, 0.0);
        match plan {
            Plan::Scan(scan) => return self.scan(scan),
            Plan::Virtual(scan) => return self.virtual_scan(scan),
            Plan::Join(join) => return self.join(join),
            Plan::With { cte, .. } if self.cte_rows.iter().all(|(id, _)| *id != cte.id) => {
                self.define_cte(cte.id, &cte.query.plan)
            }
            _ => {}
        }
        plan.for_each_input(&mut |plan| {
            let Estimate { rows, cost } = self.plan(plan);
            (input, last_rows) = (Estimate { rows: input.rows + rows, cost: input.cost + cost }, rows);
        });
        let (rows, work) = match plan {
            Plan::Values { rows, .. } => (rows.len() as f64, 0.0),
            Plan::CteScan { cte, .. } => {
                let rows = self.cte_rows.iter().find(|(id, _)| id == cte).map_or(UNKNOWN_ROWS, |(_, rows)| *rows);
                (rows, rows * SCAN_ROW)
            }
            Plan::Functions { items, .. } => {
                let rows = input.rows * items.iter().map(|item| function_rows(&item.call)).fold(1.0, f64::max);
                (rows, rows * OUTPUT_ROW)
            }
            Plan::Filter { input: source, conditions } => {
                // The equalities that a virtual table was told of are counted already.
                let hinted = if let Plan::Virtual(scan) = &**source { scan.hints.len() } else { 0 };
                let share = if hinted > 0 {
                    0.5_f64.powi((conditions.len() - hinted.min(conditions.len())) as i32)
                } else {
                    self.guess_all(conditions.iter(), source)
                };
                (input.rows * share, input.rows * TEST_ROW)
            }
            Plan::Aggregate(aggregate) => {
                let sets = aggregate.sets.as_ref().map_or(1, Vec::len) as f64;
                let groups = self.groups(aggregate.keys.iter().map(|key| &key.1), &aggregate.input, input.rows);
                (groups * sets, OPEN_AGGREGATE + input.rows * sets * PROBE_ROW + groups * BUILD_ROW)
            }
            Plan::Distinct { input: source, keys } => {
                (self.groups(keys.iter(), source, input.rows), input.rows * BUILD_ROW)
            }
            Plan::SetOperation { .. } => (input.rows - last_rows, input.rows * BUILD_ROW),
            Plan::Sort { .. } | Plan::Window(_) => (input.rows, sort_cost(input.rows)),
            Plan::Limit { input: source, count, .. } => {
                let count = match count.as_deref().map(Expr::as_const) {
                    Some(Some(Value::Int(count))) => *count as f64,
                    Some(None) => UNKNOWN_ROWS,
                    _ => input.rows,
                };
                let share = if is_streaming(source) { (count / input.rows).clamp(0.0, 1.0) } else { 1.0 };
                return Estimate { rows: count.min(input.rows).max(1.0), cost: input.cost * share + OPEN_RANGE };
            }
            Plan::With { .. } => (last_rows, 0.0),
            Plan::Recursive(_) => (input.rows * UNKNOWN_ELEMENTS, input.cost * UNKNOWN_ELEMENTS),
            _ => (input.rows, input.rows * TEST_ROW),
        };
        Estimate { rows: rows.clamp(1.0, 1e30), cost: input.cost + work }
    }

    pub(super) fn groups<'e>(&mut self, keys: impl Iterator<Item = &'e Expr>, input: &Plan, rows: f64) -> f64 {
        keys.map(|key| self.spread(key, input).map_or(UNKNOWN_DISTINCT, |spread| spread.distinct))
            .product::<f64>()
            .min(rows)
    }

    /// The part of the cost that comes before the first row.
    pub(super) fn startup_cost(&mut self, plan: &Plan) -> f64 {
        match plan {
            Plan::Scan(_) => 0.0,
            Plan::Filter { input, .. } | Plan::Compute { input, .. } => self.startup_cost(input),
            Plan::Join(join) if join.is_nested() => self.startup_cost(&join.left),
            Plan::Join(join) if join.kind.produces_left() => {
                let right = self.plan(&join.right);
                self.startup_cost(&join.left) + right.cost + hash_cost(0.0, right.rows, true)
            }
            _ => self.plan(plan).cost,
        }
    }

    fn join(&mut self, join: &Join) -> Estimate {
        let (left, right) = (self.plan(&join.left), self.plan(&join.right));
        let rest = self.guess_all(join.conditions.iter(), &join.right);
        let equalities: Vec<_> = (join.keys.iter())
            .map(|key| {
                (self.spread_or(&key.left, &join.left, left.rows), self.spread_or(&key.right, &join.right, right.rows))
            })
            .collect();
        let rows = join_rows(join.kind, left.rows, right.rows, &equalities, rest);
        let work = if join.is_nested() {
            left.rows * right.cost
        } else {
            right.cost + hash_cost(left.rows, right.rows, !equalities.is_empty())
        };
        Estimate { rows, cost: left.cost + work + rows * OUTPUT_ROW }
    }

    pub(super) fn scan(&mut self, scan: &TableScan) -> Estimate {
        let Some(table) = self.environment.catalog().relation(scan.table) else {
            return Estimate { rows: 1.0, cost: 0.0 };
        };
        let (access, index) = (&scan.access, scan.access.index.and_then(|oid| table.index(oid)));
        let ranges: f64 = (access.range.prefix.iter())
            .map(|part| if let KeyMatch::AnyOf(array) = part { elements(array) } else { 1.0 })
            .product();
        let key_parts =
            index.map_or(table.row_key_columns().len(), |index| if index.unique { index.parts.len() } else { 0 });
        if key_parts > 0 && access.range.prefix.len() == key_parts && !access.range.prefix.contains(&KeyMatch::Null) {
            return Estimate {
                rows: ranges.max(1.0),
                cost: ranges * (GET_ROW + if index.is_some() { OPEN_RANGE } else { 0.0 }),
            };
        }
        let table_rows = self.environment.table_rows(table);
        let mut rows = (table_rows * self.selectivity(table, scan, scan.conditions().collect())).max(1.0);
        if matches!(&access.range.prefix[..], [KeyMatch::Terms(_, operand)] if operand.as_const().is_none()) {
            rows = rows.min(table_rows * UNKNOWN_TERM_SHARE).max(1.0);
        }
        // A range may stand for part of a condition, and a partial index for whole ones.
        let visited = match access.conditions.len() {
            _ if scan.filter.is_empty() || index.is_some_and(|index| index.predicate.is_some()) => rows,
            0 if access.range.has_bound() || access.range.is_of_terms() => rows,
            _ => table_rows * self.selectivity(table, scan, access.conditions.iter().collect()),
        };
        let visited = match &access.conditions[..] {
            // The columns of one index are seldom independent.
            [first, _, ..]
                if access.range.prefix.len() > 1 && !first.columns().is_subset(&scan.column_ids().collect()) =>
            {
                visited.max((table_rows * self.selectivity(table, scan, vec![first]) / 4.0).min(DEPENDENT_ROWS_MAX))
            }
            _ => visited,
        };
        let fetch = index.map_or(0.0, |_| GET_ROW + READ_BLOCK * self.environment.uncached_share(table));
        let row_cost = SCAN_ROW + scan.filter.len() as f64 * TEST_ROW + fetch;
        let open = if access.range.collation.is_some() { OPEN_COLLATED_RANGE } else { OPEN_RANGE };
        let mut cost = ranges * open + visited.max(rows) * row_cost;
        if index.is_some() && !access.ordered && access.sorted_next.is_none() {
            // The scan falls back on the whole table.
            cost = cost.min(OPEN_RANGE * 2.0 + table_rows * (SCAN_ROW + TEST_ROW) + visited * OUTPUT_ROW);
        }
        Estimate { rows, cost }
    }

    fn virtual_scan(&self, scan: &VirtualScan) -> Estimate {
        let table = self.environment.catalog().relation(scan.table);
        let all = table.map_or(UNKNOWN_ROWS, |table| self.environment.table_rows(table)).max(1.0);
        let keys = if scan.hints.is_empty() { Vec::new() } else { self.environment.virtual_keys(scan.table) };
        let probes = scan.hints.iter().filter(|(position, _)| keys.contains(position)).map(|(_, hint)| match hint {
            KeyMatch::AnyOf(array) => elements(array),
            _ => 1.0,
        });
        let (made, rows) = match probes.reduce(f64::min) {
            Some(probes) => (all.min(probes * 2.0), all.min(probes * 2.0)),
            None => (all, if scan.hints.is_empty() { all } else { all / 3.0 }),
        };
        Estimate { rows: rows.max(1.0), cost: OPEN_RANGE + made * GET_ROW }
    }

    /// Of one left row's look-up, which never falls back on the whole table.
    pub(super) fn lookup_cost(&mut self, mut scan: TableScan) -> f64 {
        scan.access.ordered = true;
        self.scan(&scan).cost
    }

    /// Conditions that need nothing from outside are tried on a sample; the others are guessed at.
    fn selectivity(&mut self, table: &Relation, scan: &TableScan, conditions: Vec<&Expr>) -> f64 {
        let is_unknown = &mut |part: &Expr| match &part.kind {
            ExprKind::Param(_) | ExprKind::Subquery(_) | ExprKind::Routine(..) => true,
            ExprKind::Call(callee, _) => {
                !callee.function.parallel_safe || callee.function.volatility == Volatility::Volatile
            }
            _ => false,
        };
        let is_known = |condition: &&Expr| {
            condition.columns().iter().all(|id| scan.attribute(id).is_some()) && !condition.any(is_unknown)
        };
        let (known, unknown): (Vec<_>, Vec<_>) = conditions.into_iter().partition(is_known);
        let guess = |conditions: &[&Expr]| {
            let own = scan.column_ids().collect();
            guess_all(conditions.iter().copied(), &own, &mut |id| self.distinct(table, scan.attribute(id)?))
        };
        let unknown = guess(&unknown);
        if known.is_empty() {
            return unknown;
        }
        let guessed = guess(&known);
        let cached =
            self.sampled.iter().find(|(oid, tried, _)| *oid == table.oid && tried.iter().eq(known.iter().copied()));
        let sampled = cached.map(|entry| entry.2).unwrap_or_else(|| {
            let sampled = self.environment.selectivity(table, scan, &known);
            self.sampled.push((table.oid, known.iter().copied().cloned().collect(), sampled));
            sampled
        });
        // A sample cannot tell how rare a thing is that it lacks.
        unknown * sampled.map_or(guessed, |share| if share > 0.0 { share } else { guessed.min(0.0002) })
    }

    fn distinct(&self, table: &Relation, attribute: u16) -> Option<f64> {
        let is_unique = |index: &pgsub_catalog::Index| {
            index.unique
                && index.predicate.is_none()
                && matches!(&index.parts[..], [only] if only.column() == Some(attribute))
        };
        if table.indexes.iter().any(is_unique) {
            return Some(self.environment.table_rows(table).max(1.0));
        }
        self.environment.distinct_values(table, attribute)
    }

    pub(super) fn spread_or(&mut self, expr: &Expr, plan: &Plan, rows: f64) -> Spread {
        self.spread(expr, plan).unwrap_or(Spread { distinct: rows, table_rows: rows })
    }

    /// An expression of one column is taken to have as many values as the column.
    fn spread(&mut self, expr: &Expr, plan: &Plan) -> Option<Spread> {
        let columns = expr.columns();
        let mut columns = columns.iter();
        self.column_spread(columns.next().filter(|_| columns.next().is_none())?, plan)
    }

    fn column_spread(&mut self, id: ColumnId, plan: &Plan) -> Option<Spread> {
        let definition = |columns: &'_ [(ColumnId, Expr)]| columns.iter().position(|column| column.0 == id);
        match plan {
            Plan::Scan(scan) => {
                let (attribute, table) = (scan.attribute(id)?, self.environment.catalog().relation(scan.table)?);
                Some(Spread {
                    distinct: self.distinct(table, attribute)?,
                    table_rows: self.environment.table_rows(table).max(1.0),
                })
            }
            Plan::Compute { input, columns } if let Some(at) = definition(columns) => {
                self.spread(&columns[at].1, input)
            }
            Plan::Aggregate(aggregate) => {
                self.spread(&aggregate.keys[definition(&aggregate.keys)?].1, &aggregate.input)
            }
            Plan::Append { columns, branches } => {
                let at = columns.iter().position(|column| *column == id)?;
                let spreads = branches.iter().filter_map(|branch| self.column_spread(branch.output[at], &branch.plan));
                spreads.reduce(|a, b| {
                    let is_key = a.distinct * 2.0 > a.table_rows;
                    let distinct = if is_key { a.distinct + b.distinct } else { a.distinct.max(b.distinct) };
                    Spread { distinct, table_rows: a.table_rows + b.table_rows }
                })
            }
            _ => {
                let mut found = None;
                plan.for_each_input(&mut |input| found = found.or_else(|| self.column_spread(id, input)));
                found
            }
        }
    }

    pub(super) fn guess_all<'e>(&mut self, conditions: impl ExactSizeIterator<Item = &'e Expr>, input: &Plan) -> f64 {
        if conditions.len() == 0 {
            return 1.0;
        }
        guess_all(conditions, &input.produced(), &mut |id| self.column_spread(id, input).map(|spread| spread.distinct))
    }
}

type Distinct<'a> = &'a mut dyn FnMut(ColumnId) -> Option<f64>;

fn guess_all<'e>(conditions: impl Iterator<Item = &'e Expr>, own: &ColumnSet, distinct: Distinct) -> f64 {
    let (mut share, mut bounded) = (1.0, ColumnSet::default());
    for condition in conditions {
        share *= guess(condition, own, distinct);
        // Two bounds on one column usually make a narrow range.
        if let Some((Comparison::Lt | Comparison::Le | Comparison::Gt | Comparison::Ge, left, _)) =
            condition.as_comparison()
            && let Some(id) = left.as_column()
        {
            share *= if bounded.contains(id) { 0.05 } else { 1.0 };
            bounded.insert(id);
        }
    }
    share
}

fn guess(condition: &Expr, own: &ColumnSet, distinct: Distinct) -> f64 {
    let mut equal = |sides: &[&Expr]| {
        let columns = sides.iter().filter_map(|side| side.as_column()).filter(|id| own.contains(*id));
        1.0 / columns.filter_map(&mut *distinct).reduce(f64::max).unwrap_or(UNKNOWN_DISTINCT)
    };
    match (&condition.kind, condition.as_comparison()) {
        _ if !condition.columns().intersects(own) => 1.0,
        (_, Some((Comparison::Eq, left, right))) => equal(&[left, right]),
        (_, Some((Comparison::Ne, ..))) | (ExprKind::IsNull { negated: true, .. }, _) => 0.9,
        (ExprKind::Quantified { quantifier: Quantifier::Any, left, array, .. }, _) => {
            (equal(&[left]) * elements(array)).min(1.0)
        }
        (ExprKind::IsNull { .. }, _) => 0.1,
        (ExprKind::And(parts), _) => guess_all(parts.iter(), own, distinct),
        (ExprKind::Or(parts), _) => 1.0 - parts.iter().map(|part| 1.0 - guess(part, own, distinct)).product::<f64>(),
        (ExprKind::Not(arg) | ExprKind::Is(arg, BoolTest::False | BoolTest::NotTrue), _) => {
            (1.0 - guess(arg, own, distinct)).max(0.1)
        }
        _ => 0.33,
    }
}

fn elements(array: &Expr) -> f64 {
    match &array.kind {
        ExprKind::Const(Value::Bytes(array)) => Array::new(array).len() as f64,
        ExprKind::Array(elements) => elements.len() as f64,
        _ => UNKNOWN_ELEMENTS,
    }
}

fn function_rows(call: &Expr) -> f64 {
    match &call.kind {
        _ if !call.returns_set() => 1.0,
        ExprKind::Call(callee, args) => match (callee.function.name, &args[..]) {
            ("unnest", [array]) => elements(array),
            ("generate_series", [first, last]) => match (first.as_const(), last.as_const()) {
                (Some(Value::Int(first)), Some(Value::Int(last))) => *last as f64 - *first as f64 + 1.0,
                _ => UNKNOWN_ROWS,
            },
            _ => UNKNOWN_ROWS,
        },
        _ => UNKNOWN_ROWS,
    }
}

/// Whether the first rows cost only their share.
fn is_streaming(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(_) => true,
        Plan::Join(join) => join.is_nested() && is_streaming(&join.left),
        Plan::Aggregate(aggregate) => !aggregate.sorted_keys.is_empty() && is_streaming(&aggregate.input),
        Plan::Filter { input, .. } | Plan::Compute { input, .. } => is_streaming(input),
        _ => false,
    }
}
