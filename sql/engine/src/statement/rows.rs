//! What running a statement gives.

use std::sync::Arc;

use pgsub_types::{Batch, Result};

use crate::exec::Spool;
use crate::{CommandTag, Context, ResultColumn, exec};

pub enum Outcome {
    Done(CommandTag),
    Rows(Rows),
}

impl Outcome {
    pub fn drain(self, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<CommandTag> {
        match self {
            Outcome::Done(tag) => Ok(tag),
            Outcome::Rows(mut rows) => {
                while let Some(batch) = rows.next_batch()? {
                    each(batch)?;
                }
                Ok(rows.tag(rows.given))
            }
        }
    }
}

/// A result, read from its start to its end.
pub struct Rows {
    pub columns: Arc<[ResultColumn]>,
    /// What its values are to be written as text by.
    pub context: Context,
    source: Source,
    given: u64,
}

enum Source {
    Query(exec::Cursor),
    Computed(Spool, CommandTag),
}

impl Rows {
    pub(super) fn of_query(columns: Arc<[ResultColumn]>, cursor: exec::Cursor, context: Context) -> Rows {
        Rows { columns, context, source: Source::Query(cursor), given: 0 }
    }

    pub(crate) fn computed(columns: Arc<[ResultColumn]>, rows: Spool, tag: CommandTag, context: Context) -> Rows {
        Rows { columns, context, source: Source::Computed(rows, tag), given: 0 }
    }

    /// A small result that is already known.
    pub fn of_batch(
        columns: Arc<[ResultColumn]>,
        batch: Batch,
        command: &'static str,
        context: &Context,
    ) -> Result<Rows> {
        let mut spool = Spool::default();
        spool.push(batch, context)?;
        Ok(Rows::computed(columns, spool, CommandTag::Done(command.into()), context.clone()))
    }

    /// Never an empty batch.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.next_wanting(u64::MAX)
    }

    /// May give more than `wanted` rows, but locks none and calls no volatile function beyond them.
    pub(crate) fn next_wanting(&mut self, wanted: u64) -> Result<Option<Batch>> {
        self.context.interrupt().check()?;
        let batch = match &mut self.source {
            Source::Query(cursor) => cursor.next_up_to(&self.context, wanted as usize)?,
            Source::Computed(spool, _) => spool.read(self.given, u64::MAX)?,
        };
        self.given += batch.as_ref().map_or(0, |batch| batch.rows as u64);
        Ok(batch)
    }

    /// Whether they are those that a change returned.
    pub(crate) fn are_of_change(&self) -> bool {
        matches!(&self.source, Source::Computed(_, CommandTag::Counted(command, _)) if !matches!(*command, "SELECT" | "FETCH"))
    }

    /// The tag for a client that has just been sent `rows` rows.
    pub fn tag(&self, rows: u64) -> CommandTag {
        match &self.source {
            Source::Query(_) => CommandTag::Counted("SELECT", rows),
            Source::Computed(_, CommandTag::Counted(command, _)) => CommandTag::Counted(command, rows),
            Source::Computed(_, tag) => tag.clone(),
        }
    }
}
