//! Collations.

use pgsub_types::{Kind, Oid, Type};
use serde::{Deserialize, Serialize};

/// Stands for the database's locale.
pub const DEFAULT_COLLATION: Oid = 100;
pub const C: Oid = 950;
pub const POSIX: Oid = 951;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Collation {
    pub oid: Oid,
    pub database: Oid,
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub locale: Locale,
    pub mirrored_by: Option<Oid>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Locale {
    pub provider: LocaleProvider,
    /// Such as `C`, `en_US.UTF-8` or `de-u-co-phonebk`.
    pub name: String,
    pub nondeterministic: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LocaleProvider {
    #[default]
    Libc,
    Icu,
    Builtin,
}

impl Default for Locale {
    fn default() -> Self {
        Self::new(LocaleProvider::Libc, "C.UTF-8")
    }
}

impl Locale {
    pub fn new(provider: LocaleProvider, name: impl Into<String>) -> Self {
        Self { provider, name: name.into(), nondeterministic: false }
    }
}

/// The collation of a built-in type, or of the one under a domain or array; 0 if it is not collatable.
pub fn of_type(ty: &Type) -> Oid {
    match ty.kind() {
        Kind::Name => C,
        Kind::Text | Kind::Varchar | Kind::Bpchar => DEFAULT_COLLATION,
        Kind::Array => ty.element().map_or(0, of_type),
        _ => 0,
    }
}
