//! Mirrored tables follow the publisher's DDL.

use super::pair::{Pair, on_versions, with_pair};

const SETUP: &str =
    "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE spot AS (x int); CREATE PUBLICATION p FOR ALL TABLES";

/// `$t` has the columns id, a, b and name, and three rows.
const TABLE: &str = "CREATE TABLE $t (id int PRIMARY KEY, a int, b int, name varchar(5));
    INSERT INTO $t SELECT n, n * 10, n * 100, 'n' || n FROM generate_series(1, 3) n";

const IN_PLACE: &[&str] = &[
    "INSERT INTO $t VALUES (4);\n ALTER TABLE $t ADD c int;\n INSERT INTO $t VALUES (5, 1, 2, 'x', 3)",
    "UPDATE $t SET a = 0;\n ALTER TABLE $t ADD c int DEFAULT 1; ALTER TABLE $t ALTER c SET DEFAULT 2; INSERT INTO $t VALUES (4)",
    "ALTER TABLE $t ADD at timestamptz NOT NULL DEFAULT now(), ADD tags text[] DEFAULT '{a,\"b c\"}', ADD m mood DEFAULT 'ok'",
    "UPDATE $t SET a = 1;\n ALTER TABLE $t DROP a;\n UPDATE $t SET b = 2 WHERE id = 1",
    "UPDATE $t SET a = 1;\n ALTER TABLE $t RENAME a TO z;\n UPDATE $t SET z = 2 WHERE id = 1",
    "ALTER TABLE $t ALTER name TYPE varchar(20);\n UPDATE $t SET name = 'rather longer';\n ALTER TABLE $t ALTER name TYPE text",
    "ALTER TABLE $t ALTER a SET NOT NULL, ALTER b SET DEFAULT 5, ADD CHECK (a > 0);\n INSERT INTO $t VALUES (4, 4)",
    "UPDATE $t SET a = 1;\n UPDATE $t SET a = id;\n CREATE UNIQUE INDEX ON $t (a);\n INSERT INTO $t VALUES (4, 4)",
    "ALTER TABLE $t DROP CONSTRAINT $t_pkey, REPLICA IDENTITY FULL;\n INSERT INTO $t SELECT * FROM $t;\n DELETE FROM $t WHERE id = 2",
    "TRUNCATE $t;\n INSERT INTO $t VALUES (4)",
    "ALTER TABLE $t RENAME TO $t_away;\n INSERT INTO $t_away VALUES (4);\n ALTER TABLE $t_away RENAME TO $t",
];

const PERHAPS_COPIED: &[&str] = &[
    "ALTER TABLE $t ADD c float8 DEFAULT (random() * 100)::int",
    "ALTER TABLE $t ADD c serial, ADD d int GENERATED ALWAYS AS IDENTITY;\n INSERT INTO $t VALUES (4)",
    "ALTER TABLE $t ADD c int DEFAULT 1;\n VACUUM FULL $t",
    "ALTER TABLE $t ALTER a TYPE text USING a || '!';\n INSERT INTO $t VALUES (4, 'four')",
    "ALTER TABLE $t ALTER a TYPE int USING a + 1",
    "ALTER TABLE $t ALTER id TYPE bigint USING id * 5000000000;\n DELETE FROM $t WHERE a = 10",
    "INSERT INTO $t VALUES (4, 1, 2);\n ALTER TABLE $t ADD c int;\n INSERT INTO $t VALUES (5, 1, 2, 'x', 3);\n ALTER TABLE $t DROP a;\n INSERT INTO $t VALUES (6, 2)",
    "UPDATE $t SET name = 'old';\n ALTER TABLE $t DROP name, ADD name varchar(5);\n UPDATE $t SET name = 'new' WHERE id = 1",
    "UPDATE $t SET a = 1;\n ALTER TABLE $t RENAME a TO c; ALTER TABLE $t RENAME b TO a; ALTER TABLE $t RENAME c TO b;\n UPDATE $t SET a = 2 WHERE id = 1",
    "ALTER TABLE $t ADD c int;\n UPDATE $t SET c = 1;\n ALTER TABLE $t DROP c, ADD c int",
    "ALTER TABLE $t ADD c int;\n UPDATE $t SET c = 1;\n ALTER TABLE $t RENAME c TO d; ALTER TABLE $t ADD c int",
    "ALTER TABLE $t ADD c varchar(5), DROP name; ALTER TABLE $t RENAME c TO name;\n UPDATE $t SET name = 'new';\n ALTER TABLE $t RENAME name TO c",
    "ALTER TABLE $t ADD c timestamp DEFAULT '2020-01-01';\n UPDATE $t SET a = 1;\n ALTER TABLE $t ALTER c TYPE timestamptz",
    "ALTER TABLE $t SET UNLOGGED;\n UPDATE $t SET a = 1;\n ALTER TABLE $t SET LOGGED",
    "UPDATE $t SET a = 1;\n DROP TABLE $t;\n CREATE TABLE $t (other text PRIMARY KEY);\n INSERT INTO $t VALUES ('new')",
    "CREATE TABLE $t_new (LIKE $t INCLUDING ALL);\n INSERT INTO $t_new SELECT id + 5 FROM $t;
     ALTER TABLE $t RENAME TO $t_old; ALTER TABLE $t_new RENAME TO $t;\n INSERT INTO $t VALUES (1)",
    "ALTER TABLE $t DROP id;\n ALTER TABLE $t ADD PRIMARY KEY (b);\n UPDATE $t SET a = 0 WHERE b = 100",
];

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Live,
    /// The replica catches up after each statement.
    Stepwise,
    Backlog,
}

