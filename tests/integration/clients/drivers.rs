//! The clients that `scripts/test-clients` installs. Each program in `tests/drivers` must print for pgsub what it
//! prints for PostgreSQL.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Command};

use pgsub_harness::{Database, PASSWORD, Pgsub, Session, free_port, wait_until};

use super::{assert_same_text, file, museums, output};

fn assert_prints_alike(program: &str, argument: &str) {
    let Some((postgres, pgsub)) = museums() else { return };
    let run = |database| output(Command::new(program).arg(argument).env("TZ", "UTC"), database);
    assert_same_text(&run(&postgres), &run(&pgsub));
}

macro_rules! drivers {
    ($($name:ident: $program:literal $argument:expr;)*) => {$(
        #[test]
        #[ignore = "run by scripts/test-clients"]
        fn $name() {
            assert_prints_alike($program, $argument);
        }
    )*};
}

drivers! {
    psycopg: "python" &file("drivers/with_psycopg.py");
    asyncpg: "python" &file("drivers/with_asyncpg.py");
    sqlalchemy_and_pandas: "python" &file("drivers/with_sqlalchemy.py");
    django: "python" &file("drivers/with_django.py");
    node_postgres: "node" &file("drivers/with_node.cjs");
    jdbc: "java" "WithJdbc";
}

#[test]
#[ignore = "run by scripts/test-clients"]
fn psql_15() {
    super::psql::assert_describes_alike(15);
}

struct Pooler(Child);

impl Drop for Pooler {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "run by scripts/test-clients"]
fn pgbouncer_in_transaction_mode() {
    let pgsub = Pgsub::start();
    let (pooled, folder) = (Database { port: free_port(), ..Database::clone(&pgsub) }, tempfile::tempdir().unwrap());
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
         default_pool_size = 2\nverbose = 0\n",
        pgsub.port, pooled.port
    );
    std::fs::write(folder.path().join("settings"), settings).unwrap();
    std::fs::write(folder.path().join("users"), format!("\"postgres\" \"{PASSWORD}\"\n")).unwrap();
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = Command::new("pgbouncer");
    // It refuses to stay root.
    if folder.path().metadata().unwrap().uid() == 0 {
        command.arg("--user=nobody");
    }
    command.env("LD_LIBRARY_PATH", std::env::var("PGBOUNCER_LIBRARIES").unwrap());
    let _pooler = Pooler(command.args(["--quiet", "settings"]).current_dir(folder.path()).spawn().unwrap());
    wait_until("PgBouncer accepts connections", || Session::open(&pooled).is_ok());

    pooled.run_program("pgbench", &["--initialize"]);
    for mode in ["simple", "extended"] {
        pooled.run_program("pgbench", &["--no-vacuum", "--client=8", "--transactions=10", "--protocol", mode]);
    }
    let totals = "SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts) FROM pgbench_history";
    assert_eq!(pooled.rows(totals), ["160|t"]);
    assert!(
        pgsub.value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'").parse::<u32>().unwrap()
            <= 2
    );

    // The pooler follows each client's settings by what the server reports.
    let (mut tokyo, mut other) = (pooled.connect(), pooled.connect());
    tokyo.run("SET TimeZone = 'Asia/Tokyo'");
    assert_eq!([other.value("SHOW TimeZone"), tokyo.value("SHOW TimeZone")], ["UTC", "Asia/Tokyo"]);
}
