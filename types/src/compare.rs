//! The order of each type's values. `key` and `hash` agree with it.

use std::cmp::Ordering;

use crate::array::Array;
use crate::json::{self, Json};
use crate::network::Inet;
use crate::text::trim_padding;
use crate::{Collation, Datum, Error, Kind, Result, Type, bail, float, numeric, record};
use crate::{datetime, key, range};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SortOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortOrder {
    pub const ASCENDING: SortOrder = SortOrder { descending: false, nulls_first: false };

    pub fn compare(self, ty: &Type, collation: &Collation, left: Datum, right: Datum) -> Ordering {
        let ordering = compare(ty, collation, left, right);
        let reversed = if left.is_null() || right.is_null() { self.nulls_first } else { self.descending };
        if reversed { ordering.reverse() } else { ordering }
    }
}

/// Fails unless SQL can sort and group the type. Values of the other types are still compared, by their bytes, where
/// replication looks for a row.
pub fn check_comparable(ty: &Type) -> Result<()> {
    match ty.kind() {
        Kind::Json | Kind::JsonPath | Kind::Void | Kind::Geometric => {
            bail!(UNDEFINED_FUNCTION, "could not identify an equality operator for type {ty}")
        }
        Kind::Opaque if *ty != Type::ACLITEM => Err(Error::unsupported(format_args!("comparing values of type {ty}"))),
        Kind::Array => ty.element().map_or(Ok(()), check_comparable),
        Kind::Record => {
            ty.fields().ok_or_else(crate::record::shapeless)?.iter().try_for_each(|field| check_comparable(&field.ty))
        }
        _ => Ok(()),
    }
}

/// Whether a collation affects the type's order.
pub fn is_collatable(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Text | Kind::Varchar | Kind::Bpchar | Kind::Name | Kind::Citext | Kind::Unknown => true,
        Kind::Array => ty.element().is_some_and(is_collatable),
        _ => false,
    }
}

/// NULL equals itself and comes last.
#[inline]
pub fn compare(ty: &Type, collation: &Collation, left: Datum, right: Datum) -> Ordering {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) if ty.kind() == Kind::Lsn => (left as u64).cmp(&(right as u64)),
        (Datum::Int(left), Datum::Int(right)) => left.cmp(&right),
        (Datum::Bool(left), Datum::Bool(right)) => left.cmp(&right),
        (Datum::Float(left), Datum::Float(right)) => float::compare(left, right),
        (Datum::Null, _) | (_, Datum::Null) => left.is_null().cmp(&right.is_null()),
        (Datum::Bytes(left), Datum::Bytes(right)) => compare_bytes(ty, collation, left, right),
        _ => numeric::compare(left, right),
    }
}

fn compare_bytes(ty: &Type, collation: &Collation, left: &[u8], right: &[u8]) -> Ordering {
    match ty.kind() {
        Kind::Text | Kind::Varchar | Kind::Name | Kind::Unknown => collation.compare(left, right),
        Kind::Bpchar => collation.compare(trim_padding(left), trim_padding(right)),
        Kind::Citext => collation.compare(&fold_case(left), &fold_case(right)),
        Kind::Numeric => numeric::compare(Datum::Bytes(left), Datum::Bytes(right)),
        Kind::Array => {
            let (left, right, element) = (Array::new(left), Array::new(right), element_type(ty));
            let pairs = left.iter().zip(right.iter());
            first_difference(pairs.map(|(left, right)| compare(element, collation, left, right)))
                .then_with(|| left.len().cmp(&right.len()))
                .then_with(|| left.shape().cmp(right.shape()))
        }
        Kind::Record if ty.fields().is_some() => {
            let pairs = record::fields(ty, left).zip(record::fields(ty, right));
            first_difference(pairs.map(|((field, left), (_, right))| compare(&field.ty, collation, left, right)))
        }
        kind @ (Kind::Interval | Kind::TimeTz) => datetime::io::rank(kind, left).cmp(&datetime::io::rank(kind, right)),
        Kind::Jsonb => json::compare(collation, Json::new(left), Json::new(right)),
        Kind::Inet => Inet::from_bytes(left).rank().cmp(&Inet::from_bytes(right).rank()),
        Kind::Range | Kind::Multirange => range::parts(ty, left).cmp(range::parts(ty, right)),
        Kind::TsVector | Kind::TsQuery => {
            let mut keys = [Vec::new(), Vec::new()];
            key::encode(ty, Datum::Bytes(left), &mut keys[0]);
            key::encode(ty, Datum::Bytes(right), &mut keys[1]);
            keys[0].cmp(&keys[1])
        }
        _ => left.cmp(right),
    }
}

fn first_difference(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

pub(crate) fn element_type(array: &Type) -> &Type {
    array.element().expect("an array type has an element type")
}

/// What a `citext` value compares as.
pub(crate) fn fold_case(text: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    Collation::C_UTF8.write_lower(Datum::Bytes(text).text(), &mut folded);
    folded
}

/// Whether two values of a type that is held as bytes are equal only if their bytes are.
#[inline]
pub fn equal_only_if_identical(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Text
            | Kind::Varchar
            | Kind::Name
            | Kind::Bytea
            | Kind::Uuid
            | Kind::Unknown
            | Kind::Opaque
            | Kind::Inet
            | Kind::MacAddr
            | Kind::Bit
            | Kind::TsVector
    )
}

/// `IS NOT DISTINCT FROM`.
#[inline]
pub fn equal(ty: &Type, left: Datum, right: Datum) -> bool {
    match (left, right) {
        (Datum::Bytes(left), Datum::Bytes(right)) if equal_only_if_identical(ty.kind()) => left == right,
        _ => compare(ty, &Collation::C, left, right).is_eq(),
    }
}
