//! The rest of a long COPY FROM, INSERT or run of replicated inserts, sorted and packed as a subscription's copy is. Its
//! keys are checked at the end.

use std::sync::Arc;

use pgsub_types::{Batch, Result};

use super::change::Access;
use super::feed::{Feed, Intake, Leaf};
use super::layout::Layout;
use super::stored_row::Provenance;
use super::tree_load::{LoadedTrees, TreeLoad, TreeStream};
use super::violation;
use crate::Context;

/// With fewer, sorting the rest apart would not pay.
pub const ROWS_BEFORE_SORTING: u64 = 10_000;

pub(super) struct LongCopy {
    load: TreeLoad,
    stream: TreeStream,
    provenance: Provenance,
}

impl LongCopy {
    /// `None` if something needs to see each row as it comes, or another writer could still take one of the keys.
    pub fn start(context: &Context, layout: &Arc<Layout>, provenance: Provenance) -> Option<LongCopy> {
        let transaction = context.transaction();
        let is_watched = transaction.is_logged() || context.engine().write_order().is_kept();
        let mut unique = layout
            .primary
            .as_ref()
            .map(|primary| layout.indexes.iter().chain([primary]).filter(|key| key.is_unique))?;
        if is_watched
            || !unique.all(|key| !key.is_deferrable && transaction.locker().owns_all_rows(key.tree))
            || transaction.lags_behind(layout.primary().tree)
        {
            return None;
        }
        let load = TreeLoad::new(context, layout.clone());
        Some(LongCopy { stream: load.stream(), load, provenance })
    }

    /// Takes full rows that have been checked on their own.
    pub fn push(&mut self, context: &Context, rows: &Batch) -> Result<()> {
        let hidden = self.provenance.vectors(rows.rows);
        self.stream.push(context, rows, &hidden)
    }

    /// Sorts the rows and checks their keys, and changes nothing yet.
    pub fn finish(self, context: &Context) -> Result<LoadedTrees> {
        self.stream.finish()?;
        let loaded = self.load.finish(context, true, violation::unique)?;
        loaded.check_against_table(Access::waiting(context))?;
        Ok(loaded)
    }
}

/// Inserts of one publisher transaction into one table. After an error or a collision they must go in one by one.
pub struct SortedInserts {
    intake: Intake,
    leaf: Leaf,
    copy: LongCopy,
}

impl SortedInserts {
    pub fn start(context: &Context, feed: &Feed, commit_time: i64) -> Result<Option<SortedInserts>> {
        let intake = Intake::new(context, feed)?;
        let layout = intake.layout.clone();
        if layout.triggers.fire_on_apply || !layout.has_no_formulas() || !intake.defaults.is_empty() {
            return Ok(None);
        }
        let copy = LongCopy::start(context, &layout, Provenance::replicated(feed.subscription, commit_time));
        let leaf = intake.leaf(layout)?;
        Ok(copy.map(|copy| SortedInserts { intake, leaf, copy }))
    }

    /// `sent` has the feed's columns.
    pub fn push(&mut self, context: &Context, sent: &Batch) -> Result<()> {
        let mut rows = self.intake.widen(context, sent)?;
        self.leaf.prepare(context, &mut rows)?;
        self.copy.push(context, &rows)
    }

    /// Says whether the rows are in. If not, nothing was written.
    pub fn install(self, context: &Context) -> Result<bool> {
        self.copy.finish(context).map_or(Ok(false), |loaded| loaded.install(context).map(|()| true))
    }
}
