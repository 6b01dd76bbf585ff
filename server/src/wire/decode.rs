//! Reads the fields of one message from a client.

use pgsub_engine::Format;
use pgsub_types::{Result, bail, error};

pub struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Body(bytes)
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| error!(PROTOCOL_VIOLATION, "insufficient data left in message"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("`take` gives N bytes"))
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// The bytes up to a zero, which is skipped.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let Some(end) = memchr::memchr(0, self.0) else { bail!(PROTOCOL_VIOLATION, "invalid string in message") };
        Ok(&self.take(end + 1)?[..end])
    }

    /// A length and that many bytes; a length of -1 is NULL.
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.i32()? {
            -1 => Ok(None),
            length => self.take(usize::try_from(length).unwrap_or(usize::MAX)).map(Some),
        }
    }

    /// A 16-bit count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u16()?).map(|_| item(self)).collect()
    }

    pub fn format(&mut self) -> Result<Format> {
        match self.u16()? {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            code => bail!(INVALID_PARAMETER_VALUE, "unsupported format code: {}", code as i16),
        }
    }

    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    pub fn end(&self) -> Result<()> {
        if !self.0.is_empty() {
            bail!(PROTOCOL_VIOLATION, "invalid message format");
        }
        Ok(())
    }
}
