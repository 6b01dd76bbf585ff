//! Databases, schemas, roles and their defaults.

use pgsub_catalog::{AclKind, LocaleProvider, Object, Role, oids};
use pgsub_types::{Oid, Result, Value};

use super::types::provider_letter;
use super::{catalog, objects, view};
use crate::Context;
use crate::system::rows::row;
use crate::system::{Rows, VirtualTable, classes, values};

const MASK: &str = "********";
const USER_COLUMNS: &str = "usename name, usesysid oid, usecreatedb bool, usesuper bool, userepl bool, \
    usebypassrls bool, passwd text, valuntil timestamptz, useconfig _text";

pub(super) const TABLES: &[VirtualTable] = &[
    catalog("pg_namespace", classes::NAMESPACE, "oid oid, nspname name, nspowner oid, nspacl _aclitem", schemas),
    catalog(
        "pg_database",
        classes::DATABASE,
        "oid oid, datname name, datdba oid, encoding int4 = 6, datlocprovider char, datistemplate bool, \
         datallowconn bool, dathasloginevt bool = f, datconnlimit int4, datfrozenxid xid = 0, datminmxid xid = 0, \
         dattablespace oid = 1663, datcollate text, datctype text, datlocale text, daticurules text = null, \
         datcollversion text = null, datacl _aclitem",
        databases,
    ),
    catalog(
        "pg_tablespace",
        1213,
        "oid oid, spcname name, spcowner oid = 10, spcacl _aclitem = null, spcoptions _text = null",
        |_, rows| {
            row!(rows, [1663, "pg_default"]);
            row!(rows, [1664, "pg_global"]);
            Ok(())
        },
    ),
    catalog(
        "pg_authid",
        classes::ROLE,
        "oid oid, rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, \
         rolcanlogin bool, rolreplication bool, rolbypassrls bool, rolconnlimit int4, rolpassword text, \
         rolvaliduntil timestamptz",
        roles_with_verifiers,
    ),
    view(
        "pg_roles",
        "rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool, \
         rolreplication bool, rolconnlimit int4, rolpassword text = ********, rolvaliduntil timestamptz, \
         rolbypassrls bool, rolconfig _text, oid oid",
        roles,
    ),
    view("pg_user", USER_COLUMNS, |context, rows| users(context, rows, |_| Some(MASK))),
    view("pg_shadow", USER_COLUMNS, |context, rows| users(context, rows, |role| role.verifier.as_deref())),
    view("pg_group", "groname name, grosysid oid, grolist _oid", groups),
    catalog(
        "pg_auth_members",
        1261,
        "oid oid, roleid oid, member oid, grantor oid, admin_option bool, inherit_option bool, set_option bool",
        memberships,
    ),
    catalog("pg_db_role_setting", 2964, "setdatabase oid, setrole oid, setconfig _text", settings),
    catalog(
        "pg_default_acl",
        826,
        "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl _aclitem",
        default_grants,
    ),
    catalog(
        "pg_init_privs",
        3394,
        "objoid oid, classoid oid, objsubid int4 = 0, privtype char = i, initprivs _aclitem",
        initial_privileges,
    ),
];

fn limit(connections: Option<u32>) -> i64 {
    connections.map_or(-1, i64::from)
}

fn schemas(context: &Context, rows: &mut Rows) -> Result<()> {
    for object in objects(context, rows) {
        let Object::Schema(it) = object else { continue };
        row!(rows, [it.oid, &it.name, it.owner, values::optional_acl(context.catalog(), &it.acl)]);
    }
    Ok(())
}

fn databases(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in context.catalog().databases() {
        let is_libc = it.locale.provider == LocaleProvider::Libc;
        let libc_locale = if is_libc { &it.locale.name } else { "C.UTF-8" };
        row!(
            rows,
            [
                it.oid,
                &it.name,
                it.owner,
                provider_letter(it.locale.provider),
                it.is_template,
                !it.refuses_connections,
                limit(it.connection_limit),
                libc_locale,
                libc_locale,
                (!is_libc).then_some(&it.locale.name),
                values::optional_acl(context.catalog(), &it.acl),
            ]
        );
    }
    Ok(())
}

