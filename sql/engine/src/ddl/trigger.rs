//! Creating, renaming, enabling and disabling triggers.

use pgsub_catalog::{Privileges, Relation, RelationKind, Trigger, TriggerFiring, TriggerTiming};
use pgsub_planner::bind::{Clause, Expected, RowScope};
use pgsub_planner::parse::ddl::CreateTrigger;
use pgsub_storage::LockMode;
use pgsub_types::{Oid, Result, bail, error, oid};

use super::Editor;
use super::column::translate_columns;
use super::resolve::{column_of, not_for};
use super::stored_sql::translate;

fn check_fits(trigger: &Trigger, table: &Relation) -> Result<()> {
    let (name, is_instead) = (&table.name, trigger.timing == TriggerTiming::InsteadOf);
    let wrong_kind =
        |detail| Err(error!(WRONG_OBJECT_TYPE, "\"{name}\" is a {}", table.kind.noun()).with_detail(detail));
    match table.kind {
        RelationKind::View if trigger.on_truncate => wrong_kind("Views cannot have TRUNCATE triggers."),
        RelationKind::View if trigger.for_each_row && !is_instead => {
            wrong_kind("Views cannot have row-level BEFORE or AFTER triggers.")
        }
        RelationKind::View if is_instead && !trigger.for_each_row => {
            bail!(FEATURE_NOT_SUPPORTED, "INSTEAD OF triggers must be FOR EACH ROW")
        }
        RelationKind::View => Ok(()),
        _ if !table.is_table() => {
            Err(error!(WRONG_OBJECT_TYPE, "relation \"{name}\" cannot have triggers").with_detail(not_for(table)))
        }
        _ if is_instead => wrong_kind("Tables cannot have INSTEAD OF triggers."),
        _ if trigger.on_truncate && trigger.for_each_row => {
            bail!(FEATURE_NOT_SUPPORTED, "TRUNCATE FOR EACH ROW triggers are not supported")
        }
        _ => Ok(()),
    }
}

fn duplicate(name: &str, table: &Relation) -> pgsub_types::Error {
    error!(DUPLICATE_OBJECT, "trigger \"{name}\" for relation \"{}\" already exists", table.name)
}

impl Editor {
    pub(super) fn create_trigger(&self, create: &CreateTrigger) -> Result<()> {
        let table = self.use_relation(&create.table, LockMode::ShareRowExclusive)?;
        let mut trigger = create.trigger.clone();
        check_fits(&trigger, &table)?;
        self.require_privilege(&table, Privileges::TRIGGER)?;
        let (function, result) = self.support_function(&create.function, &[])?;
        if result != oid::TRIGGER {
            bail!(INVALID_OBJECT_DEFINITION, "function {} must return type trigger", create.function);
        }
        if !self.is_superuser()
            && self.catalog().routine(function).is_some_and(|it| !self.catalog().can_execute(self.user(), it))
        {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for function {}", create.function.name);
        }
        trigger.function = function;
        trigger.update_columns =
            create.update_columns.iter().map(|name| Ok(column_of(&table, name)?.id)).collect::<Result<_>>()?;
        let store =
            |when| self.store_expr(when, RowScope::Trigger(&table), Clause::TriggerCondition, Expected::Boolean);
        trigger.when = create.when.as_ref().map(store).transpose()?.map(|(sql, _)| sql);
        self.add_trigger(table.oid, trigger, create.or_replace)
    }

    /// Triggers are kept in the order of their names, in which they fire.
    fn add_trigger(&self, oid: Oid, mut trigger: Trigger, or_replace: bool) -> Result<()> {
        self.lock(oid, LockMode::ShareRowExclusive)?;
        let mut table = Relation::clone(&*self.relation(oid)?);
        let old = table.triggers.extract_if(.., |old| old.name == trigger.name).last();
        trigger.oid = match old {
            Some(old) if or_replace && (old.parent.is_none() || trigger.parent.is_some()) => old.oid,
            Some(_) => return Err(duplicate(&trigger.name, &table)),
            None => self.new_oid(),
        };
        table.triggers.push(trigger.clone());
        table.triggers.sort_by(|a, b| a.name.cmp(&b.name));
        self.put(table.clone())?;
        let partitions = self.children(oid).into_iter().filter(|_| table.kind == RelationKind::Partitioned);
        partitions.into_iter().try_for_each(|partition| self.copy_trigger(&trigger, &table, partition, or_replace))
    }

    /// Gives a partition its copy of a row trigger.
    pub(super) fn copy_trigger(
        &self,
        trigger: &Trigger,
        parent: &Relation,
        partition: Oid,
        or_replace: bool,
    ) -> Result<()> {
        let table = self.relation(partition)?;
        let copy = Trigger {
            update_columns: translate_columns(&trigger.update_columns, parent, &table),
            when: trigger.when.as_ref().map(|sql| translate(sql, parent, &table)),
            parent: Some(trigger.oid),
            comment: None,
            ..trigger.clone()
        };
        if trigger.for_each_row { self.add_trigger(partition, copy, or_replace) } else { Ok(()) }
    }

    /// Changes a trigger and, with `recurse`, the partitions' copies of it.
    fn change_trigger(
        &self,
        oid: Oid,
        recurse: bool,
        change: &dyn Fn(&Relation, &mut Trigger) -> Result<()>,
    ) -> Result<()> {
        let before = self.relation(self.object(oid)?.oid())?;
        let mut table = self.draft(before.oid)?;
        table
            .triggers
            .iter_mut()
            .filter(|trigger| trigger.oid == oid)
            .try_for_each(|trigger| change(&before, trigger))?;
        table.triggers.sort_by(|a, b| a.name.cmp(&b.name));
        self.put(table)?;
        let catalog = self.catalog();
        let copies = catalog
            .children(before.oid)
            .flat_map(|child| &child.triggers)
            .filter(|copy| recurse && copy.parent == Some(oid));
        copies.into_iter().try_for_each(|copy| self.change_trigger(copy.oid, true, change))
    }

    pub(super) fn rename_trigger(&self, oid: Oid, to: &str) -> Result<()> {
        self.change_trigger(oid, true, &|table, trigger| {
            if trigger.oid == oid && trigger.parent.is_some() {
                bail!(FEATURE_NOT_SUPPORTED, "cannot rename trigger \"{}\" on table \"{}\"", trigger.name, table.name);
            } else if table.triggers.iter().any(|other| other.name == to && other.oid != trigger.oid) {
                return Err(duplicate(to, table));
            }
            trigger.name = to.into();
            Ok(())
        })
    }

    /// With no name, of all the table's triggers.
    pub(super) fn set_firing(
        &self,
        table: &Relation,
        name: Option<&str>,
        firing: TriggerFiring,
        recurse: bool,
    ) -> Result<()> {
        if let Some(name) = name.filter(|name| table.triggers.iter().all(|trigger| trigger.name != *name)) {
            bail!(UNDEFINED_OBJECT, "trigger \"{name}\" for table \"{}\" does not exist", table.name);
        }
        table.triggers.iter().filter(|trigger| name.is_none_or(|name| trigger.name == name)).try_for_each(|trigger| {
            self.change_trigger(trigger.oid, recurse, &|_, trigger| {
                trigger.firing = firing;
                Ok(())
            })
        })
    }
}
