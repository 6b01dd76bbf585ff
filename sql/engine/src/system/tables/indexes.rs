//! Indexes, access methods and operator classes.

use pgsub_catalog::IndexMethod::{self, Brin, Btree, Gin, Gist, Hash, Spgist};
use pgsub_catalog::{ConstraintKind, KeyPart, ReplicaIdentity};
use pgsub_types::{Kind, Oid, Result, Type, oid};

use super::relations::HEAP;
use super::routines::support_function;
use super::{catalog, relations};
use crate::Context;
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable};

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_index",
        2610,
        "indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool, indnullsnotdistinct bool, \
         indisprimary bool, indisexclusion bool, indimmediate bool, indisclustered bool, indisvalid bool, \
         indcheckxmin bool = f, indisready bool = t, indislive bool = t, indisreplident bool, indkey int2vector, \
         indcollation oidvector, indclass oidvector, indoption int2vector, indexprs pg_node_tree, indpred pg_node_tree",
        indexes,
    ),
    catalog("pg_am", 2601, "oid oid, amname name, amhandler regproc, amtype char", methods),
    catalog(
        "pg_opclass",
        2616,
        "oid oid, opcmethod oid, opcname name, opcnamespace oid = 11, opcowner oid = 10, opcfamily oid, opcintype oid, \
         opcdefault bool, opckeytype oid = 0",
        |_, rows| {
            for it in operator_classes() {
                row!(rows, [it.oid, it.method.oid(), it.name(), it.oid, it.input, it.is_default]);
            }
            Ok(())
        },
    ),
    catalog(
        "pg_opfamily",
        2753,
        "oid oid, opfmethod oid, opfname name, opfnamespace oid = 11, opfowner oid = 10",
        |_, rows| {
            for it in operator_classes() {
                row!(rows, [it.oid, it.method.oid(), it.name()]);
            }
            Ok(())
        },
    ),
];

const OTHER_CLASSES: [(IndexMethod, &str, Oid); 9] = [
    (Btree, "text_pattern", oid::TEXT),
    (Btree, "varchar_pattern", oid::TEXT),
    (Btree, "bpchar_pattern", oid::BPCHAR),
    (Btree, "varchar", oid::TEXT),
    (Hash, "text_pattern", oid::TEXT),
    (Gin, "jsonb_path", oid::JSONB),
    (Gin, "gin_trgm", oid::TEXT),
    (Gist, "gist_trgm", oid::TEXT),
    (Gist, "inet", oid::INET),
];

/// Each is a family of its own.
struct OperatorClass {
    oid: Oid,
    method: IndexMethod,
    stem: &'static str,
    input: Oid,
    is_default: bool,
}

impl OperatorClass {
    fn name(&self) -> String {
        format!("{}{}_ops", self.stem, if self.method == Brin { "_minmax" } else { "" })
    }
}

/// The type that the default class for values of `ty` is declared on.
fn class_input(ty: &Type) -> Oid {
    match ty.kind() {
        Kind::Varchar => oid::TEXT,
        Kind::Reg => oid::OID,
        Kind::Inet => oid::INET,
        Kind::Enum => oid::ANYENUM,
        Kind::Array => oid::ANYARRAY,
        Kind::Range => oid::ANYRANGE,
        Kind::Multirange => oid::ANYMULTIRANGE,
        Kind::Record => oid::RECORD,
        _ => ty.base().oid(),
    }
}

/// Below the OIDs of users' objects, which dumps would include; 0 for a type that has no class here.
fn default_class_oid(method: IndexMethod, input: Oid) -> Oid {
    let place = Type::BUILTINS.iter().position(|ty| ty.oid() == input);
    place.map_or(0, |place| 10_000 + place as Oid * 8 + method as Oid)
}

fn operator_classes() -> impl Iterator<Item = OperatorClass> {
    let has_default = |method, ty: &Type| match (method, ty.oid()) {
        (_, input) if input != class_input(ty) => false,
        (Gin, input) => matches!(input, oid::ANYARRAY | oid::TSVECTOR | oid::JSONB),
        (Gist | Spgist, input) => {
            matches!(input, oid::ANYRANGE | oid::ANYMULTIRANGE | oid::TSVECTOR) || ty.kind() == Kind::Geometric
        }
        (_, oid::ANYARRAY | oid::ANYENUM | oid::ANYRANGE | oid::ANYMULTIRANGE) => true,
        _ => ty.kind() != Kind::Pseudo && pgsub_types::check_comparable(ty).is_ok(),
    };
    let defaults = IndexMethod::ALL.into_iter().flat_map(move |method| {
        Type::BUILTINS.iter().filter(move |ty| has_default(method, ty)).map(move |ty| OperatorClass {
            oid: default_class_oid(method, ty.oid()),
            method,
            stem: ty.name().trim_start_matches("any"),
            input: ty.oid(),
            is_default: true,
        })
    });
    let others = (1..).zip(OTHER_CLASSES);
    defaults.chain(others.map(|(oid, (method, stem, input))| OperatorClass {
        oid,
        method,
        stem,
        input,
        is_default: false,
    }))
}

pub(super) fn operator_class(method: IndexMethod, part: &KeyPart) -> Oid {
    let stem =
        part.operator_class.as_ref().and_then(|name| name.split(' ').next()?.rsplit('.').next()?.strip_suffix("_ops"));
    let named = OTHER_CLASSES.iter().position(|class| class.0 == method && Some(class.1) == stem);
    named.map_or_else(|| default_class_oid(method, class_input(&part.ty)), |place| place as Oid + 1)
}

fn indexes(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations(context, rows) {
        for it in table.visible_indexes() {
            let constraint = table.constraint_of_index(it.oid);
            let kind = constraint.map(|constraint| &constraint.kind);
            row!(
                rows,
                [
                    it.oid,
                    table.oid,
                    it.parts.len() + it.include.len(),
                    it.parts.len(),
                    it.unique,
                    it.nulls_not_distinct,
                    matches!(kind, Some(ConstraintKind::PrimaryKey { .. })),
                    matches!(kind, Some(ConstraintKind::Exclusion { .. })),
                    constraint.is_none_or(|constraint| !constraint.deferrable),
                    it.clustered,
                    !it.incomplete,
                    table.replica_identity == ReplicaIdentity::Index(it.oid),
                    values::vector(
                        it.parts.iter().map(|part| part.column().unwrap_or(0)).chain(it.include.iter().copied())
                    ),
                    values::vector(it.parts.iter().map(|part| part.collation)),
                    values::vector(it.parts.iter().map(|part| operator_class(it.method, part))),
                    values::vector(
                        it.parts.iter().map(|part| u8::from(part.descending) | u8::from(part.nulls_first) << 1)
                    ),
                    it.columns().is_none().then(|| Node::IndexKeys.of(it.oid)),
                    it.predicate.as_ref().map(|_| Node::Predicate.of(it.oid)),
                ]
            );
        }
    }
    Ok(())
}

fn methods(_: &Context, rows: &mut Rows) -> Result<()> {
    row!(rows, [HEAP, "heap", support_function("heap_tableam_handler"), 't']);
    for method in IndexMethod::ALL {
        let stem = match method {
            Btree => "bt",
            Spgist => "spg",
            _ => method.name(),
        };
        row!(rows, [method.oid(), method.name(), support_function(&format!("{stem}handler")), 'i']);
    }
    Ok(())
}

pub(super) fn default_btree_class(ty: &Type) -> Oid {
    default_class_oid(Btree, class_input(ty))
}
