//! CREATE, ALTER and DROP SUBSCRIPTION, and the finishing of a prepared transaction by hand.

mod alter;
mod command_line;
mod create;
mod drop;
mod finish;
mod refresh;

use std::collections::BTreeSet;
use std::sync::Arc;

use pgsub_catalog::Subscription;
use pgsub_engine::Context;
use pgsub_planner::parse::replication::Replication as Statement;
use pgsub_storage::LockMode;
use pgsub_types::{Error, Result, bail, error};

use crate::Replication;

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

fn refuse_repeated_publications(names: &[String]) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => bail!(DUPLICATE_OBJECT, "publication name \"{name}\" used more than once"),
        None => Ok(()),
    }
}