/// Runs each script on a table of its own, and returns their names.
fn follow(pair: &Pair, scripts: &[&str], pace: Pace) -> Vec<String> {
    let tables: Vec<_> = (0..scripts.len()).map(|number| format!("t{number}")).collect();
    tables.iter().for_each(|table| pair.publish(&TABLE.replace("$t", table)));
    pair.subscribe(&[]);
    let scripts: Vec<_> = scripts.iter().zip(&tables).map(|(script, table)| script.replace("$t", table)).collect();
    let mut steps: Vec<_> = scripts.iter().map(|script| script.split(";\n")).collect();
    match pace {
        Pace::Live => pair.publish(&scripts.join(";\n")),
        Pace::Backlog => pair.publish_as_backlog(&scripts.join(";\n")),
        Pace::Stepwise => {
            while steps.iter_mut().filter_map(Iterator::next).map(|step| pair.publish(step)).count() > 0 {
                pair.catch_up();
            }
        }
    }
    pair.assert_same(&tables.iter().map(String::as_str).collect::<Vec<_>>());
    pair.assert_same(&[
        "SELECT table_name, column_name, data_type, is_nullable, character_maximum_length FROM information_schema.columns
         WHERE table_schema = 'public'",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
    ]);
    pair.assert_no_conflicts();
    tables
}

#[test]
fn changes_that_leave_the_rows_alone_are_made_in_place() {
    for (version, pace) in [(18, Pace::Live), (18, Pace::Stepwise), (18, Pace::Backlog), (12, Pace::Backlog)] {
        on_versions(&[version], SETUP, |pair| {
            for (table, script) in follow(pair, IN_PLACE, pace).iter().zip(IN_PLACE) {
                assert_eq!(pair.copies_of(table), 1, "{script}");
            }
        });
    }
}

#[test]
fn changes_that_the_stream_hides_end_equal() {
    for (version, pace) in [(18, Pace::Live), (18, Pace::Stepwise), (18, Pace::Backlog), (10, Pace::Live)] {
        on_versions(&[version], SETUP, |pair| drop(follow(pair, PERHAPS_COPIED, pace)));
    }
}

#[test]
fn changes_on_a_pgsub_that_publishes_end_equal() {
    let server = pgsub_harness::Pgsub::start();
    server.run(&format!("CREATE ROLE reader LOGIN REPLICATION PASSWORD '{}'", pgsub_harness::PASSWORD));
    let pair =
        || Pair::on_server(&server, &format!("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; {SETUP}"));
    let in_place = pair();
    for (table, script) in follow(&in_place, &IN_PLACE[..7], Pace::Backlog).iter().zip(IN_PLACE) {
        assert_eq!(in_place.copies_of(table), 1, "{script}");
    }
    follow(&pair(), &[&IN_PLACE[7..], PERHAPS_COPIED].concat(), Pace::Stepwise);
    let muted = "ALTER PUBLICATION p SET (publish = '');\n DELETE FROM $t;\n ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')";
    let unlogged = PERHAPS_COPIED.iter().find(|script| script.contains("UNLOGGED")).unwrap();
    [muted, unlogged].into_iter().for_each(|script| drop(follow(&pair(), &[script], Pace::Backlog)));
}

