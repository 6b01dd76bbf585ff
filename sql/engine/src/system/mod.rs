//! `pg_catalog` and `information_schema`: tables whose rows are computed from the catalog when they are read, and the
//! functions that describe its objects.

mod classes;
mod definitions;
pub(crate) mod functions;
pub(crate) mod object_names;
mod rows;
mod tables;
mod values;

use hashbrown::HashMap;
use pgsub_catalog::{AclKind, Column, Grant, PUBLIC, Privileges, Relation, RelationKind, SHARED, collation, oids};
use pgsub_types::{Batch, NO_TYPMOD, Oid, PlainEnv, Result, Type, Value, error, io};

pub use self::definitions::Describer;
pub use self::rows::Rows;
use self::rows::Source;
use crate::{Context, Extension};

/// Only superusers read these.
const PRIVATE: [&str; 2] = ["pg_authid", "pg_shadow"];

#[derive(Clone, Copy)]
pub struct VirtualTable {
    pub schema: Oid,
    pub name: &'static str,
    /// PostgreSQL's, for a catalog. With 0 it is given one, and is shown as a view.
    pub oid: Oid,
    /// Such as `oid oid, acl _aclitem, kind char = r, options _text = null`. Rows leave out the columns with a constant.
    pub columns: &'static str,
    pub rows: fn(&Context, &mut Rows) -> Result<()>,
}

struct Installed {
    definition: VirtualTable,
    names: Vec<&'static str>,
    sources: Vec<Source>,
}

/// The virtual tables of one engine, by OID.
pub(crate) struct Tables(HashMap<Oid, Installed>);

impl Tables {
    /// Also gives the relations that stand for them, which every database shares.
    pub fn new(extension: &dyn Extension) -> (Tables, Vec<Relation>) {
        let added = extension.virtual_tables();
        let own = tables::ALL.iter().copied().flatten();
        let own = own.filter(|own| !added.iter().any(|other| (other.schema, other.name) == (own.schema, own.name)));
        let (mut installed, mut relations) = (HashMap::new(), Vec::new());
        for (definition, unfixed) in own.chain(added.iter().copied()).zip((oids::FIRST_UNFIXED..).step_by(3)) {
            let (relation, table) = definition.install(unfixed);
            installed.insert(relation.oid, table);
            relations.push(relation);
        }
        (Tables(installed), relations)
    }

    fn get(&self, table: Oid) -> Result<&Installed> {
        self.0.get(&table).ok_or_else(|| error!(UNDEFINED_TABLE, "relation with OID {table} does not exist"))
    }
}

impl VirtualTable {
    /// Definitions are part of the program, so a bad one panics. Three OIDs are free from `unfixed` on.
    fn install(&self, unfixed: Oid) -> (Relation, Installed) {
        let mut acl = AclKind::Table.default_acl(oids::SUPERUSER);
        if !PRIVATE.contains(&self.name) {
            let (privileges, grantable) = (Privileges::SELECT, Privileges::NONE);
            acl.push(Grant { grantee: PUBLIC, grantor: oids::SUPERUSER, privileges, grantable });
        }
        let mut relation = Relation {
            oid: if self.oid == 0 { unfixed } else { self.oid },
            database: SHARED,
            schema: self.schema,
            name: self.name.into(),
            owner: oids::SUPERUSER,
            kind: RelationKind::Virtual,
            row_type: unfixed + 1,
            array_type: unfixed + 2,
            acl: Some(acl),
            ..Relation::default()
        };
        let (mut names, mut sources, mut computed) = (Vec::new(), Vec::new(), 0..);
        for declaration in self.columns.split(',').map(str::trim) {
            let (declaration, constant) =
                declaration.split_once(" = ").map_or((declaration, None), |(a, b)| (a, Some(b)));
            let (name, type_name) =
                declaration.trim_end_matches(" not null").split_once(' ').expect("a name and a type");
            let ty = Type::builtin_named(type_name).unwrap_or_else(|| panic!("{} has no type {type_name}", self.name));
            sources.push(match constant {
                None => Source::Computed(computed.next().expect("the range is endless")),
                Some("null") => Source::Constant(Value::Null),
                Some(text) => {
                    let value = io::parse_text(&ty, NO_TYPMOD, text.trim_matches('\''), &PlainEnv::default());
                    Source::Constant(value.unwrap_or_else(|error| panic!("{}.{name}: {}", self.name, error.message)))
                }
            });
            let mut column =
                Column { not_null: declaration.ends_with(" not null"), ..Column::new(name, ty, NO_TYPMOD) };
            if column.collation != 0 && (self.oid != 0 || self.schema == oids::INFORMATION_SCHEMA) {
                column.collation = collation::C;
            }
            relation.add_column(column);
            names.push(name);
        }
        (relation, Installed { definition: *self, names, sources })
    }
}

/// The given columns of a virtual table, by position. A hint says that a column must equal one of some values; rows
/// that fail it may still be returned.
pub(crate) fn scan(
    context: &Context,
    table: Oid,
    columns: &[usize],
    hints: &[(usize, Vec<Value>)],
) -> Result<Vec<Batch>> {
    let table = context.engine().system_tables.get(table)?;
    let mut rows = Rows::new(table, columns, hints);
    context.interrupt().check()?;
    (table.definition.rows)(context, &mut rows)?;
    Ok(rows.finish())
}

/// The positions of the columns for which a hint is a look-up.
pub(crate) fn key_columns(context: &Context, table: Oid) -> Vec<usize> {
    let Ok(table) = context.engine().system_tables.get(table) else { return Vec::new() };
    let keys = tables::keys(table.definition.name);
    (0..table.names.len()).filter(|position| keys.contains(&table.names[*position])).collect()
}

pub(crate) fn estimated_rows(context: &Context, table: Oid) -> f64 {
    let table = context.engine().system_tables.get(table);
    table.map_or(1, |table| tables::estimated_rows(context, table.definition.name)) as f64
}
