//! Commit and rollback.

use std::sync::Arc;

use pgsub_catalog::{Catalog, Edit};
use pgsub_storage as storage;
use pgsub_storage::{CommitSeq, durable_step};
use pgsub_types::{InterruptReason, Result};

use super::deferred::Deferred;
use super::{Shared, Transaction, read_write_conflict};
use crate::engine::catalog_of;
use crate::statement::Portals;

impl Transaction {
    /// Does now whatever could make the commit fail.
    pub fn prepare(&self) -> Result<()> {
        self.run_deferred(None)
    }

    /// Makes the writes visible; they reach the disk within moments. On an error the transaction is rolled back.
    pub fn commit(&self) -> Result<Option<CommitSeq>> {
        let committed = self.run_deferred(None).and_then(|()| self.commit_storage());
        self.0.end(committed.is_ok());
        committed
    }

    /// COMMIT as a session means it, with what that does to cursors and temporary tables.
    pub(crate) fn commit_for_session(&self, portals: &Portals) -> Result<()> {
        let is_synchronous = self.backend().settings.lock().current.synchronous_commit;
        // A deferred trigger may use cursors and temporary tables.
        self.run_deferred(None)?;
        portals.outlive_transaction()?;
        crate::temporary::before_commit(self)?;
        if is_synchronous { self.commit_durably() } else { self.commit().map(drop) }
    }

    /// Commits. The writes are on disk before anyone sees them, and the locks are held until then.
    pub fn commit_durably(&self) -> Result<()> {
        self.storage().make_synchronous();
        self.commit()?.map_or(Ok(()), |commit| self.engine().store().wait_durable(commit))
    }

    /// `None` if there was nothing to write.
    fn commit_storage(&self) -> Result<Option<CommitSeq>> {
        let state = self.0.state.lock();
        let storage = self.0.storage.lock().take().expect("the transaction is still open");
        if !storage.has_writes() && state.edits.is_empty() {
            return Ok(None);
        }
        let read: Vec<_> = state.trees_read.iter().map(|&tree| (tree, storage.view().last_change(tree))).collect();
        let mut logged = None;
        let step = if state.edits.is_empty() { "commit" } else { "ddl" };
        let commit = durable_step(step, || {
            storage.commit_with(|storage, latest| {
                if read.iter().any(|&(tree, seen)| latest.last_change(tree) != seen) {
                    return Err(read_write_conflict());
                }
                if !state.edits.is_empty() {
                    let catalog = catalog_of(latest).replay(&state.edits)?;
                    store_edits(storage, &catalog, &state.edits);
                    storage.set_attachment(Arc::new(catalog));
                }
                logged = self.0.capture.append(self.engine(), storage)?;
                Ok(())
            })
        })?;
        logged.into_iter().for_each(|part| self.engine().log_has_grown(part));
        Ok(Some(commit))
    }

    /// Does nothing to a transaction that has ended.
    pub fn rollback(&self) {
        if self.0.storage.lock().take().is_some() {
            self.0.end(false);
        }
    }
}

impl Shared {
    fn end(&self, is_committed: bool) {
        let backend = &self.worker.0.backend;
        self.storage.lock().take();
        self.capture.end(&backend.writers);
        backend.locker.lock().release_all();
        if backend.interrupt.reason() == Some(InterruptReason::ReplicationConflict) {
            backend.interrupt.clear();
        }
        let mut state = self.state.lock();
        let mut settings = backend.settings.lock();
        if is_committed {
            settings.current = settings.lasting.clone();
        } else {
            *settings = state.settings_at_start.clone();
        }
        drop(settings);
        let channel_actions = std::mem::take(&mut state.channel_actions);
        let (on_commit, undo) = (std::mem::take(&mut state.after_commit), std::mem::take(&mut state.after_rollback));
        let has_edits = !state.edits.is_empty();
        state.deferred = Deferred::default();
        drop(state);
        self.slots.clear();
        if !is_committed {
            return undo.into_iter().rev().for_each(|action| action());
        }
        if !channel_actions.is_empty() {
            self.worker.engine().channels.perform(backend, &channel_actions);
        }
        if has_edits {
            self.worker.engine().extension().catalog_changed();
        }
        on_commit.into_iter().for_each(|action| action());
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.storage.get_mut().is_some() {
            self.end(false);
        }
    }
}

pub(crate) fn store_edits(storage: &mut storage::Transaction, catalog: &Catalog, edits: &[Edit]) {
    for (key, value) in catalog.stored(edits) {
        match value {
            Some(value) => storage.put_meta(&key, &value),
            None => storage.delete_meta(&key),
        }
    }
}
