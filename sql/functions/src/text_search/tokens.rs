//! Cuts text into the tokens that PostgreSQL's default text search parser finds.
//!
//! At each start the longer readings are tried first: `a.bc/d` is a URL, `a.b/d` a path, and `a.` only a word. A URL
//! and a hyphenated word are given whole and then again part by part.

use pgsub_types::{Error, Result};
use unicode_normalization::char::is_combining_mark;

use TokenType::*;

/// Beyond this many dots and hyphens in a row of words, looking ahead for a host name would take too long.
const LABELS_MAX: usize = 1000;

/// Numbered as PostgreSQL numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenType {
    AsciiWord = 1,
    Word,
    NumWord,
    Email,
    Url,
    Host,
    Scientific,
    Version,
    NumPart,
    Part,
    AsciiPart,
    Blank,
    Tag,
    Protocol,
    NumHyphenated,
    AsciiHyphenated,
    Hyphenated,
    UrlPath,
    File,
    Decimal,
    Signed,
    Unsigned,
    Entity,
}

impl TokenType {
    pub fn is_indexed(self) -> bool {
        !matches!(self, Blank | Tag | Protocol | Entity)
    }

    /// Its parts follow it.
    pub fn is_compound(self) -> bool {
        matches!(self, Url | NumHyphenated | AsciiHyphenated | Hyphenated)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Scientific | Version | Decimal | Signed | Unsigned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    pub ty: TokenType,
}

/// Of the first type if the text has a digit, else of the second if it is ASCII, else of the third.
fn spelt(text: &str, [numeric, ascii, other]: [TokenType; 3]) -> Token<'_> {
    let of_letters = if text.is_ascii() { ascii } else { other };
    Token { text, ty: if text.bytes().any(|c| c.is_ascii_digit()) { numeric } else { of_letters } }
}

pub fn tokens(text: &str) -> Result<Vec<Token<'_>>> {
    const HYPHEN: Token = Token { text: "-", ty: Blank };
    let (scanner, mut tokens, mut at, mut is_hidden) = (Scanner { text }, Vec::new(), 0, false);
    while at < text.len() {
        let (shape, mut end) = scanner.token(at, is_hidden)?;
        if shape == Shape::Simple(Tag) {
            is_hidden = hides_content(&text[at..end]).unwrap_or(is_hidden);
        }
        let (whole, token) = (&text[at..end], |start: usize, end: usize, ty| Token { text: &text[start..end], ty });
        match shape {
            Shape::Word if whole.bytes().all(|c| c.is_ascii_digit()) => tokens.push(token(at, end, Unsigned)),
            Shape::Word => tokens.push(spelt(whole, [NumWord, AsciiWord, Word])),
            Shape::Simple(ty) => tokens.push(token(at, end, ty)),
            Shape::Url { path } => {
                tokens.extend([token(at, end, Url), token(at, path, Host), token(path, end, UrlPath)])
            }
            Shape::Hyphenated => {
                tokens.push(spelt(whole, [NumHyphenated, AsciiHyphenated, Hyphenated]));
                tokens.extend(
                    whole.split('-').flat_map(|part| [HYPHEN, spelt(part, [NumPart, AsciiPart, Part])]).skip(1),
                );
                // The hyphen in `foo-bar-12` is not a minus sign.
                if scanner.is(end, b"-") && scanner.byte(end + 1).is_ascii_digit() {
                    tokens.push(HYPHEN);
                    end += 1;
                }
            }
        }
        at = end;
    }
    Ok(tokens)
}

/// Whether the tag opens or closes an element whose content is not text.
fn hides_content(tag: &str) -> Option<bool> {
    let name = tag[1..].split(|c: char| c == '>' || c.is_whitespace()).next()?;
    let bare = name.strip_prefix('/').unwrap_or(name);
    ["script", "style"].iter().any(|hidden| bare.eq_ignore_ascii_case(hidden)).then_some(bare == name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Word,
    Hyphenated,
    Url { path: usize },
    Simple(TokenType),
}

/// A token's shape and end.
type Found = Option<(Shape, usize)>;

struct Scanner<'a> {
    text: &'a str,
}

