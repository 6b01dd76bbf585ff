//! Turns the change log into pgoutput messages, each framed as the wire's XLogData.
//!
//! A commit of apply holds many of a publisher's transactions, and each goes out as one of its own. A transaction's
//! commit position is where it starts in the log, which is known at its Begin, and its end position is where the next
//! starts. Every message but Commit bears the former, so a subscriber that confirms what it has received halfway
//! through a transaction gets all of it again.

use std::sync::Arc;

use foldhash::HashMap;
use pgsub_engine::change_log::{Entry, HeldSlot, LogReader, Origin, Piece, ShapeId, Verb};
use pgsub_engine::{Context, Format, write_value};
use pgsub_planner::parse::NamedOption;
use pgsub_protocol::pgoutput::WRITE_TIMES;
use pgsub_types::datetime::timestamp;
use pgsub_types::row::Reader;
use pgsub_types::{Datum, Lsn, Oid, Result};

use super::options::Options;
use super::route::Route;

/// CopyData's tag and length, then XLogData's tag, two positions and time.
const HEADER_BYTES: usize = 5 + 1 + 3 * 8;
/// Past this many shapes they are all forgotten, so that dropped tables do not pile up.
const SHAPES_MAX: usize = 8192;
/// Lower transaction ids have special meanings.
const FIRST_XID: u64 = 3;

pub(super) struct Output {
    pub log: LogReader,
    decoder: Decoder,
}

struct Decoder {
    options: Options,
    /// Transactions that start before this are passed over.
    from: Lsn,
    shapes: HashMap<ShapeId, Known>,
    writer: Writer,
}

struct Known {
    width: usize,
    route: Option<Route>,
}

#[derive(Default)]
struct Writer {
    open: Open,
    /// What each table was last described as.
    described: HashMap<Oid, Arc<[Vec<u8>]>>,
    /// Tables that were truncated together must be sent together, as foreign keys may join them.
    truncated: Vec<Oid>,
    restarts_identity: bool,
    clock: i64,
    /// The end of the last transaction that was sent.
    told: Lsn,
}

/// The transaction being read or, between two, where the next will start.
#[derive(Clone, Copy, Default)]
struct Open {
    start: Lsn,
    time: i64,
    origin: Option<Origin>,
    is_wanted: bool,
    has_begun: bool,
    /// A write time that has yet to be sent.
    written_at: Option<i64>,
}

impl Output {
    pub fn new(context: &Context, slot: &HeldSlot, from: Lsn, options: &[NamedOption]) -> Result<Output> {
        let (log, from) = slot.read(context, from)?;
        let options = Options::read(context, options)?;
        Ok(Output { log, decoder: Decoder { options, from, shapes: HashMap::default(), writer: Writer::default() } })
    }

    /// Appends the messages of some more of the log. Returns false if it has been read to its limit.
    pub fn fill(&mut self, context: &Context, out: &mut Vec<u8>, bytes: usize) -> Result<bool> {
        self.decoder.writer.clock = timestamp::now();
        let mut read = 0;
        while read < bytes {
            let Some(piece) = self.log.next_piece()? else {
                self.decoder.writer.open.start = self.log.limit();
                return Ok(false);
            };
            read += piece.entries.len();
            self.decoder.decode(context, &piece, out)?;
        }
        Ok(true)
    }

    /// Every transaction that commits before this has been put out.
    pub fn position(&self) -> Lsn {
        self.decoder.writer.open.start.max(self.decoder.from.min(self.log.limit()))
    }

    /// The furthest position that the messages so far have told of.
    pub fn told(&self) -> Lsn {
        self.decoder.writer.told
    }
}

