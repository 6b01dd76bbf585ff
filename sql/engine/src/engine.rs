//! The open database: the store, and what all sessions share.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pgsub_catalog::{Catalog, Database, Edit, Role, Schema, oids};
use pgsub_functions::Registry;
use pgsub_storage::{Store, View};
use pgsub_types::{Interrupt, InterruptReason, Oid, Result, bail};

use crate::backend::Backend;
use crate::notify::Channels;
use crate::settings::{Settings, SystemSettings};
use crate::snapshots::ExportedSnapshots;
use crate::timer::Timer;
use crate::worker::Worker;
use crate::{Extension, Transaction};

/// Random bytes that no client ever sees.
const SECRET_KEY: &[u8] = b"engine/secret";
/// The OIDs of the first superuser and database, each four bytes big-endian.
const DEFAULTS_KEY: &[u8] = b"engine/defaults";
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(3);
/// The share of the server's memory that one operator may hold by default.
const WORK_MEMORY_DIVISOR: usize = 4;

pub struct Config {
    pub directory: PathBuf,
    pub memory_bytes: usize,
    /// Settings that describe this server, such as `port`.
    pub settings: Vec<(&'static str, String)>,
}

/// What a new data directory has besides the role and database `postgres`.
pub struct Bootstrap {
    pub superuser: String,
    /// The superuser's password, as a SCRAM verifier.
    pub verifier: String,
    pub database: String,
}

pub struct Engine {
    store: Store,
    extension: Arc<dyn Extension>,
    registry: Registry,
    secret: Arc<[u8]>,
    transaction_numbers: AtomicI64,
    pub(crate) moves: crate::moves::Moves,
    pub(crate) snapshots: ExportedSnapshots,
    pub(crate) settings: SystemSettings,
    pub(crate) system_tables: crate::system::Tables,
    pub(crate) channels: Channels,
    pub(crate) timer: Timer,
    pub(crate) memory_bytes: usize,
    pub(crate) work_memory: Arc<crate::exec::WorkMemory>,
    pub(crate) statistics: crate::optimize::Statistics,
    pub(crate) writers: crate::writer::Shared,
    pub(crate) sequences: crate::sequence::Sequences,
    pub(crate) change_log: crate::change_log::ChangeLog,
    pub(crate) started_at: i64,
    backends: Mutex<Backends>,
    backend_left: Condvar,
}

#[derive(Default)]
struct Backends {
    by_pid: BTreeMap<u32, Arc<Backend>>,
    last_pid: u32,
    is_closing: bool,
}

impl Engine {
    /// `bootstrap` is called only if the directory is new.
    pub fn open(
        config: Config,
        extension: Arc<dyn Extension>,
        bootstrap: impl FnOnce() -> Result<Bootstrap>,
    ) -> Result<Arc<Engine>> {
        let store = Store::open(&config.directory, config.memory_bytes)?;
        let mut registry = Registry::builtin().clone();
        crate::session_functions::register(&mut registry);
        crate::user_aggregate::register(&mut registry);
        crate::system::functions::register(&mut registry);
        extension.register_functions(&mut registry);
        let mut transaction = store.begin();
        let (system_tables, system_relations) = crate::system::Tables::new(&*extension);
        let mut catalog =
            Catalog::load(system_relations, transaction.view().meta_with_prefix(pgsub_catalog::KEY_PREFIX))?;
        let stored_secret = transaction.view().meta(SECRET_KEY);
        let secret = stored_secret.clone().unwrap_or_else(|| Arc::new(rand::random::<[u8; 32]>()));
        if stored_secret.is_none() {
            let (edits, defaults) = first_edits(&catalog, bootstrap()?)?;
            transaction.put_meta(DEFAULTS_KEY, defaults.map(Oid::to_be_bytes).as_flattened());
            catalog = catalog.replay(&edits)?;
            crate::transaction::store_edits(&mut transaction, &catalog, &edits);
            transaction.put_meta(SECRET_KEY, &secret);
        }
        crate::moves::Moves::forget_all(&mut transaction);
        let renumbered = crate::function_oids::renumber(&mut transaction, &catalog, &registry);
        if !renumbered.is_empty() {
            catalog = catalog.replay(&renumbered)?;
            crate::transaction::store_edits(&mut transaction, &catalog, &renumbered);
        }
        transaction.set_attachment(Arc::new(catalog.clone()));
        store.wait_durable(transaction.commit()?)?;

        let mut fixed = config.settings;
        fixed.push(("work_mem", (config.memory_bytes / WORK_MEMORY_DIVISOR / 1024).clamp(64, 1 << 30).to_string()));
        let engine = Arc::new(Engine {
            settings: SystemSettings::new(&fixed, &store, &catalog)?,
            store,
            extension,
            registry,
            system_tables,
            secret,
            transaction_numbers: AtomicI64::new(0),
            moves: Default::default(),
            snapshots: ExportedSnapshots::default(),
            channels: Channels::default(),
            timer: Timer::default(),
            memory_bytes: config.memory_bytes,
            work_memory: crate::exec::WorkMemory::new(config.memory_bytes / 2),
            statistics: Default::default(),
            writers: Default::default(),
            sequences: Default::default(),
            change_log: Default::default(),
            started_at: pgsub_types::datetime::timestamp::now(),
            backends: Mutex::default(),
            backend_left: Condvar::new(),
        });
        engine.slots().load()?;
        // No session may come by another's temporary tables.
        if let Some(pid) = crate::temporary::drop_all_left(&engine) {
            engine.backends.lock().last_pid = pid;
        }
        Ok(engine)
    }

