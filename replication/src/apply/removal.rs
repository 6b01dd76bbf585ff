//! Taking all of a subscription's rows out of a table.

use pgsub_catalog::{Relation, Subscription};
use pgsub_engine::Context;
use pgsub_engine::writer::{ApplyWriter, Feed};
use pgsub_storage::{KeyRange, ScanOptions, TreeId};
use pgsub_types::{Oid, Result};

use super::conflict::{Conflict, ConflictKind};
use crate::record::latest;

fn writer(context: &Context, subscription: Oid, table: &Relation) -> Result<ApplyWriter> {
    let columns = table.columns.iter().map(|column| column.id).collect();
    ApplyWriter::open(context, &Feed { table: table.oid, subscription, columns }, &[])
}

/// Makes room for a new copy. Rows inserted here stay, and those edited here are saved.
pub fn remove_replicated_rows(context: &Context, subscription: &Subscription, table: Oid) -> Result<()> {
    let Some(table) = context.catalog().relation(table) else { return Ok(()) };
    writer(context, subscription.oid, table)?.remove_replicated(context, false, &mut |row| {
        Conflict::removal(context, subscription, table, &row, ConflictKind::Copy, None)?.save(context)
    })
}

/// Found by removing them and looking at what is left. The caller has locked the table.
pub fn holds_only_replicated_rows(context: &Context, subscription: Oid, table: Oid) -> Result<bool> {
    let transaction = context.transaction();
    let Some((table, tree)) = context.catalog().relation(table).and_then(|table| Some((table, table.tree?))) else {
        return Ok(true);
    };
    let (savepoint, mut has_edits) = (transaction.savepoint(), false);
    writer(context, subscription, table)?.remove_replicated(context, false, &mut |_| {
        has_edits = true;
        Ok(())
    })?;
    let options = ScanOptions { range: KeyRange::all(), expected_rows: Some(1), ..ScanOptions::default() };
    let is_empty = latest(transaction).scan(TreeId(tree.into()), options).next_chunk()?.is_none();
    transaction.rollback_to(&savepoint);
    Ok(is_empty && !has_edits)
}
