//! Where and as whom to connect, with shorthands that use a connection once.

use std::process::Command;

use crate::wait::retry;
use crate::{Installation, PASSWORD, Report, Session};

#[derive(Clone, Debug)]
pub struct Database {
    pub port: u16,
    pub name: String,
    pub user: String,
    pub password: String,
}

impl Database {
    pub(crate) fn on_port(port: u16) -> Database {
        Database { port, name: "postgres".into(), user: "postgres".into(), password: PASSWORD.into() }
    }

    /// Another database on the same server.
    pub fn named(&self, name: &str) -> Database {
        Database { name: name.into(), ..self.clone() }
    }

    pub fn as_user(&self, user: &str, password: &str) -> Database {
        Database { user: user.into(), password: password.into(), ..self.clone() }
    }

    pub fn conninfo(&self) -> String {
        let Database { port, name, user, password } = self;
        format!("host=127.0.0.1 port={port} dbname={name} user={user} password={password}")
    }

    #[track_caller]
    pub fn connect(&self) -> Session {
        Session::open(self).unwrap_or_else(|error| panic!("cannot connect to port {}: {error}", self.port))
    }

    /// A connection through the `postgres` driver, which speaks the extended protocol.
    #[track_caller]
    pub fn client(&self) -> postgres::Client {
        postgres::Client::connect(&self.conninfo(), postgres::NoTls).expect("the driver connects")
    }

    /// One of PostgreSQL's client programs, such as `psql` or `pgbench`, pointed at this database.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Installation::newest().program(name);
        command.env("PGHOST", "127.0.0.1").env("PGPORT", self.port.to_string()).env("PGDATABASE", &self.name);
        command.env("PGUSER", &self.user).env("PGPASSWORD", &self.password).env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// Runs a client program, which must succeed, and returns its output followed by its messages.
    #[track_caller]
    pub fn run_program(&self, name: &str, arguments: &[&str]) -> String {
        let output = self.program(name).args(arguments).output().expect("the program starts");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{name} {arguments:?} failed:\n{text}");
        text
    }

    /// Runs psql, stopping at the first error.
    #[track_caller]
    pub fn psql(&self, arguments: &[&str]) -> String {
        self.run_program("psql", &[&["--no-psqlrc", "--set=ON_ERROR_STOP=1"], arguments].concat())
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.connect().run(sql);
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.connect().rows(sql)
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.connect().value(sql)
    }

    #[track_caller]
    pub fn error(&self, sql: &str) -> Report {
        self.connect().error(sql)
    }

    /// Waits until a query gives these rows, written as by [`Session::rows`].
    #[track_caller]
    pub fn wait_for_rows(&self, sql: &str, expected: &[&str]) {
        let mut session = self.connect();
        retry(|| match session.try_run(sql).map(|answer| answer.lines()) {
            Ok(rows) if rows == expected => Ok(()),
            found => Err(format!("{sql}: expected {expected:?}, found {found:?}")),
        });
    }
}
