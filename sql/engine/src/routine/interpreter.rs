//! Steps through a routine's body.

use pgsub_planner::parse::Statement;
use pgsub_planner::parse::plpgsql::ast::{Action, Command, Handlers, LoopKind, RowUse, Sql, Step};
use pgsub_planner::parse::utility::Utility;
use pgsub_types::{Error, Result, SqlState, Type, bail, error};

use super::body::Invocation;
use super::frame::Frame;
use super::result::{Results, Shape};
use super::rows::{RowReader, row_type};
use super::{loops, raise};

pub(super) struct Interpreter<'a> {
    frame: Frame<'a>,
    shape: Shape,
    results: Results,
    row_count: u64,
    /// The errors whose handlers are running, innermost last.
    handling: Vec<Error>,
    /// Where an error would be reported.
    step: Option<&'a Step>,
    may_end_transaction: bool,
    /// How many blocks with handlers it is in.
    savepoints: usize,
}

/// Where control goes after a step.
enum Flow<'a> {
    Next,
    Leave { is_exit: bool, label: Option<&'a str> },
    Return,
}

impl<'a> Interpreter<'a> {
    pub fn run(frame: Frame<'a>, Invocation { shape, may_end_transaction, .. }: Invocation<'a>) -> Result<Results> {
        let (body, results, handling) = (frame.body, Results::new(shape.is_set), Vec::new());
        let mut this = Interpreter {
            frame,
            shape,
            results,
            row_count: 0,
            handling,
            step: None,
            may_end_transaction,
            savepoints: 0,
        };
        let ended = this.steps(&body.program.body).and_then(|flow| match flow {
            Flow::Return => Ok(()),
            _ if this.shape.needs_no_value() => this.finish(None),
            _ => {
                this.step = None;
                let noun = if this.frame.trigger.is_some() { "trigger procedure" } else { "function" };
                bail!(S_R_E_FUNCTION_EXECUTED_NO_RETURN_STATEMENT, "control reached end of {noun} without RETURN")
            }
        });
        match ended {
            Ok(()) => Ok(this.results),
            Err(error) => Err(Error::without_position(error).with_context(this.place())),
        }
    }

    fn place(&self) -> String {
        self.frame.body.place(self.step, self.frame.context.catalog())
    }

