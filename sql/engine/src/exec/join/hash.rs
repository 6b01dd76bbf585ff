//! Hashes the right side once, and looks the left rows up in it. With no keys, every pair is a candidate.
//!
//! If the right side outgrows its memory, both sides are dealt out to files by key and joined part by part.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pgsub_planner::plan::{ColumnSet, Join, JoinKind};
use pgsub_types::{BATCH_ROWS, Batch, Result};

use super::table::{Built, JoinTable, Keying, build};
use super::{LeftRows, Matcher, Pairs};
use crate::exec::compile::{Compiler, Source};
use crate::exec::env::{Env, Memo};
use crate::exec::expr::{rows_where, types_of};
use crate::exec::key_table::ABSENT;
use crate::exec::sieve::{Sieves, sieved};
use crate::exec::spill::{Partitioner, Partitions, read_back};
use crate::exec::stream::{Operator, Part, Reader, Stream, Stride, shared_chain};
use crate::exec::{is_parallel_safe, needs_one_thread, parallel};

struct HashJoin {
    sides: [Source; 2],
    keyings: [Keying; 2],
    matcher: Matcher,
    may_fork_right: bool,
    may_fork_left: bool,
    /// Keeps the table from one run to the next.
    memo: Option<Memo>,
}

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    join: &Join,
    left: Source,
    needed: &ColumnSet,
    read: &ColumnSet,
) -> Result<Source> {
    let right = compiler.plan(&join.right, read)?;
    let mut keying = |side: &Source, keys: Vec<_>| -> Result<_> {
        let keys = compiler.scalars(keys)?;
        Ok(Keying { layout: side.layout.clone(), types: types_of(&keys), keys })
    };
    let keyings = [
        keying(&left, join.keys.iter().map(|key| &key.left).collect())?,
        keying(&right, join.keys.iter().map(|key| &key.right).collect())?,
    ];
    let memo = (compiler.is_rerun && !join.right.is_volatile()).then(|| {
        let mut outer = join.right.outer_columns();
        join.keys.iter().for_each(|key| key.right.add_columns(&mut outer));
        outer.remove_all(&join.right.produced());
        Memo::new(&join.right, outer.iter())
    });
    let (matcher, layout) =
        Matcher::new(compiler, join.kind, &join.conditions, [left.layout.clone(), right.layout.clone()], needed)?;
    let are_keys_safe =
        !join.keys.iter().any(|key| key.equality.has_subquery() || key.equality.any(&mut needs_one_thread));
    Ok(Source::new(
        HashJoin {
            sides: [left, right],
            keyings,
            matcher,
            may_fork_right: is_parallel_safe(&join.right) && are_keys_safe,
            may_fork_left: is_parallel_safe(&join.left) && are_keys_safe,
            memo,
        },
        layout,
    ))
}

impl Operator for HashJoin {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(sieved(move |env, mut sieves| {
            let right = |sieves: &Sieves| {
                build(self.sides[1].open_sieved(env, sieves)?, &self.keyings[1], 0, self.may_fork_right, env)
            };
            let built = match &self.memo {
                Some(memo) => memo.get(env, || right(&Vec::new()))?,
                None => Arc::new(right(&sieves)?),
            };
            if let (Built::InMemory(table), false) = (&*built, self.keeps_unmatched_left()) {
                let keys = self.keyings[0].keys.iter().zip(&table.sieves);
                sieves.splice(0..0, keys.filter_map(|(key, sieve)| Some((key.expr().as_column()?, sieve.clone()))));
            }
            self.join(self.sides[0].open_sieved(env, &sieves)?, built, 0, env)
        }))
    }
}

impl HashJoin {
    fn keeps_unmatched_left(&self) -> bool {
        matches!(self.matcher.kind, JoinKind::Left | JoinKind::Full | JoinKind::Anti)
    }

    fn join(self: &Arc<Self>, left: Reader, built: Arc<Built>, depth: u64, env: Env<'_>) -> Result<Reader> {
        let kind = self.matcher.kind;
        let table = match &*built {
            Built::InMemory(table) => table,
            Built::Spilled(right) => return self.join_by_parts(left, right.clone(), depth, env),
        };
        if table.rows.rows == 0 && !self.keeps_unmatched_left() {
            return Ok(Reader::empty());
        }
        let marks_right = matches!(kind, JoinKind::Right | JoinKind::Full | JoinKind::RightSemi | JoinKind::RightAnti);
        let matched = (0..if marks_right { table.rows.rows } else { 0 }).map(|_| AtomicBool::new(false)).collect();
        Ok(Probing::start(left, Arc::new(Shared { join: self.clone(), built, matched, probers: AtomicUsize::new(0) })))
    }

