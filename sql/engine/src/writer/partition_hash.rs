//! The hash by which PostgreSQL places a row among hash partitions. It must be the same here, since a publisher
//! sends rows partition by partition.

use pgsub_functions::hash;
use pgsub_types::{Datum, Result, Type};

pub(super) const SEED: u64 = 0x7A5B_2236_7996_DCFD;

/// A part with no type has been hashed already, by its operator class.
pub(crate) fn of_key<'a>(key: impl Iterator<Item = (Option<&'a Type>, Datum<'a>)>) -> Result<u64> {
    key.filter(|(_, datum)| !datum.is_null()).try_fold(0_u64, |hash, (ty, datum)| {
        let own = ty.map_or_else(|| Ok(datum.int() as u64), |ty| hash::of_value(ty, datum, SEED))?;
        let mixed = own.wrapping_add(0x49A0_F4DD_15E5_A8E3);
        Ok(hash ^ mixed.wrapping_add(hash << 54).wrapping_add(hash >> 7))
    })
}
