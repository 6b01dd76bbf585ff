//! `ts_rewrite`, which replaces one part of a query by another.

use std::cmp::Ordering;

use pgsub_types::Result;
use pgsub_types::text_search::query::{Operator, Query, Term, checksum};

use super::queries::query;
use crate::Registry;

pub(super) fn register(r: &mut Registry) {
    r.bytes("ts_rewrite(tsquery, tsquery, tsquery) -> tsquery", |_, args, out| {
        let (whole, target) = (query(args[0])?, query(args[1])?);
        let rewritten = match (Tree::new(&whole), Tree::new(&target)) {
            (Some(tree), Some(target)) => {
                into_query(tree.normalized().replaced(&target.normalized(), &Tree::new(&query(args[2])?)))?
            }
            _ => whole,
        };
        rewritten.store(out);
        Ok(())
    });
}

/// Applies each pair of a target and its substitute to what the one before has left.
pub fn rewrite_by_rules(whole: &Query, rules: &[[Query; 2]]) -> Result<Query> {
    let mut tree = Tree::new(whole).map(Tree::normalized);
    for [target, substitute] in rules {
        let Some(target) = Tree::new(target).map(Tree::normalized) else { continue };
        tree = tree.and_then(|tree| tree.replaced(&target, &Tree::new(substitute))).map(Tree::normalized);
        // Each rule can deepen the tree, and a query's limit on that is what keeps the recursion safe.
        into_query(tree.clone())?;
    }
    into_query(tree)
}

/// A query whose `&` and `|` take any number of operands, listed from the right.
#[derive(Clone)]
enum Tree {
    Term(Term),
    /// With no operator, it is a negation.
    Node(Option<Operator>, Vec<Tree>),
}

fn commutes(operator: Option<Operator>) -> bool {
    matches!(operator, Some(Operator::And | Operator::Or))
}

impl Tree {
    fn new(query: &Query) -> Option<Tree> {
        Some(match query {
            Query::Nothing => return None,
            Query::Term(term) => Tree::Term(term.clone()),
            Query::Not(inner) => Tree::Node(None, vec![Tree::new(inner)?]),
            Query::Pair(operator, sides, _) => {
                Tree::Node(Some(*operator), sides.iter().rev().filter_map(Tree::new).collect())
            }
        })
    }

    /// The order in which PostgreSQL leaves operands. Weights play no part.
    fn order(&self, other: &Tree) -> Ordering {
        let rank = |operator: &Option<Operator>| match operator {
            None => (0, 0),
            Some(Operator::And) => (1, 0),
            Some(Operator::Or) => (2, 0),
            Some(Operator::Phrase(distance)) => (3, *distance),
        };
        match (self, other) {
            (Tree::Term(a), Tree::Term(b)) => {
                (checksum(&b.lexeme) as i32).cmp(&(checksum(&a.lexeme) as i32)).then(a.lexeme.cmp(&b.lexeme))
            }
            (Tree::Term(_), _) => Ordering::Greater,
            (_, Tree::Term(_)) => Ordering::Less,
            (Tree::Node(a, own), Tree::Node(b, others)) => {
                let by_operands = || own.iter().zip(others).map(|(a, b)| a.order(b)).find(|order| order.is_ne());
                let by_shape = (rank(b).0, others.len()).cmp(&(rank(a).0, own.len()));
                by_shape.then_with(|| by_operands().unwrap_or(rank(b).cmp(&rank(a))))
            }
        }
    }

    /// Flattened and sorted, so that equal queries are equal trees.
    fn normalized(self) -> Tree {
        self.flattened().sorted()
    }

    fn flattened(self) -> Tree {
        let Tree::Node(operator, operands) = self else { return self };
        let lifted = operands.into_iter().flat_map(|operand| match operand.flattened() {
            Tree::Node(inner, operands) if inner == operator && commutes(operator) => operands,
            other => vec![other],
        });
        Tree::Node(operator, lifted.collect())
    }

    fn sorted(self) -> Tree {
        let Tree::Node(operator, operands) = self else { return self };
        let mut operands: Vec<_> = operands.into_iter().map(Tree::sorted).collect();
        if commutes(operator) {
            operands.sort_by(Tree::order);
        }
        Tree::Node(operator, operands)
    }

    fn replaced(self, target: &Tree, substitute: &Option<Tree>) -> Option<Tree> {
        if self.order(target).is_eq() {
            return substitute.clone();
        }
        let Tree::Node(operator, operands) = self else { return Some(self) };
        // Each with whether it has just been put in, and so is not to be searched.
        let mut operands: Vec<_> = operands.into_iter().map(|operand| (operand, false)).collect();
        if let Tree::Node(same, wanted) = target
            && *same == operator
            && commutes(operator)
        {
            let (mut missing, mut others) = (wanted.iter().peekable(), operands.clone());
            others.retain(|(operand, _)| missing.next_if(|next| next.order(operand).is_eq()).is_none());
            if missing.peek().is_none() {
                others.extend(substitute.clone().map(|tree| (tree.sorted(), true)));
                others.sort_by(|a, b| a.0.order(&b.0));
                operands = others;
            }
        }
        let search =
            |(operand, is_new): (Tree, bool)| if is_new { Some(operand) } else { operand.replaced(target, substitute) };
        let mut left: Vec<_> = operands.into_iter().filter_map(search).collect();
        if left.len() > usize::from(operator.is_some()) { Some(Tree::Node(operator, left)) } else { left.pop() }
    }
}

fn into_query(tree: Option<Tree>) -> Result<Query> {
    match tree {
        None => Ok(Query::Nothing),
        Some(Tree::Term(term)) => Ok(Query::Term(term)),
        Some(Tree::Node(None, mut operands)) => into_query(operands.pop())?.negated(),
        Some(Tree::Node(Some(operator), mut operands)) => {
            // PostgreSQL pairs the first two, then adds the rest from the end.
            operands[2..].reverse();
            let mut operands = operands.into_iter();
            let first = into_query(operands.next())?;
            operands.try_fold(first, |right, left| into_query(Some(left))?.join(operator, right))
        }
    }
}
