//! Snapshots that one transaction exports and others adopt, so that a parallel dump sees one state.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_storage::View;
use pgsub_types::{Oid, Result, bail};

use crate::{Context, Engine, Transaction};

#[derive(Default)]
pub(crate) struct ExportedSnapshots(Mutex<HashMap<String, (Oid, View)>>);

/// Can be adopted until it is dropped.
pub struct ExportedSnapshot {
    engine: Arc<Engine>,
    pub id: String,
}

impl ExportedSnapshot {
    pub fn new(context: &Context, view: View) -> Self {
        let id = format!("{:08X}-{:08X}-1", context.pid(), rand::random::<u32>());
        context.engine().snapshots.0.lock().insert(id.clone(), (context.database(), view));
        ExportedSnapshot { engine: context.engine().clone(), id }
    }
}

impl Drop for ExportedSnapshot {
    fn drop(&mut self) {
        self.engine.snapshots.0.lock().remove(&self.id);
    }
}

/// The id is good until the transaction ends.
pub(crate) fn export(context: &Context) -> String {
    let exported = ExportedSnapshot::new(context, context.snapshot().committed());
    let id = exported.id.clone();
    context.transaction().state::<Mutex<Vec<ExportedSnapshot>>>().lock().push(exported);
    id
}

pub(crate) fn import(transaction: &Transaction, id: &str) -> Result<()> {
    if !transaction.isolation().keeps_snapshot() {
        bail!(
            FEATURE_NOT_SUPPORTED,
            "a snapshot-importing transaction must have isolation level SERIALIZABLE or REPEATABLE READ"
        );
    }
    let Some((database, view)) = transaction.engine().snapshots.0.lock().get(id).cloned() else {
        bail!(UNDEFINED_OBJECT, "snapshot \"{id}\" does not exist");
    };
    if database != transaction.database() {
        bail!(FEATURE_NOT_SUPPORTED, "cannot import a snapshot from a different database");
    }
    transaction.adopt_snapshot(view)
}
