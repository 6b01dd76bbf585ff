//! `LIKE` and `ILIKE`. A pattern is cut at each `%` into segments of fixed length, so each is matched at its first
//! possible place and nothing is tried twice.

use memchr::memmem::Finder;
use pgsub_types::{Data, Datum, Kind, Result, Value, Vector, bail};

use super::escape_character;
use crate::lift::{constant, fall_back, map_rows};
use crate::{Call, Registry, Scalar};

pub(super) fn register(r: &mut Registry) {
    for ty in ["text", "bpchar", "name", "bytea"] {
        let pattern = if ty == "bytea" { ty } else { "text" };
        let signature = |name| format!("{ty}{name}({ty}, {pattern}) -> bool");
        let like = |ignore_case, negated| Like { ignore_case, negated };
        r.custom(&signature("like"), like(false, false)).operator("~~").alias("like");
        r.custom(&signature("nlike"), like(false, true)).operator("!~~").alias("notlike");
        if ty != "bytea" {
            r.custom(&signature("iclike"), like(true, false)).operator("~~*");
            r.custom(&signature("icnlike"), like(true, true)).operator("!~~*");
        }
    }
    for pattern in ["citext", "text"] {
        for (name, negated, operators) in [("like", false, ["~~", "~~*"]), ("nlike", true, ["!~~", "!~~*"])] {
            let like = Like { ignore_case: true, negated };
            r.custom(&format!("textic{name}(citext, {pattern}) -> bool"), like)
                .operator(operators[0])
                .operator(operators[1]);
        }
    }
    r.bytes("like_escape(text, text) -> text", |_, args, out| {
        escape_character(args[1].text())?;
        use_backslash(args[0].bytes(), args[1].bytes(), out)
    });
    r.bytes("like_escape(bytea, bytea) -> bytea", |_, args, out| {
        escape_character(&"x".repeat(args[1].bytes().len().min(2)))?;
        use_backslash(args[0].bytes(), args[1].bytes(), out)
    });
}

/// Rewrites a pattern that has another escape character.
fn use_backslash(mut pattern: &[u8], escape: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut is_escaped = false;
    while let [byte, rest @ ..] = pattern {
        let escapes = !is_escaped && !escape.is_empty() && pattern.starts_with(escape);
        if escapes || (*byte == b'\\' && !is_escaped) {
            out.push(b'\\');
        }
        out.extend((!escapes).then_some(byte));
        (pattern, is_escaped) = (if escapes { &pattern[escape.len()..] } else { rest }, escapes);
    }
    Ok(())
}

/// Literal bytes, then so many characters of any kind.
#[derive(Default)]
struct Piece {
    literal: Vec<u8>,
    wildcards: usize,
}

struct Pattern {
    /// Never empty, and neither is any segment.
    segments: Vec<Vec<Piece>>,
    /// For each segment between the first and last, a search for its first literal.
    finders: Vec<Finder<'static>>,
    is_text: bool,
    /// PostgreSQL complains of a final backslash only when matching gets that far.
    ends_in_escape: bool,
}

impl Pattern {
    fn new(pattern: &[u8], is_text: bool) -> Self {
        let (mut segments, mut pieces, mut piece) = (Vec::new(), Vec::new(), Piece::default());
        let ends_in_escape = pattern.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        let ending: &[u8] = if ends_in_escape { b"_%" } else { b"" };
        let mut bytes = pattern[..pattern.len() - usize::from(ends_in_escape)].iter().chain(ending);
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' => {
                    pieces.push(std::mem::take(&mut piece));
                    segments.push(std::mem::take(&mut pieces));
                }
                b'_' => piece.wildcards += 1,
                _ => {
                    if piece.wildcards > 0 {
                        pieces.push(std::mem::take(&mut piece));
                    }
                    piece.literal.extend(if *byte == b'\\' { bytes.next() } else { Some(byte) });
                }
            }
        }
        pieces.push(piece);
        let finders = segments.iter().skip(1).map(|segment| Finder::new(&segment[0].literal).into_owned()).collect();
        segments.push(pieces);
        Pattern { segments, finders, is_text, ends_in_escape }
    }

    fn starts_char(&self, byte: u8) -> bool {
        !self.is_text || byte & 0xC0 != 0x80
    }

    /// What is left if the segment matches at the start.
    #[inline]
    fn strip_start<'t>(&self, segment: &[Piece], mut text: &'t [u8]) -> Option<&'t [u8]> {
        for piece in segment {
            if !piece.literal.is_empty() {
                text = text.strip_prefix(&piece.literal[..])?;
            }
            for _ in 0..piece.wildcards {
                text = text.split_first()?.1;
                text = &text[text.iter().take_while(|byte| !self.starts_char(**byte)).count()..];
            }
        }
        Some(text)
    }

    #[inline]
    fn strip_end<'t>(&self, segment: &[Piece], mut text: &'t [u8]) -> Option<&'t [u8]> {
        for piece in segment.iter().rev() {
            for _ in 0..piece.wildcards {
                text = &text[..text.iter().rposition(|byte| self.starts_char(*byte))?];
            }
            if !piece.literal.is_empty() {
                text = text.strip_suffix(&piece.literal[..])?;
            }
        }
        Some(text)
    }

    #[inline]
    fn fits(&self, text: &[u8]) -> Option<()> {
        let mut text = self.strip_start(&self.segments[0], text)?;
        let [_, middle @ .., last] = &self.segments[..] else { return text.is_empty().then_some(()) };
        text = self.strip_end(last, text)?;
        for (segment, finder) in middle.iter().zip(&self.finders) {
            text = loop {
                text = &text[finder.find(text)?..];
                match self.strip_start(segment, text) {
                    Some(rest) if text.first().is_none_or(|byte| self.starts_char(*byte)) => break rest,
                    _ => text = text.split_first()?.1,
                }
            };
        }
        Some(())
    }
}

struct Like {
    ignore_case: bool,
    negated: bool,
}

impl Like {
    #[inline]
    fn folded<'t>(&self, call: &Call, text: &'t [u8], scratch: &'t mut Vec<u8>) -> &'t [u8] {
        if !self.ignore_case {
            return text;
        }
        scratch.clear();
        call.collation.write_lower(Datum::Bytes(text).text(), scratch);
        scratch
    }

    fn compile(&self, call: &Call, pattern: &[u8]) -> Pattern {
        Pattern::new(self.folded(call, pattern, &mut Vec::new()), call.arg_types[0].kind() != Kind::Bytea)
    }

    #[inline]
    fn test(&self, call: &Call, pattern: &Pattern, text: &[u8], scratch: &mut Vec<u8>) -> Result<bool> {
        let fits = pattern.fits(self.folded(call, text, scratch)).is_some();
        if fits && pattern.ends_in_escape {
            bail!(INVALID_ESCAPE_SEQUENCE, "LIKE pattern must not end with escape character");
        }
        Ok(fits != self.negated)
    }
}

impl Scalar for Like {
    fn call(&self, call: &Call, args: &[Datum]) -> Result<Value> {
        let [Datum::Bytes(text), Datum::Bytes(pattern)] = *args else { return Ok(Value::Null) };
        self.test(call, &self.compile(call, pattern), text, &mut Vec::new()).map(Value::Bool)
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let (Data::Bytes(texts), Some(pattern)) = (args[0].data(), constant(args[1])) else {
            return fall_back(self, call, args, rows);
        };
        let (pattern, mut scratch) = (self.compile(call, pattern.bytes()), Vec::new());
        map_rows(args, rows, |row| self.test(call, &pattern, texts.get(row), &mut scratch))
    }
}
