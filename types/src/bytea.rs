//! `bytea` and `uuid` as text.

use crate::io::invalid_input;
use crate::{ByteaOutput, Result, bail, error};

pub(crate) fn octal(high: u8, middle: u8, low: u8) -> u8 {
    (high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0')
}

pub fn write_octal(byte: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]);
}

pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Result<()> {
    match text.strip_prefix("\\x") {
        Some(digits) => parse_hex(digits, out),
        None => parse_escaped(text.as_bytes(), out),
    }
}

/// White space may part the pairs of digits.
pub fn parse_hex(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let value = |digit: char| {
        digit.to_digit(16).ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid hexadecimal digit: \"{digit}\""))
    };
    let mut digits = text.chars();
    while let Some(high) = digits.find(|digit| !matches!(digit, ' ' | '\n' | '\t' | '\r')) {
        let high = value(high)?;
        let Some(low) = digits.next() else {
            bail!(INVALID_PARAMETER_VALUE, "invalid hexadecimal data: odd number of digits");
        };
        out.push((high << 4 | value(low)?) as u8);
    }
    Ok(())
}

pub fn parse_escaped(mut text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    loop {
        let (byte, length) = match *text {
            [] => return Ok(()),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => (octal(high, middle, low), 4),
            [b'\\', ..] => bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"),
            [byte, ..] => (byte, 1),
        };
        out.push(byte);
        text = &text[length..];
    }
}

pub fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("there are two digits for each byte");
}

pub(crate) fn write(bytes: &[u8], format: ByteaOutput, out: &mut Vec<u8>) {
    if format == ByteaOutput::Hex {
        out.extend_from_slice(b"\\x");
        return write_hex(bytes, out);
    }
    for &byte in bytes {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b' '..=b'~' => out.push(byte),
            _ => write_octal(byte, out),
        }
    }
}

/// Braces are optional, and a hyphen may follow any group of four digits.
pub(crate) fn parse_uuid(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let mut rest = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text).as_bytes();
    let mut uuid = [0; 16];
    for (group, pair) in uuid.chunks_mut(2).enumerate() {
        if group > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        let decoded = rest.split_off(..4).and_then(|digits| hex::decode_to_slice(digits, pair).ok());
        decoded.filter(|()| group < 7 || rest.is_empty()).ok_or_else(|| invalid_input("uuid", text))?;
    }
    out.extend_from_slice(&uuid);
    Ok(())
}

pub(crate) fn write_uuid(uuid: &[u8], out: &mut Vec<u8>) {
    for group in [0..4, 4..6, 6..8, 8..10] {
        write_hex(&uuid[group], out);
        out.push(b'-');
    }
    write_hex(&uuid[10..], out);
}
