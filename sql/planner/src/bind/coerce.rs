//! Casts, the typing of literals and parameters, domains, and the common type of several values.

use pgsub_functions::CastContext;
use pgsub_types::{Collation, Error, Kind, NO_TYPMOD, Result, Type, Typmod, Value, error, io};

use super::expr::Typed;
use super::{Binder, Clause, Referent};
use crate::parse::parse_expr;
use crate::plan::{ArrayMap, DomainCheck, Expr, ExprKind};

/// The type under all of a domain's layers, with its modifier.
pub(super) fn innermost_base(ty: &Type, typmod: Typmod) -> (&Type, Typmod) {
    ty.domain_base().map_or((ty, typmod), |(base, typmod)| innermost_base(base, typmod))
}

/// The expression under another type whose values are alike.
pub(super) fn relabel(expr: Expr, ty: &Type) -> Expr {
    match expr.kind {
        _ if expr.ty == *ty => expr,
        ExprKind::Const(_) => Expr { ty: ty.clone(), ..expr },
        ExprKind::Relabel(inner) => relabel(*inner, ty),
        _ => Expr::new(ExprKind::Relabel(expr.into()), ty.clone()),
    }
}

/// Whether it gives records that carry their own shape.
pub(super) fn is_described(expr: &Expr) -> bool {
    expr.ty.is_shapeless() && expr.as_const().is_none()
}

pub(super) fn array_type(element: &Type) -> Result<Type> {
    element.array().ok_or_else(|| error!(UNDEFINED_OBJECT, "could not find array type for data type {element}"))
}

