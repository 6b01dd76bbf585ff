//! `pg_constraint`.

use pgsub_catalog::{Catalog, ColumnId, Constraint, ConstraintKind, Object, ReferentialAction, Relation, Use};
use pgsub_types::Result;

use super::{catalog, objects};
use crate::Context;
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

pub(super) const TABLES: &[VirtualTable] = &[catalog(
    "pg_constraint",
    classes::CONSTRAINT,
    "oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred bool, conenforced bool, \
     convalidated bool, conrelid oid, contypid oid, conindid oid, conparentid oid, confrelid oid, confupdtype char, \
     confdeltype char, confmatchtype char, conislocal bool, coninhcount int2, connoinherit bool, conperiod bool = f, \
     conkey _int2, confkey _int2, conpfeqop _oid = null, conppeqop _oid = null, conffeqop _oid = null, \
     confdelsetcols _int2, conexclop _oid = null, conbin pg_node_tree",
    constraints,
)];

/// The table's columns that the constraint is on; 0 stands for an expression.
pub(super) fn constrained_columns(table: &Relation, constraint: &Constraint) -> Vec<ColumnId> {
    let own = |used: &Use| match *used {
        Use::Column(oid, column) if oid == table.oid => Some(column),
        _ => None,
    };
    match &constraint.kind {
        ConstraintKind::NotNull { column } => vec![*column],
        ConstraintKind::Check(sql) => sql.uses.iter().filter_map(own).collect(),
        ConstraintKind::ForeignKey(key) => key.columns.clone(),
        _ => {
            let parts = constraint.index().and_then(|index| table.index(index)).map_or(&[][..], |index| &index.parts);
            parts.iter().map(|part| part.column().unwrap_or(0)).collect()
        }
    }
}

fn action_letter(action: ReferentialAction) -> char {
    match action {
        ReferentialAction::NoAction => 'a',
        ReferentialAction::Restrict => 'r',
        ReferentialAction::Cascade => 'c',
        ReferentialAction::SetNull => 'n',
        ReferentialAction::SetDefault => 'd',
    }
}

fn inherited_count(catalog: &Catalog, table: &Relation, constraint: &Constraint) -> usize {
    let hands_down = |parent: &Relation, other: &Constraint| match (&constraint.kind, &other.kind) {
        _ if other.no_inherit => false,
        (ConstraintKind::NotNull { column: own }, ConstraintKind::NotNull { column }) => {
            parent.column(*column).map(|it| &it.name) == table.column(*own).map(|it| &it.name)
        }
        (ConstraintKind::Check(_), ConstraintKind::Check(_)) => other.name == constraint.name,
        _ => constraint.parent == Some(other.oid),
    };
    let parents = table.parents.iter().filter_map(|parent| catalog.relation(*parent));
    parents.filter(|parent| parent.constraints.iter().any(|other| hands_down(parent, other))).count()
}

fn constraints(context: &Context, rows: &mut Rows) -> Result<()> {
    for object in objects(context, rows) {
        let table = if let Object::Relation(table) = object { Some(&**table) } else { None };
        for it in object.constraints() {
            let key = if let ConstraintKind::ForeignKey(key) = &it.kind { Some(key) } else { None };
            let list = |columns: &[ColumnId]| (!columns.is_empty()).then(|| values::integers(columns.iter().copied()));
            let inherited = || table.map_or(0, |table| inherited_count(context.catalog(), table, it));
            row!(
                rows,
                [
                    it.oid,
                    &it.name,
                    object.schema(),
                    match it.kind {
                        ConstraintKind::NotNull { .. } => 'n',
                        ConstraintKind::Check(_) => 'c',
                        ConstraintKind::PrimaryKey { .. } => 'p',
                        ConstraintKind::Unique { .. } => 'u',
                        ConstraintKind::Exclusion { .. } => 'x',
                        ConstraintKind::ForeignKey(_) => 'f',
                    },
                    it.deferrable,
                    it.initially_deferred,
                    !it.not_enforced,
                    !it.not_valid && !it.not_enforced,
                    table.map_or(0, |table| table.oid),
                    table.map_or(object.oid(), |_| 0),
                    it.index().or(key.map(|key| key.referenced_index)).unwrap_or(0),
                    it.parent.unwrap_or(0),
                    key.map_or(0, |key| key.referenced_table),
                    key.map_or(' ', |key| action_letter(key.on_update)),
                    key.map_or(' ', |key| action_letter(key.on_delete)),
                    key.map_or(' ', |key| if key.match_full { 'f' } else { 's' }),
                    !it.only_inherited && (table.is_none_or(|table| !table.is_partition()) || inherited() == 0),
                    inherited(),
                    it.no_inherit
                        || (it.index().is_some() || key.is_some())
                            && it.parent.is_none()
                            && table.is_some_and(|table| key.is_none() || table.partition_key.is_none()),
                    table.and_then(|table| list(&constrained_columns(table, it))),
                    key.and_then(|key| list(&key.referenced_columns)),
                    key.and_then(|key| list(&key.on_delete_columns)),
                    it.check().map(|_| Node::Check.of(it.oid)),
                ]
            );
        }
    }
    Ok(())
}
