//! Inserts, updates, deletes and truncations find their rows under each replica identity.

use pgsub_harness::{Pgsub, Postgres};

use super::pair::{new_database, on_versions, on_versions_from, reader_conninfo, with_pair};

/// A text that is too large and too random to stay within its row.
pub const LARGE: &str = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 200))";

#[test]
fn a_table_made_on_both_sides_is_replicated_and_writable() {
    let (publisher, replica) = (Postgres::start(), Pgsub::start());
    publisher.run("CREATE TABLE t1 (a int PRIMARY KEY, b int); INSERT INTO t1 VALUES (1, 10)");
    publisher.run("CREATE PUBLICATION my_pub FOR TABLE t1");
    let mut session = replica.connect();
    session.run("CREATE TABLE t1 (a int PRIMARY KEY, b int)");
    session.run(&format!("CREATE SUBSCRIPTION my_sub CONNECTION '{}' PUBLICATION my_pub", publisher.conninfo()));
    let notices = |session: &mut pgsub_harness::Session| -> Vec<_> {
        session.take_notices().into_iter().map(|notice| format!("{}: {}", notice.severity, notice.message)).collect()
    };
    assert_eq!(notices(&mut session), ["NOTICE: created replication slot \"my_sub\" on publisher"]);

    publisher.run("INSERT INTO t1 VALUES (2, 20)");
    replica.wait_for_rows("SELECT * FROM t1 ORDER BY a", &["1|10", "2|20"]);
    session.run("INSERT INTO t1 VALUES (3, 30)");
    assert_eq!(session.rows("SELECT srrelid::regclass, srsubstate FROM pg_subscription_rel"), ["t1|r"]);

    session.run("ALTER SUBSCRIPTION my_sub DISABLE");
    publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
    publisher.run("DELETE FROM t1 WHERE a = 1");
    assert_eq!(session.rows("SELECT subname, subenabled, subpublications FROM pg_subscription"), ["my_sub|f|{my_pub}"]);
    assert_eq!(session.value("SELECT count(*) FROM t1"), "3");
    session.run("ALTER SUBSCRIPTION my_sub ENABLE");
    replica.wait_for_rows("SELECT * FROM t1 ORDER BY a", &["2|20", "3|30"]);

    session.run("DROP SUBSCRIPTION my_sub");
    assert_eq!(notices(&mut session), ["NOTICE: dropped replication slot \"my_sub\" on publisher"]);
    assert_eq!(publisher.value("SELECT count(*) FROM pg_replication_slots"), "0");
    assert_eq!(session.value("SELECT (SELECT count(*) FROM pg_subscription_rel), count(*) FROM t1"), "0|2");
}

const IDENTITIES: &str = "
    CREATE TABLE keyed (id int PRIMARY KEY, code text NOT NULL, n numeric, large text);
    CREATE TABLE indexed (id int, code text NOT NULL, n numeric, large text);
    CREATE UNIQUE INDEX by_code ON indexed (code); ALTER TABLE indexed REPLICA IDENTITY USING INDEX by_code;
    CREATE TABLE whole (id int, code text, n numeric, large text); ALTER TABLE whole REPLICA IDENTITY FULL;
    CREATE INDEX ON keyed (n); CREATE INDEX ON whole (code);
    CREATE PUBLICATION p FOR ALL TABLES";

#[test]
fn every_identity_follows_key_changes_and_keeps_unchanged_large_values() {
    on_versions_from(10, IDENTITIES, |pair| {
        let tables = ["keyed", "indexed", "whole"];
        let on_each = |sql: &str| tables.iter().for_each(|table| pair.publish(&sql.replace("$t", table)));
        on_each(&format!("INSERT INTO $t SELECT n, 'c' || n, n / 2.0, {LARGE} FROM generate_series(1, 5) n"));
        pair.subscribe(&[]);
        pair.assert_same(&tables);
        on_each(&format!(
            "INSERT INTO $t VALUES (6, 'c6', NULL, {LARGE}), (7, 'c7', 7, NULL);
             UPDATE $t SET n = n + 1 WHERE id IN (1, 6, 7);
             UPDATE $t SET id = id + 100, code = code || 'x' WHERE id IN (2, 6);
             DELETE FROM $t WHERE id = 3;
             UPDATE $t SET id = 3, code = 'c3' WHERE id = 4; UPDATE $t SET large = NULL WHERE id = 5"
        ));
        pair.assert_same(&tables);
        pair.assert_same(&["SELECT id FROM keyed WHERE n = 1.5", "SELECT id FROM whole WHERE code = 'c3'"]);
        pair.assert_no_conflicts();
        assert_eq!(tables.map(|table| pair.copies_of(table)), [1; 3]);
    });
}

