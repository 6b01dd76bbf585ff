//! A SQL type, as a handle that says all that is needed to read, write and compare its values.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

pub type Oid = u32;

/// A type modifier, in PostgreSQL's own encoding (`varchar(10)` is 14).
pub type Typmod = i32;
pub const NO_TYPMOD: Typmod = -1;

/// Selects the code that handles a type's values. A domain has the kind of its base type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    Int2,
    Int4,
    Int8,
    /// `oid`, `xid` and `cid`.
    Oid,
    /// `regclass`, `regtype` and their kin.
    Reg,
    Float4,
    Float8,
    Numeric,
    Money,
    /// `"char"`
    Char,
    Name,
    Text,
    Varchar,
    Bpchar,
    /// Text that compares without regard to case.
    Citext,
    Bytea,
    Uuid,
    /// `pg_lsn` and `xid8`, which are unsigned.
    Lsn,
    Tid,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    JsonPath,
    /// Held as a `jsonb` object of strings and nulls.
    Hstore,
    /// `inet` and `cidr`.
    Inet,
    /// `macaddr` and `macaddr8`.
    MacAddr,
    /// `bit` and `bit varying`.
    Bit,
    /// `point`, `box` and their kin.
    Geometric,
    TsVector,
    TsQuery,
    Range,
    Multirange,
    Enum,
    /// Also `int2vector` and `oidvector`.
    Array,
    /// A composite type, or `record`.
    Record,
    /// A literal whose type is not yet settled, held as text.
    Unknown,
    Void,
    /// A type such as `anyelement`, which only signatures have.
    Pseudo,
    /// Held as PostgreSQL's text and given back unchanged.
    Opaque,
}

/// Cheap to clone. Two types are equal when their OIDs are.
#[derive(Clone)]
pub struct Type(pub(crate) Handle);

#[derive(Clone)]
pub(crate) enum Handle {
    Builtin(&'static Definition),
    User(Arc<Definition>),
}

pub(crate) struct Definition {
    pub oid: Oid,
    pub array_oid: Oid,
    pub name: Cow<'static, str>,
    pub sql_name: Option<&'static str>,
    pub kind: Kind,
    pub category: u8,
    pub is_preferred: bool,
    pub length: i16,
    pub parts: Parts,
}

pub(crate) enum Parts {
    None,
    Element(Type),
    Base(Type, Typmod),
    Fields(Vec<Field>),
    /// A range's subtype, and the OID of its multirange type.
    Subtype(Type, Oid),
    /// A multirange's range type.
    Range(Type),
    Like(Type),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
}

impl Type {
    fn user(oid: Oid, array_oid: Oid, name: &str, kind: Kind, category: u8, length: i16, parts: Parts) -> Type {
        let name = Cow::Owned(name.to_owned());
        let definition =
            Definition { oid, array_oid, name, sql_name: None, kind, category, is_preferred: false, length, parts };
        Type(Handle::User(Arc::new(definition)))
    }

    pub fn new_enum(oid: Oid, array_oid: Oid, name: &str) -> Type {
        Type::user(oid, array_oid, name, Kind::Enum, b'E', 4, Parts::None)
    }

    pub fn new_domain(oid: Oid, array_oid: Oid, name: &str, base: Type, typmod: Typmod) -> Type {
        Type::user(oid, array_oid, name, base.kind(), base.category(), base.length(), Parts::Base(base, typmod))
    }

    pub fn new_composite(oid: Oid, array_oid: Oid, name: &str, fields: Vec<Field>) -> Type {
        Type::user(oid, array_oid, name, Kind::Record, b'C', -1, Parts::Fields(fields))
    }

    /// `record`, with fields that the binder knows.
    pub fn new_record(fields: Vec<Field>) -> Type {
        Type::user(
            crate::oid::RECORD,
            crate::oid::RECORD_ARRAY,
            "record",
            Kind::Record,
            b'P',
            -1,
            Parts::Fields(fields),
        )
    }

    pub fn new_range(oid: Oid, array_oid: Oid, name: &str, subtype: Type, multirange: Oid) -> Type {
        Type::user(oid, array_oid, name, Kind::Range, b'R', -1, Parts::Subtype(subtype, multirange))
    }

