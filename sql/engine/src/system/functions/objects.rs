//! Finding objects, and telling what they are.

use pgsub_catalog::oids;
use pgsub_functions::{Registry, rows};
use pgsub_types::array::Array;
use pgsub_types::{Datum, Kind, Type, Value, io, oid as type_oid};

use super::keywords::keywords;
use super::{describing, oid};
use crate::Context;
use crate::ddl::Item;
use crate::system::tables::{descriptions, extensions, routines};
use crate::system::{classes, values};

pub(super) fn register(r: &mut Registry) {
    register_lookups(r);
    register_comments(r);
    super::relations::register(r);
    r.scalar("pg_typeof(any) -> regtype", |call, _| Ok(call.arg_types[0].oid().into())).stable().lax();
    describing(r, "pg_basetype(regtype) -> regtype", |context, args| {
        Some(context.catalog().type_by_oid(oid(args[0]))?.base().oid())
    });
    describing(r, "pg_get_userbyid(oid) -> name", |context, args| {
        Some(values::role_name(context.catalog(), oid(args[0])))
    });
    describing(r, "pg_my_temp_schema() -> oid", |context, _| Some(context.search_path().temporary.unwrap_or(0)));
    describing(r, "pg_is_other_temp_schema(oid) -> bool", |context, args| {
        let is_temporary = context.catalog().schema(oid(args[0])).is_some_and(|schema| schema.temporary);
        Some(is_temporary && context.search_path().temporary != Some(oid(args[0])))
    });
    // Both tablespaces are in the data directory.
    describing(r, "pg_tablespace_location(oid) -> text", |_, _| Some(""));
    describing(r, "pg_describe_object(oid, oid, int4) -> text", |context, args| {
        let object = oid(args[1]);
        let item = match (oid(args[0]), args[2].int()) {
            (classes::TYPE, _) => return Some(format!("type {}", context.names().type_name(object, None))),
            (classes::REWRITE, _) if context.catalog().relation(object).is_some() => {
                return Some(format!("rule _RETURN on view {}", context.names().class(object)));
            }
            (classes::REWRITE, _) => Item::Rule(object),
            (classes::CLASS, column @ 1..) => Item::Column(object, column as u16),
            (classes::CLASS, _) if context.catalog().index(object).is_some() => Item::Index(object),
            (classes::CONSTRAINT, _) => Item::Constraint(object),
            (classes::TRIGGER, _) => Item::Trigger(object),
            (classes::POLICY, _) => Item::Policy(object),
            _ => Item::Object(object),
        };
        context
            .catalog()
            .container(object)
            .map(|_| crate::ddl::describe(context.catalog(), context.search_path(), item))
    });
    for name in ["pg_last_wal_receive_lsn", "pg_last_wal_replay_lsn"] {
        // As on any server that is not a physical standby.
        describing(r, &format!("{name}() -> pg_lsn"), |_, _| None::<i64>);
    }
    describing(r, "pg_last_xact_replay_timestamp() -> timestamptz", |_, _| None::<i64>);
    describing(r, "pg_jit_available() -> bool", |_, _| Some(false));
    r.set("pg_options_to_table(_text) -> (option_name text, option_value text)", |_, args| {
        let pair = |option: &str| match option.split_once('=') {
            Some((name, value)) => [name.into(), value.into()],
            None => [option.into(), Value::Null],
        };
        let options = Array::new(args[0].bytes()).iter().filter_map(Datum::non_null);
        Ok(rows::tuples(options.map(|option| pair(option.text())).collect::<Vec<[Value; 2]>>()))
    });
    r.set("pg_available_extensions() -> (name name, default_version text, comment text)", |call, _| {
        Ok(rows::tuples(
            extensions::available(call.state()?).into_iter().map(|name| [name.into(), "1.0".into(), Value::Null]),
        ))
    })
    .session();
    r.set("pg_get_keywords() -> (word text, catcode char, barelabel bool, catdesc text, baredesc text)", keywords);
    r.set("information_schema._pg_expandarray(anyarray) -> (x anyelement, n int4)", |_, args| {
        let numbered = Array::new(args[0].bytes()).iter().zip(1..).map(|(x, n)| [x.to_value(), Value::Int(n)]);
        Ok(rows::tuples(numbered.collect::<Vec<_>>()))
    });
}

fn register_lookups(r: &mut Registry) {
    for ty in Type::BUILTINS.iter().filter(|ty| ty.kind() == Kind::Reg) {
        r.scalar(&format!("to_{ty}(text) -> {ty}"), move |call, args| {
            match io::parse_text(ty, -1, args[0].text(), call.env()) {
                Err(error) if ty.oid() == type_oid::REGTYPE && error.state.code() == "42601" => Err(error),
                Err(error) if matches!(error.state.class(), "42" | "3F") && error.state.code() != "42501" => {
                    Ok(Value::Null)
                }
                found => found,
            }
        })
        .session();
    }
    describing(r, "to_regtypemod(text) -> int4", |context, args| {
        Some(pgsub_functions::Context::type_named(context, args[0].text()).ok()?.1)
    });
    describing(r, "pg_table_is_visible(oid) -> bool", |context, args| context.names().class_is_visible(oid(args[0])));
    describing(r, "pg_collation_is_visible(oid) -> bool", |context, args| {
        context.names().collation_is_visible(oid(args[0]))
    });
    describing(r, "pg_type_is_visible(oid) -> bool", |context, args| {
        Some(context.names().type_is_visible(&context.catalog().type_by_oid(oid(args[0]))?))
    });
    describing(r, "pg_function_is_visible(oid) -> bool", |context, args| {
        let routine = routines::find(context, oid(args[0]))?;
        Some(routine.schema == oids::PG_CATALOG || context.names().routine_is_visible(&routine))
    });
    // Those that users have not defined are in pg_catalog.
    for kind in "operator opclass opfamily conversion statistics_obj ts_config ts_dict ts_parser ts_template".split(' ')
    {
        describing(r, &format!("pg_{kind}_is_visible(oid) -> bool"), |context, args| {
            Some(context.catalog().accessory(oid(args[0])).is_none_or(|it| context.names().accessory_is_visible(it)))
        });
    }
}

fn comment(context: &Context, object: Datum, class: Option<&str>, column: i64) -> Option<String> {
    let (catalog, object) = (context.catalog(), oid(object));
    let class = class.map(|name| catalog.class_named(context.database(), oids::PG_CATALOG, name));
    let Some(container) = catalog.container(object) else { return descriptions::of_extension(context, object) };
    let mut comments = descriptions::comments(container).into_iter();
    let found = comments
        .find(|it| (it.oid, it.column.into()) == (object, column) && class.is_none_or(|class| class == Some(it.class)));
    found.filter(|_| context.names().is_here(container.database())).map(|comment| comment.text.to_owned())
}

fn register_comments(r: &mut Registry) {
    describing(r, "obj_description(oid) -> text", |context, args| comment(context, args[0], None, 0));
    for name in ["obj_description", "shobj_description"] {
        describing(r, &format!("{name}(oid, name) -> text"), |context, args| {
            comment(context, args[0], Some(args[1].text()), 0)
        });
    }
    describing(r, "col_description(oid, int4) -> text", |context, args| {
        comment(context, args[0], Some("pg_class"), args[1].int())
    });
}
