//! Random numbers.

use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use pgsub_types::array::Array;
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};

use super::generator::Generator;
use crate::{Call, Registry};

/// A session's generator, which `setseed` sets.
#[derive(Default)]
pub struct RandomState(Mutex<Option<Generator>>);

fn draw<T>(call: &Call, take: impl FnOnce(&mut Generator) -> T) -> T {
    let mut state = call.context.random_state().0.lock().unwrap_or_else(PoisonError::into_inner);
    take(state.get_or_insert_with(|| Generator::seeded(rand::random())))
}

fn fraction(call: &Call) -> f64 {
    draw(call, Generator::fraction)
}

fn up_to(call: &Call, most: u64) -> u64 {
    draw(call, |generator| generator.up_to(most))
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
    r.scalar("pgsub_sample(percent float8, row_key bytea) -> bool", |call, args| is_sampled(args[0], fraction(call)))
        .lax()
        .volatile();
    r.scalar("pgsub_sample(percent float8, seed float8, row_key bytea) -> bool", |_, args| {
        let (Datum::Float(seed), Datum::Bytes(key)) = (args[1], args[2]) else {
            bail!(INVALID_TABLESAMPLE_REPEAT, "TABLESAMPLE REPEATABLE parameter cannot be null");
        };
        let mut hasher = DefaultHasher::new();
        (seed.to_bits(), key).hash(&mut hasher);
        is_sampled(args[0], Generator::seeded(hasher.finish()).fraction())
    })
    .lax();
    r.scalar("random() -> float8", |call, _| Ok(fraction(call).into())).volatile();
    for ty in ["int4", "int8"] {
        r.scalar(&format!("random(min {ty}, max {ty}) -> {ty}"), |call, args| {
            check_bounds(args[0].int() <= args[1].int())?;
            Ok(args[0].int().wrapping_add_unsigned(up_to(call, args[1].int().abs_diff(args[0].int()))).into())
        })
        .volatile();
    }
    r.scalar("random(min numeric, max numeric) -> numeric", |call, args| between(call, args[0], args[1])).volatile();
    r.scalar("random_normal(mean float8 = 0, stddev float8 = 1) -> float8", |call, args| {
        let standard = (-2.0 * (1.0 - fraction(call)).ln()).sqrt() * (TAU * (1.0 - fraction(call))).sin();
        Ok((args[0].float() + args[1].float() * standard).into())
    })
    .volatile();
    r.bytes("setseed(float8) -> void", |call, args, _| {
        let seed = args[0].float();
        if !(-1.0..=1.0).contains(&seed) {
            bail!(INVALID_PARAMETER_VALUE, "setseed parameter {seed} is out of allowed range [-1,1]");
        }
        draw(call, |generator| *generator = Generator::seeded((seed * ((1_u64 << 52) - 1) as f64) as i64 as u64));
        Ok(())
    })
    .volatile();
    r.scalar("array_shuffle(anyarray) -> anyarray", |call, args| sample(call, args[0], None)).volatile();
    r.scalar("array_sample(anyarray, int4) -> anyarray", |call, args| sample(call, args[0], Some(args[1].int())))
        .volatile();
}

fn check_bounds(in_order: bool) -> Result<()> {
    if !in_order {
        bail!(INVALID_PARAMETER_VALUE, "lower bound must be less than or equal to upper bound");
    }
    Ok(())
}

fn between(call: &Call, low: Datum, high: Datum) -> Result<Value> {
    let (low, high) = (Numeric::from_datum(low), Numeric::from_datum(high));
    let Some(scale) = high.subtract(&low)?.scale() else { bail!(INVALID_PARAMETER_VALUE, "bounds must be finite") };
    check_bounds(low <= high)?;
    let most = high.subtract(&low)?;
    // The digits are drawn in groups that line up with the decimal point in fours: up to 16 at first, then 16 at a time
    // while they last (lowest four first), then 4, then those left over.
    let digits = most.to_string().replace('.', "");
    let digits = digits.trim_start_matches('0');
    let (length, left_over) = (digits.len(), scale as usize % 4);
    let first = length.min((length + 3 - left_over) % 4 + 13);
    loop {
        let mut drawn = format!("{:0first$}", up_to(call, digits[..first].parse().unwrap_or(0)));
        while drawn.len() < length {
            let rest = length - drawn.len();
            let width = [16, 4].into_iter().find(|width| width + left_over <= rest).unwrap_or(rest);
            let piece = format!("{:0width$}", up_to(call, 10_u64.pow(width as u32) - 1));
            drawn.extend(piece.as_bytes().chunks(4).rev().flatten().map(|digit| char::from(*digit)));
        }
        let offset = Numeric::parse(&format!("{drawn}e-{scale}"))?;
        if offset <= most {
            return Ok(offset.add(&low)?.to_value());
        }
    }
}

fn sample(call: &Call, array: Datum, count: Option<i64>) -> Result<Value> {
    let available = Array::new(array.bytes()).dims().first().map_or(0, |dim| dim.len);
    let count = count.map_or(available, |count| count as usize);
    if count > available {
        bail!(INVALID_PARAMETER_VALUE, "sample size must be between 0 and {available}");
    }
    crate::array::rearrange(array, &|items| {
        (0..count).for_each(|at| items.swap(at, at + up_to(call, (available - 1 - at) as u64) as usize));
        items.truncate(count);
    })
}
