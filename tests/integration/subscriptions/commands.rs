//! The options and forms of CREATE, ALTER and DROP SUBSCRIPTION.

use pgsub_harness::{Database, Pgsub};

use super::pair::{Pair, new_database, on_versions, reader_conninfo, start_publisher, with_pair};

const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t;
    CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1); CREATE PUBLICATION q FOR TABLE u";

/// None of these connects. `$c` stands for the connection and publication.
const UNCONNECTED: &[&str] = &[
    "CREATE SUBSCRIPTION s $c WITH (colour = red)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, enabled = true)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, create_slot = true)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, copy_data = true)",
    "CREATE SUBSCRIPTION s $c WITH (slot_name = NONE)",
    "CREATE SUBSCRIPTION s $c WITH (slot_name = NONE, enabled = false)",
    "CREATE SUBSCRIPTION s $c WITH (slot_name = NONE, enabled = true)",
    "CREATE SUBSCRIPTION s $c WITH (slot_name = NONE, enabled = false, create_slot = true)",
    "CREATE SUBSCRIPTION s $c WITH (slot_name = 'Not Allowed', connect = false)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, streaming = sometimes)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, origin = elsewhere)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, binary = maybe)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, binary, binary)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, synchronous_commit = never)",
    "CREATE SUBSCRIPTION s $c, p WITH (connect = false)",
    "CREATE SUBSCRIPTION s CONNECTION 'nonsense' PUBLICATION p WITH (connect = false)",
    "BEGIN; CREATE SUBSCRIPTION s $c",
    "ROLLBACK",
    "CREATE SUBSCRIPTION s $c WITH (connect = false, binary)",
    "CREATE SUBSCRIPTION s $c WITH (connect = false)",
    "ALTER SUBSCRIPTION absent ENABLE",
    "ALTER SUBSCRIPTION s REFRESH PUBLICATION",
    "ALTER SUBSCRIPTION s SET PUBLICATION q",
    "ALTER SUBSCRIPTION s SET PUBLICATION q, r WITH (refresh = false)",
    "ALTER SUBSCRIPTION s ADD PUBLICATION q WITH (refresh = false)",
    "ALTER SUBSCRIPTION s ADD PUBLICATION a, a WITH (refresh = false)",
    "ALTER SUBSCRIPTION s ADD PUBLICATION \"A b\" WITH (refresh = false)",
    "ALTER SUBSCRIPTION s DROP PUBLICATION p WITH (refresh = false)",
    "ALTER SUBSCRIPTION s DROP PUBLICATION q, r, \"A b\" WITH (refresh = false)",
    "ALTER SUBSCRIPTION s DROP PUBLICATION r WITH (refresh = false)",
    "ALTER SUBSCRIPTION s SET (create_slot = false)",
    "ALTER SUBSCRIPTION s SET (binary = false, streaming = on, origin = none, disable_on_error, run_as_owner = true)",
    "ALTER SUBSCRIPTION s SET (synchronous_commit = local, slot_name = other, password_required = false, streaming = off)",
    "ALTER SUBSCRIPTION s SET (two_phase = true)",
    "ALTER SUBSCRIPTION s SKIP (lsn = '0/0')",
    "ALTER SUBSCRIPTION s SKIP (lsn = 'far')",
    "ALTER SUBSCRIPTION s SKIP (lsn = '1/AB')",
    "ALTER SUBSCRIPTION s SKIP (lsn = NONE)",
    "ALTER SUBSCRIPTION s CONNECTION 'nonsense'",
    "ALTER SUBSCRIPTION s OWNER TO absent",
    "ALTER SUBSCRIPTION s OWNER TO CURRENT_USER",
    "BEGIN; ALTER SUBSCRIPTION s RENAME TO gone; ROLLBACK",
    "ALTER SUBSCRIPTION s RENAME TO renamed",
    "BEGIN; DROP SUBSCRIPTION renamed",
    "ROLLBACK",
    "ALTER SUBSCRIPTION renamed SET (slot_name = NONE)",
    "ALTER SUBSCRIPTION renamed ENABLE",
    "BEGIN; DROP SUBSCRIPTION renamed CASCADE; COMMIT",
    "DROP SUBSCRIPTION renamed",
    "DROP SUBSCRIPTION IF EXISTS renamed",
];

