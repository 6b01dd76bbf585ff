//! Subscriptions whose owners are not superusers, side by side with a native subscriber.

use pgsub_harness::{Database, PASSWORD, wait_until};

use super::pair::{Pair, start_publisher, with_pair};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int)";

/// Run as `admin` unless they say otherwise. `$trusted` is let in without its password.
const COMMANDS: [&str; 21] = [
    "CREATE SUBSCRIPTION s CONNECTION '$asked' PUBLICATION p",
    "RESET ROLE; GRANT pg_create_subscription TO admin",
    "CREATE SUBSCRIPTION s CONNECTION '$asked' PUBLICATION p",
    "RESET ROLE; GRANT CREATE ON DATABASE postgres TO admin",
    "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1' PUBLICATION p WITH (connect = false)",
    "CREATE SUBSCRIPTION s CONNECTION '$trusted' PUBLICATION p",
    "CREATE SUBSCRIPTION s CONNECTION '$trusted' PUBLICATION p WITH (password_required = false)",
    "CREATE SUBSCRIPTION s CONNECTION '$asked' PUBLICATION p WITH (connect = false, slot_name = NONE)",
    "ALTER SUBSCRIPTION s CONNECTION 'host=127.0.0.1'",
    "ALTER SUBSCRIPTION s SET (password_required = false)",
    "ALTER SUBSCRIPTION s OWNER TO keeper",
    "ALTER SUBSCRIPTION s SKIP (lsn = '1/1')",
    "ALTER SUBSCRIPTION s RENAME TO r",
    "SET ROLE keeper; ALTER SUBSCRIPTION r DISABLE",
    "SET ROLE keeper; DROP SUBSCRIPTION r",
    "RESET ROLE; ALTER SUBSCRIPTION r SET (password_required = false)",
    "ALTER SUBSCRIPTION r CONNECTION '$trusted'",
    "RESET ROLE; ALTER SUBSCRIPTION r OWNER TO keeper",
    "RESET ROLE; DROP ROLE keeper",
    "RESET ROLE; DROP SUBSCRIPTION r",
    "CREATE SUBSCRIPTION s CONNECTION '$asked' PUBLICATION p WITH (slot_name = $slot)",
];

/// What is done on the subscribers, the change that is then published, its error there, and what mends that.
const REFUSALS: [[&str; 4]; 5] = [
    [
        "REVOKE keeper FROM admin",
        "INSERT INTO t VALUES (2)",
        "role \"admin\" cannot SET ROLE to \"keeper\"",
        "GRANT keeper TO admin",
    ],
    [
        "REVOKE DELETE ON t FROM keeper",
        "DELETE FROM t WHERE id = 1",
        "permission denied for table t",
        "GRANT DELETE ON t TO keeper",
    ],
    [
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "UPDATE t SET n = 1",
        "user \"keeper\" cannot replicate into relation with row-level security enabled: \"t\"",
        "ALTER TABLE t NO FORCE ROW LEVEL SECURITY",
    ],
    [
        "ALTER SUBSCRIPTION s SET (run_as_owner); REVOKE keeper FROM admin; GRANT INSERT, UPDATE ON t TO admin",
        "INSERT INTO t VALUES (3)",
        "user \"admin\" cannot replicate into relation with row-level security enabled: \"t\"",
        "ALTER ROLE admin BYPASSRLS",
    ],
    ["SELECT", "UPDATE t SET n = 2", "permission denied for table t", "GRANT SELECT ON t TO admin"],
];

#[test]
fn a_subscription_has_its_owners_privileges() {
    let (Some(server), Some(native)) = (start_publisher(18), start_publisher(18)) else { return };
    server.run(&format!("ALTER ROLE reader PASSWORD '{PASSWORD}'"));
    server
        .write_file("data/pg_hba.conf", "host all reader 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust");
    server.run("SELECT pg_reload_conf()");
    native.run("ALTER SYSTEM SET wal_retrieve_retry_interval = 200");
    native.run("SELECT pg_reload_conf()");
    let pair =
        Pair::on_server(&server, &format!("{TABLE}; INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t"));
    let subscribers: [&Database; 2] = [&native, &pair.replica];
    let [asked, trusted] = ["reader", "postgres"].map(|user| pair.publisher.as_user(user, PASSWORD).conninfo());
    let [expected, found] = subscribers.map(|subscriber| {
        subscriber.run(&format!("CREATE ROLE admin LOGIN; CREATE ROLE keeper; {TABLE}; ALTER TABLE t OWNER TO keeper"));
        let mut session = subscriber.connect();
        COMMANDS.map(|command| {
            session.run("SET ROLE admin");
            let sql = command.replace("$asked", &asked).replace("$trusted", &trusted);
            let state =
                session.try_run(&sql.replace("$slot", &format!("s{}", subscriber.port))).err().map(|it| it.code);
            // A native subscriber reports a refused password as a failure to connect.
            (command, state.map(|state| state.replace("08006", "2F003")))
        })
    });
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));

    pair.replica.run("ALTER SYSTEM SET wal_retrieve_retry_interval = 200");
    pair.replica.run("SELECT pg_reload_conf()");
    let mut logged = 0;
    let mut refuse_and_mend = |error: &str, mending: &str| {
        wait_until(error, || native.log()[logged..].contains(error));
        pair.wait_for_error(error);
        for subscriber in subscribers {
            subscriber.run(mending);
            pgsub_harness::wait_until_same(&pair.publisher, subscriber, "SELECT * FROM t ORDER BY id");
        }
        native.wait_for_rows("SELECT srsubstate FROM pg_subscription_rel", &["r"]);
        logged = native.log().len();
    };
    refuse_and_mend(REFUSALS[0][2], REFUSALS[0][3]);
    for [damage, change, error, mending] in REFUSALS {
        subscribers.iter().for_each(|subscriber| subscriber.run(damage));
        pair.publish(change);
        refuse_and_mend(error, mending);
    }
}

#[test]
fn only_a_superusers_subscription_mirrors() {
    with_pair(&format!("{TABLE}; CREATE PUBLICATION p FOR ALL TABLES"), |pair| {
        pair.replica.run("CREATE ROLE admin SUPERUSER; CREATE ROLE clerk");
        pair.subscribe(&["password_required = false"]);
        assert_eq!(pair.replica.error("ALTER SUBSCRIPTION s OWNER TO clerk").code, "42501");
        pair.alter("OWNER TO admin");
        pair.replica.run("ALTER ROLE admin NOSUPERUSER");
        pair.publish("CREATE TABLE later (id int PRIMARY KEY)");
        pair.wait_for_error("only a superuser's subscription can mirror");
        assert_eq!(pair.replica.error("TABLE later").code, "42P01");
        pair.replica.run("ALTER ROLE admin SUPERUSER");
        pair.assert_same(&["later"]);
    });
}
