//! Locking a row that a statement has read, and finding out whether it is still as the statement saw it.

use pgsub_catalog::Relation;
use pgsub_planner::plan::{LockStrength, LockWait};
use pgsub_storage::{Row, RowLockMode, TreeId, View, Wait};
use pgsub_types::{Error, Oid, Result, bail, error};

use crate::Context;
use crate::exec::RowLock;
use crate::moves::{self, Destination};

/// A row now, against the statement's snapshot.
pub(super) enum Version {
    Same,
    /// Since the statement began: by itself, or by something that it set off.
    ChangedByUs,
    ChangedByOther {
        is_deleted: bool,
        /// Which an update may have changed.
        key: Vec<u8>,
        latest: View,
    },
}

pub(super) fn concurrent(change: &str) -> Error {
    error!(SERIALIZATION_FAILURE, "could not serialize access due to concurrent {change}")
}

fn mode_of(strength: LockStrength) -> RowLockMode {
    match strength {
        LockStrength::KeyShare => RowLockMode::KeyShare,
        LockStrength::Share => RowLockMode::Share,
        LockStrength::NoKeyUpdate => RowLockMode::NoKeyUpdate,
        LockStrength::Update => RowLockMode::Update,
    }
}

pub(super) fn writing(strength: LockStrength) -> RowLockMode {
    if strength == LockStrength::Update { RowLockMode::KeyWrite } else { RowLockMode::Write }
}

impl Context {
    /// For `FOR UPDATE` and its kin.
    pub(crate) fn lock_row(&self, table: Oid, key: &[u8], strength: LockStrength, wait: LockWait) -> Result<RowLock> {
        let mode = mode_of(strength);
        if !self.acquire_seen_row(table, key, mode, wait)? {
            return Ok(RowLock::Skipped);
        }
        Ok(match self.version_of_locked(table, key, mode, wait)? {
            Version::Same => RowLock::Unchanged,
            Version::ChangedByUs | Version::ChangedByOther { is_deleted: true, .. } => RowLock::Skipped,
            Version::ChangedByOther { key, latest, .. } => RowLock::Changed { key, view: latest },
        })
    }

    /// Locks a row that is about to be written, unless the result says that it is no longer as the statement saw it.
    pub(super) fn lock_to_write(&self, table: Oid, key: &[u8], strength: LockStrength) -> Result<Version> {
        self.acquire_seen_row(table, key, writing(strength), LockWait::Block)?;
        let version = self.version_of_locked(table, key, writing(strength), LockWait::Block)?;
        if let Version::ChangedByOther { is_deleted: false, key, .. } = &version {
            let (_, tree) = self.stored(table)?;
            self.transaction().locker().weaken_last(tree, key, writing(strength), Some(mode_of(strength)));
        }
        Ok(version)
    }

    /// A fixed snapshot does not wait for a row that it has already lost to another.
    fn acquire_seen_row(&self, table: Oid, key: &[u8], mode: RowLockMode, wait: LockWait) -> Result<bool> {
        if self.acquire_row(table, key, mode, LockWait::SkipLocked)? {
            return Ok(true);
        } else if self.transaction().isolation().keeps_snapshot() {
            self.version_of_locked(table, key, mode, wait)?;
        }
        self.acquire_row(table, key, mode, wait)
    }

    /// False if the row is to be skipped.
    pub(super) fn acquire_row(&self, table: Oid, key: &[u8], mode: RowLockMode, wait: LockWait) -> Result<bool> {
        let (relation, tree) = self.stored(table)?;
        let patience = if wait == LockWait::Block {
            self.settings().lock_timeout.map_or(Wait::Forever, Wait::For)
        } else {
            Wait::Never
        };
        let is_granted = self.transaction().locker().lock_row(tree, key, mode, patience)?;
        if !is_granted && wait == LockWait::NoWait {
            bail!(LOCK_NOT_AVAILABLE, "could not obtain lock on row in relation \"{}\"", relation.name);
        }
        Ok(is_granted)
    }