/// A new copy of one table looks at all the others afresh, and could cover up a wrong guess about them.
#[test]
fn each_ambiguous_backlog_ends_equal_by_itself() {
    with_pair(SETUP, |pair| {
        let scripts = PERHAPS_COPIED[6..14].iter().enumerate().map(|(number, script)| (format!("t{number}"), script));
        scripts.clone().for_each(|(table, _)| pair.publish(&TABLE.replace("$t", &table)));
        pair.subscribe(&[]);
        for (table, script) in scripts {
            pair.publish_as_backlog(&script.replace("$t", &table));
            pair.assert_same(&[&table]);
        }
    });
}

#[test]
fn a_quiet_tables_ddl_shows_unprompted() {
    with_pair(&format!("{SETUP}; {}", TABLE.replace("$t", "t")), |pair| {
        pair.subscribe(&[]);
        pair.publish("CREATE SCHEMA other; ALTER TABLE t SET SCHEMA other; ALTER TABLE other.t ADD c int DEFAULT 1; CREATE TABLE empty ()");
        pair.replica.wait_for_rows("SELECT sum(c), (SELECT count(*) FROM empty) FROM other.t", &["3|0"]);
    });
}

#[test]
fn enums_domains_and_composite_types_are_followed() {
    let setup = format!(
        "{SETUP}; CREATE DOMAIN short AS text; CREATE TABLE t (id int PRIMARY KEY, m mood, ms mood[], s short);
         CREATE TABLE spots (at spot); INSERT INTO t VALUES (1, 'sad', '{{ok}}'), (2, 'ok', NULL); INSERT INTO spots VALUES (ROW(1))"
    );
    with_pair(&setup, |pair| {
        let queries = ["t", "spots", "SELECT string_agg(id::text, '' ORDER BY m, id) FROM t"];
        pair.subscribe(&[]);
        pair.publish("UPDATE t SET s = 'a'");
        pair.catch_up();
        pair.publish("ALTER TYPE mood ADD VALUE 'meh' BEFORE 'ok';\n INSERT INTO t VALUES (3, 'meh', '{meh}')");
        pair.replica.wait_for_rows("SELECT m FROM t WHERE id = 3", &["meh"]);
        pair.publish("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'; ALTER TYPE mood RENAME TO feeling; ALTER DOMAIN short ADD CHECK (length(VALUE) < 3)");
        pair.assert_same(&queries);
        assert_eq!(pair.replica.error("UPDATE t SET s = 'long', m = 'fine'::feeling").code, "23514");
        assert_eq!(pair.copies_of("t"), 1);
        for backlog in [
            "INSERT INTO t VALUES (4, 'meh');\n ALTER TYPE feeling RENAME VALUE 'meh' TO 'so so'",
            "INSERT INTO t VALUES (5, 'sad');\n ALTER TYPE feeling RENAME VALUE 'sad' TO 'blue';\n ALTER TYPE feeling ADD VALUE 'sad';\n INSERT INTO t VALUES (6, 'sad')",
            "INSERT INTO spots VALUES (ROW(2));\n ALTER TYPE spot ADD ATTRIBUTE y int;\n INSERT INTO spots VALUES (ROW(3, 4))",
        ] {
            pair.publish_as_backlog(backlog);
            pair.assert_same(&queries);
        }
    });
}

#[test]
fn a_table_that_leaves_the_publication_keeps_its_rows_and_returns_without_a_gap() {
    on_versions(&[10, 18], &format!("{}; CREATE PUBLICATION p FOR TABLE t", TABLE.replace("$t", "t")), |pair| {
        pair.subscribe(&[]);
        pair.publish("INSERT INTO t VALUES (4);\n ALTER PUBLICATION p DROP TABLE t;\n DELETE FROM t WHERE id = 1");
        pair.assert_rows("SELECT count(*), (SELECT count(*) FROM pgsub.tables) FROM t", &["4|0"]);
        pair.publish("ALTER PUBLICATION p ADD TABLE t;\n INSERT INTO t VALUES (5)");
        pair.assert_same(&["t"]);
        for (leave, come_back) in
            [("DROP TABLE t", "ADD TABLE t"), ("SET (publish = 'insert')", "SET (publish = 'insert, update, delete')")]
        {
            pair.publish_as_backlog(&format!(
                "ALTER PUBLICATION p {leave};\n UPDATE t SET a = a + 1;\n ALTER PUBLICATION p {come_back}"
            ));
            pair.assert_same(&["t"]);
        }
    });
}

