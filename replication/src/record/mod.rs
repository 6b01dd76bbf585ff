//! What a subscription stores beside its rows, as JSON in the store's meta values, so that both commit together.
//!
//! | key under `subscription/OID/` | value |
//! |---|---|
//! | `position` | [`Lsn`]: every transaction that commits before it has been applied |
//! | `link` | [`Link`] |
//! | `objects` | [`Objects`] |
//! | `table/OID` | [`TableRecord`] |
//! | `prepared/XID` | [`PreparedRecord`] |
//!
//! A dropped subscription keeps these while it has prepared transactions, with its definition under `dropped/OID`.

mod source;

use std::collections::{BTreeMap, BTreeSet};

use pgsub_catalog::{Catalog, ColumnId, Subscription};
use pgsub_engine::Transaction;
use pgsub_storage::View;
use pgsub_types::{Error, Lsn, Oid, Result, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use source::{ColumnNumber, Membership, Published, RemoteOid, Source, SourceColumn};

/// Which publisher the position belongs to, and how far its catalog has been followed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// `None` until the first connection.
    pub publisher: Option<PublisherIdentity>,
    /// The summary of the publisher's catalog when it was last followed. `None` until tables have been looked for.
    pub fingerprint: Option<String>,
    /// That catalog was read ahead of the stream, which has caught up with it at this position.
    pub catalog_ahead_until: Option<Lsn>,
    pub two_phase_started: bool,
    /// For each table, a digest of the last conflict that stopped it, which is in `pgsub.conflicts` already.
    pub reported_conflicts: BTreeMap<String, u64>,
    /// Mirrored tables that were kept, as the user's, when the publisher dropped its own.
    pub relics: BTreeSet<Oid>,
    /// The partitions made here for the last changes of tables that have left the publication.
    pub catch_alls: BTreeSet<Oid>,
    /// The published tables on which the publisher refuses updates and deletes.
    pub without_identity: Vec<String>,
    /// The slot can no longer give the changes after the position.
    pub needs_new_slot: bool,
    /// The slot that has been streamed from. Only this one is made again if it goes missing.
    pub slot: Option<String>,
    /// RESYNC has allowed the publisher to be another than it was.
    pub accepts_new_publisher: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublisherIdentity {
    pub system_id: u64,
    pub database: RemoteOid,
    pub timeline: u32,
}

/// The mirrored objects other than tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Objects {
    /// Types, enum labels and sequences.
    pub local: BTreeMap<RemoteOid, Oid>,
    /// Routines, views and triggers, by their kind and the publisher's OID: each one's OID here and its digest.
    pub code: BTreeMap<String, (Oid, u64)>,
    /// A digest of the comments.
    pub comments: u64,
    /// What has a comment on the publisher, as COMMENT ON names it.
    #[serde(default)]
    pub commented: BTreeSet<String>,
    /// What was not mirrored, and why.
    pub gaps: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableRecord {
    pub local: Oid,
    pub state: TableState,
    /// The position of the snapshot that it was last copied under.
    #[serde(default)]
    pub copied_at: Option<Lsn>,
    pub source: Source,
    /// `None` for a table of the user's, which is matched by name and never altered.
    #[serde(default)]
    pub mirror: Option<Mirror>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableState {
    /// Holds none of the publisher's rows yet. A crash starts its copy over.
    Copying,
    Ready,
    /// Holds rows that the stream can no longer keep right. They stay readable until a new copy replaces them.
    Stale,
    /// No change names it: it is a partition's parent, a partition published through its root, or has left.
    Unpublished,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mirror {
    pub columns: BTreeMap<ColumnNumber, ColumnId>,
    /// Indexes and constraints. Those not listed are the user's.
    pub parts: BTreeSet<Oid>,
    /// Names that columns had before a rename or drop that the stream has not reached yet.
    pub former_names: Vec<(ColumnNumber, String)>,
    /// A hash of the publisher's definition once all of it has been mirrored.
    pub digest: Option<u64>,
    /// It has left the publication and is no longer followed, but changes from before that are still to come.
    pub is_leaving: bool,
}

/// A transaction that the publisher has prepared. Its messages wait in a tree of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreparedRecord {
    pub xid: u32,
    pub gid: String,
    pub prepared_at: i64,
    pub tree: u32,
    /// Of its PREPARE.
    #[serde(default)]
    pub lsn: Lsn,
    /// How it was finished here, ahead of the publisher.
    #[serde(default)]
    pub by_hand: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Committed,
    RolledBack,
}

impl TableRecord {
    /// Whether the index or constraint is the publisher's rather than the user's.
    pub fn mirrors(&self, part: Oid) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.parts.contains(&part))
    }
}

