//! Partitioned tables, published by leaf or through the root.

use super::pair::{Pair, on_versions, on_versions_from, with_pair};

/// The second partition has its columns in another order.
const TABLES: &str =
    "CREATE TABLE t (id int, region int, note text, PRIMARY KEY (id, region)) PARTITION BY RANGE (region);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (10);
    CREATE TABLE high (note text, region int NOT NULL, id int NOT NULL) PARTITION BY HASH (id);
    CREATE TABLE even PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE odd PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
    INSERT INTO t SELECT n, n, 'copied' FROM generate_series(1, 19) n";

const CHANGES: &str = "INSERT INTO t SELECT n + 100, n, 'streamed' FROM generate_series(1, 19) n;
    UPDATE t SET note = 'updated' WHERE id % 3 = 0;
    UPDATE t SET region = 19 - region WHERE id % 4 = 0;
    DELETE FROM t WHERE id % 5 = 0";

fn setup(via_root: bool) -> String {
    format!("{TABLES}; CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root = {via_root})")
}

#[test]
fn each_row_arrives_once_in_its_partition() {
    let scenario = |pair: &mut Pair| {
        pair.subscribe(&[]);
        let queries = ["SELECT tableoid::regclass, * FROM t", "SELECT * FROM t WHERE region = 12 AND id = 12"];
        pair.assert_same(&queries);
        pair.publish(CHANGES);
        pair.assert_same(&queries);
        pair.publish("TRUNCATE odd");
        pair.assert_same(&queries);
        pair.assert_no_conflicts();
    };
    on_versions(&[12], &format!("{TABLES}; CREATE PUBLICATION p FOR ALL TABLES"), scenario);
    on_versions_from(14, &setup(false), scenario);
    on_versions_from(14, &setup(true), scenario);
}

#[test]
fn the_root_feeds_a_plain_or_otherwise_partitioned_table_of_the_users() {
    let plain = "CREATE TABLE t (id int, region int, note text, PRIMARY KEY (id, region))";
    let partitioned = "CREATE TABLE t (note text, id int, region int) PARTITION BY LIST (note);
        CREATE TABLE updated PARTITION OF t FOR VALUES IN ('updated'); CREATE TABLE rest PARTITION OF t DEFAULT";
    for table in [plain, partitioned] {
        with_pair(&setup(true), |pair| {
            pair.replica.run(table);
            pair.subscribe(&[]);
            pair.publish(CHANGES);
            pair.assert_same(&["SELECT id, region, note FROM t"]);
            pair.publish("TRUNCATE t");
            pair.assert_rows("SELECT * FROM t", &[]);
            pair.assert_no_conflicts();
        });
    }
}

#[test]
fn the_root_wins_where_publications_disagree() {
    on_versions(&[14, 18], &format!("{}; CREATE PUBLICATION leaves FOR TABLE low, even", setup(true)), |pair| {
        pair.subscribe_to("leaves, p", &[]);
        pair.publish(CHANGES);
        pair.assert_same(&["t"]);
        pair.assert_rows("SELECT table_name FROM pgsub.tables", &["public.t"]);
    });
}

#[test]
fn a_root_whose_identity_is_not_its_leaves_still_finds_rows() {
    with_pair(&format!("{}; ALTER TABLE t REPLICA IDENTITY FULL", setup(true)), |pair| {
        pair.subscribe(&[]);
        pair.publish(CHANGES);
        pair.assert_same(&["t"]);
        pair.assert_no_conflicts();
        assert_eq!(pair.copies_of("t"), 1);
    });
}

#[test]
fn partitions_are_created_attached_detached_and_dropped() {
    let steps = [
        "CREATE TABLE third PARTITION OF t FOR VALUES FROM (20) TO (30);\n INSERT INTO t VALUES (1, 21, 'new')",
        "CREATE TABLE filled (LIKE t);\n INSERT INTO filled VALUES (1, 31, 'before');
         ALTER TABLE t ATTACH PARTITION filled FOR VALUES FROM (30) TO (40);\n INSERT INTO t VALUES (2, 32, 'after')",
        "ALTER TABLE t DETACH PARTITION low;\n INSERT INTO low VALUES (50, 5, 'detached')",
        "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10);\n UPDATE t SET note = 'back' WHERE id = 2",
        "ALTER TABLE t DETACH PARTITION third;\n DELETE FROM third;\n ALTER TABLE t ATTACH PARTITION third FOR VALUES FROM (20) TO (30)",
        "DROP TABLE filled;\n ALTER TABLE t ADD extra int DEFAULT 1;\n INSERT INTO t VALUES (3, 23, 'last', 2)",
    ];
    for via_root in [false, true] {
        on_versions(&[14, 18], &setup(via_root), |pair| {
            pair.subscribe(&[]);
            for step in steps {
                if pair.version == 14 {
                    pair.publish(step)
                } else {
                    pair.publish_as_backlog(step)
                }
                pair.assert_same(&["SELECT tableoid::regclass, * FROM t"]);
            }
            pair.assert_no_conflicts();
        });
    }
}

