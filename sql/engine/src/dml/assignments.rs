//! The `SET` list of an update.

use pgsub_planner::bind;
use pgsub_planner::plan::{ColumnId, Columns, Expr, ExprKind, SubqueryKind};
use pgsub_types::{Batch, Result};

use crate::Context;
use crate::exec::{Bindings, Expression};

#[derive(Default)]
pub(super) struct Assignments {
    /// The volatile subqueries that fill several columns each. They run once, and the values read them after the frame.
    shared: Vec<Expression>,
    /// By position in the table.
    values: Vec<(usize, Expression)>,
}

impl Assignments {
    pub fn compile(
        mut values: bind::Assignments,
        frame: &[ColumnId],
        columns: &Columns,
        context: &Context,
    ) -> Result<Self> {
        let mut found = Vec::new();
        for (_, value) in &values {
            value.any(&mut |expr| {
                found.extend(volatile_result(expr).map(|id| (id, expr.clone())));
                false
            });
        }
        let (mut layout, mut shared) = (frame.to_vec(), Vec::new());
        while let Some((id, subquery)) = found.pop() {
            if found.extract_if(.., |(other, _)| *other == id).count() > 0 {
                values.iter_mut().for_each(|(_, value)| read_as_column(value, id));
                shared.push(Expression::compile(subquery, frame, columns, context)?);
                layout.push(id);
            }
        }
        let compile = |(at, value)| Ok((at, Expression::compile(value, &layout, columns, context)?));
        Ok(Self { shared, values: values.into_iter().map(compile).collect::<Result<_>>()? })
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.values.iter().map(|(at, _)| *at)
    }

    /// The old rows, whose columns are at `old` in the frame, with the new values in them.
    pub fn apply(&self, old: &[usize], frame: &Batch, bindings: &Bindings, context: &Context) -> Result<Batch> {
        let mut input = std::borrow::Cow::Borrowed(frame);
        for subquery in &self.shared {
            input.to_mut().columns.push(subquery.evaluate(frame, bindings, context)?);
        }
        let mut columns: Vec<_> = old.iter().map(|at| frame.columns[*at].clone()).collect();
        for (at, value) in &self.values {
            columns[*at] = value.evaluate(&input, bindings, context)?;
        }
        Ok(Batch::new(columns, frame.rows))
    }
}

/// The column that a volatile scalar subquery gives, by which its copies are known.
fn volatile_result(expr: &Expr) -> Option<ColumnId> {
    let ExprKind::Subquery(subquery) = &expr.kind else { return None };
    let SubqueryKind::Scalar(id) = subquery.kind else { return None };
    subquery.plan.is_volatile().then_some(id)
}

fn read_as_column(expr: &mut Expr, id: ColumnId) {
    if volatile_result(expr) == Some(id) {
        expr.kind = ExprKind::Column(id);
    }
    expr.for_each_child_mut(&mut |child| read_as_column(child, id));
}
