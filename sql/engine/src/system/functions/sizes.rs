//! How much room relations take. These are the store's estimates of their packed blocks.

use pgsub_catalog::{Privileges, Relation, TreeNumber, oids};
use pgsub_functions::Registry;
use pgsub_storage::{Estimate, KeyRange, TreeId};
use pgsub_types::{Datum, Oid, Result, Value, bail, error};

use super::{describing, oid};
use crate::Context;

pub const PAGE_BYTES: u64 = 8192;

pub fn of_tree(context: &Context, tree: Option<TreeNumber>) -> Estimate {
    tree.map_or(Estimate { rows: 0, bytes: 0 }, |tree| {
        context.snapshot().estimate(TreeId(tree.into()), &KeyRange::all())
    })
}

/// In whole pages, since clients divide by the block size.
fn bytes(context: &Context, trees: impl IntoIterator<Item = TreeNumber>) -> i64 {
    trees.into_iter().map(|tree| of_tree(context, Some(tree)).bytes.next_multiple_of(PAGE_BYTES) as i64).sum()
}

fn size(context: &Context, class: Datum, with_rows: bool, with_indexes: bool) -> Option<i64> {
    let relation = context.catalog().relation_containing(oid(class))?;
    Some(match relation.index(oid(class)) {
        Some(index) => bytes(context, index.tree().filter(|_| with_rows)),
        None => {
            let is_counted = |tree: &TreeNumber| if Some(*tree) == relation.tree { with_rows } else { with_indexes };
            bytes(context, relation.trees().filter(is_counted))
        }
    })
}

fn of_relations(context: &Context, counts: impl Fn(&Relation) -> bool) -> i64 {
    bytes(context, context.catalog().relations().filter(|relation| counts(relation)).flat_map(|it| it.trees()))
}

fn of_database(context: &Context, oid: Oid) -> Result<Value> {
    let catalog = context.catalog();
    let Some(database) = catalog.database(oid) else {
        bail!(UNDEFINED_OBJECT, "database with OID {oid} does not exist")
    };
    if !catalog.database_privileges(context.user(), database).contains(Privileges::CONNECT)
        && !catalog.has_privileges_of(context.user(), oids::READ_ALL_STATS)
    {
        bail!(INSUFFICIENT_PRIVILEGE, "permission denied for database {}", database.name);
    }
    Ok(of_relations(context, |relation| relation.database == oid).into())
}

pub(super) fn database_named(context: &Context, name: &str) -> Result<Oid> {
    let found = context.catalog().database_named(name).map(|database| database.oid);
    found.ok_or_else(|| error!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist"))
}

pub(super) fn register(r: &mut Registry) {
    describing(r, "pg_relation_size(regclass, fork text = 'main') -> int8", |context, args| {
        size(context, args[0], args[1].text() == "main", false)
    });
    describing(r, "pg_table_size(regclass) -> int8", |context, args| size(context, args[0], true, false));
    describing(r, "pg_indexes_size(regclass) -> int8", |context, args| size(context, args[0], false, true));
    describing(r, "pg_total_relation_size(regclass) -> int8", |context, args| size(context, args[0], true, true));
    r.scalar("pg_database_size(oid) -> int8", |call, args| of_database(call.state()?, oid(args[0]))).session();
    r.scalar("pg_database_size(name) -> int8", |call, args| {
        of_database(call.state()?, database_named(call.state()?, args[0].text())?)
    })
    .session();
    describing(r, "pg_tablespace_size(oid) -> int8", |context, args| {
        Some(of_relations(context, |_| oid(args[0]) == 1663))
    });
    describing(r, "pg_tablespace_size(name) -> int8", |context, args| {
        Some(of_relations(context, |_| args[0].text() == "pg_default"))
    });
    describing(r, "pg_stat_get_live_tuples(oid) -> int8", |context, args| {
        Some(of_tree(context, context.catalog().relation(oid(args[0]))?.tree).rows as i64)
    });
    // Scans are not counted.
    describing(r, "pg_stat_get_numscans(oid) -> int8", |_, _| None::<i64>);
}