fn role_settings(role: &Role, database: Option<Oid>) -> Option<Value> {
    let settings = role.settings.iter().filter(|setting| setting.database == database);
    values::some_texts(settings.map(|setting| format!("{}={}", setting.name, setting.value)))
}

fn roles_with_verifiers(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in context.catalog().roles() {
        row!(
            rows,
            [
                it.oid,
                &it.name,
                it.superuser,
                !it.no_inherit,
                it.create_role,
                it.create_database,
                it.login,
                it.replication,
                it.bypass_row_security,
                limit(it.connection_limit),
                it.verifier.as_ref(),
                it.valid_until,
            ]
        );
    }
    Ok(())
}

fn roles(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in context.catalog().roles() {
        row!(
            rows,
            [
                &it.name,
                it.superuser,
                !it.no_inherit,
                it.create_role,
                it.create_database,
                it.login,
                it.replication,
                limit(it.connection_limit),
                it.valid_until,
                it.bypass_row_security,
                role_settings(it, None),
                it.oid,
            ]
        );
    }
    Ok(())
}

fn users(context: &Context, rows: &mut Rows, password: fn(&Role) -> Option<&str>) -> Result<()> {
    for it in context.catalog().roles().filter(|role| role.login) {
        row!(
            rows,
            [
                &it.name,
                it.oid,
                it.create_database,
                it.superuser,
                it.replication,
                it.bypass_row_security,
                password(it),
                it.valid_until,
                role_settings(it, None),
            ]
        );
    }
    Ok(())
}

fn groups(context: &Context, rows: &mut Rows) -> Result<()> {
    let roles: Vec<_> = context.catalog().roles().collect();
    for group in roles.iter().filter(|role| !role.login) {
        let members = || roles.iter().filter(|role| role.member_of.iter().any(|link| link.role == group.oid));
        row!(rows, [&group.name, group.oid, values::integers(members().map(|role| role.oid))]);
    }
    Ok(())
}

fn memberships(context: &Context, rows: &mut Rows) -> Result<()> {
    for member in context.catalog().roles() {
        for it in &member.member_of {
            row!(rows, [it.oid, it.role, member.oid, it.grantor, it.admin, it.inherit, it.set]);
        }
    }
    Ok(())
}

fn settings(context: &Context, rows: &mut Rows) -> Result<()> {
    for database in context.catalog().databases().filter(|database| !database.settings.is_empty()) {
        row!(rows, [database.oid, 0, values::assignments(&database.settings)]);
    }
    for role in context.catalog().roles() {
        let databases: std::collections::BTreeSet<_> = role.settings.iter().map(|setting| setting.database).collect();
        for database in databases {
            row!(rows, [database.unwrap_or(0), role.oid, role_settings(role, database)]);
        }
    }
    Ok(())
}

fn default_grants(context: &Context, rows: &mut Rows) -> Result<()> {
    for it in context.catalog().database(context.database()).iter().flat_map(|database| &database.default_grants) {
        let kind = match it.kind {
            AclKind::Table => 'r',
            AclKind::Sequence => 'S',
            AclKind::Routine => 'f',
            AclKind::Type => 'T',
            AclKind::Schema | AclKind::Database => 'n',
        };
        row!(rows, [it.oid, it.role, it.schema.unwrap_or(0), kind, values::acl(context.catalog(), &it.acl)]);
    }
    Ok(())
}

/// A dump grants whatever differs from these.
fn initial_privileges(context: &Context, rows: &mut Rows) -> Result<()> {
    let is_ours = |schema| [oids::PG_CATALOG, oids::PGSUB_SCHEMA].contains(&schema);
    for object in objects(context, rows) {
        let acl = match object {
            Object::Relation(relation) if is_ours(relation.schema) => &relation.acl,
            Object::Schema(schema) if is_ours(schema.oid) => &schema.acl,
            _ => continue,
        };
        if let Some(acl) = acl {
            row!(rows, [object.oid(), classes::of_object(object), values::acl(context.catalog(), acl)]);
        }
    }
    Ok(())
}
