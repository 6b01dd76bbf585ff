//! Casts between the basic types, and the general ones: through text, element by element, and to a type modifier.

use pgsub_types::array::Array;
use pgsub_types::numeric::Numeric;
use pgsub_types::numeric::decimal::Decimal;
use pgsub_types::text::{self, trim_padding};
use pgsub_types::{Data, Datum, Kind, NO_TYPMOD, Result, Type, Value, Vector, bail, error, integer, io, typmod};

use crate::CastContext::{Assignment, Explicit, Implicit};
use crate::lift::{fall_back, row_by_row};
use crate::math::float_range;
use crate::{Call, Registry, Scalar};

pub(crate) const INTEGERS: [(&str, Kind); 3] = [("int2", Kind::Int2), ("int4", Kind::Int4), ("int8", Kind::Int8)];
const REG_TYPES: &str = "regproc regprocedure regoper regoperator regclass regtype regconfig regdictionary regnamespace regrole regcollation";

pub(crate) fn register(r: &mut Registry) {
    r.scalar("coerce_via_io(any) -> any", through_text);
    r.scalar("coerce_via_io_stable(any) -> any", through_text).stable();
    r.scalar("array_coerce(anyarray) -> any", each_element);
    r.scalar("array_coerce_stable(anyarray) -> any", each_element).stable();
    r.custom("coerce_to_typmod(anyelement, int4, bool) -> anyelement", FitTypmod);
    numbers(r);
    object_identifiers(r);
    strings(r);
}

fn through_text(call: &Call, args: &[Datum]) -> Result<Value> {
    let text = io::to_text(&call.arg_types[0], args[0], call.env())?;
    io::parse_text(call.result_type, NO_TYPMOD, &text, call.env())
}

fn each_element(call: &Call, args: &[Datum]) -> Result<Value> {
    let (from, to) = (&call.arg_types[0], call.result_type);
    let elements = from.element().zip(to.element()).map(|(from, to)| (from.base(), to.base()));
    let cast = elements.and_then(|(from, to)| Some((from, to, Registry::builtin().cast(from, to)?.function?)));
    let Some((from, to, function)) = cast else { bail!(CANNOT_COERCE, "cannot cast type {from} to {to}") };
    let call = Call { arg_types: std::slice::from_ref(from), result_type: to, ..*call };
    Array::new(args[0].bytes()).map(&mut |element| function.call(&call, &[element]))
}

struct FitTypmod;

fn fit<'a>(call: &Call, args: &[Datum<'a>], scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
    match *args {
        [value, Datum::Int(modifier), Datum::Bool(explicit)] => {
            typmod::apply_in(&call.arg_types[0], modifier as i32, value, explicit, scratch)
        }
        _ => Ok(Datum::Null),
    }
}

impl Scalar for FitTypmod {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        Ok(fit(call, args, &mut Vec::new())?.to_value())
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let mut scratch = Vec::new();
        row_by_row(args, rows, &mut |row, out| fit(call, row, &mut scratch).map(|fitted| out.push(fitted)))
    }
}

#[inline]
pub(crate) fn narrow(kind: Kind, value: Option<i64>) -> Result<i64> {
    value.filter(|value| integer::fits(kind, *value)).ok_or_else(|| integer::out_of_range(kind))
}

pub(crate) fn numeric_to_integer(kind: Kind, datum: Datum) -> Result<i64> {
    if let Some(whole) = Decimal::of(datum).and_then(|decimal| decimal.round(0)) {
        return narrow(kind, Some(whole.units));
    }
    let number = Numeric::from_datum(datum);
    if !number.is_finite() {
        let name = INTEGERS.iter().find(|(_, named)| *named == kind).and_then(|(name, _)| Type::builtin_named(name));
        let what = if number.is_nan() { "NaN" } else { "infinity" };
        bail!(FEATURE_NOT_SUPPORTED, "cannot convert {what} to {}", name.unwrap_or(Type::INT8));
    }
    narrow(kind, number.to_i64())
}

fn numeric_to_float(ty: &Type, datum: Datum) -> Result<f64> {
    match Decimal::of(datum).and_then(Decimal::to_f64) {
        Some(float) if ty.kind() == Kind::Float8 => Ok(float),
        _ => pgsub_types::float::parse(ty, &Numeric::from_datum(datum).to_string()),
    }
}

struct IntegerToNumeric;

impl Scalar for IntegerToNumeric {
    fn call(&self, _: &Call, args: &[Datum]) -> Result<Value> {
        Ok(args[0].non_null().map_or(Value::Null, |integer| Value::Decimal { units: integer.int(), scale: 0 }))
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Data::Int(units) = args[0].data() else { return fall_back(self, call, args, rows) };
        Ok(Vector::new(Data::Decimal { units: units.clone(), scale: 0 }, args[0].nulls().map(<[_]>::to_vec)))
    }
}

