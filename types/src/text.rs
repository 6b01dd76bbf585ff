//! The character types: validity, lengths and padding. Values are UTF-8 without NULs.

use crate::{Error, Kind, Result, bail, error};

/// The most bytes that a `name` holds.
pub const NAME_BYTES_MAX: usize = 63;

pub fn validate(bytes: &[u8]) -> Result<&str> {
    let text = std::str::from_utf8(bytes).map_err(|error| invalid_bytes(&bytes[error.valid_up_to()..]))?;
    match memchr::memchr(0, bytes) {
        Some(_) => Err(invalid_bytes(&[0])),
        None => Ok(text),
    }
}

#[cold]
fn invalid_bytes(rest: &[u8]) -> Error {
    let claimed = match rest[0].leading_ones() {
        length @ 2..=4 => length as usize,
        _ => 1,
    };
    let shown: Vec<_> = rest.iter().take(claimed).map(|byte| format!("0x{byte:02x}")).collect();
    error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": {}", shown.join(" "))
}

#[inline]
fn starts_char(byte: u8) -> bool {
    byte as i8 >= -0x40
}

#[inline]
pub fn char_count(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { text.iter().filter(|byte| starts_char(**byte)).count() }
}

/// The length in bytes of the first `chars` characters, or of all if there are fewer.
#[inline]
pub fn char_offset(text: &[u8], chars: usize) -> usize {
    match text.get(..chars) {
        None => text.len(),
        Some(start) if start.is_ascii() => chars,
        Some(_) => (0..text.len()).filter(|at| starts_char(text[*at])).nth(chars).unwrap_or(text.len()),
    }
}

/// `character(n)` values compare without their padding.
#[inline]
pub fn trim_padding(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b' '] = text {
        text = rest;
    }
    text
}

pub fn truncate_name(text: &str) -> &str {
    &text[..text.floor_char_boundary(NAME_BYTES_MAX)]
}

/// Cuts or pads to `character varying(length)` or `character(length)`. Only an explicit cast may cut more than spaces.
#[inline]
pub(crate) fn fit<'a>(
    kind: Kind,
    text: &'a [u8],
    length: usize,
    explicit: bool,
    scratch: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let (kept, cut) = text.split_at(char_offset(text, length));
    if !explicit && !trim_padding(cut).is_empty() {
        let name = if kind == Kind::Bpchar { "character" } else { "character varying" };
        bail!(STRING_DATA_RIGHT_TRUNCATION, "value too long for type {name}({length})");
    }
    let missing = if kind == Kind::Bpchar { length - char_count(kept) } else { 0 };
    if missing == 0 {
        return Ok(kept);
    }
    scratch.clear();
    scratch.extend_from_slice(kept);
    scratch.resize(kept.len() + missing, b' ');
    Ok(scratch)
}

/// A `"char"` is one byte, written in octal if it is not ASCII.
pub fn parse_char(text: &[u8]) -> u8 {
    match *text {
        [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7'] => crate::bytea::octal(high, middle, low),
        _ => text.first().copied().unwrap_or(0),
    }
}

pub fn write_char(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        0x80.. => crate::bytea::write_octal(byte, out),
        _ => out.push(byte),
    }
}

/// As [`validate`], and quicker on the short ASCII that most text is.
#[inline]
pub fn checked(bytes: &[u8]) -> Result<&[u8]> {
    let is_plain = bytes.iter().fold(true, |plain, byte| plain & (*byte as i8 > 0));
    if is_plain { Ok(bytes) } else { validate(bytes).map(str::as_bytes) }
}
