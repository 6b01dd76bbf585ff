//! The constructs that PostgreSQL stores as others: `BETWEEN`, `IN`, comparisons of rows and `IS NOT DISTINCT FROM`.

use super::Writer;
use crate::parse::ast::{Expr, ExprKind, IsTest, QualifiedName};

/// Nodes made here stand at a position that the trace knows nothing of, so their type is boolean.
const NOWHERE: usize = usize::MAX;

fn node(kind: ExprKind) -> Expr {
    Expr::new(kind, NOWHERE)
}

fn binary(symbol: &str, left: &Expr, right: &Expr) -> Expr {
    Expr::binary(QualifiedName::bare(symbol, NOWHERE), left.clone(), right.clone())
}

fn joined(mut tests: Vec<Expr>, is_either: bool) -> Expr {
    match tests.len() {
        1 => tests.remove(0),
        _ if is_either => node(ExprKind::Or(tests)),
        _ => node(ExprKind::And(tests)),
    }
}

impl Writer<'_> {
    pub(super) fn rewritten(&self, expr: &Expr) -> Option<Expr> {
        Some(match &expr.kind {
            ExprKind::Between { operand, low, high, symmetric, negated } => {
                let (above, below) = if *negated { ("<", ">") } else { (">=", "<=") };
                let within =
                    |low, high| joined(vec![binary(above, operand, low), binary(below, operand, high)], *negated);
                if *symmetric {
                    joined(vec![within(low, high), within(high, low)], !negated)
                } else {
                    within(low, high)
                }
            }
            ExprKind::InList { operand, list, negated } => self.in_list(operand, list, *negated),
            ExprKind::Distinct { left, right, negated } if right.kind == ExprKind::Null => {
                node(ExprKind::Is { operand: left.clone(), test: IsTest::Null, negated: !negated })
            }
            ExprKind::Distinct { left, right, negated: true } => {
                let test = ExprKind::Distinct { left: left.clone(), right: right.clone(), negated: false };
                node(ExprKind::Not(node(test).into()))
            }
            ExprKind::Operator { name, left: Some(left), right } if matches!(name.name.as_str(), "=" | "<>") => {
                let (ExprKind::Row { fields: left, .. }, ExprKind::Row { fields: right, .. }) =
                    (&left.kind, &right.kind)
                else {
                    return None;
                };
                let tests = left.iter().zip(right).map(|(left, right)| binary(&name.name, left, right));
                joined(tests.collect(), name.name == "<>")
            }
            _ => return None,
        })
    }

    fn in_list(&self, operand: &Expr, list: &[Expr], negated: bool) -> Expr {
        let symbol = if negated { "<>" } else { "=" };
        let (columns, constants): (Vec<&Expr>, Vec<&Expr>) =
            list.iter().partition(|item| matches!(item.kind, ExprKind::Column(_) | ExprKind::Row { .. }));
        let types: Vec<_> = [operand].into_iter().chain(constants.iter().copied()).map(|it| self.type_of(it)).collect();
        let has_array = constants.len() > 1 && self.binder.common_type(&types).is_some_and(|ty| ty.array().is_some());
        let mut tests = Vec::new();
        if has_array {
            tests.push(node(ExprKind::QuantifiedArray {
                name: QualifiedName::bare(symbol, NOWHERE).into(),
                left: operand.clone().into(),
                all: negated,
                array: node(ExprKind::Array(constants.into_iter().cloned().collect())).into(),
            }));
        }
        let rest = if has_array { columns } else { list.iter().collect() };
        tests.extend(rest.into_iter().map(|item| binary(symbol, operand, item)));
        tests.into_iter().reduce(|left, right| joined(vec![left, right], !negated)).expect("a list is never empty")
    }

    /// The elements of the array that stands for an `IN` list.
    pub(super) fn listed<'e>(&self, array: &'e Expr) -> Option<&'e [Expr]> {
        match &array.kind {
            ExprKind::Array(elements) if array.position == NOWHERE => Some(elements),
            _ => None,
        }
    }
}
