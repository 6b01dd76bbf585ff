//! The one type that the branches of `CASE`, `UNION`, `VALUES` and their kin are brought to.

use pgsub_functions::CastContext;
use pgsub_types::{Collation, NO_TYPMOD, Result, Type, error};

use super::Binder;
use super::coerce::is_described;
use super::expr::Typed;
use crate::plan::Expr;

impl Binder<'_> {
    /// The type that the values of a `CASE`, `UNION` or the like are brought to; else the two that do not match.
    pub(super) fn find_common_type<'t>(
        &self,
        types: impl IntoIterator<Item = &'t Type>,
    ) -> Result<Type, (Type, Type, usize)> {
        let mut types = types.into_iter().enumerate();
        let mut common = types.next().map_or(&Type::UNKNOWN, |(_, first)| first);
        for (index, next) in types {
            if next == common {
                continue;
            }
            let next = next.base();
            common = common.base();
            if *common == Type::UNKNOWN {
                common = next;
            } else if *next == Type::UNKNOWN || next == common {
            } else if next.category() != common.category() {
                return Err((common.clone(), next.clone(), index));
            } else if !common.is_preferred()
                && self.can_coerce(common, next, CastContext::Implicit)
                && !self.can_coerce(next, common, CastContext::Implicit)
            {
                common = next;
            }
        }
        Ok(if *common == Type::UNKNOWN { Type::TEXT } else { common.clone() })
    }

    /// Brings the values to one type. Returns a null of that type, with their common modifier and collation.
    pub(super) fn unify(&mut self, construct: &str, values: &mut [Typed]) -> Result<Typed> {
        let mut ty =
            self.find_common_type(values.iter().map(|value| &value.expr.ty)).map_err(|(one, other, index)| {
                error!(DATATYPE_MISMATCH, "{construct} types {one} and {other} cannot be matched")
                    .at(values[index].position)
            })?;
        for value in values.iter_mut().filter(|value| value.expr.ty != ty) {
            if !self.can_coerce(&value.expr.ty, &ty, CastContext::Implicit) {
                let error = error!(CANNOT_COERCE, "{construct} could not convert type {} to {ty}", value.expr.ty);
                return Err(error.at(value.position));
            }
            *value = self.promote(value.take(), &ty)?;
        }
        if ty == Type::RECORD {
            ty = self.unify_records(values)?;
        }
        let typmod =
            values.first().map(|first| first.typmod).filter(|first| values.iter().all(|value| value.typmod == *first));
        let collation = self.common_collation(values.iter())?;
        let position = values.first().map_or(0, |first| first.position);
        Ok(Typed { expr: Expr::null(ty), typmod: typmod.unwrap_or(NO_TYPMOD), collation, position })
    }

    /// The fields that all of the records can be brought to, if there are such.
    fn common_shape(&self, values: &[Typed]) -> Option<Vec<pgsub_types::Field>> {
        let shapes: Vec<_> = values.iter().filter_map(|value| value.expr.ty.fields()).collect();
        let mut shape = shapes.first()?.to_vec();
        if shapes.iter().any(|other| other.len() != shape.len()) || values.iter().any(|value| is_described(&value.expr))
        {
            return None;
        }
        for (index, field) in shape.iter_mut().enumerate() {
            field.ty = self.find_common_type(shapes.iter().map(|shape| &shape[index].ty)).ok()?;
        }
        Some(shape)
    }

    /// Records that meet are given one shape, or else each carries its own.
    fn unify_records(&mut self, values: &mut [Typed]) -> Result<Type> {
        let Some(shape) = self.common_shape(values) else {
            let describe = self.registry.functions("pgsub_described")[0];
            for value in values.iter_mut().filter(|value| !value.expr.ty.is_shapeless()) {
                value.expr = Expr::call(describe, Collation::C, vec![value.expr.take()], Type::RECORD);
            }
            return Ok(Type::RECORD);
        };
        let ty = Type::new_record(shape.clone());
        for value in values {
            value.expr = match value.expr.ty.fields() {
                Some(own) if own.iter().zip(&shape).any(|(own, common)| own.ty != common.ty) => {
                    self.map_fields(value.expr.take(), &ty, |binder, field, index| {
                        binder.convert(field, &shape[index].ty, NO_TYPMOD, CastContext::Implicit)
                    })?
                }
                _ => Expr { ty: ty.clone(), ..value.expr.take() },
            };
        }
        Ok(ty)
    }
}
