//! Talking to the publisher, with errors that say what to fix there.

pub mod catalog;
pub mod code;
mod fingerprint;
mod queries;
mod snapshot;
mod source;

use pgsub_catalog::{Catalog, Subscription};
use pgsub_protocol::{Connection, Conninfo, CreatedSlot, Mode, SlotOptions, quote_identifier, quote_literal};
use pgsub_storage::durable_step;
use pgsub_types::{Error, Interrupt, Lsn, Result, SqlState, bail, error};

pub use fingerprint::Fingerprint;
pub use snapshot::{PendingSnapshot, Snapshot};
pub use source::builtin_binary_form;

use crate::definition::Definition;
use crate::record::{PublisherIdentity, RemoteOid};

const OLDEST_VERSION: u32 = 10;

#[derive(Clone)]
pub struct Publisher {
    pub conninfo: Conninfo,
    /// The subscription's name, which is also our `application_name`.
    pub subscription: String,
    pub publications: Vec<String>,
    pub interrupt: Interrupt,
}

pub struct SlotState {
    pub confirmed: Lsn,
    /// The log that it needs has been removed.
    pub is_lost: bool,
}

impl Publisher {
    pub fn new(subscription: &str, definition: &Definition, interrupt: &Interrupt) -> Result<Publisher> {
        Ok(Publisher {
            conninfo: definition.conninfo()?,
            subscription: subscription.into(),
            publications: definition.publications.clone(),
            interrupt: interrupt.clone(),
        })
    }

    /// As the subscription's owner may reach it.
    pub fn of(
        catalog: &Catalog,
        subscription: &Subscription,
        definition: &Definition,
        interrupt: &Interrupt,
    ) -> Result<Publisher> {
        let mut publisher = Publisher::new(&subscription.name, definition, interrupt)?;
        publisher.conninfo.must_use_password =
            definition.password_required && !catalog.is_superuser(subscription.owner);
        Ok(publisher)
    }

    pub fn check_password(&self) -> Result<()> {
        if self.conninfo.must_use_password && self.conninfo.get("password").is_none() {
            return Err(error!(S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED, "password is required")
                .with_detail("Non-superusers must provide a password in the connection string."));
        }
        Ok(())
    }

    pub fn connect(&self, mode: Mode) -> Result<Connection> {
        self.check_password()?;
        let connection = Connection::open(&self.conninfo, mode, &self.subscription, &self.interrupt);
        self.interrupt.check()?;
        let connection = connection.map_err(|error| self.cannot_connect(error))?;
        if connection.version() < OLDEST_VERSION {
            bail!(FEATURE_NOT_SUPPORTED, "the publisher is older than PostgreSQL {OLDEST_VERSION}");
        }
        Ok(connection)
    }

    fn cannot_connect(&self, cause: Error) -> Error {
        let role = self.conninfo.get("user").map_or("name".into(), quote_identifier);
        let hint = match cause.state {
            SqlState::S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED => return cause,
            SqlState::INVALID_PASSWORD => "Check the user and password in the connection string.".into(),
            SqlState::INSUFFICIENT_PRIVILEGE => format!(
                "The role needs REPLICATION, and CONNECT on the database. On the publisher: ALTER ROLE {role} REPLICATION;"
            ),
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                "Check the user in the connection string, and the publisher's pg_hba.conf.".into()
            }
            SqlState::INVALID_CATALOG_NAME => "Check dbname in the connection string.".into(),
            SqlState::TOO_MANY_CONNECTIONS => {
                "Raise max_wal_senders or max_connections on the publisher, with wal_level = logical, and restart it."
                    .into()
            }
            _ => "Check that the publisher is running, and the host and port in the connection string.".into(),
        };
        error!(CONNECTION_FAILURE, "subscription \"{}\" could not connect to the publisher: {cause}", self.subscription)
            .with_hint(cause.hint.clone().unwrap_or(hint))
    }

    /// Fails unless the publisher can decode its log and has every publication.
    pub fn check(&self, connection: &mut Connection) -> Result<()> {
        let level = connection.query_one("SELECT current_setting('wal_level')")?.text(0);
        if level != "logical" {
            let error = error!(
                OBJECT_NOT_IN_PREREQUISITE_STATE,
                "logical replication needs wal_level = logical on the publisher, which has wal_level = {level}"
            );
            return Err(error.with_hint("On the publisher, run ALTER SYSTEM SET wal_level = logical; and restart it."));
        }
        let existing = publications(connection)?;
        match self.publications.iter().find(|name| !existing.contains(name)) {
            None => Ok(()),
            Some(name) => Err(error!(UNDEFINED_OBJECT, "publication \"{name}\" does not exist on the publisher")
                .with_detail(describe_publications(&existing))
                .with_hint(format!(
                    "Check dbname in the connection string, or run there: CREATE PUBLICATION {} FOR ALL TABLES;",
                    quote_identifier(name)
                ))),
        }
    }
}

