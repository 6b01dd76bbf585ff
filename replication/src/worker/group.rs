//! Folds the transactions that have arrived into as few local commits as possible.
//!
//! A group is first applied without waiting for any lock. If one of its transactions fails or would wait, the group is
//! rolled back, those before it are applied again and committed, and it is then tried alone.

use std::collections::HashMap;

use pgsub_engine::Transaction;
use pgsub_storage::durable_step;
use pgsub_types::{Error, Lsn, Result};

use super::Attempt;
use crate::apply::{Findings, load_prepared};
use crate::record::latest;
use crate::stream::{Ending, Received, Reporter};

impl Attempt<'_> {
    /// The inbox must have reached `end`.
    pub(super) fn apply_whole_until(&mut self, end: Lsn, reporter: Option<&Reporter>) -> Result<()> {
        let mut whole = self.lasting.inbox.take_whole_until(end);
        self.lasting.claim_privilege();
        let mut left = whole.len();
        for run in whole.chunk_by_mut(|one, next| one.ending == Ending::Commit && next.ending == Ending::Commit) {
            left -= run.len();
            match run {
                [step] if step.ending != Ending::Commit => self.apply_two_phase(step, reporter)?,
                _ => self.apply_run(run, (left == 0).then_some(end), reporter)?,
            }
        }
        if self.position < end {
            self.apply_group(&[], end, reporter).map_err(|(_, error)| error)?;
        }
        self.retire_skip(&whole)
    }

    /// A COMMIT PREPARED can be loaded only once its PREPARE has been applied.
    pub(super) fn load_prepared(&mut self, transaction: &Transaction, run: &mut [Received]) -> Result<()> {
        let mut commits = run.iter_mut().filter(|received| received.ending == Ending::CommitPrepared);
        commits
            .try_for_each(|commit| load_prepared(&latest(transaction), self.records, &mut self.lasting.inbox, commit))
    }

    pub(super) fn apply_run(
        &mut self,
        mut run: &[Received],
        end: Option<Lsn>,
        reporter: Option<&Reporter>,
    ) -> Result<()> {
        let mut count = run.len();
        while let Some(last) = run[..count].last() {
            let position = end.filter(|_| count == run.len()).unwrap_or(last.finish.end_lsn);
            match self.apply_group(&run[..count], position.max(self.position), reporter) {
                Ok(()) => (run, count) = (&run[count..], run.len() - count),
                Err((Some(failed), _)) if count > 1 => count = failed.max(1),
                Err((_, error)) => return Err(error),
            }
        }
        Ok(())
    }

    /// An error comes with the transaction that caused it, if one did.
    fn apply_group(
        &mut self,
        group: &[Received],
        position: Lsn,
        reporter: Option<&Reporter>,
    ) -> Result<(), (Option<usize>, Error)> {
        let transaction = self.lasting.worker.begin();
        let findings = self.with_applier(&transaction, group.len() == 1, |applier| {
            let mut numbered = group.iter().enumerate();
            numbered.try_for_each(|(number, one)| applier.apply(one).map_err(|error| (Some(number), error)))
        })?;
        self.commit_group(&transaction, group, position, reporter).map_err(|error| (None, error))?;
        self.report(findings);
        Ok(())
    }

    pub(super) fn commit_group(
        &mut self,
        transaction: &Transaction,
        group: &[Received],
        position: Lsn,
        reporter: Option<&Reporter>,
    ) -> Result<()> {
        self.records.put_position(transaction, position)?;
        let step = if group.last().is_some_and(is_prepare) { "prepare" } else { "apply" };
        if self.definition.commits_synchronously() {
            transaction.storage().make_synchronous();
        }
        let commit = durable_step(step, || self.commit(transaction))?;
        self.position = position;
        reporter.inspect(|reporter| reporter.applied(position, commit));
        if let Err(error) = self.hold_back(group) {
            self.lasting.copies.abandon();
            return Err(error);
        }
        if self.definition.commits_synchronously() {
            self.engine().store().wait_durable(commit)?;
        }
        Ok(())
    }

    /// Spools the changes to tables whose first copy is under way.
    fn hold_back(&mut self, group: &[Received]) -> Result<()> {
        let Some(mut round) = self.lasting.copies.round.take() else { return Ok(()) };
        let (setting, catalog, mut tables) = (self.setting(), self.engine().catalog(), HashMap::new());
        let is_committed = |received: &&Received| !is_prepare(received) && !setting.passes_over(received);
        for received in group.iter().filter(is_committed) {
            received.replay(|change| {
                let table = tables.entry(change.layout).or_insert_with(|| {
                    setting
                        .table_for(&catalog, &setting.layouts[change.layout as usize])
                        .ok()
                        .flatten()
                        .map(|record| record.local)
                });
                let Some(pending) = table.and_then(|table| round.tables.get_mut(&table)) else { return Ok(()) };
                pending.changes.push(received.stamp(change), self.lasting.inbox.scratch())
            })?;
        }
        self.lasting.copies.round = Some(round);
        Ok(())
    }

    /// Counts and logs the conflicts of a transaction that has committed.
    pub(super) fn report(&self, findings: Findings) {
        let Some(first) = findings.first_settled else { return };
        let mut live = self.lasting.monitor.live.lock();
        live.counters.conflicts.iter_mut().zip(findings.settled).for_each(|(total, more)| *total += more);
        let count: u64 = findings.settled.iter().sum::<u64>().max(1);
        tracing::warn!(subscription = self.subscription.name, "{first}; {count} saved in pgsub.conflicts");
    }

    /// As in PostgreSQL, SKIP is for the next transaction only.
    fn retire_skip(&mut self, applied: &[Received]) -> Result<()> {
        let Some(skip) = self.definition.skip_lsn else { return Ok(()) };
        match applied
            .iter()
            .find(|received| received.finish.lsn == skip)
            .or(applied.iter().find(|received| !received.changes.is_empty()))
        {
            None => return Ok(()),
            Some(skipped) if skipped.finish.lsn == skip => {
                tracing::info!("logical replication completed skipping transaction at LSN {skip}")
            }
            Some(other) => tracing::warn!(
                "skip-LSN of subscription \"{}\" cleared: the next transaction finished at {}, not at {skip}",
                self.subscription.name,
                other.finish.lsn
            ),
        }
        self.redefine(|definition| definition.skip_lsn = None)
    }
}

pub(super) fn is_prepare(received: &Received) -> bool {
    matches!(received.ending, Ending::Prepare { .. })
}