impl Decoder {
    fn decode(&mut self, context: &Context, piece: &Piece<'_>, out: &mut Vec<u8>) -> Result<()> {
        if piece.start == piece.commit[0] {
            self.start(piece.start, piece.commit_time, None);
        }
        let (mut reader, end) = (Reader::new(piece.entries), piece.start.0 + piece.entries.len() as u64);
        let mut datums = Vec::new();
        while !reader.rest().is_empty() {
            let position = Lsn(end - reader.rest().len() as u64);
            match Entry::read(&mut reader)? {
                Entry::Origin(origin) => {
                    self.writer.commit(position, out);
                    self.start(position, origin.time, Some(origin));
                }
                Entry::Time(time) => self.writer.open.written_at = self.options.time_offset.map(|offset| time + offset),
                Entry::Change(verb, shape) => {
                    if !self.shapes.contains_key(&shape) {
                        self.learn(context, piece, shape)?;
                    }
                    let Known { width, route } = &self.shapes[&shape];
                    datums.clear();
                    for _ in 0..width * verb.rows() {
                        datums.push(reader.datum()?);
                    }
                    if let Some(route) = route.as_ref().filter(|_| self.writer.open.is_wanted) {
                        self.writer.change(context, route, verb, &datums, out)?;
                    }
                }
            }
        }
        if end == piece.commit[1].0 {
            self.writer.commit(Lsn(end), out);
        }
        Ok(())
    }

    fn start(&mut self, start: Lsn, time: i64, origin: Option<Origin>) {
        let is_wanted = start >= self.from && !(self.options.only_local && origin.is_some());
        self.writer.open = Open { start, time, origin, is_wanted, ..Open::default() };
    }

    #[cold]
    fn learn(&mut self, context: &Context, piece: &Piece<'_>, id: ShapeId) -> Result<()> {
        if self.shapes.len() >= SHAPES_MAX {
            self.shapes.clear();
            self.writer.described.clear();
        }
        let shape = piece.shape(id)?;
        let route =
            if shape.database == context.database() { Route::new(context, &shape, &self.options)? } else { None };
        // Subscribers look for DDL when a table is described, even if it is described as before.
        route.as_ref().and_then(|route| self.writer.described.remove(&route.table));
        self.shapes.insert(id, Known { width: shape.columns.len(), route });
        Ok(())
    }
}

