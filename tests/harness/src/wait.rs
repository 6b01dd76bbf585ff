//! Waiting for a condition.

use std::thread;
use std::time::{Duration, Instant};

use crate::Database;

/// Far more than anything takes, so that a busy machine fails no test.
const PATIENCE_SECONDS: u64 = 120;

/// How long a test waits for anything.
pub fn patience() -> Duration {
    Duration::from_secs(crate::setting("TEST_PATIENCE", PATIENCE_SECONDS))
}

/// Polls until `attempt` succeeds; on giving up, panics with its last complaint.
#[track_caller]
pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let (patience, start) = (patience(), Instant::now());
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(start.elapsed() < patience, "gave up waiting: {complaint}"),
        }
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    retry(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

/// Waits until a query gives the same rows, in any order, on `subject` as on `reference`.
#[track_caller]
pub fn wait_until_same(reference: &Database, subject: &Database, sql: &str) {
    let (mut reference, mut subject) = (reference.connect(), subject.connect());
    retry(|| {
        let mut expected = reference.rows(sql);
        let mut found = subject.try_run(sql).map_err(|error| format!("{sql}: {error}"))?.lines();
        expected.sort_unstable();
        found.sort_unstable();
        let differs = |&row: &usize| expected.get(row) != found.get(row);
        match (0..expected.len().max(found.len())).find(differs) {
            None => Ok(()),
            Some(row) => Err(format!(
                "{sql}: expected {} rows, found {}; the first difference is\n  expected {:.600?}\n  found    {:.600?}",
                expected.len(),
                found.len(),
                expected.get(row),
                found.get(row)
            )),
        }
    });
}
