//! The replication stream: whole transactions in, positions out.

mod feedback;
mod inbox;
mod spool;

pub use feedback::{Prompter, Reporter};
pub use inbox::{Ending, Inbox, Received};
pub use spool::{Change, LayoutId, Spool};
