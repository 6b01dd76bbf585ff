//! Random numbers and UUIDs.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{SystemTime, UNIX_EPOCH};

use pgsub_types::array::Array;
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Result, Value, bail};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::Registry;

/// From 1970 to 2000, where timestamps count from.
const EPOCH_MICROSECONDS: i64 = 946_684_800_000_000;
/// From 1582, where the time in a version 1 UUID counts from, to 1970.
const GREGORIAN_MICROSECONDS: i64 = 12_219_292_800_000_000;

thread_local! {
    /// A session has a thread to itself, and volatile functions run only there.
    static GENERATOR: RefCell<SmallRng> = RefCell::new(SmallRng::seed_from_u64(rand::random()));
    static LAST_UUID_TICK: RefCell<u64> = const { RefCell::new(0) };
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

    r.scalar("gen_random_uuid() -> uuid", |_, _| Ok(uuid(4, rand::random()))).volatile().alias("uuidv4");
    r.scalar("uuid_generate_v4() -> uuid", |_, _| Ok(uuid(4, rand::random()))).volatile().extension("uuid-ossp");
    r.scalar("uuidv7() -> uuid", |_, _| Ok(uuid_v7())).volatile();
    r.scalar("uuid_extract_version(uuid) -> int2", |_, args| Ok(version(args[0].bytes()).into()));
    r.scalar("uuid_extract_timestamp(uuid) -> timestamptz", |_, args| Ok(timestamp(args[0].bytes()).into()));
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

fn uuid(version: u8, bits: u128) -> Value {
    let mut bytes = bits.to_be_bytes();
    bytes[6] = version << 4 | bytes[6] & 0x0F;
    bytes[8] = 0x80 | bytes[8] & 0x3F;
    bytes[..].into()
}

/// Twelve bits of a millisecond's fraction, which never repeat, keep a session's values in order.
fn uuid_v7() -> Value {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() * 4096 / 1_000_000;
    let tick = u128::from(LAST_UUID_TICK.with_borrow_mut(|last| {
        *last = (*last + 1).max(now as u64);
        *last
    }));
    uuid(7, tick >> 12 << 80 | (tick & 0xFFF) << 64 | u128::from(rand::random::<u64>()))
}

fn version(uuid: &[u8]) -> Option<i64> {
    (uuid[8] & 0xC0 == 0x80).then(|| i64::from(uuid[6] >> 4))
}

fn timestamp(uuid: &[u8]) -> Option<i64> {
    let field = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 8 | i64::from(*byte));
    let since_1970 = match version(uuid)? {
        1 => {
            ((field(&uuid[6..8]) & 0xFFF) << 48 | field(&uuid[4..6]) << 32 | field(&uuid[..4])) / 10
                - GREGORIAN_MICROSECONDS
        }
        7 => field(&uuid[..6]) * 1000,
        _ => return None,
    };
    Some(since_1970 - EPOCH_MICROSECONDS)
}
