//! `tsquery`, stored in PostgreSQL's binary form: a count (4 bytes), then the nodes, each operator before its right
//! and then its left operand.

use super::{check_length, syntax_error, take_lexeme, weight_of, write_lexeme};
use crate::io::{bad_binary, take_i32};
use crate::{Collation, Result, bail, error, key, text};

const DISTANCE_MAX: u16 = 16_384;
/// Queries are walked recursively, and a chain of `&` or `|` is as deep as it is long.
const DEPTH_MAX: usize = 2000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Term {
    pub lexeme: Vec<u8>,
    /// Bit 3 allows weight `A`, down to bit 0 for `D`. With none set, any will do.
    pub weights: u8,
    pub is_prefix: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    /// The right side follows the left at this distance.
    Phrase(u16),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// The whole of an empty query or, until [`Query::store`] drops it, the place of a stop word.
    Nothing,
    Term(Term),
    Not(Box<Query>),
    /// The last field is the depth of the tree.
    Pair(Operator, Box<[Query; 2]>, usize),
}

impl Operator {
    fn precedence(self) -> u8 {
        match self {
            Operator::Or => 1,
            Operator::And => 2,
            Operator::Phrase(_) => 3,
        }
    }

    pub fn phrase(distance: i64) -> Result<Operator> {
        u16::try_from(distance).ok().filter(|&distance| distance <= DISTANCE_MAX).map(Operator::Phrase).ok_or_else(
            || {
                error!(
                    INVALID_PARAMETER_VALUE,
                    "distance in phrase operator must be an integer value between zero and {DISTANCE_MAX} inclusive"
                )
            },
        )
    }
}

fn check_depth(depth: usize) -> Result<usize> {
    if depth > DEPTH_MAX {
        bail!(STATEMENT_TOO_COMPLEX, "tsquery is too large");
    }
    Ok(depth)
}

impl Query {
    fn depth(&self) -> usize {
        match self {
            Query::Nothing | Query::Term(_) => 1,
            Query::Not(inner) => 1 + inner.depth(),
            Query::Pair(_, _, depth) => *depth,
        }
    }

    pub fn join(self, operator: Operator, right: Query) -> Result<Query> {
        let depth = check_depth(1 + self.depth().max(right.depth()))?;
        Ok(Query::Pair(operator, Box::new([self, right]), depth))
    }

    pub fn negated(self) -> Result<Query> {
        check_depth(1 + self.depth())?;
        Ok(Query::Not(Box::new(self)))
    }

    /// `expand` makes the query that each written term stands for.
    pub fn parse(text: &str, expand: &mut dyn FnMut(Term) -> Result<Query>) -> Result<Query> {
        if text.trim().is_empty() {
            return Ok(Query::Nothing);
        }
        let mut parser = Parser { text, rest: text, expand };
        let query = parser.expression(0, 0)?;
        if parser.rest.is_empty() { Ok(query) } else { Err(syntax_error("tsquery", text)) }
    }

    /// Drops stop words. Also gives how many words of a phrase went from the left and right edges.
    fn without_stop_words(self) -> (Query, [u16; 2]) {
        match self {
            Query::Not(inner) => match inner.without_stop_words() {
                (Query::Nothing, gaps) => (Query::Nothing, gaps),
                (inner, gaps) => (Query::Not(Box::new(inner)), gaps),
            },
            Query::Pair(operator, sides, depth) => {
                let [(left, [before, left_gap]), (right, [right_gap, after])] = sides.map(Query::without_stop_words);
                let sum = |parts: [u16; 3]| parts.into_iter().fold(0, u16::saturating_add).min(DISTANCE_MAX);
                match (left, operator, right) {
                    (Query::Nothing, Operator::Phrase(distance), Query::Nothing) => {
                        (Query::Nothing, [sum([before, distance, right_gap]); 2])
                    }
                    (Query::Nothing, Operator::Phrase(distance), right) => {
                        (right, [sum([before, distance, right_gap]), after])
                    }
                    (left, Operator::Phrase(distance), Query::Nothing) => {
                        (left, [before, sum([left_gap, distance, after])])
                    }
                    (left, Operator::Phrase(distance), right) => (
                        Query::Pair(
                            Operator::Phrase(sum([left_gap, distance, right_gap])),
                            Box::new([left, right]),
                            depth,
                        ),
                        [before, after],
                    ),
                    (Query::Nothing, _, Query::Nothing) => (Query::Nothing, [before.max(right_gap); 2]),
                    (Query::Nothing, _, right) => (right, [right_gap, after]),
                    (left, _, Query::Nothing) => (left, [before, left_gap]),
                    (left, _, right) => (Query::Pair(operator, Box::new([left, right]), depth), [0, 0]),
                }
            }
            leaf => (leaf, [0, 0]),
        }
    }

