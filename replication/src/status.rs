//! How each subscription is doing, for the server's progress display and for the views.

use std::time::Duration;

use pgsub_catalog::Subscription;
use pgsub_engine::Engine;
use pgsub_storage::View;
use pgsub_types::datetime::timestamp;
use pgsub_types::{Error, Oid, Result};

use crate::Replication;
use crate::definition::Definition;
use crate::follow::identity_warning;
use crate::monitor::Counters;
use crate::record::{Records, TableState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Disabled,
    Connecting,
    Copying,
    CatchingUp,
    Streaming,
    /// The last attempt failed, and another will follow.
    Retrying,
}

impl State {
    pub const ALL: [State; 6] =
        [Self::Disabled, Self::Connecting, Self::Copying, Self::CatchingUp, Self::Streaming, Self::Retrying];

    pub fn name(self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Connecting => "connecting",
            Self::Copying => "copying",
            Self::CatchingUp => "catching up",
            Self::Streaming => "streaming",
            Self::Retrying => "retrying",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub oid: Oid,
    pub database: Oid,
    pub name: String,
    pub state: State,
    pub tables_ready: usize,
    pub tables_total: usize,
    /// Whether some table has yet to be copied for the first time.
    pub awaits_first_copy: bool,
    /// Both count the copies since the server started.
    pub rows_copied: u64,
    pub rows_estimated: u64,
    /// As far as is known; `None` before the publisher has been reached.
    pub lag_bytes: Option<u64>,
    /// The age of the last change applied while there is a backlog; `None` while disconnected.
    pub lag: Option<Duration>,
    pub last_error: Option<Error>,
    /// Sentences that each name a risk and its cure.
    pub warnings: Vec<String>,
    pub counters: Counters,
}

impl Replication {
    pub fn status(&self, engine: &Engine) -> Result<Vec<Status>> {
        let view = engine.store().snapshot();
        engine.catalog().subscriptions().map(|subscription| self.status_of(&view, subscription)).collect()
    }

    pub(crate) fn status_of(&self, view: &View, subscription: &Subscription) -> Result<Status> {
        let (records, monitor) = (Records(subscription.oid), self.monitor(subscription.oid));
        let (states, position) = (records.table_states(view)?, records.position(view)?);
        let count = |state| states.iter().filter(|other| **other == state).count();
        let (tables_ready, tables_total) = (count(TableState::Ready), states.len() - count(TableState::Unpublished));
        let without_identity = records.link(view)?.without_identity;
        let is_enabled = Definition::of(subscription)?.enabled;
        let live = monitor.live.lock();
        let state = match () {
            _ if !is_enabled => State::Disabled,
            _ if live.last_error().is_some() => State::Retrying,
            _ if tables_ready < tables_total => State::Copying,
            _ if live.pid.is_none() => State::Connecting,
            _ if live.behind_since.is_some() => State::CatchingUp,
            _ => State::Streaming,
        };
        let age = |time: i64| Duration::from_micros(u64::try_from(timestamp::now() - time).unwrap_or(0));
        Ok(Status {
            oid: subscription.oid,
            database: subscription.database,
            counters: live.counters,
            name: subscription.name.clone(),
            state,
            tables_ready,
            tables_total,
            awaits_first_copy: count(TableState::Copying) > 0,
            rows_copied: live.copies.values().map(|copy| copy.rows()).sum(),
            rows_estimated: live.copies.values().map(|copy| copy.rows_estimated()).sum(),
            lag_bytes: (live.publisher_position.0 > 0)
                .then(|| live.publisher_position.0.saturating_sub(live.readable.max(position).0)),
            lag: live.behind_since.map(age).or(live.pid.map(|_| Duration::ZERO)),
            warnings: live
                .retention_warning
                .iter()
                .cloned()
                .chain(without_identity.iter().map(|table| identity_warning(table)))
                .collect(),
            last_error: live.last_error().cloned(),
        })
    }
}
