//! Functions about types and values themselves: validity of input, binary forms and encodings.

use pgsub_types::{Datum, Encoding, Error, Result, Value, io, record};

use crate::{Call, Registry};

pub(crate) fn register(r: &mut Registry) {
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
