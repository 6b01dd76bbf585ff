//! A block's keys. Byte positions at which all of them agree are kept once, in a template; each key keeps only the
//! rest, its *residue*. Residues sort as their keys do, so a search reduces its key likewise and compares those.

use std::cmp::Ordering;
use std::ops::Range;

use pgsub_types::Result;
use smallvec::SmallVec;

use super::ints::{PADDING, Parser, Strings, StringsWriter};
use crate::cells::Cells;
use crate::codec::{damaged, push_bytes};
use crate::key::{head, partition_point};

/// Positions in the template are stored as single bytes.
const TEMPLATE_BYTES_MAX: usize = 255;

pub(super) struct Keys {
    template: Range<usize>,
    /// The positions in the template that the first bytes of a residue fill. The rest of it follows the template.
    varying: Range<usize>,
    residues: Strings,
    /// The length of every residue, if they are alike and fit in a word.
    short_width: Option<usize>,
    /// The first and last of such residues.
    ends: [u64; 2],
}

impl Keys {
    pub fn write(keys: &Cells, rows: Range<usize>, out: &mut Vec<u8>) {
        let shortest = rows.clone().map(|row| keys.bytes(row).len()).min().unwrap_or(0).min(TEMPLATE_BYTES_MAX);
        let template = &keys.bytes(rows.start)[..shortest];
        let (mut head_differences, mut differences) = (0, vec![0u8; shortest.max(16)]);
        let template_head = head(template);
        for key in rows.clone().map(|row| &keys.bytes(row)[..shortest]) {
            head_differences |= head(key) ^ template_head;
            (16..shortest).for_each(|position| differences[position] |= key[position] ^ template[position]);
        }
        differences[..16].copy_from_slice(&head_differences.to_be_bytes());
        let varying: Vec<u8> =
            (0..shortest as u8).filter(|&position| differences[usize::from(position)] != 0).collect();

        let mut residues = StringsWriter::new();
        for key in rows.map(|row| keys.bytes(row)) {
            residues.data.extend(varying.iter().map(|&position| key[usize::from(position)]));
            residues.push(&key[shortest..]);
        }
        push_bytes(out, template);
        push_bytes(out, &varying);
        residues.write(out);
    }

    pub fn parse(parser: &mut Parser<'_>, rows: usize) -> Result<Keys> {
        let mut counted = || parser.count().and_then(|length| parser.skip(length));
        let (template, varying) = (counted()?, counted()?);
        let residues = Strings::parse(parser)?;
        if residues.count != rows {
            return Err(damaged("a block's keys"));
        }
        let short_width =
            residues.boundaries.stride().filter(|&width| (1..=8).contains(&width) && width == varying.len());
        let data = parser.part().get(residues.data.start..).unwrap_or_default();
        let ends = match short_width {
            Some(width) if rows == 0 || data.len() < rows * width + PADDING => return Err(damaged("a block's keys")),
            Some(width) => [0, rows - 1].map(|row| word_at(data, width, row)),
            None => [0; 2],
        };
        Ok(Keys { template, varying, residues, short_width, ends })
    }

    #[inline]
    pub fn append(&self, bytes: &[u8], row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        let (filling, tail) = match self.short_width {
            Some(width) => (&bytes[self.residues.data.start + row * width..][..width], &[][..]),
            None => self.residues.get(bytes, row).split_at(self.varying.len()),
        };
        out.extend_from_slice(&bytes[self.template.clone()]);
        let key = &mut out[start..];
        for (&position, &byte) in bytes[self.varying.clone()].iter().zip(filling) {
            key[usize::from(position)] = byte;
        }
        if !tail.is_empty() {
            out.extend_from_slice(tail);
        }
    }

    /// As `slice::binary_search`.
    pub fn search(&self, bytes: &[u8], key: &[u8]) -> Result<usize, usize> {
        // `order` is how `key` compares with the keys whose residues begin with `reduced`; if equal, the residues decide.
        let mut reduced = SmallVec::<[u8; 64]>::new();
        let mut order = Ordering::Equal;
        let mut varying = &bytes[self.varying.clone()];
        for (position, fixed) in bytes[self.template.clone()].iter().enumerate() {
            let Some(byte) = key.get(position) else {
                order = Ordering::Less;
                break;
            };
            if varying.first() == Some(&(position as u8)) {
                varying = &varying[1..];
                reduced.push(*byte);
            } else if byte != fixed {
                order = byte.cmp(fixed);
                break;
            }
        }
        let rows = self.residues.count;
        let residue = |row| self.residues.get(bytes, row);
        if order == Ordering::Greater {
            return Err(partition_point(rows, |row| residue(row)[..reduced.len()] <= *reduced));
        }
        if order == Ordering::Equal && key.len() > self.template.len() {
            reduced.extend_from_slice(&key[self.template.len()..]);
        }
        let (row, is_same) = match self.short_width {
            Some(width) if reduced.len() <= width => {
                let word = |row: usize| word_at(&bytes[self.residues.data.start..], width, row);
                // A shorter key comes just before the least one that it begins.
                let wanted =
                    (0..width).fold(0, |word, at| word << 8 | u64::from(reduced.get(at).copied().unwrap_or(0)));
                let (row, is_found) = interpolate(rows, self.ends, wanted, word);
                (row, is_found && reduced.len() == width)
            }
            _ => {
                let row = partition_point(rows, |row| *residue(row) < *reduced);
                (row, row < rows && *residue(row) == *reduced)
            }
        };
        if is_same && order == Ordering::Equal { Ok(row) } else { Err(row) }
    }
}

#[inline]
fn word_at(residues: &[u8], width: usize, row: usize) -> u64 {
    u64::from_be_bytes(residues[row * width..][..8].try_into().expect("eight bytes")) >> (64 - 8 * width)
}

/// The first row whose word is not below `wanted`, and whether it is equal. Counters and random keys are spread evenly,
/// so a guess and a few growing steps from it miss the processor's cache less often than a binary search would.
#[inline]
fn interpolate(rows: usize, [first, last]: [u64; 2], wanted: u64, word: impl Fn(usize) -> u64) -> (usize, bool) {
    if wanted <= first || wanted > last {
        return if wanted <= first { (0, wanted == first) } else { (rows, false) };
    }
    if last - first == rows as u64 - 1 {
        return ((wanted - first) as usize, true);
    }
    let guess = (((wanted - first) as f64 / (last - first) as f64 * (rows - 1) as f64) as usize).min(rows - 1);
    // The word at `low` is below it, and the word at `high` is not.
    let (mut low, mut high, mut step) = (guess, guess, 2);
    while word(high) < wanted {
        (low, high, step) = (high, (high + step).min(rows - 1), step * 4);
    }
    while word(low) >= wanted {
        (low, high, step) = (low.saturating_sub(step), low, step * 4);
    }
    let row = low + 1 + partition_point(high - low - 1, |row| word(low + 1 + row) < wanted);
    (row, word(row) == wanted)
}
