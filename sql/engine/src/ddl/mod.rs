//! Runs DDL. Each statement edits the transaction's catalog through an [`Editor`], which mirroring uses too.

mod accessory;
mod alter_column;
mod alter_table;
mod base_type;
mod column;
mod constraint;
mod database;
mod depend;
mod drop;
mod editor;
mod foreign_key;
mod grant;
mod index;
mod inherit;
mod mirrored;
mod names;
mod owner;
mod partition;
mod policy;
mod publication;
mod reindex;
mod rename;
mod resolve;
mod role;
mod routine;
mod row_type;
mod rule;
mod sequence;
mod statistics;
mod storage;
mod stored_sql;
mod table;
mod temporary;
mod text_search;
mod trigger;
mod truncate;
mod types;
mod view;

use pgsub_planner::parse::ddl::{
    CreateTableAs, Ddl, NewType, ObjectKind, PublicationAction, TextSearchAction, TypeAction,
};
use pgsub_types::Result;

pub(crate) use self::depend::{Item, describe, pieces};
pub use self::editor::Editor;
pub(crate) use self::resolve::noun_of;
pub(crate) use self::temporary::{drop_temporary, end_transaction};
pub(crate) use self::view::select_into;
use crate::{Arguments, CommandTag, Context};

pub(crate) fn execute(context: &Context, ddl: &Ddl, arguments: &Arguments) -> Result<CommandTag> {
    let command = command_name(ddl);
    context.transaction().check_writable(&command)?;
    Ok(match (Editor { arguments: arguments.clone(), ..Editor::new(context) }).execute(ddl)? {
        Some(rows) => CommandTag::rows("SELECT", rows),
        None => CommandTag::new(command),
    })
}

impl Editor {
    /// Returns how many rows a new table was filled with, if it was.
    fn execute(&self, ddl: &Ddl) -> Result<Option<u64>> {
        match ddl {
            Ddl::CreateTableAs(create) => return self.create_table_as(create),
            Ddl::CreateTableOfPrepared { relation, columns, name, arguments, with_data } => {
                let (editor, query) = self.for_prepared(name, arguments)?;
                let (relation, columns) = (relation.clone(), columns.clone());
                let rows = editor.create_table_as(&CreateTableAs {
                    relation,
                    materialized: false,
                    columns,
                    query,
                    with_data: *with_data,
                })?;
                return Ok(rows.or((!with_data).then_some(0)));
            }
            Ddl::CreateRule(create) => self.create_rule(create),
            Ddl::Reindex { target, concurrently } => self.reindex(target.as_ref(), *concurrently),
            Ddl::Cluster { table, index } => self.cluster(table.as_ref(), index.as_deref()),
            Ddl::CreateStatistics(create) => self.create_statistics(create),
            Ddl::AlterStatistics { object, if_exists, target } => {
                self.set_statistics_target(object, *if_exists, *target)
            }
            Ddl::TextSearch { object, action } => self.define_text_search(object, action),
            Ddl::DropAbsent { kind, names, access_method, if_exists } => names.iter().try_for_each(|name| {
                let method = access_method.as_ref().map_or(String::new(), |it| format!(" for access method \"{it}\""));
                self.skip_or_fail(
                    *if_exists,
                    pgsub_types::error!(UNDEFINED_OBJECT, "{kind} \"{name}\" does not exist{method}"),
                )
            }),
            Ddl::CreateAccessory(create) => self.create_accessory(create),
            Ddl::CreateDatabase { name, options } => self.create_database(name, options),
            Ddl::AlterDatabase { name, options } => self.alter_database(name, options),
            Ddl::DropDatabase { name, if_exists, force } => self.drop_database(name, *if_exists, *force),
            Ddl::AlterSetting { role, database, setting } => {
                self.alter_setting(role.as_ref(), database.as_deref(), setting)
            }
            Ddl::CreateSchema { name, owner, if_not_exists, elements } => {
                self.define_schema(name.as_deref(), owner.as_ref(), *if_not_exists, elements)
            }
            Ddl::CreateExtension { name, schema, if_not_exists } => {
                self.create_extension(name, schema.as_deref(), *if_not_exists)
            }
            Ddl::CreateCollation { name, if_not_exists, from, options } => {
                self.define_collation(name, *if_not_exists, from.as_ref(), options)
            }
            Ddl::CreateTable(create) => self.create_table(create),
            Ddl::CreateView(create) => self.create_view(create),
            Ddl::Refresh { view, concurrently, with_data } => self.refresh(view, *concurrently, *with_data),
            Ddl::CreateIndex(create) => self.create_index(create),
            Ddl::CreateSequence { relation, options } => self.create_sequence(relation, options),
            Ddl::AlterSequence { name, if_exists, options } => self.alter_sequence(name, *if_exists, options),
            Ddl::AlterTable { kind, table, if_exists, actions } if actions.iter().all(alter_table::spares_readers) => {
                self.sparing_readers().alter_table(*kind, table, *if_exists, actions)
            }
            Ddl::AlterTable { kind, table, if_exists, actions } => self.alter_table(*kind, table, *if_exists, actions),
            Ddl::Truncate { tables, restart_identity, cascade } => self.truncate(tables, *restart_identity, *cascade),
            Ddl::CreateType { name, definition } => self.define_type(name, definition),
            Ddl::AlterType { name, action } => self.alter_type(name, action),
            Ddl::CreateRoutine(create) => self.create_routine(create),
            Ddl::AlterRoutine { routine, options } => self.alter_routine(routine, options),
            Ddl::CreateAggregate(create) => self.create_aggregate(create),
            Ddl::CreateTrigger(create) => self.create_trigger(create),
            Ddl::CreatePolicy { policy, command, restrictive } => self.create_policy(policy, *command, *restrictive),
            Ddl::AlterPolicy(policy) => self.alter_policy(policy),
            Ddl::Publication { name, action } => self.publication(name, action),
            Ddl::CreateRole { name, options } => self.create_role(name, options),
            Ddl::AlterRole { role, options } => self.alter_role(role, options),
            Ddl::Grant { change, target } => self.grant(change, target),
            Ddl::GrantRoles(change) => self.grant_roles(change),
            Ddl::AlterDefaultPrivileges { roles, schemas, kind, change } => {
                self.alter_default_privileges(roles, schemas, *kind, change)
            }
            Ddl::ReassignOwned { roles, to } => self.reassign_owned(roles, to),
            Ddl::DropOwned { roles, cascade } => self.drop_owned(roles, *cascade),
            Ddl::Drop { objects, if_exists, cascade, concurrently } => {
                self.drop_named(objects, *if_exists, *cascade, *concurrently)
            }
            Ddl::Rename { of: of @ ObjectKind::Index, object, only, if_exists, to } => {
                self.sparing_readers().rename(*of, object, *only, *if_exists, to)
            }
            Ddl::Rename { of, object, only, if_exists, to } => self.rename(*of, object, *only, *if_exists, to),
            Ddl::SetSchema { object, if_exists, schema } => self.set_schema(object, *if_exists, schema),
            Ddl::SetOwner { object, owner } => self.set_named_owner(object, owner),
            Ddl::Comment { object, comment } => self.comment(object, comment.clone()),
        }?;
        Ok(None)
    }
}

/// The command tag.
fn command_name(ddl: &Ddl) -> String {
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