impl Binder<'_> {
    pub(super) fn can_coerce(&self, from: &Type, to: &Type, context: CastContext) -> bool {
        let (from, to) = (from.base(), to.base());
        if from == to || *from == Type::UNKNOWN || *to == Type::ANY {
            return true;
        }
        if let Some((_, weakest)) = self.user_cast(from, to) {
            return weakest <= context;
        }
        if from.kind() == Kind::Record && to.kind() == Kind::Record {
            return *from == Type::RECORD || *to == Type::RECORD || self.inherits(from, to);
        }
        self.registry.cast(from, to).is_some_and(|cast| cast.context <= context)
    }

    /// Whether these are the row types of a table and of one of its ancestors.
    fn inherits(&self, child: &Type, parent: &Type) -> bool {
        let Some(parent) = self.catalog.relation_containing(parent.oid()) else { return false };
        self.catalog.descendants(parent.oid).iter().any(|table| table.row_type == child.oid())
    }

    /// Gives the value back if there is no such cast.
    pub(super) fn try_coerce(
        &mut self,
        value: Typed,
        to: &Type,
        typmod: Typmod,
        context: CastContext,
    ) -> Result<Result<Typed, Typed>> {
        if !self.can_coerce(&value.expr.ty, to, context) {
            return Ok(Err(value));
        }
        let Typed { mut expr, typmod: from_typmod, mut collation, position } = value;
        if expr.ty != *to || typmod != from_typmod {
            if self.references.is_some() && expr.ty == Type::UNKNOWN {
                self.record_literal(&expr, to.base(), position);
            }
            let names_object =
                expr.ty == Type::UNKNOWN && [Type::REGCLASS, Type::REGCONFIG, Type::REGDICTIONARY].contains(to);
            expr = self.convert(expr, to, typmod, context).map_err(|error| error.at(position))?;
            if let Some(&Value::Int(oid)) = expr.as_const().filter(|_| names_object) {
                self.record(position, Referent::RegClass(oid as u32));
            }
            collation = self.result_collation(&expr.ty, collation);
        }
        Ok(Ok(Typed { expr, typmod, collation, position }))
    }

    fn record_literal(&mut self, literal: &Expr, ty: &Type, position: crate::parse::ast::Position) {
        let inner = ty.element().unwrap_or(ty);
        let is_moment = inner.category() == b'D' || [Type::TSRANGE, Type::TSTZRANGE, Type::DATERANGE].contains(inner);
        let text = literal.as_const().filter(|text| (is_moment || holds_enum(ty)) && !text.is_null());
        let Some(Ok(value)) = text.map(|text| io::parse_text(ty, NO_TYPMOD, text.datum().text(), self.env)) else {
            return;
        };
        if !is_moment {
            self.record(position, Referent::Labels(ty.clone(), value));
        } else if let Ok(text) = io::to_text(ty, value.datum(), &pgsub_types::PlainEnv::default()) {
            self.record(position, Referent::Literal(text));
        }
    }

    pub(super) fn coerce(&mut self, value: Typed, to: &Type, typmod: Typmod, context: CastContext) -> Result<Typed> {
        self.try_coerce(value, to, typmod, context)?.map_err(|value| cannot_cast(&value.expr.ty, to))
    }

    /// An implicit cast, which keeps the modifier if the type stays.
    pub(super) fn promote(&mut self, value: Typed, to: &Type) -> Result<Typed> {
        if value.expr.ty == *to { Ok(value) } else { self.coerce(value, to, NO_TYPMOD, CastContext::Implicit) }
    }

    /// Makes a bare string or parameter `text`.
    pub(super) fn resolve_unknown(&mut self, value: Typed) -> Result<Typed> {
        if value.is_unknown() { self.promote(value, &Type::TEXT) } else { Ok(value) }
    }

    /// The argument of a construct, such as `WHERE` or `LIMIT`, that takes one type.
    pub(super) fn argument_of(&mut self, construct: &str, value: Typed, to: &Type) -> Result<Expr> {
        let position = value.position;
        let value = self.try_coerce(value, to, NO_TYPMOD, CastContext::Assignment)?.map_err(|value| {
            error!(DATATYPE_MISMATCH, "argument of {construct} must be type {to}, not type {}", value.expr.ty)
                .at(position)
        })?;
        if value.expr.has_set_call() {
            return Err(error!(DATATYPE_MISMATCH, "argument of {construct} must not return a set").at(position));
        }
        Ok(value.expr)
    }

    pub(super) fn boolean_argument(&mut self, value: Typed, construct: &str) -> Result<Expr> {
        self.argument_of(construct, value, &Type::BOOL)
    }

    pub(super) fn convert(&mut self, expr: Expr, to: &Type, typmod: Typmod, context: CastContext) -> Result<Expr> {
        if *to == Type::ANY || to.is_domain() && expr.ty == *to {
            return Ok(expr);
        }
        let (base, typmod) = innermost_base(to, typmod);
        let mut converted = if expr.ty == Type::UNKNOWN && *base != Type::UNKNOWN {
            if let (ExprKind::Param(index), true) = (&expr.kind, to.is_domain()) {
                // The parameter has the domain's type, and is checked like any value of the base type.
                self.settle_parameter(*index, to)?;
                Expr { ty: base.clone(), ..expr }
            } else {
                self.type_unknown(expr, base, typmod)?
            }
        } else {
            let from = expr.ty.base().clone();
            self.convert_base(relabel(expr, &from), base, typmod, context)?
        };
        if let ExprKind::Const(value) = &mut converted.kind
            && typmod != NO_TYPMOD
            && self.fits_literals
            && !value.is_null()
            && let Ok(fitted) =
                pgsub_types::typmod::apply(base, typmod, value.datum(), context == CastContext::Explicit)
        {
            *value = fitted;
        } else if typmod != NO_TYPMOD {
            let explicit = Expr::boolean(context == CastContext::Explicit);
            let arguments = vec![converted, Expr::constant(Value::Int(typmod.into()), Type::INT4), explicit];
            converted = Expr::call(self.registry.typmod_function(), Collation::C, arguments, base.clone());
        }
        if to.is_domain() { self.check_domain(converted, to) } else { Ok(converted) }
    }

    fn settle_parameter(&mut self, index: usize, ty: &Type) -> Result<()> {
        match &mut self.parameters[index] {
            known if *known == Type::UNKNOWN => *known = ty.clone(),
            known if known == ty => {}
            known => {
                return Err(error!(AMBIGUOUS_PARAMETER, "inconsistent types deduced for parameter ${}", index + 1)
                    .with_detail(format!("{known} versus {ty}")));
            }
        }
        Ok(())
    }

    fn type_unknown(&mut self, expr: Expr, to: &Type, typmod: Typmod) -> Result<Expr> {
        match &expr.kind {
            ExprKind::Param(index) => self.settle_parameter(*index, to)?,
            ExprKind::Const(Value::Null) => {}
            ExprKind::Const(_) if *to == Type::TEXT => {}
            ExprKind::Const(text) => {
                // Only an interval is read differently by its modifier.
                let typmod = if to.kind() == Kind::Interval { typmod } else { NO_TYPMOD };
                let value = io::parse_text(to, typmod, text.datum().text(), self.env)?;
                self.reads_session |= reads_session(to);
                return self.check_parts(Expr::constant(value, to.clone()));
            }
            _ => return self.check_parts(Expr::new(ExprKind::IoCast(expr.into()), to.clone())),
        }
        Ok(Expr { ty: to.clone(), ..expr })
    }

    /// Applies the constraints of the domains within an array or record that was read from text.
    fn check_parts(&mut self, expr: Expr) -> Result<Expr> {
        let ty = expr.ty.clone();
        let check = |binder: &mut Self, part: Expr| {
            let (declared, base) = (part.ty.clone(), part.ty.base().clone());
            let part = binder.check_parts(relabel(part, &base))?;
            if declared.is_domain() { binder.check_domain(part, &declared) } else { Ok(part) }
        };
        match ty.kind() {
            _ if !holds_domain(&ty) => Ok(expr),
            Kind::Array => self.map_array(expr, &ty, check),
            Kind::Range | Kind::Multirange => {
                Ok(Expr::call(self.registry.functions("check_bounds")[0], Collation::C, vec![expr], ty))
            }
            _ => self.map_fields(expr, &ty, |binder, field, _| check(binder, field)),
        }
    }

    fn convert_base(&mut self, expr: Expr, to: &Type, typmod: Typmod, context: CastContext) -> Result<Expr> {
        let from = expr.ty.clone();
        let records = |ty: &Type| *ty == Type::RECORD || *ty == Type::RECORD_ARRAY;
        if from == *to || records(to) && from.kind() == to.kind() {
            return Ok(expr);
        }
        if let Some((cast, _)) = self.user_cast(&from, to) {
            return self.apply_cast(cast, expr, to, typmod, context);
        }
        if let (Some(fields), Some(own), true) = (to.fields(), from.fields(), from != Type::RECORD) {
            let inherited = self.evaluate_once(Typed::plain(expr, 0), |binder, row| {
                let places = fields.iter().filter_map(|field| own.iter().position(|own| own.name == field.name));
                let fields = places.map(|at| binder.field_at(row.clone(), at, &own[at]).expr).collect();
                Ok(Typed::plain(Expr::new(ExprKind::Row(fields), to.clone()).unless_null(row.expr), 0))
            });
            return Ok(inherited?.expr);
        }
        if let (Some(fields), Kind::Record) = (to.fields(), from.kind()) {
            let detail = match from.fields().map(|given| given.len().cmp(&fields.len())) {
                Some(std::cmp::Ordering::Less) => "Input has too few columns.",
                Some(std::cmp::Ordering::Greater) => "Input has too many columns.",
                None => "The fields of the input are not known.",
                Some(_) => "",
            };
            if !detail.is_empty() {
                return Err(cannot_cast(&from, to).with_detail(detail));
            }
            return self.map_fields(expr, to, |binder, field, index| {
                let (given, wanted) = (field.ty.clone(), &fields[index]);
                if !binder.can_coerce(&given, &wanted.ty, context) {
                    let detail = format!("Cannot cast type {given} to {} in column {}.", wanted.ty, index + 1);
                    return Err(cannot_cast(&from, to).with_detail(detail));
                }
                binder.convert(field, &wanted.ty, wanted.typmod, context)
            });
        }
        if let (Some(element), Some(_)) = (to.element(), from.element())
            && element.array_oid() == to.oid()
        {
            return self.map_array(expr, to, |binder, item| binder.convert(item, element, NO_TYPMOD, context));
        }
        match self.registry.cast(&from, to).ok_or_else(|| cannot_cast(&from, to))?.function {
            None => Ok(relabel(expr, to)),
            Some(function) => {
                let extras = [
                    Expr::constant(Value::Int(typmod.into()), Type::INT4),
                    Expr::boolean(context == CastContext::Explicit),
                ];
                let arguments = [expr].into_iter().chain(extras).take(function.arg_types.len()).collect();
                self.check_parts(Expr::call(function, Collation::C, arguments, to.clone()))
            }
        }
    }

    pub(super) fn map_array(
        &mut self,
        array: Expr,
        to: &Type,
        map: impl FnOnce(&mut Self, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let element = self.columns.add("", array.ty.element().unwrap_or(&Type::UNKNOWN).clone());
        let body = map(self, self.columns.reference(element))?;
        let unchanged = match &body.kind {
            ExprKind::Relabel(inner) => inner.as_column().is_some(),
            _ => body.as_column().is_some(),
        };
        Ok(if unchanged {
            relabel(array, to)
        } else {
            Expr::new(ExprKind::ArrayMap(ArrayMap { array, element, body }.into()), to.clone())
        })
    }

    /// A record of type `to` made from each field of `record`; null if that is.
    pub(super) fn map_fields(
        &mut self,
        record: Expr,
        to: &Type,
        mut map: impl FnMut(&mut Self, Expr, usize) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut build = |binder: &mut Self, fields: Vec<Expr>| {
            let fields = fields.into_iter().enumerate().map(|(index, field)| map(binder, field, index));
            Ok(Expr::new(ExprKind::Row(fields.collect::<Result<_>>()?), to.clone()))
        };
        if let ExprKind::Row(fields) = record.kind {
            return build(self, fields);
        }
        let mapped = self.evaluate_once(Typed::plain(record, 0), |binder, record| {
            let fields = record.expr.ty.fields().unwrap_or_default().iter().enumerate();
            let fields = fields.map(|(index, field)| binder.field_at(record.clone(), index, field).expr).collect();
            Ok(Typed::plain(build(binder, fields)?.unless_null(record.expr), 0))
        });
        Ok(mapped?.expr)
    }

    /// `arg` is of the domain's innermost base type.
    pub(super) fn check_domain(&mut self, arg: Expr, domain: &Type) -> Result<Expr> {
        let catalog = self.catalog;
        let layers = std::iter::successors(Some(domain), |ty| Some(ty.domain_base()?.0));
        let layers: Vec<_> = layers.filter_map(|ty| catalog.domain(ty.oid())).collect();
        let not_null = layers.iter().any(|layer| layer.not_null());
        let (value, range) = self.value_range(&arg.ty, innermost_base(domain, NO_TYPMOD).1);
        let mut checks = Vec::new();
        for layer in layers.iter().rev() {
            let mut own: Vec<_> = layer.checks().collect();
            own.sort_by_key(|(name, _)| *name);
            for (name, sql) in own {
                let check = self.stored_sql(sql, |binder| {
                    binder.in_level(vec![range.clone()], |binder| {
                        binder.condition(&parse_expr(&sql.text)?, Clause::Check)
                    })
                })?;
                checks.push((name.to_owned(), check));
            }
        }
        if checks.is_empty() && !not_null {
            return Ok(relabel(arg, domain));
        }
        Ok(Expr::new(ExprKind::Domain(DomainCheck { arg, not_null, value, checks }.into()), domain.clone()))
    }
}

fn cannot_cast(from: &Type, to: &Type) -> Error {
    error!(CANNOT_COERCE, "cannot cast type {from} to {to}")
}

fn parts(ty: &Type) -> impl Iterator<Item = &Type> {
    ty.element().or(ty.subtype()).into_iter().chain(ty.fields().unwrap_or_default().iter().map(|field| &field.ty))
}

fn holds_enum(ty: &Type) -> bool {
    ty.kind() == Kind::Enum || parts(ty).any(holds_enum)
}

fn holds_domain(ty: &Type) -> bool {
    parts(ty).any(|part| part.is_domain() || holds_domain(part))
}

/// Whether the meaning of the type's text depends on the session's settings or clock.
fn reads_session(ty: &Type) -> bool {
    matches!(ty.category(), b'D' | b'T' | b'R') || parts(ty).any(reads_session)
}
