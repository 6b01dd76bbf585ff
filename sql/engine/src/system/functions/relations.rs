//! What there is to know of sequences, indexes and partitions.

use pgsub_catalog::{IndexMethod, Privileges, Relation, ReplicaIdentity};
use pgsub_functions::{Registry, rows};
use pgsub_types::{Datum, Value, bail, error, oid as type_oid};

use super::{describing, last_value, oid};
use crate::Context;
use crate::system::object_names;

pub(super) fn register(r: &mut Registry) {
    register_sequences(r);
    register_indexes(r);
    register_partitions(r);
}

fn register_sequences(r: &mut Registry) {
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
}

fn register_indexes(r: &mut Registry) {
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
}

fn register_partitions(r: &mut Registry) {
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
