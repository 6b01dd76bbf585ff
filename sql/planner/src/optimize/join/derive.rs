//! Conditions that follow from a region's, and that can be tested sooner or join other pairs of members.

use pgsub_functions::Comparison;

use super::Region;
use crate::optimize::properties::{is_repeatable, with_operands};
use crate::plan::{ColumnSet, Expr, ExprKind, JoinKind};

/// More columns than this are not each compared with every other.
const CLASS_COLUMNS_MAX: usize = 8;

/// Columns, each of another member, that are all equal. Any one of their equalities does for a join.
pub(super) struct Class {
    pub columns: ColumnSet,
    /// Each is also compared with one value, so their equalities drop no further rows.
    pub is_fixed: bool,
}

fn column_equality(condition: &Expr) -> Option<(&Expr, &Expr)> {
    match condition.as_comparison()? {
        (Comparison::Eq, left, right) if left.as_column().is_some() && right.as_column().is_some() => {
            Some((left, right))
        }
        _ => None,
    }
}

impl Region {
    pub(super) fn derive_conditions(&mut self) -> Vec<Class> {
        let classes = self
            .equal_columns()
            .into_iter()
            .map(|(template, columns)| self.complete_class(&template, &columns))
            .collect();
        self.fix_outer_members();
        self.restrict_by_disjunctions();
        classes
    }

    /// Each set of equal columns, with one of its equalities.
    fn equal_columns(&self) -> Vec<(Expr, Vec<Expr>)> {
        let owner = |column: &Expr| self.owners(&column.columns());
        let is_inner = |column: &Expr| {
            self.members
                .get(owner(column).trailing_zeros() as usize)
                .is_some_and(|member| member.kind == JoinKind::Inner)
        };
        let mut classes: Vec<(Expr, Vec<Expr>)> = Vec::new();
        for condition in &self.conditions {
            let Some((left, right)) =
                column_equality(condition).filter(|(left, right)| is_inner(left) && is_inner(right))
            else {
                continue;
            };
            let mut columns = vec![left.clone(), right.clone()];
            for (_, others) in classes.extract_if(.., |(_, columns)| columns.contains(left) || columns.contains(right))
            {
                columns.extend(others.into_iter().filter(|other| other != left && other != right));
            }
            classes.push((condition.clone(), columns));
        }
        classes.retain(|(_, columns)| {
            let owners = columns.iter().fold(0, |owners, column| owners | owner(column));
            owners.count_ones() as usize == columns.len() && columns.len() <= CLASS_COLUMNS_MAX
        });
        // A column that is compared under two types is in two classes, which could then not be told apart.
        let mut seen = ColumnSet::default();
        let mut ids = classes.iter().flat_map(|(_, columns)| columns).filter_map(Expr::as_column);
        if ids.any(|id| {
            seen.contains(id) || {
                seen.insert(id);
                false
            }
        }) {
            Vec::new()
        } else {
            classes
        }
    }

    fn complete_class(&mut self, template: &Expr, columns: &[Expr]) -> Class {
        let mut derived = Vec::new();
        for (at, left) in columns.iter().enumerate() {
            for right in &columns[at + 1..] {
                let is_written =
                    |condition| [Some((left, right)), Some((right, left))].contains(&column_equality(condition));
                if !self.conditions.iter().any(is_written) {
                    derived.push(with_operands(template, left, right));
                }
            }
        }
        let mut is_fixed = false;
        if let Some((source, condition)) = columns.iter().find_map(|column| Some((column, self.fixing(column)?))) {
            is_fixed = condition.as_comparison().is_some();
            let others =
                columns.iter().filter(|column| *column != source).map(|column| moved(condition, source, column));
            derived.extend(others.filter(|condition| !self.conditions.contains(condition)));
        }
        self.conditions.extend(derived);
        Class { columns: columns.iter().filter_map(Expr::as_column).collect(), is_fixed }
    }

    /// A condition that the column equals a value, or one of several, known before the joins start.
    fn fixing(&self, column: &Expr) -> Option<&Expr> {
        let is_known = |value: &Expr| self.owners(&value.columns()) == 0 && is_repeatable(value);
        self.conditions.iter().find(|condition| match (&condition.kind, condition.as_comparison()) {
            (_, Some((Comparison::Eq, left, right))) => {
                left == column && is_known(right) || right == column && is_known(left)
            }
            (ExprKind::Quantified { left, operator, array, .. }, _) => {
                operator.function.comparison == Some(Comparison::Eq) && **left == *column && is_known(array)
            }
            _ => false,
        })
    }

    /// In `a LEFT JOIN b ON a.x = b.x WHERE a.x = 1`, only rows with `b.x = 1` can match.
    fn fix_outer_members(&mut self) {
        for at in 0..self.members.len() {
            let member = &self.members[at];
            let pairs =
                member.on.iter().filter_map(column_equality).flat_map(|(left, right)| [(left, right), (right, left)]);
            let pairs = pairs.filter(|(other, own)| {
                own.columns().is_subset(&member.columns) && !other.columns().is_subset(&member.columns)
            });
            let derived: Vec<_> =
                pairs.filter_map(|(other, own)| Some(moved(self.fixing(other)?, other, own))).collect();
            self.members[at].on.extend(derived);
        }
    }

    /// `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` needs `a.x = 1 OR a.x = 3`.
    fn restrict_by_disjunctions(&mut self) {
        let mut derived = Vec::new();
        for condition in &self.conditions {
            let ExprKind::Or(arms) = &condition.kind else { continue };
            let owners = self.owners(&condition.columns());
            if owners.count_ones() < 2 || !is_repeatable(condition) {
                continue;
            }
            for at in
                (0..self.members.len()).filter(|at| owners & 1 << at != 0 && self.members[*at].kind == JoinKind::Inner)
            {
                let own_part = |arm: &Expr| {
                    let parts: Vec<_> = arm
                        .conjuncts()
                        .iter()
                        .filter(|part| self.owners(&part.columns()) == 1 << at)
                        .cloned()
                        .collect();
                    (!parts.is_empty()).then(|| Expr::and(parts))
                };
                derived.extend(arms.iter().map(own_part).collect::<Option<Vec<_>>>().map(Expr::or));
            }
        }
        self.conditions.extend(derived);
    }
}

/// The same condition on another column.
fn moved(condition: &Expr, from: &Expr, to: &Expr) -> Expr {
    let mut condition = condition.clone();
    condition.for_each_child_mut(&mut |operand| {
        if operand == from {
            *operand = to.clone();
        }
    });
    condition
}
