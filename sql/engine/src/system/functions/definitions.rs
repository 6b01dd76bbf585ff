//! `format_type`, `pg_get_expr` and the `pg_get_*def` functions.

use pgsub_catalog::RoutineKind;
use pgsub_functions::Registry;
use pgsub_types::{Datum, Value, bail, oid as type_oid};

use super::{describing, oid};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::object_names;
use crate::system::tables::routines;
use crate::system::values::Node;

/// Any argument past the first that is `true` asks for the pretty layout.
fn describer<'c>(context: &'c Context, args: &[Datum]) -> Describer<'c> {
    Describer::new(context, args[1..].contains(&Datum::Bool(true)))
}

pub(super) fn register(r: &mut Registry) {
    r.scalar("format_type(oid, int4) -> text", |call, args| {
        let (context, modifier) = (call.state::<Context>()?, args[1].non_null().map(|it| it.int() as i32));
        Ok(Value::from(args[0].non_null().map(|ty| match context.catalog().type_by_oid(oid(ty)) {
            Some(ty) if !context.is_in_other_database(ty.oid()) => context.names().of_type(&ty, modifier),
            None if oid(ty) == 0 => "-".into(),
            _ => "???".into(),
        })))
    })
    .session()
    .lax();
    for pretty in ["", ", bool"] {
        describing(r, &format!("pg_get_expr(pg_node_tree, oid{pretty}) -> text"), |context, args| {
            let (describer, text) = (describer(context, args), args[0].text());
            match Node::parse(text) {
                Some((_, object, _)) if context.is_in_other_database(object) => None,
                Some((node, object, column)) => describer.node(node, object, column),
                None => {
                    Some(describer.condition(context.catalog().relation(oid(args[1]))?, &pgsub_catalog::Sql::new(text)))
                }
            }
        });
        describing(r, &format!("pg_get_constraintdef(oid{pretty}) -> text"), |context, args| {
            let (owner, constraint) = context.catalog().constraint(oid(args[0]))?;
            describer(context, args).constraint(owner, constraint)
        });
        describing(r, &format!("pg_get_triggerdef(oid{pretty}) -> text"), |context, args| {
            let table = context.catalog().relation_containing(oid(args[0]))?;
            describer(context, args).trigger(table, table.triggers.iter().find(|it| it.oid == oid(args[0]))?)
        });
        describing(r, &format!("pg_get_viewdef(oid{pretty}) -> text"), |context, args| {
            describer(context, args).view(context.catalog().relation(oid(args[0]))?, 0)
        });
        r.scalar(&format!("pg_get_viewdef(text{pretty}) -> text"), |call, args| {
            let context = call.state::<Context>()?;
            let view = context.catalog().relation(object_names::find(context, type_oid::REGCLASS, args[0].text())?);
            Ok(view.and_then(|view| describer(context, args).view(view, 0)).into())
        })
        .session();
        describing(r, &format!("pg_get_ruledef(oid{pretty}) -> text"), |context, args| {
            let view = context.catalog().relation_containing(oid(args[0]))?;
            if let Some(rule) = view.rules.iter().find(|rule| rule.oid == oid(args[0])) {
                return Some(describer(context, args).rule(view, rule));
            }
            let (name, query) =
                (context.names().qualified(view.schema, &view.name), describer(context, args).view(view, 0)?);
            Some(format!("CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {name} DO INSTEAD {query}"))
        });
    }
    describing(r, "pg_get_viewdef(oid, int4) -> text", |context, args| {
        Describer::new(context, true).view(context.catalog().relation(oid(args[0]))?, args[1].int() as i32)
    });
    for rest in ["", ", int4, bool"] {
        describing(r, &format!("pg_get_indexdef(oid{rest}) -> text"), |context, args| {
            let (table, index) = context.catalog().index(oid(args[0]))?;
            Some(match args.get(1).map_or(0, |column| column.int()) {
                0 => describer(context, args).index(table, index),
                column => describer(context, args).index_column(table, index, column as usize),
            })
        });
    }
    describing(r, "pg_get_partkeydef(oid) -> text", |context, args| {
        describer(context, args).partition_key(context.catalog().relation(oid(args[0]))?)
    });
    describing(r, "pg_get_partition_constraintdef(oid) -> text", |context, args| {
        describer(context, args).partition_constraint(context.catalog().relation(oid(args[0]))?)
    });
    describing(r, "pg_get_statisticsobjdef(oid) -> text", |context, args| {
        describer(context, args).statistics(oid(args[0]))
    });
    describing(r, "pg_get_statisticsobjdef_columns(oid) -> text", |context, args| {
        describer(context, args).statistics_keys(oid(args[0]))
    });
    describing(r, "pg_get_statisticsobjdef_expressions(oid) -> text[]", |context, args| {
        describer(context, args).statistics_expressions(oid(args[0])).map(crate::system::values::texts)
    });
    register_routines(r);
}

fn register_routines(r: &mut Registry) {
    describing(r, "pg_get_function_arguments(oid) -> text", |context, args| {
        Some(describer(context, args).arguments(&*routines::find(context, oid(args[0]))?, true))
    });
    describing(r, "pg_get_function_identity_arguments(oid) -> text", |context, args| {
        Some(describer(context, args).arguments(&*routines::find(context, oid(args[0]))?, false))
    });
    describing(r, "pg_get_function_result(oid) -> text", |context, args| {
        describer(context, args).result(&*routines::find(context, oid(args[0]))?)
    });
    describing(r, "pg_get_function_sqlbody(oid) -> text", |context, args| {
        context.catalog().routine(oid(args[0])).filter(|it| it.standard_body).map(|it| it.body.text.clone())
    });
    describing(r, "pg_get_function_arg_default(oid, int4) -> text", |context, args| {
        let routine = routines::find(context, oid(args[0]))?;
        let parameter = routine.parameters.get(usize::try_from(args[1].int() - 1).ok()?)?;
        describer(context, args).assigned(parameter.default.as_ref()?, parameter.type_oid)
    });
    r.scalar("pg_get_functiondef(oid) -> text", |call, args| {
        let context = call.state::<Context>()?;
        let Some(routine) = routines::find(context, oid(args[0])) else { return Ok(Value::Null) };
        if matches!(routine.kind, RoutineKind::Aggregate(_)) {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is an aggregate function", routine.name);
        }
        Ok(describer(context, args).routine(&routine).into())
    })
    .session();
}
