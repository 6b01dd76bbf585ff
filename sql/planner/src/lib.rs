//! Text in, plan out.

pub mod bind;
pub mod parse;
pub mod plan;
