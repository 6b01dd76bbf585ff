//! Where a match ends and what its groups hold, by PostgreSQL's rules rather than Perl's.
//!
//! A whole expression prefers its longest or its shortest match, as its first repetition does. That match is then shared
//! out among the parts, earlier ones first, each by its own preference. So `Y*?([0-9]{1,3})` finds `1` in `Y123`.
//!
//! The library finds where a match starts. The rest is done here with sets of positions, only for the expressions on
//! which the two rules can differ. There a back reference at first stands for its group's pattern. It is checked as the match is
//! shared out, and if it fails the next preferred way is tried.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Assertion, Expr, LookAround};
use pgsub_types::{Interrupt, Result};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::translate::Translated;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Prefer {
    Longest,
    Shortest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Backward,
}

enum Shape {
    Char(ClassUnicode),
    Assertion(Assertion),
    Look { inner: Box<Node>, direction: Direction, wanted: bool },
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Group(usize, Rc<Node>),
    Reference { group: usize, like: Rc<Node>, ignore_case: bool },
    Repeat { inner: Box<Node>, least: usize, most: usize },
}

pub(super) struct Node {
    shape: Shape,
    prefer: Option<Prefer>,
    /// It has a group or a back reference.
    captures: bool,
    pub has_reference: bool,
    /// Its parts do not all have one preference.
    is_mixed: bool,
    has_choice: bool,
}

/// How far the reading of a pattern has come.
struct Seen<'a> {
    /// What each has in it, once it is closed.
    groups: Vec<Option<Rc<Node>>>,
    are_exact: std::slice::Iter<'a, bool>,
}

fn class_of(pattern: &str, ignore_case: bool) -> Option<ClassUnicode> {
    match ParserBuilder::new().case_insensitive(ignore_case).build().parse(pattern).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            Some(ClassUnicode::new(str::from_utf8(&literal.0).ok()?.chars().map(|c| ClassUnicodeRange::new(c, c))))
        }
        _ => Some(ClassUnicode::empty()),
    }
}

impl Node {
    /// `None` if the library's answer stands, because the rules agree.
    pub fn of_pattern(translated: &Translated) -> Option<Node> {
        let mut seen = Seen { groups: Vec::new(), are_exact: translated.are_exact.iter() };
        let node = Node::of(&Expr::parse_tree(&translated.pattern).ok()?.expr, &mut seen)?;
        let is_plain = !node.is_mixed && !(node.has_choice && (node.captures || node.prefer == Some(Prefer::Shortest)));
        (!is_plain || node.has_reference || node.repeats_group()).then_some(node)
    }

    fn of(expr: &Expr, seen: &mut Seen) -> Option<Node> {
        let (shape, own) = match expr {
            Expr::Empty => (Shape::Sequence(Vec::new()), None),
            Expr::Any { newline, .. } => (Shape::Char(class_of(if *newline { "(?s)." } else { "." }, false)?), None),
            Expr::Delegate { inner, casei } => (Shape::Char(class_of(inner, *casei)?), None),
            Expr::Literal { val, casei } => {
                let class = |c: char| class_of(&regex_syntax::escape(&c.to_string()), *casei);
                let chars = val.chars().map(|c| Some(Node::new(Shape::Char(class(c)?), None)));
                (Shape::Sequence(chars.collect::<Option<_>>()?), None)
            }
            Expr::Assertion(assertion) => (Shape::Assertion(*assertion), None),
            Expr::LookAround(inner, kind) => {
                let is_ahead = matches!(kind, LookAround::LookAhead | LookAround::LookAheadNeg);
                let direction = if is_ahead { Direction::Forward } else { Direction::Backward };
                let wanted = matches!(kind, LookAround::LookAhead | LookAround::LookBehind);
                (Shape::Look { inner: Node::of(inner, seen)?.into(), direction, wanted }, None)
            }
            Expr::Concat(parts) => (Shape::Sequence(Node::of_each(parts, seen)?), None),
            Expr::Alt(parts) => (Shape::Choice(Node::of_each(parts, seen)?), Some(Prefer::Longest)),
            Expr::Group(inner) => {
                seen.groups.push(None);
                let (number, inner) = (seen.groups.len(), Rc::new(Node::of(inner, seen)?));
                seen.groups[number - 1] = Some(inner.clone());
                (Shape::Group(number, inner), None)
            }
            &Expr::Repeat { ref child, lo, hi, greedy } => {
                let shape = Shape::Repeat { inner: Node::of(child, seen)?.into(), least: lo, most: hi };
                let is_exact = greedy && lo == hi && seen.are_exact.next() == Some(&true);
                (shape, (!is_exact).then_some(if greedy { Prefer::Longest } else { Prefer::Shortest }))
            }
            &Expr::Backref { group, casei } => {
                (Shape::Reference { group, like: seen.groups.get(group - 1)?.clone()?, ignore_case: casei }, None)
            }
            _ => return None,
        };
        Some(Node::new(shape, own))
    }

