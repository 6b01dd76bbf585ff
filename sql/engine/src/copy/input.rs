//! The bytes of a COPY FROM, which arrive in pieces of any size, cut into lines or counted runs.

use memchr::{memchr3, memrchr2};
use pgsub_types::{Encoding, Error, Result, bail, error, memory_cap};

use super::options::{Options, Style};

const LINE_BYTES_MAX: usize = (1 << 30) - 1;

/// Replaces the buffer with the next piece, or gives `false` at the end.
pub(super) type Source<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> Result<bool>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineEnd {
    Newline,
    Return,
    Both,
}

pub(super) struct Input<'a> {
    source: Source<'a>,
    encoding: Encoding,
    piece: Vec<u8>,
    /// Bytes in another encoding that are not yet a whole line, and so may end within a character.
    undecoded: Vec<u8>,
    buffer: Vec<u8>,
    /// Where the unread bytes of `buffer` start.
    start: usize,
    is_exhausted: bool,
    /// The first line settles how all of them end.
    line_end: Option<LineEnd>,
}

impl<'a> Input<'a> {
    pub fn new(source: Source<'a>, encoding: Encoding) -> Self {
        let (piece, undecoded, buffer) = Default::default();
        Input { source, encoding, piece, undecoded, buffer, start: 0, is_exhausted: false, line_end: None }
    }

    /// Reads until there are `length` unread bytes, and says whether there are.
    pub fn has(&mut self, length: usize) -> Result<bool> {
        while self.buffer.len() - self.start < length && !self.is_exhausted {
            self.refill()?;
        }
        Ok(self.buffer.len() - self.start >= length)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.buffer.len() + self.undecoded.len() > LINE_BYTES_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row of COPY data exceeds {LINE_BYTES_MAX} bytes");
        }
        memory_cap::check("A row of COPY data", self.buffer.len() + self.undecoded.len())?;
        self.is_exhausted = !(self.source)(&mut self.piece)?;
        if self.is_exhausted {
            self.piece.clear();
        }
        if self.encoding.is_utf8() {
            self.buffer.extend_from_slice(&self.piece);
            return Ok(());
        }
        let whole = memrchr2(b'\n', b'\r', &self.piece).map(|last| last + 1).or(self.is_exhausted.then_some(0));
        let (lines, rest) = self.piece.split_at(whole.unwrap_or(0));
        if whole.is_some() {
            self.undecoded.extend_from_slice(lines);
            self.buffer.extend_from_slice(self.encoding.decode(&self.undecoded)?.as_bytes());
            self.undecoded.clear();
        }
        self.undecoded.extend_from_slice(rest);
        Ok(())
    }

    pub fn take(&mut self, length: usize) -> Result<&[u8]> {
        if !self.has(length)? {
            bail!(BAD_COPY_FILE_FORMAT, "unexpected EOF in COPY data");
        }
        self.start += length;
        Ok(&self.buffer[self.start - length..self.start])
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("`take` gives N bytes"))
    }

    /// Whatever follows an end marker is ignored.
    pub fn skip_rest(&mut self) -> Result<()> {
        while !self.is_exhausted {
            self.is_exhausted = !(self.source)(&mut self.piece)?;
        }
        Ok(())
    }

    fn byte_at(&mut self, offset: usize) -> Result<Option<u8>> {
        Ok(self.has(offset + 1)?.then(|| self.buffer[self.start + offset]))
    }

    /// The next row's text, without its line end. The line ends within its quotes are added to `line_number`.
    pub fn line(&mut self, options: &Options, line_number: &mut u64) -> Result<Option<&[u8]>> {
        let is_csv = options.style == Style::Csv;
        let (mut length, mut is_quoted) = (0, false);
        let line_end = if self.line_end == Some(LineEnd::Newline) { b'\n' } else { b'\r' };
        let end_length = loop {
            if !self.has(length + 1)? {
                length = self.buffer.len() - self.start;
                if length == 0 {
                    return Ok(None);
                }
                break 0;
            }
            let rest = &self.buffer[self.start + length..];
            let found = match (is_csv, is_quoted) {
                (true, true) => memchr::memchr2(options.quote, options.escape, rest),
                (true, false) => memchr3(b'\n', b'\r', options.quote, rest),
                (false, _) => memchr3(b'\n', b'\r', b'\\', rest),
            };
            if is_quoted {
                *line_number +=
                    rest[..found.unwrap_or(rest.len())].iter().filter(|byte| **byte == line_end).count() as u64;
            }
            let Some(found) = found else {
                length += rest.len();
                continue;
            };
            let byte = rest[found];
            length += found;
            if is_csv && byte == options.quote {
                is_quoted = !is_quoted;
                length += 1;
            } else if is_quoted {
                let escapes =
                    self.byte_at(length + 1)?.is_some_and(|next| next == options.quote || next == options.escape);
                length += 1 + usize::from(escapes);
            } else if byte != b'\\' {
                break self.end_line(length, byte, is_csv)?;
            } else if self.byte_at(length + 1)? != Some(b'.') {
                length += 2;
            } else if length == 0 && matches!(self.byte_at(2)?, None | Some(b'\n' | b'\r')) {
                return Ok(None);
            } else {
                bail!(BAD_COPY_FILE_FORMAT, "end-of-copy marker is not alone on its line");
            }
        };
        let start = self.start;
        self.start += length + end_length;
        Ok(Some(&self.buffer[start..start + length]))
    }

    /// How many bytes the line end at `offset` has.
    fn end_line(&mut self, offset: usize, byte: u8, is_csv: bool) -> Result<usize> {
        let found = match byte {
            b'\n' => LineEnd::Newline,
            _ if self.line_end != Some(LineEnd::Return) && self.byte_at(offset + 1)? == Some(b'\n') => LineEnd::Both,
            _ => LineEnd::Return,
        };
        if *self.line_end.get_or_insert(found) != found {
            return Err(stray_line_end(byte, is_csv));
        }
        Ok(if found == LineEnd::Both { 2 } else { 1 })
    }
}

