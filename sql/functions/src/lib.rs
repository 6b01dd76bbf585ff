//! The built-in functions, operators, casts and aggregates, in a [`Registry`] under PostgreSQL's signatures.
//!
//! A function is written once, on single values. The adapters in `lift` and `accumulate` run it over vectors.

mod accumulate;
mod aggregate;
mod array;
mod bit_string;
mod call;
mod cast;
mod compare;
mod datetime;
mod describe;
mod enums;
mod extensions;
mod formatting;
mod function;
mod geometry;
pub mod hash;
mod json;
mod lift;
mod math;
mod money;
mod network;
mod pattern;
mod range;
mod registry;
mod row_locator;
pub mod rows;
mod sequence;
mod series;
mod size;
mod size_units;
mod string;
mod text_search;
mod uuid;

pub use accumulate::State;
pub use call::{Call, Context, SequenceRequest};
pub use function::{
    Accumulator, Aggregate, AggregateKind, Body, Comparison, Function, Groups, Rows, Scalar, Volatility,
};
pub use math::RandomState;
pub use registry::{Cast, CastContext, Entry, Operator, Registry};
pub use size::stored_size;
pub use text_search::{TOKEN_TYPES, rewrite_by_rules};

fn register_builtins(r: &mut Registry) {
    cast::register(r);
    compare::register(r);
    math::register(r);
    string::register(r);
    pattern::register(r);
    array::register(r);
    series::register(r);
    sequence::register(r);
    row_locator::register(r);
    enums::register(r);
    describe::register(r);
    size_units::register(r);
    extensions::register(r);
    aggregate::register(r);
    datetime::register(r);
    formatting::register(r);
    bit_string::register(r);
    money::register(r);
    network::register(r);
    geometry::register(r);
    range::register(r);
    json::register(r);
    text_search::register(r);
    hash::register(r);
    uuid::register(r);
}
