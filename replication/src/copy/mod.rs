//! Copies tables under one snapshot, over several connections. A large table is split by ranges of pages.

mod piece;
mod round;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;
use pgsub_catalog::{Privileges, Subscription};
use pgsub_engine::writer::{BulkLoad, LoadedTable};
use pgsub_engine::{Engine, Transaction};
use pgsub_protocol::{Connection, Mode, Row};
use pgsub_types::{Error, Oid, Result};

pub use piece::{Piece, Plan};
pub use round::{Copied, Pending, Round};

use crate::definition::Definition;
use crate::mapping::no_such_table;
use crate::monitor::{CopyProgress, Monitor};
use crate::publisher::{Publisher, Snapshot};
use crate::record::{RemoteOid, TableRecord};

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
    pieces_left: usize,
    failure: Option<Error>,
}

impl Copier<'_> {
    /// The tables' sources must be as the snapshot has them.
    pub fn copy(&self, snapshot: &mut Snapshot, tables: &[TableRecord], deliver: &Deliver<'_>) -> Result<()> {
        let (streams, version) = (streams(self.transaction.engine()), snapshot.connection.version());
        let (sizes, pid) = (sizes(&mut snapshot.connection, tables)?, self.transaction.worker().pid());
        let job = |record| {
            let record: &TableRecord = record;
            let Size { pages, rows } = sizes[&record.local];
            Job { record, progress: self.monitor.start_copy(record.local, pid, rows), pages, state: Mutex::default() }
        };
        let mut jobs: Vec<_> = tables.iter().map(job).collect();
        jobs.sort_by_key(|job| job.pages);
        let mut pieces = Vec::new();
        for job in &jobs {
            let own = pieces_of(job.pages, streams, version);
            job.state.lock().pieces_left = own.len();
            pieces.extend(own.into_iter().map(|piece| (job, piece)));
        }
        let begin = &snapshot.begin;
        in_parallel(&pieces, streams, |(job, piece), connection| {
            self.end_piece(job, self.copy_piece(job, *piece, begin, connection), deliver);
            Ok(())
        })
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
                let (context, name) = (self.transaction.context()?, job.record.source.display_name());
                let table = context.catalog().relation(job.record.local).ok_or_else(|| no_such_table(&name))?;
                let plan = Plan::new(context.clone(), table, self.subscription, self.definition, job.record)?;
                plan.rights.require(Privileges::INSERT)?;
                let load = BulkLoad::open(&plan.context, &plan.feed)?;
                none.insert((Arc::new(plan), load))
            }
        };
        let (plan, mut stream) = (plan.clone(), load.stream());
        drop(state);
        // A connection that fails is in no known state, and is not put back.
        let mut taken = connection.take().map_or_else(|| self.publisher.connect(Mode::Sql), Ok)?;
        let _active = job.progress.stream();
        plan.copy(&mut taken, begin, piece, None, &mut |rows| {
            job.progress.add_rows(rows.rows as u64);
            stream.push(&plan.context, rows)
        })?;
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

/// Each apply worker takes one of `max_logical_replication_workers`, and the rest are shared evenly.
pub fn streams(engine: &Engine) -> u64 {
    let (settings, subscriptions) = (engine.settings(), engine.catalog().subscriptions().count().max(1) as i64);
    let share = settings.integer("max_logical_replication_workers") / subscriptions - 1;
    settings.integer("max_sync_workers_per_subscription").min(share).max(1).unsigned_abs()
}

/// Before version 14, each range of pages would scan the whole table.
pub fn pieces_of(pages: u64, streams: u64, version: u32) -> Vec<Piece> {
    let count = if version >= 14 { (pages / PIECE_PAGES_MIN).clamp(1, streams) } else { 1 };
    let edge = |n: u64| (1..count).contains(&n).then(|| pages * n / count);
    (0..count).map(|n| Piece { from_page: edge(n), to_page: edge(n + 1) }).collect()
}

/// Works through the items in order on several threads, each with a state of its own, until one fails.
pub fn in_parallel<T: Sync, State: Default>(
    items: &[T],
    threads: u64,
    work: impl Fn(&T, &mut State) -> Result<()> + Sync,
) -> Result<()> {
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let work_through = || {
        let mut state = State::default();
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| failure.get().is_none()) {
            _ = work(item, &mut state).map_err(|error| failure.set(error));
        }
    };
    thread::scope(|scope| -> Result<()> {
        for _ in 1..threads.min(items.len() as u64) {
            crate::thread("copy").spawn_scoped(scope, work_through)?;
        }
        work_through();
        Ok(())
    })?;
    failure.into_inner().map_or(Ok(()), Err)
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    /// Of its largest partition.
    pub pages: u64,
    pub rows: u64,
}

/// By local OID.
pub fn sizes(connection: &mut Connection, tables: &[TableRecord]) -> Result<BTreeMap<Oid, Size>> {
    let leaves: Vec<_> =
        tables.iter().flat_map(|table| table.source.files.keys()).map(|oid| oid.0.to_string()).collect();
    let rows = connection.query(&format!(
        "SELECT oid, coalesce(pg_relation_size(oid), 0) / current_setting('block_size')::int,
            CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE pg_stat_get_live_tuples(oid) END
         FROM pg_class WHERE oid IN (SELECT unnest('{{{}}}'::oid[]))",
        leaves.join(",")
    ))?;
    // A pgsub has no pages to split a table by.
    let has_pages = !connection.is_pgsub();
    let size = |row: &Row| {
        Ok((RemoteOid(row.parse(0)?), Size { pages: if has_pages { row.parse(1)? } else { 0 }, rows: row.parse(2)? }))
    };
    let leaves = rows.iter().map(size).collect::<Result<BTreeMap<_, _>>>()?;
    let total = |table: &TableRecord| {
        let sizes = table.source.files.keys().filter_map(|leaf| leaves.get(leaf));
        sizes.fold(Size::default(), |all, leaf| Size { pages: all.pages.max(leaf.pages), rows: all.rows + leaf.rows })
    };
    Ok(tables.iter().map(|table| (table.local, total(table))).collect())
}
