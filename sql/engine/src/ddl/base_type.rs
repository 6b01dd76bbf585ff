//! Base types and functions in language `internal`: built-in ones under other names.

use pgsub_catalog::{Routine, TypeDefinition, UserType};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, Type, bail, error, oid};

use super::Editor;

/// The type that a built-in function with this ending reads or writes. No setting changes the text of these.
fn converted_by(routine: &Routine, ending: &str) -> Option<Type> {
    let name = routine.body.text.strip_suffix(ending).filter(|_| routine.language == "internal")?;
    [Type::BOOL, Type::INT2, Type::INT4, Type::INT8, Type::OID, Type::TEXT].into_iter().find(|ty| ty.name() == name)
}

impl Editor {
    pub(super) fn check_internal(&self, routine: &Routine) -> Result<()> {
        self.require_superuser("create a function in language internal")?;
        let catalog = self.catalog();
        let types =
            routine.input_types().into_iter().map(|ty| ("argument", ty)).chain([("return", routine.return_type)]);
        for (role, ty) in types.filter_map(|(role, ty)| Some((role, catalog.user_type(ty)?))) {
            if matches!(ty.definition, TypeDefinition::Shell) {
                self.report(error!(WRONG_OBJECT_TYPE, "{role} type {} is only a shell", ty.name));
            }
        }
        let converts = converted_by(routine, "in").or_else(|| converted_by(routine, "out")).is_some();
        if !converts && !self.bind(|binder| Ok(binder.internal_function(routine).is_some()))? {
            return Err(Error::unsupported(format_args!(
                "the internal function \"{}\" with these types",
                routine.body.text
            )));
        }
        Ok(())
    }

    pub(super) fn define_base_type(
        &self,
        schema: Oid,
        name: &str,
        input: &QualifiedName,
        output: &QualifiedName,
    ) -> Result<()> {
        self.require_superuser("create a base type")?;
        let catalog = self.catalog();
        let Some(ty) = catalog.type_named(self.database(), schema, name) else {
            bail!(DUPLICATE_OBJECT, "type \"{name}\" does not exist")
        };
        let Some(shell) = catalog.user_type(ty.oid()).filter(|own| matches!(own.definition, TypeDefinition::Shell))
        else {
            bail!(DUPLICATE_OBJECT, "type \"{name}\" already exists")
        };
        self.lock(shell.oid, LockMode::AccessExclusive)?;
        let (input, read) = self.support_function(input, &[oid::CSTRING])?;
        let (output, written) = self.support_function(output, &[shell.oid])?;
        if (read, written) != (shell.oid, oid::CSTRING) {
            bail!(
                INVALID_OBJECT_DEFINITION,
                "the input function must return type {name}, and the output function type cstring"
            );
        }
        let converted = |function, ending| converted_by(catalog.routine(function)?, ending);
        let Some(like) = converted(input, "in").filter(|like| Some(like) == converted(output, "out").as_ref()) else {
            return Err(Error::unsupported("a base type with these input and output functions"));
        };
        let definition = TypeDefinition::Base { like: like.oid(), input, output };
        self.put(UserType { definition, ..UserType::clone(shell) })
    }
}
