//! The parts of SQL/JSON that hang on types. The parser has turned each form into a call.

use pgsub_types::{Kind, Result, Type, Value, bail, error};

use super::expr::Typed;
use crate::parse::EITHER_JSON;
use crate::parse::ast::{self, QualifiedName};

/// The methods of a path whose results depend on the time zone.
const ZONED_METHODS: [&str; 2] = [".date", ".time"];

fn is_json(ty: &Type) -> bool {
    matches!(ty.kind(), Kind::Json | Kind::Jsonb)
}

fn is_json_text(ty: &Type) -> bool {
    ty.category() == b'S' || matches!(ty.kind(), Kind::Bytea | Kind::Unknown)
}

fn is_true(flag: &Typed) -> bool {
    flag.expr.as_const() == Some(&Value::Bool(true))
}

/// The results for `ON EMPTY` and `ON ERROR` need meet a domain's constraints only if they are used.
pub(super) fn defer_domain_checks(call: &ast::Call, arguments: &mut [Typed]) {
    if matches!(call.name.name.as_str(), "sql_json_value" | "sql_json_query" | "sql_json_column") {
        for fallback in arguments.iter_mut().take(2) {
            if let crate::plan::ExprKind::Domain(check) = &fallback.expr.kind {
                fallback.expr = super::coerce::relabel(check.arg.clone(), &fallback.expr.ty);
            }
        }
    }
}

/// Checks the arguments of an SQL/JSON form, and names the function to call if it is not the one that was written.
pub(super) fn function_for(call: &ast::Call, arguments: &[Typed]) -> Result<Option<QualifiedName>> {
    let name = call.name.name.as_str();
    let renamed = |name: String| Ok(Some(QualifiedName::builtin(name, call.name.position)));
    if name.contains(EITHER_JSON) {
        let has_jsonb = arguments.iter().any(|argument| argument.expr.ty.kind() == Kind::Jsonb);
        return renamed(name.replace(EITHER_JSON, if has_jsonb { "jsonb" } else { "json" }));
    }
    let Some(form) = name.strip_prefix("sql_json_") else { return Ok(None) };
    let Some(ty) = arguments.first().map(|first| &first.expr.ty) else { return Ok(None) };
    match (form, arguments) {
        ("format", [_, has_encoding]) if is_true(has_encoding) && ty.kind() != Kind::Bytea => {
            bail!(DATATYPE_MISMATCH, "JSON ENCODING clause is only allowed for bytea input type")
        }
        ("format", _) if ty.kind() == Kind::Jsonb => renamed("sql_jsonb_format".into()),
        ("format", _) if !is_json(ty) && !is_json_text(ty) => {
            bail!(DATATYPE_MISMATCH, "cannot use non-string types with explicit FORMAT JSON clause")
        }
        ("parse", [_, unique_keys]) if is_true(unique_keys) && !is_json_text(ty) => {
            bail!(DATATYPE_MISMATCH, "cannot use non-string types with WITH UNIQUE KEYS clause")
        }
        ("parse", _) if !is_json(ty) && !is_json_text(ty) => bail!(CANNOT_COERCE, "cannot cast type {ty} to json"),
        ("is", _) if !is_json(ty) && !is_json_text(ty) => {
            bail!(DATATYPE_MISMATCH, "cannot use type {ty} in IS JSON predicate")
        }
        ("serialize", _) if !is_json_text(ty) => {
            let refusal = error!(DATATYPE_MISMATCH, "cannot use type {ty} in RETURNING clause of JSON_SERIALIZE()");
            Err(refusal.with_hint("Try returning a string type or bytea."))
        }
        ("serialize", _) => renamed("sql_json_returning".into()),
        ("value" | "query" | "column" | "returning", _) if ty.category() == b'P' => {
            bail!(FEATURE_NOT_SUPPORTED, "returning pseudo-types is not supported in SQL/JSON functions")
        }
        ("exists" | "value" | "query", [_, _, _, path, ..]) => {
            let is_zoned = |path: &Value| ZONED_METHODS.iter().any(|method| path.datum().text().contains(method));
            let is_plain = path
                .expr
                .as_const()
                .filter(|_| path.expr.ty == Type::JSONPATH)
                .is_some_and(|path| matches!(path, Value::Bytes(_)) && !is_zoned(path));
            let has_time = arguments.iter().any(|argument| matches!(argument.expr.ty.category(), b'D' | b'T'));
            if is_plain && !has_time { renamed(format!("{name}_immutable")) } else { Ok(None) }
        }
        _ => Ok(None),
    }
}
