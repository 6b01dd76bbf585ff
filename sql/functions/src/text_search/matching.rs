//! `@@` and `ts_rank`.

use pgsub_types::array::Array;
use pgsub_types::text_search::query::{Operator, Query, Term};
use pgsub_types::text_search::vector::{self, Position};
use pgsub_types::{Datum, Kind, Result, Value, Vector, bail};

use super::configuration::Configuration;
use super::queries::{plain, query};
use super::vectors::to_tsvector;
use crate::lift::{constant, fall_back, row_by_row};
use crate::{Call, Registry, Scalar};

pub(super) fn register(r: &mut Registry) {
    r.custom("ts_match_vq(tsvector, tsquery) -> bool", Match { vector: 0 }).operator("@@").operator("@@@");
    r.custom("ts_match_qv(tsquery, tsvector) -> bool", Match { vector: 1 }).operator("@@").operator("@@@");
    r.scalar("ts_match_tq(text, tsquery) -> bool", |call, args| match_text(call, args[0], &query(args[1])?))
        .operator("@@")
        .stable();
    r.scalar("ts_match_tt(text, text) -> bool", |call, args| {
        let mut stored = Vec::new();
        plain(Configuration::of_call(call, args)?.0, args[1].text())?.store(&mut stored);
        match_text(call, args[0], &Query::from_bytes(&stored)?)
    })
    .operator("@@")
    .stable();
    for (weights, normalization) in [("", ""), ("", ", int4"), ("float4[], ", ""), ("float4[], ", ", int4")] {
        r.scalar(&format!("ts_rank({weights}tsvector, tsquery{normalization}) -> float4"), rank);
    }
}

fn match_text(call: &Call, text: Datum, query: &Query) -> Result<Value> {
    let mut stored = Vec::new();
    to_tsvector(call, &[text], &mut stored)?;
    Ok(matches(&stored, query).into())
}

struct Match {
    /// Which argument is the vector.
    vector: usize,
}

impl Scalar for Match {
    fn call(&self, _: &Call, args: &[Datum]) -> Result<Value> {
        match (args[self.vector], args[1 - self.vector].non_null()) {
            (Datum::Bytes(stored), Some(wanted)) => Ok(matches(stored, &query(wanted)?).into()),
            _ => Ok(Value::Null),
        }
    }

    fn call_vectors(&self, call: &Call, args: &[&Vector], rows: usize) -> Result<Vector> {
        let Some(wanted) = constant(args[1 - self.vector]).map(query).transpose()? else {
            return fall_back(self, call, args, rows);
        };
        row_by_row(&[args[self.vector]], rows, &mut |row, out| {
            out.push(row[0].non_null().map_or(Datum::Null, |stored| Datum::Bool(matches(stored.bytes(), &wanted))));
            Ok(())
        })
    }
}

/// The positions of each lexeme that the term names.
fn uses(stored: &[u8], term: &Term) -> impl Iterator<Item = impl ExactSizeIterator<Item = Position>> {
    let is_named =
        |lexeme: &[u8]| if term.is_prefix { lexeme.starts_with(&term.lexeme) } else { lexeme == term.lexeme };
    vector::iter(stored).filter(move |entry| is_named(entry.0)).map(|entry| entry.1)
}

fn has_weight(term: &Term, position: Position) -> bool {
    term.weights == 0 || term.weights >> position.weight() & 1 == 1
}

fn matches(stored: &[u8], query: &Query) -> bool {
    match query {
        Query::Nothing => false,
        Query::Term(term) => uses(stored, term)
            .any(|mut positions| positions.len() == 0 || positions.any(|position| has_weight(term, position))),
        Query::Not(inner) => !matches(stored, inner),
        Query::Pair(Operator::And, sides, _) => sides.iter().all(|side| matches(stored, side)),
        Query::Pair(Operator::Or, sides, _) => sides.iter().any(|side| matches(stored, side)),
        Query::Pair(Operator::Phrase(_), ..) => places(stored, query).is_some_and(|places| !places.is_nowhere()),
    }
}

/// Where a part of a phrase matches.
#[derive(Default)]
struct Places {
    /// The last position of each match, in order.
    ends: Vec<usize>,
    /// It matches everywhere but at `ends`.
    is_inverted: bool,
    /// How far a match's last word is from its first.
    width: usize,
}

impl Places {
    fn is_nowhere(&self) -> bool {
        self.ends.is_empty() && !self.is_inverted
    }

    fn holds(&self, end: usize, shift: usize) -> bool {
        end.checked_sub(shift).is_some_and(|end| self.ends.binary_search(&end).is_ok()) != self.is_inverted
    }
}

/// `None` if the answer hangs on a lexeme without positions.
fn places(stored: &[u8], query: &Query) -> Option<Places> {
    let (operator, sides) = match query {
        Query::Nothing => return Some(Places::default()),
        Query::Not(inner) => {
            return places(stored, inner).map(|places| Places { is_inverted: !places.is_inverted, ..places });
        }
        Query::Term(term) => {
            let lists = uses(stored, term)
                .map(|positions| (positions.len() > 0).then_some(positions))
                .collect::<Option<Vec<_>>>()?;
            let ends = lists.into_iter().flatten().filter(|position| has_weight(term, *position)).map(Position::place);
            return Some(Places { ends: in_order(ends), ..Places::default() });
        }
        Query::Pair(operator, sides, _) => (*operator, sides),
    };
    let (left, right) = (places(stored, &sides[0]), places(stored, &sides[1]));
    if operator != Operator::Or && left.iter().chain(&right).any(Places::is_nowhere) {
        return Some(Places::default());
    }
    let (left, right) = (left?, right?);
    let [left_width, right_width] = [&left, &right].map(|side| if side.is_nowhere() { 0 } else { side.width });
    let (width, right_shift) = match operator {
        Operator::Phrase(distance) => (left_width + usize::from(distance) + right_width, 0),
        _ => (left_width.max(right_width), left_width.saturating_sub(right_width)),
    };
    let left_shift = width - left_width;
    let combine = |left: bool, right: bool| if operator == Operator::Or { left || right } else { left && right };
    let is_inverted = combine(left.is_inverted, right.is_inverted);
    let candidates = left.ends.iter().map(|end| end + left_shift).chain(right.ends.iter().map(|end| end + right_shift));
    let ends =
        candidates.filter(|&end| combine(left.holds(end, left_shift), right.holds(end, right_shift)) != is_inverted);
    Some(Places { ends: in_order(ends), is_inverted, width })
}

fn in_order(places: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut places: Vec<_> = places.collect();
    places.sort_unstable();
    places.dedup();
    places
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
    let (distinct, length) = vector::iter(stored)
        .fold((0_u32, 0), |(distinct, length), entry| (distinct + 1, length + entry.1.len().max(1)));
    if distinct == 0 || terms.is_empty() {
        return Ok(0.0.into());
    }
    let mut rank = match query {
        Query::Pair(Operator::And | Operator::Phrase(_), ..) if terms.len() > 1 => {
            rank_by_nearness(stored, &terms, worths)
        }
        _ => rank_by_frequency(stored, &terms, worths),
    };
    let (length, distinct, methods) =
        (length as f64, f64::from(distinct), args.get(2).map_or(0, |methods| methods.int()));
    let bits = |count: f64| (count + 1.0).ln() / 2_f64.ln();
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
