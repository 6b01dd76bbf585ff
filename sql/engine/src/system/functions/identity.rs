//! `pg_identify_object`: a name that holds under any search path.

use pgsub_catalog::{Catalog, Names, Object, RelationKind, RoutineKind, SearchPath, TypeDefinition};
use pgsub_functions::{Registry, rows};
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Datum, Error, Oid, Result, Type, Value};

use super::oid;
use crate::Context;
use crate::system::classes;

struct Identity {
    kind: String,
    schema: Option<String>,
    /// Only if it is unique in its schema.
    name: Option<String>,
    text: String,
}

pub(super) fn register(r: &mut Registry) {
    let signature = "pg_identify_object(oid, oid, int4) -> (type text, schema text, name text, identity text)";
    r.set(signature, |call, args| {
        let quoted = |name: Option<String>| name.map(|name| quote_identifier(&name).into_owned()).into();
        let row = |it: Identity| [it.kind.into(), quoted(it.schema), quoted(it.name), it.text.into()];
        Ok(rows::tuples([identify(call.state()?, args)?.map_or([const { Value::Null }; 4], row)]))
    })
    .session();
}

fn identify(context: &Context, args: &[Datum]) -> Result<Option<Identity>> {
    let (catalog, class, object, column) = (context.catalog(), oid(args[0]), oid(args[1]), args[2].int());
    let Some(container) = catalog.container(object) else { return Ok(None) };
    let names = Names { catalog, path: &SearchPath::empty(context.database()) };
    let table = catalog.relation(container.oid());
    let whole = Identity::of(names, container);
    Ok(match class {
        classes::CLASS if column != 0 => {
            table.and_then(|table| table.column(column.try_into().ok()?)).map(|column| Identity {
                kind: format!("{} column", whole.kind),
                text: format!("{}.{}", whole.text, quote_identifier(&column.name)),
                ..whole
            })
        }
        classes::CLASS if object != container.oid() => {
            names.class_parts(object).map(|(schema, name)| Identity::named(catalog, "index", schema, name))
        }
        classes::TYPE => catalog.type_by_oid(object).map(|ty| {
            let text = names.type_name(object, None);
            Identity { text, ..Identity::named(catalog, "type", container.schema(), ty.name()) }
        }),
        classes::CONSTRAINT => catalog.constraint(object).map(|(_, constraint)| match container {
            Object::Type(ty) if matches!(ty.definition, TypeDefinition::Domain(_)) => {
                whole.member("domain constraint", &constraint.name)
            }
            _ => whole.member("table constraint", &constraint.name),
        }),
        classes::TRIGGER => table
            .and_then(|it| it.triggers.iter().find(|it| it.oid == object))
            .map(|it| Identity { schema: None, ..whole.member("trigger", &it.name) }),
        classes::POLICY => table
            .and_then(|it| it.policies.iter().find(|it| it.oid == object))
            .map(|it| Identity { schema: None, ..whole.member("policy", &it.name) }),
        _ if class == classes::of_object(container) => Some(whole),
        _ => return Err(Error::unsupported(format_args!("identifying an object of catalog {}", names.class(class)))),
    })
}

impl Identity {
    /// `schema` is 0 for an object outside any.
    fn named(catalog: &Catalog, kind: &str, schema: Oid, name: &str) -> Identity {
        let schema = catalog.schema(schema).map(|schema| schema.name.clone());
        let text = schema.as_deref().into_iter().chain([name]).map(quote_identifier).collect::<Vec<_>>().join(".");
        Identity { kind: kind.into(), schema, name: Some(name.into()), text }
    }

    fn of(names: Names, object: &Object) -> Identity {
        let kind = match object {
            Object::Relation(relation) if relation.kind == RelationKind::Composite => "composite type",
            Object::Routine(routine) if matches!(routine.kind, RoutineKind::Aggregate(_)) => "aggregate",
            _ => crate::ddl::noun_of(object),
        };
        let plain = Identity::named(names.catalog, kind, object.schema(), object.name());
        let Object::Routine(routine) = object else { return plain };
        // Here even a built-in type is qualified, unless SQL has a keyword for it.
        let qualified = |oid: Oid| {
            let shown = names.type_name(oid, None);
            let is_plain =
                |ty: Type| shown.trim_end_matches("[]") == quote_identifier(ty.element().unwrap_or(&ty).name());
            if Type::builtin(oid).is_some_and(is_plain) { format!("pg_catalog.{shown}") } else { shown }
        };
        let arguments: Vec<_> = routine.inputs().map(|input| qualified(input.type_oid)).collect();
        Identity { name: None, text: format!("{}({})", plain.text, arguments.join(",")), ..plain }
    }

    fn member(&self, kind: &str, name: &str) -> Identity {
        Identity {
            kind: kind.into(),
            schema: self.schema.clone(),
            text: format!("{} on {}", quote_identifier(name), self.text),
            name: None,
        }
    }
}
