//! What applications most use of the extensions that come with PostgreSQL.

mod citext;
mod pgcrypto;
mod uuid_ossp;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    citext::register(r);
    pgcrypto::register(r);
    uuid_ossp::register(r);
}
