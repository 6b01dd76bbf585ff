//! Queries as a whole, and `VALUES`.

use pgsub_types::{Result, error};

use super::collate::Derivation;
use super::expr::Typed;
use super::scope::{Lockable, Range, ScopeColumn};
use super::{Binder, Clause, OutputColumn};
use crate::parse::ast::{self, QueryBody};
use crate::plan::{self, Branch, ColumnId, ColumnSet, ExprKind, Plan};

/// A bound query. Its columns are expressions over the plan that are yet to be computed, so that whoever takes the
/// rows can still give a bare string its type.
pub(super) struct Rows<'a> {
    pub plan: Plan,
    pub columns: Vec<ScopeColumn<'a>>,
    pub lockable: Lockable,
}

impl Rows<'_> {
    /// Once it is materialized.
    pub fn into_branch(self) -> Branch {
        Branch {
            plan: self.plan,
            output: self.columns.iter().filter_map(|column| column.value.expr.as_column()).collect(),
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Rows<'a>> {
        let Some(with) = &query.with else { return self.query_body(query) };
        let (mut rows, ctes) = self.with_ctes(with, |binder| binder.query_body(query))?;
        // Subqueries among the outputs may read the common tables too.
        let readers = rows.columns.iter_mut().filter(|column| column.value.expr.has_subquery());
        rows.plan = rows.plan.compute(readers.map(|column| self.compute(&column.name, &mut column.value)).collect());
        Ok(Rows { plan: super::cte::within(&ctes, rows.plan), ..rows })
    }

    fn query_body(&mut self, query: &ast::Query) -> Result<Rows<'a>> {
        let (rows, name) = match &query.body {
            QueryBody::Select(select) => return self.in_level(Vec::new(), |binder| binder.select(select, query)),
            QueryBody::Values(rows) => (self.in_level(Vec::new(), |binder| binder.values(rows))?, "*VALUES*"),
            QueryBody::SetOperation { operator, all, operands } => (self.set_operation(*operator, *all, operands)?, ""),
        };
        self.order_and_limit(rows, name, query)
    }

    pub(super) fn order_and_limit(
        &mut self,
        rows: Rows<'a>,
        name: &'static str,
        query: &ast::Query,
    ) -> Result<Rows<'a>> {
        let range = Range { lockable: rows.lockable.clone(), ..Range::new(name, rows.columns.clone()) };
        self.in_level(vec![range], |binder| binder.arrange(rows.plan, rows.columns, &ast::Select::default(), query))
    }

    /// Makes each output a column of its own.
    pub(super) fn materialize(&mut self, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let may_read_outer_rows = self.stored_depth > 0 || self.levels.iter().any(|level| !level.ranges.is_empty());
        let produced = may_read_outer_rows.then(|| rows.plan.produced());
        let (mut taken, mut computed) = (ColumnSet::default(), Vec::new());
        for column in &mut rows.columns {
            column.value = self.resolve_unknown(column.value.take())?;
            (column.direct, column.denied, column.is_unlisted) = (false, false, false);
            match column.value.expr.as_column() {
                Some(id) if !taken.contains(id) && produced.as_ref().is_none_or(|own| own.contains(id)) => {
                    taken.insert(id)
                }
                _ => computed.push(self.compute(&column.name, &mut column.value)),
            }
            if let Derivation::Explicit(oid) = column.value.collation {
                column.value.collation = Derivation::Implicit(oid);
            }
        }
        Ok(Rows { plan: rows.plan.compute(computed), ..rows })
    }

    /// Replaces the value by a new column, and returns that column's definition.
    pub(super) fn compute(&mut self, name: &str, value: &mut Typed) -> (ColumnId, plan::Expr) {
        let id = self.columns.add(name, value.expr.ty.clone());
        (id, std::mem::replace(&mut value.expr, self.columns.reference(id)))
    }

    pub(super) fn finish_rows(&mut self, rows: Rows<'a>) -> Result<(Branch, Vec<OutputColumn>)> {
        let rows = self.materialize(rows)?;
        let columns = rows.columns.iter().map(ScopeColumn::describe).collect();
        Ok((rows.into_branch(), columns))
    }

    /// A new column with the type, modifier and collation of `like`.
    pub(super) fn fresh_column(&mut self, name: String, like: &Typed) -> (ColumnId, ScopeColumn<'a>) {
        let id = self.columns.add(name.as_str(), like.expr.ty.clone());
        (id, ScopeColumn::new(name, like.like(ExprKind::Column(id))))
    }

    fn values(&mut self, lists: &[Vec<ast::Expr>]) -> Result<Rows<'a>> {
        let mut by_column: Vec<Vec<Typed>> = Vec::new();
        for (index, list) in lists.iter().enumerate() {
            let row = self.in_clause(Clause::Values, |binder| binder.expanded_list(list))?;
            if index == 0 {
                by_column.resize(row.len(), Vec::new());
            } else if row.len() != by_column.len() {
                return Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length").at(list[0].position));
            }
            by_column.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let (mut ids, mut columns, mut rows) = (Vec::new(), Vec::new(), vec![Vec::new(); lists.len()]);
        for (index, mut values) in by_column.into_iter().enumerate() {
            let common = self.unify("VALUES", &mut values)?;
            let (id, column) = self.fresh_column(format!("column{}", index + 1), &common);
            ids.push(id);
            columns.push(column);
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value.expr));
        }
        Ok(Rows { plan: Plan::Values { columns: ids, rows }, columns, lockable: Lockable::Never("VALUES") })
    }
}

impl ScopeColumn<'_> {
    pub fn describe(&self) -> OutputColumn {
        let Typed { expr, typmod, collation, .. } = &self.value;
        OutputColumn {
            name: self.name.to_string(),
            ty: expr.ty.clone(),
            typmod: *typmod,
            collation: collation.oid(),
            origin: self.origin,
        }
    }
}
