//! The entries of a transaction's body. Each is a tag byte and its fields; rows are packed datums, one for each
//! column of their [`super::Shape`].

use pgsub_types::row::{Reader, push_varint};
use pgsub_types::{Lsn, Oid, Result};

use super::{ShapeId, damaged};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// What follows is another transaction, which was replicated from elsewhere.
    Origin(Origin),
    /// When the rows that follow were written here.
    Time(i64),
    Change(Verb, ShapeId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// 0 for a copy, which is no one transaction of a publisher.
    pub subscription: Oid,
    pub lsn: Lsn,
    /// When the publisher committed it.
    pub time: i64,
}

/// In an old row, only the columns of the replica identity and of row filters have values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The new row follows.
    Insert = b'I' as isize,
    /// The new row follows, with the identity that the old one had.
    Update = b'U' as isize,
    /// The old row follows, then the new one.
    Replace = b'R' as isize,
    /// The old row follows.
    Delete = b'D' as isize,
    Truncate = b'T' as isize,
    TruncateRestartingIdentity = b'S' as isize,
}

impl Verb {
    /// How many rows follow.
    #[inline]
    pub fn rows(self) -> usize {
        match self {
            Verb::Truncate | Verb::TruncateRestartingIdentity => 0,
            Verb::Insert | Verb::Update | Verb::Delete => 1,
            Verb::Replace => 2,
        }
    }
}

const ORIGIN: u8 = b'O';
const TIME: u8 = b'@';

impl Entry {
    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>) {
        match self {
            Entry::Origin(Origin { subscription, lsn, time }) => {
                out.push(ORIGIN);
                [subscription.into(), lsn.0, time.cast_unsigned()]
                    .into_iter()
                    .for_each(|field| push_varint(out, field));
            }
            Entry::Time(time) => {
                out.push(TIME);
                push_varint(out, time.cast_unsigned());
            }
            Entry::Change(verb, shape) => {
                out.push(verb as u8);
                out.extend_from_slice(&shape.0.to_le_bytes());
            }
        }
    }

    /// Leaves the reader at the entry's rows.
    #[inline]
    pub fn read(reader: &mut Reader<'_>) -> Result<Entry> {
        use Verb::{Delete, Insert, Replace, Truncate, TruncateRestartingIdentity, Update};
        Ok(match reader.byte()? {
            ORIGIN => Entry::Origin(Origin {
                subscription: reader.varint()?.try_into().map_err(|_| damaged())?,
                lsn: Lsn(reader.varint()?),
                time: reader.varint()?.cast_signed(),
            }),
            TIME => Entry::Time(reader.varint()?.cast_signed()),
            tag => {
                let verbs = [Insert, Update, Replace, Delete, Truncate, TruncateRestartingIdentity];
                let verb = verbs.into_iter().find(|verb| *verb as u8 == tag).ok_or_else(damaged)?;
                Entry::Change(verb, ShapeId(u64::from_le_bytes(reader.take(8)?.try_into().map_err(|_| damaged())?)))
            }
        })
    }
}

#[test]
fn stored_bytes_stay_the_same() {
    let origin = Entry::Origin(Origin { subscription: 16400, lsn: Lsn(300), time: 5 });
    let entries = [origin, Entry::Time(128), Entry::Change(Verb::Replace, ShapeId(0x0102))];
    let mut body = Vec::new();
    entries.iter().for_each(|entry| entry.write(&mut body));
    assert_eq!(body, b"O\x90\x80\x01\xac\x02\x05@\x80\x01R\x02\x01\0\0\0\0\0\0");
    let mut reader = Reader::new(&body);
    assert_eq!(entries.map(|_| Entry::read(&mut reader).unwrap()), entries);
}
