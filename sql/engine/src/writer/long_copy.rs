//! The rest of a long COPY FROM or INSERT, sorted and packed as a subscription's copy is. Its keys are checked at the end.

use std::sync::Arc;

use pgsub_types::{Batch, Result, Vector};

use super::change::Access;
use super::layout::Layout;
use super::stored_row::Provenance;
use super::tree_load::{TreeLoad, TreeStream};
use super::violation;
use crate::Context;

pub(super) struct LongCopy {
    load: TreeLoad,
    stream: TreeStream,
    provenance: Provenance,
}

impl LongCopy {
    /// `None` if something needs to see each row as it comes, or another writer could still take one of the keys.
    pub fn start(context: &Context, layout: &Arc<Layout>) -> Option<LongCopy> {
        let transaction = context.transaction();
        let is_watched = transaction.is_logged() || context.engine().write_order().is_kept();
        let has_row_checks = layout.foreign_keys.has_references() || !layout.exclusions.is_empty();
        let mut unique = layout
            .primary
            .as_ref()
            .map(|primary| layout.indexes.iter().chain([primary]).filter(|key| key.is_unique))?;
        if is_watched
            || has_row_checks
            || !unique.all(|key| !key.is_deferrable && transaction.locker().owns_all_rows(key.tree))
        {
            return None;
        }
        let load = TreeLoad::new(context, layout.clone());
        let provenance = Provenance { source: None, at: pgsub_types::datetime::timestamp::now(), edited: false };
        Some(LongCopy { stream: load.stream(), load, provenance })
    }

    /// Takes full rows that have been checked on their own.
    pub fn push(&mut self, context: &Context, rows: &Batch) -> Result<()> {
        let hidden = self.provenance.datums().map(|datum| Arc::new(Vector::constant(datum.to_value(), rows.rows)));
        self.stream.push(context, rows, &hidden)
    }

    pub fn finish(self, context: &Context) -> Result<()> {
        self.stream.finish()?;
        let loaded = self.load.finish(context, true, violation::unique)?;
        loaded.check_against_table(Access::waiting(context))?;
        loaded.install(context)
    }
}
