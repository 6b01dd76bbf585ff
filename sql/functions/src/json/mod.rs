//! Functions, operators and aggregates of `json` and `jsonb`.

mod access;
mod aggregate;
mod build;
mod contain;
mod edit;
mod encode;
mod node;
mod path;
mod populate;
mod standard;

use pgsub_types::Datum;
use pgsub_types::json::Json;

use crate::Registry;

const TYPES: [&str; 2] = ["json", "jsonb"];
/// How many levels down the functions that call themselves will follow a document.
const RECURSION_MAX: usize = 1000;

pub(crate) fn register(r: &mut Registry) {
    access::register(r);
    aggregate::register(r);
    build::register(r);
    contain::register(r);
    edit::register(r);
    path::register(r);
    populate::register(r);
    standard::register(r);
}

fn jsonb(datum: Datum<'_>) -> Json<'_> {
    Json::new(datum.bytes())
}

/// A step of a path, read as an array index.
fn path_index(step: &[u8]) -> Option<i64> {
    str::from_utf8(step.trim_ascii_start()).ok()?.parse::<i32>().ok().map(i64::from)
}
