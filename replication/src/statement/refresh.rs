//! What CREATE and ALTER SUBSCRIPTION ... REFRESH share: finding the tables of the publications.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pgsub_catalog::Subscription;
use pgsub_engine::Context;
use pgsub_protocol::Connection;
use pgsub_types::{Result, error};

use crate::Replication;
use crate::definition::Definition;
use crate::follow::{Follower, Occasion, identity_warning};
use crate::publisher::catalog::RemoteCatalog;
use crate::record::{Records, TableState, latest};

/// Small tables are copied within this time, and can then be read by the very next statement.
const COPY_PATIENCE: Duration = Duration::from_secs(1);

impl Replication {
    /// Adds and removes tables to match the publications.
    pub(super) fn refresh(
        &self,
        context: &Context,
        subscription: &Subscription,
        connection: &mut Connection,
        remote: &RemoteCatalog,
        copy_data: bool,
    ) -> Result<()> {
        let (transaction, definition, records) =
            (context.transaction(), &Definition::of(subscription)?, Records(subscription.oid));
        let (position, occasion) = (records.position(&latest(transaction))?, Occasion::Refresh { copy_data });
        Follower { transaction, subscription, definition, remote, occasion, witness: None, position }.follow()?;
        if copy_data && definition.only_local_origin {
            warn_of_other_origins(context, subscription, connection)?;
        }
        for table in records.link(&latest(transaction))?.without_identity {
            context.warning(error!(WARNING, "{}", identity_warning(&table)));
        }
        if definition.enabled {
            let (engine, monitor) = (context.engine().clone(), self.monitor(subscription.oid));
            transaction.after_commit(move || {
                let is_copying = || {
                    records
                        .table_states(&engine.store().snapshot())
                        .is_ok_and(|states| states.contains(&TableState::Copying))
                };
                let deadline = Instant::now() + COPY_PATIENCE;
                while Instant::now() < deadline && monitor.live.lock().last_error().is_none() && is_copying() {
                    std::thread::sleep(COPY_PATIENCE / 40);
                }
            });
        }
        Ok(())
    }
}

/// A copy cannot tell where a row came from.
fn warn_of_other_origins(context: &Context, subscription: &Subscription, connection: &mut Connection) -> Result<()> {
    let subscribed = connection.query("SELECT srrelid FROM pg_subscription_rel")?;
    let subscribed = subscribed.iter().map(|row| row.parse(0)).collect::<Result<BTreeSet<u32>>>()?;
    let tables = Records(subscription.oid).tables(&latest(context.transaction()))?;
    let mut copied = tables
        .iter()
        .filter(|table| table.state == TableState::Copying)
        .flat_map(|table| table.source.files.keys().chain([&table.source.oid]));
    if copied.any(|oid| subscribed.contains(&oid.0)) {
        let name = &subscription.name;
        let warning = error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "subscription \"{name}\" requested copy_data with origin = NONE but might copy data that had a different origin"
        );
        context.warning(
            warning.with_hint(
                "Verify that initial data copied from the publisher tables did not come from other origins.",
            ),
        );
    }
    Ok(())
}
