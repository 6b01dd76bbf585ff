//! CREATE SUBSCRIPTION.

use pgsub_catalog::{DEFAULT_COLLATION, Database, Edit, Locale, Subscription, oids};
use pgsub_engine::Context;
use pgsub_engine::change_log::check_slot_name;
use pgsub_planner::parse::NamedOption;
use pgsub_protocol::{Connection, Mode, SlotOptions};
use pgsub_types::{Error, Oid, Result, bail, error};

use super::refuse_repeated_publications;
use crate::Replication;
use crate::apply::conflicts_table;
use crate::definition::{Definition, FollowSchema};
use crate::publisher::catalog::RemoteCatalog;
use crate::publisher::{self, Publisher, Snapshot};
use crate::record::{Records, RemoteOid};
use crate::rights::{require_create_on_database, require_right_to_waive_password};

/// The options that say what the statement does, and are not kept.
struct Steps {
    connect: bool,
    create_slot: bool,
    copy_data: bool,
}

impl Replication {
    pub(super) fn create(
        &self,
        context: &Context,
        name: &str,
        conninfo: &str,
        publications: &[String],
        options: &[NamedOption],
    ) -> Result<Oid> {
        let mut definition =
            Definition { conninfo: conninfo.into(), publications: publications.to_vec(), ..Definition::default() };
        if !context.is_superuser() {
            definition.follow_schema = FollowSchema::Off;
        }
        let steps = read_options(name, options, &mut definition)?;
        if steps.create_slot {
            context.forbid_transaction_block("CREATE SUBSCRIPTION ... WITH (create_slot = true)")?;
        }
        if !context.catalog().has_privileges_of(context.user(), oids::CREATE_SUBSCRIPTION) {
            return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to create subscription").with_detail(
                "Only roles with privileges of the \"pg_create_subscription\" role may create subscriptions.",
            ));
        }
        require_create_on_database(context)?;
        require_right_to_waive_password(context, &definition)?;
        let (transaction, oid) = (context.transaction(), context.catalog().new_oid());
        let subscription = Subscription {
            oid,
            database: context.database(),
            name: name.into(),
            owner: context.user(),
            ..Subscription::default()
        };
        let subscription = definition.stored_in(&subscription)?;
        transaction.edit_catalog(Edit::put(subscription.clone()))?;
        let publisher = Publisher::of(context.catalog(), &subscription, &definition, context.interrupt())?;
        publisher.check_password()?;
        refuse_repeated_publications(publications)?;
        conflicts_table(transaction)?;
        if !steps.connect {
            context.warning(error!(WARNING, "subscription was created, but is not connected").with_hint(
                "To initiate replication, you must manually create the replication slot, enable the subscription, and refresh the subscription.",
            ));
            return Ok(oid);
        }

        // An ordinary connection first: with too low a `wal_level`, the other kind is refused for a vaguer reason.
        let mut connection = publisher.connect(Mode::Sql)?;
        publisher.check(&mut connection)?;
        let mut replication = publisher.connect(Mode::Replication)?;
        require_version(&replication, definition.failover, "failover", 17)?;
        let (_, remote) = RemoteCatalog::read_latest(&mut connection, publications, &[])?;
        if definition.follow_schema != FollowSchema::Off && context.is_superuser() {
            adopt_locale(context, &remote)?;
        }
        self.refresh(context, &subscription, &mut connection, &remote, steps.copy_data)?;
        let Some(slot) = definition.slot_name.as_ref().filter(|_| steps.create_slot) else { return Ok(oid) };

        self.orphans.drop_all(context.engine());
        if publisher::slot_state(&mut connection, slot)?.is_none() {
            self.orphans.guard(transaction, oid, conninfo, slot)?;
        }
        let options = SlotOptions { export_snapshot: true, failover: definition.failover, ..SlotOptions::default() };
        let created = publisher::create_slot(&mut replication, slot, options)?;
        let snapshot = Snapshot::of_slot(connection, &created)?;
        let (identity, _) = publisher::identify(&mut replication)?;
        Records(oid).put_position(transaction, created.consistent_point)?;
        Records(oid)
            .change_link(transaction, |link| (link.publisher, link.slot) = (Some(identity), Some(slot.clone())))?;
        if definition.enabled {
            self.hand_over(oid, Some(snapshot));
            let engine = context.engine().clone();
            transaction.after_rollback(move || _ = Replication::of(&engine).map(|this| this.hand_over(oid, None)));
        }
        context.notice(format!("created replication slot \"{slot}\" on publisher"));
        Ok(oid)
    }
}

fn read_options(name: &str, options: &[NamedOption], definition: &mut Definition) -> Result<Steps> {
    NamedOption::check_distinct(options)?;
    let (mut connect, mut enabled, mut create_slot, mut copy_data) = (true, None, None, None);
    for option in options {
        match option.name.as_str() {
            "connect" => connect = option.boolean()?,
            "enabled" => enabled = Some(option.boolean()?),
            "create_slot" => create_slot = Some(option.boolean()?),
            "copy_data" => copy_data = Some(option.boolean()?),
            _ => definition.set(option)?,
        }
    }
    let exclusive = |one: &str, other: &str| -> Error {
        error!(SYNTAX_ERROR, "{one} and {other} = true are mutually exclusive options")
    };
    let asked = [("enabled", enabled), ("create_slot", create_slot), ("copy_data", copy_data)];
    if let Some((other, _)) = asked.iter().find(|(_, value)| !connect && *value == Some(true)) {
        return Err(exclusive("connect = false", other));
    }
    if !options.iter().any(|option| option.name == "slot_name") {
        if create_slot.unwrap_or(connect) {
            check_slot_name(name)?;
        }
        definition.slot_name = Some(name.into());
    }
    for (other, value) in asked[..2].iter().filter(|_| definition.slot_name.is_none()) {
        match value {
            Some(true) => return Err(exclusive("slot_name = NONE", other)),
            None if connect => bail!(SYNTAX_ERROR, "subscription with slot_name = NONE must also set {other} = false"),
            _ => {}
        }
    }
    definition.enabled = enabled.unwrap_or(connect);
    Ok(Steps { connect, create_slot: create_slot.unwrap_or(connect), copy_data: copy_data.unwrap_or(connect) })
}

pub(super) fn require_version(connection: &Connection, is_used: bool, feature: &str, version: u32) -> Result<()> {
    if is_used && connection.version() < version {
        bail!(FEATURE_NOT_SUPPORTED, "{feature} needs PostgreSQL {version} or later on the publisher");
    }
    Ok(())
}

/// An empty database that was given no locale takes the publisher's, so that text sorts the same on both.
fn adopt_locale(context: &Context, remote: &RemoteCatalog) -> Result<()> {
    let (catalog, oid) = (context.catalog(), context.database());
    let is_empty =
        !catalog.relations().any(|relation| relation.database == oid && relation.schema != oids::PGSUB_SCHEMA);
    let database = catalog.database(oid).filter(|database| is_empty && database.locale == Locale::default());
    let Some((database, default)) = database.zip(remote.collations.get(&RemoteOid(DEFAULT_COLLATION))) else {
        return Ok(());
    };
    context
        .transaction()
        .edit_catalog(Edit::put(Database { locale: crate::mirror::locale(default), ..Database::clone(database) }))
}
