//! Finds the parts of a `json` value, which is known to be valid, as slices of its text.

use std::borrow::Cow;

use crate::Result;

/// One value's text, without the white space around it.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a>(&'a [u8]);

impl<'a> Raw<'a> {
    pub fn new(document: &'a [u8]) -> Raw<'a> {
        Raw(document.trim_ascii())
    }

    pub fn text(self) -> &'a [u8] {
        self.0
    }

    /// What `json_typeof` says.
    pub fn type_name(self) -> &'static str {
        match self.0.first() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            _ => "number",
        }
    }

    pub fn is_null(self) -> bool {
        self.0 == b"null"
    }

    /// A string's content, or any other value as it is written.
    pub fn unquoted(self) -> Result<Cow<'a, [u8]>> {
        match self.0 {
            [b'"', content @ .., b'"'] if !content.contains(&b'\\') => Ok(content.into()),
            [b'"', ..] => super::parser::unescape(self.0).map(Cow::Owned),
            other => Ok(other.into()),
        }
    }

    pub fn elements(self) -> Option<impl Iterator<Item = Raw<'a>> + Clone> {
        self.0.strip_prefix(b"[").map(Parts)
    }

    /// Keys, still quoted, and values.
    pub fn members(self) -> Option<impl Iterator<Item = (Raw<'a>, Raw<'a>)>> {
        let mut parts = Parts(self.0.strip_prefix(b"{")?);
        Some(std::iter::from_fn(move || parts.next().zip(parts.next())))
    }
}

/// The values, and keys, in the rest of a container.
#[derive(Clone)]
struct Parts<'a>(&'a [u8]);

impl<'a> Iterator for Parts<'a> {
    type Item = Raw<'a>;

    fn next(&mut self) -> Option<Raw<'a>> {
        let text = &self.0[self.0.iter().position(|&c| c > b' ' && c != b',' && c != b':')?..];
        let (mut length, mut depth) = (0, 0_usize);
        loop {
            let token = token_length(&text[length..])?;
            match text[length] {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.checked_sub(1)?,
                _ => {}
            }
            length += token;
            if depth == 0 {
                self.0 = &text[length..];
                return Some(Raw(&text[..length]));
            }
        }
    }
}

/// The length of the scalar, or the one byte of punctuation or white space, that `text` starts with.
#[inline]
pub fn token_length(text: &[u8]) -> Option<usize> {
    let in_word = |c: &&u8| c.is_ascii_alphanumeric() || matches!(c, b'+' | b'-' | b'.');
    if *text.first()? != b'"' {
        return Some(text.iter().take_while(in_word).count().max(1));
    }
    let mut length = 1;
    loop {
        length += super::parser::plain_run(text.get(length..)?);
        if *text.get(length)? == b'"' {
            return Some(length + 1);
        }
        length += 2;
    }
}
