//! COMMIT PREPARED and ROLLBACK PREPARED. The transaction's record stays, marked, for the publisher's own verdict.

use pgsub_catalog::{Edit, Subscription};
use pgsub_engine::{Context, Transaction};
use pgsub_storage::LockMode;
use pgsub_types::{Result, bail, error};

use crate::Replication;
use crate::prepared::{self, Prepared};
use crate::record::{self, PreparedRecord, Records, TableState, Verdict, latest};

impl Replication {
    pub(super) fn finish_prepared(&self, context: &Context, gid: &str, commits: bool) -> Result<()> {
        let (transaction, engine) = (context.transaction(), context.engine());
        let (subscription, _) = find(transaction, gid)?;
        if !context.catalog().has_privileges_of(context.user(), subscription.owner) {
            let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied to finish prepared transaction");
            return Err(error.with_hint("Must be superuser or the user that prepared the transaction."));
        }
        if subscription.database != context.database() {
            let error = error!(FEATURE_NOT_SUPPORTED, "prepared transaction belongs to another database");
            return Err(error.with_hint("Connect to the database where the transaction was prepared to finish it."));
        }
        transaction.lock_table(subscription.oid, LockMode::Exclusive)?;
        let ((subscription, record), records) = (find(transaction, gid)?, Records(subscription.oid));
        let is_dropped = transaction.catalog().subscription(subscription.oid).is_none();
        let prepared =
            commits.then(|| self.ready_to_commit(context, &subscription, &record, is_dropped)).transpose()?;
        let ending =
            prepared.as_ref().map_or_else(|| engine.begin(context.database()), |it| Ok(it.transaction.clone()))?;
        let by_hand = Some(if commits { Verdict::Committed } else { Verdict::RolledBack });
        records.put_prepared(&ending, &PreparedRecord { by_hand, ..record })?;
        if is_dropped {
            records.retire(&ending, &subscription)?;
        } else {
            // The worker then gives up whatever it has in hand.
            ending.edit_catalog(Edit::put(subscription))?;
        }
        ending.commit_durably()?;
        self.prepared.drop_finished(engine, records)
    }

    fn ready_to_commit(
        &self,
        context: &Context,
        subscription: &Subscription,
        record: &PreparedRecord,
        is_dropped: bool,
    ) -> Result<Prepared> {
        let records = Records(subscription.oid);
        if let Some(prepared) = self.prepared.take_if_intact(records, record.xid) {
            return Ok(prepared);
        }
        let prepared = Prepared::replay(context.engine(), subscription, record, context.interrupt(), true)?;
        let is_awaited = |table: &&record::TableRecord| {
            matches!(table.state, TableState::Copying | TableState::Stale)
                && prepared.findings.passed_over.contains(&table.source.oid)
        };
        if let Some(table) = records.tables(&latest(context.transaction()))?.iter().find(is_awaited)
            && !is_dropped
        {
            let table = table.source.display_name();
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot commit changes to table \"{table}\" until it is copied");
        }
        Ok(prepared)
    }
}

fn find(transaction: &Transaction, gid: &str) -> Result<(Subscription, PreparedRecord)> {
    let view = latest(transaction);
    for subscription in record::preparers(&view, &transaction.engine().catalog())? {
        let mut pending = Records(subscription.oid).pending_prepared(&view)?.into_iter();
        if let Some(record) = pending.find(|record| prepared::gid(subscription.oid, record.xid) == gid) {
            return Ok((subscription, record));
        }
    }
    bail!(UNDEFINED_OBJECT, "prepared transaction with identifier \"{gid}\" does not exist")
}
