//! Converting a value on assignment or return: by an assignment cast if there is one, else by way of text.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_functions::CastContext;
use pgsub_types::{Batch, Field, Kind, NO_TYPMOD, Oid, Result, Type, Typmod, Value, Vector, io, oid, record};

use crate::Context;
use crate::exec::{Bindings, Expression};

/// A value and its type. A record's type has its fields.
pub(super) type Typed = (Type, Value);

/// From a type to a type with a modifier.
type CastKey = (Oid, Oid, Typmod);

/// A session's compiled casts, good for one version of the catalog.
#[derive(Default)]
struct Casts(Mutex<HashMap<CastKey, (u64, Cast)>>);

/// `None` where there is none.
type Cast = Option<Arc<Expression>>;

fn assignment_cast(context: &Context, from: &Type, to: &Type, typmod: Typmod) -> Result<Cast> {
    let casts = context.transaction().session_state::<Casts>();
    let (key, version) = ((from.oid(), to.oid(), typmod), context.catalog().version());
    if let Some((_, cast)) = casts.0.lock().get(&key).filter(|(made_in, _)| *made_in == version) {
        return Ok(cast.clone());
    }
    let kind = if *from == Type::UNKNOWN { CastContext::Explicit } else { CastContext::Assignment };
    let from = if *from == Type::UNKNOWN { &Type::TEXT } else { from };
    let bound = context.binder().cast_expr(from, to, typmod, kind)?;
    let cast = bound
        .map(|cast| Expression::compile(cast.expr, &cast.inputs, &cast.columns, context))
        .transpose()?
        .map(Arc::new);
    casts.0.lock().insert(key, (version, cast.clone()));
    Ok(cast)
}

/// Two anonymous records are of the same type only if their fields are.
#[inline]
pub(super) fn is_same_type(a: &Type, b: &Type) -> bool {
    a == b && (![oid::RECORD, oid::RECORD_ARRAY].contains(&a.oid()) || have_same_fields(a, b))
}

fn have_same_fields(a: &Type, b: &Type) -> bool {
    let same_field = |(a, b): (&Field, &Field)| a.name == b.name && is_same_type(&a.ty, &b.ty);
    match (a.fields(), b.fields()) {
        _ if a.oid() == oid::RECORD_ARRAY => a.element().zip(b.element()).is_some_and(|(a, b)| is_same_type(a, b)),
        (Some(a), Some(b)) => std::ptr::eq(a, b) || a.len() == b.len() && a.iter().zip(b).all(same_field),
        (a, b) => a.is_none() && b.is_none(),
    }
}

/// A record that carries its shape as one whose type has it. Other values stay as they are.
pub(super) fn revealed(context: &Context, (ty, value): Typed) -> Result<Typed> {
    match &value {
        Value::Bytes(packed) if ty == Type::RECORD && ty.is_shapeless() => {
            record::revealed(&ty, packed, context).map(|(ty, fields)| (ty, fields.to_vec().into()))
        }
        _ => Ok((ty, value)),
    }
}

pub(super) fn convert(context: &Context, given: Typed, to: &Type, typmod: Typmod) -> Result<Value> {
    let (from, value) = revealed(context, given)?;
    let is_open_record = to.kind() == Kind::Record && to.fields().is_none();
    if typmod == NO_TYPMOD && is_same_type(&from, to) || value.is_null() && !to.is_domain() {
        return Ok(value);
    }
    if from.fields().is_some() && to.fields().is_some() && from != *to.base()
        || from == Type::RECORD && to.fields().is_some()
    {
        let row = if value.is_null() { value } else { pack(context, unpack(&from, &value), to)? };
        return if to.is_domain() { convert(context, (to.base().clone(), row), to, typmod) } else { Ok(row) };
    } else if from.kind() == Kind::Record && is_open_record {
        return Ok(record::described(&from, value.datum().bytes()));
    }
    let Some(cast) = assignment_cast(context, &from, to, typmod)? else {
        let parsed = match value.datum().non_null() {
            Some(datum) => io::parse_text(to.base(), NO_TYPMOD, &io::to_text(&from, datum, context)?, context)?,
            None => Value::Null,
        };
        return convert(context, (to.base().clone(), parsed), to, typmod);
    };
    let input = Batch::new(vec![Arc::new(Vector::constant(value, 1))], 1);
    Ok(cast.evaluate(&input, &Bindings::default(), context)?.get(0).to_value())
}

/// The fields of a record; all null for a null one.
pub(super) fn unpack(ty: &Type, row: &Value) -> Vec<Typed> {
    match row {
        Value::Bytes(packed) => {
            record::fields(ty, packed).map(|(field, datum)| (field.ty.clone(), datum.to_value())).collect()
        }
        _ => ty.fields().unwrap_or_default().iter().map(|field| (field.ty.clone(), Value::Null)).collect(),
    }
}

/// A record of type `ty` from values by position. Missing ones are null, and further ones are dropped.
pub(super) fn pack(context: &Context, values: Vec<Typed>, ty: &Type) -> Result<Value> {
    let values = values.into_iter().chain(std::iter::repeat((Type::UNKNOWN, Value::Null)));
    let fields = ty.fields().unwrap_or_default().iter().zip(values);
    let converted: Vec<Value> =
        fields.map(|(field, value)| convert(context, value, &field.ty, field.typmod)).collect::<Result<_>>()?;
    Ok(record::pack(converted.iter().map(Value::datum)))
}
