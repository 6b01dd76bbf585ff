//! Random numbers.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};

use pgsub_types::array::Array;
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::Registry;

thread_local! {
    /// A session has a thread to itself, and volatile functions run only there.
    static GENERATOR: RefCell<SmallRng> = RefCell::new(SmallRng::seed_from_u64(rand::random()));
}

fn fraction() -> f64 {
    GENERATOR.with_borrow_mut(|generator| generator.random())
}

/// Whether `TABLESAMPLE` keeps a row that has drawn this fraction.
fn is_sampled(percent: Datum, drawn: f64) -> Result<Value> {
    match percent {
        Datum::Float(percent @ 0.0..=100.0) => Ok((drawn * 100.0 < percent).into()),
        Datum::Null => bail!(INVALID_TABLESAMPLE_ARGUMENT, "TABLESAMPLE parameter cannot be null"),
        _ => bail!(INVALID_TABLESAMPLE_ARGUMENT, "sample percentage must be between 0 and 100"),
    }
}

pub(super) fn register(r: &mut Registry) {
    r.scalar("pgsub_sample(percent float8, row_key bytea) -> bool", |_, args| is_sampled(args[0], fraction()))
        .lax()
        .volatile();
    r.scalar("pgsub_sample(percent float8, seed float8, row_key bytea) -> bool", |_, args| {
        let (Datum::Float(seed), Datum::Bytes(key)) = (args[1], args[2]) else {
            bail!(INVALID_TABLESAMPLE_REPEAT, "TABLESAMPLE REPEATABLE parameter cannot be null");
        };
        let mut hasher = DefaultHasher::new();
        (seed.to_bits(), key).hash(&mut hasher);
        is_sampled(args[0], SmallRng::seed_from_u64(hasher.finish()).random())
    })
    .lax();
    r.scalar("random() -> float8", |_, _| Ok(fraction().into())).volatile();
    for ty in ["int4", "int8"] {
        r.scalar(&format!("random(min {ty}, max {ty}) -> {ty}"), |_, args| {
            check_bounds(args[0].int() <= args[1].int())?;
            Ok(GENERATOR.with_borrow_mut(|generator| generator.random_range(args[0].int()..=args[1].int())).into())
        })
        .volatile();
    }
    r.scalar("random(min numeric, max numeric) -> numeric", |_, args| between(args[0], args[1])).volatile();
    r.scalar("random_normal(mean float8 = 0, stddev float8 = 1) -> float8", |_, args| {
        let standard = (-2.0 * (1.0 - fraction()).ln()).sqrt() * (TAU * fraction()).sin();
        Ok((args[0].float() + args[1].float() * standard).into())
    })
    .volatile();
    r.bytes("setseed(float8) -> void", |_, args, _| {
        let seed = args[0].float();
        if !(-1.0..=1.0).contains(&seed) {
            bail!(INVALID_PARAMETER_VALUE, "setseed parameter {seed} is out of allowed range [-1,1]");
        }
        GENERATOR.set(SmallRng::seed_from_u64(seed.to_bits()));
        Ok(())
    })
    .volatile();
    r.scalar("array_shuffle(anyarray) -> anyarray", |_, args| sample(args[0], None)).volatile();
    r.scalar("array_sample(anyarray, int4) -> anyarray", |_, args| sample(args[0], Some(args[1].int()))).volatile();
}

fn check_bounds(in_order: bool) -> Result<()> {
    if !in_order {
        bail!(INVALID_PARAMETER_VALUE, "lower bound must be less than or equal to upper bound");
    }
    Ok(())
}

fn between(low: Datum, high: Datum) -> Result<Value> {
    let (low, high) = (Numeric::from_datum(low), Numeric::from_datum(high));
    let Some(scale) = high.subtract(&low)?.scale() else { bail!(INVALID_PARAMETER_VALUE, "bounds must be finite") };
    check_bounds(low <= high)?;
    let choices = high.subtract(&low)?.add(&Numeric::new(1, scale))?;
    // Twenty spare digits leave no bias that could be measured.
    let digit = |_| GENERATOR.with_borrow_mut(|generator| generator.random_range('0'..='9'));
    let digits: String = (0..choices.to_string().len() + 20).map(digit).collect();
    Ok(Numeric::parse(&format!("{digits}e-{scale}"))?.remainder(&choices)?.add(&low)?.to_value())
}

fn sample(array: Datum, count: Option<i64>) -> Result<Value> {
    let available = Array::new(array.bytes()).dims().first().map_or(0, |dim| dim.len);
    let count = count.map_or(available, |count| count as usize);
    if count > available {
        bail!(INVALID_PARAMETER_VALUE, "sample size must be between 0 and {available}");
    }
    crate::array::rearrange(array, &|items| {
        GENERATOR.with_borrow_mut(|generator| items.shuffle(generator));
        items.truncate(count);
    })
}
