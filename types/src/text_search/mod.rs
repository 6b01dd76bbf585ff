//! `tsvector` and `tsquery`.

mod dictionary;
pub mod query;
pub mod vector;

use crate::{Error, Result, bail, error};
pub use dictionary::Dictionary;

pub const LEXEME_BYTES_MAX: usize = 2046;

fn syntax_error(type_name: &str, text: &str) -> Error {
    error!(SYNTAX_ERROR, "syntax error in {type_name}: \"{text}\"")
}

/// Takes a quoted lexeme off the front, or a bare one up to white space or one of `ends`. `None` if it is malformed.
fn take_lexeme(rest: &mut &str, ends: &str) -> Option<String> {
    let quoted = rest.starts_with('\'');
    let (mut lexeme, mut characters) = (String::new(), rest[usize::from(quoted)..].chars());
    loop {
        let at_end = characters
            .as_str()
            .chars()
            .next()
            .is_none_or(|c| c.is_whitespace() || (ends.contains(c) && (c != ':' || !lexeme.is_empty())));
        if at_end && !quoted {
            break;
        }
        match characters.next()? {
            '\\' => lexeme.push(characters.next()?),
            '\'' if quoted && characters.as_str().starts_with('\'') => lexeme.extend(characters.next()),
            '\'' if quoted => break,
            character => lexeme.push(character),
        }
    }
    *rest = characters.as_str();
    (!lexeme.is_empty()).then_some(lexeme)
}

fn check_length(lexeme: &[u8]) -> Result<()> {
    if lexeme.len() > LEXEME_BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "word is too long ({} bytes, max {LEXEME_BYTES_MAX} bytes)", lexeme.len());
    }
    Ok(())
}

fn write_lexeme(lexeme: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    for &byte in lexeme {
        out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'\'' || byte == b'\\')));
    }
    out.push(b'\'');
}

/// 3 for `A` down to 0 for `D`.
pub fn weight_of(letter: u8) -> Option<u16> {
    matches!(letter.to_ascii_uppercase(), b'A'..=b'D').then(|| (b'D' - letter.to_ascii_uppercase()).into())
}
