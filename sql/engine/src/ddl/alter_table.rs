//! ALTER TABLE, which also alters views, sequences, indexes and composite types.

use pgsub_catalog::{Persistence, Relation, RelationKind, TriggerFiring};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ast::TableName;
use pgsub_planner::parse::ddl::{ColumnAction, ObjectKind, Rule, TableAction};
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, SqlState, bail, error};

use super::constraint::no_such_constraint;

use super::options::{change_options, set_options};
use super::resolve::{is_missing, not_for, with_article};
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
        TableAction::AlterColumn(
            _,
            ColumnAction::SetStatistics(_)
            | ColumnAction::SetStorage(_)
            | ColumnAction::ChangeOptions { .. }
            | ColumnAction::SetCompression(_),
        ) => ("ALTER COLUMN", &[MaterializedView]),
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

fn check_not_typed(action: &TableAction, table: &Relation) -> Result<()> {
    let what = match action {
        _ if table.of_type.is_none() => return Ok(()),
        TableAction::AddColumn { .. } => "add column to",
        TableAction::DropColumn { .. } => "drop column from",
        TableAction::AlterColumn(_, ColumnAction::SetType { .. }) => "alter column type of",
        TableAction::Inherit(_) => "change inheritance of",
        _ => return Ok(()),
    };
    bail!(WRONG_OBJECT_TYPE, "cannot {what} typed table")
}

