//! Transaction blocks: when a session's transactions begin and end.
//!
//! A transaction begins when a statement first needs one. Outside a block it commits at the end of the Query message
//! or at Sync. An error in a block undoes at once all that followed the last savepoint, which frees its locks, and
//! the block then takes nothing but ROLLBACK.

use pgsub_catalog::{Relation, RelationKind};
use pgsub_planner::parse::Statement;
use pgsub_planner::parse::utility::{TransactionStatement, Utility};
use pgsub_types::{Error, Result, bail, error};

use super::Session;
use crate::statement::{Portal, PortalState};
use crate::transaction::Placement;
use crate::{Characteristics, Level, Notice, Savepoint, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    InBlock,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Block {
    None,
    /// A Query message with several statements.
    Implicit,
    Explicit,
    /// With what AND CHAIN carries over.
    Failed(Characteristics),
}

pub(super) struct Open {
    pub transaction: Transaction,
    /// Each with the mark of the portals that are older.
    savepoints: Vec<(String, Savepoint, u64)>,
    first_portal: u64,
    has_run_statement: bool,
    /// Before any BEGIN or SET TRANSACTION. An error outside a savepoint undoes those.
    began_with: Characteristics,
}

impl Session {
    pub fn status(&self) -> TransactionStatus {
        match self.block {
            Block::None | Block::Implicit => TransactionStatus::Idle,
            Block::Explicit => TransactionStatus::InBlock,
            Block::Failed(_) => TransactionStatus::Failed,
        }
    }

    fn opened(&mut self) -> &mut Open {
        if self.open.is_none() {
            let transaction = Transaction::begin(self.worker.clone(), self.now());
            self.backend().activity.lock().transaction_start = Some(transaction.started_at());
            self.open = Some(Open {
                began_with: transaction.characteristics(),
                transaction,
                savepoints: Vec::new(),
                first_portal: self.portals.made(),
                has_run_statement: false,
            });
        }
        self.open.as_mut().expect("it was just opened")
    }

    pub(super) fn transaction(&mut self) -> &Transaction {
        &self.opened().transaction
    }

    /// Tells the transaction whether the statement that is about to run has it to itself.
    pub(super) fn place_statement(&mut self) {
        let is_in_block = self.block != Block::None;
        let open = self.opened();
        if std::mem::replace(&mut open.has_run_statement, true) || is_in_block {
            open.transaction.set_placement(Placement::InBlock);
        }
    }

    pub(super) fn check_not_failed(&self, statement: Option<&Statement>) -> Result<()> {
        use TransactionStatement::{Commit, Rollback, RollbackTo};
        let is_way_out = |statement: &Statement| match statement {
            Statement::Utility(utility) => {
                matches!(**utility, Utility::Transaction(Commit { .. } | Rollback { .. } | RollbackTo(_)))
            }
            _ => false,
        };
        if matches!(self.block, Block::Failed(_)) && !statement.is_some_and(is_way_out) {
            bail!(
                IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block"
            );
        }
        Ok(())
    }

    /// Ends the transaction, unless BEGIN has opened a block.
    pub(super) fn end_implicit_transaction(&mut self) -> Result<()> {
        if matches!(self.block, Block::None | Block::Implicit) { self.commit() } else { Ok(()) }
    }

    /// Call after an error.
    pub fn fail(&mut self) {
        self.end_statement();
        self.unnamed.portal = None;
        let characteristics = self.open.as_ref().map_or_else(Characteristics::default, |open| {
            if open.savepoints.is_empty() { open.began_with } else { open.transaction.characteristics() }
        });
        let block = match self.block {
            Block::None | Block::Implicit => Block::None,
            Block::Explicit => Block::Failed(characteristics),
            failed => failed,
        };
        // Replication may be waiting for a lock that is older than any savepoint.
        let must_release_all = self.interrupt().reason() == Some(pgsub_types::InterruptReason::ReplicationConflict);
        match self.open.as_ref().and_then(|open| open.savepoints.len().checked_sub(1)) {
            Some(last) if !must_release_all => self.roll_back_to(last),
            _ => self.roll_back(),
        }
        self.block = block;
    }

    fn commit(&mut self) -> Result<()> {
        self.block = Block::None;
        self.unnamed.portal = None;
        let Some(Open { transaction, .. }) = &self.open else { return Ok(()) };
        transaction.commit_for_session(&self.portals).inspect_err(|_| self.roll_back())?;
        self.close_transaction();
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.block = Block::None;
        self.unnamed.portal = None;
        if let Some(open) = &self.open {
            self.portals.remove_since(open.first_portal);
            open.transaction.rollback();
            self.close_transaction();
        }
    }

    fn close_transaction(&mut self) {
        self.open = None;
        self.backend().activity.lock().transaction_start = None;
    }

    fn roll_back_to(&mut self, index: usize) {
        let open = self.open.as_mut().expect("it has a savepoint");
        open.savepoints.truncate(index + 1);
        let (_, savepoint, portals) = &open.savepoints[index];
        self.portals.remove_since(*portals);
        open.transaction.rollback_to(savepoint);
    }

    /// Gives the command tag.
    pub(super) fn control_transaction(&mut self, command: &TransactionStatement) -> Result<&'static str> {
        match command {
            TransactionStatement::Begin { modes, tag } => {
                if self.block == Block::Explicit {
                    self.warn(error!(ACTIVE_SQL_TRANSACTION, "there is already a transaction in progress"));
                }
                self.block = Block::Explicit;
                self.transaction().set_modes("transaction", modes).map(|()| *tag)
            }
            TransactionStatement::Commit { chain } => self.end_block("COMMIT", *chain),
            TransactionStatement::Rollback { chain } => self.end_block("ROLLBACK", *chain),
            TransactionStatement::Savepoint(name) => {
                self.require_block("SAVEPOINT")?;
                let portals = self.portals.made();
                let open = self.opened();
                open.savepoints.push((name.clone(), open.transaction.savepoint(), portals));
                Ok("SAVEPOINT")
            }
            TransactionStatement::Release(name) => {
                let index = self.find_savepoint("RELEASE SAVEPOINT", name)?;
                let open = self.opened();
                open.transaction.release(&open.savepoints[index].1);
                open.savepoints.truncate(index);
                Ok("RELEASE")
            }
            TransactionStatement::RollbackTo(name) => {
                let index = self.find_savepoint("ROLLBACK TO SAVEPOINT", name)?;
                self.roll_back_to(index);
                self.block = Block::Explicit;
                Ok("ROLLBACK")
            }
        }
    }

    fn end_block(&mut self, command: &'static str, chain: bool) -> Result<&'static str> {
        if chain {
            self.require_block(&format!("{command} AND CHAIN"))?;
        }
        let (command, characteristics) = match self.block {
            Block::Failed(characteristics) => ("ROLLBACK", characteristics),
            Block::Explicit => (command, self.transaction().characteristics()),
            Block::None | Block::Implicit => {
                self.warn(error!(NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress"));
                (command, Characteristics::default())
            }
        };
        if command == "COMMIT" {
            self.commit()?
        } else {
            self.roll_back()
        }
        if chain {
            self.block = Block::Explicit;
            self.transaction().set_characteristics(characteristics)?;
            self.opened().began_with = characteristics;
        }
        Ok(command)
    }

    /// The conditions of COPY FREEZE, which asks nothing else of a store that needs no vacuum.
    pub(super) fn check_may_freeze(&self, table: &Relation) -> Result<()> {
        let is_open =
            |portal: &Portal| portal.state.try_lock().is_some_and(|state| !matches!(*state, PortalState::Spent));
        let is_renewed = |open: &Open| open.transaction.has_renewed(table, open.savepoints.last().map(|it| &it.1));
        if table.kind == RelationKind::Partitioned {
            bail!(FEATURE_NOT_SUPPORTED, "cannot perform COPY FREEZE on a partitioned table");
        } else if self.portals.all().iter().any(|(_, portal)| is_open(portal)) {
            bail!(INVALID_TRANSACTION_STATE, "cannot perform COPY FREEZE because of prior transaction activity");
        } else if !self.open.as_ref().is_some_and(is_renewed) {
            bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot perform COPY FREEZE because the table was not created or truncated in the current subtransaction"
            );
        }
        Ok(())
    }

    fn require_block(&self, command: &str) -> Result<()> {
        if self.status() == TransactionStatus::Idle {
            bail!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks");
        }
        Ok(())
    }

    fn find_savepoint(&self, command: &str, name: &str) -> Result<usize> {
        self.require_block(command)?;
        let found = self.open.as_ref().and_then(|open| open.savepoints.iter().rposition(|(known, ..)| known == name));
        found.ok_or_else(|| error!(INVALID_SAVEPOINT_SPECIFICATION, "savepoint \"{name}\" does not exist"))
    }

    fn warn(&self, report: Error) {
        self.backend().notice(Notice { level: Level::Warning, report });
    }
}
