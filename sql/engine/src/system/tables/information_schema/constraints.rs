//! Constraints, and the tables and columns that they use.

use pgsub_catalog::{Constraint, ConstraintKind, Object, Privileges, Relation};
use pgsub_types::Result;

use super::{database_name, owns, privileges, relations_of, view, yes_or_no};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::rows::row;
use crate::system::tables::constraints::constrained_columns;
use crate::system::tables::objects;
use crate::system::{Rows, VirtualTable};

pub const TABLES: &[VirtualTable] = &[
    view(
        "table_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, table_catalog name, \
         table_schema name, table_name name, constraint_type varchar, is_deferrable varchar, \
         initially_deferred varchar, enforced varchar, nulls_distinct varchar",
        of_tables,
    ),
    view(
        "key_column_usage",
        "constraint_catalog name, constraint_schema name, constraint_name name, table_catalog name, \
         table_schema name, table_name name, column_name name, ordinal_position int4, \
         position_in_unique_constraint int4",
        key_columns,
    ),
    view(
        "referential_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, unique_constraint_catalog name, \
         unique_constraint_schema name, unique_constraint_name name, match_option varchar, update_rule varchar, \
         delete_rule varchar",
        foreign_keys,
    ),
    view(
        "constraint_column_usage",
        "table_catalog name, table_schema name, table_name name, column_name name, constraint_catalog name, \
         constraint_schema name, constraint_name name",
        |context, rows| usage(context, rows, true),
    ),
    view(
        "constraint_table_usage",
        "table_catalog name, table_schema name, table_name name, constraint_catalog name, constraint_schema name, \
         constraint_name name",
        |context, rows| usage(context, rows, false),
    ),
    view(
        "check_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, check_clause varchar",
        checks,
    ),
    view(
        "domain_constraints",
        "constraint_catalog name, constraint_schema name, constraint_name name, domain_catalog name, \
         domain_schema name, domain_name name, is_deferrable varchar = NO, initially_deferred varchar = NO",
        |context, rows| {
            for domain in objects(context, rows).into_iter().filter(|object| matches!(object, Object::Type(_))) {
                let (database, schema) = (database_name(context), context.catalog().schema_name(domain.schema()));
                for it in domain.constraints() {
                    row!(rows, [database, schema, &it.name, database, schema, domain.name()]);
                }
            }
            Ok(())
        },
    ),
];

/// The constraints of the tables on which the user holds more than `too_little`.
fn constraints<'c>(
    context: &'c Context,
    rows: &Rows,
    too_little: Privileges,
) -> impl Iterator<Item = (&'c Relation, &'c Constraint)> + use<'c> {
    let tables =
        relations_of(context, rows, "rp").filter(move |it| !privileges(context, it).without(too_little).is_empty());
    tables.flat_map(|table| table.constraints.iter().map(move |constraint| (table, constraint)))
}

fn of_tables(context: &Context, rows: &mut Rows) -> Result<()> {
    for (table, it) in constraints(context, rows, Privileges::SELECT) {
        let (kind, unique_index) = match it.kind {
            ConstraintKind::NotNull { .. } | ConstraintKind::Check(_) => ("CHECK", None),
            ConstraintKind::PrimaryKey { .. } => ("PRIMARY KEY", None),
            ConstraintKind::Unique { index } => ("UNIQUE", table.index(index)),
            ConstraintKind::ForeignKey(_) => ("FOREIGN KEY", None),
            ConstraintKind::Exclusion { .. } => continue,
        };
        let (database, schema) = (database_name(context), context.catalog().schema_name(table.schema));
        row!(
            rows,
            [
                database,
                schema,
                &it.name,
                database,
                schema,
                &table.name,
                kind,
                yes_or_no(it.deferrable),
                yes_or_no(it.initially_deferred),
                yes_or_no(!it.not_enforced),
                unique_index.map(|index| yes_or_no(!index.nulls_not_distinct)),
            ]
        );
    }
    Ok(())
}

