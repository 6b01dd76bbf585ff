//! What a subscription may do with its owner's privileges.

use std::sync::Arc;

use pgsub_catalog::{Catalog, Privileges, Relation, Subscription};
use pgsub_engine::Context;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Oid, Result, bail, error};

use crate::definition::Definition;
use crate::record::Source;

/// Those of the role that writes a table.
pub struct Rights {
    table: Arc<Relation>,
    held: Privileges,
    /// The role's name, if the table's policies bind it.
    under_policies: Option<String>,
}

impl Rights {
    /// A table is written, and its defaults and triggers run, as its owner, unless the subscription's is asked for.
    pub fn assume(
        context: &Context,
        subscription: &Subscription,
        definition: &Definition,
        table: Oid,
    ) -> Result<(Context, Rights)> {
        let catalog = context.catalog();
        let table = catalog.relation(table).ok_or_else(|| error!(UNDEFINED_TABLE, "a table has been dropped"))?.clone();
        let role = if definition.run_as_owner { subscription.owner } else { table.owner };
        if !catalog.can_set_role(subscription.owner, role) {
            let (owner, role) = (catalog.role_name(subscription.owner), catalog.role_name(role));
            bail!(INSUFFICIENT_PRIVILEGE, "role \"{owner}\" cannot SET ROLE to \"{role}\"");
        }
        let under_policies = catalog.is_under_policies(role, &table).then(|| catalog.role_name(role).into());
        Ok((context.as_user(role), Rights { held: catalog.relation_privileges(role, &table), table, under_policies }))
    }

    #[inline]
    pub fn require(&self, needed: Privileges) -> Result<()> {
        if !self.held.contains(needed) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for table {}", self.table.name);
        }
        let Some(role) = &self.under_policies else { return Ok(()) };
        bail!(
            FEATURE_NOT_SUPPORTED,
            "user \"{role}\" cannot replicate into relation with row-level security enabled: \"{}\"",
            self.table.name
        )
    }
}

/// Mirroring creates whatever the publisher describes, wherever it says.
pub fn require_right_to_mirror(catalog: &Catalog, subscription: &Subscription, table: &Source) -> Result<()> {
    if catalog.is_superuser(subscription.owner) {
        return Ok(());
    }
    let (table, name) = (table.display_name(), quote_identifier(&subscription.name));
    Err(error!(INSUFFICIENT_PRIVILEGE, "only a superuser's subscription can mirror table \"{table}\"")
        .with_hint(format!("Give it such an owner, or run ALTER SUBSCRIPTION {name} SET (follow_schema = off).")))
}

pub fn require_create_on_database(context: &Context) -> Result<()> {
    let catalog = context.catalog();
    match catalog.database(context.database()) {
        Some(database) if !catalog.database_privileges(context.user(), database).contains(Privileges::CREATE) => {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for database {}", database.name)
        }
        _ => Ok(()),
    }
}

/// Without a password of its own, a subscription could log in with whatever the server's own account is trusted for.
pub fn require_right_to_waive_password(context: &Context, definition: &Definition) -> Result<()> {
    if definition.password_required || context.is_superuser() {
        return Ok(());
    }
    Err(error!(INSUFFICIENT_PRIVILEGE, "password_required=false is superuser-only").with_hint(
        "Subscriptions with the password_required option set to false may only be created or modified by the superuser.",
    ))
}