    /// Ends every session, then makes all commits durable. Stop the extension's workers first.
    pub fn shutdown(&self) -> Result<()> {
        let deadline = Instant::now() + SHUTDOWN_PATIENCE;
        let mut backends = self.backends.lock();
        backends.is_closing = true;
        backends.by_pid.values().for_each(|backend| backend.terminate());
        let is_running = |backend: &Arc<Backend>| backend.kind != crate::worker::PREPARED_TRANSACTION;
        self.backend_left.wait_while_until(&mut backends, |all| all.by_pid.values().any(is_running), deadline);
        drop(backends);
        self.sequences.store_exact_positions(&self.store)?;
        self.store.close()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The latest committed catalog.
    pub fn catalog(&self) -> Catalog {
        catalog_of(&self.store.snapshot()).clone()
    }

    /// The server's settings, as of the last reload.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.current()
    }

    /// Applies what ALTER SYSTEM has stored.
    pub fn reload_settings(&self) {
        self.settings.reload(&self.store, &self.catalog());
    }

    pub fn extension(&self) -> &dyn Extension {
        &*self.extension
    }

    /// The extension as its own type.
    pub fn extension_as<T: Any>(&self) -> Option<&T> {
        (self.extension() as &dyn Any).downcast_ref()
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The superuser and database that the data directory was made with, or `postgres` for one since dropped.
    pub fn defaults(&self) -> (Oid, Oid) {
        let (catalog, stored) = (self.catalog(), self.store.snapshot().meta(DEFAULTS_KEY).unwrap_or_default());
        let mut oids = stored
            .as_chunks()
            .0
            .iter()
            .map(|bytes| Some(Oid::from_be_bytes(*bytes)).filter(|oid| catalog.object(*oid).is_some()));
        (oids.next().flatten().unwrap_or(oids::SUPERUSER), oids.next().flatten().unwrap_or(oids::POSTGRES_DATABASE))
    }

    /// The numbers start from the clock's microseconds, so they keep rising across restarts without being stored.
    pub(crate) fn new_transaction_number(&self) -> i64 {
        self.started_at + self.transaction_numbers.fetch_add(1, Ordering::Relaxed)
    }

    pub fn secret(&self) -> &[u8] {
        &self.secret
    }

    /// `None` for a role that does not exist, has no password or whose password has expired.
    pub fn password_verifier(&self, role: &str) -> Option<String> {
        let role = self.catalog().role_named(role)?.clone();
        let is_expired = role.valid_until.is_some_and(|limit| limit < pgsub_types::datetime::timestamp::now());
        role.verifier.clone().filter(|_| !is_expired)
    }

    /// One transaction with no client, as the superuser. Use a [`Worker`] for many.
    pub fn begin(self: &Arc<Self>, database: Oid) -> Result<Transaction> {
        Ok(Worker::new(self, database, "background worker", Interrupt::default())?.begin())
    }

    /// A client's cancel request. A wrong key does nothing.
    pub fn cancel(&self, pid: u32, key: &[u8]) {
        if let Some(backend) = self.backend(pid).filter(|backend| backend.has_cancel_key(key)) {
            backend.interrupt.raise(InterruptReason::Cancel);
        }
    }

    pub(crate) fn backend(&self, pid: u32) -> Option<Arc<Backend>> {
        self.backends.lock().by_pid.get(&pid).cloned()
    }

    pub(crate) fn backends(&self) -> Vec<Arc<Backend>> {
        self.backends.lock().by_pid.values().cloned().collect()
    }

    /// The process ids of the other sessions and workers in a database, which `terminate` also asks to end.
    pub fn others_in_database(&self, database: Oid, own_pid: u32, terminate: bool) -> Vec<u32> {
        let others = self.backends().into_iter().filter(|other| other.database == database && other.pid != own_pid);
        others
            .inspect(|other| {
                if terminate {
                    other.terminate()
                }
            })
            .map(|other| other.pid)
            .collect()
    }

    /// Adds the backend that `make` builds, given a free process id and those already there.
    pub(crate) fn register(
        &self,
        make: impl FnOnce(u32, &BTreeMap<u32, Arc<Backend>>) -> Result<Backend>,
    ) -> Result<Arc<Backend>> {
        let mut backends = self.backends.lock();
        if backends.is_closing {
            bail!(CANNOT_CONNECT_NOW, "the database system is shutting down");
        }
        let mut candidates = (backends.last_pid + 1..=i32::MAX as u32).chain(1..);
        let pid = candidates.find(|pid| !backends.by_pid.contains_key(pid)).expect("fewer backends than ids");
        let backend = Arc::new(make(pid, &backends.by_pid)?);
        backends.last_pid = pid;
        backends.by_pid.insert(pid, backend.clone());
        Ok(backend)
    }

    pub(crate) fn unregister(&self, pid: u32) {
        self.backends.lock().by_pid.remove(&pid);
        self.backend_left.notify_all();
    }
}

/// The catalog that a committed snapshot carries.
pub(crate) fn catalog_of(view: &View) -> &Catalog {
    view.attachment().downcast_ref().expect("opening the engine attaches a catalog")
}

fn first_edits(catalog: &Catalog, bootstrap: Bootstrap) -> Result<(Vec<Edit>, [Oid; 2])> {
    let mut edits = catalog.first_edits();
    let catalog = catalog.replay(&edits)?;
    let postgres = catalog.role(oids::SUPERUSER).expect("the first edits make it");
    let owner = if bootstrap.superuser == postgres.name { postgres.oid } else { catalog.new_oid() };
    let verifier = Some(bootstrap.verifier);
    edits.push(Edit::put(Role { oid: owner, name: bootstrap.superuser, verifier, ..Role::clone(postgres) }));
    let existing = catalog.database_named(&bootstrap.database).map(|database| database.oid);
    let oid = existing.unwrap_or_else(|| catalog.new_oid());
    if existing.is_none() {
        edits.push(Edit::put(Database { oid, name: bootstrap.database, owner, ..Database::default() }));
        edits.push(Edit::put(Schema::public(catalog.new_oid(), oid)));
    }
    Ok((edits, [owner, oid]))
}
