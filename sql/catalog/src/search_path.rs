//! Resolving names as a session writes them.

use std::sync::Arc;

use pgsub_types::{Oid, Result, Type, bail, error};

use crate::{Accessory, Catalog, Collation, Privileges, Relation, Routine, oids};

/// The `search_path` setting, resolved against one catalog version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SearchPath {
    pub database: Oid,
    /// The role whose USAGE privilege is checked; `None` checks nothing.
    pub role: Option<Oid>,
    /// The schemas that the setting names and that exist.
    pub schemas: Vec<Oid>,
    /// The session's temporary schema, once it has one.
    pub temporary: Option<Oid>,
}

impl SearchPath {
    /// Only `pg_catalog`: the path that the catalog's own [`crate::Sql`] is bound with.
    pub fn empty(database: Oid) -> Self {
        Self { database, ..Self::default() }
    }

    /// `names` are the setting's elements, unquoted.
    pub fn new(catalog: &Catalog, database: Oid, role: Oid, names: &[String], temporary: Option<Oid>) -> Self {
        let mut path = Self { database, role: Some(role), schemas: Vec::new(), temporary };
        for name in names {
            let name = match (name.as_str(), catalog.role(role)) {
                ("$user", Some(role)) => &role.name,
                _ => name,
            };
            if let Ok(schema) = path.schema(catalog, name)
                && !path.schemas.contains(&schema)
            {
                path.schemas.push(schema);
            }
        }
        path
    }

    /// The schemas in the order searched, the implicit ones included.
    pub fn searched(&self) -> impl Iterator<Item = Oid> {
        let implicit = self.temporary.into_iter().chain([oids::PG_CATALOG]);
        implicit.filter(|schema| !self.schemas.contains(schema)).chain(self.schemas.iter().copied())
    }

    /// The schema that a qualified name names.
    pub fn schema(&self, catalog: &Catalog, name: &str) -> Result<Oid> {
        if let ("pg_temp", Some(temporary)) = (name, self.temporary) {
            return Ok(temporary);
        }
        let Some(schema) = catalog.schema_named(self.database, name) else {
            bail!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist");
        };
        match self.role {
            // Another session's temporary objects are for superusers only.
            Some(role) if schema.temporary && self.temporary != Some(schema.oid) && !catalog.is_superuser(role) => {
                Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {name}"))
            }
            Some(role) if !catalog.schema_privileges(role, self.database, schema).contains(Privileges::USAGE) => {
                Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {name}"))
            }
            _ => Ok(schema.oid),
        }
    }

    /// Tries `find` in the named schema, or along the path. A schema that does not exist holds nothing.
    fn find<T>(
        &self,
        catalog: &Catalog,
        schema: Option<&str>,
        find: impl FnMut(Oid) -> Option<T>,
    ) -> Result<Option<T>> {
        match schema.map(|name| self.schema(catalog, name)) {
            None => Ok(self.searched().find_map(find)),
            Some(Err(error)) if error.state == pgsub_types::SqlState::INVALID_SCHEMA_NAME => Ok(None),
            Some(schema) => Ok(Some(schema?).and_then(find)),
        }
    }

    /// The OID of a relation or an index. The only error is a want of USAGE on the schema.
    pub fn find_class(&self, catalog: &Catalog, schema: Option<&str>, name: &str) -> Result<Option<Oid>> {
        self.find(catalog, schema, |schema| catalog.class_named(self.database, schema, name))
    }

    /// The relation, or PostgreSQL's error.
    pub fn relation<'c>(&self, catalog: &'c Catalog, schema: Option<&str>, name: &str) -> Result<&'c Arc<Relation>> {
        let Some(oid) = self.find_class(catalog, schema, name)? else {
            let qualifier = schema.map_or(String::new(), |schema| format!("{schema}."));
            bail!(UNDEFINED_TABLE, "relation \"{qualifier}{name}\" does not exist");
        };
        catalog.relation(oid).ok_or_else(|| {
            error!(WRONG_OBJECT_TYPE, "cannot open relation \"{name}\"")
                .with_detail("This operation is not supported for indexes.")
        })
    }

    /// By `typname`: `int4`, not `integer`.
    pub fn find_type(&self, catalog: &Catalog, schema: Option<&str>, name: &str) -> Result<Option<Type>> {
        self.find(catalog, schema, |schema| catalog.type_named(self.database, schema, name))
    }

    pub fn collation<'c>(&self, catalog: &'c Catalog, schema: Option<&str>, name: &str) -> Result<&'c Arc<Collation>> {
        self.find(catalog, schema, |schema| catalog.collation_named(self.database, schema, name))?
            .ok_or_else(|| error!(UNDEFINED_OBJECT, "collation \"{name}\" for encoding \"UTF8\" does not exist"))
    }

    /// The user's operators or operator classes of that name, those earliest on the path first.
    pub fn accessories<'c>(
        &self,
        catalog: &'c Catalog,
        schema: Option<&str>,
        name: &str,
    ) -> Result<Vec<&'c Arc<Accessory>>> {
        let named = |schema| catalog.accessories_named(self.database, schema, name);
        Ok(match schema {
            Some(schema) => named(self.schema(catalog, schema)?).collect(),
            None => self.searched().filter(|&schema| Some(schema) != self.temporary).flat_map(named).collect(),
        })
    }

    /// The user's routines of that name, less those that an earlier schema hides with the same argument types.
    pub fn routines<'c>(
        &self,
        catalog: &'c Catalog,
        schema: Option<&str>,
        name: &str,
    ) -> Result<Vec<&'c Arc<Routine>>> {
        if let Some(schema) = schema {
            return Ok(catalog.routines_named(self.database, self.schema(catalog, schema)?, name));
        }
        let mut found: Vec<&Arc<Routine>> = Vec::new();
        for schema in self.searched().filter(|&schema| Some(schema) != self.temporary) {
            for routine in catalog.routines_named(self.database, schema, name) {
                if found.iter().all(|earlier| earlier.input_types() != routine.input_types()) {
                    found.push(routine);
                }
            }
        }
        Ok(found)
    }
}
