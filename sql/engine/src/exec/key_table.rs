//! Numbers the distinct keys of rows, from 0 in order of appearance: the hash table under grouping, joins and `IN`.
//!
//! Each value becomes one word, so that a key of any types is a few integers. Integers and short strings are their own
//! words; the rest are interned.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pgsub_types::text::trim_padding;
use pgsub_types::{Data, Datum, Kind, Type, Vector, equal_only_if_identical, float, key};

/// The number of a key that is not in the table.
pub(super) const ABSENT: u32 = u32::MAX;

/// The words with the top byte 0x80 stand for NULL, for a value that was never interned, and for those that were.
const NULL: i64 = i64::MIN;
const UNKNOWN: i64 = NULL + 1;
const FIRST_INTERNED: i64 = NULL + 2;
const RESERVED_END: i64 = NULL + (1 << 56);

/// Keys of one word are looked up in an array while that is no longer than this, or than a few places for each key.
const DIRECT_SPAN_FREE: usize = 1 << 20;
const DIRECT_PLACES_PER_KEY: usize = 8;

pub(super) struct KeyTable {
    types: Vec<Type>,
    interned: Interned,
    /// Each key's words, one key after another.
    words: Vec<i64>,
    len: usize,
    index: Index,
    seed: u64,
}

enum Index {
    /// By the word's distance from `least`.
    Direct { least: i64, numbers: Vec<u32> },
    /// Open addressing. A slot has the high half of the hash over the number.
    Hashed(Vec<u64>),
}

const EMPTY: u64 = u64::MAX;
/// So many are mostly outside the processor's cache.
const DISTANT_SLOTS: usize = 1 << 18;

#[derive(Default)]
struct Interned {
    state: RandomState,
    table: HashTable<u32>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Interned {
    fn at<'a>(bytes: &'a [u8], ends: &[usize], number: u32) -> &'a [u8] {
        &bytes[number.checked_sub(1).map_or(0, |before| ends[before as usize])..ends[number as usize]]
    }

    fn find(&self, value: &[u8]) -> i64 {
        let found = self.table.find(self.state.hash_one(value), |&it| Self::at(&self.bytes, &self.ends, it) == value);
        found.map_or(UNKNOWN, |&number| FIRST_INTERNED + i64::from(number))
    }

    fn add(&mut self, value: &[u8]) -> i64 {
        let Interned { state, table, bytes, ends } = self;
        let at = |number: &u32| Self::at(bytes, ends, *number);
        let entry = table.entry(state.hash_one(value), |it| at(it) == value, |it| state.hash_one(at(it)));
        let number = *entry.or_insert(ends.len() as u32).get();
        if number as usize == ends.len() {
            bytes.extend_from_slice(value);
            ends.push(bytes.len());
        }
        FIRST_INTERNED + i64::from(number)
    }
}

#[inline]
fn word_of_bytes(bytes: &[u8], intern: &mut dyn FnMut(&[u8]) -> i64) -> i64 {
    match bytes.len() {
        8.. => intern(bytes),
        length => bytes.iter().fold(length as i64, |word, &byte| word << 8 | i64::from(byte)),
    }
}

