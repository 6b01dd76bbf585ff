//! The operators that keep nothing: VALUES, filters, computed columns and UNION ALL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pgsub_functions::Volatility;
use pgsub_planner::plan::{Branch, ColumnId, ColumnSet, Expr, ExprKind};
use pgsub_types::{BATCH_ROWS, Batch, Result, Value, VectorBuilder};

use super::compile::{Compiler, Source};
use super::env::Env;
use super::expr::{Input, Scalar, constant, evaluate_all, select_all};
use super::sieve::Sieve;
use super::spill::Gathered;
use super::stream::{Operator, Reader, Stream, Stride};

/// The columns at these positions.
pub(super) fn pick(batch: &Batch, positions: &[usize]) -> Batch {
    Batch::new(positions.iter().map(|&position| batch.columns[position].clone()).collect(), batch.rows)
}

/// These rows of the columns at these positions.
pub(super) fn gather(batch: &Batch, positions: &[usize], rows: &[u32]) -> Batch {
    Batch::new(positions.iter().map(|&position| Arc::new(batch.columns[position].take(rows))).collect(), rows.len())
}

/// As [`gather`], for rows that ascend.
pub(super) fn keep(batch: &Batch, positions: &[usize], rows: &[u32]) -> Batch {
    if rows.len() == batch.rows { pick(batch, positions) } else { gather(batch, positions, rows) }
}

struct Values {
    width: usize,
    rows: usize,
    /// Row after row.
    cells: Vec<Cell>,
}

enum Cell {
    Known(Value),
    Computed(Box<Scalar>),
}

pub(super) fn values(compiler: &mut Compiler<'_>, columns: &[ColumnId], rows: &[Vec<Expr>]) -> Result<Source> {
    let cell = |expr: &Expr| match expr.as_const() {
        Some(value) => Ok(Cell::Known(value.clone())),
        None => Ok(Cell::Computed(compiler.scalar(expr)?.into())),
    };
    let cells = rows.iter().flatten().map(cell).collect::<Result<_>>()?;
    Ok(Source::new(Values { width: columns.len(), rows: rows.len(), cells }, columns))
}

impl Operator for Values {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(ValuesRows { values: self, given: 0 }))
    }
}

struct ValuesRows {
    values: Arc<Values>,
    given: usize,
}

impl Stream for ValuesRows {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let Values { width, rows, ref cells } = *self.values;
        let count = (rows - self.given).min(wanted).min(BATCH_ROWS);
        if count == 0 {
            return Ok(None);
        }
        let cells = &cells[self.given * width..][..count * width];
        self.given += count;
        let mut values = cells.iter().map(|cell| match cell {
            Cell::Known(value) => Ok(value.clone()),
            Cell::Computed(scalar) => scalar.value(env),
        });
        if count == 1 {
            return Ok(Some(Batch::new(values.map(|value| Ok(constant(value?, 1))).collect::<Result<_>>()?, 1)));
        }
        let mut columns = vec![VectorBuilder::with_capacity(count); width];
        for (position, value) in (0..width).cycle().zip(&mut values) {
            columns[position].push(value?.datum());
        }
        Ok(Some(Batch::from_builders(&mut columns, count)))
    }
}

/// Turns each batch of one input into one batch.
struct Step {
    input: Source,
    /// The positions of the input's columns that it passes on.
    kept: Vec<usize>,
    work: Work,
    layout: Arc<[ColumnId]>,
    volatile_calls: usize,
}

enum Work {
    Nothing,
    Filter(Vec<Scalar>),
    Compute(Vec<Scalar>),
    /// Volatile calls that read no column, made in turn for each row.
    Draw(Vec<Scalar>),
}

fn step(input: Source, kept: Vec<usize>, work: Work, layout: Vec<ColumnId>) -> Source {
    let mut volatile_calls = 0;
    if let Work::Filter(scalars) | Work::Compute(scalars) = &work {
        let count = &mut |expr: &Expr| {
            volatile_calls += usize::from(expr.own_volatility() == Volatility::Volatile);
            false
        };
        scalars.iter().for_each(|scalar| _ = scalar.expr().any(count));
    }
    let layout = Arc::<[ColumnId]>::from(layout);
    Source::new(Step { input, kept, work, layout: layout.clone(), volatile_calls }, layout)
}

