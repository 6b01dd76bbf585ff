//! `ts_rank` and `ts_rank_cd`.

use pgsub_types::array::Array;
use pgsub_types::text_search::query::{Operator, Query, Term};
use pgsub_types::text_search::vector::{self, Entry, Position};
use pgsub_types::{Datum, Kind, Result, Value, bail};

use super::matching::{has_weight, matches, names, uses};
use super::queries::query;
use crate::{Call, Registry};

pub(super) fn register(r: &mut Registry) {
    for (weights, normalization) in [("", ""), ("", ", int4"), ("float4[], ", ""), ("float4[], ", ", int4")] {
        r.scalar(&format!("ts_rank({weights}tsvector, tsquery{normalization}) -> float4"), rank);
        r.scalar(&format!("ts_rank_cd({weights}tsvector, tsquery{normalization}) -> float4"), cover_density);
    }
}

/// What the weights `D`, `C`, `B` and `A` are worth.
fn worths(given: Option<Datum>) -> Result<[f32; 4]> {
    let mut worths = [0.1, 0.2, 0.4, 1.0];
    let Some(array) = given.map(|given| Array::new(given.bytes())) else { return Ok(worths) };
    if array.dims().len() != 1 || array.len() < worths.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "array of weight must be one-dimensional, with at least four elements");
    }
    for (worth, given) in worths.iter_mut().zip(array.iter()) {
        match given {
            Datum::Null => bail!(NULL_VALUE_NOT_ALLOWED, "array of weight must not contain nulls"),
            _ if given.float() > 1.0 => bail!(INVALID_PARAMETER_VALUE, "weight out of range"),
            _ if given.float() >= 0.0 => *worth = given.float() as f32,
            _ => {}
        }
    }
    Ok(worths)
}

/// The arithmetic mixes single and double precision as PostgreSQL's does, so that ranks agree to the last digit.
fn rank(call: &Call, args: &[Datum]) -> Result<Value> {
    let (weights, args) = args.split_at(usize::from(call.arg_types[0].kind() == Kind::Array));
    let (worths, stored, query) = (worths(weights.first().copied())?, args[0].bytes(), query(args[1])?);
    let mut terms: Vec<&Term> = query.terms().collect();
    terms.sort_by_key(|term| &term.lexeme);
    terms.dedup_by_key(|term| &term.lexeme);
    let (distinct, length) = sizes(stored);
    if distinct == 0.0 || terms.is_empty() {
        return Ok(0.0.into());
    }
    let mut rank = match query {
        Query::Pair(Operator::And | Operator::Phrase(_), ..) if terms.len() > 1 => {
            rank_by_nearness(stored, &terms, worths)
        }
        _ => rank_by_frequency(stored, &terms, worths),
    };
    let methods = args.get(2).map_or(0, |methods| methods.int());
    for (_, divisor) in [(1, bits(length)), (2, length), (8, distinct), (16, bits(distinct))]
        .into_iter()
        .filter(|method| methods & method.0 != 0)
    {
        rank = (f64::from(rank) / divisor) as f32;
    }
    Ok(f64::from(if methods & 32 == 0 { rank } else { rank / (rank + 1.0) }).into())
}

/// Each further use of a word counts for less, and its weightiest use counts in full.
fn rank_by_frequency(stored: &[u8], terms: &[&Term], worths: [f32; 4]) -> f32 {
    /// The sum of all 1/n², to as many digits as PostgreSQL has it.
    const LIMIT: f64 = 1.644_934_066_85;
    let mut rank = 0_f32;
    for positions in terms.iter().flat_map(|term| uses(stored, term)) {
        let lacks_positions = (positions.len() == 0).then_some(worths[0]);
        let (mut sum, mut best) = (0_f32, (-1_f32, 1_f32));
        for (nth, worth) in
            (1_u32..).zip(positions.map(|position| worths[usize::from(position.weight())]).chain(lacks_positions))
        {
            sum += worth / (nth * nth) as f32;
            best = if worth > best.0 { (worth, (nth * nth) as f32) } else { best };
        }
        rank = (f64::from(rank) + f64::from(best.0 + sum - best.0 / best.1) / LIMIT) as f32;
    }
    rank / terms.len() as f32
}

