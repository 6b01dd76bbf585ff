//! The messages of the pgoutput plugin, protocol versions 1 to 4.
//!
//! Decoding borrows from the input and checks the whole message, so what it returns can be read without errors.
//! Times are microseconds since 2000-01-01 UTC.

use pgsub_types::{Lsn, Result};
use serde::{Deserialize, Serialize};

use crate::reader::{Reader, violation};

/// An option of pgsub's, whose value is the subscriber's system identifier. Each change that has a time of its own then
/// follows a logical message with this prefix, which holds that time.
pub const WRITE_TIMES: &str = "pgsub_write_times";

/// A transaction id of the publisher.
pub type Xid = u32;

/// The publisher's OID for a table, which means nothing here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RelationId(pub u32);

/// Where and when a transaction committed or prepared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Finish {
    /// The start of its commit or prepare record.
    pub lsn: Lsn,
    /// The end of that record: the position to resume from.
    pub end_lsn: Lsn,
    pub time: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prepared<'a> {
    pub finish: Finish,
    pub xid: Xid,
    pub gid: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    Begin {
        commit_lsn: Lsn,
        time: i64,
        xid: Xid,
    },
    Commit(Finish),
    /// The transaction was itself replicated from elsewhere.
    Origin {
        name: &'a str,
    },
    Relation(Relation),
    /// Names a type ahead of a relation that uses it.
    Type {
        oid: u32,
        schema: &'a str,
        name: &'a str,
    },
    Insert {
        relation: RelationId,
        new: Tuple<'a>,
    },
    /// `old` is the key if it changed or is stored out of line, and the whole row under identity FULL.
    Update {
        relation: RelationId,
        old: Option<Tuple<'a>>,
        new: Tuple<'a>,
    },
    Delete {
        relation: RelationId,
        old: Tuple<'a>,
    },
    Truncate {
        relations: Vec<RelationId>,
        restart_identity: bool,
    },
    /// From `pg_logical_emit_message`.
    Logical {
        prefix: &'a str,
        content: &'a [u8],
    },
    StreamStart {
        xid: Xid,
        first: bool,
    },
    StreamStop,
    StreamCommit {
        xid: Xid,
        finish: Finish,
    },
    /// Aborts one subtransaction, or everything if `sub_xid` is `xid`.
    StreamAbort {
        xid: Xid,
        sub_xid: Xid,
    },
    BeginPrepare(Prepared<'a>),
    Prepare(Prepared<'a>),
    StreamPrepare(Prepared<'a>),
    CommitPrepared(Prepared<'a>),
    RollbackPrepared {
        prepare_end_lsn: Lsn,
        end_lsn: Lsn,
        xid: Xid,
        gid: &'a str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relation {
    pub id: RelationId,
    pub schema: String,
    pub name: String,
    pub identity_is_full: bool,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub in_identity: bool,
    pub type_oid: u32,
    pub typmod: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    Null,
    /// A large value that the update did not touch, and that is not sent. It is not NULL.
    Unchanged,
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

/// The fields of one row, as an iterator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuple<'a> {
    count: u16,
    bytes: &'a [u8],
}

impl<'a> Tuple<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let count = reader.u16()?;
        let bytes = reader.rest();
        for _ in 0..count {
            read_field(reader)?;
        }
        Ok(Tuple { count, bytes: &bytes[..bytes.len() - reader.rest().len()] })
    }

    pub fn width(&self) -> usize {
        self.count.into()
    }

    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let mut reader = Reader::new(self.bytes);
        (0..self.count).map_while(move |_| read_field(&mut reader).ok())
    }
}

#[inline]
fn read_field<'a>(reader: &mut Reader<'a>) -> Result<Field<'a>> {
    match reader.u8()? {
        b'n' => Ok(Field::Null),
        b'u' => Ok(Field::Unchanged),
        kind @ (b't' | b'b') => {
            let length = reader.u32()?;
            let bytes = reader.bytes(length as usize)?;
            Ok(if kind == b't' { Field::Text(bytes) } else { Field::Binary(bytes) })
        }
        kind => Err(violation(format!("unrecognized data representation type \"{}\"", kind.escape_ascii()))),
    }
}

/// Decodes a message. Between `StreamStart` and `StreamStop` (`in_stream`), changes also name the subtransaction
/// that made them, which is returned with them.
#[inline]
pub fn decode(bytes: &[u8], in_stream: bool) -> Result<(Message<'_>, Option<Xid>)> {
    let mut reader = Reader::new(bytes);
    let tag = reader.u8()?;
    let xid = if in_stream && b"RYIUDTM".contains(&tag) { Some(reader.u32()?) } else { None };
    let message = read_body(tag, &mut reader)?;
    reader.finish()?;
    Ok((message, xid))
}

