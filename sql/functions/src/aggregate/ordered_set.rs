//! The aggregates called `WITHIN GROUP`. Their rows arrive sorted, each with the direct arguments first.

use std::cmp::Ordering;

use pgsub_types::array::Array;
use pgsub_types::datetime::Interval;
use pgsub_types::{Datum, Result, SortOrder, Value, VectorBuilder, bail, equal};

use crate::{AggregateKind, Call, Registry, State};

pub(super) fn register(r: &mut Registry) {
    for (fraction, element, float) in [("float8", "anyelement", "float8"), ("float8[]", "anyarray", "float8[]")] {
        r.aggregate::<Sorted>(&format!("percentile_disc({fraction}, anyelement) -> {element}"), |sorted, _| {
            sorted.at_fractions(&|fraction| {
                let position = (fraction * sorted.values.len() as f64).ceil() as usize;
                Ok(sorted.values.get(position.max(1) - 1).to_value())
            })
        });
        r.aggregate::<Sorted>(&format!("percentile_cont({fraction}, float8) -> {float}"), |sorted, _| {
            sorted.interpolate(&|low, high, part| Ok((low.float() + part * (high.float() - low.float())).into()))
        });
    }
    for (fraction, result) in [("float8", "interval"), ("float8[]", "interval[]")] {
        r.aggregate::<Sorted>(&format!("percentile_cont({fraction}, interval) -> {result}"), |sorted, _| {
            sorted.interpolate(&|low, high, part| {
                let (low, high) = (Interval::from_bytes(low.bytes()), Interval::from_bytes(high.bytes()));
                Ok(high.minus(low)?.times(part)?.plus(low)?.to_bytes()[..].into())
            })
        });
    }
    r.aggregate::<Mode>("mode(anyelement) -> anyelement", |mode, _| Ok(mode.best.0.clone()));
    r.aggregate::<Rank>("rank(VARIADIC any) -> int8", |rank, _| Ok((rank.before + 1).into()));
    r.aggregate::<Rank>("dense_rank(VARIADIC any) -> int8", |rank, _| Ok((rank.distinct_before + 1).into()));
    r.aggregate::<Rank>("percent_rank(VARIADIC any) -> float8", |rank, _| {
        Ok((rank.before as f64 / rank.rows.max(1) as f64).into())
    });
    r.aggregate::<Rank>("cume_dist(VARIADIC any) -> float8", |rank, _| {
        Ok(((rank.before + rank.peers + 1) as f64 / (rank.rows + 1) as f64).into())
    });
}

#[derive(Clone, Default)]
struct Sorted {
    /// One fraction, or an array of them.
    fractions: Value,
    values: VectorBuilder,
}

impl Sorted {
    fn at_fractions(&self, value_at: &dyn Fn(f64) -> Result<Value>) -> Result<Value> {
        let mut one = |fraction: Datum| match fraction {
            Datum::Float(fraction @ 0.0..=1.0) => value_at(fraction),
            Datum::Float(bad) => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "percentile value {bad} is not between 0 and 1"),
            _ => Ok(Value::Null),
        };
        match self.fractions.datum() {
            Datum::Bytes(fractions) => Array::new(fractions).map(&mut one),
            fraction => one(fraction),
        }
    }

    /// `between` gives the value a part of the way from one to the next.
    fn interpolate(&self, between: &dyn Fn(Datum, Datum, f64) -> Result<Value>) -> Result<Value> {
        self.at_fractions(&|fraction| {
            let position = fraction * (self.values.len() - 1) as f64;
            let (low, high) = (self.values.get(position as usize), self.values.get(position.ceil() as usize));
            if position.fract() == 0.0 { Ok(low.to_value()) } else { between(low, high, position.fract()) }
        })
    }
}

impl State for Sorted {
    const KIND: AggregateKind = AggregateKind::OrderedSet { direct_args: 1 };

    fn add(&mut self, _: &Call, args: &[Datum]) -> Result<()> {
        if self.values.is_empty() {
            self.fractions = args[0].to_value();
        }
        self.values.push(args[1]);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.values.memory_bytes()
    }
}

/// The longest run of equal values and the latest one, each with its length.
#[derive(Clone, Default)]
struct Mode {
    best: (Value, usize),
    latest: (Value, usize),
}

impl State for Mode {
    const KIND: AggregateKind = AggregateKind::OrderedSet { direct_args: 0 };

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        if !equal(&call.arg_types[0], self.latest.0.datum(), args[0]) {
            self.latest = (args[0].to_value(), 0);
        }
        self.latest.1 += 1;
        if self.latest.1 > self.best.1 {
            self.best = self.latest.clone();
        }
        Ok(())
    }
}

/// Where the direct arguments would stand among the rows.
#[derive(Clone, Default)]
struct Rank {
    order: Vec<SortOrder>,
    rows: i64,
    before: i64,
    distinct_before: i64,
    peers: i64,
    previous: Vec<Value>,
}

impl State for Rank {
    const STRICT: bool = false;
    const KIND: AggregateKind = AggregateKind::Hypothetical;

    fn ordered_by(within_group: &[SortOrder]) -> Self {
        Rank { order: within_group.to_vec(), ..Self::default() }
    }

    fn add(&mut self, call: &Call, args: &[Datum]) -> Result<()> {
        let (sought, row) = args.split_at(args.len() / 2);
        let types = &call.arg_types[sought.len()..];
        let compare = |(index, order): (usize, &SortOrder)| {
            order.compare(&types[index], call.collation, row[index], sought[index])
        };
        self.rows += 1;
        match self.order.iter().enumerate().map(compare).find(|ordering| ordering.is_ne()) {
            None => self.peers += 1,
            Some(Ordering::Less) => {
                let mut pairs = types.iter().zip(row).zip(&self.previous);
                if self.before == 0 || !pairs.all(|((ty, datum), previous)| equal(ty, *datum, previous.datum())) {
                    self.distinct_before += 1;
                    self.previous = row.iter().map(|datum| datum.to_value()).collect();
                }
                self.before += 1;
            }
            Some(_) => {}
        }
        Ok(())
    }
}
