//! Keeps one apply worker running for each enabled subscription in the catalog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pgsub_catalog::{Relation, Subscription, Unreadable};
use pgsub_engine::system::VirtualTable;
use pgsub_engine::{Context, Engine, Extension};
use pgsub_functions::Registry;
use pgsub_planner::parse::replication::Replication as Statement;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Error, Interrupt, InterruptReason, Oid, Result};

use crate::definition::{Definition, OnConflict};
use crate::monitor::Monitor;
use crate::orphans::Orphans;
use crate::prepared::PreparedTransactions;
use crate::publisher::Snapshot;

/// How soon a worker that has died is started again.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A worker that is still dialing an unreachable host holds nothing, and is not waited for.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

const PRUNE_INTERVAL: Duration = Duration::from_secs(600);
/// How long `latest_wins` remembers a deletion: longer than a publisher's transaction may stay open.
const DELETION_MEMORY_MICROS: i64 = 24 * 3600 * 1_000_000;

/// Pass it to [`Engine::open`], then call [`Replication::start`].
#[derive(Default)]
pub struct Replication {
    subscriptions: Mutex<BTreeMap<Oid, Entry>>,
    has_news: Mutex<bool>,
    news: Condvar,
    stopping: Interrupt,
    pub(crate) orphans: Orphans,
    pub(crate) prepared: PreparedTransactions,
}

#[derive(Default)]
struct Entry {
    monitor: Arc<Monitor>,
    running: Option<Running>,
    /// From CREATE SUBSCRIPTION, for the first copy.
    snapshot: Option<Snapshot>,
}

struct Running {
    /// As it was when the worker was last told to load it.
    subscription: Arc<Subscription>,
    interrupt: Interrupt,
    thread: JoinHandle<()>,
}

impl Replication {
    pub fn start(self: &Arc<Self>, engine: &Arc<Engine>) -> Result<()> {
        crate::backup::take_own_slots(engine)?;
        self.orphans.load(engine, &self.stopping)?;
        keep_write_order(engine);
        self.prepared.recover(engine)?;
        crate::thread("retention").spawn({
            let (this, engine) = (self.clone(), engine.clone());
            move || this.watch_retention(&engine, &this.stopping)
        })?;
        let (this, engine, mut pruned_at) = (self.clone(), engine.clone(), Instant::now());
        crate::thread("subscriptions").spawn(move || {
            while this.stopping.reason().is_none() {
                keep_write_order(&engine);
                this.reconcile(&engine);
                this.prepared.release_snapshots();
                _ = engine
                    .forget_old_moves()
                    .inspect_err(|error| tracing::debug!("could not forget old moves: {error}"));
                if pruned_at.elapsed() >= PRUNE_INTERVAL {
                    pruned_at = Instant::now();
                    _ = this
                        .forget_old_deletions(&engine)
                        .inspect_err(|error| tracing::warn!("could not forget old deletions: {error}"));
                }
                let mut has_news = this.has_news.lock();
                this.news.wait_while_for(&mut has_news, |has_news| !*has_news, CHECK_INTERVAL);
                *has_news = false;
            }
        })?;
        Ok(())
    }

    pub fn stop(&self) {
        self.stopping.raise(InterruptReason::Terminate);
        self.catalog_changed();
        halt(self.subscriptions.lock().values_mut().filter_map(|entry| entry.running.take()).collect());
    }

    pub(crate) fn of(engine: &Engine) -> Result<&Replication> {
        engine.extension_as().ok_or_else(|| Error::internal("the engine has no replication"))
    }

    pub(crate) fn monitor(&self, subscription: Oid) -> Arc<Monitor> {
        self.subscriptions.lock().entry(subscription).or_default().monitor.clone()
    }

    pub(crate) fn hand_over(&self, subscription: Oid, snapshot: Option<Snapshot>) {
        self.subscriptions.lock().entry(subscription).or_default().snapshot = snapshot;
    }

    /// The caller has locked the subscription, so the worker that replaces this one waits for its transaction.
    pub(crate) fn stop_worker(&self, subscription: Oid) {
        let running = self.subscriptions.lock().get_mut(&subscription).and_then(|entry| entry.running.take());
        halt(running.into_iter().collect());
    }

