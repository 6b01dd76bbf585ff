//! What uses which routine, sequence, table, column, domain or type.

use pgsub_catalog::{Object, Relation, RelationKind, Routine, Sql, Use};
use pgsub_types::{Result, Type, Value};

use super::routines::specific_name;
use super::{Described, database_name, owns, relations_of, view};
use crate::Context;
use crate::system::tables::routines::user_routines;
use crate::system::tables::{objects, relations::kind};
use crate::system::{Rows, VirtualTable};

macro_rules! of_routine {
    ($rest:literal) => {
        concat!(
            "specific_catalog name, specific_schema name, specific_name name, routine_catalog name, ",
            "routine_schema name, routine_name name",
            $rest
        )
    };
}

pub const TABLES: &[VirtualTable] = &[
    view("routine_routine_usage", of_routine!(""), |context, rows| {
        for user in user_routines(context, rows) {
            for used in routines_in(context, sql_of(user)) {
                push(rows, [specific(context, user), specific(context, used)], None);
            }
        }
        Ok(())
    }),
    view(
        "routine_sequence_usage",
        of_routine!(", sequence_catalog name, sequence_schema name, sequence_name name"),
        |context, rows| relation_usage(context, rows, "S", false),
    ),
    view(
        "routine_table_usage",
        of_routine!(", table_catalog name, table_schema name, table_name name"),
        |context, rows| relation_usage(context, rows, "rvp", false),
    ),
    view(
        "routine_column_usage",
        of_routine!(", table_catalog name, table_schema name, table_name name, column_name name"),
        |context, rows| relation_usage(context, rows, "rvp", true),
    ),
    view(
        "view_routine_usage",
        "table_catalog name, table_schema name, table_name name, specific_catalog name, specific_schema name, \
         specific_name name",
        |context, rows| {
            for view in relations_of(context, rows, "v") {
                for used in routines_in(context, &view.query) {
                    push(rows, [of_relation(context, view), specific(context, used)], None);
                }
            }
            Ok(())
        },
    ),
    view(
        "check_constraint_routine_usage",
        "constraint_catalog name, constraint_schema name, constraint_name name, specific_catalog name, \
         specific_schema name, specific_name name",
        |context, rows| {
            for owner in objects(context, rows) {
                for it in owner.constraints() {
                    for used in routines_in(context, it.check()) {
                        push(rows, [named(context, owner.schema(), &it.name), specific(context, used)], None);
                    }
                }
            }
            Ok(())
        },
    ),
    view(
        "column_domain_usage",
        "domain_catalog name, domain_schema name, domain_name name, table_catalog name, table_schema name, \
         table_name name, column_name name",
        |context, rows| {
            for table in relations_of(context, rows, "rvp") {
                for column in table.columns.iter().filter(|column| column.ty.is_domain()) {
                    if context.catalog().user_type(column.ty.oid()).is_some_and(|it| owns(context, it.owner)) {
                        push(rows, [of_type(context, &column.ty), of_relation(context, table)], Some(&column.name));
                    }
                }
            }
            Ok(())
        },
    ),
    view(
        "column_udt_usage",
        "udt_catalog name, udt_schema name, udt_name name, table_catalog name, table_schema name, table_name name, \
         column_name name",
        |context, rows| {
            for table in relations_of(context, rows, "rvp") {
                for column in &table.columns {
                    if let Some(ty) = owned_base(context, &column.ty) {
                        push(rows, [ty, of_relation(context, table)], Some(&column.name));
                    }
                }
            }
            Ok(())
        },
    ),
    view(
        "domain_udt_usage",
        "udt_catalog name, udt_schema name, udt_name name, domain_catalog name, domain_schema name, domain_name name",
        |context, rows| {
            let types = objects(context, rows).into_iter().filter_map(|it| context.catalog().type_by_oid(it.oid()));
            for domain in types.filter(Type::is_domain) {
                if let Some(ty) = owned_base(context, &domain) {
                    push(rows, [ty, of_type(context, &domain)], None);
                }
            }
            Ok(())
        },
    ),
    view(
        "triggered_update_columns",
        "trigger_catalog name, trigger_schema name, trigger_name name, event_object_catalog name, \
         event_object_schema name, event_object_table name, event_object_column name",
        |context, rows| {
            let may_change =
                |it: &&Relation| !super::privileges(context, it).without(pgsub_catalog::Privileges::SELECT).is_empty();
            for table in relations_of(context, rows, "rvp").filter(may_change) {
                for it in &table.triggers {
                    for column in it.update_columns.iter().filter_map(|id| table.column(*id)) {
                        push(
                            rows,
                            [named(context, table.schema, &it.name), of_relation(context, table)],
                            Some(&column.name),
                        );
                    }
                }
            }
            Ok(())
        },
    ),
    view(
        "user_defined_types",
        "user_defined_type_catalog name, user_defined_type_schema name, user_defined_type_name name, \
         user_defined_type_category varchar = STRUCTURED, is_instantiable varchar = YES, is_final varchar = null",
        |context, rows| {
            for it in objects(context, rows) {
                if matches!(it, Object::Relation(it) if it.kind == RelationKind::Composite) {
                    push(rows, [named(context, it.schema(), it.name())], None);
                }
            }
            Ok(())
        },
    ),
];

