//! Copies tables under one snapshot, over several connections. A large table is split by ranges of pages.

mod piece;
mod round;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;
use pgsub_catalog::Subscription;
use pgsub_engine::Transaction;
use pgsub_engine::writer::{BulkLoad, LoadedTable};
use pgsub_protocol::Connection;
use pgsub_types::{Error, Oid, Result};

pub use round::{Copied, Pending, Round};

use crate::definition::Definition;
use crate::monitor::{CopyProgress, Monitor};
use crate::publisher::{Publisher, Snapshot};
use crate::record::{RemoteOid, TableRecord};
use piece::{Piece, Plan};

/// Below 8 MB for each stream, another connection costs more than it saves.
const PIECE_PAGES_MIN: u64 = 1024;

pub struct Copier<'a> {
    /// Gives the local tables' definitions. Nothing is written to it.
    pub transaction: &'a Transaction,
    pub subscription: &'a Subscription,
    pub definition: &'a Definition,
    pub publisher: &'a Publisher,
    pub monitor: &'a Monitor,
}

/// Gets each table as soon as it is whole or has failed, on any of the copying threads.
pub type Deliver<'a> = dyn Fn(Oid, Result<LoadedTable>) + Sync + 'a;

struct Job<'a> {
    record: &'a TableRecord,
    progress: Arc<CopyProgress>,
    pages: u64,
    state: Mutex<JobState>,
}

#[derive(Default)]
struct JobState {
    started: Option<(Arc<Plan>, BulkLoad)>,
    pieces_left: u64,
    failure: Option<Error>,
}

impl Copier<'_> {
    /// The tables' sources must be as the snapshot has them.
    pub fn copy(&self, snapshot: &mut Snapshot, tables: &[TableRecord], deliver: &Deliver<'_>) -> Result<()> {
        let (streams, can_split) = (self.streams(), snapshot.connection.version() >= 14);
        let sizes = sizes(&mut snapshot.connection, tables)?;
        let job = |record| {
            let record: &TableRecord = record;
            let leaves = || record.source.files.keys().filter_map(|leaf| sizes.get(leaf));
            let progress = self.monitor.start_copy(
                record.local,
                self.transaction.worker().pid(),
                leaves().map(|size| size.rows).sum(),
            );
            Job { record, progress, pages: leaves().map(|size| size.pages).max().unwrap_or(0), state: Mutex::default() }
        };
        let mut jobs: Vec<_> = tables.iter().map(job).collect();
        jobs.sort_by_key(|job| job.pages);
        let mut pieces = Vec::new();
        for job in &jobs {
            let count = if can_split { (job.pages / PIECE_PAGES_MIN).clamp(1, streams) } else { 1 };
            job.state.lock().pieces_left = count;
            let edge = |n: u64| (1..count).contains(&n).then(|| job.pages * n / count);
            pieces.extend((0..count).map(|n| (job, Piece { from_page: edge(n), to_page: edge(n + 1) })));
        }
        let (next, begin) = (AtomicUsize::new(0), snapshot.begin());
        let work = || {
            let mut connection = None;
            while let Some((job, piece)) = pieces.get(next.fetch_add(1, Ordering::Relaxed)) {
                let copied = self.copy_piece(job, *piece, &begin, &mut connection);
                self.end_piece(job, copied, deliver);
            }
        };
        thread::scope(|scope| {
            for _ in 1..streams.min(pieces.len() as u64) {
                crate::thread("copy").spawn_scoped(scope, work)?;
            }
            work();
            Ok(())
        })
    }

    /// Each apply worker takes one of `max_logical_replication_workers`, and the rest are shared evenly.
    fn streams(&self) -> u64 {
        let engine = self.transaction.engine();
        let (settings, subscriptions) = (engine.settings(), engine.catalog().subscriptions().count().max(1) as i64);
        let share = settings.integer("max_logical_replication_workers") / subscriptions - 1;
        settings.integer("max_sync_workers_per_subscription").min(share).max(1).unsigned_abs()
    }

    fn copy_piece(&self, job: &Job<'_>, piece: Piece, begin: &str, connection: &mut Option<Connection>) -> Result<()> {
        let mut state = job.state.lock();
        if state.failure.is_some() {
            return Ok(());
        }
        let (plan, load) = match &mut state.started {
            Some(started) => started,
            none => {
                self.log(job, "started");
                let plan = Plan::new(self, job.record)?;
                let load = BulkLoad::open(&plan.context, &plan.feed)?;
                none.insert((Arc::new(plan), load))
            }
        };
        let (plan, mut stream) = (plan.clone(), load.stream());
        drop(state);
        // A connection that fails is in no known state, and is not put back.
        let mut taken = connection.take().map_or_else(|| self.publisher.connect(pgsub_protocol::Mode::Sql), Ok)?;
        let _active = job.progress.stream();
        plan.copy(&mut taken, begin, piece, &mut stream, &job.progress)?;
        *connection = Some(taken);
        stream.finish()
    }

    fn end_piece(&self, job: &Job<'_>, copied: Result<()>, deliver: &Deliver<'_>) {
        let mut state = job.state.lock();
        state.failure = state.failure.take().or(copied.err());
        state.pieces_left -= 1;
        if state.pieces_left > 0 {
            return;
        }
        let loaded = match (state.failure.take(), state.started.take()) {
            (None, Some((plan, load))) => load.finish(&plan.context),
            (failure, _) => Err(failure.unwrap_or_else(|| Error::internal("a copy never started"))),
        };
        if loaded.is_ok() {
            self.log(job, "finished");
        }
        let context = || format!("copying table \"{}\" from the publisher", job.record.source.display_name());
        deliver(job.record.local, loaded.map_err(|error| error.with_context(context())));
    }

    fn log(&self, job: &Job<'_>, event: &str) {
        tracing::info!(
            "logical replication table synchronization worker for subscription \"{}\", table \"{}\" has {event}",
            self.subscription.name,
            job.record.source.name
        );
    }
}

struct Size {
    pages: u64,
    rows: u64,
}

fn sizes(connection: &mut Connection, tables: &[TableRecord]) -> Result<BTreeMap<RemoteOid, Size>> {
    let leaves: Vec<_> =
        tables.iter().flat_map(|table| table.source.files.keys()).map(|oid| oid.0.to_string()).collect();
    let rows = connection.query(&format!(
        "SELECT oid, coalesce(pg_relation_size(oid), 0) / current_setting('block_size')::int,
            CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE pg_stat_get_live_tuples(oid) END
         FROM pg_class WHERE oid IN (SELECT unnest('{{{}}}'::oid[]))",
        leaves.join(",")
    ))?;
    rows.iter().map(|row| Ok((RemoteOid(row.parse(0)?), Size { pages: row.parse(1)?, rows: row.parse(2)? }))).collect()
}
