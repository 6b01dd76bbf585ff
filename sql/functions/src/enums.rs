//! The labels of an enum: its first, its last and those in a range.

use pgsub_types::{Datum, Result, Value, array, error};

use crate::{Call, Registry};

pub(crate) fn register(r: &mut Registry) {
    r.scalar("enum_first(anyenum) -> anyenum", |call, _| some_label(call, ranks(call).first())).stable().lax();
    r.scalar("enum_last(anyenum) -> anyenum", |call, _| some_label(call, ranks(call).last())).stable().lax();
    r.scalar("enum_range(anyenum) -> anyarray", |call, _| enum_range(call, &[Datum::Null; 2])).stable().lax();
    r.scalar("enum_range(anyenum, anyenum) -> anyarray", enum_range).stable().lax();
}

fn ranks(call: &Call) -> Vec<i64> {
    call.env().enum_ranks(call.arg_types[0].base().oid())
}

fn some_label(call: &Call, rank: Option<&i64>) -> Result<Value> {
    let empty = || error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "enum {} contains no values", call.arg_types[0]);
    usable(call, *rank.ok_or_else(empty)?).map(Value::Int)
}

fn usable(call: &Call, rank: i64) -> Result<i64> {
    call.env().check_enum_rank(call.arg_types[0].base().oid(), rank).map(|()| rank)
}

fn enum_range(call: &Call, args: &[Datum]) -> Result<Value> {
    let range = args[0].non_null().map_or(i64::MIN, Datum::int)..=args[1].non_null().map_or(i64::MAX, Datum::int);
    let within = ranks(call).into_iter().filter(|rank| range.contains(rank));
    Ok(array::pack(within.map(|rank| usable(call, rank).map(Datum::Int)).collect::<Result<Vec<_>>>()?))
}
