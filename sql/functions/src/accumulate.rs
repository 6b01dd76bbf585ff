//! Runs an aggregate, written for one group and one row, over vectors and many groups.

use std::any::Any;

use pgsub_types::{Datum, Error, Result, SortOrder, Value, Vector};

use crate::lift::Args;
use crate::{Accumulator, AggregateKind, Call, Groups};

/// What an aggregate keeps of one group's rows.
pub trait State: Default + Clone + Send + 'static {
    /// Rows with a NULL argument are skipped.
    const STRICT: bool = true;
    /// [`Self::merge`] is written, and the order of rows does not show in the result.
    const MERGEABLE: bool = false;
    const KIND: AggregateKind = AggregateKind::Plain;

    /// The state of no rows, for an ordered-set aggregate that needs to know its order.
    fn ordered_by(_within_group: &[SortOrder]) -> Self {
        Self::default()
    }

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()>;

    fn merge(&mut self, _call: &Call, _other: Self) -> Result<()> {
        Err(Error::internal("this aggregate cannot merge partial states"))
    }

    /// Memory beyond the state's own size, in constant time.
    fn heap_bytes(&self) -> usize {
        0
    }

    /// A quicker way than [`Self::add`] through vectors of some forms, using no more heap; false if these are not such.
    fn add_vectors(_states: &mut [Self], _call: &Call, _groups: Groups, _args: &[&Vector]) -> bool {
        false
    }
}

pub(crate) struct PerGroup<S> {
    states: Vec<S>,
    empty: S,
    heap_bytes: usize,
    finish: fn(&S, &Call) -> Result<Value>,
}

impl<S: State> PerGroup<S> {
    pub fn new(finish: fn(&S, &Call) -> Result<Value>, within_group: &[SortOrder]) -> Self {
        PerGroup { states: Vec::new(), empty: S::ordered_by(within_group), heap_bytes: 0, finish }
    }

    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&mut S) -> Result<()>) -> Result<()> {
        let state = &mut self.states[group];
        let before = state.heap_bytes();
        change(state)?;
        self.heap_bytes = (self.heap_bytes + state.heap_bytes()).saturating_sub(before);
        Ok(())
    }
}

impl<S: State> Accumulator for PerGroup<S> {
    fn resize(&mut self, groups: usize) {
        let dropped = self.states.iter().skip(groups).map(S::heap_bytes).sum();
        self.heap_bytes = self.heap_bytes.saturating_sub(dropped);
        self.states.resize(groups, self.empty.clone());
    }

    fn update(&mut self, call: &Call, groups: Groups, args: &[&Vector]) -> Result<()> {
        if S::add_vectors(&mut self.states, call, groups, args) {
            return Ok(());
        }
        let mut row: Args = args.iter().map(|_| Datum::Null).collect();
        let row = row.as_mut_slice();
        for index in 0..groups.rows() {
            row.iter_mut().zip(args).for_each(|(datum, vector)| *datum = vector.get(index));
            self.update_row(call, groups.of(index), row)?;
        }
        Ok(())
    }

    #[inline]
    fn update_row(&mut self, call: &Call, group: usize, args: &[Datum]) -> Result<()> {
        if S::STRICT && args.iter().any(|arg| arg.is_null()) {
            return Ok(());
        }
        self.change(group, |state| state.add(call, args))
    }

    fn merge(&mut self, call: &Call, other: Box<dyn Accumulator>, groups: &[u32]) -> Result<()> {
        let other = (other as Box<dyn Any>).downcast::<Self>();
        let other = other.map_err(|_| Error::internal("merging the states of different aggregates"))?;
        let mut pairs = other.states.into_iter().zip(groups);
        pairs.try_for_each(|(other, group)| self.change(*group as usize, |state| state.merge(call, other)))
    }

    fn combine(&mut self, call: &Call, group: usize, from: &[usize]) -> Result<()> {
        let mut parts = from.iter().map(|part| self.states[*part].clone());
        let mut whole = parts.next().unwrap_or_else(|| self.empty.clone());
        parts.try_for_each(|part| whole.merge(call, part))?;
        self.change(group, |state| {
            *state = whole;
            Ok(())
        })
    }

    fn value(&self, call: &Call, group: usize) -> Result<Value> {
        (self.finish)(&self.states[group], call)
    }

    fn memory_bytes(&self) -> usize {
        self.states.capacity() * size_of::<S>() + self.heap_bytes
    }
}

/// Visits the state and value of each row of a flat vector that is not NULL.
#[inline]
pub(crate) fn each_value<S, T: Copy>(
    states: &mut [S],
    groups: Groups,
    values: &[T],
    nulls: Option<&[bool]>,
    visit: impl Fn(&mut S, T),
) {
    match (groups, nulls) {
        (Groups::One { group, .. }, None) => {
            let state = &mut states[group as usize];
            values.iter().for_each(|value| visit(state, *value));
        }
        (Groups::Each(groups), None) => {
            groups.iter().zip(values).for_each(|(group, value)| visit(&mut states[*group as usize], *value));
        }
        (_, Some(nulls)) => {
            let present = values.iter().zip(nulls).enumerate().filter(|(_, (_, null))| !**null);
            present.for_each(|(row, (value, _))| visit(&mut states[groups.of(row)], *value));
        }
    }
}
