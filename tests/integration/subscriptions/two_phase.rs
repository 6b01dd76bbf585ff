//! Prepared transactions hold their locks. Each test has its own publisher, as they keep slots from being created.

use pgsub_harness::{Database, Session};

use super::pair::{Pair, reader_conninfo, start_publisher};

const TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, note text);
    CREATE TABLE twins (n int); ALTER TABLE twins REPLICA IDENTITY FULL";
const FILLING: &str = "INSERT INTO t SELECT n, 'c' || n FROM generate_series(1, 5) n;
    INSERT INTO twins VALUES (1), (1), (1), (2); CREATE PUBLICATION p FOR TABLE t, twins";
const PREPARE: &str = "BEGIN; UPDATE t SET note = 'prepared' WHERE id = 1; DELETE FROM t WHERE id = 2; \
    INSERT INTO t VALUES (10, 'new'); DELETE FROM twins WHERE n = 2; PREPARE TRANSACTION 'one'";
const COUNT: &str = "SELECT count(*) FROM pg_prepared_xacts";
const GID: &str = "SELECT gid FROM pg_prepared_xacts";

const PROBES: [&str; 11] = [
    "UPDATE t SET note = 'local' WHERE id = 1",
    "SELECT FROM t WHERE id = 1 FOR SHARE",
    "DELETE FROM t WHERE id = 2",
    "INSERT INTO t VALUES (10, 'other')",
    "INSERT INTO t VALUES (11, 'new')",
    "INSERT INTO t VALUES (12, 'c2')",
    "UPDATE t SET note = 'local' WHERE id = 3",
    "DELETE FROM twins WHERE n = 2",
    "DELETE FROM twins WHERE n = 1",
    "ALTER TABLE t ADD extra int",
    "SELECT * FROM t ORDER BY id",
];

/// What each of the probes gives, or the state that it fails with.
fn probe(subscriber: &Database) -> Vec<String> {
    let mut session = subscriber.connect();
    let outcome = |sql: &str| {
        session.run("BEGIN; SET LOCAL lock_timeout = '20ms'");
        let outcome = session.try_run(sql).map_or_else(|error| error.code, |answer| answer.lines().join(" "));
        session.run("ROLLBACK");
        format!("{sql}: {outcome}")
    };
    PROBES.map(outcome).into()
}

fn send_and_wait_until_blocked(subscriber: &Database, session: &mut Session, sql: &str) {
    let pid = session.value("SELECT pg_backend_pid()");
    session.send(sql).unwrap();
    subscriber.wait_for_rows(&format!("SELECT cardinality(pg_blocking_pids({pid}))"), &["1"]);
}

#[test]
fn a_prepared_transaction_holds_what_a_native_subscribers_holds() {
    let (Some(server), Some(mut native)) = (start_publisher(18), start_publisher(18)) else { return };
    let mut pair = Pair::on_server(&server, &format!("{TABLES}; {FILLING}"));
    pair.subscribe(&["two_phase"]);
    native.run(TABLES);
    let conninfo = reader_conninfo(&pair.publisher);
    native.run(&format!("CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION p WITH (two_phase)"));
    native.wait_for_rows("SELECT subtwophasestate FROM pg_subscription", &["e"]);
    pair.publish(PREPARE);
    [&*native, &*pair.replica].iter().for_each(|subscriber| subscriber.wait_for_rows(COUNT, &["1"]));
    let expected = probe(&native);
    assert!(expected[0].ends_with("55P03"), "{expected:?}");
    assert_eq!(probe(&pair.replica), expected);

    native.run("ALTER SUBSCRIPTION s DISABLE");
    pair.disable();
    assert_eq!(probe(&pair.replica), expected);
    native.crash();
    native.start_again();
    pair.restart_after_kill();
    assert_eq!(probe(&pair.replica), probe(&native));

    let mut writers = [&*native, &*pair.replica].map(|subscriber| {
        let mut writer = subscriber.connect();
        send_and_wait_until_blocked(subscriber, &mut writer, "UPDATE t SET code = note WHERE id = 1 RETURNING code");
        subscriber.run("ALTER SUBSCRIPTION s ENABLE");
        writer
    });
    pair.publish("COMMIT PREPARED 'one'");
    writers.iter_mut().for_each(|writer| assert_eq!(writer.receive().unwrap().lines(), ["prepared"]));
    assert_eq!(probe(&pair.replica), probe(&native));

    pair.publish("BEGIN; UPDATE t SET note = 'orphan' WHERE id = 3; PREPARE TRANSACTION 'two'");
    for subscriber in [&*native, &*pair.replica] {
        subscriber.wait_for_rows(COUNT, &["1"]);
        subscriber.run("CREATE ROLE stranger");
        subscriber.run("DROP SUBSCRIPTION s");
    }
    pair.replica.stop();
    pair.replica.start_again();
    assert_eq!(probe(&pair.replica), probe(&native));
    let [expected, found] = [&*native, &*pair.replica].map(|subscriber| {
        let commit = format!("COMMIT PREPARED '{}'", subscriber.value(GID));
        let mut stranger = subscriber.connect();
        stranger.run("SET ROLE stranger");
        let mut errors = vec![stranger.error(&commit), subscriber.error(&format!("BEGIN; {commit}"))];
        subscriber.run(&commit);
        errors.push(subscriber.error(&commit));
        (Vec::from_iter(errors.into_iter().map(|error| error.code)), subscriber.rows(COUNT), probe(subscriber))
    });
    assert_eq!(found, expected);
}

