//! One column of a block: a tag and a word for each row, and a table of byte strings that words may index.

use std::ops::Range;

use foldhash::HashMap;
use pgsub_types::row::push_varint;
use pgsub_types::{Datum, Result};

use super::annex::{AnnexWriter, LARGE_BYTES_MIN, Locator};
use super::ints::{Ints, Parser, Rows, Strings, StringsWriter};
use super::zones;
use crate::ColumnId;
use crate::cells::{self, ABSENT, BOOL, BYTES, Cells, DECIMAL, INT, LARGE, MIXED, NULL, Tag, span_word, word_span};
use crate::codec::read_number;

pub(crate) enum Cell<'a> {
    Absent,
    Datum(Datum<'a>),
    Large(Locator),
}

pub(super) struct BlockColumn {
    /// What `cells::summarize` says of the tags.
    kind: Tag,
    tags: Ints,
    words: Ints,
    strings: Option<Strings>,
}

fn has_strings(kind: Tag) -> bool {
    matches!(kind, BYTES | MIXED)
}

impl BlockColumn {
    pub fn parse(parser: &mut Parser<'_>, rows: usize) -> Result<BlockColumn> {
        let kind = read_number(&mut parser.reader)?;
        let (tags, words) = (Ints::parse(parser, rows)?, Ints::parse(parser, rows)?);
        let strings = has_strings(kind).then(|| Strings::parse(parser)).transpose()?;
        Ok(BlockColumn { kind, tags, words, strings })
    }

    #[inline]
    pub fn cell<'a>(&self, bytes: &'a [u8], row: usize) -> Cell<'a> {
        let (tag, word) = (self.tags.get(bytes, row) as Tag, self.words.get(bytes, row));
        match (tag, &self.strings) {
            (ABSENT, _) => Cell::Absent,
            (BYTES, Some(strings)) => Cell::Datum(Datum::Bytes(strings.get(bytes, word as usize))),
            (LARGE, Some(strings)) => Cell::Large(Locator::from_bytes(strings.get(bytes, word as usize))),
            _ => Cell::Datum(cells::scalar(tag, word)),
        }
    }

    /// `read_large` appends a large value to the buffer that it is given.
    pub fn append(
        &self,
        bytes: &[u8],
        rows: &Rows,
        out: &mut Cells,
        read_large: &mut dyn FnMut(Locator, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = out.len();
        match self.tags.constant() {
            Some(tag) => out.tags.resize(start + rows.len(), tag as Tag),
            None => {
                self.tags.extend(bytes, rows, &mut out.words);
                out.tags.extend(out.words.drain(start..).map(|tag| tag as Tag));
            }
        }
        self.words.extend(bytes, rows, &mut out.words);
        let Some(strings) = &self.strings else { return Ok(()) };

        if self.kind == BYTES && rows.len() * 4 >= strings.count {
            // One copy of the whole table is cheaper than a copy for each row.
            let mut boundaries = Vec::new();
            strings.boundaries.extend(bytes, &Rows::Range(0..strings.count + 1), &mut boundaries);
            let base = out.data.len();
            out.data.extend_from_slice(&bytes[strings.data.clone()]);
            for word in &mut out.words[start..] {
                let (from, to) = (boundaries[*word as usize] as usize, boundaries[*word as usize + 1] as usize);
                *word = span_word(base + from, to - from);
            }
            return Ok(());
        }
        for row in start..out.len() {
            let index = out.words[row] as usize;
            if out.tags[row] == BYTES {
                out.words[row] = out.store(strings.get(bytes, index));
            } else if out.tags[row] == LARGE {
                let from = out.data.len();
                read_large(Locator::from_bytes(strings.get(bytes, index)), &mut out.data)?;
                (out.tags[row], out.words[row]) = (BYTES, span_word(from, out.data.len() - from));
            }
        }
        Ok(())
    }
}

