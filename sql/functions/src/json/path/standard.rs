//! What `JSON_EXISTS`, `JSON_VALUE`, `JSON_QUERY` and `JSON_TABLE` are bound to.
//!
//! Each takes a document, a path, its clauses as words, and then the name and value of each variable. Those that give
//! a value first take the results for `ON EMPTY` and `ON ERROR`, which also say what type is wanted.

use pgsub_types::json::Json;
use pgsub_types::json::path::Path;
use pgsub_types::{Datum, Kind, Result, Type, Typmod, Value, Vector, bail, error, io};

use super::super::encode::{finish_as, write_value};
use super::super::node::Node;
use super::super::populate::populate;
use super::super::standard::typmod_among;
use super::datetime::Moment;
use super::evaluate::{Flow, Item, Query, Stop};
use super::{jsonb, wrapped};
use crate::lift::{constant, fall_back, row_by_row};
use crate::{Call, Registry, Scalar};

/// The number of arguments before the document, in the functions that give a value.
const FALLBACKS: usize = 2;

pub(super) fn register(r: &mut Registry) {
    let answers: [(&str, Answer); 4] = [("exists", exists), ("value", value), ("query", query), ("column", column)];
    for ((name, answer), variables) in answers.into_iter().flat_map(|it| [(it, ""), (it, ", VARIADIC any")]) {
        let rest = format!("(anyelement, anyelement, jsonb, jsonpath, text{variables}) -> anyelement");
        r.custom(&format!("sql_json_{name}{rest}"), Standard(answer)).lax().stable();
        // For a path and types that have nothing to do with time.
        r.custom(&format!("sql_json_{name}_immutable{rest}"), Standard(answer)).lax();
    }
}

#[derive(Clone, Copy)]
struct Clauses<'a>(&'a str);

impl Clauses<'_> {
    fn has(self, word: &str) -> bool {
        self.0.split(' ').any(|clause| clause == word)
    }
}

/// `variables` are the call's last arguments: names and values by turns.
pub(super) fn with_query<T>(
    call: &Call,
    path: &Path,
    document: Datum,
    variables: &[Datum],
    run: impl FnOnce(&Query) -> Result<T>,
) -> Result<T> {
    let types = &call.arg_types[call.arg_types.len() - variables.len()..];
    let passed = || {
        let pairs = variables.chunks_exact(2).zip(types.chunks_exact(2));
        pairs.filter_map(
            |(pair, types)| if let Datum::Bytes(name) = pair[0] { Some((name, pair[1], &types[1])) } else { None },
        )
    };
    let mut stored = Vec::new();
    for (_, value, ty) in passed() {
        let mut text = Vec::new();
        write_value(ty, value, call.env(), &mut text)?;
        finish_as(&Type::JSONB, &mut text)?;
        stored.push(text);
    }
    let variables = passed().zip(&stored).map(|((name, value, ty), stored)| match ty.kind() {
        kind @ (Kind::Date | Kind::Time | Kind::TimeTz | Kind::Timestamp | Kind::TimestampTz) if !value.is_null() => {
            (name, Item::Moment(Moment::new(call, kind, value)))
        }
        _ => (name, Item::Json(Json::new(stored))),
    });
    run(&Query {
        call,
        path,
        document: jsonb(document),
        variables: None,
        typed_variables: &variables.collect::<Vec<_>>(),
        uses_zone: true,
    })
}

/// `None` if the path found nothing.
type Answer = fn(&Query, Clauses, Typmod) -> Flow<Option<Value>>;

struct Standard(Answer);

impl Standard {
    fn run(&self, call: &Call, path: &Path, args: &[Datum]) -> Result<Value> {
        if args[FALLBACKS..FALLBACKS + 3].contains(&Datum::Null) {
            let raises =
                args[FALLBACKS + 2].non_null().is_some_and(|words| Clauses(words.text()).has("error_on_error"));
            return match call.context.check_domain(call.result_type, Datum::Null) {
                Err(_) if !raises => fallback(call, args[1], "ERROR"),
                checked => checked.map(|()| Value::Null),
            };
        }
        let clauses = Clauses(args[FALLBACKS + 2].text());
        let typmod = typmod_among(call.result_type, clauses.0)?;
        with_query(call, path, args[FALLBACKS], &args[FALLBACKS + 3..], |query| match self.0(query, clauses, typmod) {
            Ok(Some(value)) => Ok(value),
            Ok(None) if clauses.has("error_on_empty") => {
                bail!(NO_SQL_JSON_ITEM, "no SQL/JSON item found for specified path")
            }
            Ok(None) => fallback(call, args[0], "EMPTY"),
            Err(Stop::Fatal(error)) => Err(error),
            Err(Stop::Failed(error)) if clauses.has("error_on_error") => Err(error),
            Err(_) => fallback(call, args[1], "ERROR"),
        })
    }
}