#[test]
fn statements_get_postgresqls_answers_and_leave_its_catalog() {
    let Some(native) = new_database(18, "SELECT") else { return };
    let replica = Pgsub::start();
    let clause = format!("CONNECTION '{}' PUBLICATION p", native.conninfo());
    let transcript = |database: &Database| -> Vec<String> {
        let mut session = database.connect();
        let catalog = "SELECT subskiplsn, subname, subenabled, subbinary, substream, subtwophasestate, subdisableonerr,
            subpasswordrequired, subrunasowner, subfailover, subslotname, subsynccommit, subpublications, suborigin
            FROM pg_subscription WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let run = |sql: &&str| {
            let outcome = session.try_run(&sql.replace("$c", &clause));
            let outcome =
                outcome.map(|answer| answer.tag).map_err(|error| (error.code, error.message.trim().to_owned()));
            let notices: Vec<_> = session.take_notices().into_iter().map(|notice| notice.message).collect();
            format!("{sql}: {outcome:?} {notices:?} {:?}", database.rows(catalog))
        };
        UNCONNECTED.iter().map(run).collect()
    };
    for (found, expected) in transcript(&replica).into_iter().zip(transcript(&native)) {
        assert_eq!(found, expected);
    }
}

#[test]
fn publications_are_added_set_and_dropped() {
    with_pair(SETUP, |pair| {
        let tables = "SELECT srrelid::regclass, srsubstate FROM pg_subscription_rel";
        pair.subscribe(&[]);
        pair.alter("ADD PUBLICATION q");
        pair.assert_rows(tables, &["t|r", "u|r"]);
        pair.alter("DROP PUBLICATION p");
        pair.assert_rows(tables, &["u|r"]);
        pair.publish("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)");
        pair.assert_same(&["u"]);
        pair.assert_rows("SELECT * FROM t", &["1"]);
        pair.alter("SET PUBLICATION p");
        pair.assert_same(&["t"]);
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s ADD PUBLICATION absent").code, "42704");
        assert_eq!(pair.replica.error("BEGIN; ALTER SUBSCRIPTION s REFRESH PUBLICATION").code, "25001");
    });
}

#[test]
fn without_copy_data_only_later_changes_arrive() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&["copy_data = false", "synchronous_commit = on"]);
        pair.alter("ADD PUBLICATION q WITH (copy_data = false)");
        pair.publish("INSERT INTO t VALUES (2); INSERT INTO u VALUES (3)");
        pair.assert_rows("TABLE t UNION ALL TABLE u", &["2", "3"]);
    });
}

