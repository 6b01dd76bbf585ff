//! AFTER triggers for rows, which wait for the end of the statement or, if deferred, of the transaction.

use std::sync::Arc;

use pgsub_catalog::TriggerTiming;
use pgsub_types::{BATCH_ROWS, Batch, Datum, Oid, Result, Value, VectorBuilder, bail};

use super::{Event, Operation};
use crate::Context;
use crate::exec::Spool;
use crate::writer::layout::Layout;

#[derive(Default)]
pub(super) struct Queue {
    /// The tables that have had events.
    layouts: Vec<Arc<Layout>>,
    /// A row for each firing: positions among the layouts, the triggers and the operations, then the old and new row.
    newest: [VectorBuilder; 5],
    older: Spool,
}

impl Queue {
    /// `layout` is the event's.
    pub fn push(
        &mut self,
        event: Event<'_>,
        layout: &Arc<Layout>,
        old: Option<&Batch>,
        new: Option<&Batch>,
    ) -> Result<()> {
        for trigger in event.triggers(TriggerTiming::After, true) {
            if !event.holds(trigger, old, new)? {
                continue;
            }
            let table = self.layouts.iter().rposition(|known| Arc::ptr_eq(known, layout)).unwrap_or_else(|| {
                self.layouts.push(layout.clone());
                self.layouts.len() - 1
            });
            let (old, new) = (event.record(old), event.record(new));
            let positions = [table, trigger, event.operation as usize].map(|position| Datum::Int(position as i64));
            let firing = positions.into_iter().chain([old.datum(), new.datum()]);
            self.newest.iter_mut().zip(firing).for_each(|(column, datum)| column.push(datum));
            if self.newest[0].len() == BATCH_ROWS {
                self.set_aside(event.context)?;
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, context: &Context) -> Result<()> {
        let rows = self.newest[0].len();
        self.older.push(Batch::from_builders(&mut self.newest, rows), context)
    }

    /// `tables` has the transition tables of each operation.
    pub fn fire(mut self, context: &Context, tables: &[[Value; 2]]) -> Result<()> {
        self.set_aside(context)?;
        let mut done = 0;
        while let Some(firings) = self.older.read(done, u64::MAX)? {
            done += firings.rows as u64;
            for row in 0..firings.rows {
                context.interrupt().check()?;
                let [table, trigger, operation] =
                    [0, 1, 2].map(|column| firings.columns[column].get(row).int() as usize);
                let (layout, rows) =
                    (&self.layouts[table], [3, 4].map(|column| firings.columns[column].get(row).to_value()));
                let tables = tables.get(operation).cloned().unwrap_or_default();
                fire_or_defer(context, layout, trigger, Operation::ALL[operation], rows, tables)?;
            }
        }
        Ok(())
    }
}

fn fire_or_defer(
    context: &Context,
    layout: &Arc<Layout>,
    position: usize,
    operation: Operation,
    rows: [Value; 2],
    tables: [Value; 2],
) -> Result<()> {
    let call = move |context: &Context, layout: &Layout, rows| {
        Event { context, layout, operation, assigned: &[] }.call(position, rows, tables.clone()).map(drop)
    };
    let trigger = &layout.relation.triggers[position];
    let (oid, constraint): (Oid, Oid) = (trigger.oid, trigger.parent.unwrap_or(trigger.oid));
    if !trigger.deferrable || !context.transaction().is_deferred(constraint, trigger.initially_deferred) {
        return call(context, layout, rows);
    }
    let (layout, nesting, user) = (layout.clone(), context.nesting().clone(), context.user());
    context.transaction().defer(constraint, layout.oid(), move |context| {
        let is_dropped = context.catalog().container(oid).is_none();
        // It runs with the rights of whoever wrote the row.
        let context = context.with_nesting(nesting.clone());
        let context = if context.user() == user { context } else { context.as_user(user) };
        if is_dropped {
            return Ok(());
        }
        let now = Layout::of(&context, layout.oid())?;
        if !now.stored.iter().map(|column| column.id).eq(layout.stored.iter().map(|column| column.id)) {
            bail!(OBJECT_IN_USE, "cannot alter \"{}\" because it has pending trigger events", now.relation.name);
        }
        call(&context, &layout, rows.clone())
    });
    Ok(())
}
