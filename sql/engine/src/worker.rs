//! What runs transactions: a session, or a background thread with no client.

use std::sync::Arc;
use std::time::Duration;

use pgsub_storage::LockGroup;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Interrupt, Oid, Result};

use crate::backend::Backend;
use crate::notify::ChannelAction;
use crate::{Engine, Transaction};

/// Runs transactions, one at a time: for a session, or with no client for replication. Clones are the same worker.
#[derive(Clone)]
pub struct Worker(pub(crate) Arc<Registration>);

pub(crate) struct Registration {
    pub engine: Arc<Engine>,
    pub backend: Arc<Backend>,
}

impl Worker {
    /// Acts as the superuser. `kind` is its `backend_type` in `pg_stat_activity`.
    pub fn new(engine: &Arc<Engine>, database: Oid, kind: &'static str, interrupt: Interrupt) -> Result<Worker> {
        let settings = engine.settings.for_workers(&engine.catalog())?;
        let backend = engine.register(|pid, _| Ok(Backend::new(engine, pid, database, settings, kind, interrupt)))?;
        Ok(Worker(Arc::new(Registration { engine: engine.clone(), backend })))
    }

    /// For one prepared transaction of a subscription. A shutdown does not wait for it, so its locks last to the end.
    pub fn for_prepared(
        engine: &Arc<Engine>,
        database: Oid,
        subscription: Oid,
        interrupt: Interrupt,
    ) -> Result<Worker> {
        let worker = Worker::new(engine, database, PREPARED_TRANSACTION, interrupt)?;
        worker.0.backend.locker.lock().set_group(Some(LockGroup { id: subscription.into(), is_prepared: true }));
        Ok(worker)
    }

    /// Lets it overtake the subscription's prepared transactions.
    pub fn work_for(&self, subscription: Option<Oid>) {
        let group = subscription.map(|oid| LockGroup { id: oid.into(), is_prepared: false });
        self.0.backend.locker.lock().set_group(group);
    }

    /// A READ COMMITTED transaction, unless a session's settings say otherwise.
    pub fn begin(&self) -> Transaction {
        Transaction::begin(self.clone(), timestamp::now())
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub fn pid(&self) -> u32 {
        self.0.backend.pid
    }

    /// Raising it ends the worker's lock waits and long operations.
    pub fn interrupt(&self) -> &Interrupt {
        &self.0.backend.interrupt
    }

    /// Never the victim of a deadlock; after waiting for `patience`, cancels the transactions in its way.
    pub fn set_privileged(&self, patience: Option<Duration>) {
        self.0.backend.locker.lock().set_privileged(patience);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.backend.locker.lock().unlock_all_for_session();
        self.engine.channels.perform(&self.backend, &[ChannelAction::Unlisten(None)]);
        self.engine.unregister(self.backend.pid);
    }
}

/// The `backend_type` of what holds a prepared transaction.
pub(crate) const PREPARED_TRANSACTION: &str = "prepared transaction";
