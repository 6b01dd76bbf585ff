//! `pg_depend` and `pg_shdepend`, from which a dump takes its order.

use pgsub_catalog::{Catalog, Object, RelationKind, TypeDefinition, Use, oids};
use pgsub_types::{Oid, Result};

use super::columns::default_oid;
use super::{catalog, extensions, objects, routines};
use crate::Context;
use crate::ddl::{Item, pieces};
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable, classes};

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_depend",
        2608,
        "classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype char",
        dependencies,
    ),
    catalog(
        "pg_shdepend",
        1214,
        "dbid oid, classid oid, objid oid, objsubid int4 = 0, refclassid oid = 1260, refobjid oid, deptype char = o",
        |context, rows| {
            for it in context.catalog().objects().filter(|object| object.owner() >= oids::FIRST_USER) {
                row!(rows, [it.database(), classes::of_object(it), it.oid(), it.owner()]);
            }
            Ok(())
        },
    ),
];

/// A catalog, an OID in it, and a column or 0.
type Address = (Oid, Oid, u16);

const NORMAL: char = 'n';
const AUTOMATIC: char = 'a';
const INTERNAL: char = 'i';
const MEMBER: char = 'e';

fn dependencies(context: &Context, rows: &mut Rows) -> Result<()> {
    let catalog = context.catalog();
    let extension = |oid| (classes::EXTENSION, oid, 0);
    let installed = extensions::installed(context);
    let mut links = vec![((classes::LANGUAGE, routines::PLPGSQL, 0), extension(extensions::PLPGSQL), MEMBER)];
    for function in context.engine().registry().all_functions().iter().filter(|function| function.schema == "pgsub") {
        links.push(((classes::PROC, function.oid, 0), extension(extensions::PGSUB), MEMBER));
    }
    for object in objects(context, rows) {
        let whole = (classes::of_object(object), object.oid(), 0);
        match object {
            _ if [object.oid(), object.schema()].contains(&oids::PGSUB_SCHEMA) => {
                links.push((whole, extension(extensions::PGSUB), MEMBER))
            }
            _ if object.oid() < oids::FIRST_USER => continue,
            // No statement could make it elsewhere: it comes with an extension.
            Object::Type(ty) if matches!(ty.definition, TypeDefinition::Opaque) => {
                let own = installed.iter().find(|extension| extension.name == ty.name);
                links.push((whole, extension(own.map_or(extensions::PGSUB, |own| own.oid)), MEMBER));
            }
            // Dumps leave out what is internal to a range, which makes it again.
            Object::Type(ty) if let TypeDefinition::Multirange(range) = ty.definition => {
                links.push((whole, (classes::TYPE, range, 0), INTERNAL))
            }
            _ => {}
        }
        add_links(catalog, object, &mut links);
    }
    for (from, to, kind) in links {
        row!(rows, [from.0, from.1, from.2, to.0, to.1, to.2, kind]);
    }
    Ok(())
}

fn add_links(catalog: &Catalog, object: &Object, links: &mut Vec<(Address, Address, char)>) {
    let whole = (classes::of_object(object), object.oid(), 0);
    let relation = catalog.relation(object.oid());
    if let Some([own, array]) = object.type_oids() {
        links.push(((classes::TYPE, array, 0), (classes::TYPE, own, 0), INTERNAL));
        match relation.map(|relation| relation.kind) {
            Some(RelationKind::Composite) => links.push((whole, (classes::TYPE, own, 0), INTERNAL)),
            Some(_) => links.push(((classes::TYPE, own, 0), whole, INTERNAL)),
            None => {}
        }
    }
    let rule = relation.filter(|view| view.query.is_some()).map(|view| (classes::REWRITE, view.oid, 0));
    links.extend(rule.map(|rule| (rule, whole, INTERNAL)));
    for piece in pieces(object) {
        let from = match piece.item {
            Item::Object(_) => whole,
            Item::Column(table, column) => (classes::CLASS, table, column),
            Item::Default(table, column) => (classes::DEFAULT, default_oid(table, column), 0),
            Item::Index(oid) if catalog.index(oid).is_some_and(|(_, index)| index.row_hash) => continue,
            item => (classes::of(catalog, item.oid()).unwrap_or(0), item.oid(), 0),
        };
        let is_on_whole = match piece.item {
            Item::Rule(_) | Item::Trigger(_) | Item::Policy(_) => true,
            Item::Index(_) | Item::Constraint(_) => piece.belongs_to.is_empty(),
            _ => false,
        };
        links.extend(is_on_whole.then_some((from, whole, AUTOMATIC)));
        for to in piece.needs.iter().filter_map(|used| address(catalog, *used)).filter(|to| to.1 != from.1) {
            let from = rule.filter(|_| from == whole && to.0 != classes::NAMESPACE).unwrap_or(from);
            links.push((from, to, NORMAL));
        }
        let mut owners: Vec<Address> = piece.belongs_to.iter().filter_map(|used| address(catalog, *used)).collect();
        // An index that implements a constraint reaches its columns through that.
        if matches!(piece.item, Item::Index(_)) && owners.iter().any(|owner| owner.0 == classes::CONSTRAINT) {
            owners.retain(|owner| owner.2 == 0);
        }
        for to in owners {
            let identity = catalog.relation(to.1).and_then(|table| table.column(to.2)?.identity);
            let kind = match piece.item {
                Item::Index(_) if to.0 == classes::CONSTRAINT => INTERNAL,
                Item::Object(oid) if identity.is_some_and(|identity| identity.sequence == oid) => INTERNAL,
                Item::Index(_) | Item::Constraint(_) | Item::Trigger(_) if to.0 == from.0 && to.2 == 0 => 'P',
                _ => AUTOMATIC,
            };
            links.push((from, to, kind));
        }
    }
}

/// Nothing is recorded as depending on what is built in.
fn address(catalog: &Catalog, used: Use) -> Option<Address> {
    match used {
        Use::Object(oid) if oid < oids::FIRST_USER && oid != oids::POSTGRES_PUBLIC => None,
        Use::Object(oid) => Some((classes::of(catalog, oid)?, oid, 0)),
        Use::Column(table, column) => Some((classes::CLASS, table, column)),
    }
}
