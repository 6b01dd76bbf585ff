//! When a session's temporary objects go.

use std::sync::Arc;

use pgsub_types::{Oid, Result};

use crate::backend::Backend;
use crate::{Engine, Transaction, ddl};

const SCHEMA_PREFIX: &str = "pg_temp_";

fn schema_of(transaction: &Transaction, backend: &Backend) -> Option<Oid> {
    transaction.catalog().schema_named(backend.database, &backend.temporary_schema_name).map(|schema| schema.oid)
}

/// Carries out the tables' ON COMMIT clauses.
pub(crate) fn before_commit(transaction: &Transaction) -> Result<()> {
    if schema_of(transaction, transaction.backend()).is_none() {
        return Ok(());
    }
    transaction.run_deferred(None)?;
    ddl::end_transaction(&transaction.context()?)
}

/// At the end of a session, whose own worker may have been interrupted for good.
pub(crate) fn drop_left_by(engine: &Arc<Engine>, backend: &Backend) -> Result<()> {
    match engine.catalog().schema_named(backend.database, &backend.temporary_schema_name) {
        Some(schema) => drop_schema(engine, backend.database, &schema.name),
        None => Ok(()),
    }
}

pub(crate) fn schema_name(pid: u32) -> String {
    format!("{SCHEMA_PREFIX}{pid}")
}

/// At the start, after a crash. Gives the highest process id whose schema had to stay, as it may on a full disk.
pub(crate) fn drop_all_left(engine: &Arc<Engine>) -> Option<u32> {
    let catalog = engine.catalog();
    let kept = catalog.schemas().filter(|schema| schema.temporary).filter_map(|schema| {
        let error = drop_schema(engine, schema.database, &schema.name).err()?;
        tracing::warn!("temporary schema {} stays until the next start: {error}", schema.name);
        schema.name.strip_prefix(SCHEMA_PREFIX)?.parse().ok()
    });
    kept.max()
}

fn drop_schema(engine: &Arc<Engine>, database: Oid, name: &str) -> Result<()> {
    let transaction = engine.begin(database)?;
    transaction.context()?.run_sql(&format!("DROP SCHEMA {name} CASCADE"), &[])?;
    transaction.commit().map(drop)
}
