//! Two-phase commit: the transactions that have been applied, and are neither committed nor rolled back.
//!
//! Each is an open local transaction that belongs to no thread, so its rows are unseen and its locks hold whether or
//! not its subscription runs. What is stored is its messages, and start-up applies those again before any client is
//! let in.
//!
//! The subscription never waits for these locks, since it would wait for itself. It may need them all the same: to
//! follow DDL that it has read ahead of the stream, or for the twin of a row without a key. It then *overtakes* the
//! prepared transaction, whose writes may no longer fit. That keeps its locks, and is applied again in place of being
//! committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_catalog::{Relation, Subscription};
use pgsub_engine::{Engine, Transaction, Worker};
use pgsub_protocol::pgoutput::{Finish, Xid};
use pgsub_types::{Interrupt, Oid, Result};

use crate::apply::{Applier, Findings, Setting, load_prepared};
use crate::definition::Definition;
use crate::publisher::Publisher;
use crate::record::{self, PreparedRecord, Records, Tables};
use crate::stream::{Inbox, Received};
use crate::worker::lock_patience;

/// The name that it has here.
pub fn gid(subscription: Oid, xid: Xid) -> String {
    format!("pg_gid_{subscription}_{xid}")
}

pub struct Prepared {
    pub transaction: Transaction,
    pub findings: Findings,
}

impl Prepared {
    pub fn begin(engine: &Arc<Engine>, subscription: &Subscription, interrupt: &Interrupt) -> Result<Transaction> {
        let worker = Worker::for_prepared(engine, subscription.database, subscription.oid, interrupt.clone())?;
        worker.set_privileged(Some(lock_patience(engine)));
        Ok(worker.begin())
    }

    /// Any number may be waiting, so only a small one keeps its writes in memory.
    pub fn apply(applier: &mut Applier<'_>, transaction: &Transaction, received: &Received) -> Result<()> {
        applier.apply_changes(received)?;
        transaction.prepare()?;
        if received.changes.has_spilled() { transaction.storage().spill() } else { Ok(()) }
    }

    /// Applies its stored messages. Unless it `waits`, a lock that someone holds is an error.
    pub fn replay(
        engine: &Arc<Engine>,
        subscription: &Subscription,
        record: &PreparedRecord,
        interrupt: &Interrupt,
        waits: bool,
    ) -> Result<Prepared> {
        let (view, records) = (engine.store().snapshot(), Records(subscription.oid));
        let finish = Finish { lsn: record.lsn, end_lsn: record.lsn, time: record.prepared_at };
        let (mut inbox, mut received) = (Inbox::new(engine.store().scratch_directory()), Received::default());
        (received.xid, received.finish) = (record.xid, finish);
        load_prepared(&view, records, &mut inbox, &mut received)?;
        let definition = &Definition::of(subscription)?;
        let setting = Setting {
            subscription,
            definition,
            publisher: &Publisher::of(&engine.catalog(), subscription, definition, interrupt)?,
            tables: &Tables::new(records.tables(&view)?),
            layouts: inbox.layouts(),
            reported_conflicts: &records.link(&view)?.reported_conflicts,
        };
        let transaction = Prepared::begin(engine, subscription, interrupt)?;
        let mut applier = Applier::new(setting, &transaction, waits);
        Prepared::apply(&mut applier, &transaction, &received)?;
        let findings = applier.finish();
        Ok(Prepared { transaction, findings })
    }

    /// Whether it can be committed as it is. A table that it has passed over may take changes by now.
    pub fn is_intact(&self) -> bool {
        self.findings.passed_over.is_empty() && !self.transaction.locker().is_overtaken()
    }

    /// The tables to which it has added the hidden index that finds rows without a key.
    pub fn newly_indexed_tables(&self) -> Vec<Arc<Relation>> {
        let (own, committed) = (self.transaction.catalog(), self.transaction.engine().catalog());
        if own.version() == committed.version() {
            return Vec::new();
        }
        let hash_index = |table: &Relation| table.indexes.iter().find(|index| index.row_hash).map(|index| index.oid);
        let is_newer = |table: &&Arc<Relation>| {
            committed.relation(table.oid).is_some_and(|other| hash_index(other) < hash_index(table))
        };
        own.relations().filter(is_newer).cloned().collect()
    }
}

#[derive(Default)]
pub struct PreparedTransactions(Mutex<BTreeMap<(Oid, Xid), Prepared>>);

impl PreparedTransactions {
    pub fn recover(&self, engine: &Arc<Engine>) -> Result<()> {
        let subscriptions = record::preparers(&engine.store().snapshot(), &engine.catalog())?;
        subscriptions.iter().try_for_each(|subscription| self.renew(engine, subscription, &Interrupt::default(), false))
    }

    /// Applies those that are not intact again, each before its former self lets go of the locks. One that fails is
    /// tried once more when it commits, and then stops the subscription.
    pub fn renew(
        &self,
        engine: &Arc<Engine>,
        subscription: &Subscription,
        interrupt: &Interrupt,
        waits: bool,
    ) -> Result<()> {
        let records = Records(subscription.oid);
        self.drop_finished(engine, records)?;
        for record in records.pending_prepared(&engine.store().snapshot())? {
            if self.0.lock().get(&(subscription.oid, record.xid)).is_some_and(Prepared::is_intact) {
                continue;
            }
            match Prepared::replay(engine, subscription, &record, interrupt, waits) {
                Ok(prepared) => self.keep(records, record.xid, prepared)?,
                Err(error) => {
                    interrupt.check()?;
                    let gid = gid(subscription.oid, record.xid);
                    tracing::warn!("could not apply prepared transaction \"{gid}\" again: {error:#}");
                }
            }
        }
        Ok(())
    }

    /// Call once its record is committed. Rolls it back if it has been finished by hand since.
    pub fn keep(&self, records: Records, xid: Xid, prepared: Prepared) -> Result<()> {
        let mut all = self.0.lock();
        let record = records.prepared(&prepared.transaction.engine().store().snapshot(), xid)?;
        if record.is_some_and(|record| record.by_hand.is_none()) {
            all.insert((records.0, xid), prepared);
        }
        Ok(())
    }

    /// The caller has locked the subscription. Dropping the result rolls it back.
    pub fn take_if_intact(&self, records: Records, xid: Xid) -> Option<Prepared> {
        let (mut all, key) = (self.0.lock(), (records.0, xid));
        all.get(&key).is_some_and(Prepared::is_intact).then(|| all.remove(&key))?
    }

    /// Rolls back those whose end has been committed by another transaction.
    pub fn drop_finished(&self, engine: &Engine, records: Records) -> Result<()> {
        let mut all = self.0.lock();
        let pending = records.pending_prepared(&engine.store().snapshot())?;
        all.retain(|(subscription, xid), _| *subscription != records.0 || pending.iter().any(|it| it.xid == *xid));
        Ok(())
    }

    /// They read nothing more, and their snapshots would keep old blocks on disk.
    pub fn release_snapshots(&self) {
        self.0.lock().values().for_each(|prepared| prepared.transaction.storage().refresh());
    }
}
