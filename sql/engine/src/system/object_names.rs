//! The text of `regclass`, `regtype` and their kin, both ways.

use pgsub_catalog::{AccessoryKind, Routine, oids, text_search};
use pgsub_functions::Operator;
use pgsub_planner::parse::{Parser, parse_all, truncate_identifier};
use pgsub_types::identifier::{quote_identifier, split_identifiers_at};
use pgsub_types::{Error, Oid, Result, Type, bail, error, oid};

use super::tables::routines;
use crate::Context;

pub(super) fn routine(context: &Context, routine: &Routine) -> String {
    if routine.schema == oids::PG_CATALOG {
        quote_identifier(&routine.name).into()
    } else {
        context.names().routine(routine)
    }
}

fn operator_by_oid(context: &Context, oid: Oid) -> Option<&Operator> {
    context.engine().registry().all_operators().find(|operator| operator.oid == oid)
}

pub fn name_of(context: &Context, reg_type: Oid, object: Oid) -> Option<String> {
    let (catalog, names) = (context.catalog(), context.names());
    Some(match reg_type {
        _ if context.is_in_other_database(object) => return None,
        oid::REGCLASS => names.class(object),
        oid::REGTYPE => names.type_name(object, None),
        oid::REGNAMESPACE => quote_identifier(&catalog.schema(object)?.name).into(),
        oid::REGROLE => quote_identifier(&catalog.role(object)?.name).into(),
        oid::REGCOLLATION => names.collation(object),
        oid::REGCONFIG | oid::REGDICTIONARY => {
            let kind = text_search_kind(reg_type);
            match catalog.accessory(object).filter(|it| it.kind == kind) {
                Some(it) if names.path.text_search_object(catalog, kind, None, &it.name) == Ok(object) => {
                    quote_identifier(&it.name).into()
                }
                Some(it) => names.qualified(it.schema, &it.name),
                None => text_search::BUILT_IN.iter().find(|it| (it.0, it.1) == (kind, object))?.2.into(),
            }
        }
        oid::REGPROC => {
            let found = routines::find(context, object)?;
            match overloads(context, None, &found.name).ok()?[..] {
                [(only, _)] if only == object => quote_identifier(&found.name).into(),
                _ => names.qualified(found.schema, &found.name),
            }
        }
        oid::REGPROCEDURE => {
            let found = routines::find(context, object)?;
            let types: Vec<String> = found.inputs().map(|input| names.type_name(input.type_oid, None)).collect();
            format!("{}({})", routine(context, &found), types.join(","))
        }
        oid::REGOPER | oid::REGOPERATOR if let Some(it) = catalog.accessory(object) => {
            let (name, types) = (&it.name, Vec::from_iter(it.types.iter().map(|ty| names.type_name(*ty, None))));
            let is_found = match reg_type {
                oid::REGOPER => look_up(context, reg_type, name) == Ok(object),
                _ => names.accessory_is_visible(it),
            };
            let name = if is_found {
                name.clone()
            } else {
                format!("{}.{name}", quote_identifier(catalog.schema_name(it.schema)))
            };
            match &types[..] {
                _ if reg_type == oid::REGOPER => name,
                [right] => format!("{name}(NONE,{right})"),
                _ => format!("{name}({})", types.join(",")),
            }
        }
        oid::REGOPER => {
            let name = operator_by_oid(context, object)?.name;
            if context.engine().registry().operators(name).len() == 1 {
                name.into()
            } else {
                format!("pg_catalog.{name}")
            }
        }
        oid::REGOPERATOR => {
            let Operator { name, left, right, .. } = operator_by_oid(context, object)?;
            format!("{name}({},{right})", left.as_ref().map_or("NONE".into(), Type::to_string))
        }
        _ => return None,
    })
}

/// A dotted name as these types read it: any word is a name.
fn split_name(text: &str) -> Result<Vec<String>> {
    let parts = split_identifiers_at(text, '.').filter(|parts| !parts.is_empty());
    let parts = parts.ok_or_else(|| error!(INVALID_NAME, "invalid name syntax"))?;
    Ok(parts.iter().map(|part| truncate_identifier(part).to_owned()).collect())
}

fn schema_and_name(context: &Context, text: &str) -> Result<(Option<String>, String)> {
    let mut parts = split_name(text)?;
    let database = context.catalog().database(context.database()).map(|database| &database.name);
    match parts.len() {
        3 if parts.first() != database => {
            bail!(FEATURE_NOT_SUPPORTED, "cross-database references are not implemented: \"{}\"", parts.join("."))
        }
        4.. => bail!(SYNTAX_ERROR, "improper qualified name (too many dotted names): {}", parts.join(".")),
        _ => {}
    }
    let name = parts.pop().unwrap_or_default();
    Ok((parts.pop(), name))
}

fn single_name(text: &str) -> Result<String> {
    let parts = <[String; 1]>::try_from(split_name(text)?);
    parts.map(|[name]| name).map_err(|_| error!(INVALID_NAME, "invalid name syntax"))
}

