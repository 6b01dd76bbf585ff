//! Checks that wait for the end of the statement or, if their constraint is deferred, of the transaction.

use std::sync::Arc;

use pgsub_catalog::Constraint;
use pgsub_types::{Datum, Error, Oid, Result, Value};

use super::change::Access;
use super::exclusion::Exclusion;
use super::foreign_key::Link;
use super::layout::{KeyLayout, Layout};
use super::local::OldRows;
use crate::Context;

/// With this many waiting, those that can already be settled are.
const WAITING_CHECKS_SOFT_MAX: usize = 8192;

pub(super) enum Check {
    /// A deferrable unique value had another holder when it was written.
    Unique { layout: Arc<Layout>, index: Oid, value: Vec<u8>, error: Error },
    /// The row with this key was written.
    Exclusion { exclusion: Arc<Exclusion>, table: Oid, key: Vec<u8> },
    /// A row now refers to this key.
    Referencing { link: Arc<Link>, key: Vec<Value> },
    /// A key that rows may refer to was deleted, or changed to `new`.
    Referenced { link: Arc<Link>, old: Vec<Value>, new: Option<Vec<Value>> },
}

/// One statement's checks, in the order that they arose.
#[derive(Default)]
pub(super) struct Checks {
    waiting: Vec<Check>,
    /// So many of the first were tried early and could not be settled.
    tried: usize,
}

impl Checks {
    pub fn push(&mut self, check: Check) {
        let is_repeat = matches!(
            (self.waiting.last(), &check),
            (Some(Check::Referencing { link: a, key: x }), Check::Referencing { link: b, key: y }) if Arc::ptr_eq(a, b) && x == y
        );
        if !is_repeat {
            self.waiting.push(check);
        }
    }

    /// Keeps a long statement's memory small. A parent that is found stays locked, so the check cannot come to fail.
    pub fn settle_early(&mut self, context: &Context) -> Result<()> {
        if self.waiting.len() - self.tried < WAITING_CHECKS_SOFT_MAX {
            return Ok(());
        }
        for check in self.waiting.split_off(self.tried) {
            match &check {
                Check::Referencing { link, key } if link.lock_parent(context, key)? => {}
                Check::Exclusion { .. } if check.violation(context)?.is_none() => {}
                _ => self.waiting.push(check),
            }
        }
        self.tried = self.waiting.len();
        Ok(())
    }

    /// Settles with one query for each foreign key what the deletion of many rows does to their children.
    fn settle_deletions(&mut self, context: &Context) -> Result<()> {
        let mut deleted: Vec<(Arc<Link>, Vec<&[Value]>)> = Vec::new();
        for check in &self.waiting {
            let Check::Referenced { link, old, new: None } = check else { continue };
            match deleted.iter_mut().find(|(known, _)| Arc::ptr_eq(known, link)) {
                Some((_, keys)) => keys.push(old),
                None => deleted.push((link.clone(), vec![old])),
            }
        }
        let mut settled = Vec::new();
        for (link, keys) in deleted.into_iter().filter(|(_, keys)| keys.len() > 1) {
            settled.extend(link.settle_deletions(context, &keys)?.then_some(link));
        }
        let is_settled = |link: &Arc<Link>| settled.iter().any(|known| Arc::ptr_eq(known, link));
        self.waiting.retain(|check| !matches!(check, Check::Referenced { link, new: None, .. } if is_settled(link)));
        Ok(())
    }

    pub fn end_statement(mut self, context: &Context) -> Result<()> {
        let transaction = context.transaction();
        if context.settings().is_replica {
            self.waiting.retain(|check| !matches!(check, Check::Referencing { .. } | Check::Referenced { .. }));
        } else if self.waiting.len() > 1 {
            self.settle_deletions(context)?;
        }
        for check in self.waiting {
            let deferrable = check.deferrable_constraint().filter(|constraint| constraint.deferrable);
            match deferrable
                .map(|constraint| (constraint.parent.unwrap_or(constraint.oid), constraint.initially_deferred))
            {
                Some((oid, initially)) if transaction.is_deferred(oid, initially) => {
                    transaction.defer(oid, check.changed_table(), move |context| {
                        let is_dropped = context.catalog().constraint(oid).is_none();
                        if is_dropped { Ok(()) } else { check.run(context) }
                    })
                }
                _ => check.run(context)?,
            }
        }
        Ok(())
    }
}

impl Check {
    pub fn unique(layout: &Arc<Layout>, index: &KeyLayout, row: &[Datum<'_>], error: Error) -> Check {
        let mut value = Vec::new();
        index.encode(|slot| row[slot], &mut value);
        Check::Unique { layout: layout.clone(), index: index.index, value, error }
    }

    /// `None` for a referential action other than NO ACTION, which is never put off.
    fn deferrable_constraint(&self) -> Option<&Constraint> {
        match self {
            Check::Unique { layout, index, .. } => layout.relation.constraint_of_index(*index),
            Check::Referencing { link, .. } => Some(&link.constraint),
            Check::Exclusion { exclusion, .. } => Some(&exclusion.constraint),
            Check::Referenced { link, new, .. } => link.takes_no_action(new.is_some()).then_some(&link.constraint),
        }
    }

    fn changed_table(&self) -> Oid {
        match self {
            Check::Unique { layout, .. } => layout.oid(),
            Check::Exclusion { table, .. } => *table,
            Check::Referencing { link, .. } => link.tables()[0],
            Check::Referenced { link, .. } => link.tables()[1],
        }
    }

    /// Of an exclusion constraint, by a row that is still there.
    fn violation(&self, context: &Context) -> Result<Option<Error>> {
        let Check::Exclusion { exclusion, table, key } = self else { return Ok(None) };
        let layout = Layout::of(context, *table)?;
        if Access::waiting(context).get(&layout, key)?.is_none() {
            return Ok(None);
        }
        let row = OldRows::read(context, &layout, &[key])?.rows;
        Ok(exclusion.conflict(context, &row, true)?.map(|keys| exclusion.violation(context, &keys, false)))
    }

    fn run(&self, context: &Context) -> Result<()> {
        match self {
            Check::Unique { layout, index, value, error } => {
                for index in Layout::of(context, layout.oid())?.indexes.iter().filter(|it| it.index == *index) {
                    if Access::waiting(context).keys_with(index, value, &[], 2)?.len() > 1 {
                        return Err(error.clone());
                    }
                }
                Ok(())
            }
            Check::Referencing { link, key } => link.require_parent(context, key),
            Check::Exclusion { .. } => self.violation(context)?.map_or(Ok(()), Err),
            Check::Referenced { link, old, new } => link.act_on_children(context, old, new.as_deref()),
        }
    }
}
