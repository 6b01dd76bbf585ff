//! The groups of one grouping set, as far as they fit in memory.

use std::borrow::Cow;
use std::sync::Arc;

use pgsub_functions::Groups;
use pgsub_types::{BATCH_ROWS, Batch, Result, Value};

use super::Aggregate;
use super::call::States;
use crate::exec::env::Env;
use crate::exec::expr::{Input, constant, rows_where};
use crate::exec::key_table::{ABSENT, KeyTable, first_rows};
use crate::exec::memory::Reservation;
use crate::exec::spill::{Gathered, Partitioner, Partitions};
use crate::exec::stream::{Reader, Stream};

pub(super) struct GroupTable {
    aggregate: Arc<Aggregate>,
    set: usize,
    /// How often its rows have been spilled before.
    depth: u64,
    numbers: KeyTable,
    /// Of each group, as its first row had them.
    keys: Gathered,
    states: Vec<States>,
    memory: Reservation,
    /// Set once it is full.
    overflow: Option<Partitioner>,
    /// What overflowed from the tables that were merged into it. It may have some of those groups.
    inherited: Option<Box<Partitions>>,
}

impl GroupTable {
    /// `sharers` share the memory.
    pub fn new(aggregate: &Arc<Aggregate>, set: usize, depth: u64, sharers: usize, env: Env<'_>) -> GroupTable {
        let (keys, identifying) = (&aggregate.sets[set].keys, aggregate.sets[set].identifying);
        let mut table = GroupTable {
            aggregate: aggregate.clone(),
            set,
            depth,
            numbers: KeyTable::new(keys[..identifying].iter().map(|&key| aggregate.keys[key].ty().clone()).collect()),
            keys: Gathered::new(keys.len()),
            states: aggregate.calls.iter().map(|call| call.start(!keys.is_empty(), sharers * 2, env.context)).collect(),
            memory: Reservation::new(env.context, sharers),
            overflow: None,
            inherited: None,
        };
        if keys.is_empty() {
            table.number_rows(&Batch::new(Vec::new(), 1));
        }
        table
    }

    /// Starts tables for what this one spilled.
    pub fn successor(&self) -> impl Fn(Env<'_>) -> GroupTable + Clone + use<> {
        let (aggregate, set, depth) = (self.aggregate.clone(), self.set, self.depth);
        move |env| GroupTable::new(&aggregate, set, depth + 1, 1, env)
    }

    /// Each row's group, which is made if it is new.
    fn number_rows(&mut self, keys: &Batch) -> Vec<u32> {
        let known = self.numbers.len();
        let numbers = self.numbers.add(&keys.columns[..self.numbers.types().len()], keys.rows);
        if self.numbers.len() > known {
            self.keys.push(&keys.take(&first_rows(&numbers, known)));
            self.states.iter_mut().for_each(|states| states.accumulator.resize(self.numbers.len()));
        }
        numbers
    }

    fn keys_of(&self, batch: &Batch) -> Batch {
        let first = self.aggregate.input.layout.len();
        let keys = self.aggregate.sets[self.set].keys.iter().map(|key| batch.columns[first + key].clone());
        Batch::new(keys.collect(), batch.rows)
    }

    /// The batch has the aggregate's layout.
    pub fn add(&mut self, batch: &Batch, env: Env<'_>) -> Result<()> {
        let aggregate = &*self.aggregate.clone();
        let (set, mut batch) = (&aggregate.sets[self.set], Cow::Borrowed(batch));
        // The direct arguments of WITHIN GROUP see the keys as the result has them.
        for key in (0..aggregate.keys.len()).filter(|key| !set.keys.contains(key)) {
            batch.to_mut().columns[aggregate.input.layout.len() + key] = constant(Value::Null, batch.rows);
        }
        let input = Input::Batch(&aggregate.layout, &batch);
        if set.keys.is_empty() {
            return self.update(Groups::One { group: 0, rows: batch.rows }, &input, env);
        }
        if let Some(mut overflow) = self.overflow.take() {
            let others = self.add_to_known_groups(&batch, env)?;
            overflow.push(&others, &self.keys_of(&others).columns, self.numbers.types(), env.context)?;
            self.overflow = Some(overflow);
            return Ok(());
        }
        let numbers = self.number_rows(&self.keys_of(&batch));
        self.update(Groups::Each(&numbers), &input, env)?;
        let states: usize = self.states.iter().map(|states| states.accumulator.memory_bytes()).sum();
        if !self.memory.resize(self.numbers.memory_bytes() + self.keys.memory_bytes() + states) {
            self.overflow = Some(Partitioner::new(self.depth));
        }
        Ok(())
    }

