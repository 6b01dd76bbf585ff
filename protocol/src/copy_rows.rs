//! The rows of a binary `COPY ... TO STDOUT`, which PostgreSQL sends one to a message.

use pgsub_types::Result;

use crate::Reader;
use crate::reader::violation;

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
const TRAILER: u16 = u16::MAX;

pub struct CopyRows {
    columns: usize,
    has_header: bool,
}

impl CopyRows {
    pub fn new(columns: usize) -> CopyRows {
        CopyRows { columns, has_header: false }
    }

    /// The message's values, or `None` if it ends the rows.
    #[inline]
    pub fn row<'a>(&mut self, message: &'a [u8]) -> Result<Option<Reader<'a>>> {
        let mut row = Reader::new(message);
        if !std::mem::replace(&mut self.has_header, true) {
            if row.bytes(SIGNATURE.len())? != SIGNATURE || row.u32()? != 0 {
                return Err(violation("the publisher's COPY does not begin with a binary header"));
            }
            row.value()?;
        }
        match row.u16()? {
            TRAILER => row.finish().map(|()| None),
            width if usize::from(width) == self.columns => Ok(Some(row)),
            width => Err(violation(format!("a copied row has {width} columns"))),
        }
    }
}
