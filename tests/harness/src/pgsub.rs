//! The built binary, on a throw-away data directory.

use std::env;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::Process;
use crate::{Database, PASSWORD, free_port};

/// Dereferences to its database `postgres`.
pub struct Pgsub {
    process: Process,
    database: Database,
    folder: TempDir,
    /// Given at each start, after `--data-dir` and `--listen`.
    pub arguments: Vec<String>,
    /// Set at each start.
    pub variables: Vec<(String, String)>,
}

impl Pgsub {
    /// A server that is not yet running.
    pub fn new(arguments: &[&str]) -> Pgsub {
        let folder = tempfile::Builder::new().prefix("pgsub-").tempdir().unwrap();
        Pgsub {
            process: Process::new(folder.path().join("pgsub.log"), Signal::KILL),
            database: Database::on_port(free_port()),
            folder,
            arguments: arguments.iter().map(ToString::to_string).collect(),
            variables: vec![("POSTGRES_PASSWORD".into(), PASSWORD.into())],
        }
    }

    /// A running server with no subscription.
    #[track_caller]
    pub fn start() -> Pgsub {
        Pgsub::start_with(&[])
    }

    #[track_caller]
    pub fn start_with(arguments: &[&str]) -> Pgsub {
        let mut server = Pgsub::new(arguments);
        server.start_again();
        server
    }

    /// A running server that mirrors a publication. Its copy may still be under way.
    #[track_caller]
    pub fn mirror(publisher: &Database, publication: &str) -> Pgsub {
        Pgsub::start_with(&["--publisher", &publisher.conninfo(), "--publication", publication])
    }

    /// The binary with no arguments, and none of the caller's `PG*` or `POSTGRES_*` variables.
    pub fn command() -> Command {
        // Cargo puts tests and benchmarks in a folder beside the binary.
        let built = env::current_exe().unwrap().parent().unwrap().with_file_name("pgsub");
        let mut command = Command::new(env::var_os("TEST_BINARY").map_or(built, PathBuf::from));
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("PG") || name.starts_with("POSTGRES_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Starts the process without waiting for it to accept connections.
    pub fn spawn(&mut self) {
        let mut command = Pgsub::command();
        command.arg("--data-dir").arg(self.data_dir()).arg("--listen").arg(format!("127.0.0.1:{}", self.port));
        self.process.spawn(command.args(&self.arguments).envs(self.variables.clone()));
    }

    #[track_caller]
    pub fn start_again(&mut self) {
        self.spawn();
        self.process.wait_until_ready(&self.database);
    }

    /// Starts a server that must exit with a failure, and returns what it printed.
    #[track_caller]
    pub fn fail_to_start(&mut self) -> String {
        let earlier = self.log().len();
        self.spawn();
        assert!(!self.process.wait_for_exit().success(), "pgsub exited with success");
        self.log().split_off(earlier)
    }

    /// Waits for the process to end by itself, as it does at a fail point.
    #[track_caller]
    pub fn wait_for_exit(&mut self) {
        self.process.wait_for_exit();
    }

    /// SIGTERM, which must lead to a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        let status = self.process.stop(Signal::TERM);
        assert!(status.success(), "pgsub stopped with {status}");
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.process.abort();
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The most memory that has been resident at once.
    pub fn peak_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        peak.trim().parse::<u64>().unwrap() >> 10
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.process.wait_for_log(text);
    }
}

impl Deref for Pgsub {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
