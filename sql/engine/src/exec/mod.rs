//! The executor: operators that pull batches of columns from each other.
//!
//! A plan is compiled once into immutable [`stream::Operator`]s. Each run opens them as streams. An operator that must
//! see all of its input forks that stream over several threads, and spills what outgrows its share of memory.

mod aggregate;
mod compile;
mod cte;
mod distinct;
mod env;
mod expr;
mod functions;
mod join;
mod key_table;
mod lock;
mod measure;
mod memory;
mod parallel;
mod rows;
mod scan;
mod sieve;
mod sort;
mod sorter;
mod spill;
mod spool;
mod stream;
mod tailor;
mod window;

use std::sync::Arc;

use pgsub_planner::plan::{ColumnId, Columns, Expr, ExprKind, Plan, Query};
use pgsub_types::{Batch, Result, Value, Vector};

use self::compile::{Compiler, Source};
use self::env::Env;
pub use self::env::{Bindings, PinnedRow};
use self::expr::{Input, Scalar};
pub use self::lock::RowLock;
pub use self::measure::{Actual, Measures};
pub(crate) use self::memory::WorkMemory;
pub(crate) use self::spool::{Spool, part_of};
use self::stream::{ALL, Reader};
use crate::{Context, optimize};

/// A compiled query. It holds for one version of the catalog.
#[derive(Clone)]
pub struct Program {
    source: Source,
    /// The query as it was bound, if it is to be planned for each run's parameters.
    bound: Option<Arc<Query>>,
}

/// What makes a query runnable: [`prepare`], unless it is to be explained.
pub type Prepare<'a> = &'a mut dyn FnMut(Query, &Context) -> Result<Program>;

pub fn prepare(query: Query, context: &Context) -> Result<Program> {
    let bound = tailor::may_pay(&query.plan).then(|| query.plan.clone());
    let query = optimize::query(query, context)?;
    let program = Program::of_optimized(&query, context)?;
    let bound = bound.filter(|_| tailor::pays(&query.plan, context));
    Ok(Program { bound: bound.map(|plan| Arc::new(Query { plan, ..query })), ..program })
}

impl Program {
    pub fn of_optimized(query: &Query, context: &Context) -> Result<Program> {
        Program::compile(query, Compiler::new(context, &query.columns))
    }

    /// Compiles an optimized query so that it records what each of its operators does.
    pub fn measured(query: &Query, context: &Context, measures: &mut Measures) -> Result<Program> {
        Program::compile(query, Compiler::new(context, &query.columns).measuring(measures))
    }

    fn compile(query: &Query, mut compiler: Compiler<'_>) -> Result<Program> {
        compiler.exactly(&query.plan, &query.output).map(|source| Program { source, bound: None })
    }

    pub fn start(&self, bindings: Bindings) -> Cursor {
        Cursor { program: self.clone(), bindings: bindings.for_new_run(), reader: None }
    }
}

pub struct Cursor {
    program: Program,
    bindings: Bindings,
    reader: Option<Reader>,
}

impl Cursor {
    /// Never an empty batch.
    pub fn next(&mut self, context: &Context) -> Result<Option<Batch>> {
        self.next_up_to(context, ALL)
    }

    /// Locks no row, and calls no volatile function for a row, beyond these.
    pub fn next_up_to(&mut self, context: &Context, rows: usize) -> Result<Option<Batch>> {
        let env = Env::new(context, &self.bindings);
        match &mut self.reader {
            Some(reader) => reader,
            none => {
                // A constant that fails in planning may be in a part that the run never reaches.
                let bound = self.program.bound.as_ref().filter(|_| self.bindings.pinned.is_empty());
                let tailored = bound.and_then(|bound| tailor::compile(bound, &self.bindings.params, context).ok());
                none.insert(tailored.as_ref().unwrap_or(&self.program.source).open(env)?)
            }
        }
        .next(env, rows)
    }
}

/// An expression over the columns of a batch.
pub struct Expression {
    scalar: Scalar,
    input: Box<[ColumnId]>,
}

impl Expression {
    pub fn compile(mut expr: Expr, input: &[ColumnId], columns: &Columns, context: &Context) -> Result<Self> {
        let mut columns = if expr.has_subquery() { columns.clone() } else { Columns::default() };
        optimize::expression(&mut expr, &mut columns, context)?;
        Ok(Expression { scalar: Compiler::new(context, &columns).scalar(&expr)?, input: input.into() })
    }

    /// For an expression with no subquery, and without optimizing it.
    pub fn compile_as_is(expr: &Expr, input: &[ColumnId], context: &Context) -> Result<Self> {
        Ok(Expression { scalar: Compiler::new(context, &Columns::default()).scalar(expr)?, input: input.into() })
    }

    pub fn evaluate(&self, batch: &Batch, bindings: &Bindings, context: &Context) -> Result<Arc<Vector>> {
        self.scalar.evaluate(&Input::Batch(&self.input, batch), Env::new(context, bindings))
    }

    /// The rows for which it is true.
    pub fn select(&self, batch: &Batch, bindings: &Bindings, context: &Context) -> Result<Vec<u32>> {
        self.scalar.select(&Input::Batch(&self.input, batch), Env::new(context, bindings))
    }

    /// For an expression that reads no column.
    pub fn value(&self, bindings: &Bindings, context: &Context) -> Result<Value> {
        self.scalar.value(Env::new(context, bindings))
    }
}

/// Names a node of a tree that stays where it is.
fn address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

/// Whether several threads may run the plan's expressions at once.
fn is_parallel_safe(plan: &Plan) -> bool {
    let mut is_safe = true;
    plan.walk(&mut |plan| {
        is_safe &= match plan {
            Plan::Virtual(_) | Plan::Lock { .. } => false,
            Plan::Aggregate(aggregate) => aggregate.calls.iter().all(|call| call.callee.function.parallel_safe),
            _ => true,
        }
    });
    is_safe && !plan.any_expr(&mut needs_one_thread)
}

/// Says nothing of the expression's parts.
fn needs_one_thread(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call(callee, _) => !callee.function.parallel_safe,
        ExprKind::Routine(..) => true,
        _ => expr.own_volatility() == pgsub_functions::Volatility::Volatile,
    }
}
