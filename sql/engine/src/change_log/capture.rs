//! Gathering a transaction's body, and appending it to the log when the transaction commits.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use pgsub_catalog::Relation;
use pgsub_storage::{self as storage, TreeId};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Datum, Lsn, Oid, Result};

use super::shape::Encoded;
use super::{CommitRecord, Entry, Origin, Verb, advance_head, size_limit};
use crate::{Context, Engine, Transaction};

/// A body goes to its own tree in chunks of about this size, cut between entries.
const CHUNK_BYTES: usize = 256 << 10;
/// The log's size is checked each time that its head passes a multiple of this.
const TIDY_BYTES: u64 = 1 << 20;

/// How many of a backend's transactions have begun to write rows, and how many of those have ended.
#[derive(Default)]
pub(crate) struct WriterCount {
    pub(super) begun: AtomicU64,
    pub(super) ended: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Capture {
    has_written: AtomicBool,
    /// Settled at the first write.
    is_on: AtomicBool,
    body: Mutex<Body>,
}

#[derive(Default)]
struct Body {
    extent: Extent,
    tail: Vec<u8>,
    /// Gets `tail` when that becomes a chunk, for the savepoints that need it back.
    sealed: Option<Sealed>,
    /// Of the transaction that the next change belongs to, if that is not the one of the change before.
    next_origin: Option<Origin>,
    /// By table, with the version of the transaction's catalog.
    shapes: HashMap<Oid, (u64, Option<Arc<Encoded>>)>,
    used: Vec<Arc<Encoded>>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    /// The tree that has all but the tail, and how many chunks are in it.
    chunks: Option<(TreeId, u64)>,
    chunk_bytes: u64,
    /// The body has outgrown the whole log, and is only counted. Its commit leaves a gap that no slot gets past.
    is_too_long: bool,
    time: i64,
    /// A copy agrees with the other tables only at the end of its commit, so that is not cut into transactions.
    has_copy: bool,
}

type Sealed = Arc<OnceLock<Vec<u8>>>;

/// A body at some moment.
#[derive(Clone)]
pub(crate) struct Mark(Option<(Extent, usize, Sealed)>);

impl Capture {
    pub fn mark(&self) -> Mark {
        Mark(self.body().map(|mut body| (body.extent, body.tail.len(), body.sealed.get_or_insert_default().clone())))
    }

    pub fn rollback_to(&self, mark: &Mark) {
        let Some(mut body) = self.body() else { return };
        let (extent, length, sealed) = mark.0.clone().unwrap_or_default();
        if let Some(tail) = sealed.get() {
            body.tail.clone_from(tail);
        }
        body.tail.truncate(length);
        body.extent = extent;
    }

    fn body(&self) -> Option<MutexGuard<'_, Body>> {
        self.is_on.load(Relaxed).then(|| self.body.lock())
    }

    /// Call under the commit lock. Returns the part of the log that the commit takes up, if any.
    pub fn append(&self, engine: &Engine, storage: &mut storage::Transaction) -> Result<Option<[Lsn; 2]>> {
        let Some(body) = self.body() else { return Ok(None) };
        let Extent { chunks, chunk_bytes, is_too_long, .. } = body.extent;
        let length = chunk_bytes + body.tail.len() as u64;
        let end = if length == 0 || !engine.change_log.is_on.load(SeqCst) {
            chunks.into_iter().for_each(|(tree, _)| storage.clear(tree));
            return Ok(None);
        } else if is_too_long {
            advance_head(storage, length)
        } else {
            CommitRecord { length, time: timestamp::now(), chunks, tail: &body.tail }.append(storage, &body.used)?
        };
        Ok(Some([Lsn(end.0 - length), end]))
    }

    /// Call after the commit or rollback. It can then serve another transaction.
    pub fn end(&self, count: &WriterCount) {
        if self.has_written.load(Relaxed) {
            if self.is_on.swap(false, Relaxed) {
                *self.body.lock() = Body::default();
            }
            self.has_written.store(false, Relaxed);
            count.ended.fetch_add(1, SeqCst);
        }
    }
}

impl Engine {
    /// Call after a commit that took up this part of the log.
    pub(crate) fn log_has_grown(&self, [start, end]: [Lsn; 2]) {
        let waiting = std::mem::take(&mut *self.change_log.waiting.lock());
        waiting.iter().for_each(|(_, sender)| sender.notify());
        if start.0 / TIDY_BYTES != end.0 / TIDY_BYTES {
            self.slots().tidy_or_warn();
        }
    }
}

impl Transaction {
    /// Whether its changes go to the log. Asking counts as writing.
    #[inline]
    pub(crate) fn is_logged(&self) -> bool {
        let capture = self.capture();
        if !capture.has_written.load(Relaxed) && !capture.has_written.swap(true, Relaxed) {
            // In this order, a new slot either is seen here or waits for this transaction.
            self.backend().writers.begun.fetch_add(1, SeqCst);
            capture.is_on.store(self.engine().change_log.is_on.load(SeqCst), Relaxed);
        }
        capture.is_on.load(Relaxed)
    }

    pub(super) fn has_written_rows(&self) -> bool {
        self.capture().has_written.load(Relaxed)
    }

