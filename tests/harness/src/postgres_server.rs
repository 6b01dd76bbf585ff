//! Throw-away PostgreSQL servers.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use rustix::process::{Signal, getuid};
use tempfile::TempDir;

use crate::process::Process;
use crate::{Database, PASSWORD, free_port};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The programs of one PostgreSQL version.
#[derive(Clone, Debug)]
pub struct Installation {
    bin: PathBuf,
}

impl Installation {
    /// PostgreSQL 18 or, where that cannot be had, whichever version can.
    pub fn newest() -> Installation {
        Installation::find(None).expect("no PostgreSQL can be had: see scripts/postgres-bin")
    }

    /// `None`, after saying that the test is skipped, if the version cannot be had. In CI that is a failure.
    pub fn of_version(major: u32) -> Option<Installation> {
        let found = Installation::find(Some(major));
        if found.is_none() {
            assert!(env::var_os("CI").is_none(), "this test needs PostgreSQL {major}, which cannot be had");
            crate::say_skipped(&format!("it needs PostgreSQL {major}"));
        }
        found
    }

    fn find(major: Option<u32>) -> Option<Installation> {
        static FOUND: Mutex<BTreeMap<Option<u32>, Option<Installation>>> = Mutex::new(BTreeMap::new());
        let locate = || {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres-bin");
            let output = Command::new(script).args(major.map(|major| major.to_string())).output().unwrap();
            let bin = String::from_utf8(output.stdout).unwrap().trim_end().into();
            output.status.success().then_some(Installation { bin })
        };
        FOUND.lock().unwrap().entry(major).or_insert_with(locate).clone()
    }

    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.bin.join(name));
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("PG")) {
            command.env_remove(name);
        }
        command.env("LC_ALL", "C.UTF-8");
        command
    }

    fn unprivileged(&self, name: &str, folder: &Path) -> Command {
        let mut command = self.program(name);
        command.current_dir(folder);
        if getuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn new_server(&self) -> Postgres {
        let folder = tempfile::Builder::new().prefix("pgsub-postgres-").tempdir().unwrap();
        let database = Database::on_port(free_port());
        let process = Process::new(folder.path().join("postgres.log"), Signal::QUIT);
        hand_over(folder.path());
        Postgres { process, database, installation: self.clone(), folder }
    }

    /// Starts a server that can publish, with `settings` (such as `wal_level=replica`) over the defaults.
    pub fn start(&self, settings: &[&str]) -> Postgres {
        let mut server = self.new_server();
        server.write_file("password", PASSWORD);

        let mut initdb = self.unprivileged("initdb", server.folder.path());
        initdb.args(["-D", "data", "-N", "-U", "postgres", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password"]);
        let output = initdb.output().unwrap();
        assert!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr));

        let address = server.address_settings();
        let defaults = [&address, "listen_addresses='127.0.0.1'", "wal_level=logical", "timezone=UTC", "fsync=off"];
        server.configure(&[&defaults, settings].concat());
        server.start_again();
        server
    }
}

fn hand_over(path: &Path) {
    if getuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// Dereferences to its database `postgres`.
pub struct Postgres {
    process: Process,
    database: Database,
    installation: Installation,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Postgres {
        Installation::newest().start(&[])
    }

    /// See [`Installation::of_version`].
    pub fn start_version(major: u32) -> Option<Postgres> {
        Some(Installation::of_version(major)?.start(&[]))
    }

    /// Holds the Unix socket, and the data directory `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that only the server's user can read, at a path within [`Postgres::folder`].
    pub fn write_file(&self, name: &str, content: &str) {
        let path = self.folder().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        hand_over(&path);
    }

    /// Adds lines to `postgresql.conf`, which take effect at the next start or reload.
    pub fn configure(&self, settings: &[&str]) {
        let mut file = fs::OpenOptions::new().append(true).open(self.folder().join("data/postgresql.conf")).unwrap();
        writeln!(file, "{}", settings.join("\n")).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// For a server that tests share through a static, which is never dropped.
    pub fn keep_until_exit(self) -> Database {
        // The shell's input ends when this process does.
        let mut watcher = Command::new("sh");
        watcher.args(["-c", "cat; kill -QUIT $0; while kill -0 $0; do sleep 0.1; done; rm -rf \"$1\""]);
        watcher.arg(self.pid().to_string()).arg(self.folder());
        let watcher = watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Box::leak(Box::new((watcher, self))).1.database.clone()
    }

    /// Another server, not yet running, on a copy of this stopped one's files.
    pub fn copy_of_files(&self) -> Postgres {
        let copy = self.installation.new_server();
        let copied = Command::new("cp").arg("-a").arg(self.folder().join("data")).arg(copy.folder()).status();
        assert!(copied.unwrap().success());
        copy.configure(&[&copy.address_settings()]);
        copy
    }

    fn address_settings(&self) -> String {
        format!("port={}\nunix_socket_directories='{}'", self.port, self.folder().display())
    }

    /// A fast shutdown.
    pub fn stop(&mut self) {
        self.process.stop(Signal::INT);
    }

    /// An immediate shutdown, which the next start recovers from.
    pub fn crash(&mut self) {
        self.process.abort();
    }

    pub fn start_again(&mut self) {
        self.process.spawn(self.installation.unprivileged("postgres", self.folder.path()).args(["-D", "data"]));
        self.process.wait_until_ready(&self.database);
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}

impl Deref for Postgres {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
