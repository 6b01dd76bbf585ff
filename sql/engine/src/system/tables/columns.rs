//! `pg_attribute` and `pg_attrdef`.

use pgsub_catalog::{Catalog, Column, ColumnId, Index, KeySource, Relation, RelationKind};
use pgsub_planner::bind::column_name;
use pgsub_planner::parse::parse_expr;
use pgsub_types::{NO_TYPMOD, Oid, Result, Type, Value, io};

use super::types::{alignment, is_by_value, storage};
use super::{catalog, relations};
use crate::Context;
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_attribute",
        1249,
        "attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, atttypmod int4, attndims int2, \
         attbyval bool, attalign char, attstorage char, attcompression char, attnotnull bool, atthasdef bool, \
         atthasmissing bool, attidentity char, attgenerated char, attisdropped bool, attislocal bool, \
         attinhcount int2, attcollation oid, attstattarget int2, attacl _aclitem, attoptions _text, \
         attfdwoptions _text = null, attmissingval _text",
        attributes,
    ),
    catalog("pg_attrdef", classes::DEFAULT, "oid oid, adrelid oid, adnum int2, adbin pg_node_tree", defaults),
];

/// Numbered from -1 down.
const SYSTEM_COLUMNS: [(&str, Type); 6] = [
    ("ctid", Type::TID),
    ("xmin", Type::XID),
    ("cmin", Type::CID),
    ("xmax", Type::XID),
    ("cmax", Type::CID),
    ("tableoid", Type::OID),
];

/// Defaults have no OIDs of their own. A table has at most 1,600 columns.
pub(super) fn default_oid(table: Oid, column: ColumnId) -> Oid {
    table.wrapping_mul(1601).wrapping_add(column.into())
}

/// The tables that a default with this OID could be in. There is more than one only once OIDs have grown large.
pub(super) fn tables_of_default(catalog: &Catalog, default: Oid) -> impl Iterator<Item = Oid> {
    let last = u64::from(catalog.last_oid());
    let unwrapped = (0..).map(move |turns: u64| ((turns << 32) + u64::from(default)) / 1601);
    unwrapped.take_while(move |table| *table <= last).map(|table| table as Oid)
}

fn attributes(context: &Context, rows: &mut Rows) -> Result<()> {
    let system = SYSTEM_COLUMNS.map(|(name, ty)| Column { not_null: true, ..Column::new(name, ty, NO_TYPMOD) });
    for relation in relations(context, rows) {
        if !matches!(super::relations::kind(relation), 'v' | 'c') {
            for (place, column) in system.iter().enumerate().rev() {
                attribute(context, rows, relation.oid, -1 - place as i16, column, &[])?;
            }
        }
        for id in 1..=relation.last_column_id {
            match relation.column(id) {
                Some(column) => attribute(context, rows, relation.oid, id as i16, column, &relation.parents)?,
                None => {
                    let name = format!("........pg.dropped.{id}........");
                    let column = Column::new(name, Type::new_opaque(0, 0, ""), NO_TYPMOD);
                    attribute(context, rows, relation.oid, id as i16, &column, &[])?;
                }
            }
        }
        for index in relation.visible_indexes() {
            if rows.may_want(index.oid) {
                for (number, column) in (1..).zip(index_columns(relation, index)) {
                    attribute(context, rows, index.oid, number, &column, &[])?;
                }
            }
        }
    }
    Ok(())
}

fn index_columns(table: &Relation, index: &Index) -> Vec<Column> {
    let like = |id: &ColumnId| table.column(*id).map(|it| Column::new(&it.name, it.ty.clone(), it.typmod));
    let keys = index.parts.iter().filter_map(|part| {
        let column = match &part.source {
            KeySource::Column(id) => like(id)?,
            KeySource::Expression(sql) => {
                let name = parse_expr(&sql.text).ok().map(|expr| column_name(&expr).to_owned());
                Column::new(name.filter(|name| name != "?column?").unwrap_or("expr".into()), part.ty.clone(), NO_TYPMOD)
            }
        };
        Some(Column { collation: part.collation, ..column })
    });
    keys.chain(index.include.iter().filter_map(like)).collect()
}

fn attribute(context: &Context, rows: &mut Rows, owner: Oid, number: i16, it: &Column, parents: &[Oid]) -> Result<()> {
    let catalog = context.catalog();
    let parents = || parents.iter().filter_map(|parent| catalog.relation(*parent));
    row!(
        rows,
        [
            owner,
            &it.name,
            it.ty.oid(),
            it.ty.length(),
            number,
            it.typmod,
            i16::from(super::types::is_true_array(&it.ty)),
            is_by_value(&it.ty),
            alignment(&it.ty),
            it.storage.unwrap_or_else(|| storage(&it.ty)),
            it.compression.unwrap_or('\0'),
            it.not_null,
            it.default.is_some() || it.generated.is_some(),
            !it.missing.is_null(),
            it.identity.map_or('\0', |identity| if identity.always { 'a' } else { 'd' }),
            it.generated.as_ref().map_or('\0', |generated| if generated.is_virtual { 'v' } else { 's' }),
            it.ty.oid() == 0,
            !it.only_inherited && parents().all(|parent| parent.kind != RelationKind::Partitioned),
            parents().filter(|parent| parent.column_named(&it.name).is_some()).count(),
            it.collation,
            it.statistics_target,
            if it.acl.is_empty() { Value::Null } else { values::acl(catalog, &it.acl) },
            values::some_texts(&it.options),
            it.missing
                .datum()
                .non_null()
                .map(|value| io::to_text(&it.ty, value, context))
                .transpose()?
                .map(|text| values::texts([text])),
        ]
    );
    Ok(())
}

fn defaults(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        for it in table.columns.iter().filter(|column| column.default.is_some() || column.generated.is_some()) {
            row!(rows, [default_oid(table.oid, it.id), table.oid, it.id, Node::Default.of_column(table.oid, it.id)]);
        }
    }
    Ok(())
}
