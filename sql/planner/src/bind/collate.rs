//! Which collation an expression has.

use pgsub_catalog::DEFAULT_COLLATION;
use pgsub_types::identifier::quote_identifier;
use pgsub_types::{Collation, Error, NO_TYPMOD, Oid, Result, Type, bail, error};

use super::expr::Typed;
use super::{Binder, Referent};
use crate::parse::ast::QualifiedName;
use crate::plan::Expr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Derivation {
    None,
    Implicit(Oid),
    /// Two different implicit ones: an error once a collation is needed.
    Conflict(Oid, Oid),
    Explicit(Oid),
}

impl Derivation {
    pub fn implicit(oid: Oid) -> Self {
        if oid == 0 { Self::None } else { Self::Implicit(oid) }
    }

    /// 0 if there is none.
    pub fn oid(self) -> Oid {
        match self {
            Self::Implicit(oid) | Self::Explicit(oid) => oid,
            Self::None | Self::Conflict(..) => 0,
        }
    }
}

impl Binder<'_> {
    pub fn collation_named(&mut self, name: &QualifiedName) -> Result<Oid> {
        let found = self.along_path(|path| path.collation(self.catalog, name.schema.as_deref(), &name.name));
        let oid = found.map_err(|error| error.at(name.position))?.oid;
        self.record(name.position, Referent::Collation(oid));
        Ok(oid)
    }

    pub(super) fn collate(&mut self, value: Typed, name: &QualifiedName) -> Result<Typed> {
        let ty = &value.expr.ty;
        if *ty != Type::UNKNOWN && self.type_collation(ty) == Derivation::None {
            bail!(DATATYPE_MISMATCH, "collations are not supported by type {ty}");
        }
        Ok(Typed { collation: Derivation::Explicit(self.collation_named(name)?), ..value })
    }

    /// `COLLATION FOR`
    pub(super) fn collation_for(&self, value: &Typed) -> Result<Typed> {
        let ty = &value.expr.ty;
        if *ty != Type::UNKNOWN && self.type_collation(ty) == Derivation::None {
            bail!(DATATYPE_MISMATCH, "collations are not supported by type {ty}");
        }
        let name = self.catalog.collation(value.collation.oid()).map(|found| quote_identifier(&found.name).to_string());
        Ok(self.typed(Expr::constant(name.into(), Type::TEXT), NO_TYPMOD, value.position))
    }

    pub(super) fn type_collation(&self, ty: &Type) -> Derivation {
        // Only strings and arrays of them have one; the rest need no look-up.
        if matches!(ty.category(), b'S' | b'A' | b'Z') {
            Derivation::implicit(self.catalog.type_collation(ty))
        } else {
            Derivation::None
        }
    }

    /// The collation that a call on these values works by.
    pub(super) fn common_collation<'v>(&self, values: impl IntoIterator<Item = &'v Typed>) -> Result<Derivation> {
        use Derivation::*;
        values.into_iter().try_fold(None, |so_far, value| {
            Ok(match (so_far, value.collation) {
                (Explicit(one), Explicit(other)) if one != other => {
                    return Err(self.collation_mismatch("explicit", [one, other]).at(value.position));
                }
                (Explicit(oid), _) | (_, Explicit(oid)) => Explicit(oid),
                (None, other) | (other, None) => other,
                (Implicit(DEFAULT_COLLATION), other) | (other, Implicit(DEFAULT_COLLATION)) => other,
                (one, other) if one == other => one,
                (Implicit(one), Implicit(other)) => Conflict(one, other),
                (conflict @ Conflict(..), _) | (_, conflict) => conflict,
            })
        })
    }

    pub(super) fn collation_mismatch(&self, derivation: &str, pair: [Oid; 2]) -> Error {
        let [one, other] = pair.map(|oid| self.catalog.collation(oid).map_or("", |found| &found.name));
        error!(COLLATION_MISMATCH, "collation mismatch between {derivation} collations \"{one}\" and \"{other}\"")
    }

    /// The collation of a result of type `ty` whose inputs have `inputs`.
    pub(super) fn result_collation(&self, ty: &Type, inputs: Derivation) -> Derivation {
        match (self.type_collation(ty), inputs) {
            (Derivation::None, _) => Derivation::None,
            (own, Derivation::None | Derivation::Implicit(DEFAULT_COLLATION)) => own,
            _ => inputs,
        }
    }

    /// How values of that derivation are ordered.
    pub(super) fn ordering(&self, derivation: Derivation) -> Result<Collation> {
        match derivation {
            Derivation::None => Ok(Collation::C),
            Derivation::Conflict(..) => {
                Err(error!(INDETERMINATE_COLLATION, "could not determine which collation to use for string comparison")
                    .with_hint("Use the COLLATE clause to set the collation explicitly."))
            }
            Derivation::Implicit(oid) | Derivation::Explicit(oid) => self.catalog.collator(self.path.database, oid),
        }
    }

    /// The same, for values of `ty`: a record's text fields go by the database's collation.
    pub(super) fn ordering_of(&self, ty: &Type, derivation: Derivation) -> Result<Collation> {
        let holds_records = ty.element().unwrap_or(ty).kind() == pgsub_types::Kind::Record;
        self.ordering(if holds_records { Derivation::Implicit(DEFAULT_COLLATION) } else { derivation })
    }
}
