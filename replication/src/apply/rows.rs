//! Inserts, updates and deletes, and what happens when one meets a row that is not the publisher's.

use pgsub_catalog::{Edit, Relation, Sequence, TriggerTiming};
use pgsub_engine::writer::{ApplyWriter, Collision, Removal, StoredRow, fire_on_truncate};
use pgsub_protocol::pgoutput::Tuple;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Datum, Error, Lsn, Result, Value, error};

use super::conflict::{Conflict, ConflictKind, Resolution, row_json, stored_json};
use super::target::{SentRow, Shape, Target};
use super::{Findings, Remedy};
use crate::definition::OnConflict;
use crate::record::Published;

/// One change on its way into a table.
struct Step<'s, 'a> {
    shape: &'s Shape<'a>,
    writer: &'s mut ApplyWriter,
    lsn: Option<Lsn>,
    time: i64,
    findings: &'s mut Findings,
}

impl<'a> Target<'a> {
    fn step<'s>(&'s mut self, findings: &'s mut Findings) -> (Step<'s, 'a>, &'s mut [Vec<Vec<u8>>; 2]) {
        let (lsn, time) = self.commit;
        (Step { shape: &self.shape, writer: &mut self.writer, lsn, time, findings }, &mut self.scratch)
    }

    pub fn insert(&mut self, new: Tuple<'_>, findings: &mut Findings) -> Result<()> {
        let (mut step, [scratch, _]) = self.step(findings);
        let new = step.shape.decode(new, scratch, step.findings)?;
        step.insert(&new)
    }

    pub fn insert_copied<'r>(&mut self, row: impl Iterator<Item = Datum<'r>>, findings: &mut Findings) -> Result<()> {
        self.step(findings).0.insert(&row.map(Some).collect())
    }

    pub fn remove_local_twin(&mut self, copied: &[Datum<'_>]) -> Result<()> {
        let Shape { context, table, setting, .. } = &self.shape;
        let Some(twin) = self.writer.find(context, copied)? else { return Ok(()) };
        if twin.provenance()?.source.is_some() {
            return Ok(());
        }
        Conflict::removal(context, setting.subscription, table, &twin, ConflictKind::Copy, None)?.save(context)?;
        self.writer.delete(context, &twin)
    }

    pub fn update(&mut self, old: Option<Tuple<'_>>, new: Tuple<'_>, findings: &mut Findings) -> Result<()> {
        let (mut step, [old_scratch, new_scratch]) = self.step(findings);
        let shape = step.shape;
        let old = old.map(|old| shape.decode(old, old_scratch, step.findings)).transpose()?;
        let mut new = shape.decode(new, new_scratch, step.findings)?;
        for (position, (new, old)) in new.iter_mut().zip(old.iter().flatten()).enumerate() {
            if new.is_none() && (shape.old_rows_are_whole || shape.identity.contains(&position)) {
                *new = *old;
            }
        }
        step.update(old.as_ref().unwrap_or(&new), &new)
    }

    pub fn delete(&mut self, old: Tuple<'_>, findings: &mut Findings) -> Result<()> {
        let (mut step, [scratch, _]) = self.step(findings);
        let old = step.shape.decode(old, scratch, step.findings)?;
        step.delete(&old)
    }

    pub fn truncate(&mut self, restart_identity: bool) -> Result<()> {
        let Shape { context, table, setting, record, .. } = &self.shape;
        fire_on_truncate(context, table.oid, TriggerTiming::Before)?;
        self.writer.remove_replicated(context, Removal::Truncation, &mut |row| {
            Conflict::removal(context, setting.subscription, table, &row, ConflictKind::Truncate, self.commit.0)?
                .save(context)
        })?;
        fire_on_truncate(context, table.oid, TriggerTiming::After)?;
        // A mirrored sequence must stay in its own range.
        let catalog = context.transaction().catalog();
        for owned in catalog.dependents(table.oid).iter().filter(|_| restart_identity && record.mirror.is_none()) {
            if let Some(relation @ Relation { sequence: Some(old), .. }) =
                catalog.relation(owned.oid()).map(|relation| &**relation)
            {
                let restarted =
                    Sequence { counter: catalog.new_oid(), first: old.start, first_is_called: false, ..old.clone() };
                context
                    .transaction()
                    .edit_catalog(Edit::put(Relation { sequence: Some(restarted), ..relation.clone() }))?;
            }
        }
        Ok(())
    }
}

fn sent_in_full(row: &[Value]) -> SentRow<'_> {
    row.iter().map(|value| Some(value.datum())).collect()
}

impl Step<'_, '_> {
    fn insert(&mut self, new: &SentRow<'_>) -> Result<()> {
        // An update that moves a row into a row filter comes as an insert, still without its unchanged values.
        if new.iter().any(Option::is_none) {
            let fetched = self.shape.fetch_unsent(new)?;
            let fetched = fetched.ok_or_else(|| {
                self.findings.copy_again(self.shape.record, "a new row came without its large values")
            })?;
            return self.insert(&sent_in_full(&fetched));
        }
        let row: Vec<_> = new.iter().map(|datum| datum.unwrap_or_default()).collect();
        loop {
            let collisions = self.writer.insert(&self.shape.context, &row, self.time)?;
            if collisions.is_empty() {
                return self.yield_to_later_deletion(new);
            } else if !self.clears_the_way(ConflictKind::InsertExists, &collisions, new)? {
                return Ok(());
            }
        }
    }

