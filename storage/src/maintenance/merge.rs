//! Merging neighbouring runs. A merge rewrites only the blocks of the older run that the newer one reaches into, so
//! appends merge at once, while scattered changes gather in a run of their own until rewriting pays.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use pgsub_types::Result;

use crate::commit::{Core, Replacement};
use crate::fail_points::fail_point;
use crate::journal::LogBatch;
use crate::read::Tombstones;
use crate::run::Run;
use crate::tree::{self, Layer, Tree, TreeId};

/// How many old rows a merge may rewrite for each new one: under load, and when nothing else is going on.
const REWRITES_PER_ROW: u64 = 4;
const REWRITES_PER_ROW_IF_QUIET: u64 = 200;
/// And for each detour that scans have made.
const REWRITES_PER_DETOUR: u64 = 4;
const REWRITES_FREE: u64 = 32 << 10;
/// A merge writes the whole list of blocks again, and each entry costs as much as so many rows.
const REWRITES_PER_LISTED_BLOCK: u64 = 4;
/// A point read searches every run.
const RUNS_MAX: usize = 4;
const SHORT_MERGE_ROWS_MAX: u64 = 1 << 20;
/// Of merges that are published together.
const BATCH_ROWS: u64 = 256 << 10;
const RETRY_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Short,
    Long,
}

/// Runs that a worker is merging, or that failed to merge and are left alone until the given time.
#[derive(Default)]
pub(super) struct Claims(Mutex<HashMap<u64, Option<Instant>>>);

struct Job {
    tree: TreeId,
    runs: Vec<Layer>,
    tombstones: Tombstones,
    rows: u64,
}

pub(super) fn merge_all_due(core: &Core, claims: &Claims, lane: Lane) {
    while core.check_open().is_ok() {
        let jobs = claim_jobs(core, claims, lane);
        if jobs.is_empty() {
            return;
        }
        let result = merge(core, &jobs);
        if let Some(error) = result.as_ref().err().filter(|_| core.check_open().is_ok()) {
            tracing::error!("could not merge stored blocks: {error}");
        }
        let mut claims = claims.0.lock();
        for (index, job) in jobs.iter().enumerate() {
            for run in &job.runs {
                match &result {
                    Err(Failure { job, .. }) if job.is_none_or(|job| job == index) => {
                        claims.insert(run.id(), Some(Instant::now() + RETRY_DELAY))
                    }
                    _ => claims.remove(&run.id()),
                };
            }
        }
    }
}

struct Failure {
    /// `None` if no one job is to blame.
    job: Option<usize>,
    error: pgsub_types::Error,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

fn merge(core: &Core, jobs: &[Job]) -> Result<(), Failure> {
    let mut replacements = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        let new = tree::combine(&core.blocks, &job.runs, job.tombstones, &|| core.check_open())
            .map_err(|error| Failure { job: Some(index), error })?;
        replacements.push(Replacement { tree: job.tree, old_ids: job.runs.iter().map(Layer::id).collect(), new });
    }
    core.blocks.sync().map_err(|error| Failure { job: None, error })?;
    fail_point("storage.merge.before_publish");
    core.replace_layers(&mut core.commit_lock.lock(), replacements, LogBatch::default());
    fail_point("storage.merge.after_publish");
    Ok(())
}

fn claim_jobs(core: &Core, claims: &Claims, lane: Lane) -> Vec<Job> {
    let is_quiet = super::is_quiet(core);
    let mut claims = claims.0.lock();
    claims.retain(|_, until| until.is_none_or(|until| until > Instant::now()));
    let (mut jobs, mut rows) = (Vec::new(), 0);
    for (&id, tree) in core.latest().trees.iter().filter(|(_, tree)| tree.layers.len() > 1) {
        if let Some(job) = choose(id, tree, is_quiet, lane, &|run| !claims.contains_key(&run.id)) {
            claims.extend(job.runs.iter().map(|run| (run.id(), None)));
            rows += job.rows;
            jobs.push(job);
            if rows >= BATCH_ROWS {
                break;
            }
        }
    }
    jobs
}

/// The newest pair of runs that is due, together with the older runs that then are.
fn choose(id: TreeId, tree: &Tree, is_quiet: bool, lane: Lane, is_free: &dyn Fn(&Run) -> bool) -> Option<Job> {
    let run_at = |index: usize| tree.layers[index].as_run().filter(|run| is_free(run));
    let excess_runs = tree.layers.iter().filter_map(Layer::as_run).count().saturating_sub(RUNS_MAX);
    let per_row = if is_quiet { REWRITES_PER_ROW_IF_QUIET } else { REWRITES_PER_ROW << (2 * excess_runs.min(8)) };
    let detours = tree.detours.load(Ordering::Relaxed);
    let rows_max = if lane == Lane::Short { SHORT_MERGE_ROWS_MAX } else { u64::MAX };
    for end in (2..=tree.layers.len()).rev() {
        let Some(newest) = run_at(end - 1) else { continue };
        let (mut start, mut newer, mut rows, mut needs_detours) = (end - 1, vec![&**newest], 0, false);
        while let Some(older) = start.checked_sub(1).and_then(run_at) {
            let new_rows: u64 = newer.iter().map(|run| run.counts.entries).sum();
            let rewritten = newer.iter().map(|run| rows_reached(older, run)).sum::<u64>().min(older.counts.entries);
            let listing = older.blocks.len() as u64 * REWRITES_PER_LISTED_BLOCK;
            let unpaid = (rewritten + listing).saturating_sub(REWRITES_FREE + per_row * new_rows);
            if unpaid > detours * REWRITES_PER_DETOUR || new_rows + rewritten > rows_max {
                break;
            }
            (start, rows, needs_detours) = (start - 1, new_rows + rewritten, needs_detours || unpaid > 0);
            newer.push(older);
        }
        if newer.len() > 1 && (lane == Lane::Short || rows > SHORT_MERGE_ROWS_MAX) {
            if needs_detours || start == 0 {
                tree.detours.store(0, Ordering::Relaxed);
            }
            let tombstones = if start == 0 { Tombstones::Drop } else { Tombstones::Keep };
            return Some(Job { tree: id, runs: tree.layers[start..end].to_vec(), tombstones, rows });
        }
    }
    None
}

/// Roughly the rows in those blocks of `older` that `newer` has keys in.
fn rows_reached(older: &Run, newer: &Run) -> u64 {
    let block_rows = older.counts.entries.div_ceil(older.blocks.len() as u64);
    let (mut rows, mut counted_until) = (0, 0);
    for block in &newer.blocks {
        let start = older.block_from(block.first_key()).max(counted_until);
        let last = older.block_from(block.last_key());
        counted_until =
            last + usize::from(older.blocks.get(last).is_some_and(|old| old.first_key() <= block.last_key()));
        rows += older.rows_of(start..counted_until.max(start)).min(u64::from(block.rows) * block_rows);
    }
    rows
}
