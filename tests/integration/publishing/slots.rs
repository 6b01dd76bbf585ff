//! Slots: their snapshots, their life, their limit and the views of them.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use pgsub_harness::{Database, Pgsub, Postgres, wait_until, wait_until_same};

use super::changes;

const CREATE_SLOT: &str = "SELECT pg_create_logical_replication_slot('s', 'pgoutput')";

fn publisher() -> Pgsub {
    let server = Pgsub::start();
    server.run("CREATE TABLE notes (id serial PRIMARY KEY, body text); CREATE PUBLICATION everything FOR ALL TABLES");
    server
}

fn inserts(verb: &str, slot: &str) -> String {
    format!("SELECT count(*) FROM {} WHERE get_byte(data, 0) = ascii('I')", changes(verb, slot, "everything", ""))
}

/// Runs the commands on one replication connection, and gives their rows and the codes of their errors.
fn commands(server: &Database, commands: &[&str]) -> String {
    let mut psql = server.program("psql");
    psql.args([
        "--no-psqlrc",
        "--no-align",
        "--tuples-only",
        "--quiet",
        "--set=VERBOSITY=sqlstate",
        "replication=database",
    ]);
    let output = psql.args(commands.iter().map(|command| format!("--command={command}"))).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_snapshot_and_its_slot_together_hold_each_row_once() {
    let (server, is_over) = (publisher(), AtomicBool::new(false));
    let write = || {
        let mut session = server.connect();
        while !is_over.load(Ordering::Relaxed) {
            session.run("BEGIN; INSERT INTO notes DEFAULT VALUES; SELECT pg_sleep(0.005); INSERT INTO notes DEFAULT VALUES; COMMIT");
        }
    };
    let seen = thread::scope(|scope| {
        scope.spawn(write);
        scope.spawn(write);
        let seen = ["a", "b", "c", "d"].map(|slot| {
            let create = format!("CREATE_REPLICATION_SLOT {slot} LOGICAL pgoutput (SNAPSHOT 'use')");
            let begin = "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ";
            (slot, commands(&server, &[begin, &create, "SELECT pg_sleep(0.02)", "SELECT count(*) FROM notes"]))
        });
        is_over.store(true, Ordering::Relaxed);
        seen
    });
    let total: u32 = server.value("SELECT count(*) FROM notes").parse().unwrap();
    for (slot, output) in seen {
        let copied: u32 = output.lines().last().unwrap().parse().expect(&output);
        assert_eq!(copied + server.value(&inserts("get", slot)).parse::<u32>().unwrap(), total, "slot {slot}");
    }
}

#[test]
fn mistakes_get_the_errors_that_postgres_gives() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let pgsub = Pgsub::start();
    let peek = |options: &str| format!("SELECT * FROM pg_logical_slot_peek_binary_changes('s', NULL, NULL{options})");
    let mistakes = [
        CREATE_SLOT.to_owned(),
        "SELECT pg_create_logical_replication_slot('No', 'pgoutput')".into(),
        "INSERT INTO t VALUES (1); SELECT pg_create_logical_replication_slot('late', 'pgoutput')".into(),
        "SELECT pg_drop_replication_slot('absent')".into(),
        "SELECT pg_replication_slot_advance('s', '0/1')".into(),
        "SET ROLE plain; SELECT pg_drop_replication_slot('s')".into(),
        peek(""),
        peek(", 'proto_version'"),
        peek(", 'proto_version', '9', 'publication_names', 'p'"),
        peek(", 'proto_version', '1'"),
        peek(", 'proto_version', '1', 'proto_version', '1'"),
        peek(", 'proto_version', '1', 'publication_names', 'p', 'origin', 'some'"),
    ];
    let wrong_commands = [
        "CREATE_REPLICATION_SLOT s LOGICAL pgoutput",
        "CREATE_REPLICATION_SLOT",
        "CREATE_REPLICATION_SLOT n LOGICAL pgoutput (SNAPSHOT 'all')",
        "DROP_REPLICATION_SLOT absent WAIT",
        "ALTER_REPLICATION_SLOT absent (FAILOVER)",
        "START_REPLICATION SLOT absent LOGICAL 0/0",
        "START_REPLICATION SLOT s LOGICAL 0/0 (",
    ];
    let [expected, found] = [&*postgres, &*pgsub].map(|server| {
        server.run("CREATE TABLE t (a int); CREATE ROLE plain LOGIN PASSWORD 'pw'");
        server.run(CREATE_SLOT);
        let errors: Vec<_> = mistakes
            .iter()
            .map(|sql| server.error(sql))
            .map(|error| (error.code, error.message.replace(|c: char| !c.is_lowercase(), "")))
            .collect();
        let is_refused = commands(&server.as_user("plain", "pw"), &["IDENTIFY_SYSTEM"])
            .contains("permission denied to start WAL sender");
        (errors, commands(server, &wrong_commands), is_refused)
    });
    assert_eq!(found, expected);
    assert_eq!(
        commands(&pgsub, &["CREATE_REPLICATION_SLOT p PHYSICAL", "BASE_BACKUP"]),
        "ERROR:  0A000\nERROR:  0A000\n"
    );
}