    /// Every node, in the stored order.
    pub fn nodes(&self) -> impl Iterator<Item = &Query> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop().filter(|node| **node != Query::Nothing)?;
            match node {
                Query::Not(inner) => pending.push(inner),
                Query::Pair(_, sides, _) => pending.extend(sides.iter()),
                _ => {}
            }
            Some(node)
        })
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.nodes().filter_map(|node| if let Query::Term(term) = node { Some(term) } else { None })
    }

    pub fn store(self, out: &mut Vec<u8>) {
        let (query, _) = self.without_stop_words();
        out.extend_from_slice(&(query.nodes().count() as u32).to_be_bytes());
        for node in query.nodes() {
            match node {
                Query::Nothing => {}
                Query::Term(term) => {
                    out.extend([&[1, term.weights, term.is_prefix.into()], &term.lexeme[..], &[0]].concat())
                }
                Query::Not(_) => out.extend([2, 1]),
                Query::Pair(Operator::And, ..) => out.extend([2, 2]),
                Query::Pair(Operator::Or, ..) => out.extend([2, 3]),
                Query::Pair(Operator::Phrase(distance), ..) => out.extend([[2, 4], distance.to_be_bytes()].concat()),
            }
        }
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Query> {
        let query = if take_i32(&mut bytes)? == 0 { Query::Nothing } else { Query::take(&mut bytes, 1)? };
        if bytes.is_empty() { Ok(query) } else { Err(bad_binary()) }
    }

    fn take(bytes: &mut &[u8], depth: usize) -> Result<Query> {
        let below = check_depth(depth)? + 1;
        let (operator, rest) = match *bytes {
            [1, weights @ 0..16, is_prefix, rest @ ..] => {
                let (lexeme, rest) = rest.split_at(memchr::memchr(0, rest).ok_or_else(bad_binary)?);
                *bytes = &rest[1..];
                return Ok(Query::Term(Term {
                    lexeme: text::checked(lexeme)?.to_vec(),
                    weights: *weights,
                    is_prefix: *is_prefix != 0,
                }));
            }
            [2, 1, rest @ ..] => (None, rest),
            [2, 2, rest @ ..] => (Some(Operator::And), rest),
            [2, 3, rest @ ..] => (Some(Operator::Or), rest),
            [2, 4, high, low, rest @ ..] => (Some(Operator::phrase(u16::from_be_bytes([*high, *low]).into())?), rest),
            _ => return Err(bad_binary()),
        };
        *bytes = rest;
        let right = Query::take(bytes, below)?;
        match operator {
            Some(operator) => Query::take(bytes, below)?.join(operator, right),
            None => right.negated(),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_within(0, out);
    }

    /// Operators that bind less tightly than `precedence` need parentheses.
    fn write_within(&self, precedence: u8, out: &mut Vec<u8>) {
        match self {
            Query::Nothing => {}
            Query::Term(term) => {
                write_lexeme(&term.lexeme, out);
                out.extend((term.is_prefix || term.weights != 0).then_some(b':'));
                out.extend(term.is_prefix.then_some(b'*'));
                out.extend((b'A'..=b'D').filter(|letter| term.weights >> (b'D' - letter) & 1 == 1));
            }
            Query::Not(inner) => {
                out.push(b'!');
                inner.write_within(4, out);
            }
            Query::Pair(operator, ..) if operator.precedence() < precedence => {
                out.extend_from_slice(b"( ");
                self.write(out);
                out.extend_from_slice(b" )");
            }
            Query::Pair(operator, sides, _) => {
                sides[0].write_within(operator.precedence(), out);
                match operator {
                    Operator::Or => out.extend_from_slice(b" | "),
                    Operator::And => out.extend_from_slice(b" & "),
                    Operator::Phrase(1) => out.extend_from_slice(b" <-> "),
                    Operator::Phrase(distance) => out.extend_from_slice(format!(" <{distance}> ").as_bytes()),
                }
                sides[1].write_within(operator.precedence() + u8::from(matches!(operator, Operator::Phrase(_))), out);
            }
        }
    }
}

/// Queries order by their size, then node by node, and words by a checksum first. Weights play no part.
pub(crate) fn encode_key(stored: &[u8], out: &mut Vec<u8>) {
    let query = Query::from_bytes(stored).unwrap_or(Query::Nothing);
    key::encode_int(query.nodes().count() as i64, out);
    key::encode_int(query.terms().map(|term| term.lexeme.len() as i64).sum(), out);
    encode_node(&query, out);
}

fn encode_node(node: &Query, out: &mut Vec<u8>) {
    match node {
        Query::Nothing => {}
        Query::Pair(operator, sides, _) => {
            out.push([Operator::Or, Operator::And].iter().position(|it| it == operator).map_or(0, |at| at as u8 + 1));
            sides.iter().rev().for_each(|side| encode_node(side, out));
            key::encode_int(if let Operator::Phrase(distance) = *operator { -i64::from(distance) } else { 0 }, out);
        }
        Query::Not(inner) => {
            out.push(3);
            encode_node(inner, out);
        }
        Query::Term(term) => {
            key::encode_int(-i64::from(checksum(&term.lexeme) as i32), out);
            key::encode_text(&Collation::C, &term.lexeme, out);
        }
    }
}

/// PostgreSQL's old CRC-32, which shifts left through the table of the one that shifts right.
pub fn checksum(bytes: &[u8]) -> u32 {
    let table = |index: u32| (0..8).fold(index, |entry, _| entry >> 1 ^ ((entry & 1) * 0xEDB8_8320));
    !bytes.iter().fold(u32::MAX, |sum, &byte| table(sum >> 24 ^ u32::from(byte)) ^ sum << 8)
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    expand: &'a mut dyn FnMut(Term) -> Result<Query>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    /// The operator that comes next, and the text after it.
    fn operator(&mut self) -> Result<Option<(Operator, &'a str)>> {
        self.rest = self.rest.trim_start();
        Ok(match self.rest.split_at_checked(1) {
            Some(("&", rest)) => Some((Operator::And, rest)),
            Some(("|", rest)) => Some((Operator::Or, rest)),
            Some(("<", rest)) => match rest.split_once('>') {
                Some(("-", rest)) => Some((Operator::Phrase(1), rest)),
                Some((digits, rest)) if !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_digit()) => {
                    Some((Operator::phrase(digits.parse().unwrap_or(-1))?, rest))
                }
                _ => None,
            },
            _ => None,
        })
    }

    fn expression(&mut self, above: u8, depth: usize) -> Result<Query> {
        let mut query = self.operand(check_depth(depth + 1)?)?;
        while let Some((operator, rest)) = self.operator()?.filter(|next| next.0.precedence() > above) {
            self.rest = rest;
            query = query.join(operator, self.expression(operator.precedence(), depth + 1)?)?;
        }
        Ok(query)
    }

    fn operand(&mut self, depth: usize) -> Result<Query> {
        let text = self.text;
        let malformed = || syntax_error("tsquery", text);
        if self.eat('!') {
            return self.expression(3, depth)?.negated();
        }
        if self.eat('(') {
            let inner = self.expression(0, depth + 1)?;
            return if self.eat(')') { Ok(inner) } else { Err(malformed()) };
        }
        let lexeme = if self.rest.starts_with(':') { None } else { take_lexeme(&mut self.rest, ":!&|()<") };
        let mut term = Term { lexeme: lexeme.ok_or_else(malformed)?.into_bytes(), weights: 0, is_prefix: false };
        check_length(&term.lexeme)?;
        if let Some(after) = self.rest.strip_prefix(':') {
            let marks;
            (marks, self.rest) =
                after.split_at(after.bytes().take_while(|&c| c == b'*' || weight_of(c).is_some()).count());
            term.is_prefix = marks.contains('*');
            term.weights = marks.bytes().filter_map(weight_of).fold(0, |weights, weight| weights | 1 << weight);
        }
        (self.expand)(term)
    }
}
