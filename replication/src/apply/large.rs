//! A large transaction. The rest of a long run of inserts into one table is sorted and packed, as a copy is.
//!
//! Whatever goes wrong with those, they are applied again one by one, which finds the change at fault and follows the
//! conflict policy.

use std::ops::Range;

use pgsub_engine::writer::{Feed, ROWS_BEFORE_SORTING, SortedInserts};
use pgsub_protocol::pgoutput::{Message, Tuple};
use pgsub_types::{BATCH_ROWS, Batch, Error, Result, VectorBuilder};

use super::target::Target;
use super::{Applier, Findings};
use crate::stream::{LayoutId, Received};

const BATCH_BYTES: usize = 1 << 20;

struct Sorting {
    layout: LayoutId,
    /// The numbers, in their transaction, of the changes that it stands for.
    changes: Range<u64>,
    /// `None` after a failure.
    inserts: Option<SortedInserts>,
    batch: Vec<VectorBuilder>,
    batch_rows: usize,
    batch_bytes: usize,
}

impl Sorting {
    fn push(&mut self, new: Tuple<'_>, bytes: usize, target: &mut Target<'_>) -> Result<()> {
        let row = target.shape.decode(new, &mut target.scratch[0], &mut Findings::default())?;
        for (column, datum) in self.batch.iter_mut().zip(row) {
            column.push(datum.ok_or_else(|| Error::internal("a new row came without its large values"))?);
        }
        (self.batch_rows, self.batch_bytes) = (self.batch_rows + 1, self.batch_bytes + bytes);
        if self.batch_rows == BATCH_ROWS || self.batch_bytes >= BATCH_BYTES { self.flush(target) } else { Ok(()) }
    }

    fn flush(&mut self, target: &Target<'_>) -> Result<()> {
        let batch = Batch::from_builders(&mut self.batch, std::mem::take(&mut self.batch_rows));
        self.batch_bytes = 0;
        let inserts = self.inserts.as_mut().filter(|_| batch.rows > 0);
        inserts.map_or(Ok(()), |inserts| inserts.push(&target.shape.context, &batch))
    }

    fn install(mut self, target: &Target<'_>) -> Result<bool> {
        let is_whole = self.inserts.is_some() && self.flush(target).is_ok();
        self.inserts.filter(|_| is_whole).map_or(Ok(false), |inserts| inserts.install(&target.shape.context))
    }
}

impl Applier<'_> {
    pub(super) fn apply_large(&mut self, received: &Received) -> Result<()> {
        let (mut number, mut run, mut run_length) = (0, None, 0);
        let (mut sorting, mut may_sort) = (None::<Sorting>, true);
        received.replay(|change| {
            let change = received.stamp(change);
            let new = if let Message::Insert { new, .. } = change.message()? { Some(new) } else { None };
            let its_run = new.map(|_| (change.layout, change.commit));
            if std::mem::replace(&mut run, its_run) != its_run {
                may_sort &= self.end_sorting(sorting.take(), received)?;
                run_length = 0;
            }
            (number, run_length) = (number + 1, run_length + 1);
            if let (Some(sorting), Some(new), Some(Some(target))) =
                (&mut sorting, new, self.targets.get_mut(&change.layout))
            {
                self.transaction.worker().interrupt().check()?;
                sorting.changes.end = number;
                if sorting.inserts.is_some() && sorting.push(new, change.bytes.len(), target).is_err() {
                    sorting.inserts = None;
                }
                return Ok(());
            }
            self.change(change, received.xid)?;
            if may_sort && run.is_some() && run_length % ROWS_BEFORE_SORTING == 0 {
                sorting = self.start_sorting(change.layout, number)?;
            }
            Ok(())
        })?;
        self.end_sorting(sorting, received).map(drop)
    }

    fn start_sorting(&self, layout: LayoutId, first: u64) -> Result<Option<Sorting>> {
        let Some(Some(Target { shape, commit, .. })) = self.targets.get(&layout) else { return Ok(None) };
        let feed =
            Feed { table: shape.table.oid, subscription: self.setting.subscription.oid, columns: shape.feed.clone() };
        Ok(SortedInserts::start(&shape.context, &feed, commit.1)?.map(|inserts| Sorting {
            layout,
            changes: first..first,
            inserts: Some(inserts),
            batch: vec![VectorBuilder::new(); feed.columns.len()],
            batch_rows: 0,
            batch_bytes: 0,
        }))
    }

    /// False if the inserts had to be applied one by one, for which the whole transaction is read again.
    fn end_sorting(&mut self, sorting: Option<Sorting>, received: &Received) -> Result<bool> {
        let Some(sorting) = sorting else { return Ok(true) };
        let (changes, mut number) = (sorting.changes.clone(), 0);
        if let Some(Some(target)) = self.targets.get(&sorting.layout)
            && sorting.install(target)?
        {
            return Ok(true);
        }
        received.replay(|change| {
            number += 1;
            if changes.contains(&(number - 1)) { self.change(received.stamp(change), received.xid) } else { Ok(()) }
        })?;
        Ok(false)
    }
}
