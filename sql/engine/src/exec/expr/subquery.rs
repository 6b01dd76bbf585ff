//! Subqueries that the optimizer did not turn into joins. One that does not read the row is run once.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_functions::Comparison;
use pgsub_planner::plan::{ColumnId, ColumnSet, Expr, ExprKind, Quantifier, Subquery, SubqueryKind};
use pgsub_types::array::{self, ArrayBuilder};
use pgsub_types::{Result, Value, Vector, bail, check_comparable};

use super::membership::{ValueSet, Verdict, membership_test};
use super::{Evaluator, Input, constant};
use crate::exec::compile::{Compiler, Source};
use crate::exec::env::{Env, Memo};
use crate::exec::memory::check_unspilled;
use crate::exec::spool::Spool;
use crate::exec::stream::{ALL, Stride};

pub(super) struct Subplan {
    source: Source,
    /// The columns that it reads of enclosing rows.
    outer: Vec<ColumnId>,
    memo: Memo,
    /// `ARRAY(SELECT …)` of arrays adds a dimension.
    stacks: bool,
    is_volatile: bool,
}

/// The rows that `ANY` or `ALL` tests against.
struct Candidates {
    set: Option<ValueSet>,
    /// Empty if the set alone can answer.
    rows: Mutex<Spool>,
}

impl Subplan {
    pub fn compile(compiler: &mut Compiler<'_>, subquery: &Subquery) -> Result<Subplan> {
        let plan = &subquery.plan;
        let (source, stacks) = compiler.rerun(|compiler| -> Result<_> {
            Ok(match &subquery.kind {
                SubqueryKind::Exists => (compiler.plan(plan, &ColumnSet::default())?, false),
                SubqueryKind::Scalar(id) => (compiler.exactly(plan, &[*id])?, false),
                SubqueryKind::Array(id) => {
                    (compiler.exactly(plan, &[*id])?, compiler.columns[*id].ty.element().is_some())
                }
                SubqueryKind::Quantified(_, test) => (compiler.plan(plan, &test.columns())?, false),
            })
        })?;
        let outer: Vec<_> = plan.outer_columns().iter().collect();
        Ok(Subplan {
            source,
            memo: Memo::new(plan, outer.iter().copied()),
            outer,
            stacks,
            is_volatile: plan.is_volatile(),
        })
    }

    fn value(&self, kind: &SubqueryKind, env: Env<'_>) -> Result<Value> {
        let mut reader = self.source.open(env)?;
        match kind {
            SubqueryKind::Exists | SubqueryKind::Quantified(..) => Ok(reader.next(env, 1)?.is_some().into()),
            SubqueryKind::Scalar(_) => {
                let Some(first) = reader.next(env, 2)? else { return Ok(Value::Null) };
                if first.rows > 1 || reader.next(env, 1)?.is_some() {
                    bail!(CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression");
                }
                Ok(first.columns[0].get(0).to_value())
            }
            SubqueryKind::Array(_) => {
                let mut elements = ArrayBuilder::new();
                reader.for_each(env, |batch| {
                    if self.stacks && batch.columns[0].has_nulls() {
                        bail!(NULL_VALUE_NOT_ALLOWED, "cannot accumulate null arrays");
                    }
                    batch.columns[0].iter().for_each(|element| elements.push(element));
                    pgsub_types::io::check_size(elements.memory_bytes())
                })?;
                let flat = elements.finish();
                if self.stacks { array::stack(array::Array::new(flat.datum().bytes()).iter()) } else { Ok(flat) }
            }
        }
    }

    /// The sides of a test that amounts to membership: the row's, and the subquery's.
    fn hashable<'e>(&self, quantifier: Quantifier, test: &'e Expr) -> Option<(Vec<&'e Expr>, Vec<&'e Expr>)> {
        let parts = match (&test.kind, quantifier) {
            (ExprKind::And(parts), Quantifier::Any) | (ExprKind::Or(parts), Quantifier::All) => parts,
            _ => std::slice::from_ref(test),
        };
        let own: ColumnSet = self.source.layout.iter().copied().collect();
        let sides = |part: &'e Expr| {
            let (comparison, left, right): (Comparison, _, _) = part.as_comparison()?;
            let is_split = !left.columns().intersects(&own) && right.columns().is_subset(&own) && !part.is_volatile();
            (comparison == membership_test(quantifier) && is_split && check_comparable(&left.ty).is_ok())
                .then_some((left, right))
        };
        parts.iter().map(sides).collect()
    }
}

