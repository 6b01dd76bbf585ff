//! Facts about expressions and plans that decide which rewrites are sound.

use pgsub_functions::Comparison;

use crate::plan::{BoolTest, ColumnId, ColumnSet, Expr, ExprKind, Plan, Quantifier};

/// Substituting into anything larger could make it grow without bound.
const SUBSTITUTED_NODES_MAX: usize = 500;

/// Whether the condition cannot be true where all these columns are null.
pub(super) fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match &condition.kind {
        ExprKind::And(parts) => parts.iter().any(|part| rejects_nulls(part, columns)),
        ExprKind::Or(parts) => parts.iter().all(|part| rejects_nulls(part, columns)),
        ExprKind::IsNull { arg, negated: true, .. } | ExprKind::Is(arg, BoolTest::True | BoolTest::False) => {
            is_null_with(arg, columns)
        }
        ExprKind::Quantified { quantifier: Quantifier::Any, left, operator, .. } => {
            operator.function.strict && is_null_with(left, columns)
        }
        _ => is_null_with(condition, columns),
    }
}

fn is_null_with(expr: &Expr, columns: &ColumnSet) -> bool {
    match &expr.kind {
        ExprKind::Column(id) => columns.contains(*id),
        ExprKind::Call(callee, args) => callee.function.strict && args.iter().any(|arg| is_null_with(arg, columns)),
        ExprKind::Not(arg) | ExprKind::Relabel(arg) | ExprKind::IoCast(arg) => is_null_with(arg, columns),
        _ => false,
    }
}

/// Whether it has a subquery that reads any of these columns.
pub(super) fn has_subquery_on(expr: &Expr, columns: &ColumnSet) -> bool {
    let mut found = false;
    expr.for_each_subquery(&mut |plan| found = found || plan.outer_columns().intersects(columns));
    found
}

/// Whether its subqueries are nested more deeply than this.
pub(super) fn is_nested_beyond(expr: &Expr, levels: usize) -> bool {
    fn is_beyond(plan: &Plan, levels: usize) -> bool {
        let mut found = false;
        plan.for_each_expr(&mut |expr| found = found || is_nested_beyond(expr, levels));
        plan.for_each_input(&mut |input| found = found || is_beyond(input, levels));
        found
    }
    let mut found = false;
    expr.for_each_subquery(&mut |plan| found = found || levels == 0 || is_beyond(plan, levels - 1));
    found
}

/// Whether the definitions may take the place of their columns in the expression.
pub(super) fn can_substitute(expr: &Expr, definitions: &[(ColumnId, Expr)]) -> bool {
    let read = expr.columns();
    let used = definitions.iter().filter(|(id, _)| read.contains(*id));
    let is_small = |expr: &Expr| {
        let mut nodes = 0;
        !expr.any(&mut |_| {
            nodes += 1;
            nodes > SUBSTITUTED_NODES_MAX
        })
    };
    used.clone().all(|(_, definition)| {
        definition.as_column().is_some() || is_repeatable(definition) && is_small(definition) && is_small(expr)
    }) && !has_subquery_on(expr, &used.map(|(id, _)| *id).collect())
}

pub(super) fn is_atom(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(_) | ExprKind::Const(_) | ExprKind::Param(_))
}

/// Whether it can neither fail nor have an effect, and so may be tested on rows that the user must not see.
pub(super) fn is_leakproof(condition: &Expr) -> bool {
    match (&condition.kind, condition.as_comparison()) {
        (_, Some((_, left, right))) => is_atom(left) && is_atom(right),
        (ExprKind::Quantified { left, operator, array, .. }, _) => {
            operator.function.comparison.is_some() && is_atom(left) && is_atom(array)
        }
        (ExprKind::IsNull { arg, .. }, _) => is_atom(arg),
        (ExprKind::And(parts) | ExprKind::Or(parts), _) => parts.iter().all(is_leakproof),
        _ => is_atom(condition),
    }
}

/// Whether it may be evaluated more often, or less, at no great cost.
pub(super) fn is_repeatable(expr: &Expr) -> bool {
    !expr.is_volatile() && !expr.has_subquery()
}

/// The sides of an equality, the first reading only `left` and the second only `right`. Enclosing rows do not count.
pub(super) fn equality_between<'a>(
    condition: &'a Expr,
    left: &ColumnSet,
    right: &ColumnSet,
) -> Option<(&'a Expr, &'a Expr)> {
    let (Comparison::Eq, a, b) = condition.as_comparison()? else { return None };
    let (of_a, of_b) = (a.columns(), b.columns());
    let is_on = |read: &ColumnSet, own, other| read.intersects(own) && !read.intersects(other);
    if condition.is_volatile() {
        None
    } else if is_on(&of_a, left, right) && is_on(&of_b, right, left) {
        Some((a, b))
    } else {
        (is_on(&of_b, left, right) && is_on(&of_a, right, left)).then_some((b, a))
    }
}

/// The same comparison of other operands, which compare as the first ones did.
pub(super) fn with_operands(comparison: &Expr, left: &Expr, right: &Expr) -> Expr {
    match &comparison.kind {
        ExprKind::Call(callee, _) => {
            Expr::new(ExprKind::Call(callee.clone(), vec![left.clone(), right.clone()]), comparison.ty.clone())
        }
        _ => unreachable!("a comparison is a call"),
    }
}

impl Plan {
    /// Whether something above may be relying on the order of its rows.
    pub fn may_be_ordered(&self) -> bool {
        match self {
            Self::Sort { .. } => true,
            Self::Scan(scan) => scan.access.ordered,
            Self::Aggregate(aggregate) => !aggregate.sorted_keys.is_empty(),
            _ => {
                let mut found = false;
                self.for_each_input(&mut |input| found = found || input.may_be_ordered());
                found
            }
        }
    }

    /// No rows, with this plan's columns.
    pub(super) fn emptied(&self) -> Self {
        Self::Values { columns: self.produced().iter().collect(), rows: Vec::new() }
    }
}
