//! Roles, and the privileges granted to or by them.

use pgsub_catalog::{AclKind, Grant, PUBLIC, Privileges, Relation};
use pgsub_types::{Oid, Result};

use super::routines::specific_name;
use super::{database_name, owns, relations_of, view, yes_or_no};
use crate::Context;
use crate::system::rows::row;
use crate::system::tables::routines::user_routines;
use crate::system::values::role_name;
use crate::system::{Rows, VirtualTable};

const ON_TABLES: &str = "grantor name, grantee name, table_catalog name, table_schema name, table_name name, \
    privilege_type varchar, is_grantable varchar, with_hierarchy varchar";
const ON_COLUMNS: &str = "grantor name, grantee name, table_catalog name, table_schema name, table_name name, \
    column_name name, privilege_type varchar, is_grantable varchar";
const ON_ROUTINES: &str = "grantor name, grantee name, specific_catalog name, specific_schema name, \
    specific_name name, routine_catalog name, routine_schema name, routine_name name, privilege_type varchar, \
    is_grantable varchar";
const ON_SEQUENCES: &str = "grantor name, grantee name, object_catalog name, object_schema name, object_name name, \
    object_type varchar = SEQUENCE, privilege_type varchar, is_grantable varchar";

pub const TABLES: &[VirtualTable] = &[
    view("table_privileges", ON_TABLES, on_tables::<true>),
    view("role_table_grants", ON_TABLES, on_tables::<false>),
    view("column_privileges", ON_COLUMNS, on_columns::<true>),
    view("role_column_grants", ON_COLUMNS, on_columns::<false>),
    view("routine_privileges", ON_ROUTINES, on_routines::<true>),
    view("role_routine_grants", ON_ROUTINES, on_routines::<false>),
    view("usage_privileges", ON_SEQUENCES, on_sequences::<true>),
    view("role_usage_grants", ON_SEQUENCES, on_sequences::<false>),
    view("enabled_roles", "role_name name", |context, rows| {
        for it in context.catalog().roles().filter(|role| owns(context, role.oid)) {
            row!(rows, [&it.name]);
        }
        Ok(())
    }),
    view("applicable_roles", "grantee name, role_name name, is_grantable varchar", |context, rows| {
        for member in context.catalog().roles().filter(|role| owns(context, role.oid)) {
            for it in &member.member_of {
                row!(rows, [&member.name, role_name(context.catalog(), it.role), yes_or_no(it.admin)]);
            }
        }
        Ok(())
    }),
];

struct Granted {
    grantor: String,
    grantee: String,
    privilege: &'static str,
    is_grantable: &'static str,
}

/// Those of `listed` that the user's roles have given or got; `with_public`, also those that everyone has.
fn granted(context: &Context, acl: &[Grant], owner: Oid, listed: Privileges, with_public: bool) -> Vec<Granted> {
    let catalog = context.catalog();
    let concerns = |it: &&Grant| {
        owns(context, it.grantor) || if it.grantee == PUBLIC { with_public } else { owns(context, it.grantee) }
    };
    let each = acl.iter().filter(concerns).flat_map(|it| {
        Grant { privileges: it.privileges.within(listed), ..*it }.each().map(move |(privilege, is_grantable)| Granted {
            grantor: role_name(catalog, it.grantor),
            grantee: if it.grantee == PUBLIC { "PUBLIC".into() } else { role_name(catalog, it.grantee) },
            privilege,
            is_grantable: yes_or_no(is_grantable || catalog.has_privileges_of(it.grantee, owner)),
        })
    });
    each.collect()
}

fn acl_of(relation: &Relation) -> Vec<Grant> {
    relation.acl.clone().unwrap_or_else(|| relation.acl_kind().default_acl(relation.owner))
}

fn on_tables<const WITH_PUBLIC: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    let listed = AclKind::Table.all().without(Privileges::MAINTAIN);
    for table in relations_of(context, rows, "rpv") {
        let (database, schema) = (database_name(context), context.catalog().schema_name(table.schema));
        for it in granted(context, &acl_of(table), table.owner, listed, WITH_PUBLIC) {
            let with_hierarchy = yes_or_no(it.privilege == "SELECT");
            row!(
                rows,
                [
                    &it.grantor,
                    &it.grantee,
                    database,
                    schema,
                    &table.name,
                    it.privilege,
                    it.is_grantable,
                    with_hierarchy
                ]
            );
        }
    }
    Ok(())
}

fn on_columns<const WITH_PUBLIC: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for table in relations_of(context, rows, "rpv") {
        let (database, schema) = (database_name(context), context.catalog().schema_name(table.schema));
        for column in &table.columns {
            let acl = [&acl_of(table)[..], &column.acl].concat();
            for it in granted(context, &acl, table.owner, Privileges::ALL_ON_COLUMN, WITH_PUBLIC) {
                row!(
                    rows,
                    [
                        &it.grantor,
                        &it.grantee,
                        database,
                        schema,
                        &table.name,
                        &column.name,
                        it.privilege,
                        it.is_grantable
                    ]
                );
            }
        }
    }
    Ok(())
}

fn on_routines<const WITH_PUBLIC: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for routine in user_routines(context, rows) {
        let (database, schema) = (database_name(context), context.catalog().schema_name(routine.schema));
        let acl = routine.acl.clone().unwrap_or_else(|| AclKind::Routine.default_acl(routine.owner));
        for it in granted(context, &acl, routine.owner, Privileges::EXECUTE, WITH_PUBLIC) {
            let (specific, name) = (specific_name(routine), &routine.name);
            row!(
                rows,
                [
                    &it.grantor,
                    &it.grantee,
                    database,
                    schema,
                    &specific,
                    database,
                    schema,
                    name,
                    it.privilege,
                    it.is_grantable
                ]
            );
        }
    }
    Ok(())
}

/// As in PostgreSQL, a sequence is listed only once something has been granted on it.
fn on_sequences<const WITH_PUBLIC: bool>(context: &Context, rows: &mut Rows) -> Result<()> {
    for sequence in relations_of(context, rows, "S") {
        let (database, schema) = (database_name(context), context.catalog().schema_name(sequence.schema));
        for it in granted(
            context,
            sequence.acl.as_deref().unwrap_or_default(),
            sequence.owner,
            Privileges::USAGE,
            WITH_PUBLIC,
        ) {
            row!(rows, [&it.grantor, &it.grantee, database, schema, &sequence.name, it.privilege, it.is_grantable]);
        }
    }
    Ok(())
}
