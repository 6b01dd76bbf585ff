//! Finding objects, and telling what they are.

use pgsub_catalog::{IndexMethod, Privileges, Relation, ReplicaIdentity, oids};
use pgsub_functions::{Registry, rows};
use pgsub_types::array::Array;
use pgsub_types::{Datum, Kind, Type, Value, bail, error, io, oid as type_oid};

use super::keywords::keywords;
use super::{describing, last_value, oid};
use crate::Context;
use crate::ddl::Item;
use crate::system::tables::{descriptions, extensions, routines};
use crate::system::{classes, object_names, values};

pub(super) fn register(r: &mut Registry) {
    register_lookups(r);
    register_comments(r);
    register_relations(r);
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

fn register_relations(r: &mut Registry) {
    r.scalar("pg_get_serial_sequence(text, text) -> text", |call, args| {
        let (context, name) = (call.state::<Context>()?, args[1].text());
        let catalog = context.catalog();
        let oid = object_names::find(context, type_oid::REGCLASS, args[0].text())?;
        let Some(column) = catalog.relation(oid).and_then(|table| table.column_named(name)) else {
            let table = context.names().class_parts(oid).map_or("", |parts| parts.1);
            bail!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{table}\" does not exist");
        };
        let is_owned = |it: &&Relation| it.sequence.as_ref().is_some_and(|it| it.owned_by == Some((oid, column.id)));
        let mut dependents = catalog.dependents(oid).into_iter().filter_map(|it| Some(&**catalog.relation(it.oid())?));
        Ok(dependents.find(is_owned).map(|it| context.names().qualified(it.schema, &it.name)).into())
    })
    .session();
    r.scalar("pg_sequence_last_value(regclass) -> int8", |call, args| {
        let context = call.state::<Context>()?;
        let relation = context.catalog().relation(oid(args[0])).filter(|relation| relation.sequence.is_some());
        let not_one = || error!(WRONG_OBJECT_TYPE, "\"{}\" is not a sequence", context.names().class(oid(args[0])));
        last_value(context, relation.ok_or_else(not_one)?).map(Value::from)
    })
    .volatile();
    r.set("pg_get_sequence_data(regclass) -> (last_value int8, is_called bool)", |call, args| {
        let context = call.state::<Context>()?;
        let may_read =
            |it: &Relation| context.catalog().relation_privileges(context.user(), it).contains(Privileges::SELECT);
        let sequence =
            context.catalog().relation(oid(args[0])).filter(|it| may_read(it)).and_then(|it| it.sequence.as_ref());
        let position = sequence.map(|sequence| crate::sequence::position(context, sequence)).transpose()?;
        Ok(rows::tuples([[position.map(|it| it.0).into(), position.map(|it| it.1).into()]]))
    })
    .volatile();
    r.scalar("pgsub_reserved_values(regclass) -> int8", |call, args| {
        crate::sequence::reserved(call.state::<Context>()?, oid(args[0])).map(Value::from)
    })
    .volatile();
    let parameters = "pg_sequence_parameters(sequence_oid oid) -> (start_value int8, minimum_value int8, \
        maximum_value int8, increment int8, cycle_option bool, cache_size int8, data_type oid)";
    r.set(parameters, |call, args| {
        let context = call.state::<Context>()?;
        let it = crate::sequence::definition_of(context, oid(args[0]))?;
        let [start, min, max, increment, cache] = [it.start, it.min, it.max, it.increment, it.cache].map(Value::Int);
        Ok(rows::tuples([[start, min, max, increment, it.cycle.into(), cache, it.type_oid.into()]]))
    })
    .session();
    describing(r, "pg_get_replica_identity_index(regclass) -> regclass", |context, args| {
        let table = context.catalog().relation(oid(args[0]))?;
        match table.replica_identity {
            ReplicaIdentity::Default => table.primary_key().map(|index| index.oid),
            ReplicaIdentity::Index(index) => Some(index),
            ReplicaIdentity::Nothing | ReplicaIdentity::Full => None,
        }
    });
    describing(r, "pg_indexam_has_property(oid, text) -> bool", |_, args| {
        let method = IndexMethod::ALL.into_iter().find(|method| method.oid() == oid(args[0]))?;
        match args[1].text() {
            "can_order" | "can_unique" => Some(method == IndexMethod::Btree),
            "can_multi_col" => Some(!matches!(method, IndexMethod::Hash | IndexMethod::Spgist)),
            "can_exclude" => Some(!matches!(method, IndexMethod::Gin | IndexMethod::Brin)),
            "can_include" => Some(matches!(method, IndexMethod::Btree | IndexMethod::Gist | IndexMethod::Spgist)),
            _ => None,
        }
    });
    describing(r, "pg_index_column_has_property(regclass, int4, text) -> bool", |context, args| {
        let (_, index) = context.catalog().index(oid(args[0]))?;
        let part = index.parts.get(usize::try_from(args[1].int() - 1).ok()?)?;
        let holds = match args[2].text() {
            "orderable" => true,
            "asc" => !part.descending,
            "desc" => part.descending,
            "nulls_first" => part.nulls_first,
            "nulls_last" => !part.nulls_first,
            _ => return None,
        };
        Some(holds && index.method == IndexMethod::Btree)
    });
    describing(r, "pg_relation_filenode(regclass) -> oid", |context, args| {
        let relation = context.catalog().relation_containing(oid(args[0]))?;
        relation.index(oid(args[0])).map_or(relation.tree, |index| index.tree())
    });
    describing(r, "pg_partition_root(regclass) -> regclass", |context, args| ancestors(context, args[0]).pop());
    r.set("pg_partition_ancestors(partitionid regclass) -> (relid regclass)", |call, args| {
        Ok(rows::values(ancestors(call.state()?, args[0]).into_iter().map(Value::from)))
    })
    .session();
    let tree =
        "pg_partition_tree(rootrelid regclass) -> (relid regclass, parentrelid regclass, isleaf bool, level int4)";
    r.set(tree, |call, args| {
        let context = call.state::<Context>()?;
        let (root, depth) = (oid(args[0]), ancestors(context, args[0]).len());
        let tables =
            context.catalog().relation_containing(root).map_or(Vec::new(), |it| context.catalog().descendants(it.oid));
        let members = tables.iter().flat_map(|table| {
            let classes = [table.oid].into_iter().chain(table.indexes.iter().map(|index| index.oid));
            classes.map(|oid| (ancestors(context, Datum::Int(oid.into())), table.partition_key.is_none()))
        });
        let found = members.filter(|(line, _)| line.contains(&root)).map(|(line, is_leaf)| {
            [line[0].into(), line.get(1).copied().into(), is_leaf.into(), Value::Int((line.len() - depth) as i64)]
        });
        Ok(rows::tuples(found.collect::<Vec<_>>()))
    })
    .session();
}

/// A partition, partitioned table or index of one, and those above it. Empty for anything else.
fn ancestors(context: &Context, class: Datum) -> Vec<pgsub_types::Oid> {
    let catalog = context.catalog();
    let parent = |oid: &u32| match catalog.index(*oid) {
        Some((_, index)) => index.parent,
        None => catalog.partition_parent(catalog.relation(*oid)?).map(|parent| parent.oid),
    };
    let is_partitioned = catalog.relation_containing(oid(class)).is_some_and(|table| table.partition_key.is_some());
    std::iter::successors(Some(oid(class)).filter(|oid| is_partitioned || parent(oid).is_some()), parent).collect()
}
