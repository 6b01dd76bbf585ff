//! What publications select: tables, operations, rows and columns.

use pgsub_harness::Pgsub;

use super::pair::{new_database, on_versions, on_versions_from, reader_conninfo, with_pair};
use super::rows::LARGE;

#[test]
fn only_the_published_operations_arrive_but_the_copy_has_every_row() {
    let setup = "CREATE TABLE archive (id int PRIMARY KEY, n int); CREATE TABLE shrinking (LIKE archive INCLUDING ALL);
        INSERT INTO archive VALUES (1, 1), (2, 2); INSERT INTO shrinking TABLE archive;
        CREATE PUBLICATION inserts FOR TABLE archive WITH (publish = 'insert');
        CREATE PUBLICATION deletes FOR TABLE shrinking WITH (publish = 'delete')";
    on_versions(&[10, 18], setup, |pair| {
        pair.subscribe_to("inserts, deletes", &[]);
        for table in ["archive", "shrinking"] {
            pair.publish(&format!(
                "INSERT INTO {table} VALUES (3, 3); UPDATE {table} SET n = 0; DELETE FROM {table} WHERE id = 1; TRUNCATE {table}"
            ));
        }
        pair.assert_rows("SELECT * FROM archive", &["1|1", "2|2", "3|3"]);
        pair.assert_rows("SELECT * FROM shrinking", &["2|2"]);
    });
}

#[test]
fn an_archive_is_not_copied_again_unasked() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
        CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert')";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.publish("DELETE FROM t WHERE id = 1;\n ALTER TABLE t ALTER id TYPE bigint");
        let hint = pair.wait_for_error("must be copied again");
        assert!(hint.contains("RESYNC TABLE public.t"), "{hint}");
        assert_eq!(pair.replica.value("SELECT count(*) FROM t"), "2");
        pair.alter("RESYNC TABLE public.t");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn a_schema_publication_follows_tables_in_and_out() {
    let setup = "CREATE SCHEMA inside; CREATE TABLE inside.a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
        INSERT INTO inside.a VALUES (1); INSERT INTO b VALUES (2); CREATE PUBLICATION p FOR TABLES IN SCHEMA inside";
    on_versions_from(16, setup, |pair| {
        pair.subscribe(&[]);
        pair.assert_rows("SELECT table_name FROM pgsub.tables", &["inside.a"]);
        pair.publish("ALTER TABLE b SET SCHEMA inside;\n INSERT INTO inside.b VALUES (3)");
        pair.assert_same(&["inside.a", "inside.b"]);
        pair.publish_as_backlog(
            "ALTER TABLE inside.b SET SCHEMA public;\n INSERT INTO b VALUES (4);\n ALTER TABLE b SET SCHEMA inside",
        );
        pair.assert_same(&["inside.b"]);
        pair.publish("ALTER TABLE inside.a SET SCHEMA public;\n INSERT INTO a VALUES (5)");
        pair.assert_rows("SELECT * FROM inside.a", &["1"]);
        pair.assert_rows("SELECT table_name FROM pgsub.tables", &["inside.b"]);
    });
}

#[test]
fn row_filters_are_ored_and_bind_the_copy() {
    let setup = format!(
        "CREATE TABLE t (id int PRIMARY KEY, large text); CREATE TABLE u (id int PRIMARY KEY);
         INSERT INTO t SELECT n, {LARGE} || n FROM generate_series(1, 10) n; INSERT INTO u SELECT id FROM t;
         CREATE PUBLICATION p FOR TABLE t WHERE (id > 5), u WHERE (id > 5);
         CREATE PUBLICATION q FOR TABLE t WHERE (id = 1), u"
    );
    on_versions_from(16, &setup, |pair| {
        let assert_holds = |filter: &str| {
            pair.assert_same(&[&format!("SELECT * FROM t WHERE {filter}")]);
            pair.assert_rows(&format!("SELECT id FROM t WHERE NOT ({filter})"), &[]);
        };
        pair.subscribe(&[]);
        assert_holds("id > 5");
        pair.publish(
            "UPDATE t SET id = 12 WHERE id = 2;\n UPDATE t SET id = 0 WHERE id = 6;\n DELETE FROM t WHERE id IN (3, 7)",
        );
        assert_holds("id > 5");
        assert_eq!(pair.copies_of("t"), 1);
        pair.publish_as_backlog("UPDATE t SET id = 14 WHERE id = 4;\n UPDATE t SET id = 15 WHERE id = 14");
        assert_holds("id > 5");
        pair.alter("ADD PUBLICATION q");
        assert_holds("id > 5 OR id = 1");
        pair.assert_same(&["u"]);
        pair.publish("ALTER PUBLICATION p SET TABLE t WHERE (id > 9)");
        assert_holds("id > 9 OR id = 1");
        pair.assert_no_conflicts();
    });
}

