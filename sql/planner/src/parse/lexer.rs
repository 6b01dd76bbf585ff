//! PostgreSQL's lexical rules, with `standard_conforming_strings` on.

use pgsub_types::text::NAME_BYTES_MAX;
use pgsub_types::{Error, Result, error};

use super::ast::Position;
use super::syntax_error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    pub kind: TokenKind,
    pub start: Position,
    pub end: Position,
}

/// The `usize`s index `Tokens::texts`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Word,
    QuotedName(usize),
    String(usize),
    BitString(usize),
    Integer(i64),
    Number(usize),
    Parameter(u32),
    Operator,
    /// `(`, with the index of the token that closes it, or its own if none does.
    Open {
        close: usize,
    },
    Punctuation,
    End,
}

pub struct Tokens {
    /// Ends with `End`.
    pub list: Vec<Token>,
    pub texts: Vec<String>,
}

pub fn truncate_identifier(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES_MAX)]
}

pub fn tokenize(source: &str) -> Result<Tokens> {
    let mut lexer = Lexer { source, at: 0, start: 0, texts: Vec::new() };
    let mut list: Vec<Token> = Vec::with_capacity(source.len() / 4 + 2);
    let mut unclosed = Vec::new();
    loop {
        lexer.skip_blanks()?;
        lexer.start = lexer.at;
        let (first, mut kind) = (lexer.byte(0), lexer.token()?);
        if first == b'(' {
            unclosed.push(list.len());
            kind = TokenKind::Open { close: list.len() };
        } else if let Some(open) = unclosed.pop_if(|_| first == b')') {
            list[open].kind = TokenKind::Open { close: list.len() };
        }
        list.push(Token { kind, start: lexer.start, end: lexer.at });
        if kind == TokenKind::End {
            return Ok(Tokens { list, texts: lexer.texts });
        }
    }
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_operator(byte: u8) -> bool {
    b"+-*/<>=~!@#%^&|`?".contains(&byte)
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    /// Where the current token began.
    start: usize,
    texts: Vec<String>,
}

impl<'a> Lexer<'a> {
    /// Zero past the end.
    fn byte(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.at..]
    }

    fn skip_while(&mut self, matches: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|byte| matches(**byte)).count();
    }

    fn fail(&self, problem: &str) -> Error {
        let text = &self.source[self.start..self.source.ceil_char_boundary(self.at)];
        syntax_error(format!("{problem} at or near \"{text}\""), self.start)
    }

    fn unterminated(&mut self, what: &str) -> Error {
        self.at = self.source.len();
        self.fail(&format!("unterminated {what}"))
    }

    fn keep(&mut self, text: String) -> usize {
        self.texts.push(text);
        self.texts.len() - 1
    }

    fn skip_spaces_and_line_comments(&mut self) {
        self.skip_while(is_blank);
        while self.rest().starts_with(b"--") {
            self.skip_while(|byte| byte != b'\n' && byte != b'\r');
            self.skip_while(is_blank);
        }
    }

    fn skip_blanks(&mut self) -> Result<()> {
        self.skip_spaces_and_line_comments();
        while self.rest().starts_with(b"/*") {
            let (comment_start, mut depth) = (self.at, 1usize);
            self.at += 2;
            while depth > 0 {
                match self.rest() {
                    [b'/', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                    [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                    [] => {
                        self.start = comment_start;
                        return Err(self.unterminated("/* comment"));
                    }
                    _ => self.at += 1,
                }
            }
            self.skip_spaces_and_line_comments();
        }
        Ok(())
    }

    fn token(&mut self) -> Result<TokenKind> {
        Ok(match self.rest() {
            [] => TokenKind::End,
            [b'\'', ..] => {
                let text = self.quoted(b'\'', false)?;
                TokenKind::String(self.keep(text))
            }
            [b'e' | b'E', b'\'', ..] => {
                self.at += 1;
                let text = self.quoted(b'\'', true)?;
                TokenKind::String(self.keep(text))
            }
            [radix @ (b'b' | b'B' | b'x' | b'X'), b'\'', ..] => {
                self.at += 1;
                let text = format!("{}{}", radix.to_ascii_lowercase() as char, self.quoted(b'\'', false)?);
                TokenKind::BitString(self.keep(text))
            }
            [b'u' | b'U', b'&', quote @ (b'\'' | b'"'), ..] => {
                self.at += 2;
                let raw = self.quoted(*quote, false)?;
                let text = self.unescape_unicode(&raw)?;
                let index = self.keep(text);
                if *quote == b'"' { TokenKind::QuotedName(index) } else { TokenKind::String(index) }
            }
            [b'"', ..] => {
                let text = self.quoted(b'"', false)?;
                TokenKind::QuotedName(self.keep(text))
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            [b'$', b'0'..=b'9', ..] => self.parameter()?,
            [b'$', ..] => self.dollar_quoted()?,
            [first, ..] if starts_word(*first) => {
                self.skip_while(continues_word);
                TokenKind::Word
            }
            [first, ..] if is_operator(*first) => self.operator()?,
            [b':', b':' | b'=', ..] | [b'.', b'.', ..] => {
                self.at += 2;
                TokenKind::Punctuation
            }
            _ => {
                self.at += 1;
                TokenKind::Punctuation
            }
        })
    }

    fn operator(&mut self) -> Result<TokenKind> {
        while is_operator(self.byte(0)) && !matches!(self.rest(), [b'-', b'-', ..] | [b'/', b'*', ..]) {
            self.at += 1;
            if self.at - self.start > 2 * NAME_BYTES_MAX {
                return Err(self.fail("operator too long"));
            }
        }
        // `a*-b` is `a * -b`: only an operator with a character foreign to SQL can end in a sign.
        let text = &self.source[self.start..self.at];
        if text.bytes().all(|byte| b"+-*/<>=".contains(&byte)) {
            self.at = self.start + text.trim_end_matches(['+', '-']).len().max(1);
        }
        Ok(if &self.source[self.start..self.at] == "=>" { TokenKind::Punctuation } else { TokenKind::Operator })
    }

    /// Skips digits, which single underscores may separate.
    fn skip_digits(&mut self, radix: u32) {
        let is_digit = |byte: u8| (byte as char).is_digit(radix);
        self.skip_while(is_digit);
        while self.byte(0) == b'_' && is_digit(self.byte(1)) {
            self.at += 1;
            self.skip_while(is_digit);
        }
    }

    fn refuse_junk(&mut self, after: &str) -> Result<()> {
        if starts_word(self.byte(0)) {
            self.skip_while(continues_word);
            return Err(self.fail(&format!("trailing junk after {after}")));
        }
        Ok(())
    }

    fn number(&mut self) -> Result<TokenKind> {
        let (radix, radix_name) = match (self.byte(0), self.byte(1).to_ascii_lowercase()) {
            (b'0', b'x') => (16, "hexadecimal"),
            (b'0', b'o') => (8, "octal"),
            (b'0', b'b') => (2, "binary"),
            _ => (10, ""),
        };
        let prefix = if radix == 10 { 0 } else { 2 };
        self.at += prefix;
        self.skip_digits(radix);
        if radix == 10 {
            self.skip_fraction_and_exponent();
        }
        self.refuse_junk("numeric literal")?;
        let written = &self.source[self.start..self.at];
        if written.len() == prefix {
            return Err(self.fail(&format!("invalid {radix_name} integer")));
        }
        if let Ok(value) = i64::from_str_radix(&written[prefix..], radix) {
            return Ok(TokenKind::Integer(value));
        }
        let text = written.replace('_', "");
        Ok(match i64::from_str_radix(&text[prefix..], radix) {
            Ok(value) => TokenKind::Integer(value),
            Err(_) => TokenKind::Number(self.keep(text)),
        })
    }

    fn skip_fraction_and_exponent(&mut self) {
        if self.byte(0) == b'.' && self.byte(1) != b'.' {
            self.at += 1;
            if self.byte(0).is_ascii_digit() {
                self.skip_digits(10);
            }
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest() {
            self.at += 2;
            self.skip_digits(10);
        }
    }

    fn parameter(&mut self) -> Result<TokenKind> {
        self.at += 1;
        self.skip_while(|byte| byte.is_ascii_digit());
        self.refuse_junk("parameter")?;
        let number = self.source[self.start + 1..self.at].parse();
        number.map(TokenKind::Parameter).map_err(|_| self.fail("parameter number too large"))
    }

    fn dollar_quoted(&mut self) -> Result<TokenKind> {
        self.at += 1;
        self.skip_while(|byte| byte != b'$' && continues_word(byte));
        if self.byte(0) != b'$' {
            self.at = self.start + 1;
            return Ok(TokenKind::Punctuation);
        }
        let (tag, body) = self.source[self.start..].split_at(self.at + 1 - self.start);
        let Some(length) = body.find(tag) else { return Err(self.unterminated("dollar-quoted string")) };
        self.at = self.start + length + 2 * tag.len();
        Ok(TokenKind::String(self.keep(body[..length].to_owned())))
    }

    /// The text between `quote`s, with doubled quotes, and backslashes if `escapes`, decoded.
    fn quoted(&mut self, quote: u8, escapes: bool) -> Result<String> {
        let mut bytes = Vec::new();
        self.at += 1;
        loop {
            let from = self.at;
            self.skip_while(|byte| byte != quote && !(escapes && byte == b'\\'));
            bytes.extend_from_slice(&self.source.as_bytes()[from..self.at]);
            match self.rest() {
                [] | [b'\\'] => {
                    return Err(self.unterminated(if quote == b'"' { "quoted identifier" } else { "quoted string" }));
                }
                [b'\\', ..] => self.backslash_escape(&mut bytes)?,
                [_, next, ..] if *next == quote => {
                    bytes.push(quote);
                    self.at += 2;
                }
                _ => {
                    self.at += 1;
                    if quote == b'"' || !self.continues_string() {
                        break;
                    }
                }
            }
        }
        if quote == b'"' && bytes.is_empty() {
            return Err(self.fail("zero-length delimited identifier"));
        }
        let invalid =
            |byte: u8| error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": 0x{byte:02x}");
        if escapes && bytes.contains(&0) {
            return Err(invalid(0));
        }
        String::from_utf8(bytes).map_err(|error| invalid(error.as_bytes()[error.utf8_error().valid_up_to()]))
    }

    /// Two strings with a line break between them are one.
    fn continues_string(&mut self) -> bool {
        let end = self.at;
        self.skip_spaces_and_line_comments();
        let continues = self.byte(0) == b'\'' && self.source[end..self.at].contains(['\n', '\r']);
        self.at = if continues { self.at + 1 } else { end };
        continues
    }

    /// Consumes up to `limit` digits, and returns their value and count.
    fn digits(&mut self, radix: u32, limit: usize) -> (u32, usize) {
        let digits = self.rest().iter().take(limit).map_while(|byte| (*byte as char).to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        self.at += count;
        (value, count)
    }

    fn backslash_escape(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        if matches!(self.byte(1), b'u' | b'U') {
            let first = self.backslash_code_point()?;
            let paired = is_high_surrogate(first) && matches!(self.rest(), [b'\\', b'u' | b'U', ..]);
            let second = if paired { Some(self.backslash_code_point()?) } else { None };
            bytes.extend_from_slice(self.character(first, second)?.encode_utf8(&mut [0; 4]).as_bytes());
            return Ok(());
        }
        self.at += 2;
        bytes.push(match self.source.as_bytes()[self.at - 1] {
            b'0'..=b'7' => {
                self.at -= 1;
                self.digits(8, 3).0 as u8
            }
            b'x' if self.byte(0).is_ascii_hexdigit() => self.digits(16, 2).0 as u8,
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            other => other,
        });
        Ok(())
    }

    fn backslash_code_point(&mut self) -> Result<u32> {
        let (escape, length) = (self.at, if self.byte(1) == b'u' { 4 } else { 8 });
        self.at += 2;
        match self.digits(16, length) {
            (value, count) if count == length => Ok(value),
            _ => Err(error!(INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
                .with_hint("Unicode escapes must be \\uXXXX or \\UXXXXXXXX.")
                .at(escape)),
        }
    }

    fn character(&self, first: u32, second: Option<u32>) -> Result<char> {
        let code = match (first, second) {
            (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => 0x10000 + ((first & 0x3FF) << 10) + (low & 0x3FF),
            (0xD800..0xE000, _) => return Err(syntax_error("invalid Unicode surrogate pair", self.start)),
            _ => first,
        };
        char::from_u32(code)
            .filter(|_| code != 0)
            .ok_or_else(|| syntax_error("invalid Unicode escape value", self.start))
    }

    /// The character that a `UESCAPE` clause names, or the backslash.
    fn unicode_escape_character(&mut self) -> Result<char> {
        let end = self.at;
        self.skip_blanks()?;
        if !self.rest().get(..7).is_some_and(|word| word.eq_ignore_ascii_case(b"uescape")) {
            self.at = end;
            return Ok('\\');
        }
        self.at += 7;
        self.skip_blanks()?;
        if self.byte(0) != b'\'' {
            return Err(syntax_error("UESCAPE must be followed by a simple string literal", self.at));
        }
        match *self.quoted(b'\'', false)?.as_bytes() {
            [byte] if !byte.is_ascii_hexdigit() && !is_blank(byte) && !b"+'\"".contains(&byte) => Ok(byte as char),
            _ => Err(self.fail("invalid Unicode escape character")),
        }
    }

    fn unescape_unicode(&mut self, mut raw: &str) -> Result<String> {
        let escape = self.unicode_escape_character()?;
        let code_point = |raw: &mut &str| {
            let (from, to) = if raw.starts_with('+') { (1, 7) } else { (0, 4) };
            let digits = raw.get(from..to).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
            let Some(value) = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) else {
                return Err(syntax_error("invalid Unicode escape", self.start)
                    .with_hint("Unicode escapes must be \\XXXX or \\+XXXXXX."));
            };
            *raw = &raw[to..];
            Ok(value)
        };
        let mut text = String::new();
        while let Some((plain, rest)) = raw.split_once(escape) {
            text.push_str(plain);
            raw = rest;
            if let Some(rest) = raw.strip_prefix(escape) {
                text.push(escape);
                raw = rest;
                continue;
            }
            let (first, mut second) = (code_point(&mut raw)?, None);
            if let Some(rest) = raw.strip_prefix(escape).filter(|_| is_high_surrogate(first)) {
                raw = rest;
                second = Some(code_point(&mut raw)?);
            }
            text.push(self.character(first, second)?);
        }
        Ok(text + raw)
    }
}

fn is_high_surrogate(code: u32) -> bool {
    (0xD800..0xDC00).contains(&code)
}
