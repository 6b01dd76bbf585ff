//! PostgreSQL's catalogs and functions that describe publications.

use std::sync::Arc;

use pgsub_catalog::oids::PG_CATALOG;
use pgsub_catalog::{ColumnId, Object, Publication, Publishing};
use pgsub_engine::Context;
use pgsub_engine::system::{Describer, Rows, VirtualTable};
use pgsub_functions::{Call, Registry, rows};
use pgsub_types::array::{self, Array, ArrayBuilder, Dimension};
use pgsub_types::{Datum, Oid, Result, Value, error};

pub(super) static TABLES: &[VirtualTable] = &[
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_publication",
        oid: 6104,
        columns: "oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, \
            pubdelete bool, pubtruncate bool, pubviaroot bool, pubgencols char",
        rows: pg_publication,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_publication_namespace",
        oid: 6237,
        columns: "oid oid, pnpubid oid, pnnspid oid",
        rows: pg_publication_namespace,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_publication_rel",
        oid: 6106,
        columns: "oid oid, prpubid oid, prrelid oid, prqual pg_node_tree, prattrs int2vector",
        rows: pg_publication_rel,
    },
    VirtualTable {
        schema: PG_CATALOG,
        name: "pg_publication_tables",
        oid: 0,
        columns: "pubname name, schemaname name, tablename name, attnames _name, rowfilter text",
        rows: pg_publication_tables,
    },
];

pub(super) fn register(registry: &mut Registry) {
    let signature = "pg_get_publication_tables(VARIADIC pubname text[]) -> (pubid oid, relid oid, attrs int2vector, qual pg_node_tree)";
    registry.set(signature, publication_tables).session();
    // A subscribing pgsub watches these, where in PostgreSQL it watches the catalogs' `xmin`.
    registry
        .scalar("pgsub.catalog_version() -> int8", |call, _| {
            Ok(call.state::<Context>()?.catalog().version().cast_signed().into())
        })
        .session();
    registry
        .scalar("pgsub.revision(oid) -> int8", |call, args| {
            Ok(match call.state::<Context>()?.catalog().object(args[0].int() as Oid) {
                Some(Object::Relation(table)) => table.revision.max(table.tree.unwrap_or(0)).into(),
                Some(Object::Publication(publication)) => publication.revision.into(),
                _ => Value::Null,
            })
        })
        .session();
    registry
        .scalar("pg_relation_is_publishable(regclass) -> bool", |call, args| {
            let relation = call.state::<Context>()?.catalog().relation(args[0].int() as Oid);
            Ok(relation.map(|relation| relation.is_publishable()).into())
        })
        .session();
}

fn publications(context: &Context) -> Vec<&Arc<Publication>> {
    let mut publications: Vec<_> = context.catalog().publications_in(context.database()).collect();
    publications.sort_by_key(|publication| publication.oid);
    publications
}

fn int2vector(columns: impl Iterator<Item = ColumnId>) -> Result<Value> {
    let mut vector = ArrayBuilder::new();
    columns.for_each(|id| vector.push(Datum::Int(id.into())));
    if vector.is_empty() {
        Ok(Value::Null)
    } else {
        vector.finish_shaped(&[Dimension { lower: 0, ..Dimension::from_one(vector.len()) }])
    }
}

fn pg_publication(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in publications(context) {
        rows.push(&[
            it.oid.into(),
            it.name.as_str().into(),
            it.owner.into(),
            it.all_tables.into(),
            it.actions.insert.into(),
            it.actions.update.into(),
            it.actions.delete.into(),
            it.actions.truncate.into(),
            it.via_root.into(),
            Value::Int(if it.generated_columns { b's' } else { b'n' }.into()),
        ]);
    }
    Ok(())
}

fn pg_publication_namespace(context: &Context, rows: &mut Rows) -> Result<()> {
    for publication in publications(context) {
        for it in publication.schemas.iter().filter(|it| context.catalog().schema(it.schema).is_some()) {
            rows.push(&[it.oid.into(), publication.oid.into(), it.schema.into()]);
        }
    }
    Ok(())
}

fn pg_publication_rel(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for publication in publications(context) {
        for table in catalog.dependents(publication.oid).into_iter().filter_map(|it| catalog.relation(it.oid())) {
            let Some(it) = table.in_publication(publication.oid) else { continue };
            let (filter, columns) =
                (it.filter.as_ref().map(|sql| sql.text.as_str()), int2vector(it.columns.iter().flatten().copied())?);
            rows.push(&[it.oid.into(), publication.oid.into(), table.oid.into(), filter.into(), columns]);
        }
    }
    Ok(())
}

fn pg_publication_tables(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    for it in publications(context).into_iter().flat_map(|publication| catalog.published_by(publication)) {
        rows.push(&[
            it.publication.name.as_str().into(),
            catalog.schema_name(it.table.schema).into(),
            it.table.name.as_str().into(),
            it.columns().next().map(|_| array::pack(it.columns().map(|column| Datum::from_text(&column.name)))).into(),
            it.filter.map(|sql| Describer::new(context, false).condition(it.table, sql)).into(),
        ]);
    }
    Ok(())
}

/// Where one publication sends a partition as its root and another as itself, only the root is listed.
fn publication_tables(call: &Call<'_>, args: &[Datum<'_>]) -> Result<Box<dyn pgsub_functions::Rows>> {
    let context: &Context = call.state()?;
    let (catalog, mut all) = (context.catalog(), Vec::new());
    for name in Array::new(args[0].bytes()).iter().map(|name| name.non_null().map_or("", Datum::text)) {
        let publication = catalog.publication_named(context.database(), name);
        all.extend(catalog.published_by(
            publication.ok_or_else(|| error!(UNDEFINED_OBJECT, "publication \"{name}\" does not exist"))?,
        ));
    }
    let roots: foldhash::HashSet<Oid> =
        all.iter().filter(|it| it.table.tree.is_none()).map(|it| it.table.oid).collect();
    let is_topmost =
        |it: &&Publishing| catalog.partition_ancestors(it.table.oid).skip(1).all(|above| !roots.contains(&above.oid));
    let row = |it: &Publishing| {
        let (columns, filter) =
            (int2vector(it.columns().map(|column| column.id))?, it.filter.map(|sql| sql.text.as_str()));
        Ok([it.publication.oid.into(), it.table.oid.into(), columns, filter.into()])
    };
    Ok(rows::tuples(all.iter().filter(is_topmost).map(row).collect::<Result<Vec<[Value; 4]>>>()?))
}