#[inline]
fn read_body<'a>(tag: u8, r: &mut Reader<'a>) -> Result<Message<'a>> {
    Ok(match tag {
        b'B' => Message::Begin { commit_lsn: r.lsn()?, time: r.i64()?, xid: r.u32()? },
        b'C' => Message::Commit(read_finish(after_flags(r)?)?),
        b'I' => Message::Insert { relation: RelationId(r.u32()?), new: read_marked(r, b"N")? },
        b'U' => {
            let relation = RelationId(r.u32()?);
            let old = if r.rest().first() == Some(&b'N') { None } else { Some(read_marked(r, b"KO")?) };
            Message::Update { relation, old, new: read_marked(r, b"N")? }
        }
        b'D' => Message::Delete { relation: RelationId(r.u32()?), old: read_marked(r, b"KO")? },
        b'T' => {
            let (count, flags) = (r.u32()?, r.u8()?);
            let relations = (0..count).map(|_| r.u32().map(RelationId)).collect::<Result<_>>()?;
            Message::Truncate { relations, restart_identity: flags & 2 != 0 }
        }
        b'O' => {
            r.lsn()?;
            Message::Origin { name: r.str()? }
        }
        b'R' => Message::Relation(read_relation(r)?),
        b'Y' => Message::Type { oid: r.u32()?, schema: r.str()?, name: r.str()? },
        b'M' => {
            let (_transactional, _lsn, prefix, length) = (r.u8()?, r.lsn()?, r.str()?, r.u32()?);
            Message::Logical { prefix, content: r.bytes(length as usize)? }
        }
        b'S' => Message::StreamStart { xid: r.u32()?, first: r.u8()? == 1 },
        b'E' => Message::StreamStop,
        b'c' => Message::StreamCommit { xid: r.u32()?, finish: read_finish(after_flags(r)?)? },
        b'A' => {
            let message = Message::StreamAbort { xid: r.u32()?, sub_xid: r.u32()? };
            // Protocol 4 adds the abort's position and time.
            if !r.rest().is_empty() {
                r.bytes(16)?;
            }
            message
        }
        b'b' => Message::BeginPrepare(read_prepared(r)?),
        b'P' => Message::Prepare(read_prepared(after_flags(r)?)?),
        b'p' => Message::StreamPrepare(read_prepared(after_flags(r)?)?),
        b'K' => Message::CommitPrepared(read_prepared(after_flags(r)?)?),
        b'r' => {
            let (prepare_end_lsn, end_lsn, _times) = (after_flags(r)?.lsn()?, r.lsn()?, r.bytes(16)?);
            Message::RollbackPrepared { prepare_end_lsn, end_lsn, xid: r.u32()?, gid: r.str()? }
        }
        _ => {
            return Err(violation(format!("invalid logical replication message type \"{}\"", tag.escape_ascii())));
        }
    })
}

fn after_flags<'r, 'a>(r: &'r mut Reader<'a>) -> Result<&'r mut Reader<'a>> {
    match r.u8()? {
        0 => Ok(r),
        flags => Err(violation(format!("unrecognized flags {flags} in logical replication message"))),
    }
}

#[inline]
fn read_marked<'a>(r: &mut Reader<'a>, marks: &[u8]) -> Result<Tuple<'a>> {
    match r.u8()? {
        mark if marks.contains(&mark) => Tuple::read(r),
        mark => Err(violation(format!("unexpected tuple type \"{}\"", mark.escape_ascii()))),
    }
}

fn read_finish(r: &mut Reader<'_>) -> Result<Finish> {
    Ok(Finish { lsn: r.lsn()?, end_lsn: r.lsn()?, time: r.i64()? })
}

fn read_prepared<'a>(r: &mut Reader<'a>) -> Result<Prepared<'a>> {
    Ok(Prepared { finish: read_finish(r)?, xid: r.u32()?, gid: r.str()? })
}

fn read_relation(r: &mut Reader<'_>) -> Result<Relation> {
    let (id, schema, name) = (RelationId(r.u32()?), r.str()?, r.str()?.to_owned());
    let schema = if schema.is_empty() { "pg_catalog" } else { schema }.to_owned();
    let identity_is_full = r.u8()? == b'f';
    let columns = (0..r.u16()?)
        .map(|_| {
            let in_identity = r.u8()? & 1 != 0;
            Ok(Column { in_identity, name: r.str()?.to_owned(), type_oid: r.u32()?, typmod: r.i32()? })
        })
        .collect::<Result<_>>()?;
    Ok(Relation { id, schema, name, identity_is_full, columns })
}

#[cfg(test)]
mod tests {
    use super::*;

    const UPDATE: &[u8] = b"U\0\0\x40\x01K\0\x02t\0\0\0\x017nN\0\x02b\0\0\0\x02\x01\x02u";

    #[test]
    fn an_update_carries_both_tuples() {
        let (Message::Update { relation, old: Some(old), new }, None) = decode(UPDATE, false).unwrap() else {
            panic!("not an update with an old key");
        };
        assert_eq!(relation, RelationId(0x4001));
        assert_eq!(old.fields().collect::<Vec<_>>(), [Field::Text(b"7"), Field::Null]);
        assert_eq!(new.fields().collect::<Vec<_>>(), [Field::Binary(&[1, 2]), Field::Unchanged]);
    }

    #[test]
    fn a_streamed_change_names_its_subtransaction() {
        let streamed = [b"U\0\0\0\x09", &UPDATE[1..]].concat();
        assert_eq!(decode(&streamed, true).unwrap(), (decode(UPDATE, false).unwrap().0, Some(9)));
    }

    #[test]
    fn short_long_and_unknown_messages_are_refused() {
        for length in 0..UPDATE.len() {
            assert!(decode(&UPDATE[..length], false).is_err(), "cut at {length}");
        }
        assert!(decode(&[UPDATE, b"x"].concat(), false).is_err());
        assert!(decode(b"Z", false).is_err());
    }

    proptest::proptest! {
        #[test]
        fn no_bytes_panic(tag in "[BCIUDTORYMSEcAbPpKr]", body in proptest::collection::vec(0..=255u8, 0..48), in_stream: bool) {
            let _ = decode(&[tag.as_bytes(), &body].concat(), in_stream);
        }
    }
}
