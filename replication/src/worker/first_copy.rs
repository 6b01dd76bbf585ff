//! Starts [`Round`]s for the tables that wait for their first copy, and installs what they bring.
//!
//! A walsender caches whether a table is published, and some versions keep a stale answer if a transaction was open
//! while that changed. So before a table that was added later is copied, we wait out the open transactions, let the
//! stream pass that point, and connect again.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pgsub_storage::durable_step;
use pgsub_types::{Error, Lsn, Oid, Result, SqlState};

use super::watch::Next;
use super::{Attempt, Retry, is_about_data};
use crate::apply::Remedy;
use crate::copy::{Copied, Pending, Round};
use crate::follow::make_readable;
use crate::publisher::{PendingSnapshot, Snapshot};
use crate::record::{TableRecord, TableState};
use crate::stream::{Reporter, Spool};

const ASK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct FirstCopies {
    pub round: Option<Round>,
    /// That of a slot just created, which needs no barrier and no second slot.
    snapshot: Option<Snapshot>,
    barrier: Option<Barrier>,
    /// The tables that have been through a barrier.
    cleared: BTreeSet<Oid>,
    retry: Retry,
    not_before: Option<Instant>,
    last_asked: Option<Instant>,
}

struct Barrier {
    tables: BTreeSet<Oid>,
    snapshot: PendingSnapshot,
    position: Option<Lsn>,
}

impl FirstCopies {
    pub fn new(snapshot: Option<Snapshot>) -> Self {
        FirstCopies { snapshot, ..FirstCopies::default() }
    }

    pub fn are_under_way(&self) -> bool {
        self.round.is_some() || self.barrier.is_some()
    }

    pub fn abandon(&mut self) {
        *self = FirstCopies::default();
    }
}

