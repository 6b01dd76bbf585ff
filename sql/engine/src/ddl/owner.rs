//! Changing owners, and finding all that is tied to a role: OWNER TO, REASSIGN OWNED and DROP OWNED.

use std::sync::Arc;

use pgsub_catalog::{Grant, Object, Privileges, oids};
use pgsub_planner::parse::ddl::{ObjectName, RoleName};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error};

use super::drop::Dependents;
use super::grant::{AclEdit, acl_of, add_grant};
use super::{Editor, Item};

const LISTED_MAX: usize = 100;

/// Visits the object's own list of privileges, if it has one, and those of its columns.
fn for_each_acl(object: &mut Object, visit: &mut dyn FnMut(&mut Vec<Grant>) -> Result<()>) -> Result<()> {
    acl_of(object).and_then(|(_, acl)| acl.as_mut()).into_iter().try_for_each(&mut *visit)?;
    if let Object::Relation(table) = object {
        Arc::make_mut(table).columns.iter_mut().try_for_each(|column| visit(&mut column.acl))?;
    }
    Ok(())
}

fn names_role(acl: &[Grant], role: Oid) -> bool {
    acl.iter().any(|grant| grant.grantee == role || grant.grantor == role)
}

fn has_privileges_for(object: &Object, role: Oid) -> bool {
    let own = match object {
        Object::Database(it) => &it.acl,
        Object::Schema(it) => &it.acl,
        Object::Type(it) => &it.acl,
        Object::Routine(it) => &it.acl,
        Object::Relation(it) if it.columns.iter().any(|column| names_role(&column.acl, role)) => return true,
        Object::Relation(it) => &it.acl,
        _ => &None,
    };
    own.as_ref().is_some_and(|acl| names_role(acl, role))
}

impl Editor {
    pub(super) fn set_named_owner(&self, object: &ObjectName, owner: &RoleName) -> Result<()> {
        self.set_owner(self.open(object, LockMode::AccessExclusive)?.oid(), self.role_named(owner)?)
    }

    pub(super) fn set_owner(&self, oid: Oid, owner: Oid) -> Result<()> {
        let (catalog, object) = (self.catalog(), self.object(oid)?);
        if object.owner() == owner {
            return Ok(());
        }
        if let Some((table, _)) = catalog.relation(oid).and_then(|it| it.sequence.as_ref()?.owned_by) {
            let detail =
                format!("Sequence \"{}\" is linked to table \"{}\".", object.name(), self.relation(table)?.name);
            return Err(error!(FEATURE_NOT_SUPPORTED, "cannot change owner of sequence \"{}\"", object.name())
                .with_detail(detail));
        }
        self.require_can_become(owner)?;
        match (&object, catalog.schema(object.schema()).filter(|_| !self.is_superuser())) {
            (Object::Database(_), _) => self.require_may_create_database("change owner of")?,
            (Object::Publication(publication), _) => self.check_publication_owner(publication, owner)?,
            (Object::Schema(_), _) => self.require_on_database(Privileges::CREATE)?,
            (_, Some(schema))
                if !schema.temporary
                    && !catalog.schema_privileges(owner, self.database(), schema).contains(Privileges::CREATE) =>
            {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {}", schema.name)
            }
            _ => {}
        }
        self.owned_sequences(oid).into_iter().chain([oid]).try_for_each(|oid| self.transfer(oid, owner))
    }

    /// What the old owner held and granted passes to the new one.
    fn transfer(&self, oid: Oid, new: Oid) -> Result<()> {
        self.change_object(oid, |object| {
            let old = object.owner();
            object.set_owner(new);
            let replaced = |role| if role == old { new } else { role };
            for_each_acl(object, &mut |acl| {
                for grant in std::mem::take(acl) {
                    add_grant(
                        acl,
                        Grant { grantee: replaced(grant.grantee), grantor: replaced(grant.grantor), ..grant },
                    );
                }
                Ok(())
            })
        })
    }

    /// The objects of this database, and the databases themselves.
    fn objects_in_reach(&self, keep: impl Fn(&Object) -> bool) -> Vec<Oid> {
        let is_in_reach =
            |object: &&Object| object.database() == self.database() || matches!(object, Object::Database(_));
        self.catalog().objects().filter(is_in_reach).filter(|object| keep(object)).map(Object::oid).collect()
    }

