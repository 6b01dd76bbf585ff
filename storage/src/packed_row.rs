//! A row as deltas and the log hold it: pairs of a varint column id and a packed datum, by ascending id.

use pgsub_types::Datum;
use pgsub_types::row::{self, Reader, push_varint};

use crate::ColumnId;

pub(crate) fn pack(cells: &[(ColumnId, Datum<'_>)], out: &mut Vec<u8>) {
    if !cells.is_sorted_by_key(|(id, _)| id) {
        let mut sorted = cells.to_vec();
        sorted.sort_by_key(|&(id, _)| id);
        return pack(&sorted, out);
    }
    for &(id, datum) in cells {
        push_varint(out, id.into());
        row::push(out, datum);
    }
}

/// Iterates over the cells, or finds them by id.
pub(crate) struct PackedRow<'a> {
    whole: &'a [u8],
    reader: Reader<'a>,
    /// The reader is past every cell with a lower id, and no others.
    next_id: u64,
}

const TRUSTED: &str = "the row was packed here, and checksummed if it was stored";

impl<'a> PackedRow<'a> {
    #[inline]
    pub fn new(packed: &'a [u8]) -> Self {
        PackedRow { whole: packed, reader: Reader::new(packed), next_id: 0 }
    }

    /// Ascending ids take one pass over the row between them.
    #[inline]
    pub fn find(&mut self, id: ColumnId) -> Option<Datum<'a>> {
        let id = u64::from(id);
        if id < self.next_id {
            self.reader = Reader::new(self.whole);
        }
        self.next_id = id + 1;
        while !self.reader.rest().is_empty() {
            let mut ahead = self.reader;
            let found = ahead.varint().expect(TRUSTED);
            if found > id {
                break;
            }
            let datum = ahead.datum().expect(TRUSTED);
            self.reader = ahead;
            if found == id {
                return Some(datum);
            }
        }
        None
    }

    pub fn cells(&self) -> impl Iterator<Item = (ColumnId, Datum<'a>)> + use<'a> {
        let mut reader = Reader::new(self.whole);
        std::iter::from_fn(move || {
            (!reader.rest().is_empty())
                .then(|| (reader.varint().expect(TRUSTED) as ColumnId, reader.datum().expect(TRUSTED)))
        })
    }
}
