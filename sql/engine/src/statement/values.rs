//! Values as a client sends and receives them: in text or binary, and in its own encoding.

use pgsub_functions::CastContext;
use pgsub_types::array::Array;
use pgsub_types::{
    Batch, Datum, Encoding, Env, Error, Kind, NO_TYPMOD, Result, Type, Value, Vector, io, range, record,
};
use std::sync::Arc;

use crate::exec::{Bindings, Expression};
use crate::{Context, Format};

/// Whether the client's encoding applies: always to text, and to the binary forms that are text themselves.
pub(crate) fn is_characters(ty: &Type, format: Format) -> bool {
    use Kind::{Bpchar, Enum, Json, Jsonb, Name, Text, Unknown, Varchar};
    format == Format::Text || matches!(ty.kind(), Text | Varchar | Bpchar | Name | Enum | Json | Jsonb | Unknown)
}

/// Appends a length (-1 for NULL) and the value.
#[inline]
pub fn write_value(
    ty: &Type,
    datum: Datum,
    format: Format,
    encoding: Encoding,
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.extend_from_slice(&(-1_i32).to_be_bytes());
    if datum.is_null() {
        return Ok(());
    }
    let start = out.len();
    match format {
        Format::Text => io::write_text(ty, datum, env, out)?,
        Format::Binary => io::write_binary(ty, datum, env, out)?,
    }
    if !encoding.is_utf8() && is_characters(ty, format) {
        let text = String::from_utf8(out.split_off(start)).map_err(Error::internal)?;
        out.extend_from_slice(&encoding.encode(&text)?);
    }
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

pub(crate) fn read_parameter(ty: &Type, bytes: Option<&[u8]>, format: Format, context: &Context) -> Result<Value> {
    let encoding = context.settings().client_encoding;
    let value = match (bytes, format) {
        (None, _) => Value::Null,
        (Some(bytes), Format::Text) => io::parse_text(ty, NO_TYPMOD, &encoding.decode(bytes)?, context)?,
        (Some(bytes), Format::Binary) if !encoding.is_utf8() && is_characters(ty, format) => {
            io::parse_binary(ty, NO_TYPMOD, encoding.decode(bytes)?.as_bytes(), context)?
        }
        (Some(bytes), Format::Binary) => io::parse_binary(ty, NO_TYPMOD, bytes, context)?,
    };
    match DomainCheck::of(ty, context)? {
        Some(check) => Ok(check.apply(Arc::new(Vector::constant(value, 1)), context)?.get(0).to_value()),
        None => Ok(value),
    }
}

/// The constraints of a domain, or of an array's elements, which reading a value does not test.
pub(crate) struct DomainCheck(Expression);

impl DomainCheck {
    pub fn of(ty: &Type, context: &Context) -> Result<Option<DomainCheck>> {
        let plain = match ty.element().filter(|element| element.is_domain()) {
            Some(element) => element.base().array(),
            None => ty.is_domain().then(|| ty.base().clone()),
        };
        let Some(plain) = plain else { return Ok(None) };
        let Some(cast) = context.binder().cast_expr(&plain, ty, NO_TYPMOD, CastContext::Assignment)? else {
            return Ok(None);
        };
        Ok(Some(DomainCheck(Expression::compile(cast.expr, &cast.inputs, &cast.columns, context)?)))
    }

    /// Tests one value, and its elements and fields at any depth.
    pub fn apply_within(ty: &Type, value: Datum, context: &Context) -> Result<()> {
        match (value, ty.element()) {
            (Datum::Bytes(array), Some(element)) if element.is_domain() || element.fields().is_some() => {
                Array::new(array).iter().try_for_each(|part| Self::apply_within(element, part, context))?;
            }
            (Datum::Bytes(ranges), None) if let Some(subtype) = ty.subtype() => {
                let mut bounds = range::parts(ty, ranges).flat_map(range::Range::values);
                bounds.try_for_each(|bound| Self::apply_within(subtype, bound, context))?;
            }
            (Datum::Bytes(row), None) if ty.fields().is_some() => {
                record::fields(ty, row).try_for_each(|(field, part)| Self::apply_within(&field.ty, part, context))?;
            }
            _ => {}
        }
        let check = if ty.is_domain() { Self::of(ty, context)? } else { None };
        check.map_or(Ok(()), |check| check.apply(Vector::constant(value.to_value(), 1).into(), context).map(drop))
    }

    pub fn apply(&self, values: Arc<Vector>, context: &Context) -> Result<Arc<Vector>> {
        let rows = values.len();
        self.0.evaluate(&Batch::new(vec![values], rows), &Bindings::default(), context)
    }
}
