//! The OIDs of the catalogs, by which `pg_depend` and `pg_description` say what kind of object they mean.

use pgsub_catalog::{AccessoryKind, Catalog, Object};
use pgsub_types::Oid;

pub const TYPE: Oid = 1247;
pub const PROC: Oid = 1255;
pub const CLASS: Oid = 1259;
pub const ROLE: Oid = 1260;
pub const DATABASE: Oid = 1262;
pub const DEFAULT: Oid = 2604;
pub const CONSTRAINT: Oid = 2606;
pub const LANGUAGE: Oid = 2612;
pub const NAMESPACE: Oid = 2615;
pub const CAST: Oid = 2605;
pub const OPERATOR_CLASS: Oid = 2616;
pub const OPERATOR: Oid = 2617;
pub const REWRITE: Oid = 2618;
pub const TRIGGER: Oid = 2620;
pub const EXTENSION: Oid = 3079;
pub const POLICY: Oid = 3256;
pub const STATISTICS: Oid = 3381;
pub const COLLATION: Oid = 3456;
pub const DICTIONARY: Oid = 3600;
pub const CONFIGURATION: Oid = 3602;
pub const SUBSCRIPTION: Oid = 6100;
pub const PUBLICATION: Oid = 6104;
pub const PUBLISHED_TABLE: Oid = 6106;

pub fn of_object(object: &Object) -> Oid {
    match object {
        Object::Database(_) => DATABASE,
        Object::Role(_) => ROLE,
        Object::Schema(_) => NAMESPACE,
        Object::Collation(_) => COLLATION,
        Object::Type(_) => TYPE,
        Object::Relation(_) => CLASS,
        Object::Routine(_) => PROC,
        Object::Accessory(it) => match it.kind {
            AccessoryKind::Operator => OPERATOR,
            AccessoryKind::Statistics => STATISTICS,
            AccessoryKind::Dictionary => DICTIONARY,
            AccessoryKind::Configuration => CONFIGURATION,
            AccessoryKind::Cast { .. } => CAST,
            AccessoryKind::HashClass => OPERATOR_CLASS,
        },
        Object::Subscription(_) => SUBSCRIPTION,
        Object::Publication(_) => PUBLICATION,
    }
}

/// The catalog that lists an object, or a part of one.
pub fn of(catalog: &Catalog, oid: Oid) -> Option<Oid> {
    let object = catalog.container(oid)?;
    Some(match object {
        _ if object.oid() == oid => of_object(object),
        _ if object.type_oids().is_some_and(|types| types.contains(&oid)) => TYPE,
        Object::Relation(table) if table.index(oid).is_some() => CLASS,
        Object::Relation(table) if table.triggers.iter().any(|trigger| trigger.oid == oid) => TRIGGER,
        Object::Relation(table) if table.policies.iter().any(|policy| policy.oid == oid) => POLICY,
        Object::Relation(table) if table.publications.iter().any(|it| it.oid == oid) => PUBLISHED_TABLE,
        Object::Relation(table) if table.rules.iter().any(|rule| rule.oid == oid) => REWRITE,
        _ => CONSTRAINT,
    })
}
