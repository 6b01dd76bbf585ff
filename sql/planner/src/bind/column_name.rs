//! The name of an output column that is given none.

use crate::parse::ast::{Expr, ExprKind, Query, QueryBody};

pub fn column_name(expr: &Expr) -> &str {
    firm_name(expr).or_else(|| fallback_name(expr)).unwrap_or("?column?")
}

fn firm_name(expr: &Expr) -> Option<&str> {
    Some(match &expr.kind {
        ExprKind::Column(names) | ExprKind::Star(names) => names.last()?,
        ExprKind::Field(_, name) | ExprKind::Named(name, _) | ExprKind::SqlValue { keyword: name, .. } => name,
        ExprKind::Call(call) => &call.name.name,
        ExprKind::Subscript(base, _)
        | ExprKind::AllFields(base)
        | ExprKind::Cast(base, _)
        | ExprKind::Collate(base, _) => firm_name(base)?,
        ExprKind::Case { otherwise, .. } => firm_name(otherwise.as_ref()?)?,
        ExprKind::Subquery(query) => first_column_name(query)?,
        ExprKind::Exists(_) => "exists",
        ExprKind::Array(_) | ExprKind::ArraySubquery(_) => "array",
        ExprKind::Row { .. } => "row",
        ExprKind::Coalesce(_) => "coalesce",
        ExprKind::NullIf(..) => "nullif",
        ExprKind::Greatest(_) => "greatest",
        ExprKind::Least(_) => "least",
        ExprKind::Grouping(_) => "grouping",
        ExprKind::MergeAction => "merge_action",
        _ => return None,
    })
}

fn fallback_name(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Cast(_, type_name) => Some(&type_name.name.name),
        ExprKind::Case { .. } => Some("case"),
        ExprKind::Subscript(base, _) | ExprKind::Collate(base, _) => fallback_name(base),
        _ => None,
    }
}

fn first_column_name(query: &Query) -> Option<&str> {
    match &query.body {
        QueryBody::Select(select) => {
            select.items.first().map(|item| item.alias.as_deref().unwrap_or_else(|| column_name(&item.expr)))
        }
        QueryBody::Values(_) => Some("column1"),
        QueryBody::SetOperation { operands, .. } => first_column_name(&operands[0]),
    }
}
