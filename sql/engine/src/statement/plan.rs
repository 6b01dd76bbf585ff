//! Compiled queries and changes, and when one may be used again.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_planner::bind::{self, BoundStatement, TableAccess};
use pgsub_planner::plan::CteId;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, Type, Value};

use super::{Outcome, Rows};
use crate::dml::Change;
use crate::exec::{self, Bindings, Program, Spool};
use crate::{CommandTag, Context, ResultColumn, Transaction};

/// A plan is made anew after this long, so that it follows the sizes of its tables.
const LIFETIME_MICROS: i64 = 2_000_000;

pub struct Plan {
    pub parameters: Arc<[Type]>,
    /// `None` for a change without `RETURNING`.
    pub columns: Option<Arc<[ResultColumn]>>,
    /// See [`BoundStatement::located`].
    pub(super) located: Vec<Oid>,
    body: Body,
    cte_changes: Vec<(CteId, Change)>,
    unread_changes: usize,
    notifications: Vec<(String, String)>,
    /// What rules run before the body, and after it.
    added: [Vec<Change>; 2],
    uncounted: Option<&'static str>,
    pub(super) locks: Vec<(Oid, LockMode)>,
    /// The command to name if a read-only transaction must refuse it.
    writes_as: Option<&'static str>,
    scope_id: u64,
    made_at: i64,
    /// It holds a constant such as `'now'`.
    pub(crate) has_read_clock: bool,
}

enum Body {
    Query(Program),
    Change(Box<Change>),
}

impl Plan {
    pub fn compile(bound: BoundStatement, context: &Context) -> Result<Plan> {
        Plan::compile_by(bound, context, &mut exec::prepare)
    }

    /// `prepare` is given the main query, then that of each data-modifying CTE.
    pub(crate) fn compile_by(bound: BoundStatement, context: &Context, prepare: exec::Prepare<'_>) -> Result<Plan> {
        let body = match bound.body {
            bind::Body::Query(query) => Body::Query(prepare(query, context)?),
            bind::Body::Change(change) => Body::Change(Box::new(Change::compile(*change, context, prepare)?)),
        };
        let compile = |(id, change)| Ok((id, Change::compile(change, context, prepare)?));
        let cte_changes = bound.cte_changes.into_iter().map(compile).collect::<Result<_>>()?;
        let compile_all = |changes: Vec<_>| {
            changes
                .into_iter()
                .map(|change| Change::compile(change, context, &mut exec::prepare))
                .collect::<Result<_>>()
        };
        let added = [compile_all(bound.rewriting.before)?, compile_all(bound.rewriting.after)?];
        let is_lasting = |table| context.catalog().relation(table).is_some_and(|table| !table.is_temporary());
        let strongest = bound.tables.iter().filter(|(table, access)| *access > TableAccess::Read && is_lasting(*table));
        let writes_as = strongest.map(|(_, access)| *access).max().map(|access| match (&body, access) {
            (Body::Change(change), _) => change.command(),
            (_, TableAccess::LockRows) => "SELECT FOR UPDATE",
            _ => "SELECT",
        });
        let mode = |access| match access {
            TableAccess::Read => LockMode::AccessShare,
            TableAccess::LockRows => LockMode::RowShare,
            TableAccess::Write => LockMode::RowExclusive,
        };
        let mut locks: Vec<_> = bound.tables.iter().map(|&(table, access)| (table, mode(access))).collect();
        // A writer's plan depends on the partitions' definitions too.
        for &(table, access) in bound.tables.iter().filter(|(_, access)| *access > TableAccess::Read) {
            if context.catalog().has_children(table) {
                locks.extend(context.catalog().descendants(table).iter().map(|child| (child.oid, mode(access))));
            }
        }
        Ok(Plan {
            parameters: bound.parameters.into(),
            columns: bound.columns.map(result_columns),
            located: bound.located,
            body,
            cte_changes,
            unread_changes: bound.unread_changes,
            notifications: bound.rewriting.notifications,
            locks,
            added,
            uncounted: bound.rewriting.uncounted,
            writes_as,
            scope_id: context.scope_id(),
            made_at: context.started_at(),
            has_read_clock: context.has_read_clock(),
        })
    }

    /// It changes no rows, so it can be run again or in part.
    pub fn is_plain_query(&self) -> bool {
        matches!(self.body, Body::Query(_)) && self.cte_changes.is_empty() && self.uncounted.is_none()
    }

