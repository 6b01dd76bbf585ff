//! The apply worker: one thread for each enabled subscription.
//!
//! Each attempt loads the subscription's state, connects, and streams until something ends it. Every commit stores the
//! position with the rows, so any attempt can simply be dropped and the next starts from the last commit. The
//! exception to keep in mind is a table's first copy, which goes on in the background across attempts.

mod backlog;
mod continuity;
mod first_copy;
mod group;
mod homeward;
mod meeting;
mod recopy;
mod streaming;
mod two_phase;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_catalog::{Edit, Subscription};
use pgsub_engine::{Engine, Transaction, Worker};
use pgsub_protocol::Mode;
use pgsub_storage::{CommitSeq, LockMode, LockTag, Wait, durable_step};
use pgsub_types::{Error, Interrupt, InterruptReason, Lsn, Oid, Result, SqlState, error};

use crate::apply::{Applier, Conflict, Findings, Remedy, Setting};
use crate::definition::Definition;
use crate::follow::may_copy_again;
use crate::monitor::Monitor;
use crate::publisher::{Publisher, Snapshot};
use crate::record::{Link, Records, RemoteOid, TableRecord, TableState, Tables};
use crate::stream::Inbox;
use first_copy::FirstCopies;
use watch::Watch;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(50);
/// A failure that only repeats itself is logged this often.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// Runs until the subscription is disabled or dropped, or `interrupt` says to terminate. Cancelling makes it load the
/// subscription again. `snapshot` is that of a slot that has just been created.
pub fn run(
    engine: &Arc<Engine>,
    subscription: &Subscription,
    monitor: Arc<Monitor>,
    interrupt: Interrupt,
    snapshot: Option<Snapshot>,
) -> Result<()> {
    let worker = Worker::new(engine, subscription.database, "logical replication apply worker", interrupt.clone())?;
    worker.work_for(Some(subscription.oid));
    let inbox = Inbox::new(engine.store().scratch_directory());
    let mut lasting = Lasting {
        worker,
        monitor,
        inbox,
        copies: FirstCopies::new(snapshot),
        must_use_text: false,
        streams_until: Lsn(0),
        retry: Retry::default(),
    };
    while interrupt.reason() != Some(InterruptReason::Terminate) {
        interrupt.clear();
        let mut attempt = match Attempt::load(&mut lasting, subscription.oid) {
            Ok(Some(attempt)) => attempt,
            Ok(None) => break,
            Err(_) if interrupt.reason().is_some() => continue,
            Err(error) => return Err(error),
        };
        let outcome = attempt.stream().or_else(|error| attempt.recover(error));
        attempt.lasting.monitor.live.lock().pid = None;
        if let Err(error) = outcome
            && interrupt.reason().is_none()
        {
            let delay = attempt.fail(error);
            nap(delay, &interrupt);
        }
    }
    Ok(())
}

fn nap(duration: Duration, interrupt: &Interrupt) {
    let end = Instant::now() + duration;
    while interrupt.reason().is_none() && Instant::now() < end {
        std::thread::sleep(FIRST_RETRY_DELAY.min(duration));
    }
}

/// What outlives a connection.
struct Lasting {
    worker: Worker,
    monitor: Arc<Monitor>,
    inbox: Inbox,
    copies: FirstCopies,
    must_use_text: bool,
    /// The end of a backlog whose fetching failed. Each retry would have the publisher build a whole batch again.
    streams_until: Lsn,
    retry: Retry,
}

impl Lasting {
    /// Lets the worker cancel a local transaction that has been in its way for `max_standby_streaming_delay`.
    fn claim_privilege(&self) {
        self.worker.set_privileged(Some(lock_patience(self.worker.engine())));
    }
}

pub fn lock_patience(engine: &Engine) -> Duration {
    let millis = u64::try_from(engine.settings().integer("max_standby_streaming_delay"));
    millis.map_or(Duration::from_secs(u32::MAX.into()), Duration::from_millis)
}

/// Exponential back-off, and the keeping of a repeated failure out of the log.
#[derive(Default)]
struct Retry {
    delay: Duration,
    logged: Option<(String, Instant)>,
}

impl Retry {
    fn next_delay(&mut self, engine: &Engine) -> Duration {
        let longest = Duration::from_millis(engine.settings().integer("wal_retrieve_retry_interval").unsigned_abs());
        self.delay = (self.delay * 2).max(FIRST_RETRY_DELAY).min(longest);
        self.delay
    }