    fn of_each(parts: &[Expr], seen: &mut Seen) -> Option<Vec<Node>> {
        parts.iter().map(|part| Node::of(part, seen)).collect()
    }

    fn new(shape: Shape, own: Option<Prefer>) -> Node {
        let parts = shape.parts();
        let prefer = own.or_else(|| parts.iter().find_map(|part| part.prefer));
        Node {
            prefer,
            captures: matches!(shape, Shape::Group(..) | Shape::Reference { .. })
                || parts.iter().any(|part| part.captures),
            has_reference: matches!(shape, Shape::Reference { .. }) || parts.iter().any(|part| part.has_reference),
            is_mixed: parts.iter().any(|part| part.is_mixed || part.prefer.is_some() && part.prefer != prefer),
            has_choice: matches!(shape, Shape::Choice(_)) || parts.iter().any(|part| part.has_choice),
            shape,
        }
    }

    fn repeats_group(&self) -> bool {
        matches!(self.shape, Shape::Repeat { most: 2.., .. }) && self.captures
            || self.shape.parts().iter().any(Node::repeats_group)
    }

    /// Corrects the match that the library found: the whole, then each group. False if PostgreSQL finds none there.
    pub fn settle(&self, text: &str, found: &mut Groups, interrupt: &Interrupt) -> Result<bool> {
        let Some(Range { start, end }) = found[0].clone() else { return Ok(false) };
        let needs_more =
            (self.is_mixed || self.has_reference && self.has_choice) && self.prefer != Some(Prefer::Shortest);
        // The library's match may hang on a back reference that PostgreSQL fails, so that a longer one is needed.
        let limits = [(!needs_more).then_some(end), (needs_more || self.has_reference).then_some(text.len())];
        for limit in limits.into_iter().flatten() {
            let mut matcher = Matcher { text, within: start..limit, is_loose: false, interrupt };
            for end in ranked(self.prefer, matcher.step(self, vec![start], Direction::Forward)?) {
                let mut groups = vec![None; found.len()];
                (groups[0], matcher.within) = (Some(start..end), start..end);
                if matcher.share(self, start..end, &mut groups)? {
                    found.clone_from_slice(&groups);
                    return Ok(true);
                }
            }
        }
        Ok(!self.has_reference)
    }
}

impl Shape {
    fn parts(&self) -> &[Node] {
        match self {
            Shape::Sequence(parts) | Shape::Choice(parts) => parts,
            Shape::Group(_, inner) => std::slice::from_ref(inner),
            Shape::Repeat { inner, .. } => std::slice::from_ref(inner),
            _ => &[],
        }
    }
}

fn pick(prefer: Option<Prefer>, ends: impl Iterator<Item = usize>) -> Option<usize> {
    if prefer == Some(Prefer::Shortest) { ends.min() } else { ends.max() }
}

/// The most preferred first.
fn ranked(prefer: Option<Prefer>, mut ends: Positions) -> Positions {
    ends.sort_unstable();
    if prefer != Some(Prefer::Shortest) {
        ends.reverse();
    }
    ends
}

type Groups = [Option<Range<usize>>];

/// Byte offsets, without duplicates.
type Positions = Vec<usize>;

struct Matcher<'a> {
    text: &'a str,
    within: Range<usize>,
    /// It is matching a back reference, which repeats only the text of its group and not its surroundings.
    is_loose: bool,
    interrupt: &'a Interrupt,
}

