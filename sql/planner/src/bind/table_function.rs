//! Functions in FROM.

use pgsub_types::{Field, Kind, NO_TYPMOD, Result, Type, bail, error};

use super::collate::Derivation;
use super::expr::Typed;
use super::scope::{Lockable, Range, ScopeColumn};
use super::{Binder, Clause, column_name};
use crate::parse::ast::{self, TableFunction};
use crate::plan::{Expr, ExprKind, FunctionColumns, FunctionItem, Plan};

/// `unnest(a, b)` is `ROWS FROM (unnest(a), unnest(b))`.
fn split_unnest(function: &TableFunction) -> Vec<TableFunction> {
    match &function.call.kind {
        ast::ExprKind::Call(call)
            if call.name.name == "unnest" && call.arguments.len() > 1 && function.columns.is_empty() =>
        {
            let single = |array: &ast::Expr| ast::Expr::call("unnest", vec![array.clone()], function.call.position);
            call.arguments.iter().map(|array| TableFunction { call: single(array), columns: Vec::new() }).collect()
        }
        _ => vec![function.clone()],
    }
}

impl<'a> Binder<'a> {
    pub(super) fn table_functions(
        &mut self,
        functions: &[TableFunction],
        with_ordinality: bool,
        alias: Option<&ast::Alias>,
    ) -> Result<(Plan, Range<'a>)> {
        let functions: Vec<_> = functions.iter().flat_map(split_unnest).collect();
        let (mut items, mut columns) = (Vec::new(), Vec::new());
        for function in &functions {
            let call = self.table_function(function).map_err(|error| error.at(function.call.position))?;
            let outputs = match call.expr.ty.fields() {
                Some(fields) => FunctionColumns::Fields(Vec::from_iter(fields.iter().map(|field| {
                    let like = self.typed(Expr::null(field.ty.clone()), field.typmod, call.position);
                    let (id, column) = self.fresh_column(field.name.clone(), &like);
                    columns.push(column);
                    id
                }))),
                None => {
                    let alias = alias.filter(|_| functions.len() == 1).map(|alias| alias.name.as_str());
                    let name = self.output_name(&call.expr).or(alias).unwrap_or_else(|| column_name(&function.call));
                    let (id, column) = self.fresh_column(name.to_owned(), &call);
                    columns.push(column);
                    FunctionColumns::Whole(id)
                }
            };
            // Stored text needs the fields that it reads of a table's or a type's rows.
            if let Some(holder) = self
                .catalog
                .relation_containing(call.expr.ty.base().oid())
                .filter(|_| self.references.is_some() && call.expr.ty.fields().is_some())
            {
                for (column, own) in columns.iter_mut().rev().zip(holder.columns.iter().rev()) {
                    (column.origin, column.direct) = (Some((holder.oid, own.id)), true);
                }
            }
            for (column, (.., collation)) in columns.iter_mut().rev().zip(function.columns.iter().rev()) {
                if let Some(name) = collation {
                    column.value.collation =
                        Derivation::Implicit(self.collate(column.value.clone(), name)?.collation.oid());
                }
            }
            items.push(FunctionItem { call: call.expr, columns: outputs });
        }
        let mut range = Range {
            lockable: Lockable::Never("a function"),
            ..Range::new(column_name(&functions[0].call).to_owned(), columns)
        };
        let ordinality = with_ordinality.then(|| self.columns.add("ordinality", Type::INT8));
        match (ordinality, &items[..]) {
            (Some(id), _) => {
                range.columns.push(ScopeColumn::new("ordinality", Typed::plain(self.columns.reference(id), 0)))
            }
            (None, [only]) if only.call.ty.fields().is_some() => {
                range.row_type = Some(only.call.ty.base().clone()).filter(|ty| *ty != Type::RECORD)
            }
            (None, [_]) => range.scalar = true,
            _ => {}
        }
        Ok((Plan::Functions { input: Plan::unit().into(), items, ordinality }, range))
    }

    fn table_function(&mut self, function: &TableFunction) -> Result<Typed> {
        let sets = self.level().calls.sets;
        let call = self.expr_in(&function.call, Clause::TableFunction)?;
        let mut call = self.resolve_unknown(call)?;
        if std::mem::replace(&mut self.level().calls.sets, sets) > sets + usize::from(call.expr.returns_set()) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions must appear at top level of FROM");
        }
        let ty = &call.expr.ty;
        let declares_outputs = ty.fields().is_some()
            && (self.output_name(&call.expr).is_some() || matches!(call.expr.kind, ExprKind::Routine(..)));
        let problem = match (function.columns.is_empty(), ty.kind()) {
            (true, Kind::Record) if ty.fields().is_none() => "is required for functions returning \"record\"",
            (true, _) => return Ok(call),
            (false, Kind::Record) if *ty != Type::RECORD => {
                "is redundant for a function returning a named composite type"
            }
            (false, Kind::Record) if declares_outputs => "is redundant for a function with OUT parameters",
            (false, Kind::Record) => "",
            (false, _) => "is only allowed for functions returning \"record\"",
        };
        if !problem.is_empty() {
            bail!(SYNTAX_ERROR, "a column definition list {problem}");
        }
        let mut fields: Vec<Field> = Vec::new();
        for (name, type_name, _) in &function.columns {
            if fields.iter().any(|field| field.name == *name) {
                bail!(DUPLICATE_COLUMN, "column name \"{name}\" specified more than once");
            }
            let (ty, typmod) = self.type_name(type_name)?;
            fields.push(Field { name: name.clone(), ty, typmod });
        }
        let stated = |own: &[Field]| {
            own.len() == fields.len()
                && own.iter().zip(&fields).all(|(own, field)| own.ty == field.ty || own.ty == Type::UNKNOWN)
        };
        if !ty.fields().is_none_or(stated) {
            return Err(error!(DATATYPE_MISMATCH, "function return row and query-specified return row do not match"));
        }
        if !matches!(call.expr.kind, ExprKind::Routine(..)) {
            let mut passes_on_described = false;
            call.expr.for_each_child_mut(&mut |child| passes_on_described |= super::coerce::is_described(child));
            if passes_on_described {
                return Err(pgsub_types::record::shapeless());
            }
        }
        // The list can say no more of a nested record than that it is one.
        for (field, own) in fields.iter_mut().zip(call.expr.ty.fields().unwrap_or_default()) {
            if field.ty.is_shapeless() && own.ty == field.ty {
                field.ty = own.ty.clone();
            }
        }
        (call.expr.ty, call.typmod) = (Type::new_record(fields), NO_TYPMOD);
        Ok(call)
    }

    /// The name of the function's first `OUT` parameter.
    fn output_name(&self, call: &Expr) -> Option<&'a str> {
        let name = match &call.kind {
            ExprKind::Call(callee, _) => callee.function.columns.first()?.0,
            ExprKind::Routine(routine, _) => &self.catalog.routine(routine.oid)?.outputs().next()?.name,
            _ => return None,
        };
        Some(name).filter(|name| !name.is_empty())
    }
}
