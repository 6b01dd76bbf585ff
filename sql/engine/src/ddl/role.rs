//! Roles and their memberships.

use std::sync::Arc;

use pgsub_catalog::{Catalog, Membership, Object, Role, oids};
use pgsub_planner::parse::ddl::{MembershipChange, RoleName, RoleOption};
use pgsub_storage::LockMode;
use pgsub_types::{Error, NO_TYPMOD, Oid, Result, Type, bail, error, io};

use super::Editor;
use super::database::connection_limit;

pub(super) fn check_role_name(name: &str) -> Result<()> {
    if matches!(name, "public" | "none") {
        bail!(RESERVED_NAME, "role name \"{name}\" is reserved");
    } else if name.starts_with("pg_") {
        return Err(error!(RESERVED_NAME, "role name \"{name}\" is reserved")
            .with_detail("Role names starting with \"pg_\" are reserved."));
    }
    Ok(())
}

fn flag<'r>(role: &'r mut Role, keyword: &str) -> &'r mut bool {
    match keyword {
        "superuser" => &mut role.superuser,
        "createdb" => &mut role.create_database,
        "createrole" => &mut role.create_role,
        "login" => &mut role.login,
        "replication" => &mut role.replication,
        "bypassrls" => &mut role.bypass_row_security,
        _ => &mut role.no_inherit,
    }
}

/// The role through which `user` holds ADMIN OPTION on `role`.
fn admin_of(catalog: &Catalog, user: Oid, role: Oid) -> Option<Oid> {
    let is_admin = |member: &Oid| {
        catalog.role(*member).is_some_and(|it| it.member_of.iter().any(|link| link.role == role && link.admin))
    };
    catalog.roles_reached(user, |link| link.inherit).into_iter().find(is_admin)
}

fn denied(action: &str, detail: String) -> Error {
    error!(INSUFFICIENT_PRIVILEGE, "permission denied to {action}").with_detail(detail)
}

impl Editor {
    pub(super) fn roles_named(&self, names: &[RoleName]) -> Result<Vec<Oid>> {
        names.iter().map(|name| self.role_named(name)).collect()
    }

    pub(super) fn role(&self, oid: Oid) -> Result<Arc<Role>> {
        self.catalog().role(oid).cloned().ok_or_else(|| error!(UNDEFINED_OBJECT, "role {oid} was concurrently dropped"))
    }

    pub(super) fn change_role(&self, oid: Oid, change: impl FnOnce(&mut Role) -> Result<()>) -> Result<()> {
        self.change_object(oid, |object| match object {
            Object::Role(role) => check_role_name(&role.name).and_then(|()| change(Arc::make_mut(role))),
            _ => Err(Error::internal("not a role")),
        })
    }

    pub(super) fn require_can_become(&self, role: Oid) -> Result<()> {
        if !self.catalog().can_set_role(self.user(), role) {
            bail!(INSUFFICIENT_PRIVILEGE, "must be able to SET ROLE \"{}\"", self.role(role)?.name);
        }
        Ok(())
    }

    /// `verb` is what the user would do to the role, such as `drop`.
    pub(super) fn require_may_manage(&self, oid: Oid, verb: &str) -> Result<()> {
        let (role, action) = (self.role(oid)?, format!("{verb} role"));
        if self.is_superuser() {
            Ok(())
        } else if role.superuser {
            Err(denied(
                &action,
                format!("Only roles with the SUPERUSER attribute may {verb} roles with the SUPERUSER attribute."),
            ))
        } else if self.role(self.user())?.create_role && admin_of(&self.catalog(), self.user(), oid).is_some() {
            Ok(())
        } else {
            let name = &role.name;
            Err(denied(
                &action,
                format!(
                    "Only roles with the CREATEROLE attribute and the ADMIN option on role \"{name}\" may {verb} this role."
                ),
            ))
        }
    }

    pub(super) fn create_role(&self, name: &str, options: &[RoleOption]) -> Result<()> {
        if !self.is_superuser() && !self.role(self.user())?.create_role {
            return Err(denied("create role", "Only roles with the CREATEROLE attribute may create roles.".into()));
        }
        check_role_name(name)?;
        let oid = self.new_oid();
        let mut role = Role { oid, name: name.into(), ..Role::default() };
        self.set_role_options(&mut role, options, true)?;
        self.put(role)?;
        if !self.is_superuser() {
            self.add_member(oid, self.user(), oids::SUPERUSER, &[("admin", true), ("inherit", false), ("set", false)])?;
        }
        self.add_listed_members(oid, options)
    }

