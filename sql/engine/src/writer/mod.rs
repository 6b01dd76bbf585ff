//! The only code that changes a row: it routes partitions, computes generated columns, checks constraints and keeps
//! indexes.
//!
//! Three writers share one [`layout::Layout`] of the table and one way of putting a row into its trees (`change`):
//! [`TableWriter`] for local statements, [`ApplyWriter`] for replicated changes and [`BulkLoad`] for copies.
//!
//! Writers read the latest committed state, not the statement's snapshot, and only under a lock on the key. Whoever
//! adds or removes a unique value locks that value, so a second writer waits and then sees the outcome.

mod apply;
mod as_sent;
mod bulk;
mod casualty;
mod change;
mod deferred;
mod exclusion;
mod feed;
mod finder;
mod foreign_key;
mod formula;
mod inverted;
mod layout;
mod local;
mod long_copy;
pub(crate) mod partition_hash;
mod rebuild;
mod router;
mod row_numbers;
mod stored_row;
mod tree_load;
mod trigger;
mod violation;
mod write_order;

pub use apply::{ApplyWriter, Removal};
pub use bulk::{BulkLoad, BulkStream, LoadedTable};
pub use change::Collision;
pub use feed::Feed;
pub use finder::build_hash_index_of;
pub use local::{TableWriter, Written};
pub use long_copy::{ROWS_BEFORE_SORTING, SortedInserts};
pub use rebuild::{build_index, rewrite, truncate, validate, validate_partition};
pub use stored_row::{Provenance, RowId, StoredRow};
pub use trigger::{Operation, changed_by_trigger, fire_on_truncate};
pub use write_order::WriteOrder;

/// What all of an engine's writers share.
#[derive(Default)]
pub(crate) struct Shared {
    layouts: layout::Cache,
    row_numbers: row_numbers::RowNumbers,
    order: WriteOrder,
}
