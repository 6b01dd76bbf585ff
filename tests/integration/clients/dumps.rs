//! The way in and the way out.

use std::io::Write;
use std::path::Path;

use pgsub_harness::{Database, Pgsub, Postgres};

use super::{assert_same_text, museums, output};

fn dump(database: &Database, options: &[&str]) -> String {
    let text = output(database.program("pg_dump").arg("--restrict-key=k").args(options), database);
    text.lines().filter(|line| !line.starts_with("-- Dumped from")).flat_map(|line| [line, "\n"]).collect()
}

fn restore(database: &Database, script: &str) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(script.as_bytes()).unwrap();
    database.psql(&["--quiet", "--file", file.path().to_str().unwrap()]);
}

fn new_database(server: &Database, name: &str) -> Database {
    server.run(&format!("CREATE DATABASE {name}"));
    server.named(name)
}

/// Its rows and the positions of its sequences. Servers keep rows in different orders.
fn contents(database: &Database) -> String {
    let text = dump(database, &["--data-only"]);
    let mut lines: Vec<_> = text.lines().filter(|line| !line.starts_with("pg_dump:")).collect();
    lines.sort_unstable();
    lines.join("\n")
}

/// Takes a database from PostgreSQL to pgsub, and back both as a script and by parallel jobs.
fn assert_round_trip(original: &Database, pgsub: &Database) {
    let (copy, rows) = (new_database(pgsub, "copy"), contents(original));
    restore(&copy, &dump(original, &[]));
    assert_same_text(&rows, &contents(&copy));

    let plain = new_database(original, "plain");
    restore(&plain, &dump(&copy, &[]));
    assert_same_text(&rows, &contents(&plain));

    let (parallel, folder) = (new_database(original, "parallel"), tempfile::tempdir().unwrap());
    let archive = folder.path().join("archive");
    copy.run_program("pg_dump", &["--format=directory", "--jobs=2", "--file", archive.to_str().unwrap()]);
    parallel.run_program("pg_restore", &["--exit-on-error", "--dbname=parallel", archive.to_str().unwrap()]);
    assert_same_text(&rows, &contents(&parallel));

    // PostgreSQL rewrites a few expressions when it reads its own dump, so compare with one that it has read.
    let direct = new_database(original, "direct");
    restore(&direct, &dump(original, &["--schema-only"]));
    let again = new_database(pgsub, "again");
    restore(&again, &dump(original, &["--schema-only"]));
    assert_same_text(&dump(&direct, &["--schema-only"]), &dump(&again, &["--schema-only"]));
}

#[test]
fn a_dump_is_postgresqls_and_restores_both_ways() {
    let Some((postgres, pgsub)) = museums() else { return };
    assert_same_text(&dump(&postgres, &[]), &dump(&pgsub, &[]));
    assert_same_text(&dump(&postgres, &["--inserts", "--clean"]), &dump(&pgsub, &["--inserts", "--clean"]));
    assert_round_trip(&postgres, &pgsub);
}

fn assert_sample_round_trip(files: &[&str], database: &str) {
    let Some(folder) = std::env::var_os("SAMPLES_DIR") else {
        // Unlike `eprintln!`, this is shown for a test that passes.
        return pgsub_harness::say_skipped("SAMPLES_DIR is not set");
    };
    let Some(postgres) = Postgres::start_version(18) else { return };
    for file in files {
        postgres.psql(&["--quiet", "--file", Path::new(&folder).join(file).to_str().unwrap()]);
    }
    let pgsub = Pgsub::start();
    for role in postgres.rows("SELECT oid::regrole FROM pg_roles WHERE oid >= 16384") {
        pgsub.run(&format!("CREATE ROLE {role}"));
    }
    assert_round_trip(&postgres.named(database), &pgsub);
}

#[test]
fn pagila() {
    assert_sample_round_trip(&["pagila/pagila-schema.sql", "pagila/pagila-data.sql"], "postgres");
}

#[test]
fn chinook() {
    assert_sample_round_trip(&["chinook/chinook.sql"], "chinook");
}

#[test]
fn shop() {
    assert_sample_round_trip(&["shop.sql"], "postgres");
}
