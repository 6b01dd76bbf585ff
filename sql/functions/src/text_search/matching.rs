//! Whether a vector matches a query: `@@`.

use pgsub_types::text_search::query::{Operator, Query, Term};
use pgsub_types::text_search::vector::{self, Position};
use pgsub_types::{Datum, Result, Value, Vector};

use super::configuration::Configuration;
use super::queries::{plain, query};
use super::vectors::to_tsvector;
use crate::lift::{constant, fall_back, row_by_row};
use crate::{Call, Registry, Scalar};

/// Alternatives multiply, and leaving some out only makes a headline's search start earlier.
const ALTERNATIVES_MAX: usize = 10_000;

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
pub(super) fn uses(stored: &[u8], term: &Term) -> impl Iterator<Item = impl ExactSizeIterator<Item = Position>> {
    vector::iter(stored).filter(move |entry| names(term, entry.0)).map(|entry| entry.1)
}

pub(super) fn names(term: &Term, lexeme: &[u8]) -> bool {
    if term.is_prefix { lexeme.starts_with(&term.lexeme) } else { lexeme == term.lexeme }
}

pub(super) fn has_weight(term: &Term, position: Position) -> bool {
    term.weights == 0 || term.weights >> position.weight() & 1 == 1
}

pub(super) fn matches(stored: &[u8], query: &Query) -> bool {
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
pub(super) struct Places {
    /// The last position of each match, in order.
    pub ends: Vec<usize>,
    /// It matches everywhere but at `ends`.
    is_inverted: bool,
    /// How far a match's last word is from its first.
    pub width: usize,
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

/// For each part of the query that has to be there, where it is. `None` if the query does not match.
pub(super) fn required_places(stored: &[u8], query: &Query) -> Option<Vec<Places>> {
    let Query::Pair(operator @ (Operator::And | Operator::Or), sides, _) = query else {
        if let Query::Not(inner) = query {
            return required_places(stored, inner).is_none().then(Vec::new);
        }
        let found = places(stored, query).filter(|found| !found.is_nowhere())?;
        return Some(if found.is_inverted { Vec::new() } else { vec![found] });
    };
    let [left, right] = sides.each_ref().map(|side| required_places(stored, side));
    let either = |left: &Places, right: &Places| Places {
        ends: in_order(left.ends.iter().chain(&right.ends).copied()),
        is_inverted: false,
        width: left.width.max(right.width),
    };
    match (left, right) {
        (Some(left), Some(right)) if *operator == Operator::And || left.is_empty() || right.is_empty() => {
            Some(left.into_iter().chain(right).collect())
        }
        (Some(left), Some(right)) => {
            let pairs = left.iter().flat_map(|left| right.iter().map(move |right| either(left, right)));
            Some(pairs.take(ALTERNATIVES_MAX).collect())
        }
        (left, right) => left.or(right).filter(|_| *operator == Operator::Or),
    }
}

fn in_order(places: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut places: Vec<_> = places.collect();
    places.sort_unstable();
    places.dedup();
    places
}