fn key_columns(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for (table, it) in constraints(context, rows, Privileges::NONE) {
        let key = match &it.kind {
            ConstraintKind::ForeignKey(key) => Some(key),
            ConstraintKind::PrimaryKey { .. } | ConstraintKind::Unique { .. } => None,
            _ => continue,
        };
        let (database, schema) = (database_name(context), catalog.schema_name(table.schema));
        for (place, id) in constrained_columns(table, it).into_iter().enumerate() {
            let referenced_place = || {
                let parts = &catalog.index(key?.referenced_index)?.1.parts;
                parts
                    .iter()
                    .position(|part| part.column() == key.and_then(|key| key.referenced_columns.get(place).copied()))
            };
            row!(
                rows,
                [
                    database,
                    schema,
                    &it.name,
                    database,
                    schema,
                    &table.name,
                    table.column(id).map(|column| &column.name),
                    place + 1,
                    referenced_place().map(|place| place + 1),
                ]
            );
        }
    }
    Ok(())
}

fn foreign_keys(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, database) = (context.catalog(), database_name(context));
    for (table, it) in constraints(context, rows, Privileges::SELECT) {
        let ConstraintKind::ForeignKey(key) = &it.kind else { continue };
        let referenced = catalog.relation(key.referenced_table);
        let unique =
            referenced.and_then(|table| Some((table.schema, table.constraint_of_index(key.referenced_index)?)));
        row!(
            rows,
            [
                database,
                catalog.schema_name(table.schema),
                &it.name,
                unique.map(|_| database),
                unique.map(|(schema, _)| catalog.schema_name(schema)),
                unique.map(|(_, constraint)| &constraint.name),
                if key.match_full { "FULL" } else { "NONE" },
                key.on_update.keywords(),
                key.on_delete.keywords(),
            ]
        );
    }
    Ok(())
}

/// A foreign key uses the columns that it refers to.
fn usage(context: &Context, rows: &mut Rows, by_column: bool) -> Result<()> {
    let (catalog, database) = (context.catalog(), database_name(context));
    for table in relations_of(context, rows, "rp") {
        for it in &table.constraints {
            let (used, columns) = match &it.kind {
                ConstraintKind::ForeignKey(key) => (key.referenced_table, key.referenced_columns.clone()),
                ConstraintKind::Exclusion { .. } => continue,
                ConstraintKind::NotNull { .. } | ConstraintKind::Check(_) if !by_column => continue,
                _ => (table.oid, constrained_columns(table, it)),
            };
            let Some(used) = catalog.relation(used).filter(|used| owns(context, used.owner)) else { continue };
            let (used_schema, schema) = (catalog.schema_name(used.schema), catalog.schema_name(table.schema));
            if !by_column {
                row!(rows, [database, used_schema, &used.name, database, schema, &it.name]);
                continue;
            }
            for column in columns.iter().filter_map(|id| used.column(*id)) {
                row!(rows, [database, used_schema, &used.name, &column.name, database, schema, &it.name]);
            }
        }
    }
    Ok(())
}

fn checks(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, describer) = (context.catalog(), Describer::new(context, false));
    for object in objects(context, rows).into_iter().filter(|object| owns(context, object.owner())) {
        for it in object.constraints() {
            let clause = || match &it.kind {
                ConstraintKind::NotNull { column } => {
                    let column = catalog.relation(object.oid()).and_then(|table| table.column(*column));
                    Some(format!("{} IS NOT NULL", column.map_or("VALUE", |it| &it.name)))
                }
                _ => describer.check(object, it.check()?),
            };
            if matches!(it.kind, ConstraintKind::NotNull { .. } | ConstraintKind::Check(_)) {
                row!(rows, [database_name(context), catalog.schema_name(object.schema()), &it.name, clause()]);
            }
        }
    }
    Ok(())
}
