//! `pgsub backup` of a running server, and a data directory that an earlier build wrote.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use pgsub_harness::{Pgsub, Postgres, wait_until_same};

fn back_up(server: &Pgsub, target: &Path) -> Output {
    Pgsub::command().arg("backup").arg("--data-dir").arg(server.data_dir()).arg(target).output().unwrap()
}

#[test]
fn a_restored_backup_is_consistent_and_leaves_the_original_its_slot() {
    let publisher = Postgres::start();
    publisher.run(
        "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes SELECT generate_series(1, 1000);
        CREATE PUBLICATION p FOR ALL TABLES",
    );
    let original = Pgsub::mirror(&publisher, "p");
    wait_until_same(&publisher, &original, "SELECT * FROM notes");
    original.run("SELECT pg_create_logical_replication_slot('onward', 'pgoutput')");
    original.run("CREATE TABLE ledger (amount int); INSERT INTO ledger VALUES (0); INSERT INTO notes VALUES (-1)");

    let (mut restored, is_over) = (Pgsub::new(&["--publisher", &publisher.conninfo()]), AtomicBool::new(false));
    let output = thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = original.connect();
            while !is_over.load(Ordering::Relaxed) {
                session.run("INSERT INTO ledger VALUES (1); INSERT INTO ledger VALUES (-1)");
            }
        });
        let output = back_up(&original, &restored.data_dir());
        is_over.store(true, Ordering::Relaxed);
        output
    });
    assert!(output.status.success(), "{output:?}");
    let again = back_up(&original, &restored.data_dir());
    assert!(!again.status.success() && String::from_utf8_lossy(&again.stderr).contains("is not empty"));

    publisher.run("DELETE FROM notes WHERE id <= 10");
    restored.start_again();
    assert_eq!(restored.value("SELECT sum(amount) FROM ledger"), "0");
    assert_eq!(restored.value("SELECT count(*) FROM pg_replication_slots"), "0");
    publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["t", "t"]);
    restored.kill();
    restored.start_again();
    publisher.run("INSERT INTO notes VALUES (2000)");
    for server in [&original, &restored] {
        wait_until_same(&publisher, server, "SELECT * FROM notes WHERE id > 0");
        assert_eq!(server.value("SELECT min(id) FROM notes"), "-1");
    }
    publisher.wait_for_rows("SELECT count(*) FROM pg_replication_slots", &["2"]);
    assert_eq!(original.value("SELECT apply_error_count FROM pg_stat_subscription_stats"), "0");
}

const STORED_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format_1.tar.gz");

/// One of most things that a data directory holds.
const STORED_CONTENT: &str = "
    CREATE TYPE genre AS ENUM ('fiction', 'travel');
    CREATE TABLE books (id serial PRIMARY KEY, title text UNIQUE, genre genre, price numeric CHECK (price > 0), facts jsonb);
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.title = upper(NEW.title); RETURN NEW; END $$;
    CREATE TRIGGER shout BEFORE INSERT ON books FOR EACH ROW EXECUTE FUNCTION shout();
    CREATE VIEW dear AS SELECT title FROM books WHERE price > 99;
    CREATE ROLE reader LOGIN PASSWORD 'reading';
    GRANT SELECT ON dear TO reader;
    CREATE PUBLICATION shelf FOR TABLE books WHERE (id > 1);
    INSERT INTO books (title, genre, price, facts) SELECT 'book ' || n, 'travel', n / 2.0, to_jsonb(n) FROM generate_series(1, 200) n";

fn tar(arguments: &[&str], directory: &Path) {
    assert!(Command::new("tar").arg("-C").arg(directory).args(arguments).status().unwrap().success());
}

#[test]
fn a_data_directory_of_format_1_opens() {
    let mut server = Pgsub::new(&[]);
    std::fs::create_dir(server.data_dir()).unwrap();
    tar(&["-xzf", STORED_DIRECTORY], &server.data_dir());
    server.start_again();
    assert_eq!(
        server.value("SELECT title, genre, price::float8, facts FROM books WHERE title = 'BOOK 7'"),
        "BOOK 7|travel|3.5|7"
    );
    assert_eq!(server.as_user("reader", "reading").rows("SELECT * FROM dear ORDER BY 1"), ["BOOK 199", "BOOK 200"]);
    assert_eq!(server.value("INSERT INTO books (title) VALUES ('new') RETURNING id > 200, title"), "t|NEW");
    assert_eq!(server.value("SELECT subpublications FROM pg_subscription"), "{far}");
    let changes =
        "pg_logical_slot_peek_binary_changes('kept', NULL, NULL, 'proto_version', '1', 'publication_names', 'shelf')";
    assert_eq!(server.value(&format!("SELECT count(*) FROM {changes} WHERE get_byte(data, 0) = ascii('I')")), "200");
}

#[test]
#[ignore = "rewrites the stored directory, which only a format that has not been released may do"]
fn record_the_data_directory() {
    let mut server = Pgsub::start();
    server.run("SELECT pg_create_logical_replication_slot('kept', 'pgoutput')");
    server.run(STORED_CONTENT);
    server.run("CREATE SUBSCRIPTION idle CONNECTION 'dbname=none' PUBLICATION far WITH (connect = false)");
    server.stop();
    tar(&["--numeric-owner", "-czf", STORED_DIRECTORY, "."], &server.data_dir());
}
