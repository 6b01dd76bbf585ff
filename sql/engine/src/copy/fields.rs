//! Cuts a line of text or CSV into its fields.

use pgsub_types::{Result, bail, text};

use super::options::{Options, Style};

pub(super) struct Field<'a> {
    /// As it stands in the line, which is what the null and default markers are compared with.
    pub raw: &'a str,
    /// It has quotes or escapes to be undone.
    pub is_marked: bool,
}

pub(super) struct Fields<'a> {
    rest: Option<&'a str>,
    options: &'a Options<'a>,
}

impl<'a> Fields<'a> {
    pub fn new(line: &'a str, options: &'a Options<'a>) -> Self {
        Fields { rest: Some(line), options }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Field<'a>>> {
        let Some(rest) = self.rest else { return Ok(None) };
        let Options { style, delimiter, quote, escape, .. } = *self.options;
        let mark = if style == Style::Csv { quote } else { b'\\' };
        let bytes = rest.as_bytes();
        let (mut end, mut is_marked) = (0, false);
        loop {
            end +=
                bytes[end..].iter().position(|byte| *byte == delimiter || *byte == mark).unwrap_or(bytes.len() - end);
            if bytes.get(end) != Some(&mark) {
                break;
            }
            is_marked = true;
            end = if style == Style::Csv {
                quoted_run(bytes, end + 1, quote, escape, &mut |_| ())?
            } else {
                bytes.len().min(end + 2)
            };
        }
        self.rest = rest.get(end + 1..);
        Ok(Some(Field { raw: &rest[..end], is_marked }))
    }
}

/// Passes on the bytes from `at` to the closing quote, and gives the position after it.
fn quoted_run(bytes: &[u8], mut at: usize, quote: u8, escape: u8, push: &mut impl FnMut(u8)) -> Result<usize> {
    loop {
        match bytes[at..] {
            [] => bail!(BAD_COPY_FILE_FORMAT, "unterminated CSV quoted field"),
            [first, second, ..] if first == escape && (second == quote || second == escape) => {
                push(second);
                at += 2;
            }
            [first, ..] if first == quote => return Ok(at + 1),
            [first, ..] => {
                push(first);
                at += 1;
            }
        }
    }
}

impl<'a> Field<'a> {
    #[inline]
    pub fn text(&self, options: &Options, scratch: &'a mut Vec<u8>) -> Result<&'a str> {
        if !self.is_marked {
            return Ok(self.raw);
        }
        scratch.clear();
        let (bytes, mut at) = (self.raw.as_bytes(), 0);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            match options.style {
                Style::Csv if byte == options.quote => {
                    at = quoted_run(bytes, at, options.quote, options.escape, &mut |byte| scratch.push(byte))?
                }
                Style::Text if byte == b'\\' => at += unescape(&bytes[at..], scratch),
                _ => scratch.push(byte),
            }
        }
        text::validate(scratch)
    }
}

/// Reads what follows a backslash, and says how long it is.
fn unescape(rest: &[u8], out: &mut Vec<u8>) -> usize {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let values = digits.iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
        values.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1))
    };
    let (value, length) = match *rest {
        [] => return 0,
        [b'0'..=b'7', ..] => number(rest, 8, 3),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            let (value, length) = number(&rest[1..], 16, 2);
            (value, length + 1)
        }
        [letter, ..] => {
            (b"btnvfr".iter().position(|known| *known == letter).map_or(letter.into(), |index| index as u32 + 8), 1)
        }
    };
    out.push(value as u8);
    length
}
