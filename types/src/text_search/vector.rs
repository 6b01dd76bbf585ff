//! `tsvector`, stored in PostgreSQL's binary form: a count (4 bytes), then for each lexeme in byte order its text, a
//! zero, a count (2 bytes) and its positions (2 bytes each), all big-endian.

use std::borrow::Cow;

use super::{check_length, syntax_error, take_lexeme, weight_of, write_lexeme};
use crate::io::{bad_binary, take_i32};
use crate::{Result, bail, key, text};

pub const POSITIONS_MAX: usize = 256;
const BYTES_MAX: usize = (1 << 20) - 1;

/// A place in the document, with a weight in its top two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(u16);

impl Position {
    const PLACE_MAX: usize = (1 << 14) - 1;

    pub fn new(place: usize, weight: u16) -> Position {
        Position(weight << 14 | place.min(Position::PLACE_MAX) as u16)
    }

    pub fn place(self) -> usize {
        usize::from(self.0) & Position::PLACE_MAX
    }

    pub fn weight(self) -> u16 {
        self.0 >> 14
    }
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub lexeme: Cow<'a, [u8]>,
    pub positions: Vec<Position>,
}

/// Takes a lexeme and its positions off the front.
fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let lexeme = bytes.split_off(..memchr::memchr(0, bytes)?)?;
    let header = bytes.split_off(..3)?;
    Some((lexeme, bytes.split_off(..2 * usize::from(u16::from_be_bytes([header[1], header[2]])))?))
}

/// Each lexeme, and its positions.
pub fn iter(stored: &[u8]) -> impl Iterator<Item = (&[u8], impl ExactSizeIterator<Item = Position>)> {
    let mut rest = &stored[4..];
    std::iter::from_fn(move || take_entry(&mut rest)).map(|(lexeme, positions)| {
        (lexeme, positions.as_chunks().0.iter().map(|&pair| Position(u16::from_be_bytes(pair))))
    })
}

pub fn entries(stored: &[u8]) -> Vec<Entry<'_>> {
    iter(stored).map(|(lexeme, positions)| Entry { lexeme: lexeme.into(), positions: positions.collect() }).collect()
}

/// The entries may come in any order, and more than once.
pub fn store(mut entries: Vec<Entry>, out: &mut Vec<u8>) -> Result<()> {
    entries.sort_by(|left, right| left.lexeme.cmp(&right.lexeme));
    entries.dedup_by(|next, first| {
        let is_twin = next.lexeme == first.lexeme;
        if is_twin {
            first.positions.append(&mut next.positions);
        }
        is_twin
    });
    out.extend_from_slice(&(entries.len() as u32).to_be_bytes());
    let mut size = 0;
    for Entry { lexeme, mut positions } in entries {
        check_length(&lexeme)?;
        positions.sort_by_key(|position| (position.place(), std::cmp::Reverse(position.weight())));
        positions.dedup_by_key(|position| position.place());
        positions.truncate(POSITIONS_MAX);
        size = size_with(size, &lexeme, positions.len());
        out.extend_from_slice(&lexeme);
        out.push(0);
        out.extend_from_slice(&(positions.len() as u16).to_be_bytes());
        out.extend(positions.iter().flat_map(|position| position.0.to_be_bytes()));
    }
    if size > BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "string is too long for tsvector ({size} bytes, max {BYTES_MAX} bytes)");
    }
    Ok(())
}

/// PostgreSQL's measure of a vector's contents after one more entry.
fn size_with(size: usize, lexeme: &[u8], positions: usize) -> usize {
    if positions == 0 { size + lexeme.len() } else { (size + lexeme.len()).next_multiple_of(2) + 2 + 2 * positions }
}

pub(crate) fn receive(bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut rest = bytes;
    let (mut previous, mut is_sorted) = (&b""[..], true);
    for _ in 0..take_i32(&mut rest)? as u32 {
        let (lexeme, _) = take_entry(&mut rest).ok_or_else(bad_binary)?;
        is_sorted &= std::mem::replace(&mut previous, text::checked(lexeme)?) < lexeme;
    }
    if !rest.is_empty() {
        return Err(bad_binary());
    }
    if !is_sorted {
        return store(entries(bytes), out);
    }
    out.extend_from_slice(bytes);
    Ok(())
}

pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let malformed = || syntax_error("tsvector", text);
    let (mut rest, mut entries) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let lexeme = take_lexeme(&mut rest, ":").ok_or_else(malformed)?;
        let mut positions = Vec::new();
        if let Some(after) = rest.strip_prefix(':') {
            let list;
            (list, rest) = after.split_once(char::is_whitespace).unwrap_or((after, ""));
            for item in list.split(',') {
                let (digits, letters) = item.split_at(item.bytes().take_while(u8::is_ascii_digit).count());
                let weight = match letters.as_bytes() {
                    [] => Some(0),
                    b"*" => Some(3),
                    [letter] => weight_of(*letter),
                    _ => None,
                };
                if digits.bytes().all(|digit| digit == b'0') {
                    return Err(malformed());
                }
                positions.push(Position::new(digits.parse().unwrap_or(usize::MAX), weight.ok_or_else(malformed)?));
            }
        }
        entries.push(Entry { lexeme: lexeme.into_bytes().into(), positions });
        rest = rest.trim_start();
    }
    store(entries, out)
}

pub(crate) fn write(stored: &[u8], out: &mut Vec<u8>) {
    for (index, (lexeme, positions)) in iter(stored).enumerate() {
        out.extend((index > 0).then_some(b' '));
        write_lexeme(lexeme, out);
        for (index, position) in positions.enumerate() {
            out.push(if index == 0 { b':' } else { b',' });
            out.extend_from_slice(itoa::Buffer::new().format(position.place()).as_bytes());
            out.extend((position.weight() > 0).then(|| b'D' - position.weight() as u8));
        }
    }
}

/// PostgreSQL orders vectors by their size in its own storage, and only then by what they hold.
pub(crate) fn encode_key(stored: &[u8], out: &mut Vec<u8>) {
    let (count, size) = iter(stored)
        .fold((0, 0), |(count, size), (lexeme, positions)| (count + 1, size_with(size, lexeme, positions.len())));
    key::encode_int(4 * count + size as i64, out);
    key::encode_int(count, out);
    for (lexeme, positions) in iter(stored) {
        out.push((positions.len() == 0).into());
        out.extend_from_slice(lexeme);
        out.push(0);
        key::encode_int(-(positions.len() as i64), out);
        out.extend(positions.flat_map(|position| (!position.0.rotate_left(2)).to_be_bytes()));
    }
}
