//! What applications most use of the extensions that come with PostgreSQL.

mod citext;
mod fuzzy_match;
mod hstore;
mod pgcrypto;
mod trigram;
mod unaccent;
mod uuid_ossp;

pub(crate) use unaccent::unaccented;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    citext::register(r);
    fuzzy_match::register(r);
    hstore::register(r);
    trigram::register(r);
    unaccent::register(r);
    pgcrypto::register(r);
    uuid_ossp::register(r);
}