    pub(super) fn alter_role(&self, name: &RoleName, options: &[RoleOption]) -> Result<()> {
        let oid = self.role_named(name)?;
        if oid != self.user() || !options.iter().all(|option| matches!(option, RoleOption::Password(_))) {
            self.require_may_manage(oid, "alter")?;
        }
        self.change_role(oid, |role| self.set_role_options(role, options, false))?;
        if oid == oids::SUPERUSER && !self.role(oid)?.superuser {
            return Err(error!(FEATURE_NOT_SUPPORTED, "permission denied to alter role")
                .with_detail("The bootstrap superuser must have the SUPERUSER attribute."));
        }
        self.add_listed_members(oid, options)
    }

    fn set_role_options(&self, role: &mut Role, options: &[RoleOption], is_new: bool) -> Result<()> {
        let mut user = Role::clone(&*self.role(self.user())?);
        for option in options {
            match option {
                RoleOption::Flag("inherit", is_on) => role.no_inherit = !is_on,
                RoleOption::Flag(keyword, is_on) => {
                    let is_guarded = *keyword != "login" && (*is_on || !is_new);
                    if is_guarded && !user.superuser && !*flag(&mut user, keyword) {
                        let keyword = keyword.to_uppercase();
                        let (action, what) =
                            if is_new { ("create role", "create roles with") } else { ("alter role", "change") };
                        return Err(denied(
                            action,
                            format!("Only roles with the {keyword} attribute may {what} the {keyword} attribute."),
                        ));
                    }
                    *flag(role, keyword) = *is_on;
                }
                RoleOption::Password(password) => {
                    role.verifier = password.as_ref().map_or(Ok(None), |it| self.verifier(&it.0))?
                }
                RoleOption::ConnectionLimit(limit) => role.connection_limit = connection_limit(*limit)?,
                RoleOption::ValidUntil(text) => {
                    role.valid_until =
                        Some(io::parse_text(&Type::TIMESTAMPTZ, NO_TYPMOD, text, &self.statement)?.datum().int());
                }
                RoleOption::InRoles(_) | RoleOption::Members { .. } => {}
            }
        }
        Ok(())
    }

    /// A password may arrive already hashed, as psql's `\password` and `pg_dumpall` send it.
    fn verifier(&self, password: &str) -> Result<Option<String>> {
        if password.is_empty() {
            self.notice("empty string is not a valid password, clearing password");
            return Ok(None);
        }
        if password
            .strip_prefix("md5")
            .is_some_and(|hash| hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            return Err(Error::unsupported("an MD5-hashed password")
                .with_hint("Give the password itself, or a SCRAM-SHA-256 verifier."));
        }
        let is_hashed = password.starts_with("SCRAM-SHA-256$") && password.split(['$', ':']).count() == 5;
        Ok(Some(if is_hashed {
            password.into()
        } else {
            postgres_protocol::password::scram_sha_256(password.as_bytes())
        }))
    }

    fn add_listed_members(&self, oid: Oid, options: &[RoleOption]) -> Result<()> {
        let add = |role, member, admin| {
            self.add_member(role, member, self.role_grantor(role, None, "grant")?, &[("admin", admin)])
        };
        options.iter().try_for_each(|option| match option {
            RoleOption::InRoles(roles) => {
                self.roles_named(roles)?.into_iter().try_for_each(|role| add(role, oid, false))
            }
            RoleOption::Members { roles, admin } => {
                self.roles_named(roles)?.into_iter().try_for_each(|member| add(oid, member, *admin))
            }
            _ => Ok(()),
        })
    }

    /// Whom a grant of `role` by the user is recorded as coming from.
    fn role_grantor(&self, role: Oid, named: Option<&RoleName>, verb: &str) -> Result<Oid> {
        let (catalog, role) = (self.catalog(), self.role(role)?);
        let action = format!("{verb} role \"{}\"", role.name);
        if role.superuser && !self.is_superuser() {
            return Err(denied(
                &action,
                format!("Only roles with the SUPERUSER attribute may {verb} roles with the SUPERUSER attribute."),
            ));
        }
        let own = if self.is_superuser() { Some(oids::SUPERUSER) } else { admin_of(&catalog, self.user(), role.oid) };
        let own = own.ok_or_else(|| {
            denied(&action, format!("Only roles with the ADMIN option on role \"{}\" may {verb} this role.", role.name))
        })?;
        let Some(named) = named else { return Ok(own) };
        let grantor = self.role(self.role_named(named)?)?;
        let action = format!("{verb} privileges as role \"{}\"", grantor.name);
        if !self.acts_as(grantor.oid) {
            return Err(denied(
                &action,
                format!("Only roles with privileges of role \"{}\" may {verb} privileges as this role.", grantor.name),
            ));
        }
        if verb == "grant"
            && grantor.oid != oids::SUPERUSER
            && admin_of(&catalog, grantor.oid, role.oid) != Some(grantor.oid)
        {
            return Err(denied(&action, format!("The grantor must have the ADMIN option on role \"{}\".", role.name)));
        }
        Ok(grantor.oid)
    }

