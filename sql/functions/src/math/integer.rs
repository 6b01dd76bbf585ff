//! Integer arithmetic. Every width is held as an `i64`, and each result is checked against its type.

use pgsub_types::{Datum, Kind, Result, Value};

use super::division_by_zero;
use crate::Registry;
use crate::cast::{INTEGERS, narrow};
use crate::compare::name_prefix;

pub(super) fn register(r: &mut Registry) {
    for (left_width, (left, _)) in INTEGERS.into_iter().enumerate() {
        for (right_width, (right, _)) in INTEGERS.into_iter().enumerate() {
            let (result, kind) = INTEGERS[left_width.max(right_width)];
            let signature = |name| format!("{}{name}({left}, {right}) -> {result}", name_prefix(left, right));
            r.int2(&signature("pl"), move |a, b| narrow(kind, a.checked_add(b))).operator("+");
            r.int2(&signature("mi"), move |a, b| narrow(kind, a.checked_sub(b))).operator("-");
            r.int2(&signature("mul"), move |a, b| narrow(kind, a.checked_mul(b))).operator("*");
            r.int2(&signature("div"), move |a, b| narrow(kind, a.checked_div(divisor(b)?))).operator("/");
        }
    }
    for (name, kind) in INTEGERS {
        let unary = |function| format!("{name}{function}({name}) -> {name}");
        let binary = |function| format!("{name}{function}({name}, {name}) -> {name}");
        r.int1(&unary("um"), move |a| narrow(kind, a.checked_neg())).operator("-");
        r.int1(&unary("up"), Ok).operator("+");
        r.int1(&unary("abs"), move |a| narrow(kind, a.checked_abs())).operator("@").alias("abs");
        r.int1(&unary("not"), |a| Ok(!a)).operator("~");
        r.int2(&binary("mod"), |a, b| Ok(a.wrapping_rem(divisor(b)?))).operator("%").alias("mod");
        r.int2(&binary("and"), |a, b| Ok(a & b)).operator("&");
        r.int2(&binary("or"), |a, b| Ok(a | b)).operator("|");
        r.int2(&binary("xor"), |a, b| Ok(a ^ b)).operator("#");
        // As in C, a smallint is shifted as an int, and the count wraps.
        let (mask, unused) = match kind {
            Kind::Int2 => (31, 48),
            Kind::Int4 => (31, 32),
            _ => (63, 0),
        };
        let shift = |function| format!("{name}{function}({name}, int4) -> {name}");
        r.int2(&shift("shl"), move |a, count| Ok(a << (count & mask) << unused >> unused)).operator("<<");
        r.int2(&shift("shr"), move |a, count| Ok(a >> (count & mask))).operator(">>");
        if kind != Kind::Int2 {
            wide_only(r, name, kind);
        }
    }
    r.int1("int4inc(int4) -> int4", |a| narrow(Kind::Int4, a.checked_add(1)));
    r.int1("int8inc(int8) -> int8", |a| narrow(Kind::Int8, a.checked_add(1)));
    r.int1("int8dec(int8) -> int8", |a| narrow(Kind::Int8, a.checked_sub(1)));
    r.scalar("int8inc_any(int8, any) -> int8", |_, args| {
        narrow(Kind::Int8, args[0].int().checked_add(1)).map(Value::Int)
    });
    for name in ["int2", "int4"] {
        r.scalar(&format!("{name}_sum(int8, {name}) -> int8"), |_, args| {
            Ok(args.iter().filter_map(|arg| arg.non_null().map(Datum::int)).reduce(i64::wrapping_add).into())
        })
        .lax();
    }
    r.binary("booland_statefunc(bool, bool) -> bool", |a: bool, b: bool| Ok(a && b));
    r.binary("boolor_statefunc(bool, bool) -> bool", |a: bool, b: bool| Ok(a || b));
}

fn wide_only(r: &mut Registry, name: &str, kind: Kind) {
    r.int2(&format!("gcd({name}, {name}) -> {name}"), move |a, b| narrow(kind, gcd(a, b).try_into().ok()));
    r.int2(&format!("lcm({name}, {name}) -> {name}"), move |a, b| {
        let multiple = (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs());
        narrow(kind, multiple.and_then(|multiple| multiple.try_into().ok()))
    });
    let bits = move |value: Datum| value.int() as u64 & if kind == Kind::Int4 { u32::MAX.into() } else { u64::MAX };
    r.scalar(&format!("to_hex({name}) -> text"), move |_, args| Ok(format!("{:x}", bits(args[0])).into()));
    r.scalar(&format!("to_oct({name}) -> text"), move |_, args| Ok(format!("{:o}", bits(args[0])).into()));
    r.scalar(&format!("to_bin({name}) -> text"), move |_, args| Ok(format!("{:b}", bits(args[0])).into()));
}

#[inline]
fn divisor(value: i64) -> Result<i64> {
    if value == 0 { Err(division_by_zero()) } else { Ok(value) }
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
