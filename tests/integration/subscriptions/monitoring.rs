//! What each side shows of the subscription.

use super::pair::{Pair, on_versions_from, start_publisher, with_pair};

const SETUP: &str =
    "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1); CREATE TABLE unpublished (n int);
    CREATE PUBLICATION p FOR TABLE t";

#[test]
fn the_slot_keeps_up_even_when_only_unpublished_tables_change() {
    on_versions_from(10, SETUP, |pair| {
        pair.subscribe(&[]);
        for table in ["t", "unpublished"] {
            pair.publish(&format!("INSERT INTO {table} VALUES (2)"));
            let end = pair.publisher.value("SELECT pg_current_wal_lsn()");
            pair.wait_for_slot(&format!("active, confirmed_flush_lsn >= '{end}'"), "t|t");
            let sender = format!(
                "SELECT application_name, state, write_lsn >= '{end}', flush_lsn >= '{end}', replay_lsn >= '{end}'
                 FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE database = current_database()"
            );
            pair.publisher.wait_for_rows(&sender, &["s|streaming|t|t|t"]);
        }
    });
}

#[test]
fn the_views_show_the_worker_and_its_position() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        pair.publish("INSERT INTO t VALUES (2)");
        let end = pair.publisher.value("SELECT pg_current_wal_lsn()");
        pair.assert_rows(
            &format!(
                "SELECT subname, worker_type, pid > 0, relid, received_lsn >= '{end}', latest_end_lsn >= '{end}',
                    last_msg_receipt_time > now() - interval '1 hour' FROM pg_stat_subscription"
            ),
            &["s|apply|t|NULL|t|t|t"],
        );
        let origin = format!(
            "SELECT remote_lsn >= '{end}' FROM pg_replication_origin_status JOIN pg_subscription ON external_id = 'pg_' || oid"
        );
        pair.replica.wait_for_rows(&origin, &["t"]);
        pair.replica.wait_for_rows(
            "SELECT name, state, lag_bytes, lag, last_error FROM pgsub.subscriptions",
            &["s|streaming|0|00:00:00|NULL"],
        );
        pair.assert_rows(
            "SELECT subscription, table_name, state, rows_copied FROM pgsub.tables",
            &["s|public.t|ready|1"],
        );
        pair.disable();
        pair.replica.wait_for_rows("SELECT subname, pid, received_lsn FROM pg_stat_subscription", &["s|NULL|NULL"]);
        assert_eq!(pair.replica.value("SELECT state FROM pgsub.subscriptions"), "disabled");
    });
}

#[test]
fn wait_for_returns_once_the_position_is_readable_and_else_fails() {
    with_pair(SETUP, |pair| {
        pair.subscribe(&[]);
        let mut replica = pair.replica.connect();
        for n in 0..20 {
            let commit = if n % 10 == 0 { "off" } else { "on" };
            pair.publish(&format!("SET synchronous_commit = {commit};\n UPDATE t SET n = {n}"));
            let position = if n % 2 == 0 {
                "NULL".into()
            } else {
                pair.publisher.value("SELECT quote_literal(pg_current_wal_lsn())")
            };
            replica.run(&format!("SELECT pgsub.wait_for('s', {position}, '2 minutes')"));
            assert_eq!(replica.value("SELECT n FROM t"), n.to_string());
        }
        assert_eq!(replica.error("SELECT pgsub.wait_for('s', 'FF/0', '50 ms')").code, "57014");
        assert_eq!(replica.error("SELECT pgsub.wait_for('absent')").code, "42704");
    });
}

#[test]
fn a_table_without_an_identity_is_warned_of_with_the_fix() {
    with_pair("CREATE TABLE t (id int); CREATE PUBLICATION p FOR ALL TABLES", |pair| {
        pair.subscribe(&[]);
        pair.replica.wait_for_log("ALTER TABLE public.t REPLICA IDENTITY FULL");
        pair.publish("ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE later (id int)");
        pair.replica.wait_for_log("ALTER TABLE public.later REPLICA IDENTITY FULL");
        pair.catch_up();
        let hint = pair.replica.value("SELECT hint FROM pgsub.subscriptions");
        assert!(hint.contains("ALTER TABLE public.later REPLICA IDENTITY FULL"), "{hint}");
        pair.publish("ALTER TABLE later ADD PRIMARY KEY (id)");
        pair.assert_rows("SELECT hint FROM pgsub.subscriptions", &["NULL"]);
    });
}

#[test]
fn a_stopped_subscription_warns_of_the_log_that_it_holds() {
    let Some(server) = start_publisher(18) else { return };
    server.run("ALTER SYSTEM SET max_slot_wal_keep_size = '64MB'");
    server.run("SELECT pg_reload_conf()");
    let pair = Pair::on_server(&server, SETUP);
    pair.subscribe(&[]);
    pair.disable();
    (0..3).for_each(|_| pair.publish("INSERT INTO unpublished VALUES (1);\n SELECT pg_switch_wal()"));
    pair.replica.wait_for_log("DROP SUBSCRIPTION s");
    pair.replica.wait_for_rows("SELECT lag_bytes > 32000000, hint LIKE '%of WAL%' FROM pgsub.subscriptions", &["t|t"]);
}

#[test]
fn as_a_synchronous_standby_it_shows_each_commit_and_outlasts_migrations() {
    let Some(server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, SETUP);
    pair.subscribe(&[]);
    for setting in ["synchronous_standby_names = s", "wal_sender_timeout = '4s'"] {
        server.run(&format!("ALTER SYSTEM SET {setting}"));
    }
    server.run("SELECT pg_reload_conf()");
    server.wait_for_rows("SELECT sync_state FROM pg_stat_replication", &["sync"]);
    pair.publish("SET synchronous_commit = remote_apply");
    let mut replica = pair.replica.connect();
    for n in 0..20 {
        pair.publish(&format!("UPDATE t SET n = {n}; INSERT INTO unpublished VALUES (1)"));
        assert_eq!(replica.value("SELECT n FROM t"), n.to_string());
    }

    // A new copy needs a snapshot, which waits for these commits, which wait for us.
    pair.publish("ALTER TABLE t ALTER n TYPE bigint");
    while pair.copies_of("t") < 2 {
        pair.publish("UPDATE t SET n = n + 1");
    }
    pair.publish("ALTER TABLE t ADD extra int DEFAULT 3; UPDATE t SET extra = 4");
    pair.assert_same(&["t"]);
}

#[test]
fn the_publisher_hears_from_us_while_apply_waits_for_a_lock() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t";
    with_pair(setup, |pair| {
        pair.publish(&format!("ALTER DATABASE {} SET wal_sender_timeout = '6s'", pair.publisher.name));
        pair.subscribe(&[]);
        let walsender = format!("SELECT active_pid FROM pg_replication_slots WHERE slot_name = '{}'", pair.slot());
        let (before, mut holder) = (pair.publisher.value(&walsender), pair.replica.connect());
        holder.run("BEGIN; LOCK TABLE t");
        pair.publish("INSERT INTO t VALUES (1);\n SELECT pg_sleep(8)");
        holder.run("COMMIT");
        pair.assert_same(&["t"]);
        assert_eq!(pair.publisher.value(&walsender), before);
    });
}
