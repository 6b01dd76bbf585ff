//! Type modifiers, such as the length of `varchar(10)`: PostgreSQL's encoding of them, and what they do to a value.

use crate::array::Array;
use crate::compare::element_type;
use crate::numeric::Numeric;
use crate::numeric::decimal::Decimal;
use crate::{Datum, Kind, NO_TYPMOD, Result, Type, Typmod, Value, bail, bits, datetime, text};

/// PostgreSQL adds the size of a length word to the modifiers of the character types and `numeric`.
const HEADER: i32 = 4;
const LENGTH_MAX: i32 = 10_485_760;

/// The modifier of `type(arguments)`.
pub fn encode(ty: &Type, arguments: &[i32]) -> Result<Typmod> {
    let kind = if ty.is_domain() { Kind::Pseudo } else { ty.kind() };
    let name = if kind == Kind::Bpchar { "char" } else { "varchar" };
    Ok(match (kind, arguments) {
        (_, []) => NO_TYPMOD,
        (Kind::Array, _) => encode(element_type(ty), arguments)?,
        (Kind::Varchar | Kind::Bpchar, &[length]) => match length {
            ..1 => bail!(INVALID_PARAMETER_VALUE, "length for type {name} must be at least 1"),
            1..=LENGTH_MAX => length + HEADER,
            _ => bail!(INVALID_PARAMETER_VALUE, "length for type {name} cannot exceed {LENGTH_MAX}"),
        },
        (Kind::Bit, &[length]) => bits::encode_typmod(ty, length)?,
        (Kind::Numeric, &[precision]) => encode(ty, &[precision, 0])?,
        (Kind::Numeric, &[precision, scale]) => {
            if !(1..=1000).contains(&precision) {
                bail!(INVALID_PARAMETER_VALUE, "NUMERIC precision {precision} must be between 1 and 1000");
            }
            if !(-1000..=1000).contains(&scale) {
                bail!(INVALID_PARAMETER_VALUE, "NUMERIC scale {scale} must be between -1000 and 1000");
            }
            (precision << 16 | scale & 0x7FF) + HEADER
        }
        (Kind::Varchar | Kind::Bpchar | Kind::Numeric | Kind::Bit, _) => {
            bail!(INVALID_PARAMETER_VALUE, "invalid type modifier")
        }
        (datetime::io::kinds!(), _) if kind != Kind::Date => datetime::io::encode_typmod(ty, arguments)?,
        (Kind::Opaque, &[length]) => length,
        _ => bail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{}\"", ty.name()),
    })
}

/// The length of a character type.
#[inline]
pub fn length(typmod: Typmod) -> Option<usize> {
    (typmod >= HEADER).then(|| (typmod - HEADER) as usize)
}

/// The precision and scale of a `numeric`.
#[inline]
pub fn precision_and_scale(typmod: Typmod) -> Option<(i64, i64)> {
    let packed = i64::from(typmod) - i64::from(HEADER);
    (packed >= 0).then_some((packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400))
}

/// A type with its modifier, as `format_type` writes it.
pub fn describe(ty: &Type, typmod: Typmod) -> String {
    match ty.kind() {
        _ if typmod < 0 || ty.is_domain() => ty.to_string(),
        Kind::Array => format!("{}[]", describe(element_type(ty), typmod)),
        Kind::Varchar | Kind::Bpchar => length(typmod).map_or(ty.to_string(), |length| format!("{ty}({length})")),
        Kind::Numeric => match precision_and_scale(typmod) {
            Some((precision, scale)) => format!("{ty}({precision},{scale})"),
            None => ty.to_string(),
        },
        datetime::io::kinds!() => datetime::io::describe(ty, typmod),
        _ => format!("{ty}({typmod})"),
    }
}

/// A domain's values take the modifier that it was declared with.
#[inline]
pub(crate) fn effective(ty: &Type, typmod: Typmod) -> Typmod {
    match ty.domain_base() {
        Some((base, declared)) => effective(base, declared),
        None => typmod,
    }
}

/// Rounds, pads or cuts a value as its modifier says. An explicit cast cuts text that an assignment would refuse.
pub fn apply(ty: &Type, typmod: Typmod, datum: Datum, explicit: bool) -> Result<Value> {
    Ok(apply_in(ty, typmod, datum, explicit, &mut Vec::new())?.to_value())
}

/// As [`apply`], with `scratch` to hold new bytes.
#[inline]
pub fn apply_in<'a>(
    ty: &Type,
    typmod: Typmod,
    datum: Datum<'a>,
    explicit: bool,
    scratch: &'a mut Vec<u8>,
) -> Result<Datum<'a>> {
    let typmod = effective(ty, typmod);
    if typmod < 0 || datum.is_null() {
        return Ok(datum);
    }
    Ok(match ty.kind() {
        kind @ (Kind::Varchar | Kind::Bpchar) => match length(typmod) {
            Some(length) => Datum::Bytes(text::fit(kind, datum.bytes(), length, explicit, scratch)?),
            None => datum,
        },
        Kind::Numeric => match precision_and_scale(typmod) {
            Some((precision, scale)) => match Decimal::of(datum).and_then(|small| small.fit(precision, scale)) {
                Some(fitted) => fitted.to_datum(),
                None => Numeric::from_datum(datum).fit(precision, scale)?.to_value().held_in(scratch),
            },
            None => datum,
        },
        Kind::Array => {
            let fit = &mut |element: Datum| apply(element_type(ty), typmod, element, explicit);
            Array::new(datum.bytes()).map(fit)?.held_in(scratch)
        }
        kind @ datetime::io::kinds!() => datetime::io::fit(kind, datum, typmod, scratch)?,
        Kind::Bit => crate::io::filled(scratch, |out| {
            out.extend_from_slice(datum.bytes());
            bits::fit(ty, typmod, explicit, out)
        })?,
        _ => datum,
    })
}
