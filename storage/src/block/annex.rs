//! A block's large values lie apart from it, compressed one by one and laid end to end, so that reading its other
//! columns does not read them.

use std::ops::Range;

use pgsub_types::Result;

use crate::codec::damaged;

pub(super) const LARGE_BYTES_MIN: u32 = 1024;
/// zstd packs text about twice as tightly as LZ4, but takes microseconds to set up for each value.
const ZSTD_BYTES_MIN: usize = 4096;
const ZSTD_LEVEL: i32 = 1;
/// Starts every zstd frame. In an LZ4 block it would refer to bytes before the first.
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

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
        let len = match stored.starts_with(&ZSTD_MAGIC) {
            true => zstd::bulk::decompress_to_buffer(stored, &mut out[start..]).ok(),
            false => lz4_flex::block::decompress_into(stored, &mut out[start..]).ok(),
        };
        if len == Some(self.len as usize) { Ok(()) } else { Err(damaged("a compressed value")) }
    }
}

pub(super) struct AnnexWriter {
    /// `None` while a block is only being measured.
    pub bytes: Option<Vec<u8>>,
    pub values: usize,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl AnnexWriter {
    pub fn new(is_measuring: bool) -> AnnexWriter {
        AnnexWriter { bytes: (!is_measuring).then(Vec::new), values: 0, zstd: None }
    }

    pub fn push(&mut self, value: &[u8]) -> Locator {
        self.values += 1;
        let Some(bytes) = &mut self.bytes else { return Locator { offset: 0, stored_len: 0, len: 0 } };
        let compressed = if value.len() < ZSTD_BYTES_MIN {
            Some(lz4_flex::block::compress(value))
        } else {
            self.zstd = self.zstd.take().or_else(|| zstd::bulk::Compressor::new(ZSTD_LEVEL).ok());
            self.zstd.as_mut().and_then(|zstd| zstd.compress(value).ok())
        };
        let stored = compressed.as_deref().filter(|it| it.len() < value.len() / 8 * 7).unwrap_or(value);
        let locator = Locator { offset: bytes.len() as u32, stored_len: stored.len() as u32, len: value.len() as u32 };
        bytes.extend_from_slice(stored);
        locator
    }
}
