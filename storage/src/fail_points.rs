//! Places at which a test can stop the process. A release build has none.
//!
//! A debug build reads them from the variable `FAILPOINTS`, in the syntax of the `fail` crate:
//! `apply.before=2*off->return` stops the process as it comes to its third commit of replicated changes.

use std::time::Duration;

/// Call once, at start-up.
pub fn read_fail_points() {
    if cfg!(debug_assertions) {
        // Dropping it would clear them.
        std::mem::forget(fail::FailScenario::setup());
    }
}

pub(crate) fn is_failing(name: &str) -> bool {
    cfg!(debug_assertions) && fail::eval(name, |_| ()).is_some()
}

pub(crate) fn fail_point(name: &str) {
    if is_failing(name) {
        tracing::error!("stopping at fail point {name}");
        // The other threads get as far as they can without this one.
        std::thread::sleep(Duration::from_millis(30));
        std::process::abort();
    }
}

/// Runs a step between the fail points `NAME.before` and `NAME.after`.
pub fn durable_step<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let pass = |side| cfg!(debug_assertions).then(|| fail_point(&format!("{name}.{side}")));
    pass("before");
    let outcome = step();
    pass("after");
    outcome
}
