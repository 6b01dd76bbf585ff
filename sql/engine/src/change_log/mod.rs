//! The log of row changes that replication slots read.
//!
//! While a slot exists, a transaction notes each change to a published table in its *body*, and its commit appends the
//! body to the log. The log lies in the same store as the rows, so a snapshot holds exactly the commits below its own
//! [`head`], and a crash takes back rows and log together. A position counts the bytes of all bodies so far.
//!
//! The log is cut into segments, each a tree from a commit's end position to its [`CommitRecord`], so trimming drops
//! whole trees. A long body lies in a tree of its own, written as the transaction goes.
//!
//! A transaction finds out at its first write whether the log is on. A new slot therefore turns it on, waits for the
//! transactions that have already written, and only then takes its position.

mod capture;
mod entry;
mod identity;
mod reader;
mod shape;
mod slots;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use pgsub_storage::{self as storage, Column, ColumnId, Row, TreeId, View};
use pgsub_types::{Datum, Error, Lsn, Result, error};

pub(crate) use self::capture::{Capture, Mark, WriterCount};
pub use self::entry::{Entry, Origin, Verb};
pub(crate) use self::identity::check_identity;
pub use self::reader::{LogReader, Piece};
pub use self::shape::{Outlet, RowFilter, Shape, ShapeColumn, ShapeId};
pub use self::slots::{HeldSlot, Progress, Slot, SlotOptions, Slots, check_slot_name};
use crate::{Engine, Waker};

const HEAD_KEY: &[u8] = b"changes/head";
const SYSTEM_ID_KEY: &[u8] = b"changes/system";
/// Followed by a segment's number, then `t` and the id of a tree, or `s` and the id of a shape, that goes with it.
const SEGMENT_PREFIX: &[u8] = b"changes/segment/";
const SEGMENT_BITS: u32 = 23;
const FIRST_SEGMENT_TREE: u64 = 1 << 62;
/// Positions start here, since `0/0` means none.
const FIRST_POSITION: Lsn = Lsn(1 << 24);

#[derive(Default)]
pub(crate) struct ChangeLog {
    /// Whether any slot needs changes.
    is_on: AtomicBool,
    slots: Mutex<BTreeMap<String, Slot>>,
    /// The segments below this one are known to be gone.
    trimmed_below: Mutex<u64>,
    shapes: shape::Cache,
    /// The senders that have sent everything.
    waiting: Mutex<Vec<(u32, Arc<dyn Waker>)>>,
}

/// Where the log ends in this snapshot.
pub fn head(view: &View) -> Lsn {
    let stored = view.meta(HEAD_KEY).and_then(|bytes| bytes[..].try_into().ok());
    stored.map_or(FIRST_POSITION, |bytes| Lsn(u64::from_be_bytes(bytes)))
}

/// Makes a copy of the store another publisher, with no slots: their subscribers follow the original.
pub fn disown(storage: &mut storage::Transaction) {
    storage.view().meta_with_prefix(slots::SLOT_PREFIX).iter().for_each(|(key, _)| storage.delete_meta(key));
    storage.delete_meta(SYSTEM_ID_KEY);
}

impl Engine {
    /// Tells this log from any other. It is chosen when first asked for.
    pub fn system_identifier(&self) -> Result<i64> {
        let stored = |view: &View| Some(i64::from_be_bytes(view.meta(SYSTEM_ID_KEY)?[..].try_into().ok()?));
        let mut id = 0;
        let commit = self.store().begin().commit_with(|storage, latest| {
            id = stored(latest).unwrap_or_else(|| {
                let id = rand::random_range(1..i64::MAX);
                storage.put_meta(SYSTEM_ID_KEY, &id.to_be_bytes());
                id
            });
            Ok(())
        })?;
        self.store().wait_durable(commit).map(|()| id)
    }

    /// Where the log ends, once that much of it is on disk.
    pub fn durable_head(&self) -> Result<Lsn> {
        let view = self.store().snapshot();
        self.store().wait_durable(view.seq()).map(|()| head(&view))
    }
}

