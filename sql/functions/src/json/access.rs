//! Taking JSON apart: `->` and its kin, the functions that give rows, and casts.

use pgsub_types::array::Array;
use pgsub_types::json::raw::Raw;
use pgsub_types::json::{self, Json};
use pgsub_types::{Data, Datum, Kind, Result, Value, Vector, VectorBuilder, bail, error, float, row};

use super::node::{Member, Node};
use super::{TYPES, jsonb, path_index};
use crate::CastContext::{Assignment, Explicit};
use crate::cast::numeric_to_integer;
use crate::lift::{constant, row_by_row};
use crate::{Call, Registry, Rows, Scalar, rows};

pub(super) fn register(r: &mut Registry) {
    for ty in TYPES {
        for (suffix, result, by_step, by_path) in [("", ty, "->", "#>"), ("_text", "text", "->>", "#>>")] {
            let get = |find| Get { find, as_text: result == "text" };
            r.custom(
                &format!("{ty}_object_field{suffix}(from_json {ty}, field_name text) -> {result}"),
                get(Find::Member),
            )
            .operator(by_step);
            r.custom(
                &format!("{ty}_array_element{suffix}(from_json {ty}, element_index int4) -> {result}"),
                get(Find::Element),
            )
            .operator(by_step);
            r.custom(
                &format!("{ty}_extract_path{suffix}(from_json {ty}, VARIADIC path_elems text[]) -> {result}"),
                get(Find::Path),
            )
            .operator(by_path);
        }
        r.set(&format!("{ty}_each(from_json {ty}) -> (key text, value {ty})"), |call, args| each(call, args, false));
        r.set(&format!("{ty}_each_text(from_json {ty}) -> (key text, value text)"), |call, args| {
            each(call, args, true)
        });
        r.set(&format!("{ty}_array_elements(from_json {ty}) -> (value {ty})"), |call, args| {
            elements(call, args, false)
        });
        r.set(&format!("{ty}_array_elements_text(from_json {ty}) -> (value text)"), |call, args| {
            elements(call, args, true)
        });
        r.set(&format!("{ty}_object_keys({ty}) -> text"), |call, args| {
            Ok(rows::values(
                members(call, args[0], "object_keys")?
                    .into_iter()
                    .map(|(key, _)| Value::from(&*key))
                    .collect::<Vec<_>>(),
            ))
        });
    }
    r.custom("jsonb_subscript(jsonb, VARIADIC text[]) -> jsonb", Get { find: Find::Path, as_text: false });
    r.slice("json_typeof(json) -> text", |_, args| Ok(Datum::from_text(Raw::new(args[0].bytes()).type_name())));
    r.slice("jsonb_typeof(jsonb) -> text", |_, args| Ok(Datum::from_text(jsonb(args[0]).type_name())));
    r.scalar("json_array_length(json) -> int4", |_, args| {
        let raw = Raw::new(args[0].bytes());
        array_length(raw.elements().map(Iterator::count), raw.type_name())
    });
    r.scalar("jsonb_array_length(jsonb) -> int4", |_, args| match jsonb(args[0]) {
        Json::Array(array) => Ok((array.len() as i64).into()),
        other => array_length(None, other.type_name()),
    });
    r.bytes("jsonb_pretty(jsonb) -> text", |_, args, out| jsonb(args[0]).write_pretty(out));
    r.bytes("jsonb(json) -> jsonb", |_, args, out| json::parse(args[0].bytes(), out)).cast(Assignment);
    r.bytes("json(jsonb) -> json", |_, args, out| {
        jsonb(args[0]).write(out);
        Ok(())
    })
    .cast(Assignment);
    for ty in ["bool", "int2", "int4", "int8", "float4", "float8", "numeric"] {
        r.scalar(&format!("{ty}(jsonb) -> {ty}"), to_scalar).cast(Explicit);
    }
}

#[derive(Clone, Copy)]
enum Find {
    Member,
    Element,
    Path,
}

struct Get {
    find: Find,
    as_text: bool,
}

