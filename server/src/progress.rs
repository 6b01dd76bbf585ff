//! Shows how the first copy is going: a bar on a terminal, log lines otherwise.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};
use pgsub_engine::Engine;
use pgsub_replication::{Replication, Status};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const LOG_INTERVAL: Duration = Duration::from_secs(5);
const BAR: &str = "copying {prefix} {wide_bar} {human_pos} of about {human_len} rows, {msg}, {eta} left";

/// Draws nothing without a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Standard error, written to without tearing the bars.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

struct Copy {
    bar: ProgressBar,
    last_logged: Option<Instant>,
}

pub fn start(engine: Arc<Engine>, replication: Arc<Replication>) -> io::Result<()> {
    let watch = move || {
        let (mut copies, mut catalog_version) = (BTreeMap::new(), None);
        loop {
            // A copy starts with a change to the catalog, so there is nothing to look at until then.
            let version = Some(engine.catalog().version());
            if std::mem::replace(&mut catalog_version, version) != version || !copies.is_empty() {
                show(&mut copies, &replication.status(&engine).unwrap_or_default());
            }
            thread::sleep(REFRESH_INTERVAL);
        }
    };
    thread::Builder::new().name("progress".into()).spawn(watch).map(drop)
}

fn show(copies: &mut BTreeMap<String, Copy>, statuses: &[Status]) {
    copies.retain(|name, _| statuses.iter().any(|status| status.name == *name));
    for status in statuses {
        let (name, rows, tables) = (&status.name, HumanCount(status.rows_copied), status.tables_total);
        if !status.awaits_first_copy {
            if let Some(Copy { bar, .. }) = copies.remove(name) {
                bar.finish_and_clear();
                tracing::info!("subscription \"{name}\" has copied {rows} rows; all {tables} tables are ready");
            }
            continue;
        }
        let copy = copies.entry(name.clone()).or_insert_with(|| {
            let style = ProgressStyle::with_template(BAR).expect("the template is valid");
            Copy { bar: BARS.add(ProgressBar::new(0).with_style(style).with_prefix(name.clone())), last_logged: None }
        });
        let ready = format!("{} of {tables} tables ready", status.tables_ready);
        let is_moving =
            copy.last_logged.is_none() || status.rows_copied != copy.bar.position() || ready != copy.bar.message();
        if !io::stderr().is_terminal() && is_moving && copy.last_logged.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            tracing::info!(
                "subscription \"{name}\" is copying: {rows} of about {} rows, {ready}",
                HumanCount(status.rows_estimated)
            );
            copy.last_logged = Some(Instant::now());
        }
        copy.bar.set_length(status.rows_estimated);
        copy.bar.set_position(status.rows_copied);
        copy.bar.set_message(ready);
    }
}
