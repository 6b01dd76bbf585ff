//! The tag with which each DDL statement is answered.

use pgsub_planner::parse::ddl::{Ddl, NewType, ObjectKind, PublicationAction, TextSearchAction, TypeAction};

pub(super) fn command_name(ddl: &Ddl) -> String {
    let of_kind = |verb: &str, kind: ObjectKind| format!("{verb} {}", kind.noun().to_uppercase());
    String::from(match ddl {
        Ddl::CreateDatabase { .. } => "CREATE DATABASE",
        Ddl::AlterDatabase { .. } | Ddl::AlterSetting { role: None, .. } => "ALTER DATABASE",
        Ddl::DropDatabase { .. } => "DROP DATABASE",
        Ddl::CreateSchema { .. } => "CREATE SCHEMA",
        Ddl::CreateExtension { .. } => "CREATE EXTENSION",
        Ddl::CreateCollation { .. } => "CREATE COLLATION",
        Ddl::CreateTable(_) => "CREATE TABLE",
        Ddl::CreateTableAs(create) if create.materialized => "CREATE MATERIALIZED VIEW",
        Ddl::CreateTableAs(_) | Ddl::CreateTableOfPrepared { .. } => "CREATE TABLE AS",
        Ddl::CreateRule(_) => "CREATE RULE",
        Ddl::Reindex { .. } => "REINDEX",
        Ddl::Cluster { .. } => "CLUSTER",
        Ddl::CreateStatistics(_) => "CREATE STATISTICS",
        Ddl::TextSearch { object, action: TextSearchAction::Create(_) } => return of_kind("CREATE", object.kind),
        Ddl::TextSearch { object, .. } | Ddl::AlterStatistics { object, .. } => return of_kind("ALTER", object.kind),
        Ddl::DropAbsent { kind, .. } => return format!("DROP {}", kind.to_uppercase()),
        Ddl::CreateAccessory(create) => match create.kind {
            pgsub_catalog::AccessoryKind::Operator => "CREATE OPERATOR",
            pgsub_catalog::AccessoryKind::Cast { .. } => "CREATE CAST",
            _ => "CREATE OPERATOR CLASS",
        },
        Ddl::CreateView(_) => "CREATE VIEW",
        Ddl::Refresh { .. } => "REFRESH MATERIALIZED VIEW",
        Ddl::CreateIndex(_) => "CREATE INDEX",
        Ddl::CreateSequence { .. } => "CREATE SEQUENCE",
        Ddl::AlterSequence { .. } => "ALTER SEQUENCE",
        Ddl::Truncate { .. } => "TRUNCATE TABLE",
        Ddl::CreateType { definition: NewType::Domain(_), .. } => "CREATE DOMAIN",
        Ddl::CreateType { .. } => "CREATE TYPE",
        Ddl::AlterType { action: TypeAction::AddLabel { .. } | TypeAction::RenameLabel { .. }, .. } => "ALTER TYPE",
        Ddl::AlterType { .. } => "ALTER DOMAIN",
        Ddl::CreateRoutine(create) if create.procedure => "CREATE PROCEDURE",
        Ddl::CreateRoutine(_) => "CREATE FUNCTION",
        Ddl::CreateAggregate(_) => "CREATE AGGREGATE",
        Ddl::CreateTrigger(_) => "CREATE TRIGGER",
        Ddl::CreatePolicy { .. } => "CREATE POLICY",
        Ddl::AlterPolicy(_) => "ALTER POLICY",
        Ddl::Publication { action: PublicationAction::Create(..), .. } => "CREATE PUBLICATION",
        Ddl::Publication { .. } => "ALTER PUBLICATION",
        Ddl::CreateRole { .. } => "CREATE ROLE",
        Ddl::AlterRole { .. } | Ddl::AlterSetting { .. } => "ALTER ROLE",
        Ddl::Grant { change, .. } if change.revoke => "REVOKE",
        Ddl::Grant { .. } => "GRANT",
        Ddl::GrantRoles(change) if change.is_alter_group => "ALTER ROLE",
        Ddl::GrantRoles(change) if change.revoke => "REVOKE ROLE",
        Ddl::GrantRoles(_) => "GRANT ROLE",
        Ddl::AlterDefaultPrivileges { .. } => "ALTER DEFAULT PRIVILEGES",
        Ddl::ReassignOwned { .. } => "REASSIGN OWNED",
        Ddl::DropOwned { .. } => "DROP OWNED",
        Ddl::Comment { .. } => "COMMENT",
        Ddl::Drop { objects, .. } => return of_kind("DROP", objects[0].kind),
        Ddl::AlterTable { kind, .. } | Ddl::Rename { of: kind, .. } => return of_kind("ALTER", *kind),
        Ddl::AlterRoutine { routine: object, .. } | Ddl::SetSchema { object, .. } | Ddl::SetOwner { object, .. } => {
            return of_kind("ALTER", object.kind);
        }
    })
}
