//! Copies stale tables again.
//!
//! Readers must never see one table behind the others, so everything happens in one local transaction: the publisher's
//! new definitions, the new rows, and the other tables' changes up to the copy's snapshot. Until it commits, readers
//! keep the last consistent state, and local writes to the tables concerned wait.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pgsub_engine::Transaction;
use pgsub_protocol::Connection;
use pgsub_storage::durable_step;
use pgsub_types::{Lsn, Result};

use super::Attempt;
use super::group::is_prepare;
use super::streaming::Stream;
use crate::apply::{Applier, Findings};
use crate::copy::Copier;
use crate::follow::{Follower, Occasion, make_readable};
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::{self, Snapshot};
use crate::record::{TableRecord, TableState, Tables, latest};

const ASK_INTERVAL: Duration = Duration::from_millis(200);

impl Attempt<'_> {
    /// What comes after the snapshot is left for a new connection, whose walsender has no stale idea of what is published.
    pub(super) fn recopy(&mut self, mut connection: Connection, slot: &str) -> Result<()> {
        self.lasting.copies.abandon();
        let start = self.position;
        let is_awaited = publisher::commits_wait_for(&mut connection)?;
        let way_home = self.way_home(&mut connection)?;
        let mut stream = self.open_stream(connection, slot)?;
        let early_snapshot = is_awaited.then(|| self.snapshot_while_applying(&mut stream)).transpose()?;
        let transaction = self.lasting.worker.begin();
        let snapshot = match early_snapshot {
            Some(snapshot) => snapshot,
            None => {
                self.hand_over_local_rows(&way_home, &transaction)?;
                Snapshot::take(&self.publisher)?
            }
        };
        let committed_tables = std::mem::take(&mut self.tables);
        let outcome = self.replace_stale_tables(transaction, start, snapshot, &mut stream);
        self.tables = committed_tables;
        self.prepared()?.drop_finished(self.engine(), self.records)?;
        outcome
    }

    /// A snapshot waits for commits that are waiting for us. So here alone the other tables move on without the stale.
    fn snapshot_while_applying(&mut self, stream: &mut Stream) -> Result<Snapshot> {
        let mut ahead = self.start_snapshot_ahead()?;
        loop {
            self.read(stream)?;
            if let Some(mut snapshot) = self.await_snapshot_ahead(&mut ahead)? {
                return snapshot.limit_lock_waits().map(|()| snapshot);
            }
            self.apply_whole_until(self.lasting.inbox.position(), Some(&stream.reporter))?;
        }
    }

    fn replace_stale_tables(
        &mut self,
        transaction: Transaction,
        start: Lsn,
        snapshot: Snapshot,
        stream: &mut Stream,
    ) -> Result<()> {
        let position = snapshot.position;
        let mut findings = self.copy_stale_tables(&transaction, snapshot)?;
        self.apply_until(position, &transaction, stream, &mut findings)?;
        for record in self.tables_to_copy() {
            make_readable(&transaction, self.subscription.oid, record.local)?;
            let ready = TableRecord { state: TableState::Ready, copied_at: Some(position), ..record };
            self.records.put_table(&transaction, &ready)?;
        }
        // The snapshot has waited for these to end, so someone else has taken their verdicts from the slot.
        for prepared in self.records.all_prepared(&latest(&transaction))?.iter().filter(|it| it.lsn < start) {
            self.records.delete_prepared(&transaction, prepared);
        }
        self.records.put_position(&transaction, position)?;
        stream.reporter.applied(position, durable_step("recopy", || self.commit(&transaction))?);
        findings.into_iter().for_each(|findings| self.report(findings));
        let mut live = self.lasting.monitor.live.lock();
        live.apply_error = None;
        live.copy_errors.clear();
        Ok(())
    }

    /// New tables come along, as one may be where the rows of another have gone.
    fn tables_to_copy(&self) -> Vec<TableRecord> {
        let new = self.tables.in_state(TableState::Copying).filter(|record| record.mirror.is_some());
        self.tables.in_state(TableState::Stale).chain(new).cloned().collect()
    }

    fn copy_stale_tables(&mut self, transaction: &Transaction, mut snapshot: Snapshot) -> Result<Vec<Findings>> {
        let flowing = Tables::new(self.records.tables(&latest(transaction))?).flowing();
        let (_, remote) = &RemoteCatalog::read(&mut snapshot.connection, &self.publisher.publications, &flowing)?;
        let Attempt { subscription, definition, position, .. } = &*self;
        let (occasion, witness) = (Occasion::Recopy(snapshot.position), Some(self.witness()));
        Follower { transaction, subscription, definition, remote, occasion, witness, position: *position }.follow()?;
        self.tables = Tables::new(self.records.tables(&latest(transaction))?);

        let (Attempt { subscription, definition, publisher, .. }, loaded) = (&*self, Mutex::new(Vec::new()));
        let copier = Copier { transaction, subscription, definition, publisher, monitor: &self.lasting.monitor };
        copier.copy(&mut snapshot, &self.tables_to_copy(), &|table, rows| loaded.lock().push((table, rows)))?;
        let install = |(table, rows): (_, Result<_>)| {
            let rows = rows?;
            match self.may_get_back_rows_without_key(transaction, table)? {
                true => self.with_applier(transaction, true, |applier| applier.install_over_twins(table, &rows)),
                false => self.with_applier(transaction, true, |applier| applier.install(table, &rows)),
            }
        };
        loaded.into_inner().into_iter().map(install).collect()
    }

    fn apply_until(
        &mut self,
        end: Lsn,
        transaction: &Transaction,
        stream: &mut Stream,
        findings: &mut Vec<Findings>,
    ) -> Result<()> {
        let mut last_asked = Instant::now();
        loop {
            for run in self.lasting.inbox.take_whole_until(end).split_inclusive_mut(is_prepare) {
                self.load_prepared(transaction, run)?;
                let apply = |applier: &mut Applier<'_>| run.iter().try_for_each(|received| applier.apply(received));
                findings.extend(Some(self.with_applier(transaction, true, apply)?).filter(Findings::has_news));
            }
            if self.lasting.inbox.position() >= end {
                return Ok(());
            }
            self.read(stream)?;
            if last_asked.elapsed() > ASK_INTERVAL {
                stream.reporter.ask_position();
                last_asked = Instant::now();
            }
        }
    }
}
