//! Sessions move money between accounts while apply changes another column of the same rows.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use pgsub_harness::{Database, Pgsub, Postgres, wait_until_same};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const ACCOUNTS: usize = 8;
const TRANSFERS_PER_SESSION: usize = 150;

/// Returns what each account gained by the transfers that committed.
fn transfer(replica: &Database, isolation: &str, seed: u64) -> [i64; ACCOUNTS] {
    let (mut session, mut random) = (replica.connect(), StdRng::seed_from_u64(seed));
    let (mut gains, mut committed) = ([0; ACCOUNTS], 0);
    while committed < TRANSFERS_PER_SESSION {
        let (from, to, amount) =
            (random.random_range(0..ACCOUNTS), random.random_range(0..ACCOUNTS), random.random_range(1..100));
        let statements = [
            format!("BEGIN ISOLATION LEVEL {isolation}"),
            format!("UPDATE accounts SET balance = balance - {amount} WHERE id = {from}"),
            format!("UPDATE accounts SET balance = balance + {amount} WHERE id = {to}"),
            "COMMIT".to_owned(),
        ];
        match statements.iter().try_for_each(|sql| session.try_run(sql).map(drop)) {
            Ok(()) => {
                gains[from] -= amount;
                gains[to] += amount;
                committed += 1;
            }
            Err(error) => {
                assert!(["40001", "40P01"].contains(&error.code.as_str()), "{error}");
                session.run("ROLLBACK");
            }
        }
        assert_eq!(session.value("SELECT sum(balance), sum(visits) FROM accounts"), "0|0");
    }
    gains
}

#[test]
fn concurrent_transfers_beside_apply_lose_no_update() {
    let publisher = Postgres::start();
    publisher.run(&format!(
        "CREATE TABLE accounts (id int PRIMARY KEY, visits int NOT NULL); CREATE PUBLICATION p FOR TABLE accounts;
         INSERT INTO accounts SELECT n, 0 FROM generate_series(0, {ACCOUNTS} - 1) n"
    ));
    let replica = Pgsub::start();
    replica.run("CREATE TABLE accounts (id int PRIMARY KEY, visits int NOT NULL, balance int NOT NULL DEFAULT 0)");
    replica.run(&format!("CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p", publisher.conninfo()));
    replica.wait_for_rows("SELECT count(*) FROM accounts", &[&ACCOUNTS.to_string()]);

    let is_over = AtomicBool::new(false);
    let (source, target): (&Database, &Database) = (&publisher, &replica);
    let gains = thread::scope(|scope| {
        scope.spawn(|| {
            let (mut session, mut random) = (source.connect(), StdRng::seed_from_u64(0));
            while !is_over.load(Ordering::Relaxed) {
                let (from, to) = (random.random_range(0..ACCOUNTS), random.random_range(0..ACCOUNTS));
                session.run(&format!(
                    "UPDATE accounts SET visits = visits - 1 WHERE id = {from};
                     UPDATE accounts SET visits = visits + 1 WHERE id = {to}; SELECT pg_sleep(0.005)"
                ));
            }
        });
        let levels = (1..).zip(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]);
        let sessions: Vec<_> = levels.map(|(seed, level)| scope.spawn(move || transfer(target, level, seed))).collect();
        let gains: Vec<_> = sessions.into_iter().map(|session| session.join()).collect();
        is_over.store(true, Ordering::Relaxed);
        gains.into_iter().map(Result::unwrap).collect::<Vec<_>>()
    });

    wait_until_same(&publisher, &replica, "SELECT id, visits FROM accounts");
    let balances: Vec<_> =
        (0..ACCOUNTS).map(|id| gains.iter().map(|gains| gains[id]).sum::<i64>().to_string()).collect();
    assert_eq!(replica.rows("SELECT balance FROM accounts ORDER BY id"), balances);
}
