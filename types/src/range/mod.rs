//! Ranges and multiranges. Bounds that are text compare by their bytes.
//!
//! A range is stored as PostgreSQL's byte of flags and then the bounds that it has, packed by [`crate::row`]. A
//! multirange is its ranges, packed the same way: none empty, in order, and with gaps between them.

pub(crate) mod io;

use std::cmp::Ordering;

use crate::datetime::date;
use crate::{Collation, Datum, Kind, Result, Type, Value, bail, compare, integer, key, oid, row};

const EMPTY: u8 = 1;
const LOWER_INCLUSIVE: u8 = 2;
const UPPER_INCLUSIVE: u8 = 4;
const NO_LOWER: u8 = 8;
const NO_UPPER: u8 = 16;

pub fn subtype(ty: &Type) -> &Type {
    ty.subtype().expect("a range type has a subtype")
}

/// A cut in the line of values: just below or just above a value, or beyond them all.
///
/// `[1,5)` runs from below 1 to below 5. A range is empty unless its lower cut comes before its upper one, and two
/// ranges are adjacent when they share a cut.
#[derive(Clone, Copy, Debug)]
pub struct Cut<'a> {
    subtype: &'a Type,
    /// NULL beyond all values.
    pub value: Datum<'a>,
    pub is_above: bool,
}

impl<'a> Cut<'a> {
    /// `ty` is the range or multirange type.
    pub fn lower(ty: &'a Type, value: Datum<'a>, inclusive: bool) -> Cut<'a> {
        Cut { subtype: subtype(ty), value, is_above: !inclusive && !value.is_null() }
    }

    pub fn upper(ty: &'a Type, value: Datum<'a>, inclusive: bool) -> Cut<'a> {
        Cut { subtype: subtype(ty), value, is_above: inclusive || value.is_null() }
    }

    /// -1 below all values and 1 above them.
    fn beyond(self) -> i8 {
        if self.value.is_null() { 2 * i8::from(self.is_above) - 1 } else { 0 }
    }
}

impl Ord for Cut<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_value = || compare(self.subtype, &Collation::C, self.value, other.value);
        self.beyond().cmp(&other.beyond()).then_with(by_value).then(self.is_above.cmp(&other.is_above))
    }
}

impl PartialOrd for Cut<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cut<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cut<'_> {}

/// A range that is not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range<'a> {
    pub lower: Cut<'a>,
    pub upper: Cut<'a>,
}

impl<'a> Range<'a> {
    pub fn between(lower: Cut<'a>, upper: Cut<'a>) -> Option<Range<'a>> {
        (lower < upper).then_some(Range { lower, upper })
    }

    /// Checks bounds from a user and, for the built-in ranges of integers and dates, brings them to the form `[a,b)`.
    pub fn checked(ty: &Type, lower: Cut<'a>, upper: Cut<'a>) -> Result<Option<Range<'a>>> {
        if (Cut { is_above: false, ..lower }) > (Cut { is_above: true, ..upper }) {
            bail!(DATA_EXCEPTION, "range lower bound must be less than or equal to range upper bound");
        }
        let is_discrete =
            [oid::INT4RANGE, oid::INT8RANGE, oid::DATERANGE].contains(&ty.range().unwrap_or(ty).base().oid());
        let canonical = |cut: Cut<'a>| {
            let next = match (cut.subtype.kind(), cut) {
                _ if !is_discrete => return Result::Ok(cut),
                (Kind::Date, Cut { value: Datum::Int(day), is_above: true, .. }) if date::is_finite(day) => {
                    date::checked(day + 1)?
                }
                (kind @ (Kind::Int4 | Kind::Int8), Cut { value: Datum::Int(value), is_above: true, .. }) => value
                    .checked_add(1)
                    .filter(|&next| integer::fits(kind, next))
                    .ok_or_else(|| integer::out_of_range(kind))?,
                _ => return Result::Ok(cut),
            };
            Result::<Cut>::Ok(Cut { value: Datum::Int(next), is_above: false, ..cut })
        };
        Ok(if lower < upper { Range::between(canonical(lower)?, canonical(upper)?) } else { None })
    }

    pub fn from_bytes(ty: &'a Type, bytes: &'a [u8]) -> Option<Range<'a>> {
        let (flags, mut values) = (bytes[0], row::Reader::new(&bytes[1..]));
        let mut value = |absent: u8| if flags & absent == 0 { values.next().unwrap_or_default() } else { Datum::Null };
        (flags & EMPTY == 0).then(|| Range {
            lower: Cut::lower(ty, value(NO_LOWER), flags & LOWER_INCLUSIVE != 0),
            upper: Cut::upper(ty, value(NO_UPPER), flags & UPPER_INCLUSIVE != 0),
        })
    }

    pub fn includes_lower(self) -> bool {
        !self.lower.is_above && !self.lower.value.is_null()
    }

    pub fn includes_upper(self) -> bool {
        self.upper.is_above && !self.upper.value.is_null()
    }

    fn flags(self) -> u8 {
        let set =
            [self.includes_lower(), self.includes_upper(), self.lower.value.is_null(), self.upper.value.is_null()];
        [LOWER_INCLUSIVE, UPPER_INCLUSIVE, NO_LOWER, NO_UPPER]
            .into_iter()
            .zip(set)
            .filter(|flag| flag.1)
            .map(|flag| flag.0)
            .sum()
    }

    pub fn values(self) -> impl Iterator<Item = Datum<'a>> {
        [self.lower.value, self.upper.value].into_iter().filter_map(Datum::non_null)
    }
}

pub fn store(range: Option<Range>, out: &mut Vec<u8>) {
    out.push(range.map_or(EMPTY, Range::flags));
    range.into_iter().flat_map(Range::values).for_each(|value| row::push(out, value));
}

/// Stores the multirange that covers `ranges`, which may overlap and come in any order.
pub fn store_union(mut ranges: Vec<Range>, out: &mut Vec<u8>) {
    ranges.sort();
    ranges.dedup_by(|next, merged| {
        let touches = next.lower <= merged.upper;
        if touches {
            merged.upper = merged.upper.max(next.upper);
        }
        touches
    });
    for range in ranges {
        row::push(out, to_value(Some(range)).datum());
    }
}

pub fn to_value(range: Option<Range>) -> Value {
    let mut bytes = Vec::new();
    store(range, &mut bytes);
    bytes.into()
}

/// The ranges in a multirange, or the one in a range unless it is empty.
pub fn parts<'a>(ty: &'a Type, bytes: &'a [u8]) -> impl Iterator<Item = Range<'a>> {
    let (single, packed) =
        if ty.kind() == Kind::Range { (Range::from_bytes(ty, bytes), &[][..]) } else { (None, bytes) };
    single.into_iter().chain(row::Reader::new(packed).filter_map(|range| Range::from_bytes(ty, range.bytes())))
}

pub(crate) fn encode_key(ty: &Type, bytes: &[u8], out: &mut Vec<u8>) {
    for cut in parts(ty, bytes).flat_map(|range| [range.lower, range.upper]) {
        out.push((3 + cut.beyond()) as u8);
        key::encode(subtype(ty), cut.value, out);
        out.push(cut.is_above.into());
    }
    out.push(1);
}