/// The words of a column's values.
fn column_words(ty: &Type, column: &Vector, null: i64, intern: &mut dyn FnMut(&[u8]) -> i64) -> Vec<i64> {
    let (kind, mut scratch) = (ty.kind(), Vec::new());
    let mut word_of = |datum: Datum<'_>| match datum {
        Datum::Null => null,
        Datum::Bool(value) => value.into(),
        Datum::Int(value @ RESERVED_END..) => value,
        Datum::Float(value) if float::rank(value) >= RESERVED_END => float::rank(value),
        Datum::Bytes(bytes) if kind == Kind::Bpchar => word_of_bytes(trim_padding(bytes), intern),
        Datum::Bytes(bytes) if equal_only_if_identical(kind) => word_of_bytes(bytes, intern),
        _ => {
            scratch.clear();
            key::encode(ty, datum, &mut scratch);
            if matches!(datum, Datum::Int(_) | Datum::Float(_)) {
                intern(&scratch)
            } else {
                word_of_bytes(&scratch, intern)
            }
        }
    };
    match (column.data(), column.nulls()) {
        (Data::Int(values), None) if values.iter().fold(true, |all, &value| all & (value >= RESERVED_END)) => {
            values.clone()
        }
        (Data::Constant { value, len }, _) => vec![word_of(value.datum()); *len],
        // Rows that repeat a stored string share its bytes, so most need not be looked at.
        (Data::Bytes(strings), None) if strings.spans.len() > 64 => {
            let mut recent = [(u64::MAX, 0); 256];
            let word = |span: &pgsub_types::Span| {
                let place = u64::from(span.start) << 32 | u64::from(span.len);
                let known = &mut recent[span.start as usize % 256];
                if known.0 != place {
                    *known = (place, word_of(Datum::Bytes(span.of(&strings.buffer))));
                }
                known.1
            };
            strings.spans.iter().map(word).collect()
        }
        _ => column.iter().map(word_of).collect(),
    }
}

/// The words of each row, one row after another.
fn row_words(types: &[Type], keys: &[Arc<Vector>], null: i64, intern: &mut dyn FnMut(&[u8]) -> i64) -> Vec<i64> {
    if let [key] = keys {
        return column_words(&types[0], key, null, intern);
    }
    let mut words = vec![0; keys.len() * keys[0].len()];
    for (position, (ty, key)) in types.iter().zip(keys).enumerate() {
        let places = words.iter_mut().skip(position).step_by(keys.len());
        places.zip(column_words(ty, key, null, intern)).for_each(|(place, word)| *place = word);
    }
    words
}

#[inline]
fn hash(seed: u64, key: &[i64]) -> u64 {
    key.iter().fold(seed, |hash, &word| {
        let product = u128::from(hash ^ word as u64) * 0x9E37_79B9_7F4A_7C15;
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93)
    })
}

/// The key's number, or else the empty slot where it belongs.
#[inline(always)]
fn search(slots: &[u64], words: &[i64], key: &[i64], hash: u64) -> Result<u32, usize> {
    let mut place = first_place(slots, hash);
    loop {
        let slot = slots[place];
        if slot == EMPTY {
            return Err(place);
        }
        let start = slot as u32 as usize * key.len();
        if (slot ^ hash) >> 32 == 0 && key.iter().zip(&words[start..]).all(|(a, b)| a == b) {
            return Ok(slot as u32);
        }
        place = (place + 1) & (slots.len() - 1);
    }
}

#[inline]
fn first_place(slots: &[u64], hash: u64) -> usize {
    (hash >> (64 - slots.len().trailing_zeros())) as usize
}

/// Gives the loops over keys a constant width where it is small.
macro_rules! by_width {
    ($width:expr, |$name:ident| $body:expr) => {
        match $width {
            1 => {
                let $name = 1;
                $body
            }
            2 => {
                let $name = 2;
                $body
            }
            $name => $body,
        }
    };
}

