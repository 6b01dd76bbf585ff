//! Changing rows that a query chose.
//!
//! The query read a snapshot, and a row may have changed by the time that we have its lock. READ COMMITTED then runs
//! the query again for the new version of that one row, and goes on with what that gives, if anything.

use std::sync::Arc;

use pgsub_planner::bind::MergeMatch;
use pgsub_planner::plan::{LockStrength, LockWait};
use pgsub_types::{Batch, Oid, Result, Value, Vector, error};

use super::lock::{Version, writing};
use super::{Assignments, Clause, Effect, Merge, Run};
use crate::exec::PinnedRow;
use crate::writer::{Operation, RowId, changed_by_trigger};

impl Run<'_> {
    pub(super) fn merge(&mut self, merge: &Merge, rows: Batch) -> Result<()> {
        self.apply_clauses(merge, self.widen(rows), false)
    }

    /// `is_rechecked` says that the rows are locked and current.
    fn apply_clauses(&mut self, merge: &Merge, mut frame: Batch, is_rechecked: bool) -> Result<()> {
        for clause in &merge.clauses {
            let chosen = self.choose(merge, clause, &frame)?;
            if chosen.len() == frame.rows {
                return self.apply(merge, &clause.effect, frame, is_rechecked);
            } else if !chosen.is_empty() {
                self.apply(merge, &clause.effect, frame.take(&chosen), is_rechecked)?;
                let others: Vec<u32> =
                    (0..frame.rows as u32).filter(|row| chosen.binary_search(row).is_err()).collect();
                frame = frame.take(&others);
            }
        }
        Ok(())
    }

    fn choose(&self, merge: &Merge, clause: &Clause, frame: &Batch) -> Result<Vec<u32>> {
        let rows = (0..frame.rows as u32).filter(|row| matching(merge, frame, *row as usize) == clause.when);
        let rows: Vec<u32> = rows.collect();
        match &clause.condition {
            Some(condition) if !rows.is_empty() => {
                let passed = condition.select(&frame.take(&rows), self.bindings, self.context)?;
                Ok(passed.into_iter().map(|index| rows[index as usize]).collect())
            }
            _ => Ok(rows),
        }
    }

    fn apply(&mut self, merge: &Merge, effect: &Effect, mut frame: Batch, is_rechecked: bool) -> Result<()> {
        let mut outdated = Vec::new();
        if let Some(strength) = effect.lock().filter(|_| !self.writer.is_of_view()) {
            let current = self.lock(merge, &frame, strength, is_rechecked, &mut outdated)?;
            if current.len() < frame.rows {
                frame = frame.take(&current);
            }
        }
        if frame.rows > 0 {
            self.write(merge, effect, frame)?;
        }
        outdated.into_iter().try_for_each(|(row, latest)| self.recheck(merge, row, latest))
    }

    fn write(&mut self, merge: &Merge, effect: &Effect, frame: Batch) -> Result<()> {
        let change = self.change;
        let ids = || (0..frame.rows).map(|row| row_id(merge, change.old.table, &frame, row)).collect::<Vec<_>>();
        let written = match effect {
            Effect::Nothing => return Ok(()),
            Effect::Delete | Effect::Update(_) if self.writer.is_of_view() => {
                let old = self.assign(&Assignments::default(), &frame)?;
                let new = if let Effect::Update(assignments) = effect {
                    Some(self.assign(assignments, &frame)?)
                } else {
                    None
                };
                Some(self.writer.change_view(self.context, Some(&old), new.as_ref())?)
                    .filter(|written| new.is_some() || written.is_skipped())
            }
            Effect::Delete if self.writer.delete(self.context, &ids())? => None,
            Effect::Delete => return Ok(()),
            Effect::Update(assignments) => {
                let rows = self.assign(assignments, &frame)?;
                let written = self.writer.update(self.context, &ids(), &rows);
                Some(self.discreetly(written, &frame, &rows)?)
            }
            Effect::Insert(values) => {
                let rows = self.evaluate(values, &frame)?;
                let written = self.writer.insert(self.context, &rows);
                Some(self.discreetly(written, &frame, &rows)?)
            }
        };
        self.finish_rows(frame, written)
    }

    /// Gives the rows that can be changed as they are. Those that another has changed go to `outdated`.
    fn lock(
        &mut self,
        merge: &Merge,
        frame: &Batch,
        strength: LockStrength,
        is_rechecked: bool,
        outdated: &mut Vec<(Batch, Option<PinnedRow>)>,
    ) -> Result<Vec<u32>> {
        let mut current = Vec::with_capacity(frame.rows);
        for row in 0..frame.rows {
            let RowId { table, key } = row_id(merge, self.change.old.table, frame, row);
            let mut version = if is_rechecked {
                self.context.acquire_row(table, key, writing(strength), LockWait::Block).map(|_| Version::Same)?
            } else {
                self.context.lock_to_write(table, key, strength)?
            };
            if merge.may_repeat && matches!(version, Version::Same) && !self.changed.insert((table, key.into())) {
                version = Version::ChangedByUs;
            }
            match version {
                Version::Same => current.push(row as u32),
                Version::ChangedByOther { key, latest, is_deleted } => {
                    let latest = PinnedRow { key_column: merge.key_column, table, key, view: latest };
                    outdated.push((frame.slice(row..row + 1), (!is_deleted).then_some(latest)))
                }
                Version::ChangedByUs
                    if self.writer.goes_row_by_row() && !self.changed.contains(&(table, key.into())) =>
                {
                    return Err(changed_by_trigger(if strength == LockStrength::Update {
                        Operation::Delete
                    } else {
                        Operation::Update
                    }));
                }
                Version::ChangedByUs if merge.source_marker.is_none() => {}
                Version::ChangedByUs => {
                    let error = error!(CARDINALITY_VIOLATION, "MERGE command cannot affect row a second time");
                    return Err(error.with_hint("Ensure that not more than one source row matches any one target row."));
                }
            }
        }
        Ok(current)
    }

    /// `latest` is `None` if the row has been deleted.
    fn recheck(&mut self, merge: &Merge, mut row: Batch, latest: Option<PinnedRow>) -> Result<()> {
        let (mut bindings, exists) = (self.bindings.clone(), latest.is_some());
        bindings.pinned.extend(latest);
        let mut source = self.change.source.start(bindings);
        let mut is_matched = false;
        while exists && let Some(rows) = source.next(self.context)? {
            if let Some(found) = (0..rows.rows).find(|row| !rows.columns[merge.key].is_null(*row)) {
                let frame = self.widen(rows.slice(found..found + 1));
                is_matched = matching(merge, &frame, 0) == MergeMatch::Matched;
                self.apply_clauses(merge, frame, true)?;
                break;
            }
        }
        // MERGE's source row has lost its match.
        if !is_matched && merge.source_marker.is_some() && matching(merge, &row, 0) == MergeMatch::Matched {
            let (null, old) = (Arc::new(Vector::constant(Value::Null, 1)), &self.change.old);
            old.columns.iter().chain([&old.table, &merge.key]).for_each(|at| row.columns[*at] = null.clone());
            self.apply_clauses(merge, row, true)?;
        }
        Ok(())
    }
}

fn matching(merge: &Merge, frame: &Batch, row: usize) -> MergeMatch {
    match merge.source_marker {
        Some(_) if frame.columns[merge.key].is_null(row) => MergeMatch::NotMatchedByTarget,
        Some(marker) if frame.columns[marker].is_null(row) => MergeMatch::NotMatchedBySource,
        _ => MergeMatch::Matched,
    }
}

fn row_id<'a>(merge: &Merge, table_at: usize, frame: &'a Batch, row: usize) -> RowId<'a> {
    RowId { table: frame.columns[table_at].get(row).int() as Oid, key: frame.columns[merge.key].get(row).bytes() }
}
