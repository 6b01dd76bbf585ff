//! The publisher's PREPARE, COMMIT PREPARED and ROLLBACK PREPARED. See [`crate::prepared`].

use std::slice;

use pgsub_engine::writer::build_hash_index_of;
use pgsub_types::Result;

use super::Attempt;
use crate::Replication;
use crate::prepared::{Prepared, PreparedTransactions};
use crate::record::latest;
use crate::stream::{Ending, Received, Reporter};

impl Attempt<'_> {
    pub(super) fn prepared(&self) -> Result<&PreparedTransactions> {
        Ok(&Replication::of(self.engine())?.prepared)
    }

    /// Call after tables have been altered or copied.
    pub(super) fn renew_prepared(&self) -> Result<()> {
        self.prepared()?.renew(self.engine(), &self.subscription, self.lasting.worker.interrupt(), true)
    }

    pub(super) fn apply_two_phase(&mut self, step: &mut Received, reporter: Option<&Reporter>) -> Result<()> {
        match step.ending {
            Ending::Prepare { .. } => return self.prepare(step, reporter),
            Ending::CommitPrepared if self.commit_as_prepared(step, reporter)? => return Ok(()),
            _ => self.load_prepared(&self.lasting.worker.begin(), slice::from_mut(step))?,
        }
        self.apply_run(slice::from_ref(step), None, reporter)?;
        self.prepared()?.drop_finished(self.engine(), self.records)
    }

    fn prepare(&mut self, received: &Received, reporter: Option<&Reporter>) -> Result<()> {
        let mut prepared = self.apply_unseen(received)?;
        // Building such an index locks out every writer of the table, which must not last until the commit.
        let tables = prepared.newly_indexed_tables();
        if !tables.is_empty() {
            drop(prepared);
            self.store(|_, transaction| {
                tables.iter().try_for_each(|table| build_hash_index_of(&transaction.context()?, table))
            })?;
            prepared = self.apply_unseen(received)?;
        }
        let stored = self.apply_run(slice::from_ref(received), None, reporter);
        self.prepared()?.keep(self.records, received.xid, prepared).and(stored)
    }

    fn apply_unseen(&mut self, received: &Received) -> Result<Prepared> {
        let transaction = Prepared::begin(self.engine(), &self.subscription, self.lasting.worker.interrupt())?;
        let findings =
            self.with_applier(&transaction, true, |applier| Prepared::apply(applier, &transaction, received))?;
        Ok(Prepared { transaction, findings })
    }

    /// Returns false if its messages must be applied again instead.
    fn commit_as_prepared(&mut self, commit: &Received, reporter: Option<&Reporter>) -> Result<bool> {
        if self.setting().passes_over(commit) {
            return Ok(false);
        }
        // Claimed first, so that no statement can make the commit fail and so release the locks.
        let claim = self.lasting.worker.begin();
        self.claim_subscription(&claim)?;
        let Some(Prepared { transaction, findings }) = self.prepared()?.take_if_intact(self.records, commit.xid) else {
            return Ok(false);
        };
        if let Some(record) = self.records.prepared(&latest(&transaction), commit.xid)? {
            self.records.delete_prepared(&transaction, &record);
        }
        self.commit_group(&transaction, &[], commit.finish.end_lsn.max(self.position), reporter)?;
        self.report(findings);
        Ok(true)
    }
}
