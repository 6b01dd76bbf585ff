//! Bounds in a column's own type, which keys, partitions and blocks can be chosen by, that other conditions imply: a
//! comparison across `date`, `timestamp` and `timestamptz`, or lying in a constant range or network.

use pgsub_functions::{Comparison, Function, Operator, Registry};
use pgsub_types::network::Inet;
use pgsub_types::range::Range;
use pgsub_types::{Collation, Kind, Result, Type, Value, is_collatable};

use super::Optimizer;
use super::properties::is_repeatable;
use crate::plan::{Callee, ColumnSet, Expr, ExprKind};

fn call(function: &'static Function, args: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(ExprKind::Call(Callee { function, collation: Collation::C }, args), ty)
}

/// The value has the column's type.
fn compare(column: &Expr, comparison: Comparison, value: Expr) -> Option<Expr> {
    let (ty, mut operators) = (column.ty.base(), Registry::builtin().operators(comparison.operator()).iter());
    let operator = operators.find(|operator| operator.left.as_ref() == Some(ty) && operator.right == *ty)?;
    Some(call(operator.function, vec![column.clone(), value], Type::BOOL))
}

fn bound_of_moment(column: &Expr, comparison: Comparison, value: &Expr) -> Option<Expr> {
    let (registry, ty) = (Registry::builtin(), column.ty.base());
    let name = format!("{}_{}", if comparison == Comparison::Ge { "earliest" } else { "latest" }, ty.name());
    let convert = registry.functions(&name).iter().find(|function| function.arg_types[0] == *value.ty.base())?;
    compare(column, comparison, call(convert, vec![value.clone()], ty.clone()))
}

fn bounds_of_container(condition: &Expr, own: &ColumnSet) -> Option<Vec<Expr>> {
    let ExprKind::Call(callee, args) = &condition.kind else { return None };
    let (column, container) = match callee.function.name {
        "elem_contained_by_range" | "network_sub" | "network_subeq" => (&args[0], &args[1]),
        "range_contains_elem" | "network_sup" | "network_supeq" => (&args[1], &args[0]),
        _ => return None,
    };
    let Some(Value::Bytes(bytes)) = container.as_const() else { return None };
    if !own.contains(column.as_column()?) || is_collatable(&column.ty) {
        return None;
    }
    let edges = if container.ty.kind() == Kind::Inet {
        let network = Inet::from_bytes(bytes).network();
        [network, network.broadcast().host()].map(Inet::to_value)
    } else {
        let range = Range::from_bytes(&container.ty, bytes)?;
        [range.lower, range.upper].map(|cut| cut.value.to_value())
    };
    let edges = [Comparison::Ge, Comparison::Le].into_iter().zip(edges).filter(|(_, edge)| !edge.is_null());
    edges
        .map(|(comparison, edge)| compare(column, comparison, Expr::constant(edge, column.ty.base().clone())))
        .collect()
}

fn bounds_of_moment(condition: &Expr, own: &ColumnSet) -> Option<Vec<Expr>> {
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
    edges.iter().map(|edge| bound_of_moment(column, *edge, value)).collect()
}

impl Optimizer<'_> {
    /// For the conditions on a table that has the columns `own`.
    pub(super) fn add_implied_bounds(&mut self, conditions: &mut Vec<Expr>, own: &ColumnSet) -> Result<()> {
        for at in (0..conditions.len()).rev() {
            let bounds = bounds_of_moment(&conditions[at], own).or_else(|| bounds_of_container(&conditions[at], own));
            for mut implied in bounds.unwrap_or_default() {
                self.simplify(&mut implied)?;
                conditions.insert(at, implied);
            }
        }
        Ok(())
    }
}
