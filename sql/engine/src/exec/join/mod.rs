//! Joins. Three methods find candidate pairs, in the order of the left rows; this module tests them and makes the
//! rows that each kind of join gives.

mod hash;
mod lateral;
mod lookup;
mod table;

use std::sync::Arc;

use pgsub_planner::plan::{ColumnId, ColumnSet, Expr, Join, JoinKind};
use pgsub_types::{Batch, Datum, Result, Value};

use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, constant, rows_where, select_all};
use super::rows::{gather, keep};

/// `read` has the needed columns and those that the join itself reads.
pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    join: &Join,
    needed: &ColumnSet,
    read: &ColumnSet,
) -> Result<Source> {
    let (outer, of_left) = (join.right.outer_columns(), join.left.produced());
    let mut read_of_left = read.clone();
    read_of_left.add_all(&outer);
    let left = compiler.plan(&join.left, &read_of_left)?;
    if !outer.intersects(&of_left) {
        hash::compile(compiler, join, left, needed, read)
    } else if let Some(scan) = lookup::scan_of(compiler, join) {
        lookup::compile(compiler, join, left, scan, needed, read)
    } else {
        lateral::compile(compiler, join, left, needed, read)
    }
}

/// What a join does with its candidates.
struct Matcher {
    kind: JoinKind,
    conditions: Vec<Scalar>,
    layouts: [Arc<[ColumnId]>; 2],
    /// The positions of each side's columns that the join gives.
    kept: [Vec<usize>; 2],
}

/// Rows of two batches, side by side. The left ones ascend.
#[derive(Default)]
struct Pairs {
    left: Vec<u32>,
    right: Vec<u32>,
}

/// A batch of left rows on its way through a join.
#[derive(Default)]
struct LeftRows {
    batch: Batch,
    /// Kept only for the kinds of join that depend on it.
    matched: Vec<bool>,
    /// The rows before this one have given all that they will.
    settled: usize,
}

impl LeftRows {
    fn is_done(&self) -> bool {
        self.settled == self.batch.rows
    }
}

/// In place of a right row, for a left row with no match.
const NO_ROW: u32 = u32::MAX;

impl Matcher {
    /// Also gives the join's layout.
    fn new<'e>(
        compiler: &mut Compiler<'_>,
        kind: JoinKind,
        conditions: impl IntoIterator<Item = &'e Expr>,
        layouts: [Arc<[ColumnId]>; 2],
        needed: &ColumnSet,
    ) -> Result<(Matcher, Vec<ColumnId>)> {
        let kept = [(0, kind.produces_left()), (1, kind.produces_right())].map(|(side, is_given)| {
            (0..layouts[side].len()).filter(|&at| is_given && needed.contains(layouts[side][at])).collect::<Vec<_>>()
        });
        let layout = kept.iter().zip(&layouts).flat_map(|(kept, layout)| kept.iter().map(|&at| layout[at])).collect();
        Ok((Matcher { kind, conditions: compiler.scalars(conditions)?, layouts, kept }, layout))
    }

    fn start(&self, batch: Batch) -> LeftRows {
        let keeps_track = matches!(self.kind, JoinKind::Left | JoinKind::Full | JoinKind::Semi | JoinKind::Anti);
        LeftRows { matched: vec![false; if keeps_track { batch.rows } else { 0 }], batch, settled: 0 }
    }

    /// Whether a left row's first match is all that counts.
    fn stops_at_first_match(&self) -> bool {
        matches!(self.kind, JoinKind::Semi | JoinKind::Anti)
    }

    fn has_no_need_of_more(&self, left: &LeftRows, row: usize) -> bool {
        self.stops_at_first_match() && left.matched[row]
    }

    /// Leaves the pairs that meet the conditions.
    fn test(&self, left: &mut LeftRows, right: &Batch, pairs: &mut Pairs, env: Env<'_>) -> Result<()> {
        if !self.conditions.is_empty() {
            let sides = [Input::Batch(&self.layouts[0], &left.batch), Input::Batch(&self.layouts[1], right)];
            let sides = [Input::Gathered(&sides[0], &pairs.left), Input::Gathered(&sides[1], &pairs.right)];
            let passed = select_all(&self.conditions, &Input::Beside(&sides[0], &sides[1]), env)?;
            let [left, right] =
                [&pairs.left, &pairs.right].map(|rows| passed.iter().map(|&pair| rows[pair as usize]).collect());
            *pairs = Pairs { left, right };
        }
        if !left.matched.is_empty() {
            pairs.left.iter().for_each(|&row| left.matched[row as usize] = true);
        }
        Ok(())
    }

    /// The rows that these matches give, now that the left rows before `done` have had all of theirs.
    fn emit(&self, left: &mut LeftRows, right: &Batch, mut pairs: Pairs, done: usize) -> Batch {
        let settling = std::mem::replace(&mut left.settled, done)..done;
        let those = |matched: bool| {
            let mut rows = rows_where(left.matched[settling.clone()].iter().map(|it| *it == matched));
            rows.iter_mut().for_each(|row| *row += settling.start as u32);
            rows
        };
        let unmatched = match self.kind {
            JoinKind::Semi | JoinKind::Anti => {
                return keep(&left.batch, &self.kept[0], &those(self.kind == JoinKind::Semi));
            }
            JoinKind::RightSemi | JoinKind::RightAnti => return Batch::default(),
            JoinKind::Left | JoinKind::Full => those(false),
            JoinKind::Inner | JoinKind::Right => Vec::new(),
        };
        if !unmatched.is_empty() {
            let mut all: Vec<_> =
                pairs.left.into_iter().zip(pairs.right).chain(unmatched.iter().map(|&row| (row, NO_ROW))).collect();
            all.sort_by_key(|(row, _)| *row);
            (pairs.left, pairs.right) = all.into_iter().unzip();
        }
        let is_one_each =
            pairs.left.len() == left.batch.rows && pairs.left.iter().copied().eq(0..left.batch.rows as u32);
        let mut out = if is_one_each { keep } else { gather }(&left.batch, &self.kept[0], &pairs.left);
        if unmatched.is_empty() {
            out.columns.extend(gather(right, &self.kept[1], &pairs.right).columns);
        } else {
            let datum =
                |at: usize, row: u32| if row == NO_ROW { Datum::Null } else { right.columns[at].get(row as usize) };
            out.columns.extend(
                self.kept[1].iter().map(|&at| Arc::new(pairs.right.iter().map(|&row| datum(at, row)).collect())),
            );
        }
        out
    }

    /// Tests candidates that are the rows of `right`, each for its owner on the left.
    fn join_owned(
        &self,
        left: &mut LeftRows,
        right: &Batch,
        owners: Vec<u32>,
        done: usize,
        env: Env<'_>,
    ) -> Result<Batch> {
        let mut pairs = Pairs { left: owners, right: (0..right.rows as u32).collect() };
        if right.rows > 0 {
            self.test(left, right, &mut pairs, env)?;
            return Ok(self.emit(left, right, pairs, done));
        }
        Ok(self.emit(left, &Batch::new(vec![constant(Value::Null, 0); self.layouts[1].len()], 0), pairs, done))
    }

    /// Right rows on their own.
    fn emit_right(&self, right: &Batch, rows: &[u32]) -> Batch {
        let mut out = gather(right, &self.kept[1], rows);
        out.columns.splice(0..0, vec![constant(Value::Null, rows.len()); self.kept[0].len()]);
        out
    }
}
