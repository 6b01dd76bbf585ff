//! Copying again from a publisher that subscribes to us in turn.
//!
//! Such a publisher holds the rows that were written here, and a copy brings them back. So local writes stop, the
//! publisher is given time to apply the last of them, and the copy then replaces the whole table.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pgsub_catalog::Publishing;
use pgsub_engine::Transaction;
use pgsub_engine::writer::Removal;
use pgsub_protocol::Connection;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, error};

use super::Attempt;
use crate::apply::remove_rows;
use crate::definition::OnConflict;
use crate::follow::holds_loaded_rows_without_key;
use crate::record::{TableRecord, TableState, latest};

/// Local writes wait meanwhile. An idle PostgreSQL reports its position every 10 seconds.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The publisher's subscriptions to this server.
#[derive(Default)]
pub(super) struct WayHome {
    slots: BTreeSet<String>,
    publications: BTreeSet<String>,
    /// By the publisher's OIDs.
    tables: BTreeSet<u32>,
}

impl Attempt<'_> {
    pub(super) fn way_home(&self, connection: &mut Connection) -> Result<WayHome> {
        let (mut way, slots) = (WayHome::default(), self.engine().slots().all());
        // Under `latest_wins` the policy settles each pair of rows, and both sides may be copying at once.
        if slots.is_empty()
            || !self.definition.only_local_origin
            || self.definition.on_conflict == OnConflict::LatestWins
        {
            return Ok(way);
        }
        let subscriptions = connection.query(
            "SELECT subslotname, unnest(subpublications) FROM pg_subscription
            WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())",
        )?;
        for row in subscriptions {
            let mut ours = slots.iter().filter(|slot| slot.database == self.subscription.database && !slot.is_lost);
            if let Some(slot) = ours.find(|slot| row.get(0) == Some(&slot.name)) {
                way.slots.insert(slot.name.clone());
                way.publications.insert(row.text(1));
            }
        }
        let tables = connection.query(
            "WITH RECURSIVE fed(oid) AS (
                SELECT srrelid FROM pg_subscription_rel
                UNION SELECT inhrelid FROM fed JOIN pg_inherits ON inhparent = fed.oid
                    JOIN pg_class c ON c.oid = inhrelid AND relispartition
            ) SELECT oid FROM fed",
        )?;
        way.tables = tables.iter().map(|row| row.parse(0)).collect::<Result<_>>()?;
        Ok(way)
    }

    /// Empties the stale tables whose rows all go home. Call before the snapshot is taken.
    pub(super) fn hand_over_local_rows(&self, way: &WayHome, transaction: &Transaction) -> Result<()> {
        let records = self.records.tables(&latest(transaction))?;
        let stale = records.iter().filter(|record| record.state == TableState::Stale);
        let tables = Vec::from_iter(stale.filter(|record| way.carries(record, transaction)).map(|record| record.local));
        if tables.is_empty() {
            return Ok(());
        }
        let catalog = transaction.catalog();
        for member in tables.iter().flat_map(|&table| catalog.descendants(table)) {
            transaction.lock_table(member.oid, LockMode::Exclusive)?;
        }
        self.wait_until_home(way)?;
        let empty = |table: Oid| remove_rows(&transaction.context()?, &self.subscription, table, Removal::WithSentHome);
        tables.into_iter().try_for_each(empty)
    }

    /// Whether local rows are left that may have gone home, and that no key would match with the copy's.
    pub(super) fn may_get_back_rows_without_key(&self, transaction: &Transaction, table: Oid) -> Result<bool> {
        let catalog = transaction.catalog();
        let is_published =
            catalog.partition_tree(table).iter().any(|table| catalog.publishings(table).next().is_some());
        Ok(self.definition.only_local_origin && is_published && holds_loaded_rows_without_key(transaction, table)?)
    }

    fn wait_until_home(&self, way: &WayHome) -> Result<()> {
        let (head, deadline) = (self.engine().durable_head()?, Instant::now() + PATIENCE);
        loop {
            let slots = self.engine().slots().all();
            let is_behind = |name: &&String| !slots.iter().any(|slot| slot.name == **name && slot.confirmed >= head);
            let Some(slot) = way.slots.iter().find(is_behind) else { return Ok(()) };
            let is_read = slots.iter().any(|it| it.name == *slot && it.holder.is_some());
            if !is_read || Instant::now() > deadline {
                let message = "cannot copy again until the publisher has applied what was written here";
                return Err(error!(LOCK_NOT_AVAILABLE, "{message}")
                    .with_hint(format!("Enable, mend or drop its subscription that reads slot \"{slot}\".")));
            }
            self.lasting.worker.interrupt().check()?;
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl WayHome {
    fn carries(&self, record: &TableRecord, transaction: &Transaction) -> bool {
        let sends_all = |it: Publishing<'_>| {
            self.publications.contains(&it.publication.name)
                && it.publication.actions.insert
                && it.filter.is_none()
                && it.column_list.is_none()
        };
        let (catalog, source) = (transaction.catalog(), &record.source);
        // Behind a row filter, the copy would not bring all of them back.
        source.published.as_ref().is_some_and(|published| published.filter.is_none())
            && source.files.keys().all(|leaf| self.tables.contains(&leaf.0))
            && catalog.relation(record.local).is_some_and(|table| catalog.publishings(table).any(sends_all))
    }
}
