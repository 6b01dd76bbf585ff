//! What the server tells of itself outside SQL: one [`Report`], shown as a table, as JSON or as metrics.

pub mod http;
mod metrics;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use pgsub_catalog::Catalog;
use pgsub_engine::{Engine, change_log};
use pgsub_replication::{Replication, State, Status};
use pgsub_types::{Oid, Result};
use serde::{Deserialize, Serialize};

/// The unit of `st_blocks`.
const DISK_BLOCK_BYTES: u64 = 512;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub version: String,
    /// Clients are accepted, and each subscription's first copy can be read.
    pub ready: bool,
    /// It is ready, and every subscription is applying changes.
    pub replicating: bool,
    pub connections: usize,
    pub disk_bytes: u64,
    pub subscriptions: Vec<Subscription>,
    pub slots: Vec<Slot>,
}

#[derive(Serialize, Deserialize)]
pub struct Subscription {
    pub database: String,
    pub name: String,
    pub state: String,
    pub lag_bytes: Option<u64>,
    pub lag_seconds: Option<f64>,
    pub tables_ready: usize,
    pub tables_total: usize,
    pub rows_copied: u64,
    pub rows_estimated: u64,
    pub apply_errors: u64,
    pub copy_errors: u64,
    pub conflicts: BTreeMap<String, u64>,
    pub last_error: Option<String>,
    pub hint: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Slot {
    pub database: String,
    pub name: String,
    pub active: bool,
    pub lost: bool,
    pub lag_bytes: u64,
}

pub struct Monitor {
    engine: Arc<Engine>,
    replication: Arc<Replication>,
    directory: PathBuf,
    is_serving: AtomicBool,
    /// The subscriptions that have been seen ready. A table published later must not take every replica out of service.
    copied: Mutex<BTreeSet<Oid>>,
}

impl Monitor {
    pub fn new(engine: Arc<Engine>, replication: Arc<Replication>, directory: PathBuf) -> Monitor {
        Monitor { engine, replication, directory, is_serving: AtomicBool::new(false), copied: Mutex::default() }
    }

    pub fn start_serving(&self) {
        self.is_serving.store(true, Ordering::SeqCst);
    }

    pub fn report(&self) -> Result<Report> {
        let (engine, is_serving) = (&self.engine, self.is_serving.load(Ordering::SeqCst));
        let (statuses, catalog) = (self.replication.status(engine)?, engine.catalog());
        let mut copied = self.copied.lock();
        copied.extend(statuses.iter().filter(|status| !status.awaits_first_copy).map(|status| status.oid));
        let ready = is_serving && statuses.iter().all(|status| copied.contains(&status.oid));
        let end = change_log::head(&engine.store().snapshot());
        let slot = |slot: change_log::Slot| Slot {
            database: database_name(&catalog, slot.database),
            active: slot.holder.is_some(),
            lost: slot.is_lost,
            lag_bytes: end.0.saturating_sub(slot.confirmed.0),
            name: slot.name,
        };
        let files = self.directory.read_dir()?.filter_map(|entry| entry.and_then(|entry| entry.metadata()).ok());
        Ok(Report {
            version: env!("CARGO_PKG_VERSION").into(),
            ready,
            replicating: ready && statuses.iter().all(|it| matches!(it.state, State::Streaming | State::CatchingUp)),
            connections: engine.connections(),
            disk_bytes: files.map(|file| file.blocks() * DISK_BLOCK_BYTES).sum(),
            subscriptions: statuses.into_iter().map(|status| subscription(&catalog, status)).collect(),
            slots: engine.slots().all().into_iter().map(slot).collect(),
        })
    }
}

fn database_name(catalog: &Catalog, database: Oid) -> String {
    catalog.database(database).map(|database| database.name.clone()).unwrap_or_default()
}

fn subscription(catalog: &Catalog, status: Status) -> Subscription {
    Subscription {
        database: database_name(catalog, status.database),
        state: status.state.name().into(),
        lag_bytes: status.lag_bytes,
        lag_seconds: status.lag.map(|lag| lag.as_secs_f64()),
        tables_ready: status.tables_ready,
        tables_total: status.tables_total,
        rows_copied: status.rows_copied,
        rows_estimated: status.rows_estimated,
        apply_errors: status.counters.apply_errors,
        copy_errors: status.counters.sync_errors,
        conflicts: status.counters.conflicts_by_kind().map(|(kind, count)| (kind.into(), count)).collect(),
        last_error: status.last_error.as_ref().map(|error| error.message.clone()),
        hint: status.last_error.and_then(|error| error.hint.clone()),
        warnings: status.warnings,
        name: status.name,
    }
}
