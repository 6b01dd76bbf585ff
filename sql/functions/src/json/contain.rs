//! Comparison, containment and existence in `jsonb`.

use pgsub_types::array::Array;
use pgsub_types::json::{Json, too_deep};
use pgsub_types::{Datum, Result};

use super::{RECURSION_MAX, jsonb};
use crate::Registry;

pub(super) fn register(r: &mut Registry) {
    r.comparisons("jsonb", "jsonb");
    r.slice("jsonb_contains(jsonb, jsonb) -> bool", |_, args| document_contains(args[0], args[1])).operator("@>");
    r.slice("jsonb_contained(jsonb, jsonb) -> bool", |_, args| document_contains(args[1], args[0])).operator("<@");
    r.slice("jsonb_exists(jsonb, text) -> bool", |_, args| Ok(Datum::Bool(exists(jsonb(args[0]), args[1].bytes()))))
        .operator("?");
    r.slice("jsonb_exists_any(jsonb, text[]) -> bool", |_, args| {
        Ok(Datum::Bool(each_exists(args).any(|exists| exists)))
    })
    .operator("?|");
    r.slice("jsonb_exists_all(jsonb, text[]) -> bool", |_, args| {
        Ok(Datum::Bool(each_exists(args).all(|exists| exists)))
    })
    .operator("?&");
}

fn exists(document: Json, key: &[u8]) -> bool {
    match document {
        Json::Object(object) => object.get(key).is_some(),
        Json::Array(array) => array.iter().any(|element| element.equals_scalar(Json::String(key))),
        scalar => scalar.equals_scalar(Json::String(key)),
    }
}

fn each_exists(args: &[Datum]) -> impl Iterator<Item = bool> {
    Array::new(args[1].bytes()).iter().filter_map(Datum::non_null).map(|key| exists(jsonb(args[0]), key.bytes()))
}

fn document_contains(whole: Datum, part: Datum) -> Result<Datum<'static>> {
    Ok(Datum::Bool(match (jsonb(whole), jsonb(part)) {
        // Only at the top does an array contain a bare scalar.
        (Json::Array(array), scalar) if scalar.is_scalar() => array.iter().any(|element| element.equals_scalar(scalar)),
        (whole, part) => contains(whole, part, 0)?,
    }))
}

fn contains(whole: Json, part: Json, depth: usize) -> Result<bool> {
    match (whole, part) {
        _ if depth > RECURSION_MAX => return Err(too_deep()),
        (Json::Object(whole), Json::Object(part)) => {
            for (key, wanted) in part.iter() {
                if !whole.get(key).map_or(Ok(false), |value| contains(value, wanted, depth + 1))? {
                    return Ok(false);
                }
            }
        }
        (Json::Array(whole), Json::Array(part)) => {
            for wanted in part.iter() {
                let mut attempts = whole.iter().map(|element| contains(element, wanted, depth + 1));
                if attempts.find(|attempt| *attempt != Ok(false)).transpose()?.is_none() {
                    return Ok(false);
                }
            }
        }
        _ => return Ok(whole.equals_scalar(part)),
    }
    Ok(true)
}
