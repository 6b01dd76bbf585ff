//! Isolation levels, and the other characteristics that SET TRANSACTION sets.

use pgsub_types::{Result, bail};

use super::Transaction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    ReadUncommitted,
    #[default]
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

impl Isolation {
    pub fn name(self) -> &'static str {
        ["read uncommitted", "read committed", "repeatable read", "serializable"][self as usize]
    }

    pub fn named(name: &str) -> Option<Isolation> {
        let all = [Self::ReadUncommitted, Self::ReadCommitted, Self::RepeatableRead, Self::Serializable];
        all.into_iter().find(|level| level.name() == name)
    }

    /// Whether every statement sees the first one's snapshot.
    pub fn keeps_snapshot(self) -> bool {
        self >= Isolation::RepeatableRead
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Characteristics {
    pub isolation: Isolation,
    pub read_only: bool,
    pub deferrable: bool,
}

impl Transaction {
    pub fn characteristics(&self) -> Characteristics {
        self.0.state.lock().characteristics
    }

    pub fn isolation(&self) -> Isolation {
        self.characteristics().isolation
    }

    pub fn set_characteristics(&self, wanted: Characteristics) -> Result<()> {
        let mut state = self.0.state.lock();
        let now = state.characteristics;
        if state.has_snapshot {
            if wanted.isolation != now.isolation {
                bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION ISOLATION LEVEL must be called before any query");
            } else if wanted.deferrable != now.deferrable {
                bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION [NOT] DEFERRABLE must be called before any query");
            } else if now.read_only && !wanted.read_only {
                bail!(ACTIVE_SQL_TRANSACTION, "transaction read-write mode must be set before any query");
            }
        }
        state.characteristics = wanted;
        Ok(())
    }

    /// `command` is named in the error, as in "cannot execute INSERT in a read-only transaction".
    pub fn check_writable(&self, command: &str) -> Result<()> {
        if self.characteristics().read_only {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction");
        }
        Ok(())
    }
}
