//! A statement's writes to a table that has triggers: each row on its own, between its BEFORE and AFTER events.

use std::sync::Arc;

use pgsub_catalog::{RelationKind, TriggerTiming};
use pgsub_types::array::ArrayBuilder;
use pgsub_types::{Batch, Error, Result, Value, Vector, error, record};

use super::queue::Queue;
use super::{Event, Operation};
use crate::Context;
use crate::writer::change::Access;
use crate::writer::layout::Layout;
use crate::writer::local::OldRows;
use crate::writer::{RowId, TableWriter, Written, router};

/// What one statement has yet to fire.
#[derive(Default)]
pub(in crate::writer) struct Firings {
    operations: Vec<Operation>,
    assigned: Vec<String>,
    after_rows: Queue,
    /// For each operation the old and the new rows, where a trigger asks for them.
    transitions: [[Option<ArrayBuilder>; 2]; 3],
}

impl Firings {
    fn event<'a>(&'a self, context: &'a Context, layout: &'a Layout, operation: Operation) -> Event<'a> {
        Event { context, layout, operation, assigned: &self.assigned }
    }

    fn before(
        &self,
        context: &Context,
        layout: &Layout,
        old: Option<&Batch>,
        new: Option<&Batch>,
    ) -> Result<Option<Batch>> {
        self.event(context, layout, operation_of(old, new)).intercept(TriggerTiming::Before, old, new)
    }

    fn after(
        &mut self,
        context: &Context,
        layout: &Arc<Layout>,
        old: Option<&Batch>,
        new: Option<&Batch>,
    ) -> Result<()> {
        let operation = operation_of(old, new);
        self.after_rows.push(Event { context, layout, operation, assigned: &self.assigned }, layout, old, new)
    }

    /// The rows are in the shape of the statement's table.
    fn add_transition(&mut self, old: Option<&Batch>, new: Option<&Batch>) {
        for (table, row) in self.transitions[operation_of(old, new) as usize].iter_mut().zip([old, new]) {
            if let (Some(table), Some(row)) = (table, row) {
                table.push(record::pack(row.row(0)).datum());
            }
        }
    }

    pub fn end_statement(mut self, context: &Context, target: &Layout) -> Result<()> {
        let context = &context.next_statement()?;
        let finish = |table: Option<ArrayBuilder>| table.map_or(Value::Null, |table| table.finish());
        let tables = std::mem::take(&mut self.transitions).map(|pair| pair.map(finish));
        std::mem::take(&mut self.after_rows).fire(context, &tables)?;
        self.operations.iter().rev().try_for_each(|&operation| {
            self.event(context, target, operation).fire_for_statement(TriggerTiming::After, &tables[operation as usize])
        })
    }
}

pub(super) fn operation_of(old: Option<&Batch>, new: Option<&Batch>) -> Operation {
    match (old, new) {
        (None, _) => Operation::Insert,
        (_, None) => Operation::Delete,
        _ => Operation::Update,
    }
}

impl TableWriter {
    pub fn has_triggers(&self) -> bool {
        self.goes_row_by_row() || !self.target.relation.triggers.is_empty()
    }

    /// Whether it must be given one row at a time. A row that a trigger skips is then missing from what is written.
    pub fn goes_row_by_row(&self) -> bool {
        self.target.triggers.sees_rows
    }

    pub fn is_of_view(&self) -> bool {
        self.target.relation.kind == RelationKind::View
    }

    /// Fires the BEFORE triggers for the statement. `assigned` has the positions of the columns that an UPDATE sets.
    pub fn begin_statement(&mut self, context: &Context, operations: &[Operation], assigned: &[usize]) -> Result<()> {
        let table = &self.target.relation;
        let assigned = assigned.iter().map(|position| table.columns[*position].name.clone()).collect();
        let mut firings = Firings { operations: operations.to_vec(), assigned, ..Firings::default() };
        for &operation in operations {
            for trigger in table.triggers.iter().filter(|trigger| operation.fires(trigger)) {
                let wanted =
                    firings.transitions[operation as usize].iter_mut().zip([&trigger.old_table, &trigger.new_table]);
                wanted.filter(|(_, name)| name.is_some()).for_each(|(rows, _)| *rows = Some(ArrayBuilder::new()));
            }
            firings
                .event(context, &self.target, operation)
                .fire_for_statement(TriggerTiming::Before, &Default::default())?;
        }
        self.firings = Some(firings.into());
        Ok(())
    }

    fn firings(&mut self) -> &mut Firings {
        self.firings.get_or_insert_default()
    }

    fn nothing_written(&self) -> Written {
        Written { rows: Batch::default(), tables: Vec::new() }
    }

    /// Changes a view's row by its INSTEAD OF triggers.
    pub fn change_view(&mut self, context: &Context, old: Option<&Batch>, new: Option<&Batch>) -> Result<Written> {
        let view = self.target.clone();
        let row = self.firings().event(context, &view, operation_of(old, new)).intercept(
            TriggerTiming::InsteadOf,
            old,
            new,
        )?;
        Ok(row.map_or_else(|| self.nothing_written(), |rows| Written { rows, tables: vec![view.oid()] }))
    }

