//! What cannot work names its cause and its fix, and changes nothing on either side.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use pgsub_harness::{Database, Installation, PASSWORD, Pgsub, free_port};

use super::pair::{Pair, start_publisher, with_pair};
use super::proxy;

#[test]
fn a_publisher_that_cannot_serve_is_explained() {
    let mut publisher = Installation::newest().start(&["wal_level=replica", "max_replication_slots=1"]);
    publisher.run(&format!(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t; CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'"
    ));
    let (replica, good) = (Pgsub::start(), Database::clone(&publisher));
    let assert_refused = |database: &Database, publication: &str, cause: &str, fix: &str| {
        let conninfo = database.conninfo();
        let error = replica.error(&format!("CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION {publication}"));
        assert!(error.message.contains(cause) && error.hint.contains(fix), "{error:?}");
        assert_eq!(replica.value("SELECT count(*), to_regclass('t') FROM pg_subscription"), "0|NULL");

        let printed = Pgsub::new(&["--publisher", &conninfo, "--publication", publication]).fail_to_start();
        assert!(printed.contains(cause) && printed.contains(fix) && !printed.contains(&database.password), "{printed}");
        assert_eq!(good.value("SELECT count(*) FROM pg_replication_slots WHERE slot_name <> 'taken'"), "0");
    };
    assert_refused(&good, "p", "needs wal_level = logical", "ALTER SYSTEM SET wal_level = logical");
    publisher.configure(&["wal_level=logical"]);
    publisher.stop();
    publisher.start_again();

    assert_refused(&Database { port: free_port(), ..good.clone() }, "p", "refused", "host and port");
    assert_refused(&good.as_user("postgres", "guessed"), "p", "password authentication failed", "user and password");
    assert_refused(&good.as_user("plain", PASSWORD), "p", "permission denied", "ALTER ROLE \"plain\" REPLICATION");
    assert_refused(&good, "absent", "publication \"absent\" does not exist", "CREATE PUBLICATION");
    good.run("SELECT pg_create_physical_replication_slot('taken')");
    assert_refused(&good, "p", "all replication slots are in use", "max_replication_slots");
    good.run("CREATE PUBLICATION second");
    let printed = Pgsub::new(&["--publisher", &good.conninfo()]).fail_to_start();
    assert!(printed.contains("p, second") && printed.contains("--publication"), "{printed}");
}

#[test]
fn a_malformed_message_stops_the_subscription_and_confirms_nothing() {
    // On the shared server, other tests could leave a backlog large enough to be fetched instead of streamed.
    let Some(server) = start_publisher(18) else { return };
    let pair = Pair::on_server(&server, "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t");
    const MESSAGE_TYPE_AT: usize = 30;
    let replacement = Arc::new(AtomicU8::new(b'I'));
    let garble = {
        let replacement = replacement.clone();
        move |frame: &mut Vec<u8>| {
            if frame[0] == b'd' && frame[5] == b'w' && frame[MESSAGE_TYPE_AT] == b'I' {
                frame[MESSAGE_TYPE_AT] = replacement.load(Ordering::Relaxed);
            }
        }
    };
    let conninfo = proxy::start(&pair.publisher, |_| {}, garble);
    pair.subscribe(&[]);
    for (id, (garbled, complaint)) in
        [(b'?', "invalid logical replication message type"), (b'C', "")].into_iter().enumerate()
    {
        pair.disable();
        replacement.store(garbled, Ordering::Relaxed);
        pair.alter(&format!("CONNECTION '{conninfo}'"));
        let within =
            pair.publisher.value(&format!("INSERT INTO t VALUES ({id}) RETURNING pg_current_wal_insert_lsn()"));
        pair.alter("ENABLE");
        pair.wait_for_error(complaint);
        let errors = "SELECT apply_error_count > 2 FROM pg_stat_subscription_stats";
        pair.replica.wait_for_rows(errors, &["t"]);
        assert_eq!(pair.replica.value(&format!("SELECT count(*) FROM t WHERE id = {id}")), "0");
        pair.wait_for_slot(&format!("confirmed_flush_lsn <= '{within}'"), "t");
        replacement.store(b'I', Ordering::Relaxed);
        pair.assert_same(&["t"]);
        pair.replica.run("SELECT pg_stat_reset_subscription_stats(NULL)");
    }
}

#[test]
fn a_table_that_may_not_be_read_waits_while_the_others_flow() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE closed (id int PRIMARY KEY); INSERT INTO closed VALUES (1);
        REVOKE SELECT ON closed FROM reader; CREATE PUBLICATION p FOR ALL TABLES";
    with_pair(setup, |pair| {
        pair.replica.run(&pair.create_subscription("p", &[]));
        assert!(pair.wait_for_error("permission denied for table closed").contains("SELECT"));
        pair.publish("INSERT INTO t VALUES (1); INSERT INTO closed VALUES (2)");
        pair.replica.wait_for_rows("TABLE t", &["1"]);
        assert_eq!(pair.replica.error("TABLE closed").code, "55000");
        assert_eq!(
            pair.replica.value("SELECT sync_error_count > 0, apply_error_count FROM pg_stat_subscription_stats"),
            "t|0"
        );
        pair.publish("GRANT SELECT ON closed TO reader");
        pair.assert_same(&["closed"]);
    });
}
