//! Full text search.

mod configuration;
mod documents;
mod headline;
mod inspect;
mod matching;
mod queries;
mod rank;
mod rewrite;
mod tokens;
mod vectors;

pub use inspect::TOKEN_TYPES;
pub use rewrite::rewrite_by_rules;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    documents::register(r);
    headline::register(r);
    inspect::register(r);
    rank::register(r);
    matching::register(r);
    queries::register(r);
    rewrite::register(r);
    vectors::register(r);
}
