//! Full text search, in the `simple` and `english` configurations.

mod configuration;
mod documents;
mod headline;
mod inspect;
mod matching;
mod queries;
mod rank;
mod tokens;
mod vectors;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    documents::register(r);
    headline::register(r);
    inspect::register(r);
    rank::register(r);
    matching::register(r);
    queries::register(r);
    vectors::register(r);
}
