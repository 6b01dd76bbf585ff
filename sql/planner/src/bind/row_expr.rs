//! Expressions that stand outside any query.

use pgsub_catalog::{Column, Relation, Sql};
use pgsub_functions::CastContext;
use pgsub_types::{Error, NO_TYPMOD, Result, Type, Typmod};

use super::expr::Typed;
use super::scope::{Range, ScopeColumn};
use super::{Binder, Clause, RowExpr};
use crate::parse::{ast, parse_expr};
use crate::plan::ColumnId;

/// The row that an expression can see.
#[derive(Clone, Copy)]
pub enum RowScope<'a> {
    None,
    /// The inputs are the table's columns.
    Table(&'a Relation),
    /// The inputs are the columns of `OLD`, then those of `NEW`.
    Trigger(&'a Relation),
    /// The one input is `VALUE`, of a domain's base type.
    Domain(&'a Type, Typmod),
}

#[derive(Clone, Copy)]
pub enum Expected<'a> {
    /// Its own type, or `text` for a bare string.
    Any,
    Boolean,
    /// As when it is assigned to a column of that name.
    Column(&'a str, &'a Type, Typmod),
}

impl<'a> Binder<'a> {
    pub fn row_expr(
        mut self,
        expr: &ast::Expr,
        scope: RowScope<'a>,
        clause: Clause,
        expected: Expected,
    ) -> Result<RowExpr> {
        let ranges = match scope {
            RowScope::None => Vec::new(),
            RowScope::Table(table) => vec![self.relation_range(table, &table.name)],
            RowScope::Trigger(table) => vec![self.relation_range(table, "old"), self.relation_range(table, "new")],
            RowScope::Domain(ty, typmod) => vec![self.value_range(ty, typmod).1],
        };
        let inputs = ranges.iter().flat_map(Range::ids).collect();
        let table_oid = ranges.first().and_then(|range| range.table_oid);
        let value = self.in_level(ranges, |binder| {
            let value = binder.expr_in(expr, clause)?;
            match expected {
                Expected::Any => binder.resolve_unknown(value),
                Expected::Boolean => {
                    Ok(Typed::plain(binder.boolean_argument(value, clause.construct())?, expr.position))
                }
                Expected::Column(name, ty, typmod) => {
                    let what = if clause == Clause::Default { "default expression" } else { "expression" };
                    binder.assign_to(value, name, ty, typmod, what)
                }
            }
        })?;
        let table_oid = table_oid.filter(|id| value.expr.columns().contains(*id));
        self.finish_row_expr(value, inputs, table_oid)
    }

    /// `row_expr` of text that the catalog holds.
    pub fn stored_expr(
        mut self,
        sql: &Sql,
        scope: RowScope<'a>,
        clause: Clause,
        expected: Expected,
    ) -> Result<RowExpr> {
        self.stored_depth += 1;
        self.is_confined |= sql.is_mirrored;
        self = self.for_stored(sql);
        parse_expr(&sql.text)
            .and_then(|expr| self.row_expr(&expr, scope, clause, expected))
            .map_err(Error::without_position)
    }

    /// What the column gets when it is given no value: its default, its identity, its domain's default, or null.
    pub fn default_expr(mut self, column: &Column) -> Result<RowExpr> {
        let value = self.column_default(column)?;
        self.finish_row_expr(Typed::plain(value, 0), Vec::new(), None)
    }

    /// The cast of the one input to a type, with its modifier and its domain's constraints; `None` if there is none.
    pub fn cast_expr(
        mut self,
        from: &Type,
        to: &Type,
        typmod: Typmod,
        context: CastContext,
    ) -> Result<Option<RowExpr>> {
        let input = self.columns.add("", from.clone());
        let value = self.typed(self.columns.reference(input), NO_TYPMOD, 0);
        match self.try_coerce(value, to, typmod, context)? {
            Ok(cast) => self.finish_row_expr(cast, vec![input], None).map(Some),
            Err(_) => Ok(None),
        }
    }

    /// The scope of a domain's checks.
    pub(super) fn value_range(&mut self, ty: &Type, typmod: Typmod) -> (ColumnId, Range<'a>) {
        let id = self.columns.add("VALUE", ty.clone());
        let value = self.typed(self.columns.reference(id), typmod, 0);
        (id, Range::new("", vec![ScopeColumn::new("value", value)]))
    }

    pub(super) fn finish_row_expr(
        mut self,
        value: Typed,
        inputs: Vec<ColumnId>,
        table_oid: Option<ColumnId>,
    ) -> Result<RowExpr> {
        Ok(RowExpr {
            typmod: value.typmod,
            collation: value.collation.oid(),
            expr: value.expr,
            inputs,
            table_oid,
            parameters: self.settled_parameters()?,
            columns: self.columns,
        })
    }
}