/// The OIDs and argument types of the functions of that name.
fn overloads(context: &Context, schema: Option<&str>, name: &str) -> Result<Vec<(Oid, Vec<Oid>)>> {
    let in_schema = |own: &str| schema.unwrap_or("pg_catalog") == own;
    let built_in = context.engine().registry().functions(name).iter().filter(|function| in_schema(function.schema));
    let listed_oid = |function: Oid| {
        let mut aliases = context.engine().registry().aliases();
        aliases.find(|alias| alias.2.oid == function && alias.1 == name).map_or(function, |alias| alias.0)
    };
    let mut found: Vec<_> =
        built_in.map(|it| (listed_oid(it.oid), it.arg_types.iter().map(Type::oid).collect())).collect();
    let support = Some(routines::support_function(name)).filter(|oid| *oid != 0 && found.is_empty());
    found.extend(support.filter(|_| in_schema("pg_catalog")).map(|oid| (oid, Vec::new())));
    let routines = context.search_path().routines(context.catalog(), schema, name)?;
    found.extend(routines.iter().map(|routine| (routine.oid, routine.input_types())));
    Ok(found)
}

/// Splits `name(type, type)`. `NONE` stands for no operand.
fn name_and_types<'t>(context: &Context, text: &'t str) -> Result<(&'t str, Vec<Oid>)> {
    let mut is_quoted = false;
    let opening = text.find(|char| {
        is_quoted ^= char == '"';
        char == '(' && !is_quoted
    });
    let (name, list) =
        text.split_at(opening.ok_or_else(|| error!(INVALID_TEXT_REPRESENTATION, "expected a left parenthesis"))?);
    let one = |parser: &mut Parser| if parser.eat("none") { Ok(None) } else { parser.type_name().map(Some) };
    let names = parse_all(list, |parser| {
        parser.parenthesized(|parser| if parser.at_symbol(")") { Ok(Vec::new()) } else { parser.list(one) })
    })?;
    let types = names.iter().flatten().map(|name| Ok(context.binder().type_name(name)?.0.oid()));
    Ok((name, types.collect::<Result<_>>()?))
}

fn only(mut found: impl Iterator<Item = Oid>, noun: &str, text: &str) -> Result<Oid> {
    match (found.next(), found.next(), noun) {
        (Some(oid), None, _) => Ok(oid),
        (Some(_), Some(_), "operator") => Err(error!(AMBIGUOUS_FUNCTION, "more than one operator named {text}")),
        (Some(_), Some(_), _) => Err(error!(AMBIGUOUS_FUNCTION, "more than one function named \"{text}\"")),
        (None, _, "operator") => Err(error!(UNDEFINED_FUNCTION, "operator does not exist: {text}")),
        (None, ..) => Err(error!(UNDEFINED_FUNCTION, "function \"{text}\" does not exist")),
    }
}

pub fn find(context: &Context, reg_type: Oid, text: &str) -> Result<Oid> {
    look_up(context, reg_type, text).map_err(Error::without_position)
}

fn look_up(context: &Context, reg_type: Oid, text: &str) -> Result<Oid> {
    let (catalog, path) = (context.catalog(), context.search_path());
    let (name, types) = match reg_type {
        oid::REGTYPE => return Ok(pgsub_functions::Context::type_named(context, text)?.0.oid()),
        oid::REGNAMESPACE => {
            let name = single_name(text)?;
            let found = catalog.schema_named(path.database, &name).map(|schema| schema.oid);
            return found.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"));
        }
        oid::REGROLE => return role(context, &single_name(text)?),
        oid::REGPROCEDURE | oid::REGOPERATOR => {
            name_and_types(context, text).map(|(name, types)| (name, Some(types)))?
        }
        _ => (text, None),
    };
    let (schema, name) = schema_and_name(context, name)?;
    let (schema, takes) = (schema.as_deref(), |own: &[Oid]| types.as_ref().is_none_or(|types| types == own));
    match reg_type {
        oid::REGCLASS => match path.find_class(catalog, schema, &name)? {
            Some(oid) => Ok(oid),
            None => {
                schema.map(|schema| path.schema(catalog, schema)).transpose()?;
                Ok(path.relation(catalog, schema, &name)?.oid)
            }
        },
        oid::REGCOLLATION => Ok(path.collation(catalog, schema, &name)?.oid),
        oid::REGPROC | oid::REGPROCEDURE => {
            only(overloads(context, schema, &name)?.iter().filter(|it| takes(&it.1)).map(|it| it.0), "function", text)
        }
        oid::REGOPER | oid::REGOPERATOR => {
            let operands = |it: &Operator| it.left.iter().chain([&it.right]).map(Type::oid).collect::<Vec<_>>();
            let named = context.engine().registry().operators(&name).iter();
            let built_in = named
                .filter(|it| schema.is_none_or(|schema| schema == "pg_catalog") && takes(&operands(it)))
                .map(|it| it.oid);
            let defined = path.accessories(catalog, schema, &name)?.into_iter().filter(|it| {
                it.kind == AccessoryKind::Operator
                    && takes(&it.types)
                    && (schema.is_some() || context.names().accessory_is_visible(it))
            });
            only(built_in.chain(defined.map(|it| it.oid)), "operator", text)
        }
        _ => path.text_search_object(catalog, text_search_kind(reg_type), schema, &name),
    }
}

fn text_search_kind(reg_type: Oid) -> AccessoryKind {
    if reg_type == oid::REGCONFIG { AccessoryKind::Configuration } else { AccessoryKind::Dictionary }
}

pub(super) fn role(context: &Context, name: &str) -> Result<Oid> {
    let found = context.catalog().role_named(name).map(|role| role.oid);
    found.ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist"))
}