    /// `verb` is what would be done to what they own.
    fn controlled_roles(&self, names: &[RoleName], verb: &str) -> Result<Vec<Oid>> {
        let roles = self.roles_named(names)?;
        for &role in &roles {
            if !self.acts_as(role) {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied to {verb} objects");
            } else if role < oids::FIRST_USER {
                let name = &self.role(role)?.name;
                bail!(
                    DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot {verb} objects owned by role {name} because they are required by the database system"
                );
            }
        }
        Ok(roles)
    }

    pub(super) fn reassign_owned(&self, roles: &[RoleName], to: &RoleName) -> Result<()> {
        let (roles, to) = (self.controlled_roles(roles, "reassign")?, self.role_named(to)?);
        if !self.acts_as(to) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to reassign objects");
        }
        self.objects_in_reach(|object| roles.contains(&object.owner()))
            .into_iter()
            .try_for_each(|oid| self.transfer(oid, to))
    }

    pub(super) fn drop_owned(&self, roles: &[RoleName], cascade: bool) -> Result<()> {
        let roles = self.controlled_roles(roles, "drop")?;
        let is_droppable = |object: &Object| !matches!(object, Object::Database(_) | Object::Subscription(_));
        let owned = self.objects_in_reach(|object| roles.contains(&object.owner()) && is_droppable(object));
        self.drop_items(&owned.into_iter().map(Item::Object).collect::<Vec<_>>(), Dependents::cascade_if(cascade))?;
        roles.into_iter().try_for_each(|role| self.revoke_everything(role))
    }

    fn revoke_everything(&self, role: Oid) -> Result<()> {
        let catalog = &self.catalog();
        let is_in_policy =
            |it: &Object| matches!(it, Object::Relation(it) if it.policies.iter().any(|it| it.roles.contains(&role)));
        for oid in self.objects_in_reach(|it| (it.owner() != role && has_privileges_for(it, role)) || is_in_policy(it))
        {
            self.change_object(oid, |object| {
                if let Object::Relation(table) = object {
                    let policies = &mut Arc::make_mut(table).policies;
                    policies.iter_mut().for_each(|policy| policy.roles.retain(|&other| other != role));
                    policies.retain(|policy| !policy.roles.is_empty());
                }
                let owner = object.owner();
                let Some((kind, _)) = acl_of(object) else { return Ok(()) };
                for_each_acl(object, &mut |acl| {
                    while let Some(&grant) = acl.iter().find(|grant| grant.grantee == role || grant.grantor == role) {
                        AclEdit { catalog, kind, owner, acl }.revoke(grant, true)?;
                    }
                    Ok(())
                })
            })?;
        }
        for member in catalog.roles() {
            for link in member.member_of.iter().filter(|link| link.grantor == role) {
                self.remove_member(link.role, member.oid, role, &[], true)?;
            }
        }
        self.change_database(self.database(), |database| {
            database.default_grants.iter_mut().for_each(|defaults| defaults.acl.retain(|grant| grant.grantee != role));
            database.default_grants.retain(|it| {
                it.role != role && it.acl != it.schema.map_or(it.kind.default_acl(it.role), |_| Vec::new())
            });
            Ok(())
        })
    }

    /// A line for each thing that keeps the role from being dropped.
    pub(super) fn ties_of(&self, role: Oid) -> Vec<String> {
        let (catalog, mut ties) = (self.catalog(), Vec::new());
        for object in catalog.objects() {
            let whole = || match catalog.database(object.database()).filter(|database| database.oid != self.database())
            {
                Some(database) => format!("an object in database {}", database.name),
                None => self.describe(Item::Object(object.oid())),
            };
            if object.owner() == role {
                ties.push(format!("owner of {}", whole()));
            } else if has_privileges_for(object, role) {
                ties.push(format!("privileges for {}", whole()));
            }
            match object {
                Object::Relation(table) => {
                    let policies = table.policies.iter().filter(|policy| policy.roles.contains(&role));
                    ties.extend(
                        policies.map(|policy| format!("target of {}", self.describe(Item::Policy(policy.oid)))),
                    );
                }
                Object::Database(it)
                    if it.default_grants.iter().any(|it| it.role == role || names_role(&it.acl, role)) =>
                {
                    ties.push(format!("default privileges in database {}", it.name));
                }
                Object::Role(member)
                    if member.oid != role && member.member_of.iter().any(|link| link.grantor == role) =>
                {
                    ties.push(format!("privileges for membership of role {}", member.name));
                }
                _ => {}
            }
        }
        ties.truncate(LISTED_MAX);
        ties
    }
}
