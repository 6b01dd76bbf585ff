//! Slots that were made for a subscription that never came to exist.
//!
//! A note is put on disk before a slot is created, and is removed by the commit that creates its subscription. So a
//! note that is still there, after a failure or a crash, names a slot that may have to be dropped.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pgsub_engine::{Engine, Transaction};
use pgsub_protocol::{Connection, Conninfo, Mode};
use pgsub_types::{Interrupt, Oid, Result};
use serde::{Deserialize, Serialize};

use crate::{publisher, record};

pub const KEY_PREFIX: &str = "replication/unclaimed-slot/";
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// The slot's creation may itself still be waiting for a transaction on the publisher.
const DROP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
struct Note {
    subscription: Oid,
    conninfo: String,
    slot: String,
}

#[derive(Clone, Default)]
pub struct Orphans {
    /// Those whose statement is over.
    notes: Arc<Mutex<Vec<Note>>>,
}

impl Note {
    fn key(&self) -> Vec<u8> {
        format!("{KEY_PREFIX}{}-{}", self.subscription, self.slot).into_bytes()
    }

    fn drop_slot(&self, engine: &Engine) -> Result<()> {
        let mut connection =
            Connection::open(&Conninfo::parse(&self.conninfo)?, Mode::Replication, "pgsub", &Interrupt::default())?;
        connection.set_silence_limit(Some(DROP_PATIENCE));
        publisher::drop_slot(&mut connection, &self.slot)?;
        engine.store().write_meta(&self.key(), None)
    }
}

impl Orphans {
    /// Starts dropping those that an earlier run left.
    pub fn load(&self, engine: &Arc<Engine>, stopping: &Interrupt) -> Result<()> {
        let stored = engine.store().snapshot().meta_with_prefix(KEY_PREFIX.as_bytes());
        *self.notes.lock() = stored.iter().map(|(_, note)| record::decode(note)).collect::<Result<_>>()?;
        let (this, engine, stopping) = (self.clone(), engine.clone(), stopping.clone());
        std::thread::Builder::new().name("orphan slots".into()).spawn(move || {
            while stopping.reason().is_none() {
                this.drop_all(&engine);
                std::thread::sleep(RETRY_INTERVAL);
            }
        })?;
        Ok(())
    }

    pub fn drop_all(&self, engine: &Engine) {
        self.notes.lock().retain(|note| {
            let complain = |error: &_| {
                let command = publisher::drop_slot_command(&note.slot);
                tracing::warn!(
                    "could not drop an unused slot: {error}; will try again, or run on the publisher: {command}"
                );
            };
            note.drop_slot(engine).inspect_err(complain).is_err()
        });
    }

    /// Has the slot dropped unless `transaction` commits.
    pub fn guard(&self, transaction: &Transaction, subscription: Oid, conninfo: &str, slot: &str) -> Result<()> {
        let (this, engine) = (self.clone(), transaction.engine().clone());
        let note = Note { subscription, conninfo: conninfo.into(), slot: slot.into() };
        engine.store().write_meta(&note.key(), Some(&record::encode(&note)?))?;
        transaction.storage().refresh();
        transaction.storage().delete_meta(&note.key());
        transaction.after_rollback(move || {
            this.notes.lock().push(note);
            this.drop_all(&engine);
        });
        Ok(())
    }
}
