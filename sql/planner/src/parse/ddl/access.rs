//! Roles, privileges and policies.

use pgsub_catalog::{AclKind, Privileges};
use pgsub_types::{Result, bail};

use super::object::{object_kind, object_name};
use super::{
    Ddl, GrantTarget, MembershipChange, ObjectKind, ObjectName, Password, PolicyDefinition, PrivilegeChange, RoleName,
    RoleOption, cascade, expression, setting_change,
};
use crate::parse::parser::Parser;

const ROLE_FLAGS: [&str; 7] = ["superuser", "createdb", "createrole", "inherit", "login", "replication", "bypassrls"];

pub(super) fn role_name(parser: &mut Parser) -> Result<RoleName> {
    Ok(match parser.eat_any(&["current_user", "current_role", "session_user"]) {
        Some("session_user") => RoleName::SessionUser,
        Some(_) => RoleName::CurrentUser,
        None => match parser.non_reserved_word()? {
            name if name == "public" => RoleName::Public,
            name => RoleName::Named(name),
        },
    })
}

pub(super) fn create_role(parser: &mut Parser, is_user: bool) -> Result<Ddl> {
    if let Some(word) = parser.eat_any(&["current_user", "current_role", "session_user"]) {
        bail!(RESERVED_NAME, "{} cannot be used as a role name here", word.to_uppercase());
    }
    let name = parser.non_reserved_word()?;
    let mut options = role_options(parser)?;
    if is_user && !options.iter().any(|option| matches!(option, RoleOption::Flag("login", _))) {
        options.push(RoleOption::Flag("login", true));
    }
    Ok(Ddl::CreateRole { name, options })
}

pub(super) fn alter_role(parser: &mut Parser) -> Result<Ddl> {
    let role = if parser.eat("all") { None } else { Some(role_name(parser)?) };
    let database = parser.after("in database", Parser::identifier)?;
    if role.is_none() && database.is_none() {
        return Err(parser.unsupported("ALTER ROLE ALL without IN DATABASE"));
    }
    match (setting_change(parser)?, role) {
        (Some(setting), role) => Ok(Ddl::AlterSetting { role, database, setting }),
        (None, Some(RoleName::Named(group))) if parser.at("add user") || parser.at("drop user") => {
            let revoke = parser.expect_any(&["add user", "drop user"])? == "drop user";
            let members = parser.list(role_name)?;
            let options = Vec::new();
            Ok(Ddl::GrantRoles(MembershipChange {
                revoke,
                roles: vec![group],
                is_alter_group: true,
                members,
                options,
                cascade: false,
                granted_by: None,
            }))
        }
        (None, Some(role)) if database.is_none() => Ok(Ddl::AlterRole { role, options: role_options(parser)? }),
        (None, _) => Err(parser.unexpected()),
    }
}

fn role_options(parser: &mut Parser) -> Result<Vec<RoleOption>> {
    const PHRASES: &[&str] = &[
        "password null",
        "password",
        "encrypted password",
        "connection limit",
        "valid until",
        "in role",
        "in group",
        "role",
        "user",
        "admin",
    ];
    parser.eat("with");
    let mut options: Vec<RoleOption> = Vec::new();
    while !parser.at_statement_end() {
        let word = parser.word();
        if let Some(flag) = ROLE_FLAGS.into_iter().find(|flag| word.strip_prefix("no").unwrap_or(word) == *flag) {
            if options.iter().any(|earlier| matches!(earlier, RoleOption::Flag(name, _) if *name == flag)) {
                bail!(SYNTAX_ERROR, "conflicting or redundant options");
            }
            options.push(RoleOption::Flag(flag, word == flag));
            parser.advance();
            continue;
        }
        // PostgreSQL has long ignored it too.
        if parser.after("sysid", Parser::integer)?.is_some() {
            continue;
        }
        if parser.at("unencrypted password") {
            return Err(parser.unsupported("UNENCRYPTED PASSWORD"));
        }
        options.push(match parser.expect_any(PHRASES)? {
            "password null" => RoleOption::Password(None),
            "password" | "encrypted password" => RoleOption::Password(Some(Password(parser.string()?))),
            "connection limit" => RoleOption::ConnectionLimit(parser.integer()?),
            "valid until" => RoleOption::ValidUntil(parser.string()?),
            "in role" | "in group" => RoleOption::InRoles(parser.list(role_name)?),
            phrase => RoleOption::Members { roles: parser.list(role_name)?, admin: phrase == "admin" },
        });
    }
    Ok(options)
}

