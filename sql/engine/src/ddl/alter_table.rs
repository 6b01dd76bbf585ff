//! ALTER TABLE, which also alters views, sequences, indexes and composite types.

use pgsub_catalog::{Persistence, Relation, RelationKind};
use pgsub_planner::parse::ast::TableName;
use pgsub_planner::parse::ddl::{ColumnAction, ObjectKind, Rule, TableAction};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, SqlState, bail, error};

use super::constraint::no_such_constraint;
use super::index::index_named;
use super::resolve::{is_missing, not_for, with_article};
use super::table::{change_options, set_options};
use super::{Editor, Item};

/// Actions run in passes, so that one statement can drop a thing and add it again in either order.
fn pass(action: &TableAction) -> u8 {
    use ColumnAction::{DropExpression, DropIdentity, DropNotNull, SetDefault, SetNotNull, SetType};
    match action {
        TableAction::DropColumn { .. }
        | TableAction::DropConstraint { .. }
        | TableAction::AlterColumn(_, DropNotNull | SetDefault(None) | DropIdentity { .. } | DropExpression { .. }) => {
            0
        }
        TableAction::AlterColumn(_, SetType { .. }) => 1,
        TableAction::AddColumn { .. } => 2,
        TableAction::AlterColumn(_, SetNotNull) => 3,
        TableAction::AddConstraint(constraint) if !matches!(constraint.rule, Rule::ForeignKey(_)) => 3,
        _ => 4,
    }
}

fn check_applies(action: &TableAction, relation: &Relation) -> Result<()> {
    use RelationKind::{Composite, MaterializedView, Sequence, View};
    let (name, also): (_, &[RelationKind]) = match action {
        TableAction::SetOwner(_) | TableAction::Nothing => return Ok(()),
        TableAction::AddColumn { .. } => ("ADD COLUMN", &[Composite]),
        TableAction::DropColumn { .. } => ("DROP COLUMN", &[Composite]),
        TableAction::AlterColumn(_, ColumnAction::SetType { .. }) => ("ALTER COLUMN ... SET DATA TYPE", &[Composite]),
        TableAction::AlterColumn(_, ColumnAction::SetDefault(_)) => ("ALTER COLUMN ... SET DEFAULT", &[View]),
        TableAction::AlterColumn(_, ColumnAction::SetNotNull) => ("ALTER COLUMN ... SET NOT NULL", &[]),
        TableAction::AlterColumn(_, ColumnAction::DropNotNull) => ("ALTER COLUMN ... DROP NOT NULL", &[]),
        TableAction::AlterColumn(_, ColumnAction::SetStatistics(_) | ColumnAction::SetStorage(_)) => {
            ("ALTER COLUMN", &[MaterializedView])
        }
        TableAction::AlterColumn(..) => ("ALTER COLUMN", &[]),
        TableAction::AddConstraint(_) => ("ADD CONSTRAINT", &[]),
        TableAction::DropConstraint { .. } => ("DROP CONSTRAINT", &[]),
        TableAction::SetOptions(_) | TableAction::ResetOptions(_) => ("SET", &[View, MaterializedView]),
        TableAction::SetLogged(_) => ("SET LOGGED", &[Sequence]),
        TableAction::ClusterOn(_) => ("CLUSTER ON", &[MaterializedView]),
        TableAction::ReplicaIdentity(_) => ("REPLICA IDENTITY", &[MaterializedView]),
        _ => ("for tables", &[]),
    };
    if relation.is_table() || also.contains(&relation.kind) {
        return Ok(());
    }
    Err(error!(WRONG_OBJECT_TYPE, "ALTER action {name} cannot be performed on relation \"{}\"", relation.name)
        .with_detail(not_for(relation)))
}

impl Editor {
    /// The relation or index that an ALTER of `kind` names; ALTER TABLE may name any. `None` if IF EXISTS skips it.
    pub(super) fn open_altered(
        &self,
        kind: ObjectKind,
        name: &pgsub_planner::parse::ast::QualifiedName,
        if_exists: bool,
    ) -> Result<Option<Item>> {
        let item = match self.open_class(name, LockMode::AccessExclusive) {
            Err(error) if if_exists && is_missing(&error) => {
                let error = pgsub_types::Error::new(
                    SqlState::UNDEFINED_TABLE,
                    format!("relation \"{}\" does not exist", name.name),
                );
                return self.skip_or_fail(true, error).map(|()| None);
            }
            item => item?,
        };
        match (kind, self.class_kind(item)?) {
            (ObjectKind::Table, ObjectKind::Type) => {
                Err(error!(WRONG_OBJECT_TYPE, "\"{}\" is a composite type", name.name)
                    .with_hint("Use ALTER TYPE instead."))
            }
            (ObjectKind::Table, _) => Ok(Some(item)),
            (wanted, found) if wanted == found => Ok(Some(item)),
            (ObjectKind::Type, _) => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a composite type", name.name),
            _ => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not {}", name.name, with_article(kind)),
        }
    }

