//! A stable sort by encoded keys, which spills sorted runs and merges them.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use pgsub_types::key::{KeyColumn, Keys};
use pgsub_types::{BATCH_ROWS, Batch, Data, Datum, Result, Value, Vector};
use rayon::prelude::*;

use super::expr::rows_where;
use super::memory::Reservation;
use super::spill::{BATCH_BYTES, Gathered, PIECE_BYTES, Piece, SpillFile};
use super::stream::{ALL, Reader};
use crate::Context;

/// What sorting takes for each row, beside the row and its key.
const ENTRY_BYTES: usize = 20;
/// However little memory there is, so many runs are merged at once.
const MERGED_RUNS_MIN: usize = 8;

pub(super) struct Sorter {
    rows: Gathered,
    keys: Keys,
    /// Only so many of the first rows are wanted.
    limit: usize,
    /// Rows beyond this key cannot be among them.
    cutoff: Option<Vec<u8>>,
    memory: Reservation,
    file: SpillFile,
    runs: Vec<SpilledRun>,
}

struct SpilledRun {
    pieces: Vec<Piece>,
    /// How often its rows have been through a merge.
    merges: u32,
    /// What reading it takes.
    widest_piece_bytes: usize,
}

impl SpilledRun {
    fn write(
        rows: impl Iterator<Item = Result<Batch>>,
        merges: u32,
        file: &mut SpillFile,
        context: &Context,
    ) -> Result<SpilledRun> {
        let write = |batch: Result<Batch>| context.interrupt().check().and_then(|()| file.write(&batch?, context));
        let pieces: Vec<_> = rows.map(write).collect::<Result<_>>()?;
        Ok(SpilledRun { widest_piece_bytes: pieces.iter().map(Piece::bytes).max().unwrap_or(0), pieces, merges })
    }

    fn read(self) -> Run {
        Box::new(self.pieces.into_iter().map(|piece| piece.read()))
    }
}

type Run = Box<dyn Iterator<Item = Result<Batch>> + Send>;

impl Sorter {
    /// For one of so many threads that share the memory.
    pub fn new(context: &Context, threads: usize) -> Sorter {
        let (memory, file) = (Reservation::new(context, threads), SpillFile::default());
        Sorter {
            rows: Gathered::default(),
            keys: Keys::default(),
            limit: ALL,
            cutoff: None,
            memory,
            file,
            runs: Vec::new(),
        }
    }

    pub fn limited_to(self, limit: usize) -> Sorter {
        Sorter { limit, ..self }
    }