fn stray_line_end(byte: u8, is_csv: bool) -> Error {
    let (name, escape) = if byte == b'\n' { ("newline", "\\n") } else { ("carriage return", "\\r") };
    let (how, remedy) =
        if is_csv { ("unquoted", "quoted CSV field".into()) } else { ("literal", format!("\"{escape}\"")) };
    error!(BAD_COPY_FILE_FORMAT, "{how} {name} found in data").with_hint(format!("Use {remedy} to represent {name}."))
}

#[cfg(test)]
mod tests {
    use pgsub_planner::parse::utility::{CopyOption, CopyOptionValue};

    use super::*;

    fn lines(format: &str, encoding: &str, data: &[u8], piece_bytes: usize) -> Vec<String> {
        let given = [CopyOption { name: "format".into(), value: CopyOptionValue::Text(format.into()), position: 0 }];
        let options = Options::read(&given, true, Encoding::named(encoding).unwrap()).unwrap();
        let mut pieces = data.chunks(piece_bytes);
        let mut source = |out: &mut Vec<u8>| Ok(pieces.next().map(|piece| *out = piece.to_vec()).is_some());
        let mut input = Input::new(&mut source, options.encoding);
        std::iter::from_fn(|| {
            input.line(&options, &mut 0).unwrap().map(|line| String::from_utf8(line.to_vec()).unwrap())
        })
        .collect()
    }

    #[test]
    fn lines_do_not_depend_on_where_pieces_end() {
        for size in 1..20 {
            assert_eq!(lines("text", "utf8", b"a\\\nb\\\\\n\nc\n\\.\nd\n", size), ["a\\\nb\\\\", "", "c"]);
            assert_eq!(lines("csv", "utf8", b"a,\"b\r\n\"\"c\"\r\n\\.\r\nd", size), ["a,\"b\r\n\"\"c\"", "\\.", "d"]);
            assert_eq!(lines("text", "sjis", b"\x83\x5c\n\x83\x5c", size), ["ソ", "ソ"]);
        }
    }
}
