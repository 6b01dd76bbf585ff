//! A state of the publisher that several connections can read, and its exact place in the stream.

use pgsub_protocol::{Connection, CreatedSlot, Mode, SlotOptions, quote_literal};
use pgsub_types::{Error, Lsn, Result};

use super::Publisher;

pub struct Snapshot {
    /// Reads under the snapshot, and keeps it alive.
    pub connection: Connection,
    name: String,
    /// The snapshot holds exactly the transactions that commit before this position.
    pub position: Lsn,
}

impl Snapshot {
    /// Uses a temporary slot for a moment, and so waits for the publisher's open writing transactions.
    pub fn take(publisher: &Publisher) -> Result<Snapshot> {
        let mut replication = publisher.connect(Mode::Replication)?;
        let name = format!("pgsub_sync_{}", replication.query_one("SELECT pg_backend_pid()")?.text(0));
        let options = SlotOptions { temporary: true, export_snapshot: true, ..SlotOptions::default() };
        let slot = super::create_slot(&mut replication, &name, options)?;
        let snapshot = Snapshot::of_slot(publisher.connect(Mode::Sql)?, &slot)?;
        replication.drop_slot(&name)?;
        Ok(snapshot)
    }

    /// Takes over the snapshot of a slot just made, which would end with the next command on its own connection.
    pub fn of_slot(mut connection: Connection, slot: &CreatedSlot) -> Result<Snapshot> {
        let exported = slot.snapshot.as_deref().ok_or_else(|| Error::internal("the slot exported no snapshot"))?;
        let name = connection.query_one(&format!("{} SELECT pg_export_snapshot()", begin_under(exported)))?.text(0);
        Ok(Snapshot { connection, name, position: slot.consistent_point })
    }

    /// The statements with which another connection starts a transaction under the snapshot.
    pub fn begin(&self) -> String {
        begin_under(&self.name)
    }
}

fn begin_under(snapshot: &str) -> String {
    format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {};", quote_literal(snapshot))
}