    pub fn push(&mut self, batch: &Batch, keys: &[KeyColumn<'_>], context: &Context) -> Result<()> {
        match self.cutoff.as_deref().zip(keys.first()).map(|(cutoff, first)| within(cutoff, first)) {
            Some(rows) if rows.is_empty() => return Ok(()),
            Some(rows) => {
                let values: Vec<_> = keys.iter().map(|key| key.vector.take(&rows)).collect();
                let keys: Vec<_> = keys.iter().zip(&values).map(|(key, vector)| KeyColumn { vector, ..*key }).collect();
                self.add(&batch.take(&rows), &keys);
            }
            None => self.add(batch, keys),
        }
        if self.rows.rows >= self.limit.saturating_mul(2).max(BATCH_ROWS / 2) {
            self.keep_first();
        }
        let bytes = self.rows.memory_bytes() + self.keys.memory_bytes() + self.rows.rows * ENTRY_BYTES;
        if self.memory.grow_to(bytes) { Ok(()) } else { self.spill(bytes, context) }
    }

    fn spill(&mut self, bytes: usize, context: &Context) -> Result<()> {
        let (order, piece_rows) = (order(&self.keys, self.limit), (PIECE_BYTES * self.rows.rows / bytes).max(1));
        let pieces =
            order.chunks(piece_rows).map(|rows| Ok(followed_by_keys(self.rows.copy_of(rows), &self.keys, rows)));
        self.runs.push(SpilledRun::write(pieces, 0, &mut self.file, context)?);
        // Buffers that grew anew for each run would leave the allocator holding several times their size.
        self.rows.clear();
        self.keys.clear();
        if !self.memory.resize(bytes.min(self.memory.limit_bytes())) {
            self.give_memory_back();
        }
        self.merge_like_runs(context)
    }

    fn give_memory_back(&mut self) {
        (self.rows, self.keys) = Default::default();
        self.memory.resize(0);
    }

    /// Makes one of the latest runs once they are as many as its memory can merge.
    fn merge_like_runs(&mut self, context: &Context) -> Result<()> {
        while let Some(like) = self.runs.chunk_by(|a, b| a.merges == b.merges).next_back()
            && like.len() >= MERGED_RUNS_MIN
            && like.iter().map(|run| run.widest_piece_bytes).sum::<usize>() >= self.memory.limit_bytes()
        {
            let (start, merges) = (self.runs.len() - like.len(), like[0].merges + 1);
            self.give_memory_back();
            let merge = Merge::new(self.runs.drain(start..).map(SpilledRun::read).collect(), true, PIECE_BYTES)?;
            // The file of the runs that are merged goes with them.
            self.file = SpillFile::default();
            self.runs.push(SpilledRun::write(merge, merges, &mut SpillFile::default(), context)?);
        }
        Ok(())
    }

    fn add(&mut self, batch: &Batch, keys: &[KeyColumn<'_>]) {
        self.rows.push(batch);
        self.keys.extend(keys, batch.rows);
    }

    fn keep_first(&mut self) {
        let (order, all) = (order(&self.keys, self.limit), std::mem::take(&mut self.keys));
        let kept = self.rows.take().take(&order);
        self.rows.push(&kept);
        order.iter().for_each(|&row| self.keys.push(all.get(row as usize)));
        self.cutoff = order.last().map(|&row| all.get(row as usize).to_vec());
    }

    /// Takes the rows in memory, in order, perhaps with their keys as a last column.
    fn sorted(&mut self, with_keys: bool) -> Run {
        let (order, rows, keys) = (order(&self.keys, self.limit), self.rows.take(), std::mem::take(&mut self.keys));
        let keys = with_keys.then_some(keys);
        Box::new((0..order.len()).step_by(BATCH_ROWS).map(move |start| {
            let order = &order[start..order.len().min(start + BATCH_ROWS)];
            Ok(keys.iter().fold(rows.take(order), |batch, keys| followed_by_keys(batch, keys, order)))
        }))
    }

    /// The rows of all the sorters, in order. With `with_keys` their keys are a last column.
    pub fn finish(mut sorters: Vec<Sorter>, with_keys: bool) -> Result<Reader> {
        let is_one_run = sorters.len() == 1 && sorters[0].runs.is_empty();
        let (mut runs, mut memory) = (Vec::<Run>::new(), Vec::new());
        let in_memory = |sorter: &mut Sorter| sorter.sorted(with_keys || !is_one_run);
        let last_runs: Vec<_> = match &mut sorters[..] {
            [only] => vec![in_memory(only)],
            several => several.par_iter_mut().map(in_memory).collect(),
        };
        for (sorter, last) in sorters.into_iter().zip(last_runs) {
            runs.extend(sorter.runs.into_iter().map(SpilledRun::read));
            runs.push(last);
            memory.push(sorter.memory);
        }
        let sorted = if is_one_run { runs.remove(0) } else { Box::new(Merge::new(runs, with_keys, BATCH_BYTES)?) };
        Ok(Reader::of_batches(sorted.inspect(move |_| _ = &memory)))
    }
}

fn followed_by_keys(mut batch: Batch, keys: &Keys, rows: &[u32]) -> Batch {
    batch.columns.push(Arc::new(rows.iter().map(|&row| Datum::Bytes(keys.get(row as usize))).collect()));
    batch
}

/// The rows whose first column does not put them beyond the key.
fn within(cutoff: &[u8], first: &KeyColumn<'_>) -> Vec<u32> {
    let is_within = |datum: Datum<'_>| {
        let mut key = Vec::new();
        pgsub_types::key::encode_sort(first.ty, first.collation, datum, first.order, &mut key);
        *key <= *cutoff
    };
    if !pgsub_types::key::follows(first.ty, first.collation) {
        // A collation compares ten times as fast as it makes keys, and what comes after a row that is beyond is too.
        let (mut beyond, after) = (None, if first.order.descending { Ordering::Less } else { Ordering::Greater });
        return rows_where(first.vector.iter().map(|datum| {
            let is_after = |(row, beyond)| pgsub_types::compare(first.ty, first.collation, row, beyond) == after;
            if datum.non_null().zip(beyond).is_some_and(is_after) {
                return false;
            }
            let is_within = is_within(datum);
            beyond = datum.non_null().filter(|_| !is_within).or(beyond);
            is_within
        }));
    }
    let words = match (first.vector.data(), first.vector.nulls()) {
        (Data::Int(words), None) if first.ty.kind() != pgsub_types::Kind::Lsn => Some((words, None)),
        (Data::Decimal { units, scale }, None) => Some((units, Some(*scale))),
        _ => None,
    };
    // Most batches have no such row, which their best one shows.
    let best = words.and_then(|(words, scale)| {
        let best = if first.order.descending { words.iter().max() } else { words.iter().min() }.copied()?;
        Some(scale.map_or(Value::Int(best), |scale| Value::Decimal { units: best, scale }))
    });
    if best.is_some_and(|best| !is_within(best.datum())) {
        return Vec::new();
    }
    let mut keys = Keys::default();
    keys.extend(std::slice::from_ref(first), first.vector.len());
    rows_where(keys.iter().map(|key| key <= cutoff))
}

/// A key's first bytes as a number. Keys whose heads differ compare as their heads do.
#[inline]
fn head(key: &[u8]) -> u128 {
    key.first_chunk().map_or_else(
        || key.iter().zip((0..16).rev()).fold(0, |head, (&byte, place)| head | u128::from(byte) << (8 * place)),
        |bytes| u128::from_be_bytes(*bytes),
    )
}

/// The first `limit` rows in the order of their keys.
fn order(keys: &Keys, limit: usize) -> Vec<u32> {
    /// Each pass orders by twelve more bytes, which with the row's number make one integer.
    const PASS_BYTES: usize = 12;
    let mut entries: Vec<u128> = (0..keys.len() as u128).collect();
    let mut unsorted = vec![(0..entries.len(), 0)];
    while let Some((range, skipped)) = unsorted.pop() {
        let (mut start, entries) = (range.start, &mut entries[range]);
        let rest = |entry: u128| &keys.get(entry as u32 as usize)[skipped..];
        entries.iter_mut().for_each(|entry| *entry = head(rest(*entry)) >> 32 << 32 | u128::from(*entry as u32));
        entries.sort_unstable();
        for ties in entries.chunk_by(|a, b| a >> 32 == b >> 32) {
            // No key is a prefix of another, so if one of these has ended they are all equal.
            if ties.len() > 1 && start < limit && rest(ties[0]).len() > PASS_BYTES {
                unsorted.push((start..start + ties.len(), skipped + PASS_BYTES));
            }
            start += ties.len();
        }
    }
    entries.into_iter().take(limit).map(|entry| entry as u32).collect()
}

/// Merges runs whose last column is the key. Of equal rows, an earlier run's come first.
struct Merge {
    heads: BinaryHeap<Reverse<Box<Head>>>,
    with_keys: bool,
    batch_bytes: usize,
}

struct Head {
    run: Run,
    number: usize,
    rows: Batch,
    keys: Arc<Vector>,
    row: usize,
}

impl Head {
    fn rank(&self) -> (&[u8], usize) {
        (self.keys.get(self.row).bytes(), self.number)
    }

