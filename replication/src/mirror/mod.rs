//! Builds local catalog objects from the publisher's. The same code creates an object and brings it up to date.

mod code;
mod constraints;
mod disclosure;
mod indexes;
mod partition;
mod publications;
mod sequence;
mod table;
mod types;

use std::collections::BTreeSet;

use pgsub_catalog::{Catalog, Edit, Object, Schema, Subscription};
use pgsub_engine::Transaction;
use pgsub_types::text::NAME_BYTES_MAX;
use pgsub_types::{Oid, Result};

pub use partition::has_plain_key;
pub use sequence::{REPLICA_ID_KEY, replica_id};
pub use table::{Pace, Plan};
pub use types::locale;

use crate::publisher::catalog::RemoteCatalog;
use crate::record::Objects;

pub const ASIDE_PREFIX: &str = "pgsub ";

pub struct Mirrorer<'a> {
    pub transaction: &'a Transaction,
    pub subscription: &'a Subscription,
    pub remote: &'a RemoteCatalog,
    pub objects: Objects,
    /// The foreign keys, among other parts of tables, that come and go with the publisher's.
    pub followed_parts: BTreeSet<Oid>,
}

impl Mirrorer<'_> {
    fn catalog(&self) -> Catalog {
        self.transaction.catalog()
    }

    fn put(&self, object: impl Into<Object>) -> Result<()> {
        self.transaction.edit_catalog(Edit::put(object))
    }

    pub fn note_gap(&mut self, object: String, reason: &str) {
        self.objects.gaps.insert(object, reason.into());
    }

    /// The schema of that name, which is created if it is missing.
    fn schema(&self, name: &str) -> Result<Oid> {
        let (catalog, &Subscription { oid: subscription, database, owner, .. }) = (self.catalog(), self.subscription);
        if let Some(schema) = catalog.schema_named(database, name) {
            return Ok(schema.oid);
        }
        let oid = catalog.new_oid();
        self.put(Schema {
            oid,
            database,
            name: name.into(),
            owner,
            mirrored_by: Some(subscription),
            ..Schema::default()
        })?;
        Ok(oid)
    }
}

/// `wanted`, or if that is taken, `wanted` with the first number that makes it free.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered =
        |suffix: String| format!("{}{suffix}", &wanted[..wanted.floor_char_boundary(NAME_BYTES_MAX - suffix.len())]);
    let suffixes = [String::new()].into_iter().chain((1_u64..).map(|number| number.to_string()));
    suffixes.map(numbered).find(|name| !is_taken(name)).expect("the numbers do not run out")
}

/// The name of an object that has been set aside, which no other can want.
pub fn name_while_aside(oid: Oid) -> String {
    format!("{ASIDE_PREFIX}{oid}")
}