    /// Only once the row is in is its key locked, so that no deletion of it can still be under way.
    fn yield_to_later_deletion(&mut self, new: &SentRow<'_>) -> Result<()> {
        if self.deleted_at(new)?.is_some_and(|deleted| deleted > self.time)
            && !self.shape.identity.is_empty()
            && let Some(row) = self.find(new)?
        {
            self.writer.delete(&self.shape.context, &row)?;
            self.settle(ConflictKind::InsertExists, Resolution::Skipped, None, new)?;
        }
        Ok(())
    }

    /// Under `latest_wins`, when the row was deleted here.
    fn deleted_at(&mut self, row: &SentRow<'_>) -> Result<Option<i64>> {
        if self.shape.setting.definition.on_conflict != OnConflict::LatestWins {
            return Ok(None);
        }
        self.writer
            .deleted_at(&self.shape.context, &row.iter().map(|datum| datum.unwrap_or_default()).collect::<Vec<_>>())
    }

    fn delete(&mut self, old: &SentRow<'_>) -> Result<()> {
        match self.find(old)? {
            None => self.settle(ConflictKind::DeleteMissing, Resolution::Skipped, None, old),
            Some(row) if self.overrules(ConflictKind::DeleteOriginDiffers, &row, old)? => {
                self.writer.delete(&self.shape.context, &row)
            }
            Some(_) => Ok(()),
        }
    }

