//! Starting, stopping and logging in to the binary.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use pgsub_harness::{PASSWORD, Pgsub, Session, wait_until};
use postgres::NoTls;
use postgres::error::SqlState;

#[test]
fn a_port_or_directory_in_use_is_named() {
    let mut second = Pgsub::new(&[]);
    let occupant = TcpListener::bind(("127.0.0.1", second.port)).unwrap();
    let message = second.fail_to_start();
    assert!(message.contains("already in use") && message.contains("--listen"), "{message}");
    assert!(!second.data_dir().exists());
    drop(occupant);

    let first = Pgsub::start();
    let output =
        Pgsub::command().arg("--data-dir").arg(first.data_dir()).args(["--listen", "127.0.0.1:0"]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("in use"), "{message}");
    assert_eq!(first.value("SELECT 1"), "1");
}

#[test]
fn a_generated_password_is_kept_in_a_private_file() {
    let mut server = Pgsub::new(&[]);
    server.variables = vec![("POSTGRES_USER".into(), "admin".into()), ("POSTGRES_DB".into(), "shop".into())];
    server.spawn();
    let file = server.data_dir().join("password");
    server.wait_for_log(&file.display().to_string());
    let password = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!server.log().contains(password.trim()));
    assert!(server.log().contains(&format!("psql -h 127.0.0.1 -p {} -U admin -d shop", server.port)));
    assert_eq!(
        server.named("shop").as_user("admin", password.trim()).value("SELECT current_user, current_database()"),
        "admin|shop"
    );
    assert!(Session::open(&server.as_user("postgres", password.trim())).is_err());
}

#[test]
fn an_unknown_role_and_a_wrong_password_look_alike() {
    let server = Pgsub::start();
    for user in ["postgres", "nobody"] {
        let error = Session::open(&server.as_user(user, "wrong")).err().unwrap();
        assert_eq!(error.to_string(), format!("FATAL 28P01: password authentication failed for user \"{user}\""));
    }
    assert_eq!(Session::open(&server.named("nowhere")).err().unwrap().code, "3D000");

    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    socket.write_all(&u32::MAX.to_be_bytes()).unwrap();
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).unwrap();
    assert!(answer.escape_ascii().to_string().contains("invalid message length"));
}

#[test]
fn a_stop_ends_sessions_and_keeps_commits_and_settings() {
    let mut server = Pgsub::start();
    server.run("CREATE TABLE t (a int); INSERT INTO t VALUES (1)");
    server.run("ALTER SYSTEM SET max_connections = 2");
    let (mut idle, mut busy) = (server.connect(), server.connect());
    idle.run("CREATE TEMP TABLE scratch (a int)");
    idle.run("BEGIN; INSERT INTO t VALUES (2)");
    busy.send("SELECT pg_sleep(600)").unwrap();
    server.stop();
    assert_eq!([idle.receive(), busy.receive()].map(|answer| answer.unwrap_err().code), ["57P01", "57P01"]);

    server.start_again();
    let mut session = server.connect();
    assert_eq!(session.rows("TABLE t"), ["1"]);
    assert_eq!(session.value("SELECT count(*) FROM pg_class WHERE relname = 'scratch'"), "0");
    let others: Vec<_> = (0..2).map(|_| Session::open(&server)).collect();
    assert!(others.iter().any(|other| other.as_ref().is_err_and(|error| error.code == "53300")));
    session.run("ALTER SYSTEM RESET ALL");
    session.run("SELECT pg_reload_conf()");
    assert_eq!(session.value("SHOW max_connections"), "2000");
}

#[test]
fn a_driver_can_cancel_and_go_on() {
    let server = Pgsub::start();
    let mut client = server.client();
    let token = client.cancel_token();
    std::thread::scope(|scope| {
        let sleeper = scope.spawn(|| client.query("SELECT pg_sleep($1)", &[&600.0]).unwrap_err());
        server.wait_for_rows(
            "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT pg_sleep%' AND state = 'active'",
            &["1"],
        );
        while !sleeper.is_finished() {
            token.cancel_query(NoTls).unwrap();
        }
        assert_eq!(sleeper.join().unwrap().code(), Some(&SqlState::QUERY_CANCELED));
    });
    pgsub_harness::wait_until("a statement that no late cancel meets", || {
        client.query_one("SELECT $1::int8 + 1", &[&1_i64]).is_ok_and(|row| row.get::<_, i64>(0) == 2)
    });
}

#[test]
fn psql_connects_over_tls_with_channel_binding() {
    let folder = tempfile::tempdir().unwrap();
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&certificate, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let server = Pgsub::start_with(&["--tls-cert", &certificate, "--tls-key", &key]);
    for extra in ["", "sslnegotiation=direct max_protocol_version=latest"] {
        let conninfo = format!(
            "host=localhost hostaddr=127.0.0.1 password={PASSWORD} sslmode=verify-full sslrootcert={certificate} channel_binding=require {extra}"
        );
        let sql = "SELECT ssl, repeat('x', 300000) FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        assert_eq!(server.psql(&["-At", "-d", &conninfo, "-c", sql]).trim(), format!("t|{}", "x".repeat(300_000)));
    }
    assert!(
        Pgsub::new(&["--tls-cert", &key, "--tls-key", &key])
            .fail_to_start()
            .contains("could not read a PEM certificate")
    );
}

#[test]
fn a_session_keeps_its_state_while_idle() {
    let server = Pgsub::start();
    let mut session = server.connect();
    session.run("CREATE TEMPORARY TABLE drawn AS SELECT 0.0::float8 AS n; SELECT setseed(0.25)");
    session.run("UPDATE drawn SET n = random(); SELECT setseed(0.25); SELECT pg_advisory_lock(1)");
    let wait_until_parked = || {
        wait_until("no session has a thread", || {
            let mut threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
            !threads.any(|it| fs::read_to_string(it.unwrap().path().join("comm")).is_ok_and(|name| name == "session\n"))
        })
    };
    wait_until_parked();
    assert_eq!(session.value("SELECT n = random() AND pg_advisory_unlock(1) FROM drawn"), "t");

    let pid = session.value("SELECT pg_backend_pid()");
    wait_until_parked();
    server.run(&format!("SELECT pg_terminate_backend({pid})"));
    server.wait_for_rows(&format!("SELECT count(*) FROM pg_stat_activity WHERE pid = {pid}"), &["0"]);
}

#[test]
fn help_names_each_documented_option_and_shows_no_secret() {
    let printed = |flag: &str| {
        let secrets = [("PGSUB_PUBLISHER", "password=hunter2"), ("POSTGRES_PASSWORD", "hunter2")];
        String::from_utf8(Pgsub::command().arg(flag).envs(secrets).output().unwrap().stdout).unwrap()
    };
    let (help, manual) = (printed("--help"), include_str!("../../docs/configuration.md"));
    let options = |text: &str| -> BTreeSet<String> {
        let words = text.split([' ', '`', '\n']).filter(|word| word.starts_with("--") && word.len() > 3);
        words.filter(|word| !["--help", "--version"].contains(word)).map(String::from).collect()
    };
    assert_eq!(options(&help), options(manual));
    assert!(help.contains("POSTGRES_PASSWORD") && !help.contains("hunter2"), "{help}");
    assert_eq!(printed("--version").trim(), concat!("pgsub ", env!("CARGO_PKG_VERSION")));
}
