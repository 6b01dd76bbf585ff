//! The operators and functions of `hstore`.

use pgsub_types::array::{self, Array, ArrayBuilder, Dimension};
use pgsub_types::hstore::{get, pairs, store};
use pgsub_types::json::{self, write_string};
use pgsub_types::{Datum, Kind, Result, Value, bail, error, io, record};

use crate::CastContext::Explicit;
use crate::{Call, Entry, Registry, rows};

const EXTENSION: &str = "hstore";

pub(super) fn register(r: &mut Registry) {
    r.comparison("hstore", "hstore", crate::Comparison::Eq);
    r.comparison("hstore", "hstore", crate::Comparison::Ne);
    making(r);
    reading(r);
    changing(r);
    converting(r);
}

fn value<'r>(r: &'r mut Registry, signature: &str, body: fn(&[u8], Datum) -> Value) -> Entry<'r> {
    r.scalar(signature, move |_, args| Ok(body(args[0].bytes(), args.get(1).copied().unwrap_or_default())))
        .extension(EXTENSION)
}

fn elements(array: Datum<'_>) -> impl Iterator<Item = Datum<'_>> {
    Array::new(array.bytes()).iter()
}

fn keys(array: Datum<'_>) -> impl Iterator<Item = &[u8]> {
    elements(array).filter_map(Datum::non_null).map(Datum::bytes)
}

fn store_checked<'a>(pairs: impl Iterator<Item = (Datum<'a>, Datum<'a>)>, out: &mut Vec<u8>) -> Result<()> {
    let null_key = || error!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for hstore key");
    let pairs = pairs.map(|(key, value)| Ok((key.non_null().ok_or_else(null_key)?.bytes(), value)));
    store(pairs.collect::<Result<Vec<_>>>()?, out)
}

fn making(r: &mut Registry) {
    r.scalar("hstore(text, text) -> hstore", |_, args| {
        let (Datum::Bytes(key), mut out) = (args[0], Vec::new()) else { return Ok(Value::Null) };
        store([(key, args[1])], &mut out).map(|()| out.into())
    })
    .lax()
    .alias("tconvert")
    .extension(EXTENSION);
    r.scalar("hstore(text[], text[]) -> hstore", from_arrays).lax().extension(EXTENSION);
    r.bytes("hstore(text[]) -> hstore", |_, args, out| match Array::new(args[0].bytes()).dims() {
        [list] if list.len % 2 == 1 => bail!(ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements"),
        [_, columns] if columns.len != 2 => bail!(ARRAY_SUBSCRIPT_ERROR, "array must have two columns"),
        [_, _, _, ..] => bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts"),
        _ => store_checked(elements(args[0]).step_by(2).zip(elements(args[0]).skip(1).step_by(2)), out),
    })
    .cast(Explicit)
    .extension(EXTENSION);
    r.bytes("hstore(record) -> hstore", |call, args, out| {
        let mut texts = Vec::new();
        for (field, value) in record::fields(&call.arg_types[0], args[0].non_null().map_or(&[], Datum::bytes)) {
            let text = value.non_null().map(|value| io::to_text(&field.ty, value, call.env())).transpose()?;
            texts.push((field.name.as_bytes(), Value::from(text)));
        }
        store(texts.iter().map(|(key, text)| (*key, text.datum())), out)
    })
    .lax()
    .extension(EXTENSION);
}

fn from_arrays(_: &Call, args: &[Datum]) -> Result<Value> {
    let [keys, values] = [args[0], args[1]].map(|array| array.non_null().map(|array| Array::new(array.bytes())));
    let (Some(keys), mut out) = (keys, Vec::new()) else { return Ok(Value::Null) };
    if [&keys].into_iter().chain(&values).any(|array| array.dims().len() > 1) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    if values.as_ref().is_some_and(|values| values.dims() != keys.dims()) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "arrays must have same bounds");
    }
    let values = values.iter().flat_map(Array::iter).chain(std::iter::repeat(Datum::Null));
    store_checked(keys.iter().zip(values), &mut out).map(|()| out.into())
}

fn contains(whole: &[u8], part: &[u8]) -> Value {
    pairs(part).all(|(key, value)| get(whole, key) == Some(value)).into()
}

fn reading(r: &mut Registry) {
    value(r, "fetchval(hstore, text) -> text", |all, key| get(all, key.bytes()).into()).operator("->");
    r.scalar("slice_array(hstore, text[]) -> text[]", |_, args| {
        Array::new(args[1].bytes())
            .map(&mut |key| Ok(key.non_null().and_then(|key| get(args[0].bytes(), key.bytes())).into()))
    })
    .operator("->")
    .extension(EXTENSION);
    value(r, "exist(hstore, text) -> bool", |all, key| get(all, key.bytes()).is_some().into())
        .alias("isexists")
        .operator("?");
    value(r, "exists_any(hstore, text[]) -> bool", |all, list| keys(list).any(|key| get(all, key).is_some()).into())
        .operator("?|");
    value(r, "exists_all(hstore, text[]) -> bool", |all, list| keys(list).all(|key| get(all, key).is_some()).into())
        .operator("?&");
    value(r, "defined(hstore, text) -> bool", |all, key| {
        get(all, key.bytes()).and_then(Datum::non_null).is_some().into()
    })
    .alias("isdefined");
    value(r, "hs_contains(hstore, hstore) -> bool", |all, part| contains(all, part.bytes())).operator("@>");
    value(r, "hs_contained(hstore, hstore) -> bool", |part, all| contains(all.bytes(), part)).operator("<@");
    value(r, "akeys(hstore) -> text[]", |all, _| array::pack(pairs(all).map(|(key, _)| Datum::Bytes(key))));
    value(r, "avals(hstore) -> text[]", |all, _| array::pack(pairs(all).map(|(_, value)| value)));
    value(r, "hstore_to_array(hstore) -> text[]", |all, _| array::pack(flattened(all))).operator("%%");
    r.scalar("hstore_to_matrix(hstore) -> text[]", |_, args| {
        let mut matrix = ArrayBuilder::new();
        flattened(args[0].bytes()).for_each(|text| matrix.push(text));
        matrix.finish_shaped(&[Dimension::from_one(matrix.len() / 2), Dimension::from_one(2)])
    })
    .operator("%#")
    .extension(EXTENSION);
    r.set("skeys(hstore) -> text", |_, args| Ok(rows::column(flattened(args[0].bytes()).step_by(2).collect())))
        .extension(EXTENSION);
    r.set("svals(hstore) -> text", |_, args| Ok(rows::column(pairs(args[0].bytes()).map(|pair| pair.1).collect())))
        .extension(EXTENSION);
    r.set("each(hs hstore) -> (key text, value text)", |_, args| {
        Ok(rows::tuples(pairs(args[0].bytes()).map(|(key, value)| [key.into(), value.into()]).collect::<Vec<_>>()))
    })
    .extension(EXTENSION);
}

