//! Text in, plan out.

pub mod bind;
pub mod deparse;
pub mod optimize;
pub mod parse;
pub mod plan;
