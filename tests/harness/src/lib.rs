//! Starts real PostgreSQL servers and the built pgsub on loopback, for the tests and the benchmark.
//!
//! Everything here panics on failure, and every server stops when its handle is dropped.

mod database;
mod pgsub;
mod port;
mod postgres_server;
mod process;
mod session;
pub mod tpch;
mod wait;

pub use database::Database;
pub use pgsub::Pgsub;
pub use port::free_port;
pub use postgres_server::{Installation, Postgres};
pub use session::{Answer, Report, Session};
pub use wait::{patience, wait_until, wait_until_same};

/// The password of the role `postgres` on every server started here.
pub const PASSWORD: &str = "harness-secret";

/// A number from a variable, with which a test makes another or a longer run.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Unlike `eprintln!`, this is shown for a test that passes.
pub fn say_skipped(reason: &str) {
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}
