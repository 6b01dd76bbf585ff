//! What the binder finds out about each part of a syntax tree, for writing that tree out again.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use pgsub_functions::CastContext;
use pgsub_types::{Oid, Result, Type, Typmod};

use super::Binder;
use super::call::Meaning;
use super::expr::Typed;
use super::overload::{Callable, Notation};
use super::scope::Range;
use crate::parse::ast::{self, Position, QualifiedName};
use crate::plan::{ColumnId, Expr, ExprKind};

#[derive(Default)]
pub(crate) struct Trace {
    types: HashMap<(Position, Discriminant<ast::ExprKind>), (Type, Typmod)>,
    /// By the position of a column reference, unless it is to a whole row.
    pub columns: HashMap<Position, TracedColumn>,
    /// The names that joins are `USING`, or show under an alias.
    pub shared: Vec<String>,
    /// A join's alias, and its list with a name for each column that was added since.
    pub join_aliases: Vec<(ast::Alias, Vec<String>)>,
    /// By the position of a function in FROM.
    pub function_columns: HashMap<Position, Vec<String>>,
}

pub(crate) struct TracedColumn {
    /// The name of the FROM item that it comes from; empty if that has none.
    pub range: String,
    pub relation: Option<Oid>,
}

impl Trace {
    pub fn type_of(&self, expr: &ast::Expr) -> Option<&(Type, Typmod)> {
        self.types.get(&(expr.position, discriminant(&expr.kind)))
    }
}

/// A function or operator as chosen for some argument types.
pub(crate) struct Signature {
    /// `None` for one that is built in.
    pub routine: Option<Oid>,
    pub extension: Option<&'static str>,
    /// What each argument is cast to.
    pub arguments: Vec<Type>,
    /// The arguments from this one on are gathered into an array.
    pub variadic_from: Option<usize>,
}

impl<'a> Binder<'a> {
    pub(crate) fn tracing(self, trace: &'a mut Trace) -> Self {
        Self { trace: Some(trace), ..self }
    }

    pub(super) fn active_trace(&mut self) -> Option<&mut Trace> {
        self.trace.as_deref_mut().filter(|_| self.stored_depth == 0)
    }

    pub(super) fn trace_value(&mut self, expr: &ast::Expr, value: &Typed) {
        if let Some(trace) = self.active_trace() {
            trace.types.insert((expr.position, discriminant(&expr.kind)), (value.expr.ty.clone(), value.typmod));
        }
    }

    /// A column of a join is traced to the side that it comes from.
    pub(super) fn trace_column(&mut self, (level, range): (usize, usize), name: &str, value: &Typed) {
        if self.active_trace().is_none() {
            return;
        }
        let ranges = &self.levels[level].ranges;
        let has_it = |range: &&Range| range.columns.iter().any(|it| it.name == name && it.value.expr == value.expr);
        let side = ranges.iter().filter(|range| range.name_visible).find(has_it);
        let range = side.filter(|_| ranges[range].name.is_empty()).unwrap_or(&ranges[range]);
        let column = TracedColumn { range: range.name.to_string(), relation: range.relation.map(|table| table.oid) };
        self.trace_value(&ast::Expr::new(ast::ExprKind::Column(Vec::new()), value.position), value);
        self.active_trace().map(|trace| trace.columns.insert(value.position, column));
    }

    pub(super) fn trace_join(&mut self, alias: &ast::Alias, range: &Range) {
        let Some(trace) = self.active_trace() else { return };
        trace.shared.extend(range.columns.iter().map(|column| column.name.to_string()).chain(alias.columns.clone()));
        let mut names = alias.columns.clone();
        for (at, _) in range.columns.iter().enumerate().filter(|(_, column)| column.is_hidden()) {
            if at < names.len() {
                names.insert(at, format!("added_column_{}", at + 1));
            }
        }
        trace.join_aliases.push((alias.clone(), names));
    }

    pub(super) fn trace_function(&mut self, position: Position, range: &Range) {
        if let Some(trace) = self.active_trace() {
            trace.function_columns.insert(position, range.columns.iter().map(|it| it.name.to_string()).collect());
        }
    }

    /// `None` if the call is a cast or a field.
    pub(crate) fn call_signature(&mut self, call: &ast::Call, types: &[Type]) -> Result<Option<Signature>> {
        let notation = Notation { count: types.len(), names: &call.argument_names, variadic: call.variadic };
        let values = types.iter().map(|ty| self.typed(Expr::column(ColumnId(0), ty.clone()), -1, 0)).collect();
        let Meaning::Call(resolved) = self.resolve_call(&call.name, values, notation)? else { return Ok(None) };
        let chosen = self.choose(self.candidates(&call.name, notation)?, types).ok();
        let positions = chosen.as_ref().map_or(&[][..], |candidate| &candidate.positions);
        let packed = resolved.arguments.last().filter(|last| matches!(last.expr.kind, ExprKind::Array(_)));
        let variadic_from = packed.map(|_| resolved.arguments.len() - 1);
        let arguments = (0..types.len()).map(|index| match packed.and_then(|last| last.expr.ty.element()) {
            Some(element) if Some(index) >= variadic_from => element.clone(),
            _ => resolved.arguments[positions.get(index).copied().unwrap_or(index)].expr.ty.clone(),
        });
        let mut arguments: Vec<Type> = arguments.collect();
        if let Callable::Builtin(function) = resolved.callable
            && function.as_aggregate().is_some_and(|it| it.kind == pgsub_functions::AggregateKind::Hypothetical)
        {
            let (direct, sorted) = types.split_at(call.arguments.len());
            let common = |(direct, sorted): (&Type, &Type)| self.common_type(&[sorted.clone(), direct.clone()]);
            let common = direct.iter().zip(sorted).map(common).collect::<Option<Vec<_>>>();
            arguments = common.map_or(arguments, |common| [common.clone(), common].concat());
        }
        let (routine, extension) = match resolved.callable {
            Callable::Builtin(function) => (None, function.extension),
            Callable::Routine(routine) => (Some(routine.oid), None),
        };
        Ok(Some(Signature { routine, extension, arguments, variadic_from }))
    }

    pub(crate) fn operator_signature(&self, name: &QualifiedName, types: &[Type]) -> Result<Signature> {
        let super::accessory::Operator { callable, operands: declared, defined } = self.find_operator(name, types)?;
        let instance = self.instance(&declared, types)?;
        let arguments = declared.iter().map(|ty| instance.resolve(ty)).collect::<Result<Vec<_>>>()?;
        let own = if let Callable::Builtin(function) = callable { function.extension } else { None };
        let extension = own.or(arguments.contains(&Type::CITEXT).then_some("citext"));
        Ok(Signature { routine: defined, extension, arguments, variadic_from: None })
    }

    pub(crate) fn common_type(&self, types: &[Type]) -> Option<Type> {
        let fits = |common: &Type| types.iter().all(|ty| self.can_coerce(ty, common, CastContext::Implicit));
        self.find_common_type(types.iter()).ok().filter(fits)
    }
}