impl Matcher<'_> {
    fn holds(&self, assertion: Assertion, at: usize) -> bool {
        let (before, after) = (self.text[..at].chars().next_back(), self.text[at..].chars().next());
        let [ends_word, starts_word] = [before, after].map(|c| c.is_some_and(regex_syntax::is_word_character));
        match assertion {
            Assertion::StartText => before.is_none(),
            Assertion::StartLine { .. } => before.is_none_or(|c| c == '\n'),
            Assertion::EndLine { .. } => after.is_none_or(|c| c == '\n'),
            Assertion::LeftWordBoundary => !ends_word && starts_word,
            Assertion::RightWordBoundary => ends_word && !starts_word,
            Assertion::WordBoundary => ends_word != starts_word,
            Assertion::NotWordBoundary => ends_word == starts_word,
            _ => after.is_none(),
        }
    }

    /// Where matching the node from any of these positions can lead.
    fn step(&self, node: &Node, mut from: Positions, direction: Direction) -> Result<Positions> {
        match &node.shape {
            _ if from.is_empty() => {}
            Shape::Char(class) => from.retain_mut(|at| {
                let next = match direction {
                    Direction::Forward => self.text[*at..self.within.end].chars().next(),
                    Direction::Backward => self.text[self.within.start..*at].chars().next_back(),
                };
                next.is_some_and(|c| {
                    *at = if direction == Direction::Forward { *at + c.len_utf8() } else { *at - c.len_utf8() };
                    let ranges = class.ranges();
                    ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
                })
            }),
            Shape::Assertion(_) | Shape::Look { .. } if self.is_loose => {}
            Shape::Assertion(assertion) => from.retain(|at| self.holds(*assertion, *at)),
            Shape::Look { inner, direction, wanted } => {
                let anywhere = Matcher { within: 0..self.text.len(), ..*self };
                for at in std::mem::take(&mut from) {
                    from.extend((anywhere.step(inner, vec![at], *direction)?.is_empty() != *wanted).then_some(at));
                }
            }
            Shape::Sequence(parts) => return self.step_through(parts, from, direction),
            Shape::Choice(parts) => {
                let each = parts.iter().map(|part| self.step(part, from.clone(), direction));
                from = each.collect::<Result<Vec<_>>>()?.concat();
                from.sort_unstable();
                from.dedup();
            }
            Shape::Group(_, inner) => return self.step(inner, from, direction),
            Shape::Reference { like, .. } => {
                self.interrupt.check()?;
                return Matcher { within: self.within.clone(), is_loose: true, ..*self }.step(like, from, direction);
            }
            Shape::Repeat { inner, least, most } => return self.repeat(inner, *least, *most, from, direction),
        }
        Ok(from)
    }

    fn step_through(&self, parts: &[Node], from: Positions, direction: Direction) -> Result<Positions> {
        let step = |from, part| self.step(part, from, direction);
        match direction {
            Direction::Forward => parts.iter().try_fold(from, step),
            Direction::Backward => parts.iter().rev().try_fold(from, step),
        }
    }

    fn repeat(
        &self,
        node: &Node,
        least: usize,
        most: usize,
        from: Positions,
        direction: Direction,
    ) -> Result<Positions> {
        let mut newest = (0..least).try_fold(from, |from, _| self.step(node, from, direction))?;
        let mut reached: HashSet<usize> = newest.iter().copied().collect();
        for _ in least..most {
            self.interrupt.check()?;
            newest = self.step(node, newest, direction)?;
            newest.retain(|at| reached.insert(*at));
            if newest.is_empty() {
                break;
            }
        }
        Ok(reached.into_iter().collect())
    }

    /// Fills in the groups of a node that is known to match just this range. False if a back reference then fails.
    fn share(&self, node: &Node, range: Range<usize>, groups: &mut Groups) -> Result<bool> {
        match &node.shape {
            _ if !node.captures => Ok(true),
            Shape::Group(number, inner) => {
                groups[*number] = Some(range.clone());
                self.share(inner, range, groups)
            }
            Shape::Reference { group, ignore_case, .. } => Ok(groups[*group].clone().is_some_and(|held| {
                let [held, here] = [held, range].map(|range| &self.text[range]);
                let lower = |text| str::chars(text).flat_map(char::to_lowercase);
                held == here || *ignore_case && lower(held).eq(lower(here))
            })),
            Shape::Choice(parts) => first_that_holds(parts, groups, |part, groups| {
                Ok(self.step(part, vec![range.start], Direction::Forward)?.contains(&range.end)
                    && self.share(part, range.clone(), groups)?)
            }),
            Shape::Sequence(parts) => self.share_sequence(parts, range, groups),
            Shape::Repeat { inner, least, most } if node.has_reference => {
                self.share_turns(inner, *least, *most, range, groups)
            }
            Shape::Repeat { inner, least, most } => match self.last_turn(node.prefer, inner, *least, *most, &range)? {
                Some(start) => self.share(inner, start..range.end, groups),
                None => Ok(true),
            },
            _ => Ok(true),
        }
    }

    fn share_sequence(&self, parts: &[Node], range: Range<usize>, groups: &mut Groups) -> Result<bool> {
        if !parts.iter().any(|part| part.captures) {
            return Ok(true);
        }
        self.interrupt.check()?;
        // Neighbours with no groups and one preference count as one part.
        let mut prefer = None;
        let plain = parts.iter().take_while(|part| {
            !part.captures && !part.is_mixed && part.prefer.is_none_or(|own| *prefer.get_or_insert(own) == own)
        });
        let (first, rest) = parts.split_at(plain.count().max(1));
        let ends = self.step_through(first, vec![range.start], Direction::Forward)?;
        let starts = self.step_through(rest, vec![range.end], Direction::Backward)?;
        first_that_holds(meet(prefer.or(first[0].prefer), ends, starts), groups, |middle, groups| {
            Ok(self.share(&first[0], range.start..middle, groups)?
                && self.share_sequence(rest, middle..range.end, groups)?)
        })
    }

    /// For a repetition with a back reference, every turn of which must be checked.
    fn share_turns(
        &self,
        node: &Node,
        least: usize,
        most: usize,
        range: Range<usize>,
        groups: &mut Groups,
    ) -> Result<bool> {
        // A reference to a group that matched nothing fails, even where it may be left out.
        if matches!(node.shape, Shape::Reference { group, .. } if groups[group].is_none()) && most > 0 {
            return Ok(false);
        }
        // An empty range gets one turn if that holds, which sets the groups.
        if range.is_empty() && least == 0 && self.last_turn(None, node, least, most, &range)?.is_some() {
            return first_that_holds([range], groups, |range, groups| self.share(node, range, groups)).map(|_| true);
        }
        let (mut tried, mut untried) = (HashSet::new(), vec![(0, range.start..range.start, groups.to_vec())]);
        while let Some((turn, taken, mut held)) = untried.pop() {
            self.interrupt.check()?;
            if turn > 0 && !self.share(node, taken.clone(), &mut held)? {
                continue;
            } else if taken.end == range.end && turn >= least {
                groups.clone_from_slice(&held);
                return Ok(true);
            } else if turn < most && tried.insert((taken.end, if most == usize::MAX { turn.min(least) } else { turn }))
            {
                let ends = ranked(node.prefer, self.step(node, vec![taken.end], Direction::Forward)?).into_iter().rev();
                let ends = ends.filter(|end| *end <= range.end && (*end > taken.end || turn < least));
                untried.extend(ends.map(|end| (turn + 1, taken.end..end, groups.to_vec())));
            }
        }
        Ok(false)
    }

    /// Where the last turn of a repetition starts, which is the one that its groups remember.
    fn last_turn(
        &self,
        prefer: Option<Prefer>,
        node: &Node,
        least: usize,
        most: usize,
        range: &Range<usize>,
    ) -> Result<Option<usize>> {
        let ends_from = |start: usize| self.step(node, vec![start], Direction::Forward);
        if least > 0 {
            let ends = self.repeat(node, least - 1, most - 1, vec![range.start], Direction::Forward)?;
            return Ok(meet(prefer, ends, self.step(node, vec![range.end], Direction::Backward)?).first().copied());
        }
        if range.is_empty() {
            let takes_turn =
                most > 0 && node.prefer != Some(Prefer::Shortest) && ends_from(range.end)?.contains(&range.end);
            return Ok(takes_turn.then_some(range.end));
        }
        let (mut start, mut can_finish) = (range.start, HashSet::new());
        for turn in 1..=most {
            if turn == 1 || most != usize::MAX {
                can_finish =
                    self.repeat(node, 0, most - turn, vec![range.end], Direction::Backward)?.into_iter().collect();
            }
            let ends = ends_from(start)?.into_iter().filter(|end| *end > start && can_finish.contains(end));
            match pick(node.prefer, ends) {
                Some(end) if end < range.end => start = end,
                _ => break,
            }
        }
        Ok(Some(start))
    }
}

/// Leaves the groups as the first choice that holds has set them.
fn first_that_holds<T>(
    choices: impl IntoIterator<Item = T>,
    groups: &mut Groups,
    mut holds: impl FnMut(T, &mut Groups) -> Result<bool>,
) -> Result<bool> {
    let before = groups.to_vec();
    for choice in choices {
        if holds(choice, groups)? {
            return Ok(true);
        }
        groups.clone_from_slice(&before);
    }
    Ok(false)
}

/// The positions where one part can end and the next can start, the most preferred first.
fn meet(prefer: Option<Prefer>, ends: Positions, mut starts: Positions) -> Positions {
    starts.sort_unstable();
    ranked(prefer, ends.into_iter().filter(|end| starts.binary_search(end).is_ok()).collect())
}