impl Evaluator<'_> {
    pub(super) fn subquery(&self, subquery: &Subquery, subplan: &Subplan, input: &Input<'_>) -> Result<Arc<Vector>> {
        let (kind, rows) = (&subquery.kind, input.rows());
        let reads_row = subplan.outer.iter().any(|id| input.datum(*id, 0).is_some());
        let remembered =
            |env: Env<'_>| subplan.memo.get(env, || subplan.value(kind, env)).map(|value| Value::clone(&value));
        match kind {
            SubqueryKind::Quantified(quantifier, test) if !reads_row => {
                self.test_against_all(subplan, *quantifier, test, input)
            }
            SubqueryKind::Quantified(quantifier, test) => self.collect(rows, |row| {
                self.env.with_row(input, row, |env| {
                    let (mut reader, mut verdict, mut stride) =
                        (subplan.source.open(env)?, Verdict::new(*quantifier), Stride::default());
                    while let Some(batch) = reader.next(env, stride.next(16))?
                        && !verdict.add(
                            &*Evaluator { env, ..*self }
                                .evaluate(test, &Input::Batch(&subplan.source.layout, &batch))?,
                        )
                    {}
                    Ok(verdict.value())
                })
            }),
            _ if !reads_row => Ok(constant(remembered(self.env)?, rows)),
            _ if subplan.is_volatile => {
                self.collect(rows, |row| self.env.with_row(input, row, |env| subplan.value(kind, env)))
            }
            _ => self.collect(rows, |row| self.env.with_row(input, row, remembered)),
        }
    }

    fn test_against_all(
        &self,
        subplan: &Subplan,
        quantifier: Quantifier,
        test: &Expr,
        input: &Input<'_>,
    ) -> Result<Arc<Vector>> {
        let (layout, sides) = (&subplan.source.layout, subplan.hashable(quantifier, test));
        let is_one_key = sides.as_ref().is_some_and(|(own, _)| own.len() == 1);
        let candidates = subplan.memo.get(self.env, || {
            let mut set =
                sides.as_ref().map(|(_, theirs)| ValueSet::new(theirs.iter().map(|side| side.ty.clone()).collect()));
            let mut rows = Spool::default();
            subplan.source.open(self.env)?.for_each(self.env, |batch| {
                if let Some((set, (_, theirs))) = set.as_mut().zip(sides.as_ref()) {
                    set.add(&self.arguments(theirs.iter().copied(), &Input::Batch(layout, &batch))?, batch.rows);
                    check_unspilled("The distinct values of a subquery", set.memory_bytes(), self.env.context)?;
                }
                if is_one_key { Ok(()) } else { rows.push(batch, self.env.context) }
            })?;
            Ok(Candidates { set, rows: Mutex::new(rows) })
        })?;
        let hashed = match candidates.set.as_ref().zip(sides) {
            Some((set, (own, _))) => set.test(quantifier, &self.arguments(own, input)?, input.rows()),
            None => Vector::constant(Value::Null, input.rows()),
        };
        if is_one_key || !hashed.has_nulls() {
            return Ok(Arc::new(hashed));
        }
        // With several keys, whether a null matters depends on the others.
        self.collect(input.rows(), |row| {
            if let Some(known) = hashed.get(row).non_null() {
                return Ok(known.to_value());
            }
            let (mut verdict, mut position) = (Verdict::new(quantifier), 0);
            let read = |position| candidates.rows.lock().read(position, ALL as u64);
            while let Some(batch) = read(position)? {
                position += batch.rows as u64;
                let tests = self.env.with_row(input, row, |env| {
                    Evaluator { env, ..*self }.evaluate(test, &Input::Batch(layout, &batch))
                })?;
                if verdict.add(&tests) {
                    break;
                }
            }
            Ok(verdict.value())
        })
    }
}
