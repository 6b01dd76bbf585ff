//! The order of `jsonb` values: null, strings, numbers, booleans, arrays, objects, with shorter containers first. As in
//! PostgreSQL, a document that is an empty array comes before them all.

use std::cmp::Ordering;

use super::value::{Json, Token};
use crate::{Collation, key, numeric};

/// The first byte of a value's key, and a container's length.
fn class(value: Json, is_root: bool) -> (u8, usize) {
    match value {
        Json::Array(array) if is_root && array.is_empty() => (1, 0),
        Json::Null => (2, 0),
        Json::String(_) => (3, 0),
        Json::Number(_) => (4, 0),
        Json::Bool(value) => (5 + u8::from(value), 0),
        Json::Array(array) => (7, array.len()),
        Json::Object(object) => (8, object.len()),
    }
}

pub fn compare(collation: &Collation, left: Json, right: Json) -> Ordering {
    let mut orderings = left.tokens().zip(right.tokens()).enumerate().map(|(index, pair)| match pair {
        (Token::Key(left), Token::Key(right))
        | (Token::Value(Json::String(left)), Token::Value(Json::String(right))) => collation.compare(left, right),
        (Token::Value(Json::Number(left)), Token::Value(Json::Number(right))) => left.compare(right),
        (Token::Value(left), Token::Value(right)) => class(left, index == 0).cmp(&class(right, index == 0)),
        _ => Ordering::Equal,
    });
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

pub fn encode_key(collation: &Collation, document: Json, out: &mut Vec<u8>) {
    for (index, token) in document.tokens().enumerate() {
        match token {
            Token::Key(text) => key::encode_text(collation, text, out),
            Token::End { .. } => {}
            Token::Value(value) => {
                let (class, length) = class(value, index == 0);
                out.push(class);
                match value {
                    Json::String(text) => key::encode_text(collation, text, out),
                    Json::Number(number) => numeric::encode_key(number.to_value().datum(), out),
                    Json::Array(_) | Json::Object(_) => key::encode_int(length as i64, out),
                    Json::Null | Json::Bool(_) => {}
                }
            }
        }
    }
}
