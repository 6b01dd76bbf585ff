//! `pgsub.verify`, RESYNC, and publishers whose slot or history has changed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::pair::{Pair, new_database, on_versions, reader_conninfo, start_publisher, with_pair};

const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE PUBLICATION p FOR TABLE t;
    INSERT INTO t SELECT n, 0 FROM generate_series(1, 5) n";

const VERIFY: &str = "SELECT * FROM pgsub.verify('s')";

#[test]
fn verify_counts_each_kind_of_difference_and_resync_mends_them() {
    let setup = "CREATE TYPE mood AS ENUM ('sad', 'ok');
        CREATE TABLE t (id bigint PRIMARY KEY, s int2, b bool, name varchar(9), n numeric, f float8, at timestamptz, day date,
            u uuid, j jsonb, m mood, tags text[], c char(3), ip inet);
        INSERT INTO t SELECT n, -n, n % 2 = 0, 'é' || n, n / 4.0, n / 8.0, now() - n * interval '1 day', current_date + n,
            md5(n::text)::uuid, to_jsonb(n), 'ok', ARRAY['a b', NULL], 'x', '::1' FROM generate_series(1, 300) n;
        INSERT INTO t VALUES (-5000000000);
        INSERT INTO t (id, n, f, day) VALUES (-1, 'NaN', 'NaN', 'infinity'), (-2, -0.10, '-0', '-infinity'), (-3, 0, 0, '0044-03-15 BC');
        CREATE TABLE days (day date, r float4, span interval, clock time, PRIMARY KEY (day, r));
        INSERT INTO days VALUES ('infinity', 0, '1 mon', '24:00'), ('5874897-12-31', 0.1, '-1 day', '01:02:03.5'), ('1999-12-31', '-Infinity', NULL, NULL);
        CREATE TABLE twins (n int); ALTER TABLE twins REPLICA IDENTITY FULL; INSERT INTO twins VALUES (1), (1), (1), (NULL);
        CREATE PUBLICATION p FOR ALL TABLES";
    on_versions(&[10, 18], setup, |pair| {
        pair.subscribe(&["origin = none"]);
        pair.assert_rows(VERIFY, &["public.days|0|0|0|0", "public.t|0|0|0|0", "public.twins|0|0|0|0"]);
        // Equal checksums spare the transfer of any row.
        assert!(!pair.replica.log().contains("row by row"));

        // With an origin, these changes are passed over.
        pair.publish(&format!(
            "SELECT pg_replication_origin_create('{0}');\n SELECT pg_replication_origin_session_setup('{0}');
             INSERT INTO t VALUES (1000); DELETE FROM t WHERE id IN (1, 2); INSERT INTO twins VALUES (1), (1);
             UPDATE t SET n = n * 1.0 WHERE id = 3; UPDATE t SET b = NULL WHERE id = 4; DELETE FROM twins WHERE n IS NULL;
             UPDATE t SET f = -f WHERE id = -3; UPDATE days SET span = '30 days' WHERE r = 0;
             SELECT pg_replication_origin_session_reset()",
            pair.slot()
        ));
        pair.replica.run(
            "UPDATE t SET m = 'sad' WHERE id = 10; UPDATE t SET s = s WHERE id = 11; DELETE FROM t WHERE id = 12;
             INSERT INTO t VALUES (2000), (2001), (2002), (2003)",
        );
        pair.assert_rows(VERIFY, &["public.days|0|0|1|0", "public.t|2|2|4|4", "public.twins|2|1|0|0"]);
        pair.alter("RESYNC");
        pair.assert_rows(VERIFY, &["public.days|0|0|0|0", "public.t|0|0|0|4", "public.twins|0|0|0|0"]);
    });
}