    fn log(&mut self, subscription: &str, error: &Error) {
        if self
            .logged
            .as_ref()
            .is_none_or(|(message, at)| *message != error.message || at.elapsed() > REMINDER_INTERVAL)
        {
            tracing::error!(subscription, "{error:#}");
            self.logged = Some((error.message.clone(), Instant::now()));
        }
    }
}

struct Attempt<'a> {
    lasting: &'a mut Lasting,
    subscription: Arc<Subscription>,
    definition: Definition,
    publisher: Publisher,
    records: Records,
    /// These three are as last committed.
    tables: Tables,
    link: Link,
    position: Lsn,
    remedy: Option<Remedy>,
    watch: Watch,
    /// The publisher's tables that have had changes which went into no table here.
    passed_over: BTreeSet<RemoteOid>,
}

/// Ends an attempt that has done nothing wrong.
fn superseded() -> Error {
    error!(QUERY_CANCELED, "the subscription has been altered")
}

impl<'a> Attempt<'a> {
    /// `None` if the subscription is not to run.
    fn load(lasting: &'a mut Lasting, oid: Oid) -> Result<Option<Self>> {
        // Waits for a statement that is altering or dropping it, which must never be cancelled for that.
        lasting.worker.set_privileged(None);
        let transaction = lasting.worker.begin();
        transaction.lock_table(oid, LockMode::RowExclusive)?;
        let Some(subscription) = transaction.catalog().subscription(oid).cloned() else { return Ok(None) };
        let (definition, records, view) =
            (Definition::of(&subscription)?, Records(oid), crate::record::latest(&transaction));
        lasting.claim_privilege();
        Ok(definition.enabled.then_some(Attempt {
            publisher: Publisher::of(&transaction.catalog(), &subscription, &definition, lasting.worker.interrupt())?,
            tables: Tables::new(records.tables(&view)?),
            link: records.link(&view)?,
            position: records.position(&view)?,
            lasting,
            subscription,
            definition,
            records,
            remedy: None,
            watch: Watch::default(),
            passed_over: BTreeSet::new(),
        }))
    }

    fn engine(&self) -> &Arc<Engine> {
        self.lasting.worker.engine()
    }