#[test]
fn a_slot_made_by_hand_serves_a_subscription_made_unconnected() {
    on_versions(&[10, 18], SETUP, |pair| {
        pair.replica.run(&pair.create_subscription("p", &["connect = false"]));
        pair.alter("ENABLE");
        pair.wait_for_error(&format!("replication slot \"{}\" does not exist", pair.slot()));
        pair.publish(&format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", pair.slot()));
        pair.publish("INSERT INTO t VALUES (2)");
        pair.alter("REFRESH PUBLICATION");
        pair.assert_same(&["t"]);
    });
}

#[test]
fn an_existing_slot_gives_the_changes_since_it_was_made() {
    with_pair(SETUP, |pair| {
        pair.publish(&format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", pair.slot()));
        pair.publish("INSERT INTO t VALUES (2)");
        let refusal = pair.replica.error(&pair.create_subscription("p", &[]));
        assert!(refusal.message.contains("already exists"), "{refusal}");
        pair.subscribe(&["create_slot = false", "copy_data = false"]);
        pair.assert_rows("TABLE t", &["2"]);
    });
}

#[test]
fn a_subscription_made_disabled_is_renamed_and_reconnected() {
    with_pair(SETUP, |pair| {
        pair.replica.run(&pair.create_subscription("p", &["enabled = false", "failover = true"]));
        pair.wait_for_slot("active, failover", "f|t");
        pair.alter("SET (failover = false)");
        pair.wait_for_slot("failover", "f");
        pair.publish("INSERT INTO t VALUES (2)");
        pair.alter("ENABLE");
        pair.assert_same(&["t"]);
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s SET (failover = true)").code, "55000");
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s SET (slot_name = NONE)").code, "55000");

        let name =
            "SELECT application_name FROM pg_stat_replication JOIN pg_stat_activity USING (pid, application_name)
            WHERE datname = current_database()";
        pair.alter("RENAME TO renamed");
        pair.publisher.wait_for_rows(name, &["renamed"]);
        let conninfo = reader_conninfo(&pair.publisher);
        pair.replica.run(&format!("ALTER SUBSCRIPTION renamed CONNECTION '{conninfo} application_name=chosen'"));
        pair.publisher.wait_for_rows(name, &["chosen"]);
        assert!(!pair.replica.value("SELECT subconninfo FROM pg_subscription").contains(pgsub_harness::PASSWORD));

        pair.replica.run(
            "BEGIN; ALTER SUBSCRIPTION renamed DISABLE; ALTER SUBSCRIPTION renamed SET (slot_name = NONE);
             DROP SUBSCRIPTION renamed; COMMIT",
        );
        pair.wait_for_slot("active", "f");
    });
}

#[test]
fn an_error_disables_the_subscription_and_skip_passes_over_its_transaction() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&["disable_on_error"]);
        pair.replica.run("INSERT INTO t VALUES (2), (3)");
        let skip = |changes: &str| {
            pair.publish(changes);
            pair.replica.wait_for_rows("SELECT subenabled FROM pg_subscription", &["f"]);
            let log = pair.replica.log();
            let lsn = log.rsplit_once("finished at ").unwrap().1.split_whitespace().next().unwrap();
            pair.alter(&format!("SKIP (lsn = '{lsn}')"));
            pair.alter("ENABLE");
            pair.catch_up();
            pair.replica.wait_for_rows("SELECT subskiplsn FROM pg_subscription", &["0/0"]);
        };
        skip("INSERT INTO t VALUES (10);\n INSERT INTO t VALUES (11), (2);\n INSERT INTO t VALUES (12)");
        skip("INSERT INTO t SELECT generate_series(100, 3000); INSERT INTO t VALUES (3)");
        pair.assert_rows("TABLE t", &["1", "2", "3", "10", "12"]);
        pair.replica.wait_for_log("subscription \"s\" has been disabled because of an error");

        pair.alter("SKIP (lsn = 'FF/0')");
        pair.publish("INSERT INTO t VALUES (13)");
        pair.replica.wait_for_rows("SELECT subskiplsn, count(*) FROM pg_subscription, t GROUP BY 1", &["0/0|6"]);

        // The other way to skip: move the origin past the transaction's finish.
        let advance =
            |lsn: &str| format!("SELECT pg_replication_origin_advance(roname, {lsn}) FROM pg_replication_origin");
        assert_eq!(pair.replica.error(&advance("'FF/0'")).code, "55006");
        pair.replica.run("INSERT INTO t VALUES (16)");
        pair.publish("INSERT INTO t VALUES (14); INSERT INTO t VALUES (16);\n INSERT INTO t VALUES (15)");
        pair.replica.wait_for_rows("SELECT subenabled FROM pg_subscription", &["f"]);
        let log = pair.replica.log();
        let past =
            format!("'{}'::pg_lsn + 1", log.rsplit_once("finished at ").unwrap().1.split_whitespace().next().unwrap());
        pair.replica.run(&advance(&past));
        let progress =
            format!("SELECT pg_replication_origin_progress(roname, true) = {past} FROM pg_replication_origin");
        assert_eq!(pair.replica.value(&progress), "t");
        pair.alter("ENABLE");
        pair.assert_rows("SELECT * FROM t WHERE id > 12", &["13", "15", "16"]);
    });
}

#[test]
fn with_the_publisher_away_reads_go_on_and_drop_says_how_to_free_the_slot() {
    let Some(mut server) = start_publisher(18) else { return };
    let mut pair = Pair::on_server(&server, SETUP);
    pair.subscribe(&["disable_on_error"]);
    server.crash();
    pair.wait_for_error("could not connect to the publisher");
    pair.restart_after_kill();
    assert_eq!(pair.replica.rows("TABLE t"), ["1"]);
    server.start_again();
    pair.publisher.run("INSERT INTO t VALUES (2)");
    pair.assert_rows("TABLE t", &["1", "2"]);

    // A clean stop waits until we have confirmed everything.
    server.stop();
    let mut session = pair.replica.connect();
    session.run("DROP SUBSCRIPTION s");
    let warning = session.take_notices().remove(0);
    assert_eq!(warning.severity, "WARNING");
    server.start_again();
    pair.publisher.run(warning.hint.strip_prefix("Run on the publisher: ").unwrap());
    assert_eq!(server.value("SELECT count(*) FROM pg_replication_slots"), "0");
}
