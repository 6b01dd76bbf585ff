//! One lock manager for tables, names, advisory keys and rows, with PostgreSQL's modes and order of service.

mod locker;
mod mode;
mod table;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pgsub_types::Interrupt;

pub use self::locker::{LockMark, Locker};
pub use self::mode::{LockMode, RowLockMode};
use self::table::LockTable;

/// What a lock is on. `scope` tells equal ids apart (a database, a kind of advisory key).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockTag {
    Object(u64),
    /// A hash of a name that is about to be taken.
    Name(u64),
    Advisory {
        scope: u64,
        id: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The call returns `false` rather than wait.
    Never,
    Forever,
    /// Then `55P03`, as for `lock_timeout`.
    For(Duration),
}

/// Lockers that work for one subscription. None of them waits for the group's prepared transactions, since only they
/// can end those: it *overtakes* them, and takes the lock as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LockGroup {
    pub id: u64,
    pub is_prepared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockStatus {
    pub tag: LockTag,
    pub mode: LockMode,
    pub process_id: i32,
    pub granted: bool,
}

#[derive(Clone, Default)]
pub struct LockManager {
    table: Arc<Mutex<LockTable>>,
    /// Rows are locked by a hash of their keys. A collision can only make someone wait.
    key_hasher: foldhash::quality::RandomState,
}

impl LockManager {
    /// One for each session or apply worker. Waits end when `interrupt` is raised.
    pub fn locker(&self, process_id: i32, interrupt: Interrupt) -> Locker {
        Locker::new(self.clone(), process_id, interrupt)
    }

    /// All but row locks.
    pub fn status(&self) -> Vec<LockStatus> {
        self.table.lock().status()
    }

    pub fn blockers_of(&self, process_id: i32) -> Vec<i32> {
        self.table.lock().blockers_of_process(process_id)
    }
}
