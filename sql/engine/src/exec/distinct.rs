//! DISTINCT, INTERSECT and EXCEPT.

use std::sync::Arc;

use pgsub_planner::plan::{Branch, ColumnId, Expr, SetOperator};
use pgsub_types::key::KeyColumn;
use pgsub_types::{Batch, Data, Result, Type, Value, Vector};

use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, constant, evaluate_all, rows_where, types_of};
use super::key_table::{ABSENT, KeyTable, first_rows};
use super::memory::Reservation;
use super::sieve::Sieve;
use super::sorter::{Boundaries, Sorter};
use super::stream::{ALL, Operator, Reader, Stream, Stride, deferred};

fn key_columns<'a>(keys: &'a [Arc<Vector>], types: &'a [Type]) -> Vec<KeyColumn<'a>> {
    keys.iter().zip(types).map(|(key, ty)| KeyColumn::new(key, ty)).collect()
}

struct Distinct {
    input: Source,
    keys: Vec<Scalar>,
}

pub(super) fn compile(compiler: &mut Compiler<'_>, input: Source, keys: &[Expr]) -> Result<Source> {
    let layout = input.layout.clone();
    Ok(Source::new(Distinct { input, keys: compiler.scalars(keys)? }, layout))
}

impl Operator for Distinct {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        let (input, seen, memory) =
            (self.input.open(env)?, KeyTable::new(types_of(&self.keys)), Reservation::new(env.context, 2));
        Ok(Reader::new(Deduplicating { distinct: self, input, seen: Some(seen), memory, stride: Stride::default() }))
    }
}

impl Distinct {
    fn keys(&self, batch: &Batch, env: Env<'_>) -> Result<Vec<Arc<Vector>>> {
        evaluate_all(&self.keys, &Input::Batch(&self.input.layout, batch), env)
    }

    /// The first rows of the keys not yet seen: sorted by key to find them, and then back into their order.
    fn rest_by_sorting(&self, input: Reader, seen: KeyTable, env: Env<'_>) -> Result<Reader> {
        let (mut by_key, mut count) = (Sorter::new(env.context, 2), 0);
        input.for_each(env, |batch| {
            let keys = Batch::new(self.keys(&batch, env)?, batch.rows);
            let new = rows_where(seen.find(&keys.columns, batch.rows, true).into_iter().map(|number| number == ABSENT));
            let mut rows = batch.take(&new);
            rows.columns.push(Arc::new(Vector::new(Data::Int((count..).take(new.len()).collect()), None)));
            count += new.len() as i64;
            by_key.push(&rows, &key_columns(&keys.take(&new).columns, seen.types()), env.context)
        })?;
        drop(seen);
        let (mut in_order, mut boundaries) = (Sorter::new(env.context, 2), Boundaries::default());
        Sorter::finish(vec![by_key], true)?.for_each(env, |mut batch| {
            let starts = boundaries.of(&mut batch);
            let mut firsts = batch.take(&rows_where(starts.into_iter()));
            let positions = firsts.columns.split_off(self.input.layout.len());
            in_order.push(&firsts, &key_columns(&positions, &[Type::INT8]), env.context)
        })?;
        Sorter::finish(vec![in_order], false)
    }
}

struct Deduplicating {
    distinct: Arc<Distinct>,
    input: Reader,
    /// `None` once it has outgrown its memory, and the input has been made distinct in another way.
    seen: Option<KeyTable>,
    memory: Reservation,
    stride: Stride,
}

impl Stream for Deduplicating {
    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        if self.distinct.keys.iter().any(|key| key.expr().as_column() == Some(column)) {
            self.input.sieve(column, sieve);
        }
    }

    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        if let Some(seen) = self.seen.take_if(|seen| !self.memory.resize(seen.memory_bytes())) {
            self.input =
                self.distinct.rest_by_sorting(std::mem::replace(&mut self.input, Reader::empty()), seen, env)?;
            self.memory.resize(0);
        }
        match (self.input.next(env, self.stride.next(wanted))?, &mut self.seen) {
            (Some(batch), Some(seen)) => {
                let known = seen.len();
                Ok(Some(batch.take(&first_rows(&seen.add(&self.distinct.keys(&batch, env)?, batch.rows), known))))
            }
            (batch, _) => Ok(batch),
        }
    }
}

struct SetOperation {
    is_intersect: bool,
    all: bool,
    types: Vec<Type>,
    sides: [Source; 2],
}

pub(super) fn set_operation(
    compiler: &mut Compiler<'_>,
    operator: SetOperator,
    all: bool,
    columns: &[ColumnId],
    sides: [&Branch; 2],
) -> Result<Source> {
    let [left, right] = sides.map(|side| compiler.exactly(&side.plan, &side.output));
    let types = columns.iter().map(|id| compiler.columns[*id].ty.clone()).collect();
    Ok(Source::new(
        SetOperation { is_intersect: operator == SetOperator::Intersect, all, types, sides: [left?, right?] },
        columns,
    ))
}

impl Operator for SetOperation {
    /// Sorts both sides together, so that each row's copies on the right come just before those on the left.
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(deferred(move |env, _| {
            let mut sorter = Sorter::new(env.context, 1);
            for (side, is_left) in [(&self.sides[1], false), (&self.sides[0], true)] {
                side.open(env)?.for_each(env, |mut batch| {
                    batch.columns.push(constant(Value::Bool(is_left), batch.rows));
                    sorter.push(&batch, &key_columns(&batch.columns, &self.types), env.context)
                })?;
            }
            let sorted = Sorter::finish(vec![sorter], true)?;
            Ok(Reader::new(Counting { operation: self, sorted, boundaries: Boundaries::default(), counts: [0; 2] }))
        }))
    }
}

struct Counting {
    operation: Arc<SetOperation>,
    sorted: Reader,
    boundaries: Boundaries,
    /// Of the current row so far, on the right and on the left.
    counts: [u64; 2],
}

impl Stream for Counting {
    fn next(&mut self, env: Env<'_>, _: usize) -> Result<Option<Batch>> {
        let Some(mut batch) = self.sorted.next(env, ALL)? else { return Ok(None) };
        let (starts, SetOperation { is_intersect, all, .. }) = (self.boundaries.of(&mut batch), &*self.operation);
        let sides = batch.columns.pop().expect("the rows are marked with their side");
        let is_given = |(starts, is_left): (bool, bool)| {
            self.counts = if starts { [0; 2] } else { self.counts };
            self.counts[usize::from(is_left)] += 1;
            let [right, left] = self.counts;
            is_left && (*all || left == 1) && (left <= right) == *is_intersect
        };
        Ok(Some(batch.take(&rows_where(starts.into_iter().zip(sides.iter().map(|side| side.bool())).map(is_given)))))
    }
}
