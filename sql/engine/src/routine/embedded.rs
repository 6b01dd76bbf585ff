//! Runs the expressions and statements that a body holds.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_functions::Volatility;
use pgsub_planner::bind::{Binder, BoundStatement, Clause, Expected, RowScope};
use pgsub_planner::parse::ast::{DataStatement, Expr};
use pgsub_planner::parse::ddl::Ddl;
use pgsub_planner::parse::plpgsql::ast::{Command, Slot, Sql};
use pgsub_planner::parse::utility::Utility;
use pgsub_planner::parse::{Statement, parse_script};
use pgsub_planner::plan::ExprKind;
use pgsub_types::{Error, NO_TYPMOD, Result, Type, Value, bail, error};

use super::convert::{Typed, convert, is_same_type};
use super::frame::Frame;
use super::names::{Constants, Resolver, TRANSITION_TABLES};
use super::rows::RowReader;
use crate::exec::Expression;
use crate::statement::{Arguments, CachedPlan, Outcome, Plan, creates_table, reads_rows};
use crate::{CommandTag, Context};

type TypesRead = Vec<(Slot, Type)>;

/// How one piece was last run, each way with the types that the variables it reads had then.
#[derive(Default)]
pub(super) struct PlanSlot {
    scalar: Mutex<Option<Arc<Scalar>>>,
    statement: Mutex<(Arc<CachedPlan>, TypesRead)>,
}

/// An expression that needs no plan.
struct Scalar {
    scope_id: u64,
    used: Vec<(Slot, Type)>,
    /// `None` if it turned out to need one.
    compiled: Option<(Expression, Type)>,
    /// It calls a function that may look at the database or the settings.
    needs_new_context: bool,
}

/// A query or change that is about to run.
pub(super) struct Ready {
    pub plan: Arc<Plan>,
    pub values: Arc<[Value]>,
    pub context: Context,
}

/// Who takes a statement's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Routine,
    Cursor,
}

impl Reader {
    fn bind(self, binder: Binder<'_>, statement: &DataStatement) -> Result<BoundStatement> {
        if self == Reader::Cursor { binder.for_cursor() } else { binder }.statement(statement)
    }
}

