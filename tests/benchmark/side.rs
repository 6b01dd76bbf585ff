//! The two subscribers under comparison.

use std::ops::Deref;
use std::time::Instant;

use pgsub_harness::{Database, Installation, Pgsub, Postgres};

use crate::report::Cost;
use crate::usage;

const NATIVE_SETTINGS: &[&str] = &[
    "fsync=on",
    "wal_level=replica",
    "shared_buffers=512MB",
    "max_wal_size=8GB",
    "work_mem=64MB",
    "maintenance_work_mem=256MB",
    "random_page_cost=1.1",
    "jit=off",
    "max_connections=1100",
    "max_locks_per_transaction=256",
    // How soon a worker may be started again, which would otherwise be timed as work.
    "wal_retrieve_retry_interval=10ms",
    "wal_receiver_status_interval=1s",
];

pub enum Side {
    Native(Postgres),
    Pgsub(Pgsub),
}

impl Side {
    /// Native is given its tables; pgsub makes its own.
    pub fn start_native(postgres: &Installation, schema: &str) -> Side {
        let native = postgres.start(NATIVE_SETTINGS);
        native.run(schema);
        Side::Native(native)
    }

    /// Its place in a pair of figures.
    pub fn place(&self) -> usize {
        usize::from(matches!(self, Side::Pgsub(_)))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Side::Native(_) => "native",
            Side::Pgsub(_) => "pgsub",
        }
    }

    pub fn pid(&self) -> u32 {
        match self {
            Side::Native(server) => server.pid(),
            Side::Pgsub(server) => server.pid(),
        }
    }

    /// Native's write-ahead log is left out; pgsub's log is counted.
    pub fn disk_megabytes(&self) -> f64 {
        match self {
            Side::Native(server) => server.value("SELECT pg_database_size(current_database()) / 1e6").parse().unwrap(),
            Side::Pgsub(server) => usage::disk_megabytes(&server.data_dir()),
        }
    }

    /// Does native's housekeeping now, untimed, so that it slows neither side later.
    pub fn settle(&self) {
        if let Side::Native(server) = self {
            server.run("VACUUM ANALYZE");
            server.run("CHECKPOINT");
        }
    }

    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (Cost, T) {
        let cpu = usage::cpu_seconds(self.pid());
        let start = Instant::now();
        let outcome = work();
        let wall = start.elapsed().as_secs_f64();
        (Cost { wall, cpu: usage::cpu_seconds(self.pid()) - cpu, publisher_cpu: 0.0 }, outcome)
    }
}

impl Deref for Side {
    type Target = Database;

    fn deref(&self) -> &Database {
        match self {
            Side::Native(server) => server,
            Side::Pgsub(server) => server,
        }
    }
}