    /// The row as the BEFORE triggers of its table leave it.
    pub fn before_insert(&mut self, context: &Context, row: &Batch) -> Result<Option<Batch>> {
        let portion = router::route(Access::waiting(context), &self.target, row)?.swap_remove(0);
        let Some(row) = self.firings().before(context, &portion.layout, None, Some(&portion.rows))? else {
            return Ok(None);
        };
        if self.target.router.is_some() && router::first_misplaced(context, &portion.layout, &row)?.is_some() {
            if portion.layout.relation.triggers.iter().all(|trigger| trigger.parent.is_none()) {
                router::check_bounds(context, &portion.layout, &row)?;
            }
            let message = "moving row to another partition during a BEFORE FOR EACH ROW trigger is not supported";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        }
        portion.layout.reshape(&row, &self.target.relation).map(Some)
    }

    /// Inserts a row that has been through [`Self::before_insert`], if the table needs that.
    pub fn insert_intercepted(&mut self, context: &Context, row: &Batch) -> Result<Written> {
        let written = self.insert_rows(context, row)?;
        if self.goes_row_by_row() {
            self.after_insert(context, &written)?;
            self.firings().add_transition(None, Some(&written.rows));
        }
        Ok(written)
    }

    fn after_insert(&mut self, context: &Context, written: &Written) -> Result<()> {
        let holder = self.holder(context, written.tables[0])?;
        let new = self.target.reshape(&written.rows, &holder.relation)?;
        self.firings().after(context, &holder, None, Some(&new))
    }

    pub(in crate::writer) fn insert_firing(&mut self, context: &Context, row: &Batch) -> Result<Written> {
        if self.is_of_view() {
            return self.change_view(context, None, Some(row));
        }
        match self.before_insert(context, row)? {
            Some(row) => self.insert_intercepted(context, &row),
            None => Ok(self.nothing_written()),
        }
    }

    pub(in crate::writer) fn update_firing(
        &mut self,
        context: &Context,
        id: RowId<'_>,
        row: &Batch,
    ) -> Result<Written> {
        let (target, holder) = (self.target.clone(), self.holder(context, id.table)?);
        let old = read(context, &holder, id)?;
        let mut new = old.clone();
        holder
            .positions_of(&target.relation)?
            .into_iter()
            .zip(&row.columns)
            .for_each(|(at, values)| new.columns[at] = values.clone());
        // Generated columns are computed after the BEFORE triggers.
        for (values, _) in new.columns.iter_mut().zip(&holder.relation.columns).filter(|(_, it)| it.generated.is_some())
        {
            *values = Arc::new(Vector::constant(Value::Null, 1));
        }
        let Some(new) = self.before_change(context, &holder, id, &old, Some(&new))? else {
            return Ok(self.nothing_written());
        };

        // A child's own columns are written too, and a partition's row may move.
        let through = if target.router.is_some() { target.clone() } else { holder.clone() };
        let mut new = holder.reshape(&new, &through.relation)?;
        let is_moving = router::route(Access::waiting(context), &through, &new)?[0].layout.oid() != id.table;
        if is_moving {
            if self.before_change(context, &holder, id, &old, None)?.is_none() {
                return Ok(self.nothing_written());
            }
            self.firings().after(context, &holder, Some(&old), None)?;
            match self.before_insert(context, &new)? {
                Some(row) => new = row,
                None => return self.delete_rows(context, &[id]).map(|()| self.nothing_written()),
            }
        }
        self.target = through.clone();
        let written = self.update_rows(context, &[id], &new);
        self.target = target.clone();
        let mut written = written?;
        if is_moving {
            self.after_insert(context, &written)?;
        } else {
            self.firings().after(
                context,
                &holder,
                Some(&old),
                Some(&through.reshape(&written.rows, &holder.relation)?),
            )?;
        }
        written.rows = through.reshape(&written.rows, &target.relation)?;
        self.firings().add_transition(Some(&holder.reshape(&old, &target.relation)?), Some(&written.rows));
        Ok(written)
    }

    /// False if a trigger kept the row.
    pub(in crate::writer) fn delete_firing(&mut self, context: &Context, id: RowId<'_>) -> Result<bool> {
        let holder = self.holder(context, id.table)?;
        let old = read(context, &holder, id)?;
        if self.before_change(context, &holder, id, &old, None)?.is_none() {
            return Ok(false);
        }
        self.delete_rows(context, &[id])?;
        self.firings().after(context, &holder, Some(&old), None)?;
        let old = holder.reshape(&old, &self.target.relation)?;
        self.firings().add_transition(Some(&old), None);
        Ok(true)
    }

    fn before_change(
        &mut self,
        context: &Context,
        holder: &Layout,
        id: RowId<'_>,
        old: &Batch,
        new: Option<&Batch>,
    ) -> Result<Option<Batch>> {
        let changes = context.transaction().changes();
        let row = self.firings().before(context, holder, Some(old), new)?;
        if row.is_some() && context.transaction().changes() != changes {
            let now = Access::waiting(context).get(holder, id.key)?;
            let now = now.as_ref().map(|now| now.row.datums(&holder.stored)).transpose()?;
            if now.is_none_or(|now| record::pack(now) != record::pack(old.row(0))) {
                return Err(changed_by_trigger(operation_of(Some(old), new)));
            }
        }
        Ok(row)
    }
}

fn read(context: &Context, holder: &Layout, id: RowId<'_>) -> Result<Batch> {
    let mut row = OldRows::read(context, holder, &[id.key])?.rows;
    row.columns.truncate(holder.width());
    Ok(row)
}

pub fn changed_by_trigger(operation: Operation) -> Error {
    let verb = if operation == Operation::Delete { "deleted" } else { "updated" };
    error!(
        TRIGGERED_DATA_CHANGE_VIOLATION,
        "tuple to be {verb} was already modified by an operation triggered by the current command"
    )
    .with_hint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes to other rows.")
}