impl Frame<'_> {
    /// Lets a volatile routine see what has been written so far.
    pub fn advance(&mut self) -> Result<()> {
        if !self.is_read_only() {
            self.context = self.context.next_statement()?;
        }
        Ok(())
    }

    fn has_types(&self, used: &[(Slot, Type)]) -> bool {
        used.iter().all(|(slot, ty)| is_same_type(&self.cells[*slot].ty, ty))
    }

    /// The value, if the piece is a plain expression.
    pub fn evaluate_scalar(&mut self, sql: &Sql) -> Result<Option<Typed>> {
        let Some(expr) = &sql.expression else { return Ok(None) };
        let slot = &self.body.plans[sql.id].scalar;
        let known = slot.lock().clone();
        if known.as_ref().is_none_or(|known| known.needs_new_context) {
            self.advance()?;
        }
        let scalar =
            match known.filter(|known| known.scope_id == self.context.scope_id() && self.has_types(&known.used)) {
                Some(known) => known,
                None => {
                    self.advance()?;
                    let compiled = Arc::new(self.compile_scalar(sql, expr)?);
                    slot.lock().insert(compiled).clone()
                }
            };
        let Some((expression, ty)) = &scalar.compiled else { return Ok(None) };
        Ok(Some((ty.clone(), expression.value(&self.bindings, &self.context)?)))
    }

    fn compile_scalar(&self, sql: &Sql, expr: &Expr) -> Result<Scalar> {
        let names = Resolver::new(self, Some(sql.scope));
        // A subquery, an aggregate or a set is refused here, as is a mistake, which the query will then report.
        let bound =
            names.binder(&self.context).row_expr(expr, RowScope::None, Clause::CallArgument, Expected::Any).ok();
        let needs_new_context = bound.as_ref().is_some_and(|bound| {
            bound.expr.any(&mut |expr| {
                !matches!(expr.kind, ExprKind::Param(_)) && expr.own_volatility() != Volatility::Immutable
            })
        });
        let compiled = bound.map(|bound| {
            let ty = bound.expr.ty.clone();
            Expression::compile(bound.expr, &[], &bound.columns, &self.context).map(|expression| (expression, ty))
        });
        Ok(Scalar {
            scope_id: self.context.scope_id(),
            used: names.used(),
            compiled: compiled.transpose()?,
            needs_new_context,
        })
    }

    pub fn evaluate(&mut self, sql: &Sql) -> Result<Typed> {
        if let Some(value) = self.evaluate_scalar(sql)? {
            return Ok(value);
        }
        let mut rows = self.start_static(sql)?;
        let mut row = rows.next_row()?.unwrap_or_else(|| rows.nulls());
        if row.len() != 1 {
            bail!(SYNTAX_ERROR, "query returned {} columns", row.len());
        } else if rows.next_row()?.is_some() {
            bail!(CARDINALITY_VIOLATION, "query returned more than one row");
        }
        Ok(row.remove(0))
    }

    pub fn evaluate_as(&mut self, sql: &Sql, ty: &Type) -> Result<Value> {
        let value = self.evaluate(sql)?;
        convert(&self.context, value, ty, NO_TYPMOD)
    }

    pub fn is_true(&mut self, sql: &Sql) -> Result<bool> {
        Ok(self.evaluate_as(sql, &Type::BOOL)? == Value::Bool(true))
    }

    pub fn start(&mut self, command: &Command) -> Result<RowReader> {
        let (text, arguments) = match command {
            Command::Static(sql) => return self.start_static(sql),
            Command::Dynamic(text, arguments) => self.dynamic(text, arguments)?,
        };
        let mut last = Outcome::Done(CommandTag::Empty);
        for (statement, _) in parse_script(&text)?.statements {
            last.drain(&mut |_| Ok(()))?;
            let outcome = match &statement {
                _ if creates_table(&statement) => {
                    Err(error!(FEATURE_NOT_SUPPORTED, "EXECUTE of SELECT ... INTO is not implemented"))
                }
                Statement::Data(data) => self.ready_dynamic(data, &arguments, Reader::Routine).and_then(Ready::start),
                _ => self.start_other(&statement, &text, &arguments, None),
            };
            last = outcome.map_err(|error| self.in_statement(error, &text))?;
        }
        Ok(RowReader::new(last))
    }

    pub fn start_static(&mut self, sql: &Sql) -> Result<RowReader> {
        let outcome = match &sql.statement {
            Statement::Data(data) if !creates_table(&sql.statement) => {
                self.ready_static(sql, data, Reader::Routine).and_then(Ready::start)
            }
            statement => {
                let constants = holds_query(statement).then(|| Constants::of(self, sql.scope));
                let types = self.cells[..self.body.numbered()].iter().map(|cell| cell.ty.clone()).collect();
                self.start_other(
                    statement,
                    &sql.text,
                    &Arguments { types, values: self.bindings.params.clone() },
                    constants,
                )
            }
        };
        outcome.map(RowReader::new).map_err(|error| self.in_statement(error, &sql.text))
    }

    fn in_statement(&self, error: Error, text: &str) -> Error {
        if self.body.is_sql() { error } else { error.with_context(format!("SQL statement \"{text}\"")) }
    }

    /// The query of a cursor, and its text.
    pub fn ready(&mut self, command: &Command) -> Result<(Ready, Arc<str>)> {
        let not_query = || error!(INVALID_CURSOR_DEFINITION, "cannot open this statement as a cursor");
        match command {
            Command::Static(sql) => match &sql.statement {
                Statement::Data(data) => Ok((self.ready_static(sql, data, Reader::Cursor)?, sql.text.clone())),
                _ => Err(not_query()),
            },
            Command::Dynamic(text, arguments) => {
                let (text, arguments) = self.dynamic(text, arguments)?;
                match &parse_script(&text)?.statements[..] {
                    [(Statement::Data(data), _)] => Ok((self.ready_dynamic(data, &arguments, Reader::Cursor)?, text)),
                    _ => Err(not_query()),
                }
            }
        }
    }

    fn dynamic(&mut self, text: &Sql, arguments: &[Sql]) -> Result<(Arc<str>, Arguments)> {
        let text = self.evaluate_as(text, &Type::TEXT)?;
        let text = text
            .datum()
            .non_null()
            .ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "query string argument of EXECUTE is null"))?;
        let (types, mut values): (Vec<_>, Vec<_>) =
            arguments.iter().map(|sql| self.evaluate(sql)).collect::<Result<_>>()?;
        if self.trigger.is_some() {
            values.extend(TRANSITION_TABLES.map(|slot| self.bindings.params[slot].clone()));
        }
        Ok((text.text().into(), Arguments { types: types.into(), values: values.into() }))
    }

    fn ready_static(&mut self, sql: &Sql, data: &DataStatement, reader: Reader) -> Result<Ready> {
        let slot = &self.body.plans[sql.id].statement;
        let cached =
            Some(slot.lock()).filter(|kept| self.has_types(&kept.1)).map(|kept| kept.0.clone()).unwrap_or_default();
        let (plan, context) = cached.ready(&|| self.statement_context(), &|context| {
            let names = Resolver::new(self, Some(sql.scope));
            let bound = reader.bind(names.binder(context), data)?;
            *slot.lock() = (cached.clone(), names.used());
            Ok(bound)
        })?;
        self.admit(Ready { plan, values: self.bindings.params.clone(), context })
    }

    fn ready_dynamic(&mut self, data: &DataStatement, arguments: &Arguments, reader: Reader) -> Result<Ready> {
        let bind =
            |context: &Context| reader.bind(Resolver::with_arguments(self, &arguments.types).binder(context), data);
        let (plan, context) = CachedPlan::default().ready(&|| self.statement_context(), &bind)?;
        self.admit(Ready { plan, values: arguments.values.clone(), context })
    }

    fn statement_context(&self) -> Result<Context> {
        if self.is_read_only() { Ok(self.context.clone()) } else { self.context.next_statement() }
    }

    fn admit(&mut self, ready: Ready) -> Result<Ready> {
        if let Some(command) = ready.plan.changes_as().filter(|_| self.is_read_only()) {
            bail!(FEATURE_NOT_SUPPORTED, "{command} is not allowed in a non-volatile function");
        }
        self.context = ready.context.clone();
        Ok(ready)
    }

    fn start_other(
        &mut self,
        statement: &Statement,
        text: &Arc<str>,
        arguments: &Arguments,
        constants: Option<Constants>,
    ) -> Result<Outcome> {
        self.check_allowed(statement)?;
        // SET TRANSACTION may follow a COMMIT.
        let reads_rows = reads_rows(statement);
        self.context = self.context.next_step(reads_rows)?;
        let context = constants.map_or_else(|| self.context.clone(), |constants| self.context.holding(constants));
        let outcome = context.execute(statement, text, arguments)?;
        self.context = self.context.next_step(reads_rows)?;
        Ok(outcome)
    }

    /// For a statement that is neither a query nor a change.
    pub fn check_allowed(&self, statement: &Statement) -> Result<()> {
        use Utility::{Call, Do, Lock, Notify, Set, SetConstraints, Show};
        let utility = if let Statement::Utility(utility) = statement { Some(&**utility) } else { None };
        if self.is_read_only() && !matches!(utility, Some(Show(_))) {
            bail!(FEATURE_NOT_SUPPORTED, "a utility command is not allowed in a non-volatile function");
        }
        // A temporary view or a prepared statement could stand in for one that the caller goes on to use.
        let leaves_no_code = matches!(
            utility,
            Some(Call(_) | Do { .. } | Lock { .. } | Notify { .. } | Set { .. } | SetConstraints { .. } | Show(_))
        );
        if self.context.nesting().is_mirrored && !leaves_no_code {
            bail!(INSUFFICIENT_PRIVILEGE, "code mirrored from a publisher cannot change the schema or the session");
        }
        Ok(())
    }
}

impl Ready {
    fn start(self) -> Result<Outcome> {
        self.plan.start(self.values, self.context)
    }
}

/// Whether variables may appear in it, though it is not itself a query or a change.
fn holds_query(statement: &Statement) -> bool {
    match statement {
        Statement::Ddl(ddl) => matches!(&**ddl, Ddl::CreateTableAs(create) if !create.materialized),
        Statement::Utility(utility) => {
            matches!(**utility, Utility::Explain { .. } | Utility::Declare(_) | Utility::Call(_))
        }
        Statement::Data(_) => true,
        Statement::Replication(_) => false,
    }
}
