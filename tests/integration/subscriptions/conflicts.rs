//! Local writes beside replicated ones.

use super::pair::{Pair, with_pair};
use super::rows::LARGE;

const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, n int); CREATE PUBLICATION p FOR TABLE t;
    INSERT INTO t SELECT n, 'c' || n, 0 FROM generate_series(1, 5) n";

const LOCAL_WRITES: &str = "UPDATE t SET n = -1 WHERE id IN (1, 2); DELETE FROM t WHERE id IN (3, 4);
    INSERT INTO t VALUES (10, 'mine', -1), (11, 'wanted', -1), (12, 'x', -1), (13, 'y', -1)";

/// One of each of PostgreSQL's seven kinds.
const CONFLICTING: &str = "UPDATE t SET n = 1 WHERE id = 1;
    DELETE FROM t WHERE id = 2;
    UPDATE t SET n = 1 WHERE id = 3;
    DELETE FROM t WHERE id = 4;
    INSERT INTO t VALUES (10, 'theirs', 1);
    UPDATE t SET code = 'wanted' WHERE id = 5;
    INSERT INTO t VALUES (12, 'y', 1)";

const LOCAL_ROWS: [&str; 7] = ["1|c1|-1", "2|c2|-1", "5|c5|0", "10|mine|-1", "11|wanted|-1", "12|x|-1", "13|y|-1"];

#[track_caller]
fn assert_each_kind_is_saved_once(pair: &Pair) {
    pair.assert_rows(
        "SELECT kind, local_row->>'code', remote_row->>'id' FROM pgsub.conflicts
         WHERE (subscription, table_name) = ('s', 'public.t') AND lsn > '0/0' AND at <= now()",
        &[
            "update_origin_differs|c1|1",
            "delete_origin_differs|c2|2",
            "update_missing|NULL|3",
            "delete_missing|NULL|4",
            "insert_exists|mine|10",
            "update_exists|wanted|5",
            "multiple_unique_conflicts|x|12",
            "multiple_unique_conflicts|y|12",
        ],
    );
    pair.assert_rows(
        "SELECT confl_insert_exists, confl_update_origin_differs, confl_update_exists, confl_update_missing,
            confl_delete_origin_differs, confl_delete_missing, confl_multiple_unique_conflicts FROM pg_stat_subscription_stats",
        &["1|1|1|1|1|1|1"],
    );
}

#[test]
fn the_publisher_wins() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&["on_conflict = publisher_wins"]);
        pair.replica.run(LOCAL_WRITES);
        pair.publish_as_backlog(CONFLICTING);
        pair.assert_same(&["t"]);
        assert_each_kind_is_saved_once(pair);
        pair.replica
            .run("SELECT pg_stat_reset_subscription_stats(oid) FROM pg_subscription; DELETE FROM pgsub.conflicts");
        pair.assert_rows("SELECT confl_insert_exists, stats_reset IS NULL FROM pg_stat_subscription_stats", &["0|f"]);
    });
}

#[test]
fn the_local_row_wins() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&["on_conflict = local_wins"]);
        pair.replica.run(LOCAL_WRITES);
        pair.publish(CONFLICTING);
        pair.assert_rows("TABLE t", &LOCAL_ROWS);
        assert_each_kind_is_saved_once(pair);
        pair.assert_rows("SELECT DISTINCT resolution FROM pgsub.conflicts", &["skipped"]);
    });
}

#[test]
fn the_later_write_wins() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&["on_conflict = latest_wins"]);
        pair.disable();
        pair.replica.run("UPDATE t SET n = -1 WHERE id = 1; INSERT INTO t VALUES (10, 'earlier', -1)");
        pair.publish("UPDATE t SET n = 1 WHERE id < 3; INSERT INTO t VALUES (10, 'a', 1), (11, 'b', 1)");
        pair.replica.run("UPDATE t SET n = -1 WHERE id = 2; INSERT INTO t VALUES (11, 'later', -1)");
        pair.alter("ENABLE");
        pair.assert_rows("SELECT * FROM t WHERE n <> 0", &["1|c1|1", "2|c2|-1", "10|a|1", "11|later|-1"]);
    });
}

