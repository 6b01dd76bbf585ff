//! Reads a stored `jsonb` in place.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{ARRAY, Builder, FALSE, NUMBER, OBJECT, STRING, TRUE};
use crate::numeric::{self, Numeric};
use crate::{Result, Value};

#[derive(Clone, Copy, Debug)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    String(&'a [u8]),
    Array(Array<'a>),
    Object(Object<'a>),
}

/// A number as JSON text that is known to fit `numeric`.
#[derive(Clone, Copy, Debug)]
pub struct Number<'a>(pub(super) &'a [u8]);

#[derive(Clone, Copy, Debug)]
pub struct Array<'a>(pub(super) Items<'a>);

#[derive(Clone, Copy, Debug)]
pub struct Object<'a>(pub(super) Items<'a>);

/// A container, from its tag to its count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Items<'a> {
    pub bytes: &'a [u8],
    count: usize,
}

impl<'a> Items<'a> {
    #[inline]
    fn new(bytes: &'a [u8]) -> Items<'a> {
        Items { bytes, count: Items { bytes, count: 0 }.number_from_end(1) }
    }

    #[inline]
    fn number_from_end(self, places: usize) -> usize {
        let bytes = self.bytes;
        match bytes[0] & 0xf {
            1 => bytes[bytes.len() - places].into(),
            2 => u16::from_le_bytes(std::array::from_fn(|at| bytes[bytes.len() - 2 * places + at])).into(),
            _ => u32::from_le_bytes(std::array::from_fn(|at| bytes[bytes.len() - 4 * places + at])) as usize,
        }
    }

    #[inline]
    fn get(self, index: usize) -> &'a [u8] {
        let start = if index == 0 { 0 } else { self.number_from_end(self.count + 2 - index) };
        &self.bytes[1 + start..1 + self.number_from_end(self.count + 1 - index)]
    }
}

/// A member's key and its value's bytes.
#[inline]
pub(super) fn split_member(member: &[u8]) -> (&[u8], &[u8]) {
    let (mut length, mut used) = (usize::from(member[0] & 0x7f), 1);
    while member[used - 1] & 0x80 != 0 {
        length |= usize::from(member[used] & 0x7f) << (7 * used);
        used += 1;
    }
    member[used..].split_at(length)
}

#[inline]
pub(super) fn key_order(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

impl<'a> Json<'a> {
    /// `document` is a `jsonb` datum.
    #[inline]
    pub fn new(document: &'a [u8]) -> Json<'a> {
        Json::decode(&document[1..])
    }

    #[inline]
    fn decode(bytes: &'a [u8]) -> Json<'a> {
        match bytes[0] {
            STRING => Json::String(&bytes[1..]),
            NUMBER => Json::Number(Number(&bytes[1..])),
            tag @ (FALSE | TRUE) => Json::Bool(tag == TRUE),
            OBJECT.. => Json::Object(Object(Items::new(bytes))),
            ARRAY.. => Json::Array(Array(Items::new(bytes))),
            _ => Json::Null,
        }
    }

    /// Appends this value as a `jsonb` datum of its own.
    pub fn store(self, out: &mut Vec<u8>) {
        out.push(super::VERSION);
        Builder::encode(self, out);
    }

    pub fn to_value(self) -> Value {
        let mut out = Vec::new();
        self.store(&mut out);
        out.into()
    }

    /// Where an object lies within this value, if it does.
    pub fn offset_of(self, object: Object) -> Option<usize> {
        let (Json::Array(Array(whole)) | Json::Object(Object(whole))) = self else { return None };
        object
            .0
            .bytes
            .as_ptr()
            .addr()
            .checked_sub(whole.bytes.as_ptr().addr())
            .filter(|&offset| offset < whole.bytes.len())
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Json::Array(_) | Json::Object(_))
    }

    /// What `jsonb_typeof` says.
    pub fn type_name(self) -> &'static str {
        match self {
            Json::Null => "null",
            Json::Bool(_) => "boolean",
            Json::Number(_) => "number",
            Json::String(_) => "string",
            Json::Array(_) => "array",
            Json::Object(_) => "object",
        }
    }

    /// Whether both are the same scalar.
    pub fn equals_scalar(self, other: Json) -> bool {
        match (self, other) {
            (Json::Null, Json::Null) => true,
            (Json::Bool(left), Json::Bool(right)) => left == right,
            (Json::Number(left), Json::Number(right)) => left.compare(right).is_eq(),
            (Json::String(left), Json::String(right)) => left == right,
            _ => false,
        }
    }

    /// Walks the whole value in document order, without recursion.
    pub fn tokens(self) -> impl Iterator<Item = Token<'a>> {
        let mut next = Some(self);
        let mut open: SmallVec<[(Items<'a>, usize); 8]> = SmallVec::new();
        std::iter::from_fn(move || {
            let value = match next.take() {
                Some(value) => value,
                None => {
                    let (items, index) = open.last_mut()?;
                    let is_object = items.bytes[0] >= OBJECT;
                    if *index == items.count {
                        open.pop();
                        return Some(Token::End { is_object });
                    }
                    let item = items.get(*index);
                    *index += 1;
                    if is_object {
                        let (key, value) = split_member(item);
                        next = Some(Json::decode(value));
                        return Some(Token::Key(key));
                    }
                    Json::decode(item)
                }
            };
            if let Json::Array(Array(items)) | Json::Object(Object(items)) = value {
                open.push((items, 0));
            }
            Some(Token::Value(value))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    /// A scalar, or a container whose contents and `End` follow.
    Value(Json<'a>),
    Key(&'a [u8]),
    End {
        is_object: bool,
    },
}

impl Number<'_> {
    pub(super) fn parse(self) -> Result<Value> {
        numeric::io::parse(std::str::from_utf8(self.0).unwrap_or_default())
    }

    /// The `numeric` datum.
    pub fn to_value(self) -> Value {
        self.parse().unwrap_or_default()
    }

    pub fn to_numeric(self) -> Numeric {
        Numeric::from_datum(self.to_value().datum())
    }

    pub fn compare(self, other: Number) -> Ordering {
        if self.0 == other.0 {
            Ordering::Equal
        } else {
            numeric::compare(self.to_value().datum(), other.to_value().datum())
        }
    }

    pub(super) fn has_exponent(self) -> bool {
        self.0.iter().any(|&c| c > b'9')
    }

    /// Writes the number as `numeric` does.
    pub fn write(self, out: &mut Vec<u8>) {
        if self.has_exponent() {
            numeric::io::write(self.to_value().datum(), out)
        } else {
            out.extend_from_slice(self.0)
        }
    }
}

impl<'a> Array<'a> {
    pub fn len(self) -> usize {
        self.0.count
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// A negative index counts from the end.
    pub fn get(self, index: i64) -> Option<Json<'a>> {
        let index = usize::try_from(if index < 0 { index + self.len() as i64 } else { index }).ok()?;
        (index < self.len()).then(|| Json::decode(self.0.get(index)))
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Json<'a>> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |index| Json::decode(self.0.get(index)))
    }
}

impl<'a> Object<'a> {
    pub fn len(self) -> usize {
        self.0.count
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, wanted: &[u8]) -> Option<Json<'a>> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            let (key, value) = split_member(self.0.get(middle));
            match key_order(key, wanted) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(Json::decode(value)),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = (&'a [u8], Json<'a>)> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |index| {
            let (key, value) = split_member(self.0.get(index));
            (key, Json::decode(value))
        })
    }
}
