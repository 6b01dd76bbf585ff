//! Real clients, each run against PostgreSQL and pgsub with the same schema.

mod catalogs;
mod drivers;
mod dumps;
mod foreign_tables;
mod pgbench;
mod psql;
mod rust_driver;

use std::path::PathBuf;
use std::process::Command;

use pgsub_harness::{Database, Pgsub, Postgres};

fn file(name: &str) -> String {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests").join(name);
    path.to_str().unwrap().to_owned()
}

fn load_museum(database: &Database) {
    database.psql(&["--quiet", "--single-transaction", "--file", &file("integration/clients/museum.sql")]);
}

/// `None` where PostgreSQL 18 cannot be had.
fn museums() -> Option<(Postgres, Pgsub)> {
    let (postgres, pgsub) = (Postgres::start_version(18)?, Pgsub::start());
    load_museum(&postgres);
    load_museum(&pgsub);
    Some((postgres, pgsub))
}

/// What a client, which must succeed, prints when libpq's variables point it at the database.
#[track_caller]
fn output(command: &mut Command, database: &Database) -> String {
    let pointed = database.program("psql");
    command.envs(pointed.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = command.env("PGTZ", "UTC").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{:?} failed on port {}:\n{text}", command.get_program(), database.port);
    text
}

#[track_caller]
fn assert_same_text(expected: &str, found: &str) {
    assert!(expected.lines().count() > 3, "too little to compare:\n{expected}");
    for (number, (expected, found)) in (1..).zip(expected.lines().zip(found.lines())) {
        assert_eq!(found, expected, "line {number}: pgsub is on the left, PostgreSQL on the right");
    }
    assert_eq!(found.lines().count(), expected.lines().count());
}
