//! Turning what the user wrote into the [`Sql`] that the catalog stores.
//!
//! The binder reports where the text names an object. Each such name is replaced by the object's qualified name, and
//! `*` by its columns, so the text means the same under any search path and after ADD COLUMN.

use pgsub_catalog::{Privileges, Relation, Sql, Use};
use pgsub_functions::Volatility;
use pgsub_planner::bind::{Binder, BoundStatement, Clause, Expected, OutputColumn, RowExpr, RowScope};
use pgsub_planner::parse::ast::{DataStatement, Expr, Query};
use pgsub_planner::parse::ddl::Written;
use pgsub_planner::plan::{self, ExprKind};
use pgsub_types::Result;

use super::Editor;
use super::stored_text::render;

impl Editor {
    /// Binds an expression that is to be stored.
    pub(super) fn bind_stored(
        &self,
        written: &Written<Expr>,
        scope: RowScope,
        clause: Clause,
        expected: Expected,
    ) -> Result<(Sql, RowExpr)> {
        let (context, path, mut references) = (self.context()?, self.path(), Vec::new());
        let bound =
            context.plain_binder(&path).recording(&mut references).row_expr(&written.tree, scope, clause, expected)?;
        let own = match scope {
            RowScope::Table(table) if clause != Clause::Policy => Some(table),
            _ => None,
        };
        let sql = render(&written.text, written.start, references, context.catalog(), own)?;
        Ok((Sql { is_mirrored: self.mirroring.is_some(), ..sql }, bound))
    }

    /// Like `bind_stored`, for the parts of routines and triggers. A mirrored expression that cannot be bound comes back as its text alone.
    pub(super) fn store_expr(
        &self,
        written: &Written<Expr>,
        scope: RowScope,
        clause: Clause,
        expected: Expected,
    ) -> Result<(Sql, Option<RowExpr>)> {
        match self.bind_stored(written, scope, clause, expected) {
            Ok((sql, bound)) => Ok((sql, Some(bound))),
            Err(_) if self.mirroring.is_some() => Ok((Sql::mirrored(&written.text), None)),
            Err(error) => Err(error),
        }
    }

    /// Binds text that names any number of relations, and gives it as it is to be stored.
    fn store<T, R>(&self, written: &Written<T>, bind: impl FnOnce(Binder) -> Result<R>) -> Result<(Sql, R)> {
        let (context, path, mut references) = (self.context()?, self.path(), Vec::new());
        let bound = bind(context.plain_binder(&path).recording(&mut references))?;
        let sql = render(&written.text, written.start, references, context.catalog(), None)?;
        Ok((Sql { is_mirrored: self.mirroring.is_some(), ..sql }, bound))
    }

    pub(super) fn store_query(&self, written: &Written<Box<Query>>) -> Result<(Sql, BoundStatement)> {
        self.store(written, |binder| binder.statement(&DataStatement::Query(written.tree.clone())))
    }

    pub(super) fn store_rule_condition(
        &self,
        table: &Relation,
        event: Privileges,
        written: &Written<Expr>,
    ) -> Result<Sql> {
        Ok(self.store(written, |binder| binder.rule_condition(table, event, &written.tree))?.0)
    }

    /// With the action's `RETURNING` list.
    pub(super) fn store_rule_action(
        &self,
        table: &Relation,
        event: Privileges,
        written: &Written<pgsub_planner::parse::ddl::RuleAction>,
    ) -> Result<(Sql, Option<Vec<OutputColumn>>)> {
        self.store(written, |binder| binder.rule_action(table, event, &written.tree))
    }

    pub(super) fn rebind(&self, table: &Relation, sql: &Sql) -> Result<RowExpr> {
        self.bind(|binder| binder.stored_expr(sql, RowScope::Table(table), Clause::Check, Expected::Any))
    }

    /// Whether it can give two values for one row. A function in SQL whose body takes its place is judged by that.
    pub(super) fn is_changeable(&self, table: &Relation, sql: &Sql) -> Result<bool> {
        Ok(is_more_volatile(&self.rebind(table, sql)?.expr, Volatility::Immutable))
    }

    pub(super) fn same_expression(&self, table: &Relation, a: &Sql, b: &Sql) -> bool {
        a.text == b.text || matches!((self.rebind(table, a), self.rebind(table, b)), (Ok(a), Ok(b)) if a.expr == b.expr)
    }
}

/// The same expression over another table that has columns of the same names.
pub(super) fn translate(sql: &Sql, from: &Relation, to: &Relation) -> Sql {
    let translate = |used: &Use| match *used {
        Use::Column(table, id) if table == from.oid => {
            Some(Use::Column(to.oid, to.column_named(&from.column(id)?.name)?.id))
        }
        other => Some(other),
    };
    let mut uses: Vec<Use> = sql.uses.iter().filter_map(translate).collect();
    uses.sort_unstable();
    Sql { uses, ..sql.clone() }
}

/// Whether the expression calls anything more volatile than `limit`.
pub(super) fn is_more_volatile(expr: &plan::Expr, limit: Volatility) -> bool {
    expr.any(&mut |expr| match &expr.kind {
        // These are as steady as the text of their other argument.
        ExprKind::Call(callee, arguments) if matches!(callee.function.name, "textanycat" | "anytextcat") => {
            limit == Volatility::Immutable && !arguments.iter().all(|it| has_one_spelling(&it.ty))
        }
        ExprKind::Call(callee, _) => callee.function.volatility > limit,
        ExprKind::Routine(call, _) => call.volatility > limit,
        _ => false,
    })
}

/// Whether no setting changes the text of the type's values.
fn has_one_spelling(ty: &pgsub_types::Type) -> bool {
    use pgsub_types::Kind::*;
    matches!(ty.kind(), Bool | Int2 | Int4 | Int8 | Numeric | Text | Varchar | Bpchar | Name | Uuid)
}
