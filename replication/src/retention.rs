//! Warns when a subscription that is disabled or failing makes its publisher keep much of its log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_catalog::Subscription;
use pgsub_engine::Engine;
use pgsub_protocol::{Mode, quote_literal};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Interrupt, Lsn, Oid, Result};

use crate::Replication;
use crate::definition::Definition;
use crate::publisher::Publisher;
use crate::record::Records;

/// The publisher is asked ever less often, from the first interval to the second.
const CHECK_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const REMINDER_INTERVAL: Duration = Duration::from_secs(600);
/// Or half of the publisher's `max_slot_wal_keep_size`, if that is less.
const WARNING_BYTES: u64 = 1 << 30;

struct Stopped {
    since: Instant,
    checked_at: Instant,
    warned_at: Option<Instant>,
}

impl Replication {
    pub(crate) fn watch_retention(&self, engine: &Engine, stopping: &Interrupt) {
        let mut stopped = BTreeMap::<Oid, Stopped>::new();
        while stopping.reason().is_none() {
            std::thread::sleep(CHECK_INTERVALS.0);
            let mut before = std::mem::take(&mut stopped);
            for subscription in engine.catalog().subscriptions() {
                let (monitor, now) = (self.monitor(subscription.oid), Instant::now());
                let is_enabled = Definition::of(subscription).is_ok_and(|definition| definition.enabled);
                if is_enabled && monitor.live.lock().apply_error.is_none() {
                    monitor.live.lock().retention_warning = None;
                    continue;
                }
                let state = before.remove(&subscription.oid).unwrap_or(Stopped {
                    since: now,
                    checked_at: now,
                    warned_at: None,
                });
                let state = stopped.entry(subscription.oid).or_insert(state);
                if now - state.checked_at <= CHECK_INTERVALS.1.min((now - state.since) / 4) {
                    continue;
                }
                state.checked_at = now;
                // A publisher that cannot be reached is the apply worker's to report.
                let Ok(Some((end, warning))) = check(engine, subscription, stopping) else { continue };
                if let Some(warning) = &warning
                    && state.warned_at.is_none_or(|at| at.elapsed() > REMINDER_INTERVAL)
                {
                    tracing::warn!(subscription = subscription.name, "{warning}");
                    state.warned_at = Some(now);
                }
                let mut live = monitor.live.lock();
                (live.publisher_position, live.retention_warning) = (end, warning);
            }
        }
    }
}

/// Where the publisher's log ends, and the warning if one is due.
fn check(
    engine: &Engine,
    subscription: &Arc<Subscription>,
    stopping: &Interrupt,
) -> Result<Option<(Lsn, Option<String>)>> {
    let (definition, link) =
        (Definition::of(subscription)?, Records(subscription.oid).link(&engine.store().snapshot())?);
    let Some(slot) = definition.slot_name.as_ref().filter(|slot| link.slot.as_ref() == Some(slot)) else {
        return Ok(None);
    };
    let rows =
        Publisher::of(&engine.catalog(), subscription, &definition, stopping)?.connect(Mode::Sql)?.query(&format!(
        "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END, restart_lsn,
            (SELECT setting FROM pg_settings WHERE name = 'max_slot_wal_keep_size')
         FROM pg_replication_slots WHERE slot_name = {} AND restart_lsn IS NOT NULL",
        quote_literal(slot)
    ))?;
    let Some(row) = rows.first() else { return Ok(None) };
    let (end, start): (Lsn, Lsn) = (row.parse(0)?, row.parse(1)?);
    let limit = row.parse::<u64>(2).map_or(WARNING_BYTES, |megabytes| WARNING_BYTES.min((megabytes << 20) / 2));
    let (held, name) = (end.0.saturating_sub(start.0), quote_identifier(&subscription.name));
    let cure =
        if definition.enabled { "Mend its error".into() } else { format!("Run ALTER SUBSCRIPTION {name} ENABLE") };
    let warning = format!(
        "The subscription is stopped, and its slot makes the publisher keep {} MB of WAL. {cure}, or free the slot with \
         DROP SUBSCRIPTION {name}.",
        held >> 20
    );
    Ok(Some((end, (held > limit).then_some(warning))))
}
