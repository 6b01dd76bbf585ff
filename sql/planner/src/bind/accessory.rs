//! The operators and casts that users define.

use pgsub_catalog::{Accessory, AccessoryKind, Use};
use pgsub_functions::{CastContext, Comparison};
use pgsub_types::{Oid, Result, Type, Typmod, Value};

use super::coerce::relabel;
use super::expr::Typed;
use super::overload::{Callable, Candidate, Types};
use super::{Binder, Referent};
use crate::parse::ast::QualifiedName;
use crate::plan::{Expr, ExprKind};

/// An operator as chosen for some operands.
pub(super) struct Operator<'a> {
    pub callable: Callable<'a>,
    pub operands: Types,
    /// Its OID, if it is a user's.
    pub defined: Option<Oid>,
}

impl Operator<'_> {
    pub fn comparison(&self) -> Option<Comparison> {
        if let Callable::Builtin(function) = self.callable { function.comparison } else { None }
    }
}

impl<'a> Binder<'a> {
    fn function_of(&self, accessory: &Accessory) -> Option<Callable<'a>> {
        let oid = accessory.function?;
        let own = self.catalog.routine(oid).map(|routine| Callable::Routine(routine));
        own.or_else(|| self.registry.function_by_oid(oid).map(Callable::Builtin))
    }

    /// Those in sight, less any that an earlier one hides.
    pub(super) fn user_operators(&self, name: &QualifiedName, arity: usize) -> Result<Vec<Operator<'a>>> {
        let catalog = self.catalog;
        let mut found = self.along_path(|path| path.accessories(catalog, name.schema.as_deref(), &name.name))?;
        if name.schema.is_none() {
            let stored = self.stored_uses.iter().filter_map(|used| catalog.accessory(Use::object(*used)));
            found.extend(stored.filter(|operator| operator.name == name.name));
        }
        let mut operators: Vec<Operator> = Vec::new();
        for operator in found
            .into_iter()
            .filter(|operator| operator.kind == AccessoryKind::Operator && operator.types.len() == arity)
        {
            let operands: Types = operator.types.iter().map(|oid| self.type_of_oid(*oid)).collect();
            if let Some(callable) = self.function_of(operator)
                && operators.iter().all(|earlier| earlier.operands != operands)
            {
                operators.push(Operator { callable, operands, defined: Some(operator.oid) });
            }
        }
        Ok(operators)
    }

    /// A user's cast between the types, with the weakest context that it applies in.
    pub(super) fn user_cast(&self, from: &Type, to: &Type) -> Option<(&'a Accessory, CastContext)> {
        let cast = self.catalog.cast(self.path.database, from.oid(), to.oid())?;
        Some((
            cast,
            match cast.kind {
                AccessoryKind::Cast { context: 'i', .. } => CastContext::Implicit,
                AccessoryKind::Cast { context: 'a', .. } => CastContext::Assignment,
                _ => CastContext::Explicit,
            },
        ))
    }

    pub(super) fn apply_cast(
        &mut self,
        cast: &Accessory,
        value: Expr,
        to: &Type,
        typmod: Typmod,
        context: CastContext,
    ) -> Result<Expr> {
        self.record(0, Referent::Accessory(cast.oid));
        let Some(function) = self.function_of(cast) else {
            let is_by_text =
                matches!(cast.kind, AccessoryKind::Cast { method: 'i', .. }) || value.ty.like().or(to.like()).is_some();
            return Ok(if is_by_text {
                Expr::new(ExprKind::IoCast(value.into()), to.clone())
            } else {
                relabel(value, to)
            });
        };
        let types = self.parameter_types(function);
        let extras =
            [Expr::constant(Value::Int(typmod.into()), Type::INT4), Expr::boolean(context == CastContext::Explicit)];
        let arguments = [relabel(value, &types[0])].into_iter().chain(extras).take(types.len());
        let arguments = arguments.map(|argument| Typed::plain(argument, 0)).collect();
        let resolved = self.apply(Candidate::positional(function, types), arguments)?;
        Ok(relabel(self.finish_call(resolved, 0)?.expr, to))
    }
}
