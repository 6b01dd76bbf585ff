//! A block's large values lie apart from it, compressed one by one and laid end to end, so that reading its other
//! columns does not read them.

use std::ops::Range;

use pgsub_types::Result;

use crate::codec::damaged;

pub(super) const LARGE_BYTES_MIN: u32 = 1024;

/// Where a large value lies in the annex. It is compressed if it is stored in fewer bytes than it has.
#[derive(Clone, Copy)]
pub(crate) struct Locator {
    offset: u32,
    stored_len: u32,
    len: u32,
}

impl Locator {
    pub(super) fn to_bytes(self) -> Vec<u8> {
        [self.offset, self.stored_len, self.len].map(u32::to_le_bytes).concat()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Locator {
        let [offset, stored_len, len] = [0, 1, 2].map(|field| u32::from_le_bytes(bytes.as_chunks().0[field]));
        Locator { offset, stored_len, len }
    }

    pub fn stored_range(self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.stored_len as usize
    }

    pub fn expand(self, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.stored_len == self.len {
            out.extend_from_slice(stored);
            return Ok(());
        }
        let start = out.len();
        out.resize(start + self.len as usize, 0);
        match lz4_flex::block::decompress_into(stored, &mut out[start..]) {
            Ok(len) if len == self.len as usize => Ok(()),
            _ => Err(damaged("a compressed value")),
        }
    }
}

pub(super) struct AnnexWriter {
    /// `None` while a block is only being measured.
    pub bytes: Option<Vec<u8>>,
    pub values: usize,
}

impl AnnexWriter {
    pub fn push(&mut self, value: &[u8]) -> Locator {
        self.values += 1;
        let Some(bytes) = &mut self.bytes else { return Locator { offset: 0, stored_len: 0, len: 0 } };
        let compressed = lz4_flex::block::compress(value);
        let stored = if compressed.len() < value.len() / 8 * 7 { &compressed } else { value };
        let locator = Locator { offset: bytes.len() as u32, stored_len: stored.len() as u32, len: value.len() as u32 };
        bytes.extend_from_slice(stored);
        locator
    }
}