#[test]
fn under_identity_full_exactly_one_twin_changes() {
    let setup = "CREATE TABLE t (n numeric, j json, p point, f float8); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT n, '{\"a\": 1}', '(1,2)', 'NaN' FROM unnest('{1.0,1.0,1.00,1.00,NULL,NULL}'::numeric[]) n;
        CREATE PUBLICATION p FOR TABLE t";
    on_versions(&[10, 18], setup, |pair| {
        pair.subscribe(&[]);
        let one = |condition: &str| format!("ctid = (SELECT max(ctid::text)::tid FROM t WHERE {condition})");
        pair.publish(&format!("UPDATE t SET f = 1 WHERE {}", one("n::text = '1.00'")));
        pair.publish(&format!("DELETE FROM t WHERE {}", one("n IS NULL")));
        pair.publish(&format!("DELETE FROM t WHERE {}", one("n::text = '1.0'")));
        pair.assert_same(&["t"]);
        pair.restart_after_kill();
        pair.publish("INSERT INTO t SELECT * FROM t;\n UPDATE t SET p = NULL");
        pair.assert_same(&["t"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn of_identical_rows_from_several_sources_the_subscriptions_own_changes() {
    let setup = "CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t";
    let Some(other) = new_database(18, setup) else { return };
    with_pair(setup, |pair| {
        let twins = "INSERT INTO t SELECT 1 FROM generate_series(1, 10)";
        pair.subscribe(&[]);
        pair.replica.run(&format!("CREATE SUBSCRIPTION twins CONNECTION '{}' PUBLICATION p", reader_conninfo(&other)));
        pair.replica.run(twins);
        other.run(twins);
        pair.replica.wait_for_rows("SELECT count(*) FROM t", &["20"]);
        pair.publish(&format!("{twins};\n {twins}; UPDATE t SET n = 2;\n {twins}; DELETE FROM t WHERE n = 1"));
        pair.assert_rows("SELECT n, count(*) FROM t GROUP BY 1", &["1|20", "2|20"]);
        pair.assert_no_conflicts();
        pair.alter("RESYNC");
        pair.assert_rows("SELECT n, count(*) FROM t GROUP BY 1", &["1|20", "2|20"]);
        pair.replica.run("DROP SUBSCRIPTION twins");
    });
}

#[test]
fn the_identity_may_change_after_subscribing() {
    let setup = "CREATE TABLE t (a int NOT NULL, b int NOT NULL, c int); CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t SELECT n, n, n FROM generate_series(1, 9) n";
    let changes = "ALTER TABLE t REPLICA IDENTITY FULL;
        UPDATE t SET c = 0 WHERE a = 1;
        CREATE UNIQUE INDEX by_b ON t (b); ALTER TABLE t REPLICA IDENTITY USING INDEX by_b;
        UPDATE t SET a = 20, b = 20 WHERE a = 2;
        DELETE FROM t WHERE a = 3;
        ALTER TABLE t ADD PRIMARY KEY (a), REPLICA IDENTITY DEFAULT; DROP INDEX by_b;
        UPDATE t SET b = 5 WHERE a = 4;
        DELETE FROM t WHERE a = 5";
    for (is_users, is_backlog) in [(false, false), (false, true), (true, false)] {
        with_pair(setup, |pair| {
            if is_users {
                pair.replica.run("CREATE TABLE t (a int NOT NULL, b int NOT NULL, c int)");
            }
            pair.subscribe(&[]);
            if is_backlog {
                pair.publish_as_backlog(changes);
            } else {
                changes.split(";\n").for_each(|change| {
                    pair.publish(change);
                    pair.catch_up();
                });
            }
            pair.assert_same(&["t"]);
            pair.assert_no_conflicts();
            assert_eq!(pair.copies_of("t"), 1);
        });
    }
}

#[test]
fn a_key_that_is_itself_a_large_value_finds_its_row() {
    let setup = "CREATE TABLE t (k text PRIMARY KEY, n int); ALTER TABLE t ALTER k SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (repeat('k', 2300), 1); CREATE PUBLICATION p FOR TABLE t";
    on_versions(&[10, 14, 18], setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("UPDATE t SET n = 2");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn keys_that_sort_otherwise_than_their_bytes_find_their_rows() {
    let setup = "CREATE TABLE words (w text COLLATE \"en-US-x-icu\" PRIMARY KEY, n int);
        CREATE TABLE odd (n numeric, f float8, d date, note int, PRIMARY KEY (n, f, d));
        INSERT INTO words SELECT unnest('{a,B,_c,-d,1e}'::text[]); CREATE PUBLICATION p FOR ALL TABLES;
        INSERT INTO odd VALUES ('NaN', 'NaN', 'infinity'), ('Infinity', '-Infinity', '-infinity'), ('-Infinity', '-0', '4000-01-01 BC'), (1.50, 0, '2020-01-01')";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("UPDATE words SET n = 1;\n UPDATE odd SET note = 1;\n UPDATE odd SET n = 1.5 WHERE n = 1.5");
        pair.assert_same(&[
            "SELECT string_agg(w || n, ' ' ORDER BY w) FROM words",
            "SELECT string_agg(concat_ws(' ', n, f, d, note), ', ' ORDER BY n) FROM odd",
        ]);
        pair.publish("DELETE FROM words;\n DELETE FROM odd");
        pair.assert_same(&["words", "odd"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn deferrable_keys_may_pass_through_duplicates_and_foreign_keys_are_not_checked() {
    let setup = "CREATE TABLE ranks (id int PRIMARY KEY, place int UNIQUE DEFERRABLE);
        CREATE TABLE shifting (n int PRIMARY KEY DEFERRABLE, name text); ALTER TABLE shifting REPLICA IDENTITY FULL;
        CREATE TABLE child (id int PRIMARY KEY, rank int REFERENCES ranks DEFERRABLE INITIALLY DEFERRED);
        INSERT INTO ranks SELECT n, n FROM generate_series(1, 5) n; INSERT INTO shifting SELECT id, 'n' || id FROM ranks;
        CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "UPDATE ranks SET place = place + 1;
             UPDATE shifting SET n = n + 1;
             INSERT INTO child VALUES (1, 9); INSERT INTO ranks VALUES (9, 9)",
        );
        pair.assert_same(&["ranks", "shifting", "child", "SELECT name FROM shifting WHERE n = 3"]);
        assert_eq!(pair.replica.error("INSERT INTO child VALUES (2, 77)").code, "23503");
        assert_eq!(pair.replica.error("INSERT INTO ranks VALUES (10, 9)").code, "23505");
    });
}

#[test]
fn truncate_empties_the_listed_tables_in_its_place_in_the_transaction() {
    let setup = "CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY REFERENCES a);
        CREATE TABLE c (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE a, b, c;
        INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1)";
    on_versions_from(10, setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run("CREATE TABLE mine (id int REFERENCES a); INSERT INTO mine VALUES (2)");
        pair.publish("INSERT INTO a VALUES (3); TRUNCATE a RESTART IDENTITY CASCADE; INSERT INTO a VALUES (4)");
        pair.assert_same(&["a", "b", "c"]);
        pair.assert_rows("SELECT * FROM mine", &["2"]);
        // Version 10 sends nothing for it.
        assert_eq!(pair.copies_of("a"), if pair.version == 10 { 2 } else { 1 });
    });
}

#[test]
fn a_restart_resumes_with_nothing_lost_or_doubled() {
    let setup = "CREATE SCHEMA \"Odd Schema\"; CREATE TABLE \"Odd Schema\".\"it's\" (\"a\"\"b\" int);
        CREATE PUBLICATION \"Odd, 'name'\" FOR ALL TABLES";
    with_pair(setup, |pair| {
        let table = "\"Odd Schema\".\"it's\"";
        pair.subscribe_to("\"Odd, 'name'\"", &[]);
        // Once a local commit is on disk, so is the copy before it.
        pair.replica.run("CREATE TABLE durable ()");
        for round in 0..4 {
            pair.publish(&format!("INSERT INTO {table} SELECT generate_series(1, 3000)"));
            if round % 2 == 0 {
                pair.replica.kill()
            } else {
                pair.replica.stop()
            }
            pair.publish(&format!("INSERT INTO {table} VALUES ({round})"));
            pair.replica.start_again();
            pair.assert_same(&[&format!("SELECT * FROM {table}")]);
        }
        assert_eq!(pair.copies_of("it's"), 1);
    });
}

#[test]
fn under_identity_full_any_index_finds_the_right_row() {
    let setup = "
        CREATE TABLE sharp (a int, b numeric); CREATE INDEX ON sharp (a); ALTER TABLE sharp REPLICA IDENTITY FULL;
        CREATE TABLE blunt (a int, b numeric); CREATE INDEX ON blunt (a); ALTER TABLE blunt REPLICA IDENTITY FULL;
        INSERT INTO sharp SELECT nullif(n / 4, 0), (ARRAY[1.0, 1.00, 1.0, NULL])[n % 4 + 1] FROM generate_series(0, 199) n;
        INSERT INTO blunt SELECT n % 2, n FROM generate_series(0, 199) n;
        CREATE PUBLICATION p FOR TABLE sharp, blunt";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "UPDATE sharp SET b = 2 WHERE b::text = '1.00'; DELETE FROM sharp WHERE ctid IN (SELECT max(ctid) FROM sharp WHERE b = 1 GROUP BY a);
             UPDATE blunt SET b = -b WHERE b > 150; DELETE FROM blunt WHERE b % 3 = 0",
        );
        pair.assert_same(&["sharp", "blunt"]);
        pair.assert_no_conflicts();
    });
}

#[test]
fn a_key_without_overlaps_is_an_identity() {
    let setup = "
        CREATE TABLE stays (room int4range, during daterange, guest text, PRIMARY KEY (room, during WITHOUT OVERLAPS));
        INSERT INTO stays VALUES ('[1,2)', '[2030-01-01,2030-01-05)', 'a'), ('[1,2)', '[2030-01-05,2030-01-09)', 'b');
        CREATE PUBLICATION p FOR TABLE stays";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "INSERT INTO stays VALUES ('[2,3)', '[2030-01-01,)', 'c'); UPDATE stays SET guest = 'd' WHERE guest = 'b';
             UPDATE stays SET during = '[2030-02-01,2030-03-01)' WHERE guest = 'c'; DELETE FROM stays WHERE guest = 'a'",
        );
        pair.assert_same(&["stays"]);
        pair.assert_no_conflicts();
    });
}