    fn setting(&self) -> Setting<'_> {
        let Attempt { subscription, definition, publisher, tables, .. } = self;
        let (layouts, reported_conflicts) = (self.lasting.inbox.layouts(), &self.link.reported_conflicts);
        Setting { subscription, definition, publisher, tables, layouts, reported_conflicts }
    }

    /// Keeps what the applier has learnt even if it fails. Unless it `waits`, a lock that someone holds is an error.
    fn with_applier<E>(
        &mut self,
        transaction: &Transaction,
        waits: bool,
        apply: impl FnOnce(&mut Applier<'_>) -> Result<(), E>,
    ) -> Result<Findings, E> {
        let mut applier = Applier::new(self.setting(), transaction, waits);
        let applied = apply(&mut applier);
        let mut findings = applier.finish();
        self.remedy = findings.remedy.take();
        self.passed_over.extend(&findings.passed_over);
        applied.map(|()| findings)
    }

    /// Commits, unless a statement has got at the subscription since it was loaded. The lock is taken only now, so
    /// that no statement waits for a long apply, and without waiting, since that statement may want our other locks.
    fn commit(&self, transaction: &Transaction) -> Result<CommitSeq> {
        self.claim_subscription(transaction)?;
        Ok(transaction.commit()?.unwrap_or_else(|| self.engine().store().snapshot().seq()))
    }

    fn claim_subscription(&self, transaction: &Transaction) -> Result<()> {
        let (engine, oid) = (self.engine(), self.subscription.oid);
        let is_locked = transaction.locker().lock(LockTag::Object(oid.into()), LockMode::RowExclusive, Wait::Never)?;
        if !is_locked
            || !engine.catalog().subscription(oid).is_some_and(|latest| Arc::ptr_eq(latest, &self.subscription))
        {
            self.lasting.worker.interrupt().raise(InterruptReason::Cancel);
            return Err(superseded());
        }
        Ok(())
    }

    /// Changes the stored state in a transaction of its own, and loads it again.
    fn store<T>(&mut self, change: impl FnOnce(&Self, &Transaction) -> Result<T>) -> Result<T> {
        let transaction = self.lasting.worker.begin();
        let outcome = change(self, &transaction)?;
        durable_step("follow", || self.commit(&transaction))?;
        let view = self.engine().store().snapshot();
        (self.link, self.position) = (self.records.link(&view)?, self.records.position(&view)?);
        self.tables = Tables::new(self.records.tables(&view)?);
        Ok(outcome)
    }

    fn redefine(&mut self, change: impl FnOnce(&mut Definition)) -> Result<()> {
        let mut definition = self.definition.clone();
        change(&mut definition);
        self.store(|this, transaction| transaction.edit_catalog(Edit::put(definition.stored_in(&this.subscription)?)))
    }

    fn mark_stale(&self, transaction: &Transaction, record: &TableRecord, reason: &str) -> Result<()> {
        if record.state != TableState::Ready {
            return Ok(());
        }
        may_copy_again(transaction, &self.subscription, record, &record.source, reason)?;
        let (subscription, table) = (&self.subscription.name, record.source.display_name());
        tracing::warn!("subscription \"{subscription}\" copies table \"{table}\" again, because {reason}");
        self.records.put_table(transaction, &TableRecord { state: TableState::Stale, ..record.clone() })
    }

    /// Succeeds if the next attempt will not meet the same error.
    fn recover(&mut self, error: Error) -> Result<()> {
        match self.remedy.take() {
            // Without a send function, an array fails on the publisher.
            None if error.state == SqlState::UNDEFINED_FUNCTION && self.uses_binary() => {
                self.lasting.must_use_text = true
            }
            Some(Remedy::UseText) if !self.lasting.must_use_text => self.lasting.must_use_text = true,
            Some(Remedy::CopyAgain(table, reason)) if self.tables.is_ready(table) => {
                // Some DDL, such as a new enum label, is announced by nothing but the change that needs it.
                let followed = self.link.fingerprint.clone();
                self.watch = Watch::default();
                self.look_at_catalog()?;
                if self.link.fingerprint == followed && self.tables.is_ready(table) {
                    self.store(|this, transaction| {
                        this.mark_stale(transaction, &this.tables.by_local[&table], reason)
                    })?;
                }
            }
            Some(Remedy::CopyUnsent(tables)) => self.store(|this, transaction| {
                let mut records = tables.iter().filter_map(|table| this.tables.by_local.get(table));
                let reason = "its publication did not exist when some changes were made";
                records.try_for_each(|record| this.mark_stale(transaction, record, reason))
            })?,
            Some(Remedy::NewSlot) => {
                self.publisher.check(&mut self.publisher.connect(Mode::Sql)?)?;
                self.give_up_slot("a publication is younger than the changes that its slot has yet to send")?;
            }
            Some(Remedy::Report(conflict)) => return self.report_stop(&conflict).and(Err(error)),
            _ => return Err(error),
        }
        Ok(())
    }

    /// Saves and counts a conflict once, however often it is met.
    fn report_stop(&mut self, conflict: &Conflict) -> Result<()> {
        if !conflict.is_among(&self.link.reported_conflicts) {
            self.store(|this, transaction| {
                conflict.save(&transaction.context()?)?;
                this.records.change_link(transaction, |link| conflict.add_to(&mut link.reported_conflicts))
            })?;
            self.lasting.monitor.live.lock().counters.conflicts[conflict.kind as usize] += 1;
        }
        Ok(())
    }

    /// Returns how long to wait.
    fn fail(&mut self, error: Error) -> Duration {
        let error = self.engine().name_damaged_tables(error);
        let delay = self.lasting.retry.next_delay(self.lasting.worker.engine());
        // Our own last connection may hold the slot for a moment longer, and a race with DDL is no failure either.
        if [SqlState::OBJECT_IN_USE, SqlState::SERIALIZATION_FAILURE].contains(&error.state)
            && delay < Duration::from_secs(1)
        {
            return delay;
        }
        self.lasting.retry.log(&self.subscription.name, &error);
        let is_about_data = is_about_data(&error);
        let mut live = self.lasting.monitor.live.lock();
        live.counters.apply_errors += 1;
        live.apply_error = Some(error);
        drop(live);
        if is_about_data {
            self.disable_if_asked();
        }
        delay
    }

    fn disable_if_asked(&mut self) {
        if self.definition.disable_on_error && self.redefine(|definition| definition.enabled = false).is_ok() {
            tracing::warn!("subscription \"{}\" has been disabled because of an error", self.subscription.name);
        }
    }
}

/// A lost link, a publisher that is stopping or full, or a race with its DDL will mend by itself.
fn is_about_data(error: &Error) -> bool {
    ![SqlState::CONNECTION_FAILURE, SqlState::OBJECT_IN_USE, SqlState::LOCK_NOT_AVAILABLE].contains(&error.state)
        && !["40", "53", "57"].contains(&error.state.class())
}
