//! A comparison across `date`, `timestamp` and `timestamptz` implies bounds in the column's own type, which keys,
//! partitions and blocks can be chosen by.

use pgsub_functions::{Comparison, Function, Operator, Registry};
use pgsub_types::{Collation, Kind, Result, Type};

use super::Optimizer;
use super::properties::is_repeatable;
use crate::plan::{Callee, ColumnSet, Expr, ExprKind};

fn call(function: &'static Function, args: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(ExprKind::Call(Callee { function, collation: Collation::C }, args), ty)
}

fn bound(column: &Expr, comparison: Comparison, value: &Expr) -> Option<Expr> {
    let (registry, ty) = (Registry::builtin(), column.ty.base());
    let name = format!("{}_{}", if comparison == Comparison::Ge { "earliest" } else { "latest" }, ty.name());
    let convert = registry.functions(&name).iter().find(|function| function.arg_types[0] == *value.ty.base())?;
    let mut operators = registry.operators(comparison.operator()).iter();
    let operator = operators.find(|operator| operator.left.as_ref() == Some(ty) && operator.right == *ty)?;
    Some(call(operator.function, vec![column.clone(), call(convert, vec![value.clone()], ty.clone())], Type::BOOL))
}

fn bounds(condition: &Expr, own: &ColumnSet) -> Option<Vec<Expr>> {
    let ExprKind::Call(callee, args) = &condition.kind else { return None };
    let is_moment = |arg: &Expr| matches!(arg.ty.kind(), Kind::Date | Kind::Timestamp | Kind::TimestampTz);
    let [left, right] = &args[..] else { return None };
    if !is_moment(left) || !is_moment(right) || left.ty.kind() == right.ty.kind() || !is_repeatable(condition) {
        return None;
    }
    let is_called = |operator: &Operator| std::ptr::eq(operator.function, callee.function);
    let mut comparisons = Comparison::ALL.into_iter();
    let comparison = comparisons.find(|it| Registry::builtin().operators(it.operator()).iter().any(is_called))?;
    let sides = [(left, comparison, right), (right, comparison.commuted(), left)];
    let (column, comparison, value) = sides.into_iter().find(|(column, _, value)| {
        column.as_column().is_some_and(|id| own.contains(id)) && !value.columns().intersects(own)
    })?;
    let edges: &[_] = match comparison {
        Comparison::Gt | Comparison::Ge => &[Comparison::Ge],
        Comparison::Lt | Comparison::Le => &[Comparison::Le],
        Comparison::Eq => &[Comparison::Ge, Comparison::Le],
        Comparison::Ne => &[],
    };
    edges.iter().map(|edge| bound(column, *edge, value)).collect()
}

impl Optimizer<'_> {
    /// For the conditions on a table that has the columns `own`.
    pub(super) fn add_bounds_of_moments(&mut self, conditions: &mut Vec<Expr>, own: &ColumnSet) -> Result<()> {
        for at in (0..conditions.len()).rev() {
            for mut implied in bounds(&conditions[at], own).unwrap_or_default() {
                self.simplify(&mut implied)?;
                conditions.insert(at, implied);
            }
        }
        Ok(())
    }
}