#[test]
fn a_new_empty_partition_costs_no_copy_of_the_root() {
    with_pair(&setup(true), |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "CREATE TABLE third PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (1, 21, 'new')",
        );
        pair.assert_same(&["t", "third"]);
        assert_eq!(pair.copies_of("t"), 1);
    });
}

#[test]
fn a_dropped_partitions_name_may_be_given_to_a_plain_table() {
    with_pair(&format!("{TABLES}; CREATE PUBLICATION p FOR ALL TABLES"), |pair| {
        pair.subscribe(&[]);
        pair.publish(
            "ALTER TABLE t DETACH PARTITION low;\n DROP TABLE low;\n CREATE TABLE low (id int, region int);
             INSERT INTO low VALUES (1, 1)",
        );
        pair.assert_same(&["t", "low"]);
    });
}

#[test]
fn a_partitioned_table_that_leaves_the_publication_keeps_its_rows_and_returns() {
    for via_root in [true, false] {
        on_versions(&[14, 18], &setup(via_root), |pair| {
            pair.subscribe(&[]);
            let rows = "SELECT tableoid::regclass, * FROM t";
            pair.publish_as_backlog(&format!("{CHANGES};\n ALTER PUBLICATION p DROP TABLE t"));
            pair.assert_same(&[rows]);
            pair.publish("ALTER TABLE t ADD extra int DEFAULT 5; DROP TABLE low");
            pair.publish("ALTER PUBLICATION p ADD TABLE t;\n INSERT INTO t VALUES (500, 15)");
            pair.assert_same(&[rows]);
        });
    }
}

#[test]
fn a_root_that_changes_and_leaves_in_one_backlog_gets_its_last_changes() {
    const LATER: &str = "CREATE TABLE later PARTITION OF t FOR VALUES FROM (20) TO (30)";
    const LEAVE: &str = "INSERT INTO t VALUES (25, 25);\n ALTER PUBLICATION p DROP TABLE t";
    let (placed, tables) =
        ("SELECT tableoid::regclass, * FROM t", "SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    on_versions(&[14, 18], &setup(true), |pair| {
        pair.subscribe(&[]);
        pair.publish_as_backlog(&format!(
            "{LATER};\n ALTER TABLE t ADD extra int;\n ALTER TABLE t RENAME note TO remark;
             UPDATE t SET extra = id, remark = 'last' WHERE id < 4;\n {LEAVE}"
        ));
        pair.assert_same(&[placed, tables]);
        assert_eq!(pair.copies_of("t"), 1);
    });
    // It leaves in order to be purged there.
    on_versions(&[14, 18], &setup(true), |pair| {
        pair.subscribe(&[]);
        pair.disable();
        pair.publish(&format!("{LATER};\n ALTER TABLE t ADD extra int, ALTER note TYPE varchar(9);\n {LEAVE}"));
        let before = pair.publisher.rows("SELECT id, region, note FROM t");
        pair.publish("DROP TABLE low");
        pair.alter("ENABLE");
        pair.assert_rows("SELECT * FROM t", &Vec::from_iter(before.iter().map(String::as_str)));
        pair.publish("ALTER PUBLICATION p ADD TABLE t");
        pair.assert_same(&[placed, tables]);
    });
}

#[test]
fn a_partition_that_comes_and_goes_in_one_backlog_holds_up_nothing() {
    with_pair(&setup(true), |pair| {
        pair.subscribe(&[]);
        pair.publish_as_backlog(
            "CREATE TABLE brief PARTITION OF t FOR VALUES FROM (20) TO (30);\n INSERT INTO t VALUES (25, 25), (50, 5);
             DROP TABLE brief",
        );
        pair.assert_same(&["t"]);
    });
}