#[test]
fn by_default_a_row_in_the_way_stops_apply_until_it_is_moved() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        pair.replica.run(LOCAL_WRITES);
        pair.publish_as_backlog(CONFLICTING);
        let hint = pair.wait_for_error("conflict detected on relation \"public.t\": conflict=insert_exists");
        assert!(hint.contains("SKIP (lsn = '") && hint.contains("on_conflict"), "{hint}");
        pair.wait_for_error("Key (id)=(10) already exists");
        assert_eq!(pair.replica.rows("SELECT id, n FROM t WHERE id < 5"), ["1|1"]);
        pair.replica.wait_for_rows("SELECT apply_error_count > 2 FROM pg_stat_subscription_stats", &["t"]);
        assert_eq!(pair.replica.value("SELECT confl_insert_exists FROM pg_stat_subscription_stats"), "1");
        pair.restart_after_kill();
        pair.wait_for_error("conflict=insert_exists");
        pair.replica.run("DELETE FROM t WHERE id = 10");
        pair.wait_for_error("conflict=update_exists");
        pair.replica.run("UPDATE t SET code = 'other' WHERE id = 11");
        pair.wait_for_error("conflict=multiple_unique_conflicts");
        pair.replica.run("DELETE FROM t WHERE id > 11");
        pair.assert_rows("SELECT id, code FROM t", &["1|c1", "5|wanted", "10|theirs", "11|other", "12|y"]);
        pair.assert_rows(
            "SELECT kind FROM pgsub.conflicts WHERE resolution = 'stopped'",
            &["insert_exists", "update_exists", "multiple_unique_conflicts"],
        );
        pair.assert_rows("SELECT last_error FROM pgsub.subscriptions", &["NULL"]);
    });
}

#[test]
fn a_row_never_mixes_the_two_sides_large_values() {
    let setup = format!(
        "CREATE TABLE t (id int PRIMARY KEY, n int, large text); CREATE PUBLICATION p FOR TABLE t;
         INSERT INTO t SELECT n, 0, {LARGE} || n FROM generate_series(1, 3) n"
    );
    with_pair(&setup, |pair| {
        pair.subscribe(&["on_conflict = publisher_wins"]);
        pair.replica.run("UPDATE t SET large = 'mine' WHERE id = 1; DELETE FROM t WHERE id = 2");
        pair.publish("UPDATE t SET n = 1");
        pair.assert_same(&["t"]);
        pair.assert_rows("SELECT local_row->>'large' FROM pgsub.conflicts", &["mine", "NULL"]);

        pair.replica.run("UPDATE t SET large = 'mine' WHERE id = 3");
        pair.publish_as_backlog("UPDATE t SET n = 2;\n UPDATE t SET id = 30 WHERE id = 3");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn truncate_and_a_new_copy_save_what_was_written_here() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        pair.replica
            .run("UPDATE t SET n = -1 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (10, 'mine', -1)");
        pair.alter("RESYNC TABLE t");
        pair.assert_rows("SELECT id, n FROM t", &["1|0", "2|0", "3|0", "4|0", "5|0", "10|-1"]);
        pair.publish("TRUNCATE t");
        pair.assert_rows("TABLE t", &[]);
        pair.assert_rows(
            "SELECT kind, local_row->>'id', local_row->>'n' FROM pgsub.conflicts",
            &["copy|1|-1", "truncate|10|-1"],
        );
    });
}

