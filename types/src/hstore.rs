//! The `hstore` extension's type: a set of keys, each with text or NULL. It is held as a `jsonb` object, whose keys
//! come in the same order.

use crate::io::{self, bad_binary, is_space, take_i32};
use crate::json::{Builder, Json};
use crate::{Datum, Env, Error, Result, Type, bail, error, text};

pub fn pairs(stored: &[u8]) -> impl Iterator<Item = (&[u8], Datum<'_>)> {
    let object = if let Json::Object(object) = Json::new(stored) { Some(object.iter()) } else { None };
    object.into_iter().flatten().map(|(key, value)| (key, as_datum(value)))
}

pub fn get<'a>(stored: &'a [u8], key: &[u8]) -> Option<Datum<'a>> {
    if let Json::Object(object) = Json::new(stored) { object.get(key).map(as_datum) } else { None }
}

fn as_datum(value: Json<'_>) -> Datum<'_> {
    if let Json::String(text) = value { Datum::Bytes(text) } else { Datum::Null }
}

/// Of pairs with one key, the first is kept.
pub fn store<'a>(pairs: impl IntoIterator<Item = (&'a [u8], Datum<'a>)>, out: &mut Vec<u8>) -> Result<()> {
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_key(|(key, _)| (key.len(), *key));
    pairs.dedup_by_key(|(key, _)| *key);
    Builder::build(out, |builder| {
        builder.begin_object();
        for (key, value) in pairs {
            builder.member(key, value.non_null().map_or(Json::Null, |text| Json::String(text.bytes())));
        }
        builder.end();
        Ok(())
    })
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl Reader<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn skip_space(&mut self) {
        while self.peek().is_some_and(is_space) {
            self.at += 1;
        }
    }

    fn unexpected(&self) -> Error {
        match self.text[self.at..].chars().next() {
            Some(near) => error!(SYNTAX_ERROR, "syntax error in hstore, near \"{near}\" at position {}", self.at),
            None => error!(SYNTAX_ERROR, "syntax error in hstore: unexpected end of string"),
        }
    }

    fn eat(&mut self, wanted: u8) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.at += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// A key or value, and whether it was quoted. A bare one ends at white space or at `end`.
    fn word(&mut self, end: u8) -> Result<(Vec<u8>, bool)> {
        self.skip_space();
        if self.peek().is_none_or(|first| first == b'=' && end == b'=') {
            return Err(self.unexpected());
        }
        let (mut word, is_quoted) = (Vec::new(), self.eat(b'"'));
        loop {
            match self.peek() {
                Some(b'"') if is_quoted => return self.expect(b'"').map(|()| (word, true)),
                None if !is_quoted => return Ok((word, false)),
                Some(byte) if !is_quoted && !word.is_empty() && (byte == end || is_space(byte)) => {
                    return Ok((word, false));
                }
                _ => self.eat(b'\\'),
            };
            word.push(self.peek().ok_or_else(|| self.unexpected())?);
            self.at += 1;
        }
    }
}

pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (mut reader, mut pairs) = (Reader { text, at: 0 }, Vec::new());
    reader.skip_space();
    while reader.peek().is_some() {
        let (key, _) = reader.word(b'=')?;
        reader.skip_space();
        reader.expect(b'=')?;
        reader.expect(b'>')?;
        let (value, is_quoted) = reader.word(b',')?;
        pairs.push((key, (is_quoted || !value.eq_ignore_ascii_case(b"null")).then_some(value)));
        reader.skip_space();
        if reader.peek().is_some() {
            reader.expect(b',')?;
            reader.skip_space();
        }
    }
    store(pairs.iter().map(|(key, value)| (&key[..], value.as_deref().map_or(Datum::Null, Datum::Bytes))), out)
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    out.push(b'"');
}

pub(crate) fn write(stored: &[u8], out: &mut Vec<u8>) {
    for (index, (key, value)) in pairs(stored).enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        write_quoted(key, out);
        out.extend_from_slice(b"=>");
        match value {
            Datum::Bytes(value) => write_quoted(value, out),
            _ => out.extend_from_slice(b"NULL"),
        }
    }
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Result<Datum<'a>> {
    let Ok(length) = usize::try_from(take_i32(bytes)?) else { return Ok(Datum::Null) };
    text::checked(bytes.split_off(..length).ok_or_else(bad_binary)?).map(Datum::Bytes)
}

pub(crate) fn receive(mut bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut pairs = Vec::new();
    for _ in 0..take_i32(&mut bytes)? {
        let Datum::Bytes(key) = take_text(&mut bytes)? else {
            bail!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for hstore key")
        };
        pairs.push((key, take_text(&mut bytes)?));
    }
    if bytes.is_empty() { store(pairs, out) } else { Err(bad_binary()) }
}

pub(crate) fn send(stored: &[u8], env: &dyn Env, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(&(pairs(stored).count() as i32).to_be_bytes());
    let mut texts = pairs(stored).flat_map(|(key, value)| [Datum::Bytes(key), value]);
    texts.try_for_each(|text| io::write_binary_with_length(&Type::TEXT, text, env, out))
}