/// A database, a schema and a name.
type Name = [Value; 3];

fn push<const N: usize>(rows: &mut Rows, names: [Name; N], column: Option<&str>) {
    rows.push(&names.into_iter().flatten().chain(column.map(Value::from)).collect::<Vec<_>>());
}

fn named(context: &Context, schema: pgsub_types::Oid, name: &str) -> Name {
    [database_name(context), context.catalog().schema_name(schema), name].map(Value::from)
}

fn specific(context: &Context, routine: &Routine) -> Name {
    named(context, routine.schema, &specific_name(routine))
}

fn of_relation(context: &Context, relation: &Relation) -> Name {
    named(context, relation.schema, &relation.name)
}

fn of_type(context: &Context, ty: &Type) -> Name {
    named(context, context.names().type_schema(ty), ty.name())
}

/// The type, or the one under a domain, if it is the user's.
fn owned_base(context: &Context, ty: &Type) -> Option<Name> {
    let ty = Described::new(context, ty, pgsub_types::NO_TYPMOD).ty;
    let owner = context.catalog().container(ty.oid()).map_or(pgsub_catalog::oids::SUPERUSER, Object::owner);
    owns(context, owner).then(|| of_type(context, &ty))
}

fn sql_of(routine: &Routine) -> impl Iterator<Item = &Sql> {
    routine.parameters.iter().filter_map(|it| it.default.as_ref()).chain([&routine.body])
}

fn uses_in<'s>(sql: impl IntoIterator<Item = &'s Sql>) -> std::collections::BTreeSet<Use> {
    sql.into_iter().flat_map(|sql| &sql.uses).copied().collect()
}

fn routines_in<'c, 's>(context: &'c Context, sql: impl IntoIterator<Item = &'s Sql>) -> Vec<&'c Routine> {
    let used = uses_in(sql).into_iter().filter_map(|used| context.catalog().routine(used.object()));
    used.map(|it| &**it).filter(|it| owns(context, it.owner)).collect()
}

fn relation_usage(context: &Context, rows: &mut Rows, kinds: &str, by_column: bool) -> Result<()> {
    for user in user_routines(context, rows) {
        for used in uses_in(sql_of(user)) {
            let relation = context.catalog().relation(used.object());
            let Some(it) = relation.filter(|it| kinds.contains(kind(it)) && owns(context, it.owner)) else { continue };
            let column = if let Use::Column(_, id) = used { it.column(id).map(|it| it.name.as_str()) } else { None };
            if column.is_some() == by_column {
                push(
                    rows,
                    [specific(context, user), named(context, user.schema, &user.name), of_relation(context, it)],
                    column,
                );
            }
        }
    }
    Ok(())
}
