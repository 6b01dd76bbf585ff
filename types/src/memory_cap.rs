//! The memory at which the system would kill the process. Nothing may grow so large that it alone could reach that.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result, error};

/// What grows by doubling is held several times over for a moment, and the caches need their part.
const CAP_DIVISOR: usize = 8;

static LARGEST_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn set(cap_bytes: usize) {
    LARGEST_BYTES.store(cap_bytes / CAP_DIVISOR, Ordering::Relaxed);
}

/// Refuses something of this size that cannot go to disk.
#[inline]
pub fn check(what: &str, bytes: usize) -> Result<()> {
    if bytes > LARGEST_BYTES.load(Ordering::Relaxed) { Err(too_large(what)) } else { Ok(()) }
}

#[cold]
fn too_large(what: &str) -> Error {
    let megabytes = LARGEST_BYTES.load(Ordering::Relaxed) >> 20;
    error!(OUT_OF_MEMORY, "out of memory")
        .with_detail(format!("{what} must fit in memory, and would take over {megabytes} MB."))
        .with_hint("That is an eighth of what the server may use. Give it more memory, or raise --memory-cap.")
}
