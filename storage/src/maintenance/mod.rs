//! Background work, none of which changes a row: folding deltas into runs, merging runs, and giving space back.

mod fold;
mod merge;
mod space;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use pgsub_types::Result;

use self::merge::{Claims, Lane};
use crate::commit::Core;

/// How often the workers look for something to do, beside being woken.
const TICK: Duration = Duration::from_millis(250);
/// After so long without a write, work is done that would not pay under load.
const QUIET: Duration = Duration::from_secs(1);

pub(crate) fn start(core: &Arc<Core>) -> Result<Vec<JoinHandle<()>>> {
    let claims = Arc::new(Claims::default());
    let spawn = |name: &str, work: fn(&Core, &Claims)| {
        let (core, claims) = (core.clone(), claims.clone());
        std::thread::Builder::new().name(name.into()).spawn(move || {
            // Writers would wait for ever for a worker that has died, while a restart loses nothing.
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&core, &claims))).is_err() {
                std::process::abort();
            }
        })
    };
    Ok(vec![
        spawn("log", |core, _| core.journal.write_lazily())?,
        spawn("fold", |core, _| fold::run(core))?,
        // Two lanes, so that runs do not pile up behind a long merge.
        spawn("merge-short", |core, claims| {
            repeat(core, || {
                merge::merge_all_due(core, claims, Lane::Short);
                core.blocks.delete_released(|| core.journal.sync())
            })
        })?,
        spawn("merge-long", |core, claims| {
            let mut shrinker = space::Shrinker::default();
            repeat(core, || {
                merge::merge_all_due(core, claims, Lane::Long);
                shrinker.shrink_if_due(core)
            })
        })?,
    ])
}

fn repeat(core: &Core, mut work: impl FnMut() -> Result<()>) {
    let mut was_failing = false;
    loop {
        let mut state = core.commit_lock.lock();
        if core.check_open().is_err() {
            return;
        }
        core.runs_added.wait_for(&mut state, TICK);
        drop(state);
        let failure = work().err().filter(|_| core.check_open().is_ok());
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            tracing::warn!("could not free unused space: {error}");
        }
        was_failing = failure.is_some();
    }
}

fn is_quiet(core: &Core) -> bool {
    core.commit_lock.lock().last_write.elapsed() >= QUIET
}
