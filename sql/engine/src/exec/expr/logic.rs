//! AND, OR, CASE and COALESCE, which evaluate each operand only for the rows that are still undecided.

use std::sync::Arc;

use pgsub_planner::plan::{Expr, ExprKind};
use pgsub_types::{Data, Datum, Result, Vector, VectorBuilder};

use super::{Evaluator, Input, Scalar};
use crate::exec::env::Env;

/// The positions of the tests that hold, found without a branch.
#[inline]
pub(in crate::exec) fn rows_where(tests: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let (mut rows, mut count) = (vec![0; tests.len()], 0);
    for (row, holds) in (0..).zip(tests) {
        rows[count] = row;
        count += usize::from(holds);
    }
    rows.truncate(count);
    rows
}

fn true_rows(tests: &Vector) -> Vec<u32> {
    match (tests.data(), tests.nulls()) {
        (Data::Bool(values), None) => rows_where(values.iter().copied()),
        (Data::Bool(values), Some(nulls)) => rows_where(values.iter().zip(nulls).map(|(value, null)| value & !null)),
        _ => rows_where(tests.iter().map(|datum| datum == Datum::Bool(true))),
    }
}

pub(super) fn negate(tests: &Vector) -> Arc<Vector> {
    Arc::new(match tests.data() {
        Data::Bool(values) => {
            Vector::new(Data::Bool(values.iter().map(|value| !value).collect()), tests.nulls().map(Vec::from))
        }
        _ => {
            tests.iter().map(|datum| datum.non_null().map_or(Datum::Null, |datum| Datum::Bool(!datum.bool()))).collect()
        }
    })
}

/// The rows that pass every one of some tests.
fn narrow<T>(tests: &[T], input: &Input<'_>, select: impl Fn(&T, &Input<'_>) -> Result<Vec<u32>>) -> Result<Vec<u32>> {
    let Some((first, rest)) = tests.split_first() else { return Ok((0..input.rows() as u32).collect()) };
    rest.iter().try_fold(select(first, input)?, |rows, test| {
        let mut passed = select(test, &Input::Selected(input, &rows))?;
        passed.iter_mut().for_each(|row| *row = rows[*row as usize]);
        Ok(passed)
    })
}

pub(in crate::exec) fn select_all(conditions: &[Scalar], input: &Input<'_>, env: Env<'_>) -> Result<Vec<u32>> {
    narrow(conditions, input, |condition, input| condition.select(input, env))
}

/// Takes out of `rows` those at the ascending `positions`.
fn take_out(rows: &mut Vec<u32>, positions: &[u32]) -> Vec<u32> {
    let taken = positions.iter().map(|&position| std::mem::replace(&mut rows[position as usize], u32::MAX)).collect();
    rows.retain(|&row| row != u32::MAX);
    taken
}

/// Puts the results for disjoint sets of rows together. A later set may also overwrite an earlier one.
fn interleave(mut parts: Vec<(Vec<u32>, Arc<Vector>)>, rows: usize) -> Arc<Vector> {
    parts.retain(|(rows, _)| !rows.is_empty());
    if let Some((_, values)) = parts.last().filter(|(_, values)| values.len() == rows) {
        return values.clone();
    }
    let (mut all, mut order) = (VectorBuilder::with_capacity(rows), vec![0; rows]);
    for (rows, values) in parts {
        (all.len() as u32..).zip(rows).for_each(|(position, row)| order[row as usize] = position);
        all.extend(&values);
    }
    Arc::new(all.finish().take(&order))
}

impl Evaluator<'_> {
    pub(super) fn select(&self, expr: &Expr, input: &Input<'_>) -> Result<Vec<u32>> {
        match &expr.kind {
            ExprKind::And(args) => narrow(args, input, |arg, input| self.select(arg, input)),
            ExprKind::Or(args) => {
                let (mut open, mut passed) = ((0..input.rows() as u32).collect::<Vec<_>>(), vec![false; input.rows()]);
                for arg in args {
                    let positions = self.select(arg, &Input::Selected(input, &open))?;
                    take_out(&mut open, &positions).into_iter().for_each(|row| passed[row as usize] = true);
                }
                Ok(rows_where(passed.into_iter()))
            }
            _ => Ok(true_rows(&*self.evaluate(expr, input)?)),
        }
    }

    /// AND, which false decides, or OR, which true does.
    pub(super) fn connect(&self, args: &[Expr], decisive: bool, input: &Input<'_>) -> Result<Arc<Vector>> {
        let rows = input.rows();
        let (mut open, mut values, mut nulls) =
            ((0..rows as u32).collect::<Vec<_>>(), vec![!decisive; rows], vec![false; rows]);
        for arg in args {
            let tests = self.evaluate(arg, &Input::Selected(input, &open))?;
            let mut tests = tests.iter();
            open.retain(|&row| {
                let test = tests.next().unwrap_or_default();
                let is_decided = test == Datum::Bool(decisive);
                values[row as usize] = is_decided == decisive;
                nulls[row as usize] = !is_decided && (nulls[row as usize] || test.is_null());
                !is_decided
            });
        }
        Ok(Arc::new(Vector::new(Data::Bool(values), nulls.contains(&true).then_some(nulls))))
    }

    pub(super) fn case(&self, arms: &[(Expr, Expr)], otherwise: &Expr, input: &Input<'_>) -> Result<Arc<Vector>> {
        let (mut open, mut parts) = ((0..input.rows() as u32).collect::<Vec<_>>(), Vec::new());
        for (condition, result) in arms {
            let positions = self.select(condition, &Input::Selected(input, &open))?;
            if !positions.is_empty() {
                let rows = take_out(&mut open, &positions);
                let values = self.evaluate(result, &Input::Selected(input, &rows))?;
                parts.push((rows, values));
            }
        }
        let values = self.evaluate(otherwise, &Input::Selected(input, &open))?;
        parts.push((open, values));
        Ok(interleave(parts, input.rows()))
    }

    pub(super) fn coalesce(&self, args: &[Expr], input: &Input<'_>) -> Result<Arc<Vector>> {
        let (mut open, mut parts) = ((0..input.rows() as u32).collect::<Vec<_>>(), Vec::new());
        for arg in args {
            let values = self.evaluate(arg, &Input::Selected(input, &open))?;
            let still_open =
                open.iter().zip(values.iter()).filter(|(_, value)| value.is_null()).map(|(row, _)| *row).collect();
            parts.push((std::mem::replace(&mut open, still_open), values));
            if open.is_empty() {
                break;
            }
        }
        Ok(interleave(parts, input.rows()))
    }
}
