//! INSERT, UPDATE, DELETE and MERGE: pulls the rows that a statement chose, locks them, and gives them to the writer.
//!
//! All of a statement's expressions read one batch, its frame: the source's columns, then whatever of the old, new and
//! proposed rows the source does not give, which is null until it is known. UPDATE and DELETE are run as a MERGE with
//! one clause.

mod assignments;
mod insert;
mod lock;
mod merge;

use std::sync::Arc;

use pgsub_functions::Volatility;
use pgsub_planner::bind::{self, Action, MergeAction, MergeMatch};
use pgsub_planner::plan::{ColumnId, Expr, ExprKind, LockStrength, Plan};
use pgsub_types::{Batch, Data, Error, Oid, Result, SqlState, Value, Vector};

use self::assignments::Assignments;
use crate::Context;
use crate::change_log::check_identity;
use crate::exec::{self, Bindings, Expression, PinnedRow, Program};
use crate::writer::{Operation, TableWriter, Written};

/// A compiled change. Its numbers are positions in the frame.
pub(crate) struct Change {
    table: Oid,
    source: Program,
    frame_width: usize,
    old: Image,
    new: Image,
    kind: Kind,
    /// It calls a routine that would see the rows changed so far.
    watches_itself: bool,
    /// The name in `WHERE CURRENT OF`.
    cursor: Option<Expression>,
    checks: Vec<(Expression, Error)>,
    /// How many of the first checks are row security.
    policy_count: usize,
    returning: Vec<Expression>,
}

struct Image {
    columns: Vec<usize>,
    table: usize,
}

enum Kind {
    Insert(Option<OnConflict>),
    Merge(Merge),
}

struct OnConflict {
    arbiters: Vec<Oid>,
    update: Option<ConflictUpdate>,
}

struct ConflictUpdate {
    excluded: Vec<usize>,
    filter: Option<Expression>,
    assignments: Assignments,
}

struct Merge {
    command: &'static str,
    key: usize,
    key_column: ColumnId,
    /// Null for a target row that no source row matches. Only MERGE has it.
    source_marker: Option<usize>,
    /// The source may give a target row twice.
    may_repeat: bool,
    clauses: Vec<Clause>,
}

struct Clause {
    when: MergeMatch,
    condition: Option<Expression>,
    effect: Effect,
}

enum Effect {
    Nothing,
    Delete,
    Update(Assignments),
    Insert(Vec<Expression>),
}

impl Effect {
    /// The writer takes the stronger lock itself if an update turns out to change a key.
    fn lock(&self) -> Option<LockStrength> {
        match self {
            Effect::Delete => Some(LockStrength::Update),
            Effect::Update(_) => Some(LockStrength::NoKeyUpdate),
            Effect::Nothing | Effect::Insert(_) => None,
        }
    }
}

/// The ids of a frame's columns.
struct Frame(Vec<ColumnId>);

impl Frame {
    fn place(&mut self, id: ColumnId) -> usize {
        self.0.iter().position(|known| *known == id).unwrap_or_else(|| {
            self.0.push(id);
            self.0.len() - 1
        })
    }

    fn place_all(&mut self, ids: &[ColumnId]) -> Vec<usize> {
        ids.iter().map(|id| self.place(*id)).collect()
    }

    fn place_image(&mut self, image: &bind::RowImage) -> Image {
        Image { columns: self.place_all(&image.columns), table: self.place(image.table) }
    }
}

impl Change {
    /// Fails even if no row is chosen. Partitions and children are checked as the writer reaches them.
    fn check_published(&self, context: &Context) -> Result<()> {
        let Some(table) = context.catalog().relation(self.table).filter(|table| table.tree.is_some()) else {
            return Ok(());
        };
        let mut operations = self.operations().0.into_iter().filter(|operation| *operation != Operation::Insert);
        operations.try_for_each(|operation| check_identity(context.catalog(), table, operation == Operation::Update))
    }

