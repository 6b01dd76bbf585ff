//! The errors for rows that break a constraint, in PostgreSQL's words.

use pgsub_catalog::{KeyPart, KeySource, Relation};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Datum, Error, Type, error, io};

use super::layout::{KeyLayout, Layout};
use crate::Context;

/// Longer values of a failing row are cut.
const SHOWN_BYTES_MAX: usize = 64;

pub(super) fn on_table(context: &Context, table: &Relation, error: Error) -> Error {
    error.with_table(context.catalog().schema_name(table.schema), &table.name)
}

fn text(context: &Context, ty: &Type, datum: Datum<'_>) -> String {
    datum
        .non_null()
        .map_or_else(|| "null".into(), |datum| io::to_text(ty, datum, context).unwrap_or_else(|_| "?".into()))
}

/// `(a, b)=(1, 2)`
pub(super) fn key<'a>(context: &Context, parts: impl Iterator<Item = (String, &'a Type, Datum<'a>)>) -> String {
    let (names, values): (Vec<_>, Vec<_>) = parts.map(|(name, ty, datum)| (name, text(context, ty, datum))).unzip();
    format!("({})=({})", names.join(", "), values.join(", "))
}

fn key_of_parts<'a>(
    context: &Context,
    table: &Relation,
    parts: &'a [KeyPart],
    values: impl Iterator<Item = Datum<'a>>,
) -> String {
    let name = |part: &KeyPart| match &part.source {
        KeySource::Column(id) => {
            table.column(*id).map_or_else(String::new, |column| quote_identifier(&column.name).into())
        }
        KeySource::Expression(sql) => sql.text.clone(),
    };
    key(context, parts.iter().zip(values).map(|(part, datum)| (name(part), &part.ty, datum)))
}

fn failing_row(context: &Context, table: &Relation, row: &[Datum<'_>], error: Error) -> Error {
    let shown = |(column, datum): (&pgsub_catalog::Column, &Datum<'_>)| match text(context, &column.ty, *datum) {
        long if long.len() > SHOWN_BYTES_MAX => format!("{}...", &long[..long.floor_char_boundary(SHOWN_BYTES_MAX)]),
        short => short,
    };
    let values: Vec<String> = table.columns.iter().zip(row).map(shown).collect();
    on_table(context, table, error).with_detail(format!("Failing row contains ({}).", values.join(", ")))
}

pub(super) fn not_null(context: &Context, table: &Relation, position: usize, row: &[Datum<'_>]) -> Error {
    let (column, name) = (&table.columns[position].name, &table.name);
    let error = error!(
        NOT_NULL_VIOLATION,
        "null value in column \"{column}\" of relation \"{name}\" violates not-null constraint"
    );
    failing_row(context, table, row, error).with_column(column)
}

pub(super) fn contains_nulls(context: &Context, table: &Relation, position: usize) -> Error {
    let column = &table.columns[position].name;
    let error = error!(NOT_NULL_VIOLATION, "column \"{column}\" of relation \"{}\" contains null values", table.name);
    on_table(context, table, error).with_column(column)
}

pub(super) fn check(context: &Context, table: &Relation, name: &str, row: &[Datum<'_>]) -> Error {
    let error = error!(CHECK_VIOLATION, "new row for relation \"{}\" violates check constraint \"{name}\"", table.name);
    failing_row(context, table, row, error).with_constraint(name)
}

pub(super) fn partition_bounds(context: &Context, table: &Relation, row: &[Datum<'_>]) -> Error {
    failing_row(
        context,
        table,
        row,
        error!(CHECK_VIOLATION, "new row for relation \"{}\" violates partition constraint", table.name),
    )
}

pub(super) fn no_partition(context: &Context, table: &Relation, values: &[Datum<'_>]) -> Error {
    let parts = table.partition_key.as_ref().map_or(&[][..], |key| &key.parts);
    let key = key_of_parts(context, table, parts, values.iter().copied()).replacen(")=(", ") = (", 1);
    on_table(context, table, error!(CHECK_VIOLATION, "no partition of relation \"{}\" found for row", table.name))
        .with_detail(format!("Partition key of the failing row contains {key}."))
}

/// The index's name, and its key in a full row.
fn index_and_key<'a>(context: &Context, layout: &'a Layout, index: &KeyLayout, row: &[Datum<'_>]) -> (&'a str, String) {
    let table = &layout.relation;
    let (name, parts) = table.index(index.index).map_or((&table.name, &[][..]), |index| (&index.name, &index.parts));
    (name, key_of_parts(context, table, parts, index.parts.iter().map(|part| row[part.slot])))
}

pub(super) fn unique(context: &Context, layout: &Layout, index: &KeyLayout, row: &[Datum<'_>]) -> Error {
    let (name, key) = index_and_key(context, layout, index, row);
    let error = error!(UNIQUE_VIOLATION, "duplicate key value violates unique constraint \"{name}\"");
    on_table(context, &layout.relation, error).with_constraint(name).with_detail(format!("Key {key} already exists."))
}

pub(super) fn duplicated(context: &Context, layout: &Layout, index: &KeyLayout, row: &[Datum<'_>]) -> Error {
    let (name, key) = index_and_key(context, layout, index, row);
    let error = error!(UNIQUE_VIOLATION, "could not create unique index \"{name}\"");
    on_table(context, &layout.relation, error).with_constraint(name).with_detail(format!("Key {key} is duplicated."))
}
