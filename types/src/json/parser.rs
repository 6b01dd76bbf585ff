//! The JSON grammar, checked in one pass without recursion.

use smallvec::SmallVec;

use super::value::{Json, Number};
use super::{Builder, DEPTH_MAX, too_deep};
use crate::{Error, Result, error};

/// A number without an exponent that is at most this long surely fits `numeric`.
const PLAIN_DIGITS_MAX: usize = 16_000;

/// Checks that `text` is JSON. As in PostgreSQL's `json`, a `\u` escape need only have four digits.
pub fn validate(text: &[u8]) -> Result<()> {
    Parser { text, at: 0, scratch: Vec::new() }.document(None)
}

/// Appends the `jsonb` for `text`, which is UTF-8.
pub fn parse(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.reserve(text.len() + 8);
    Builder::build(out, |builder| builder.text(text))
}

/// Checks that every string of a valid `json` can be turned into text.
pub fn check_escapes(text: &[u8]) -> Result<()> {
    if memchr::memchr(b'\\', text).is_none() {
        return Ok(());
    }
    let mut parser = Parser { text, at: 0, scratch: Vec::new() };
    while let Some(distance) = memchr::memchr(b'"', &text[parser.at..]) {
        parser.at += distance;
        parser.string(true)?;
    }
    Ok(())
}

/// The content of a quoted string.
pub(super) fn unescape(quoted: &[u8]) -> Result<Vec<u8>> {
    Parser { text: quoted, at: 0, scratch: Vec::new() }.string(true).map(<[u8]>::to_vec)
}

impl Builder<'_> {
    /// Adds the value that is written as `text`.
    pub fn text(&mut self, text: &[u8]) -> Result<()> {
        Parser { text, at: 0, scratch: Vec::new() }.document(Some(self))
    }
}

/// How many bytes at the start of `text` stand for themselves within a JSON string.
#[inline]
pub(super) fn plain_run(text: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        let special =
            below(word, 0x20) | below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if special & (ONES << 7) != 0 {
            return index * 8 + (special & (ONES << 7)).trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&c| c >= 0x20 && c != b'"' && c != b'\\').count()
}

fn syntax_error(detail: impl Into<String>) -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").with_detail(detail)
}

fn is_word_byte(c: &u8) -> bool {
    c.is_ascii_alphanumeric() || *c == b'_' || *c >= 0x80
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    /// The last string, if it had escapes.
    scratch: Vec<u8>,
}

