//! From an optimized plan to operators, each of which gives only the columns that are read above it.

use std::sync::Arc;

use pgsub_planner::plan::{ColumnId, ColumnSet, Columns, Expr, Plan};
use pgsub_types::Result;

use super::env::Env;
use super::expr::Scalar;
use super::measure::Measures;
use super::sieve::Sieves;
use super::stream::{Operator, Reader};
use super::{aggregate, cte, distinct, functions, join, lock, rows, scan, sort, window};
use crate::Context;

/// An operator, and the columns of its batches.
#[derive(Clone)]
pub(super) struct Source {
    operator: Arc<dyn Operator>,
    pub layout: Arc<[ColumnId]>,
}

impl Source {
    pub fn new(operator: impl Operator + 'static, layout: impl Into<Arc<[ColumnId]>>) -> Source {
        Source { operator: Arc::new(operator), layout: layout.into() }
    }

    pub fn open(&self, env: Env<'_>) -> Result<Reader> {
        self.operator.clone().open(env)
    }

    /// Takes no notice of the sieves for columns that it lacks.
    pub fn open_sieved(&self, env: Env<'_>, sieves: &Sieves) -> Result<Reader> {
        let mut reader = self.open(env)?;
        sieves.iter().filter(|(id, _)| self.layout.contains(id)).for_each(|(id, sieve)| reader.sieve(*id, sieve));
        Ok(reader)
    }

    /// The positions and ids of those of its columns that are needed.
    pub fn kept(&self, needed: &ColumnSet) -> (Vec<usize>, Vec<ColumnId>) {
        self.layout.iter().copied().enumerate().filter(|(_, id)| needed.contains(*id)).unzip()
    }
}

pub(super) struct Compiler<'a> {
    pub context: &'a Context,
    pub columns: &'a Columns,
    measures: Option<&'a mut Measures>,
    /// What is being compiled may be opened many times in one run.
    pub is_rerun: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(context: &'a Context, columns: &'a Columns) -> Self {
        Compiler { context, columns, measures: None, is_rerun: false }
    }

    pub fn measuring(self, measures: &'a mut Measures) -> Self {
        Compiler { measures: Some(measures), ..self }
    }

    pub fn is_measuring(&self) -> bool {
        self.measures.is_some()
    }

    /// Gives at least those of the `needed` columns that the plan produces.
    pub fn plan(&mut self, plan: &Plan, needed: &ColumnSet) -> Result<Source> {
        let mut read = needed.clone();
        plan.add_read(&mut read);
        let read = &read;
        let source = match plan {
            Plan::Scan(table) => scan::compile(self, table, needed),
            Plan::Virtual(table) => scan::compile_virtual(self, table),
            Plan::Values { columns, rows } => rows::values(self, columns, rows),
            Plan::Functions { input, items, ordinality } => {
                let input = self.plan(input, read)?;
                functions::compile(self, input, items, *ordinality, needed)
            }
            Plan::Filter { input, conditions } => {
                let input = self.plan(input, read)?;
                rows::filter(self, input, conditions, needed)
            }
            Plan::Compute { input, columns } => {
                let input = self.plan(input, read)?;
                rows::compute(self, input, columns, needed)
            }
            Plan::Join(joined) => join::compile(self, joined, needed, read),
            Plan::Aggregate(grouped) => aggregate::compile(self, plan, grouped),
            Plan::Window(windowed) => {
                let input = self.plan(&windowed.input, read)?;
                window::compile(self, plan, input, windowed, needed)
            }
            Plan::Distinct { input, keys } => {
                let input = self.plan(input, read)?;
                distinct::compile(self, input, keys)
            }
            Plan::Append { columns, branches } => rows::append(self, columns, branches),
            Plan::SetOperation { operator, all, columns, left, right } => {
                distinct::set_operation(self, *operator, *all, columns, [left, right])
            }
            Plan::Sort { input, keys } => {
                let input = self.plan(input, read)?;
                sort::compile(self, plan, input, keys, needed)
            }
            Plan::Limit { input, count, offset, ties } => {
                let may_read_ahead = !ties.is_empty() && !input.is_volatile();
                let input = self.plan(input, read)?;
                sort::limit(self, input, count.as_deref(), offset.as_deref(), ties, may_read_ahead)
            }
            Plan::With { cte, body } => cte::with(self, cte, body, needed),
            Plan::CteScan { cte, columns, .. } => Ok(cte::scan(*cte, columns)),
            Plan::Recursive(recursive) => cte::recursive(self, recursive),
            Plan::Lock { input, targets } => lock::compile(self.plan(input, read)?, targets),
        }?;
        Ok(match &mut self.measures {
            Some(measures) => measures.wrap(plan, source),
            None => source,
        })
    }

    /// Gives these columns in this order.
    pub fn exactly(&mut self, plan: &Plan, output: &[ColumnId]) -> Result<Source> {
        let source = self.plan(plan, &output.iter().copied().collect())?;
        if *source.layout == *output { Ok(source) } else { rows::arrange(self, source, output) }
    }

    /// Compiles something that is opened again for each enclosing row or round.
    pub fn rerun<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_rerun, true);
        let compiled = compile(self);
        self.is_rerun = before;
        compiled
    }

    pub fn scalar(&mut self, expr: &Expr) -> Result<Scalar> {
        Scalar::compile(self, expr)
    }

    pub fn scalars<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Scalar>> {
        exprs.into_iter().map(|expr| self.scalar(expr)).collect()
    }
}
