//! Schemas, tables, columns, views, sequences and domains.

use pgsub_catalog::collation::DEFAULT_COLLATION;
use pgsub_catalog::{Column, Object, Privileges, Relation, RelationKind, TriggerTiming, Use};
use pgsub_types::{NO_TYPMOD, Result, Type};

use super::{Described, database_name, owns, privileges, relations_of, view, yes_or_no};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::rows::row;
use crate::system::tables::objects;
use crate::system::tables::relations::kind;
use crate::system::values::role_name;
use crate::system::{Rows, VirtualTable};

pub const TABLES: &[VirtualTable] = &[
    view("information_schema_catalog_name", "catalog_name name", |context, rows| {
        row!(rows, [database_name(context)]);
        Ok(())
    }),
    view(
        "schemata",
        "catalog_name name, schema_name name, schema_owner name, default_character_set_catalog name = null, \
         default_character_set_schema name = null, default_character_set_name name = null, sql_path varchar = null",
        schemas,
    ),
    view(
        "tables",
        "table_catalog name, table_schema name, table_name name, table_type varchar, \
         self_referencing_column_name name = null, reference_generation varchar = null, \
         user_defined_type_catalog name = null, user_defined_type_schema name = null, \
         user_defined_type_name name = null, is_insertable_into varchar, is_typed varchar = NO, \
         commit_action varchar = null",
        tables,
    ),
    view(
        "columns",
        "table_catalog name, table_schema name, table_name name, column_name name, ordinal_position int4, \
         column_default varchar, is_nullable varchar, data_type varchar, character_maximum_length int4, \
         character_octet_length int4, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, \
         datetime_precision int4, interval_type varchar, interval_precision int4 = null, \
         character_set_catalog name = null, character_set_schema name = null, character_set_name name = null, \
         collation_catalog name, collation_schema name, collation_name name, domain_catalog name, \
         domain_schema name, domain_name name, udt_catalog name, udt_schema name, udt_name name, \
         scope_catalog name = null, scope_schema name = null, scope_name name = null, \
         maximum_cardinality int4 = null, dtd_identifier name, is_self_referencing varchar = NO, \
         is_identity varchar, identity_generation varchar, identity_start varchar, identity_increment varchar, \
         identity_maximum varchar, identity_minimum varchar, identity_cycle varchar, is_generated varchar, \
         generation_expression varchar, is_updatable varchar",
        columns,
    ),
    view(
        "column_column_usage",
        "table_catalog name, table_schema name, table_name name, column_name name, dependent_column name",
        generation_inputs,
    ),
    view(
        "element_types",
        "object_catalog name, object_schema name, object_name name, object_type varchar = TABLE, \
         collection_type_identifier name, data_type varchar, character_maximum_length int4 = null, \
         character_octet_length int4 = null, character_set_catalog name = null, character_set_schema name = null, \
         character_set_name name = null, collation_catalog name = null, collation_schema name = null, \
         collation_name name = null, numeric_precision int4 = null, numeric_precision_radix int4 = null, \
         numeric_scale int4 = null, datetime_precision int4 = null, interval_type varchar = null, \
         interval_precision int4 = null, udt_catalog name, udt_schema name, udt_name name, \
         scope_catalog name = null, scope_schema name = null, scope_name name = null, \
         maximum_cardinality int4 = null, dtd_identifier name",
        element_types,
    ),
    view(
        "views",
        "table_catalog name, table_schema name, table_name name, view_definition varchar, check_option varchar, \
         is_updatable varchar, is_insertable_into varchar, is_trigger_updatable varchar, \
         is_trigger_deletable varchar, is_trigger_insertable_into varchar",
        views,
    ),
    view(
        "view_table_usage",
        "view_catalog name, view_schema name, view_name name, table_catalog name, table_schema name, table_name name",
        |context, rows| view_usage(context, rows, false),
    ),
    view(
        "view_column_usage",
        "view_catalog name, view_schema name, view_name name, table_catalog name, table_schema name, \
         table_name name, column_name name",
        |context, rows| view_usage(context, rows, true),
    ),
    view(
        "sequences",
        "sequence_catalog name, sequence_schema name, sequence_name name, data_type varchar, \
         numeric_precision int4, numeric_precision_radix int4 = 2, numeric_scale int4 = 0, start_value varchar, \
         minimum_value varchar, maximum_value varchar, increment varchar, cycle_option varchar",
        sequences,
    ),
    view(
        "domains",
        "domain_catalog name, domain_schema name, domain_name name, data_type varchar, \
         character_maximum_length int4, character_octet_length int4, character_set_catalog name = null, \
         character_set_schema name = null, character_set_name name = null, collation_catalog name, \
         collation_schema name, collation_name name, numeric_precision int4, numeric_precision_radix int4, \
         numeric_scale int4, datetime_precision int4, interval_type varchar, interval_precision int4 = null, \
         domain_default varchar, udt_catalog name, udt_schema name, udt_name name, scope_catalog name = null, \
         scope_schema name = null, scope_name name = null, maximum_cardinality int4 = null, dtd_identifier name = 1",
        domains,
    ),
    view(
        "foreign_tables",
        "foreign_table_catalog name, foreign_table_schema name, foreign_table_name name, \
         foreign_server_catalog name, foreign_server_name name",
        |_, _| Ok(()),
    ),
    view(
        "collations",
        "collation_catalog name, collation_schema name, collation_name name, pad_attribute varchar = NO PAD",
        |context, rows| {
            for it in objects(context, rows).into_iter().filter(|object| matches!(object, Object::Collation(_))) {
                row!(rows, [database_name(context), context.catalog().schema_name(it.schema()), it.name()]);
            }
            Ok(())
        },
    ),
    view(
        "character_sets",
        "character_set_catalog name = null, character_set_schema name = null, character_set_name name = UTF8, \
         character_repertoire name = UCS, form_of_use name = UTF8, default_collate_catalog name, \
         default_collate_schema name = null, default_collate_name name = null",
        |context, rows| {
            row!(rows, [database_name(context)]);
            Ok(())
        },
    ),
];

