//! A function in language `internal` is a call of the built-in one that its body names.

use pgsub_catalog::Routine;
use pgsub_functions::{Body, Function};
use pgsub_types::{Result, Type};

use super::Binder;
use super::collate::Derivation;
use super::overload::Callable;
use crate::plan::{Expr, ExprKind};

/// A user's base type is held as text, so it meets the type that it is like by way of that.
fn converted(value: Expr, to: &Type) -> Expr {
    if value.ty == *to { value } else { Expr::new(ExprKind::IoCast(value.into()), to.clone()) }
}

impl Binder<'_> {
    /// The plain built-in function of the body's name whose types are the routine's.
    pub fn internal_function(&self, routine: &Routine) -> Option<&'static Function> {
        if routine.language != "internal" || routine.mirrored_by.is_some() || routine.returns_set {
            return None;
        }
        let mut own = self.parameter_types(Callable::Routine(routine));
        own.push(self.type_of_oid(routine.return_type));
        let fits = |function: &&'static Function| {
            let types = || function.arg_types.iter().chain([&function.result_type]);
            matches!(function.body, Body::Scalar(_))
                && function.strict >= routine.strict
                && types().all(|ty| ty.category() != b'P')
                && types().eq(own.iter().map(|ty| ty.like().unwrap_or(ty)))
        };
        self.registry.functions(&routine.body.text).iter().copied().find(fits)
    }

    pub(super) fn internal_call(
        &self,
        function: &'static Function,
        arguments: Vec<Expr>,
        ty: &Type,
        collation: Derivation,
    ) -> Result<Expr> {
        let arguments =
            arguments.into_iter().zip(&function.arg_types).map(|(value, ty)| converted(value, ty)).collect();
        let callee = self.callee(function, function.arg_types.first(), collation)?;
        Ok(converted(Expr::new(ExprKind::Call(callee, arguments), function.result_type.clone()), ty))
    }
}
