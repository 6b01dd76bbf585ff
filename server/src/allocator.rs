//! The memory allocator.

use std::thread;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// It gives freed memory back to the system only in the course of other work, which an idle server does not have.
pub fn release_freed_memory_regularly() -> std::io::Result<()> {
    let release = || {
        loop {
            thread::sleep(Duration::from_millis(500));
            mimalloc::collect(false);
        }
    };
    thread::Builder::new().name("allocator".into()).spawn(release).map(drop)
}
