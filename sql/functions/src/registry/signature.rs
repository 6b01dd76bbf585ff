//! Reads signatures such as `schema.f(target jsonb, VARIADIC text[], n int4 = 0) -> (key text, value jsonb)`.
//! They are part of the program, so a bad one panics.

use pgsub_types::Type;

use crate::{Body, Function, Volatility};

pub(super) fn type_named(name: &str) -> Type {
    let ty = match name.strip_suffix("[]") {
        Some(element) => type_named(element).array(),
        None => Type::builtin_named(name.trim_matches('"')),
    };
    ty.unwrap_or_else(|| panic!("no built-in type is named {name}"))
}

/// The parts between commas that are not within quotes.
fn split_list(list: &'static str) -> impl Iterator<Item = &'static str> {
    let mut quoted = false;
    let is_separator = move |char| {
        quoted ^= char == '\'';
        char == ',' && !quoted
    };
    list.split(is_separator).map(str::trim).filter(|part| !part.is_empty())
}

fn name_and_type(declaration: &'static str) -> (&'static str, Type) {
    let (name, ty) = declaration.rsplit_once(' ').unwrap_or(("", declaration));
    (name, type_named(ty))
}

pub(super) fn parse(signature: &str, body: Body) -> Function {
    let signature: &'static str = String::leak(signature.to_owned());
    let parts = signature.rsplit_once(") -> ").and_then(|(call, result)| Some((call.split_once('(')?, result)));
    let Some(((name, arguments), result)) = parts else { panic!("{signature} is not a signature") };
    let (schema, name) = name.split_once('.').unwrap_or(("pg_catalog", name));
    let columns: Vec<_> = match result.strip_prefix('(') {
        Some(columns) => split_list(columns.trim_end_matches(')')).map(name_and_type).collect(),
        None => Vec::new(),
    };
    let result_type = match &columns[..] {
        [] => type_named(result),
        [(_, only)] => only.clone(),
        _ => Type::RECORD,
    };
    let mut function = Function {
        oid: 0,
        schema,
        name,
        arg_types: Vec::new(),
        arg_names: Vec::new(),
        defaults: Vec::new(),
        variadic: arguments.contains("VARIADIC "),
        spread: None,
        result_type,
        columns,
        strict: true,
        volatility: Volatility::Immutable,
        parallel_safe: true,
        extension: None,
        comparison: None,
        body,
    };
    for argument in split_list(arguments) {
        let (declaration, default) = argument.split_once(" = ").map_or((argument, None), |(a, b)| (a, Some(b)));
        let (name, ty) = name_and_type(declaration.trim_start_matches("VARIADIC "));
        function.arg_names.push(name);
        function.arg_types.push(ty);
        function.defaults.extend(default);
    }
    function
}
