//! Common tables, which are computed only as far as someone reads them, and recursion.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_planner::plan::{self, ColumnId, ColumnSet, Cte, CteId, Plan};
use pgsub_types::{Batch, Error, Result, Type};

use super::compile::{Compiler, Source};
use super::env::{Env, unique_number};
use super::key_table::{KeyTable, first_rows};
use super::memory::check_unspilled;
use super::rows::pick;
use super::spool::Spool;
use super::stream::{Operator, Reader, Stream, Stride};

pub(super) struct CommonTable {
    /// Differs each time that the table is made anew.
    pub number: u64,
    /// The rows so far, and the rest.
    state: Mutex<(Spool, Reader)>,
}

impl CommonTable {
    fn new(rows: Spool, rest: Reader) -> CommonTable {
        CommonTable { number: unique_number(), state: Mutex::new((rows, rest)) }
    }

    fn read(&self, first: u64, wanted: usize, env: Env<'_>) -> Result<Option<Batch>> {
        let (rows, rest) = &mut *self.state.lock();
        if first < rows.rows() {
            return rows.read(first, u64::MAX);
        }
        let Some(batch) = rest.next(env, wanted)? else { return Ok(None) };
        rows.push(batch.clone(), env.context)?;
        Ok(Some(batch))
    }
}

struct With {
    id: CteId,
    query: Source,
    body: Source,
}

pub(super) fn with(compiler: &mut Compiler<'_>, cte: &Cte, body: &Plan, needed: &ColumnSet) -> Result<Source> {
    let (query, body) = (compiler.exactly(&cte.query.plan, &cte.query.output)?, compiler.plan(body, needed)?);
    let layout = body.layout.clone();
    Ok(Source::new(With { id: cte.id, query, body }, layout))
}

impl Operator for With {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Within::open(self.id, CommonTable::new(Spool::default(), self.query.open(env)?), &self.body, env)
    }
}

/// A stream that can see a table.
struct Within {
    id: CteId,
    table: Arc<CommonTable>,
    body: Reader,
}

impl Within {
    fn open(id: CteId, table: CommonTable, body: &Source, env: Env<'_>) -> Result<Reader> {
        let body = env.with_table(id, &table, |env| body.open(env))?;
        Ok(Reader::new(Within { id, table: Arc::new(table), body }))
    }
}

impl Stream for Within {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        env.with_table(self.id, &self.table, |env| self.body.next(env, wanted))
    }

    fn limit(&mut self, rows: usize) {
        self.body.limit(rows);
    }
}

struct Scan {
    id: CteId,
    positions: Vec<usize>,
}

pub(super) fn scan(id: CteId, columns: &[(ColumnId, usize)]) -> Source {
    let (layout, positions): (Vec<_>, _) = columns.iter().copied().unzip();
    Source::new(Scan { id, positions }, layout)
}

impl Operator for Scan {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        if env.table(self.id).is_some() {
            return Ok(Reader::new(Scanning { scan: self, given: 0 }));
        }
        let supplied = env.bindings.supplied.iter().find(|(id, _)| *id == self.id);
        let batches = supplied.ok_or_else(out_of_reach)?.1.clone();
        Ok(Reader::of_batches(batches.into_iter().map(move |batch| Ok(pick(&batch, &self.positions)))))
    }
}

fn out_of_reach() -> Error {
    Error::internal("a common table is read outside its WITH")
}

struct Scanning {
    scan: Arc<Scan>,
    given: u64,
}

impl Stream for Scanning {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let (table, env) = env.table(self.scan.id).ok_or_else(out_of_reach)?;
        let batch = table.read(self.given, wanted, env)?;
        self.given += batch.as_ref().map_or(0, |batch| batch.rows as u64);
        Ok(batch.map(|batch| pick(&batch, &self.scan.positions)))
    }
}

struct Recursive {
    working_table: CteId,
    initial: Source,
    step: Source,
    /// The columns' types, if duplicates are dropped.
    distinct: Option<Vec<Type>>,
}

pub(super) fn recursive(compiler: &mut Compiler<'_>, plan: &plan::Recursive) -> Result<Source> {
    let initial = compiler.exactly(&plan.initial.plan, &plan.initial.output)?;
    let step = compiler.rerun(|compiler| compiler.exactly(&plan.step.plan, &plan.step.output))?;
    let distinct = plan.distinct.then(|| plan.columns.iter().map(|id| compiler.columns[*id].ty.clone()).collect());
    Ok(Source::new(Recursive { working_table: plan.working_table, initial, step, distinct }, &*plan.columns))
}

impl Operator for Recursive {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        let (round, seen) = (self.initial.open(env)?, self.distinct.clone().map(KeyTable::new));
        Ok(Reader::new(Recursing { recursive: self, round, rows: Spool::default(), seen, stride: Stride::default() }))
    }
}

struct Recursing {
    recursive: Arc<Recursive>,
    round: Reader,
    /// What the round has given.
    rows: Spool,
    seen: Option<KeyTable>,
    stride: Stride,
}

impl Stream for Recursing {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let Some(mut batch) = self.round.next(env, self.stride.next(wanted))? else {
            if self.rows.rows() == 0 {
                return Ok(None);
            }
            let table = CommonTable::new(std::mem::take(&mut self.rows), Reader::empty());
            self.round = Within::open(self.recursive.working_table, table, &self.recursive.step, env)?;
            return Ok(Some(Batch::default()));
        };
        if let Some(seen) = &mut self.seen {
            let known = seen.len();
            batch = batch.take(&first_rows(&seen.add(&batch.columns, batch.rows), known));
            check_unspilled("The distinct rows of a recursive UNION", seen.memory_bytes(), env.context)?;
        }
        self.rows.push(batch.clone(), env.context)?;
        Ok(Some(batch))
    }
}
