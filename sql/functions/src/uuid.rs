//! Making UUIDs, and reading what they hold.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use pgsub_types::datetime::{Interval, timestamp};
use pgsub_types::{Result, Value, bail};

use crate::Registry;
use crate::datetime::session_zone;

/// From 1582, where the time in a version 1 UUID counts from, to 2000.
pub(crate) const GREGORIAN_MICROSECONDS: i64 = 12_219_292_800_000_000 - timestamp::UNIX_ZERO;
/// Twelve bits of a millisecond's fraction, which never repeat, keep version 7 values in order.
const TICKS_PER_MILLISECOND: i128 = 4096;

static LAST_TICK: AtomicI64 = AtomicI64::new(0);

pub(crate) fn register(r: &mut Registry) {
    r.scalar("gen_random_uuid() -> uuid", |_, _| Ok(with_version(4, rand::random()))).volatile().alias("uuidv4");
    r.scalar("uuidv7() -> uuid", |_, _| at_tick(next_tick())).volatile();
    r.scalar("uuidv7(shift interval) -> uuid", |call, args| {
        let now = timestamp::now();
        let then = timestamp::add(now, Interval::from_bytes(args[0].bytes()), Some(session_zone(call)))?;
        at_tick(next_tick() + (i128::from(then) - i128::from(now)) * TICKS_PER_MILLISECOND / 1000)
    })
    .volatile();
    r.scalar("uuid_extract_version(uuid) -> int2", |_, args| Ok(version(args[0].bytes()).into()));
    r.scalar("uuid_extract_timestamp(uuid) -> timestamptz", |_, args| Ok(time_of(args[0].bytes()).into()));
}

pub(crate) fn with_version(version: u8, bits: u128) -> Value {
    let mut bytes = bits.to_be_bytes();
    bytes[6] = version << 4 | bytes[6] & 0x0F;
    bytes[8] = 0x80 | bytes[8] & 0x3F;
    bytes[..].into()
}

fn next_tick() -> i128 {
    let nanoseconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
    LAST_TICK.fetch_max((nanoseconds * TICKS_PER_MILLISECOND / 1_000_000) as i64, Ordering::Relaxed);
    LAST_TICK.fetch_add(1, Ordering::Relaxed).into()
}

fn at_tick(tick: i128) -> Result<Value> {
    let Some(tick) = u128::try_from(tick).ok().filter(|tick| tick >> 60 == 0) else {
        bail!(DATETIME_FIELD_OVERFLOW, "timestamp out of range for UUID version 7");
    };
    Ok(with_version(7, tick >> 12 << 80 | (tick & 0xFFF) << 64 | u128::from(rand::random::<u64>())))
}

fn version(uuid: &[u8]) -> Option<i64> {
    (uuid[8] & 0xC0 == 0x80).then(|| i64::from(uuid[6] >> 4))
}

fn time_of(uuid: &[u8]) -> Option<i64> {
    let field = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 8 | i64::from(*byte));
    match version(uuid)? {
        1 => {
            let ticks = (field(&uuid[6..8]) & 0xFFF) << 48 | field(&uuid[4..6]) << 32 | field(&uuid[..4]);
            Some(ticks / 10 - GREGORIAN_MICROSECONDS)
        }
        7 => Some(field(&uuid[..6]) * 1000 + timestamp::UNIX_ZERO),
        _ => None,
    }
}
