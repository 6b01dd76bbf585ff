//! pgbench writes to the publisher during the copy and after it, while pgsub is killed at random moments.

use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use pgsub_harness::{Database, Pgsub, Postgres, Session, setting, wait_until, wait_until_same};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const TABLES: [&str; 4] = ["pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"];

/// Each of pgbench's transactions adds the same amount to all four sums.
const SUMS: &str = "SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(bbalance) FROM pgbench_branches),
    (SELECT sum(tbalance) FROM pgbench_tellers), (SELECT coalesce(sum(delta), 0) FROM pgbench_history),
    (SELECT count(*) FROM pgbench_accounts)";

struct Load(Child);

impl Drop for Load {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Reads until told to stop. A read may fail because the server is down or still copying, and for no other reason.
fn read_sums(replica: &Database, is_over: &AtomicBool, whole_reads: &AtomicUsize) {
    while !is_over.load(Ordering::Relaxed) {
        match Session::open(replica).and_then(|mut session| session.try_run(SUMS)) {
            Ok(answer) => {
                let row = &answer.rows[0];
                assert!(row[..4].iter().all(|sum| *sum == row[0]), "a reader saw part of a transaction: {row:?}");
                assert_eq!(row[4].as_deref(), Some("100000"), "a reader saw part of the copy");
                whole_reads.fetch_add(1, Ordering::Relaxed);
            }
            Err(error) => assert!(["08006", "55000", "42P01"].contains(&error.code.as_str()), "{error}"),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn readers_see_whole_transactions_and_the_tables_end_equal() {
    let mut random = StdRng::seed_from_u64(setting("TEST_SEED", 1));
    let publisher = Postgres::start();
    publisher.run_program("pgbench", &["--initialize", "--quiet"]);
    publisher.run("CREATE PUBLICATION bank FOR ALL TABLES");
    let mut pgbench = publisher.program("pgbench");
    pgbench.args(["--no-vacuum", "--client=2", "--rate=300", "--time=3600"]).stdout(Stdio::null());
    let load = Load(pgbench.spawn().unwrap());

    let mut replica = Pgsub::new(&["--publisher", &publisher.conninfo(), "--publication", "bank"]);
    let (is_over, whole_reads) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let reader = thread::spawn({
        let (replica, is_over, whole_reads) = (replica.clone(), is_over.clone(), whole_reads.clone());
        move || read_sums(&replica, &is_over, &whole_reads)
    });

    let rounds = 16;
    for round in 0..rounds {
        replica.spawn();
        // The first half of the kills fall ever later in start-up and the copy; the rest, while streaming.
        if round >= rounds / 2 {
            let before = whole_reads.load(Ordering::Relaxed);
            wait_until("a read succeeds", || whole_reads.load(Ordering::Relaxed) > before || reader.is_finished());
        }
        thread::sleep(Duration::from_millis(random.random_range(0..20u64 << round.min(5))));
        replica.kill();
    }
    replica.start_again();
    drop(load);

    let writers = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'";
    publisher.wait_for_rows(writers, &["0"]);
    assert_ne!(publisher.value("SELECT count(*) FROM pgbench_history"), "0");
    for table in TABLES {
        wait_until_same(&publisher, &replica, &format!("SELECT * FROM {table}"));
    }
    is_over.store(true, Ordering::Relaxed);
    reader.join().unwrap();
    publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["t"]);
}
