//! Creating, renaming, enabling and disabling triggers.

use pgsub_catalog::{Privileges, Relation, RelationKind, Trigger, TriggerFiring, TriggerTiming};
use pgsub_planner::bind::{Clause, Expected, RowExpr, RowScope};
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

fn check_transition_tables(trigger: &Trigger, table: &Relation, has_column_list: bool) -> Result<()> {
    let events = [trigger.on_insert, trigger.on_update, trigger.on_delete].into_iter().filter(|on| *on).count();
    if trigger.old_table.is_none() && trigger.new_table.is_none() {
        return Ok(());
    } else if table.kind == RelationKind::View {
        return Err(error!(WRONG_OBJECT_TYPE, "\"{}\" is a view", table.name)
            .with_detail("Triggers on views cannot have transition tables."));
    } else if trigger.for_each_row && (table.kind == RelationKind::Partitioned || !table.parents.is_empty()) {
        bail!(
            FEATURE_NOT_SUPPORTED,
            "ROW triggers with transition tables are not supported on partitioned tables, partitions or inheritance children"
        );
    } else if trigger.timing != TriggerTiming::After {
        bail!(INVALID_OBJECT_DEFINITION, "transition table name can only be specified for an AFTER trigger");
    } else if trigger.on_truncate {
        bail!(FEATURE_NOT_SUPPORTED, "TRUNCATE triggers with transition tables are not supported");
    } else if events > 1 {
        bail!(FEATURE_NOT_SUPPORTED, "transition tables cannot be specified for triggers with more than one event");
    } else if has_column_list {
        bail!(FEATURE_NOT_SUPPORTED, "transition tables cannot be specified for triggers with column lists");
    } else if trigger.new_table.is_some() && trigger.on_delete {
        bail!(INVALID_OBJECT_DEFINITION, "NEW TABLE can only be specified for an INSERT or UPDATE trigger");
    } else if trigger.old_table.is_some() && trigger.on_insert {
        bail!(INVALID_OBJECT_DEFINITION, "OLD TABLE can only be specified for a DELETE or UPDATE trigger");
    } else if trigger.old_table == trigger.new_table {
        bail!(INVALID_OBJECT_DEFINITION, "OLD TABLE name and NEW TABLE name cannot be the same");
    }
    Ok(())
}

/// A condition can read only the rows that each of the trigger's events has.
fn check_condition(trigger: &Trigger, table: &Relation, condition: &RowExpr) -> Result<()> {
    let (read, (old, new)) = (condition.expr.columns(), condition.inputs.split_at(table.columns.len()));
    let [reads_old, reads_new] = [old, new].map(|ids| ids.iter().any(|id| read.contains(*id)));
    if read.iter().any(|id| !condition.inputs.contains(&id) && Some(id) != condition.table_oid) {
        bail!(FEATURE_NOT_SUPPORTED, "a trigger's WHEN condition cannot reference NEW system columns");
    }
    let reads_generated =
        table.columns.iter().zip(new).any(|(column, id)| column.generated.is_some() && read.contains(*id));
    let problem = match () {
        () if (reads_old || reads_new) && !trigger.for_each_row => {
            "statement trigger's WHEN condition cannot reference column values"
        }
        () if reads_old && trigger.on_insert => "INSERT trigger's WHEN condition cannot reference OLD values",
        () if reads_new && trigger.on_delete => "DELETE trigger's WHEN condition cannot reference NEW values",
        () if reads_generated && trigger.timing == TriggerTiming::Before => {
            "BEFORE trigger's WHEN condition cannot reference NEW generated columns"
        }
        () => return Ok(()),
    };
    bail!(INVALID_OBJECT_DEFINITION, "{problem}")
}

fn duplicate(name: &str, table: &Relation) -> pgsub_types::Error {
    error!(DUPLICATE_OBJECT, "trigger \"{name}\" for relation \"{}\" already exists", table.name)
}

impl Editor {
    pub(super) fn create_trigger(&self, create: &CreateTrigger) -> Result<()> {
        let table = self.use_relation(&create.table, LockMode::ShareRowExclusive)?;
        let mut trigger = create.trigger.clone();
        check_fits(&trigger, &table)?;
        check_transition_tables(&trigger, &table, !create.update_columns.is_empty())?;
        if trigger.timing == TriggerTiming::InsteadOf && (create.when.is_some() || !create.update_columns.is_empty()) {
            let what = if create.when.is_some() { "WHEN conditions" } else { "column lists" };
            bail!(FEATURE_NOT_SUPPORTED, "INSTEAD OF triggers cannot have {what}");
        }
        self.require_privilege(&table, Privileges::TRIGGER)?;
        let (function, result) = self.support_function(&create.function, &[])?;
        if result != oid::TRIGGER {
            bail!(INVALID_OBJECT_DEFINITION, "function {} must return type trigger", create.function);
        }
        (trigger.function, trigger.is_mirrored) = (function, self.mirroring.is_some());
        if let Some(name) = create
            .update_columns
            .iter()
            .enumerate()
            .find_map(|(at, name)| create.update_columns[..at].contains(name).then_some(name))
        {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
        }
        trigger.update_columns =
            create.update_columns.iter().map(|name| Ok(column_of(&table, name)?.id)).collect::<Result<_>>()?;
        let store =
            |when| self.store_expr(when, RowScope::Trigger(&table), Clause::TriggerCondition, Expected::Boolean);
        if let Some((sql, bound)) = create.when.as_ref().map(store).transpose()? {
            bound.map_or(Ok(()), |bound| check_condition(&trigger, &table, &bound))?;
            trigger.when = Some(sql);
        }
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
