//! `CALL`.

use pgsub_catalog::RoutineKind;
use pgsub_types::{Result, error};

use super::call::Meaning;
use super::expr::Typed;
use super::overload::{Callable, Notation};
use super::{Binder, Clause, RowExpr};
use crate::parse::ast;
use crate::plan::{Expr, ExprKind};

impl Binder<'_> {
    /// An `ExprKind::Routine` over the procedure's inputs, whose type is that of its outputs.
    pub fn procedure_call(mut self, call: &ast::Call) -> Result<RowExpr> {
        let bound = self.in_level(Vec::new(), |binder| {
            let arguments = binder.in_clause(Clause::CallArgument, |binder| binder.exprs(&call.arguments))?;
            let notation = Notation { count: arguments.len(), names: &call.argument_names, variadic: call.variadic };
            let types: Vec<_> = arguments.iter().map(|argument| argument.expr.ty.to_string()).collect();
            let meaning = binder.resolve_call(&call.name, arguments, notation).map_err(|mut error| {
                error.message = error.message.replacen("function", "procedure", 1);
                error.hint = error.hint.as_ref().map(|hint| hint.replacen("function", "procedure", 1));
                error
            })?;
            if let Meaning::Call(resolved) = meaning
                && let Callable::Routine(routine) = resolved.callable
                && routine.kind == RoutineKind::Procedure
            {
                let inputs = resolved
                    .arguments
                    .into_iter()
                    .zip(&routine.parameters)
                    .filter(|(_, parameter)| parameter.mode.is_input());
                let kind = ExprKind::Routine(
                    binder.routine_call(routine)?,
                    inputs.map(|(argument, _)| argument.expr).collect(),
                );
                return Ok(Typed::plain(Expr::new(kind, resolved.ty), call.name.position));
            }
            Err(error!(WRONG_OBJECT_TYPE, "{}({}) is not a procedure", call.name, types.join(", "))
                .with_hint("To call a function, use SELECT."))
        });
        let value = bound.map_err(|error| error.at(call.name.position))?;
        self.finish_row_expr(value, Vec::new(), None)
    }
}
