//! Whole databases, mirrored with no step by hand. The public samples are not part of the project: these tests read
//! them from the folder that `SAMPLES_DIR` names.

use std::path::Path;

use pgsub_harness::{Database, Pgsub, Postgres, tpch, wait_until_same};

fn tables(publisher: &Database) -> Vec<String> {
    let tables = publisher.rows("SELECT format('%I.%I', schemaname, tablename) FROM pg_publication_tables");
    assert!(!tables.is_empty());
    tables
}

fn wait_until_tables_are_equal(publisher: &Database, replica: &Database) {
    for table in tables(publisher) {
        wait_until_same(publisher, replica, &format!("SELECT * FROM ONLY {table}"));
    }
}

/// Deletes and inserts every row again, so that every value also comes through the stream.
fn stream_every_row(publisher: &Database) {
    let mut session = publisher.connect();
    session.run("SET session_replication_role = replica; BEGIN");
    for table in tables(publisher) {
        let columns = session.value(&format!(
            "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
             WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
        ));
        session.run(&format!(
            "CREATE TEMP TABLE kept AS SELECT {columns} FROM ONLY {table}; DELETE FROM ONLY {table};
             INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT * FROM kept; DROP TABLE kept"
        ));
    }
    session.run("INSERT INTO public.streamed VALUES (true); COMMIT");
}

fn assert_mirrors(folder: &Path, files: &[&str], database: &str) {
    let postgres = Postgres::start();
    for file in files {
        postgres.psql(&["--quiet", "--file", folder.join(file).to_str().unwrap()]);
    }
    let publisher = postgres.named(database);
    publisher.run("CREATE TABLE streamed (done bool PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES");

    let mut replica = Pgsub::mirror(&publisher, "everything");
    wait_until_tables_are_equal(&publisher, &replica);

    stream_every_row(&publisher);
    replica.wait_for_rows("SELECT done FROM streamed", &["t"]);
    wait_until_tables_are_equal(&publisher, &replica);

    replica.stop();
    replica.start_again();
    wait_until_tables_are_equal(&publisher, &replica);
}

fn assert_sample_mirrors(files: &[&str], database: &str) {
    match std::env::var_os("SAMPLES_DIR") {
        Some(folder) => assert_mirrors(Path::new(&folder), files, database),
        None => pgsub_harness::say_skipped("SAMPLES_DIR is not set"),
    }
}

#[test]
fn pagila() {
    assert_sample_mirrors(&["pagila/pagila-schema.sql", "pagila/pagila-data.sql"], "postgres");
}

#[test]
fn chinook() {
    assert_sample_mirrors(&["chinook/chinook.sql"], "chinook");
}

#[test]
fn shop() {
    assert_sample_mirrors(&["shop.sql"], "postgres");
}

#[test]
fn tpch_queries_give_the_publishers_answers() {
    let publisher = Postgres::start();
    publisher.run(tpch::SCHEMA);
    tpch::fill(&publisher, 0.01);
    publisher.run("ANALYZE; CREATE PUBLICATION everything FOR ALL TABLES");
    let replica = Pgsub::mirror(&publisher, "everything");
    wait_until_tables_are_equal(&publisher, &replica);
    for query in tpch::queries() {
        assert_eq!(replica.connect().run(&query), publisher.connect().run(&query), "{query}");
    }
}

#[test]
fn the_demo_shows_a_change_arriving_and_cleans_up() {
    let scratch = tempfile::tempdir().unwrap();
    std::fs::set_permissions(scratch.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut demo = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/demo"));
    let output = demo.env("PGSUB", env!("CARGO_BIN_EXE_pgsub")).env("TMPDIR", scratch.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(printed.contains("31 | The Fresh Arrival | travel | 12.50 | {}"), "{printed}");
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}