pub(super) fn grant(parser: &mut Parser, revoke: bool) -> Result<Ddl> {
    let mut role_options = Vec::new();
    if revoke
        && parser.word_at(1) == "option"
        && let Some(option) = parser.eat_any(&["admin", "inherit", "set"])
    {
        parser.expect("option for")?;
        role_options.push((option, false));
    }
    let mut change = privileges(parser, revoke)?;
    if parser.eat("on") {
        let target = grant_target(parser)?;
        grantees(parser, &mut change)?;
        return Ok(Ddl::Grant { change, target });
    }
    parser.expect(if revoke { "from" } else { "to" })?;
    let members = parser.list(role_name)?;
    if !revoke && parser.eat("with") {
        role_options = parser.list(|parser| {
            let option = parser.expect_any(&["admin", "inherit", "set"])?;
            Ok((option, parser.expect_any(&["option", "true", "false"])? != "false"))
        })?;
    }
    let granted_by = parser.after("granted by", role_name)?;
    let cascade = revoke && cascade(parser);
    let roles = change.privileges.into_iter().map(|(role, _)| role).collect();
    Ok(Ddl::GrantRoles(MembershipChange {
        is_alter_group: false,
        revoke,
        roles,
        members,
        options: role_options,
        cascade,
        granted_by,
    }))
}

fn privileges(parser: &mut Parser, revoke: bool) -> Result<PrivilegeChange> {
    let grant_option = revoke && parser.eat("grant option for");
    let privileges = parser.list(|parser| {
        let name = if parser.eat("all privileges") { "all".into() } else { parser.label()? };
        Ok((name, parser.optional_column_list()?))
    })?;
    Ok(PrivilegeChange { revoke, privileges, grantees: Vec::new(), grant_option, granted_by: None, cascade: false })
}

fn grantees(parser: &mut Parser, change: &mut PrivilegeChange) -> Result<()> {
    parser.expect(if change.revoke { "from" } else { "to" })?;
    change.grantees = parser.list(|parser| {
        parser.eat("group");
        role_name(parser)
    })?;
    change.grant_option |= !change.revoke && parser.eat("with grant option");
    change.granted_by = parser.after("granted by", role_name)?;
    change.cascade = change.revoke && cascade(parser);
    Ok(())
}

fn grant_target(parser: &mut Parser) -> Result<GrantTarget> {
    if parser.eat("all") {
        let kind = match parser.expect_any(&["tables", "sequences", "functions", "procedures", "routines"])? {
            "tables" => ObjectKind::Table,
            "sequences" => ObjectKind::Sequence,
            "functions" => ObjectKind::Function,
            "procedures" => ObjectKind::Procedure,
            _ => ObjectKind::Routine,
        };
        parser.expect("in schema")?;
        return Ok(GrantTarget::AllInSchemas(kind, parser.list(Parser::identifier)?));
    }
    // A keyword that ends the name is a table's name.
    let is_name = matches!(parser.word_at(1), "to" | "from") || matches!(parser.symbol_at(1), "," | ".");
    if !is_name && matches!(parser.word(), "language" | "large" | "foreign" | "tablespace" | "parameter") {
        return Err(parser.unsupported("a privilege on this kind of object"));
    }
    let kind = if is_name { None } else { object_kind(parser) }.unwrap_or(ObjectKind::Table);
    Ok(GrantTarget::Objects(parser.list(|parser| object_name(parser, kind))?))
}

pub(super) fn alter_default_privileges(parser: &mut Parser) -> Result<Ddl> {
    let (mut roles, mut schemas) = (Vec::new(), Vec::new());
    while let Some(phrase) = parser.eat_any(&["for role", "for user", "in schema"]) {
        if phrase == "in schema" {
            schemas.extend(parser.list(Parser::identifier)?);
        } else {
            roles.extend(parser.list(role_name)?);
        }
    }
    let revoke = parser.expect_any(&["grant", "revoke"])? == "revoke";
    let mut change = privileges(parser, revoke)?;
    parser.expect("on")?;
    let kind = match parser.expect_any(&["tables", "sequences", "functions", "routines", "types", "schemas"])? {
        "tables" => AclKind::Table,
        "sequences" => AclKind::Sequence,
        "types" => AclKind::Type,
        "schemas" => AclKind::Schema,
        _ => AclKind::Routine,
    };
    grantees(parser, &mut change)?;
    Ok(Ddl::AlterDefaultPrivileges { roles, schemas, kind, change })
}

pub(super) fn create_policy(parser: &mut Parser) -> Result<Ddl> {
    let object = object_name(parser, ObjectKind::Policy)?;
    let restrictive =
        parser.after("as", |parser| parser.expect_any(&["permissive", "restrictive"]))? == Some("restrictive");
    let command = parser.after("for", |parser| parser.expect_any(&["all", "select", "insert", "update", "delete"]))?;
    let policy = policy_clauses(parser, object)?;
    Ok(Ddl::CreatePolicy { policy, command: command.and_then(Privileges::named), restrictive })
}

pub(super) fn policy_clauses(parser: &mut Parser, object: ObjectName) -> Result<PolicyDefinition> {
    Ok(PolicyDefinition {
        name: object.member,
        table: object.name,
        roles: parser.after("to", |parser| parser.list(role_name))?,
        using: parser.after("using", |parser| parser.parenthesized(expression))?,
        with_check: parser.after("with check", |parser| parser.parenthesized(expression))?,
    })
}
