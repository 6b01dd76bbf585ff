//! One view of a `json` or a `jsonb` value, for the functions that both types have.

use std::borrow::Cow;

use pgsub_types::json::raw::Raw;
use pgsub_types::json::{self, Json};
use pgsub_types::{Datum, Kind, Result, Type};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Text(Raw<'a>),
    Binary(Json<'a>),
}

pub type Member<'a> = (Cow<'a, [u8]>, Node<'a>);

impl<'a> Node<'a> {
    #[inline]
    pub fn new(ty: &Type, document: &'a [u8]) -> Result<Node<'a>> {
        if ty.kind() == Kind::Jsonb {
            return Ok(Node::Binary(Json::new(document)));
        }
        json::check_escapes(document)?;
        Ok(Node::Text(Raw::new(document)))
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Node::Text(raw) => raw.type_name(),
            Node::Binary(value) => value.type_name(),
        }
    }

    /// `a scalar`, `an array` or `an object`.
    pub fn described(self) -> &'static str {
        match self.type_name() {
            "array" => "an array",
            "object" => "an object",
            _ => "a scalar",
        }
    }

    #[inline]
    pub fn member(self, key: &[u8]) -> Option<Node<'a>> {
        match self {
            Node::Binary(Json::Object(object)) => object.get(key).map(Node::Binary),
            Node::Binary(_) => None,
            Node::Text(raw) => {
                let matching = raw.members()?.filter(|(name, _)| name.unquoted().is_ok_and(|name| *name == *key));
                matching.last().map(|(_, value)| Node::Text(value))
            }
        }
    }

    /// A negative index counts from the end.
    pub fn element(self, index: i64) -> Option<Node<'a>> {
        match self {
            Node::Binary(Json::Array(array)) => array.get(index).map(Node::Binary),
            Node::Binary(_) => None,
            Node::Text(raw) => {
                let index = if index < 0 { index + raw.elements()?.count() as i64 } else { index };
                raw.elements()?.nth(usize::try_from(index).ok()?).map(Node::Text)
            }
        }
    }

    pub fn members(self) -> Option<Vec<Member<'a>>> {
        match self {
            Node::Binary(Json::Object(object)) => {
                Some(object.iter().map(|(key, value)| (key.into(), Node::Binary(value))).collect())
            }
            Node::Binary(_) => None,
            Node::Text(raw) => {
                raw.members()?.map(|(key, value)| Some((key.unquoted().ok()?, Node::Text(value)))).collect()
            }
        }
    }

    pub fn elements(self) -> Option<Vec<Node<'a>>> {
        match self {
            Node::Binary(Json::Array(array)) => Some(array.iter().map(Node::Binary).collect()),
            Node::Binary(_) => None,
            Node::Text(raw) => Some(raw.elements()?.map(Node::Text).collect()),
        }
    }

    /// This value in its own type or, with `as_text`, as SQL text. New bytes go in `scratch`.
    #[inline]
    pub fn datum<'s>(self, as_text: bool, scratch: &'s mut Vec<u8>) -> Result<Datum<'s>>
    where
        'a: 's,
    {
        scratch.clear();
        match self {
            Node::Binary(value) if !as_text => value.store(scratch),
            Node::Binary(Json::Null) => return Ok(Datum::Null),
            Node::Binary(Json::String(text)) => return Ok(Datum::Bytes(text)),
            Node::Binary(value) => value.write_unquoted(scratch),
            Node::Text(raw) if !as_text => return Ok(Datum::Bytes(raw.text())),
            Node::Text(raw) if raw.is_null() => return Ok(Datum::Null),
            Node::Text(raw) => scratch.extend_from_slice(&raw.unquoted()?),
        }
        Ok(Datum::Bytes(scratch))
    }
}
