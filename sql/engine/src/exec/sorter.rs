//! A stable sort by encoded keys, which spills sorted runs and merges them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use pgsub_types::key::{KeyColumn, Keys};
use pgsub_types::{BATCH_ROWS, Batch, Data, Datum, Result, Value, Vector};
use rayon::prelude::*;

use super::expr::rows_where;
use super::memory::Reservation;
use super::spill::{Gathered, Piece, SpillFile};
use super::stream::{ALL, Reader};
use crate::Context;

/// What sorting takes for each row, beside the row and its key.
const ENTRY_BYTES: usize = 20;
/// A merge holds one piece of each run.
const PIECE_BYTES: usize = 64 << 10;

pub(super) struct Sorter {
    rows: Gathered,
    keys: Keys,
    /// Only so many of the first rows are wanted.
    limit: usize,
    /// Rows beyond this key cannot be among them.
    cutoff: Option<Vec<u8>>,
    memory: Reservation,
    file: SpillFile,
    runs: Vec<Vec<Piece>>,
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
        if self.memory.resize(self.rows.memory_bytes() + self.keys.memory_bytes() + self.rows.rows * ENTRY_BYTES) {
            return Ok(());
        }
        let piece_rows = PIECE_BYTES * self.rows.rows / (self.rows.memory_bytes() + self.keys.memory_bytes());
        let pieces = self.sorted(piece_rows.max(1), true).map(|batch| self.file.write(&batch?, context));
        self.runs.push(pieces.collect::<Result<_>>()?);
        self.memory.resize(0);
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
    fn sorted(&mut self, batch_rows: usize, with_keys: bool) -> Run {
        let (order, rows, keys) = (order(&self.keys, self.limit), self.rows.take(), std::mem::take(&mut self.keys));
        let keys = with_keys.then_some(keys);
        Box::new((0..order.len()).step_by(batch_rows).map(move |start| {
            let order = &order[start..order.len().min(start + batch_rows)];
            let mut batch = rows.take(order);
            batch.columns.extend(
                keys.as_ref()
                    .map(|keys| Arc::new(order.iter().map(|&row| Datum::Bytes(keys.get(row as usize))).collect())),
            );
            Ok(batch)
        }))
    }

    /// The rows of all the sorters, in order. With `with_keys` their keys are a last column.
    pub fn finish(mut sorters: Vec<Sorter>, with_keys: bool) -> Result<Reader> {
        let is_one_run = sorters.len() == 1 && sorters[0].runs.is_empty();
        let (mut runs, mut memory) = (Vec::<Run>::new(), Vec::new());
        let in_memory = |sorter: &mut Sorter| sorter.sorted(BATCH_ROWS, with_keys || !is_one_run);
        let last_runs: Vec<_> = match &mut sorters[..] {
            [only] => vec![in_memory(only)],
            several => several.par_iter_mut().map(in_memory).collect(),
        };
        for (sorter, last) in sorters.into_iter().zip(last_runs) {
            runs.extend(
                sorter.runs.into_iter().map(|pieces| Box::new(pieces.into_iter().map(|piece| piece.read())) as Run),
            );
            runs.push(last);
            memory.push(sorter.memory);
        }
        let sorted = if is_one_run { runs.remove(0) } else { Box::new(Merge::new(runs, with_keys)?) };
        Ok(Reader::of_batches(sorted.inspect(move |_| _ = &memory)))
    }
}

/// The rows whose first column does not put them beyond the key.
fn within(cutoff: &[u8], first: &KeyColumn<'_>) -> Vec<u32> {
    let is_within = |datum: Datum<'_>| {
        let mut key = Vec::new();
        pgsub_types::key::encode_sort(first.ty, first.collation, datum, first.order, &mut key);
        *key <= *cutoff
    };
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
    fn new(runs: Vec<Run>, with_keys: bool) -> Result<Merge> {
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.into_iter().enumerate() {
            let mut head =
                Head { run, number, rows: Batch::default(), keys: super::expr::constant(Value::Null, 0), row: 0 };
            if head.load(with_keys)? {
                heads.push(Reverse(Box::new(head)));
            }
        }
        Ok(Merge { heads, with_keys })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut out = Gathered::default();
        while (out.rows % 16 != 0 || !out.is_full())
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