impl KeyTable {
    pub fn new(types: Vec<Type>) -> KeyTable {
        let index = if types.len() == 1 {
            Index::Direct { least: 0, numbers: Vec::new() }
        } else {
            Index::Hashed(vec![EMPTY; 2])
        };
        let interned = Interned::default();
        KeyTable { seed: interned.state.hash_one(0), types, interned, words: Vec::new(), len: 0, index }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn memory_bytes(&self) -> usize {
        let index = match &self.index {
            Index::Direct { numbers, .. } => size_of_val(&**numbers),
            Index::Hashed(slots) => size_of_val(&**slots),
        };
        index + size_of_val(&*self.words) + self.interned.bytes.len() + self.interned.ends.len() * 16
    }

    /// Each row's number. NULLs are equal to each other.
    pub fn add(&mut self, keys: &[Arc<Vector>], rows: usize) -> Vec<u32> {
        if keys.is_empty() {
            self.len = self.len.max(rows.min(1));
            return vec![0; rows];
        }
        let given = row_words(&self.types, keys, NULL, &mut |value| self.interned.add(value));
        self.make_room(&given, rows);
        let KeyTable { words, len, index, seed, .. } = self;
        let mut new_number = |words: &mut Vec<i64>, key: &[i64]| {
            words.extend_from_slice(key);
            *len += 1;
            *len as u32 - 1
        };
        match index {
            Index::Direct { least, numbers } => {
                let number = |word: &i64| {
                    let number = &mut numbers[(word - *least) as usize];
                    if *number == ABSENT {
                        *number = new_number(words, &[*word]);
                    }
                    *number
                };
                given.iter().map(number).collect()
            }
            Index::Hashed(slots) => by_width!(keys.len(), |width| {
                if slots.len() >= DISTANT_SLOTS {
                    // A loop with no branch overlaps its cache misses.
                    let first_slot = |key: &[i64]| slots[first_place(slots, hash(*seed, key))];
                    std::hint::black_box(given.chunks_exact(width).map(first_slot).fold(0, u64::wrapping_add));
                }
                let number = |key: &[i64]| {
                    let hash = hash(*seed, key);
                    search(slots, words, key, hash).unwrap_or_else(|place| {
                        let number = new_number(words, key);
                        slots[place] = hash >> 32 << 32 | u64::from(number);
                        number
                    })
                };
                given.chunks_exact(width).map(number).collect()
            }),
        }
    }

    /// Each row's number, or [`ABSENT`].
    pub fn find(&self, keys: &[Arc<Vector>], rows: usize, nulls_are_equal: bool) -> Vec<u32> {
        if keys.is_empty() || self.len == 0 {
            return vec![if self.len == 0 { ABSENT } else { 0 }; rows];
        }
        let null = if nulls_are_equal { NULL } else { UNKNOWN };
        let given = row_words(&self.types, keys, null, &mut |value| self.interned.find(value));
        match &self.index {
            Index::Direct { least, numbers } => given
                .iter()
                .map(|word| numbers.get(word.wrapping_sub(*least) as usize).map_or(ABSENT, |it| *it))
                .collect(),
            Index::Hashed(slots) => by_width!(keys.len(), |width| {
                // A loop with no branch overlaps its cache misses, and most absent keys end here.
                let hashes: Vec<_> = given.chunks_exact(width).map(|key| hash(self.seed, key)).collect();
                let mut numbers: Vec<_> = hashes.iter().map(|hash| slots[first_place(slots, *hash)] as u32).collect();
                for ((number, key), hash) in numbers.iter_mut().zip(given.chunks_exact(width)).zip(hashes) {
                    if *number != ABSENT {
                        *number = search(slots, &self.words, key, hash).unwrap_or(ABSENT);
                    }
                }
                numbers
            }),
        }
    }

    fn make_room(&mut self, given: &[i64], rows: usize) {
        let most = self.len + rows;
        let has_room = match &self.index {
            Index::Direct { least, numbers } => {
                let (low, high) = extremes(given.iter());
                rows == 0 || low >= *least && (high.abs_diff(*least) as usize) < numbers.len()
            }
            Index::Hashed(slots) => most * 3 <= slots.len() * 2,
        };
        if !has_room {
            self.index = self.direct_index(given, most).unwrap_or_else(|| self.hashed_index(most));
        }
    }

    /// `None` unless the keys, with those `given`, lie close together. Scattered ones may come to, as they fill in.
    fn direct_index(&self, given: &[i64], most: usize) -> Option<Index> {
        let (low, high) = (self.types.len() == 1).then(|| extremes(given.iter().chain(&self.words)))?;
        let span = high.abs_diff(low) as usize;
        if span >= (most * DIRECT_PLACES_PER_KEY).max(DIRECT_SPAN_FREE.min(most * 512)) {
            return None;
        }
        // Room on both sides, so that keys which creep up or down rebuild it seldom.
        let margin = if self.len == 0 { 0 } else { span as i64 / 4 };
        let least = low.saturating_sub(margin);
        let mut numbers = vec![ABSENT; high.saturating_add(margin).abs_diff(least) as usize + 1];
        (0..).zip(&self.words).for_each(|(number, word)| numbers[(word - least) as usize] = number);
        Some(Index::Direct { least, numbers })
    }

    fn hashed_index(&self, most: usize) -> Index {
        let mut slots = vec![EMPTY; (most * 2).next_power_of_two().max(8)];
        for (number, key) in (0..).zip(self.words.chunks_exact(self.types.len())) {
            let hash = hash(self.seed, key);
            if let Err(place) = search(&slots, &self.words, key, hash) {
                slots[place] = hash >> 32 << 32 | number;
            }
        }
        Index::Hashed(slots)
    }
}

fn extremes<'a>(words: impl Iterator<Item = &'a i64>) -> (i64, i64) {
    words.fold((i64::MAX, i64::MIN), |(low, high), &word| (low.min(word), high.max(word)))
}