impl Get {
    #[inline]
    fn get<'a>(&self, call: &Call, document: Datum<'a>, place: Datum, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
        if document.is_null() || place.is_null() {
            return Ok(Datum::Null);
        }
        let root = Node::new(&call.arg_types[0], document.bytes())?;
        let found = match (self.find, root) {
            (Find::Member, _) => root.member(place.bytes()),
            // To PostgreSQL a scalar `jsonb` is an array of one.
            (Find::Element, Node::Binary(scalar)) if scalar.is_scalar() => {
                matches!(place.int(), 0 | -1).then_some(root)
            }
            (Find::Element, _) => root.element(place.int()),
            (Find::Path, _) => Array::new(place.bytes()).iter().try_fold(root, |node, step| {
                let step = step.non_null()?.bytes();
                node.member(step).or_else(|| node.element(path_index(step)?))
            }),
        };
        found.map_or(Ok(Datum::Null), |node| node.datum(self.as_text, scratch))
    }
}

impl Scalar for Get {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        Ok(self.get(call, args[0], args[1], &mut Vec::new())?.to_value())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let mut scratch = Vec::new();
        let (Data::Bytes(documents), Some(place)) = (args[0].data(), constant(args[1])) else {
            return row_by_row(args, rows, &mut |row, out| {
                self.get(call, row[0], row[1], &mut scratch).map(|found| out.push(found))
            });
        };
        let (mut out, nulls) = (VectorBuilder::with_capacity(rows), args[0].nulls());
        for (row, document) in documents.iter().enumerate() {
            let is_null = nulls.is_some_and(|nulls| nulls[row]);
            out.push(if is_null { Datum::Null } else { self.get(call, Datum::Bytes(document), place, &mut scratch)? });
        }
        Ok(out.finish())
    }
}

fn members<'a>(call: &Call, document: Datum<'a>, function: &str) -> Result<Vec<Member<'a>>> {
    let (ty, root) = (&call.arg_types[0], Node::new(&call.arg_types[0], document.bytes())?);
    root.members().ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "cannot call {ty}_{function} on {}", root.described()))
}

fn each(call: &Call, args: &[Datum], as_text: bool) -> Result<Box<dyn Rows>> {
    let (mut out, mut scratch) = (Vec::with_capacity(args[0].bytes().len()), Vec::new());
    for (key, value) in members(call, args[0], "each")? {
        row::push(&mut out, Datum::Bytes(&key));
        row::push(&mut out, value.datum(as_text, &mut scratch)?);
    }
    Ok(rows::packed(out))
}

fn elements(call: &Call, args: &[Datum], as_text: bool) -> Result<Box<dyn Rows>> {
    let root = Node::new(&call.arg_types[0], args[0].bytes())?;
    let Some(elements) = root.elements() else {
        bail!(INVALID_PARAMETER_VALUE, "cannot extract elements from {}", root.described())
    };
    let (mut out, mut scratch) = (Vec::with_capacity(args[0].bytes().len()), Vec::new());
    for element in elements {
        row::push(&mut out, element.datum(as_text, &mut scratch)?);
    }
    Ok(rows::packed(out))
}

fn array_length(length: Option<usize>, type_name: &str) -> Result<Value> {
    let what = if type_name == "object" { "non-array" } else { "scalar" };
    length
        .map(|length| Value::Int(length as i64))
        .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "cannot get array length of a {what}"))
}

fn to_scalar(call: &Call, args: &[Datum]) -> Result<Value> {
    let ty = call.result_type;
    Ok(match (jsonb(args[0]), ty.kind()) {
        (Json::Null, _) => Value::Null,
        (Json::Bool(value), Kind::Bool) => value.into(),
        (Json::Number(number), Kind::Numeric) => number.to_value(),
        (Json::Number(number), Kind::Float4 | Kind::Float8) => {
            float::parse(ty, &number.to_numeric().to_string())?.into()
        }
        (Json::Number(number), kind) if kind != Kind::Bool => {
            numeric_to_integer(kind, number.to_value().datum())?.into()
        }
        (other, _) => bail!(
            INVALID_PARAMETER_VALUE,
            "cannot cast jsonb {} to type {ty}",
            other.type_name().replace("number", "numeric")
        ),
    })
}