    pub fn compile(mut bound: bind::Change, context: &Context, prepare: exec::Prepare<'_>) -> Result<Change> {
        let is_volatile_routine = &mut |expr: &Expr| matches!(&expr.kind, ExprKind::Routine(call, _) if call.volatility == Volatility::Volatile);
        let mut watches_itself = bound.source.plan.any_expr(is_volatile_routine);
        bound.for_each_expr_mut(&mut |expr| watches_itself |= expr.any(is_volatile_routine));
        let bind::Change { table, mut source, key, old, new, action, cursor, mut checks, returning, .. } = bound;
        let mut frame = Frame(std::mem::take(&mut source.output));
        let is_update = |clause: &bind::MergeClause| matches!(clause.action, MergeAction::Update(_));
        if matches!(&action, Action::Update(_))
            || !matches!(action, Action::Insert(_))
                && context.catalog().relation(table).is_some_and(|table| !table.is_table())
            || matches!(&action, Action::Merge { clauses, .. } if clauses.iter().any(is_update))
        {
            // The writer takes whole rows.
            frame.place_all(&old.columns);
        }
        source.output = frame.0.clone();
        let (old, new, key_column, key) = (frame.place_image(&old), frame.place_image(&new), key, frame.place(key));
        let (excluded, source_marker) = match &action {
            Action::Insert(Some(bind::OnConflict { update: Some(update), .. })) => {
                (frame.place_all(&update.excluded), None)
            }
            Action::Merge { source_marker, .. } => (Vec::new(), Some(frame.place(*source_marker))),
            _ => (Vec::new(), None),
        };

        let compile = |expr: Expr| Expression::compile(expr, &frame.0, &source.columns, context);
        let compile_all = |exprs: Vec<Expr>| exprs.into_iter().map(compile).collect::<Result<Vec<_>>>();
        let assign = |values| Assignments::compile(values, &frame.0, &source.columns, context);
        let mut may_repeat = false;
        source.plan.walk(&mut |plan| may_repeat |= matches!(plan, Plan::Join(_)));
        let merge =
            |command, clauses| Kind::Merge(Merge { command, key, key_column, source_marker, may_repeat, clauses });
        let only = |effect| vec![Clause { when: MergeMatch::Matched, condition: None, effect }];
        let kind = match action {
            Action::Insert(None) => Kind::Insert(None),
            Action::Insert(Some(bind::OnConflict { arbiters, update })) => {
                let update = update.map(|update| -> Result<_> {
                    let filter = update.filter.map(compile).transpose()?;
                    Ok(ConflictUpdate { excluded, filter, assignments: assign(update.assignments)? })
                });
                Kind::Insert(Some(OnConflict { arbiters, update: update.transpose()? }))
            }
            Action::Update(assignments) => merge("UPDATE", only(Effect::Update(assign(assignments)?))),
            Action::Delete => merge("DELETE", only(Effect::Delete)),
            Action::Merge { clauses, .. } => {
                let clause = |clause: bind::MergeClause| {
                    let effect = match clause.action {
                        MergeAction::Nothing => Effect::Nothing,
                        MergeAction::Delete => Effect::Delete,
                        MergeAction::Update(assignments) => Effect::Update(assign(assignments)?),
                        MergeAction::Insert(values) => Effect::Insert(compile_all(values)?),
                    };
                    Ok(Clause { when: clause.when, condition: clause.condition.map(compile).transpose()?, effect })
                };
                merge("MERGE", clauses.into_iter().map(clause).collect::<Result<_>>()?)
            }
        };
        checks.sort_by_key(|check| !check.is_policy);
        let policy_count = checks.iter().filter(|check| check.is_policy).count();
        let checks =
            checks.into_iter().map(|check| Ok((compile(check.condition)?, check.error))).collect::<Result<_>>()?;
        let (returning, frame_width) = (compile_all(returning)?, frame.0.len());
        let cursor = cursor.map(|name| Expression::compile_as_is(&name, &[], context)).transpose()?;
        Ok(Change {
            watches_itself,
            cursor,
            table,
            source: prepare(source, context)?,
            frame_width,
            old,
            new,
            kind,
            checks,
            policy_count,
            returning,
        })
    }

