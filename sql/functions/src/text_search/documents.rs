//! Making a `tsvector` of the strings, numbers, booleans or keys in JSON.

use pgsub_types::json::raw::{Raw, token_length};
use pgsub_types::json::{self, Json};
use pgsub_types::{Datum, Kind, Result, bail};

use super::configuration::Configuration;
use super::vectors::store_lexemes;
use crate::{Call, Registry};

const PARTS: [&str; 4] = ["key", "string", "numeric", "boolean"];

pub(super) fn register(r: &mut Registry) {
    for ty in ["json", "jsonb"] {
        for (name, filter) in [("to_tsvector".to_owned(), ""), (format!("{ty}_to_tsvector"), ", jsonb")] {
            r.bytes(&format!("{name}(regconfig, {ty}{filter}) -> tsvector"), to_tsvector);
            r.bytes(&format!("{name}({ty}{filter}) -> tsvector"), to_tsvector).stable();
        }
    }
}

fn wanted_parts(filter: Json) -> Result<Vec<&'static str>> {
    let names = match filter {
        Json::Array(array) => array.iter().collect(),
        Json::Object(_) => bail!(INVALID_PARAMETER_VALUE, "wrong flag type, only arrays and scalars are allowed"),
        scalar => vec![scalar],
    };
    let mut wanted = Vec::new();
    for name in names {
        let Json::String(name) = name else { bail!(INVALID_PARAMETER_VALUE, "flag array element is not a string") };
        match PARTS.into_iter().find(|part| part.as_bytes().eq_ignore_ascii_case(name)) {
            Some(part) => wanted.push(part),
            None if name.eq_ignore_ascii_case(b"all") => wanted.extend(PARTS),
            None => bail!(INVALID_PARAMETER_VALUE, "wrong flag in flag array: \"{}\"", Datum::Bytes(name).text()),
        }
    }
    Ok(wanted)
}

/// The keys and scalars of JSON text in their order, each with its kind.
fn parts(mut text: &[u8]) -> Result<Vec<(&'static str, Vec<u8>)>> {
    json::check_escapes(text)?;
    let mut parts = Vec::new();
    while let Some(token) = token_length(text).and_then(|length| text.split_off(..length)) {
        let kind = match token[0] {
            b'"' if text.trim_ascii_start().starts_with(b":") => "key",
            b'"' => "string",
            b'-' | b'0'..=b'9' => "numeric",
            b't' | b'f' => "boolean",
            _ => continue,
        };
        parts.push((kind, Raw::new(token).unquoted()?.into_owned()));
    }
    Ok(parts)
}

/// Copies JSON text, with each string value changed.
pub(super) fn map_strings(mut text: &[u8], out: &mut Vec<u8>, change: impl Fn(&str) -> Result<String>) -> Result<()> {
    json::check_escapes(text)?;
    while let Some(token) = token_length(text).and_then(|length| text.split_off(..length)) {
        match token[0] {
            b'"' if text.trim_ascii_start().starts_with(b":") => json::write_string(&Raw::new(token).unquoted()?, out),
            b'"' => json::write_string(change(Datum::Bytes(&Raw::new(token).unquoted()?).text())?.as_bytes(), out),
            _ => out.extend_from_slice(token.trim_ascii()),
        }
    }
    Ok(())
}

fn to_tsvector(call: &Call, all_args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (configuration, args) = Configuration::of_call(call, all_args)?;
    let wanted = args.get(1).map_or(Ok(vec!["string"]), |filter| wanted_parts(Json::new(filter.bytes())))?;
    let mut written = Vec::new();
    match call.arg_types[all_args.len() - args.len()].kind() {
        Kind::Jsonb => Json::new(args[0].bytes()).write(&mut written),
        _ => written.extend_from_slice(args[0].bytes()),
    }
    let mut lexemes = Vec::new();
    for (_, text) in parts(&written)?.into_iter().filter(|part| wanted.contains(&part.0)) {
        let found = configuration.lexemes(Datum::Bytes(&text).text())?;
        // A gap keeps a phrase from spanning two values.
        let gap = found.iter().any(Option::is_some).then_some(None);
        lexemes.extend(found.into_iter().chain(gap));
    }
    store_lexemes(lexemes, out)
}
