//! The functions that come with a user's range and multirange types, under the types' names.

use pgsub_types::{Collation, Result, Type};

use super::Binder;
use super::call::types_of;
use super::coerce::array_type;
use super::expr::Typed;
use crate::plan::{Expr, ExprKind};

impl Binder<'_> {
    /// `None` if the type has no constructor for these arguments.
    pub(super) fn range_constructor(&mut self, ty: &Type, arguments: &[Typed], variadic: bool) -> Result<Option<Expr>> {
        let declared = match (ty.range(), ty.subtype(), arguments.len()) {
            _ if ty.is_domain() => return Ok(None),
            (Some(range), _, 1) if variadic => vec![array_type(range)?],
            _ if variadic => return Ok(None),
            (Some(range), _, count) => vec![range.clone(); count],
            (None, Some(subtype), count @ (2 | 3)) => [subtype, subtype, &Type::TEXT].map(Type::clone)[..count].into(),
            _ => return Ok(None),
        };
        if !self.accepts(&declared, &types_of(arguments)) {
            return Ok(None);
        }
        let cast = arguments.iter().zip(&declared).map(|(argument, ty)| Ok(self.promote(argument.clone(), ty)?.expr));
        let mut arguments: Vec<Expr> = cast.collect::<Result<_>>()?;
        let name = match (ty.range(), arguments.len()) {
            (None, _) => {
                arguments.resize(3, Expr::constant("[)".into(), Type::TEXT));
                "range_constructor"
            }
            (Some(_), _) if variadic => "multirange_constructor",
            (Some(_), 1) => "multirange",
            (Some(range), _) => {
                arguments = vec![Expr::new(ExprKind::Array(arguments), array_type(range)?)];
                "multirange_constructor"
            }
        };
        Ok(Some(Expr::call(self.registry.functions(name)[0], Collation::C, arguments, ty.clone())))
    }
}