struct CommitRecord<'a> {
    /// Of the whole body, which ends at the record's key.
    length: u64,
    time: i64,
    /// The tree that has the start of a long body, and how many chunks are in it.
    chunks: Option<(TreeId, u64)>,
    tail: &'a [u8],
}

impl<'a> CommitRecord<'a> {
    const COLUMNS: [ColumnId; 5] = [1, 2, 3, 4, 5];

    /// Call under the commit lock. Returns the new head.
    fn append(&self, storage: &mut storage::Transaction, shapes: &[Arc<shape::Encoded>]) -> Result<Lsn> {
        let end = advance_head(storage, self.length);
        let (segment, (tree, chunks)) = (segment_of(end), self.chunks.unwrap_or((TreeId(0), 0)));
        let trees = [segment_tree(segment)].into_iter().chain(self.chunks.map(|(tree, _)| tree));
        let trees = trees.map(|tree| (segment_key(segment, b't', tree.0), &[][..]));
        let shapes = shapes.iter().map(|shape| (segment_key(segment, b's', shape.id.0), &shape.json[..]));
        for (key, value) in trees.chain(shapes) {
            if storage.view().meta(&key).is_none() {
                storage.put_meta(&key, value);
            }
        }
        let [length, tree, chunks] = [self.length, tree.0, chunks].map(|number| Datum::Int(number.cast_signed()));
        let datums = [length, Datum::Int(self.time), tree, chunks, Datum::Bytes(self.tail)];
        let cells: [_; 5] = std::array::from_fn(|index| (Self::COLUMNS[index], datums[index]));
        storage.put(segment_tree(segment), &end.0.to_be_bytes(), &cells)?;
        Ok(end)
    }

    fn read(row: &'a Row, columns: &'a [Column; 5]) -> Result<Self> {
        match row.datums(columns)?[..] {
            [Datum::Int(length), Datum::Int(time), Datum::Int(tree), Datum::Int(chunks), Datum::Bytes(tail)] => {
                let chunks = (chunks > 0).then_some((TreeId(tree.cast_unsigned()), chunks.cast_unsigned()));
                Ok(CommitRecord { length: length.cast_unsigned(), time, chunks, tail })
            }
            _ => Err(damaged()),
        }
    }
}

fn advance_head(storage: &mut storage::Transaction, bytes: u64) -> Lsn {
    let end = Lsn(head(storage.view()).0 + bytes);
    storage.put_meta(HEAD_KEY, &end.0.to_be_bytes());
    end
}

/// A commit belongs to the segment that it ends in.
fn segment_of(end: Lsn) -> u64 {
    end.0 >> SEGMENT_BITS
}

fn segment_tree(segment: u64) -> TreeId {
    TreeId(FIRST_SEGMENT_TREE + segment)
}

fn segment_key(segment: u64, kind: u8, id: u64) -> Vec<u8> {
    [SEGMENT_PREFIX, &segment.to_be_bytes(), &[kind], &id.to_be_bytes()].concat()
}

fn drop_segments_below(storage: &mut storage::Transaction, limit: u64) {
    for (key, _) in storage.view().meta_with_prefix(SEGMENT_PREFIX) {
        let Some((segment, [kind, id @ ..])) = key[SEGMENT_PREFIX.len()..].split_first_chunk() else { continue };
        if u64::from_be_bytes(*segment) >= limit {
            return;
        }
        if let (b't', Ok(id)) = (kind, id.try_into()) {
            storage.clear(TreeId(u64::from_be_bytes(id)));
        }
        storage.delete_meta(&key);
    }
}

/// `max_slot_wal_keep_size` in bytes; `None` for no limit.
pub fn size_limit(engine: &Engine) -> Option<u64> {
    u64::try_from(engine.settings().integer("max_slot_wal_keep_size")).ok().map(|megabytes| megabytes << 20)
}

fn damaged() -> Error {
    error!(DATA_CORRUPTED, "the change log is damaged")
}