    pub fn new_multirange(oid: Oid, array_oid: Oid, name: &str, range: Type) -> Type {
        Type::user(oid, array_oid, name, Kind::Multirange, b'R', -1, Parts::Range(range))
    }

    /// A user's base type, held as the text that `like` writes.
    pub fn new_base(oid: Oid, array_oid: Oid, name: &str, like: Type) -> Type {
        Type::user(oid, array_oid, name, Kind::Opaque, b'U', -1, Parts::Like(like))
    }

    pub fn new_opaque(oid: Oid, array_oid: Oid, name: &str) -> Type {
        Type::user(oid, array_oid, name, Kind::Opaque, b'U', -1, Parts::None)
    }

    #[inline]
    fn definition(&self) -> &Definition {
        match &self.0 {
            Handle::Builtin(definition) => definition,
            Handle::User(definition) => definition,
        }
    }

    #[inline]
    pub fn oid(&self) -> Oid {
        self.definition().oid
    }

    /// Zero if the type has no array type.
    pub fn array_oid(&self) -> Oid {
        self.definition().array_oid
    }

    /// `pg_type.typname`, such as `int4`. `Display` gives the name that messages use, such as `integer`.
    pub fn name(&self) -> &str {
        &self.definition().name
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.definition().kind
    }

    /// `pg_type.typcategory`
    pub fn category(&self) -> u8 {
        self.definition().category
    }

    pub fn is_preferred(&self) -> bool {
        self.definition().is_preferred
    }

    /// `pg_type.typlen`
    pub fn length(&self) -> i16 {
        self.definition().length
    }

    pub fn is_domain(&self) -> bool {
        self.domain_base().is_some()
    }

    /// The type and modifier that a domain was declared over, which may be another domain.
    pub fn domain_base(&self) -> Option<(&Type, Typmod)> {
        match &self.definition().parts {
            Parts::Base(base, typmod) => Some((base, *typmod)),
            _ => None,
        }
    }

    /// This type with all domains looked through.
    pub fn base(&self) -> &Type {
        self.domain_base().map_or(self, |(base, _)| base.base())
    }

    /// The element type of an array, or of a domain over one.
    pub fn element(&self) -> Option<&Type> {
        match &self.base().definition().parts {
            Parts::Element(element) => Some(element),
            _ => None,
        }
    }

    /// The fields of a composite type; `None` for other types and for a `record` of unknown shape.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.base().definition().parts {
            Parts::Fields(fields) => Some(fields),
            _ => None,
        }
    }

    /// Whether it is `record` with no known fields, or an array of that.
    pub fn is_shapeless(&self) -> bool {
        let ty = self.element().unwrap_or(self);
        ty.kind() == Kind::Record && ty.fields().is_none()
    }

    /// The built-in type whose input and output a user's base type shares.
    pub fn like(&self) -> Option<&Type> {
        match &self.base().definition().parts {
            Parts::Like(like) => Some(like),
            _ => None,
        }
    }

    /// The type of the bounds of a range or multirange.
    pub fn subtype(&self) -> Option<&Type> {
        match &self.range().unwrap_or(self).base().definition().parts {
            Parts::Subtype(subtype, _) => Some(subtype),
            _ => None,
        }
    }

    /// The type of a multirange's ranges.
    pub fn range(&self) -> Option<&Type> {
        match &self.base().definition().parts {
            Parts::Range(range) => Some(range),
            _ => None,
        }
    }

    /// The multirange type that goes with a range type.
    pub fn multirange_oid(&self) -> Option<Oid> {
        match self.base().definition().parts {
            Parts::Subtype(_, multirange) => Some(multirange),
            _ => None,
        }
    }

    /// The array type whose elements have this type.
    pub fn array(&self) -> Option<Type> {
        match (&self.0, self.array_oid()) {
            (_, 0) => None,
            (Handle::Builtin(_), oid) => Type::builtin(oid),
            (Handle::User(_), oid) => {
                let name = format!("_{}", self.name());
                Some(Type::user(oid, 0, &name, Kind::Array, b'A', -1, Parts::Element(self.clone())))
            }
        }
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Type) -> bool {
        self.oid() == other.oid()
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.oid().hash(state);
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.definition().parts {
            Parts::Element(element) if element.array_oid() == self.oid() => write!(f, "{element}[]"),
            _ => f.write_str(self.definition().sql_name.unwrap_or(self.name())),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
