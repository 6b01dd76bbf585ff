//! `pgsub status`, the HTTP endpoints and the log.

use std::io::{Read, Write};
use std::net::TcpStream;

use pgsub_harness::{Installation, PASSWORD, Pgsub, Postgres, free_port, wait_until};
use serde_json::Value;

/// The exit code and the output.
fn status(server: &Pgsub, arguments: &[&str]) -> (i32, String) {
    let output =
        Pgsub::command().arg("status").args(arguments).env("PGSUB_DATA_DIR", server.data_dir()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn request(port: u16, request: &str) -> String {
    let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

fn get(port: u16, path: &str) -> String {
    request(port, &format!("GET {path} HTTP/1.1\r\nHost: pgsub\r\n\r\n"))
}

#[test]
fn status_and_probes_follow_a_subscription_from_its_copy_to_a_conflict() {
    let (publisher, port) = (Postgres::start(), free_port());
    publisher.run(
        "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1), (2); CREATE PUBLICATION p FOR ALL TABLES",
    );
    let mut server = Pgsub::start_with(&["--http", &format!("127.0.0.1:{port}"), "--log-format", "json"]);
    server.run("CREATE TABLE notes (id int PRIMARY KEY CHECK (id > 1))");
    let conninfo = publisher.conninfo();
    server.run(&format!("CREATE SUBSCRIPTION \"a\"\"b\" CONNECTION '{conninfo}' PUBLICATION p WITH (slot_name = s)"));
    wait_until("the copy fails", || status(&server, &[]).1.contains("violates check constraint"));
    assert!(get(port, "/healthz").starts_with("HTTP/1.1 200"));
    assert!(get(port, "/readyz").starts_with("HTTP/1.1 503"));
    assert_eq!([status(&server, &[]).0, status(&server, &["--ready"]).0], [1, 1]);

    server.run("ALTER TABLE notes DROP CONSTRAINT notes_id_check");
    wait_until("it replicates", || status(&server, &[]).0 == 0);
    assert!(get(port, "/readyz").starts_with("HTTP/1.1 200"));
    let report: Value = serde_json::from_str(&status(&server, &["--json"]).1).unwrap();
    let subscription = &report["subscriptions"][0];
    assert_eq!(
        [&subscription["name"], &subscription["tables_ready"], &subscription["rows_copied"]].map(Value::to_string),
        [r#""a\"b""#, "1", "2"]
    );

    server.run("INSERT INTO notes VALUES (3)");
    server.run("SELECT pg_create_logical_replication_slot('onward', 'pgoutput')");
    publisher.run("INSERT INTO notes VALUES (3)");
    wait_until("the conflict shows", || status(&server, &[]).1.contains("conflict=insert_exists"));
    let labels = r#"database="postgres",subscription="a\"b""#;
    for sample in [
        "pgsub_ready 1".to_owned(),
        format!("pgsub_subscription_state{{{labels},state=\"retrying\"}} 1"),
        format!("pgsub_subscription_conflicts_total{{{labels},kind=\"insert_exists\"}} 1"),
        r#"pgsub_slot_active{database="postgres",slot="onward"} 0"#.into(),
    ] {
        wait_until(&sample, || get(port, "/metrics").lines().any(|line| line == sample));
    }
    assert_eq!([status(&server, &[]).0, status(&server, &["--ready"]).0], [1, 0]);
    assert!(![get(port, "/metrics"), status(&server, &["--json"]).1, server.log()].concat().contains(PASSWORD));

    server.kill();
    assert_eq!(
        status(&server, &[]),
        (3, format!("pgsub: no server is running in data directory {:?}\n", server.data_dir()))
    );
    let events: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(events.iter().any(|event| event["level"] == "ERROR" && event["subscription"] == "a\"b"), "{events:?}");
}

#[test]
fn status_gives_each_warning_with_its_cure() {
    let (publisher, port) = (Installation::newest().start(&["max_slot_wal_keep_size=64MB"]), free_port());
    publisher.run("CREATE TABLE notes (id int); CREATE PUBLICATION p FOR ALL TABLES");
    let server = Pgsub::start_with(&["--http", &format!("127.0.0.1:{port}")]);
    server.run(&format!("CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p", publisher.conninfo()));
    wait_until("it replicates in spite of the warning", || status(&server, &[]).0 == 0);
    let shown = status(&server, &[]).1;
    assert!(
        shown.contains("WARNING: s: ") && shown.contains("ALTER TABLE public.notes REPLICA IDENTITY FULL"),
        "{shown}"
    );

    server.run("ALTER SUBSCRIPTION s DISABLE");
    publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
    (0..3).for_each(|_| publisher.run("INSERT INTO notes VALUES (1); SELECT pg_switch_wal()"));
    wait_until("it warns of the log", || status(&server, &[]).1.contains("Run ALTER SUBSCRIPTION s ENABLE"));
    let report: Value = serde_json::from_str(&status(&server, &["--json"]).1).unwrap();
    assert_eq!(report["subscriptions"][0]["warnings"].as_array().unwrap().len(), 2);
    assert!(get(port, "/metrics").contains(r#"pgsub_subscription_warnings{database="postgres",subscription="s"} 2"#));

    publisher.run("ALTER TABLE notes REPLICA IDENTITY FULL");
    server.run("ALTER SUBSCRIPTION s ENABLE");
    wait_until("the warnings go", || matches!(status(&server, &[]), (0, shown) if !shown.contains("WARNING")));
}

#[test]
fn bad_and_silent_http_clients_do_not_keep_others_out() {
    let port = free_port();
    let _server = Pgsub::start_with(&["--http", &format!("127.0.0.1:{port}")]);
    let _silent = [(); 8].map(|()| TcpStream::connect(("127.0.0.1", port)).unwrap());
    assert!(request(port, "\0\0\0\x08nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
    assert!(request(port, "POST /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
    assert!(get(port, "/other").starts_with("HTTP/1.1 404"));
    assert!(request(port, "HEAD /healthz HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));
    assert!(get(port, "/readyz?verbose").ends_with("\r\n\r\nready\n"));
}