/// A subscription's tables, by their local OIDs.
#[derive(Default)]
pub struct Tables {
    pub by_local: BTreeMap<Oid, TableRecord>,
    mirrors: BTreeMap<RemoteOid, Oid>,
}

impl Tables {
    pub fn new(records: Vec<TableRecord>) -> Tables {
        let mirrors = records.iter().filter(|record| record.mirror.is_some());
        Tables {
            mirrors: mirrors.map(|record| (record.source.oid, record.local)).collect(),
            by_local: records.into_iter().map(|record| (record.local, record)).collect(),
        }
    }

    pub fn mirror_of(&self, remote: RemoteOid) -> Option<&TableRecord> {
        self.by_local.get(self.mirrors.get(&remote)?)
    }

    /// The mirrored tables that take changes.
    pub fn flowing(&self) -> Vec<RemoteOid> {
        self.mirrors.iter().filter(|(_, local)| self.is_ready(**local)).map(|(remote, _)| *remote).collect()
    }

    pub fn is_ready(&self, local: Oid) -> bool {
        self.by_local.get(&local).is_some_and(|record| record.state == TableState::Ready)
    }

    pub fn in_state(&self, state: TableState) -> impl Iterator<Item = &TableRecord> {
        self.by_local.values().filter(move |record| record.state == state)
    }
}

/// The stored values of one subscription.
#[derive(Clone, Copy, Debug)]
pub struct Records(pub Oid);

impl Records {
    fn key(self, name: &str) -> Vec<u8> {
        format!("subscription/{}/{name}", self.0).into_bytes()
    }

    fn get<T: DeserializeOwned + Default>(self, view: &View, name: &str) -> Result<T> {
        view.meta(&self.key(name)).map_or_else(|| Ok(T::default()), |json| decode(&json))
    }

    fn all<T: DeserializeOwned>(self, view: &View, prefix: &str) -> Result<Vec<T>> {
        view.meta_with_prefix(&self.key(prefix)).iter().map(|(_, json)| decode(json)).collect()
    }

    fn put(self, transaction: &Transaction, name: &str, value: &impl Serialize) -> Result<()> {
        transaction.storage().put_meta(&self.key(name), &encode(value)?);
        Ok(())
    }

    pub fn position(self, view: &View) -> Result<Lsn> {
        self.get(view, "position")
    }

    pub fn put_position(self, transaction: &Transaction, position: Lsn) -> Result<()> {
        self.put(transaction, "position", &position)
    }

    pub fn link(self, view: &View) -> Result<Link> {
        self.get(view, "link")
    }

    pub fn change_link(self, transaction: &Transaction, change: impl FnOnce(&mut Link)) -> Result<()> {
        let mut link = self.link(&latest(transaction))?;
        change(&mut link);
        self.put(transaction, "link", &link)
    }

    /// Has the worker go over the publisher's catalog again, changed or not.
    pub fn forget_catalog(self, transaction: &Transaction) -> Result<()> {
        self.change_link(transaction, |link| link.fingerprint.iter_mut().for_each(String::clear))
    }