fn schemas(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for object in objects(context, rows) {
        if let Object::Schema(it) = object
            && (owns(context, it.owner)
                || !catalog.schema_privileges(context.user(), context.database(), it).is_empty())
        {
            row!(rows, [database_name(context), &it.name, role_name(catalog, it.owner)]);
        }
    }
    Ok(())
}

fn visible<'c>(context: &'c Context, rows: &Rows, kinds: &'static str) -> impl Iterator<Item = &'c Relation> + use<'c> {
    relations_of(context, rows, kinds).filter(|relation| !privileges(context, relation).is_empty())
}

/// For a view, whether the column, or any, can be written through it.
fn is_updatable(context: &Context, relation: &Relation, column: Option<&Column>, commands: &[Privileges]) -> bool {
    if relation.kind != RelationKind::View {
        return kind(relation) != 'v';
    }
    commands.iter().all(|command| context.binder().allows(relation, *command, column.map(|column| column.id), false))
}

fn generation_inputs(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in visible(context, rows, "rp").filter(|table| owns(context, table.owner)) {
        for (column, generated) in table.columns.iter().filter_map(|it| Some((it, it.generated.as_ref()?))) {
            for input in table.columns.iter().filter(|input| generated.expression.uses_column(table.oid, input.id)) {
                let schema = context.catalog().schema_name(table.schema);
                row!(rows, [database_name(context), schema, &table.name, &input.name, &column.name]);
            }
        }
    }
    Ok(())
}

fn tables(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in visible(context, rows, "rpv") {
        row!(
            rows,
            [
                database_name(context),
                context.catalog().schema_name(it.schema),
                &it.name,
                match kind(it) {
                    _ if it.is_temporary() => "LOCAL TEMPORARY",
                    'v' => "VIEW",
                    _ => "BASE TABLE",
                },
                yes_or_no(is_updatable(context, it, None, &[Privileges::INSERT])),
            ]
        );
    }
    Ok(())
}

fn columns(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, database, describer) = (context.catalog(), database_name(context), Describer::new(context, false));
    for table in visible(context, rows, "rpv") {
        if rows.wanted("table_name").is_some_and(|names| {
            names.iter().all(|name| name.datum().non_null().is_none_or(|name| name.text() != table.name))
        }) {
            continue;
        }
        let is_owner = owns(context, table.owner);
        let held = |column: &Column| catalog.column_privileges(context.user(), table, column.id);
        for it in table.columns.iter().filter(|it| is_owner || !held(it).within(Privileges::ALL_ON_COLUMN).is_empty()) {
            let (ty, domain) = (Described::new(context, &it.ty, it.typmod), catalog.domain(it.ty.oid()));
            let collation = || catalog.collation(it.collation).filter(|_| it.collation != DEFAULT_COLLATION);
            let identity = || catalog.relation(it.identity?.sequence)?.sequence.as_ref();
            row!(
                rows,
                [
                    database,
                    catalog.schema_name(table.schema),
                    &table.name,
                    &it.name,
                    it.id,
                    it.default.as_ref().and_then(|_| describer.default(table, it.id)),
                    yes_or_no(!it.not_null && domain.is_none_or(|domain| !domain.not_null())),
                    ty.data_type(),
                    ty.length(),
                    ty.octet_length(),
                    ty.precision(),
                    ty.radix(),
                    ty.scale(),
                    ty.datetime_precision(),
                    ty.interval_type(),
                    collation().map(|_| database),
                    collation().map(|collation| catalog.schema_name(collation.schema)),
                    collation().map(|collation| &collation.name),
                    domain.map(|_| database),
                    domain.map(|_| catalog.schema_name(context.names().type_schema(&it.ty))),
                    domain.map(|_| it.ty.name()),
                    database,
                    ty.schema(),
                    ty.ty.name(),
                    it.id.to_string(),
                    yes_or_no(it.identity.is_some()),
                    it.identity.map(|identity| if identity.always { "ALWAYS" } else { "BY DEFAULT" }),
                    identity().map(|sequence| sequence.start.to_string()),
                    identity().map(|sequence| sequence.increment.to_string()),
                    identity().map(|sequence| sequence.max.to_string()),
                    identity().map(|sequence| sequence.min.to_string()),
                    yes_or_no(identity().is_some_and(|sequence| sequence.cycle)),
                    if it.generated.is_some() { "ALWAYS" } else { "NEVER" },
                    it.generated.as_ref().and_then(|_| describer.default(table, it.id)),
                    yes_or_no(is_updatable(context, table, Some(it), &[Privileges::UPDATE, Privileges::DELETE])),
                ]
            );
        }
    }
    Ok(())
}