    pub(super) fn grant_roles(&self, change: &MembershipChange) -> Result<()> {
        let members = self.roles_named(&change.members)?;
        for role in &change.roles {
            let role = self.role_named(&RoleName::Named(role.clone()))?;
            let grantor =
                self.role_grantor(role, change.granted_by.as_ref(), if change.revoke { "revoke" } else { "grant" })?;
            members.iter().try_for_each(|&member| match change.revoke {
                true => self.remove_member(role, member, grantor, &change.options, change.cascade),
                false => self.add_member(role, member, grantor, &change.options),
            })?;
        }
        Ok(())
    }

    fn add_member(&self, role: Oid, member: Oid, grantor: Oid, options: &[(&str, bool)]) -> Result<()> {
        // One lock for all memberships, so that two transactions cannot each make half of a circle.
        self.lock(oids::DATABASE_OWNER, LockMode::Exclusive)?;
        let (name, grantor_name) = (&self.role(role)?.name, &self.role(grantor)?.name);
        if role == oids::DATABASE_OWNER {
            bail!(FEATURE_NOT_SUPPORTED, "role \"{name}\" cannot have explicit members");
        }
        self.change_role(member, |member| {
            if self.catalog().roles_reached(role, |_| true).contains(&member.oid) {
                bail!(INVALID_GRANT_OPERATION, "role \"{name}\" is a member of role \"{}\"", member.name);
            }
            let new = Membership { oid: self.new_oid(), role, grantor, admin: false, inherit: !member.no_inherit, set: true };
            let old = member.member_of.extract_if(.., |link| (link.role, link.grantor) == (role, grantor)).last();
            let new = with_options(old.clone().unwrap_or(new), options);
            if old.as_ref() == Some(&new) {
                let member = &member.name;
                self.notice(format_args!("role \"{member}\" has already been granted membership in role \"{name}\" by role \"{grantor_name}\""));
            }
            member.member_of.push(new);
            Ok(())
        })
    }

    pub(super) fn remove_member(
        &self,
        role: Oid,
        member: Oid,
        grantor: Oid,
        options: &[(&str, bool)],
        cascade: bool,
    ) -> Result<()> {
        self.change_role(member, |member| {
            let old = member.member_of.extract_if(.., |link| (link.role, link.grantor) == (role, grantor)).last();
            match old {
                Some(old) => member.member_of.extend((!options.is_empty()).then(|| with_options(old, options))),
                None => {
                    let (member, role, grantor) = (&member.name, &self.role(role)?.name, &self.role(grantor)?.name);
                    let warning = error!(
                        WARNING,
                        "role \"{member}\" has not been granted membership in role \"{role}\" by role \"{grantor}\""
                    );
                    self.statement.warning(warning);
                }
            }
            Ok(())
        })?;
        if member == oids::SUPERUSER || self.role(member)?.member_of.iter().any(|link| link.role == role && link.admin)
        {
            return Ok(());
        }
        for other in self
            .catalog()
            .roles()
            .filter(|it| it.member_of.iter().any(|link| (link.role, link.grantor) == (role, member)))
        {
            if !cascade {
                return Err(error!(DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist")
                    .with_hint("Use CASCADE to revoke them too."));
            }
            self.remove_member(role, other.oid, member, &[], true)?;
        }
        Ok(())
    }

    pub(super) fn drop_role(&self, oid: Oid) -> Result<()> {
        let role = self.role(oid)?;
        if oid == self.user() || oid == self.statement.settings().session_user {
            bail!(OBJECT_IN_USE, "current user cannot be dropped");
        }
        self.require_may_manage(oid, "drop")?;
        if oid < oids::FIRST_USER {
            bail!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot drop role {} because it is required by the database system",
                role.name
            );
        }
        for member in self.catalog().roles().filter(|member| member.member_of.iter().any(|link| link.role == oid)) {
            self.change_role(member.oid, |member| {
                member.member_of.retain(|link| link.role != oid);
                Ok(())
            })?;
        }
        let ties = self.ties_of(oid);
        if !ties.is_empty() {
            let error = error!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "role \"{}\" cannot be dropped because some objects depend on it", role.name
            );
            return Err(error.with_detail(ties.join("\n")));
        }
        self.delete(oid)
    }
}

fn with_options(mut link: Membership, options: &[(&str, bool)]) -> Membership {
    for &(option, is_on) in options {
        match option {
            "admin" => link.admin = is_on,
            "inherit" => link.inherit = is_on,
            _ => link.set = is_on,
        }
    }
    link
}
