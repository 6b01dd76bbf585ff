//! The aggregates, apart from `min` and `max`, which come with a type's comparisons; and the window functions' names.

mod collect;
mod ordered_set;
mod statistics;
mod sum;

use pgsub_types::{Datum, Result, Value, Vector};

use crate::accumulate::each_value;
use crate::{Call, Groups, Registry, State};

pub(crate) fn register(r: &mut Registry) {
    r.aggregate::<Count>("count() -> int8", |count, _| Ok(count.0.into()));
    r.aggregate::<Count>("count(any) -> int8", |count, _| Ok(count.0.into()));
    r.aggregate::<Count>("regr_count(float8, float8) -> int8", |count, _| Ok(count.0.into()));
    r.aggregate::<First>("any_value(anyelement) -> anyelement", |first, _| Ok(first.0.clone()));
    for ty in ["int2", "int4", "int8"] {
        r.aggregate::<Bits>(&format!("bit_and({ty}) -> {ty}"), |bits, _| Ok(bits.0.map(|[and, _, _]| and).into()));
        r.aggregate::<Bits>(&format!("bit_or({ty}) -> {ty}"), |bits, _| Ok(bits.0.map(|[_, or, _]| or).into()));
        r.aggregate::<Bits>(&format!("bit_xor({ty}) -> {ty}"), |bits, _| Ok(bits.0.map(|[_, _, xor]| xor).into()));
    }
    sum::register(r);
    statistics::register(r);
    collect::register(r);
    ordered_set::register(r);
    window_functions(r);
}

fn window_functions(r: &mut Registry) {
    for signature in [
        "row_number() -> int8",
        "rank() -> int8",
        "dense_rank() -> int8",
        "percent_rank() -> float8",
        "cume_dist() -> float8",
        "ntile(int4) -> int4",
        "first_value(anyelement) -> anyelement",
        "last_value(anyelement) -> anyelement",
        "nth_value(anyelement, int4) -> anyelement",
    ] {
        r.window(signature);
    }
    for name in ["lag", "lead"] {
        r.window(&format!("{name}(anyelement) -> anyelement"));
        r.window(&format!("{name}(anyelement, int4) -> anyelement"));
        r.window(&format!("{name}(anycompatible, int4, anycompatible) -> anycompatible"));
    }
}

#[derive(Clone, Default)]
struct Count(i64);

impl State for Count {
    const MERGEABLE: bool = true;

    fn add(&mut self, _: &Call, _: &[Datum]) -> Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn merge(&mut self, _: &Call, other: Self) -> Result<()> {
        self.0 += other.0;
        Ok(())
    }

    fn add_vectors(states: &mut [Self], _: &Call, groups: Groups, args: &[&Vector]) -> bool {
        let nulls = match args {
            _ if !args.iter().any(|arg| arg.has_nulls()) => None,
            [only] if only.nulls().is_some() => only.nulls(),
            _ => return false,
        };
        match (groups, nulls) {
            (Groups::One { group, rows }, None) => states[group as usize].0 += rows as i64,
            _ => each_value(states, groups, &vec![(); groups.rows()], nulls, |count, ()| count.0 += 1),
        }
        true
    }
}

#[derive(Clone, Default)]
struct First(Value);

impl State for First {
    const MERGEABLE: bool = true;

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        if self.0.is_null() {
            self.0 = args[0].to_value();
        }
        Ok(())
    }

    fn merge(&mut self, call: &Call, other: Self) -> Result<()> {
        self.add(call, &[other.0.datum()])
    }

    fn heap_bytes(&self) -> usize {
        if let Value::Bytes(bytes) = &self.0 { bytes.len() } else { 0 }
    }
}

/// The and, or and xor of the values.
#[derive(Clone, Default)]
struct Bits(Option<[i64; 3]>);

impl State for Bits {
    const MERGEABLE: bool = true;

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        self.merge(call, Bits(Some([args[0].int(); 3])))
    }

    fn merge(&mut self, _: &Call, other: Self) -> Result<()> {
        self.0 = self.0.into_iter().chain(other.0).reduce(|a, b| [a[0] & b[0], a[1] | b[1], a[2] ^ b[2]]);
        Ok(())
    }
}
