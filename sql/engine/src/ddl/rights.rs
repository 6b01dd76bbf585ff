//! Who may change or create what.

use pgsub_catalog::{Object, Privileges, Relation, oids};
use pgsub_types::{Oid, Result, Type, bail, error};

use super::editor::{Editor, dropped};

impl Editor {
    pub(super) fn is_superuser(&self) -> bool {
        self.mirroring.is_some() || self.statement.is_superuser()
    }

    pub(super) fn acts_as(&self, role: Oid) -> bool {
        self.mirroring.is_some() || self.catalog().has_privileges_of(self.user(), role)
    }

    pub(super) fn acts_as_owner(&self, owner: Oid) -> bool {
        let of_database = || self.catalog().database(self.database()).map_or(owner, |database| database.owner);
        self.acts_as(if owner == oids::DATABASE_OWNER { of_database() } else { owner })
    }

    pub(super) fn require_owner(&self, object: &Object) -> Result<()> {
        if let Object::Role(_) = object {
            return Ok(());
        }
        if !self.acts_as_owner(object.owner()) {
            bail!(INSUFFICIENT_PRIVILEGE, "must be owner of {} {}", super::resolve::noun_of(object), object.name());
        }
        let is_stored =
            matches!(object, Object::Database(_) | Object::Subscription(_)) || object.database() != oids::SHARED;
        if !is_stored {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied: \"{}\" is a system catalog", object.name());
        }
        Ok(())
    }

    pub(super) fn require_privilege(&self, relation: &Relation, privilege: Privileges) -> Result<()> {
        if !self.is_superuser() && !self.catalog().relation_privileges(self.user(), relation).contains(privilege) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {} {}", relation.kind.noun(), relation.name);
        }
        Ok(())
    }

    pub(super) fn require_type_usage(&self, ty: &Type) -> Result<()> {
        let catalog = self.catalog();
        let (owner, acl) = match catalog.container(ty.oid()) {
            Some(Object::Type(own)) => (own.owner, &own.acl),
            Some(Object::Relation(own)) if own.kind == pgsub_catalog::RelationKind::Composite => (own.owner, &own.acl),
            _ => return Ok(()),
        };
        if !self.is_superuser()
            && catalog.held(self.user(), pgsub_catalog::AclKind::Type, owner, acl.as_deref()).0.is_empty()
        {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for type {}", ty.element().unwrap_or(ty));
        }
        Ok(())
    }

    pub(super) fn require_on_database(&self, privilege: Privileges) -> Result<()> {
        let catalog = self.catalog();
        let database = catalog.database(self.database()).ok_or_else(|| dropped(self.database()))?;
        if self.is_superuser() || catalog.database_privileges(self.user(), database).contains(privilege) {
            Ok(())
        } else if privilege == Privileges::TEMPORARY {
            Err(error!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied to create temporary tables in database \"{}\"", database.name
            ))
        } else {
            Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for database {}", database.name))
        }
    }

    pub(super) fn require_may_create_in(&self, schema: Oid) -> Result<()> {
        let catalog = self.catalog();
        let schema = catalog.schema(schema).ok_or_else(|| dropped(schema))?;
        if !self.is_superuser()
            && !catalog.schema_privileges(self.user(), self.database(), schema).contains(Privileges::CREATE)
        {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {}", schema.name);
        }
        Ok(())
    }
}

impl Editor {
    pub(super) fn require_superuser(&self, deed: &str) -> Result<()> {
        if !self.is_superuser() {
            bail!(INSUFFICIENT_PRIVILEGE, "must be superuser to {deed}");
        }
        Ok(())
    }
}
