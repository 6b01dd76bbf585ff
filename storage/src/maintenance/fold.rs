//! Folding: freeze every delta, write each as a run, then swap them and forget their log records in one step.

use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;
use pgsub_types::Result;

use super::{QUIET, TICK};
use crate::commit::{CommitState, Core, Replacement};
use crate::fail_points::fail_point;
use crate::journal::LogBatch;
use crate::read::Tombstones;
use crate::tree::{self, Layer};
use crate::view::Version;

/// Less than this is not worth folding early.
const EARLY_BYTES_MIN: usize = 256 << 10;

/// Folding so many bytes takes about as long as one detour of a scan.
const BYTES_PER_DETOUR: usize = 64;

pub(super) fn run(core: &Core) {
    let mut state = core.commit_lock.lock();
    let mut detours_before = 0;
    while core.check_open().is_ok() {
        let mut is_due = state.delta_bytes >= core.budget.fold_bytes;
        if !is_due && state.delta_bytes >= EARLY_BYTES_MIN {
            let detours = total_detours(&core.latest());
            detours_before = detours_before.min(detours);
            is_due = state.last_write.elapsed() >= QUIET
                || (detours - detours_before) as usize >= state.delta_bytes / BYTES_PER_DETOUR;
        }
        if is_due {
            let failure = fold(core, &mut state).err();
            if let Some(error) = failure.as_ref().filter(|_| state.fold_failure.is_none() && core.check_open().is_ok())
            {
                tracing::error!("could not write recent changes into blocks: {error}");
            }
            state.fold_failure = failure;
            detours_before = total_detours(&core.latest());
            core.folded.notify_all();
        }
        if state.fold_failure.is_some() {
            MutexGuard::unlocked(&mut state, || std::thread::sleep(TICK));
        } else if !is_due {
            core.fold_wanted.wait_for(&mut state, TICK);
        }
    }
}

fn total_detours(version: &Version) -> u64 {
    version.trees.values().map(|tree| tree.detours.load(Ordering::Relaxed)).sum()
}

fn fold(core: &Core, state: &mut MutexGuard<'_, CommitState>) -> Result<()> {
    state.frozen_below = core.blocks.next_id();
    let (frozen_bytes, mut log) = (state.delta_bytes, LogBatch::default());
    log.forget_records_below(core.journal.cut_records());
    let version = core.latest();
    let replacements = MutexGuard::unlocked(state, || write_runs(core, &version))?;
    fail_point("storage.fold.before_publish");
    core.replace_layers(state, replacements, log);
    fail_point("storage.fold.after_publish");
    state.delta_bytes -= frozen_bytes;
    MutexGuard::unlocked(state, || drop(version));
    Ok(())
}

fn write_runs(core: &Core, version: &Version) -> Result<Vec<Replacement>> {
    let mut replacements = Vec::new();
    for (&id, tree) in &version.trees {
        let is_delta = |layer: &Layer| layer.as_run().is_none();
        for deltas in tree.layers.chunk_by(|a, b| is_delta(a) && is_delta(b)).filter(|layers| is_delta(&layers[0])) {
            let tombstones = if deltas[0].id() == tree.layers[0].id() { Tombstones::Drop } else { Tombstones::Keep };
            let new = tree::combine(&core.blocks, deltas, tombstones, &|| core.check_open())?;
            replacements.push(Replacement { tree: id, old_ids: deltas.iter().map(Layer::id).collect(), new });
        }
    }
    // Synced here, so that the next commit does not wait for these blocks.
    core.blocks.sync()?;
    Ok(replacements)
}