/// The rows at which the numbers from `known` on appear for the first time.
pub(super) fn first_rows(numbers: &[u32], known: usize) -> Vec<u32> {
    let mut rows = Vec::new();
    for (row, &number) in (0..).zip(numbers) {
        if number as usize == known + rows.len() {
            rows.push(row);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use pgsub_types::{Value, equal};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn sample(ty: &Type, random: &mut StdRng, spread: i64) -> Value {
        let number = random.random_range(0..spread);
        match (ty.kind(), random.random_range(0..40)) {
            (_, 0) if spread > 5 => Value::Null,
            (Kind::Int8, 1) if spread > 50 => Value::Int(i64::MIN + number % 4),
            (Kind::Int8, _) => Value::Int(number - 2),
            (Kind::Float8, pick) => Value::Float([0.0, -0.0, f64::NAN, f64::NEG_INFINITY, number as f64][pick % 5]),
            (Kind::Numeric, pick) => {
                Value::Decimal { units: number * 10_i64.pow(pick as u32 % 3), scale: pick as u8 % 4 }
            }
            (_, pick) => format!("{}{}", "\0a".repeat(number as usize % 7), " ".repeat(pick % 3)).into(),
        }
    }

    #[test]
    fn rows_share_a_number_exactly_when_they_are_equal() {
        let all = [Type::INT8, Type::FLOAT8, Type::NUMERIC, Type::TEXT, Type::BPCHAR];
        for seed in 0..60 {
            let random = &mut StdRng::seed_from_u64(seed);
            let types: Vec<_> = (0..1 + seed % 3).map(|_| all[random.random_range(0..all.len())].clone()).collect();
            let (mut table, mut seen) = (KeyTable::new(types.clone()), Vec::<Vec<Value>>::new());
            for spread in [4, 5, 30, 100_000] {
                let rows: Vec<Vec<_>> =
                    (0..70).map(|_| types.iter().map(|ty| sample(ty, random, spread)).collect()).collect();
                let keys = pgsub_types::Batch::from_rows(types.len(), &rows).columns;
                let (known, found, added) = (seen.len(), table.find(&keys, 70, true), table.add(&keys, 70));
                for (row, (found, added)) in rows.into_iter().zip(found.into_iter().zip(added)) {
                    let is_same = |other: &Vec<Value>| {
                        (0..types.len()).all(|at| equal(&types[at], row[at].datum(), other[at].datum()))
                    };
                    let expected = seen.iter().position(is_same).unwrap_or(seen.len());
                    assert_eq!(
                        (found, added),
                        (if expected < known { expected as u32 } else { ABSENT }, expected as u32),
                        "seed {seed}"
                    );
                    seen.extend((expected == seen.len()).then_some(row));
                }
            }
        }
    }
}
