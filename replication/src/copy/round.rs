//! The first copy of some tables, in the background while the rest keep flowing.
//!
//! From before the snapshot is taken, the apply worker spools these tables' changes. Once a table is loaded and the
//! stream has reached the snapshot, one commit installs its rows, applies the spooled changes from the snapshot on,
//! and marks it ready. Nothing is stored before that, so a crash just starts the table over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender};
use pgsub_catalog::Subscription;
use pgsub_engine::writer::LoadedTable;
use pgsub_engine::{Engine, Worker};
use pgsub_types::{Interrupt, InterruptReason, Lsn, Oid, Result, error};

use super::Copier;
use crate::definition::Definition;
use crate::monitor::Monitor;
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::{Fingerprint, Publisher, Snapshot};
use crate::record::{Source, TableRecord};
use crate::stream::Spool;

pub struct Round {
    /// The tables that have been neither installed nor given up.
    pub tables: BTreeMap<Oid, Pending>,
    /// The definition that the round was started under.
    pub definition: Definition,
    results: Receiver<(Oid, Result<Copied>)>,
    interrupt: Interrupt,
    thread: Option<JoinHandle<()>>,
}

pub struct Pending {
    pub record: TableRecord,
    pub changes: Spool,
    pub copied: Option<Result<Copied>>,
}

pub struct Copied {
    pub rows: LoadedTable,
    pub position: Lsn,
}

struct Task {
    worker: Worker,
    subscription: Arc<Subscription>,
    definition: Definition,
    monitor: Arc<Monitor>,
    tables: Vec<TableRecord>,
    /// Of the catalog that the tables' sources came from.
    fingerprint: Option<String>,
    results: Sender<(Oid, Result<Copied>)>,
}

impl Round {
    /// Takes a snapshot of its own unless it is given one.
    pub fn start(
        engine: &Arc<Engine>,
        subscription: &Arc<Subscription>,
        monitor: &Arc<Monitor>,
        tables: Vec<TableRecord>,
        fingerprint: Option<String>,
        snapshot: Option<Snapshot>,
    ) -> Result<Round> {
        let (definition, interrupt) = (Definition::of(subscription)?, Interrupt::default());
        let worker =
            Worker::new(engine, subscription.database, "logical replication tablesync worker", interrupt.clone())?;
        let pending = |record: &TableRecord| {
            (record.local, Pending { record: record.clone(), changes: Spool::default(), copied: None })
        };
        let pending = tables.iter().map(pending).collect();
        // Holds at most one result for each table.
        let (sender, results) = crossbeam_channel::unbounded();
        let (subscription, monitor) = (subscription.clone(), monitor.clone());
        let task = Task {
            worker,
            subscription,
            definition: definition.clone(),
            monitor,
            tables,
            fingerprint,
            results: sender,
        };
        let thread = crate::thread("copy").spawn(move || {
            if let Err(error) = task.run(snapshot) {
                task.tables.iter().for_each(|table| _ = task.results.send((table.local, Err(error.clone()))));
            }
        })?;
        Ok(Round { tables: pending, definition, results, interrupt, thread: Some(thread) })
    }

    /// Takes out the tables that have failed, and those whose copy the stream has reached.
    pub fn take_finished(&mut self, position: Lsn) -> Vec<Pending> {
        let is_over = self.thread.as_ref().is_none_or(JoinHandle::is_finished);
        for (table, copied) in self.results.try_iter() {
            self.tables.entry(table).and_modify(|pending| _ = pending.copied.get_or_insert(copied));
        }
        let is_finished = |_: &Oid, pending: &mut Pending| match &pending.copied {
            Some(copied) => copied.as_ref().map_or(true, |copied| copied.position <= position),
            None => is_over,
        };
        self.tables.extract_if(.., is_finished).map(|(_, pending)| pending).collect()
    }

    pub fn awaits_stream(&self) -> bool {
        self.tables.values().any(|pending| pending.copied.is_some())
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        self.interrupt.raise(InterruptReason::Terminate);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Task {
    fn run(&self, snapshot: Option<Snapshot>) -> Result<()> {
        let catalog = self.worker.engine().catalog();
        let publisher = Publisher::of(&catalog, &self.subscription, &self.definition, self.worker.interrupt())?;
        let mut snapshot = snapshot.map_or_else(|| Snapshot::take(&publisher), Ok)?;
        snapshot.connection.set_interrupt(self.worker.interrupt());
        let mut tables = self.tables.clone();
        if Some(Fingerprint::read(&mut snapshot.connection)?.text) != self.fingerprint {
            let (_, remote) = RemoteCatalog::read(&mut snapshot.connection, &publisher.publications, &[])?;
            tables.retain_mut(|table| match as_of(&remote, &table.source) {
                Ok(source) => {
                    table.source = source;
                    true
                }
                Err(error) => {
                    _ = self.results.send((table.local, Err(error)));
                    false
                }
            });
        }
        let (transaction, position) = (self.worker.begin(), snapshot.position);
        let Task { subscription, definition, monitor, results, .. } = self;
        Copier { transaction: &transaction, subscription, definition, publisher: &publisher, monitor }.copy(
            &mut snapshot,
            &tables,
            &|table, rows| _ = results.send((table, rows.map(|rows| Copied { rows, position }))),
        )
    }
}

/// The table as the snapshot has it, provided that only its files have changed.
fn as_of(remote: &RemoteCatalog, expected: &Source) -> Result<Source> {
    let found = remote.tables.get(&expected.oid).map(|table| remote.source(table)).transpose()?;
    found.filter(|found| expected.is_alike(found)).ok_or_else(|| {
        error!(
            SERIALIZATION_FAILURE,
            "table \"{}\" was altered on the publisher before it could be copied",
            expected.display_name()
        )
    })
}
