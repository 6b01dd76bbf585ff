//! The errors for rows that break a constraint, in PostgreSQL's words.

use pgsub_catalog::{ColumnId, KeyPart, KeySource, Privileges, Relation};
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

/// Whether an error may show the user these columns of a row; `None` stands for an expression over any of them.
pub(super) fn may_show(
    context: &Context,
    table: &Relation,
    mut columns: impl Iterator<Item = Option<ColumnId>>,
) -> bool {
    let (catalog, user) = (context.catalog(), context.user());
    let may_read = |id| catalog.column_privileges(user, table, id).contains(Privileges::SELECT);
    !catalog.is_under_policies(user, table)
        && (catalog.relation_privileges(user, table).contains(Privileges::SELECT)
            || columns.all(|id| id.is_some_and(may_read)))
}

/// `(a, b)=(1, 2)`
pub(super) fn key<'a>(context: &Context, parts: impl Iterator<Item = (String, &'a Type, Datum<'a>)>) -> String {
    let (names, values): (Vec<_>, Vec<_>) = parts.map(|(name, ty, datum)| (name, text(context, ty, datum))).unzip();
    format!("({})=({})", names.join(", "), values.join(", "))
}

/// `None` if the user may not see it.
pub(super) fn key_of_parts<'a>(
    context: &Context,
    table: &Relation,
    parts: &'a [KeyPart],
    values: impl Iterator<Item = Datum<'a>>,
) -> Option<String> {
    let name = |part: &KeyPart| match &part.source {
        KeySource::Column(id) => {
            table.column(*id).map_or_else(String::new, |column| quote_identifier(&column.name).into())
        }
        KeySource::Expression(sql) => sql.text.clone(),
    };
    may_show(context, table, parts.iter().map(KeyPart::column))
        .then(|| key(context, parts.iter().zip(values).map(|(part, datum)| (name(part), &part.ty, datum))))
}

fn failing_row(context: &Context, table: &Relation, row: &[Datum<'_>], error: Error) -> Error {
    on_table(context, table, with_failing_row(context, table, row, error))
}

pub(super) fn with_failing_row(context: &Context, table: &Relation, row: &[Datum<'_>], error: Error) -> Error {
    let shown = |(column, datum): (&pgsub_catalog::Column, &Datum<'_>)| match text(context, &column.ty, *datum) {
        _ if column.generated.as_ref().is_some_and(|generated| generated.is_virtual) => "virtual".into(),
        long if long.len() > SHOWN_BYTES_MAX => format!("{}...", &long[..long.floor_char_boundary(SHOWN_BYTES_MAX)]),
        short => short,
    };
    let visible: Vec<_> = table
        .columns
        .iter()
        .zip(row)
        .filter(|(column, _)| may_show(context, table, [Some(column.id)].into_iter()))
        .collect();
    let names = match visible.len() {
        0 => return error,
        count if count == table.columns.len() => String::new(),
        _ => format!("({}) = ", visible.iter().map(|(column, _)| column.name.as_str()).collect::<Vec<_>>().join(", ")),
    };
    let values: Vec<String> = visible.into_iter().map(shown).collect();
    error.with_detail(format!("Failing row contains {names}({}).", values.join(", ")))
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
    let mut error = error!(CHECK_VIOLATION, "no partition of relation \"{}\" found for row", table.name);
    error.detail = key_of_parts(context, table, parts, values.iter().copied())
        .map(|key| format!("Partition key of the failing row contains {}.", key.replacen(")=(", ") = (", 1)));
    on_table(context, table, error)
}

/// The index's name, and its key in a full row.
fn index_and_key<'a>(
    context: &Context,
    layout: &'a Layout,
    index: &KeyLayout,
    row: &[Datum<'_>],
) -> (&'a str, Option<String>) {
    let table = &layout.relation;
    let (name, parts) = table.index(index.index).map_or((&table.name, &[][..]), |index| (&index.name, &index.parts));
    (name, key_of_parts(context, table, parts, index.parts.iter().map(|part| row[part.slot])))
}

pub(super) fn unique(context: &Context, layout: &Layout, index: &KeyLayout, row: &[Datum<'_>]) -> Error {
    let (name, key) = index_and_key(context, layout, index, row);
    let mut error = error!(UNIQUE_VIOLATION, "duplicate key value violates unique constraint \"{name}\"");
    error.detail = key.map(|key| format!("Key {key} already exists."));
    on_table(context, &layout.relation, error).with_constraint(name)
}

pub(super) fn duplicated(context: &Context, layout: &Layout, index: &KeyLayout, row: &[Datum<'_>]) -> Error {
    let (name, key) = index_and_key(context, layout, index, row);
    let mut error = error!(UNIQUE_VIOLATION, "could not create unique index \"{name}\"");
    error.detail = key.map(|key| format!("Key {key} is duplicated."));
    on_table(context, &layout.relation, error).with_constraint(name)
}
