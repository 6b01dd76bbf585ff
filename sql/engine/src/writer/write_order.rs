//! What `on_conflict = latest_wins` needs of local writes, so that two servers that feed each other agree.
//!
//! Each row change gets a time of its own from a clock that never goes back and never trails a change that has been
//! applied here, so a write is later than the one it replaces, whatever the other server's clock says. The time of a
//! deletion is kept under the row's key, to be compared with changes that were on their way.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use pgsub_storage::{Column, ColumnId, ScanOptions, TreeId};
use pgsub_types::datetime::timestamp;
use pgsub_types::{Datum, Oid, Result};

use super::change::{Access, Keyed};
use super::layout::Layout;
use super::stored_row::Provenance;
use crate::Engine;

/// From a table's OID and a row key to when that row was deleted here.
const DELETIONS: TreeId = TreeId(1 << 61);
const TIME_COLUMN: ColumnId = 1;

#[derive(Default)]
pub struct WriteOrder {
    is_kept: AtomicBool,
    latest: AtomicI64,
}

impl WriteOrder {
    pub fn set_kept(&self, is_kept: bool) {
        self.is_kept.store(is_kept, Relaxed);
    }

    #[inline]
    pub(super) fn is_kept(&self) -> bool {
        self.is_kept.load(Relaxed)
    }

    /// Notes the time of a change from elsewhere.
    pub fn observe(&self, time: i64) {
        self.latest.fetch_max(time, Relaxed);
    }

    /// The time for a row that is locked, if the order is being kept.
    #[inline]
    pub(super) fn tick(&self) -> Option<i64> {
        self.is_kept().then(|| {
            self.observe(timestamp::now() - 1);
            self.latest.fetch_add(1, Relaxed).saturating_add(1)
        })
    }
}

impl Engine {
    pub fn write_order(&self) -> &WriteOrder {
        &self.writers.order
    }

    pub fn forget_deletions_before(&self, time: i64) -> Result<()> {
        let mut scan = self.store().snapshot().scan(DELETIONS, ScanOptions::default());
        while let Some(chunk) = scan.next_chunk()? {
            let (keys, times) = (chunk.keys(), chunk.read(&[Column::new(TIME_COLUMN)])?);
            let old = (0..chunk.rows()).filter(|row| times.columns[0].get(*row).int() < time);
            // Under the commit lock, as the key may have been deleted again meanwhile.
            self.store().begin().commit_with(|storage, latest| {
                for key in old.map(|row| keys.get(row).bytes()) {
                    if latest.get(DELETIONS, key)?.is_some_and(|row| time_in(&row).is_ok_and(|at| at < time)) {
                        storage.delete(DELETIONS, key)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn deletion_key(table: Oid, key: &[u8]) -> Vec<u8> {
    [&table.to_be_bytes(), key].concat()
}

fn time_in(row: &pgsub_storage::Row) -> Result<i64> {
    Ok(row.datum(TIME_COLUMN)?.map_or(0, Datum::int))
}

impl Access<'_> {
    /// Notes the key that a local change gives up, and returns the change's time. `None` if the order is not kept.
    #[inline]
    pub(super) fn order_write(
        self,
        layout: &Layout,
        old: Option<Keyed<'_>>,
        new: Option<(Keyed<'_>, Provenance)>,
    ) -> Result<Option<i64>> {
        let order = self.context.engine().write_order();
        if !order.is_kept() || self.context.backend().client.is_none() {
            return Ok(None);
        }
        let time = new.map(|(_, provenance)| provenance.at).or_else(|| order.tick());
        let is_given_up = |old: &Keyed<'_>| new.is_none_or(|(new, _)| new.key != old.key);
        if let Some((old, time)) = old.filter(is_given_up).zip(time)
            && layout.primary().is_unique
            && layout.relation.is_publishable()
        {
            let key = deletion_key(layout.oid(), old.key);
            self.context.transaction().storage().put(DELETIONS, &key, &[(TIME_COLUMN, Datum::Int(time))])?;
        }
        Ok(time)
    }

    pub(super) fn deleted_at(self, table: Oid, key: &[u8]) -> Result<Option<i64>> {
        self.latest().get(DELETIONS, &deletion_key(table, key))?.as_ref().map(time_in).transpose()
    }
}
