//! GROUP BY and aggregates. Each thread fills a hash table of its own, and they are merged at the end.
//!
//! A table that has outgrown its memory takes no new groups. Their rows are dealt out to files by key, and each part
//! is then grouped in the same way.

mod call;
mod sorted;
mod table;

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_planner::plan::{self, ColumnId, ColumnSet, Plan};
use pgsub_types::{Batch, Result, Value};

use self::call::AggregateCall;
use self::table::GroupTable;
use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, evaluate_all};
use super::sieve::sieved;
use super::spill::read_back;
use super::stream::{Operator, Part, Reader, chain, shared_chain};
use super::{is_parallel_safe, parallel};

struct Aggregate {
    input: Source,
    keys: Vec<Scalar>,
    /// Of the rows that are grouped: the input's columns, then the keys.
    layout: Vec<ColumnId>,
    sets: Vec<GroupingSet>,
    sorted_keys: Vec<usize>,
    calls: Vec<AggregateCall>,
    may_fork: bool,
}

struct GroupingSet {
    /// Positions among the keys.
    keys: Vec<usize>,
    /// So many of the first keys tell its groups apart.
    identifying: usize,
    /// What the calls of `GROUPING` give.
    groupings: Vec<Value>,
}

pub(super) fn compile(compiler: &mut Compiler<'_>, plan: &Plan, aggregate: &plan::Aggregate) -> Result<Source> {
    let mut read = ColumnSet::default();
    plan.add_read(&mut read);
    let input = compiler.plan(&aggregate.input, &read)?;
    let key_ids = aggregate.keys.iter().map(|(id, _)| *id);
    let set = |keys: &Vec<usize>| {
        let mask = |args: &[usize]| args.iter().fold(0, |mask, key| mask << 1 | i64::from(!keys.contains(key)));
        let (mut ordered, dependent): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| !aggregate.dependent_keys.contains(key));
        let identifying = ordered.len();
        ordered.extend(dependent);
        GroupingSet {
            keys: ordered,
            identifying,
            groupings: aggregate.groupings.iter().map(|(_, args)| Value::Int(mask(args))).collect(),
        }
    };
    let sets = match &aggregate.sets {
        Some(sets) => sets.iter().map(set).collect(),
        None => vec![set(&(0..aggregate.keys.len()).collect())],
    };
    let calls: Vec<_> =
        aggregate.calls.iter().map(|call| AggregateCall::compile(compiler, call)).collect::<Result<_>>()?;
    let output = key_ids.clone().chain(aggregate.groupings.iter().map(|(id, _)| *id));
    let output: Vec<_> = output.chain(aggregate.calls.iter().map(|call| call.output)).collect();
    let operator = Aggregate {
        keys: compiler.scalars(aggregate.keys.iter().map(|(_, key)| key))?,
        layout: input.layout.iter().copied().chain(key_ids).collect(),
        may_fork: calls.iter().all(AggregateCall::is_mergeable) && is_parallel_safe(plan),
        sorted_keys: aggregate.sorted_keys.clone(),
        input,
        sets,
        calls,
    };
    Ok(Source::new(operator, output))
}

impl Aggregate {
    fn with_keys(&self, mut batch: Batch, env: Env<'_>) -> Result<Batch> {
        let keys = evaluate_all(&self.keys, &Input::Batch(&self.input.layout, &batch), env)?;
        batch.columns.extend(keys);
        Ok(batch)
    }
}

impl Operator for Aggregate {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(sieved(move |env, sieves| {
            let of_input = |(id, sieve)| {
                let key = self.layout[self.input.layout.len()..].iter().position(|key| *key == id)?;
                Some((self.keys[key].expr().as_column().filter(|_| self.sets.len() == 1)?, sieve))
            };
            let input = self.input.open_sieved(env, &sieves.into_iter().filter_map(of_input).collect())?;
            if !self.sorted_keys.is_empty() {
                return Ok(sorted::start(self, input));
            }
            let sets = self.sets.len();
            let start =
                |threads| (0..sets).map(|set| GroupTable::new(&self, set, 0, threads * sets, env)).collect::<Vec<_>>();
            let mut parts = parallel::drain(input, env, self.may_fork, start, |tables, batch| {
                let batch = self.with_keys(batch, env)?;
                tables.iter_mut().try_for_each(|table| table.add(&batch, env))
            })?;
            let mut tables = parts.swap_remove(0);
            for part in parts {
                tables.iter_mut().zip(part).try_for_each(|(table, other)| table.merge(other, env))?;
            }
            if sets == 1 {
                return results(tables.swap_remove(0), env);
            }
            let mut tables = tables.into_iter();
            Ok(chain(move |env| tables.next().map(|table| results(table, env)).transpose()))
        }))
    }
}

/// The table's groups, and those that it had no room for.
fn results(mut table: GroupTable, env: Env<'_>) -> Result<Reader> {
    let Some((spilled, may_be_known)) = table.take_spilled(env)? else { return table.finish(env) };
    let (start_next, mut parts) = (table.successor(), Vec::<Part>::new());
    let first = if may_be_known {
        Some(Arc::new(Mutex::new(table)))
    } else {
        parts.push(Box::new(|env| table.finish(env)));
        None
    };
    for pieces in spilled {
        let (start_next, first) = (start_next.clone(), first.clone());
        parts.push(Box::new(move |env| {
            let mut table = start_next(env);
            read_back(pieces).for_each(env, |batch| match &first {
                Some(first) => {
                    let others = first.lock().add_to_known_groups(&batch, env)?;
                    table.add(&others, env)
                }
                None => table.add(&batch, env),
            })?;
            // The last part to end gives the first table's groups too.
            let mut tables = first.and_then(Arc::into_inner).map(Mutex::into_inner).into_iter().chain([table]);
            Ok(chain(move |env| tables.next().map(|table| results(table, env)).transpose()))
        }));
    }
    Ok(shared_chain(parts))
}
