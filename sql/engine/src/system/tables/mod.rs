//! The virtual tables, with PostgreSQL 18's columns.

mod absent;
mod activity;
mod cluster;
mod column_statistics;
mod columns;
mod constraints;
mod dependencies;
pub(super) mod descriptions;
pub(super) mod extensions;
pub(super) mod indexes;
pub(super) mod information_schema;
mod relations;
pub(super) mod routines;
mod statistics;
mod text_search;
pub(super) mod types;
mod views;

use pgsub_catalog::oids::{PG_CATALOG, SHARED};
use pgsub_catalog::{Accessory, Object, Relation};
use pgsub_types::{Oid, Result, Type};

use super::{Rows, VirtualTable};
use crate::Context;

pub(super) const ALL: &[&[VirtualTable]] = &[
    relations::TABLES,
    columns::TABLES,
    indexes::TABLES,
    constraints::TABLES,
    types::TABLES,
    routines::TABLES,
    cluster::TABLES,
    extensions::TABLES,
    descriptions::TABLES,
    dependencies::TABLES,
    views::TABLES,
    statistics::TABLES,
    column_statistics::TABLES,
    text_search::TABLES,
    information_schema::relations::TABLES,
    information_schema::constraints::TABLES,
    information_schema::routines::TABLES,
    information_schema::access::TABLES,
    information_schema::usage::TABLES,
    absent::TABLES,
    activity::TABLES,
];

type Fill = fn(&Context, &mut Rows) -> Result<()>;

const fn catalog(name: &'static str, oid: Oid, columns: &'static str, rows: Fill) -> VirtualTable {
    VirtualTable { schema: PG_CATALOG, name, oid, columns, rows }
}

const fn view(name: &'static str, columns: &'static str, rows: Fill) -> VirtualTable {
    catalog(name, 0, columns, rows)
}

/// The columns of a table that hold the OID of the object that a row describes, of a part of that object, or
/// (those of `REFERRING_KEYS`) of something that it requires.
pub(super) fn keys(table: &str) -> &'static [&'static str] {
    match table {
        "pg_class" | "pg_type" | "pg_proc" | "pg_namespace" | "pg_collation" => &["oid"],
        "pg_attribute" => &["attrelid"],
        "pg_attrdef" => &["adrelid"],
        "pg_index" => &["indexrelid", "indrelid"],
        "pg_constraint" => &["oid", "conrelid", "confrelid"],
        "pg_inherits" => &["inhrelid", "inhparent"],
        "pg_partitioned_table" => &["partrelid"],
        "pg_sequence" => &["seqrelid"],
        "pg_rewrite" => &["ev_class"],
        "pg_trigger" => &["oid", "tgrelid"],
        "pg_policy" => &["polrelid"],
        "pg_enum" => &["enumtypid"],
        "pg_depend" => &["objid", "refobjid"],
        "pg_description" => &["objoid"],
        _ => &[],
    }
}

const REFERRING_KEYS: [&str; 3] = ["confrelid", "inhparent", "refobjid"];

/// The objects of this database that a scan may want.
fn objects<'c>(context: &'c Context, rows: &Rows) -> Vec<&'c Object> {
    let catalog = context.catalog();
    let is_here = |object: &&Object| [SHARED, context.database()].contains(&object.database());
    // An OID of 0 stands for none. Who refers to a built-in object or an extension is not recorded.
    let is_traceable = |key: &str, oid: Oid| match REFERRING_KEYS.contains(&key) {
        true => oid >= pgsub_catalog::oids::FIRST_USER && catalog.container(oid).is_some(),
        false => oid != 0 || key != "conrelid",
    };
    let wanted = rows.wanted_keys().filter(|(key, oids)| oids.iter().all(|oid| is_traceable(key, *oid)));
    let Some((key, mut oids)) = wanted else { return catalog.objects().filter(is_here).collect() };
    if key == "objid" {
        oids.extend(oids.clone().into_iter().flat_map(|oid| columns::tables_of_default(catalog, oid)));
    }
    let mut found: Vec<_> = oids.into_iter().filter_map(|oid| catalog.container(oid)).collect();
    if REFERRING_KEYS.contains(&key) {
        found.extend(found.clone().into_iter().flat_map(|object| catalog.dependents(object.oid())));
    }
    found.retain(is_here);
    found.sort_unstable_by_key(|object| object.oid());
    found.dedup_by_key(|object| object.oid());
    found
}

fn relations<'c>(context: &'c Context, rows: &Rows) -> impl Iterator<Item = &'c Relation> + use<'c> {
    objects(context, rows).into_iter().filter_map(|object| match object {
        Object::Relation(relation) => Some(&**relation),
        _ => None,
    })
}

fn accessories<'c>(context: &'c Context, rows: &Rows) -> impl Iterator<Item = &'c Accessory> + use<'c> {
    objects(context, rows).into_iter().filter_map(|object| match object {
        Object::Accessory(accessory) => Some(&**accessory),
        _ => None,
    })
}

pub(super) fn estimated_rows(context: &Context, table: &str) -> usize {
    let objects = context.catalog().object_count();
    match table {
        "pg_attribute" | "columns" | "column_privileges" | "pg_depend" => objects * 12,
        "pg_class" | "pg_constraint" | "table_constraints" => objects * 2,
        "pg_type" => objects * 2 + Type::BUILTINS.len(),
        "pg_proc" | "pg_operator" => objects + context.engine().registry().all_functions().len(),
        "pg_index" | "pg_attrdef" | "pg_description" | "pg_tables" | "pg_indexes" | "tables" | "key_column_usage" => {
            objects
        }
        "pg_namespace" | "pg_am" | "pg_tablespace" | "pg_database" | "pg_language" => 8,
        _ => 50,
    }
}
