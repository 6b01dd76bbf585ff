//! The item methods of a path, such as `.size()` and `.double()`.

use pgsub_types::json::path::Method;
use pgsub_types::json::{self, Builder, Json};
use pgsub_types::numeric::Numeric;
use pgsub_types::{Datum, Error, NO_TYPMOD, Result, Type, Value, error, float, integer, io, typmod};

use super::evaluate::{Flow, Item, Query, Scope, Sink, Stop, send_number};
use super::jsonb;
use crate::cast::numeric_to_integer;

fn inapplicable(method: Method, wanted: &str) -> Error {
    error!(NON_NUMERIC_SQL_JSON_ITEM, "jsonpath item method .{}() can only be applied to {wanted}", method.name())
}

/// A method's argument, if it fits `int4`.
pub(super) fn integer_argument(argument: &Value) -> Option<i32> {
    Item::Json(jsonb(argument.datum())).number()?.to_i64()?.try_into().ok()
}

impl Query<'_> {
    pub(super) fn method(&self, method: Method, arguments: &[Value], item: Item, scope: Scope, sink: Sink) -> Flow {
        let mut send_text = |text: &[u8]| sink(Item::Json(Json::String(text)));
        match (method, item) {
            (Method::Type, Item::Json(value)) => send_text(value.type_name().as_bytes()),
            (Method::Type, Item::Moment(moment)) => send_text(moment.ty().to_string().as_bytes()),
            (Method::String, Item::Moment(moment)) => send_text(&moment.text()),
            (Method::String, Item::Json(value @ (Json::Bool(_) | Json::Number(_) | Json::String(_)))) => {
                send_text(&unquoted(value))
            }
            (Method::String, _) => Err(inapplicable(method, "a boolean, string, numeric, or datetime value").into()),
            (Method::Size, Item::Json(Json::Array(array))) => send_number(Datum::Int(array.len() as i64), sink),
            (Method::Size, _) if self.is_lax() => send_number(Datum::Int(1), sink),
            (Method::Size, _) => scope.missing(|| {
                error!(SQL_JSON_ARRAY_NOT_FOUND, "jsonpath item method .size() can only be applied to an array")
            }),
            (Method::KeyValue, Item::Json(Json::Object(object))) => self.key_values(object, sink),
            (Method::KeyValue, _) => Err(error!(
                SQL_JSON_OBJECT_NOT_FOUND,
                "jsonpath item method .keyvalue() can only be applied to an object"
            )
            .into()),
            (Method::Abs | Method::Floor | Method::Ceiling, _) => {
                let number = item.number().ok_or_else(|| inapplicable(method, "a numeric value"))?;
                let result = match method {
                    Method::Abs => number.abs(),
                    Method::Floor => number.floor()?,
                    _ => number.ceil()?,
                };
                send_number(result.to_value().datum(), sink)
            }
            (
                Method::DateTime
                | Method::Date
                | Method::Time
                | Method::TimeTz
                | Method::Timestamp
                | Method::TimestampTz,
                _,
            ) => sink(Item::Moment(self.read_moment(method, arguments.first(), item)?)),
            (Method::Boolean, Item::Json(Json::Bool(_))) => sink(item),
            (_, Item::Json(value @ (Json::Number(_) | Json::String(_)))) => {
                match self.converted(method, arguments, value)? {
                    Value::Bool(truth) => sink(Item::Json(Json::Bool(truth))),
                    number => send_number(number.datum(), sink),
                }
            }
            _ => Err(inapplicable(method, "a string or numeric value").into()),
        }
    }

    /// A boolean, or a finite number.
    fn converted(&self, method: Method, arguments: &[Value], value: Json) -> Flow<Value> {
        let (text, is_number) = (unquoted(value), matches!(value, Json::Number(_)));
        let text = Datum::Bytes(&text).text();
        let ty = match method {
            Method::Boolean => Type::BOOL,
            Method::Double => Type::FLOAT8,
            Method::Integer => Type::INT4,
            Method::BigInt => Type::INT8,
            _ => Type::NUMERIC,
        };
        let invalid = || {
            error!(
                NON_NUMERIC_SQL_JSON_ITEM,
                "argument \"{text}\" of jsonpath item method .{}() is invalid for type {ty}",
                method.name()
            )
        };
        let sizes = arguments.iter().map(integer_argument).collect::<Option<Vec<_>>>().ok_or_else(invalid)?;
        let modifier = typmod::encode(&ty, &sizes).map_err(Stop::Fatal)?;
        let read = |ty: &Type| io::parse_text(ty, modifier, text, self.call.env());
        let result: Result<Value> = match method {
            Method::Boolean if is_number => read(&Type::INT4).map(|number| (number != Value::Int(0)).into()),
            Method::Boolean => integer::parse_bool(text).map(Value::Bool).ok_or_else(invalid),
            Method::Double if is_number => float::parse(&ty, text).and_then(|_| read(&Type::NUMERIC)),
            Method::Double => float::parse(&ty, text).map(|float| Numeric::from_f64(float).to_value()),
            Method::Integer | Method::BigInt if is_number => {
                io::parse_text(&Type::NUMERIC, NO_TYPMOD, text, self.call.env())
                    .and_then(|number| numeric_to_integer(ty.kind(), number.datum()))
                    .map(Value::Int)
            }
            _ => read(&ty),
        };
        let is_finite =
            |value: &Value| matches!(value, Value::Bool(_)) || Numeric::from_datum(value.datum()).is_finite();
        Ok(result.ok().filter(is_finite).ok_or_else(invalid)?)
    }

    fn key_values(&self, object: json::Object, sink: Sink) -> Flow {
        let id = self.document.offset_of(object).unwrap_or(usize::MAX / 2) as i64;
        for (key, value) in object.iter() {
            let mut stored = Vec::new();
            Builder::build(&mut stored, |builder| {
                builder.begin_object();
                builder.key(b"id");
                builder.number(Datum::Int(id));
                builder.member(b"key", Json::String(key));
                builder.member(b"value", value);
                builder.end();
                Ok(())
            })?;
            sink(Item::Json(Json::new(&stored)))?;
        }
        Ok(())
    }
}

fn unquoted(value: Json) -> Vec<u8> {
    let mut text = Vec::new();
    value.write_unquoted(&mut text);
    text
}