    /// The changes from here on are those of a publisher's transaction, and go to subscribers as one of their own.
    pub fn set_origin(&self, origin: Origin) {
        if self.is_logged() {
            self.capture().body.lock().next_origin = Some(origin);
        }
    }
}

impl Context {
    /// Notes that a row of `table` itself has changed. `written_at` is for a change made here.
    pub(crate) fn log_change(
        &self,
        table: &Relation,
        old: Option<&[Datum<'_>]>,
        new: Option<&[Datum<'_>]>,
        written_at: Option<i64>,
    ) -> Result<()> {
        self.log(table, written_at, |shape, out| {
            let (verb, old) = match (old, new) {
                (None, _) => (Verb::Insert, None),
                (Some(_), None) => (Verb::Delete, old),
                (Some(old), Some(new)) if shape.needs_old_row(old, new) => (Verb::Replace, Some(old)),
                (Some(_), Some(_)) => (Verb::Update, None),
            };
            Entry::Change(verb, shape.id).write(out);
            old.map_or(Ok(()), |old| shape.write_row(self, old, true, out))?;
            new.map_or(Ok(()), |new| shape.write_row(self, new, false, out))
        })
    }

    /// Call for a partitioned table as well as for its partitions.
    pub(crate) fn log_truncate(&self, table: &Relation, restarts_identity: bool) -> Result<()> {
        self.log(table, None, |shape, out| {
            Entry::Change(if restarts_identity { Verb::TruncateRestartingIdentity } else { Verb::Truncate }, shape.id)
                .write(out);
            Ok(())
        })
    }

    /// Whether changes to the table go to the log.
    pub(crate) fn is_logged(&self, table: &Relation) -> Result<bool> {
        Ok(self.body_for(table)?.is_some())
    }

    fn log(
        &self,
        table: &Relation,
        written_at: Option<i64>,
        write: impl FnOnce(&Encoded, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let Some((mut body, shape)) = self.body_for(table)? else { return Ok(()) };
        let body = &mut *body;
        let is_first = body.tail.is_empty() && body.extent.chunk_bytes == 0;
        // Whatever replication writes is not local, be it a copy or a conflict's outcome.
        let copy = || {
            (is_first && self.backend().client.is_none())
                .then(|| Origin { time: timestamp::now(), ..Origin::default() })
        };
        if let Some(origin) = body.next_origin.take().filter(|_| !body.extent.has_copy).or_else(copy) {
            body.extent.has_copy = origin.subscription == 0;
            Entry::Origin(origin).write(&mut body.tail);
        }
        if let Some(time) = written_at.filter(|time| *time != body.extent.time) {
            Entry::Time(time).write(&mut body.tail);
            body.extent.time = time;
        }
        let start = body.tail.len();
        write(&shape, &mut body.tail).inspect_err(|_| body.tail.truncate(start))?;
        if body.tail.len() >= CHUNK_BYTES { body.cut_chunk(self.transaction()) } else { Ok(()) }
    }

    fn body_for(&self, table: &Relation) -> Result<Option<(MutexGuard<'_, Body>, Arc<Encoded>)>> {
        let transaction = self.transaction();
        if !transaction.is_logged() {
            return Ok(None);
        }
        let version = transaction.catalog_version();
        let body = transaction.capture().body.lock();
        if let Some((_, shape)) = body.shapes.get(&table.oid).filter(|(known, _)| *known == version) {
            return Ok(shape.clone().map(|shape| (body, shape)));
        }
        drop(body);
        // A fixed snapshot may be older than the publication that a new subscriber has just copied the table for.
        let catalog = transaction.latest_catalog()?;
        let shape = self.engine().change_log.shapes.get(&catalog, table)?;
        let mut body = transaction.capture().body.lock();
        let before = body.shapes.insert(table.oid, (version, shape.clone())).and_then(|(_, shape)| shape);
        body.used.extend(shape.clone().filter(|shape| before.is_none_or(|before| before.id != shape.id)));
        Ok(shape.map(|shape| (body, shape)))
    }
}

impl Body {
    fn cut_chunk(&mut self, transaction: &Transaction) -> Result<()> {
        let (engine, extent) = (transaction.engine(), &mut self.extent);
        let chunk_bytes = extent.chunk_bytes + self.tail.len() as u64;
        extent.is_too_long |= size_limit(engine).is_some_and(|limit| chunk_bytes > limit);
        if extent.is_too_long {
            extent.chunks.take().into_iter().for_each(|(tree, _)| transaction.storage().clear(tree));
        } else {
            let (tree, count) = extent.chunks.unwrap_or_else(|| (engine.store().new_tree(), 0));
            transaction.storage().put(
                tree,
                &count.to_be_bytes(),
                &[(super::reader::CHUNK_COLUMN, Datum::Bytes(&self.tail))],
            )?;
            extent.chunks = Some((tree, count + 1));
        }
        extent.chunk_bytes = chunk_bytes;
        match self.sealed.take() {
            Some(sealed) => _ = sealed.set(std::mem::take(&mut self.tail)),
            None => self.tail.clear(),
        }
        Ok(())
    }
}
