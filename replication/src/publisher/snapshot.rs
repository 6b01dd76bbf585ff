//! A state of the publisher that several connections can read, and its exact place in the stream.

use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use pgsub_protocol::{Connection, CreatedSlot, Mode, SlotOptions, quote_literal};
use pgsub_types::{Error, Interrupt, InterruptReason, Lsn, Result};

use super::Publisher;

pub struct Snapshot {
    /// Reads under the snapshot, and keeps it alive.
    pub connection: Connection,
    /// The statements with which another connection starts a transaction under the snapshot.
    pub begin: String,
    /// The snapshot holds exactly the transactions that commit before this position.
    pub position: Lsn,
}

impl Snapshot {
    /// Uses a temporary slot for a moment, and so waits for the publisher's open writing transactions.
    pub fn take(publisher: &Publisher) -> Result<Snapshot> {
        let (mut replication, connection) = (publisher.connect(Mode::Replication)?, publisher.connect(Mode::Sql)?);
        let name = format!("pgsub_sync_{}", replication.query_one("SELECT pg_backend_pid()")?.text(0));
        let options = SlotOptions { temporary: true, export_snapshot: true, ..SlotOptions::default() };
        let snapshot = Snapshot::of_slot(connection, &super::create_slot(&mut replication, &name, options)?)?;
        replication.drop_slot(&name)?;
        Ok(snapshot)
    }

    /// Takes over the snapshot of a slot just made, which would end with the next command on its own connection.
    pub fn of_slot(mut connection: Connection, slot: &CreatedSlot) -> Result<Snapshot> {
        let exported = slot.snapshot.as_deref().ok_or_else(|| Error::internal("the slot exported no snapshot"))?;
        let name = connection.query_one(&format!("{} SELECT pg_export_snapshot()", begin_under(exported)))?.text(0);
        Ok(Snapshot { connection, begin: begin_under(&name), position: slot.consistent_point })
    }

    /// Makes its readers fail rather than wait long for a lock.
    pub fn limit_lock_waits(&mut self) -> Result<()> {
        const LIMIT: &str = "SET LOCAL lock_timeout = '2s';";
        self.begin.push_str(LIMIT);
        self.connection.query(LIMIT).map(drop)
    }
}

fn begin_under(snapshot: &str) -> String {
    format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {};", quote_literal(snapshot))
}

/// A snapshot that another thread is taking. Dropping this gives it up.
pub struct PendingSnapshot {
    outcome: Receiver<Result<Snapshot>>,
    owner: Interrupt,
    interrupt: Interrupt,
    thread: Option<JoinHandle<()>>,
}

impl PendingSnapshot {
    pub fn start(publisher: &Publisher) -> Result<PendingSnapshot> {
        let (interrupt, owner) = (Interrupt::default(), publisher.interrupt.clone());
        let publisher = Publisher { interrupt: interrupt.clone(), ..publisher.clone() };
        let (sender, outcome) = crossbeam_channel::bounded(1);
        let thread = crate::thread("snapshot").spawn(move || _ = sender.send(Snapshot::take(&publisher)))?;
        Ok(PendingSnapshot { outcome, owner, interrupt, thread: Some(thread) })
    }

    /// `None` if it is not there after `patience`.
    pub fn wait(&self, patience: Duration) -> Result<Option<Snapshot>> {
        self.owner.check()?;
        let mut snapshot = match self.outcome.recv_timeout(patience) {
            Ok(snapshot) => snapshot?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("taking a snapshot has panicked")),
        };
        snapshot.connection.set_interrupt(&self.owner);
        Ok(Some(snapshot))
    }
}

impl Drop for PendingSnapshot {
    fn drop(&mut self) {
        self.interrupt.raise(InterruptReason::Terminate);
        _ = self.thread.take().map(JoinHandle::join);
    }
}
