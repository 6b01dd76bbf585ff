//! Users' routines, their parameters, and triggers.

use pgsub_catalog::{ParameterMode, Privileges, Routine, RoutineKind, Trigger, Volatility};
use pgsub_types::{NO_TYPMOD, Oid, Result};

use super::{Described, database_name, owns, privileges, relations_of, view, yes_or_no};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::rows::row;
use crate::system::tables::routines::user_routines;
use crate::system::{Rows, VirtualTable};

pub const TABLES: &[VirtualTable] = &[
    view(
        "routines",
        "specific_catalog name, specific_schema name, specific_name name, routine_catalog name, \
         routine_schema name, routine_name name, routine_type varchar, module_catalog name = null, \
         module_schema name = null, module_name name = null, udt_catalog name = null, udt_schema name = null, \
         udt_name name = null, data_type varchar, character_maximum_length int4 = null, \
         character_octet_length int4 = null, character_set_catalog name = null, character_set_schema name = null, \
         character_set_name name = null, collation_catalog name = null, collation_schema name = null, \
         collation_name name = null, numeric_precision int4 = null, numeric_precision_radix int4 = null, \
         numeric_scale int4 = null, datetime_precision int4 = null, interval_type varchar = null, \
         interval_precision int4 = null, type_udt_catalog name, type_udt_schema name, type_udt_name name, \
         scope_catalog name = null, scope_schema name = null, scope_name name = null, \
         maximum_cardinality int4 = null, dtd_identifier name, routine_body varchar, routine_definition varchar, \
         external_name varchar = null, external_language varchar, parameter_style varchar = GENERAL, \
         is_deterministic varchar, sql_data_access varchar = MODIFIES, is_null_call varchar, \
         sql_path varchar = null, schema_level_routine varchar = YES, max_dynamic_result_sets int4 = 0, \
         is_user_defined_cast varchar = null, is_implicitly_invocable varchar = null, security_type varchar, \
         to_sql_specific_catalog name = null, to_sql_specific_schema name = null, to_sql_specific_name name = null, \
         as_locator varchar = NO, created timestamptz = null, last_altered timestamptz = null, \
         new_savepoint_level varchar = null, is_udt_dependent varchar = NO",
        routines,
    ),
    view(
        "parameters",
        "specific_catalog name, specific_schema name, specific_name name, ordinal_position int4, \
         parameter_mode varchar, is_result varchar = NO, as_locator varchar = NO, parameter_name name, \
         data_type varchar, character_maximum_length int4 = null, character_octet_length int4 = null, \
         character_set_catalog name = null, character_set_schema name = null, character_set_name name = null, \
         collation_catalog name = null, collation_schema name = null, collation_name name = null, \
         numeric_precision int4 = null, numeric_precision_radix int4 = null, numeric_scale int4 = null, \
         datetime_precision int4 = null, interval_type varchar = null, interval_precision int4 = null, \
         udt_catalog name, udt_schema name, udt_name name, scope_catalog name = null, scope_schema name = null, \
         scope_name name = null, maximum_cardinality int4 = null, dtd_identifier name, parameter_default varchar",
        parameters,
    ),
    view(
        "triggers",
        "trigger_catalog name, trigger_schema name, trigger_name name, event_manipulation varchar, \
         event_object_catalog name, event_object_schema name, event_object_table name, action_order int4, \
         action_condition varchar, action_statement varchar, action_orientation varchar, action_timing varchar, \
         action_reference_old_table name, action_reference_new_table name, action_reference_old_row name = null, \
         action_reference_new_row name = null, created timestamptz = null",
        triggers,
    ),
];

fn visible<'c>(context: &'c Context, rows: &Rows) -> impl Iterator<Item = &'c Routine> + use<'c> {
    user_routines(context, rows)
        .filter(|it| owns(context, it.owner) || context.catalog().can_execute(context.user(), it))
}

