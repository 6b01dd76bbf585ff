//! Counts rows and time for EXPLAIN ANALYZE.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_planner::plan::{ColumnId, Plan};
use pgsub_types::{Batch, Result};

use super::address;
use super::compile::Source;
use super::env::Env;
use super::sieve::Sieve;
use super::stream::{Operator, Reader, Stream};

/// What an operator did, over all the times that it was run. The times of its threads add up.
#[derive(Clone, Copy, Default)]
pub struct Actual {
    pub rows: u64,
    pub loops: u64,
    pub time: Duration,
}

/// The plans must stay where they were when they were compiled.
#[derive(Default)]
pub struct Measures(HashMap<usize, Arc<Mutex<Actual>>>);

impl Measures {
    pub fn of(&self, plan: &Plan) -> Option<Actual> {
        self.0.get(&address(plan)).map(|actual| *actual.lock())
    }

    pub(super) fn wrap(&mut self, plan: &Plan, source: Source) -> Source {
        let layout = source.layout.clone();
        Source::new(Measured(source, self.0.entry(address(plan)).or_default().clone()), layout)
    }
}

struct Measured<T>(T, Arc<Mutex<Actual>>);

impl Operator for Measured<Source> {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        self.1.lock().loops += 1;
        Ok(Reader::new(Measured(self.0.open(env)?, self.1.clone())))
    }
}

impl Measured<Reader> {
    fn timed<T>(&mut self, work: impl FnOnce(&mut Reader) -> T) -> T {
        let started = Instant::now();
        let outcome = work(&mut self.0);
        self.1.lock().time += started.elapsed();
        outcome
    }
}

impl Stream for Measured<Reader> {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let batch = self.timed(|reader| reader.next(env, wanted))?;
        self.1.lock().rows += batch.as_ref().map_or(0, |batch| batch.rows as u64);
        Ok(batch)
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self.timed(|reader| reader.fork(env))?.map(|fork| Reader::new(Measured(fork, self.1.clone()))))
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        self.0.sieve(column, sieve);
    }

    fn limit_after_sort(&mut self, rows: usize) {
        self.0.limit_after_sort(rows);
    }

    fn limit(&mut self, rows: usize) {
        self.0.limit(rows);
    }
}
