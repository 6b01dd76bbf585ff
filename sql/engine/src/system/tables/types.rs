//! Types, casts and collations.

use pgsub_catalog::collation::DEFAULT_COLLATION;
use pgsub_catalog::{Domain, Enum, Grant, LocaleProvider, Object, TypeDefinition, oids};
use pgsub_functions::CastContext;
use pgsub_types::{Kind, NO_TYPMOD, Oid, Result, Type, oid};

use super::routines::{function_named, support_function};
use super::{catalog, objects};
use crate::Context;
use crate::system::definitions::Describer;
use crate::system::rows::row;
use crate::system::values::{self, Node};
use crate::system::{Rows, VirtualTable, classes};

pub(super) const TABLES: &[VirtualTable] = &[
    catalog(
        "pg_type",
        classes::TYPE,
        "oid oid, typname name, typnamespace oid, typowner oid, typlen int2, typbyval bool, typtype char, \
         typcategory char, typispreferred bool, typisdefined bool, typdelim char, typrelid oid, \
         typsubscript regproc, typelem oid, typarray oid, typinput regproc, typoutput regproc, typreceive regproc, \
         typsend regproc, typmodin regproc = -, typmodout regproc = -, typanalyze regproc = -, typalign char, \
         typstorage char, typnotnull bool, typbasetype oid, typtypmod int4, typndims int4, typcollation oid, \
         typdefaultbin pg_node_tree, typdefault text, typacl _aclitem",
        types,
    ),
    catalog("pg_enum", 3501, "oid oid, enumtypid oid, enumsortorder float4, enumlabel name", labels),
    catalog(
        "pg_range",
        3541,
        "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc = -, \
         rngsubdiff regproc = -",
        ranges,
    ),
    catalog(
        "pg_cast",
        2605,
        "oid oid, castsource oid, casttarget oid, castfunc oid, castcontext char, castmethod char",
        casts,
    ),
    catalog(
        "pg_collation",
        classes::COLLATION,
        "oid oid, collname name, collnamespace oid, collowner oid, collprovider char, collisdeterministic bool, \
         collencoding int4 = -1, collcollate text, collctype text, colllocale text, collicurules text = null, \
         collversion text = null",
        collations,
    ),
];

const RANGES: [(Oid, Type, Oid); 6] = [
    (oid::INT4RANGE, Type::INT4, oid::INT4MULTIRANGE),
    (oid::NUMRANGE, Type::NUMERIC, oid::NUMMULTIRANGE),
    (oid::TSRANGE, Type::TIMESTAMP, oid::TSMULTIRANGE),
    (oid::TSTZRANGE, Type::TIMESTAMPTZ, oid::TSTZMULTIRANGE),
    (oid::DATERANGE, Type::DATE, oid::DATEMULTIRANGE),
    (oid::INT8RANGE, Type::INT8, oid::INT8MULTIRANGE),
];

/// A dump must declare the layout that a base type's functions have in PostgreSQL.
fn layout(ty: &Type) -> &Type {
    ty.like().unwrap_or(ty)
}

pub(super) fn is_by_value(ty: &Type) -> bool {
    let ty = layout(ty);
    matches!(ty.length(), 1 | 2 | 4 | 8) && ty.kind() != Kind::MacAddr
}

pub(super) fn alignment(ty: &Type) -> char {
    let ty = layout(ty).base();
    match (ty.kind(), ty.length()) {
        (Kind::Array, _) if ty.element().is_some_and(|element| alignment(element) == 'd') => 'd',
        (Kind::Name | Kind::Uuid, _) | (_, 1 | -2) => 'c',
        (Kind::MacAddr, _) => 'i',
        (_, 2 | 6) => 's',
        (Kind::Geometric | Kind::Record, _) | (_, 8..) => 'd',
        (Kind::Range | Kind::Multirange, _) if ty.name().starts_with("ts") || ty.name().starts_with("int8") => 'd',
        _ => 'i',
    }
}

pub(super) fn storage(ty: &Type) -> char {
    let ty = layout(ty);
    match (ty.kind(), ty.base().oid()) {
        _ if ty.length() != -1 => 'p',
        (Kind::TsQuery, _) | (_, oid::INT2VECTOR | oid::OIDVECTOR) => 'p',
        (Kind::Numeric | Kind::Inet, _) => 'm',
        _ => 'x',
    }
}

