//! Tables that the user created here behave as they do on a native subscriber.

use super::pair::{on_versions, with_pair};

const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY, n int, name text); INSERT INTO t VALUES (1, 10, 'copied');
    CREATE PUBLICATION p FOR TABLE t";

#[test]
fn columns_match_by_name_and_types_convert() {
    on_versions(&[10, 18], SETUP, |pair| {
        pair.replica.run(
            "CREATE TABLE t (own serial, name varchar(20), mark text DEFAULT 'new', n numeric(6, 1), id bigint PRIMARY KEY,
                twice numeric GENERATED ALWAYS AS (n * 2) STORED)",
        );
        pair.subscribe(&[]);
        pair.publish("INSERT INTO t VALUES (2, 20, 'streamed')");
        pair.assert_rows("SELECT * FROM t", &["1|copied|new|10.0|1|20.0", "2|streamed|new|20.0|2|40.0"]);
        pair.replica.run("UPDATE t SET mark = 'mine' WHERE id = 1");
        pair.publish("UPDATE t SET id = 3, n = 30 WHERE id = 1;\n DELETE FROM t WHERE id = 2");
        pair.assert_rows("SELECT * FROM t", &["1|copied|mine|30.0|3|60.0"]);
        pair.publish("INSERT INTO t VALUES (4, 1000000, 'too large')");
        pair.wait_for_error("numeric field overflow");
    });
}

#[test]
fn a_missing_column_or_table_stops_apply_until_it_is_added() {
    with_pair(SETUP, |pair| {
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY)");
        pair.replica.run(&pair.create_subscription("p", &[]));
        pair.wait_for_error(
            "logical replication target relation \"public.t\" is missing replicated columns: \"n\", \"name\"",
        );
        pair.replica.run("ALTER TABLE t ADD n int, ADD name text");
        pair.assert_same(&["t"]);

        pair.publish("ALTER TABLE t ADD extra int;\n UPDATE t SET extra = 1");
        pair.wait_for_error("logical replication target relation \"public.t\" is missing replicated column: \"extra\"");
        pair.replica.run("ALTER TABLE t ADD extra int");
        pair.assert_same(&["t"]);

        pair.replica.run("ALTER TABLE t RENAME TO away");
        pair.publish("UPDATE t SET extra = 2");
        pair.wait_for_error("logical replication target relation \"public.t\" does not exist");
        pair.replica.run("ALTER TABLE away RENAME TO t");
        pair.assert_same(&["t"]);

        pair.replica.run("DROP TABLE t");
        pair.publish("INSERT INTO t VALUES (2)");
        pair.wait_for_error("logical replication target relation \"public.t\" does not exist");
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, n int, name text, extra int)");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn migrations_work_in_the_usual_order() {
    with_pair(SETUP, |pair| {
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, n int, name text)");
        pair.subscribe(&[]);
        pair.replica.run("ALTER TABLE t ADD extra int");
        pair.publish(
            "INSERT INTO t VALUES (2, 20, 'b');\n ALTER TABLE t ADD extra int;\n INSERT INTO t VALUES (3, 30, 'c', 3)",
        );
        pair.publish("ALTER TABLE t DROP n;\n UPDATE t SET name = 'z' WHERE id = 1");
        pair.assert_rows("SELECT n, name FROM t WHERE id = 1", &["10|z"]);
        pair.replica.run("ALTER TABLE t DROP n; ALTER TABLE t RENAME name TO title");
        pair.publish("ALTER TABLE t RENAME name TO title;\n INSERT INTO t VALUES (4, 'd', 4)");
        pair.assert_same(&["t"]);
        pair.assert_rows("SELECT apply_error_count FROM pg_stat_subscription_stats", &["0"]);
    });
}

#[test]
fn the_users_checks_hold_on_apply() {
    with_pair(SETUP, |pair| {
        pair.replica
            .run("CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT small CHECK (n < 100), name text NOT NULL)");
        pair.subscribe(&[]);
        pair.publish(
            "INSERT INTO t VALUES (2, 2, 'fits');\n INSERT INTO t VALUES (3, 300, 'x');\n INSERT INTO t VALUES (4)",
        );
        pair.wait_for_error("violates check constraint \"small\"");
        assert_eq!(pair.replica.rows("SELECT id FROM t ORDER BY id"), ["1", "2"]);
        pair.replica.run("ALTER TABLE t DROP CONSTRAINT small");
        pair.wait_for_error("violates not-null constraint");
        pair.replica.run("ALTER TABLE t ALTER name DROP NOT NULL");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn with_following_off_tables_come_and_go_only_by_refresh() {
    with_pair(&format!("{SETUP}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)"), |pair| {
        let refusal = pair.replica.error(&pair.create_subscription("p", &["follow_schema = off"]));
        assert_eq!((&*refusal.code, &*refusal.message), ("42P01", "relation \"public.t\" does not exist"));
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, n int, name text); CREATE TABLE u (id int PRIMARY KEY)");
        pair.subscribe(&["follow_schema = off"]);
        pair.publish("ALTER PUBLICATION p SET TABLE u;\n INSERT INTO u VALUES (2); INSERT INTO t VALUES (2)");
        pair.assert_rows("SELECT * FROM u", &[]);
        pair.alter("REFRESH PUBLICATION");
        pair.assert_same(&["u"]);
        pair.assert_rows("SELECT srrelid::regclass FROM pg_subscription_rel", &["u"]);
        pair.assert_rows("SELECT id FROM t", &["1"]);
    });
}

#[test]
fn following_all_alters_the_users_tables_too() {
    with_pair(SETUP, |pair| {
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, mine int DEFAULT 5, n int)");
        pair.subscribe(&["follow_schema = all"]);
        pair.publish(
            "ALTER TABLE t ADD extra int DEFAULT 7; ALTER TABLE t RENAME n TO m;\n INSERT INTO t VALUES (2, 20, 'b')",
        );
        pair.assert_rows("SELECT id, mine, m, name, extra FROM t", &["1|5|10|copied|7", "2|5|20|b|7"]);
    });
}

#[test]
fn truncate_restarts_the_users_own_sequence() {
    with_pair(SETUP, |pair| {
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, n int, name text, own serial)");
        pair.subscribe(&[]);
        pair.publish("TRUNCATE t;\n INSERT INTO t VALUES (5)");
        pair.assert_rows("SELECT id, own FROM t", &["5|2"]);
        pair.publish("TRUNCATE t RESTART IDENTITY; INSERT INTO t VALUES (6)");
        pair.assert_rows("SELECT id, own FROM t", &["6|1"]);
    });
}

#[test]
fn triggers_run_as_the_tables_owner_unless_the_subscription_says_otherwise() {
    with_pair(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t",
        |pair| {
            pair.replica.run(
            "CREATE ROLE keeper; CREATE TABLE t (id int PRIMARY KEY, who text); ALTER TABLE t OWNER TO keeper;
             CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.who := current_user; RETURN new; END';
             CREATE TRIGGER sign BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION sign();
             ALTER TABLE t ENABLE ALWAYS TRIGGER sign",
        );
            pair.subscribe(&[]);
            pair.publish("INSERT INTO t VALUES (2)");
            pair.catch_up();
            pair.disable();
            pair.alter("SET (run_as_owner = true)");
            pair.publish("INSERT INTO t VALUES (3)");
            pair.alter("ENABLE");
            pair.assert_rows("SELECT * FROM t", &["1|keeper", "2|keeper", "3|postgres"]);
        },
    );
}
