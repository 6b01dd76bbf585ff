//! When copying a table again would lose rows or double them.

use pgsub_catalog::{RowKey, Subscription};
use pgsub_engine::Transaction;
use pgsub_engine::writer::Provenance;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Oid, Result, error};

use crate::record::{Source, TableRecord, latest};
use crate::stored;

/// Fails if a new copy of `source`, unasked for, would lose rows that were kept on purpose, or double some.
pub fn may_copy_again(
    transaction: &Transaction,
    subscription: &Subscription,
    record: &TableRecord,
    source: &Source,
    reason: &str,
) -> Result<()> {
    let (harm, first_step) = if source.published.as_ref().is_some_and(|published| !published.deletes) {
        (
            "Deletes are not published, so a new copy would lose the rows that only this server has kept.",
            "Save those rows",
        )
    } else if record.copied_at.is_none() && holds_loaded_rows_without_key(transaction, record.local)? {
        (
            "It has no key and was subscribed to without a copy, so a copy could double the rows that were loaded here.",
            "Delete the rows that the publisher has too",
        )
    } else {
        return Ok(());
    };
    let (table, subscription) = (source.display_name(), quote_identifier(&subscription.name));
    Err(error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "table \"{table}\" must be copied again, because {reason}")
        .with_detail(harm)
        .with_hint(format!("{first_step}, then run ALTER SUBSCRIPTION {subscription} RESYNC TABLE {table}.")))
}

/// Rows that no present subscription brought stay through a copy, and without a key nothing matches them with its rows.
pub fn holds_loaded_rows_without_key(transaction: &Transaction, table: Oid) -> Result<bool> {
    let (catalog, view, mut is_found) = (transaction.catalog(), latest(transaction), false);
    let keyless = catalog.partition_tree(table).into_iter().filter(|table| {
        table.tree.is_some() && table.row_key == RowKey::RowNumber && !table.indexes.iter().any(|index| index.unique)
    });
    let is_loaded = |row: Provenance| row.source.is_none_or(|source| catalog.subscription(source).is_none());
    for table in keyless {
        for part in stored::parts(&view, &catalog, table, &[])? {
            part.read(transaction.worker().interrupt(), is_loaded, |_| {
                is_found = true;
                Ok(())
            })?;
        }
    }
    Ok(is_found)
}
