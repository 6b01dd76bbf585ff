//! The triggers that are enabled as REPLICA or ALWAYS, on apply and on a copy.

use std::sync::Arc;

use parking_lot::Mutex;
use pgsub_catalog::TriggerTiming;
use pgsub_types::{Batch, Result};

use super::local::operation_of;
use super::queue::Queue;
use super::{Event, Operation};
use crate::Context;
use crate::exec::Spool;
use crate::writer::layout::Layout;
use crate::writer::{ApplyWriter, Feed};

impl Layout {
    /// Runs `write` on the row as the BEFORE triggers leave it, unless they skip it. If `write` gives the row that it
    /// stored, or deleted, the AFTER triggers follow at once.
    pub(in crate::writer) fn apply_between_triggers(
        self: &Arc<Self>,
        context: &Context,
        [old, new]: [Option<&Batch>; 2],
        write: impl FnOnce(Batch) -> Result<Option<Batch>>,
    ) -> Result<()> {
        let context = &context.next_statement()?;
        let assigned = Vec::from_iter(self.relation.columns.iter().map(|column| column.name.clone()));
        let event = Event { context, layout: self, operation: operation_of(old, new), assigned: &assigned };
        let Some(written) = event.intercept(TriggerTiming::Before, old, new)?.map(write).transpose()?.flatten() else {
            return Ok(());
        };
        let mut queue = Queue::default();
        queue.push(event, self, old, new.and(Some(&written)))?;
        queue.fire(&context.next_statement()?, &[])
    }
}

/// A copy into a table with such triggers. They need a transaction, so its rows wait for the one that installs them.
pub(in crate::writer) struct TriggeredCopy {
    feed: Feed,
    rows: Mutex<Spool>,
}

impl TriggeredCopy {
    pub fn new(feed: &Feed) -> Self {
        TriggeredCopy { feed: feed.clone(), rows: Mutex::default() }
    }

    pub fn push(&self, context: &Context, sent: &Batch) -> Result<()> {
        self.rows.lock().push(sent.clone(), context)
    }

    pub fn rows(&self) -> u64 {
        self.rows.lock().rows()
    }

    pub fn read(&self, visit: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        let (mut rows, mut done) = (self.rows.lock(), 0);
        while let Some(sent) = rows.read(done, u64::MAX)? {
            done += sent.rows as u64;
            visit(&sent)?;
        }
        Ok(())
    }

    pub fn install(&self, context: &Context) -> Result<()> {
        let mut writer = ApplyWriter::open(context, &self.feed, &[])?;
        let layout = &*Layout::of(context, self.feed.table)?;
        let fire = |timing| {
            let context = &context.next_statement()?;
            Event { context, layout, operation: Operation::Insert, assigned: &[] }
                .fire_for_statement(timing, &Default::default())
        };
        fire(TriggerTiming::Before)?;
        let at = pgsub_types::datetime::timestamp::now();
        self.read(&mut |sent| {
            (0..sent.rows).try_for_each(|row| {
                let collision = writer.insert(context, &Vec::from_iter(sent.row(row)), at)?.pop();
                collision.map_or(Ok(()), |collision| Err(collision.error))
            })
        })?;
        fire(TriggerTiming::After)
    }
}
