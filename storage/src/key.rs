//! Keys are opaque bytes in bytewise order.

/// The keys from `start` up to but not including `end`. The default is all keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn all() -> Self {
        Self::default()
    }

    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        KeyRange { start: prefix.to_vec(), end: Self::after_prefix(prefix) }
    }

    /// The least key above all that begin with `prefix`; `None` if there is none.
    pub fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
        let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
        let mut after = prefix[..=last].to_vec();
        after[last] += 1;
        Some(after)
    }

    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }
}

/// A key's first 16 bytes as a number. Keys whose heads differ compare as their heads do.
#[inline]
pub(crate) fn head(key: &[u8]) -> u128 {
    if let Some(bytes) = key.first_chunk() {
        return u128::from_be_bytes(*bytes);
    }
    if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
        // The two halves overlap, which avoids a copy of variable length.
        return u128::from(u64::from_be_bytes(*first)) << 64
            | u128::from(u64::from_be_bytes(*last)) << (8 * (16 - key.len()));
    }
    let high = key.iter().enumerate().fold(0, |high, (index, &byte)| high | u64::from(byte) << (56 - 8 * index));
    u128::from(high) << 64
}

pub(crate) fn common_prefix_len(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The first index in `0..len` that is not `before`.
#[inline]
pub(crate) fn partition_point(len: usize, before: impl Fn(usize) -> bool) -> usize {
    if len == 0 {
        return 0;
    }
    let (mut base, mut size) = (0, len);
    while size > 1 {
        let half = size / 2;
        base = std::hint::select_unpredictable(before(base + half), base + half, base);
        size -= half;
    }
    base + usize::from(before(base))
}