fn numbers(r: &mut Registry) {
    for (width, (name, kind)) in INTEGERS.into_iter().enumerate() {
        for (other_width, (other, _)) in INTEGERS.into_iter().enumerate().filter(|(other, _)| *other != width) {
            r.int1(&format!("{name}({other}) -> {name}"), move |value| narrow(kind, Some(value))).cast(Assignment);
            if other_width < width {
                r.relabel(other, name, Implicit);
            }
        }
        r.unary(&format!("float8({name}) -> float8"), |value: i64| Ok(value as f64)).cast(Implicit);
        r.unary(&format!("float4({name}) -> float4"), |value: i64| Ok(f64::from(value as f32))).cast(Implicit);
        r.custom(&format!("numeric({name}) -> numeric"), IntegerToNumeric).cast(Implicit);
        for float in ["float4", "float8"] {
            r.unary(&format!("{name}({float}) -> {name}"), move |value: f64| {
                let whole = value.round_ties_even();
                narrow(kind, (i64::MIN as f64..-(i64::MIN as f64)).contains(&whole).then_some(whole as i64))
            })
            .cast(Assignment);
        }
        r.scalar(&format!("{name}(numeric) -> {name}"), move |_, args| Ok(numeric_to_integer(kind, args[0])?.into()))
            .cast(Assignment);
        let bytes = 2 << width;
        r.scalar(
            &format!("bytea({name}) -> bytea"),
            move |_, args| Ok(args[0].int().to_be_bytes()[8 - bytes..].into()),
        )
        .cast(Explicit);
        r.scalar(&format!("{name}(bytea) -> {name}"), move |_, args| {
            let (given, unused) = (args[0].bytes(), 64 - 8 * bytes);
            let value = given.iter().fold(0, |value, byte| value << 8 | i64::from(*byte)) << unused >> unused;
            Ok(narrow(kind, (given.len() <= bytes).then_some(value))?.into())
        })
        .cast(Explicit);
    }
    r.unary("float8(float4) -> float8", |value: f64| Ok(value));
    r.relabel("float4", "float8", Implicit);
    r.unary("float4(float8) -> float4", |value: f64| match f64::from(value as f32) {
        narrow if narrow.is_infinite() && value.is_finite() => Err(float_range("overflow")),
        0.0 if value != 0.0 => Err(float_range("underflow")),
        narrow => Ok(narrow),
    })
    .cast(Assignment);
    for (float, digits) in [("float4", 6), ("float8", 15)] {
        r.scalar(&format!("numeric({float}) -> numeric"), move |_, args| {
            Ok(Numeric::from_float(args[0].float(), digits).to_value())
        })
        .cast(Assignment);
        r.scalar(&format!("{float}(numeric) -> {float}"), |call, args| {
            Ok(numeric_to_float(call.result_type, args[0])?.into())
        })
        .cast(Implicit);
    }
    r.unary("bool(int4) -> bool", |value: i64| Ok(value != 0)).cast(Explicit);
    r.unary("int4(bool) -> int4", |value: bool| Ok(i64::from(value))).cast(Explicit);
    r.int1("int4(char) -> int4", |byte| Ok((byte as i8).into())).cast(Explicit);
    r.int1("char(int4) -> char", |value| match i8::try_from(value) {
        Ok(byte) => Ok((byte as u8).into()),
        Err(_) => Err(error!(NUMERIC_VALUE_OUT_OF_RANGE, "\"char\" out of range")),
    })
    .cast(Explicit);
}

fn object_identifiers(r: &mut Registry) {
    for name in REG_TYPES.split(' ').chain(["oid"]) {
        for small in ["int2", "int4"] {
            r.int1(&format!("{name}({small}) -> {name}"), |value| Ok((value as u32).into())).cast(Implicit);
        }
        r.int1(&format!("{name}(int8) -> {name}"), |value| narrow(Kind::Oid, Some(value))).cast(Implicit);
        r.int1(&format!("{name}toi4({name}) -> int4"), |value| Ok((value as i32).into())).cast(Assignment);
        r.relabel(name, "int8", Assignment);
    }
    r.int1("int8(oid) -> int8", Ok);
    r.int1("xid(xid8) -> xid", |value| Ok((value as u32).into())).cast(Explicit);
    let twins = [("regproc", "regprocedure"), ("regoper", "regoperator")];
    for (one, other) in REG_TYPES.split(' ').map(|name| (name, "oid")).chain(twins) {
        r.relabel(one, other, Implicit);
        r.relabel(other, one, Implicit);
    }
    for from in ["text", "varchar"] {
        r.scalar(&format!("regclass({from}) -> regclass"), through_text).stable().cast(Implicit);
    }
}

fn strings(r: &mut Registry) {
    for (from, to) in [("text", "varchar"), ("text", "bpchar"), ("varchar", "text"), ("varchar", "bpchar")] {
        r.relabel(from, to, Implicit);
    }
    r.relabel("name", "text", Implicit);
    r.relabel("pg_node_tree", "text", Implicit);
    r.relabel("name", "varchar", Assignment);
    r.relabel("name", "bpchar", Assignment);
    for name in ["text", "varchar", "bpchar"] {
        r.relabel("xml", name, Assignment);
        r.slice(&format!("{name}(name) -> {name}"), |_, args| Ok(args[0]));
        r.slice(&format!("name({name}) -> name"), move |_, args| {
            let text = text::truncate_name(args[0].text()).as_bytes();
            Ok(Datum::Bytes(if name == "bpchar" { trim_padding(text) } else { text }))
        })
        .cast(Implicit);
        r.slice(&format!("{name}(bool) -> {name}"), |_, args| {
            Ok(Datum::from_text(if args[0].bool() { "true" } else { "false" }))
        })
        .cast(Assignment);
        r.scalar(&format!("{name}(char) -> {name}"), through_text).cast(if name == "text" {
            Implicit
        } else {
            Assignment
        });
        r.scalar(&format!("char({name}) -> char"), through_text).cast(Assignment);
        if name != "bpchar" {
            r.slice(&format!("{name}(bpchar) -> {name}"), |_, args| Ok(Datum::Bytes(trim_padding(args[0].bytes()))))
                .cast(Implicit);
        }
    }
}