    fn join_by_parts(self: &Arc<Self>, left: Reader, right: Partitions, depth: u64, env: Env<'_>) -> Result<Reader> {
        let deal = |partitioner: &mut Partitioner, batch: Batch| self.keyings[0].deal(&batch, partitioner, env);
        let mut left_parts = Partitions::default();
        for partitioner in
            parallel::drain(left, env, self.may_fork_left && depth == 0, |_| Partitioner::new(depth), deal)?
        {
            partitioner.finish_into(&mut left_parts, env.context)?;
        }
        let part = |(left, right)| -> Part {
            let join = self.clone();
            Box::new(move |env| {
                let built = build(read_back(right), &join.keyings[1], depth + 1, false, env)?;
                join.join(read_back(left), Arc::new(built), depth + 1, env)
            })
        };
        Ok(shared_chain(left_parts.into_iter().zip(right).map(part).collect()))
    }
}

struct Shared {
    join: Arc<HashJoin>,
    built: Arc<Built>,
    /// For each right row, if the kind of join depends on it.
    matched: Vec<AtomicBool>,
    /// The last to finish gives the rows that depend on `matched`.
    probers: AtomicUsize,
}

impl Shared {
    fn table(&self) -> &JoinTable {
        match &*self.built {
            Built::InMemory(table) => table,
            Built::Spilled(_) => unreachable!("only a table in memory is probed"),
        }
    }

    fn right_rows(self: Arc<Self>) -> Reader {
        let wanted = self.join.matcher.kind == JoinKind::RightSemi;
        Reader::of_batches((0..self.matched.len()).step_by(BATCH_ROWS).map(move |start| {
            let marks = self.matched[start..].iter().take(BATCH_ROWS);
            let mut rows = rows_where(marks.map(|mark| mark.load(Ordering::Relaxed) == wanted));
            rows.iter_mut().for_each(|row| *row += start as u32);
            Ok(self.join.matcher.emit_right(&self.table().rows, &rows))
        }))
    }
}

struct Probing {
    shared: Arc<Shared>,
    input: Reader,
    /// The input has ended, and has been replaced by what comes after it.
    is_finishing: bool,
    stride: Stride,
    left: LeftRows,
    /// The numbers of the left rows' keys.
    numbers: Vec<u32>,
    /// How many candidates the first unsettled row has had.
    tried: usize,
}

impl Probing {
    fn start(input: Reader, shared: Arc<Shared>) -> Reader {
        shared.probers.fetch_add(1, Ordering::Relaxed);
        let (stride, left, numbers) = Default::default();
        Reader::new(Probing { shared, input, is_finishing: false, stride, left, numbers, tried: 0 })
    }

    /// The next candidates, and how many left rows have then had all of theirs.
    fn candidates(&mut self, room: usize) -> (Pairs, usize) {
        let (Shared { join, matched, .. }, numbers) = (&*self.shared, &self.numbers);
        let Some((starts, list)) = &self.shared.table().duplicates else {
            let left = rows_where(numbers.iter().map(|&number| number != ABSENT));
            return (Pairs { right: left.iter().map(|&row| numbers[row as usize]).collect(), left }, numbers.len());
        };
        let matcher = &join.matcher;
        let (is_certain, only_marks) = (matcher.conditions.is_empty(), !matcher.kind.produces_left());
        let mut pairs = Pairs::default();
        for (row, &number) in
            numbers.iter().enumerate().skip(self.left.settled).filter(|(_, number)| **number != ABSENT)
        {
            let mut rows = &list[starts[number as usize] as usize + self.tried..starts[number as usize + 1] as usize];
            if self.tried > 0 && matcher.has_no_need_of_more(&self.left, row)
                || is_certain
                    && only_marks
                    && rows.last().is_some_and(|&last| matched[last as usize].load(Ordering::Relaxed))
            {
                rows = &[];
            } else if is_certain && matcher.stops_at_first_match() {
                rows = &rows[..1];
            }
            let taken = rows.len().min(room - pairs.left.len());
            pairs.right.extend_from_slice(&rows[..taken]);
            pairs.left.resize(pairs.right.len(), row as u32);
            if taken < rows.len() {
                self.tried += taken;
                return (pairs, row);
            }
            self.tried = 0;
        }
        (pairs, numbers.len())
    }
}

impl Stream for Probing {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let (shared, wanted) = (&*self.shared.clone(), self.stride.next(wanted));
        let (matcher, table) = (&shared.join.matcher, shared.table());
        if self.left.is_done() {
            let batch = match self.input.next(env, wanted)? {
                Some(batch) if !self.is_finishing => batch,
                None if !self.is_finishing && shared.probers.fetch_sub(1, Ordering::AcqRel) == 1 => {
                    (self.input, self.is_finishing) = (self.shared.clone().right_rows(), true);
                    return Ok(Some(Batch::default()));
                }
                last => return Ok(last),
            };
            self.numbers = table.keys.find(&shared.join.keyings[0].of(&batch, env)?, batch.rows, false);
            self.left = matcher.start(batch);
        }
        let (mut pairs, done) = self.candidates(wanted.min(BATCH_ROWS));
        matcher.test(&mut self.left, &table.rows, &mut pairs, env)?;
        if !shared.matched.is_empty() {
            pairs.right.iter().for_each(|&row| shared.matched[row as usize].store(true, Ordering::Relaxed));
        }
        Ok(Some(matcher.emit(&mut self.left, &table.rows, pairs, done)))
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self.input.fork(env)?.map(|input| Probing::start(input, self.shared.clone())))
    }
}
