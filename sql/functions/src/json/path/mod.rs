//! `jsonb_path_query` and its kin, `@?` and `@@`.

mod datetime;
mod evaluate;
mod methods;
mod predicate;
mod standard;
mod table;

use evaluate::{Query, Stop};
use pgsub_types::json::path::Path;
use pgsub_types::json::{Builder, Json};
use pgsub_types::{Datum, Result, Value, Vector, bail};

use super::jsonb;
use crate::lift::{constant, fall_back, row_by_row};
use crate::{Call, Registry, Rows, Scalar, rows};

type Answer = fn(&Query, bool) -> Result<Value>;

pub(super) fn register(r: &mut Registry) {
    const ARGUMENTS: &str = "target jsonb, path jsonpath, vars jsonb = '{}', silent bool = false";
    let answers: [(&str, &str, Answer); 4] = [
        ("exists", "bool", exists),
        ("match", "bool", is_match),
        ("query_array", "jsonb", array),
        ("query_first", "jsonb", first),
    ];
    for (name, result, answer) in answers {
        r.custom(&format!("jsonb_path_{name}({ARGUMENTS}) -> {result}"), ByPath { answer, uses_zone: false });
        r.custom(&format!("jsonb_path_{name}_tz({ARGUMENTS}) -> {result}"), ByPath { answer, uses_zone: true })
            .stable();
    }
    standard::register(r);
    table::register(r);
    r.set(&format!("jsonb_path_query({ARGUMENTS}) -> jsonb"), |call, args| each(call, args, false));
    r.set(&format!("jsonb_path_query_tz({ARGUMENTS}) -> jsonb"), |call, args| each(call, args, true)).stable();
    r.custom("jsonb_path_exists_opr(jsonb, jsonpath) -> bool", ByPath { answer: exists, uses_zone: false })
        .operator("@?");
    r.custom("jsonb_path_match_opr(jsonb, jsonpath) -> bool", ByPath { answer: is_match, uses_zone: false })
        .operator("@@");
}

fn query<'a>(call: &'a Call, path: &'a Path, args: &[Datum<'a>], uses_zone: bool) -> Result<Query<'a>> {
    let variables = match args.get(2).map(|variables| jsonb(*variables)) {
        Some(Json::Object(variables)) => Some(variables),
        Some(_) => bail!(INVALID_PARAMETER_VALUE, "\"vars\" argument is not an object"),
        None => None,
    };
    Ok(Query { call, path, document: jsonb(args[0]), variables, typed_variables: &[], uses_zone })
}

/// A function of a document and a path. In a scan the path is parsed once.
struct ByPath {
    answer: Answer,
    uses_zone: bool,
}

impl ByPath {
    fn run(&self, call: &Call, path: &Path, args: &[Datum]) -> Result<Value> {
        if args.contains(&Datum::Null) {
            return Ok(Value::Null);
        }
        (self.answer)(&query(call, path, args, self.uses_zone)?, args.get(3).is_none_or(|silent| silent.bool()))
    }
}

impl Scalar for ByPath {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        args[1].non_null().map_or(Ok(Value::Null), |path| self.run(call, &Path::parse(path.text())?, args))
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Some(path) = constant(args[1]).map(|path| Path::parse(path.text())).transpose()? else {
            return fall_back(self, call, args, rows);
        };
        row_by_row(args, rows, &mut |row, out| self.run(call, &path, row).map(|answer| out.push(answer.datum())))
    }
}

/// `None` if an error in the data was silenced.
fn silenced<T>(outcome: Result<T, Stop>, silent: bool) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Fatal(error)) => Err(error),
        Err(Stop::Failed(error)) if !silent => Err(error),
        Err(_) => Ok(None),
    }
}

/// The items, up to a silenced error if there is one.
fn items(query: &Query, silent: bool) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    let outcome = query.run(&mut |item| {
        items.push(item.to_jsonb());
        Ok(())
    });
    silenced(outcome, silent).map(|_| items)
}

fn each(call: &Call, args: &[Datum], uses_zone: bool) -> Result<Box<dyn Rows>> {
    Ok(rows::values(items(&query(call, &Path::parse(args[1].text())?, args, uses_zone)?, args[3].bool())?))
}

fn exists(query: &Query, silent: bool) -> Result<Value> {
    silenced(query.finds_any(), silent).map(Value::from)
}

fn is_match(query: &Query, silent: bool) -> Result<Value> {
    let items = items(query, silent)?;
    match items.first().filter(|_| items.len() == 1).map(|only| jsonb(only.datum())) {
        Some(Json::Bool(truth)) => Ok(truth.into()),
        Some(Json::Null) => Ok(Value::Null),
        _ if silent => Ok(Value::Null),
        _ => bail!(SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected"),
    }
}

fn wrapped(items: &[Value]) -> Result<Value> {
    let mut out = Vec::new();
    Builder::build(&mut out, |builder| {
        builder.begin_array();
        items.iter().for_each(|item| builder.value(jsonb(item.datum())));
        builder.end();
        Ok(())
    })?;
    Ok(out.into())
}

fn array(query: &Query, silent: bool) -> Result<Value> {
    wrapped(&items(query, silent)?)
}

fn first(query: &Query, silent: bool) -> Result<Value> {
    Ok(items(query, silent)?.into_iter().next().into())
}
