//! CREATE, ALTER and DROP SUBSCRIPTION, and the finishing of a prepared transaction by hand.

mod alter;
mod command_line;
mod create;
mod finish;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_catalog::{Edit, Subscription};
use pgsub_engine::Context;
use pgsub_planner::parse::replication::Replication as Statement;
use pgsub_protocol::{Connection, Mode};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Result, bail, error};

use crate::Replication;
use crate::cut_over::resume_sequences;
use crate::definition::Definition;
use crate::follow::{Follower, Occasion, identity_warning, release_all};
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::{self, Publisher};
use crate::record::{Records, TableState, latest};

/// Small tables are copied within this time, and can then be read by the very next statement.
const COPY_PATIENCE: Duration = Duration::from_secs(1);
/// For another connection to let go of the slot.
const DROP_PATIENCE: Duration = Duration::from_secs(15);

impl Replication {
    pub(crate) fn run_statement(&self, context: &Context, statement: &Statement) -> Result<()> {
        let outcome = self.dispatch(context, statement);
        context.transaction().worker().work_for(None);
        outcome
    }

    fn dispatch(&self, context: &Context, statement: &Statement) -> Result<()> {
        match statement {
            Statement::FinishPrepared { gid, commits } => {
                context.forbid_transaction_block(statement.command_tag())?;
                self.finish_prepared(context, gid, *commits)
            }
            Statement::CreateSubscription { name, connection, publications, options } => {
                self.create(context, name, &connection.0, publications, options).map(drop)
            }
            Statement::AlterSubscription { name, action } => self.alter(context, &*locked(context, name)?, action),
            Statement::DropSubscription { name, if_exists } => {
                if *if_exists && context.catalog().subscription_named(context.database(), name).is_none() {
                    context.notice(format!("subscription \"{name}\" does not exist, skipping"));
                    return Ok(());
                }
                self.drop(context, &*locked(context, name)?)
            }
        }
    }

    /// The slot goes last, and before the commit: a crash between the two leaves a subscription that makes a new one.
    fn drop(&self, context: &Context, subscription: &Subscription) -> Result<()> {
        let (transaction, definition) = (context.transaction(), Definition::of(subscription)?);
        if definition.slot_name.is_some() {
            context.forbid_transaction_block("DROP SUBSCRIPTION")?;
        }
        self.stop_worker(subscription.oid);
        let publisher = Publisher::of(context.catalog(), subscription, &definition, context.interrupt())?;
        let mut connection = definition.slot_name.as_ref().map(|_| publisher.connect(Mode::Replication));
        let mut reachable = connection.as_mut().and_then(|connection| connection.as_mut().ok());
        reachable.iter_mut().for_each(|connection| connection.set_silence_limit(Some(DROP_PATIENCE)));
        resume_sequences(context, subscription.oid, reachable)?;
        release_all(transaction, subscription.oid)?;
        Records(subscription.oid).retire(transaction, subscription)?;
        warn_of_prepared(context, subscription)?;
        transaction.edit_catalog(Edit::Delete(subscription.oid))?;
        let Some((slot, connection)) = definition.slot_name.as_ref().zip(connection) else { return Ok(()) };
        let dropped = connection.and_then(|mut connection| publisher::drop_slot(&mut connection, slot));
        context.interrupt().check()?;
        match dropped {
            Ok(true) => context.notice(format!("dropped replication slot \"{slot}\" on publisher")),
            Ok(false) => context.notice(format!("replication slot \"{slot}\" does not exist on publisher, skipping")),
            Err(cause) => context.warning(
                error!(WARNING, "could not drop replication slot \"{slot}\" on publisher: {cause}")
                    .with_detail("The publisher keeps WAL for as long as the slot exists.")
                    .with_hint(format!("Run on the publisher: {}", publisher::drop_slot_command(slot))),
            ),
        }
        Ok(())
    }

    /// Adds and removes tables to match the publications.
    fn refresh(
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

pub(crate) fn no_such_subscription(name: &str) -> Error {
    error!(UNDEFINED_OBJECT, "subscription \"{name}\" does not exist")
}

/// Keeps the worker from committing, and returns the latest definition.
fn locked(context: &Context, name: &str) -> Result<Arc<Subscription>> {
    let named = context.catalog().subscription_named(context.database(), name);
    let &Subscription { oid, owner, .. } = &**named.ok_or_else(|| no_such_subscription(name))?;
    if !context.catalog().has_privileges_of(context.user(), owner) {
        bail!(INSUFFICIENT_PRIVILEGE, "must be owner of subscription {name}");
    }
    context.transaction().lock_table(oid, LockMode::Exclusive)?;
    context.transaction().worker().work_for(Some(oid));
    context.transaction().catalog().subscription(oid).cloned().ok_or_else(|| no_such_subscription(name))
}

fn warn_of_prepared(context: &Context, subscription: &Subscription) -> Result<()> {
    for prepared in Records(subscription.oid).pending_prepared(&latest(context.transaction()))? {
        let gid = crate::prepared::gid(subscription.oid, prepared.xid);
        context.warning(
            error!(WARNING, "prepared transaction \"{gid}\" stays, and holds its locks")
                .with_detail(format!("The publisher calls it \"{}\".", prepared.gid))
                .with_hint(format!("Run COMMIT PREPARED '{gid}' or ROLLBACK PREPARED '{gid}'.")),
        );
    }
    Ok(())
}

fn refuse_repeated_publications(names: &[String]) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => bail!(DUPLICATE_OBJECT, "publication name \"{name}\" used more than once"),
        None => Ok(()),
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