    pub fn command(&self) -> &'static str {
        match &self.kind {
            Kind::Insert(_) => "INSERT",
            Kind::Merge(merge) => merge.command,
        }
    }

    /// What it may do to rows, and the columns that it may set.
    fn operations(&self) -> (Vec<Operation>, Vec<usize>) {
        let effects: Vec<(Operation, Option<&Assignments>)> = match &self.kind {
            Kind::Insert(Some(OnConflict { update: Some(update), .. })) => {
                vec![(Operation::Insert, None), (Operation::Update, Some(&update.assignments))]
            }
            Kind::Insert(_) => vec![(Operation::Insert, None)],
            Kind::Merge(merge) => Vec::from_iter(merge.clauses.iter().filter_map(|clause| match &clause.effect {
                Effect::Nothing => None,
                Effect::Delete => Some((Operation::Delete, None)),
                Effect::Update(assignments) => Some((Operation::Update, Some(assignments))),
                Effect::Insert(_) => Some((Operation::Insert, None)),
            })),
        };
        let operations = std::collections::BTreeSet::from_iter(effects.iter().map(|(operation, _)| *operation));
        (
            Vec::from_iter(operations),
            effects.iter().filter_map(|(_, assigned)| *assigned).flat_map(Assignments::positions).collect(),
        )
    }

    /// Gives the number of rows changed, and the writer for the caller to finish at the end of the statement.
    pub fn run(
        &self,
        bindings: &Bindings,
        context: &Context,
        returned: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<(u64, TableWriter)> {
        let mut writer = TableWriter::open(context, self.table)?;
        if context.catalog().publications_in(context.database()).next().is_some() {
            self.check_published(context)?;
        }
        if writer.has_triggers() {
            let (operations, assigned) = self.operations();
            writer.begin_statement(context, &operations, &assigned)?;
        }
        let is_row_by_row =
            self.watches_itself || writer.goes_row_by_row() || matches!(self.kind, Kind::Insert(Some(_)));
        let mut run = Run { change: self, bindings, context, writer, returned, rows: 0, changed: Default::default() };
        let cursor = self.cursor.as_ref().map(|name| name.value(bindings, context)).transpose()?;
        let cursor = cursor.as_ref().map(|name| name.datum().non_null().map_or("", |name| name.text()));
        let mut chosen = bindings.clone();
        if let (Some(cursor), Kind::Merge(merge)) = (cursor, &self.kind) {
            let (table, key) = context.current_row(cursor, self.table)?;
            chosen.pinned.push(PinnedRow {
                key_column: merge.key_column,
                table,
                key,
                view: context.snapshot().clone(),
            });
        }
        let mut source = self.source.start(chosen);
        while let Some(batch) = source.next_up_to(context, if self.watches_itself { 1 } else { usize::MAX })? {
            if is_row_by_row {
                (0..batch.rows).try_for_each(|row| run.change_rows(batch.slice(row..row + 1)))?;
            } else {
                if matches!(self.kind, Kind::Insert(None)) {
                    run.writer.sort_if_long(context, run.rows);
                }
                run.change_rows(batch)?;
            }
        }
        run.writer.settle_sorted(context)?;
        if let (Some(cursor), Some((holder, key))) = (cursor, run.writer.last_written.take()) {
            context.follow_current_row(cursor, holder, key)?;
        }
        context.transaction().count_change();
        Ok((run.rows, run.writer))
    }
}

/// One run of a change.
struct Run<'a> {
    change: &'a Change,
    bindings: &'a Bindings,
    context: &'a Context,
    writer: TableWriter,
    returned: &'a mut dyn FnMut(Batch) -> Result<()>,
    rows: u64,
    /// The rows changed so far, kept only where one may come up again.
    changed: foldhash::HashSet<(Oid, Box<[u8]>)>,
}

