//! `information_schema`, which shows each user only what they have some right to.

pub(super) mod access;
pub(super) mod constraints;
pub(super) mod relations;
pub(super) mod routines;
pub(super) mod usage;

use pgsub_catalog::{Privileges, Relation, oids};
use pgsub_functions::Registry;
use pgsub_types::{Datum, NO_TYPMOD, Oid, Type, Typmod, Value, oid, record, typmod};

use super::Fill;
use crate::Context;
use crate::system::{Rows, VirtualTable};

const fn view(name: &'static str, columns: &'static str, rows: Fill) -> VirtualTable {
    VirtualTable { schema: oids::INFORMATION_SCHEMA, name, oid: 0, columns, rows }
}

fn database_name(context: &Context) -> &str {
    context.catalog().database(context.database()).map_or("", |database| &database.name)
}

fn yes_or_no(flag: bool) -> &'static str {
    if flag { "YES" } else { "NO" }
}

fn owns(context: &Context, owner: Oid) -> bool {
    context.catalog().has_privileges_of(context.user(), owner)
}

/// What the user holds on the relation or on any of its columns. An owner holds everything.
fn privileges(context: &Context, relation: &Relation) -> Privileges {
    if owns(context, relation.owner) {
        return relation.acl_kind().all();
    }
    let (catalog, user) = (context.catalog(), context.user());
    let granted = relation.columns.iter().filter(|column| !column.acl.is_empty());
    granted.fold(catalog.relation_privileges(user, relation), |all, it| {
        all.with(catalog.column_privileges(user, relation, it.id))
    })
}

/// The relations of these kinds, less other sessions' temporary ones.
fn relations_of<'c>(
    context: &'c Context,
    rows: &Rows,
    kinds: &'static str,
) -> impl Iterator<Item = &'c Relation> + use<'c> {
    super::relations(context, rows).filter(move |relation| {
        kinds.contains(super::relations::kind(relation))
            && (!relation.is_temporary() || Some(relation.schema) == context.search_path().temporary)
    })
}

/// The sequence of an identity column is not shown.
fn is_identity(context: &Context, sequence: &Relation) -> bool {
    let owner = sequence.sequence.as_ref().and_then(|sequence| sequence.owned_by);
    let identity = owner.and_then(|(table, column)| context.catalog().relation(table)?.column(column)?.identity);
    identity.is_some_and(|identity| identity.sequence == sequence.oid)
}

/// A type as the standard describes it. A domain is described by the type under it.
struct Described<'c> {
    context: &'c Context,
    ty: Type,
    typmod: Typmod,
}

impl<'c> Described<'c> {
    fn new(context: &'c Context, ty: &Type, typmod: Typmod) -> Self {
        let (ty, typmod) =
            ty.domain_base().filter(|_| context.catalog().domain(ty.oid()).is_some()).unwrap_or((ty, typmod));
        Self { context, ty: ty.clone(), typmod }
    }

    fn data_type(&self) -> String {
        match self.ty.oid() {
            _ if self.ty.element().is_some() && !self.ty.is_domain() => "ARRAY".into(),
            _ if self.ty.oid() >= oids::FIRST_UNFIXED || Type::of_extension(self.ty.name()).is_some() => {
                "USER-DEFINED".into()
            }
            _ => self.ty.to_string(),
        }
    }

    fn schema(&self) -> &'c str {
        self.context.catalog().schema_name(self.context.names().type_schema(&self.ty))
    }

    fn length(&self) -> Option<usize> {
        match self.ty.oid() {
            oid::VARCHAR | oid::BPCHAR => typmod::length(self.typmod),
            oid::BIT | oid::VARBIT => usize::try_from(self.typmod).ok(),
            _ => None,
        }
    }

    fn octet_length(&self) -> Option<usize> {
        matches!(self.ty.oid(), oid::TEXT | oid::VARCHAR | oid::BPCHAR)
            .then(|| self.length().map_or(1 << 30, |it| it * 4))
    }

    fn precision(&self) -> Option<i64> {
        match self.ty.oid() {
            oid::INT2 | oid::INT4 | oid::INT8 => Some(i64::from(self.ty.length()) * 8),
            oid::FLOAT4 => Some(24),
            oid::FLOAT8 => Some(53),
            oid::NUMERIC => Some(typmod::precision_and_scale(self.typmod)?.0),
            _ => None,
        }
    }

    fn radix(&self) -> Option<i32> {
        if self.ty == Type::NUMERIC { Some(10) } else { self.precision().map(|_| 2) }
    }

    fn scale(&self) -> Option<i64> {
        match self.ty.oid() {
            oid::INT2 | oid::INT4 | oid::INT8 => Some(0),
            oid::NUMERIC => Some(typmod::precision_and_scale(self.typmod)?.1),
            _ => None,
        }
    }

    fn datetime_precision(&self) -> Option<i32> {
        match self.ty.oid() {
            oid::DATE => Some(0),
            oid::TIME | oid::TIMETZ | oid::TIMESTAMP | oid::TIMESTAMPTZ | oid::INTERVAL => {
                Some(Some(self.typmod & 0xFFFF).filter(|precision| *precision != 0xFFFF).unwrap_or(6))
            }
            _ => None,
        }
    }

    fn interval_type(&self) -> Option<String> {
        let described = Some(&self.ty).filter(|ty| **ty == Type::INTERVAL && self.typmod != NO_TYPMOD)?;
        Some(typmod::describe(described, self.typmod).split_once(' ')?.1.to_uppercase())
    }
}

/// The helpers behind PostgreSQL's views, which tools call in queries of their own.
pub fn register(r: &mut Registry) {
    type Property = fn(&Described) -> Value;
    let properties: [(&str, &str, Property); 7] = [
        ("char_max_length", "int4", |ty| ty.length().map(|length| length as i64).into()),
        ("char_octet_length", "int4", |ty| ty.octet_length().map(|length| length as i64).into()),
        ("numeric_precision", "int4", |ty| ty.precision().into()),
        ("numeric_precision_radix", "int4", |ty| ty.radix().into()),
        ("numeric_scale", "int4", |ty| ty.scale().into()),
        ("datetime_precision", "int4", |ty| ty.datetime_precision().into()),
        ("interval_type", "text", |ty| ty.interval_type().into()),
    ];
    for (name, result, property) in properties {
        r.scalar(&format!("information_schema._pg_{name}(oid, int4) -> {result}"), move |call, args| {
            let (context, typmod) = (call.state()?, args[1].int() as Typmod);
            Ok(Type::builtin(args[0].int() as Oid)
                .map_or(Value::Null, |ty| property(&Described { context, ty, typmod })))
        })
        .session();
    }
    // These take a row of pg_attribute and one of pg_type, and look through a domain.
    for (name, result, own, base) in
        [("id", "oid", "atttypid", "typbasetype"), ("mod", "int4", "atttypmod", "typtypmod")]
    {
        r.scalar(&format!("information_schema._pg_truetyp{name}(record, record) -> {result}"), move |call, args| {
            let field = |row: usize, name: &str| {
                let mut fields = record::fields(&call.arg_types[row], args[row].bytes());
                fields
                    .find(|(field, _)| field.name == name)
                    .map(|(_, value)| value)
                    .filter(|value| matches!(value, Datum::Int(_)))
            };
            Ok(if field(1, "typtype") == Some(Datum::Int(b'd'.into())) { field(1, base) } else { field(0, own) }.into())
        });
    }
}