    pub fn objects(self, view: &View) -> Result<Objects> {
        self.get(view, "objects")
    }

    pub fn put_objects(self, transaction: &Transaction, objects: &Objects) -> Result<()> {
        self.put(transaction, "objects", objects)
    }

    pub fn tables(self, view: &View) -> Result<Vec<TableRecord>> {
        self.all(view, "table/")
    }

    /// Much less work than reading the whole records.
    pub fn table_states(self, view: &View) -> Result<Vec<TableState>> {
        #[derive(Deserialize)]
        struct OnlyState {
            state: TableState,
        }
        Ok(self.all::<OnlyState>(view, "table/")?.into_iter().map(|table| table.state).collect())
    }

    pub fn put_table(self, transaction: &Transaction, table: &TableRecord) -> Result<()> {
        self.put(transaction, &format!("table/{}", table.local), table)
    }

    pub fn delete_table(self, transaction: &Transaction, local: Oid) {
        transaction.storage().delete_meta(&self.key(&format!("table/{local}")));
    }

    pub fn all_prepared(self, view: &View) -> Result<Vec<PreparedRecord>> {
        self.all(view, "prepared/")
    }

    /// Those that have not been finished by hand, oldest first.
    pub fn pending_prepared(self, view: &View) -> Result<Vec<PreparedRecord>> {
        let mut pending = self.all_prepared(view)?;
        pending.retain(|prepared| prepared.by_hand.is_none());
        pending.sort_by_key(|prepared| prepared.lsn);
        Ok(pending)
    }

    pub fn prepared(self, view: &View, xid: u32) -> Result<Option<PreparedRecord>> {
        self.get(view, &format!("prepared/{xid}"))
    }

    pub fn put_prepared(self, transaction: &Transaction, prepared: &PreparedRecord) -> Result<()> {
        self.put(transaction, &format!("prepared/{}", prepared.xid), prepared)
    }

    /// Also removes its messages.
    pub fn delete_prepared(self, transaction: &Transaction, prepared: &PreparedRecord) {
        transaction.storage().clear(pgsub_storage::TreeId(prepared.tree.into()));
        transaction.storage().delete_meta(&self.key(&format!("prepared/{}", prepared.xid)));
    }

    pub fn delete_all_prepared(self, transaction: &Transaction) -> Result<()> {
        self.all_prepared(&latest(transaction))?
            .iter()
            .for_each(|prepared| self.delete_prepared(transaction, prepared));
        Ok(())
    }

    /// For a subscription that is being dropped, or has been. All stays until its last prepared transaction has ended.
    pub fn retire(self, transaction: &Transaction, subscription: &Subscription) -> Result<()> {
        let dropped = format!("{DROPPED_PREFIX}{}", self.0).into_bytes();
        if !self.pending_prepared(&latest(transaction))?.is_empty() {
            let subscription = encode(subscription)?;
            transaction.storage().put_meta(&dropped, &subscription);
            return Ok(());
        }
        transaction.storage().delete_meta(&dropped);
        self.delete_all_prepared(transaction)?;
        for (key, _) in latest(transaction).meta_with_prefix(&self.key("")) {
            transaction.storage().delete_meta(&key);
        }
        Ok(())
    }
}

const DROPPED_PREFIX: &str = "subscription/dropped/";

/// The subscriptions that may have prepared transactions, dropped ones included.
pub fn preparers(view: &View, catalog: &Catalog) -> Result<Vec<Subscription>> {
    let present = catalog.subscriptions().map(|subscription| Ok(Subscription::clone(subscription)));
    present.chain(view.meta_with_prefix(DROPPED_PREFIX.as_bytes()).iter().map(|(_, json)| decode(json))).collect()
}

/// The latest committed state with the transaction's own writes.
pub fn latest(transaction: &Transaction) -> View {
    transaction.storage().latest()
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(Error::internal)
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| error!(DATA_CORRUPTED, "could not read a subscription's state: {error}"))
}
