//! Inserting rows, and what ON CONFLICT does in place of that.

use std::sync::Arc;

use pgsub_planner::plan::LockWait;
use pgsub_storage::RowLockMode;
use pgsub_types::{Batch, Error, Result, Value, Vector, error};

use super::lock::{Version, concurrent};
use super::{ConflictUpdate, OnConflict, Run};
use crate::writer::StoredRow;

impl Run<'_> {
    /// `rows` has the table's columns, and a row for each of the frame's.
    pub(super) fn insert(&mut self, frame: Batch, rows: &Batch) -> Result<()> {
        let written = self.writer.insert(self.context, rows);
        let written = self.discreetly(written, &frame, rows)?;
        self.finish_rows(frame, Some(written))
    }

    pub(super) fn insert_or_resolve(&mut self, on_conflict: &OnConflict, row: &Batch) -> Result<()> {
        let context = self.context;
        self.check_policies(row, Some(row))?;
        let mut locked = None;
        loop {
            let Some(existing) = self.writer.find_conflict(context, row, &on_conflict.arbiters)? else {
                if on_conflict.update.is_none() && self.writer.is_excluded(context, row, &on_conflict.arbiters)? {
                    return Ok(());
                }
                let written = self.writer.insert_intercepted(context, row)?;
                return self.finish_rows(row.clone(), Some(written));
            };
            let id = (existing.table, Box::from(existing.key.as_slice()));
            // Whoever held the row may have changed or deleted it, so look again once it is ours.
            if on_conflict.update.is_some() && locked.as_ref() != Some(&id) {
                context.acquire_row(existing.table, &existing.key, RowLockMode::NoKeyUpdate, LockWait::Block)?;
                locked = Some(id);
                continue;
            }
            let keeps_snapshot = context.transaction().isolation().keeps_snapshot();
            if on_conflict.update.is_none() && !keeps_snapshot {
                return Ok(());
            }
            return match (context.version_of(existing.table, &existing.key)?, &on_conflict.update) {
                (Version::ChangedByOther { .. }, _) if keeps_snapshot => Err(concurrent("update")),
                (_, None) => Ok(()),
                (Version::ChangedByUs, _) => Err(affected_twice()),
                _ if self.changed.contains(&id) => Err(affected_twice()),
                (_, Some(update)) => self.update_existing(update, &existing, row),
            };
        }
    }

    fn update_existing(&mut self, update: &ConflictUpdate, existing: &StoredRow, proposed: &Batch) -> Result<()> {
        let (context, change) = (self.context, self.change);
        let table =
            context.catalog().relation(change.table).ok_or_else(|| Error::internal("a locked table is gone"))?;
        let mut frame = self.widen(proposed.clone());
        let single = |value: Value| Arc::new(Vector::constant(value, 1));
        change
            .old
            .columns
            .iter()
            .zip(existing.values(context, table)?)
            .for_each(|(at, value)| frame.columns[*at] = single(value));
        frame.columns[change.old.table] = single(existing.table.into());
        update.excluded.iter().zip(&proposed.columns).for_each(|(at, value)| frame.columns[*at] = value.clone());
        if let Some(filter) = &update.filter
            && filter.select(&frame, self.bindings, context)?.is_empty()
        {
            return Ok(());
        }
        self.check_policies(&frame, None)?;
        let new = self.assign(&update.assignments, &frame)?;
        context.acquire_row(existing.table, &existing.key, RowLockMode::Write, LockWait::Block)?;
        let written = self.writer.update(context, &[existing.id()], &new)?;
        if !written.is_skipped() && written.tables != [existing.table] {
            let error = error!(FEATURE_NOT_SUPPORTED, "invalid ON UPDATE specification");
            return Err(error.with_detail("The updated row would belong to another partition than the existing one."));
        }
        self.changed.insert((existing.table, existing.key.as_slice().into()));
        self.finish_rows(frame, Some(written))
    }
}

fn affected_twice() -> Error {
    error!(CARDINALITY_VIOLATION, "ON CONFLICT DO UPDATE command cannot affect row a second time").with_hint(
        "Ensure that no rows proposed for insertion within the same command have duplicate constrained values.",
    )
}
