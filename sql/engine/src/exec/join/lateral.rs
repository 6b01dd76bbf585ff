//! Runs the right side again for each left row.

use std::sync::Arc;

use pgsub_planner::plan::{ColumnId, ColumnSet, Join};
use pgsub_types::{BATCH_ROWS, Batch, Result};

use super::{LeftRows, Matcher};
use crate::exec::compile::{Compiler, Source};
use crate::exec::env::Env;
use crate::exec::expr::Input;
use crate::exec::sieve::Sieve;
use crate::exec::spill::Gathered;
use crate::exec::stream::{ALL, Operator, Reader, Stream, Stride};

struct Lateral {
    left: Source,
    right: Source,
    matcher: Matcher,
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    join: &Join,
    left: Source,
    needed: &ColumnSet,
    read: &ColumnSet,
) -> Result<Source> {
    let right = compiler.rerun(|compiler| compiler.plan(&join.right, read))?;
    let conditions = join.keys.iter().map(|key| &key.equality).chain(&join.conditions);
    let (matcher, layout) =
        Matcher::new(compiler, join.kind, conditions, [left.layout.clone(), right.layout.clone()], needed)?;
    Ok(Source::new(Lateral { left, right, matcher }, layout))
}

impl Operator for Lateral {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(Looping::start(self.left.open(env)?, self))
    }
}

struct Looping {
    join: Arc<Lateral>,
    input: Reader,
    stride: Stride,
    left: LeftRows,
    /// For the first left row that is not settled.
    right: Option<Reader>,
}

impl Looping {
    fn start(input: Reader, join: Arc<Lateral>) -> Reader {
        Reader::new(Looping { join, input, stride: Stride::default(), left: LeftRows::default(), right: None })
    }
}

impl Stream for Looping {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let (Lateral { left, right, matcher }, wanted) = (&*self.join, self.stride.next(wanted));
        if self.left.is_done() {
            let Some(batch) = self.input.next(env, wanted)? else { return Ok(None) };
            self.left = matcher.start(batch);
        }
        let (input, mut row) = (Input::Batch(&left.layout, &self.left.batch), self.left.settled);
        let needs_one = matcher.stops_at_first_match() && matcher.conditions.is_empty();
        let (mut found, mut owners) = (Gathered::default(), Vec::new());
        while row < input.rows() && found.rows < wanted.min(BATCH_ROWS) && !found.is_full() {
            let pull = |env: Env<'_>| {
                let reader = match &mut self.right {
                    Some(reader) => reader,
                    none => none.insert(right.open(env)?),
                };
                reader.next(
                    env,
                    if needs_one {
                        1
                    } else if wanted == ALL {
                        ALL
                    } else {
                        wanted - found.rows
                    },
                )
            };
            let batch =
                if matcher.has_no_need_of_more(&self.left, row) { None } else { env.with_row(&input, row, pull)? };
            batch.iter().for_each(|batch| found.push(batch));
            owners.resize(found.rows, row as u32);
            if batch.is_none() || needs_one {
                (self.right, row) = (None, row + 1);
            }
        }
        matcher.join_owned(&mut self.left, &found.take(), owners, row, env).map(Some)
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        if self.join.left.layout.contains(&column) {
            self.input.sieve(column, sieve);
        }
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self.input.fork(env)?.map(|input| Looping::start(input, self.join.clone())))
    }
}
