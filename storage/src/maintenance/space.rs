//! When to give unused space back to the file system, which takes a copy of the file.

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

#[derive(Default)]
pub(super) struct Shrinker {
    /// What the last copy did not win back.
    overhead_bytes: u64,
    log_bytes: u64,
    due_since: Option<Instant>,
}

impl Shrinker {
    pub fn shrink_if_due(&mut self, core: &Core) -> Result<()> {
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
