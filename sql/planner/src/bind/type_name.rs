//! Type names and their modifiers.

use pgsub_types::datetime::typmod::IntervalFields;
use pgsub_types::{Kind, NO_TYPMOD, Result, Type, Typmod, bail, error, typmod};

use super::{Binder, Referent};
use crate::parse::ast::{QualifiedName, TypeName};

impl Binder<'_> {
    pub fn type_name(&mut self, type_name: &TypeName) -> Result<(Type, Typmod)> {
        let TypeName { name, modifiers, array } = type_name;
        let missing = || error!(UNDEFINED_OBJECT, "type \"{name}{}\" does not exist", if *array { "[]" } else { "" });
        let resolved = self.find_type(name).and_then(|ty| {
            let element = ty.ok_or_else(missing)?;
            if self.is_shell(&element) {
                bail!(UNDEFINED_OBJECT, "type \"{name}\" is only a shell");
            }
            self.record(name.position, Referent::Type(element.oid()));
            let typmod = type_modifier(&element, modifiers)?;
            Ok((if *array { element.array().ok_or_else(missing)? } else { element }, typmod))
        });
        resolved.map_err(|error| error.at(name.position))
    }

    fn is_shell(&self, ty: &Type) -> bool {
        let is_shell = |own: &pgsub_catalog::UserType| matches!(own.definition, pgsub_catalog::TypeDefinition::Shell);
        ty.kind() == Kind::Opaque && self.catalog.user_type(ty.oid()).is_some_and(|own| is_shell(own))
    }

    /// The type, if it is one that only functions may name as yet.
    pub fn shell_type(&self, name: &TypeName) -> Option<Type> {
        self.find_type(&name.name).ok()?.filter(|ty| !name.array && self.is_shell(ty))
    }

    pub(super) fn find_type(&self, name: &QualifiedName) -> Result<Option<Type>> {
        let schema = self.schema_of(name)?;
        if let Some(builtin) = Type::builtin_named(&name.name).filter(|_| schema == Some("pg_catalog")) {
            return Ok(Some(builtin));
        }
        self.along_path(|path| {
            schema.map(|schema| path.schema(self.catalog, schema)).transpose()?;
            path.find_type(self.catalog, schema, &name.name)
        })
    }

    /// The schema that a name gives, once its database is checked.
    pub(super) fn schema_of<'n>(&self, name: &'n QualifiedName) -> Result<Option<&'n str>> {
        if let Some(database) = &name.database {
            self.check_database(database, &name.to_string())?;
        }
        Ok(name.schema.as_deref())
    }

    pub(super) fn check_database(&self, database: &str, whole_name: &str) -> Result<()> {
        if self.catalog.database(self.path.database).is_none_or(|current| current.name != database) {
            bail!(FEATURE_NOT_SUPPORTED, "cross-database references are not implemented: {whole_name}");
        }
        Ok(())
    }
}

fn type_modifier(ty: &Type, modifiers: &[String]) -> Result<Typmod> {
    if modifiers.is_empty() {
        return Ok(NO_TYPMOD);
    }
    if ty.is_domain() {
        bail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{ty}\"");
    }
    let number = |text: &String| {
        text.parse()
            .map_err(|_| error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type integer: \"{text}\""))
    };
    let numbers: Vec<i32> = modifiers.iter().map(number).collect::<Result<_>>()?;
    match ty.kind() {
        Kind::Interval => IntervalFields(numbers[0]).typmod(numbers.get(1).copied()),
        _ => typmod::encode(ty, &numbers),
    }
}
