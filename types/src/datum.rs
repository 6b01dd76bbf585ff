//! One value, borrowed or owned. Every SQL type is held in one of five physical kinds, so that storage and the
//! executor need not know types.

use std::sync::Arc;

/// A borrowed value. `==` compares representations (`1.0` differs from `1.00`); SQL equality needs the type.
#[derive(Clone, Copy, Debug, Default)]
// Behind a one-byte tag, a move reads across several fresh writes, which stalls the processor.
#[repr(u64)]
pub enum Datum<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Integers, OIDs, `"char"`, dates, times, timestamps, money, LSNs and enum ranks.
    Int(i64),
    /// `float8`, and `float4` widened exactly.
    Float(f64),
    /// A `numeric` equal to `units / 10^scale`. One that does not fit is `Bytes`.
    Decimal {
        units: i64,
        scale: u8,
    },
    /// Everything else, in its type's flat form. Text is UTF-8.
    Bytes(&'a [u8]),
}

/// An owned [`Datum`], cheap to clone.
#[derive(Clone, Debug, Default)]
#[repr(u64)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal {
        units: i64,
        scale: u8,
    },
    Bytes(Arc<[u8]>),
}

/// The binder settles each expression's type, so asking for the wrong kind is a bug and panics.
impl<'a> Datum<'a> {
    #[inline]
    pub fn from_text(text: &'a str) -> Self {
        Datum::Bytes(text.as_bytes())
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Datum::Null)
    }

    #[inline]
    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    #[inline]
    pub fn bool(self) -> bool {
        match self {
            Datum::Bool(value) => value,
            _ => self.is_not("a boolean"),
        }
    }

    #[inline]
    pub fn int(self) -> i64 {
        match self {
            Datum::Int(value) => value,
            _ => self.is_not("an integer"),
        }
    }

    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Datum::Float(value) => value,
            _ => self.is_not("a float"),
        }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Datum::Bytes(value) => value,
            _ => self.is_not("bytes"),
        }
    }

    #[inline]
    pub fn text(self) -> &'a str {
        std::str::from_utf8(self.bytes()).expect("text is validated on input")
    }

    pub fn to_value(self) -> Value {
        match self {
            Datum::Null => Value::Null,
            Datum::Bool(value) => Value::Bool(value),
            Datum::Int(value) => Value::Int(value),
            Datum::Float(value) => Value::Float(value),
            Datum::Decimal { units, scale } => Value::Decimal { units, scale },
            Datum::Bytes(value) => Value::Bytes(value.into()),
        }
    }

    #[cold]
    fn is_not(self, expected: &str) -> ! {
        panic!("expected {expected}, found {:?}", std::mem::discriminant(&self))
    }
}

impl PartialEq for Datum<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Datum::Null, Datum::Null) => true,
            (Datum::Bool(a), Datum::Bool(b)) => a == b,
            (Datum::Int(a), Datum::Int(b)) => a == b,
            (Datum::Float(a), Datum::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Datum::Decimal { units: a, scale: s }, Datum::Decimal { units: b, scale: t }) => a == b && s == t,
            (Datum::Bytes(a), Datum::Bytes(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Datum<'_> {}

impl Value {
    #[inline]
    pub fn datum(&self) -> Datum<'_> {
        match *self {
            Value::Null => Datum::Null,
            Value::Bool(value) => Datum::Bool(value),
            Value::Int(value) => Datum::Int(value),
            Value::Float(value) => Datum::Float(value),
            Value::Decimal { units, scale } => Datum::Decimal { units, scale },
            Value::Bytes(ref value) => Datum::Bytes(value),
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// A datum that outlives this value: any bytes overwrite `scratch`.
    #[inline]
    pub fn held_in<'a>(&self, scratch: &'a mut Vec<u8>) -> Datum<'a> {
        match *self {
            Value::Null => Datum::Null,
            Value::Bool(value) => Datum::Bool(value),
            Value::Int(value) => Datum::Int(value),
            Value::Float(value) => Datum::Float(value),
            Value::Decimal { units, scale } => Datum::Decimal { units, scale },
            Value::Bytes(ref bytes) => {
                bytes[..].clone_into(scratch);
                Datum::Bytes(scratch)
            }
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.datum() == other.datum()
    }
}

impl Eq for Value {}

macro_rules! value_from {
    ($($source:ty => |$value:ident| $make:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $make
            }
        }
    )*};
}

value_from! {
    Datum<'_> => |value| value.to_value(),
    bool => |value| Value::Bool(value),
    i16 => |value| Value::Int(value.into()),
    i32 => |value| Value::Int(value.into()),
    u32 => |value| Value::Int(value.into()),
    i64 => |value| Value::Int(value),
    crate::Lsn => |value| Value::Int(value.0.cast_signed()),
    f64 => |value| Value::Float(value),
    &[u8] => |value| Value::Bytes(value.into()),
    Vec<u8> => |value| Value::Bytes(value.into()),
    &str => |value| value.as_bytes().into(),
    String => |value| value.as_bytes().into(),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
