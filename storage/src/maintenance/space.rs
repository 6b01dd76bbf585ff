//! When to give unused space back to the file system, which takes a copy of the file, and when to warn that old
//! snapshots stand in the way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pgsub_types::Result;

use crate::commit::Core;

const UNUSED_BYTES_MIN: u64 = 4 << 20;
/// Under load, unused space is soon used again.
const UNUSED_BYTES_MIN_UNDER_LOAD: u64 = 256 << 20;
/// Space must stay unused for so long, since a merge or a load may be about to need it.
const PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE_UNDER_LOAD: Duration = Duration::from_secs(60);
/// The log is copied only while it holds few changes.
const LOG_DELTA_BYTES_MAX: usize = 1 << 20;

const KEPT_BYTES_MAX: u64 = 64 << 20;
const KEPT_TIME_MAX: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(super) struct Shrinker {
    /// What the last copy did not win back.
    overhead_bytes: u64,
    log_bytes: u64,
    due_since: Option<Instant>,
    last_warning: Option<Instant>,
}

impl Shrinker {
    pub fn shrink_if_due(&mut self, core: &Core) -> Result<()> {
        self.warn_of_old_snapshots(core);
        let is_quiet = super::is_quiet(core);
        self.shrink_blocks_if_due(core, is_quiet)?;
        let has_few_changes = core.commit_lock.lock().delta_bytes <= LOG_DELTA_BYTES_MAX;
        if is_quiet && has_few_changes && core.journal.file_bytes()? > 2 * self.log_bytes + UNUSED_BYTES_MIN {
            core.journal.sync()?;
            core.blocks.directory.check_room(0)?;
            core.journal.shrink()?;
            self.log_bytes = core.journal.file_bytes()?;
        }
        Ok(())
    }

    fn warn_of_old_snapshots(&mut self, core: &Core) {
        let old_runs: Vec<_> = {
            let retired = &mut core.commit_lock.lock().retired;
            retired.retain(|(run, _)| run.strong_count() > 0);
            retired
                .iter()
                .filter(|(_, since)| since.elapsed() > KEPT_TIME_MAX)
                .filter_map(|(run, _)| run.upgrade())
                .collect()
        };
        if self.last_warning.is_some_and(|warned| warned.elapsed() < KEPT_TIME_MAX) {
            return;
        }
        let blocks = old_runs.iter().flat_map(|run| &run.blocks);
        let kept: u64 = blocks.filter(|block| Arc::strong_count(block) == 1).map(|block| block.disk_bytes()).sum();
        if kept > KEPT_BYTES_MAX {
            self.last_warning = Some(Instant::now());
            tracing::warn!(
                "old transactions or cursors keep {} MB of replaced data on disk; find them in pg_stat_activity",
                kept >> 20
            );
        }
    }

    fn shrink_blocks_if_due(&mut self, core: &Core, is_quiet: bool) -> Result<()> {
        let blocks = &core.blocks;
        let live = blocks.live_bytes();
        self.overhead_bytes = self.overhead_bytes.min(live);
        let (threshold, patience) = match is_quiet {
            true => (UNUSED_BYTES_MIN + live / 4, PATIENCE),
            false => (UNUSED_BYTES_MIN_UNDER_LOAD + live, PATIENCE_UNDER_LOAD),
        };
        if blocks.unused_bytes()? <= threshold + self.overhead_bytes {
            self.due_since = None;
        } else if self.due_since.get_or_insert_with(Instant::now).elapsed() >= patience {
            self.due_since = None;
            blocks.shrink(|| core.journal.sync(), &|| core.check_open())?;
            self.overhead_bytes = blocks.unused_bytes()?.min(blocks.live_bytes() / 2);
        }
        Ok(())
    }
}