pub fn publications(connection: &mut Connection) -> Result<Vec<String>> {
    Ok(connection.query("SELECT pubname FROM pg_publication ORDER BY 1")?.iter().map(|row| row.text(0)).collect())
}

pub fn describe_publications(names: &[String]) -> String {
    match names {
        [] => "That database has no publications.".into(),
        _ => format!("That database has these publications: {}.", names.join(", ")),
    }
}

/// Who the publisher is and where its log ends, over a replication connection.
pub fn identify(connection: &mut Connection) -> Result<(PublisherIdentity, Lsn)> {
    let system = connection.identify_system()?;
    let database = connection.query_one("SELECT oid FROM pg_database WHERE datname = current_database()")?.parse(0)?;
    let identity =
        PublisherIdentity { system_id: system.system_id, database: RemoteOid(database), timeline: system.timeline };
    Ok((identity, system.position))
}

/// Where the publisher's history left `timeline`; `None` if it does not descend from it.
pub fn fork_point(connection: &mut Connection, current: u32, timeline: u32) -> Result<Option<Lsn>> {
    if current < timeline {
        return Ok(None);
    }
    let history = connection.query_one(&format!("TIMELINE_HISTORY {current}"))?.text(1);
    Ok(history.lines().find_map(|line| {
        let mut fields = line.split_whitespace();
        (fields.next()?.parse() == Ok(timeline)).then(|| fields.next()?.parse().ok())?
    }))
}

pub fn slot_state(connection: &mut Connection, name: &str) -> Result<Option<SlotState>> {
    let is_lost = if connection.version() >= 13 { "wal_status = 'lost'" } else { "false" };
    let rows = connection.query(&format!(
        "SELECT coalesce(confirmed_flush_lsn, '0/0'), {is_lost} FROM pg_replication_slots WHERE slot_name = {}",
        quote_literal(name)
    ))?;
    rows.first().map(|row| Ok(SlotState { confirmed: row.parse(0)?, is_lost: row.flag(1) })).transpose()
}

pub fn create_slot(connection: &mut Connection, name: &str, options: SlotOptions) -> Result<CreatedSlot> {
    durable_step("create_slot", || connection.create_slot(name, options)).map_err(|cause| {
        let hint = match cause.state {
            SqlState::QUERY_CANCELED | SqlState::ADMIN_SHUTDOWN => return cause,
            SqlState::CONFIGURATION_LIMIT_EXCEEDED => Some(
                "On the publisher, drop a slot that nobody needs (see pg_replication_slots), or raise \
                 max_replication_slots and restart it."
                    .into(),
            ),
            SqlState::DUPLICATE_OBJECT => Some(format!(
                "Choose another slot_name or, if nobody needs that slot, run on the publisher: {}",
                drop_slot_command(name)
            )),
            _ => cause.hint.clone(),
        };
        let mut error = error!(PROTOCOL_VIOLATION, "could not create replication slot \"{name}\": {cause}");
        if cause.state == SqlState::CONNECTION_FAILURE {
            error.state = cause.state;
        }
        error.hint = hint;
        error
    })
}

/// Returns whether the slot existed.
pub fn drop_slot(connection: &mut Connection, name: &str) -> Result<bool> {
    match durable_step("drop_slot", || connection.drop_slot(name)) {
        Err(error) if error.state == SqlState::UNDEFINED_OBJECT => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

pub fn drop_slot_command(name: &str) -> String {
    format!("SELECT pg_drop_replication_slot({});", quote_literal(name))
}

/// Whether the publisher may count this connection as a synchronous standby.
pub fn commits_wait_for(connection: &mut Connection) -> Result<bool> {
    let row = connection.query_one(
        "SELECT lower(current_setting('synchronous_standby_names')), lower(current_setting('application_name'))",
    )?;
    let (standbys, name) = (row.text(0), row.text(1));
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut words = standbys.split([',', '(', ')', '"', ' ']);
    Ok(words.any(|word| word == "*" || word == name) || !is_plain && standbys.contains(&name))
}
