//! A server's process and its log.

use std::fs::{self, OpenOptions};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait::retry;
use crate::{Database, Session};

pub(crate) struct Process {
    child: Option<Child>,
    log_path: PathBuf,
    /// Ends the server at once, and its children too.
    abort: Signal,
}

impl Process {
    pub fn new(log_path: PathBuf, abort: Signal) -> Process {
        Process { child: None, log_path, abort }
    }

    pub fn spawn(&mut self, command: &mut Command) {
        assert!(self.child.is_none(), "the server is already running");
        let log = || OpenOptions::new().create(true).append(true).open(&self.log_path).unwrap();
        let child = command.stdin(Stdio::null()).stdout(log()).stderr(log()).spawn();
        self.child = Some(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")));
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self, database: &Database) {
        retry(|| {
            assert_eq!(self.exit_status(), None, "the server exited while starting");
            Session::open(database).map_err(|error| error.to_string())
        });
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().expect("the server is running").id()
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.as_mut().expect("the server is running").try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let status = retry(|| self.exit_status().ok_or_else(|| "the server is still running".to_owned()));
        self.child = None;
        status
    }

    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.exit_status().is_none() {
            kill_process(Pid::from_raw(self.id() as i32).unwrap(), signal).unwrap();
        }
        self.wait_for_exit()
    }

    pub fn abort(&mut self) {
        self.stop(self.abort);
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log_path).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        retry(|| self.log().contains(text).then_some(()).ok_or_else(|| format!("the log never said {text:?}")));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.is_some() {
            self.abort();
        }
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of {}", self.log_path.display());
            lines[lines.len().saturating_sub(30)..].iter().for_each(|line| eprintln!("{line:.400}"));
        }
    }
}
