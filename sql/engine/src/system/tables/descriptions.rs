//! Comments on objects.

use pgsub_catalog::{ColumnId, Object, RelationKind};
use pgsub_types::{Oid, Result};

use super::{catalog, extensions, objects};
use crate::Context;
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable, classes};

pub(super) const TABLES: &[VirtualTable] = &[
    catalog("pg_description", 2609, "objoid oid, classoid oid, objsubid int4, description text", descriptions),
    catalog("pg_shdescription", 2396, "objoid oid, classoid oid, description text", |context, rows| {
        for it in context.catalog().objects().filter(|object| is_shared(object)).flat_map(comments) {
            row!(rows, [it.oid, it.class, it.text]);
        }
        Ok(())
    }),
];

pub struct Comment<'a> {
    pub oid: Oid,
    pub class: Oid,
    pub column: ColumnId,
    pub text: &'a str,
}

fn is_shared(object: &Object) -> bool {
    matches!(object, Object::Database(_) | Object::Role(_))
}

/// Those on the object and on its parts.
pub fn comments<'a>(object: &'a Object) -> Vec<Comment<'a>> {
    let mut found = Vec::new();
    let mut add = |oid, class, column, comment: &'a Option<String>| {
        found.extend(comment.as_deref().map(|text| Comment { oid, class, column, text }))
    };
    let (oid, class) = (object.oid(), classes::of_object(object));
    match object {
        Object::Relation(it) if it.kind == RelationKind::Composite => add(it.row_type, classes::TYPE, 0, &it.comment),
        _ => add(oid, class, 0, object.comment()),
    }
    object.constraints().iter().for_each(|it| add(it.oid, classes::CONSTRAINT, 0, &it.comment));
    if let Object::Relation(table) = object {
        table.columns.iter().for_each(|it| add(oid, class, it.id, &it.comment));
        table.indexes.iter().for_each(|it| add(it.oid, class, 0, &it.comment));
        table.triggers.iter().for_each(|it| add(it.oid, classes::TRIGGER, 0, &it.comment));
        table.rules.iter().for_each(|it| add(it.oid, classes::REWRITE, 0, &it.comment));
        table.policies.iter().for_each(|it| add(it.oid, classes::POLICY, 0, &it.comment));
    }
    found
}

pub fn of_extension(context: &Context, oid: Oid) -> Option<String> {
    extensions::installed(context).into_iter().find(|extension| extension.oid == oid)?.comment
}

fn descriptions(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in objects(context, rows).into_iter().filter(|object| !is_shared(object)).flat_map(comments) {
        row!(rows, [it.oid, it.class, it.column, it.text]);
    }
    for it in extensions::installed(context).iter().filter(|extension| extension.comment.is_some()) {
        row!(rows, [it.oid, classes::EXTENSION, 0, it.comment.as_ref()]);
    }
    Ok(())
}
