//! Clients that ask too much, send nonsense or stop reading harm only themselves.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use pgsub_harness::{Database, Pgsub, Postgres, Session};

fn startup(version: u32, parameters: &str) -> Vec<u8> {
    let length = parameters.len() as u32 + 9;
    [&length.to_be_bytes(), &version.to_be_bytes(), parameters.as_bytes(), b"\0"].concat()
}

/// All that the server says before it hangs up.
fn answer_to(server: &Pgsub, bytes: &[u8]) -> String {
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    socket.write_all(bytes).unwrap();
    let mut answer = Vec::new();
    // It may end with a reset, since not all was read.
    _ = socket.read_to_end(&mut answer);
    answer.escape_ascii().to_string()
}

#[test]
fn nothing_but_authentication_comes_before_authentication() {
    let server = Pgsub::start();
    let hello = startup(3 << 16, "user\0postgres\0");
    let cases = [
        ([&hello, &b"Q\0\0\0\x16CREATE ROLE early\0"[..]].concat(), "C08P01"),
        ([&hello, &b"p\x7f\0\0\0"[..]].concat(), "C08P01"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "C08P01"),
        (startup(2 << 16, "user\0postgres\0"), "C0A000"),
        (startup(3 << 16, "database\0postgres\0"), "C28000"),
    ];
    for (bytes, code) in cases {
        let answer = answer_to(&server, &bytes);
        assert!(answer.contains(code) && !answer.contains("server_version"), "{answer}");
    }
    assert_eq!(server.value("SELECT to_regrole('early')"), "NULL");

    let from_the_future = [startup(3 << 16 | 9, "user\0postgres\0_pq_.x\0on\0"), b"X\0\0\0\x04".to_vec()].concat();
    let answer = answer_to(&server, &from_the_future);
    assert!(answer.starts_with(r"v\x00\x00\x00\x13\x00\x03\x00\x02\x00\x00\x00\x01_pq_.x\x00R"), "{answer}");
}

#[test]
fn what_is_past_a_limit_is_refused_and_the_session_goes_on() {
    let server = Pgsub::start();
    let mut session = server.connect();
    let nested =
        |open: &str, inner: &str, close: &str, depth| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
    session.run(&format!(
        "CREATE FUNCTION deep(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN {}; END $$;
        CREATE TABLE echo (n int);
        CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO echo VALUES (1); RETURN NULL; END $$;
        CREATE TRIGGER echo AFTER INSERT ON echo EXECUTE FUNCTION echo()",
        nested("abs(", "deep(n + 1)", ")", 300)
    ));
    let cases = [
        (format!("SELECT {}", nested("(1 + ", "1", ")", 100_000)), "54001"),
        (nested("SELECT * FROM (", "SELECT 1", ") t", 100_000), "54001"),
        (format!("DO $$ {} $$", nested("BEGIN ", "", "END; ", 100_000)), "54001"),
        ("SELECT repeat('[', 100000)::jsonb".into(), "54001"),
        ("SELECT deep(1)".into(), "54001"),
        ("INSERT INTO echo VALUES (1)".into(), "54001"),
        ("SELECT repeat('abc', 500000000)".into(), "54000"),
        (format!("SELECT 1{}", ", 1".repeat(1664)), "54011"),
        (format!("SELECT concat(1{})", ", 1".repeat(100)), "54023"),
        ("SELECT pg_notify('c', repeat('x', 8000))".into(), "22023"),
        ("SET LOCAL work_mem = 64; SET LOCAL temp_file_limit = 100; SELECT n FROM generate_series(1, 100000) n ORDER BY -n".into(), "53400"),
    ];
    for (sql, code) in cases {
        assert_eq!(session.error(&sql).code, code, "{sql:.100}");
    }
    assert_eq!(session.value("SELECT count(*) FROM echo"), "0");
    assert!(server.peak_megabytes() < 256, "refusing took {} MB", server.peak_megabytes());
}

#[test]
fn what_could_reach_the_cap_on_memory_is_refused_below_it() {
    let server = Pgsub::start_with(&["--memory", "32MB", "--memory-cap", "128MB"]);
    let (mut session, mut listener) = (server.connect(), server.connect());
    let rows = "(SELECT repeat('x', 10000) || generate_series(1, 200000) AS t) AS rows";
    for sql in [
        "SELECT replace(repeat('a', 100000), 'a', repeat('b', 100000))".into(),
        "DO $$ DECLARE t text = 'x'; BEGIN LOOP t = t || t; END LOOP; END $$".into(),
        "SELECT max(length(repeat('x', 1000000 + n))) FROM generate_series(1, 1000) n".into(),
        format!("SELECT string_agg(t, '') FROM {rows}"),
        format!("SELECT lag(t) OVER () FROM {rows}"),
    ] {
        assert_eq!(session.error(&sql).code, "53200", "{sql}");
    }
    listener.run("LISTEN c");
    listener.run("BEGIN");
    let notify = "SELECT count(pg_notify('c', n || repeat('x', 7000))) FROM generate_series(1, 500) n";
    assert_eq!((0..10).find_map(|_| session.try_run(notify).err()).unwrap().code, "53200");
    assert!(server.peak_megabytes() < 256, "refusing took {} MB", server.peak_megabytes());
    // It may hang up before all has been sent.
    assert!(server.connect().try_run(&format!("SELECT 1{}", " ".repeat(17 << 20))).is_err());
    assert_eq!(session.value(&format!("SELECT 1{}", " ".repeat(1 << 20))), "1");
}

