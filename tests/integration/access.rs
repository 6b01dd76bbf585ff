//! What roles may do where a SQL script cannot show it: logins, COPY, and the details of errors.

use pgsub_harness::{Database, Pgsub, Postgres, Session};

/// PostgreSQL vouches for the expectations.
fn on_both(check: fn(&Database)) {
    if let Some(postgres) = Postgres::start_version(18) {
        check(&postgres);
    }
    check(&Pgsub::start());
}

#[test]
fn roles_are_held_to_their_limits() {
    on_both(|server| {
        server.run(
            "CREATE ROLE guest LOGIN PASSWORD 'pw' CONNECTION LIMIT 1;
             CREATE ROLE clerk LOGIN PASSWORD 'pw';
             CREATE ROLE nobody PASSWORD 'pw';
             CREATE TABLE staff (id int PRIMARY KEY, badge int UNIQUE, pay int CHECK (pay > id));
             INSERT INTO staff VALUES (1, 71, 900), (2, 72, 800);
             GRANT SELECT (id), UPDATE (id, badge), INSERT (id) ON staff TO clerk",
        );
        logins_are_limited(server);
        errors_show_only_readable_values(&server.as_user("clerk", "pw"));
        copy_obeys_grants_and_policies(server, &server.as_user("clerk", "pw"));
    });
}

fn logins_are_limited(server: &Database) {
    let refusal = |role: &str| Session::open(&server.as_user(role, "pw")).err().map(|report| report.code);
    let _only = server.as_user("guest", "pw").connect();
    assert_eq!(refusal("guest").as_deref(), Some("53300"));
    assert_eq!(refusal("nobody").as_deref(), Some("28000"));
    server.run("REVOKE CONNECT ON DATABASE postgres FROM PUBLIC");
    assert_eq!(refusal("clerk").as_deref(), Some("42501"));
    server.run("GRANT CONNECT ON DATABASE postgres TO clerk");
    assert_eq!(refusal("clerk"), None);
}

fn errors_show_only_readable_values(clerk: &Database) {
    let mut client = clerk.client();
    let mut detail = |sql| client.batch_execute(sql).unwrap_err().as_db_error().unwrap().detail().map(str::to_owned);
    assert_eq!(detail("UPDATE staff SET badge = 71 WHERE id = 2"), None);
    assert_eq!(detail("UPDATE staff SET id = 1 WHERE id = 2").unwrap(), "Key (id)=(1) already exists.");
    assert_eq!(detail("UPDATE staff SET id = 5000 WHERE id = 2").unwrap(), "Failing row contains (id) = (5000).");
}

fn copy_obeys_grants_and_policies(server: &Database, clerk: &Database) {
    assert_eq!(clerk.error("COPY staff TO STDOUT").code, "42501");
    assert_eq!(clerk.error("COPY staff (id, pay) FROM STDIN").code, "42501");
    server.run("ALTER TABLE staff ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON staff USING (id % 2 = 0)");
    assert_eq!(clerk.psql(&["-c", "COPY staff (id) TO STDOUT"]).trim(), "2");
    assert_eq!(clerk.error("COPY staff (id) FROM STDIN").code, "0A000");
}

#[test]
fn an_aggregate_or_an_idle_merge_needs_privileges_too() {
    on_both(|server| {
        server.run(
            "CREATE ROLE clerk LOGIN PASSWORD 'pw'; GRANT CREATE ON SCHEMA public TO clerk; CREATE TABLE staff (id int);
             CREATE FUNCTION step(int, int) RETURNS int LANGUAGE sql AS 'SELECT 1'; REVOKE ALL ON FUNCTION step FROM PUBLIC",
        );
        for sql in [
            "CREATE AGGREGATE stepped(int) (SFUNC = step, STYPE = int)",
            "MERGE INTO staff USING (SELECT) one ON true WHEN MATCHED THEN DO NOTHING",
        ] {
            assert_eq!(server.as_user("clerk", "pw").error(sql).code, "42501", "{sql}");
        }
    });
}

#[test]
fn only_their_owners_manage_subscriptions_and_nobody_sees_their_passwords() {
    let server = Pgsub::start();
    let conninfo = format!("postgresql://postgres:hunter2@127.0.0.1:{}/postgres", server.port);
    server.run(
        "CREATE ROLE clerk LOGIN PASSWORD 'pw' CREATEDB CREATEROLE REPLICATION;
         GRANT pg_read_all_data, pg_monitor TO clerk; GRANT ALL ON DATABASE postgres TO clerk",
    );
    let create = |name| format!("CREATE SUBSCRIPTION {name} CONNECTION '{conninfo}' PUBLICATION p");
    server.run(&format!("{} WITH (connect = false)", create("s")));

    let clerk = server.as_user("clerk", "pw");
    let actions = ["ENABLE", "RESYNC", "RENAME TO t", "OWNER TO clerk", "CONNECTION ''", "SET (binary = false)"];
    let others = [create("t"), "DROP SUBSCRIPTION s".into(), "SELECT pgsub.verify('s')".into()];
    for sql in actions.map(|action| format!("ALTER SUBSCRIPTION s {action}")).iter().chain(&others) {
        assert_eq!(clerk.error(sql).code, "42501", "{sql}");
    }
    assert_eq!(clerk.value("SELECT subconninfo FROM pg_subscription"), "NULL");

    let (alter, mut sessions) =
        (format!("ALTER SUBSCRIPTION s CONNECTION '{conninfo}'"), [server.connect(), server.connect()]);
    sessions[0].run(&alter);
    sessions[1].run(&format!("DO $$ BEGIN {alter}; END $$"));
    for shown in [
        clerk.rows("SELECT query FROM pg_stat_activity").join(" "),
        server.psql(&["-c", r"\dRs+"]),
        server.run_program("pg_dump", &["-s"]),
        format!("{:?}", server.error(&create("t"))),
        server.log(),
    ] {
        assert!(!shown.is_empty() && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn an_exclusion_constraint_holds_between_transactions() {
    on_both(|server| {
        server.run("CREATE TABLE slots (during int4range, EXCLUDE USING gist (during WITH &&))");
        let (mut first, mut second) = (server.connect(), server.connect());
        first.run("BEGIN; INSERT INTO slots VALUES ('[1,5)')");
        second.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM slots");
        second.send("INSERT INTO slots VALUES ('[4,9)')").unwrap();
        first.run("COMMIT");
        assert_eq!(second.receive().err().unwrap().code, "23P01");
    });
}

#[test]
fn sql_reaches_no_file_or_program_of_the_server() {
    let (server, folder) = (Pgsub::start(), tempfile::tempdir().unwrap());
    let (readable, made) = (folder.path().join("readable"), folder.path().join("made"));
    std::fs::write(&readable, "line\n").unwrap();
    server.run("CREATE TABLE t (line text)");
    let (readable_path, made_path) = (readable.display(), made.display());
    for sql in [
        format!("COPY t FROM '{readable_path}'"),
        format!("COPY t TO '{made_path}'"),
        format!("COPY t FROM PROGRAM 'touch {made_path}'"),
        format!("SELECT pg_read_file('{readable_path}')"),
        format!("SELECT pg_ls_dir('{}')", folder.path().display()),
        format!("SELECT lo_import('{readable_path}')"),
        format!("LOAD '{readable_path}'"),
        format!("CREATE FUNCTION f() RETURNS int LANGUAGE c AS '{readable_path}'"),
    ] {
        assert_eq!(server.error(&sql).code, "0A000", "{sql}");
    }
    assert!(!made.exists());
}
