//! The hidden keys of tables that have none. A number is never used twice, in any table.

use std::ops::Range;

use parking_lot::Mutex;
use pgsub_storage::Store;
use pgsub_types::{Datum, Result, Type, error, key};

/// Holds the first number that is not reserved, as eight big-endian bytes.
const META_KEY: &[u8] = b"row_numbers";

/// So many that a server writes the reservation about once each time it runs.
const RESERVATION: i64 = 1 << 40;

#[derive(Default)]
pub(super) struct RowNumbers {
    reserved: Mutex<Range<i64>>,
}

impl RowNumbers {
    pub fn take(&self, store: &Store, count: u32) -> Result<Range<i64>> {
        let count = i64::from(count);
        let mut reserved = self.reserved.lock();
        if reserved.end - reserved.start < count {
            let stored = store.snapshot().meta(META_KEY).map_or(Ok([0; 8]), |bytes| bytes[..].try_into());
            let start = i64::from_be_bytes(stored.map_err(|_| error!(DATA_CORRUPTED, "the row counter is damaged"))?);
            store.write_meta(META_KEY, Some(&(start + RESERVATION).to_be_bytes()))?;
            *reserved = start..start + RESERVATION;
        }
        reserved.start += count;
        Ok(reserved.start - count..reserved.start)
    }
}

pub(super) fn encode(number: i64, out: &mut Vec<u8>) {
    key::encode(&Type::INT8, Datum::Int(number), out);
}
