//! Subscriptions: mirrors a publisher's schema, copies its rows, and applies its changes. [`publishing`] is the
//! other side.
//!
//! ```text
//! statement ──> catalog ──> supervisor ──> worker ─┬─ stream  whole transactions in, positions out
//!                                                  ├─ apply   changes into tables; conflicts
//!                                                  ├─ copy    tables under a snapshot
//!                                                  └─ follow  the publisher's DDL, through `mirror`
//! ```

mod apply;
mod backup;
mod copy;
mod cut_over;
mod decode;
mod definition;
mod follow;
mod functions;
mod mapping;
mod mirror;
mod monitor;
mod origin;
mod orphans;
mod prepared;
mod publisher;
pub mod publishing;
mod record;
mod retention;
mod rights;
mod statement;
mod status;
mod stored;
mod stream;
mod supervisor;
mod verify;
mod views;
mod waiting;
mod worker;

pub use backup::backup;
pub use monitor::Counters;
pub use status::{State, Status};
pub use supervisor::Replication;

/// Binding a stored expression recurses as deeply as the parser allows.
const STACK_BYTES: usize = 64 << 20;

fn thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
}
