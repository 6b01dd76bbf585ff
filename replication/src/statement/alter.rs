//! ALTER SUBSCRIPTION. Each form stores the subscription anew, which makes its worker load it again.

use pgsub_catalog::{Edit, Subscription};
use pgsub_engine::Context;
use pgsub_planner::parse::NamedOption;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::replication::{PublicationChange, SubscriptionAction};
use pgsub_protocol::Mode;
use pgsub_types::{Lsn, Result, bail, error};

use super::create::require_version;
use super::refuse_repeated_publications;
use crate::Replication;
use crate::definition::{Definition, FollowSchema, unrecognized};
use crate::publisher::Publisher;
use crate::publisher::catalog::RemoteCatalog;
use crate::record::{Records, TableRecord, TableState, latest};
use crate::rights::{require_create_on_database, require_right_to_mirror, require_right_to_waive_password};

struct Refresh {
    /// As errors name it.
    command: &'static str,
    copy_data: bool,
}

impl Replication {
    pub(super) fn alter(
        &self,
        context: &Context,
        subscription: &Subscription,
        action: &SubscriptionAction,
    ) -> Result<()> {
        let (mut subscription, mut definition, mut refresh) =
            (subscription.clone(), Definition::of(subscription)?, None);
        require_right_to_waive_password(context, &definition)?;
        match action {
            SubscriptionAction::Connection(conninfo) => {
                definition.conninfo = conninfo.0.clone();
                Publisher::of(context.catalog(), &subscription, &definition, context.interrupt())?.check_password()?;
            }
            SubscriptionAction::Publications { change, names, options } => {
                refresh = read_refresh("ALTER SUBSCRIPTION with refresh", options, true)?;
                change_publications(&subscription.name, &mut definition.publications, *change, names)?;
                Records(subscription.oid).forget_catalog(context.transaction())?;
            }
            SubscriptionAction::Refresh(options) => {
                refresh = read_refresh("ALTER SUBSCRIPTION ... REFRESH", options, false)?
            }
            SubscriptionAction::Enable(true) if definition.slot_name.is_none() => {
                bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot enable subscription that does not have a slot name")
            }
            SubscriptionAction::Enable(enabled) => definition.enabled = *enabled,
            SubscriptionAction::Set(options) => set_options(context, &subscription, &mut definition, options)?,
            SubscriptionAction::Skip(options) => definition.skip_lsn = read_skip(context, &subscription, options)?,
            SubscriptionAction::Owner(name) => set_owner(context, &mut subscription, &mut definition, name.as_deref())?,
            SubscriptionAction::Rename(name) => {
                require_create_on_database(context)?;
                subscription.name = name.clone();
            }
            SubscriptionAction::Resync(table) => resync(context, &subscription, table.as_ref())?,
        }
        let subscription = definition.stored_in(&subscription)?;
        context.transaction().edit_catalog(Edit::put(subscription.clone()))?;
        let Some(Refresh { command, copy_data }) = refresh else { return Ok(()) };
        if !definition.enabled {
            let error = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{command} is not allowed for disabled subscriptions");
            return Err(match action {
                SubscriptionAction::Refresh(_) => error,
                _ => error.with_hint("Use ALTER SUBSCRIPTION ... WITH (refresh = false)."),
            });
        }
        context.forbid_transaction_block(command)?;
        let publisher = Publisher::of(context.catalog(), &subscription, &definition, context.interrupt())?;
        let mut connection = publisher.connect(Mode::Sql)?;
        publisher.check(&mut connection)?;
        let (_, remote) = RemoteCatalog::read_latest(&mut connection, &definition.publications, &[])?;
        self.refresh(context, &subscription, &mut connection, &remote, copy_data)
    }
}

/// A subscription whose owner cannot mirror tables takes none but the user's.
fn set_owner(
    context: &Context,
    subscription: &mut Subscription,
    definition: &mut Definition,
    name: Option<&str>,
) -> Result<()> {
    let catalog = context.catalog();
    subscription.owner = match name {
        None => context.user(),
        Some(name) => {
            catalog.role_named(name).ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist"))?.oid
        }
    };
    if !catalog.can_set_role(context.user(), subscription.owner) {
        bail!(INSUFFICIENT_PRIVILEGE, "must be able to SET ROLE \"{}\"", catalog.role_name(subscription.owner));
    }
    require_create_on_database(context)?;
    if !catalog.is_superuser(subscription.owner) && definition.follow_schema != FollowSchema::Off {
        let tables = Records(subscription.oid).tables(&latest(context.transaction()))?;
        let mut mirrored = tables.iter().filter(|table| table.mirror.is_some());
        mirrored.try_for_each(|table| require_right_to_mirror(catalog, subscription, &table.source))?;
        definition.follow_schema = FollowSchema::Off;
    }
    Ok(())
}

fn read_refresh(command: &'static str, options: &[NamedOption], is_optional: bool) -> Result<Option<Refresh>> {
    NamedOption::check_distinct(options)?;
    let (mut refresh, mut copy_data) = (true, true);
    for option in options {
        match option.name.as_str() {
            "refresh" if is_optional => refresh = option.boolean()?,
            "copy_data" => copy_data = option.boolean()?,
            _ => return Err(unrecognized(option)),
        }
    }
    Ok(refresh.then_some(Refresh { command, copy_data }))
}