impl Scanner<'_> {
    /// Zero past the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn is(&self, at: usize, any_of: &[u8]) -> bool {
        any_of.contains(&self.byte(at))
    }

    /// Where the run of wanted characters from `at` ends.
    fn run(&self, at: usize, wanted: impl Fn(char) -> bool) -> usize {
        self.text[at..].find(|c| !wanted(c)).map_or(self.text.len(), |length| at + length)
    }

    /// The end of one or more digits at `at`.
    fn digits(&self, at: usize) -> Option<usize> {
        self.byte(at).is_ascii_digit().then(|| self.run(at, |c| c.is_ascii_digit()))
    }

    fn token(&self, at: usize, is_hidden: bool) -> Result<(Shape, usize)> {
        let first = self.text[at..].chars().next().unwrap_or_default();
        let found = match first {
            '<' => self.tag(at)?.map(|end| (Shape::Simple(Tag), end)),
            _ if is_hidden => None,
            '&' => self.entity(at + 1).map(|end| (Shape::Simple(Entity), end)),
            '-' | '+' => self.signed_number(at + 1),
            '/' | '~' | '.' => self.path(at, true),
            _ if is_word_character(first) => Some(self.word(at, false)?),
            _ => None,
        };
        Ok(found.unwrap_or_else(|| {
            (
                Shape::Simple(Blank),
                self.run(at + first.len_utf8(), |c| {
                    c != '<' && (is_hidden || !is_word_character(c) && !"-+&/".contains(c))
                }),
            )
        }))
    }

    /// Whatever starts with a letter or digit. `after_at_sign` means that only a host is of interest.
    fn word(&self, start: usize, after_at_sign: bool) -> Result<(Shape, usize)> {
        let end = self.run(start, continues_word);
        let word = &self.text[start..end];
        let digits = self.digits(start);
        if let Some(end) = digits.and_then(|digits| self.exponent(digits)) {
            return Ok((Shape::Simple(Scientific), end));
        }
        if word.is_ascii()
            && let Some(found) = self.host(end, after_at_sign)?
        {
            return Ok(found);
        }
        let has_digit = word.bytes().any(|c| c.is_ascii_digit());
        let found = match self.byte(end) {
            b'.' if digits == Some(end) => self.fraction(end),
            b'-' if digits != Some(end) => self.hyphenated(end),
            _ if !word.is_ascii() && !has_digit => None,
            b'@' if !after_at_sign => self.email(end)?,
            b'/' | b'.' => self.path(end, false),
            b':' if !has_digit && self.text[end..].starts_with("://") => Some((Shape::Simple(Protocol), end + 3)),
            _ => None,
        };
        Ok(found.unwrap_or((Shape::Word, end)))
    }

    fn hyphenated(&self, first_end: usize) -> Found {
        let mut end = first_end;
        while self.is(end, b"-") {
            let next = self.run(end + 1, continues_word);
            if !self.text[end + 1..].starts_with(is_word_character)
                || self.text[end + 1..next].bytes().all(|c| c.is_ascii_digit())
            {
                break;
            }
            end = next;
        }
        (end > first_end).then_some((Shape::Hyphenated, end))
    }

    fn exponent(&self, at: usize) -> Option<usize> {
        self.is(at, b"eE").then(|| self.digits(at + 1 + usize::from(self.is(at + 1, b"+-"))))?
    }

    fn dotted(&self, at: usize) -> Option<usize> {
        self.is(at, b".").then(|| self.digits(at + 1))?
    }

    /// The rest of `1.5`, `1.5e3` or `1.5.3`.
    fn fraction(&self, point: usize) -> Found {
        let end = self.dotted(point)?;
        let last = std::iter::successors(Some(end), |&end| self.dotted(end)).last()?;
        self.scientific(end).or(Some((Shape::Simple(if last > end { Version } else { Decimal }), last)))
    }

    fn scientific(&self, exponent: usize) -> Found {
        Some((Shape::Simple(Scientific), self.exponent(exponent)?))
    }

    fn signed_number(&self, after_sign: usize) -> Found {
        let whole = self.digits(after_sign)?;
        match self.dotted(whole) {
            // A version has no sign.
            Some(end) if self.dotted(end).is_some() => Some((Shape::Simple(Blank), after_sign)),
            Some(end) => self.scientific(end).or(Some((Shape::Simple(Decimal), end))),
            None => self.scientific(whole).or(Some((Shape::Simple(Signed), whole))),
        }
    }

    /// The longest host, URL or e-mail address whose first label ends at `at`.
    fn host(&self, mut at: usize, after_at_sign: bool) -> Result<Found> {
        let mut best = None;
        for _ in 0..LABELS_MAX {
            if !self.is(at, b".-_") || !self.byte(at + 1).is_ascii_alphanumeric() {
                if self.is(at, b"@")
                    && let Some(email) = self.email_unless(after_at_sign, at)?
                {
                    return Ok(Some(email));
                }
                let Some(mut end) = best else { return Ok(None) };
                if self.is(end, b":") {
                    end = self.digits(end + 1).unwrap_or(end);
                }
                let url_end = self.run(end, |c| c.is_ascii_graphic() && !"\"<>\\^`{|}".contains(c));
                let is_url = !after_at_sign && self.is(end, b"/") && url_end > end + 1;
                return Ok(Some(if is_url { (Shape::Url { path: end }, url_end) } else { (Shape::Simple(Host), end) }));
            }
            let end = self.run(at + 1, |c| c.is_ascii_alphanumeric());
            if self.is(at, b".") && end > at + 2 && self.text[at + 1..end].bytes().all(|c| c.is_ascii_alphabetic()) {
                best = Some(end);
            }
            at = end;
        }
        Err(Error::unsupported(format_args!("text search in a word of more than {LABELS_MAX} parts")))
    }

    fn email_unless(&self, nested: bool, at_sign: usize) -> Result<Found> {
        if !nested {
            return self.email(at_sign);
        }
        match self.text[at_sign..].split(char::is_whitespace).next() {
            Some(rest) if rest.contains('.') => {
                Err(Error::unsupported("text search in an address with two \"@\" signs"))
            }
            _ => Ok(None),
        }
    }

    fn email(&self, at_sign: usize) -> Result<Found> {
        if !self.byte(at_sign + 1).is_ascii_alphanumeric() {
            return Ok(None);
        }
        let (shape, end) = self.word(at_sign + 1, true)?;
        Ok((shape == Shape::Simple(Host)).then_some((Shape::Simple(Email), end)))
    }

    /// The longest file path that goes on with the `/`, `.` or `~` at `at`.
    fn path(&self, mut at: usize, is_start: bool) -> Found {
        let in_name = |c: u8| c.is_ascii_alphanumeric() || c == b'_';
        let (mut best, mut starts_segment) = (None, is_start);
        if is_start && self.is(at, b".") && !self.is(at + 1, b"./") {
            return None;
        }
        loop {
            let rest = &self.text.as_bytes()[at..];
            let name = match rest {
                [b'/', ..] => {
                    (at, starts_segment) = (at + 1, true);
                    if self.is(at, b"/") {
                        break;
                    }
                    continue;
                }
                [b'.', b'.', after @ ..] if starts_segment => {
                    if !after.first().is_none_or(|&c| c == b'/' || char::from(c).is_whitespace() && c.is_ascii()) {
                        break;
                    }
                    (at, best, starts_segment) = (at + 2, Some(at + 2), false);
                    continue;
                }
                [b'.' | b'~', b'/', ..] if starts_segment => {
                    at += 1;
                    continue;
                }
                [b'~', ..] if starts_segment => at + 1,
                [b'.', ..] => at + 1,
                _ if starts_segment => at,
                _ => break,
            };
            if !in_name(self.byte(name)) {
                break;
            }
            at = self.run(name, |c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            (best, starts_segment) = (Some(at), false);
        }
        best.map(|end| (Shape::Simple(File), end))
    }

    fn xml_name(&self, at: usize) -> Option<usize> {
        (self.byte(at).is_ascii_alphabetic() || self.is(at, b":_"))
            .then(|| self.run(at, |c| is_word_character(c) || ":_.-".contains(c)))
    }

    fn entity(&self, at: usize) -> Option<usize> {
        let end = match (self.byte(at), self.byte(at + 1)) {
            (b'#', b'x' | b'X') => Some(self.run(at + 2, |c| c.is_ascii_hexdigit())).filter(|&end| end > at + 2),
            (b'#', _) => self.digits(at + 1),
            _ => self.xml_name(at),
        };
        end.filter(|&end| self.is(end, b";")).map(|end| end + 1)
    }

    fn tag(&self, start: usize) -> Result<Option<usize>> {
        let mut at = match &self.text.as_bytes()[start + 1..] {
            [b'!', b'-', b'-', ..] => {
                let end = self.text[start + 4..]
                    .find("-->")
                    .ok_or_else(|| Error::unsupported("text search in an unclosed comment"))?;
                return Ok(Some(start + end + 7));
            }
            [b'!', b'D' | b'd', ..] | [b'?', b'x', ..] => start + 3,
            rest => {
                let name = start + 1 + usize::from(matches!(rest, [b'/', letter, ..] if letter.is_ascii_alphabetic()));
                let Some(end) = self.xml_name(name) else { return Ok(None) };
                if !self.text[end..].starts_with("/>")
                    && !self.text[end..].starts_with(|c: char| c == '>' || c.is_whitespace())
                {
                    return Ok(None);
                }
                end
            }
        };
        loop {
            at = self.run(at, |c| c.is_ascii_alphanumeric() || c.is_whitespace() || "=-_#/:.&?%~".contains(c));
            match self.byte(at) {
                b'>' => return Ok(Some(at + 1)),
                quote @ (b'"' | b'\'') => {
                    at = self.run(at + 1, |c| c != char::from(quote) && c != '\\');
                    match self.byte(at) {
                        b'\\' => return Err(Error::unsupported("text search in a tag with a backslash")),
                        0 => return Ok(None),
                        _ => at += 1,
                    }
                }
                _ => return Ok(None),
            }
        }
    }
}

/// A letter, or a decimal digit of any script.
fn is_word_character(c: char) -> bool {
    c.is_alphabetic() || c.is_numeric() && regex_syntax::is_word_character(c)
}

/// Marks and other characters of no width go with the word before them.
fn continues_word(c: char) -> bool {
    is_word_character(c)
        || !c.is_ascii() && is_combining_mark(c)
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}