/// Every pair of uses of two different words adds to the rank, the more the nearer they are.
fn rank_by_nearness(stored: &[u8], terms: &[&Term], worths: [f32; 4]) -> f32 {
    let (mut rank, mut earlier) = (None::<f32>, Vec::<Vec<Option<Position>>>::new());
    for term in terms {
        let mut latest = None;
        for positions in uses(stored, term) {
            let these: Vec<_> = if positions.len() == 0 { vec![None] } else { positions.map(Some).collect() };
            for (this, that) in earlier
                .iter()
                .flat_map(|those| these.iter().flat_map(move |this| those.iter().map(move |that| (*this, *that))))
            {
                let nearness = match this.zip(that).map(|(this, that)| this.place().abs_diff(that.place())) {
                    Some(0) => continue,
                    Some(distance @ ..=100) => (1.0 / (1.005 + 0.05 * (distance as f64 / 1.5 - 2.0).exp())) as f32,
                    _ => 1e-30,
                };
                let worth = |position: Option<Position>| worths[position.map_or(0, Position::weight) as usize];
                let share = f64::from(worth(this) * worth(that) * nearness).sqrt() as f32;
                rank =
                    Some(rank.map_or(share, |rank| (1.0 - (1.0 - f64::from(rank)) * (1.0 - f64::from(share))) as f32));
            }
            latest = Some(these);
        }
        earlier.extend(latest);
    }
    rank.unwrap_or(1e-20)
}

/// How many lexemes a vector has, and how many uses of them.
fn sizes(stored: &[u8]) -> (f64, f64) {
    vector::iter(stored)
        .fold((0.0, 0.0), |(distinct, length), entry| (distinct + 1.0, length + entry.1.len().max(1) as f64))
}

fn bits(count: f64) -> f64 {
    (count + 1.0).ln() / 2_f64.ln()
}

pub(super) type Use<'a> = (Position, &'a [u8]);

pub(super) fn vector_of(uses: &[Use]) -> Result<Vec<u8>> {
    let mut stored = Vec::new();
    let entries = uses.iter().map(|&(position, lexeme)| Entry { lexeme: lexeme.into(), positions: vec![position] });
    vector::store(entries.collect(), &mut stored).map(|()| stored)
}

fn satisfy(uses: &[Use], query: &Query) -> Result<bool> {
    Ok(matches(&vector_of(uses)?, query))
}

/// The first stretch that satisfies the query, cut to be as short as it can, and where it starts.
fn first_cover<'u>(uses: &'u [Use<'u>], query: &Query) -> Result<Option<(usize, &'u [Use<'u>])>> {
    for end in 1..=uses.len() {
        if satisfy(&uses[..end], query)? {
            for start in (0..end).rev() {
                if satisfy(&uses[start..end], query)? {
                    return Ok(Some((start, &uses[start..end])));
                }
            }
        }
    }
    Ok(None)
}

/// Each shortest stretch that satisfies the query adds to the rank, the more the fewer other words it holds.
fn cover_density(call: &Call, args: &[Datum]) -> Result<Value> {
    let (weights, args) = args.split_at(usize::from(call.arg_types[0].kind() == Kind::Array));
    let (worths, stored, query) = (worths(weights.first().copied())?, args[0].bytes(), query(args[1])?);
    let all = vector::iter(stored).flat_map(|(lexeme, positions)| positions.map(move |position| (position, lexeme)));
    let is_wanted = |&(position, lexeme): &Use| query.terms().any(|it| names(it, lexeme) && has_weight(it, position));
    let mut uses: Vec<Use> = all.filter(is_wanted).collect();
    uses.sort_by_key(|(position, _)| (position.place(), position.weight()));
    let (mut rest, mut rank, mut middles) = (&uses[..], 0.0, Vec::new());
    while let Some((start, cover)) = first_cover(rest, &query)? {
        call.context.interrupt().check()?;
        let (first, last, steps) = (cover[0].0.place(), cover[cover.len() - 1].0.place(), cover.len() - 1);
        let lightness: f64 = cover.iter().map(|it| 1.0 / f64::from(worths[usize::from(it.0.weight())])).sum();
        rank += cover.len() as f64 / lightness / (1 + (last - first).checked_sub(steps).unwrap_or(steps / 2)) as f64;
        middles.push((first + last) as f64 / 2.0);
        rest = &rest[start + 1..];
    }
    let nearness: f64 = middles.windows(2).filter(|it| it[1] > it[0]).map(|it| 1.0 / (it[1] - it[0])).sum();
    let spread = if nearness > 0.0 { middles.len() as f64 / nearness } else { 1.0 };
    let ((distinct, length), methods) = (sizes(stored), args.get(2).map_or(0, |methods| methods.int()));
    let divisors = [(1, (length + 1.0).ln()), (2, length), (4, spread), (8, distinct), (16, bits(distinct))];
    rank = divisors.into_iter().filter(|it| methods & it.0 != 0 && it.1 > 0.0).fold(rank, |rank, it| rank / it.1);
    Ok(f64::from(if methods & 32 == 0 { rank } else { rank / (rank + 1.0) } as f32).into())
}
