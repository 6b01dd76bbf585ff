//! Starting a session for a client that has proved who it is.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use pgsub_catalog::{Catalog, Database, Privileges, Role};
use pgsub_types::{Interrupt, Result, bail, error};

use super::{Block, Session};
use crate::backend::{Backend, ClientLink};
use crate::settings::Layer;
use crate::worker::Registration;
use crate::{Engine, Settings, Waker, Worker};

/// Of `max_connections`, these are kept for superusers.
const RESERVED_CONNECTIONS: usize = 3;

#[derive(Default)]
pub struct Login {
    pub user: String,
    pub database: String,
    pub settings: Vec<(String, String)>,
    pub address: Option<SocketAddr>,
    pub is_encrypted: bool,
    /// It may also send replication commands.
    pub is_replication: bool,
    pub cancel_key: Vec<u8>,
}

impl Engine {
    pub fn connections(&self) -> usize {
        self.backends().iter().filter(|backend| backend.client.is_some()).count()
    }

    pub fn max_connections(&self) -> usize {
        self.settings().integer("max_connections") as usize
    }

    pub fn connect(self: &Arc<Self>, login: Login, waker: Arc<dyn Waker>) -> Result<Session> {
        let catalog = self.catalog();
        let (role, database) = admit(&catalog, &login)?;
        let settings = Arc::new(self.login_settings(&catalog, role, database, &login)?);
        let link = ClientLink {
            address: login.address,
            is_encrypted: login.is_encrypted,
            cancel_key: login.cancel_key,
            waker,
        };
        let backend = self.register(|pid, others| {
            self.check_limits(role, database, others)?;
            let kind = if login.is_replication { "walsender" } else { "client backend" };
            let backend = Backend::new(self, pid, database.oid, settings, kind, Interrupt::default());
            Ok(Backend { client: Some(link), ..backend })
        })?;
        Ok(Session {
            statements: backend.state.get(),
            portals: backend.state.get(),
            worker: Worker(Arc::new(Registration { engine: self.clone(), backend })),
            block: Block::None,
            open: None,
            unnamed: Default::default(),
            templates: Default::default(),
            text: Arc::default(),
            started_at: None,
            has_alarm: false,
            reported: None,
        })
    }

    fn login_settings(&self, catalog: &Catalog, role: &Role, database: &Database, login: &Login) -> Result<Settings> {
        let mut settings = Settings::clone(&self.settings());
        settings.put(Layer::Login, "session_authorization", Some(&role.name), catalog)?;
        let of_role =
            |database| role.settings.iter().filter(move |it| it.database == database).map(|it| (&it.name, &it.value));
        let stored = database
            .settings
            .iter()
            .map(|(name, value)| (name, value))
            .chain(of_role(None))
            .chain(of_role(Some(database.oid)));
        for (name, value) in stored {
            // Whoever stored it had the right to, but a role can be taken on only while the membership lasts.
            let who = (role.oid, pgsub_catalog::oids::SUPERUSER);
            if let Err(error) = settings.put_as(who, Layer::Login, name, Some(value), catalog) {
                tracing::warn!("a stored setting of role \"{}\" or its database is not used: {error}", role.name);
            }
        }
        for (name, value) in &login.settings {
            settings.put_as((role.oid, role.oid), Layer::Login, name, Some(value), catalog)?;
        }
        Ok(settings)
    }

    fn check_limits(&self, role: &Role, database: &Database, others: &BTreeMap<u32, Arc<Backend>>) -> Result<()> {
        let is_reached = |limit: Option<usize>, counts: &dyn Fn(&Backend) -> bool| {
            let clients = others.values().filter(|other| other.client.is_some() && counts(other));
            limit.is_some_and(|limit| others.len() >= limit && clients.count() >= limit)
        };
        let reserved = if role.superuser { 0 } else { RESERVED_CONNECTIONS };
        let own_limit = |limit: Option<u32>| limit.filter(|_| !role.superuser).map(|limit| limit as usize);
        if is_reached(Some(self.max_connections().saturating_sub(reserved)), &|_| true) {
            bail!(TOO_MANY_CONNECTIONS, "sorry, too many clients already");
        } else if is_reached(own_limit(role.connection_limit), &|other| other.login_user == role.oid) {
            bail!(TOO_MANY_CONNECTIONS, "too many connections for role \"{}\"", role.name);
        } else if is_reached(own_limit(database.connection_limit), &|other| other.database == database.oid) {
            bail!(TOO_MANY_CONNECTIONS, "too many connections for database \"{}\"", database.name);
        }
        Ok(())
    }
}

fn admit<'c>(catalog: &'c Catalog, login: &Login) -> Result<(&'c Role, &'c Database)> {
    let (user, name) = (&login.user, &login.database);
    let Some(role) = catalog.role_named(user).filter(|role| role.login) else {
        bail!(INVALID_AUTHORIZATION_SPECIFICATION, "role \"{user}\" is not permitted to log in");
    };
    if login.is_replication && !role.replication && !role.superuser {
        let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied to start WAL sender");
        return Err(error.with_detail("Only roles with the REPLICATION attribute may start a WAL sender process."));
    }
    let Some(database) = catalog.database_named(name) else {
        bail!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist");
    };
    if database.refuses_connections {
        bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "database \"{name}\" is not currently accepting connections");
    }
    if !catalog.database_privileges(role.oid, database).contains(Privileges::CONNECT) {
        let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied for database \"{name}\"");
        return Err(error.with_detail("User does not have CONNECT privilege."));
    }
    Ok((role, database))
}
