//! Keys: bytes that order as the values do. Equal values encode alike, and no key is a prefix of another, so the keys
//! of several columns are simply joined. This is a stored format, except for keys that follow a collation.
//!
//! NULL is `00` or `FF`, and every other key starts with a byte between them. Descending order inverts the bytes.
//!
//! | value | key |
//! |---|---|
//! | boolean | `01` or `02` |
//! | integer of any width | `80` + n or, if negative, `7F` - n; then its last n bytes, as few as hold it |
//! | float, LSN | `01`, 8 bytes |
//! | uuid | `01`, 16 bytes |
//! | numeric | see [`numeric::encode_key`] |
//! | text, bytes | `01`, the bytes with `00` as `01 01` and `01` as `01 02`, `00` |
//! | array | `01`, its elements' keys, `00`, its shape as integers |
//! | record | `01`, its fields' keys |
//! | interval, timetz | `01`, its length or instant in 16 bytes |
//! | jsonb, inet, range, tsvector, tsquery | see each type's `encode_key` |

use crate::array::Array;
use crate::compare::{element_type, fold_case};
use crate::json::{self, Json};
use crate::network::Inet;
use crate::text::trim_padding;
use crate::{Collation, Data, Datum, Kind, SortOrder, Type, Vector, float, is_collatable, numeric, record};
use crate::{datetime, range, text_search};

const PRESENT: u8 = 1;

/// Ascending with NULL last and text in byte order: the key for storing, grouping and joining.
#[inline]
pub fn encode(ty: &Type, datum: Datum, out: &mut Vec<u8>) {
    encode_ascending(ty, &Collation::C, datum, out);
}

/// Text is in byte order.
#[inline]
pub fn encode_ordered(ty: &Type, datum: Datum, order: SortOrder, out: &mut Vec<u8>) {
    encode_sort(ty, &Collation::C, datum, order, out);
}

/// Never to be stored, unless the collation is bytewise.
#[inline]
pub fn encode_sort(ty: &Type, collation: &Collation, datum: Datum, order: SortOrder, out: &mut Vec<u8>) {
    if datum.is_null() {
        return out.push(if order.nulls_first { 0 } else { 0xFF });
    }
    let start = out.len();
    encode_ascending(ty, collation, datum, out);
    if order.descending {
        invert(&mut out[start..]);
    }
}

/// Whether stored keys are in this collation's order.
pub fn follows(ty: &Type, collation: &Collation) -> bool {
    collation.is_bytewise() || !(is_collatable(ty) || matches!(ty.kind(), Kind::Array | Kind::Record | Kind::Jsonb))
}

#[inline]
fn encode_ascending(ty: &Type, collation: &Collation, datum: Datum, out: &mut Vec<u8>) {
    match datum {
        Datum::Null => out.push(0xFF),
        Datum::Bool(value) => out.push(PRESENT + u8::from(value)),
        Datum::Int(value) if ty.kind() == Kind::Lsn => encode_fixed(&value.to_be_bytes(), out),
        Datum::Int(value) => encode_int(value, out),
        Datum::Float(value) => encode_fixed(&(float::rank(value) ^ i64::MIN).to_be_bytes(), out),
        Datum::Decimal { .. } => numeric::encode_key(datum, out),
        Datum::Bytes(bytes) => encode_flat(ty, collation, bytes, out),
    }
}

fn encode_flat(ty: &Type, collation: &Collation, bytes: &[u8], out: &mut Vec<u8>) {
    match ty.kind() {
        Kind::Text | Kind::Varchar | Kind::Name | Kind::Unknown => encode_text(collation, bytes, out),
        Kind::Bpchar => encode_text(collation, trim_padding(bytes), out),
        Kind::Citext => encode_text(collation, &fold_case(bytes), out),
        Kind::Uuid => encode_fixed(bytes, out),
        Kind::Numeric => numeric::encode_key(Datum::Bytes(bytes), out),
        Kind::Array => {
            let array = Array::new(bytes);
            out.push(PRESENT);
            array.iter().for_each(|element| encode_ascending(element_type(ty), collation, element, out));
            out.push(0);
            array.shape().for_each(|number| encode_int(number, out));
        }
        Kind::Record if ty.fields().is_some() => {
            out.push(PRESENT);
            record::fields(ty, bytes).for_each(|(field, datum)| encode_ascending(&field.ty, collation, datum, out));
        }
        kind @ (Kind::Interval | Kind::TimeTz) => datetime::io::encode_key(kind, bytes, out),
        Kind::Jsonb => json::encode_key(collation, Json::new(bytes), out),
        Kind::Inet => Inet::from_bytes(bytes).encode_key(out),
        Kind::Range | Kind::Multirange => range::encode_key(ty, bytes, out),
        Kind::TsVector => text_search::vector::encode_key(bytes, out),
        Kind::TsQuery => text_search::query::encode_key(bytes, out),
        _ => encode_text(&Collation::C, bytes, out),
    }
}