fn fallback(call: &Call, value: Datum, event: &str) -> Result<Value> {
    call.context.check_domain(call.result_type, value).map(|()| value.to_value()).map_err(|cause| {
        let which = if value.is_null() { " (NULL)" } else { "" };
        error!(DATATYPE_MISMATCH, "could not coerce ON {event} expression{which} to the RETURNING type")
            .with_detail(cause.message.clone())
    })
}

impl Scalar for Standard {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        args[FALLBACKS + 1].non_null().map_or(Ok(Value::Null), |path| self.run(call, &Path::parse(path.text())?, args))
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Some(path) = constant(args[FALLBACKS + 1]).map(|path| Path::parse(path.text())).transpose()? else {
            return fall_back(self, call, args, rows);
        };
        row_by_row(args, rows, &mut |row, out| self.run(call, &path, row).map(|answer| out.push(answer.datum())))
    }
}

fn read(query: &Query, typmod: Typmod, text: &[u8]) -> Flow<Option<Value>> {
    let call = query.call;
    let value = io::parse_text(call.result_type, typmod, Datum::Bytes(text).text(), call.env())?;
    call.context.check_domain(call.result_type, value.datum())?;
    Ok(Some(value))
}

fn exists(query: &Query, _: Clauses, _: Typmod) -> Flow<Option<Value>> {
    Ok(Some(query.finds_any()?.into()))
}

/// A column of `JSON_TABLE` is read as its type suggests.
fn column(found: &Query, clauses: Clauses, typmod: Typmod) -> Flow<Option<Value>> {
    let is_nested = matches!(found.call.result_type.kind(), Kind::Json | Kind::Jsonb | Kind::Array | Kind::Record);
    if is_nested || clauses.has("json") { query(found, clauses, typmod) } else { value(found, clauses, typmod) }
}

fn value(query: &Query, _: Clauses, typmod: Typmod) -> Flow<Option<Value>> {
    let (call, mut found) = (query.call, Vec::new());
    let wants_json = matches!(call.result_type.kind(), Kind::Json | Kind::Jsonb);
    query.run(&mut |item| {
        let mut text = Vec::new();
        match item {
            _ if wants_json => jsonb(item.to_jsonb().datum()).write(&mut text),
            Item::Moment(moment) => io::write_text(&moment.ty(), moment.to_value().datum(), call.env(), &mut text)?,
            Item::Json(Json::Bool(truth)) => text.push(if truth { b't' } else { b'f' }),
            Item::Json(value) => value.write_unquoted(&mut text),
        }
        found.push((if let Item::Json(value) = item { value.type_name() } else { "string" }, text));
        Ok(())
    })?;
    const PROBLEM: &str = "JSON path expression in JSON_VALUE must return single scalar item";
    match &found[..] {
        [] => Ok(None),
        [("null", _)] => Ok(call.context.check_domain(call.result_type, Datum::Null).map(|()| Some(Value::Null))?),
        [("array" | "object", _)] => Err(error!(SQL_JSON_SCALAR_REQUIRED, "{PROBLEM}").into()),
        [(_, text)] => read(query, typmod, text),
        _ => Err(error!(MORE_THAN_ONE_SQL_JSON_ITEM, "{PROBLEM}").into()),
    }
}

fn query(query: &Query, clauses: Clauses, typmod: Typmod) -> Flow<Option<Value>> {
    let found = query.all()?;
    let result = match &found[..] {
        [] => return Ok(None),
        [only] if !clauses.has("wrapper") => only.clone(),
        _ if clauses.has("wrapper") || clauses.has("conditional_wrapper") => wrapped(&found)?,
        _ => {
            return Err(error!(
                MORE_THAN_ONE_SQL_JSON_ITEM,
                "JSON path expression in JSON_QUERY must return single item when no wrapper is requested"
            )
            .with_hint("Use the WITH WRAPPER clause to wrap SQL/JSON items into an array.")
            .into());
        }
    };
    let (ty, result, mut text) = (query.call.result_type, jsonb(result.datum()), Vec::new());
    match result {
        Json::String(content) if clauses.has("omit_quotes") => return read(query, typmod, content),
        Json::Array(_) | Json::Object(_) if matches!(ty.kind(), Kind::Array | Kind::Record) => {
            let value = populate(ty, typmod, Datum::Null, Node::Binary(result), query.call.env())?;
            query.call.context.check_domain(ty, value.datum())?;
            return Ok(Some(value));
        }
        _ => result.write(&mut text),
    }
    read(query, typmod, &text)
}