pub(super) fn filter(
    compiler: &mut Compiler<'_>,
    input: Source,
    conditions: &[Expr],
    needed: &ColumnSet,
) -> Result<Source> {
    let (kept, layout) = input.kept(needed);
    Ok(step(input, kept, Work::Filter(compiler.scalars(conditions)?), layout))
}

pub(super) fn compute(
    compiler: &mut Compiler<'_>,
    input: Source,
    columns: &[(ColumnId, Expr)],
    needed: &ColumnSet,
) -> Result<Source> {
    let (input, drawn) = draw_first(compiler, input, columns)?;
    let (kept, mut layout) = input.kept(needed);
    let columns =
        drawn.as_deref().unwrap_or(columns).iter().filter(|(id, expr)| needed.contains(*id) || expr.is_volatile());
    layout.extend(columns.clone().map(|(id, _)| *id));
    Ok(step(input, kept, Work::Compute(compiler.scalars(columns.map(|(_, expr)| expr))?), layout))
}

type Definitions = Vec<(ColumnId, Expr)>;

/// If several calls such as `random()` are all that is volatile, makes them columns of the input, so that the rest need
/// not be computed row by row. Then it also gives the definitions that read those columns.
fn draw_first(
    compiler: &mut Compiler<'_>,
    input: Source,
    columns: &[(ColumnId, Expr)],
) -> Result<(Source, Option<Definitions>)> {
    fn take_out(expr: &mut Expr, first: u32, draws: &mut Vec<Expr>) {
        match &expr.kind {
            ExprKind::Call(_, args) if expr.is_volatile() && args.iter().all(|arg| arg.as_const().is_some()) => {
                let column = Expr::column(ColumnId(first + draws.len() as u32), expr.ty.clone());
                draws.push(std::mem::replace(expr, column));
            }
            // These evaluate each operand for every row.
            ExprKind::Call(..) | ExprKind::Relabel(_) | ExprKind::IoCast(_) | ExprKind::Subscript(..) => {
                expr.for_each_child_mut(&mut |child| take_out(child, first, draws));
            }
            _ => {}
        }
    }
    if !columns.iter().any(|(_, expr)| expr.is_volatile()) {
        return Ok((input, None));
    }
    let (mut columns, mut draws, first) = (columns.to_vec(), Vec::new(), compiler.columns.next_id().0);
    columns.iter_mut().for_each(|(_, expr)| take_out(expr, first, &mut draws));
    if draws.len() < 2 || columns.iter().any(|(_, expr)| expr.is_volatile() || expr.has_subquery()) {
        return Ok((input, None));
    }
    let layout = input.layout.iter().copied().chain((first..).take(draws.len()).map(ColumnId)).collect();
    let kept = (0..input.layout.len()).collect();
    Ok((step(input, kept, Work::Draw(compiler.scalars(&draws)?), layout), Some(columns)))
}

/// Gives these columns in this order. Those that the input lacks come from enclosing rows.
pub(super) fn arrange(compiler: &mut Compiler<'_>, input: Source, output: &[ColumnId]) -> Result<Source> {
    let (kept, work) = match output.iter().map(|id| input.layout.iter().position(|it| it == id)).collect() {
        Some(kept) => (kept, Work::Nothing),
        None => {
            let references: Vec<_> = output.iter().map(|id| compiler.columns.reference(*id)).collect();
            (Vec::new(), Work::Compute(compiler.scalars(&references)?))
        }
    };
    Ok(step(input, kept, work, output.to_vec()))
}

impl Operator for Step {
    fn open(self: Arc<Self>, env: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(Stepping { input: self.input.open(env)?, step: self, stride: Stride::default() }))
    }
}

impl Step {
    fn apply(&self, batch: &Batch, env: Env<'_>) -> Result<Batch> {
        let input = Input::Batch(&self.input.layout, batch);
        Ok(match &self.work {
            Work::Nothing => pick(batch, &self.kept),
            Work::Filter(conditions) => keep(batch, &self.kept, &select_all(conditions, &input, env)?),
            Work::Compute(values) => {
                let mut out = pick(batch, &self.kept);
                out.columns.extend(evaluate_all(values, &input, env)?);
                out
            }
            Work::Draw(calls) => {
                let mut drawn = vec![VectorBuilder::with_capacity(batch.rows); calls.len()];
                for _ in 0..batch.rows {
                    for (call, values) in calls.iter().zip(&mut drawn) {
                        values.push(call.value(env)?.datum());
                    }
                }
                Batch::new(
                    [batch.columns.clone(), Batch::from_builders(&mut drawn, batch.rows).columns].concat(),
                    batch.rows,
                )
            }
        })
    }
}

