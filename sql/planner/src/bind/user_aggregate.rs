//! Aggregates that users define. A built-in one folds the rows by the transition function, and gives the last state as
//! a record of one field, or null for no rows. The final function is an ordinary call around that.

use pgsub_catalog::{Aggregate, Routine, RoutineKind};
use pgsub_functions::CastContext;
use pgsub_types::{Error, NO_TYPMOD, Oid, Result, Type, Value};

use super::aggregate::Marks;
use super::call::{Resolved, types_of};
use super::column::record_type;
use super::expr::Typed;
use super::overload::{Callable, Candidate};
use super::{Binder, RowExpr};
use crate::parse::ast;
use crate::plan::{Expr, ExprKind};

impl<'a> Binder<'a> {
    pub(super) fn user_aggregate(
        &mut self,
        call: &ast::Call,
        (routine, aggregate): (&'a Routine, &Aggregate),
        mut resolved: Resolved<'a>,
        before: &Marks,
    ) -> Result<Typed> {
        self.routine_call(routine)?;
        let (position, given) = (call.name.position, types_of(&resolved.arguments));
        let instance = self.instance(&self.parameter_types(resolved.callable), &given)?;
        let state_type = instance.resolve(&self.type_of_oid(aggregate.state_type))?;
        let initial = match &aggregate.initial_state {
            Some(text) => self.promote(Typed::string(text, position), &state_type)?,
            None => self.typed(Expr::null(state_type.clone()), NO_TYPMOD, position),
        };
        let oid = Typed::plain(Expr::constant(Value::Int(routine.oid.into()), Type::OID), position);
        resolved.arguments.splice(0..0, [oid, initial.clone()]);
        resolved.ty = record_type([("state".to_owned(), &initial)].into_iter());
        let fold = self.registry.functions("pgsub_fold").first().ok_or_else(|| Error::internal("no pgsub_fold"))?;
        let folded = self.aggregate_or_window(call, fold, resolved, before)?.expr;
        let last = Expr::new(ExprKind::Field(folded.clone().into(), 0), state_type);
        let state = initial.like(ExprKind::Case(vec![(folded.null_test(true), last)], initial.expr.clone().into()));
        let Some(finish) = aggregate.finish else { return Ok(state) };
        // A final function may take a null for each argument, to settle its polymorphic types.
        let extras = given.into_iter().map(|ty| Typed::plain(Expr::null(ty), position));
        self.support_call(finish, [state].into_iter().chain(extras).collect())
    }

    /// The next state. The inputs are the state and then the aggregate's arguments, with these types.
    pub fn aggregate_step(mut self, aggregate: Oid, types: &[Type]) -> Result<RowExpr> {
        let Some(RoutineKind::Aggregate(aggregate)) = self.catalog.routine(aggregate).map(|routine| &routine.kind)
        else {
            return Err(Error::unsupported("folding by anything but an aggregate"));
        };
        let inputs: Vec<_> = types.iter().map(|ty| self.columns.add("", ty.clone())).collect();
        let arguments = inputs.iter().map(|id| self.typed(self.columns.reference(*id), NO_TYPMOD, 0)).collect();
        let next = self.in_level(Vec::new(), |binder| {
            let next = binder.support_call(aggregate.transition, arguments)?;
            binder.coerce(next, &types[0], NO_TYPMOD, CastContext::Assignment)
        })?;
        self.finish_row_expr(next, inputs, None)
    }

    /// A call of the function with as many of the arguments as it takes.
    pub(super) fn support_call(&mut self, function: Oid, mut arguments: Vec<Typed>) -> Result<Typed> {
        let own = self.catalog.routine(function).map(|routine| Callable::Routine(routine));
        let callable = own.or_else(|| self.registry.function_by_oid(function).map(Callable::Builtin));
        let callable = callable.ok_or_else(|| Error::internal(format!("function {function} does not exist")))?;
        let declared = self.parameter_types(callable);
        arguments.truncate(declared.len());
        let resolved = self.apply(Candidate::positional(callable, declared), arguments)?;
        self.finish_call(resolved, 0)
    }
}
