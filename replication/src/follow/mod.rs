//! Brings a subscription's tables into line with one reading of the publisher's catalog.
//!
//! DDL sends nothing down the stream, and a rewrite sends no rows, so changes are found by comparing the catalog with
//! the [`crate::record::Source`] stored for each table. A change is made in place where that is provably
//! right. Otherwise the table is copied again, and the new shape, the new rows and the stream up to their snapshot
//! commit as one.
//!
//! The catalog is usually read ahead of the stream. Until the stream has caught up, changes may still use a column's
//! former name, and a new unique index may not hold yet.

mod birth;
mod comparison;
mod departure;
mod harm;
mod last_changes;
mod mirrored;
mod readable;
mod selection;
mod users;

use std::collections::{BTreeSet, HashMap};

use pgsub_catalog::{Edit, Relation, Subscription};
use pgsub_engine::{Editor, Transaction};
use pgsub_protocol::pgoutput::{RelationId, Xid};
use pgsub_storage::LockMode;
use pgsub_types::identifier::quote_qualified;
use pgsub_types::{Lsn, Oid, Result};

pub use departure::release_all;
pub use harm::{holds_loaded_rows_without_key, may_copy_again};
pub use readable::make_readable;

use crate::definition::Definition;
use crate::publisher::Fingerprint;
use crate::publisher::catalog::RemoteCatalog;
use crate::record::{Records, RemoteOid, latest};
use crate::rights::require_right_to_mirror;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// CREATE or REFRESH, which alone add and remove the user's own tables.
    Refresh { copy_data: bool },
    /// The apply worker has seen the catalog change.
    Noticed,
    /// The catalog was read under a snapshot at this position, and the caller will copy the stale tables from it.
    Recopy(Lsn),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Followed,
    /// Some table must be copied again, so the mirrored tables were left for [`Occasion::Recopy`].
    NeedsCopy,
}

/// What the apply worker knows beyond the catalog, which can spare a copy.
#[derive(Clone, Copy)]
pub struct Witness<'a> {
    /// The last transaction that was seen to truncate each table.
    pub truncations: &'a HashMap<RelationId, Xid>,
    /// The tables whose changes have not all been applied, since `since` was read.
    pub passed_over: &'a BTreeSet<RemoteOid>,
    pub since: Option<&'a Fingerprint>,
}

pub struct Follower<'a> {
    pub transaction: &'a Transaction,
    pub subscription: &'a Subscription,
    pub definition: &'a Definition,
    pub remote: &'a RemoteCatalog,
    pub occasion: Occasion,
    pub witness: Option<Witness<'a>>,
    /// Where the stream is.
    pub position: Lsn,
}

impl Follower<'_> {
    pub fn follow(&self) -> Result<Outcome> {
        let tables = self.records().tables(&latest(self.transaction))?;
        let before = self.transaction.context()?;
        self.rename_relics()?;
        let selection = self.select(&tables)?;
        if let Some(wanted) = selection.mirrored.first() {
            require_right_to_mirror(before.catalog(), self.subscription, &wanted.source)?;
        }
        self.check_none_left_uncopied(&selection, &tables)?;
        self.follow_users_tables(&selection, &tables)?;
        let outcome = self.follow_mirrored_tables(&selection, &tables)?;
        let editor = Editor::new(&self.transaction.context()?);
        editor.follow_renames(&before)?;
        for (view, error) in editor.follow_types(&before)? {
            tracing::warn!(
                subscription = self.subscription.name,
                "view \"{view}\" no longer fits the publisher's column types, so create it again: {}",
                error.message
            );
        }
        self.records().change_link(self.transaction, |link| {
            let fingerprint = if outcome == Outcome::Followed { &self.remote.fingerprint } else { "" };
            link.fingerprint = Some(fingerprint.into());
            let before = std::mem::replace(&mut link.without_identity, self.tables_without_identity());
            for table in link.without_identity.iter().filter(|table| !before.contains(table)) {
                tracing::warn!(subscription = self.subscription.name, "{}", identity_warning(table));
            }
            link.catalog_ahead_until = self.is_ahead().then(|| self.catalog_position());
        })?;
        Ok(outcome)
    }

    fn tables_without_identity(&self) -> Vec<String> {
        let remote = self.remote;
        let changing = remote.published.iter().filter(|(_, all)| all.iter().any(|one| one.updates || one.deletes));
        let leaves = changing.filter_map(|(oid, _)| remote.tables.get(oid)).flat_map(|table| remote.leaves(table));
        let lacking = leaves.filter(|table| table.identity != 'f' && table.identity_index().is_none());
        lacking.map(|table| quote_qualified(&table.schema, &table.name)).collect()
    }

    fn records(&self) -> Records {
        Records(self.subscription.oid)
    }

    fn catalog_position(&self) -> Lsn {
        match self.occasion {
            Occasion::Recopy(position) => position,
            _ => self.remote.position,
        }
    }

    fn is_ahead(&self) -> bool {
        self.position < self.catalog_position()
    }

    fn copies_new_tables(&self) -> bool {
        self.occasion != Occasion::Refresh { copy_data: false }
    }
}

pub fn identity_warning(table: &str) -> String {
    format!(
        "Table {table} has no replica identity, so UPDATE and DELETE on it fail on the publisher. Add a primary key \
         there, or run: ALTER TABLE {table} REPLICA IDENTITY FULL;"
    )
}

/// Locks a relation and changes its latest definition, if it still exists.
fn alter(transaction: &Transaction, oid: Oid, change: impl FnOnce(&mut Relation)) -> Result<()> {
    transaction.lock_table(oid, LockMode::Exclusive)?;
    let Some(mut relation) = transaction.catalog().relation(oid).map(|relation| Relation::clone(relation)) else {
        return Ok(());
    };
    change(&mut relation);
    transaction.edit_catalog(Edit::put(relation))
}
