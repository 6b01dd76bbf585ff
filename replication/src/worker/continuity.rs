//! Before streaming: is this the publisher that our position belongs to, and does its slot still go on from there?
//!
//! The publisher starts at the later of our position and the slot's, and says nothing if that skips changes.

use std::collections::BTreeSet;

use pgsub_protocol::{Connection, Mode, SlotOptions};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Error, Lsn, Result, SqlState, bail, error};

use super::Attempt;
use crate::apply::Remedy;
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::{self, SlotState};
use crate::record::{Mirror, Objects, PublisherIdentity, TableRecord, TableState};

impl Attempt<'_> {
    pub(super) fn ensure_continuity(&mut self, connection: &mut Connection, slot: &str) -> Result<()> {
        let (identity, end) = publisher::identify(connection)?;
        self.lasting.monitor.live.lock().publisher_position = end;
        if let Some(difference) = self.difference(connection, identity, end)? {
            self.accept_new_publisher(difference)?;
        }
        let is_ours = self.link.slot.as_deref() == Some(slot);
        match publisher::slot_state(connection, slot)? {
            None if !is_ours && !self.link.needs_new_slot => {
                bail!(UNDEFINED_OBJECT, "could not start WAL streaming: replication slot \"{slot}\" does not exist")
            }
            Some(SlotState { confirmed, is_lost: false }) if !self.link.needs_new_slot => {
                if confirmed > self.position {
                    self.jump_to(confirmed, "its slot has moved past changes that were never applied")?;
                }
            }
            _ => self.renew_slot(connection, slot)?,
        }
        let starts_two_phase = self.definition.two_phase && connection.version() >= 15;
        let link = &self.link;
        if link.publisher != Some(identity)
            || !is_ours
            || link.accepts_new_publisher
            || link.two_phase_started != starts_two_phase
        {
            self.store(|this, transaction| {
                this.records.change_link(transaction, |link| {
                    (link.publisher, link.slot) = (Some(identity), Some(slot.into()));
                    (link.accepts_new_publisher, link.two_phase_started) = (false, starts_two_phase);
                })
            })?;
        }
        Ok(())
    }

    /// Why our position means nothing to this server.
    fn difference(
        &self,
        connection: &mut Connection,
        now: PublisherIdentity,
        end: Lsn,
    ) -> Result<Option<&'static str>> {
        let Some(was) = self.link.publisher else { return Ok(None) };
        Ok(if was.system_id != now.system_id {
            Some("its system identifier has changed")
        } else if was.database != now.database {
            Some("it is another database")
        } else if end < self.position {
            Some("its log ends before the changes that have been applied here")
        } else if was.timeline != now.timeline
            && publisher::fork_point(connection, now.timeline, was.timeline)?.is_none_or(|fork| fork < self.position)
        {
            Some("it was promoted before the changes that have been applied here")
        } else {
            None
        })
    }

    /// Its OIDs are void too, so the mirrored tables are found again by name.
    fn accept_new_publisher(&mut self, difference: &str) -> Result<()> {
        if !self.link.accepts_new_publisher {
            let name = quote_identifier(&self.subscription.name);
            return Err(error!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "the publisher is not the one that was subscribed to: {difference}"
            )
            .with_hint(format!(
                "To replace the replicated rows with this server's, run ALTER SUBSCRIPTION {name} RESYNC."
            )));
        }
        let (_, remote) =
            RemoteCatalog::read_latest(&mut self.publisher.connect(Mode::Sql)?, &self.publisher.publications, &[])?;
        self.store(|this, transaction| {
            for record in this.tables.by_local.values().filter(|record| record.mirror.is_some()) {
                let namesake =
                    remote.tables.values().find(|table| table.display_name() == record.source.display_name());
                let parts = record.mirror.iter().flat_map(|mirror| mirror.parts.clone()).collect();
                let rebound = match namesake {
                    Some(table) => TableRecord {
                        source: remote.source(table)?,
                        mirror: Some(Mirror { parts, ..Mirror::default() }),
                        ..*record
                    },
                    None => TableRecord { state: TableState::Ready, mirror: None, ..record.clone() },
                };
                this.records.put_table(transaction, &rebound)?;
            }
            this.records.put_objects(transaction, &Objects::default())?;
            this.records.put_position(transaction, Lsn(0))?;
            this.records.change_link(transaction, |link| (link.publisher, link.needs_new_slot) = (None, true))
        })
    }

    /// Where version 18 finds that a publication did not exist at a change, it warns and leaves the change out. Fails,
    /// before anything later is applied, if that may have cost a table something. Only the name survives translation.
    pub(super) fn heed_skipped_publications(&mut self, warning: &Error) -> Result<()> {
        let mut skipped = self.publisher.publications.clone();
        skipped.retain(|name| names(&warning.message, name));
        if warning.state != SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE || skipped.is_empty() {
            return Ok(());
        }
        let mut connection = self.publisher.connect(Mode::Sql)?;
        self.publisher.check(&mut connection)?;
        let (_, remote) = RemoteCatalog::read_latest(&mut connection, &skipped, &[])?;
        let published = Vec::from_iter(remote.published.keys().filter_map(|oid| remote.tables.get(oid)));
        let related = published.iter().flat_map(|table| remote.relatives(table));
        let (oids, names): (BTreeSet<_>, BTreeSet<_>) = related.map(|table| (table.oid, table.display_name())).unzip();
        let mut affected = Vec::from_iter(self.tables.by_local.values());
        affected.retain(|record| oids.contains(&record.source.oid) || names.contains(&record.source.display_name()));
        let copies = &mut self.lasting.copies;
        copies.round.take_if(|round| affected.iter().any(|record| round.tables.contains_key(&record.local)));
        affected.retain(|record| record.state == TableState::Ready);
        if affected.is_empty() {
            return Ok(());
        }
        self.remedy = Some(Remedy::CopyUnsent(affected.iter().map(|record| record.local).collect()));
        Err(warning.clone())
    }

    /// The tables are marked first, so that a crash cannot leave a new slot with nothing to say that it is new.
    pub(super) fn give_up_slot(&mut self, reason: &str) -> Result<()> {
        self.store(|this, transaction| {
            this.tables.by_local.values().try_for_each(|record| this.mark_stale(transaction, record, reason))?;
            this.records.change_link(transaction, |link| link.needs_new_slot = true)
        })?;
        self.engine().store().wait_durable(self.engine().store().snapshot().seq())
    }

    fn renew_slot(&mut self, connection: &mut Connection, slot: &str) -> Result<()> {
        const REASON: &str = "its slot has been lost";
        self.give_up_slot(REASON)?;
        publisher::drop_slot(connection, slot)?;
        let options = SlotOptions { failover: self.definition.failover, ..SlotOptions::default() };
        let created = publisher::create_slot(connection, slot, options)?;
        self.jump_to(created.consistent_point, REASON)
    }

    fn jump_to(&mut self, position: Lsn, reason: &str) -> Result<()> {
        self.lasting.copies.abandon();
        self.store(|this, transaction| {
            // A subscription that has never streamed has missed nothing.
            if this.position != Lsn(0) {
                this.tables.by_local.values().try_for_each(|record| this.mark_stale(transaction, record, reason))?;
            }
            if this.link.needs_new_slot {
                this.records.delete_all_prepared(transaction)?;
            }
            this.records
                .change_link(transaction, |link| (link.needs_new_slot, link.catalog_ahead_until) = (false, None))?;
            this.records.put_position(transaction, position)
        })
    }
}

/// Whether the message has the name between quotation marks of any kind.
fn names(message: &str, name: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_some_and(|next| !next.is_ascii_alphanumeric() && next != '_');
    message
        .match_indices(name)
        .any(|(at, _)| is_edge(message[..at].chars().next_back()) && is_edge(message[at + name.len()..].chars().next()))
}
