//! The OIDs of built-in objects. Where PostgreSQL fixes one, it is PostgreSQL's.

use pgsub_types::Oid;

/// The database of objects that every database sees.
pub const SHARED: Oid = 0;
pub const FIRST_USER: Oid = 16384;

pub const TEMPLATE1: Oid = 1;
pub const TEMPLATE0: Oid = 4;
pub const POSTGRES_DATABASE: Oid = 5;

pub const PG_CATALOG: Oid = 11;

/// The `public` schema of database `postgres`. OIDs are unique in the cluster, so other databases' differ.
pub const POSTGRES_PUBLIC: Oid = 2200;
pub const INFORMATION_SCHEMA: Oid = 13000;
/// The `pgsub` schema. Like `pg_catalog` it is shared, but a relation in it may belong to one database.
pub const PGSUB_SCHEMA: Oid = 13001;
pub const FIRST_STANDARD_DOMAIN: Oid = 13020;
/// Built-in relations without a fixed OID, and row types, count up from here.
pub const FIRST_UNFIXED: Oid = 13100;

/// The role `postgres`.
pub const SUPERUSER: Oid = 10;
pub const DATABASE_OWNER: Oid = 6171;
pub const READ_ALL_DATA: Oid = 6181;
pub const WRITE_ALL_DATA: Oid = 6182;
pub const MAINTAIN: Oid = 6337;
pub const CREATE_SUBSCRIPTION: Oid = 6304;
pub const MONITOR: Oid = 3373;
pub const READ_ALL_SETTINGS: Oid = 3374;
pub const READ_ALL_STATS: Oid = 3375;
pub const SIGNAL_BACKEND: Oid = 4200;
/// What a publisher's code runs as in place of a superuser. It may use mirrored relations, and what it is granted.
pub const MIRRORED_CODE: Oid = 13002;
