//! The subcommands, which ask a running server.

use std::io::{Write, stdout};
use std::process::ExitCode;

use crate::control;
use crate::options::Command;

/// As for `pg_ctl status`.
const NOT_RUNNING: u8 = 3;

pub fn run(command: &Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Status { data_dir, json, ready } => {
            let report = match control::status(data_dir) {
                Ok(report) => report,
                Err(error) => {
                    eprintln!("pgsub: {error:#}");
                    return Ok(ExitCode::from(if *ready { 1 } else { NOT_RUNNING }));
                }
            };
            let text = if *json { serde_json::to_string_pretty(&report)? + "\n" } else { report.to_string() };
            // The exit code stands even if the reader has gone.
            _ = stdout().write_all(text.as_bytes());
            Ok(ExitCode::from(u8::from(!if *ready { report.ready } else { report.replicating })))
        }
        Command::Backup { data_dir, directory } => {
            control::backup(data_dir, directory)?;
            eprintln!("To restore the backup, run: pgsub --data-dir {}", directory.display());
            Ok(ExitCode::SUCCESS)
        }
    }
}
