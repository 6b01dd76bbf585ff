//! The subscription that `--publisher` asks for.

use std::sync::Arc;

use pgsub_catalog::Edit;
use pgsub_engine::{Engine, Worker};
use pgsub_protocol::Mode;
use pgsub_storage::LockMode;
use pgsub_types::{Interrupt, Oid, Result, error};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;
use crate::mirror::replica_id;
use crate::publisher::{self, Publisher};
use crate::{Replication, record};

const FLAGS_KEY: &[u8] = b"replication/command-line";

/// The flags as they were last given. Only a change in them overrides what has since been done in SQL.
#[derive(Serialize, Deserialize)]
struct Flags {
    subscription: Oid,
    conninfo: String,
    publications: Vec<String>,
}

impl Flags {
    fn are(&self, given: &Definition) -> bool {
        self.conninfo == given.conninfo && self.publications == given.publications
    }
}

impl Replication {
    /// Creates the subscription the first time. With no `publications`, the publisher must have exactly one.
    pub fn ensure_subscription(
        &self,
        engine: &Arc<Engine>,
        database: Oid,
        conninfo: &str,
        publications: &[String],
        interrupt: &Interrupt,
    ) -> Result<()> {
        let name = format!("pgsub_{:08x}", replica_id(engine)?);
        let publications =
            publications.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        let given = Definition { conninfo: conninfo.into(), publications, ..Definition::default() };
        let publisher = Publisher::new(&name, &given, interrupt)?;
        let transaction = Worker::new(engine, database, "logical replication launcher", interrupt.clone())?.begin();
        let before: Option<Flags> =
            engine.store().snapshot().meta(FLAGS_KEY).map(|json| record::decode(&json)).transpose()?;
        let subscription = match before {
            None => {
                let names = if given.publications.is_empty() {
                    only_publication(&publisher)?
                } else {
                    given.publications.clone()
                };
                self.create(&transaction.context()?, &name, conninfo, &names, &[])?
            }
            // Writing nothing lets the server start on a full disk.
            Some(before) if before.are(&given) && transaction.catalog().subscription(before.subscription).is_some() => {
                return Ok(());
            }
            Some(before) => {
                transaction.lock_table(before.subscription, LockMode::Exclusive)?;
                let Some(subscription) = transaction.catalog().subscription(before.subscription).cloned() else {
                    tracing::warn!("--publisher has no effect, because the subscription that it made has been dropped");
                    return Ok(());
                };
                let stored = Definition::of(&subscription)?;
                let mut definition = stored.clone();
                if given.conninfo != before.conninfo {
                    definition.conninfo = given.conninfo.clone();
                }
                if given.publications != before.publications && !given.publications.is_empty() {
                    publisher.check(&mut publisher.connect(Mode::Sql)?)?;
                    definition.publications = given.publications.clone();
                    record::Records(subscription.oid).forget_catalog(&transaction)?;
                }
                if definition != stored {
                    transaction.edit_catalog(Edit::put(definition.stored_in(&subscription)?))?;
                }
                subscription.oid
            }
        };
        let flags = Flags { subscription, conninfo: given.conninfo, publications: given.publications };
        transaction.storage().put_meta(FLAGS_KEY, &record::encode(&flags)?);
        transaction.commit_durably()
    }
}

fn only_publication(publisher: &Publisher) -> Result<Vec<String>> {
    let mut connection = publisher.connect(Mode::Sql)?;
    publisher.check(&mut connection)?;
    let names = publisher::publications(&mut connection)?;
    let hint = match names.len() {
        1 => return Ok(names),
        0 => "Check dbname in the connection string, or run there: CREATE PUBLICATION everything FOR ALL TABLES;",
        _ => "Choose with --publication.",
    };
    let error = error!(UNDEFINED_OBJECT, "no publication was named, and the publisher does not have exactly one");
    Err(error.with_detail(publisher::describe_publications(&names)).with_hint(hint))
}
