//! The flag by which one thread asks another to give up its work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::{Error, Result, error};

/// In rising order of force: a later reason replaces an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterruptReason {
    Cancel = 1,
    StatementTimeout,
    /// The transaction holds a lock that apply has waited for too long.
    ReplicationConflict,
    TransactionTimeout,
    Terminate,
}

/// Clones share the flag. Long loops and waits poll it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicU8>);

impl Interrupt {
    pub fn raise(&self, reason: InterruptReason) {
        self.0.fetch_max(reason as u8, Ordering::Relaxed);
    }

    /// Forgets any reason but `Terminate`.
    pub fn clear(&self) {
        let is_clearable = |raised: u8| (raised != InterruptReason::Terminate as u8).then_some(0);
        _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_clearable);
    }

    /// Forgets a reason that was meant for one statement, which is over.
    #[inline]
    pub fn clear_cancel(&self) {
        let is_cancel = |raised: u8| (1..=InterruptReason::StatementTimeout as u8).contains(&raised).then_some(0);
        _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_cancel);
    }

    #[inline]
    pub fn reason(&self) -> Option<InterruptReason> {
        use InterruptReason::{Cancel, ReplicationConflict, StatementTimeout, Terminate, TransactionTimeout};
        let raised = self.0.load(Ordering::Relaxed);
        [Cancel, StatementTimeout, ReplicationConflict, TransactionTimeout, Terminate]
            .into_iter()
            .find(|reason| *reason as u8 == raised)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.reason().map_or(Ok(()), |reason| Err(reason.error()))
    }
}

impl InterruptReason {
    pub fn error(self) -> Error {
        match self {
            Self::Cancel => error!(QUERY_CANCELED, "canceling statement due to user request"),
            Self::StatementTimeout => error!(QUERY_CANCELED, "canceling statement due to statement timeout"),
            Self::ReplicationConflict => {
                error!(SERIALIZATION_FAILURE, "canceling statement due to conflict with replication")
                    .with_detail("The transaction held a lock that a replicated change needs.")
            }
            Self::TransactionTimeout => {
                error!(TRANSACTION_TIMEOUT, "terminating connection due to transaction timeout")
            }
            Self::Terminate => error!(ADMIN_SHUTDOWN, "terminating connection due to administrator command"),
        }
    }
}
