//! Full text search, in the `simple` and `english` configurations.

mod configuration;
mod matching;
mod queries;
mod tokens;
mod vectors;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    matching::register(r);
    queries::register(r);
    vectors::register(r);
}