    /// False at the end of the run.
    fn load(&mut self, with_keys: bool) -> Result<bool> {
        let Some(mut rows) = self.run.next().transpose()? else { return Ok(false) };
        let keys = if with_keys { rows.columns.last().cloned() } else { rows.columns.pop() };
        (self.keys, self.rows, self.row) = (keys.expect("a run has keys"), rows, 0);
        Ok(true)
    }
}

impl Ord for Head {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Head {}

impl Merge {
    fn new(runs: Vec<Run>, with_keys: bool, batch_bytes: usize) -> Result<Merge> {
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.into_iter().enumerate() {
            let mut head =
                Head { run, number, rows: Batch::default(), keys: super::expr::constant(Value::Null, 0), row: 0 };
            if head.load(with_keys)? {
                heads.push(Reverse(Box::new(head)));
            }
        }
        Ok(Merge { heads, with_keys, batch_bytes })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut out = Gathered::default();
        while (out.rows > 16 && out.rows % 16 != 0 || !out.has_reached(self.batch_bytes))
            && let Some(mut least) = self.heads.peek_mut()
        {
            let head = &mut least.0;
            out.push_row(&head.rows, head.row);
            head.row += 1;
            if head.row == head.rows.rows {
                let has_more = head.load(self.with_keys);
                if !matches!(has_more, Ok(true)) {
                    PeekMut::pop(least);
                }
                has_more?;
            }
        }
        Ok((out.rows > 0).then(|| out.take()))
    }
}

impl Iterator for Merge {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.next_batch().transpose()
    }
}

/// Tells where the runs of equal keys begin, in sorted batches that end with their keys.
#[derive(Default)]
pub(super) struct Boundaries(Option<Vec<u8>>);

impl Boundaries {
    /// Takes the keys off the batch, and says of each row whether its key differs from the one before.
    pub fn of(&mut self, batch: &mut Batch) -> Vec<bool> {
        let keys = batch.columns.pop().expect("the batch has keys");
        let mut before = self.0.as_deref();
        let starts = keys.iter().map(|key| before.replace(key.bytes()) != Some(key.bytes())).collect();
        self.0 = before.map(Vec::from);
        starts
    }
}