pub(super) fn is_true_array(ty: &Type) -> bool {
    ty.element().is_some_and(|element| element.array_oid() == ty.oid())
}

/// The name of the type's `in`, `out`, `recv` or `send` function. Drivers tell kinds of type apart by these.
pub(super) fn io_function(ty: &Type, direction: &str) -> String {
    let ty = if matches!(direction, "out" | "send") { ty.base() } else { ty };
    let stem = match ty.kind() {
        _ if ty.is_domain() => "domain_",
        _ if is_true_array(ty) => "array_",
        Kind::Record => "record_",
        Kind::Enum => "enum_",
        Kind::Range => "range_",
        Kind::Multirange => "multirange_",
        Kind::Money => "cash_",
        _ if ty.oid() == oid::POLYGON => "poly_",
        _ if ty.oid() == oid::REFCURSOR || ty.oid() >= oids::FIRST_USER => "text",
        Kind::Bytea | Kind::Reg | Kind::Bpchar | Kind::Varchar | Kind::Float4 | Kind::Float8 => ty.name(),
        Kind::TsVector | Kind::TsQuery | Kind::Citext | Kind::Unknown => ty.name(),
        _ if ty.oid() <= oid::OIDVECTOR || matches!(ty.oid(), oid::ACLITEM | oid::XID8) => ty.name(),
        _ => return format!("{}_{direction}", ty.name()),
    };
    format!("{stem}{direction}")
}

fn types(context: &Context, rows: &mut Rows) -> Result<()> {
    match rows.wanted_keys() {
        Some((_, oids)) => {
            oids.into_iter().filter_map(Type::builtin).try_for_each(|ty| type_row(context, rows, &ty, None))
        }
        None => Type::BUILTINS.iter().try_for_each(|ty| type_row(context, rows, ty, None)),
    }?;
    for object in objects(context, rows) {
        for ty in object.type_oids().into_iter().flatten().filter_map(|oid| context.catalog().type_by_oid(oid)) {
            type_row(context, rows, &ty, Some(object))?;
        }
    }
    Ok(())
}

fn type_row(context: &Context, rows: &mut Rows, ty: &Type, object: Option<&Object>) -> Result<()> {
    let catalog = context.catalog();
    let own = catalog.user_type(ty.oid());
    let domain: Option<&Domain> = own.and_then(|own| own.as_domain());
    let acl: &Option<Vec<Grant>> = own.map_or(&None, |own| &own.acl);
    let element = ty.element().filter(|_| !ty.is_domain());
    let default = || domain.and_then(|domain| domain.default.as_ref());
    let is_shell = own.is_some_and(|own| matches!(own.definition, TypeDefinition::Shell));
    let io = |direction| match (own.map(|own| &own.definition), direction) {
        (Some(TypeDefinition::Base { input, .. }), "in") => *input,
        (Some(TypeDefinition::Base { output, .. }), "out") => *output,
        (Some(TypeDefinition::Base { .. }), _) => 0,
        _ => function_named(context, &io_function(ty, direction)),
    };
    row!(
        rows,
        [
            ty.oid(),
            pgsub_types::text::truncate_name(ty.name()),
            object.map_or(oids::PG_CATALOG, Object::schema),
            object.map_or(oids::SUPERUSER, Object::owner),
            layout(ty).length(),
            is_by_value(ty),
            match (own.map(|own| &own.definition), ty.kind()) {
                (Some(TypeDefinition::Domain(_)), _) => 'd',
                (Some(TypeDefinition::Shell), _) => 'p',
                (_, Kind::Range) => 'r',
                _ if ty.category() == b'P' || matches!(ty.oid(), oid::UNKNOWN | oid::RECORD_ARRAY) => 'p',
                (_, Kind::Multirange) => 'm',
                (_, Kind::Enum) => 'e',
                (_, Kind::Record) => 'c',
                _ => 'b',
            },
            ty.category(),
            ty.is_preferred(),
            !is_shell,
            if matches!(ty.base().oid(), oid::BOX | oid::BOX_ARRAY) { ';' } else { ',' },
            object.filter(|object| matches!(object, Object::Relation(_)) && element.is_none()).map_or(0, Object::oid),
            element.map_or(0, |_| support_function("array_subscript_handler")),
            element.map_or(if ty.oid() == oid::NAME { oid::CHAR } else { 0 }, Type::oid),
            ty.array_oid(),
            io("in"),
            io("out"),
            io("recv"),
            io("send"),
            alignment(ty),
            storage(ty),
            domain.is_some_and(Domain::not_null),
            domain.map_or(0, |domain| domain.base),
            domain.map_or(NO_TYPMOD, |domain| domain.typmod),
            i32::from(domain.is_some() && ty.element().is_some()),
            catalog.type_collation(ty),
            default().map(|_| Node::DomainDefault.of(ty.oid())),
            default().and_then(|_| Describer::new(context, false).domain_default(ty.oid())),
            values::optional_acl(catalog, acl),
        ]
    );
    Ok(())
}

