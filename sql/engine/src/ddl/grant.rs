//! GRANT and REVOKE of privileges, and the privileges that new objects start with.

use std::sync::Arc;

use pgsub_catalog::{
    AclKind, Catalog, DefaultGrants, Grant, Object, PUBLIC, Privileges, RelationKind, RoutineKind, oids,
};
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{GrantTarget, ObjectKind, ObjectName, PrivilegeChange, RoleName};
use pgsub_storage::LockMode;
use pgsub_types::{Error, Oid, Result, SqlState, bail, error};

use super::Editor;
use super::resolve::{column_of_mut, noun_of};

/// The object's list of privileges, which is `None` while it has the defaults of its kind.
pub(super) fn acl_of(object: &mut Object) -> Option<(AclKind, &mut Option<Vec<Grant>>)> {
    Some(match object {
        Object::Database(it) => (AclKind::Database, &mut Arc::make_mut(it).acl),
        Object::Schema(it) => (AclKind::Schema, &mut Arc::make_mut(it).acl),
        Object::Type(it) => (AclKind::Type, &mut Arc::make_mut(it).acl),
        Object::Routine(it) => (AclKind::Routine, &mut Arc::make_mut(it).acl),
        Object::Relation(it) => (it.acl_kind(), &mut Arc::make_mut(it).acl),
        _ => return None,
    })
}

/// Adds to the entry with the same grantee and grantor, if there is one.
pub(super) fn add_grant(acl: &mut Vec<Grant>, grant: Grant) {
    match acl.iter_mut().find(|own| (own.grantee, own.grantor) == (grant.grantee, grant.grantor)) {
        Some(own) => {
            (own.privileges, own.grantable) =
                (own.privileges.with(grant.privileges), own.grantable.with(grant.grantable))
        }
        None if grant.privileges.is_empty() => {}
        None => acl.push(grant),
    }
}

/// One list of privileges while it is being changed.
pub(super) struct AclEdit<'a> {
    pub catalog: &'a Catalog,
    pub kind: AclKind,
    pub owner: Oid,
    pub acl: &'a mut Vec<Grant>,
}

impl AclEdit<'_> {
    fn apply(
        &mut self,
        change: &PrivilegeChange,
        grantees: &[Oid],
        grantor: Oid,
        privileges: Privileges,
    ) -> Result<()> {
        for &grantee in grantees {
            let optional = if change.grant_option { privileges } else { Privileges::NONE };
            if change.revoke {
                self.revoke(
                    Grant { grantee, grantor, privileges: privileges.without(optional), grantable: privileges },
                    change.cascade,
                )?;
                continue;
            }
            if change.grant_option && grantor != self.owner {
                self.check_not_circular(grantee, grantor, privileges)?;
            }
            add_grant(self.acl, Grant { grantee, grantor, privileges, grantable: optional });
        }
        Ok(())
    }

    fn grantable_by(&self, role: Oid) -> Privileges {
        self.catalog.held(role, self.kind, self.owner, Some(self.acl)).1
    }

    fn check_not_circular(&self, grantee: Oid, grantor: Oid, privileges: Privileges) -> Result<()> {
        let mut without = AclEdit { acl: &mut self.acl.clone(), ..*self };
        for grant in self.acl.iter().filter(|grant| grant.grantee == grantee) {
            without.revoke(*grant, true)?;
        }
        if !without.grantable_by(grantor).contains(privileges) {
            bail!(INVALID_GRANT_OPERATION, "grant options cannot be granted back to your own grantor");
        }
        Ok(())
    }

    /// Takes away what `grant` holds, and with `cascade` what its grantee could pass on only through it.
    pub fn revoke(&mut self, grant: Grant, cascade: bool) -> Result<()> {
        let Some(own) = self.acl.iter_mut().find(|own| (own.grantee, own.grantor) == (grant.grantee, grant.grantor))
        else {
            return Ok(());
        };
        let lost = own.grantable.within(grant.grantable);
        (own.privileges, own.grantable) = (own.privileges.without(grant.privileges), own.grantable.without(lost));
        self.acl.retain(|own| !own.privileges.is_empty());
        let lost = lost.without(self.grantable_by(grant.grantee));
        while let Some(&passed) =
            self.acl.iter().find(|it| it.grantor == grant.grantee && !it.privileges.within(lost).is_empty())
        {
            if !cascade {
                return Err(error!(DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist")
                    .with_hint("Use CASCADE to revoke them too."));
            }
            self.revoke(Grant { privileges: lost, grantable: lost, ..passed }, true)?;
        }
        Ok(())
    }
}