    /// The command to name where no row may be changed or locked, temporary ones included.
    pub(crate) fn changes_as(&self) -> Option<&'static str> {
        match (&self.body, self.cte_changes.first()) {
            (Body::Change(change), _) => Some(change.command()),
            (_, Some((_, change))) => Some(change.command()),
            _ => self.writes_as,
        }
    }

    pub(crate) fn is_current(&self, context: &Context) -> bool {
        self.scope_id == context.scope_id() && context.started_at() - self.made_at < LIFETIME_MICROS
    }

    pub(crate) fn lock_tables(&self, transaction: &Transaction) -> Result<()> {
        let wait = transaction.lock_wait();
        self.locks.iter().try_for_each(|&(table, mode)| transaction.try_lock_table(table, mode, wait).map(drop))
    }

    /// A change runs to its end here; a query's rows are computed as they are asked for.
    pub fn start(&self, parameters: Arc<[Value]>, context: Context) -> Result<Outcome> {
        if let Some(command) = self.writes_as {
            context.transaction().check_writable(command)?;
        }
        self.notifications.iter().try_for_each(|(channel, payload)| context.transaction().notify(channel, payload))?;
        let mut bindings = Bindings::new(parameters);
        let context = run_added(&self.added[0], &bindings, context)?;
        let mut unfinished = Vec::new();
        let (read, unread) = self.cte_changes.split_at(self.cte_changes.len() - self.unread_changes);
        for (id, change) in read {
            let mut returned = Vec::new();
            let keep = &mut |batch| {
                returned.push(batch);
                Ok(())
            };
            unfinished.push(change.run(&bindings, &context, keep)?.1);
            bindings.supplied.push((*id, returned));
        }
        let mut returned = Spool::default();
        let mut tag = match (&self.body, &self.columns) {
            (Body::Query(program), Some(columns)) if self.cte_changes.is_empty() => {
                return Ok(Outcome::Rows(Rows::of_query(columns.clone(), program.start(bindings), context)));
            }
            (Body::Query(program), _) => {
                let mut cursor = program.start(bindings.clone());
                while let Some(batch) = cursor.next(&context)? {
                    returned.push(batch, &context)?;
                }
                CommandTag::Counted("SELECT", returned.rows())
            }
            (Body::Change(change), _) => {
                let (rows, writer) = change.run(&bindings, &context, &mut |batch| returned.push(batch, &context))?;
                unfinished.push(writer);
                change_tag(change.command(), rows)
            }
        };
        for (_, change) in unread.iter().rev() {
            unfinished.push(change.run(&bindings, &context, &mut |_| Ok(()))?.1);
        }
        // Foreign keys are checked only once every part of the statement has run.
        unfinished.into_iter().try_for_each(|writer| writer.finish(&context))?;
        if !self.added[1].is_empty() {
            run_added(&self.added[1], &bindings, context.next_statement()?)?;
        }
        if let Some(command) = self.uncounted {
            tag = change_tag(command, 0);
        }
        Ok(match &self.columns {
            Some(columns) => Outcome::Rows(Rows::computed(columns.clone(), returned, tag, context)),
            None => Outcome::Done(tag),
        })
    }
}

fn change_tag(command: &'static str, rows: u64) -> CommandTag {
    CommandTag::Counted(if command == "INSERT" { "INSERT 0" } else { command }, rows)
}

/// Runs what rules have added, and gives a context that sees it.
fn run_added(changes: &[Change], bindings: &Bindings, mut context: Context) -> Result<Context> {
    for change in changes {
        change.run(bindings, &context, &mut |_| Ok(()))?.1.finish(&context)?;
        context = context.next_statement()?;
    }
    Ok(context)
}

pub(super) fn result_columns(columns: Vec<bind::OutputColumn>) -> Arc<[ResultColumn]> {
    let convert = |column: bind::OutputColumn| ResultColumn {
        name: column.name,
        ty: column.ty,
        typmod: column.typmod,
        origin: column.origin.map(|(table, number)| (table, number as i16)),
    };
    columns.into_iter().map(convert).collect()
}

/// The last plan of one statement.
#[derive(Default)]
pub struct CachedPlan(Mutex<Option<Arc<Plan>>>);

impl CachedPlan {
    pub(crate) fn of(plan: Plan) -> CachedPlan {
        CachedPlan(Mutex::new(Some(Arc::new(plan))))
    }

    /// A plan that is valid now, with its tables locked, and the context to run it in.
    ///
    /// `start` gives a new context each time, because the snapshot must be taken after the locks: whoever we waited
    /// for may have changed the rows or the tables themselves.
    pub fn ready(
        &self,
        start: &dyn Fn() -> Result<Context>,
        bind: &dyn Fn(&Context) -> Result<BoundStatement>,
    ) -> Result<(Arc<Plan>, Context)> {
        let mut plan = self.0.lock().clone();
        let mut held = Vec::new();
        loop {
            let context = start()?;
            let current = match plan.filter(|plan| plan.is_current(&context)) {
                Some(plan) => plan,
                None => {
                    let made = Arc::new(Plan::compile(bind(&context)?, &context)?);
                    self.0.lock().insert(made).clone()
                }
            };
            if current.locks == held {
                return Ok((current, context));
            }
            current.lock_tables(context.transaction())?;
            if context.is_up_to_date() {
                return Ok((current, context));
            }
            held.clone_from(&current.locks);
            plan = Some(current);
        }
    }

    pub(crate) fn last(&self) -> Option<Arc<Plan>> {
        self.0.lock().clone()
    }
}