    pub(super) fn alter_table(
        &self,
        kind: ObjectKind,
        name: &TableName,
        if_exists: bool,
        actions: &[TableAction],
    ) -> Result<()> {
        let Some(item) = self.open_altered(kind, &name.name, if_exists)? else { return Ok(()) };
        let mut actions: Vec<&TableAction> = actions.iter().collect();
        actions.sort_by_key(|action| pass(action));
        actions.into_iter().try_for_each(|action| match item {
            Item::Index(index) => self.alter_index(index, &name.name.name, action),
            _ => self.alter_relation(&*self.relation(item.oid())?, action, !name.only),
        })
    }

    fn alter_index(&self, oid: Oid, name: &str, action: &TableAction) -> Result<()> {
        match action {
            TableAction::AttachIndex(own) => self.attach_index(oid, self.open_class(own, LockMode::AccessExclusive)?),
            TableAction::SetOptions(options) => {
                self.change_index(oid, |index| change_options(&mut index.options, options, false))
            }
            TableAction::ResetOptions(options) => {
                self.change_index(oid, |index| change_options(&mut index.options, options, true))
            }
            TableAction::SetOwner(_) => {
                let warning = error!(WRONG_OBJECT_TYPE, "cannot change owner of index \"{name}\"");
                self.statement.warning(warning.with_hint("Change the ownership of the index's table instead."));
                Ok(())
            }
            TableAction::Nothing => Ok(()),
            _ => Err(error!(WRONG_OBJECT_TYPE, "ALTER action cannot be performed on relation \"{name}\"")
                .with_detail("This operation is not supported for indexes.")),
        }
    }

    fn alter_relation(&self, table: &Relation, action: &TableAction, recurse: bool) -> Result<()> {
        use TableAction as A;
        check_applies(action, table)?;
        let oid = table.oid;
        match action {
            A::AddColumn { column, if_not_exists } => self.add_column(table, column, *if_not_exists, recurse),
            A::DropColumn { name, if_exists, cascade } => self.drop_column(table, name, *if_exists, recurse, *cascade),
            A::AlterColumn(name, action) => self.alter_column(table, name, action, recurse),
            A::AddConstraint(constraint) => self.add_constraint(oid, constraint, recurse),
            A::AlterConstraint(name, attributes) => self.alter_constraint(table, name, *attributes),
            A::ValidateConstraint(name) => self.validate_constraint(table, name),
            A::DropConstraint { name, if_exists, cascade } => match table.constraint_named(name) {
                Some(constraint) => self.drop_constraint(table, constraint, recurse, *cascade),
                None => self.skip_or_fail(*if_exists, no_such_constraint(table, name)),
            },
            A::ReplicaIdentity(identity) => self.set_replica_identity(table, identity),
            A::Inherit(parent) => self.change_parent(oid, parent, true),
            A::NoInherit(parent) => self.change_parent(oid, parent, false),
            A::AttachPartition(partition, bound) => self.attach_partition(table, partition, bound),
            A::AttachIndex(_) => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not an index", table.name),
            A::DetachPartition(partition) => self.detach_partition(table, partition),
            A::SetFiring(name, firing) => self.set_firing(table, name.as_deref(), *firing, recurse),
            A::RowSecurity(is_on) => self.update_relation(oid, |table| table.row_security = *is_on),
            A::ForceRowSecurity(is_on) => self.update_relation(oid, |table| table.force_row_security = *is_on),
            A::SetOptions(options) => {
                let mut table = self.draft(oid)?;
                set_options(&mut table, options)?;
                self.save(table).map(drop)
            }
            A::ResetOptions(options) => {
                self.update_relation(oid, |table| change_options(&mut table.options, options, true))
            }
            A::SetLogged(_) if table.is_temporary() => {
                bail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot change logged status of table \"{}\" because it is temporary",
                    table.name
                )
            }
            A::SetLogged(true) => self.update_relation(oid, |table| table.persistence = Persistence::Permanent),
            A::SetLogged(false) => {
                super::publication::check_may_be_unlogged(table)?;
                self.update_relation(oid, |table| table.persistence = Persistence::Unlogged)
            }
            A::ClusterOn(name) => {
                let chosen = name.as_ref().map(|name| index_named(table, name)).transpose()?.map(|index| index.oid);
                self.update_relation(oid, |table| {
                    table.indexes.iter_mut().for_each(|index| index.clustered = Some(index.oid) == chosen)
                })
            }
            A::SetOwner(role) => self.set_owner(oid, self.role_named(role)?),
            A::Nothing => Ok(()),
        }
    }
}
