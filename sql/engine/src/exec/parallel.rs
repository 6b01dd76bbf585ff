//! Reads one stream on several threads, when cores are free.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use pgsub_types::{Batch, Result};

use super::env::Env;
use super::stream::{ALL, Reader};

/// Expressions recurse as deeply as the parser allows.
const STACK_BYTES: usize = 64 << 20;

static FREE_CORES: LazyLock<AtomicUsize> =
    LazyLock::new(|| AtomicUsize::new(thread::available_parallelism().map_or(0, |cores| cores.get() - 1)));

struct Core;

impl Core {
    fn take() -> Option<Core> {
        FREE_CORES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(1)).ok().map(|_| Core)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        FREE_CORES.fetch_add(1, Ordering::Relaxed);
    }
}

/// Gives every batch to one of some states, and returns those. `start` is told how many there are.
pub(super) fn drain<T: Send>(
    mut reader: Reader,
    env: Env<'_>,
    may_fork: bool,
    start: impl Fn(usize) -> T + Sync,
    consume: impl Fn(&mut T, Batch) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    // Forking may run a join's other side, which wants the cores too, so they are taken afterwards.
    let mut forks = Vec::new();
    while may_fork
        && forks.len() < FREE_CORES.load(Ordering::Relaxed)
        && let Some(fork) = reader.fork(env)?
    {
        forks.push(fork);
    }
    let (threads, has_failed) = (forks.len() + 1, AtomicBool::new(false));
    let work = |mut reader: Reader| {
        let mut state = start(threads);
        let mut read_all = || {
            while !has_failed.load(Ordering::Relaxed)
                && let Some(batch) = reader.next(env, ALL)?
            {
                consume(&mut state, batch)?;
            }
            Ok(())
        };
        let outcome: Result<()> = read_all();
        outcome.inspect_err(|_| has_failed.store(true, Ordering::Relaxed)).map(|()| state)
    };
    if forks.is_empty() {
        return Ok(vec![work(reader)?]);
    }
    thread::scope(|scope| {
        let (mut own, mut helpers) = (vec![reader], Vec::new());
        for fork in forks {
            let Some(core) = Core::take() else {
                own.push(fork);
                continue;
            };
            let helper = thread::Builder::new().name("query".into()).stack_size(STACK_BYTES);
            helpers.push(helper.spawn_scoped(scope, || {
                let _core = core;
                work(fork)
            })?);
        }
        let mut states: Vec<_> = own.into_iter().map(work).collect();
        states.extend(
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        states.into_iter().collect()
    })
}