/// `None` for ALL.
fn privilege_named(keyword: &str, allowed: Privileges, noun: &str) -> Result<Option<Privileges>> {
    match Privileges::named(keyword) {
        None if keyword == "all" => Ok(None),
        None => bail!(SYNTAX_ERROR, "unrecognized privilege type \"{keyword}\""),
        Some(privilege) if allowed.contains(privilege) => Ok(Some(privilege)),
        Some(_) => bail!(INVALID_GRANT_OPERATION, "invalid privilege type {} for {noun}", keyword.to_uppercase()),
    }
}

/// What the statement says of whole objects.
fn whole_privileges(change: &PrivilegeChange, kind: AclKind, noun: &str) -> Result<Privileges> {
    let mut wanted = Privileges::NONE;
    for (keyword, _) in change.privileges.iter().filter(|(_, columns)| columns.is_empty()) {
        wanted = wanted.with(privilege_named(keyword, kind.all(), noun)?.unwrap_or(kind.all()));
    }
    Ok(wanted)
}

impl Editor {
    /// What ALTER DEFAULT PRIVILEGES has set for the user's new objects.
    pub(super) fn initial_acl(&self, kind: AclKind, schema: Oid) -> Option<Vec<Grant>> {
        let catalog = self.catalog();
        let defaults = &catalog.database(self.database())?.default_grants;
        let find = |schema| defaults.iter().find(|it| (it.role, it.kind, it.schema) == (self.user(), kind, schema));
        let usual = kind.default_acl(self.user());
        let mut acl = find(None).map_or(usual.clone(), |defaults| defaults.acl.clone());
        find(Some(schema)).iter().flat_map(|defaults| &defaults.acl).for_each(|&grant| add_grant(&mut acl, grant));
        (acl != usual).then(|| {
            acl.sort_by_key(|grant| grant.grantee);
            acl
        })
    }

    fn grantees(&self, change: &PrivilegeChange) -> Result<Vec<Oid>> {
        let grantees: Vec<Oid> = change.grantees.iter().map(|name| self.grantee(name)).collect::<Result<_>>()?;
        if change.grant_option && !change.revoke && grantees.contains(&PUBLIC) {
            bail!(INVALID_GRANT_OPERATION, "grant options can only be granted to roles");
        }
        if change
            .granted_by
            .as_ref()
            .map(|role| self.role_named(role))
            .transpose()?
            .is_some_and(|role| role != self.user())
        {
            bail!(FEATURE_NOT_SUPPORTED, "grantor must be current user");
        }
        Ok(grantees)
    }

    fn schema_named(&self, name: &str) -> Result<Oid> {
        Ok(self.find(&ObjectName::new(ObjectKind::Schema, QualifiedName::bare(name, 0)))?.oid())
    }

