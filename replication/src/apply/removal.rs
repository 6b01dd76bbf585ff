//! Taking all of a subscription's rows out of a table.

use pgsub_catalog::{Relation, Subscription};
use pgsub_engine::Context;
use pgsub_engine::writer::{ApplyWriter, Feed, Provenance, Removal};
use pgsub_storage::{KeyRange, ScanOptions, TreeId};
use pgsub_types::{Batch, Oid, Result};

use super::conflict::{Conflict, ConflictKind, Resolution, row_json};
use crate::record::latest;
use crate::stored;

fn writer(context: &Context, subscription: Oid, table: &Relation) -> Result<ApplyWriter> {
    let columns = table.columns.iter().map(|column| column.id).collect();
    ApplyWriter::open(context, &Feed { table: table.oid, subscription, columns }, &[])
}

/// Makes room for a new copy. The rows that go are saved if they were written here.
pub fn remove_rows(context: &Context, subscription: &Subscription, table: Oid, removal: Removal) -> Result<()> {
    let Some(table) = context.catalog().relation(table) else { return Ok(()) };
    let context = &context.as_user(table.owner);
    writer(context, subscription.oid, table)?.remove_replicated(context, removal, &mut |row| {
        Conflict::removal(context, subscription, table, &row, ConflictKind::Copy, None)?.save(context)
    })
}

/// Saves the rows written here that have a value in a column which `old` has and `new` has not.
pub fn save_dropped_values(
    context: &Context,
    subscription: &Subscription,
    old: &Relation,
    new: &Relation,
) -> Result<()> {
    let columns: Vec<_> = old.columns.iter().collect();
    let dropped: Vec<_> = (0..columns.len()).filter(|&position| new.column(columns[position].id).is_none()).collect();
    if dropped.is_empty() || old.tree.is_none() {
        return Ok(());
    }
    let mut save = |rows: &Batch| {
        for row in (0..rows.rows).filter(|&row| dropped.iter().any(|&position| !rows.columns[position].is_null(row))) {
            let local_row = Some(row_json(context, columns.iter().copied().zip(rows.row(row)))?);
            let conflict =
                Conflict::new(context, subscription, new, ConflictKind::DropColumn, Resolution::Applied, None);
            Conflict { local_row, ..conflict }.save(context)?;
        }
        Ok(())
    };
    let parts = stored::parts(context.snapshot(), context.catalog(), old, &columns)?;
    parts.iter().try_for_each(|part| part.read(context.interrupt(), Provenance::is_local, &mut save))
}

/// Found by removing them and looking at what is left. The caller has locked the table.
pub fn holds_only_replicated_rows(context: &Context, subscription: Oid, table: Oid) -> Result<bool> {
    let transaction = context.transaction();
    let Some((table, tree)) = context.catalog().relation(table).and_then(|table| Some((table, table.tree?))) else {
        return Ok(true);
    };
    let (savepoint, mut has_edits) = (transaction.savepoint(), false);
    writer(context, subscription, table)?.remove_replicated(context, Removal::OnlyReplicated, &mut |_| {
        has_edits = true;
        Ok(())
    })?;
    let options = ScanOptions { range: KeyRange::all(), expected_rows: Some(1), ..ScanOptions::default() };
    let is_empty = latest(transaction).scan(TreeId(tree.into()), options).next_chunk()?.is_none();
    transaction.rollback_to(&savepoint);
    Ok(is_empty && !has_edits)
}
