//! The right side of a hash join: in memory and ordered by key, or else dealt out to files.

use std::sync::Arc;

use pgsub_types::{Batch, Result, Type, Vector};

use crate::exec::env::Env;
use crate::exec::expr::{Input, Scalar, evaluate_all};
use crate::exec::key_table::KeyTable;
use crate::exec::memory::{Reservation, check_unspilled};
use crate::exec::parallel;
use crate::exec::sieve::Sieve;
use crate::exec::spill::{Gathered, Partitioner, Partitions};
use crate::exec::stream::Reader;

/// What the table takes for each row and key, beside their values.
const ENTRY_BYTES: usize = 20;
/// Rows that still do not fit after so many dealings have few distinct keys, which no hash can part.
const DEPTH_MAX: u64 = 4;

pub(super) enum Built {
    InMemory(JoinTable),
    Spilled(Partitions),
}

pub(super) struct JoinTable {
    pub rows: Batch,
    pub keys: KeyTable,
    /// One for each part of the key.
    pub sieves: Vec<Arc<Sieve>>,
    /// Unless each key has one row, which then has its number: where each key's rows start in the list, and the list.
    pub duplicates: Option<(Vec<u32>, Vec<u32>)>,
    _memory: Vec<Reservation>,
}

/// How one side's rows are keyed.
pub(super) struct Keying {
    pub layout: Arc<[pgsub_planner::plan::ColumnId]>,
    pub keys: Vec<Scalar>,
    pub types: Vec<Type>,
}

impl Keying {
    pub fn of(&self, batch: &Batch, env: Env<'_>) -> Result<Vec<Arc<Vector>>> {
        evaluate_all(&self.keys, &Input::Batch(&self.layout, batch), env)
    }

    pub fn deal(&self, batch: &Batch, partitioner: &mut Partitioner, env: Env<'_>) -> Result<()> {
        partitioner.push(batch, &self.of(batch, env)?, &self.types, env.context)
    }
}

/// What one thread has read.
struct Part {
    rows: Gathered,
    memory: Reservation,
    overflow: Option<Partitioner>,
}

impl Part {
    fn spill(&mut self, keying: &Keying, depth: u64, env: Env<'_>) -> Result<&mut Partitioner> {
        let (partitioner, rows) = (self.overflow.get_or_insert_with(|| Partitioner::new(depth)), self.rows.take());
        for start in (0..rows.rows).step_by(pgsub_types::BATCH_ROWS) {
            keying.deal(&rows.slice(start..rows.rows.min(start + pgsub_types::BATCH_ROWS)), partitioner, env)?;
        }
        self.memory.resize(0);
        Ok(partitioner)
    }
}

pub(super) fn build(input: Reader, keying: &Keying, depth: u64, may_fork: bool, env: Env<'_>) -> Result<Built> {
    let may_spill = !keying.keys.is_empty() && depth < DEPTH_MAX;
    let start = |threads| Part {
        rows: Gathered::new(keying.layout.len()),
        memory: Reservation::new(env.context, threads),
        overflow: None,
    };
    let mut parts = parallel::drain(input, env, may_fork, start, |part, batch| {
        if let Some(overflow) = &mut part.overflow {
            return keying.deal(&batch, overflow, env);
        }
        part.rows.push(&batch);
        if !part.memory.resize(part.rows.memory_bytes() + part.rows.rows * ENTRY_BYTES * keying.keys.len()) && may_spill
        {
            part.spill(keying, depth, env)?;
        }
        check_unspilled("The rows of a join that no equality tells apart", part.rows.memory_bytes(), env.context)
    })?;
    if parts.iter().any(|part| part.overflow.is_some()) {
        let mut partitions = Partitions::default();
        for mut part in parts {
            std::mem::replace(part.spill(keying, depth, env)?, Partitioner::new(depth))
                .finish_into(&mut partitions, env.context)?;
        }
        return Ok(Built::Spilled(partitions));
    }
    let mut rows = std::mem::take(&mut parts[0].rows);
    parts[1..].iter_mut().for_each(|part| rows.push(&part.rows.take()));
    let (rows, mut keys) = (rows.take(), KeyTable::new(keying.types.clone()));
    let values = keying.of(&rows, env)?;
    let numbers = keys.add(&values, rows.rows);
    let duplicates = (keys.len() < rows.rows).then(|| list_by_key(&numbers, keys.len()));
    Ok(Built::InMemory(JoinTable {
        rows,
        keys,
        sieves: keying.types.iter().cloned().zip(values).map(|(ty, keys)| Sieve::new(ty, keys)).collect(),
        duplicates,
        _memory: parts.into_iter().map(|part| part.memory).collect(),
    }))
}

/// A counting sort of the rows by their keys' numbers.
fn list_by_key(numbers: &[u32], keys: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut list) = (vec![0; keys + 1], vec![0; numbers.len()]);
    numbers.iter().for_each(|&number| starts[number as usize] += 1);
    (1..=keys).for_each(|key| starts[key] += starts[key - 1]);
    for (row, &number) in numbers.iter().enumerate().rev() {
        starts[number as usize] -= 1;
        list[starts[number as usize] as usize] = row as u32;
    }
    (starts, list)
}