    pub(super) fn grant(&self, change: &PrivilegeChange, target: &GrantTarget) -> Result<()> {
        let mut objects = Vec::new();
        match target {
            GrantTarget::Objects(names) => {
                for name in names {
                    objects.push(match name.kind {
                        ObjectKind::Table => self.use_relation(&name.name, LockMode::AccessShare)?.oid,
                        _ => self.find(name)?.oid(),
                    });
                }
            }
            GrantTarget::AllInSchemas(kind, schemas) => {
                let catalog = self.catalog();
                let is_wanted = |object: &&Object| match (kind, object) {
                    (ObjectKind::Table, Object::Relation(it)) => {
                        !matches!(it.kind, RelationKind::Sequence | RelationKind::Composite)
                    }
                    (ObjectKind::Sequence, Object::Relation(it)) => it.kind == RelationKind::Sequence,
                    (ObjectKind::Routine, Object::Routine(_)) => true,
                    (ObjectKind::Function, Object::Routine(it)) => it.kind != RoutineKind::Procedure,
                    (ObjectKind::Procedure, Object::Routine(it)) => it.kind == RoutineKind::Procedure,
                    _ => false,
                };
                for schema in schemas {
                    let schema = self.path().schema(&catalog, schema)?;
                    let contents =
                        catalog.objects().filter(|it| it.schema() == schema && it.database() == self.database());
                    objects.extend(contents.filter(is_wanted).map(Object::oid));
                }
            }
        }
        let grantees = self.grantees(change)?;
        objects
            .into_iter()
            .try_for_each(|oid| self.change_object(oid, |object| self.grant_on(object, change, &grantees)))
    }

    fn grant_on(&self, object: &mut Object, change: &PrivilegeChange, grantees: &[Oid]) -> Result<()> {
        let (catalog, owner, noun, name) = (&self.catalog(), object.owner(), noun_of(object), object.name().to_owned());
        if object.database() == oids::SHARED && !matches!(object, Object::Database(_)) {
            return Err(Error::unsupported("changing the privileges of a built-in object"));
        }
        let is_composite = matches!(object, Object::Relation(it) if it.kind == RelationKind::Composite);
        let Some((kind, acl)) = acl_of(object) else { bail!(WRONG_OBJECT_TYPE, "a {noun} has no privileges") };
        let kind = if is_composite { AclKind::Type } else { kind };
        let wanted = whole_privileges(change, kind, if kind == AclKind::Table { "table" } else { noun })?;
        let mut whole = acl.clone().unwrap_or_else(|| kind.default_acl(owner));
        let before = whole.clone();
        if !wanted.is_empty() {
            let (grantor, allowed) =
                self.grantor(change, (kind, owner, &before), wanted, noun, &name, &format!("\"{name}\""))?;
            AclEdit { catalog, kind, owner, acl: &mut whole }.apply(change, grantees, grantor, allowed)?;
            *acl = Some(whole);
        }
        let of_columns = change.privileges.iter().filter(|(_, columns)| !columns.is_empty());
        let Object::Relation(table) = object else {
            return of_columns
                .into_iter()
                .try_for_each(|_| bail!(INVALID_GRANT_OPERATION, "column privileges are only valid for relations"));
        };
        let table = Arc::make_mut(table);
        for (keyword, columns) in of_columns {
            let wanted =
                privilege_named(keyword, Privileges::ALL_ON_COLUMN, "column")?.unwrap_or(Privileges::ALL_ON_COLUMN);
            for column in columns {
                let (this, acl) =
                    (format!("column \"{column}\" of relation \"{name}\""), &mut column_of_mut(table, column)?.acl);
                let both = [&before[..], acl].concat();
                let (grantor, allowed) = self.grantor(change, (kind, owner, &both), wanted, noun, &name, &this)?;
                // The grant option may be held on the whole table, where the column's own list does not show it.
                let owner = if change.revoke { owner } else { grantor };
                AclEdit { catalog, kind, owner, acl }.apply(change, grantees, grantor, allowed)?;
            }
        }
        // Revoking a privilege on a table revokes it on each column too.
        for column in table.columns.iter_mut().filter(|column| change.revoke && !column.acl.is_empty()) {
            let (grantor, allowed) = self.best_grantor(owner, &[&before[..], &column.acl].concat(), wanted);
            AclEdit { catalog, kind, owner, acl: &mut column.acl }.apply(change, grantees, grantor, allowed)?;
        }
        Ok(())
    }

