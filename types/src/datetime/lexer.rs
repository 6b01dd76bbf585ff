//! Cuts date, time and interval input into fields, and reads the pieces that all three share.

use smallvec::SmallVec;

use super::calendar::{Clock, MICROS_PER_SECOND};
use super::words::Word;
use super::zone::TimeZone;
use crate::{Error, SqlState};

const FIELDS_MAX: usize = 25;
const FIELD_BYTES_MAX: usize = 256;
pub const OFFSET_HOURS_MAX: i64 = 15;

/// Why input was refused. The message is made later, by whoever knows the type and the whole text.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Syntax,
    Overflow,
    /// An overflow that the wrong `DateStyle` would explain.
    MonthOrDay,
    Offset,
    Zone(String),
}

pub(super) type Parsed<T> = Result<T, Fault>;

impl Fault {
    pub fn into_error(self, type_name: &str, text: &str) -> Error {
        let overflow =
            || Error::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("date/time field value out of range: \"{text}\""));
        match self {
            Fault::Syntax => Error::new(
                SqlState::INVALID_DATETIME_FORMAT,
                format!("invalid input syntax for type {type_name}: \"{text}\""),
            ),
            Fault::Overflow if type_name == "interval" => {
                Error::new(SqlState::INTERVAL_FIELD_OVERFLOW, format!("interval field value out of range: \"{text}\""))
            }
            Fault::Overflow => overflow(),
            Fault::MonthOrDay => overflow().with_hint("Perhaps you need a different \"DateStyle\" setting."),
            Fault::Offset => Error::new(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                format!("time zone displacement out of range: \"{text}\""),
            ),
            Fault::Zone(name) => TimeZone::not_recognized(&name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Digits, with at most one point.
    Number,
    /// Parts joined by `-`, `/` or `.`: a date, but also a zone's name.
    Joined,
    /// Digits with colons.
    Clock,
    /// A sign and digits: an offset, or a part of an interval.
    Signed,
    /// Letters, perhaps after a sign.
    Word,
}

/// The fields of one input, in lower case.
#[derive(Default)]
pub(super) struct Fields {
    bytes: SmallVec<[u8; 64]>,
    ends: SmallVec<[(Shape, usize); 8]>,
}

impl Fields {
    pub fn split(text: &str) -> Parsed<Fields> {
        let mut lexer = Lexer { rest: text.as_bytes(), fields: Fields::default() };
        while let Some(first) = lexer.peek() {
            if is_space(first) || (first.is_ascii_punctuation() && !b".+-".contains(&first)) {
                lexer.rest = &lexer.rest[1..];
                continue;
            }
            let shape = match first {
                b'0'..=b'9' => lexer.after_digit(),
                b'.' => lexer.take_one().take(|c| c.is_ascii_digit()).is(Shape::Number),
                b'+' | b'-' => lexer.after_sign()?,
                _ if first.is_ascii_alphabetic() => lexer.after_letter(),
                _ => return Err(Fault::Syntax),
            };
            let Fields { bytes, ends } = &mut lexer.fields;
            ends.push((shape, bytes.len()));
            if ends.len() > FIELDS_MAX || bytes.len() + ends.len() > FIELD_BYTES_MAX {
                return Err(Fault::Syntax);
            }
        }
        Ok(lexer.fields)
    }

    pub fn list(&self) -> SmallVec<[(Shape, &[u8]); 8]> {
        let mut start = 0;
        self.ends.iter().map(|&(shape, end)| (shape, &self.bytes[std::mem::replace(&mut start, end)..end])).collect()
    }
}

struct Lexer<'a> {
    rest: &'a [u8],
    fields: Fields,
}

impl Lexer<'_> {
    fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    fn take_one(&mut self) -> &mut Self {
        self.fields.bytes.push(self.rest[0].to_ascii_lowercase());
        self.rest = &self.rest[1..];
        self
    }

    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> &mut Self {
        while self.peek().is_some_and(&wanted) {
            self.take_one();
        }
        self
    }

    fn is(&self, shape: Shape) -> Shape {
        shape
    }

    fn after_digit(&mut self) -> Shape {
        match self.take(|c| c.is_ascii_digit()).peek() {
            Some(b':') => self.take(|c| c.is_ascii_digit() || c == b':' || c == b'.').is(Shape::Clock),
            Some(joint @ (b'-' | b'/' | b'.')) => {
                if !self.take_one().peek().is_some_and(|c| c.is_ascii_digit()) {
                    self.take(|c| c.is_ascii_alphanumeric() || c == joint).is(Shape::Joined)
                } else if self.take(|c| c.is_ascii_digit()).peek() == Some(joint) || joint != b'.' {
                    self.take(|c| c.is_ascii_digit() || c == joint).is(Shape::Joined)
                } else {
                    Shape::Number
                }
            }
            _ => Shape::Number,
        }
    }

