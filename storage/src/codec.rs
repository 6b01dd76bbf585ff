//! What the stored formats share: checksums, and lengths and counts as varints.

use pgsub_types::row::{Reader, push_varint};
use pgsub_types::{Error, Result, error};

pub(crate) const CHECKSUM_BYTES: usize = 4;

#[cold]
pub(crate) fn damaged(what: impl std::fmt::Display) -> Error {
    error!(DATA_CORRUPTED, "{what} is damaged")
}

/// The key is part of the sum, so that a sound value in the wrong place is noticed too.
fn checksum(key: &[u8], value: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

pub(crate) fn seal(key: &[u8], mut value: Vec<u8>) -> Vec<u8> {
    let sum = checksum(key, &value);
    value.reserve_exact(CHECKSUM_BYTES);
    value.extend_from_slice(&sum);
    value
}

/// `None` if the checksum is wrong.
pub(crate) fn unseal<'a>(key: &[u8], sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (value, sum) = sealed.split_last_chunk()?;
    (checksum(key, value) == *sum).then_some(value)
}

#[inline]
pub(crate) fn push_count(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count as u64);
}

#[inline]
pub(crate) fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_count(out, bytes.len());
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn read_number<T: TryFrom<u64>>(reader: &mut Reader<'_>) -> Result<T> {
    T::try_from(reader.varint()?).map_err(|_| damaged("a stored number"))
}

#[inline]
pub(crate) fn read_bytes<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    let length = read_number(reader)?;
    reader.take(length)
}