    fn steps(&mut self, steps: &'a [Step]) -> Result<Flow<'a>> {
        for step in steps {
            self.step = Some(step);
            match self.step(&step.action)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    /// The steps that hold others, or that leave them.
    fn step(&mut self, action: &'a Action) -> Result<Flow<'a>> {
        match action {
            Action::Block { label, declarations, body, handlers } => {
                self.steps(declarations)?;
                Ok(match self.guarded(body, handlers.as_ref())? {
                    Flow::Leave { label: left @ Some(_), .. } if left == label.as_deref() => Flow::Next,
                    flow => flow,
                })
            }
            Action::Choose { branches, otherwise } => {
                for (condition, steps) in branches {
                    if self.frame.is_true(condition)? {
                        return self.steps(steps);
                    }
                }
                let no_case =
                    || error!(CASE_NOT_FOUND, "case not found").with_hint("CASE statement is missing ELSE part.");
                self.steps(otherwise.as_ref().ok_or_else(no_case)?)
            }
            Action::Loop { label, kind, body } => self.run_loop(label.as_deref(), kind, body),
            Action::Leave { is_exit, label, when } => {
                let leaves = when.as_ref().map_or(Ok(true), |condition| self.frame.is_true(condition))?;
                Ok(if leaves { Flow::Leave { is_exit: *is_exit, label: label.as_deref() } } else { Flow::Next })
            }
            Action::Return(sql) => self.finish(sql.as_ref()).map(|()| Flow::Return),
            Action::Result(sql) => self.give_result(sql).map(|()| Flow::Return),
            _ => self.simple_step(action).map(|()| Flow::Next),
        }
    }

    fn simple_step(&mut self, action: &'a Action) -> Result<()> {
        match action {
            Action::Declare(declaration) => self.frame.declare(declaration),
            Action::Assign(target, sql) => self.frame.evaluate(sql).and_then(|value| self.frame.assign(target, value)),
            Action::ReturnNext(sql) => self.give(sql.as_ref()),
            Action::ReturnQuery(command) => {
                let rows = self.frame.start(command)?;
                let types = rows.columns().unwrap_or_default().iter().map(|column| &column.ty).collect();
                self.shape.check_columns(types, "structure of query does not match function result type")?;
                self.give_rows(rows).map(|count| self.set_count(count))
            }
            Action::Raise(raise) => raise::run(&mut self.frame, raise, self.handling.last()),
            Action::Assert(condition, message) => {
                if !self.frame.context.settings().is_on("plpgsql.check_asserts") || self.frame.is_true(condition)? {
                    return Ok(());
                }
                let message = message.as_ref().map(|sql| raise::text(&mut self.frame, sql)).transpose()?.flatten();
                bail!(ASSERT_FAILURE, "{}", message.as_deref().unwrap_or("assertion failed"))
            }
            Action::Run { command, rows } => self.run_command(command, rows),
            Action::Diagnose(items) => items.iter().try_for_each(|(target, item)| {
                let value = match *item {
                    "row_count" => (Type::INT8, (self.row_count as i64).into()),
                    "pg_routine_oid" => (Type::OID, self.frame.body.routine.oid.into()),
                    "pg_context" => (Type::TEXT, self.place().into()),
                    _ => (Type::TEXT, raise::diagnostic(self.handling.last(), item)?.into()),
                };
                self.frame.assign(target, value)
            }),
            Action::Open(open) => self.frame.open(open, false),
            Action::Fetch { cursor, motion, targets } => {
                self.frame.fetch(*cursor, motion, targets).map(|count| self.set_count(count))
            }
            Action::Close(cursor) => self.frame.close(*cursor),
            Action::EndTransaction { .. } if !self.may_end_transaction => {
                bail!(INVALID_TRANSACTION_TERMINATION, "invalid transaction termination")
            }
            Action::EndTransaction { is_commit, .. } if self.savepoints > 0 => {
                let verb = if *is_commit { "commit" } else { "roll back" };
                bail!(INVALID_TRANSACTION_TERMINATION, "cannot {verb} while a subtransaction is active")
            }
            Action::EndTransaction { is_commit, chain } => self.frame.end_transaction(*is_commit, *chain),
            _ => Err(Error::internal("a step that steers")),
        }
    }

    /// A block with handlers is a savepoint.
    fn guarded(&mut self, body: &'a [Step], handlers: Option<&'a Handlers>) -> Result<Flow<'a>> {
        let Some(Handlers { slots, clauses }) = handlers else { return self.steps(body) };
        let (savepoint, portals) = (self.frame.context.transaction().savepoint(), self.frame.context.portals());
        let first_portal = portals.made();
        self.savepoints += 1;
        let ended = self.steps(body);
        self.savepoints -= 1;
        let Err(error) = ended else { return ended };
        let is_caught = |condition: &Option<SqlState>| match condition {
            None => ![SqlState::QUERY_CANCELED, SqlState::ASSERT_FAILURE].contains(&error.state),
            Some(state) => {
                *state == error.state || state.code().ends_with("000") && state.class() == error.state.class()
            }
        };
        let Some((_, steps)) = clauses.iter().find(|(conditions, _)| conditions.iter().any(is_caught)) else {
            return Err(error);
        };
        let interrupt = self.frame.context.interrupt();
        interrupt.clear_cancel();
        interrupt.check()?;
        portals.remove_since(first_portal);
        self.frame.context.transaction().rollback_to(&savepoint);
        self.frame.advance()?;
        self.frame.reset(slots[0], (Type::TEXT, error.state.code().into()));
        self.frame.reset(slots[1], (Type::TEXT, error.message.as_str().into()));
        self.handling.push(Error::without_position(error).with_context(self.place()));
        let ended = self.steps(steps);
        self.handling.pop();
        ended
    }

    fn run_loop(&mut self, label: Option<&str>, kind: &'a LoopKind, body: &'a [Step]) -> Result<Flow<'a>> {
        let cursor =
            if let LoopKind::Cursor(_, open) = kind { Some((open.cursor, self.frame.get(open.cursor))) } else { None };
        let (step, mut advance) = (self.step, loops::driver(&mut self.frame, kind, self.may_end_transaction)?);
        let mut has_run = false;
        let flow = loop {
            self.step = step;
            self.frame.context.interrupt().check()?;
            if !advance(&mut self.frame)? {
                break Flow::Next;
            }
            has_run = true;
            match self.steps(body)? {
                Flow::Leave { is_exit, label: left } if left.is_none() || left == label => {
                    if is_exit {
                        break Flow::Next;
                    }
                }
                Flow::Next => {}
                flow => break flow,
            }
        };
        if let Some((cursor, before)) = cursor {
            self.frame.close(cursor)?;
            self.frame.reset(cursor, before);
        }
        if !matches!(kind, LoopKind::Forever | LoopKind::While(_)) {
            self.set_found(has_run);
        }
        Ok(flow)
    }

    fn run_command(&mut self, command: &Command, row_use: &RowUse) -> Result<()> {
        if let Command::Static(sql) = command
            && let Statement::Utility(utility) = &sql.statement
            && !self.frame.body.is_sql()
        {
            let may_end_transaction = self.may_end_transaction && self.savepoints == 0;
            self.frame.check_allowed(&sql.statement)?;
            match &**utility {
                Utility::Call(call) => return self.frame.call(sql, call, may_end_transaction),
                Utility::Do { language, body } => {
                    return self.frame.context.run_anonymous(language, body, may_end_transaction);
                }
                _ => {}
            }
        }
        let is_static = matches!(command, Command::Static(_));
        let mut rows = self.frame.start(command)?;
        match (row_use, rows.columns()) {
            (RowUse::Into { .. }, None) => bail!(SYNTAX_ERROR, "INTO used with a command that cannot return data"),
            (RowUse::Into { targets, is_strict }, Some(columns)) => {
                let ty = if self.frame.cells[targets[0].slot].is_open { row_type(columns) } else { Type::RECORD };
                let row = rows.next_row()?;
                if *is_strict && row.is_none() {
                    bail!(NO_DATA_FOUND, "query returned no rows");
                } else if (*is_strict || is_static && rows.is_of_change()) && rows.next_row()?.is_some() {
                    let hint = "Make sure the query returns a single row, or use LIMIT 1.";
                    return Err(error!(TOO_MANY_ROWS, "query returned more than one row").with_hint(hint));
                }
                let surplus =
                    || Ok(rows.next_row()?.map(|_| error!(TOO_MANY_ROWS, "query returned more than one row")));
                super::check::extra_check(&self.frame.context, "too_many_rows", surplus)?;
                self.frame.assign_row(targets, &ty, row.unwrap_or_default())?;
            }
            (RowUse::None, Some(_)) if is_static => {
                let hint = "If you want to discard the results of a SELECT, use PERFORM instead.";
                return Err(error!(SYNTAX_ERROR, "query has no destination for result data").with_hint(hint));
            }
            _ => rows.skip_rest()?,
        }
        self.row_count = rows.count().unwrap_or(0);
        if let Some(count) = rows.count().filter(|_| is_static) {
            self.set_found(count > 0);
        }
        Ok(())
    }

    fn set_count(&mut self, rows: u64) {
        self.row_count = rows;
        self.set_found(rows > 0);
    }

    fn set_found(&mut self, is_found: bool) {
        if !self.frame.body.is_sql() {
            self.frame.store(self.frame.body.numbered(), is_found.into());
        }
    }

    /// RETURN
    fn finish(&mut self, sql: Option<&Sql>) -> Result<()> {
        if self.shape.is_set { Ok(()) } else { self.give(sql) }
    }

    /// Adds to the result the expression's value, or those of the output parameters.
    fn give(&mut self, sql: Option<&Sql>) -> Result<()> {
        let value = match sql.map(|sql| self.frame.evaluate(sql)).transpose()? {
            Some(value) => self.shape.of_value(&self.frame.context, value)?,
            None => self
                .shape
                .of_row(&self.frame.context, self.shape.outputs.iter().map(|slot| self.frame.get(*slot)).collect())?,
        };
        self.results.push(value, &self.frame.context)
    }

    /// Runs the last statement of a routine in SQL.
    fn give_result(&mut self, sql: &Sql) -> Result<()> {
        let is_void = self.shape.ty == Type::VOID;
        if !self.shape.ty.is_shapeless()
            && let Some(value) = self.frame.evaluate_scalar(sql)?
        {
            if is_void && (self.shape.is_set || value.0 != Type::VOID) {
                return Ok(());
            }
            return self.results.push(self.shape.of_row(&self.frame.context, vec![value])?, &self.frame.context);
        }
        let mut rows = self.frame.start_static(sql)?;
        if is_void {
            return rows.skip_rest();
        }
        self.give_rows(rows).map(drop)
    }

    fn give_rows(&mut self, mut rows: RowReader) -> Result<u64> {
        // With no shape to meet, the columns give the result its own.
        let is_loose = |columns: &&[crate::ResultColumn]| {
            self.shape.ty == Type::RECORD
                && self.shape.ty.is_shapeless()
                && !matches!(columns, [only] if only.ty.fields().is_some() || only.ty == Type::RECORD)
        };
        let own_shape = rows.columns().filter(is_loose).map(super::rows::row_type);
        while let Some(mut row) = rows.next_of(if self.shape.is_set { u64::MAX } else { 1 })? {
            if let Some(ty) = &own_shape {
                row = vec![(ty.clone(), super::convert::pack(&self.frame.context, row, ty)?)];
            }
            self.results.push(self.shape.of_row(&self.frame.context, row)?, &self.frame.context)?;
            if !self.shape.is_set {
                break;
            }
        }
        Ok(rows.count().unwrap_or(0))
    }
}
