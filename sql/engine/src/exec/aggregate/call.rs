//! One aggregate's arguments on their way to its states: filtered and, for DISTINCT or ORDER BY, sorted first.

use std::sync::Arc;

use pgsub_functions::{Accumulator, Aggregate, Call, Groups};
use pgsub_planner::plan::{self, Callee};
use pgsub_types::key::KeyColumn;
use pgsub_types::{Batch, Data, Error, Result, SortOrder, Type, Value, Vector};

use crate::Context;
use crate::exec::compile::Compiler;
use crate::exec::env::Env;
use crate::exec::expr::{Input, Scalar, constant, evaluate_all, rows_where, types_of};
use crate::exec::key_table::{ABSENT, KeyTable, first_rows};
use crate::exec::memory::Reservation;
use crate::exec::memory::check_unspilled;
use crate::exec::sort::Ordering;
use crate::exec::sorter::{Boundaries, Sorter};

pub(super) struct AggregateCall {
    callee: Callee,
    body: &'static Aggregate,
    args: Vec<Scalar>,
    arg_types: Vec<Type>,
    result_type: Type,
    filter: Option<Scalar>,
    ordering: Ordering,
    distinct: bool,
}

/// A call's states for the groups of one table.
pub(super) struct States {
    pub accumulator: Box<dyn Accumulator>,
    /// Rows that wait to be added in order: the arguments, then the group.
    sorter: Option<Sorter>,
    /// For a DISTINCT whose order does not matter.
    seen: Option<Seen>,
}

/// The arguments and groups that have been added. Once it has outgrown its memory, the others are sorted.
struct Seen {
    rows: KeyTable,
    memory: Reservation,
}

impl AggregateCall {
    pub fn compile(compiler: &mut Compiler<'_>, call: &plan::AggregateCall) -> Result<AggregateCall> {
        let args = compiler.scalars(&call.args)?;
        Ok(AggregateCall {
            callee: call.callee.clone(),
            body: call.callee.function.as_aggregate().ok_or_else(|| Error::internal("a function is no aggregate"))?,
            arg_types: types_of(&args),
            args,
            result_type: compiler.columns[call.output].ty.clone(),
            filter: compiler.scalars(&call.filter)?.pop(),
            ordering: Ordering::compile(compiler, &call.order)?,
            distinct: call.distinct,
        })
    }

    fn sorts(&self) -> bool {
        self.distinct || !self.ordering.values.is_empty()
    }

    pub fn is_mergeable(&self) -> bool {
        self.body.mergeable && !self.sorts()
    }

    pub fn site<'a>(&'a self, context: &'a Context) -> Call<'a> {
        Call { context, arg_types: &self.arg_types, result_type: &self.result_type, collation: &self.callee.collation }
    }

    /// `sharers` share the memory for sorting.
    pub fn start(&self, is_grouped: bool, sharers: usize, context: &Context) -> States {
        let accumulator = self.body.start(&self.ordering.orders());
        let seen = (self.distinct && self.body.mergeable && self.ordering.values.is_empty()).then(|| {
            let group = is_grouped.then_some(Type::INT8);
            let rows = KeyTable::new(self.arg_types.iter().cloned().chain(group).collect());
            Seen { rows, memory: Reservation::new(context, sharers) }
        });
        States { accumulator, seen, sorter: self.sorts().then(|| Sorter::new(context, sharers)) }
    }

    pub fn add(&self, states: &mut States, groups: Groups<'_>, input: &Input<'_>, env: Env<'_>) -> Result<()> {
        let Some(filter) = &self.filter else { return self.add_all(states, groups, input, env) };
        let rows = filter.select(input, env)?;
        let groups: Vec<_> = rows.iter().map(|&row| groups.of(row as usize) as u32).collect();
        self.add_all(states, Groups::Each(&groups), &Input::Selected(input, &rows), env)
    }

    fn add_all(&self, states: &mut States, groups: Groups<'_>, input: &Input<'_>, env: Env<'_>) -> Result<()> {
        let mut rows = Batch::new(evaluate_all(&self.args, input, env)?, input.rows());
        let Some(sorter) = &mut states.sorter else { return self.update(&mut *states.accumulator, groups, &rows, env) };
        let mut numbers = match groups {
            Groups::One { group, rows } => constant(Value::Int(group.into()), rows),
            Groups::Each(groups) => {
                Arc::new(Vector::new(Data::Int(groups.iter().map(|&group| group.into()).collect()), None))
            }
        };
        rows.columns.push(numbers.clone());
        if let Some(Seen { rows: seen, memory }) = &mut states.seen {
            let (keys, known) = (&rows.columns[..seen.types().len()], seen.len());
            if memory.resize(seen.memory_bytes()) {
                let new = first_rows(&seen.add(keys, rows.rows), known);
                return self.update_by_last_column(&mut *states.accumulator, rows.take(&new), env);
            }
            rows = rows.take(&rows_where(seen.find(keys, rows.rows, true).into_iter().map(|number| number == ABSENT)));
            numbers = rows.columns[self.args.len()].clone();
        }
        let (values, int8) = (evaluate_all(&self.ordering.values, input, env)?, Type::INT8);
        let mut keys: Vec<_> =
            [KeyColumn::new(&numbers, &int8)].into_iter().chain(self.ordering.columns(&values)).collect();
        if self.distinct {
            let (collation, order) = (&self.callee.collation, SortOrder::ASCENDING);
            keys.extend(rows.columns.iter().zip(&self.arg_types).map(|(vector, ty)| KeyColumn {
                vector,
                ty,
                collation,
                order,
            }));
        }
        sorter.push(&rows, &keys, env.context)
    }

    fn update(&self, accumulator: &mut dyn Accumulator, groups: Groups<'_>, args: &Batch, env: Env<'_>) -> Result<()> {
        let args: smallvec::SmallVec<[&Vector; 4]> = args.columns.iter().map(|arg| &**arg).collect();
        accumulator.update(&self.site(env.context), groups, &args)?;
        check_unspilled("The values that an aggregate collects", accumulator.memory_bytes(), env.context)
    }

    fn update_by_last_column(&self, accumulator: &mut dyn Accumulator, mut rows: Batch, env: Env<'_>) -> Result<()> {
        let numbers = rows.columns.pop().expect("the rows have their groups");
        let groups: Vec<_> = numbers.iter().map(|number| number.int() as u32).collect();
        self.update(accumulator, Groups::Each(&groups), &rows, env)
    }

    /// Adds the rows that waited to be sorted.
    pub fn settle(&self, states: &mut States, env: Env<'_>) -> Result<()> {
        let (Some(sorter), mut boundaries) = (states.sorter.take(), Boundaries::default()) else { return Ok(()) };
        Sorter::finish(vec![sorter], self.distinct)?.for_each(env, |mut rows| {
            if self.distinct {
                let starts = boundaries.of(&mut rows);
                rows = rows.take(&rows_where(starts.into_iter()));
            }
            self.update_by_last_column(&mut *states.accumulator, rows, env)
        })
    }
}
