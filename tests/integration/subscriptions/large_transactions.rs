//! Transactions that are streamed before they commit, prepared, or larger than memory.

use pgsub_harness::Pgsub;

use super::pair::{Pair, on_versions, on_versions_from, start_publisher, with_pair};

const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY, note text); CREATE PUBLICATION p FOR TABLE t";

/// More than the publishers keep in memory.
fn many_rows(from: u32) -> String {
    format!("INSERT INTO t SELECT n, md5(n::text) FROM generate_series({from}, {from} + 999) n")
}

#[test]
fn savepoints_and_rollbacks_leave_only_what_committed() {
    for (streaming, versions) in [("parallel", &[14, 16, 18][..]), ("on", &[18]), ("off", &[18])] {
        on_versions(versions, SETUP, |pair| {
            pair.subscribe(&[&format!("streaming = {streaming}")]);
            let rows = [0, 1000, 2000, 3000, 4000, 5000].map(many_rows);
            let [a, b, c, d, e, f] = &rows;
            pair.publish(&format!(
                "BEGIN; {a}; SAVEPOINT one; {b}; SAVEPOINT two; {c}; TRUNCATE t; {c}; RELEASE two; ROLLBACK TO one; {d};
                 SAVEPOINT three; DELETE FROM t WHERE id % 3 = 0; RELEASE three; COMMIT;
                 BEGIN; {e}; ROLLBACK;
                 BEGIN; SAVEPOINT first; {e}; ROLLBACK TO first; {f}; UPDATE t SET note = 'x' WHERE id % 2 = 0; COMMIT"
            ));
            pair.assert_same(&["t"]);
            pair.assert_no_conflicts();
            let streamed =
                format!("SELECT stream_txns > 0 FROM pg_stat_replication_slots WHERE slot_name = '{}'", pair.slot());
            pair.publisher.wait_for_rows(&streamed, &[if streaming == "off" { "f" } else { "t" }]);
        });
    }
}

#[test]
fn a_streamed_transaction_may_alter_its_table_and_take_that_back() {
    on_versions(&[14, 18], SETUP, |pair| {
        pair.subscribe(&[]);
        let [a, b, c, d] = [0, 1000, 2000, 3000].map(many_rows);
        pair.publish(&format!(
            "BEGIN; {a}; ALTER TABLE t ADD kept int DEFAULT 1; {b}; SAVEPOINT one; ALTER TABLE t ADD undone int; {c}; \
             ROLLBACK TO one; {d}; COMMIT;
             INSERT INTO t VALUES (-1, 'after', 2)"
        ));
        pair.assert_same(&["t"]);
        assert_eq!(pair.copies_of("t"), 1);
    });
}