pub(super) fn specific_name(routine: &Routine) -> String {
    format!("{}_{}", routine.name, routine.oid)
}

fn described(context: &Context, oid: Oid) -> Option<Described<'_>> {
    context.catalog().type_by_oid(oid).map(|ty| Described { context, ty, typmod: NO_TYPMOD })
}

fn routines(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in visible(context, rows) {
        let (database, schema) = (database_name(context), context.catalog().schema_name(it.schema));
        let result = described(context, it.return_type).filter(|_| it.kind != RoutineKind::Procedure);
        row!(
            rows,
            [
                database,
                schema,
                specific_name(it),
                database,
                schema,
                &it.name,
                (!matches!(it.kind, RoutineKind::Aggregate(_))).then(|| it.noun().to_uppercase()),
                result.as_ref().map(Described::data_type),
                result.as_ref().map(|_| database),
                result.as_ref().map(Described::schema),
                result.as_ref().map(|result| result.ty.name()),
                result.as_ref().map(|_| "0"),
                if it.language == "sql" { "SQL" } else { "EXTERNAL" },
                owns(context, it.owner).then_some(if it.standard_body { "" } else { &it.body.text }),
                it.language.to_uppercase(),
                yes_or_no(it.volatility == Volatility::Immutable),
                result.as_ref().map(|_| yes_or_no(it.strict)),
                if it.security_definer { "DEFINER" } else { "INVOKER" },
            ]
        );
    }
    Ok(())
}

fn parameters(context: &Context, rows: &mut Rows) -> Result<()> {
    let (database, describer) = (database_name(context), Describer::new(context, false));
    for routine in visible(context, rows) {
        for (number, it) in (1_usize..).zip(&routine.parameters) {
            let Some(ty) = described(context, it.type_oid) else { continue };
            let default = it.default.as_ref().filter(|_| owns(context, routine.owner));
            row!(
                rows,
                [
                    database,
                    context.catalog().schema_name(routine.schema),
                    specific_name(routine),
                    number,
                    match it.mode {
                        ParameterMode::In | ParameterMode::Variadic => "IN",
                        ParameterMode::Out | ParameterMode::Table => "OUT",
                        ParameterMode::InOut => "INOUT",
                    },
                    Some(&it.name).filter(|name| !name.is_empty()),
                    ty.data_type(),
                    database,
                    ty.schema(),
                    ty.ty.name(),
                    number.to_string(),
                    default.and_then(|sql| describer.assigned(sql, it.type_oid)),
                ]
            );
        }
    }
    Ok(())
}

fn triggers(context: &Context, rows: &mut Rows) -> Result<()> {
    let (database, describer) = (database_name(context), Describer::new(context, false));
    let events = |it: &Trigger| [it.on_insert, it.on_delete, it.on_update];
    for table in
        relations_of(context, rows, "rpv").filter(|it| !privileges(context, it).without(Privileges::SELECT).is_empty())
    {
        let schema = context.catalog().schema_name(table.schema);
        for (place, event) in ["INSERT", "DELETE", "UPDATE"].into_iter().enumerate() {
            let fired = || table.triggers.iter().filter(move |trigger| events(trigger)[place]);
            for it in fired() {
                let alike =
                    || fired().filter(|other| (other.timing, other.for_each_row) == (it.timing, it.for_each_row));
                row!(
                    rows,
                    [
                        database,
                        schema,
                        &it.name,
                        event,
                        database,
                        schema,
                        &table.name,
                        alike().filter(|other| other.name <= it.name).count(),
                        describer.trigger_condition(table, it).filter(|_| owns(context, table.owner)),
                        describer.trigger_action(it),
                        if it.for_each_row { "ROW" } else { "STATEMENT" },
                        it.timing.keywords(),
                        it.old_table.as_ref(),
                        it.new_table.as_ref(),
                    ]
                );
            }
        }
    }
    Ok(())
}
