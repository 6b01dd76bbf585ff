//! What the SQL standard's `JSON_OBJECT`, `JSON_ARRAY`, `JSON`, `JSON_SCALAR` and `IS JSON` are parsed into.

use hashbrown::HashSet;
use pgsub_types::json::validate;
use pgsub_types::{Datum, Kind, Result, Type, Typmod, Value, bail, io, text, typmod};

use super::build::null_key;
use super::encode::{finish_as, is_absent, write_key, write_value};
use super::node::Node;
use super::{RECURSION_MAX, TYPES};
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    for ty in TYPES {
        for values in ["", ", VARIADIC any"] {
            r.bytes(&format!("sql_{ty}_object(bool, bool{values}) -> {ty}"), object).lax().stable();
            r.bytes(&format!("sql_{ty}_array(bool{values}) -> {ty}"), array).lax().stable();
        }
    }
    r.bytes("sql_json_scalar(any) -> json", |call, args, out| {
        write_value(&call.arg_types[0], args[0], call.env(), out)
    })
    .stable();
    r.scalar("sql_json_returning(anyelement, text, text) -> anyelement", |call, args| {
        let (ty, [_, Datum::Bytes(_), Datum::Bytes(_)]) = (call.result_type, args) else { return Ok(Value::Null) };
        if ty.kind() == Kind::Bytea {
            return Ok(args[1].into());
        }
        io::parse_text(ty, typmod_among(ty, args[2].text())?, args[1].text(), call.env())
    })
    .lax()
    .stable();
    r.slice("sql_jsonb_format(jsonb, bool) -> jsonb", |_, args| Ok(args[0]));
    r.bytes("sql_json_format(any, bool) -> json", |call, args, out| {
        read_document(call, args[0], out).and_then(|()| validate(out))
    });
    r.bytes("sql_json_parse(any, bool) -> json", |call, args, out| {
        read_document(call, args[0], out)?;
        validate(out)?;
        if args[1].bool() && !has_unique_keys(Node::new(&Type::JSON, out)?, 0)? {
            bail!(DUPLICATE_JSON_OBJECT_KEY_VALUE, "duplicate JSON object key value");
        }
        Ok(())
    });
    r.scalar("sql_json_is(any, text, bool) -> bool", |call, args| {
        let mut text = Vec::new();
        read_document(call, args[0], &mut text)?;
        if validate(&text).is_err() {
            return Ok(false.into());
        }
        let node = Node::new(&Type::JSON, &text)?;
        let kind = Some(node.type_name()).filter(|kind| matches!(*kind, "array" | "object")).unwrap_or("scalar");
        Ok((["value", kind].contains(&args[1].text()) && (!args[2].bool() || has_unique_keys(node, 0)?)).into())
    });
}

/// Those of the words that are numbers are the modifiers of the type after `RETURNING`.
pub(super) fn typmod_among(ty: &Type, words: &str) -> Result<Typmod> {
    typmod::encode(ty, &words.split(' ').filter_map(|word| word.parse().ok()).collect::<Vec<_>>())
}

/// The text of a first argument that is to be read as JSON.
fn read_document(call: &Call, datum: Datum, out: &mut Vec<u8>) -> Result<()> {
    let ty = &call.arg_types[0];
    match ty.kind() {
        Kind::Bytea => out.extend_from_slice(text::checked(datum.bytes())?),
        Kind::Jsonb => io::write_text(ty, datum, call.env(), out)?,
        kind if ty.category() == b'S' || matches!(kind, Kind::Json | Kind::Unknown) => {
            out.extend_from_slice(datum.bytes())
        }
        _ => bail!(DATATYPE_MISMATCH, "cannot use type {ty} as JSON text"),
    }
    Ok(())
}

fn has_unique_keys(node: Node, depth: usize) -> Result<bool> {
    if depth > RECURSION_MAX {
        return Err(pgsub_types::json::too_deep());
    }
    let mut keys = HashSet::new();
    for (key, value) in node.members().unwrap_or_default() {
        if !keys.insert(key) || !has_unique_keys(value, depth + 1)? {
            return Ok(false);
        }
    }
    node.elements()
        .unwrap_or_default()
        .into_iter()
        .try_fold(true, |unique, element| Ok(unique && has_unique_keys(element, depth + 1)?))
}

fn object(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let [absent_on_null, unique_keys] = [args[0], args[1]].map(|flag| flag == Datum::Bool(true));
    let mut keys = HashSet::new();
    out.push(b'{');
    for (types, pair) in call.arg_types[2..].chunks_exact(2).zip(args[2..].chunks_exact(2)) {
        let mut key = Vec::new();
        write_key(&types[0], pair[0].non_null().ok_or_else(|| null_key(call.result_type))?, call.env(), &mut key)?;
        if !(absent_on_null && is_absent(call.result_type, &types[1], pair[1])) {
            let separator: &[u8] = if out.len() > 1 { b", " } else { b"" };
            out.extend([separator, &key, b" : "].concat());
            write_value(&types[1], pair[1], call.env(), out)?;
        }
        if let Some(repeated) = keys.replace(key).filter(|_| unique_keys) {
            bail!(
                DUPLICATE_JSON_OBJECT_KEY_VALUE,
                "duplicate JSON object key value: {}",
                String::from_utf8_lossy(&repeated)
            );
        }
    }
    out.push(b'}');
    finish_as(call.result_type, out)
}

fn array(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let absent_on_null = args[0] == Datum::Bool(true);
    out.push(b'[');
    for (ty, datum) in call.arg_types.iter().zip(args).skip(1).filter(|(_, datum)| !(absent_on_null && datum.is_null()))
    {
        out.extend_from_slice(if out.len() > 1 { b", " } else { b"" });
        write_value(ty, *datum, call.env(), out)?;
    }
    out.push(b']');
    finish_as(call.result_type, out)
}