#[test]
fn verify_raises_no_false_alarm_while_both_sides_are_written() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n;
        CREATE TABLE parts (id int PRIMARY KEY, secret int) PARTITION BY HASH (id); CREATE TABLE mine (id numeric(9, 0) PRIMARY KEY, n int);
        CREATE TABLE a PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE b PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts TABLE t; INSERT INTO mine TABLE t;
        CREATE PUBLICATION p FOR TABLE t, mine, parts (id) WHERE (id > 50) WITH (publish_via_partition_root)";
    with_pair(setup, |pair| {
        pair.replica.run("CREATE TABLE mine (own text DEFAULT 'x', n numeric(5, 2), id bigint PRIMARY KEY)");
        pair.subscribe(&[]);
        let (is_over, publisher) = (AtomicBool::new(false), &pair.publisher);
        let found = thread::scope(|scope| {
            scope.spawn(|| {
                let mut session = publisher.connect();
                while !is_over.load(Ordering::Relaxed) {
                    session.run("UPDATE t SET n = n + 1 WHERE id = 7; SELECT pg_sleep(0.002)");
                }
            });
            let mut replica = pair.replica.connect();
            let round = |n| replica.try_run(&format!("INSERT INTO t VALUES (-{n}); COMMIT; {VERIFY} ORDER BY 1"));
            let found: Vec<_> = (1..=4).map(round).collect();
            is_over.store(true, Ordering::Relaxed);
            found
        });
        for (round, found) in (1..).zip(found) {
            assert_eq!(
                found.unwrap().lines(),
                ["public.mine|0|0|0|0", "public.parts|0|0|0|0", &format!("public.t|0|0|0|{round}")]
            );
        }
        pair.disable();
        assert_eq!(pair.replica.error(VERIFY).code, "55000");
    });
}

#[test]
fn a_slot_that_was_dropped_recreated_or_consumed_is_mended_unasked() {
    on_versions(&[12, 18], SETUP, |pair| {
        pair.subscribe(&[]);
        pair.replica.run("INSERT INTO t VALUES (100, -1)");
        let slot = pair.slot();
        let drop = format!("SELECT pg_drop_replication_slot('{slot}')");
        let recreate = format!("{drop};\n SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')");
        let consume = format!("SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())");
        let republish = "DROP PUBLICATION p;\n UPDATE t SET n = n + 1;\n CREATE PUBLICATION p FOR TABLE t".to_owned();
        for (round, damage) in [drop, recreate, consume, republish].into_iter().enumerate() {
            pair.publish_as_backlog(&format!(
                "DELETE FROM t WHERE id = {round};\n {damage};\n INSERT INTO t VALUES (10 + {round}, 0)"
            ));
            pair.assert_same(&["SELECT * FROM t WHERE id < 100"]);
        }
        pair.assert_rows("SELECT n FROM t WHERE id = 100", &["-1"]);
        pair.publisher
            .wait_for_rows("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", &["1"]);
    });
}

#[test]
fn a_publication_that_is_dropped_and_made_again_costs_the_users_tables_nothing() {
    let tables = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE other (id int PRIMARY KEY)";
    let setup = format!(
        "{tables}; INSERT INTO t VALUES (1, 0); CREATE PUBLICATION p FOR TABLE t; CREATE PUBLICATION q FOR TABLE other"
    );
    with_pair(&setup, |pair| {
        pair.replica.run(tables);
        pair.subscribe_to("p, q", &["follow_schema = off"]);
        let (drop, create) = ("DROP PUBLICATION p;\n UPDATE t SET n = n + 1", "CREATE PUBLICATION p FOR TABLE t");
        pair.publish(drop);
        pair.wait_for_error("publication \"p\" does not exist");
        pair.publish(create);
        pair.assert_same(&["t"]);
        // Long enough to be fetched through SQL.
        let switches = "SELECT pg_switch_wal();\n INSERT INTO other SELECT count(*) FROM other;\n".repeat(3);
        pair.publish_as_backlog(&format!("{drop};\n {switches} {create}"));
        pair.assert_same(&["t", "other"]);
        assert_eq!([pair.copies_of("t"), pair.copies_of("other")], [3, 1]);
    });
}

#[test]
fn a_table_that_leaves_while_it_needs_a_new_copy_loses_no_change_unasked() {
    let table = "CREATE TABLE t (id int PRIMARY KEY)";
    let setup = format!("{table}; CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t, other");
    for is_mirrored in [true, false] {
        with_pair(&setup, |pair| {
            (!is_mirrored).then(|| pair.replica.run(table));
            pair.subscribe(&[]);
            let leave_after_losing_the_slot = |id: u32| {
                pair.publish_as_backlog(&format!(
                    "SELECT pg_drop_replication_slot('{}');\n INSERT INTO t VALUES ({id}); INSERT INTO other VALUES ({id});
                    ALTER PUBLICATION p DROP TABLE t",
                    pair.slot()
                ));
                assert!(pair.wait_for_error("has left the publication").contains("REFRESH PUBLICATION"));
            };
            leave_after_losing_the_slot(1);
            pair.publish("ALTER PUBLICATION p ADD TABLE t");
            pair.assert_same(&["t", "other"]);
            leave_after_losing_the_slot(2);
            pair.alter("REFRESH PUBLICATION");
            pair.assert_same(&["other"]);
            pair.assert_rows("TABLE t", &["1"]);
        });
    }
}