    /// Under `latest_wins`, whether an update changes the key and either key has been written here.
    fn moves_contested_row(&mut self, old: &SentRow<'_>, new: &SentRow<'_>) -> Result<bool> {
        let Shape { setting, identity, old_rows_are_whole, .. } = self.shape;
        if setting.definition.on_conflict != OnConflict::LatestWins
            || *old_rows_are_whole
            || identity.iter().all(|&key| old[key] == new[key])
        {
            return Ok(false);
        }
        for row in [old, new] {
            if self.find(row)?.map_or(Ok(false), |row| self.is_publishers(&row).map(|is| !is))?
                || self.deleted_at(row)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn update(&mut self, old: &SentRow<'_>, new: &SentRow<'_>) -> Result<()> {
        // The publisher judges our changes key by key, so its own must be judged so too.
        if self.moves_contested_row(old, new)? {
            return self.delete(old).and_then(|()| self.insert(new));
        }
        let Some(row) = self.find(old)? else {
            let inserts = self.shape.setting.definition.on_conflict == OnConflict::PublisherWins
                || self.deleted_at(old)?.is_some_and(|deleted| deleted <= self.time);
            self.settle(
                ConflictKind::UpdateMissing,
                if inserts { Resolution::Applied } else { Resolution::Skipped },
                None,
                new,
            )?;
            return if inserts { self.insert(new) } else { Ok(()) };
        };
        if !self.overrules(ConflictKind::UpdateOriginDiffers, &row, new)? {
            return Ok(());
        }
        // Our own value in an unchanged column would make a row that neither side wrote.
        let mixes = new.iter().any(Option::is_none) && !self.is_publishers(&row)?;
        let fetched = if mixes { self.shape.fetch_unsent(new)? } else { None };
        if mixes && fetched.is_none() && row.provenance()?.edited {
            return Err(self
                .findings
                .copy_again(self.shape.record, "a row that was edited here needs its large values back"));
        }
        let fetched = fetched.as_deref().map(sent_in_full);
        let new = fetched.as_ref().unwrap_or(new);
        loop {
            let collisions = self.writer.update(&self.shape.context, &row, new, self.time)?;
            if collisions.is_empty() || !self.clears_the_way(ConflictKind::UpdateExists, &collisions, new)? {
                return Ok(());
            }
        }
    }

    fn find(&mut self, row: &SentRow<'_>) -> Result<Option<StoredRow>> {
        let identity = &self.shape.identity;
        if identity.is_empty() || identity.iter().any(|&position| row[position].is_none()) {
            return Err(self.findings.copy_again(self.shape.record, "a change does not say which row it is for"));
        }
        let row: Vec<Datum<'_>> = row.iter().map(|datum| datum.unwrap_or_default()).collect();
        self.writer.find(&self.shape.context, &row)
    }

    fn is_publishers(&self, row: &StoredRow) -> Result<bool> {
        row.is_as_sent_by(self.shape.setting.subscription.oid)
    }

    fn wins_over(&self, row: &StoredRow) -> Result<bool> {
        Ok(match self.shape.setting.definition.on_conflict {
            OnConflict::Error | OnConflict::PublisherWins => true,
            OnConflict::LocalWins => self.is_publishers(row)?,
            OnConflict::LatestWins => self.is_publishers(row)? || self.time >= row.provenance()?.at,
        })
    }

    /// Whether the change may replace the row that it is for.
    fn overrules(&mut self, kind: ConflictKind, row: &StoredRow, sent: &SentRow<'_>) -> Result<bool> {
        if self.is_publishers(row)? {
            return Ok(true);
        }
        let wins = self.wins_over(row)?;
        self.settle(kind, if wins { Resolution::Applied } else { Resolution::Skipped }, Some(row), sent)?;
        Ok(wins)
    }

    /// Removes the rows that hold the change's unique values, if the policy says so.
    fn clears_the_way(&mut self, kind: ConflictKind, collisions: &[Collision], sent: &SentRow<'_>) -> Result<bool> {
        let kind = if collisions.len() > 1 { ConflictKind::MultipleUniqueConflicts } else { kind };
        let Shape { record, setting, .. } = self.shape;
        let is_followed =
            record.mirror.is_some() && record.source.published.as_ref().is_some_and(Published::sends_every_change);
        // The publisher's rows can clash only if our key was not yet, or no longer, a key there.
        if is_followed && self.lsn.is_some() && collisions.len() == 1 && self.is_publishers(&collisions[0].row)? {
            return Err(self.findings.copy_again(record, "two of its rows have had the same key"));
        }
        if setting.definition.on_conflict == OnConflict::Error {
            return Err(self.stop_at(kind, &collisions[0], sent)?);
        }
        let wins = collisions
            .iter()
            .try_fold(true, |wins, collision| self.wins_over(&collision.row).map(|here| wins && here))?;
        let resolution = if wins { Resolution::Applied } else { Resolution::Skipped };
        for (number, Collision { row, .. }) in collisions.iter().enumerate() {
            let is_same_row = |other: &Collision| (other.row.table, &other.row.key) == (row.table, &row.key);
            if collisions[..number].iter().any(is_same_row) {
                continue;
            }
            match number {
                0 => self.settle(kind, resolution, Some(row), sent)?,
                _ => self.conflict(kind, resolution, Some(row), sent)?.save(&self.shape.context)?,
            }
            if wins {
                self.writer.delete(&self.shape.context, row)?;
            }
        }
        Ok(wins)
    }

    /// The error that says which row is in the way, and how to go on.
    fn stop_at(&mut self, kind: ConflictKind, collision: &Collision, sent: &SentRow<'_>) -> Result<Error> {
        let (conflict, cause) =
            (self.conflict(kind, Resolution::Stopped, Some(&collision.row), sent)?, &collision.error);
        let alter = format!("ALTER SUBSCRIPTION {}", quote_identifier(&self.shape.setting.subscription.name));
        let skip = self.lsn.map(|lsn| format!(", or {alter} SKIP (lsn = '{lsn}')")).unwrap_or_default();
        let error = error!(UNIQUE_VIOLATION, "{}", conflict.headline())
            .with_detail(format!(
                "A {}. {} Existing local row {}; remote row {}.",
                cause.message,
                cause.detail.as_deref().unwrap_or_default(),
                conflict.local_row.as_deref().unwrap_or_default(),
                conflict.remote_row.as_deref().unwrap_or_default()
            ))
            .with_hint(format!(
                "Delete or change the local row, and the subscription resumes by itself. Or run {alter} SET \
                 (on_conflict = publisher_wins){skip}."
            ));
        self.findings.remedy = Some(Remedy::Report(conflict));
        Ok(error)
    }

    fn settle(
        &mut self,
        kind: ConflictKind,
        resolution: Resolution,
        local: Option<&StoredRow>,
        sent: &SentRow<'_>,
    ) -> Result<()> {
        let (conflict, context) = (self.conflict(kind, resolution, local, sent)?, &self.shape.context);
        if !conflict.is_among(self.shape.setting.reported_conflicts) || !conflict.withdraw_stop(context)? {
            self.findings.settled[kind as usize] += 1;
        }
        self.findings.first_settled.get_or_insert_with(|| error!(SUCCESSFUL_COMPLETION, "{}", conflict.headline()));
        conflict.save(context)
    }

    fn conflict(
        &self,
        kind: ConflictKind,
        resolution: Resolution,
        local: Option<&StoredRow>,
        sent: &SentRow<'_>,
    ) -> Result<Conflict> {
        let Shape { context, table, feed, identity, setting, old_rows_are_whole, .. } = self.shape;
        let is_key_only =
            matches!(kind, ConflictKind::DeleteMissing | ConflictKind::DeleteOriginDiffers) && !old_rows_are_whole;
        let known =
            sent.iter().zip(feed).enumerate().filter(|(position, _)| !is_key_only || identity.contains(position));
        let remote_row = row_json(context, known.filter_map(|(_, (datum, id))| Some((table.column(*id)?, (*datum)?))))?;
        Ok(Conflict {
            local_row: local.map(|row| stored_json(context, table, row)).transpose()?,
            remote_row: Some(remote_row),
            ..Conflict::new(context, setting.subscription, table, kind, resolution, self.lsn)
        })
    }
}