#[inline]
pub fn encode_int(value: i64, out: &mut Vec<u8>) {
    let sign = value >> 63;
    let length = 8 - (value ^ sign).leading_zeros() / 8;
    let mut key = [(0x80 + length as u8) ^ sign as u8; 9];
    key[1..].copy_from_slice(&value.wrapping_shl(64 - 8 * length).to_be_bytes());
    // A copy of fixed length is much cheaper than one of the right length.
    out.extend_from_slice(&key);
    out.truncate(out.len() - 8 + length as usize);
}

/// `None` unless the key is as long as one integer's.
pub fn decode_int(key: &[u8]) -> Option<i64> {
    let (&header, digits) = key.split_first()?;
    let sign = if header < 0x80 { -1 } else { 0 };
    (usize::from(header ^ sign as u8) == 0x80 + digits.len())
        .then(|| digits.iter().fold(sign, |value: i64, digit| value << 8 | i64::from(*digit)))
}

#[inline]
pub(crate) fn encode_fixed(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    out.extend_from_slice(bytes);
}

pub(crate) fn encode_text(collation: &Collation, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    collation.write_sort_prefix(bytes, out);
    if bytes.iter().fold(u8::MAX, |least, byte| least.min(*byte)) > 1 {
        out.extend_from_slice(bytes);
    } else {
        for &byte in bytes {
            if byte > 1 { out.push(byte) } else { out.extend_from_slice(&[1, byte + 1]) }
        }
    }
    out.push(0);
}

/// What the ascending key of any text starts with, after the parts before it.
pub fn before_text(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[PRESENT]].concat()
}

pub enum TextStep {
    End,
    Char(char),
    /// An escape, or no UTF-8.
    Other,
}

/// What comes next in the rest of a stored text's ascending key, and in how many bytes.
pub fn next_in_text(rest: &[u8]) -> (TextStep, usize) {
    match rest[..rest.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some('\0') => (TextStep::End, 1),
        Some('\u{1}') | None => (TextStep::Other, 1),
        Some(char) => (TextStep::Char(char), char.len_utf8()),
    }
}

pub(crate) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// One column of the keys of a batch.
#[derive(Clone, Copy)]
pub struct KeyColumn<'a> {
    pub vector: &'a Vector,
    pub ty: &'a Type,
    pub collation: &'a Collation,
    pub order: SortOrder,
}

impl<'a> KeyColumn<'a> {
    /// As [`encode`] does.
    pub fn new(vector: &'a Vector, ty: &'a Type) -> Self {
        static BYTEWISE: Collation = Collation::C;
        KeyColumn { vector, ty, collation: &BYTEWISE, order: SortOrder::ASCENDING }
    }

    fn plain_ints(&self) -> Option<&'a [i64]> {
        let is_plain = self.vector.nulls().is_none() && !self.order.descending && self.ty.kind() != Kind::Lsn;
        match self.vector.data() {
            Data::Int(values) if is_plain => Some(values),
            _ => None,
        }
    }
}

/// The keys of many rows, in one buffer.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// Adds a key for each row.
    pub fn extend(&mut self, columns: &[KeyColumn], rows: usize) {
        let columns: smallvec::SmallVec<[_; 4]> = columns.iter().map(|column| (column, column.plain_ints())).collect();
        self.ends.reserve(rows);
        for row in 0..rows {
            for (KeyColumn { vector, ty, collation, order }, ints) in &columns {
                match ints {
                    Some(ints) => encode_int(ints[row], &mut self.bytes),
                    None => encode_sort(ty, collation, vector.get(row), *order, &mut self.bytes),
                }
            }
            self.ends.push(self.bytes.len());
        }
    }

    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[row]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }
}