    /// Gives back the rows of other groups.
    pub fn add_to_known_groups(&mut self, batch: &Batch, env: Env<'_>) -> Result<Batch> {
        let identifying = self.numbers.types().len();
        let mut numbers = self.numbers.find(&self.keys_of(batch).columns[..identifying], batch.rows, true);
        let [new, known] =
            [true, false].map(|is_new| rows_where(numbers.iter().map(|&number| (number == ABSENT) == is_new)));
        numbers.retain(|&number| number != ABSENT);
        let aggregate = self.aggregate.clone();
        self.update(Groups::Each(&numbers), &Input::Selected(&Input::Batch(&aggregate.layout, batch), &known), env)?;
        Ok(batch.take(&new))
    }

    fn update(&mut self, groups: Groups<'_>, input: &Input<'_>, env: Env<'_>) -> Result<()> {
        self.aggregate
            .calls
            .iter()
            .zip(&mut self.states)
            .try_for_each(|(call, states)| call.add(states, groups, input, env))
    }

    pub fn merge(&mut self, mut other: GroupTable, env: Env<'_>) -> Result<()> {
        drop(other.numbers);
        let numbers = self.number_rows(&other.keys.take());
        for ((call, states), other) in self.aggregate.calls.iter().zip(&mut self.states).zip(other.states) {
            states.accumulator.merge(&call.site(env.context), other.accumulator, &numbers)?;
        }
        let mut overflows = self.overflow.take().into_iter().chain(other.overflow);
        overflows.try_for_each(|overflow| overflow.finish_into(self.inherited.get_or_insert_default(), env.context))
    }

    /// The rows that it had no room for, if there are any, and whether some may be of groups that it has.
    pub fn take_spilled(&mut self, env: Env<'_>) -> Result<Option<(Partitions, bool)>> {
        let mut spilled = self.inherited.take().map(|inherited| (*inherited, true));
        if let Some(overflow) = self.overflow.take() {
            overflow.finish_into(&mut spilled.get_or_insert_default().0, env.context)?;
        }
        Ok(spilled)
    }

    pub fn finish(mut self, env: Env<'_>) -> Result<Reader> {
        self.aggregate.calls.iter().zip(&mut self.states).try_for_each(|(call, states)| call.settle(states, env))?;
        self.numbers = KeyTable::new(Vec::new());
        Ok(Reader::new(Results { keys: self.keys.take(), table: self, given: 0 }))
    }
}

struct Results {
    table: GroupTable,
    keys: Batch,
    given: usize,
}

impl Stream for Results {
    fn next(&mut self, env: Env<'_>, _: usize) -> Result<Option<Batch>> {
        let groups = self.given..self.keys.rows.min(self.given + BATCH_ROWS);
        let (aggregate, rows) = (&*self.table.aggregate, groups.len());
        if rows == 0 {
            return Ok(None);
        }
        self.given = groups.end;
        let set = &aggregate.sets[self.table.set];
        let key = |key| match set.keys.iter().position(|it| *it == key) {
            Some(position) => Arc::new(self.keys.columns[position].slice(groups.clone())),
            None => constant(Value::Null, rows),
        };
        let mut columns: Vec<_> = (0..aggregate.keys.len()).map(key).collect();
        columns.extend(set.groupings.iter().map(|mask| constant(mask.clone(), rows)));
        for (call, states) in aggregate.calls.iter().zip(&self.table.states) {
            columns.push(Arc::new(states.accumulator.finish(&call.site(env.context), groups.clone())?));
        }
        Ok(Some(Batch::new(columns, rows)))
    }
}
