//! Reading the log in order, a bounded piece at a time. A reader holds no snapshot, so a slow one keeps no old rows.

use std::sync::Arc;

use pgsub_storage::{Chunk, Column, ColumnId, KeyRange, Row, Scan, ScanOptions, Store, TreeId};
use pgsub_types::{Datum, Error, Lsn, Result, Vector};

use super::{CommitRecord, Shape, ShapeId, damaged, head, segment_key, segment_of, segment_tree};
use crate::{Engine, Worker};

pub(super) const CHUNK_COLUMN: ColumnId = 1;

pub struct LogReader {
    engine: Arc<Engine>,
    /// Every commit that ends at or before this has been read.
    position: Lsn,
    /// Only commits that end at or before this are read.
    limit: Lsn,
    /// The segment that is being read, and the rest of its commits.
    segment: Option<(u64, Rows)>,
    commit: Option<OpenCommit>,
    /// The chunk that the last piece borrows from.
    chunk: Option<Row>,
    columns: [Column; 5],
    /// For a part of the log that is gone.
    lost: Error,
}

struct OpenCommit {
    row: Row,
    end: Lsn,
    /// Where the next piece starts.
    next: Lsn,
    chunks: Option<Rows>,
}

/// Whole entries of one commit.
pub struct Piece<'a> {
    pub start: Lsn,
    pub entries: &'a [u8],
    /// Where its commit starts and ends.
    pub commit: [Lsn; 2],
    pub commit_time: i64,
    store: &'a Store,
    lost: &'a Error,
}

/// A scan, row by row.
struct Rows {
    scan: Scan,
    chunk: Option<(Chunk, Vector)>,
    next: usize,
}

impl Rows {
    fn new(store: &Store, tree: TreeId, range: KeyRange) -> Rows {
        Rows {
            scan: store.snapshot().scan(tree, ScanOptions { range, ..ScanOptions::default() }),
            chunk: None,
            next: 0,
        }
    }

    /// A row, and its key as a number.
    fn next(&mut self) -> Result<Option<(u64, Row)>> {
        if self.chunk.as_ref().is_none_or(|(chunk, _)| self.next == chunk.rows()) {
            let with_keys = |chunk: Chunk| (chunk.keys(), chunk);
            (self.chunk, self.next) = (self.scan.next_chunk()?.map(with_keys).map(|(keys, chunk)| (chunk, keys)), 0);
        }
        let Some((chunk, keys)) = &self.chunk else { return Ok(None) };
        let key = keys.get(self.next).bytes().try_into().map_err(|_| damaged())?;
        self.next += 1;
        Ok(Some((u64::from_be_bytes(key), chunk.row(self.next - 1))))
    }
}

impl LogReader {
    /// Starts with the commit that `position` lies in.
    pub(super) fn new(engine: Arc<Engine>, position: Lsn, lost: Error) -> LogReader {
        let columns = CommitRecord::COLUMNS.map(Column::new);
        LogReader { engine, position, limit: Lsn(0), segment: None, commit: None, chunk: None, columns, lost }
    }

    /// Lets it read all that has been committed, once that is on disk. Returns where that ends.
    pub fn extend(&mut self) -> Result<Lsn> {
        let view = self.engine.store().snapshot();
        if head(&view) > self.limit {
            self.engine.store().wait_durable(view.seq())?;
            (self.limit, self.segment) = (head(&view), None);
        }
        Ok(self.limit)
    }

    pub fn limit(&self) -> Lsn {
        self.limit
    }

    /// Has the next commit wake the worker's connection. Returns false if there already is more to read.
    pub fn wake_on_commit(&self, worker: &Worker) -> bool {
        let mut waiting = self.engine.change_log.waiting.lock();
        if waiting.iter().all(|(pid, _)| *pid != worker.pid()) {
            waiting.extend(worker.0.backend.client.as_ref().map(|client| (worker.pid(), client.waker.clone())));
        }
        head(&self.engine.store().snapshot()) <= self.limit
    }

    /// `None` once everything up to the last [`Self::extend`] has been read.
    pub fn next_piece(&mut self) -> Result<Option<Piece<'_>>> {
        if self.commit.as_ref().is_none_or(|commit| commit.next == commit.end) {
            self.commit = self.next_commit()?;
        }
        let Some(commit) = &mut self.commit else { return Ok(None) };
        let record = CommitRecord::read(&commit.row, &self.columns)?;
        let left = commit.end.0 - commit.next.0;
        let entries = if left == record.tail.len() as u64 {
            record.tail
        } else {
            let chunk = commit.chunks.as_mut().map(Rows::next).transpose()?.flatten();
            match self.chunk.insert(chunk.ok_or_else(|| self.lost.clone())?.1).datum(CHUNK_COLUMN)? {
                Some(Datum::Bytes(entries)) if entries.len() as u64 <= left => entries,
                _ => return Err(damaged()),
            }
        };
        let start = commit.next;
        commit.next.0 += entries.len() as u64;
        let (store, lost, commit) = (self.engine.store(), &self.lost, [Lsn(commit.end.0 - record.length), commit.end]);
        Ok(Some(Piece { start, entries, commit, commit_time: record.time, store, lost }))
    }

    fn next_commit(&mut self) -> Result<Option<OpenCommit>> {
        let store = self.engine.store();
        while self.position < self.limit {
            let open = |segment: u64| {
                let [start, end] = [self.position, self.limit].map(|position| (position.0 + 1).to_be_bytes().to_vec());
                (segment, Rows::new(store, segment_tree(segment), KeyRange { start, end: Some(end) }))
            };
            let (segment, commits) = self.segment.get_or_insert_with(|| open(segment_of(self.position)));
            let Some((end, row)) = commits.next()? else {
                if *segment >= segment_of(self.limit) {
                    return Err(self.lost.clone());
                }
                self.segment = Some(open(*segment + 1));
                continue;
            };
            let record = CommitRecord::read(&row, &self.columns)?;
            let start = Lsn(end.checked_sub(record.length).ok_or_else(damaged)?);
            if start > self.position {
                return Err(self.lost.clone());
            }
            self.position = Lsn(end);
            // A commit with no entries only sets a new slot's position apart from earlier ones.
            if record.chunks.is_some() || !record.tail.is_empty() {
                let chunks = record.chunks.map(|(tree, _)| Rows::new(store, tree, KeyRange::all()));
                return Ok(Some(OpenCommit { row, end: Lsn(end), next: start, chunks }));
            }
        }
        (self.segment, self.chunk) = (None, None);
        Ok(None)
    }
}

impl Piece<'_> {
    /// A shape that one of its entries names.
    pub fn shape(&self, id: ShapeId) -> Result<Shape> {
        let json = self.store.snapshot().meta(&segment_key(segment_of(self.commit[1]), b's', id.0));
        serde_json::from_slice(&json.ok_or_else(|| self.lost.clone())?).map_err(|_| damaged())
    }
}
