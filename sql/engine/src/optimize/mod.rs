//! The engine's side of the optimizer: it evaluates constants, and answers questions about tables from samples.

mod statistics;

use pgsub_catalog::{Catalog, Relation, RelationKind, Sql};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::optimize::{self, Environment};
use pgsub_planner::plan::{ColumnId, ColumnSet, Columns, Expr, Query, TableScan};
use pgsub_storage::{KeyRange, TreeId};
use pgsub_types::{Batch, Datum, Oid, Result, Type, Value};

pub(crate) use self::statistics::{ColumnSample, Statistics, sample_column};
use crate::exec::{Bindings, Expression};
use crate::{Context, system};

/// A condition is first tried on every so many rows of the sample, and on the rest only if fewer than these pass.
const FIRST_TRIAL_STEP: usize = 8;
const TELLING_ROWS: usize = 32;

pub(crate) fn query(query: Query, context: &Context) -> Result<Query> {
    optimize::query(query, context)
}

pub(crate) fn expression(expr: &mut Expr, columns: &mut Columns, context: &Context) -> Result<()> {
    optimize::expression(expr, columns, context)
}

impl Environment for Context {
    fn catalog(&self) -> &Catalog {
        Context::catalog(self)
    }

    fn functions(&self) -> &dyn pgsub_functions::Context {
        self
    }

    fn evaluate(&self, expr: &Expr) -> Result<Value> {
        Expression::compile_as_is(expr, &[], self)?.value(&Bindings::default(), self)
    }

    fn index_expr(&self, table: &Relation, sql: &Sql) -> Option<(Expr, Vec<ColumnId>)> {
        let bound = self.binder().stored_expr(sql, RowScope::Table(table), Clause::IndexExpression, Expected::Any);
        bound.ok().map(|bound| (bound.expr, bound.inputs))
    }

    fn table_rows(&self, table: &Relation) -> f64 {
        match table.tree {
            Some(tree) => self.snapshot().estimate(TreeId(tree.into()), &KeyRange::all()).rows as f64,
            None if table.kind == RelationKind::Virtual => system::estimated_rows(self, table.oid),
            None => 0.0,
        }
    }

    fn uncached_share(&self, table: &Relation) -> f64 {
        let bytes = table.tree.map_or(0, |tree| self.snapshot().estimate(TreeId(tree.into()), &KeyRange::all()).bytes);
        // The block cache has half of the memory.
        (1.0 - self.engine().memory_bytes as f64 / 2.0 / bytes.max(1) as f64).max(0.0)
    }

    fn virtual_keys(&self, table: Oid) -> Vec<usize> {
        system::key_columns(self, table)
    }

    fn partition_hash(&self, key: &[(&Type, Datum)]) -> Option<u64> {
        crate::writer::partition_hash::of_key(key.iter().map(|&(ty, datum)| (Some(ty), datum))).ok()
    }

    fn distinct_values(&self, table: &Relation, attribute: u16) -> Option<f64> {
        let rows = self.table_rows(table);
        Some(self.engine().statistics.sample(self, table, rows, &[attribute])?.distinct_values(attribute, rows))
    }

    fn selectivity(&self, table: &Relation, scan: &TableScan, conditions: &[&Expr]) -> Option<f64> {
        let mut read = ColumnSet::default();
        conditions.iter().for_each(|condition| condition.add_columns(&mut read));
        let ids: Vec<_> = read.iter().collect();
        let attributes = ids.iter().map(|id| scan.attribute(*id)).collect::<Option<Vec<_>>>()?;
        let rows = self.engine().statistics.sample(self, table, self.table_rows(table), &attributes)?.rows(&attributes);
        // A condition that fails here may be guarded by another when the query runs.
        let condition = Expr::and(conditions.iter().copied().cloned().collect());
        let test = Expression::compile_as_is(&condition, &ids, self).ok()?;
        let count_passed = |rows: &Batch| test.select(rows, &Bindings::default(), self).ok().map(|passed| passed.len());
        let some = rows.take(&Vec::from_iter((0..rows.rows as u32).step_by(FIRST_TRIAL_STEP)));
        Some(match count_passed(&some)? {
            passed @ TELLING_ROWS.. => passed as f64 / some.rows as f64,
            _ => count_passed(&rows)? as f64 / rows.rows as f64,
        })
    }
}
