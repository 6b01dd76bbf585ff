//! Pattern matching: `LIKE`, `SIMILAR TO` and regular expressions.

mod basic;
mod like;
mod preference;
mod regex;
mod similar;
mod translate;

pub(crate) use regex::is_match;

use crate::Registry;

pub(crate) fn register(r: &mut Registry) {
    like::register(r);
    regex::register(r);
    similar::register(r);
}

/// The one character of an `ESCAPE` clause, or `None` if it is empty.
fn escape_character(escape: &str) -> pgsub_types::Result<Option<char>> {
    if escape.chars().nth(1).is_some() {
        let error = pgsub_types::error!(INVALID_ESCAPE_SEQUENCE, "invalid escape string");
        return Err(error.with_hint("Escape string must be empty or one character."));
    }
    Ok(escape.chars().next())
}
