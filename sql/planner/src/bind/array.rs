//! Array constructors and subscripts.

use pgsub_functions::CastContext;
use pgsub_types::{Kind, NO_TYPMOD, Result, Type, bail, error};

use super::Binder;
use super::coerce::{array_type, innermost_base, relabel};
use super::expr::Typed;
use crate::parse::ast::{self, Position};
use crate::plan::{Expr, ExprKind, Subscript};

const DIMENSIONS_MAX: usize = 6;

fn is_plain_array(ty: &Type) -> bool {
    !ty.is_domain() && ty.element().is_some_and(|element| element.array_oid() == ty.oid())
}

pub(super) fn is_slice(subscripts: &[ast::Subscript]) -> bool {
    subscripts.iter().any(|subscript| matches!(subscript, ast::Subscript::Slice(..)))
}

impl Binder<'_> {
    /// `target` is the type that the array is being cast to.
    pub(super) fn array(&mut self, elements: &[ast::Expr], target: Option<&Type>, position: Position) -> Result<Typed> {
        let mut values = Vec::with_capacity(elements.len());
        for element in elements {
            values.push(match &element.kind {
                ast::ExprKind::Array(inner) => self.deeper(|binder| binder.array(inner, target, element.position))?,
                _ => self.expr(element)?,
            });
        }
        let stacked = values.iter().any(|value| is_plain_array(&value.expr.ty));
        if let Some((array, element)) = target.and_then(|array| Some((array, array.element()?))) {
            for value in &mut values {
                *value =
                    self.coerce(value.take(), if stacked { array } else { element }, NO_TYPMOD, CastContext::Explicit)?;
            }
        } else if values.is_empty() {
            return Err(error!(INDETERMINATE_DATATYPE, "cannot determine type of empty array")
                .with_hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
        }
        let common = self.unify("ARRAY", &mut values)?;
        let ty = match target {
            Some(target) if *target != Type::RECORD_ARRAY => target.clone(),
            _ if stacked => common.expr.ty.clone(),
            _ => array_type(&common.expr.ty)?,
        };
        let collation = self.result_collation(&ty, common.collation);
        let expr = Expr::new(ExprKind::Array(values.into_iter().map(|value| value.expr).collect()), ty);
        Ok(Typed { expr, typmod: common.typmod, collation, position })
    }

    pub(super) fn subscript(&mut self, base: Typed, subscripts: &[ast::Subscript]) -> Result<Typed> {
        let (ty, typmod) = innermost_base(&base.expr.ty, base.typmod);
        let (ty, position) = (ty.clone(), base.position);
        match (ty.element(), ty.kind(), subscripts) {
            (Some(element), ..) => {
                // A slice of an `int2vector` is a plain array.
                let result = if is_slice(subscripts) { array_type(element)? } else { element.clone() };
                let kind = ExprKind::Subscript(relabel(base.expr, &ty).into(), self.subscripts(subscripts)?);
                Ok(Typed {
                    collation: self.result_collation(&result, base.collation),
                    expr: Expr::new(kind, result),
                    typmod,
                    position,
                })
            }
            (_, Kind::Jsonb, _) => {
                let arguments = [base].into_iter().chain(self.jsonb_path(subscripts)?).collect();
                self.builtin("jsonb_subscript", arguments, position)
            }
            (_, Kind::Name, [ast::Subscript::Index(index)]) => {
                let index = Typed::plain(self.index(index)?, position);
                let start = self.binary("+", index, Typed::integer(1, position))?;
                let character = self.builtin("substr", vec![base, start, Typed::integer(1, position)], position)?;
                self.coerce(character, &Type::CHAR, NO_TYPMOD, CastContext::Explicit)
            }
            (_, Kind::Geometric, [ast::Subscript::Index(index)]) if ty.length() > 0 && ty != Type::CIRCLE => {
                let index = Typed::plain(self.index(index)?, position);
                self.builtin("figure_subscript", vec![base, index], position)
            }
            (_, Kind::Geometric | Kind::Name, _) if is_slice(subscripts) => {
                bail!(FEATURE_NOT_SUPPORTED, "slices of fixed-length arrays not implemented")
            }
            (_, Kind::Hstore, [ast::Subscript::Index(key)]) => {
                let key = self.expr(key)?;
                let key = self.coerce(key, &Type::TEXT, NO_TYPMOD, CastContext::Assignment)?;
                self.binary("->", base, key)
            }
            (_, Kind::Opaque, _) => Err(pgsub_types::Error::unsupported(format!("subscripting type {ty}"))),
            _ => bail!(DATATYPE_MISMATCH, "cannot subscript type {ty} because it does not support subscripting"),
        }
    }

    fn index(&mut self, index: &ast::Expr) -> Result<Expr> {
        let value = self.expr(index)?;
        match self.try_coerce(value, &Type::INT4, NO_TYPMOD, CastContext::Assignment)? {
            Ok(index) => Ok(index.expr),
            Err(_) => Err(error!(DATATYPE_MISMATCH, "array subscript must have type integer").at(index.position)),
        }
    }

    pub(super) fn subscripts(&mut self, subscripts: &[ast::Subscript]) -> Result<Vec<Subscript>> {
        let count = subscripts.len();
        if count > DIMENSIONS_MAX {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "number of array dimensions ({count}) exceeds the maximum allowed ({DIMENSIONS_MAX})"
            );
        }
        let slices = is_slice(subscripts);
        let bind = |subscript: &ast::Subscript| match subscript {
            ast::Subscript::Index(upper) if slices => {
                Ok(Subscript::Slice(Some(Typed::integer(1, 0).expr), Some(self.index(upper)?)))
            }
            ast::Subscript::Index(index) => self.index(index).map(Subscript::Index),
            ast::Subscript::Slice(lower, upper) => {
                let mut bound = |bound: &Option<ast::Expr>| bound.as_ref().map(|bound| self.index(bound)).transpose();
                Ok(Subscript::Slice(bound(lower)?, bound(upper)?))
            }
        };
        subscripts.iter().map(bind).collect()
    }

    /// The subscripts of a `jsonb` value, as text.
    pub(super) fn jsonb_path(&mut self, subscripts: &[ast::Subscript]) -> Result<Vec<Typed>> {
        let step = |subscript: &ast::Subscript| {
            let ast::Subscript::Index(step) = subscript else {
                bail!(DATATYPE_MISMATCH, "jsonb subscript does not support slices")
            };
            let step = self.expr(step)?;
            if ![Type::TEXT, Type::INT4].iter().any(|ty| self.can_coerce(&step.expr.ty, ty, CastContext::Implicit)) {
                return Err(error!(DATATYPE_MISMATCH, "subscript type {} is not supported", step.expr.ty)
                    .with_hint("jsonb subscript must be coercible to either integer or text.")
                    .at(step.position));
            }
            self.coerce(step, &Type::TEXT, NO_TYPMOD, CastContext::Explicit)
        };
        subscripts.iter().map(step).collect()
    }
}