fn element_types(context: &Context, rows: &mut Rows) -> Result<()> {
    let database = database_name(context);
    for table in visible(context, rows, "rpv") {
        for column in table.columns.iter().filter(|column| !column.ty.is_domain()) {
            let Some(element) = column.ty.element() else { continue };
            let ty = Described { context, ty: element.clone(), typmod: NO_TYPMOD };
            row!(
                rows,
                [
                    database,
                    context.catalog().schema_name(table.schema),
                    &table.name,
                    column.id.to_string(),
                    ty.data_type(),
                    database,
                    ty.schema(),
                    element.name(),
                    format!("a{}", column.id),
                ]
            );
        }
    }
    Ok(())
}

fn views(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in visible(context, rows, "v") {
        let instead = || it.triggers.iter().filter(|trigger| trigger.timing == TriggerTiming::InsteadOf);
        row!(
            rows,
            [
                database_name(context),
                context.catalog().schema_name(it.schema),
                &it.name,
                Describer::new(context, false).view(it, 0).filter(|_| owns(context, it.owner)),
                it.option("check_option").unwrap_or("none").to_uppercase(),
                yes_or_no(is_updatable(context, it, None, &[Privileges::UPDATE, Privileges::DELETE])),
                yes_or_no(is_updatable(context, it, None, &[Privileges::INSERT])),
                yes_or_no(instead().any(|trigger| trigger.on_update)),
                yes_or_no(instead().any(|trigger| trigger.on_delete)),
                yes_or_no(instead().any(|trigger| trigger.on_insert)),
            ]
        );
    }
    Ok(())
}

fn view_usage(context: &Context, rows: &mut Rows, by_column: bool) -> Result<()> {
    let (catalog, database) = (context.catalog(), database_name(context));
    for view in relations_of(context, rows, "v") {
        for used in view.query.iter().flat_map(|query| &query.uses) {
            let is_listed =
                |table: &&std::sync::Arc<Relation>| "rpv".contains(kind(table)) && owns(context, table.owner);
            let Some(table) = catalog.relation(used.object()).filter(is_listed) else { continue };
            let column = match *used {
                Use::Column(_, id) if by_column => table.column(id).map(|column| column.name.as_str()),
                Use::Object(_) if !by_column => None,
                _ => continue,
            };
            let names = [view, table].map(|it| [database, catalog.schema_name(it.schema), &it.name]);
            rows.push(&names.into_iter().flatten().chain(column).map(Into::into).collect::<Vec<_>>());
        }
    }
    Ok(())
}

fn sequences(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for relation in visible(context, rows, "S") {
        let Some(it) = relation.sequence.as_ref().filter(|_| !super::is_identity(context, relation)) else { continue };
        let ty = Type::builtin(it.type_oid).unwrap_or(Type::INT8);
        row!(
            rows,
            [
                database_name(context),
                catalog.schema_name(relation.schema),
                &relation.name,
                ty.to_string(),
                ty.length() * 8,
                it.start.to_string(),
                it.min.to_string(),
                it.max.to_string(),
                it.increment.to_string(),
                yes_or_no(it.cycle),
            ]
        );
    }
    Ok(())
}

fn domains(context: &Context, rows: &mut Rows) -> Result<()> {
    let (catalog, database) = (context.catalog(), database_name(context));
    for it in objects(context, rows) {
        let Some((domain, ty)) = catalog.domain(it.oid()).zip(catalog.type_by_oid(it.oid())) else { continue };
        let ty = Described::new(context, &ty, NO_TYPMOD);
        let collation = catalog.collation(domain.collation).filter(|_| domain.collation != DEFAULT_COLLATION);
        row!(
            rows,
            [
                database,
                catalog.schema_name(it.schema()),
                it.name(),
                ty.data_type(),
                ty.length(),
                ty.octet_length(),
                collation.map(|_| database),
                collation.map(|collation| catalog.schema_name(collation.schema)),
                collation.map(|collation| &collation.name),
                ty.precision(),
                ty.radix(),
                ty.scale(),
                ty.datetime_precision(),
                ty.interval_type(),
                Describer::new(context, false).domain_default(it.oid()),
                database,
                ty.schema(),
                ty.ty.name(),
            ]
        );
    }
    Ok(())
}