struct Stepping {
    step: Arc<Step>,
    input: Reader,
    stride: Stride,
}

impl Stream for Stepping {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        let step = &*self.step;
        let may_read_ahead = matches!(step.work, Work::Filter(_)) && step.volatile_calls == 0;
        let Some(batch) = self.input.next(env, if may_read_ahead { self.stride.next(wanted) } else { wanted })? else {
            return Ok(None);
        };
        if step.volatile_calls < 2 || batch.rows == 1 {
            return step.apply(&batch, env).map(Some);
        }
        // Calls such as nextval and currval must take turns row by row.
        let mut out = Gathered::default();
        for row in 0..batch.rows {
            out.push(&step.apply(&batch.slice(row..row + 1), env)?);
        }
        Ok(Some(out.take()))
    }

    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        Ok(self
            .input
            .fork(env)?
            .map(|input| Reader::new(Stepping { step: self.step.clone(), input, stride: self.stride })))
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        let step = &self.step;
        let computed = match &step.work {
            Work::Compute(values) => &values[..],
            Work::Draw(_) => return,
            Work::Nothing | Work::Filter(_) => &[],
        };
        let source =
            match step.layout.iter().position(|id| *id == column).and_then(|at| at.checked_sub(step.kept.len())) {
                Some(at) => computed[at].expr().as_column(),
                None => Some(column),
            };
        if let Some(source) = source.filter(|id| step.volatile_calls == 0 && step.input.layout.contains(id)) {
            self.input.sieve(source, sieve);
        }
    }

    fn limit_after_sort(&mut self, rows: usize) {
        if matches!(self.step.work, Work::Nothing | Work::Compute(_)) {
            self.input.limit_after_sort(rows);
        }
    }

    fn limit(&mut self, rows: usize) {
        if !matches!(self.step.work, Work::Filter(_)) {
            self.input.limit(rows);
        }
    }
}

struct Append {
    columns: Vec<ColumnId>,
    branches: Vec<Source>,
}

pub(super) fn append(compiler: &mut Compiler<'_>, columns: &[ColumnId], branches: &[Branch]) -> Result<Source> {
    let branches = branches.iter().map(|branch| compiler.exactly(&branch.plan, &branch.output));
    Ok(Source::new(Append { columns: columns.to_vec(), branches: branches.collect::<Result<_>>()? }, columns))
}

impl Operator for Append {
    fn open(self: Arc<Self>, _: Env<'_>) -> Result<Reader> {
        Ok(Reader::new(Appending {
            append: self,
            next_branch: Arc::default(),
            sieves: Vec::new(),
            branch: Reader::empty(),
        }))
    }
}

struct Appending {
    append: Arc<Append>,
    /// Shared with its forks, each of which takes whole branches.
    next_branch: Arc<AtomicUsize>,
    /// By the position of their column.
    sieves: Vec<(usize, Arc<Sieve>)>,
    branch: Reader,
}

impl Appending {
    fn open_next(&mut self, env: Env<'_>) -> Result<bool> {
        let Some(branch) = self.append.branches.get(self.next_branch.fetch_add(1, Ordering::Relaxed)) else {
            return Ok(false);
        };
        self.branch = branch.open(env)?;
        self.sieves.iter().for_each(|(at, sieve)| self.branch.sieve(branch.layout[*at], sieve));
        Ok(true)
    }
}

impl Stream for Appending {
    fn next(&mut self, env: Env<'_>, wanted: usize) -> Result<Option<Batch>> {
        match self.branch.next(env, wanted)? {
            None => Ok(self.open_next(env)?.then(Batch::default)),
            batch => Ok(batch),
        }
    }

    fn sieve(&mut self, column: ColumnId, sieve: &Arc<Sieve>) {
        self.sieves.extend(self.append.columns.iter().position(|id| *id == column).map(|at| (at, sieve.clone())));
    }

    /// The first branch is taken to tell whether the rest are worth a thread.
    fn fork(&mut self, env: Env<'_>) -> Result<Option<Reader>> {
        if self.next_branch.load(Ordering::Relaxed) == 0 {
            self.open_next(env)?;
        }
        let fork = |branch| {
            Reader::new(Appending {
                append: self.append.clone(),
                next_branch: self.next_branch.clone(),
                sieves: self.sieves.clone(),
                branch,
            })
        };
        Ok(self.branch.fork(env)?.map(fork))
    }
}
