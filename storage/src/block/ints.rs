//! Arrays of integers, of which any one can be read without the others. Everything in a block but raw bytes is one.
//!
//! A *line* gives value `i` as `base + slope * i + packed[i]`, wrapping, so constants and counters take no bits. A
//! *sparse* array is one common value and two lines: the positions of the exceptions, and their values.

use std::ops::Range;

use pgsub_types::row::{self, Reader};
use pgsub_types::{Datum, Result};

use crate::codec::{damaged, push_count, read_number};
use crate::key::partition_point;

const LINE: u8 = 0;
const SPARSE: u8 = 1;

/// Values are read by eight-byte loads, so this many bytes must follow the last array of a buffer.
pub(super) const PADDING: usize = 8;

/// Some rows of a page.
#[derive(Clone, Debug)]
pub(crate) enum Rows {
    Range(Range<usize>),
    List(Vec<u32>),
}

impl Rows {
    pub fn extend(&mut self, more: &Rows) {
        match (&mut *self, more) {
            (Rows::Range(rows), Rows::Range(more)) if rows.end == more.start => rows.end = more.end,
            (Rows::List(rows), _) => rows.extend(more.iter().map(|row| row as u32)),
            _ => *self = Rows::List(self.iter().chain(more.iter()).map(|row| row as u32).collect()),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Rows::Range(range) => range.len(),
            Rows::List(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> usize {
        match self {
            Rows::Range(range) => range.start + index,
            Rows::List(list) => list[index] as usize,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// A reader that can tell where in the current part of its buffer it stands.
pub(super) struct Parser<'a> {
    pub reader: Reader<'a>,
    part: &'a [u8],
}

impl<'a> Parser<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Parser { reader: Reader::new(bytes), part: bytes }
    }

    /// All that follows the start of the current part.
    pub fn part(&self) -> &'a [u8] {
        self.part
    }

    fn position(&self) -> usize {
        self.part.len() - self.reader.rest().len()
    }

    /// Counts positions from here on, and gives the part that has ended.
    pub fn begin_part(&mut self) -> &'a [u8] {
        let (ended, rest) = self.part.split_at(self.position());
        self.part = rest;
        ended
    }

    pub fn skip(&mut self, length: usize) -> Result<Range<usize>> {
        let start = self.position();
        Reader::take(&mut self.reader, length)?;
        Ok(start..start + length)
    }

    pub fn count(&mut self) -> Result<usize> {
        read_number::<u32>(&mut self.reader).map(|count| count as usize)
    }

    fn signed(&mut self) -> Result<i64> {
        match self.reader.datum()? {
            Datum::Int(value) => Ok(value),
            _ => Err(damaged("a packed array")),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    base: i64,
    slope: i64,
    /// At most 56, or 64: a value never straddles more than eight bytes.
    width: u8,
    offset: usize,
}

impl Line {
    fn fit(values: &[i64]) -> Line {
        let with_slope = |slope: i64| {
            let (mut least, mut most, mut trend) = (i64::MAX, i64::MIN, 0i64);
            for value in values {
                let residue = value.wrapping_sub(trend);
                (least, most, trend) = (least.min(residue), most.max(residue), trend.wrapping_add(slope));
            }
            let width = (i64::BITS - most.wrapping_sub(least).leading_zeros()) as u8;
            Line { base: least, slope, width: if width > 56 { 64 } else { width }, offset: 0 }
        };
        let [first, .., last] = *values else {
            return Line { base: values.first().copied().unwrap_or(0), ..Line::default() };
        };
        let flat = with_slope(0);
        let rise = last.wrapping_sub(first);
        let slope = rise / (values.len() as i64 - 1);
        // Only an array whose ends lie far apart can gain from a slope.
        if slope == 0 || rise.unsigned_abs().leading_zeros() + u32::from(flat.width) > 65 {
            return flat;
        }
        let sloped = with_slope(slope);
        if sloped.width < flat.width { sloped } else { flat }
    }

    fn write(self, values: &[i64], out: &mut Vec<u8>) {
        out.push(self.width);
        row::push(out, Datum::Int(self.base));
        row::push(out, Datum::Int(self.slope));
        if self.width == 0 {
            return;
        }
        let width = u32::from(self.width);
        let (mut pending, mut bits, mut trend) = (0u64, 0, self.base);
        for value in values {
            let residue = value.wrapping_sub(trend) as u64;
            trend = trend.wrapping_add(self.slope);
            pending |= residue << bits;
            bits += width;
            if bits >= 64 {
                out.extend_from_slice(&pending.to_le_bytes());
                bits -= 64;
                pending = residue.unbounded_shr(width - bits);
            }
        }
        out.extend_from_slice(&pending.to_le_bytes()[..bits.div_ceil(8) as usize]);
    }

    fn parse(parser: &mut Parser<'_>, len: usize) -> Result<Line> {
        let (width, base, slope) = (parser.reader.byte()?, parser.signed()?, parser.signed()?);
        if width > 64 {
            return Err(damaged("a packed array"));
        }
        Ok(Line { base, slope, width, offset: parser.skip((len * usize::from(width)).div_ceil(8))?.start })
    }

    #[inline]
    fn mask(&self) -> u64 {
        u64::MAX.unbounded_shr(64 - u32::from(self.width))
    }

    #[inline]
    fn trend(&self, index: usize) -> i64 {
        self.base.wrapping_add(self.slope.wrapping_mul(index as i64))
    }

    #[inline]
    fn get(&self, bytes: &[u8], index: usize) -> i64 {
        if self.width == 0 {
            return self.trend(index);
        }
        let packed = load(bytes, self.offset * 8 + index * usize::from(self.width)) & self.mask();
        self.trend(index).wrapping_add(packed as i64)
    }

    fn extend(self, bytes: &[u8], rows: &Rows, out: &mut Vec<i64>) {
        let (mask, width, packed) = (self.mask(), usize::from(self.width), &bytes[self.offset..]);
        let level = |row: usize| self.base.wrapping_add((load(packed, row * width) & mask) as i64);
        match rows {
            Rows::Range(range) if width == 0 => out.extend(range.clone().map(|row| self.trend(row))),
            Rows::Range(range) if self.slope == 0 => out.extend(range.clone().map(level)),
            Rows::Range(range) => out.extend(range.clone().map(|row| self.get(bytes, row))),
            Rows::List(list) if self.slope == 0 => out.extend(list.iter().map(|&row| level(row as usize))),
            Rows::List(list) => out.extend(list.iter().map(|&row| self.get(bytes, row as usize))),
        }
    }
}

#[inline]
fn load(bytes: &[u8], bit: usize) -> u64 {
    let start = bit / 8;
    u64::from_le_bytes(bytes[start..start + 8].try_into().expect("eight bytes")) >> (bit % 8)
}

#[derive(Clone)]
pub(super) enum Ints {
    Line(Line),
    Sparse(Box<Sparse>),
}

#[derive(Clone)]
pub(super) struct Sparse {
    common: i64,
    exceptions: usize,
    positions: Line,
    values: Line,
}

impl Sparse {
    fn first_exception_from(&self, bytes: &[u8], row: usize) -> usize {
        partition_point(self.exceptions, |index| self.positions.get(bytes, index) < row as i64)
    }

    fn get(&self, bytes: &[u8], row: usize) -> i64 {
        let index = self.first_exception_from(bytes, row);
        let is_exception = index < self.exceptions && self.positions.get(bytes, index) == row as i64;
        if is_exception { self.values.get(bytes, index) } else { self.common }
    }

    fn extend(&self, bytes: &[u8], rows: &Rows, out: &mut Vec<i64>) {
        match rows {
            Rows::Range(range) => {
                let start = out.len();
                out.resize(start + range.len(), self.common);
                for index in self.first_exception_from(bytes, range.start)..self.first_exception_from(bytes, range.end)
                {
                    out[start + self.positions.get(bytes, index) as usize - range.start] =
                        self.values.get(bytes, index);
                }
            }
            Rows::List(list) if list.len() < 32 => out.extend(list.iter().map(|&row| self.get(bytes, row as usize))),
            Rows::List(list) => {
                let (least, most) =
                    list.iter().fold((u32::MAX, 0), |(least, most), &row| (least.min(row), most.max(row)));
                let mut all = Vec::new();
                self.extend(bytes, &Rows::Range(least as usize..most as usize + 1), &mut all);
                out.extend(list.iter().map(|&row| all[(row - least) as usize]));
            }
        }
    }
}

impl Ints {
    pub fn write_constant(value: i64, out: &mut Vec<u8>) {
        Self::write(&[value], out);
    }

    pub fn write(values: &[i64], out: &mut Vec<u8>) {
        let line = Line::fit(values);
        if !write_sparse(values, usize::from(line.width), out) {
            out.push(LINE);
            line.write(values, out);
        }
    }

    pub fn parse(parser: &mut Parser<'_>, len: usize) -> Result<Ints> {
        match parser.reader.byte()? {
            LINE => Ok(Ints::Line(Line::parse(parser, len)?)),
            SPARSE => {
                let (common, exceptions) = (parser.signed()?, parser.count()?);
                let (positions, values) = (Line::parse(parser, exceptions)?, Line::parse(parser, exceptions)?);
                Ok(Ints::Sparse(Box::new(Sparse { common, exceptions, positions, values })))
            }
            _ => Err(damaged("a packed array")),
        }
    }

    #[inline]
    pub fn constant(&self) -> Option<i64> {
        match self {
            Ints::Line(Line { base, slope: 0, width: 0, .. }) => Some(*base),
            _ => None,
        }
    }

    /// The step of an array that counts up from zero.
    pub fn stride(&self) -> Option<usize> {
        match self {
            Ints::Line(Line { base: 0, slope, width: 0, .. }) => usize::try_from(*slope).ok(),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, bytes: &[u8], index: usize) -> i64 {
        match self {
            Ints::Line(line) => line.get(bytes, index),
            Ints::Sparse(sparse) => sparse.get(bytes, index),
        }
    }

    pub fn extend(&self, bytes: &[u8], rows: &Rows, out: &mut Vec<i64>) {
        match self {
            Ints::Line(line) => line.extend(bytes, rows, out),
            Ints::Sparse(sparse) => sparse.extend(bytes, rows, out),
        }
    }
}

/// Writes the sparse form if it takes under half the bits of a line of `width`.
fn write_sparse(values: &[i64], width: usize, out: &mut Vec<u8>) -> bool {
    const SAMPLES: usize = 15;
    const POSITION_BITS: usize = 12;
    if width == 0 || values.len() < 4 * SAMPLES {
        return false;
    }
    let mut samples: [i64; SAMPLES] = std::array::from_fn(|index| values[index * values.len() / SAMPLES]);
    samples.sort_unstable();
    let common = samples[SAMPLES / 2];
    if samples.iter().filter(|&&sample| sample == common).count() <= SAMPLES / 2 {
        return false;
    }
    let exceptions = values.iter().filter(|&&value| value != common).count();
    if 2 * exceptions * (width + POSITION_BITS) >= values.len() * width {
        return false;
    }
    let (positions, values): (Vec<i64>, Vec<i64>) =
        (0..).zip(values.iter().copied()).filter(|&(_, value)| value != common).unzip();
    out.push(SPARSE);
    row::push(out, Datum::Int(common));
    push_count(out, exceptions);
    Line::fit(&positions).write(&positions, out);
    Line::fit(&values).write(&values, out);
    true
}

/// Byte strings laid end to end, with an array of their boundaries.
#[derive(Clone)]
pub(super) struct Strings {
    pub count: usize,
    pub boundaries: Ints,
    pub data: Range<usize>,
}

impl Strings {
    pub fn parse(parser: &mut Parser<'_>) -> Result<Strings> {
        let count = parser.count()?;
        let boundaries = Ints::parse(parser, count + 1)?;
        let length = parser.count()?;
        Ok(Strings { count, boundaries, data: parser.skip(length)? })
    }

    #[inline]
    pub fn get<'a>(&self, bytes: &'a [u8], index: usize) -> &'a [u8] {
        let boundary = |index| self.data.start + self.boundaries.get(bytes, index) as usize;
        &bytes[boundary(index)..boundary(index + 1)]
    }
}

pub(super) struct StringsWriter {
    boundaries: Vec<i64>,
    pub data: Vec<u8>,
}

impl StringsWriter {
    pub fn new() -> Self {
        StringsWriter { boundaries: vec![0], data: Vec::new() }
    }

    /// Adds `tail` to what was put in `data` since the last string, and returns the new string's index.
    #[inline]
    pub fn push(&mut self, tail: &[u8]) -> i64 {
        if !tail.is_empty() {
            self.data.extend_from_slice(tail);
        }
        self.boundaries.push(self.data.len() as i64);
        self.boundaries.len() as i64 - 2
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        push_count(out, self.boundaries.len() - 1);
        Ints::write(&self.boundaries, out);
        crate::codec::push_bytes(out, &self.data);
    }
}