#[test]
fn column_lists_keep_other_columns_out() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, secret text, shown text, old int);
        CREATE INDEX ON t (secret); INSERT INTO t VALUES (1, 'hidden', 'a', 7);
        CREATE PUBLICATION p FOR TABLE t (shown, id); CREATE PUBLICATION other FOR TABLE t (id)";
    on_versions_from(16, setup, |pair| {
        let refusal = pair.replica.error(&pair.create_subscription("p, other", &[]));
        assert_eq!(
            refusal.message,
            "cannot use different column lists for table \"public.t\" in different publications"
        );
        pair.subscribe(&[]);
        pair.publish(
            "INSERT INTO t VALUES (2, 'hidden', 'b', 8);\n UPDATE t SET secret = 'x', shown = 'c' WHERE id = 1",
        );
        pair.assert_rows("SELECT * FROM t", &["1|c", "2|b"]);
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s ADD PUBLICATION other").code, "0A000");
        pair.publish(
            "ALTER TABLE t ADD new int; ALTER PUBLICATION p SET TABLE t (id, shown, new);\n UPDATE t SET new = id",
        );
        pair.assert_rows("SELECT * FROM t", &["1|c|1", "2|b|2"]);
        pair.publish("ALTER PUBLICATION p SET TABLE t (id, old, new)");
        pair.assert_same(&["SELECT id, old, new FROM t"]);
        assert_eq!(pair.replica.error("SELECT shown FROM t").code, "42703");
    });
}

#[test]
fn inheriting_tables_are_fed_separately() {
    let setup = "CREATE TABLE parent (id int PRIMARY KEY, n int); CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (parent);
        INSERT INTO parent VALUES (1, 1); INSERT INTO child VALUES (1, 2, 'x'), (2, 2, 'y'); CREATE PUBLICATION p FOR TABLE parent";
    on_versions(&[10, 18], setup, |pair| {
        pair.subscribe(&[]);
        let queries = ["parent", "child", "SELECT * FROM ONLY parent"];
        pair.assert_same(&queries);
        pair.publish(
            "UPDATE parent SET n = n + 10 WHERE id = 1;\n DELETE FROM ONLY parent;\n INSERT INTO parent VALUES (5, 5)",
        );
        pair.assert_same(&queries);
        pair.publish("TRUNCATE ONLY parent;\n ALTER TABLE parent ADD added int DEFAULT 4");
        pair.assert_same(&queries);
    });
}

#[test]
fn generated_columns_are_computed_here_unless_they_are_sent() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, n int);
        CREATE INDEX ON t (twice); INSERT INTO t (id) VALUES (1); CREATE PUBLICATION p FOR TABLE t";
    on_versions(&[12, 18], setup, |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "INSERT INTO t (id) VALUES (2);\n INSERT INTO t (id) VALUES (3);\n UPDATE t SET id = 9 WHERE id = 1",
        );
        pair.assert_same(&["t", "SELECT id FROM t WHERE twice = 18"]);
        assert_eq!(pair.copies_of("t"), 1);
    });
    let setup = "CREATE TABLE t (id int PRIMARY KEY, kept int GENERATED ALWAYS AS (id * 2) STORED,
            shown int GENERATED ALWAYS AS (id * 3) VIRTUAL);
        CREATE TABLE mine (id int PRIMARY KEY, kept int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO t VALUES (1); INSERT INTO mine VALUES (1);
        CREATE PUBLICATION p FOR TABLE t, mine WITH (publish_generated_columns = stored)";
    with_pair(setup, |pair| {
        pair.replica.run("CREATE TABLE mine (id int PRIMARY KEY, kept int GENERATED ALWAYS AS (id * 5) STORED)");
        pair.replica.run(&pair.create_subscription("p", &[]));
        pair.wait_for_error(
            "logical replication target relation \"public.mine\" has incompatible generated column: \"kept\"",
        );
        pair.replica.run("ALTER TABLE mine ALTER kept DROP EXPRESSION");
        pair.publish("INSERT INTO t VALUES (2); INSERT INTO mine VALUES (2)");
        pair.assert_same(&["t", "mine"]);
    });
}

