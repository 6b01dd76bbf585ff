//! CREATE and DROP EXTENSION.

use pgsub_catalog::{InstalledExtension, Privileges, TypeDefinition, oids};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_types::{Result, Type, bail, error};

use super::drop::Dependents;
use super::{Editor, Item};

impl Editor {
    /// The extensions that can be had are built in, so this only records one and gives its type a name in the schema.
    pub(super) fn create_extension(&self, name: &str, schema: Option<&str>, if_not_exists: bool) -> Result<()> {
        let catalog = self.catalog();
        let is_installed =
            catalog.database(self.database()).is_some_and(|it| it.extensions.iter().any(|it| it.name == name));
        if is_installed || name == "plpgsql" {
            return self.skip_or_fail(if_not_exists, error!(DUPLICATE_OBJECT, "extension \"{name}\" already exists"));
        }
        let mut functions = self.statement.engine().registry().all_functions().iter();
        // These two only let more types into indexes and exclusion constraints, which take any type here.
        let is_empty = matches!(name, "btree_gist" | "btree_gin");
        if !is_empty
            && Type::of_extension(name).is_none()
            && !functions.any(|function| function.extension == Some(name))
        {
            bail!(FEATURE_NOT_SUPPORTED, "extension \"{name}\" is not available");
        }
        self.require_on_database(Privileges::CREATE)?;
        let schema = match schema {
            Some("pg_catalog") => oids::PG_CATALOG,
            _ => {
                self.creation_schema(&QualifiedName { schema: schema.map(Into::into), ..QualifiedName::bare(name, 0) })?
            }
        };
        if Type::of_extension(name).is_some() && catalog.type_named(self.database(), schema, name).is_none() {
            self.create_type(schema, name, TypeDefinition::Opaque)?;
        }
        let extension = InstalledExtension { oid: self.new_oid(), name: name.into(), schema, comment: None };
        self.change_database(self.database(), |database| {
            database.extensions.push(extension);
            Ok(())
        })
    }

    /// Changes the record of an extension, or removes it if `change` says not to keep it.
    pub(super) fn change_extension(
        &self,
        name: &str,
        change: impl FnOnce(&mut InstalledExtension) -> Result<bool>,
    ) -> Result<()> {
        self.require_on_database(Privileges::CREATE)?;
        self.change_database(self.database(), |database| {
            let Some(position) = database.extensions.iter().position(|extension| extension.name == name) else {
                bail!(UNDEFINED_OBJECT, "extension \"{name}\" does not exist");
            };
            if !change(&mut database.extensions[position])? {
                database.extensions.remove(position);
            }
            Ok(())
        })
    }

    pub(super) fn drop_extension(&self, name: &str, cascade: bool) -> Result<()> {
        self.change_extension(name, |extension| {
            let ty = self.catalog().type_named(self.database(), extension.schema, name);
            if let Some(ty) = ty.and_then(|ty| self.catalog().object(ty.oid()).cloned()) {
                self.require_owner(&ty)?;
                self.drop_items(&[Item::Object(ty.oid())], Dependents::cascade_if(cascade))?;
            }
            Ok(false)
        })
    }
}
