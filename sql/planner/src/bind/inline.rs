//! A SQL function that is one pure expression of its arguments takes the place of its call, and so runs on vectors.

use pgsub_catalog::{DEFAULT_COLLATION, Routine};
use pgsub_functions::Volatility;
use pgsub_types::{NO_TYPMOD, Type};

use super::collate::Derivation;
use super::scope::{Range, ScopeColumn};
use super::{Binder, Clause};
use crate::parse::ast::{self, QueryBody};
use crate::parse::{parse_expr, parse_query};
use crate::plan::{ColumnId, Expr, ExprKind};

fn only_expression(routine: &Routine) -> Option<ast::Expr> {
    let text = routine.body.text.trim().trim_end_matches(';');
    if routine.standard_body {
        return parse_expr(text.split_at_checked(6).filter(|(word, _)| word.eq_ignore_ascii_case("return"))?.1).ok();
    }
    let query = *parse_query(text).ok()?;
    let QueryBody::Select(select) = &query.body else { return None };
    let bare = ast::Select { items: select.items.clone(), ..ast::Select::default() };
    let [item] = &select.items[..] else { return None };
    let is_bare = query == QueryBody::Select(bare.into()).into() && !matches!(item.expr.kind, ast::ExprKind::Star(_));
    is_bare.then(|| item.expr.clone())
}

fn name_parameters(expr: &mut Expr, ids: &[ColumnId]) {
    if let ExprKind::Param(index) = expr.kind {
        expr.kind = ExprKind::Column(ids[index]);
    }
    expr.for_each_child_mut(&mut |child| name_parameters(child, ids));
}

impl Binder<'_> {
    /// Such an expression needs no rights and reads no settings, so it is all one who runs it.
    pub(super) fn inlined(
        &mut self,
        routine: &Routine,
        arguments: &[Expr],
        ty: &Type,
        collation: Derivation,
    ) -> Option<Expr> {
        let is_plain = routine.language == "sql"
            && !routine.returns_set
            && routine.settings.is_empty()
            && !routine.security_definer;
        let is_to_be_run = self.references.is_none() && self.trace.is_none() && !self.is_inlining;
        let has_plain_types = ty.element().unwrap_or(ty).kind() != pgsub_types::Kind::Record
            && [0, DEFAULT_COLLATION].contains(&collation.oid());
        if !(is_plain && is_to_be_run && has_plain_types) || arguments.iter().any(|argument| argument.has_set_call()) {
            return None;
        }
        let ids: Vec<_> = arguments.iter().map(|argument| self.columns.add("", argument.ty.clone())).collect();
        let mut body = self.body_over(routine, &only_expression(routine)?, &ids, ty)?;
        name_parameters(&mut body, &ids);
        let is_impure = &mut |part: &Expr| {
            part.own_volatility() != Volatility::Immutable
                || matches!(part.kind, ExprKind::Routine(..) | ExprKind::Domain(_))
        };
        if body.ty != *ty || body.any(is_impure) {
            return None;
        }
        if routine.strict {
            let given = Expr::and(ids.iter().map(|id| self.columns.reference(*id).null_test(true)).collect());
            body = Expr::new(ExprKind::Case(vec![(given, body)], Expr::null(ty.clone()).into()), ty.clone());
        }
        Some(
            ids.into_iter()
                .zip(arguments)
                .rev()
                .fold(body, |body, (id, argument)| body.with_binding(id, argument.clone())),
        )
    }

    fn body_over(&mut self, routine: &Routine, body: &ast::Expr, ids: &[ColumnId], ty: &Type) -> Option<Expr> {
        let named = routine.inputs().zip(ids).map(|(input, id)| {
            ScopeColumn::new(input.name.clone(), self.typed(self.columns.reference(*id), NO_TYPMOD, 0))
        });
        let range = Range::new(routine.name.clone(), named.collect());
        let mut inner = Binder {
            parameters: ids.iter().map(|id| self.columns[*id].ty.clone()).collect(),
            columns: std::mem::take(&mut self.columns),
            is_inlining: true,
            ..Binder::new(self.catalog, self.registry, self.path, self.env)
        };
        // This clause allows no subquery, aggregate, window or set.
        let value = inner.in_level(vec![range], |inner| {
            let value = inner.expr_in(body, Clause::Check)?;
            if value.is_unknown() { inner.promote(value, ty) } else { Ok(value) }
        });
        self.columns = inner.columns;
        value.ok().filter(|_| !inner.reads_session).map(|value| value.expr)
    }
}