pub(super) fn spares_readers(action: &TableAction) -> bool {
    use TableAction as A;
    match action {
        A::AddConstraint(constraint) => matches!(constraint.rule, pgsub_planner::parse::ddl::Rule::ForeignKey(_)),
        A::AlterColumn(_, action) => {
            matches!(action, ColumnAction::SetStatistics(_) | ColumnAction::ChangeOptions { .. })
        }
        A::DetachPartition { concurrently, .. } => *concurrently,
        A::ValidateConstraint(_) | A::AttachPartition(..) | A::AttachIndex(_) | A::ClusterOn(_) => true,
        A::SetFiring(..) | A::SetAllFiring(_) | A::SetOptions(_) | A::ResetOptions(_) => true,
        _ => false,
    }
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
        let Item::Object(oid) = item else {
            return actions.into_iter().try_for_each(|action| self.alter_index(item.oid(), &name.name.name, action));
        };
        let table = self.relation(oid)?;
        self.check_not_in_use(oid, "ALTER TABLE")?;
        let typed = self.typed_tables(&table, !name.only)?;
        self.check_independent_conversions(&table, &actions)?;
        for action in actions {
            check_not_typed(action, &table)?;
            self.alter_relation(&*self.relation(oid)?, action, !name.only)?;
            typed.iter().try_for_each(|&typed| self.alter_relation(&*self.relation(typed)?, action, true))?;
        }
        Ok(())
    }

    fn alter_index(&self, oid: Oid, name: &str, action: &TableAction) -> Result<()> {
        match action {
            TableAction::AttachIndex(own) => self.attach_index(oid, self.open_class(own, LockMode::AccessExclusive)?),
            TableAction::SetOptions(options) => {
                options.iter().try_for_each(super::options::check_index_option)?;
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

    fn set_all_firing(&self, table: &Relation, firing: TriggerFiring, recurse: bool) -> Result<()> {
        let has_foreign_keys =
            table.foreign_keys().next().is_some() || !self.catalog().foreign_keys_to(table.oid).is_empty();
        if has_foreign_keys && !self.is_superuser() {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied: the foreign keys of \"{}\" are system triggers",
                table.name
            );
        }
        let goes_down = recurse && table.kind == RelationKind::Partitioned;
        let skips = has_foreign_keys && firing == TriggerFiring::Disabled;
        for oid in if goes_down { self.family(table.oid) } else { vec![table.oid] } {
            self.update_relation(oid, |table| table.skips_foreign_keys = skips)?;
        }
        self.set_firing(table, None, firing, recurse)
    }

    /// Columns change type one after another here, whereas each USING means the row as it was.
    fn check_independent_conversions(&self, table: &Relation, actions: &[&TableAction]) -> Result<()> {
        let mut converted = Vec::new();
        for action in actions {
            let TableAction::AlterColumn(name, ColumnAction::SetType { using, .. }) = action else { continue };
            let read = using.as_ref().filter(|_| !converted.is_empty());
            let read = read
                .map(|using| self.bind_stored(using, RowScope::Table(table), Clause::Transform, Expected::Any))
                .transpose()?;
            let own = table.column_named(name).map(|column| column.id);
            if own.is_some_and(|own| converted.contains(&own)) {
                bail!(FEATURE_NOT_SUPPORTED, "cannot alter type of column \"{name}\" twice");
            } else if read.is_some_and(|(sql, _)| converted.iter().any(|&id| sql.uses_column(table.oid, id))) {
                bail!(
                    FEATURE_NOT_SUPPORTED,
                    "USING over a column whose type the same statement changes is not supported"
                );
            }
            converted.extend(own);
        }
        Ok(())
    }

    fn set_logged(&self, table: &Relation, is_logged: bool) -> Result<()> {
        let (catalog, name) = (self.catalog(), &table.name);
        if table.kind == RelationKind::Partitioned {
            let error = error!(WRONG_OBJECT_TYPE, "ALTER action SET LOGGED cannot be performed on relation \"{name}\"");
            return Err(error.with_detail(not_for(table)));
        }
        let (persistence, word, linked): (_, _, Vec<_>) = if is_logged {
            (
                Persistence::Permanent,
                "logged",
                table.foreign_keys().filter_map(|(_, key)| catalog.relation(key.referenced_table)).collect(),
            )
        } else {
            super::publication::check_may_be_unlogged(table)?;
            (
                Persistence::Unlogged,
                "unlogged",
                catalog.foreign_keys_to(table.oid).into_iter().map(|found| found.0).collect(),
            )
        };
        if let Some(other) = linked.iter().find(|other| other.oid != table.oid && other.persistence != persistence) {
            bail!(
                INVALID_TABLE_DEFINITION,
                "could not change table \"{name}\" to {word} because a foreign key links it with table \"{}\"",
                other.name
            );
        }
        let mut relations = self.owned_sequences(table.oid).into_iter().chain([table.oid]);
        relations.try_for_each(|oid| self.update_relation(oid, |relation| relation.persistence = persistence))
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
            A::DetachPartition { .. } if table.kind != RelationKind::Partitioned => {
                let error = error!(
                    WRONG_OBJECT_TYPE,
                    "ALTER action DETACH PARTITION cannot be performed on relation \"{}\"", table.name
                );
                Err(error.with_detail(not_for(table)))
            }
            A::DetachPartition { name, concurrently: false } => self.detach_partition(table, name),
            A::DetachPartition { name, .. } => self.detach_concurrently(table, name),
            A::FinishDetach(name) => self.finish_detach(name),
            A::SetFiring(name, firing) => self.set_firing(table, name.as_deref(), *firing, recurse),
            A::SetAllFiring(firing) => self.set_all_firing(table, *firing, recurse),
            A::SetRuleFiring(name, firing) => self.set_rule_firing(table, name, *firing),
            A::OfType(name) => self.set_table_type(table, name.as_ref()),
            A::RowSecurity(is_on) => self.update_relation(oid, |table| table.row_security = *is_on),
            A::ForceRowSecurity(is_on) => self.update_relation(oid, |table| table.force_row_security = *is_on),
            A::SetOptions(options) => {
                let mut table = self.draft(oid)?;
                set_options(&mut table, options)?;
                self.check_check_option(&*self.save(table)?)
            }
            A::ResetOptions(options) if options.iter().any(|option| option.value.is_some()) => {
                bail!(SYNTAX_ERROR, "RESET must not include values for parameters")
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
            A::SetLogged(is_logged) => self.set_logged(table, *is_logged),
            A::ClusterOn(name) => self.cluster_on(table, name.as_deref()),
            A::SetOwner(role) => self.set_owner(oid, self.role_named(role)?),
            A::Nothing => Ok(()),
        }
    }
}
