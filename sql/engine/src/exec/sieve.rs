//! A hash join's keys, handed down to the scan on its other side, which then decodes only rows that may have a match.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use pgsub_planner::plan::ColumnId;
use pgsub_types::{Batch, Data, Datum, Result, Type, Vector, hash};

use super::env::Env;
use super::expr::rows_where;
use super::stream::{Reader, Stream};

/// Integers get a bit each if they span no more than this, or than a few bits for each key. Else they are hashed.
const EXACT_BITS_FREE: u64 = 1 << 23;
const BITS_PER_KEY: u64 = 16;

/// Rows whose column is not among the keys may be left out. So may those where it is null.
pub(super) type Sieves = Vec<(ColumnId, Arc<Sieve>)>;

pub(super) struct Sieve {
    ty: Type,
    keys: Arc<Vector>,
    /// Made only if a scan finds that worth while.
    bits: OnceLock<Bits>,
}

struct Bits {
    /// The least and greatest key, if they are integers.
    range: Option<(i64, i64)>,
    least: i64,
    factor: u64,
    shift: u32,
    words: Vec<u64>,
}

impl Bits {
    #[inline]
    fn place(&self, word: i64) -> u64 {
        (word.wrapping_sub(self.least) as u64).wrapping_mul(self.factor) >> self.shift
    }
}

impl Sieve {
    pub fn new(ty: Type, keys: Arc<Vector>) -> Arc<Sieve> {
        Arc::new(Sieve { ty, keys, bits: OnceLock::new() })
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub fn range(&self) -> Option<(i64, i64)> {
        self.bits().range
    }

    /// The rows that may be among the keys.
    pub fn select(&self, values: &Vector) -> Vec<u32> {
        let (bits, words) = (self.bits(), self.words_of(values));
        let is_set =
            |place: u64| bits.words.get((place / 64) as usize).is_some_and(|word| word >> (place % 64) & 1 == 1);
        rows_where(words.iter().map(|word| is_set(bits.place(*word))))
    }

    fn has_integers(&self) -> bool {
        matches!(self.keys.data(), Data::Int(_)) || matches!(self.keys.iter().next(), Some(Datum::Int(_)))
    }

    fn words_of<'v>(&self, values: &'v Vector) -> Cow<'v, [i64]> {
        match values.data() {
            _ if !self.has_integers() => {
                let mut hashes = vec![0; values.len()];
                hash::vector(&self.ty, values, &mut hashes);
                hashes.into_iter().map(|hash| hash as i64).collect()
            }
            Data::Int(words) => Cow::Borrowed(words),
            _ => values.iter().map(|value| value.non_null().map_or(0, Datum::int)).collect(),
        }
    }

    fn bits(&self) -> &Bits {
        self.bits.get_or_init(|| {
            let (words, nulls) = (self.words_of(&self.keys), self.keys.nulls());
            let keys =
                || words.iter().enumerate().filter(|(row, _)| nulls.is_none_or(|nulls| !nulls[*row])).map(|key| *key.1);
            let range = keys().min().zip(keys().max()).filter(|_| self.has_integers());
            let hashed_bits = (words.len() as u64 * BITS_PER_KEY).next_power_of_two().max(1 << 12);
            let (least, factor, shift, count) = match range {
                Some((least, most)) if most.abs_diff(least) < hashed_bits.max(EXACT_BITS_FREE) => {
                    (least, 1, 0, most.abs_diff(least))
                }
                _ => (0, 0x9E37_79B9_7F4A_7C15, 64 - hashed_bits.trailing_zeros(), hashed_bits),
            };
            let mut bits = Bits { range, least, factor, shift, words: vec![0; count as usize / 64 + 1] };
            for key in keys() {
                let place = bits.place(key);
                bits.words[(place / 64) as usize] |= 1 << (place % 64);
            }
            bits
        })
    }
}

/// A stream that starts at the first pull or fork, once it has been told of all its sieves.
pub(super) fn sieved(start: impl FnOnce(Env<'_>, Sieves) -> Result<Reader> + Send + 'static) -> Reader {
    Reader::new(Sieved { start: Some(start), sieves: Vec::new(), started: Reader::empty() })
}

struct Sieved<F> {
    start: Option<F>,
    sieves: Sieves,
    started: Reader,
}

impl<F: FnOnce(Env<'_>, Sieves) -> Result<Reader>> Sieved<F> {
    fn started(&mut self, env: Env<'_>) -> Result<&mut Reader> {
        if let Some(start) = self.start.take() {
            self.started = start(env, std::mem::take(&mut self.sieves))?;
        }
        Ok(&mut self.started)
    }
}

impl<F: FnOnce(Env<'_>, Sieves) -> Result<Reader> + Send> Stream for Sieved<F> {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        self.started(env)?.next(env, wanted)
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        self.started(env)?.fork(env)
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        self.sieves.push((column, sieve.clone()));
    }
}