impl<'a> Parser<'a> {
    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                c => return Some(c),
            }
        }
    }

    #[inline]
    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn document(&mut self, mut builder: Option<&mut Builder>) -> Result<()> {
        // For each open container, whether it is an object.
        let mut open: SmallVec<[bool; 16]> = SmallVec::new();
        loop {
            if open.last() == Some(&true) {
                if self.peek() != Some(b'"') {
                    return Err(self.expected("string"));
                }
                let key = self.string(builder.is_some())?;
                if let Some(builder) = &mut builder {
                    builder.key(key);
                }
                if !self.eat(b':') {
                    return Err(self.expected("\":\""));
                }
            }
            if let Some(opener @ (b'[' | b'{')) = self.peek() {
                self.at += 1;
                open.push(opener == b'{');
                if open.len() > DEPTH_MAX {
                    return Err(too_deep());
                }
                if let Some(builder) = &mut builder {
                    builder.begin(opener == b'{');
                }
                if self.peek() != Some(if opener == b'{' { b'}' } else { b']' }) {
                    continue;
                }
            } else {
                let scalar = self.scalar(builder.is_some())?;
                if let Some(builder) = &mut builder {
                    builder.value(scalar);
                }
            }
            loop {
                let Some(&is_object) = open.last() else {
                    return if self.peek().is_none() { Ok(()) } else { Err(self.expected("end of input")) };
                };
                if self.eat(b',') {
                    break;
                }
                if !self.eat(if is_object { b'}' } else { b']' }) {
                    return Err(self.expected(if is_object { "\",\" or \"}\"" } else { "\",\" or \"]\"" }));
                }
                open.pop();
                if let Some(builder) = &mut builder {
                    builder.end();
                }
            }
        }
    }

    /// Without `decode` the scalar is only checked, and its content means nothing.
    #[inline]
    fn scalar(&mut self, decode: bool) -> Result<Json<'_>> {
        match self.peek() {
            Some(b'"') => return self.string(decode).map(Json::String),
            Some(b'-' | b'0'..=b'9') => return self.number(decode).map(Json::Number),
            _ => {}
        }
        let word = self.word();
        let scalar = match word {
            b"null" => Json::Null,
            b"true" => Json::Bool(true),
            b"false" => Json::Bool(false),
            _ => return Err(self.expected("JSON value")),
        };
        self.at += word.len();
        Ok(scalar)
    }

    fn word(&self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        &rest[..rest.iter().take_while(|c| is_word_byte(c)).count()]
    }

    #[inline]
    fn skip_if(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.text.get(self.at).is_some_and(|&c| wanted(c));
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn skip_digits(&mut self) -> bool {
        let start = self.at;
        while self.skip_if(|c| c.is_ascii_digit()) {}
        self.at > start
    }

    #[inline]
    fn number(&mut self, decode: bool) -> Result<Number<'a>> {
        let start = self.at;
        let negative = self.skip_if(|c| c == b'-');
        let mut valid = self.skip_if(|c| c == b'0') || self.skip_digits();
        if self.skip_if(|c| c == b'.') {
            valid &= self.skip_digits();
        }
        let has_exponent = self.skip_if(|c| c == b'e' || c == b'E');
        if has_exponent {
            self.skip_if(|c| c == b'+' || c == b'-');
            valid &= self.skip_digits();
        }
        if !valid || self.text.get(self.at).is_some_and(is_word_byte) {
            return Err(self.invalid_token(start, self.at + self.word().len()));
        }
        let text = &self.text[start..self.at];
        if decode && (has_exponent || text.len() > PLAIN_DIGITS_MAX) {
            Number(text).parse()?;
        }
        let is_negative_zero = negative && text[1..].iter().all(|c| b"0.".contains(c));
        Ok(Number(&text[usize::from(is_negative_zero)..]))
    }

    /// Reads the string whose opening quote is next.
    #[inline]
    fn string(&mut self, decode: bool) -> Result<&[u8]> {
        let start = self.at + 1;
        let end = start + plain_run(&self.text[start..]);
        if self.text.get(end) == Some(&b'"') {
            self.at = end + 1;
            return Ok(&self.text[start..end]);
        }
        self.escaped_string(decode)
    }

    fn escaped_string(&mut self, decode: bool) -> Result<&[u8]> {
        let start = self.at;
        self.at += 1;
        self.scratch.clear();
        loop {
            let rest = &self.text[self.at..];
            let (plain, rest) = rest.split_at(plain_run(rest));
            if decode {
                self.scratch.extend_from_slice(plain);
            }
            self.at += plain.len();
            let character = match rest {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(&self.scratch);
                }
                [] | [b'\\'] => return Err(self.invalid_token(start, self.text.len())),
                [b'\\', b'u', ..] if decode => self.unicode_escape()?,
                [b'\\', b'u', ..] => self.code_unit().map(|_| 'u')?,
                [b'\\', letter, ..] => {
                    self.at += 2;
                    match letter {
                        b'"' | b'\\' | b'/' => char::from(*letter),
                        b'b' => '\u{8}',
                        b'f' => '\u{c}',
                        b'n' => '\n',
                        b'r' => '\r',
                        b't' => '\t',
                        _ => {
                            let escape: String =
                                String::from_utf8_lossy(&rest[..rest.len().min(5)]).chars().take(2).collect();
                            return Err(syntax_error(format!("Escape sequence \"{escape}\" is invalid.")));
                        }
                    }
                }
                [control, ..] => {
                    return Err(syntax_error(format!("Character with value 0x{control:02x} must be escaped.")));
                }
            };
            if decode {
                self.scratch.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }

    /// Reads the `\uXXXX` that is next.
    fn code_unit(&mut self) -> Result<u16> {
        let mut bytes = [0; 2];
        let digits = self.text.get(self.at + 2..self.at + 6).unwrap_or_default();
        hex::decode_to_slice(digits, &mut bytes)
            .map_err(|_| syntax_error("\"\\u\" must be followed by four hexadecimal digits."))?;
        self.at += 6;
        Ok(u16::from_be_bytes(bytes))
    }

    fn unicode_escape(&mut self) -> Result<char> {
        let first = self.code_unit()?;
        let is_pair = (0xd800..0xdc00).contains(&first) && self.text[self.at..].starts_with(b"\\u");
        let second = if is_pair { Some(self.code_unit()?) } else { None };
        match char::decode_utf16([first].into_iter().chain(second)).next() {
            Some(Ok('\0')) => Err(error!(UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
                .with_detail("\\u0000 cannot be converted to text.")),
            Some(Ok(character)) => Ok(character),
            _ => Err(syntax_error("Unicode low surrogate must follow a high surrogate.")),
        }
    }

    #[cold]
    fn invalid_token(&self, start: usize, end: usize) -> Error {
        syntax_error(format!("Token \"{}\" is invalid.", String::from_utf8_lossy(&self.text[start..end])))
    }

    #[cold]
    fn expected(&mut self, wanted: &str) -> Error {
        let Some(first) = self.peek() else { return syntax_error("The input string ended unexpectedly.") };
        let start = self.at;
        if b"[]{},:".contains(&first) {
            self.at += 1;
        } else if !b"\"-0123456789".contains(&first) && ![&b"true"[..], b"false", b"null"].contains(&self.word()) {
            return self.invalid_token(start, start + self.word().len().max(1));
        } else if let Err(error) = self.scalar(false) {
            return error;
        }
        syntax_error(format!(
            "Expected {wanted}, but found \"{}\".",
            String::from_utf8_lossy(&self.text[start..self.at])
        ))
    }
}
