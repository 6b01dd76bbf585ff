//! The hash by which PostgreSQL places a row among hash partitions. It must be the same here, since a publisher
//! sends rows partition by partition.

use pgsub_functions::hash;
use pgsub_types::identifier::quote_qualified;
use pgsub_types::{Datum, Oid, Result, Type};

use crate::Context;

pub(crate) const SEED: u64 = 0x7A5B_2236_7996_DCFD;

/// The name of an operator class's hash function, as SQL.
pub(crate) fn function_of(context: &Context, class: Oid) -> Option<String> {
    let catalog = context.transaction().catalog();
    let function = catalog.accessory(class)?.function?;
    Some(match catalog.routine(function) {
        Some(own) => quote_qualified(catalog.schema_name(own.schema), &own.name),
        None => context.engine().registry().function_by_oid(function)?.name.into(),
    })
}

/// A part with no type has been hashed already, by its operator class.
pub(crate) fn of_key<'a>(key: impl Iterator<Item = (Option<&'a Type>, Datum<'a>)>) -> Result<u64> {
    key.filter(|(_, datum)| !datum.is_null()).try_fold(0_u64, |hash, (ty, datum)| {
        let own = ty.map_or_else(|| Ok(datum.int() as u64), |ty| hash::of_value(ty, datum, SEED))?;
        let mixed = own.wrapping_add(0x49A0_F4DD_15E5_A8E3);
        Ok(hash ^ mixed.wrapping_add(hash << 54).wrapping_add(hash >> 7))
    })
}