    /// Not while a subscription may have older changes still to come.
    fn forget_old_deletions(&self, engine: &Engine) -> Result<()> {
        let view = engine.store().snapshot();
        for subscription in engine.catalog().subscriptions().filter(|subscription| lets_latest_win(subscription)) {
            if self.status_of(&view, subscription)?.state != crate::State::Streaming {
                return Ok(());
            }
        }
        engine.forget_deletions_before(timestamp::now() - DELETION_MEMORY_MICROS)
    }

    fn reconcile(&self, engine: &Arc<Engine>) {
        let mut entries = self.subscriptions.lock();
        let catalog = engine.catalog();
        entries.retain(|&oid, entry| {
            let latest = catalog.subscription(oid);
            entry.running.take_if(|running| running.thread.is_finished());
            if let Some(running) = &mut entry.running
                && latest.is_none_or(|latest| !Arc::ptr_eq(latest, &running.subscription))
            {
                running.interrupt.raise(InterruptReason::Cancel);
                running.subscription = latest.unwrap_or(&running.subscription).clone();
            }
            latest.is_some() || entry.snapshot.is_some()
        });
        let is_enabled =
            |subscription: &&Arc<Subscription>| Definition::of(subscription).is_ok_and(|definition| definition.enabled);
        for subscription in catalog.subscriptions().filter(is_enabled) {
            let entry = entries.entry(subscription.oid).or_default();
            if entry.running.is_none() && self.stopping.reason().is_none() {
                entry.running = launch(engine, subscription, entry);
            }
        }
    }
}

fn lets_latest_win(subscription: &Subscription) -> bool {
    Definition::of(subscription).is_ok_and(|definition| definition.on_conflict == OnConflict::LatestWins)
}

fn keep_write_order(engine: &Engine) {
    engine.write_order().set_kept(engine.catalog().subscriptions().any(|subscription| lets_latest_win(subscription)));
}

fn launch(engine: &Arc<Engine>, subscription: &Arc<Subscription>, entry: &mut Entry) -> Option<Running> {
    let (interrupt, monitor, snapshot) = (Interrupt::default(), entry.monitor.clone(), entry.snapshot.take());
    let complain =
        |name: &str, error: Error| tracing::error!(subscription = name, "the apply worker has stopped: {error:#}");
    let thread = crate::thread("apply").spawn({
        let (engine, subscription, interrupt) = (engine.clone(), subscription.clone(), interrupt.clone());
        move || match crate::worker::run(&engine, &subscription, monitor, interrupt, snapshot) {
            Ok(()) => engine.extension().catalog_changed(),
            Err(error) => complain(&subscription.name, error),
        }
    });
    let thread = thread.map_err(|error| complain(&subscription.name, error.into())).ok()?;
    Some(Running { subscription: subscription.clone(), interrupt, thread })
}

fn halt(workers: Vec<Running>) {
    workers.iter().for_each(|worker| worker.interrupt.raise(InterruptReason::Terminate));
    let deadline = Instant::now() + STOP_PATIENCE;
    while workers.iter().any(|worker| !worker.thread.is_finished()) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Extension for Replication {
    fn execute(&self, context: &Context, statement: &Statement) -> Result<()> {
        self.run_statement(context, statement)
    }

    fn register_functions(&self, registry: &mut Registry) {
        crate::functions::register(registry);
        crate::publishing::register(registry);
    }

    fn virtual_tables(&self) -> Vec<&'static VirtualTable> {
        crate::views::VIEWS.iter().chain(crate::publishing::virtual_tables()).collect()
    }

    fn copy_progress(&self, table: &Relation) -> Option<String> {
        let Some(Unreadable::FirstCopy(subscription)) = table.unreadable else { return None };
        let monitor = self.monitor(subscription);
        let live = monitor.live.lock();
        Some(match (live.copy_errors.get(&table.oid).or(live.apply_error.as_ref()), live.copies.get(&table.oid)) {
            (Some(error), _) => format!("The last attempt failed: {error}."),
            (None, Some(copy)) => {
                format!("{} of about {} rows have been copied.", copy.rows(), copy.rows_estimated())
            }
            (None, None) => "The view pgsub.tables shows the progress.".into(),
        })
    }

    fn catalog_changed(&self) {
        *self.has_news.lock() = true;
        self.news.notify_one();
    }
}
