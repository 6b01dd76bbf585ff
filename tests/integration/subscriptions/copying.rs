//! The first copy, and its handover to the stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::pair::{Pair, on_versions, start_publisher, with_pair};
use super::proxy::{self, Gate};

/// The copy of `slow` goes last, because it is the larger.
const HELD_UP: &str = "CREATE TABLE quick (id int PRIMARY KEY); INSERT INTO quick VALUES (1);
    CREATE TABLE slow (id int PRIMARY KEY, n int); INSERT INTO slow SELECT n, n FROM generate_series(1, 1000) n;
    CREATE PUBLICATION p FOR ALL TABLES";

fn subscribe_through(pair: &Pair, conninfo: &str) {
    pair.replica.run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION p WITH (slot_name = {})",
        pair.slot()
    ));
}

/// Subscribes, and returns once the copy has a snapshot and `quick` is ready, but `slow` has not been asked for.
fn subscribe_held_up(pair: &mut Pair) -> Gate {
    let gate = Gate::start(&pair.publisher, "FROM ONLY public.slow");
    subscribe_through(pair, gate.conninfo());
    gate.wait_until_reached();
    pair.replica.wait_for_rows("TABLE quick", &["1"]);
    gate
}

#[test]
fn changes_during_the_copy_follow_it_and_reading_meanwhile_is_an_error() {
    with_pair(HELD_UP, |pair| {
        let gate = subscribe_held_up(pair);
        pair.publish(
            "UPDATE slow SET n = 0 WHERE id < 10; INSERT INTO quick VALUES (2);\n DELETE FROM slow WHERE id = 1",
        );
        pair.replica.wait_for_rows("SELECT count(*) FROM quick", &["2"]);
        let error = pair.replica.error("SELECT count(*) FROM slow");
        assert!(error.code == "55000" && format!("{error:?}").contains("rows have been copied"), "{error:?}");
        let workers = "SELECT relid::regclass FROM pg_stat_subscription WHERE worker_type = 'table synchronization'";
        assert_eq!(pair.replica.rows(workers), ["slow"]);
        assert_eq!(pair.replica.rows("SELECT srsubstate FROM pg_subscription_rel ORDER BY 1"), ["d", "r"]);
        pair.replica.wait_for_log("of 2 tables ready");
        gate.open();
        pair.assert_same(&["slow"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn an_interrupted_copy_keeps_the_tables_that_were_finished() {
    with_pair(HELD_UP, |pair| {
        let gate = subscribe_held_up(pair);
        pair.publish("UPDATE slow SET n = 0 WHERE id < 10; INSERT INTO quick VALUES (2)");
        let end = pair.publisher.value("SELECT pg_current_wal_lsn()");
        pair.wait_for_slot(&format!("confirmed_flush_lsn >= '{end}'"), "t");
        pair.replica.kill();
        gate.open();
        pair.replica.start_again();
        pair.assert_same(&["quick", "slow"]);
        assert_eq!(pair.copies_of("quick"), 1);
    });
}

#[test]
fn ddl_after_the_snapshot_makes_the_copy_start_over() {
    for change in [
        "ALTER TABLE slow ALTER n TYPE text USING n || '!'",
        "ALTER TABLE slow ADD extra int DEFAULT 1;\n UPDATE slow SET extra = id WHERE id < 500",
        "ALTER TABLE slow RENAME id TO tmp; ALTER TABLE slow RENAME n TO id; ALTER TABLE slow RENAME tmp TO n;\n UPDATE slow SET id = 0",
        "TRUNCATE slow;\n INSERT INTO slow VALUES (1, 1)",
        "ALTER TABLE slow RENAME TO former; CREATE TABLE slow (id int PRIMARY KEY, n int); INSERT INTO slow VALUES (0, 0)",
    ] {
        with_pair(HELD_UP, |pair| {
            let gate = subscribe_held_up(pair);
            pair.publish(change);
            gate.open();
            pair.assert_same(&["slow"]);
            pair.assert_no_conflicts();
        });
    }
}

#[test]
fn a_large_table_is_copied_in_pieces_within_the_worker_limit() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY, filler text) WITH (fillfactor = 10); CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t SELECT n, repeat('x', 700) FROM generate_series(1, 4200) n";
    // Before version 14 each piece would scan the whole table. The apply worker takes one of the workers.
    for (version, workers, streams) in [(12, 8, 1), (18, 8, 3), (18, 3, 2)] {
        on_versions(&[version], setup, |pair| {
            pair.replica.run("ALTER SYSTEM SET max_sync_workers_per_subscription = 3");
            pair.replica.run(&format!("ALTER SYSTEM SET max_logical_replication_workers = {workers}"));
            pair.replica.run("SELECT pg_reload_conf()");
            let copies = Arc::new(AtomicUsize::new(0));
            let counter = copies.clone();
            let count = move |frame: &mut Vec<u8>| {
                counter.fetch_add(
                    String::from_utf8_lossy(frame).matches("COPY (SELECT \"id\"").count(),
                    Ordering::Relaxed,
                );
            };
            subscribe_through(pair, &proxy::start(&pair.publisher, count, |_| {}));
            pair.assert_same(&["SELECT count(*), sum(id), max(filler) FROM t"]);
            assert_eq!(copies.load(Ordering::Relaxed), streams);
            pair.assert_rows("SELECT rows_copied FROM pgsub.tables", &["4200"]);
        });
    }
}

#[test]
fn a_table_added_under_an_open_writer_gets_each_row_once_while_the_rest_flow() {
    for version in [10, 14, 18] {
        let Some(server) = start_publisher(version) else { continue };
        let setup = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE late (n int); CREATE PUBLICATION p FOR TABLE t";
        let pair = Pair::on_server(&server, setup);
        pair.subscribe(&[]);
        let mut open = pair.publisher.connect();
        open.run("BEGIN; INSERT INTO late VALUES (1)");
        pair.publish(
            "INSERT INTO late VALUES (2);\n ALTER PUBLICATION p ADD TABLE late;\n INSERT INTO late VALUES (3)",
        );
        pair.replica.wait_for_rows("SELECT state FROM pgsub.tables WHERE table_name = 'public.late'", &["waiting"]);
        assert_eq!(pair.replica.error("TABLE late").code, "55000");
        pair.publish("INSERT INTO t VALUES (1)");
        pair.replica.wait_for_rows("TABLE t", &["1"]);
        open.run("INSERT INTO late VALUES (4); COMMIT");
        (5..30).for_each(|n| pair.publish(&format!("INSERT INTO late VALUES ({n})")));
        pair.assert_same(&["late"]);
        pair.publish("INSERT INTO late VALUES (30)");
        pair.assert_same(&["late"]);
        server.wait_for_rows("SELECT count(*) FROM pg_replication_slots", &["1"]);
    }
}

#[test]
fn rows_written_here_before_the_copy_stay_or_are_settled_by_the_policy() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE); CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')";
    for (policy, rows, resolution) in [
        ("publisher_wins", ["1|a", "2|b", "3|c", "9|mine"], "applied"),
        ("local_wins", ["1|mine too", "8|b", "3|c", "9|mine"], "skipped"),
    ] {
        with_pair(setup, |pair| {
            pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE)");
            pair.replica.run("INSERT INTO t VALUES (1, 'mine too'), (8, 'b'), (9, 'mine')");
            pair.replica.run(&pair.create_subscription("p", &[]));
            assert!(pair.wait_for_error("Key (id)=(1) already exists").contains("on_conflict"));
            pair.alter(&format!("SET (on_conflict = {policy})"));
            pair.assert_rows("TABLE t", &rows);
            let saved = format!(
                "SELECT local_row->>'id', remote_row->>'id' FROM pgsub.conflicts WHERE resolution = '{resolution}'"
            );
            pair.assert_rows(&saved, &["1|1", "8|2"]);
            pair.alter("RESYNC");
            pair.assert_rows("TABLE t", &rows);
        });
    }
}

#[test]
fn a_thousand_columns_no_columns_and_many_tables() {
    let setup = "CREATE TABLE bare (); INSERT INTO bare DEFAULT VALUES;
        DO $$ BEGIN
            EXECUTE (SELECT format('CREATE TABLE wide (%s)', string_agg('c' || n || ' int DEFAULT ' || n, ', ')) FROM generate_series(1, 1000) n);
            FOR n IN 1..40 LOOP EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (%1$s)', n); END LOOP;
        END $$; INSERT INTO wide DEFAULT VALUES; CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("INSERT INTO bare DEFAULT VALUES; INSERT INTO wide (c1000) VALUES (0)");
        pair.assert_same(&["SELECT count(*) FROM bare", "wide", "t1", "t40"]);
        pair.assert_rows("SELECT state, count(*) FROM pgsub.tables GROUP BY 1", &["ready|42"]);
    });
}
