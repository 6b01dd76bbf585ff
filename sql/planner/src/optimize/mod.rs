//! Rewrites a bound plan into one that gives the same rows sooner.
//!
//! There are four passes. `prune` drops what nothing reads. `normalize` folds constants and removes needless layers. `place` carries conditions down to
//! the scans, choosing access paths and join orders on its way. `subqueries` turns the subqueries that are left into
//! joins where that is cheaper, and plans the others. Statistics are read only where there is a choice to make.

mod access;
mod decorrelate;
mod disjunction;
mod estimate;
mod grouping;
mod implied_bounds;
mod join;
mod lookup;
mod normalize;
mod order;
mod partitions;
mod place;
mod properties;
mod prune;
mod simplify;
mod window;

use pgsub_catalog::{Catalog, Relation, Sql};
use pgsub_types::{Datum, Oid, Result, Type, Value, error};

use crate::plan::{ColumnId, ColumnSet, Columns, Expr, Plan, Query, TableScan};
pub use estimate::{Estimate, Estimator};

/// What the optimizer asks of the engine.
pub trait Environment {
    fn catalog(&self) -> &Catalog;

    /// For calling immutable functions.
    fn functions(&self) -> &dyn pgsub_functions::Context;

    /// The value of an expression that reads no column.
    fn evaluate(&self, expr: &Expr) -> Result<Value>;

    /// An index's expression or predicate, with the ids that it has for the table's columns. None if it cannot be run.
    fn index_expr(&self, table: &Relation, sql: &Sql) -> Option<(Expr, Vec<ColumnId>)>;

    fn table_rows(&self, table: &Relation) -> f64;

    /// How much of the table cannot be in the cache.
    fn uncached_share(&self, table: &Relation) -> f64;

    /// The positions of the columns by which a virtual table finds rows without making the others.
    fn virtual_keys(&self, table: Oid) -> Vec<usize>;

    /// The hash that places a row with this key among hash partitions.
    fn partition_hash(&self, key: &[(&Type, Datum)]) -> Option<u64>;

    fn distinct_values(&self, table: &Relation, attribute: u16) -> Option<f64>;

    /// The share of the table's rows that meet all these conditions, which read only its stored columns.
    fn selectivity(&self, table: &Relation, scan: &TableScan, conditions: &[&Expr]) -> Option<f64>;
}

struct Optimizer<'a> {
    environment: &'a dyn Environment,
    columns: &'a mut Columns,
    estimator: Estimator<'a>,
    /// How many enclosing subqueries are being planned in two ways.
    alternatives: u32,
    copied_ctes: usize,
}

pub fn query(mut query: Query, environment: &dyn Environment) -> Result<Query> {
    let mut optimizer = Optimizer::new(environment, &mut query.columns);
    optimizer.prune(&mut query.plan, &mut query.output.iter().copied().collect());
    optimizer.normalize(&mut query.plan)?;
    query.plan = optimizer.finish(query.plan)?;
    Ok(query)
}

pub fn expression(expr: &mut Expr, columns: &mut Columns, environment: &dyn Environment) -> Result<()> {
    let mut optimizer = Optimizer::new(environment, columns);
    optimizer.prune_subqueries(expr, &mut ColumnSet::default());
    optimizer.simplify(expr)?;
    optimizer.plan_subqueries_of(expr, 1.0)
}

impl<'a> Optimizer<'a> {
    fn new(environment: &'a dyn Environment, columns: &'a mut Columns) -> Self {
        Self { environment, columns, estimator: Estimator::new(environment), alternatives: 0, copied_ctes: 0 }
    }

    /// The passes after `normalize`.
    fn finish(&mut self, plan: Plan) -> Result<Plan> {
        let mut plan = self.place(plan, Vec::new())?;
        self.subqueries(&mut plan)?;
        Ok(plan)
    }

    fn relation(&self, oid: Oid) -> Result<&'a Relation> {
        let relation = self.environment.catalog().relation(oid).map(|relation| &**relation);
        relation.ok_or_else(|| error!(UNDEFINED_TABLE, "relation with OID {oid} does not exist"))
    }
}

/// Runs a visitor that can fail through a walk that cannot.
fn try_each<T>(walk: impl FnOnce(&mut dyn FnMut(&mut T)), mut visit: impl FnMut(&mut T) -> Result<()>) -> Result<()> {
    let mut result = Ok(());
    walk(&mut |item| {
        if result.is_ok() {
            result = visit(item);
        }
    });
    result
}