impl Run<'_> {
    fn change_rows(&mut self, rows: Batch) -> Result<()> {
        match &self.change.kind {
            Kind::Insert(None) => self.insert(rows.clone(), &rows),
            Kind::Insert(Some(on_conflict)) if self.writer.goes_row_by_row() => self
                .writer
                .before_insert(self.context, &rows)?
                .map_or(Ok(()), |row| self.insert_or_resolve(on_conflict, &row)),
            Kind::Insert(Some(on_conflict)) => self.insert_or_resolve(on_conflict, &rows),
            Kind::Merge(merge) => self.merge(merge, rows),
        }
    }

    /// Makes a frame of the source's rows.
    fn widen(&self, mut rows: Batch) -> Batch {
        rows.columns.resize(self.change.frame_width, Arc::new(Vector::constant(Value::Null, rows.rows)));
        rows
    }

    fn evaluate(&self, expressions: &[Expression], frame: &Batch) -> Result<Batch> {
        let columns = expressions.iter().map(|expression| expression.evaluate(frame, self.bindings, self.context));
        Ok(Batch::new(columns.collect::<Result<_>>()?, frame.rows))
    }

    fn assign(&self, assignments: &Assignments, frame: &Batch) -> Result<Batch> {
        assignments.apply(&self.change.old.columns, frame, self.bindings, self.context)
    }

    fn check(&self, checks: &[(Expression, Error)], frame: &Batch) -> Result<()> {
        for (condition, error) in checks {
            let passed = condition.select(frame, self.bindings, self.context)?;
            if passed.len() == frame.rows {
                continue;
            } else if error.state != SqlState::WITH_CHECK_OPTION_VIOLATION {
                return Err(error.clone());
            }
            let failed = passed.iter().zip(0..).take_while(|(row, expected)| *row == expected).count();
            let row: Vec<_> = self.change.new.columns.iter().map(|at| frame.columns[*at].get(failed)).collect();
            return Err(self.writer.blame(self.context, &row, error.clone()));
        }
        Ok(())
    }

    /// Tests row security on rows that have not been written: the frame's old rows, and `proposed` if given.
    fn check_policies(&self, frame: &Batch, proposed: Option<&Batch>) -> Result<()> {
        let Change { new, checks, policy_count, table, .. } = self.change;
        if *policy_count == 0 {
            return Ok(());
        }
        let mut frame = self.widen(frame.clone());
        if let Some(rows) = proposed {
            let rows = self.writer.with_generated(self.context, rows)?;
            new.columns.iter().zip(rows.columns).for_each(|(at, values)| frame.columns[*at] = values);
            frame.columns[new.table] = Arc::new(Vector::constant((*table).into(), frame.rows));
        }
        self.check(&checks[..*policy_count], &frame)
    }

    /// A row that breaks both a policy and a constraint must say nothing of the constraint.
    fn discreetly(&self, written: Result<Written>, frame: &Batch, proposed: &Batch) -> Result<Written> {
        if written.as_ref().is_err_and(|error| error.state.class() == "23") {
            self.check_policies(frame, Some(proposed))?;
        }
        written
    }

    /// Counts rows that have been written or, with no `written`, deleted; checks them and returns them.
    fn finish_rows(&mut self, frame: Batch, written: Option<Written>) -> Result<()> {
        let Change { new, checks, returning, .. } = self.change;
        if written.as_ref().is_some_and(Written::is_skipped) {
            return Ok(());
        }
        self.rows += frame.rows as u64;
        if checks.is_empty() && returning.is_empty() {
            return Ok(());
        }
        let mut frame = self.widen(frame);
        if let Some(written) = written {
            new.columns.iter().zip(written.rows.columns).for_each(|(at, values)| frame.columns[*at] = values);
            let tables = written.tables.into_iter().map(i64::from).collect();
            frame.columns[new.table] = Arc::new(Vector::new(Data::Int(tables), None));
        }
        self.check(checks, &frame)?;
        if returning.is_empty() {
            return Ok(());
        }
        let rows = self.evaluate(returning, &frame)?;
        (self.returned)(rows)
    }
}
