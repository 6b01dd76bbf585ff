//! Making rows from JSON: `json_populate_record`, `json_to_record` and their kin.

use pgsub_types::array::{ArrayBuilder, DIMENSIONS_MAX, Dimension};
use pgsub_types::json::write_string;
use pgsub_types::{Datum, Env, Error, Kind, NO_TYPMOD, Result, Type, Typmod, Value, bail, error, io, record, row};

use super::TYPES;
use super::node::Node;
use crate::{Call, Registry, Rows, rows};

pub(super) fn register(r: &mut Registry) {
    for (ty, ignored) in TYPES.into_iter().zip([", use_json_as_text bool = false", ""]) {
        let arguments = format!("base anyelement, from_json {ty}{ignored}");
        r.scalar(&format!("{ty}_populate_record({arguments}) -> anyelement"), |call, args| {
            one(call, call.result_type, args[0], args, 1)
        })
        .lax()
        .stable();
        r.set(&format!("{ty}_populate_recordset({arguments}) -> anyelement"), |call, args| {
            many(call, args[0], args, 1)
        })
        .lax()
        .stable();
        r.scalar(&format!("{ty}_to_record({ty}) -> record"), |call, args| {
            one(call, call.result_type, Datum::Null, args, 0)
        })
        .stable();
        r.set(&format!("{ty}_to_recordset({ty}) -> record"), |call, args| many(call, Datum::Null, args, 0)).stable();
    }
    r.scalar("jsonb_populate_record_valid(anyelement, jsonb) -> bool", |call, args| {
        check_row_type(&call.arg_types[0])?;
        Ok(one(call, &call.arg_types[0], args[0], args, 1).is_ok().into())
    })
    .lax()
    .stable();
}

fn check_row_type(ty: &Type) -> Result<()> {
    if ty.kind() != Kind::Record {
        bail!(DATATYPE_MISMATCH, "first argument of json_populate_record must be a row type");
    }
    if ty.fields().is_none() {
        return Err(error!(FEATURE_NOT_SUPPORTED, "could not determine row type for result of json_populate_record")
            .with_hint("Provide a non-null record argument, or call the function in the FROM clause using a column definition list."));
    }
    Ok(())
}

fn one(call: &Call, ty: &Type, base: Datum, args: &[Datum], document: usize) -> Result<Value> {
    check_row_type(ty)?;
    match args[document] {
        Datum::Null => Ok(base.to_value()),
        text => checked_record(call, ty, base, Node::new(&call.arg_types[document], text.bytes())?),
    }
}

fn checked_record(call: &Call, ty: &Type, base: Datum, object: Node) -> Result<Value> {
    let row = populate_record(ty, base, object, call.env())?;
    call.context.check_domain(ty, row.datum()).map(|()| row)
}

fn many(call: &Call, base: Datum, args: &[Datum], document: usize) -> Result<Box<dyn Rows>> {
    check_row_type(call.result_type)?;
    let Some(text) = args[document].non_null() else { return Ok(rows::none()) };
    let root = Node::new(&call.arg_types[document], text.bytes())?;
    let Some(elements) = root.elements() else {
        bail!(INVALID_PARAMETER_VALUE, "cannot call json_populate_recordset on {}", root.described())
    };
    let records = elements.into_iter().map(|element| checked_record(call, call.result_type, base, element));
    Ok(rows::values(records.collect::<Result<Vec<_>>>()?))
}

/// Fields that the object lacks keep their values in `base`.
fn populate_record(ty: &Type, base: Datum, object: Node, env: &dyn Env) -> Result<Value> {
    let Some(members) = object.members() else {
        bail!(INVALID_PARAMETER_VALUE, "cannot call populate_composite on {}", object.described())
    };
    let mut packed = Vec::new();
    for (field, old) in record::fields(ty, base.non_null().map_or(&[], Datum::bytes)) {
        match members.iter().rfind(|(key, _)| **key == *field.name.as_bytes()) {
            Some((_, value)) => row::push(&mut packed, populate(&field.ty, field.typmod, old, *value, env)?.datum()),
            None => row::push(&mut packed, old),
        }
    }
    Ok(packed.into())
}

/// A JSON value as a value of any SQL type.
pub(super) fn populate(ty: &Type, typmod: Typmod, old: Datum, node: Node, env: &dyn Env) -> Result<Value> {
    let mut scratch = Vec::new();
    let text = match (ty.kind(), node.type_name(), node) {
        (_, "null", _) => return Ok(Value::Null),
        (Kind::Record, name, _) if name != "string" => return populate_record(ty, old, node, env),
        (Kind::Array, name, _) if name != "string" => return populate_array(ty, typmod, node, env),
        (Kind::Json | Kind::Jsonb, "string", _) => {
            write_string(node.datum(true, &mut Vec::new())?.bytes(), &mut scratch);
            Datum::Bytes(&scratch)
        }
        _ => node.datum(true, &mut scratch)?,
    };
    io::parse_text(ty, typmod, text.text(), env)
}

fn populate_array(ty: &Type, typmod: Typmod, root: Node, env: &dyn Env) -> Result<Value> {
    let element = ty.element().ok_or_else(|| Error::internal("an array type has no element type"))?;
    let typmod = if ty.is_domain() { ty.domain_base().map_or(NO_TYPMOD, |base| base.1) } else { typmod };
    // The first element at each level says whether there is another dimension.
    let (mut dims, mut level) = (Vec::new(), vec![root]);
    while dims.is_empty() || level.first().is_some_and(|first| first.type_name() == "array") {
        let lists = level.into_iter().map(Node::elements).collect::<Option<Vec<_>>>();
        let lists = lists.ok_or_else(|| error!(INVALID_TEXT_REPRESENTATION, "expected JSON array"))?;
        if lists.iter().any(|list| list.len() != lists[0].len()) {
            return Err(error!(INVALID_TEXT_REPRESENTATION, "malformed JSON array")
                .with_detail("Multidimensional arrays must have sub-arrays with matching dimensions."));
        }
        dims.push(Dimension::from_one(lists[0].len()));
        level = if dims.len() > DIMENSIONS_MAX { Vec::new() } else { lists.concat() };
    }
    let mut builder = ArrayBuilder::new();
    for node in level {
        builder.push(populate(element, typmod, Datum::Null, node, env)?.datum());
    }
    builder.finish_shaped(&dims)
}