#[test]
fn the_last_connections_are_kept_for_superusers() {
    let server = Pgsub::start();
    let mut superuser = server.connect();
    for sql in
        ["CREATE ROLE guest LOGIN PASSWORD 'guest'", "ALTER SYSTEM SET max_connections = 5", "SELECT pg_reload_conf()"]
    {
        superuser.run(sql);
    }
    let clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'";
    pgsub_harness::wait_until("no earlier session is left", || superuser.value(clients) == "1");
    let guest = server.as_user("guest", "guest");
    let _only_guest = guest.connect();
    assert_eq!(Session::open(&guest).err().unwrap().code, "53300");
    let _reserved = [(); 3].map(|()| server.connect());
    assert_eq!(Session::open(&server).err().unwrap().code, "53300");
}

#[test]
fn a_client_that_never_reads_holds_up_nobody_and_can_be_ended() {
    let mut server = Pgsub::start();
    server.run("CREATE TABLE t AS SELECT 1 AS n");
    let mut deaf = [server.connect(), server.connect()];
    for session in &mut deaf {
        session.send("SELECT repeat('x', 1000), generate_series(1, 1000000000) FROM t").unwrap();
    }
    let stuck = "FROM pg_stat_activity WHERE query LIKE 'SELECT repeat%'";
    server.wait_for_rows(&format!("SELECT count(*) {stuck}"), &["2"]);
    assert_eq!(server.value("UPDATE t SET n = 2 RETURNING n"), "2");
    server.run(&format!("SELECT pg_terminate_backend(min(pid)) {stuck}"));
    server.wait_for_rows(&format!("SELECT count(*) {stuck}"), &["1"]);
    server.stop();
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn a_panic_ends_only_its_session_and_frees_its_locks() {
    let mut server = Pgsub::new(&["--memory", "16MB"]);
    server.variables.push(("FAILPOINTS".into(), "storage.after_spill=panic".into()));
    server.start_again();
    let (mut victim, mut other) = (server.connect(), server.connect());
    other.run("CREATE TABLE t (n int PRIMARY KEY, filler text)");
    let error = victim.error("INSERT INTO t SELECT n, repeat('x', 10000) FROM generate_series(1, 10000) n");
    assert_eq!(error.code, "XX000");
    assert_eq!(other.value("INSERT INTO t VALUES (1); SELECT count(*) FROM t"), "1");
}

#[test]
#[ignore = "takes all cores; run it on a release build"]
fn a_thousand_busy_connections_starve_neither_a_newcomer_nor_replication() {
    let publisher = Postgres::start();
    publisher.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 100000), 0;
        CREATE PUBLICATION p FOR ALL TABLES",
    );
    let server = Pgsub::mirror(&publisher, "p");
    server.wait_for_rows("SELECT count(*) FROM t", &["100000"]);
    server.run("CREATE TABLE visits (n int)");
    let (mut deaf, mut busy) = (server.connect(), Vec::from_iter((0..1000).map(|_| server.connect())));
    deaf.send("SELECT * FROM t, generate_series(1, 1000000)").unwrap();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for (id, session) in (1..).zip(&mut busy) {
            let work = format!("INSERT INTO visits VALUES ({id}); SELECT sum(n) FROM t WHERE id <= {id}");
            let is_over = &is_over;
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    session.run(&work);
                }
            });
        }
        let newcomer = scope.spawn(|| {
            let (server, publisher): (&Database, &Database) = (&server, &publisher);
            server.wait_for_rows("SELECT count(DISTINCT n) FROM visits", &["1000"]);
            for n in 1..=5 {
                let started = Instant::now();
                publisher.run(&format!("UPDATE t SET n = {n} WHERE id = 1"));
                server.wait_for_rows("SELECT n FROM t WHERE id = 1", &[&n.to_string()]);
                println!("a newcomer logged in and saw a new change within {:.2?}", started.elapsed());
            }
        });
        let outcome = newcomer.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    println!("{} writes; {} MB at most", server.value("SELECT count(*) FROM visits"), server.peak_megabytes());
}
