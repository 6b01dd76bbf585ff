//! A table cannot be read until its first copy is whole.

use pgsub_catalog::{Relation, Unreadable};
use pgsub_engine::Transaction;
use pgsub_storage::{KeyRange, TreeId};
use pgsub_types::{Oid, Result};

use super::{Follower, alter};
use crate::record::latest;

impl Follower<'_> {
    /// Keeps readers from taking an empty table for the publisher's. One that holds rows stays readable, since those
    /// may have to be put right before the copy can finish.
    pub(super) fn await_first_copy(&self, table: Oid) -> Result<()> {
        let (catalog, view) = (self.transaction.catalog(), latest(self.transaction));
        let is_empty = |table: &Relation| {
            table.tree.is_none_or(|tree| view.estimate(TreeId(tree.into()), &KeyRange::all()).rows == 0)
        };
        if catalog.partition_tree(table).iter().all(|table| is_empty(table)) {
            set_unreadable(self.transaction, table, None, Some(Unreadable::FirstCopy(self.subscription.oid)))?;
        }
        Ok(())
    }
}

/// Ends what [`Follower::await_first_copy`] began.
pub fn make_readable(transaction: &Transaction, subscription: Oid, table: Oid) -> Result<()> {
    set_unreadable(transaction, table, Some(Unreadable::FirstCopy(subscription)), None)
}

fn set_unreadable(
    transaction: &Transaction,
    table: Oid,
    from: Option<Unreadable>,
    to: Option<Unreadable>,
) -> Result<()> {
    for member in transaction.catalog().partition_tree(table).into_iter().filter(|member| member.unreadable == from) {
        alter(transaction, member.oid, |member| member.unreadable = to)?;
    }
    Ok(())
}
