//! Backups, and what keeps a restored one from passing for the server that it was taken of.

use std::path::Path;
use std::sync::Arc;

use pgsub_catalog::Edit;
use pgsub_engine::{Engine, change_log};
use pgsub_types::{Interrupt, Result};

use crate::definition::Definition;
use crate::mirror::{REPLICA_ID_KEY, replica_id};
use crate::record::Records;
use crate::{orphans, publisher};

/// Present in a backup that has never been started.
const BACKUP_KEY: &[u8] = b"replication/backup";
/// What is left of a slot name's 63 bytes beside a replica's id.
const SLOT_STEM_BYTES: usize = 54;

/// Writes the present state as a new data directory.
pub fn backup(engine: &Engine, directory: &Path, interrupt: &Interrupt) -> Result<()> {
    let written = engine.store().backup(directory, interrupt, |copy| {
        change_log::disown(copy);
        copy.view().meta_with_prefix(orphans::KEY_PREFIX.as_bytes()).iter().for_each(|(key, _)| copy.delete_meta(key));
        copy.delete_meta(REPLICA_ID_KEY);
        copy.put_meta(BACKUP_KEY, &[]);
    });
    written.map_err(|error| engine.name_damaged_tables(error))
}

/// The original may still be running, so on its first start a backup gives each subscription a slot of its own.
pub(crate) fn take_own_slots(engine: &Arc<Engine>) -> Result<()> {
    if engine.store().snapshot().meta(BACKUP_KEY).is_none() {
        return Ok(());
    }
    let (id, transaction) = (replica_id(engine)?, engine.begin(engine.defaults().1)?);
    for subscription in transaction.catalog().subscriptions() {
        let mut definition = Definition::of(subscription)?;
        let Some(old) = definition.slot_name.take() else { continue };
        let new = format!("{old:.SLOT_STEM_BYTES$}_{id:08x}");
        tracing::warn!(
            subscription = subscription.name,
            "this is a restored backup, which takes the new slot \"{new}\" and copies its tables again; if the server \
             that was backed up is gone for good, run on the publisher: {}",
            publisher::drop_slot_command(&old)
        );
        definition.slot_name = Some(new);
        transaction.edit_catalog(Edit::put(definition.stored_in(subscription)?))?;
        Records(subscription.oid).change_link(&transaction, |link| link.needs_new_slot = true)?;
    }
    transaction.storage().delete_meta(BACKUP_KEY);
    transaction.commit_durably()
}
