//! The text of a `jsonb`.

use super::parser::plain_run;
use super::value::{Json, Token};
use crate::{Result, io};

/// Appends UTF-8 `text` as a JSON string.
pub fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    loop {
        let (plain, rest) = text.split_at(plain_run(text));
        out.extend_from_slice(plain);
        let [special, rest @ ..] = rest else { return out.push(b'"') };
        match b"\"\\\x08\x0c\n\r\t".iter().position(|c| c == special) {
            Some(index) => out.extend_from_slice(&[b'\\', b"\"\\bfnrt"[index]]),
            None => out.extend_from_slice(format!("\\u{special:04x}").as_bytes()),
        }
        text = rest;
    }
}

impl Json<'_> {
    pub fn write(self, out: &mut Vec<u8>) {
        self.write_with(out, |out, _, after_item| {
            if after_item {
                out.push(b' ');
            }
        });
    }

    /// Writes each item on a line of its own.
    pub fn write_pretty(self, out: &mut Vec<u8>) -> Result<()> {
        // Indenting can make a deep document thousands of times larger.
        let (mut depth, mut indentation) = (0, 0);
        for token in self.tokens() {
            match token {
                Token::Value(value) if !value.is_scalar() => depth += 1,
                Token::End { .. } => depth -= 1,
                _ => {}
            }
            indentation += 4 * depth;
        }
        io::check_size(indentation)?;
        self.write_with(out, |out, depth, _| {
            out.push(b'\n');
            out.resize(out.len() + 4 * depth, b' ');
        });
        Ok(())
    }

    /// Writes a string without its quotes, and any other value as JSON.
    #[inline]
    pub fn write_unquoted(self, out: &mut Vec<u8>) {
        match self {
            Json::String(text) => out.extend_from_slice(text),
            Json::Number(number) => number.write(out),
            _ => self.write(out),
        }
    }

    /// `space` is called before each item and each closing bracket, with the depth and whether a comma came last.
    fn write_with(self, out: &mut Vec<u8>, space: impl Fn(&mut Vec<u8>, usize, bool)) {
        let (mut depth, mut is_first, mut follows_key) = (0, true, true);
        for token in self.tokens() {
            if matches!(token, Token::End { .. }) {
                depth -= 1;
                space(out, depth, false);
            } else if !follows_key {
                if !is_first {
                    out.push(b',');
                }
                space(out, depth, !is_first);
            }
            (is_first, follows_key) = (false, false);
            match token {
                Token::Key(key) => {
                    write_string(key, out);
                    out.extend_from_slice(b": ");
                    follows_key = true;
                }
                Token::End { is_object } => out.push(if is_object { b'}' } else { b']' }),
                Token::Value(Json::Null) => out.extend_from_slice(b"null"),
                Token::Value(Json::Bool(value)) => out.extend_from_slice(if value { b"true" } else { b"false" }),
                Token::Value(Json::Number(number)) => number.write(out),
                Token::Value(Json::String(text)) => write_string(text, out),
                Token::Value(container) => {
                    out.push(if matches!(container, Json::Object(_)) { b'{' } else { b'[' });
                    (depth, is_first) = (depth + 1, true);
                }
            }
        }
    }
}
