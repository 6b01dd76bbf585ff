//! Comparisons that allow for rounding. With a NaN none of them holds.

use pgsub_types::float;
use pgsub_types::geometry::EPSILON;

use crate::Comparison;

pub fn zero(a: f64) -> bool {
    a.abs() <= EPSILON
}

pub fn eq(a: f64, b: f64) -> bool {
    a == b || zero(a - b)
}

pub fn lt(a: f64, b: f64) -> bool {
    a + EPSILON < b
}

pub fn le(a: f64, b: f64) -> bool {
    a <= b + EPSILON
}

pub fn holds(comparison: Comparison, a: f64, b: f64) -> bool {
    match comparison {
        Comparison::Eq => eq(a, b),
        Comparison::Ne => a != b && (a - b).abs() > EPSILON,
        Comparison::Lt => lt(a, b),
        Comparison::Le => le(a, b),
        Comparison::Gt => lt(b, a),
        Comparison::Ge => le(b, a),
    }
}

/// Whether the numbers are pairwise equal: exactly if there is a NaN among them, else by `close`.
pub fn same(left: &[f64], right: &[f64], close: impl Fn(f64, f64) -> bool) -> bool {
    let is_exact = left.iter().chain(right).any(|number| number.is_nan());
    left.iter().zip(right).all(|(&a, &b)| if is_exact { float::compare(a, b).is_eq() } else { close(a, b) })
}

/// A NaN is the greatest number.
pub fn least(a: f64, b: f64) -> f64 {
    if float::compare(a, b).is_lt() { a } else { b }
}

pub fn greatest(a: f64, b: f64) -> f64 {
    if float::compare(a, b).is_gt() { a } else { b }
}
