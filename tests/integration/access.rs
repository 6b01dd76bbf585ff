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