#[test]
fn a_slot_outlives_a_kill_and_a_temporary_one_ends_with_its_session() {
    let mut server = publisher();
    let start = server.value("SELECT pg_current_wal_lsn()");
    server.run("INSERT INTO notes DEFAULT VALUES");
    assert_eq!(server.value("SELECT pg_current_wal_lsn()"), start, "with no slot, nothing is logged");

    server.run("SELECT pg_create_logical_replication_slot('brief', 'pgoutput', true)");
    server.wait_for_rows("SELECT count(*) FROM pg_replication_slots", &["0"]);
    server.run(CREATE_SLOT);
    server.run("INSERT INTO notes DEFAULT VALUES");
    assert_eq!(server.value(&inserts("get", "s")), "1");
    server.run("INSERT INTO notes (body) SELECT repeat('x', 1000) FROM generate_series(1, 1000)");
    let middle = server.value("SELECT pg_current_wal_lsn()");
    server.run("INSERT INTO notes DEFAULT VALUES");
    server.kill();
    server.start_again();
    assert_eq!(server.value(&inserts("peek", "s")), "1001");
    server.run(&format!("SELECT pg_replication_slot_advance('s', '{middle}')"));
    assert_eq!(server.value(&inserts("get", "s")), "1");
    assert_eq!(
        server.value("SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), confirmed_flush_lsn) FROM pg_replication_slots"),
        "0"
    );
}

#[test]
fn a_slot_that_falls_too_far_behind_is_lost_and_the_others_go_on() {
    let server = publisher();
    server.run("ALTER SYSTEM SET max_slot_wal_keep_size = '4MB'");
    server.run("SELECT pg_reload_conf()");
    server.run(CREATE_SLOT);
    server.run("SELECT pg_create_logical_replication_slot('diligent', 'pgoutput')");
    for _ in 0..7 {
        server.run("INSERT INTO notes (body) SELECT repeat('x', 100000) FROM generate_series(1, 30)");
        assert_eq!(server.value(&inserts("get", "diligent")), "30");
    }
    let states = "SELECT slot_name, wal_status, invalidation_reason FROM pg_replication_slots ORDER BY 1";
    assert_eq!(server.rows(states), ["diligent|reserved|NULL", "s|lost|wal_removed"]);
    assert_eq!(server.error(&inserts("peek", "s")).message, "can no longer access replication slot \"s\"");

    server.run("INSERT INTO notes (body) SELECT repeat('x', 100000) FROM generate_series(1, 60)");
    assert_eq!(server.error(&inserts("peek", "diligent")).code, "55000", "one transaction can be too long");
    assert_eq!(server.value("SELECT count(*) FROM notes"), "270");
}

#[test]
fn pg_recvlogical_reads_a_slot_and_moves_it() {
    let server = publisher();
    let connection = ["--dbname=postgres", "--slot=tail"];
    let start =
        ["--start", "--file=-", "--no-loop", "--option=proto_version=1", "--option=publication_names=everything"];
    let receive = |arguments: &[&str]| server.run_program("pg_recvlogical", &[&connection, arguments].concat());
    receive(&["--create-slot", "--plugin=pgoutput"]);
    for body in ["first note", "second note"] {
        server.run(&format!("INSERT INTO notes (body) VALUES ('{body}')"));
        let end = server.value("SELECT pg_current_wal_lsn()");
        let output = receive(&[&start[..], &["--endpos", &end]].concat());
        assert!(output.contains(body) && output.matches(" note").count() == 1, "{output:?}");
        server.wait_for_rows("SELECT confirmed_flush_lsn, active FROM pg_replication_slots", &[&format!("{end}|f")]);
    }
    receive(&["--drop-slot"]);
    assert_eq!(server.value("SELECT count(*) FROM pg_replication_slots"), "0");
}

#[test]
fn a_subscriber_that_stops_reading_holds_up_no_writer_and_times_out() {
    let server = publisher();
    server.run(CREATE_SLOT);
    server.run("ALTER DATABASE postgres SET wal_sender_timeout = '3s'");
    let mut reader = server.program("pg_recvlogical");
    reader.args([
        "--dbname=postgres",
        "--slot=s",
        "--start",
        "--file=-",
        "--no-loop",
        "-oproto_version=1",
        "-opublication_names=everything",
    ]);
    // Nobody reads its output, so it soon stops reading ours.
    let mut reader = reader.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let has_given_up = || server.log().contains("due to replication timeout");
    let senders = || server.rows("SELECT application_name, state FROM pg_stat_replication");
    wait_until("it streams", || senders() == ["pg_recvlogical|streaming"] || has_given_up());
    for _ in 0..20 {
        server.run("INSERT INTO notes (body) SELECT repeat('x', 100000) FROM generate_series(1, 10)");
    }
    wait_until("the sender gives up", has_given_up);
    server.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
    reader.kill().unwrap();
    reader.wait().unwrap();
    assert_eq!(server.value(&inserts("peek", "s")), "200");
}

#[test]
fn a_pgsub_whose_slot_was_lost_copies_again() {
    let server = publisher();
    server.run("ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'");
    server.run("SELECT pg_reload_conf()");
    let subscriber = Pgsub::mirror(&server, "everything");
    server.run("INSERT INTO notes DEFAULT VALUES");
    wait_until_same(&server, &subscriber, "SELECT id FROM notes");
    server.run("DELETE FROM notes; INSERT INTO notes (body) SELECT repeat('x', 100000) FROM generate_series(1, 30)");
    wait_until_same(&server, &subscriber, "SELECT id FROM notes");
    assert!(server.log().contains("invalidating a replication slot"));
    server.wait_for_rows("SELECT wal_status, active FROM pg_replication_slots", &["reserved|t"]);
}
