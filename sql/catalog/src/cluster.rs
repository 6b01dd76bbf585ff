//! Databases, roles, schemas, and objects whose details another crate defines.

use pgsub_types::Oid;
use serde::{Deserialize, Serialize};

use crate::access::{DefaultGrants, Grant};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Database {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    /// What [`crate::DEFAULT_COLLATION`] stands for here.
    pub locale: crate::Locale,
    pub is_template: bool,
    pub refuses_connections: bool,
    pub connection_limit: Option<u32>,
    /// `ALTER DATABASE ... SET`.
    pub settings: Vec<(String, String)>,
    pub default_grants: Vec<DefaultGrants>,
    pub extensions: Vec<InstalledExtension>,
    pub acl: Option<Vec<Grant>>,
    pub comment: Option<String>,
}

/// What CREATE EXTENSION has named. Its functions are built in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstalledExtension {
    pub oid: Oid,
    pub name: String,
    pub schema: Oid,
    pub comment: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    pub superuser: bool,
    pub no_inherit: bool,
    pub create_role: bool,
    pub create_database: bool,
    pub login: bool,
    pub replication: bool,
    pub bypass_row_security: bool,
    pub connection_limit: Option<u32>,
    /// `SCRAM-SHA-256$iterations:salt$StoredKey:ServerKey`.
    pub verifier: Option<String>,
    /// When the password expires, as a `timestamptz`.
    pub valid_until: Option<i64>,
    pub member_of: Vec<Membership>,
    /// `ALTER ROLE ... SET`.
    pub settings: Vec<RoleSetting>,
    pub comment: Option<String>,
}

impl std::fmt::Debug for Role {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Role").field("oid", &self.oid).field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Membership {
    pub oid: Oid,
    pub role: Oid,
    pub grantor: Oid,
    pub admin: bool,
    pub inherit: bool,
    pub set: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RoleSetting {
    /// `None` for every database.
    pub database: Option<Oid>,
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    pub oid: Oid,
    /// [`crate::SHARED`] for the system's schemas, which every database sees.
    pub database: Oid,
    pub name: String,
    pub owner: Oid,
    /// A session's `pg_temp_N`.
    pub temporary: bool,
    pub mirrored_by: Option<Oid>,
    pub acl: Option<Vec<Grant>>,
    pub comment: Option<String>,
}

/// A subscription. `replication` defines `details`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subscription {
    pub oid: Oid,
    pub database: Oid,
    pub name: String,
    pub owner: Oid,
    pub details: serde_json::Value,
    pub comment: Option<String>,
}

impl std::fmt::Debug for Subscription {
    // The details hold a password.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Subscription").field("oid", &self.oid).field("name", &self.name).finish_non_exhaustive()
    }
}
