//! The tokens of a `jsonpath`, whose strings and numbers follow ECMAScript.

use crate::{Error, Result, Value, error, numeric};

/// A symbol comes before any that is a prefix of it.
const SYMBOLS: &str = "&& || == != <> <= >= ** ? % $ . [ ] { } ( ) | & ! = < > @ # , * : - + /";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Symbol(&'static str),
    Word(String),
    String(String),
    Variable(String),
    Number { value: Value, is_integer: bool },
    End,
}

pub(super) fn syntax_error(problem: &str) -> Error {
    error!(SYNTAX_ERROR, "{problem} in jsonpath input")
}

fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace()
}

fn is_word_character(c: char) -> bool {
    !is_blank(c) && c != '\\' && c != '"' && !SYMBOLS.contains(c)
}

/// The tokens, last first.
pub(super) fn tokens(mut rest: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start_matches(is_blank);
        tokens.push(match rest.as_bytes() {
            [] => break,
            [b'/', b'*', ..] => {
                rest = rest[2..].split_once("*/").ok_or_else(|| syntax_error("unexpected end of comment"))?.1;
                continue;
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(&mut rest)?,
            [b'"', ..] => Token::String(text(&mut rest)?),
            [b'$', ..] if rest[1..].starts_with(|c| c == '"' || is_word_character(c)) => {
                rest = &rest[1..];
                Token::Variable(text(&mut rest)?)
            }
            _ => match SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => {
                    rest = &rest[symbol.len()..];
                    Token::Symbol(if symbol == "<>" { "!=" } else { symbol })
                }
                None => Token::Word(text(&mut rest)?),
            },
        });
    }
    tokens.reverse();
    Ok(tokens)
}

/// How many bytes of digits, with single underscores between them, start `text`.
fn digit_run(text: &[u8], radix: u32) -> usize {
    let is_digit = |at: usize| text.get(at).is_some_and(|&c| char::from(c).is_digit(radix));
    (0..text.len()).take_while(|&at| is_digit(at) || (at > 0 && text[at] == b'_' && is_digit(at + 1))).count()
}

fn number(rest: &mut &str) -> Result<Token> {
    let text = rest.as_bytes();
    let radix = match text {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let whole = match text {
        _ if radix != 10 => 2 + digit_run(&text[2..], radix),
        [b'0', ..] => 1,
        _ => digit_run(text, 10),
    };
    let mut end = whole;
    if radix == 10 && text.get(end) == Some(&b'.') {
        end += 1 + digit_run(&text[end + 1..], 10);
    }
    if radix == 10 && matches!(text.get(end), Some(b'e' | b'E')) {
        end += 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        end += Some(digit_run(&text[end..], 10))
            .filter(|&digits| digits > 0)
            .ok_or_else(|| syntax_error("invalid numeric literal"))?;
    }
    let written;
    (written, *rest) = rest.split_at(end);
    if rest.starts_with(is_word_character) || (radix != 10 && end == 2) {
        return Err(syntax_error("trailing junk after numeric literal"));
    }
    Ok(Token::Number { value: numeric::io::parse(written)?, is_integer: end == whole })
}

/// A quoted string or a bare word, with its escapes replaced.
fn text(rest: &mut &str) -> Result<String> {
    let is_quoted = rest.starts_with('"');
    *rest = &rest[usize::from(is_quoted)..];
    let mut units = Vec::new();
    loop {
        let next = rest.chars().next();
        if !is_quoted && next.is_none_or(|c| c != '\\' && !is_word_character(c)) {
            break;
        }
        match take_character(rest).ok_or_else(|| syntax_error("unterminated quoted string"))? {
            '"' => break,
            '\\' => escape(rest, &mut units)?,
            plain => units.extend_from_slice(plain.encode_utf16(&mut [0; 2])),
        }
    }
    if units.contains(&0) {
        return Err(error!(UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
            .with_detail("\\u0000 cannot be converted to text."));
    }
    String::from_utf16(&units).map_err(|_| {
        error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type jsonpath")
            .with_detail("Unicode low surrogate must follow a high surrogate.")
    })
}

fn take_character(rest: &mut &str) -> Option<char> {
    rest.chars().next().inspect(|first| *rest = &rest[first.len_utf8()..])
}

/// Reads what follows a backslash, as UTF-16.
fn escape(rest: &mut &str, units: &mut Vec<u16>) -> Result<()> {
    let code = match take_character(rest).ok_or_else(|| syntax_error("unexpected end after backslash"))? {
        letter @ ('x' | 'u') => {
            let split = match rest.strip_prefix('{') {
                _ if letter == 'x' => rest.split_at_checked(2),
                Some(braced) => braced.split_once('}').filter(|(digits, _)| digits.len() <= 6),
                None => rest.split_at_checked(4),
            };
            let code = split
                .filter(|split| !split.0.starts_with('+'))
                .and_then(|(digits, after)| Some((u32::from_str_radix(digits, 16).ok()?, after)));
            let (code, after) = code.ok_or_else(|| syntax_error("invalid escape sequence"))?;
            *rest = after;
            code
        }
        other => "btnvfr".find(other).map_or(other.into(), |index| 8 + index as u32),
    };
    match u16::try_from(code) {
        Ok(unit) => units.push(unit),
        Err(_) => units.extend_from_slice(
            char::from_u32(code).ok_or_else(|| syntax_error("invalid Unicode code point"))?.encode_utf16(&mut [0; 2]),
        ),
    }
    Ok(())
}
