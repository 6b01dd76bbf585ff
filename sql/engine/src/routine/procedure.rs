//! DO and CALL, and the COMMIT and ROLLBACK that they may run.

use std::sync::Arc;

use pgsub_catalog::{Routine, Sql as Stored};
use pgsub_planner::bind::RowExpr;
use pgsub_planner::parse::ast::{self, Call};
use pgsub_planner::parse::plpgsql::ast::{Selector, Sql, Target};
use pgsub_planner::plan::ExprKind;
use pgsub_types::{Batch, Error, Result, Type, Value, bail, error, oid};

use super::body::{Body, Invocation};
use super::convert::unpack;
use super::frame::Frame;
use super::names::Resolver;
use super::result::Shape;
use super::rows::RowReader;
use crate::exec::{Bindings, Expression};
use crate::statement::{Outcome, Rows};
use crate::{CommandTag, Context, ResultColumn};

/// The columns that CALL gives for a procedure with this result type.
pub(crate) fn result_columns(ty: &Type) -> Option<Arc<[ResultColumn]>> {
    Some(ty.fields()?.iter().map(|field| ResultColumn::new(&field.name, field.ty.clone())).collect())
}

impl Context {
    /// DO
    pub(crate) fn run_anonymous(&self, language: &str, body: &str, may_end_transaction: bool) -> Result<()> {
        match language {
            "plpgsql" => {}
            "sql" | "c" | "internal" => {
                bail!(FEATURE_NOT_SUPPORTED, "language \"{language}\" does not support inline code execution")
            }
            _ => bail!(UNDEFINED_OBJECT, "language \"{language}\" does not exist"),
        }
        let (name, language) = ("inline_code_block".into(), language.into());
        let routine = Routine { name, language, body: Stored::new(body), return_type: oid::VOID, ..Routine::default() };
        let invocation = Invocation::new(vec![(Type::BOOL, false.into())], Shape::single(Type::VOID));
        Body::new(Arc::new(routine))?.run(self, Invocation { may_end_transaction, ..invocation }).map(drop)
    }

    /// CALL. `parameters` are those that the arguments read.
    pub(crate) fn call_procedure(
        &self,
        bound: RowExpr,
        parameters: Arc<[Value]>,
        may_end_transaction: bool,
    ) -> Result<Outcome> {
        let ExprKind::Routine(procedure, inputs) = bound.expr.kind else { return Err(Error::internal("not a call")) };
        let (bindings, types) =
            (Bindings::new(parameters), Vec::from_iter(inputs.iter().map(|input| input.ty.clone())));
        let values = inputs
            .into_iter()
            .map(|input| Expression::compile(input, &[], &bound.columns, self)?.value(&bindings, self));
        let values = values.collect::<Result<Vec<_>>>()?;
        let (body, ty) = (Body::of(self, procedure.oid, 0)?, &bound.expr.ty);
        let invocation = body.invocation(&types, &Vec::from_iter(values.iter().map(Value::datum)), ty);
        let result = body.run(self, Invocation { may_end_transaction, ..invocation })?.into_value();
        let Some(columns) = result_columns(ty) else { return Ok(Outcome::Done(CommandTag::new("CALL"))) };
        let row: Vec<Value> = unpack(ty, &result).into_iter().map(|(_, value)| value).collect();
        Rows::of_batch(columns, Batch::from_rows(row.len(), &[row]), "CALL", &self.next_statement()?).map(Outcome::Rows)
    }
}

impl Frame<'_> {
    /// CALL in PL/pgSQL, which puts the outputs into the variables that stand for them.
    pub fn call(&mut self, sql: &Sql, call: &Call, may_end_transaction: bool) -> Result<()> {
        self.advance()?;
        let bound = Resolver::new(self, Some(sql.scope)).binder(&self.context).procedure_call(call)?;
        let targets = self.output_targets(sql, call, &bound)?;
        let outcome = self.context.call_procedure(bound, self.bindings.params.clone(), may_end_transaction)?;
        self.advance()?;
        let outputs = RowReader::new(outcome).next_row()?.unwrap_or_default();
        targets.iter().zip(outputs).try_for_each(|(target, value)| self.assign(target, value))
    }

    fn output_targets(&self, sql: &Sql, call: &Call, bound: &RowExpr) -> Result<Vec<Target>> {
        let ExprKind::Routine(procedure, _) = &bound.expr.kind else { return Ok(Vec::new()) };
        let parameters = self.context.catalog().routine(procedure.oid).map_or(&[][..], |routine| &routine.parameters);
        let (program, positional) = (&self.body.program, call.arguments.len() - call.argument_names.len());
        let outputs = parameters.iter().enumerate().filter(|(_, parameter)| parameter.mode.is_output());
        let target = |(index, parameter): (usize, &pgsub_catalog::Parameter)| {
            let named = || Some(positional + call.argument_names.iter().position(|name| *name == parameter.name)?);
            let argument = if index < positional { Some(index) } else { named() }.map(|at| &call.arguments[at].kind);
            let target = match argument {
                Some(ast::ExprKind::Parameter(number)) => Some(Target::whole(*number as usize - 1)),
                Some(ast::ExprKind::Column(names)) => (program.names.find(sql.scope, names)).map(|(slot, taken)| {
                    Target { slot, path: names[taken..].iter().cloned().map(Selector::Field).collect() }
                }),
                _ => None,
            };
            match target {
                Some(Target { slot, .. }) if program.variables[slot].1 => {
                    bail!(ERROR_IN_ASSIGNMENT, "variable \"{}\" is declared CONSTANT", self.name(slot))
                }
                Some(target) => Ok(target),
                None => Err(error!(
                    SYNTAX_ERROR,
                    "procedure parameter \"{}\" is an output parameter but corresponding argument is not writable",
                    parameter.name
                )),
            }
        };
        outputs.map(target).collect()
    }

    /// COMMIT or ROLLBACK. The routine goes on in a new transaction.
    pub fn end_transaction(&mut self, is_commit: bool, chain: bool) -> Result<()> {
        let (transaction, portals) = (self.context.transaction().clone(), self.context.portals());
        let characteristics = transaction.characteristics();
        let ended = if is_commit { transaction.commit_for_session(&portals) } else { Ok(()) };
        portals.close_unheld();
        transaction.rollback();
        transaction.begin_again();
        if chain {
            transaction.set_characteristics(characteristics)?;
        }
        ended
    }
}