fn flattened(stored: &[u8]) -> impl Iterator<Item = Datum<'_>> {
    pairs(stored).flat_map(|(key, value)| [Datum::Bytes(key), value])
}

fn changing(r: &mut Registry) {
    r.bytes("hs_concat(hstore, hstore) -> hstore", |_, args, out| {
        store(pairs(args[1].bytes()).chain(pairs(args[0].bytes())), out)
    })
    .operator("||")
    .extension(EXTENSION);
    r.bytes("hstore_subscript_assign(hstore, text, text) -> hstore", |_, args, out| {
        let Datum::Bytes(key) = args[1] else {
            bail!(NULL_VALUE_NOT_ALLOWED, "hstore subscript in assignment must not be null")
        };
        store(
            [(key, args[2])].into_iter().chain(args[0].non_null().into_iter().flat_map(|old| pairs(old.bytes()))),
            out,
        )
    })
    .lax();
    type Deletes = fn(Datum, &[u8], Datum) -> bool;
    let deletions: [(&str, Deletes); 3] = [
        ("text", |given, key, _| given.bytes() == key),
        ("text[]", |given, key, _| keys(given).any(|listed| listed == key)),
        ("hstore", |given, key, value| get(given.bytes(), key) == Some(value)),
    ];
    for (ty, goes) in deletions {
        r.bytes(&format!("delete(hstore, {ty}) -> hstore"), move |_, args, out| {
            store(pairs(args[0].bytes()).filter(|(key, value)| !goes(args[1], key, *value)), out)
        })
        .operator("-")
        .extension(EXTENSION);
    }
    r.bytes("slice(hstore, text[]) -> hstore", |_, args, out| {
        store(keys(args[1]).filter_map(|key| Some((key, get(args[0].bytes(), key)?))), out)
    })
    .extension(EXTENSION);
    r.scalar("populate_record(anyelement, hstore) -> anyelement", populate).lax().operator("#=").extension(EXTENSION);
}

fn populate(call: &Call, args: &[Datum]) -> Result<Value> {
    if call.result_type.kind() != Kind::Record {
        bail!(DATATYPE_MISMATCH, "first argument must be a rowtype");
    }
    let Datum::Bytes(given) = args[1] else { return Ok(args[0].into()) };
    let mut values = Vec::new();
    for (field, old) in record::fields(call.result_type, args[0].non_null().map_or(&[], Datum::bytes)) {
        values.push(match get(given, field.name.as_bytes()) {
            Some(text @ Datum::Bytes(_)) => io::parse_text(&field.ty, field.typmod, text.text(), call.env())?,
            null => null.unwrap_or(old).into(),
        });
    }
    let row = record::pack(values.iter().map(Value::datum));
    call.context.check_domain(call.result_type, row.datum()).map(|()| row)
}

/// The JSON that a value stands for, if it looks like a boolean or a number.
fn loosely(value: Datum<'_>) -> Option<&[u8]> {
    match value.non_null()?.bytes() {
        b"t" => Some(b"true"),
        b"f" => Some(b"false"),
        number @ [b'-' | b'0'..=b'9', ..] if number.last()?.is_ascii_digit() => {
            json::validate(number).ok().map(|()| number)
        }
        _ => None,
    }
}

fn write_json(stored: &[u8], is_loose: bool, out: &mut Vec<u8>) -> Result<()> {
    out.push(b'{');
    for (index, (key, value)) in pairs(stored).enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        write_string(key, out);
        out.extend_from_slice(b": ");
        match (loosely(value).filter(|_| is_loose), value) {
            (None, Datum::Bytes(text)) => write_string(text, out),
            (bare, _) => out.extend_from_slice(bare.unwrap_or(b"null")),
        }
    }
    out.push(b'}');
    Ok(())
}

fn converting(r: &mut Registry) {
    r.bytes("hstore_to_json(hstore) -> json", |_, args, out| write_json(args[0].bytes(), false, out))
        .cast(Explicit)
        .extension(EXTENSION);
    r.bytes("hstore_to_json_loose(hstore) -> json", |_, args, out| write_json(args[0].bytes(), true, out))
        .extension(EXTENSION);
    r.slice("hstore_to_jsonb(hstore) -> jsonb", |_, args| Ok(args[0])).cast(Explicit).extension(EXTENSION);
    r.bytes("hstore_to_jsonb_loose(hstore) -> jsonb", |_, args, out| {
        let mut text = Vec::new();
        write_json(args[0].bytes(), true, &mut text).and_then(|()| json::parse(&text, out))
    })
    .extension(EXTENSION);
}
