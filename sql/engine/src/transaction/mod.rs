//! A transaction: a storage transaction, the catalog as it sees it, its locks, and what must happen when it ends.
//!
//! Snapshots carry the catalog, so a reader needs no lock to be safe; locks are what make writers agree on the schema.
//! A writer locks a table and only then looks at the catalog. Under READ COMMITTED it moves on to the latest one;
//! under a fixed snapshot it cannot, so if the table has changed it fails with `40001`.
//!
//! SERIALIZABLE adds one check: a transaction that wrote commits only if no table that it read has changed since its
//! snapshot. Writers are then serial in the order of their commits, and readers at their snapshots.

mod deferred;
mod ending;
mod isolation;
mod savepoint;

use std::any::Any;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use pgsub_catalog::{Catalog, Edit};
use pgsub_storage::{self as storage, LockMode, LockTag, Locker, TreeId, View, Wait};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Error, Oid, Result, bail, error};

use self::deferred::Deferred;
pub(crate) use self::ending::store_edits;
pub use self::isolation::{Characteristics, Isolation};
pub use self::savepoint::Savepoint;
use crate::backend::{Backend, ValuesByType};
use crate::change_log::Capture;
use crate::engine::catalog_of;
use crate::moves::{Destination, Generation};
use crate::notify::ChannelAction;
use crate::settings::SessionSettings;
use crate::worker::Worker;
use crate::{Context, Engine};

type Action = Box<dyn FnOnce() + Send>;

/// Clones are the same transaction. Dropping the last one rolls it back.
#[derive(Clone)]
pub struct Transaction(Arc<Shared>);

struct Shared {
    worker: Worker,
    started_at: AtomicI64,
    /// `None` once it has ended. Locked after `state`, where both are.
    storage: Mutex<Option<storage::Transaction>>,
    state: Mutex<State>,
    slots: ValuesByType,
    /// Locked after `state` and before `storage`.
    capture: Capture,
    /// How many changes of rows have run to their end.
    changes: AtomicU64,
}

struct State {
    characteristics: Characteristics,
    /// A statement has read data, so a fixed snapshot stays where it is.
    has_snapshot: bool,
    /// The committed catalog that `edits` were applied to, giving `catalog`.
    base_catalog: Catalog,
    catalog: Catalog,
    edits: Vec<Edit>,
    settings_at_start: SessionSettings,
    /// Under SERIALIZABLE.
    trees_read: Vec<TreeId>,
    generation: Arc<Generation>,
    truncated: Vec<Oid>,
    deferred: Deferred,
    channel_actions: Vec<ChannelAction>,
    after_commit: Vec<Action>,
    after_rollback: Vec<Action>,
    placement: Placement,
}

/// How the statement now running stands to its transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    Alone,
    /// Alone, and it has said that it must be.
    MustStayAlone,
    InBlock,
}

impl Transaction {
    pub(crate) fn begin(worker: Worker, started_at: i64) -> Transaction {
        let (storage, state) = Transaction::fresh(&worker);
        let (storage, state, started_at) = (Mutex::new(Some(storage)), Mutex::new(state), started_at.into());
        Transaction(Arc::new(Shared {
            worker,
            started_at,
            storage,
            state,
            slots: ValuesByType::default(),
            capture: Capture::default(),
            changes: AtomicU64::new(0),
        }))
    }

    /// Makes one that has ended the next one, for a procedure that goes on after COMMIT or ROLLBACK.
    pub(crate) fn begin_again(&self) {
        let (storage, state) = Transaction::fresh(&self.0.worker);
        *self.0.state.lock() = state;
        *self.0.storage.lock() = Some(storage);
        self.0.started_at.store(timestamp::now(), Ordering::Relaxed);
    }

    fn fresh(worker: &Worker) -> (storage::Transaction, State) {
        let generation = worker.engine().moves.generation();
        let storage = worker.engine().store().begin();
        let catalog = catalog_of(storage.view()).clone();
        let settings = worker.0.backend.settings.lock().clone();
        let state = State {
            characteristics: settings.current.default_transaction,
            has_snapshot: false,
            base_catalog: catalog.clone(),
            catalog,
            edits: Vec::new(),
            settings_at_start: settings,
            trees_read: Vec::new(),
            generation,
            truncated: Vec::new(),
            deferred: Deferred::default(),
            channel_actions: Vec::new(),
            after_commit: Vec::new(),
            after_rollback: Vec::new(),
            placement: Placement::Alone,
        };
        (storage, state)
    }