fn labels(context: &Context, rows: &mut Rows) -> Result<()> {
    for object in objects(context, rows) {
        let Object::Type(ty) = object else { continue };
        let Some(Enum { labels, .. }) = ty.as_enum() else { continue };
        let orders: Vec<f32> = labels.iter().map(|label| (label.rank as f64 / Enum::RANK_STEP as f64) as f32).collect();
        // A float4 tells fewer places apart than a rank does.
        let are_distinct = orders.is_sorted_by(|a, b| a < b);
        for (position, (label, order)) in labels.iter().zip(orders).enumerate() {
            row!(rows, [label.oid, ty.oid, if are_distinct { order } else { position as f32 + 1.0 }, &label.name]);
        }
    }
    Ok(())
}

fn ranges(context: &Context, rows: &mut Rows) -> Result<()> {
    let class = super::indexes::default_btree_class;
    for (range, subtype, multirange) in RANGES {
        row!(rows, [range, subtype.oid(), multirange, 0, class(&subtype)]);
    }
    for object in objects(context, rows) {
        if let Object::Type(ty) = object
            && let TypeDefinition::Range(range) = &ty.definition
        {
            let subtype = context.catalog().type_by_oid(range.subtype);
            row!(rows, [ty.oid, range.subtype, range.multirange, range.collation, subtype.as_ref().map_or(0, class)]);
        }
    }
    Ok(())
}

fn casts(context: &Context, rows: &mut Rows) -> Result<()> {
    let mut casts: Vec<_> = context.engine().registry().all_casts().collect();
    casts.sort_unstable_by_key(|(from, to, _)| (*from, *to));
    for (oid, (from, to, cast)) in (10_000_u32..).zip(casts) {
        row!(
            rows,
            [
                oid,
                from,
                to,
                cast.function.map_or(0, |function| function.oid),
                match cast.context {
                    CastContext::Implicit => 'i',
                    CastContext::Assignment => 'a',
                    CastContext::Explicit => 'e',
                },
                if cast.function.is_some() { 'f' } else { 'b' },
            ]
        );
    }
    for it in context.catalog().accessories().filter(|it| it.database == context.database()) {
        if let pgsub_catalog::AccessoryKind::Cast { context, method } = it.kind {
            row!(rows, [it.oid, it.types[0], it.types[1], it.function.unwrap_or(0), context, method]);
        }
    }
    Ok(())
}

pub(super) fn provider_letter(provider: LocaleProvider) -> char {
    match provider {
        LocaleProvider::Libc => 'c',
        LocaleProvider::Icu => 'i',
        LocaleProvider::Builtin => 'b',
    }
}

fn collations(context: &Context, rows: &mut Rows) -> Result<()> {
    for object in objects(context, rows) {
        let Object::Collation(it) = object else { continue };
        let name = (it.oid != DEFAULT_COLLATION).then_some(&it.locale.name);
        let is_libc = it.locale.provider == LocaleProvider::Libc;
        row!(
            rows,
            [
                it.oid,
                &it.name,
                it.schema,
                it.owner,
                name.map_or('d', |_| provider_letter(it.locale.provider)),
                !it.locale.nondeterministic,
                name.filter(|_| is_libc),
                name.filter(|_| is_libc),
                name.filter(|_| !is_libc),
            ]
        );
    }
    Ok(())
}
