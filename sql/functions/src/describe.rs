//! Functions about types and values themselves: enum labels, validity of input, binary forms, encodings and sizes.

use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Encoding, Error, Result, Value, array, bail, error, io, record};

use crate::cast::numeric_to_integer;
use crate::{Call, Registry};

const SIZE_UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(crate) fn register(r: &mut Registry) {
    r.scalar("enum_first(anyenum) -> anyenum", |call, _| some_label(call, ranks(call).first())).stable().lax();
    r.scalar("enum_last(anyenum) -> anyenum", |call, _| some_label(call, ranks(call).last())).stable().lax();
    r.scalar("enum_range(anyenum) -> anyarray", |call, _| enum_range(call, &[Datum::Null; 2])).stable().lax();
    r.scalar("enum_range(anyenum, anyenum) -> anyarray", enum_range).stable().lax();

    r.scalar("pg_input_is_valid(text, text) -> bool", |call, args| Ok(input_error(call, args)?.is_none().into()))
        .session();
    let info = "pg_input_error_info(value text, type_name text) -> (message text, detail text, hint text, sql_error_code text)";
    r.scalar(info, |call, args| {
        let fields = input_error(call, args)?.map(|error| {
            [Some(&*error.message), error.detail.as_deref(), error.hint.as_deref(), Some(error.state.code())]
                .map(Value::from)
        });
        Ok(record::pack(fields.unwrap_or_default().iter().map(Value::datum)))
    })
    .session();

    r.scalar("pg_encoding_to_char(int4) -> name", |_, args| {
        Ok(Encoding::name_of_id(args[0].int() as i32).unwrap_or("").into())
    })
    .stable();
    r.scalar("pg_char_to_encoding(name) -> int4", |_, args| {
        Ok(Encoding::named(args[0].text()).map_or(-1, Encoding::id).into())
    })
    .stable();
    r.scalar("getdatabaseencoding() -> name", |_, _| Ok("UTF8".into())).stable();

    r.scalar("pgsub_described(record) -> record", |call, args| {
        Ok(record::described(&call.arg_types[0], args[0].bytes()))
    });

    binary_forms(r);

    r.scalar("pg_size_pretty(int8) -> text", |_, args| pretty_size(&Numeric::from_datum(args[0])));
    r.scalar("pg_size_pretty(numeric) -> text", |_, args| pretty_size(&Numeric::from_datum(args[0])));
    r.scalar("pg_size_bytes(text) -> int8", |_, args| size_bytes(args[0].text()).map(Value::Int));
}

fn binary_forms(r: &mut Registry) {
    let joined = "bool bytea char name int2 int4 int8 oid float4 float8 text bpchar varchar tsvector tsquery";
    let parted = "numeric date time timetz timestamp timestamptz interval uuid json jsonb inet cidr macaddr bit varbit \
        point anyarray anyrange anymultirange anyenum record";
    for (ty, gap) in joined.split(' ').map(|ty| (ty, "")).chain(parted.split(' ').map(|ty| (ty, "_"))) {
        r.bytes(&format!("{}{gap}send({ty}) -> bytea", ty.trim_start_matches("any")), |call, args, out| {
            io::write_binary(&call.arg_types[0], args[0], call.env(), out)
        });
    }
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

/// What is wrong with the text as a value of the named type. Not knowing how to tell is an error.
fn input_error(call: &Call, args: &[Datum]) -> Result<Option<Error>> {
    let (ty, typmod) = call.context.type_named(args[1].text())?;
    if ty.kind() == pgsub_types::Kind::Opaque {
        return Err(Error::unsupported(format_args!("checking input of type {ty}")));
    }
    let value = io::parse_text(&ty, typmod, args[0].text(), call.env());
    match value.map(|value| call.context.check_domain(&ty, value.datum())) {
        Err(error) if error.state.class() == "0A" => Err(error),
        // A check that could not be computed has not judged the value.
        Ok(Err(error)) if error.state.class() != "23" => Err(error),
        outcome => Ok(outcome.flatten().err()),
    }
}

fn unit_bytes(power: usize) -> Numeric {
    Numeric::from(1 << (10 * power))
}

/// In the first unit that needs fewer than 10,240 of itself.
fn pretty_size(bytes: &Numeric) -> Result<Value> {
    let (mut size, mut power) = (bytes.clone(), 0);
    while size.abs() >= Numeric::from(10_240) && power + 1 < SIZE_UNITS.len() {
        power += 1;
        let halves = bytes.add(bytes)?.divide_whole(&unit_bytes(power))?;
        size = halves.add(&halves.signum().into())?.divide_whole(&2.into())?;
    }
    Ok(format!("{size} {}", SIZE_UNITS[power]).into())
}

fn size_bytes(text: &str) -> Result<i64> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\"");
    let trimmed = io::trim_space(text);
    let (number, unit) = trimmed.split_at(trimmed.trim_end_matches(|char: char| char.is_ascii_alphabetic()).len());
    let number =
        Numeric::parse(number).map_err(|error| if error.state.code() == "22P02" { invalid() } else { error })?;
    let power = match SIZE_UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit)) {
        Some(power) => power,
        None if ["", "b", "B"].contains(&unit) => 0,
        None => bail!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\""),
    };
    numeric_to_integer(pgsub_types::Kind::Int8, number.multiply(&unit_bytes(power))?.to_value().datum())
}
