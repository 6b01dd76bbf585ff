//! Text in, plan out.

pub mod parse;