#[test]
fn apply_waits_for_a_local_writer_but_is_never_its_victim() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        let mut local = pair.replica.connect();
        local.run("BEGIN; UPDATE t SET n = -1 WHERE id = 2");
        pair.publish("UPDATE t SET n = 1 WHERE id = 1; UPDATE t SET n = 1 WHERE id = 2");
        // Row 1 can be had until apply has taken it, and is waiting for row 2.
        let mut outcome = Ok(Default::default());
        pgsub_harness::wait_until("the local transaction meets apply", || {
            outcome = local.try_run("SAVEPOINT probe; UPDATE t SET n = -1 WHERE id = 1; ROLLBACK TO probe");
            outcome.is_err()
        });
        let error = outcome.unwrap_err();
        assert!(["40P01", "40001"].contains(&&*error.code), "{error}");
        local.run("ROLLBACK");
        pair.assert_same(&["t"]);

        pair.replica.run("ALTER SYSTEM SET max_standby_streaming_delay = '100ms'");
        pair.replica.run("SELECT pg_reload_conf()");
        local.run("BEGIN; UPDATE t SET n = -1 WHERE id = 3");
        pair.publish("UPDATE t SET n = 2");
        pair.assert_same(&["t"]);
        assert_eq!(local.error("COMMIT").code, "40001");
        pair.assert_no_conflicts();
    });
}

#[test]
fn local_ids_never_meet_the_publishers_and_rejoin_them_after_a_cut_over() {
    let setup = "CREATE TABLE small (id smallserial PRIMARY KEY); CREATE TABLE t (id serial PRIMARY KEY);
        CREATE TABLE large (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        let next_id = |pair: &Pair, table: &str| -> i64 {
            pair.replica.value(&format!("INSERT INTO {table} DEFAULT VALUES RETURNING id")).parse().unwrap()
        };
        for (table, end) in [("small", 1 << 15), ("t", 1 << 31), ("large", 1 << 53)] {
            let id = next_id(pair, table);
            assert!((end / 2 - 1..end).contains(&id), "{table} got {id}");
            pair.publish(&format!("INSERT INTO {table} DEFAULT VALUES; INSERT INTO {table} DEFAULT VALUES"));
            pair.assert_rows(&format!("SELECT id FROM {table}"), &["1", "2", &id.to_string()]);
        }
        pair.restart_after_kill();
        let issued = next_id(pair, "small");
        let first: i64 = pair.replica.value("SELECT min(id) FROM small WHERE id > 2").parse().unwrap();

        pair.publish(&format!(
            "INSERT INTO t VALUES (500); SELECT setval('large_id_seq', 70); GRANT SELECT ON large_id_seq TO reader;
             INSERT INTO small VALUES ({first} - 2)"
        ));
        pair.catch_up();
        pair.replica.run("DROP SUBSCRIPTION s");
        assert_eq!([next_id(pair, "t"), next_id(pair, "large"), next_id(pair, "small")], [501, 71, first - 1]);
        assert!(next_id(pair, "small") > issued);
    });
}

#[test]
fn a_row_without_a_key_is_found_although_it_was_edited_here() {
    let setup =
        "CREATE TABLE t (n int, note text); ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'c')";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run("UPDATE t SET note = 'first'; UPDATE t SET note = 'second', n = -n");
        pair.replica.stop();
        pair.replica.start_again();
        pair.publish(
            "UPDATE t SET n = 10 WHERE n = 1;\n DELETE FROM t WHERE n = 2;\n UPDATE t SET n = 100 WHERE n = 10",
        );
        pair.assert_rows("TABLE t", &["100|a", "-3|second"]);
        pair.assert_rows(
            "SELECT kind, local_row->>'n' FROM pgsub.conflicts",
            &["update_origin_differs|-1", "delete_origin_differs|-2"],
        );
    });
}

#[test]
fn an_edited_row_without_a_key_is_found_after_its_table_is_rewritten() {
    let setup =
        "CREATE TABLE t (n int, note text); ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'c')";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run("UPDATE t SET note = 'edited', n = -n WHERE n < 3");
        pair.replica.run("ALTER TABLE t ADD mine float8 DEFAULT random()");
        pair.publish("DELETE FROM t WHERE n = 2");
        pair.assert_rows("SELECT n, note FROM t ORDER BY n", &["-1|edited", "3|c"]);
        pair.publish("ALTER TABLE t ALTER n TYPE numeric;\n UPDATE t SET n = 1.5 WHERE n = 1");
        pair.assert_rows("SELECT n, note FROM t ORDER BY n", &["1.5|a", "3|c"]);
    });
}