#[test]
fn publishers_of_two_versions_feed_one_table() {
    let setup = |id: u32| {
        format!(
            "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES ({id}, 0); CREATE PUBLICATION p FOR TABLE t"
        )
    };
    let Some(older) = new_database(12, &setup(100)) else { return };
    with_pair(&setup(1), |pair| {
        pair.subscribe(&[]);
        pair.replica.run(&format!("CREATE SUBSCRIPTION older CONNECTION '{}' PUBLICATION p", reader_conninfo(&older)));
        older.run("INSERT INTO t VALUES (101, 0); UPDATE t SET n = 1");
        pair.publish("INSERT INTO t VALUES (2, 0)");
        pair.replica.wait_for_rows("SELECT * FROM t ORDER BY id", &["1|0", "2|0", "100|1", "101|1"]);

        pair.alter("RESYNC");
        pair.assert_rows("SELECT id FROM t", &["1", "2", "100", "101"]);
        older.run("TRUNCATE t");
        pair.replica.wait_for_rows("SELECT id FROM t ORDER BY id", &["1", "2"]);
        pair.assert_no_conflicts();
        pair.replica.run("DROP SUBSCRIPTION older");
    });
}

#[test]
fn several_replicas_share_a_publication_and_resume_by_their_flags() {
    with_pair("CREATE TABLE t (id serial PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t", |pair| {
        let conninfo = reader_conninfo(&pair.publisher);
        let mut replicas =
            [Pgsub::start_with(&["--publisher", &conninfo]), Pgsub::start_with(&["--publisher", &conninfo])];
        replicas[0].stop();
        pair.publish("INSERT INTO t DEFAULT VALUES");
        replicas[0].start_again();
        for replica in &replicas {
            replica.wait_for_rows("SELECT id FROM t", &["1"]);
            assert_eq!(replica.value("SELECT count(*) FROM pg_subscription"), "1");
            assert!(replica.log().contains(&format!("psql -h 127.0.0.1 -p {}", replica.port)));
        }
        let slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()";
        pair.publisher.wait_for_rows(slots, &["2"]);
    });
}

#[test]
fn origin_none_passes_over_what_the_publisher_itself_replicated() {
    on_versions(&[14, 18], "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t", |pair| {
        pair.subscribe(&["origin = none"]);
        let as_replicated = |sql: &str| {
            let origin = pair.slot();
            pair.publish(&format!(
                "SELECT pg_replication_origin_session_setup('{origin}');\n {sql};\n SELECT pg_replication_origin_session_reset()"
            ));
        };
        pair.publish(&format!("SELECT pg_replication_origin_create('{}')", pair.slot()));
        as_replicated("INSERT INTO t VALUES (1);\n INSERT INTO t SELECT generate_series(100, 3000)");
        pair.publish("INSERT INTO t VALUES (2)");
        pair.assert_rows("SELECT id FROM t", &["2"]);
        pair.alter("SET (origin = any)");
        as_replicated("INSERT INTO t VALUES (3)");
        pair.assert_rows("SELECT id FROM t", &["2", "3"]);
    });
}

#[test]
fn rewrites_materialized_views_and_messages_leak_no_rows() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1); CREATE PUBLICATION p FOR ALL TABLES";
    on_versions(&[12, 18], setup, |pair| {
        pair.replica.run("CREATE TABLE t (id int PRIMARY KEY, n bigint)");
        pair.subscribe(&["follow_schema = off"]);
        pair.publish(
            "ALTER TABLE t ALTER n TYPE bigint;
             CREATE MATERIALIZED VIEW m AS TABLE t;
             VACUUM FULL t;
             SELECT pg_logical_emit_message(true, 'a', 'b'), pg_logical_emit_message(false, 'a', 'b');
             INSERT INTO t VALUES (2, 2); REFRESH MATERIALIZED VIEW m",
        );
        pair.assert_same(&["t"]);
        assert_eq!(pair.copies_of("t"), 1);
    });
}