#[test]
fn mending_never_doubles_rows_without_a_key_that_were_loaded_by_hand() {
    let table = "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2)";
    with_pair(&format!("{table}; CREATE PUBLICATION p FOR TABLE t"), |pair| {
        pair.replica.run(table);
        pair.subscribe(&["copy_data = false"]);
        pair.publish_as_backlog(&format!(
            "SELECT pg_drop_replication_slot('{}');\n INSERT INTO t VALUES (3)",
            pair.slot()
        ));
        let hint = pair.wait_for_error("must be copied again");
        assert!(hint.contains("Delete the rows") && hint.contains("RESYNC TABLE public.t"), "{hint}");
        assert_eq!(pair.replica.value("SELECT count(*) FROM t"), "2");
        pair.replica.run("DELETE FROM t");
        pair.alter("RESYNC TABLE public.t");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn a_slot_that_lost_its_log_is_made_again() {
    let Some(server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, SETUP);
    pair.subscribe(&[]);
    pair.disable();
    pair.publish("ALTER SYSTEM SET max_slot_wal_keep_size = 0;\n SELECT pg_reload_conf()");
    pgsub_harness::wait_until("the slot is lost", || {
        pair.publish("UPDATE t SET n = n + 1;\n SELECT pg_switch_wal();\n CHECKPOINT");
        server.value("SELECT wal_status FROM pg_replication_slots") == "lost"
    });
    pair.publish("ALTER SYSTEM RESET max_slot_wal_keep_size;\n SELECT pg_reload_conf()");
    pair.alter("ENABLE");
    pair.assert_same(&["t"]);
}

#[test]
fn another_publisher_is_refused_until_resync() {
    let other_table =
        "CREATE TABLE filler (); CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (7, 'other');
        CREATE PUBLICATION p FOR TABLE t";
    for (version, difference) in [(18, "another database"), (14, "system identifier")] {
        let Some(other) = new_database(version, other_table) else { continue };
        with_pair(SETUP, |pair| {
            pair.subscribe(&[]);
            pair.disable();
            pair.publish(&format!("SELECT pg_drop_replication_slot('{}')", pair.slot()));
            pair.alter(&format!("CONNECTION '{}'", reader_conninfo(&other)));
            pair.alter("ENABLE");
            assert!(pair.wait_for_error(difference).contains("ALTER SUBSCRIPTION s RESYNC"));
            assert_eq!(pair.replica.value("SELECT count(*) FROM t"), "5");
            pair.alter("RESYNC");
            other.run("INSERT INTO t VALUES (8, 'streamed')");
            pair.assert_rows("SELECT id, note FROM t", &["7|other", "8|streamed"]);
            pair.replica.run("DROP SUBSCRIPTION s");
        });
    }
}

#[test]
fn after_a_failover_it_goes_on_if_the_slot_survived_and_never_skips_a_gap() {
    for loses_changes in [false, true] {
        let Some(mut primary) = start_publisher(18) else { return };
        let pair = Pair::on_server(&primary, SETUP);
        pair.subscribe(&["failover"]);
        primary.stop();
        let mut standby = primary.copy_of_files();
        if loses_changes {
            primary.start_again();
            pair.publisher.run("UPDATE t SET n = 1");
            pair.catch_up();
            primary.stop();
        }
        standby.write_file("data/standby.signal", "");
        standby.start_again();
        standby.run("SELECT pg_promote()");
        let promoted = standby.named(&pair.publisher.name);
        promoted.run("INSERT INTO t SELECT generate_series(6, 2000), 2");
        pair.alter(&format!("CONNECTION '{}'", reader_conninfo(&promoted)));
        if loses_changes {
            pair.wait_for_error("it was promoted before the changes that have been applied here");
            pair.alter("RESYNC");
        }
        pair.assert_rows("SELECT n, count(*) FROM t GROUP BY 1", &["0|5", "2|1995"]);
        assert_eq!(pair.copies_of("t"), 1 + usize::from(loses_changes));
    }
}
