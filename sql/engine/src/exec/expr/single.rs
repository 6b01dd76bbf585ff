//! Evaluates an expression that reads no row, as a routine's or a look-up's do. The common forms make no vectors.

use pgsub_functions::Call;
use pgsub_planner::plan::{Expr, ExprKind};
use pgsub_types::{Datum, Result, Type, Value, record};
use smallvec::SmallVec;

use super::{Evaluator, Input, first_value};

impl Evaluator<'_> {
    pub(super) fn value(&self, expr: &Expr) -> Result<Value> {
        if let Some(value) = self.leaf(expr) {
            return value;
        }
        match &expr.kind {
            ExprKind::Call(callee, args) => {
                let (context, collation, result_type) = (self.env.context, &callee.collation, &expr.ty);
                self.with_values(args, |arg_types, row| {
                    callee.function.call(&Call { context, arg_types, result_type, collation }, row)
                })
            }
            ExprKind::Routine(routine, args) => {
                self.with_values(args, |types, row| match routine.strict && row.iter().any(|arg| arg.is_null()) {
                    true => Ok(Value::Null),
                    false => self.env.context.call_routine(routine, types, row, &expr.ty),
                })
            }
            ExprKind::Relabel(arg) => self.value(arg),
            ExprKind::Field(row, index) => Ok(self
                .value(row)?
                .datum()
                .non_null()
                .map_or(Value::Null, |row| record::field(row.bytes(), *index).to_value())),
            _ => Ok(first_value(&*self.evaluate(expr, &Input::Unit)?)),
        }
    }

    #[inline]
    fn with_values(&self, args: &[Expr], call: impl FnOnce(&[Type], &[Datum<'_>]) -> Result<Value>) -> Result<Value> {
        match args {
            [only] => call(std::slice::from_ref(&only.ty), &[self.value(only)?.datum()]),
            [left, right] => {
                call(&[left.ty.clone(), right.ty.clone()], &[self.value(left)?.datum(), self.value(right)?.datum()])
            }
            _ => {
                let values = args.iter().map(|arg| self.value(arg)).collect::<Result<SmallVec<[Value; 4]>>>()?;
                let types: SmallVec<[Type; 4]> = args.iter().map(|arg| arg.ty.clone()).collect();
                call(&types, &values.iter().map(Value::datum).collect::<SmallVec<[_; 4]>>())
            }
        }
    }
}
