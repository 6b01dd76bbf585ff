//! The store: trees that map ordered key bytes to rows of datums, with snapshots, transactions, bulk load and locks.
//! It knows no SQL types. `docs/storage.md` tells how it works and what it writes.
//!
//! ```text
//! Transaction --commit--> delta (memory, logged) --fold--> run of blocks --merge--> fewer runs
//! Loader --sort--> run of blocks --install--^
//! ```

mod backup;
mod block;
mod cells;
mod codec;
mod commit;
mod delta;
mod demand;
mod disk;
mod fail_points;
mod journal;
mod key;
mod load;
mod lock;
mod log_format;
mod maintenance;
mod packed_row;
mod read;
mod recovery;
mod run;
mod run_writer;
mod spill;
mod store;
#[cfg(test)]
mod tests;
mod transaction;
mod tree;
mod view;

pub use block::ColumnMask;
pub use block::zones::ColumnBounds;
pub use commit::CommitSeq;
pub use demand::Footprint;
pub use fail_points::{durable_step, read_fail_points};
pub use key::KeyRange;
pub use load::{LoadStream, Loaded, Loader};
pub use lock::{LockGroup, LockManager, LockMark, LockMode, LockStatus, LockTag, Locker, RowLockMode, Wait};
pub use read::{Chunk, Column, Row, Scan, ScanOptions};
pub use store::Store;
pub use transaction::{Savepoint, Transaction};
pub use tree::TreeId;
pub use view::{Attachment, Estimate, View};

/// Stable for the life of a column. Ids may be sparse.
pub type ColumnId = u32;

/// The limit on a key and its row together, which keeps every offset within 32 bits.
const ROW_BYTES_MAX: usize = 1 << 30;
