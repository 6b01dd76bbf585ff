//! `ctid`. Rows have no place in a heap here, so it is made from the row's key, which must be one small integer.

use pgsub_types::{Error, key};

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    r.scalar("pgsub_ctid(row_key bytea) -> tid", |_, args| {
        // Counted from 1, since an offset of 0 marks an invalid `tid`.
        let number = key::decode_int(args[0].bytes()).filter(|number| number.unsigned_abs() < 1 << 46);
        let place = number.map(|number| number.rem_euclid(1 << 47));
        let place = place.ok_or_else(|| Error::unsupported("the system column \"ctid\" of a row with this key"))?;
        Ok((((place / 0xFFFF) << 16) + place % 0xFFFF + 1).into())
    });
}