#[test]
fn open_streams_interleave_and_outlive_a_lost_link_and_a_kill() {
    on_versions(&[14, 18], SETUP, |pair| {
        pair.subscribe(&["disable_on_error"]);
        let (mut first, mut second) = (pair.publisher.connect(), pair.publisher.connect());
        first.run(&format!("BEGIN; {}", many_rows(0)));
        second.run(&format!("BEGIN; {}", many_rows(1000)));
        first.run(&many_rows(2000));
        pair.publish("INSERT INTO t VALUES (-1)");
        pair.assert_rows("SELECT id FROM t", &["-1"]);
        pair.publish(
            "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()",
        );
        second.run(&format!("{}; COMMIT", many_rows(3000)));
        pair.assert_same(&["t"]);
        pair.restart_after_kill();
        first.run("COMMIT");
        pair.publish("UPDATE t SET note = 'later' WHERE id = 5");
        pair.assert_same(&["t"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn a_prepared_transaction_is_listed_unseen_and_survives_a_restart() {
    for version in [16, 18] {
        let Some(server) = start_publisher(version) else { continue };
        let mut pair = Pair::on_server(&server, SETUP);
        pair.subscribe(&["two_phase"]);
        pair.assert_rows("SELECT subtwophasestate FROM pg_subscription", &["e"]);
        pair.publish(&format!(
            "BEGIN; INSERT INTO t VALUES (-1); PREPARE TRANSACTION 'small';
             BEGIN; {}; SAVEPOINT one; {}; ROLLBACK TO one; PREPARE TRANSACTION 'large';
             BEGIN; INSERT INTO t VALUES (-2); PREPARE TRANSACTION 'undone'",
            many_rows(0),
            many_rows(1000)
        ));
        let counts = "SELECT (SELECT count(*) FROM pg_prepared_xacts WHERE gid LIKE 'pg_gid_%'), count(*) FROM t";
        pair.assert_rows(counts, &["3|0"]);
        pair.restart_after_kill();
        pair.assert_rows(counts, &["3|0"]);
        pair.disable();
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s SET (two_phase = false)").code, "55000");
        pair.alter("ENABLE");
        pair.publish("ROLLBACK PREPARED 'undone';\n COMMIT PREPARED 'large'");
        pair.assert_rows(counts, &["1|1000"]);
        pair.publish_as_backlog("COMMIT PREPARED 'small';\n BEGIN; DELETE FROM t WHERE id < 5; PREPARE TRANSACTION 'a';\n COMMIT PREPARED 'a'");
        pair.assert_rows(counts, &["0|995"]);
        if version == 18 {
            pair.disable();
            pair.alter("SET (two_phase = false)");
            pair.wait_for_slot("two_phase", "f");
        }
    }
}

#[test]
fn without_two_phase_a_prepared_transaction_arrives_when_it_commits() {
    on_versions_from(18, SETUP, |pair| {
        pair.subscribe(&[]);
        pair.publish(&format!("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION '{}'", pair.slot()));
        pair.assert_rows("SELECT (SELECT count(*) FROM pg_prepared_xacts), count(*) FROM t", &["0|0"]);
        pair.publish(&format!("COMMIT PREPARED '{}'", pair.slot()));
        pair.assert_same(&["t"]);
    });
}

fn peak_memory_bytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kilobytes.parse::<u64>().unwrap() << 10
}

#[test]
fn a_transaction_many_times_larger_than_memory_is_applied_whole() {
    with_pair(&format!("{SETUP}; ALTER TABLE t ALTER note SET STORAGE PLAIN"), |pair| {
        pair.replica.stop();
        pair.replica.arguments = vec!["--memory".into(), "16MB".into()];
        pair.replica.start_again();
        pair.subscribe(&[]);
        let before = peak_memory_bytes(pair.replica.pid());
        pair.publish("INSERT INTO t SELECT n, repeat(md5(n::text), 200) FROM generate_series(1, 16000) n");
        let mut reader = pair.replica.connect();
        pgsub_harness::wait_until("the rows arrive", || match &*reader.value("SELECT count(*) FROM t") {
            "0" => false,
            count => count == "16000" || panic!("a reader saw {count} rows"),
        });
        let growth = peak_memory_bytes(pair.replica.pid()) - before;
        assert!(growth < 64 << 20, "102 MB of rows took {growth} bytes");
        pair.assert_same(&["SELECT * FROM t WHERE id IN (1, 8000, 16000)"]);
    });
}

#[test]
fn a_keyless_table_takes_a_bulk_update_of_identical_rows() {
    let setup =
        "CREATE TABLE t (kind int, n int); ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t SELECT n % 2, CASE WHEN n % 2 = 0 THEN n END FROM generate_series(1, 20000) n";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("UPDATE t SET kind = kind + 2;\n DELETE FROM t WHERE random() < 0.2");
        pair.assert_same(&["SELECT kind, count(*), sum(n) FROM t GROUP BY 1"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn a_long_backlog_is_fetched_through_sql() {
    for server in [14, 18].into_iter().filter_map(start_publisher) {
        let pair = Pair::on_server(&server, SETUP);
        pair.subscribe(&[]);
        pair.disable();
        let [a, b, c] = [0, 1000, 2000].map(many_rows);
        let mut left_open = pair.publisher.connect();
        left_open.run(&format!("BEGIN; {}", many_rows(5000)));
        pair.publisher.run(&a);
        pair.publisher
            .run(&format!("BEGIN; {b}; SAVEPOINT one; {c}; ROLLBACK TO one; DELETE FROM t WHERE id % 3 = 1; COMMIT"));
        // Each switch skips to the next 16 MB of WAL.
        for id in 0..3 {
            pair.publisher.run(&format!("UPDATE t SET note = 'switched' WHERE id = {id} * 3"));
            pair.publisher.run("SELECT pg_switch_wal()");
        }
        pair.alter("ENABLE");
        pair.assert_same(&["t"]);
        left_open.run("COMMIT");
        pair.assert_same(&["t"]);
        pair.assert_no_conflicts();
        let log = pair.replica.log();
        assert!(log.contains("is fetching its backlog") && !log.contains("fetching it failed"), "{log}");
    }
}

#[test]
fn a_slot_made_for_two_phase_may_send_prepares_unasked_and_they_cascade_at_commit() {
    let Some(server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, SETUP);
    pair.publish(&format!(
        "SELECT pg_create_logical_replication_slot('{}', 'pgoutput', twophase => true)",
        pair.slot()
    ));
    pair.subscribe(&["create_slot = false"]);
    pair.replica.run("CREATE PUBLICATION onward FOR TABLE t");
    let last = Pgsub::mirror(&pair.replica, "onward");
    pair.publish(
        "BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'kept';
         BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'undone';
         INSERT INTO t VALUES (3)",
    );
    pair.assert_rows("SELECT id FROM t", &["3"]);
    last.wait_for_rows("SELECT id FROM t", &["3"]);
    pair.publish("ROLLBACK PREPARED 'undone';\n COMMIT PREPARED 'kept'");
    pair.assert_rows("SELECT id FROM t", &["1", "3"]);
    last.wait_for_rows("SELECT id FROM t ORDER BY id", &["1", "3"]);
}

#[test]
fn a_backlog_that_stops_apply_is_not_fetched_again_at_each_retry() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        pair.disable();
        pair.replica.run("INSERT INTO t VALUES (-1, 'in the way')");
        pair.publish("INSERT INTO t VALUES (-1, 'sent')");
        for id in 2..5 {
            pair.publish(&format!("INSERT INTO t VALUES (-{id}, 'later');\n SELECT pg_switch_wal()"));
        }
        let fetches = || pair.replica.log().matches("is fetching its backlog").count();
        let before = fetches();
        pair.alter("ENABLE");
        pair.wait_for_error("insert_exists");
        pair.replica.wait_for_rows("SELECT apply_error_count > 2 FROM pg_stat_subscription_stats", &["t"]);
        assert_eq!(fetches(), before + 1);
        pair.replica.run("DELETE FROM t WHERE id = -1");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn a_long_run_of_inserts_is_seen_by_later_changes_and_meets_local_rows() {
    let setup = format!("{SETUP}; CREATE UNIQUE INDEX ON t (note)");
    let rows = |from: u32| format!("INSERT INTO t SELECT n, n FROM generate_series({from}, {from} + 11999) n");
    with_pair(&setup, |pair| {
        pair.subscribe(&["on_conflict = publisher_wins"]);
        pair.publish(&format!(
            "BEGIN; {}; UPDATE t SET note = 'late' WHERE id = 11000; DELETE FROM t WHERE id > 11990; COMMIT",
            rows(0)
        ));
        pair.assert_same(&["t", "SELECT id FROM t WHERE note IN ('late', '11000', '11001', '11999')"]);
        pair.assert_no_conflicts();

        pair.replica.run("INSERT INTO t VALUES (31000, 'same key'), (-1, '31500')");
        pair.publish(&format!("BEGIN; {}; UPDATE t SET note = 'later' WHERE id = 31999; COMMIT", rows(20_000)));
        pair.assert_same(&["t"]);
        let conflicts = "SELECT kind, local_row->>'id' FROM pgsub.conflicts ORDER BY 2";
        pair.assert_rows(conflicts, &["insert_exists|-1", "insert_exists|31000"]);
        assert_eq!(pair.copies_of("t"), 1);
    });
}
