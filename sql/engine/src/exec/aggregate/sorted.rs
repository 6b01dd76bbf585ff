//! Groups rows that come in the order of some keys, a few runs of equal keys at a time, and keeps that order.

use std::collections::VecDeque;
use std::sync::Arc;

use pgsub_types::{BATCH_ROWS, Batch, Collation, Result, compare};

use super::table::GroupTable;
use super::{Aggregate, results};
use crate::exec::env::Env;
use crate::exec::stream::{Reader, Stream, Stride};

struct SortedGroups {
    aggregate: Arc<Aggregate>,
    input: Reader,
    stride: Stride,
    /// The run that may go on in the next batch, and one of its rows.
    open: Option<(GroupTable, Batch)>,
    finished: VecDeque<Reader>,
}

pub(super) fn start(aggregate: Arc<Aggregate>, input: Reader) -> Reader {
    Reader::new(SortedGroups { aggregate, input, stride: Stride::default(), open: None, finished: VecDeque::new() })
}

impl Aggregate {
    fn are_in_one_run(&self, (a, row_of_a): (&Batch, usize), (b, row_of_b): (&Batch, usize)) -> bool {
        self.sorted_keys.iter().all(|&key| {
            let at = self.input.layout.len() + key;
            compare(self.keys[key].ty(), &Collation::C, a.columns[at].get(row_of_a), b.columns[at].get(row_of_b))
                .is_eq()
        })
    }
}

impl SortedGroups {
    fn close(&mut self, env: Env<'_>) -> Result<()> {
        self.finished.extend(self.open.take().map(|(table, _)| results(table, env)).transpose()?);
        Ok(())
    }

    fn add(&mut self, batch: Batch, env: Env<'_>) -> Result<()> {
        let (aggregate, last, mut start) = (self.aggregate.clone(), batch.rows - 1, 0);
        if let Some((table, known)) = &mut self.open {
            start = (0..batch.rows).take_while(|&row| aggregate.are_in_one_run((known, 0), (&batch, row))).count();
            table.add(&batch.slice(0..start), env)?;
        }
        let last_run =
            (start..batch.rows).rev().take_while(|&row| aggregate.are_in_one_run((&batch, last), (&batch, row)));
        let end = batch.rows - last_run.count();
        // A table spills only from its second batch on, and so only within one run.
        for rows in [start..end, end..batch.rows].into_iter().filter(|rows| !rows.is_empty()) {
            self.close(env)?;
            let mut table = GroupTable::new(&aggregate, 0, 0, 1, env);
            table.add(&batch.slice(rows), env)?;
            self.open = Some((table, batch.slice(last..batch.rows)));
        }
        Ok(())
    }
}

impl Stream for SortedGroups {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        while let Some(groups) = self.finished.front_mut() {
            match groups.next(env, BATCH_ROWS)? {
                None => _ = self.finished.pop_front(),
                batch => return Ok(batch),
            }
        }
        match self.input.next(env, self.stride.next(wanted.saturating_mul(2)))? {
            Some(batch) => self.add(self.aggregate.with_keys(batch, env)?, env)?,
            None if self.open.is_some() => self.close(env)?,
            None => return Ok(None),
        }
        Ok(Some(Batch::default()))
    }
}
