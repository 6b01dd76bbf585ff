//! What DDL does to the rows that a table already has. The caller has locked other writers out.

use std::sync::Arc;

use pgsub_catalog::{Constraint, ConstraintKind, Index, PartitionBound, Relation};
use pgsub_storage::{Chunk, ScanOptions};
use pgsub_types::{Batch, Datum, Error, NO_TYPMOD, Result, Type, error};

use super::change::Access;
use super::exclusion::Exclusion;
use super::formula::Formula;
use super::layout::{self, Layout, position, tree_id};
use super::stored_row::{HIDDEN_COLUMNS, Provenance};
use super::tree_load::{self, TreeLoad};
use super::{as_sent, foreign_key, router, violation};
use crate::Context;

/// Visits the latest rows of a table itself, with their columns read.
fn for_each_chunk(
    context: &Context,
    table: &Relation,
    visit: &mut dyn FnMut(&Chunk, Batch) -> Result<()>,
) -> Result<()> {
    let Some(tree) = table.tree else { return Ok(()) };
    let columns = layout::stored_columns(table);
    let mut scan = Access::waiting(context).latest().scan(tree_id(tree), ScanOptions::default());
    while let Some(chunk) = scan.next_chunk()? {
        context.interrupt().check()?;
        visit(&chunk, chunk.read(&columns)?)?;
    }
    Ok(())
}

/// Fills the index's tree.
pub fn build_index(context: &Context, table: &Relation, index: &Index) -> Result<()> {
    let layout = Layout::new(context, Arc::new(Relation { indexes: vec![index.clone()], ..table.clone() }))?;
    let Some(index) = layout.indexes.first() else { return Ok(()) };
    let loader = context.engine().store().loader(&[], context.interrupt());
    let mut stream = loader.stream();
    for_each_chunk(context, table, &mut |chunk, mut rows| {
        layout.fill(context, &mut rows, None)?;
        tree_load::push_entries(&mut stream, index, &rows, chunk.keys().iter().map(Datum::bytes))
    })?;
    stream.finish()?;
    let entries = loader.finish()?;
    if index.is_unique
        && let Some(key) = tree_load::find_duplicate(index, &entries)?
    {
        let latest = Access::waiting(context).latest();
        let (_, mut row) = latest.get_many(layout.primary().tree, &mut [&key[..]].into_iter(), &layout.stored)?;
        layout.fill(context, &mut row, None)?;
        return Err(violation::duplicated(context, &layout, index, &row.row(0).collect::<Vec<_>>()));
    }
    let mut storage = context.transaction().storage();
    storage.clear(index.tree);
    storage.install(index.tree, entries)
}

/// Replaces the rows of `old` by `transform` of them, in the trees of `new`, which may be the same ones.
pub fn rewrite(
    context: &Context,
    old: &Relation,
    new: &Relation,
    transform: &mut dyn FnMut(Batch) -> Result<Batch>,
) -> Result<()> {
    if new.tree.is_none() {
        return Ok(());
    }
    let layout = Arc::new(Layout::new(context, Arc::new(new.clone()))?);
    let load = TreeLoad::with_hidden(context, layout.clone(), &[&HIDDEN_COLUMNS[..], &[as_sent::AS_SENT]].concat());
    let mut stream = load.stream();
    for_each_chunk(context, old, &mut |chunk, rows| {
        let mut hidden = chunk.read(&Provenance::columns())?.columns;
        hidden.push(Arc::new(as_sent::rewritten(chunk, &rows, (old, new), transform)?));
        let mut rows = transform(rows)?;
        layout.generate(context, &mut rows, &[], None)?;
        if let Some(position) = layout.required().find(|&position| rows.columns[position].has_nulls()) {
            return Err(violation::contains_nulls(context, new, position));
        }
        layout.fill(context, &mut rows, None)?;
        stream.push(context, &rows, &hidden)
    })?;
    stream.finish()?;
    let loaded = load.finish(context, true, violation::duplicated)?;
    truncate(context, old)?;
    loaded.install(context)
}

/// Empties the table's own trees.
pub fn truncate(context: &Context, table: &Relation) -> Result<()> {
    context.transaction().note_truncation(table.oid);
    let mut storage = context.transaction().storage();
    table.trees().for_each(|tree| storage.clear(tree_id(tree)));
    Ok(())
}

/// Checks the table's own rows against a constraint that no unique index enforces.
pub fn validate(context: &Context, table: &Relation, constraint: &Constraint) -> Result<()> {
    match &constraint.kind {
        ConstraintKind::NotNull { column } => {
            let position = position(table, *column)?;
            let complaint = || violation::contains_nulls(context, table, position);
            require(context, table, &|rows| Ok(!rows.columns[position].has_nulls()), &complaint)
        }
        ConstraintKind::Check(sql) => {
            let check = Formula::over_row(context, table, sql, &Type::BOOL, NO_TYPMOD);
            let holds =
                |rows: &Batch| Ok(check.evaluate(context, rows)?.iter().all(|holds| holds != Datum::Bool(false)));
            require(context, table, &holds, &|| {
                let (name, relation) = (&constraint.name, &table.name);
                let error = error!(
                    CHECK_VIOLATION,
                    "check constraint \"{name}\" of relation \"{relation}\" is violated by some row"
                );
                violation::on_table(context, table, error).with_constraint(name)
            })
        }
        ConstraintKind::Exclusion { .. } => {
            let Some(exclusion) = Exclusion::new(context, &Arc::new(table.clone()), constraint) else { return Ok(()) };
            for_each_chunk(context, table, &mut |_, rows| {
                (0..rows.rows).try_for_each(|row| {
                    match exclusion.conflict(context, &rows.slice(row..row + 1), true)? {
                        Some(keys) => Err(exclusion.violation(context, &keys, true)),
                        None => Ok(()),
                    }
                })
            })
        }
        ConstraintKind::ForeignKey(key) if table.tree.is_some() => {
            foreign_key::validate(context, table, constraint, key)
        }
        _ => Ok(()),
    }
}

/// Checks that the rows of a partition, and of its own partitions, belong in it by the present catalog.
pub fn validate_partition(context: &Context, partition: &Relation) -> Result<()> {
    let catalog = context.transaction().catalog();
    for table in catalog.descendants(partition.oid) {
        let layout = Layout::of(context, table.oid)?;
        require(context, table, &|rows| Ok(router::first_misplaced(context, &layout, rows)?.is_none()), &|| {
            let name = &table.name;
            let error = match partition.partition_bound {
                Some(PartitionBound::Default) => error!(
                    CHECK_VIOLATION,
                    "updated partition constraint for default partition \"{name}\" would be violated by some row"
                ),
                _ => error!(CHECK_VIOLATION, "partition constraint of relation \"{name}\" is violated by some row"),
            };
            violation::on_table(context, table, error)
        })?;
    }
    Ok(())
}

fn require(
    context: &Context,
    table: &Relation,
    holds: &dyn Fn(&Batch) -> Result<bool>,
    complaint: &dyn Fn() -> Error,
) -> Result<()> {
    for_each_chunk(context, table, &mut |_, rows| holds(&rows)?.then_some(()).ok_or_else(complaint))
}
