//! Savepoints: all that rolling back to one must put back.

use pgsub_catalog::{Catalog, Relation};
use pgsub_storage as storage;
use pgsub_storage::LockMark;

use super::Transaction;
use super::deferred::Deferred;
use crate::change_log::Mark;
use crate::settings::SessionSettings;

#[derive(Clone)]
pub struct Savepoint {
    storage: storage::Savepoint,
    capture: Mark,
    locks: LockMark,
    catalogs: (Catalog, Catalog),
    edits: usize,
    truncated: usize,
    settings: SessionSettings,
    read_only: bool,
    deferred: Deferred,
    channel_actions: usize,
    after_commit: usize,
    after_rollback: usize,
}

impl Transaction {
    pub fn savepoint(&self) -> Savepoint {
        let state = self.0.state.lock();
        let capture = self.0.capture.mark();
        Savepoint {
            capture,
            storage: self.storage().savepoint(),
            locks: self.locker().mark(),
            catalogs: (state.base_catalog.clone(), state.catalog.clone()),
            edits: state.edits.len(),
            truncated: state.truncated.len(),
            settings: self.backend().settings.lock().clone(),
            read_only: state.characteristics.read_only,
            deferred: state.deferred.clone(),
            channel_actions: state.channel_actions.len(),
            after_commit: state.after_commit.len(),
            after_rollback: state.after_rollback.len(),
        }
    }

    /// READ ONLY lasts only as long as the savepoint under which it was set.
    pub(crate) fn release(&self, savepoint: &Savepoint) {
        self.0.state.lock().characteristics.read_only = savepoint.read_only;
    }

    /// The savepoint stays usable; later ones do not.
    pub fn rollback_to(&self, savepoint: &Savepoint) {
        let mut state = self.0.state.lock();
        self.0.capture.rollback_to(&savepoint.capture);
        self.storage().rollback_to(&savepoint.storage);
        self.locker().release_to(savepoint.locks);
        if state.edits.len() > savepoint.edits {
            (state.base_catalog, state.catalog) = savepoint.catalogs.clone();
            state.edits.truncate(savepoint.edits);
        }
        *self.backend().settings.lock() = savepoint.settings.clone();
        state.characteristics.read_only = savepoint.read_only;
        state.deferred = savepoint.deferred.clone();
        state.truncated.truncate(savepoint.truncated);
        state.channel_actions.truncate(savepoint.channel_actions);
        state.after_commit.truncate(savepoint.after_commit);
        let undo = state.after_rollback.split_off(savepoint.after_rollback);
        drop(state);
        undo.into_iter().rev().for_each(|action| action());
    }

    /// Whether the table was created, rewritten or truncated since this transaction began, or since one of its savepoints.
    pub(crate) fn has_renewed(&self, table: &Relation, since: Option<&Savepoint>) -> bool {
        let state = self.0.state.lock();
        let (catalog, truncated) = since.map_or((&state.base_catalog, 0), |since| (&since.catalogs.1, since.truncated));
        state.truncated[truncated..].contains(&table.oid)
            || catalog.relation(table.oid).is_none_or(|it| it.tree != table.tree)
    }
}
