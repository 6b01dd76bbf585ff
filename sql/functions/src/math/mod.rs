//! Arithmetic and the mathematical functions.

pub(crate) mod float;
mod generator;
mod integer;
mod lsn;
mod numeric;
mod random;
mod trigonometry;

use pgsub_types::{Error, error};

use crate::Registry;
pub(crate) use float::{float_range, no_overflow, rounded_to};
pub use random::RandomState;

pub(crate) fn register(r: &mut Registry) {
    integer::register(r);
    float::register(r);
    trigonometry::register(r);
    numeric::register(r);
    lsn::register(r);
    random::register(r);
}

#[cold]
pub(crate) fn division_by_zero() -> Error {
    error!(DIVISION_BY_ZERO, "division by zero")
}
