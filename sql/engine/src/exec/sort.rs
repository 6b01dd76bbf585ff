//! ORDER BY and LIMIT.

use std::sync::Arc;

use pgsub_planner::plan::{ColumnSet, Expr, Plan, SortKey};
use pgsub_types::key::{KeyColumn, Keys};
use pgsub_types::{Batch, Collation, Error, Result, SortOrder, SqlState, Value, Vector};

use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, evaluate_all};
use super::rows::pick;
use super::sorter::Sorter;
use super::stream::{ALL, Operator, Reader, Stream, deferred};
use super::{is_parallel_safe, parallel};

pub(super) struct Ordering {
    pub values: Vec<Scalar>,
    orders: Vec<(Collation, SortOrder)>,
}

impl Ordering {
    pub fn compile(compiler: &mut Compiler<'_>, keys: &[SortKey]) -> Result<Ordering> {
        let order = |key: &SortKey| (key.collation.clone(), key.order());
        Ok(Ordering {
            values: compiler.scalars(keys.iter().map(|key| &key.expr))?,
            orders: keys.iter().map(order).collect(),
        })
    }

    /// `values` are those of [`Self::values`].
    pub fn columns<'a>(&'a self, values: &'a [Arc<Vector>]) -> impl Iterator<Item = KeyColumn<'a>> {
        let parts = self.values.iter().zip(&self.orders).zip(values);
        parts.map(|((scalar, (collation, order)), vector)| KeyColumn {
            vector,
            ty: scalar.ty(),
            collation,
            order: *order,
        })
    }

    pub fn orders(&self) -> Vec<SortOrder> {
        self.orders.iter().map(|(_, order)| *order).collect()
    }
}

struct Sort {
    input: Source,
    ordering: Ordering,
    kept: Vec<usize>,
    is_parallel_safe: bool,
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    plan: &Plan,
    input: Source,
    keys: &[SortKey],
    needed: &ColumnSet,
) -> Result<Source> {
    let ((kept, layout), ordering) = (input.kept(needed), Ordering::compile(compiler, keys)?);
    Ok(Source::new(Sort { input, ordering, kept, is_parallel_safe: is_parallel_safe(plan) }, layout))
}

impl Operator for Sort {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(deferred(move |env, limit| {
            let start = |threads| Sorter::new(env.context, threads).limited_to(limit);
            let mut input = self.input.open(env)?;
            input.limit_after_sort(limit);
            let sorters = parallel::drain(input, env, self.is_parallel_safe, start, |sorter, batch| {
                let values = evaluate_all(&self.ordering.values, &Input::Batch(&self.input.layout, &batch), env)?;
                sorter.push(&pick(&batch, &self.kept), &self.ordering.columns(&values).collect::<Vec<_>>(), env.context)
            })?;
            Sorter::finish(sorters, false)
        }))
    }
}

const TIES_PER_ROW_AHEAD: usize = 16;

struct Limit {
    input: Source,
    count: Option<Scalar>,
    offset: Option<Scalar>,
    ties: Ordering,
    may_read_ahead: bool,
}

pub(super) fn limit(
    compiler: &mut Compiler<'_>,
    input: Source,
    count: Option<&Expr>,
    offset: Option<&Expr>,
    ties: &[SortKey],
    may_read_ahead: bool,
) -> Result<Source> {
    let (count, offset) = (compiler.scalars(count)?.pop(), compiler.scalars(offset)?.pop());
    let (layout, ties) = (input.layout.clone(), Ordering::compile(compiler, ties)?);
    Ok(Source::new(Limit { input, count, offset, ties, may_read_ahead }, layout))
}

impl Operator for Limit {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        let number = |scalar: &Option<Scalar>, state: SqlState, clause: &str| match scalar
            .as_ref()
            .map(|it| it.value(env))
            .transpose()?
        {
            Some(Value::Int(rows)) => {
                usize::try_from(rows).map(Some).map_err(|_| Error::new(state, format!("{clause} must not be negative")))
            }
            _ => Ok(None),
        };
        let to_skip = number(&self.offset, SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE, "OFFSET")?.unwrap_or(0);
        let to_give = number(&self.count, SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "LIMIT")?.unwrap_or(ALL);
        if to_give == 0 {
            return Ok(Reader::empty());
        }
        let mut input = self.input.open(env)?;
        if self.ties.values.is_empty() {
            input.limit(to_skip.saturating_add(to_give));
        }
        Ok(Reader::new(Limited { limit: self, input, to_skip, to_give, last_key: None, tied: 0 }))
    }
}

struct Limited {
    limit: Arc<Limit>,
    input: Reader,
    to_skip: usize,
    to_give: usize,
    /// Of the last row within the count, while rows that tie with it may follow.
    last_key: Option<Vec<u8>>,
    tied: usize,
}

impl Limited {
    fn keys(&self, batch: &Batch, env: Env<'_>) -> Result<Keys> {
        let (ties, mut keys) = (&self.limit.ties, Keys::default());
        let values = evaluate_all(&ties.values, &Input::Batch(&self.limit.input.layout, batch), env)?;
        keys.extend(&ties.columns(&values).collect::<Vec<_>>(), batch.rows);
        Ok(keys)
    }
}

impl Stream for Limited {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        while self.to_skip > 0 {
            let Some(batch) = self.input.next(env, self.to_skip)? else { return Ok(None) };
            self.to_skip -= batch.rows;
        }
        if self.to_give == 0 {
            let Some(last) = self.last_key.take() else { return Ok(None) };
            let ahead = if self.limit.may_read_ahead { self.tied / TIES_PER_ROW_AHEAD } else { 0 };
            let Some(batch) = self.input.next(env, 1 + ahead)? else { return Ok(None) };
            let tied = self.keys(&batch, env)?.iter().take_while(|key| *key == last).count();
            (self.tied, self.last_key) = (self.tied + tied, (tied == batch.rows).then_some(last));
            return Ok(Some(batch.slice(0..tied)));
        }
        let Some(batch) = self.input.next(env, wanted.min(self.to_give))? else { return Ok(None) };
        self.to_give -= if self.to_give == ALL { 0 } else { batch.rows };
        if self.to_give == 0 && !self.limit.ties.values.is_empty() {
            self.last_key = Some(self.keys(&batch, env)?.get(batch.rows - 1).to_vec());
        }
        Ok(Some(batch))
    }
}