    pub fn engine(&self) -> &Arc<Engine> {
        self.0.worker.engine()
    }

    pub fn worker(&self) -> &Worker {
        &self.0.worker
    }

    pub(crate) fn backend(&self) -> &Arc<Backend> {
        &self.0.worker.0.backend
    }

    pub fn database(&self) -> Oid {
        self.backend().database
    }

    /// As a `timestamptz`.
    pub fn started_at(&self) -> i64 {
        self.0.started_at.load(Ordering::Relaxed)
    }

    /// Do not hold it while calling the transaction's other methods, or anything that may run SQL.
    pub fn storage(&self) -> MappedMutexGuard<'_, storage::Transaction> {
        MutexGuard::map(self.0.storage.lock(), |storage| storage.as_mut().expect("the transaction is still open"))
    }

    pub fn locker(&self) -> MutexGuard<'_, Locker> {
        self.backend().locker.lock()
    }

    /// How long `lock_timeout` lets a lock be waited for.
    pub fn lock_wait(&self) -> Wait {
        self.backend().settings.lock().current.lock_timeout.map_or(Wait::Forever, Wait::For)
    }

    /// With this transaction's edits so far.
    pub fn catalog(&self) -> Catalog {
        self.0.state.lock().catalog.clone()
    }

    pub(crate) fn catalog_version(&self) -> u64 {
        self.0.state.lock().catalog.version()
    }

    /// With every commit so far and this transaction's edits, even if its snapshot is fixed.
    pub(crate) fn latest_catalog(&self) -> Result<Catalog> {
        let (state, latest) = (self.0.state.lock(), self.engine().catalog());
        if latest.version() == state.base_catalog.version() {
            Ok(state.catalog.clone())
        } else {
            latest.replay(&state.edits)
        }
    }

    pub(crate) fn capture(&self) -> &Capture {
        &self.0.capture
    }

    pub fn edit_catalog(&self, mut edit: Edit) -> Result<()> {
        let mut state = self.0.state.lock();
        state.catalog.revise(&mut edit);
        state.catalog.apply(&edit)?;
        state.edits.push(edit);
        Ok(())
    }

    /// The value of this type that lives as long as the transaction. Savepoints do not restore it.
    pub fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.0.slots.get()
    }

    /// The value of this type that lives as long as the session or worker.
    pub fn session_state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.backend().state.get()
    }

    pub(crate) fn placement(&self) -> Placement {
        self.0.state.lock().placement
    }

    pub(crate) fn set_placement(&self, placement: Placement) {
        self.0.state.lock().placement = placement;
    }

    /// Starts a statement, which sees this transaction's writes so far and, unless the snapshot is fixed, every commit.
    pub fn context(&self) -> Result<Context> {
        Context::new(self, timestamp::now(), None)
    }

    /// What a new statement sees. `fixes` is false for a statement that reads no rows.
    pub(crate) fn statement_view(&self, fixes: bool) -> Result<(View, Catalog)> {
        let mut state = self.0.state.lock();
        self.refresh(&mut state)?;
        state.has_snapshot |= fixes;
        Ok((self.storage().view().clone(), state.catalog.clone()))
    }

    /// Moves to the latest committed state, unless the snapshot is fixed. Says whether it could.
    fn refresh(&self, state: &mut State) -> Result<bool> {
        if state.has_snapshot && state.characteristics.isolation.keeps_snapshot() {
            return Ok(false);
        }
        let mut storage = self.storage();
        storage.refresh();
        let latest = catalog_of(storage.view());
        if latest.version() != state.base_catalog.version() {
            state.catalog = latest.replay(&state.edits)?;
            state.base_catalog = latest.clone();
        }
        Ok(true)
    }

    /// SET TRANSACTION SNAPSHOT.
    pub fn adopt_snapshot(&self, view: View) -> Result<()> {
        let mut state = self.0.state.lock();
        if std::mem::replace(&mut state.has_snapshot, true) {
            bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION SNAPSHOT must be called before any query");
        }
        self.storage().adopt(&view);
        (state.base_catalog, state.catalog) = (catalog_of(&view).clone(), catalog_of(&view).clone());
        Ok(())
    }

    pub(crate) fn changes(&self) -> u64 {
        self.0.changes.load(Ordering::Relaxed)
    }

    pub(crate) fn count_change(&self) {
        self.0.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// `txid_current()`, which is given out when first asked for.
    pub(crate) fn number(&self) -> i64 {
        *self.state::<OnceLock<i64>>().get_or_init(|| self.engine().new_transaction_number())
    }

    /// As in PostgreSQL, a transaction that has written has a number.
    pub(crate) fn number_if_assigned(&self) -> Option<i64> {
        let has_written = self.storage().has_writes();
        let has_edits = !self.0.state.lock().edits.is_empty();
        (has_written || has_edits || self.state::<OnceLock<i64>>().get().is_some()).then(|| self.number())
    }

    pub(crate) fn notify(&self, channel: &str, payload: &str) -> Result<()> {
        self.engine().channels.notification(self.backend(), channel, payload).map(|action| self.on_channels(action))
    }

    /// Locks a table, or any other object by its OID. Afterwards [`Self::catalog`] has its latest definition.
    pub fn lock_table(&self, table: Oid, mode: LockMode) -> Result<()> {
        self.try_lock_table(table, mode, self.lock_wait())?;
        self.refresh(&mut self.0.state.lock()).map(drop)
    }

    /// Leaves the catalog where it is, for a caller that takes a snapshot next.
    pub(crate) fn try_lock_table(&self, table: Oid, mode: LockMode, wait: Wait) -> Result<bool> {
        // Replication has no reason to wait for readers, whose snapshots keep what it replaces.
        let mode = if self.backend().client.is_none() { mode.min(LockMode::Exclusive) } else { mode };
        if !self.locker().lock(LockTag::Object(table.into()), mode, wait)? {
            return Ok(false);
        }
        if mode > LockMode::AccessShare {
            let state = self.0.state.lock();
            if state.has_snapshot && state.characteristics.isolation.keeps_snapshot() {
                check_same_definition(table, &state.base_catalog, &self.engine().catalog())?;
            }
        }
        Ok(true)
    }

    /// Notes, under SERIALIZABLE, that the outcome depends on a tree's rows.
    pub fn note_read(&self, tree: TreeId) {
        let mut state = self.0.state.lock();
        if state.characteristics.isolation == Isolation::Serializable && !state.trees_read.contains(&tree) {
            state.trees_read.push(tree);
        }
    }

    /// Whether its snapshot is fixed, and the tree has changed since.
    pub(crate) fn lags_behind(&self, tree: TreeId) -> bool {
        self.isolation().keeps_snapshot()
            && self.storage().view().last_change(tree) != self.engine().store().snapshot().last_change(tree)
    }

    /// Under SERIALIZABLE, fails now if the commit would because of this tree.
    pub(crate) fn check_read_unchanged(&self, tree: TreeId) -> Result<()> {
        let is_read = self.0.state.lock().trees_read.contains(&tree);
        if is_read && self.lags_behind(tree) {
            return Err(read_write_conflict());
        }
        Ok(())
    }

    pub(crate) fn note_move(&self, tree: TreeId, from: &[u8], to: Destination<&[u8]>) -> Result<()> {
        let state = self.0.state.lock();
        self.engine().moves.note(&mut self.storage(), &state.generation, tree, from, to)
    }

    pub(crate) fn note_truncation(&self, table: Oid) {
        self.0.state.lock().truncated.push(table);
    }

    /// Runs once the commit is visible and the locks are released.
    pub fn after_commit(&self, action: impl FnOnce() + Send + 'static) {
        self.0.state.lock().after_commit.push(Box::new(action));
    }

    /// Runs if the transaction rolls back, wholly or to an earlier savepoint.
    pub fn after_rollback(&self, action: impl FnOnce() + Send + 'static) {
        self.0.state.lock().after_rollback.push(Box::new(action));
    }

    pub(crate) fn on_channels(&self, action: ChannelAction) {
        self.0.state.lock().channel_actions.push(action);
    }
}

fn check_same_definition(table: Oid, seen: &Catalog, latest: &Catalog) -> Result<()> {
    let outline = |catalog: &Catalog| {
        (
            catalog.relation(table).map(Arc::as_ptr),
            catalog.foreign_keys_to(table).len(),
            catalog.children(table).count(),
        )
    };
    if seen.version() != latest.version() && outline(seen) != outline(latest) {
        bail!(SERIALIZATION_FAILURE, "could not serialize access due to a concurrent schema change");
    }
    Ok(())
}

fn read_write_conflict() -> Error {
    error!(SERIALIZATION_FAILURE, "could not serialize access due to read/write dependencies among transactions")
        .with_detail("A table that the transaction read has been changed by another.")
        .with_hint("The transaction might succeed if retried.")
}
