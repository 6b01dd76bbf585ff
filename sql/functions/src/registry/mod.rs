//! Every built-in function, operator and cast, by name.

mod define;
mod signature;

use std::sync::LazyLock;

use hashbrown::HashMap;
use pgsub_types::{Kind, Oid, Type};

use crate::Function;
pub use define::Entry;

/// Entries are numbered from here in the order of their definition, clear of the OIDs of types and of users' objects.
const FIRST_OID: Oid = 7000;
const FIRST_ALIAS_OID: Oid = 3000;

/// Entries live as long as the process. Clone [`Registry::builtin`] to add more.
#[derive(Clone, Default)]
pub struct Registry {
    all: Vec<&'static Function>,
    functions: HashMap<&'static str, Vec<&'static Function>>,
    aliases: Vec<(&'static str, &'static Function)>,
    operators: HashMap<&'static str, Vec<Operator>>,
    operator_count: u32,
    casts: HashMap<(Oid, Oid), Cast>,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub oid: Oid,
    pub name: &'static str,
    /// `None` for a prefix operator.
    pub left: Option<Type>,
    pub right: Type,
    pub function: &'static Function,
}

/// Where a cast may be applied; each also allows the later ones' places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

#[derive(Clone, Copy, Debug)]
pub struct Cast {
    pub context: CastContext,
    /// Takes one argument, with the source in `arg_types` and the target as `result_type`. `None` if the value stays.
    pub function: Option<&'static Function>,
}

impl Registry {
    pub fn builtin() -> &'static Registry {
        static BUILTIN: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::default();
            crate::register_builtins(&mut registry);
            registry
        });
        &BUILTIN
    }

    /// The overloads of a name, in every schema.
    pub fn functions(&self, name: &str) -> &[&'static Function] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether PostgreSQL has a function of this name and this registry has none.
    pub fn lacks(&self, name: &str) -> bool {
        self.functions(name).is_empty() && include_str!("unbuilt.txt").split_whitespace().any(|listed| listed == name)
    }

    pub fn function_by_oid(&self, oid: Oid) -> Option<&'static Function> {
        self.all.get(oid.checked_sub(FIRST_OID)? as usize).copied()
    }

    pub fn operators(&self, name: &str) -> &[Operator] {
        self.operators.get(name).map_or(&[], Vec::as_slice)
    }

    /// How to turn one type into another, neither a domain: a listed cast, one element by element, or one through text.
    pub fn cast(&self, from: &Type, to: &Type) -> Option<Cast> {
        let through = |context, name| Some(Cast { context, function: Some(self.functions(name)[0]) });
        if from == to {
            return Some(Cast { context: CastContext::Implicit, function: None });
        }
        if let Some(cast) = self.casts.get(&(from.oid(), to.oid())) {
            return Some(*cast);
        }
        if let (Some(from), Some(element)) = (from.element(), to.element())
            && element.array_oid() == to.oid()
            && let Some(cast) = self.cast(from.base(), element.base())
        {
            return match cast.function.map(|function| function.volatility) {
                None => Some(cast),
                Some(crate::Volatility::Immutable) => through(cast.context, "array_coerce"),
                Some(_) => through(cast.context, "array_coerce_stable"),
            };
        }
        if to.range() == Some(from) {
            return through(CastContext::Explicit, "multirange");
        }
        let name = if is_plain_text(from) && is_plain_text(to) { "coerce_via_io" } else { "coerce_via_io_stable" };
        match (from.category(), to.category()) {
            _ if from.kind() == Kind::Unknown => through(CastContext::Implicit, name),
            (_, b'S') => through(CastContext::Assignment, name),
            (b'S', _) => through(CastContext::Explicit, name),
            _ => None,
        }
    }

    /// `f(value, typmod int4, explicit bool)`, which fits a value of any type to a modifier.
    pub fn typmod_function(&self) -> &'static Function {
        self.functions("coerce_to_typmod")[0]
    }

    /// In the order of their OIDs.
    pub fn all_functions(&self) -> &[&'static Function] {
        &self.all
    }

    /// The further names of functions, each with an OID of its own for the catalog.
    pub fn aliases(&self) -> impl Iterator<Item = (Oid, &'static str, &'static Function)> {
        (FIRST_ALIAS_OID..).zip(&self.aliases).map(|(oid, &(name, function))| (oid, name, function))
    }

    pub fn all_operators(&self) -> impl Iterator<Item = &Operator> {
        self.operators.values().flatten()
    }

    /// The listed casts, with their source and target.
    pub fn all_casts(&self) -> impl Iterator<Item = (Oid, Oid, Cast)> {
        self.casts.iter().map(|(&(from, to), cast)| (from, to, *cast))
    }
}

/// Whether PostgreSQL counts the type's text form as independent of settings and the catalog.
fn is_plain_text(ty: &Type) -> bool {
    use Kind::*;
    !matches!(
        ty.kind(),
        Reg | Money | Date | Time | TimeTz | Timestamp | TimestampTz | Interval | Enum | Array | Record
    )
}
