//! Making JSON from SQL values. A `jsonb` is made from the text that the `json` function gives.

use pgsub_types::array::Array;
use pgsub_types::json::write_string;
use pgsub_types::{Datum, Error, Kind, Result, Type, bail, error};

use super::TYPES;
use super::encode::{finish_as, write_array, write_key, write_record, write_value};
use crate::{Call, Entry, Registry};

type Writer = fn(&Call, &[Datum], &mut Vec<u8>) -> Result<()>;

fn define<'r>(r: &'r mut Registry, signature: &str, write: Writer) -> Entry<'r> {
    r.bytes(signature, move |call, args, out| write(call, args, out).and_then(|()| finish_as(call.result_type, out)))
}

pub(super) fn register(r: &mut Registry) {
    for ty in TYPES {
        define(r, &format!("to_{ty}(anyelement) -> {ty}"), |call, args, out| {
            write_value(&call.arg_types[0], args[0], call.env(), out)
        })
        .stable();
        for arguments in ["", "VARIADIC any"] {
            define(r, &format!("{ty}_build_array({arguments}) -> {ty}"), build_array).lax().stable();
            define(r, &format!("{ty}_build_object({arguments}) -> {ty}"), build_object).lax().stable();
        }
        define(r, &format!("{ty}_object(text[]) -> {ty}"), object_from_pairs);
        define(r, &format!("{ty}_object(text[], text[]) -> {ty}"), object_from_keys_and_values);
    }
    for pretty in ["", ", bool"] {
        define(r, &format!("array_to_json(anyarray{pretty}) -> json"), |call, args, out| {
            write_array(&call.arg_types[0], args[0], separator(args), call.env(), out)
        })
        .stable();
        define(r, &format!("row_to_json(record{pretty}) -> json"), |call, args, out| {
            write_record(&call.arg_types[0], args[0], separator(args), call.env(), out)
        })
        .stable();
    }
}

fn separator(args: &[Datum]) -> &'static str {
    if args.get(1) == Some(&Datum::Bool(true)) { ",\n " } else { "," }
}

fn build_array(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    out.push(b'[');
    for (index, (ty, datum)) in call.arg_types.iter().zip(args).enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        write_value(ty, *datum, call.env(), out)?;
    }
    out.push(b']');
    Ok(())
}

/// The two types report this differently.
pub(super) fn null_key(result_type: &Type) -> Error {
    match result_type.kind() {
        Kind::Jsonb => error!(INVALID_PARAMETER_VALUE, "key must not be null"),
        _ => error!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key"),
    }
}

fn build_object(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    if args.len() % 2 == 1 {
        return Err(error!(INVALID_PARAMETER_VALUE, "argument list must have even number of elements").with_hint(
            format!(
                "The arguments of {}_build_object() must consist of alternating keys and values.",
                call.result_type
            ),
        ));
    }
    out.push(b'{');
    for (index, (types, pair)) in call.arg_types.chunks(2).zip(args.chunks(2)).enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        write_key(&types[0], pair[0].non_null().ok_or_else(|| null_key(call.result_type))?, call.env(), out)?;
        out.extend_from_slice(b" : ");
        write_value(&types[1], pair[1], call.env(), out)?;
    }
    out.push(b'}');
    Ok(())
}

fn object_from_pairs(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let array = Array::new(args[0].bytes());
    match array.dims() {
        [only] if only.len % 2 == 1 => bail!(ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements"),
        [_, columns] if columns.len != 2 => bail!(ARRAY_SUBSCRIPT_ERROR, "array must have two columns"),
        [_, _, _, ..] => bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts"),
        _ => text_object(call, &mut array.iter().step_by(2).zip(array.iter().skip(1).step_by(2)), out),
    }
}

fn object_from_keys_and_values(call: &Call, args: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    let (keys, values) = (Array::new(args[0].bytes()), Array::new(args[1].bytes()));
    if keys.dims().len() > 1 || keys.dims().len() != values.dims().len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    if keys.len() != values.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "mismatched array dimensions");
    }
    text_object(call, &mut keys.iter().zip(values.iter()), out)
}

fn text_object(call: &Call, pairs: &mut dyn Iterator<Item = (Datum, Datum)>, out: &mut Vec<u8>) -> Result<()> {
    out.push(b'{');
    for (index, (key, value)) in pairs.enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        write_string(key.non_null().ok_or_else(|| null_key(&Type::JSON))?.bytes(), out);
        out.extend_from_slice(b" : ");
        write_value(&Type::TEXT, value, call.env(), out)?;
    }
    out.push(b'}');
    Ok(())
}