#[test]
fn following_never_takes_what_the_user_made() {
    let tables = ["plain", "written", "viewed", "reused", "extended"].map(|table| TABLE.replace("$t", table)).join(";");
    with_pair(&format!("{SETUP}; {tables}"), |pair| {
        pair.subscribe(&[]);
        pair.replica.run(
            "INSERT INTO written VALUES (9); INSERT INTO reused VALUES (9); CREATE VIEW mine AS SELECT id FROM viewed;
             ALTER TABLE extended ADD note text DEFAULT 'local'; CREATE INDEX own_index ON extended (a)",
        );
        pair.publish(
            "DROP TABLE plain, written, viewed, reused; CREATE TABLE reused (id int PRIMARY KEY); INSERT INTO reused VALUES (7);
             ALTER TABLE extended DROP a, ADD c int;\n INSERT INTO extended VALUES (4, 4)",
        );
        pair.assert_same(&["reused", "SELECT id, b, name, c FROM extended"]);
        pair.assert_rows(
            "SELECT to_regclass('plain'), (SELECT count(*) FROM mine), max(id) FROM written",
            &["NULL|3|9"],
        );
        pair.publish(&TABLE.replace("$t", "written"));
        pair.assert_same(&["written"]);
        pair.assert_rows("SELECT max(id) FROM reused1 UNION ALL SELECT max(id) FROM written1", &["9", "9"]);
        pair.assert_rows("SELECT note, count(a) FROM extended GROUP BY 1", &["local|3"]);
    });
}

#[test]
fn a_column_that_is_dropped_does_not_take_local_writes_with_it() {
    with_pair(&format!("{SETUP}; {}", TABLE.replace("$t", "t")), |pair| {
        pair.subscribe(&[]);
        pair.replica.run("INSERT INTO t VALUES (9, 90); UPDATE t SET a = -1 WHERE id = 1");
        pair.publish("ALTER TABLE t DROP a");
        pair.assert_rows("SELECT kind, local_row->>'a' FROM pgsub.conflicts", &["drop_column|90", "drop_column|-1"]);
        pair.assert_rows("SELECT id FROM t", &["1", "2", "3", "9"]);
    });
}

#[test]
fn readers_keep_the_last_consistent_state_while_a_table_is_copied_again() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int); INSERT INTO t VALUES (1);
        CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        let gate = super::proxy::Gate::start(&pair.publisher, "COPY (SELECT");
        pair.alter(&format!("CONNECTION '{}'", gate.conninfo()));
        pair.publish(
            "ALTER TABLE t ALTER id TYPE bigint USING id * 2; INSERT INTO other VALUES (2); INSERT INTO t VALUES (3)",
        );
        gate.wait_until_reached();
        assert_eq!(pair.replica.value("SELECT sum(id), (SELECT count(*) FROM other) FROM t"), "1|0");
        assert_eq!(pair.replica.value("SELECT state FROM pgsub.tables WHERE table_name = 'public.t'"), "stale");
        gate.open();
        pair.assert_same(&["t", "other"]);
    });
}

#[test]
fn the_users_views_indexes_and_constraints_follow_renames_and_new_types() {
    with_pair(&format!("{SETUP}; {}", TABLE.replace("$t", "t")), |pair| {
        pair.subscribe(&[]);
        pair.replica.run(
            "CREATE VIEW mine AS SELECT a FROM t WHERE b > 100; CREATE INDEX doubled ON t ((a * 2)); CREATE INDEX by_b ON t (b);
             ALTER TABLE t ADD CHECK (a < 100); CREATE TABLE notes (id int REFERENCES t)",
        );
        pair.publish("ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b; ALTER TABLE t RENAME TO u");
        pair.catch_up();
        pair.publish("INSERT INTO u VALUES (4, 40, 400)");
        pair.assert_rows("SELECT a FROM mine", &["20", "30", "40"]);
        pair.assert_rows("SELECT id FROM u WHERE b * 2 = 80", &["4"]);
        assert_eq!(pair.replica.error("INSERT INTO u (id, b) VALUES (9, 100)").code, "23514");

        pair.replica.run("DROP VIEW mine");
        pair.publish("ALTER TABLE u ALTER id TYPE bigint, ALTER a TYPE text");
        pair.assert_same(&["u", "SELECT id FROM u WHERE a = '200'"]);
        pair.replica.run("INSERT INTO notes VALUES (1)");
        assert_eq!(pair.replica.error("INSERT INTO notes VALUES (9)").code, "23503");
    });
}