#[test]
fn apply_never_waits_for_its_own_prepared_transactions() {
    let Some(server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, &format!("{TABLES}; {FILLING}"));
    pair.subscribe(&["two_phase"]);
    pair.replica.run("ALTER SYSTEM SET max_standby_streaming_delay = -1");
    pair.replica.run("SELECT pg_reload_conf()");
    let is_locked = || assert_eq!(pair.replica.error(&format!("SET lock_timeout = 20; {}", PROBES[0])).code, "55P03");

    // Each of these takes the first of the identical rows.
    let take_twin =
        "DELETE FROM twins WHERE ctid = (SELECT ctid FROM twins WHERE n = 1 LIMIT 1 FOR UPDATE SKIP LOCKED)";
    pair.publish(&format!(
        "BEGIN; {take_twin}; PREPARE TRANSACTION 'a';\n BEGIN; {take_twin}; PREPARE TRANSACTION 'b';\n {take_twin}"
    ));
    pair.assert_same(&["twins"]);
    pair.publish("COMMIT PREPARED 'b';\n COMMIT PREPARED 'a'");
    pair.assert_same(&["twins"]);

    // The catalog is read ahead of the commit: first for a change in place, then for one that needs a copy.
    for change in ["ADD extra int DEFAULT 7", "ALTER extra TYPE bigint"] {
        pair.publish("BEGIN; UPDATE t SET note = concat(note, '+') WHERE id = 1; PREPARE TRANSACTION 'one'");
        pair.catch_up();
        pair.alter("REFRESH PUBLICATION");
        is_locked();
        pair.publish_as_backlog(&format!("COMMIT PREPARED 'one';\n ALTER TABLE t {change}"));
        pair.assert_same(&["t"]);
    }

    // A local transaction waits for a prepared one, whose commit lies behind a change that waits for it in turn.
    pair.publish(PREPARE);
    pair.catch_up();
    let mut local = pair.replica.connect();
    local.run("BEGIN; UPDATE t SET note = 'local' WHERE id = 4");
    send_and_wait_until_blocked(&pair.replica, &mut local, PROBES[0]);
    pair.publish("UPDATE t SET note = 'published' WHERE id = 4");
    assert_eq!(local.receive().err().unwrap().code, "40P01");
    local.run("ROLLBACK");
    pair.publish("ROLLBACK PREPARED 'one'");
    pair.assert_same(&["t", "twins", "SELECT count(*) FROM pg_prepared_xacts"]);
    pair.replica.run("SELECT FROM t FOR UPDATE NOWAIT");
    pair.assert_no_conflicts();
}

#[test]
fn the_publishers_verdict_follows_one_given_by_hand() {
    let Some(server) = start_publisher(16) else { return };
    let pair = Pair::on_server(&server, &format!("{TABLES}; {FILLING}"));
    pair.subscribe(&["two_phase"]);
    for (n, by_hand, verdict) in [(5, "COMMIT", "COMMIT"), (6, "ROLLBACK", "COMMIT"), (7, "ROLLBACK", "ROLLBACK")] {
        pair.publish(&format!("BEGIN; INSERT INTO twins VALUES ({n}); PREPARE TRANSACTION 'one'"));
        pair.assert_rows(COUNT, &["1"]);
        pair.replica.run(&format!("{by_hand} PREPARED '{}'", pair.replica.value(GID)));
        let counts = format!("SELECT ({COUNT}), count(*) FROM twins WHERE n = {n}");
        pair.assert_rows(&counts, &[if by_hand == "COMMIT" { "0|1" } else { "0|0" }]);
        pair.publish(&format!("{verdict} PREPARED 'one'"));
        pair.assert_same(&["twins"]);
    }

    // What commits is what was worked out at PREPARE.
    pair.replica
        .run("CREATE SEQUENCE arrivals; ALTER TABLE t ADD arrival int, ALTER arrival SET DEFAULT nextval('arrivals')");
    pair.publish("BEGIN; INSERT INTO t VALUES (20); PREPARE TRANSACTION 'one';\n INSERT INTO t VALUES (21)");
    pair.publish("COMMIT PREPARED 'one'");
    pair.assert_rows("SELECT id, arrival FROM t WHERE id >= 20", &["20|1", "21|2"]);
    pair.replica.run("ALTER TABLE t DROP arrival");

    pair.replica.run("INSERT INTO t VALUES (10, 'in the way')");
    pair.publish(PREPARE);
    pair.wait_for_error("insert_exists");
    assert_eq!(pair.replica.rows(COUNT), ["0"]);
    pair.replica.run("DELETE FROM t WHERE id = 10");
    pair.replica.wait_for_rows(COUNT, &["1"]);

    // Someone else takes the verdict from the slot.
    let consume = format!("SELECT pg_replication_slot_advance('{}', pg_current_wal_lsn())", pair.slot());
    pair.publish_as_backlog(&format!("COMMIT PREPARED 'one';\n {consume}"));
    pair.assert_same(&["t", "twins", COUNT]);
    pair.replica.run("SELECT FROM t FOR UPDATE");
}
