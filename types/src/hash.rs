//! Hashes under which equal values are alike. They are seeded anew in each process, so they are never stored.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::{Data, Datum, Type, Vector, equal_only_if_identical, float, key};

static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Mixes a value into `hash`, which is 0 for a row's first column.
pub fn datum(ty: &Type, datum: Datum, hash: u64) -> u64 {
    mix(&STATE, ty, datum, hash, &mut Vec::new())
}

/// Mixes each row's value into its hash, as [`datum`] does.
pub fn vector(ty: &Type, vector: &Vector, hashes: &mut [u64]) {
    let (state, mut scratch) = (&*STATE, Vec::new());
    if let (Data::Int(values), None) = (vector.data(), vector.nulls()) {
        return hashes.iter_mut().zip(values).for_each(|(hash, value)| *hash = state.hash_one((*hash, *value)));
    }
    for (hash, datum) in hashes.iter_mut().zip(vector.iter()) {
        *hash = mix(state, ty, datum, *hash, &mut scratch);
    }
}

#[inline]
fn mix(state: &RandomState, ty: &Type, datum: Datum, hash: u64, scratch: &mut Vec<u8>) -> u64 {
    match datum {
        Datum::Null => state.hash_one(hash),
        Datum::Bool(value) => state.hash_one((hash, i64::from(value))),
        Datum::Int(value) => state.hash_one((hash, value)),
        Datum::Float(value) => state.hash_one((hash, float::rank(value))),
        Datum::Bytes(bytes) if equal_only_if_identical(ty.kind()) => state.hash_one((hash, bytes)),
        _ => {
            scratch.clear();
            key::encode(ty, datum, scratch);
            state.hash_one((hash, &**scratch))
        }
    }
}
