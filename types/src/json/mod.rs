//! `json`, which is checked text kept as written, and `jsonb`, a flat form that is read without parsing.
//!
//! A stored `jsonb` is a version byte and a value. A value is a tag byte and a body, whose length its holder knows:
//!
//! | value | body |
//! |---|---|
//! | null, false, true | none |
//! | string | UTF-8 |
//! | number | its JSON text, so it is exact |
//! | array | the values; where each ends; their count |
//! | object | for each member the key's length (LEB128), the key and the value; where each ends; their count |
//!
//! Ends and counts are little-endian, of 1, 2 or 4 bytes as the tag says. They come last so that a document is built
//! in one pass. Keys are unique and ordered by length, then bytes, as PostgreSQL prints them.

mod builder;
mod order;
mod parser;
pub mod path;
pub mod raw;
#[cfg(test)]
mod tests;
mod value;
mod writer;

pub use builder::Builder;
pub use order::{compare, encode_key};
pub use parser::{check_escapes, parse, validate};
pub use value::{Array, Json, Number, Object, Token};
pub use writer::write_string;

const VERSION: u8 = 1;
pub(crate) const WIRE_VERSION: u8 = 1;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const STRING: u8 = 3;
const NUMBER: u8 = 4;
/// The low four bits of a container's tag are the width of its ends and count.
const ARRAY: u8 = 0x10;
const OBJECT: u8 = 0x20;

/// How deeply input may nest.
const DEPTH_MAX: usize = 8192;

pub fn too_deep() -> crate::Error {
    crate::error!(STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
        .with_detail("The JSON value is nested too deeply.")
}

/// The text of a `jsonb` or `jsonpath` in PostgreSQL's binary form, which is a version byte and that text.
pub(crate) fn versioned_text(bytes: &[u8]) -> crate::Result<&str> {
    match bytes {
        [WIRE_VERSION, text @ ..] => crate::text::validate(text),
        _ => Err(crate::io::bad_binary()),
    }
}
