//! Copies stale tables again.
//!
//! Readers must never see one table behind the others, so everything happens in one local transaction: the publisher's
//! new definitions, the new rows, and the other tables' changes up to the copy's snapshot. Until it commits, readers
//! keep the last consistent state, and local writes to the tables concerned wait.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pgsub_engine::Transaction;
use pgsub_protocol::Connection;
use pgsub_types::{Lsn, Result};

use super::Attempt;
use super::group::is_prepare;
use crate::apply::Applier;
use crate::copy::Copier;
use crate::follow::{Follower, Occasion, make_readable};
use crate::publisher::Snapshot;
use crate::publisher::catalog::RemoteCatalog;
use crate::record::{TableRecord, TableState, Tables, latest};

const ASK_INTERVAL: Duration = Duration::from_millis(200);

impl Attempt<'_> {
    pub(super) fn recopy(&mut self, connection: Connection, slot: &str) -> Result<()> {
        self.lasting.copies.abandon();
        let transaction = self.lasting.worker.begin();
        let committed_tables = std::mem::take(&mut self.tables);
        let outcome = self.copy_stale_tables(&transaction).and_then(|(stale, position)| {
            self.apply_until(position, &transaction, connection, slot)?;
            for record in stale {
                make_readable(&transaction, self.subscription.oid, record.local)?;
                let ready = TableRecord { state: TableState::Ready, copied_at: Some(position), ..record };
                self.records.put_table(&transaction, &ready)?;
            }
            self.records.put_position(&transaction, position)?;
            self.commit(&transaction)?;
            self.lasting.monitor.live.lock().apply_error = None;
            Ok(())
        });
        self.tables = committed_tables;
        outcome
    }

    /// Returns the tables, and the position of their snapshot.
    fn copy_stale_tables(&mut self, transaction: &Transaction) -> Result<(Vec<TableRecord>, Lsn)> {
        let mut snapshot = Snapshot::take(&self.publisher)?;
        let remote = &RemoteCatalog::read(&mut snapshot.connection, &self.publisher.publications)?;
        let Attempt { subscription, definition, publisher, position, .. } = &*self;
        let occasion = Occasion::Recopy(snapshot.position);
        Follower { transaction, subscription, definition, remote, occasion, position: *position }.follow()?;

        let tables = Tables::new(self.records.tables(&latest(transaction))?);
        // New tables come along, as one may be where the rows of another have gone.
        let is_new_mirror = |record: &&TableRecord| record.mirror.is_some();
        let stale =
            tables.in_state(TableState::Stale).chain(tables.in_state(TableState::Copying).filter(is_new_mirror));
        let (stale, loaded) = (stale.cloned().collect::<Vec<_>>(), Mutex::new(Vec::new()));
        let copier = Copier { transaction, subscription, definition, publisher, monitor: &self.lasting.monitor };
        copier.copy(&mut snapshot, &stale, &|_, rows| loaded.lock().push(rows))?;
        loaded.into_inner().into_iter().try_for_each(|rows| rows?.install(&transaction.context()?))?;
        self.tables = tables;
        Ok((stale, snapshot.position))
    }

    /// What comes after `end` is left for a new connection, whose walsender has no stale idea of what is published.
    fn apply_until(&mut self, end: Lsn, transaction: &Transaction, connection: Connection, slot: &str) -> Result<()> {
        let (mut stream, mut last_asked) = (self.open_stream(connection, slot)?, Instant::now());
        while self.lasting.inbox.position() < end {
            self.read(&mut stream)?;
            let mut whole = self.lasting.inbox.take_whole();
            whole.retain(|received| received.finish.end_lsn <= end);
            for run in whole.split_inclusive_mut(is_prepare) {
                self.load_prepared(transaction, run)?;
                let mut applier = Applier::new(self.setting(), transaction, true);
                let applied = run.iter().try_for_each(|received| applier.apply(received));
                let mut findings = applier.finish();
                self.remedy = findings.remedy.take();
                applied?;
                self.report(findings);
            }
            if last_asked.elapsed() > ASK_INTERVAL {
                stream.reporter.ask_position();
                last_asked = Instant::now();
            }
        }
        Ok(())
    }
}
