//! Which of a table's triggers fire, and calling them. Rows here are batches of one row, in their table's shape.

mod local;
mod queue;
mod replicated;

use std::sync::Arc;

use pgsub_catalog::{Relation, Trigger, TriggerFiring, TriggerTiming};
use pgsub_types::{Batch, Datum, Oid, Result, Value, Vector, record, row};

pub(super) use self::local::Firings;
pub use self::local::changed_by_trigger;
pub(super) use self::replicated::TriggeredCopy;
use super::formula::Formula;
use super::layout::Layout;
use crate::Context;
use crate::routine::Firing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Insert,
    Update,
    Delete,
    Truncate,
}

impl Operation {
    const ALL: [Operation; 4] = [Self::Insert, Self::Update, Self::Delete, Self::Truncate];

    fn name(self) -> &'static str {
        ["INSERT", "UPDATE", "DELETE", "TRUNCATE"][self as usize]
    }

    fn fires(self, trigger: &Trigger) -> bool {
        [trigger.on_insert, trigger.on_update, trigger.on_delete, trigger.on_truncate][self as usize]
    }
}

/// What a layout knows of triggers.
pub(super) struct Triggers {
    /// WHEN, by the trigger's position.
    conditions: Vec<Option<Formula>>,
    /// The table, or one that it passes rows to, has a trigger that needs to see them.
    sees_rows: bool,
    /// One of those tables has a trigger that fires for replicated changes.
    pub fire_on_apply: bool,
}

impl Triggers {
    pub fn of(context: &Context, table: &Relation) -> Triggers {
        let catalog = context.transaction().catalog();
        let below = if catalog.has_children(table.oid) { catalog.descendants(table.oid) } else { Vec::new() };
        let all = || table.triggers.iter().chain(below.iter().flat_map(|child| &child.triggers));
        let condition = |trigger: &Trigger| Some(Formula::over_old_and_new(context, table, trigger.when.as_ref()?));
        Triggers {
            conditions: table.triggers.iter().map(condition).collect(),
            sees_rows: all().any(|it| it.for_each_row || it.old_table.is_some() || it.new_table.is_some()),
            fire_on_apply: all().any(|trigger| is_enabled(trigger, true)),
        }
    }
}

fn is_enabled(trigger: &Trigger, is_replica: bool) -> bool {
    match trigger.firing {
        TriggerFiring::Origin => !is_replica,
        TriggerFiring::Replica => is_replica,
        TriggerFiring::Always => true,
        TriggerFiring::Disabled => false,
    }
}

/// An operation on one table, by a statement or by apply.
#[derive(Clone, Copy)]
struct Event<'a> {
    context: &'a Context,
    layout: &'a Layout,
    operation: Operation,
    /// The names of the columns that an UPDATE sets.
    assigned: &'a [String],
}

impl<'a> Event<'a> {
    /// The positions of the triggers that fire if their condition holds.
    fn triggers(self, timing: TriggerTiming, for_each_row: bool) -> impl Iterator<Item = usize> + 'a {
        let table = &self.layout.relation;
        let is_assigned = move |trigger: &Trigger| {
            let mut watched = table.columns.iter().filter(|column| trigger.update_columns.contains(&column.id));
            watched.any(|column| self.assigned.contains(&column.name) || self.changes_generated(column))
        };
        (0..table.triggers.len()).filter(move |position| {
            let trigger = &table.triggers[*position];
            (trigger.timing, trigger.for_each_row) == (timing, for_each_row)
                && self.operation.fires(trigger)
                && is_enabled(trigger, self.context.settings().is_replica)
                && (self.operation != Operation::Update || trigger.update_columns.is_empty() || is_assigned(trigger))
        })
    }

    fn changes_generated(self, column: &pgsub_catalog::Column) -> bool {
        let table = &self.layout.relation;
        let mut assigned = table.columns.iter().filter(|input| self.assigned.contains(&input.name));
        (column.generated.as_ref())
            .is_some_and(|it| assigned.any(|input| it.expression.uses_column(table.oid, input.id)))
    }

    fn holds(self, trigger: usize, old: Option<&Batch>, new: Option<&Batch>) -> Result<bool> {
        let Some(condition) = &self.layout.triggers.conditions[trigger] else { return Ok(true) };
        let (width, null) = (self.layout.width(), Arc::new(Vector::constant(Value::Null, 1)));
        let columns =
            |row: Option<&Batch>| row.map_or_else(|| vec![null.clone(); width], |row| row.columns[..width].to_vec());
        let both = Batch::new([columns(old), columns(new)].concat(), 1);
        Ok(condition.evaluate(self.context, &both)?.get(0) == Datum::Bool(true))
    }

    fn record(self, row: Option<&Batch>) -> Value {
        row.map_or(Value::Null, |row| record::pack(row.row(0).take(self.layout.width())))
    }

    /// `rows` and `tables` are the old, then the new.
    fn call(self, trigger: usize, [old, new]: [Value; 2], tables: [Value; 2]) -> Result<Value> {
        let (table, operation) = (&*self.layout.relation, self.operation.name());
        let firing = Firing { table, trigger: &table.triggers[trigger], operation, old, new, tables };
        if firing.trigger.is_mirrored {
            self.context.confined().call_trigger(firing)
        } else {
            self.context.call_trigger(firing)
        }
    }

    /// Passes a row through the BEFORE or INSTEAD OF triggers. Gives the new row as they leave it or, for a DELETE, the
    /// old one; `None` if one of them says to skip it.
    fn intercept(self, timing: TriggerTiming, old: Option<&Batch>, new: Option<&Batch>) -> Result<Option<Batch>> {
        let mut new = new.cloned();
        for trigger in self.triggers(timing, true) {
            if !self.holds(trigger, old, new.as_ref())? {
                continue;
            }
            let Value::Bytes(packed) =
                self.call(trigger, [self.record(old), self.record(new.as_ref())], Default::default())?
            else {
                return Ok(None);
            };
            if let Some(new) = &mut new {
                let fields = row::Reader::new(&packed).chain(std::iter::repeat(Datum::Null)).take(self.layout.width());
                *new = super::apply::one_row(&Vec::from_iter(fields));
            }
        }
        Ok(new.or_else(|| old.cloned()))
    }

    fn fire_for_statement(self, timing: TriggerTiming, tables: &[Value; 2]) -> Result<()> {
        for trigger in self.triggers(timing, false) {
            if self.holds(trigger, None, None)? {
                self.call(trigger, Default::default(), tables.clone())?;
            }
        }
        Ok(())
    }
}

pub fn fire_on_truncate(context: &Context, table: Oid, timing: TriggerTiming) -> Result<()> {
    if super::layout::relation(context, table)?.triggers.iter().all(|trigger| !trigger.on_truncate) {
        return Ok(());
    }
    let (context, layout) = (&context.next_statement()?, &*Layout::of(context, table)?);
    Event { context, layout, operation: Operation::Truncate, assigned: &[] }
        .fire_for_statement(timing, &Default::default())
}