impl Writer {
    #[inline]
    fn change(
        &mut self,
        context: &Context,
        route: &Route,
        verb: Verb,
        datums: &[Datum<'_>],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let kept = |row, is_sent: bool| is_sent.then_some(row);
        let (tag, old, new) = match verb {
            Verb::Insert => (b'I', None, kept(datums, route.inserts.have(context, datums)?)),
            Verb::Update => (b'U', None, kept(datums, route.updates.have(context, datums)?)),
            Verb::Delete => (b'D', kept(datums, route.deletes.have(context, datums)?), None),
            Verb::Replace => {
                let (old, new) = datums.split_at(datums.len() / 2);
                match (kept(old, route.updates.have(context, old)?), kept(new, route.updates.have(context, new)?)) {
                    (None, new) => (b'I', None, new),
                    (old, None) => (b'D', old, None),
                    (old, new) => (b'U', old, new),
                }
            }
            Verb::Truncate | Verb::TruncateRestartingIdentity => {
                self.truncate(route, verb == Verb::TruncateRestartingIdentity, out);
                return Ok(());
            }
        };
        if old.is_none() && new.is_none() {
            return Ok(());
        }
        self.send_truncated(out);
        self.introduce(route.table, if old.is_some() { &route.description_with_old } else { &route.description }, out);
        let start = self.open_frame(self.open.start, out);
        out.push(tag);
        out.extend_from_slice(&route.table.to_be_bytes());
        for (tag, row) in [(route.old_tag, old), (b'N', new)] {
            row.map_or(Ok(()), |row| write_tuple(context, route, tag, row, out))
                .inspect_err(|_| out.truncate(start))?;
        }
        close_frame(start, out);
        Ok(())
    }

    fn truncate(&mut self, route: &Route, restarts_identity: bool, out: &mut Vec<u8>) {
        if !route.truncates {
            return;
        } else if restarts_identity != self.restarts_identity || self.truncated.contains(&route.table) {
            self.send_truncated(out);
        }
        self.introduce(route.table, &route.description, out);
        self.truncated.push(route.table);
        self.restarts_identity = restarts_identity;
    }

    #[inline]
    fn send_truncated(&mut self, out: &mut Vec<u8>) {
        if !self.truncated.is_empty() {
            let (count, flags) = (self.truncated.len() as u32, if self.restarts_identity { 2 } else { 0 });
            let tables: Vec<u8> = self.truncated.drain(..).flat_map(Oid::to_be_bytes).collect();
            self.message(self.open.start, &[b"T", &count.to_be_bytes(), &[flags], &tables], out);
        }
    }

    /// Sends what must come before a change to the table.
    #[inline]
    fn introduce(&mut self, table: Oid, description: &Arc<[Vec<u8>]>, out: &mut Vec<u8>) {
        let Open { start, time, origin, has_begun, .. } = self.open;
        if !has_begun {
            self.open.has_begun = true;
            self.message(start, &[b"B", &start.0.to_be_bytes(), &time.to_be_bytes(), &xid(start).to_be_bytes()], out);
            if let Some(Origin { subscription, lsn, .. }) = origin {
                let mut name = itoa::Buffer::new();
                self.message(
                    start,
                    &[b"O", &lsn.0.to_be_bytes(), b"pg_", name.format(subscription).as_bytes(), &[0]],
                    out,
                );
            }
        }
        if let Some(time) = self.open.written_at.take() {
            self.message(
                start,
                &[b"M\x01", &start.0.to_be_bytes(), WRITE_TIMES.as_bytes(), b"\0\0\0\0\x08", &time.to_be_bytes()],
                out,
            );
        }
        let is_known = |known: &Arc<[Vec<u8>]>| Arc::ptr_eq(known, description) || known == description;
        if !self.described.get(&table).is_some_and(is_known) {
            self.described.insert(table, description.clone());
            description.iter().for_each(|message| self.message(start, &[message], out));
        }
    }

    fn commit(&mut self, end: Lsn, out: &mut Vec<u8>) {
        let Open { start, time, has_begun, .. } = self.open;
        if has_begun {
            self.send_truncated(out);
            self.message(end, &[b"C\0", &start.0.to_be_bytes(), &end.0.to_be_bytes(), &time.to_be_bytes()], out);
            self.told = end;
        }
        self.open = Open { start: end, ..Open::default() };
    }

    #[inline]
    fn message(&self, position: Lsn, parts: &[&[u8]], out: &mut Vec<u8>) {
        let start = self.open_frame(position, out);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        close_frame(start, out);
    }

    #[inline]
    fn open_frame(&self, position: Lsn, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.extend_from_slice(b"d\0\0\0\0w");
        out.extend_from_slice(
            [position.0, position.0, self.clock.cast_unsigned()].map(u64::to_be_bytes).as_flattened(),
        );
        start
    }
}

#[inline]
fn close_frame(start: usize, out: &mut [u8]) {
    let length = (out.len() - start - 1) as u32;
    out[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
}

/// The position and the message of the first frame, and the frames after it.
pub(super) fn split_frame(frames: &[u8]) -> Option<(Lsn, &[u8], &[u8])> {
    let length = u32::from_be_bytes(*frames.get(1..)?.first_chunk()?) as usize;
    let (frame, rest) = frames.split_at_checked(1 + length)?;
    Some((Lsn(u64::from_be_bytes(*frame.get(6..)?.first_chunk()?)), frame.get(HEADER_BYTES..)?, rest))
}

/// The id of the transaction that starts here. It serves only to tell it from its neighbours.
pub(super) fn xid(start: Lsn) -> u32 {
    (FIRST_XID + start.0 % ((1 << 32) - FIRST_XID)) as u32
}

#[inline]
fn write_tuple(context: &Context, route: &Route, tag: u8, row: &[Datum<'_>], out: &mut Vec<u8>) -> Result<()> {
    let encoding = context.settings().client_encoding;
    out.push(tag);
    out.extend_from_slice(&(route.columns.len() as u16).to_be_bytes());
    for column in &route.columns {
        let datum = row[column.position];
        if datum.is_null() || tag == b'K' && !column.in_identity {
            out.push(b'n');
        } else {
            out.push(if column.format == Format::Binary { b'b' } else { b't' });
            write_value(&column.ty, datum, column.format, encoding, context, out)?;
        }
    }
    Ok(())
}
