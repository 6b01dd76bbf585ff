//! Runs the routines that users write, in SQL and PL/pgSQL.
//!
//! A body is parsed once per session. Each statement or expression in it is planned on first use, with the routine's
//! variables as its parameters, and planned again when the catalog or the type of a variable that it reads changes.

mod assign;
mod body;
mod built_in_trigger;
mod check;
mod convert;
mod cursor;
mod embedded;
mod formula;
mod frame;
mod interpreter;
mod loops;
mod names;
mod procedure;
mod raise;
mod result;
mod rows;

use std::sync::Arc;

use pgsub_catalog::{ParameterMode, Relation, RoutineKind, Trigger};
use pgsub_functions::Rows;
use pgsub_planner::plan::RoutineCall;
use pgsub_types::array::{ArrayBuilder, Dimension};
use pgsub_types::{Batch, Datum, Error, Result, Type, Value, Vector, bail, oid};

use self::body::{Body, Invocation};
pub(crate) use self::built_in_trigger::register;
pub(crate) use self::check::check_body;
pub(crate) use self::names::Constants;
pub(crate) use self::procedure::result_columns;
use self::result::{Results, Shape};
use crate::Context;

/// One firing of a trigger. The rows are records of the table's row type, or null.
pub(crate) struct Firing<'a> {
    pub table: &'a Relation,
    pub trigger: &'a Trigger,
    /// `INSERT`, `UPDATE`, `DELETE` or `TRUNCATE`.
    pub operation: &'static str,
    pub old: Value,
    pub new: Value,
    /// The transition tables, old and new, as arrays of such records.
    pub tables: [Value; 2],
}

impl Context {
    pub fn call_routine(
        &self,
        routine: &RoutineCall,
        types: &[Type],
        arguments: &[Datum<'_>],
        result: &Type,
    ) -> Result<Value> {
        self.with_body(routine, |body, caller| body.run(caller, body.invocation(types, arguments, result)))
            .map(Results::into_value)
    }

    /// Gives one value unless the routine returns a set.
    pub fn call_routine_set(
        &self,
        routine: &RoutineCall,
        types: &[Type],
        arguments: &[Datum<'_>],
        result: &Type,
    ) -> Result<Box<dyn Rows>> {
        self.with_body(routine, |body, caller| body.run(caller, body.invocation(types, arguments, result)))
            .map(Results::into_rows)
    }

    /// Calls it for every row of `arguments` at once, or gives `None` if its body does not allow that.
    pub fn call_routine_on_batch(
        &self,
        routine: &RoutineCall,
        types: &[Type],
        arguments: Batch,
        result: &Type,
    ) -> Result<Option<Arc<Vector>>> {
        self.with_body(routine, |body, caller| body.run_on_batch(caller, types, arguments, result))
    }

    fn with_body<T>(&self, routine: &RoutineCall, run: impl FnOnce(&Body, &Context) -> Result<T>) -> Result<T> {
        let body = Body::of(self, routine.oid, 0)?;
        if body.routine.return_type == oid::TRIGGER {
            bail!(FEATURE_NOT_SUPPORTED, "trigger functions can only be called as triggers");
        }
        // A mirrored routine confines itself.
        if routine.is_confined && body.routine.mirrored_by.is_none() {
            run(&body, &self.confined())
        } else {
            run(&body, self)
        }
    }

    /// Gives the row that the function returns, or null.
    pub(crate) fn call_trigger(&self, firing: Firing<'_>) -> Result<Value> {
        if let Some(function) = self.engine().registry().function_by_oid(firing.trigger.function) {
            return built_in_trigger::run(self, function.name, firing);
        }
        let Firing { table, trigger, operation, old, new, tables: [old_table, new_table] } = firing;
        let row_type =
            self.catalog().type_by_oid(table.row_type).ok_or_else(|| Error::internal("a table has no row type"))?;
        let rows_type =
            if trigger.old_table.is_some() || trigger.new_table.is_some() { row_type.array() } else { None };
        let rows_type = rows_type.unwrap_or(Type::TEXT);
        let when = trigger.timing.keywords();
        let mut arguments = ArrayBuilder::new();
        trigger.arguments.iter().for_each(|argument| arguments.push(Datum::from_text(argument)));
        let from_zero = Dimension { lower: 0, ..Dimension::from_one(arguments.len()) };
        // In the order of `TRIGGER_VARIABLES`.
        let given = vec![
            (Type::BOOL, false.into()),
            (rows_type.clone(), old_table),
            (rows_type, new_table),
            (row_type.clone(), new),
            (row_type.clone(), old),
            (Type::NAME, trigger.name.as_str().into()),
            (Type::TEXT, when.into()),
            (Type::TEXT, if trigger.for_each_row { "ROW" } else { "STATEMENT" }.into()),
            (Type::TEXT, operation.into()),
            (Type::OID, table.oid.into()),
            (Type::NAME, table.name.as_str().into()),
            (Type::NAME, table.name.as_str().into()),
            (Type::NAME, self.catalog().schema_name(table.schema).into()),
            (Type::INT4, (arguments.len() as i64).into()),
            (Type::TEXT_ARRAY, if arguments.is_empty() { Value::Null } else { arguments.finish_shaped(&[from_zero])? }),
        ];
        let invocation = Invocation { trigger: Some(trigger), ..Invocation::new(given, Shape::single(row_type)) };
        Body::of(self, trigger.function, trigger.oid)?.run(self, invocation).map(Results::into_value)
    }
}

impl Body {
    fn invocation(&self, types: &[Type], arguments: &[Datum<'_>], result: &Type) -> Invocation<'static> {
        let routine = &self.routine;
        let mut inputs = types.iter().cloned().zip(arguments.iter().map(|datum| datum.to_value()));
        let mut shape = Shape { is_set: routine.returns_set, ..Shape::single(result.clone()) };
        if self.is_sql() {
            return Invocation::new(inputs.collect(), shape);
        }
        // The result's type has settled those of polymorphic outputs.
        let fields =
            result.fields().filter(|_| routine.outputs().count() > 1 || routine.kind == RoutineKind::Procedure);
        let mut given = Vec::with_capacity(self.program.variables.len());
        for parameter in &routine.parameters {
            let output = || fields.and_then(|fields| fields.get(shape.outputs.len())).map_or(result, |field| &field.ty);
            let input =
                if matches!(parameter.mode, ParameterMode::Out | ParameterMode::Table) { None } else { inputs.next() };
            given.push(input.unwrap_or_else(|| (output().clone(), Value::Null)));
            if parameter.mode.is_output() {
                shape.outputs.push(given.len() - 1);
            }
        }
        given.push((Type::BOOL, false.into()));
        Invocation::new(given, shape)
    }
}