    /// The role, among those whose privileges the user has, that can grant most of `wanted`; and that much of it.
    fn best_grantor(&self, owner: Oid, acl: &[Grant], wanted: Privileges) -> (Oid, Privileges) {
        if self.acts_as_owner(owner) {
            return (owner, wanted);
        }
        let options =
            |role| acl.iter().filter(|it| it.grantee == role).fold(Privileges::NONE, |all, it| all.with(it.grantable));
        let roles = self.catalog().roles_reached(self.user(), |link| link.inherit).into_iter().rev();
        let best = roles.map(|role| (role, options(role).within(wanted))).max_by_key(|(_, options)| options.count());
        best.unwrap_or((self.user(), Privileges::NONE))
    }

    /// `best_grantor`, with a warning about `this` if it cannot grant all, and an error if the user has no privilege.
    fn grantor(
        &self,
        change: &PrivilegeChange,
        (kind, owner, acl): (AclKind, Oid, &[Grant]),
        wanted: Privileges,
        noun: &str,
        name: &str,
        this: &str,
    ) -> Result<(Oid, Privileges)> {
        let (grantor, allowed) = self.best_grantor(owner, acl, wanted);
        if allowed.is_empty() && self.catalog().held(self.user(), kind, owner, Some(acl)).0.is_empty() {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied for {} {name}",
                if kind == AclKind::Table { "table" } else { noun }
            );
        }
        let says_all = change.privileges.iter().any(|(keyword, _)| keyword == "all");
        if allowed.is_empty() || (allowed != wanted && !says_all) {
            let (state, verb) = match change.revoke {
                true => (SqlState::WARNING_PRIVILEGE_NOT_REVOKED, "could be revoked"),
                false => (SqlState::WARNING_PRIVILEGE_NOT_GRANTED, "were granted"),
            };
            let amount = if allowed.is_empty() { "no" } else { "not all" };
            self.statement.warning(Error::new(state, format!("{amount} privileges {verb} for {this}")));
        }
        Ok((grantor, allowed))
    }

    pub(super) fn alter_default_privileges(
        &self,
        roles: &[RoleName],
        schemas: &[String],
        kind: AclKind,
        change: &PrivilegeChange,
    ) -> Result<()> {
        if change.privileges.iter().any(|(_, columns)| !columns.is_empty()) {
            bail!(INVALID_GRANT_OPERATION, "default privileges cannot be set for columns");
        } else if kind == AclKind::Schema && !schemas.is_empty() {
            bail!(INVALID_GRANT_OPERATION, "cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS");
        }
        let noun = match kind {
            AclKind::Sequence => "sequence",
            AclKind::Routine => "function",
            AclKind::Type => "type",
            AclKind::Schema => "schema",
            AclKind::Table | AclKind::Database => "relation",
        };
        let (catalog, grantees, wanted) =
            (&self.catalog(), self.grantees(change)?, whole_privileges(change, kind, noun)?);
        let roles = if roles.is_empty() { vec![self.user()] } else { self.roles_named(roles)? };
        if !roles.iter().all(|&role| self.acts_as(role)) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to change default privileges");
        }
        let schemas = schemas.iter().map(|name| self.schema_named(name).map(Some));
        let schemas = Some(schemas.collect::<Result<Vec<_>>>()?).filter(|it| !it.is_empty()).unwrap_or(vec![None]);
        self.change_database(self.database(), |database| {
            for (&role, &schema) in roles.iter().flat_map(|role| schemas.iter().map(move |schema| (role, schema))) {
                let usual = if schema.is_some() { Vec::new() } else { kind.default_acl(role) };
                let old = database
                    .default_grants
                    .extract_if(.., |it| (it.role, it.schema, it.kind) == (role, schema, kind))
                    .last();
                let mut new = old.unwrap_or_else(|| DefaultGrants {
                    oid: self.new_oid(),
                    role,
                    schema,
                    kind,
                    acl: usual.clone(),
                });
                AclEdit { catalog, kind, owner: role, acl: &mut new.acl }.apply(change, &grantees, role, wanted)?;
                new.acl.sort_by_key(|grant| grant.grantee);
                database.default_grants.extend((new.acl != usual).then_some(new));
            }
            Ok(())
        })
    }
}