    fn after_letter(&mut self) -> Shape {
        let start = self.fields.bytes.len();
        let joined = match self.take(|c| c.is_ascii_alphabetic()).peek() {
            Some(b'-' | b'/' | b'.') => true,
            // `utc+3` and `est5edt` are one field; `j2451545` and `t1030` are two.
            Some(b'+' | b'0'..=b'9') => Word::find(&self.fields.bytes[start..]).is_none(),
            _ => false,
        };
        if joined {
            self.take(|c| c.is_ascii_alphanumeric() || b"+-/_.:".contains(&c)).is(Shape::Joined)
        } else {
            Shape::Word
        }
    }

    fn after_sign(&mut self) -> Parsed<Shape> {
        self.take_one();
        self.rest = &self.rest[self.rest.iter().take_while(|&&c| is_space(c)).count()..];
        match self.peek() {
            Some(b'0'..=b'9') => Ok(self.take(|c| c.is_ascii_digit() || b":.-".contains(&c)).is(Shape::Signed)),
            Some(c) if c.is_ascii_alphabetic() => Ok(self.take(|c| c.is_ascii_alphabetic()).is(Shape::Word)),
            _ => Err(Fault::Syntax),
        }
    }
}

fn is_space(c: u8) -> bool {
    matches!(c, b' ' | b'\t'..=b'\r')
}

/// A field is ASCII.
pub(super) fn as_str(field: &[u8]) -> &str {
    std::str::from_utf8(field).unwrap_or_default()
}

/// The signed integer at the start of `text`, and what follows it. No digits read as 0.
pub(super) fn leading_i64(text: &[u8]) -> Parsed<(i64, &[u8])> {
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    match text[sign..].iter().take_while(|c| c.is_ascii_digit()).count() {
        0 => Ok((0, text)),
        digits => Ok((as_str(&text[..sign + digits]).parse().map_err(|_| Fault::Overflow)?, &text[sign + digits..])),
    }
}

pub(super) fn leading_i32(text: &[u8]) -> Parsed<(i64, &[u8])> {
    leading_i64(text).and_then(|read| i32::try_from(read.0).map(|_| read).map_err(|_| Fault::Overflow))
}

/// Reads a point and the digits after it, if any.
pub(super) fn fraction(text: &[u8]) -> Parsed<f64> {
    match text {
        b"." => Ok(0.0),
        [b'.', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => as_str(text).parse().map_err(|_| Fault::Syntax),
        _ => Err(Fault::Syntax),
    }
}

pub(super) fn fraction_micros(text: &[u8]) -> Parsed<i64> {
    Ok((fraction(text)? * MICROS_PER_SECOND as f64).round_ties_even() as i64)
}

/// Reads `h:m`, `h:m:s[.f]` or `m:s.f`, with any number of hours.
pub(super) fn clock(text: &[u8], two_parts_are_minutes: bool) -> Parsed<Clock> {
    let (first, rest) = leading_i64(text)?;
    let (second, rest) = leading_i32(rest.strip_prefix(b":").ok_or(Fault::Syntax)?)?;
    let clock = match rest {
        [] if two_parts_are_minutes => Clock { hour: 0, minute: first, second, micros: 0 },
        [] => Clock { hour: first, minute: second, second: 0, micros: 0 },
        [b':', rest @ ..] => {
            let (third, rest) = leading_i32(rest)?;
            let micros = if rest.is_empty() { 0 } else { fraction_micros(rest)? };
            Clock { hour: first, minute: second, second: third, micros }
        }
        _ => Clock { hour: 0, minute: first, second, micros: fraction_micros(rest)? },
    };
    let fits = clock.hour >= 0 && (0..60).contains(&clock.minute) && (0..=60).contains(&clock.second);
    if fits { Ok(clock) } else { Err(Fault::Overflow) }
}

/// Reads `+h`, `+hhmm`, `+h:m` or `+h:m:s` as seconds east.
pub(super) fn offset(text: &[u8]) -> Parsed<i32> {
    let [sign @ (b'+' | b'-'), digits @ ..] = text else { return Err(Fault::Syntax) };
    let number = |text| leading_i32(text).map_err(|_| Fault::Offset);
    let (mut hours, mut rest) = number(digits)?;
    let (mut minutes, mut seconds) = (0, 0);
    if let [b':', after @ ..] = rest {
        (minutes, rest) = number(after)?;
        if let [b':', after @ ..] = rest {
            (seconds, rest) = number(after)?;
        }
    } else if rest.is_empty() && digits.len() > 2 {
        (hours, minutes) = (hours / 100, hours % 100);
    }
    if !(0..=OFFSET_HOURS_MAX).contains(&hours) || !(0..60).contains(&minutes) || !(0..60).contains(&seconds) {
        return Err(Fault::Offset);
    }
    let size = ((hours * 60 + minutes) * 60 + seconds) as i32;
    if rest.is_empty() { Ok(if *sign == b'-' { -size } else { size }) } else { Err(Fault::Syntax) }
}
