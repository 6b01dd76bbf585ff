//! A session that waits for a subscription's worker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_catalog::{Subscription, Unreadable};
use pgsub_engine::Context;
use pgsub_types::{Lsn, Result, bail, error};

use crate::Replication;
use crate::definition::Definition;
use crate::monitor::{Live, Monitor};
use crate::record::{Records, TableState};

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Waiter<'a> {
    context: &'a Context,
    subscription: &'a Subscription,
    monitor: Arc<Monitor>,
    deadline: Option<Instant>,
    needs_health: bool,
}

impl<'a> Waiter<'a> {
    pub fn new(context: &'a Context, subscription: &'a Subscription, timeout: Option<Duration>) -> Result<Self> {
        let monitor = Replication::of(context.engine())?.monitor(subscription.oid);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Waiter { context, subscription, monitor, deadline, needs_health: false })
    }

    /// Has no time-out, but gives up when the subscription is disabled or fails.
    pub fn while_healthy(context: &'a Context, subscription: &'a Subscription) -> Result<Self> {
        Ok(Waiter { needs_health: true, ..Waiter::new(context, subscription, None)? })
    }

    /// Until the next statement will see every row that the publisher committed before the position.
    pub fn until_position(&self, position: Lsn) -> Result<()> {
        let stored = || Records(self.subscription.oid).position(&self.context.engine().store().snapshot());
        self.until(&position.to_string(), |live| Ok(live.readable >= position || stored()? >= position))?;
        self.until_copied()
    }

    /// Until it will see all that the publisher has committed by now, DDL included.
    pub fn until_present(&self) -> Result<()> {
        let mut live = self.monitor.live.lock();
        live.present_asked += 1;
        let ticket = live.present_asked;
        drop(live);
        self.until("the publisher's present position", |live| Ok(live.present_reached >= ticket))?;
        self.until_copied()
    }

    fn until_copied(&self) -> Result<()> {
        self.until("the end of its copy", |_| {
            let (engine, oid) = (self.context.engine(), self.subscription.oid);
            let is_whole = |state: &TableState| matches!(state, TableState::Ready | TableState::Unpublished);
            Ok(Records(oid).table_states(&engine.store().snapshot())?.iter().all(is_whole)
                && engine.catalog().relations().all(|table| table.unreadable != Some(Unreadable::FirstCopy(oid))))
        })
    }

    pub fn until(&self, goal: &str, is_reached: impl Fn(&Live) -> Result<bool>) -> Result<()> {
        let (mut live, mut prompted_at) = (self.monitor.live.lock(), None);
        while !is_reached(&live)? {
            self.check(goal, &live)?;
            if prompted_at.is_none_or(|at: Instant| at.elapsed() >= CHECK_INTERVAL) {
                live.prompter.iter().for_each(|prompter| prompter.ask_position());
                prompted_at = Some(Instant::now());
            }
            self.monitor.advanced.wait_for(&mut live, CHECK_INTERVAL);
        }
        Ok(())
    }

    fn check(&self, goal: &str, live: &Live) -> Result<()> {
        self.context.interrupt().check()?;
        let (name, catalog) = (&self.subscription.name, self.context.engine().catalog());
        let is_overdue = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if !is_overdue && !self.needs_health {
            return Ok(());
        }
        let Some(latest) = catalog.subscription(self.subscription.oid) else {
            bail!(UNDEFINED_OBJECT, "subscription \"{name}\" has been dropped");
        };
        let trouble = match live.last_error() {
            _ if !Definition::of(latest)?.enabled => Some("It is disabled.".into()),
            // Such an error may quote rows, which not everyone may read.
            Some(_) if !self.context.is_superuser() => Some("Its last attempt failed.".into()),
            error => error.map(|error| format!("Its last attempt failed: {error}.")),
        };
        match trouble {
            _ if is_overdue => {
                Err(error!(QUERY_CANCELED, "timed out waiting for subscription \"{name}\" to reach {goal}")
                    .with_detail(trouble.unwrap_or_else(|| format!("It has reached {}.", live.readable))))
            }
            Some(trouble) => {
                Err(error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "subscription \"{name}\" is not running")
                    .with_detail(trouble))
            }
            None => Ok(()),
        }
    }
}