/// Writes the column to `out`, its large values to `annex`, and its least and greatest value to `zones`.
pub(super) fn write(
    id: ColumnId,
    cells: &Cells,
    rows: Range<usize>,
    out: &mut Vec<u8>,
    annex: &mut AnnexWriter,
    zones: &mut Vec<u8>,
) {
    let (mut tags, mut words) = (cells.tags[rows.clone()].to_vec(), cells.words[rows].to_vec());
    let (mut kind, is_full) = cells::summarize(&tags);
    if has_strings(kind) {
        for (tag, &word) in tags.iter_mut().zip(&words) {
            if *tag == BYTES && word_span(word).len >= LARGE_BYTES_MIN {
                (*tag, kind) = (LARGE, MIXED);
            }
        }
    }
    let strings = match kind {
        BYTES => {
            Some(dictionary(&tags, &mut words, &cells.data).unwrap_or_else(|| plain(&tags, &mut words, &cells.data)))
        }
        MIXED => Some(mixed(&tags, &mut words, &cells.data, annex)),
        _ => None,
    };
    if !is_full && kind != BYTES {
        fill_gaps(&tags, &mut words);
    }
    if (kind == BOOL || kind == INT || kind >= DECIMAL) && (is_full || !tags.contains(&ABSENT)) {
        zones::write(id, kind, &words, zones);
    }

    push_varint(out, id.into());
    push_varint(out, kind.into());
    if is_full && kind != MIXED {
        Ints::write_constant(kind.into(), out);
    } else {
        Ints::write(&tags.iter().map(|&tag| tag.into()).collect::<Vec<_>>(), out);
    }
    Ints::write(&words, out);
    if let Some(strings) = strings {
        strings.write(out);
    }
}

/// Gives rows without a value a neighbour's word, so that they do not widen the array.
fn fill_gaps(tags: &[Tag], words: &mut [i64]) {
    let mut neighbour = tags.iter().position(|&tag| tag > NULL).map_or(0, |row| words[row]);
    for (&tag, word) in tags.iter().zip(words) {
        if tag > NULL {
            neighbour = *word;
        }
        *word = neighbour;
    }
}

/// One string for each row, empty where there is none, so that the words count up and take no space.
fn plain(tags: &[Tag], words: &mut [i64], data: &[u8]) -> StringsWriter {
    let mut strings = StringsWriter::new();
    for (&tag, word) in tags.iter().zip(words) {
        *word = strings.push(if tag == BYTES { word_span(*word).of(data) } else { &[] });
    }
    strings
}

/// Each distinct string once, unless that saves nothing.
fn dictionary(tags: &[Tag], words: &mut [i64], data: &[u8]) -> Option<StringsWriter> {
    const TRIAL_VALUES: usize = 128;
    let mut strings = StringsWriter::new();
    let mut known = HashMap::<&[u8], i64>::default();
    let mut codes = Vec::with_capacity(words.len());
    let (mut values, mut total_bytes) = (0, 0);
    for (&tag, &word) in tags.iter().zip(&*words) {
        if tag != BYTES {
            codes.push(0);
            continue;
        }
        let string = word_span(word).of(data);
        codes.push(*known.entry(string).or_insert_with(|| strings.push(string)));
        (values, total_bytes) = (values + 1, total_bytes + string.len());
        if values == TRIAL_VALUES && known.len() > TRIAL_VALUES * 15 / 16 {
            return None;
        }
    }
    let code_bits = known.len().next_power_of_two().ilog2() as usize;
    ((total_bytes - strings.data.len()) * 8 > words.len() * code_bits).then(|| {
        words.copy_from_slice(&codes);
        strings
    })
}

fn mixed(tags: &[Tag], words: &mut [i64], data: &[u8], annex: &mut AnnexWriter) -> StringsWriter {
    let mut strings = StringsWriter::new();
    for (&tag, word) in tags.iter().zip(words) {
        match tag {
            BYTES => *word = strings.push(word_span(*word).of(data)),
            LARGE => *word = strings.push(&annex.push(word_span(*word).of(data)).to_bytes()),
            _ => {}
        }
    }
    strings
}