    /// As [`Self::version_of`], for a caller that keeps track of its own changes. A fixed snapshot cannot follow
    /// another's change, so then that is an error. The lock goes with a row to its new key, and ends with a deleted one.
    fn version_of_locked(&self, table: Oid, key: &[u8], mode: RowLockMode, wait: LockWait) -> Result<Version> {
        let (_, tree) = self.stored(table)?;
        if !self.has_seen_nested_change()
            && self.engine().store().snapshot().last_change(tree) == self.snapshot().last_change(tree)
        {
            return Ok(Version::Same);
        }
        match self.version_of(table, key)? {
            Version::ChangedByOther { is_deleted: false, latest, .. }
                if mode == RowLockMode::KeyShare && self.keeps_keys(table, key, &latest)? =>
            {
                Ok(Version::Same)
            }
            Version::ChangedByOther { is_deleted, .. } if self.transaction().isolation().keeps_snapshot() => {
                Err(concurrent(if is_deleted { "delete" } else { "update" }))
            }
            version if matches!(version, Version::Same) || self.transaction().isolation().keeps_snapshot() => {
                Ok(version)
            }
            version => {
                let version = self.follow_moves(table, key, mode, wait)?.unwrap_or(version);
                if let Version::ChangedByOther { is_deleted: true, key, .. } = &version {
                    self.transaction().locker().weaken_last(tree, key, mode, None);
                }
                Ok(version)
            }
        }
    }

    /// Whether the updates of a row since the snapshot are all such as `FOR KEY SHARE` allows.
    fn keeps_keys(&self, table: Oid, key: &[u8], latest: &View) -> Result<bool> {
        let (relation, tree) = self.stored(table)?;
        let (Some(seen), Some(now)) = (self.snapshot().get(tree, key)?, latest.get(tree, key)?) else {
            return Ok(false);
        };
        for column in relation
            .indexes
            .iter()
            .filter(|index| index.unique && index.predicate.is_none())
            .filter_map(|index| index.columns())
            .flatten()
        {
            if seen.datum(column.into())? != now.datum(column.into())? {
                return Ok(false);
            }
        }
        let seen_last = moves::last(&self.snapshot().committed(), tree, key)?;
        Ok(moves::next(&latest.committed(), tree, key, seen_last)?.is_none())
    }

    /// `None` if no commit since the snapshot has changed the row's key. One that is to be skipped counts as deleted.
    fn follow_moves(&self, table: Oid, key: &[u8], mode: RowLockMode, wait: LockWait) -> Result<Option<Version>> {
        let (_, tree) = self.stored(table)?;
        let (mut moment, mut moved) = (moves::last(&self.snapshot().committed(), tree, key)?, None::<Box<[u8]>>);
        let mut is_held = true;
        while is_held
            && let Some((when, to)) =
                moves::next(&self.engine().store().snapshot(), tree, moved.as_deref().unwrap_or(key), moment)?
        {
            let key = moved.as_deref().unwrap_or(key);
            match to {
                Destination::Key(same) if *same == *key => moment = when,
                Destination::Key(new_key) => {
                    self.transaction().locker().weaken_last(tree, key, mode, None);
                    is_held = self.acquire_row(table, &new_key, mode, wait)?;
                    (moment, moved) = (when, Some(new_key));
                }
                Destination::Gone => {
                    let latest = self.transaction().storage().latest();
                    return Ok(Some(Version::ChangedByOther { is_deleted: true, key: key.to_vec(), latest }));
                }
                Destination::OtherPartition => bail!(
                    SERIALIZATION_FAILURE,
                    "tuple to be locked was already moved to another partition due to concurrent update"
                ),
            }
        }
        let Some(key) = moved else { return Ok(None) };
        let latest = self.transaction().storage().latest();
        let now = latest.get(tree, &key)?;
        if !is_same(&now, &latest.committed().get(tree, &key)?)? {
            return Ok(Some(Version::ChangedByUs));
        }
        Ok(Some(Version::ChangedByOther { is_deleted: now.is_none() || !is_held, key: key.into(), latest }))
    }

    pub(super) fn version_of(&self, table: Oid, key: &[u8]) -> Result<Version> {
        let (_, tree) = self.stored(table)?;
        let latest = self.transaction().storage().latest();
        let now = latest.get(tree, key)?;
        if is_same(&now, &self.snapshot().get(tree, key)?)? {
            return Ok(Version::Same);
        }
        let has_other_committed = latest.last_change(tree) != self.snapshot().last_change(tree);
        if has_other_committed && is_same(&now, &latest.committed().get(tree, key)?)? {
            return Ok(Version::ChangedByOther { is_deleted: now.is_none(), key: key.to_vec(), latest });
        }
        Ok(Version::ChangedByUs)
    }

    fn stored(&self, table: Oid) -> Result<(&Relation, TreeId)> {
        let found =
            self.catalog().relation(table).and_then(|relation| Some((&**relation, TreeId(relation.tree?.into()))));
        found.ok_or_else(|| Error::internal("only a stored row can be locked"))
    }
}

fn is_same(a: &Option<Row>, b: &Option<Row>) -> Result<bool> {
    match (a, b) {
        (Some(a), Some(b)) => a.same_as(b),
        _ => Ok(a.is_none() && b.is_none()),
    }
}
