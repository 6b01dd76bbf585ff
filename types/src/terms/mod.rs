//! What an inverted index holds of an array, a `jsonb` or a `tsvector`: a hash of each element, value or lexeme. Texts, ranges
//! and networks have terms of other kinds.
//!
//! Terms are stored, so they must never change. Rows that are found by them have to be tested again.

mod span;
mod trigram;

use twox_hash::XxHash3_64;

pub use self::span::meeting;
pub use self::trigram::in_threes;
use crate::array::Array;
use crate::json::Json;
use crate::text_search::query::{Operator, Query};
use crate::text_search::vector;
use crate::{Datum, Kind, Result, Type, check_comparable, key};

pub type Term = u64;

/// A test of an indexed value against an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Contains,
    Overlaps,
    HasKey,
    HasAnyKey,
    HasAllKeys,
    Matches,
    Like,
    /// Its terms are those of [`meeting`].
    Meets,
}

impl Search {
    /// Whether it can be made among the terms of one type with an operand of another.
    pub fn suits(self, indexed: &Type, operand: &Type) -> bool {
        match self {
            Search::Like => are_trigrams_for(indexed),
            Search::Meets => span::is_span(indexed) && (span::is_span(operand) || span::is_on_a_line(operand)),
            _ => true,
        }
    }
}

/// The path of a document's top level. Arrays add nothing to a path.
const TOP: Term = 0;

pub fn are_defined_for(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Array => ty.element().is_some_and(|element| check_comparable(element).is_ok()),
        kind => matches!(kind, Kind::Jsonb | Kind::TsVector) || span::is_span(ty),
    }
}

/// An index holds these only if its operator class asks for them.
pub fn are_trigrams_for(ty: &Type) -> bool {
    matches!(ty.kind(), Kind::Text | Kind::Varchar)
}

/// Ascending, and each once.
pub fn of_value(ty: &Type, value: Datum<'_>) -> Vec<Term> {
    let mut terms = match (ty.kind(), value) {
        (Kind::Array, Datum::Bytes(array)) => of_elements(ty, array),
        (Kind::TsVector, Datum::Bytes(stored)) => vector::iter(stored).map(|(lexeme, _)| hash(TOP, lexeme)).collect(),
        (Kind::Jsonb, Datum::Bytes(document)) => {
            let mut terms = of_scalars(Json::new(document));
            if let Json::Object(object) = Json::new(document) {
                terms.extend(object.iter().map(|(key, _)| hash(TOP, key)));
            }
            terms
        }
        (_, Datum::Bytes(_)) if are_trigrams_for(ty) => trigram::of_text(value.text()),
        (_, Datum::Bytes(_)) if span::is_span(ty) => vec![span::of_value(ty, value)],
        _ => Vec::new(),
    };
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// Terms of which every value that passes has one, chosen so that few others do. `None` if there are no such terms.
pub fn needed(search: Search, ty: &Type, operand: &[u8], rows_with: &dyn Fn(Term) -> u64) -> Result<Option<Vec<Term>>> {
    let rarest = |choices: Vec<Vec<Term>>| rarest(choices, rows_with);
    let one_of = |terms: Vec<Term>| rarest(terms.into_iter().map(|term| vec![term]).collect());
    // A key may also be a string in an array, or the whole document.
    let of_key = |key: &[u8]| vec![hash(TOP, key), of_scalar(TOP, Json::String(key))];
    let keys = || Array::new(operand).iter().filter_map(Datum::non_null).map(|key| of_key(key.bytes()));
    Ok(match search {
        Search::Contains if ty.kind() == Kind::Jsonb => one_of(of_scalars(Json::new(operand))),
        Search::Contains => one_of(of_elements(ty, operand)),
        Search::Overlaps => Some(of_elements(ty, operand)),
        Search::HasKey => Some(of_key(operand)),
        Search::HasAnyKey => Some(keys().flatten().collect()),
        Search::HasAllKeys => rarest(keys().collect()),
        Search::Matches => of_query(&Query::from_bytes(operand)?, rows_with),
        Search::Like => one_of(trigram::of_like_pattern(Datum::Bytes(operand).text())),
        Search::Meets => None,
    })
}

fn rarest(mut choices: Vec<Vec<Term>>, rows_with: &dyn Fn(Term) -> u64) -> Option<Vec<Term>> {
    if choices.len() == 1 {
        return choices.pop();
    }
    choices.into_iter().min_by_key(|terms| terms.iter().copied().map(rows_with).sum::<u64>())
}

fn hash(path: Term, bytes: &[u8]) -> Term {
    XxHash3_64::oneshot_with_seed(path, bytes)
}

/// Equal values have the same term, however they are written.
fn of_datum(path: Term, ty: &Type, datum: Datum<'_>) -> Term {
    let mut key = Vec::with_capacity(32);
    key::encode(ty, datum, &mut key);
    hash(path, &key)
}

fn of_elements(ty: &Type, array: &[u8]) -> Vec<Term> {
    let elements = Array::new(array).iter().filter_map(Datum::non_null);
    elements.map(|element| of_datum(TOP, ty.element().unwrap_or(ty), element)).collect()
}

fn of_scalar(path: Term, scalar: Json<'_>) -> Term {
    match scalar {
        Json::Number(number) => of_datum(path, &Type::NUMERIC, number.to_value().datum()),
        Json::String(text) => hash(!path, text),
        Json::Bool(value) => hash(path, &[0xFF, value.into()]),
        _ => hash(path, &[0xFF]),
    }
}

fn of_scalars(document: Json<'_>) -> Vec<Term> {
    let (mut terms, mut pending) = (Vec::new(), vec![(TOP, document)]);
    while let Some((path, value)) = pending.pop() {
        match value {
            Json::Array(array) => pending.extend(array.iter().map(|element| (path, element))),
            Json::Object(object) => pending.extend(object.iter().map(|(key, value)| (hash(path, key), value))),
            scalar => terms.push(of_scalar(path, scalar)),
        }
    }
    terms
}

fn of_query(query: &Query, rows_with: &dyn Fn(Term) -> u64) -> Option<Vec<Term>> {
    match query {
        Query::Term(term) if !term.is_prefix => Some(vec![hash(TOP, &term.lexeme)]),
        Query::Pair(Operator::Or, sides, _) => {
            Some([of_query(&sides[0], rows_with)?, of_query(&sides[1], rows_with)?].concat())
        }
        Query::Pair(_, sides, _) => {
            rarest(sides.iter().filter_map(|side| of_query(side, rows_with)).collect(), rows_with)
        }
        _ => None,
    }
}
