//! A function whose body is one expression is evaluated on whole batches, as if it stood in the query.

use std::sync::Arc;

use pgsub_functions::Volatility;
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::plpgsql::ast::{Action, Sql, Step};
use pgsub_planner::plan::{ColumnId, Expr, ExprKind};
use pgsub_types::{Batch, Datum, Error, Kind, Result, Type, Vector};

use super::body::Body;
use super::convert::is_same_type;
use super::frame::Frame;
use super::names::Resolver;
use crate::Context;
use crate::exec::{Bindings, Expression};

pub(super) struct Formula {
    scope_id: u64,
    types: Vec<Type>,
    /// `None` if the function must be called row by row after all.
    expression: Option<Expression>,
}

impl Body {
    fn only_expression(&self) -> Option<(&Step, &Sql)> {
        let steps = match &self.program.body[..] {
            [Step { action: Action::Block { declarations, body, handlers: None, .. }, .. }]
                if declarations.is_empty() =>
            {
                body
            }
            _ => &self.program.body,
        };
        match &steps[..] {
            [step @ Step { action: Action::Result(sql) | Action::Return(Some(sql)), .. }]
                if self.routine.settings.is_empty() =>
            {
                Some((step, sql))
            }
            _ => None,
        }
    }

    pub fn run_on_batch(
        &self,
        caller: &Context,
        types: &[Type],
        arguments: Batch,
        result: &Type,
    ) -> Result<Option<Arc<Vector>>> {
        let Some((step, sql)) = self.only_expression() else { return Ok(None) };
        let context = caller.with_nesting(self.nesting(caller)?);
        let fits = |known: &Arc<Formula>| {
            known.scope_id == context.scope_id() && known.types.iter().zip(types).all(|(a, b)| is_same_type(a, b))
        };
        let known = self.formula.lock().clone().filter(fits);
        let formula = known.unwrap_or_else(|| {
            let expression = self.compile(sql, &context, types, result);
            self.formula
                .lock()
                .insert(Arc::new(Formula { scope_id: context.scope_id(), types: types.to_vec(), expression }))
                .clone()
        });
        let Some(expression) = &formula.expression else { return Ok(None) };
        let evaluate = |rows: &Batch| {
            let values = expression.evaluate(rows, &Bindings::default(), &context);
            values
                .map_err(|error| Error::without_position(error).with_context(self.place(Some(step), context.catalog())))
        };
        if !self.routine.strict || arguments.columns.iter().all(|column| !column.has_nulls()) {
            return evaluate(&arguments).map(Some);
        }
        let is_called = |row: usize| arguments.row(row).all(|argument| !argument.is_null());
        let values = evaluate(
            &arguments.take(&Vec::from_iter((0..arguments.rows as u32).filter(|row| is_called(*row as usize)))),
        )?;
        let mut values = values.iter();
        let spread =
            (0..arguments.rows).map(|row| if is_called(row) { values.next().unwrap_or_default() } else { Datum::Null });
        Ok(Some(Arc::new(spread.collect())))
    }

    /// A mistake in it is left for a plain call to report.
    fn compile(&self, sql: &Sql, context: &Context, types: &[Type], result: &Type) -> Option<Expression> {
        let frame =
            Frame::new(self, context.clone(), &mut self.invocation(types, &vec![Datum::Null; types.len()], result));
        let names = Resolver::new(&frame, Some(sql.scope));
        let mut bound = names
            .binder(context)
            .row_expr(sql.expression.as_ref()?, RowScope::None, Clause::CallArgument, Expected::Any)
            .ok()?;
        // Each call of a volatile function sees what the one before it wrote.
        let has_own_snapshot = !frame.is_read_only();
        let needs_call = bound.expr.any(&mut |expr| match &expr.kind {
            ExprKind::Param(index) => *index >= types.len(),
            ExprKind::Routine(call, _) => has_own_snapshot && call.volatility != Volatility::Immutable,
            _ => expr.own_volatility() == Volatility::Volatile,
        });
        if needs_call || bound.expr.ty != *result || matches!(result.kind(), Kind::Record | Kind::Void) {
            return None;
        }
        let inputs = Vec::from_iter(types.iter().map(|ty| bound.columns.add("", ty.clone())));
        read_columns(&mut bound.expr, &inputs);
        Expression::compile(bound.expr, &inputs, &bound.columns, context).ok()
    }
}

/// Makes each parameter a column.
fn read_columns(expr: &mut Expr, inputs: &[ColumnId]) {
    if let ExprKind::Param(index) = expr.kind {
        expr.kind = ExprKind::Column(inputs[index]);
    }
    expr.for_each_child_mut(&mut |child| read_columns(child, inputs));
}