#[test]
fn the_users_views_take_a_columns_new_type() {
    with_pair(&format!("{SETUP}; {}", TABLE.replace("$t", "t")), |pair| {
        pair.subscribe(&[]);
        let views = "CREATE VIEW mine (key, twice) AS SELECT id, a * 2 FROM t; CREATE VIEW above AS SELECT twice + 1 AS n FROM mine";
        pair.replica.run(views);
        pair.replica
            .run("CREATE VIEW unfit AS SELECT b + 1 AS n FROM t; CREATE MATERIALIZED VIEW kept AS SELECT a FROM t");
        pair.publish("ALTER TABLE t ALTER a TYPE numeric, ALTER b TYPE text;\n UPDATE t SET a = a + 0.125");
        // The publisher's own views would keep it from changing the types, and would be mirrored if they were public.
        pair.publish(&views.replace("CREATE VIEW", "CREATE TEMPORARY VIEW"));
        pair.assert_same(&["mine", "above", "SELECT pg_typeof(n)::text FROM above"]);

        assert_eq!(pair.replica.error("TABLE unfit").code, "42883");
        pair.replica.wait_for_log("view \"unfit\" no longer fits");
        assert_eq!(pair.replica.error("REFRESH MATERIALIZED VIEW kept").code, "42804");
        pair.assert_rows("TABLE kept", &["10", "20", "30"]);
    });
}

#[test]
fn a_key_that_the_users_foreign_key_needs_outlives_the_publishers() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, owner int); INSERT INTO t VALUES (1, 10, 7), (2, 20, 7);
        CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
        INSERT INTO parts VALUES (1); CREATE TABLE theirs (id int PRIMARY KEY, above int REFERENCES theirs);
        CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run(
            "CREATE TABLE notes (id int REFERENCES t, code int REFERENCES t (code), part int REFERENCES parts);
             CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (7); ALTER TABLE t ADD FOREIGN KEY (owner) REFERENCES owners",
        );
        pair.publish(
            "ALTER TABLE t DROP CONSTRAINT t_pkey, DROP code, DROP owner; ALTER TABLE parts DROP CONSTRAINT parts_pkey;
             ALTER TABLE theirs DROP CONSTRAINT theirs_pkey CASCADE;\n INSERT INTO t VALUES (2), (3)",
        );
        pair.assert_same(&["SELECT id FROM t", "SELECT id FROM t WHERE id = 2"]);
        pair.replica.run("INSERT INTO notes VALUES (1, 10, 1), (3, NULL, NULL)");
        for refused in [
            "INSERT INTO notes (id) VALUES (9)",
            "INSERT INTO notes (code) VALUES (9)",
            "INSERT INTO notes (part) VALUES (9)",
            "INSERT INTO t (id, owner) VALUES (9, 9)",
            "DELETE FROM t WHERE id = 1",
        ] {
            assert_eq!(pair.replica.error(refused).code, "23503", "{refused}");
        }
        let indexes = "SELECT indexname FROM pg_indexes WHERE schemaname = 'public'";
        pair.assert_rows(indexes, &["owners_pkey", "t_id_idx", "t_code_idx", "parts_id_idx", "part_id_idx"]);
        assert_eq!(pair.replica.error("DROP INDEX t_id_idx").code, "2BP01");
    });
}

#[test]
fn the_users_sql_follows_renamed_enum_labels() {
    let setup =
        format!("{SETUP}; CREATE TABLE t (id int PRIMARY KEY, m mood); INSERT INTO t VALUES (1, 'sad'), (2, 'ok')");
    with_pair(&setup, |pair| {
        pair.subscribe(&[]);
        pair.replica.run(
            "CREATE VIEW mine AS SELECT id, 'ok' AS word FROM t WHERE m = 'ok'; CREATE INDEX ON t (id) WHERE m = 'ok';
             CREATE TABLE notes (m mood DEFAULT 'ok' CHECK (m <> ALL ('{sad}')))",
        );
        pair.publish("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'");
        pair.assert_rows("TABLE mine", &["2|ok"]);
        pair.publish(
            "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'; ALTER TYPE mood RENAME VALUE 'fine' TO 'sad'; ALTER TABLE t RENAME m TO feeling;
             INSERT INTO t VALUES (3, 'sad'), (4, 'low')",
        );
        pair.assert_rows("TABLE mine", &["2|ok", "3|ok"]);
        assert_eq!(pair.replica.value("INSERT INTO notes DEFAULT VALUES RETURNING m"), "sad");
        assert_eq!(pair.replica.error("INSERT INTO notes VALUES ('low')").code, "23514");
    });
}
