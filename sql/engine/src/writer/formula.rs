//! An expression that the catalog holds, compiled over a table's row.

use std::sync::Arc;

use pgsub_catalog::{Relation, SearchPath, Sql};
use pgsub_planner::bind::{Binder, Clause, Expected, RowExpr, RowScope};
use pgsub_types::{Batch, Oid, Result, Type, Typmod, Value, Vector};

use super::casualty::{Casualties, Casualty};
use crate::Context;
use crate::exec::{Bindings, Expression};

/// One that cannot be compiled fails only when a row needs it.
pub(super) struct Formula(Result<Compiled>);

struct Compiled {
    expression: Expression,
    /// The table's OID and the position at which the expression reads it, if it does.
    table_oid: Option<(Oid, usize)>,
}

impl Formula {
    pub fn over_row(context: &Context, table: &Relation, sql: &Sql, ty: &Type, typmod: Typmod) -> Formula {
        Formula(Compiled::new(context, table, |binder, table| {
            binder.stored_expr(sql, RowScope::Table(table), Clause::Check, Expected::Column("", ty, typmod))
        }))
    }

    /// A trigger's condition. Its rows have the old columns, then the new.
    pub fn over_old_and_new(context: &Context, table: &Relation, sql: &Sql) -> Formula {
        Formula(Compiled::new(context, table, |binder, table| {
            binder.stored_expr(sql, RowScope::Trigger(table), Clause::TriggerCondition, Expected::Boolean)
        }))
    }

    /// `None` if the column gets null.
    pub fn default_of(context: &Context, table: &Relation, position: usize) -> Option<Formula> {
        let (column, catalog) = (&table.columns[position], context.transaction().catalog());
        let mut domains = std::iter::successors(Some(&column.ty), |ty| Some(ty.domain_base()?.0));
        let has_default = column.default.is_some()
            || column.identity.is_some()
            || domains.any(|ty| catalog.domain(ty.oid()).is_some_and(|domain| domain.default.is_some()));
        has_default.then(|| Formula(Compiled::new(context, table, |binder, _| binder.default_expr(column))))
    }

    pub fn evaluate(&self, context: &Context, rows: &Batch) -> Result<Arc<Vector>> {
        let Compiled { expression, table_oid } = self.0.as_ref().map_err(Clone::clone)?;
        let Some((table, position)) = *table_oid else {
            return expression.evaluate(rows, &Bindings::default(), context);
        };
        let mut columns = rows.columns[..position].to_vec();
        columns.push(Arc::new(Vector::constant(Value::Int(table.into()), rows.rows)));
        expression.evaluate(&Batch::new(columns, rows.rows), &Bindings::default(), context)
    }

    /// With `casualties`, a failure costs only the column or index that needs the values.
    pub fn evaluate_or(
        &self,
        context: &Context,
        rows: &Batch,
        casualties: Option<&Casualties>,
        casualty: Casualty,
    ) -> Result<Arc<Vector>> {
        match (self.evaluate(context, rows), casualties) {
            (Err(error), Some(casualties)) => casualties.absorb(casualty, error, rows.rows),
            (outcome, _) => outcome,
        }
    }
}

impl Compiled {
    /// Every session shares the result, so it is bound with no role and no search path.
    fn new(
        context: &Context,
        table: &Relation,
        bind: impl for<'a> FnOnce(Binder<'a>, &'a Relation) -> Result<RowExpr>,
    ) -> Result<Compiled> {
        let is_current = context.catalog().version() == context.transaction().catalog().version();
        let context = &if is_current { context.clone() } else { context.next_statement()? };
        let path = SearchPath::empty(context.database());
        let bound = bind(context.plain_binder(&path), table)?;
        let table_oid = bound.table_oid.map(|_| (table.oid, bound.inputs.len()));
        let inputs: Vec<_> = bound.inputs.iter().copied().chain(bound.table_oid).collect();
        Ok(Compiled { expression: Expression::compile(bound.expr, &inputs, &bound.columns, context)?, table_oid })
    }
}