impl Attempt<'_> {
    /// Must come before the stream moves.
    pub(super) fn start_copy_of_new_slot(&mut self) -> Result<()> {
        let copies = &mut self.lasting.copies;
        let definition = &self.definition;
        copies.round.take_if(|round| {
            (&round.definition.conninfo, &round.definition.publications)
                != (&definition.conninfo, &definition.publications)
        });
        match copies.snapshot.take().filter(|snapshot| snapshot.position == self.position) {
            Some(snapshot) => self.start_round(self.waiting().cloned().collect(), Some(snapshot)),
            None => Ok(()),
        }
    }

    fn waiting(&self) -> impl Iterator<Item = &TableRecord> {
        self.tables.in_state(TableState::Copying)
    }

    fn start_round(&mut self, tables: Vec<TableRecord>, snapshot: Option<Snapshot>) -> Result<()> {
        if !tables.is_empty() {
            let (monitor, fingerprint) = (&self.lasting.monitor, self.link.fingerprint.clone());
            self.lasting.copies.round =
                Some(Round::start(self.engine(), &self.subscription, monitor, tables, fingerprint, snapshot)?);
        }
        Ok(())
    }

    /// Called when every whole transaction has been applied.
    pub(super) fn tend_copies(&mut self, reporter: &Reporter) -> Result<Next> {
        let copies = &mut self.lasting.copies;
        let awaits_stream = copies.round.as_ref().is_some_and(Round::awaits_stream) || copies.barrier.is_some();
        if awaits_stream && copies.last_asked.is_none_or(|at| at.elapsed() > ASK_INTERVAL) {
            copies.last_asked = Some(Instant::now());
            reporter.ask_position();
        }
        if let Some(round) = &mut copies.round {
            let finished = round.take_finished(self.lasting.inbox.position());
            copies.round.take_if(|round| round.tables.is_empty());
            return self.finish_copies(finished, reporter);
        }
        if let Some(barrier) = &mut copies.barrier {
            if barrier.position.is_none() {
                match barrier.snapshot.wait(Duration::ZERO) {
                    Ok(snapshot) => barrier.position = snapshot.map(|snapshot| snapshot.position),
                    Err(error) => {
                        let tables = copies.barrier.take().map(|barrier| barrier.tables).unwrap_or_default();
                        self.lasting.worker.interrupt().check()?;
                        self.copies_failed(tables.into_iter().map(|table| (table, error.clone())).collect());
                        return Ok(Next::Continue);
                    }
                }
            }
            let passed =
                copies.barrier.take_if(|barrier| barrier.position.is_some_and(|barrier| barrier <= self.position));
            copies.cleared.extend(passed.iter().flat_map(|barrier| &barrier.tables));
            return Ok(if passed.is_some() { Next::Reconnect } else { Next::Continue });
        }
        if copies.not_before.is_some_and(|time| Instant::now() < time) || self.waiting().next().is_none() {
            return Ok(Next::Continue);
        }
        if self.waiting().all(|record| self.lasting.copies.cleared.contains(&record.local)) {
            self.start_round(self.waiting().cloned().collect(), None)?;
        } else {
            let (tables, snapshot) =
                (self.waiting().map(|record| record.local).collect(), PendingSnapshot::start(&self.publisher)?);
            self.lasting.copies.barrier = Some(Barrier { tables, snapshot, position: None });
        }
        Ok(Next::Continue)
    }

    fn finish_copies(&mut self, finished: Vec<Pending>, reporter: &Reporter) -> Result<Next> {
        if finished.is_empty() {
            return Ok(Next::Continue);
        }
        let mut failures = Vec::new();
        for Pending { record, changes, copied } in finished {
            // A table that has been altered or removed meanwhile starts over, or not at all.
            if self
                .tables
                .by_local
                .get(&record.local)
                .is_none_or(|now| (now.state, &now.source) != (record.state, &record.source))
            {
                continue;
            }
            let copied = copied.unwrap_or_else(|| Err(Error::internal("the copy has panicked")));
            if let Err(error) = copied.and_then(|copied| self.install(record.local, &copied, &changes, reporter)) {
                self.lasting.worker.interrupt().check()?;
                if let Some(Remedy::Report(conflict)) = self.remedy.take() {
                    self.report_stop(&conflict)?;
                }
                failures.push((record.local, error));
            }
        }
        self.renew_prepared()?;
        if failures.is_empty() {
            return Ok(Next::Continue);
        }
        self.copies_failed(failures);
        self.forget_last_look();
        self.look_at_catalog()
    }

    fn install(&mut self, table: Oid, copied: &Copied, changes: &Spool, reporter: &Reporter) -> Result<()> {
        let (transaction, position) = (self.lasting.worker.begin(), self.lasting.inbox.position());
        let findings = self.with_applier(&transaction, true, |applier| {
            applier.install(table, &copied.rows)?;
            changes.replay(
                |change| if change.commit.0 >= copied.position { applier.change(change, change.xid) } else { Ok(()) },
            )
        })?;
        make_readable(&transaction, self.subscription.oid, table)?;
        let ready = TableRecord {
            state: TableState::Ready,
            copied_at: Some(copied.position),
            ..self.tables.by_local[&table].clone()
        };
        self.records.put_table(&transaction, &ready)?;
        self.records.put_position(&transaction, position)?;
        reporter.applied(position, durable_step("copy", || self.commit(&transaction))?);
        self.position = position;
        self.tables.by_local.insert(table, ready);
        self.lasting.copies.cleared.remove(&table);
        self.report(findings);
        self.lasting.monitor.live.lock().copy_errors.remove(&table);
        self.lasting.monitor.advanced.notify_all();
        Ok(())
    }

    fn copies_failed(&mut self, mut failures: Vec<(Oid, Error)>) {
        let (copies, mut live) = (&mut self.lasting.copies, self.lasting.monitor.live.lock());
        copies.not_before = Some(Instant::now() + copies.retry.next_delay(self.lasting.worker.engine()));
        // A race with the publisher's DDL is no failure, unless it is lost again and again.
        if copies.retry.delay < Duration::from_secs(1) {
            failures.retain(|(_, error)| error.state != SqlState::SERIALIZATION_FAILURE);
        }
        let is_about_data = failures.iter().any(|(_, error)| is_about_data(error));
        for (table, error) in failures {
            copies.retry.log(&self.subscription.name, &error);
            live.counters.sync_errors += 1;
            live.copy_errors.insert(table, error);
        }
        drop(live);
        self.lasting.monitor.advanced.notify_all();
        if is_about_data {
            self.disable_if_asked();
        }
    }
}