fn change_publications(
    subscription: &str,
    publications: &mut Vec<String>,
    change: PublicationChange,
    names: &[String],
) -> Result<()> {
    refuse_repeated_publications(names)?;
    if change == PublicationChange::Set {
        publications.clear();
    }
    for name in names {
        match (change == PublicationChange::Drop, publications.iter().position(|other| other == name)) {
            (false, None) => publications.push(name.clone()),
            (true, Some(position)) => _ = publications.remove(position),
            (false, Some(_)) => {
                bail!(DUPLICATE_OBJECT, "publication \"{name}\" is already in subscription \"{subscription}\"")
            }
            (true, None) => {
                bail!(INVALID_OBJECT_DEFINITION, "publication \"{name}\" is not in subscription \"{subscription}\"")
            }
        }
    }
    if publications.is_empty() {
        bail!(INVALID_OBJECT_DEFINITION, "cannot drop all the publications from a subscription");
    }
    Ok(())
}

fn set_options(
    context: &Context,
    subscription: &Subscription,
    definition: &mut Definition,
    options: &[NamedOption],
) -> Result<()> {
    NamedOption::check_distinct(options)?;
    let (records, view, before) = (Records(subscription.oid), latest(context.transaction()), definition.clone());
    options.iter().try_for_each(|option| definition.set(option))?;
    require_right_to_waive_password(context, definition)?;
    if definition.enabled && definition.slot_name.is_none() {
        bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot set slot_name = NONE for enabled subscription");
    }
    // These two are properties of the slot.
    for name in
        options.iter().map(|option| option.name.as_str()).filter(|name| ["two_phase", "failover"].contains(name))
    {
        if definition.enabled {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot set option \"{name}\" for enabled subscription");
        }
        let (option, value, version) = match name {
            "failover" => ("FAILOVER", definition.failover, 17),
            // Streaming with the option turns it on.
            _ if definition.two_phase || !before.two_phase || !records.link(&view)?.two_phase_started => continue,
            _ if records.pending_prepared(&view)?.is_empty() => ("TWO_PHASE", false, 18),
            _ => {
                let error = error!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "cannot disable \"two_phase\" when prepared transactions are present"
                );
                return Err(error.with_hint("Resolve these transactions and try again."));
            }
        };
        let Some(slot) = &definition.slot_name else {
            bail!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot set option \"{name}\" for a subscription that does not have a slot name"
            );
        };
        context.forbid_transaction_block(&format!("ALTER SUBSCRIPTION ... SET ({name})"))?;
        Replication::of(context.engine())?.stop_worker(subscription.oid);
        let mut connection = Publisher::of(context.catalog(), subscription, definition, context.interrupt())?
            .connect(Mode::Replication)?;
        require_version(&connection, true, &format!("changing {name}"), version)?;
        connection.alter_slot(slot, option, value)?;
        records.change_link(context.transaction(), |link| link.two_phase_started &= definition.two_phase)?;
    }
    if definition.follow_schema != before.follow_schema {
        records.forget_catalog(context.transaction())?;
    }
    Ok(())
}

fn read_skip(context: &Context, subscription: &Subscription, options: &[NamedOption]) -> Result<Option<Lsn>> {
    NamedOption::check_distinct(options)?;
    if let Some(other) = options.iter().find(|option| option.name != "lsn") {
        return Err(unrecognized(other));
    }
    let Some(text) = options.first().map(NamedOption::text).transpose()?.filter(|text| *text != "none") else {
        return Ok(None);
    };
    let (lsn, position) = (text.parse()?, Records(subscription.oid).position(&latest(context.transaction()))?);
    if lsn == Lsn(0) {
        bail!(INVALID_PARAMETER_VALUE, "invalid WAL location (LSN): {text}");
    }
    if lsn < position {
        bail!(INVALID_PARAMETER_VALUE, "skip WAL location (LSN {lsn}) must be greater than origin LSN {position}");
    }
    Ok(Some(lsn))
}

fn resync(context: &Context, subscription: &Subscription, table: Option<&QualifiedName>) -> Result<()> {
    let (transaction, records, catalog) = (context.transaction(), Records(subscription.oid), context.catalog());
    let mut tables = records.tables(&latest(transaction))?;
    match table {
        None => records.change_link(transaction, |link| link.accepts_new_publisher = true)?,
        Some(name) => {
            let table = context.search_path().relation(catalog, name.schema.as_deref(), &name.name)?;
            let below = catalog.partition_tree(table.oid);
            tables.retain(|record| {
                record.state != TableState::Unpublished && below.iter().any(|table| table.oid == record.local)
            });
            if tables.is_empty() {
                bail!(UNDEFINED_OBJECT, "table \"{}\" is not in subscription \"{}\"", table.name, subscription.name);
            }
        }
    }
    let mut ready = tables.into_iter().filter(|record| record.state == TableState::Ready);
    ready.try_for_each(|record| records.put_table(transaction, &TableRecord { state: TableState::Stale, ..record }))
}
