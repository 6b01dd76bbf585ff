//! The one term of a range or a network: how long it is, roughly, and then where it starts.
//!
//! Among spans of like length, those that meet a given one start within a known distance of it. So one range of terms
//! for each class of length finds them all.

use std::ops::RangeInclusive;

use super::Term;
use crate::network::Inet;
use crate::numeric::Numeric;
use crate::{Datum, Kind, Type, float, range};

/// A place takes so many bits of a term, and the class the rest.
const PLACE_BITS: u32 = 58;
const LAST_PLACE: u64 = (1 << PLACE_BITS) - 1;
/// The spans of a class are up to four times as long as those of the one before.
const CLASS_STEP_BITS: u32 = 2;
const OF_EMPTY_RANGE: Term = Term::MAX;

pub(super) fn is_span(ty: &Type) -> bool {
    ty.kind() == Kind::Inet || matches!(ty.kind(), Kind::Range | Kind::Multirange) && is_on_a_line(range::subtype(ty))
}

pub(super) fn is_on_a_line(ty: &Type) -> bool {
    use Kind::{Date, Float4, Float8, Int2, Int4, Int8, Numeric, Time, Timestamp, TimestampTz};
    matches!(ty.kind(), Int2 | Int4 | Int8 | Float4 | Float8 | Numeric | Date | Time | Timestamp | TimestampTz)
}

pub(super) fn of_value(ty: &Type, value: Datum<'_>) -> Term {
    places(ty, value).map_or(OF_EMPTY_RANGE, |[first, last]| {
        let class = (u64::BITS - (last - first).leading_zeros()).div_ceil(CLASS_STEP_BITS);
        u64::from(class) << PLACE_BITS | first
    })
}

/// Ascending ranges with the terms of all that overlaps, contains or lies in the operand, which may be a single value.
/// `None` for an empty range, which all others contain.
pub fn meeting(ty: &Type, operand: Datum<'_>) -> Option<Vec<RangeInclusive<Term>>> {
    let [first, last] = places(ty, operand)?;
    let of_class = |class: u32| {
        let (start, longest) = (u64::from(class) << PLACE_BITS, (1 << (class * CLASS_STEP_BITS)) - 1);
        start | first.saturating_sub(longest)..=start | last
    };
    Some((0..=PLACE_BITS / CLASS_STEP_BITS).map(of_class).chain([OF_EMPTY_RANGE..=OF_EMPTY_RANGE]).collect())
}

/// The first and the last place that it covers.
fn places(ty: &Type, value: Datum<'_>) -> Option<[u64; 2]> {
    match ty.kind() {
        Kind::Inet => {
            let network = Inet::from_bytes(value.bytes()).network();
            let place = |address: u128| match network.width {
                32 => address as u64,
                _ => 1 << (PLACE_BITS - 1) | (address >> (129 - PLACE_BITS)) as u64,
            };
            Some([network.address, network.broadcast().address].map(place))
        }
        Kind::Range | Kind::Multirange => {
            let mut parts = range::parts(ty, value.bytes());
            let first = parts.next()?;
            let place = |bound: Datum<'_>, beyond| bound.non_null().map_or(beyond, |it| place(range::subtype(ty), it));
            Some([place(first.lower.value, 0), place(parts.last().unwrap_or(first).upper.value, LAST_PLACE)])
        }
        _ => Some([place(ty, value); 2]),
    }
}

/// A greater value never has a lesser place, though many may share one.
fn place(ty: &Type, value: Datum<'_>) -> u64 {
    const MIDDLE: i64 = 1 << (PLACE_BITS - 1);
    let of_float = |float: f64| float::rank(float) >> (u64::BITS - PLACE_BITS);
    let signed = match value {
        _ if ty.kind() == Kind::Numeric => of_float(Numeric::from_datum(value).to_f64()),
        Datum::Float(float) => of_float(float),
        // Half of the places are exact, and the rest reach to the ends of `int8`.
        _ => {
            let exact = value.int().clamp(-MIDDLE / 2, MIDDLE / 2);
            exact + ((value.int() - exact) >> (u64::BITS + 1 - PLACE_BITS))
        }
    };
    (signed + MIDDLE) as u64
}
