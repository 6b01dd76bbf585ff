//! Runs DDL. Each statement edits the transaction's catalog through an [`Editor`], which mirroring uses too.

mod accessory;
mod aggregate;
mod alter_column;
mod alter_table;
mod base_type;
mod collation;
mod column;
mod column_type;
mod command_tag;
mod constraint;
mod database;
mod depend;
mod domain;
mod drop;
mod editor;
mod extension;
mod foreign_key;
mod grant;
mod index;
mod inherit;
mod key;
mod mirrored;
mod names;
mod options;
mod owner;
mod partition;
mod partition_bound;
mod partition_index;
mod policy;
mod publication;
mod reindex;
mod rename;
mod resolve;
mod rights;
mod role;
mod routine;
mod row_type;
mod rule;
mod schema;
mod sequence;
mod setting;
mod statistics;
mod storage;
mod stored_names;
mod stored_sql;
mod stored_text;
mod table;
mod table_as;
mod temporary;
mod text_search;
mod trigger;
mod truncate;
mod types;
mod view;

use pgsub_planner::parse::ddl::{CreateTableAs, Ddl, ObjectKind};
use pgsub_types::Result;

use self::command_tag::command_name;
pub(crate) use self::depend::{Item, describe, pieces};
pub use self::editor::Editor;
pub(crate) use self::resolve::noun_of;
pub(crate) use self::table_as::select_into;
pub(crate) use self::temporary::{drop_temporary, end_transaction};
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
