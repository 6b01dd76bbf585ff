//! What a routine's body can name besides the database's objects.

use pgsub_types::{Result, Type, error};

use super::expr::Typed;
use super::scope::{Lockable, Range, ScopeColumn};
use super::{Binder, Clause, Variable};
use crate::parse::ast::{Position, QualifiedName};
use crate::parse::plpgsql::ast::NameConflict;
use crate::plan::{Expr, ExprKind, FunctionColumns, FunctionItem, Plan};

impl<'a> Binder<'a> {
    pub(super) fn parameter_value(&self, index: usize, ty: Type) -> Expr {
        let constant = self.variables.and_then(|variables| variables.constant(index));
        Expr::new(constant.map_or(ExprKind::Param(index), ExprKind::Const), ty)
    }

    /// For a name that starts with that of a variable.
    pub(super) fn variable_or_column(
        &mut self,
        variable: Variable,
        names: &[String],
        position: Position,
    ) -> Result<ScopeColumn<'a>> {
        let on_conflict = self.variables.map_or(NameConflict::Error, |variables| variables.on_conflict());
        if on_conflict != NameConflict::UseVariable
            && let Ok(column) = self.table_column(names, position)
        {
            if on_conflict == NameConflict::UseColumn {
                return Ok(column);
            }
            return Err(error!(AMBIGUOUS_COLUMN, "column reference \"{}\" is ambiguous", names.join("."))
                .with_detail("It could refer to either a PL/pgSQL variable or a table column."));
        }
        let mut value = self.typed(self.parameter_value(variable.parameter, variable.ty), variable.typmod, position);
        for (record, field) in names[variable.parts - 1..].iter().zip(&names[variable.parts..]) {
            let is_assigned = value.expr.ty.fields().is_some();
            value = self.field(value, field).map_err(|_| match is_assigned {
                true => error!(UNDEFINED_COLUMN, "record \"{record}\" has no field \"{field}\""),
                false => error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "record \"{record}\" is not assigned yet")
                    .with_detail("The tuple structure of a not-yet-assigned record is indeterminate."),
            })?;
        }
        Ok(ScopeColumn::new("", value))
    }

    pub(super) fn transition_table(&mut self, name: &QualifiedName) -> Option<Result<(Plan, Range<'a>)>> {
        let variable = self.variables?.table(&name.name)?;
        let rows = Typed::plain(self.parameter_value(variable.parameter, variable.ty), name.position);
        Some(self.in_clause(Clause::TableFunction, |binder| binder.builtin("unnest", vec![rows], name.position)).map(
            |call| {
                let (ids, columns) = (call.expr.ty.fields().unwrap_or_default().iter())
                    .map(|field| {
                        let like = self.typed(Expr::null(field.ty.clone()), field.typmod, name.position);
                        self.fresh_column(field.name.clone(), &like)
                    })
                    .unzip();
                let range =
                    Range { lockable: Lockable::Never("a named tuplestore"), ..Range::new(name.name.clone(), columns) };
                let items = vec![FunctionItem { call: call.expr, columns: FunctionColumns::Fields(ids) }];
                (Plan::Functions { input: Plan::unit().into(), items, ordinality: None }, range)
            },
        ))
    }
}
