//! The stored form of an index entry: the key of the indexed value, the row's key, and a trailer that tells them
//! apart without decoding either.
//!
//! The trailer's last byte holds the length of the row's key in its low seven bits. If those are all set, the length
//! is in the four big-endian bytes before it. The high bit is set if some part of the value is null.

const HAS_NULL: u8 = 0x80;
const LONG: u8 = 0x7F;

/// Makes an entry of the value's key that `out` ends with.
#[inline]
pub(crate) fn finish(out: &mut Vec<u8>, row_key: &[u8], has_null: bool) {
    out.extend_from_slice(row_key);
    let length = row_key.len().min(LONG.into()) as u8;
    if length == LONG {
        out.extend_from_slice(&(row_key.len() as u32).to_be_bytes());
    }
    out.push(if has_null { length | HAS_NULL } else { length });
}

/// The value's key and the row's key.
#[inline]
pub(crate) fn split(entry: &[u8]) -> (&[u8], &[u8]) {
    let (last, keys) = entry.split_last().expect("an entry has a trailer");
    match keys.split_last_chunk().filter(|_| last & LONG == LONG) {
        Some((keys, length)) => keys.split_at(keys.len() - u32::from_be_bytes(*length) as usize),
        None => keys.split_at(keys.len() - usize::from(last & LONG)),
    }
}

#[inline]
pub(crate) fn row_key(entry: &[u8]) -> &[u8] {
    split(entry).1
}

pub(crate) fn has_null(entry: &[u8]) -> bool {
    entry.last().is_some_and(|last| last & HAS_NULL != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_splits_into_what_it_was_made_of() {
        for (length, is_null) in [(1, true), (126, false), (127, true), (128, false), (70_000, false)] {
            let (mut entry, key) = (b"value".to_vec(), vec![0xFF; length]);
            finish(&mut entry, &key, is_null);
            assert_eq!((split(&entry), has_null(&entry)), ((&b"value"[..], &key[..]), is_null));
        }
    }
}
