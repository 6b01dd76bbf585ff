//! Cascades and pairs, written to while each node is killed, must end equal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pgsub_harness::{Database, Pgsub, Postgres, Session, wait_until, wait_until_same};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::subscribe;

const SCHEMA: &str = "
    CREATE TYPE tier AS ENUM ('free', 'paid');
    CREATE TABLE accounts (id int PRIMARY KEY, balance numeric NOT NULL, tier tier DEFAULT 'free');
    CREATE TABLE moves (account int, amount int);
    ALTER TABLE moves REPLICA IDENTITY FULL;
    CREATE PUBLICATION everything FOR ALL TABLES;";
const ACCOUNTS: &str = "INSERT INTO accounts SELECT n, 0 FROM generate_series(1, 1000) n";
const TABLES: [&str; 2] = ["SELECT * FROM accounts", "SELECT * FROM moves"];
const IS_COPIED: &str = "SELECT count(*) > 0 AND bool_and(srsubstate = 'r') FROM pg_subscription_rel";

/// A client that goes on writing, through any restart of its server, until it is dropped.
struct Load {
    is_over: Arc<AtomicBool>,
    commits: Arc<AtomicU32>,
    thread: Option<JoinHandle<()>>,
}

impl Load {
    fn start(server: &Database, seed: u64, statement: impl Fn(&mut StdRng) -> String + Send + 'static) -> Load {
        let (is_over, commits) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicU32::new(0)));
        let thread = thread::spawn({
            let (server, is_over, commits) = (server.clone(), is_over.clone(), commits.clone());
            move || {
                let (mut random, mut session) = (StdRng::seed_from_u64(seed), None);
                while !is_over.load(Relaxed) {
                    session = session.or_else(|| Session::open(&server).ok());
                    match session.as_mut().map(|session| session.try_run(&statement(&mut random))) {
                        Some(Ok(_)) => _ = commits.fetch_add(1, Relaxed),
                        _ => session = None,
                    }
                    thread::sleep(Duration::from_millis(15));
                }
            }
        });
        Load { is_over, commits, thread: Some(thread) }
    }

    /// Moves money between the accounts from `first` to `last`, so that their sum stays 0.
    fn transfers(server: &Database, first: i32, last: i32) -> Load {
        Load::start(server, 1, move |random| {
            let (from, to, amount) =
                (random.random_range(first..=last), random.random_range(first..=last), random.random_range(1..4));
            format!(
                "UPDATE accounts SET balance = balance - {amount}, tier = 'paid' WHERE id = {from};
                UPDATE accounts SET balance = balance + {amount} WHERE id = {to};
                INSERT INTO moves VALUES ({from}, {amount}), ({from}, {amount});
                DELETE FROM moves WHERE account = {to} AND amount = {amount}"
            )
        })
    }

    fn wait_for_more(&self) {
        let before = self.commits.load(Relaxed);
        wait_until("more is written", || self.commits.load(Relaxed) >= before + 20);
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        self.thread.take().unwrap().join().unwrap();
    }
}

fn restart_pgsub(server: &mut Pgsub, load: &Load) {
    load.wait_for_more();
    server.kill();
    server.start_again();
}

fn restart_postgres(server: &mut Postgres, load: &Load) {
    load.wait_for_more();
    server.crash();
    server.start_again();
}

fn retry_quickly(server: &Database) {
    server.run("ALTER SYSTEM SET wal_retrieve_retry_interval = '200ms'");
    server.run("SELECT pg_reload_conf()");
}

/// A source, and a pgsub that mirrors and publishes it.
fn source_and_relay() -> (Postgres, Pgsub, Load) {
    let source = Postgres::start();
    source.run(&format!("{SCHEMA}; {ACCOUNTS}"));
    let load = Load::transfers(&source, 1, 1000);
    let relay = Pgsub::mirror(&source, "everything");
    retry_quickly(&relay);
    relay.wait_for_rows(IS_COPIED, &["t"]);
    relay.run("CREATE PUBLICATION everything FOR ALL TABLES");
    (source, relay, load)
}

fn wait_until_confirmed(publisher: &Database) {
    publisher.wait_for_rows(
        "SELECT bool_and(confirmed_flush_lsn >= pg_current_wal_flush_lsn()) FROM pg_replication_slots",
        &["t"],
    );
}

#[test]
fn postgres_14_and_18_subscribe_through_pgsub() {
    let (Some(old), Some(new)) = (Postgres::start_version(14), Postgres::start_version(18)) else { return };
    let (mut source, mut relay, load) = source_and_relay();
    let mut ends = [old, new];
    for (end, (name, options)) in ends.iter().zip([("old", ""), ("new", "binary = true")]) {
        end.run(SCHEMA);
        retry_quickly(end);
        subscribe(end, name, &relay, options);
    }
    // PostgreSQL cannot recover from a crash just as it drops the slot of a table's copy.
    for end in &ends {
        end.wait_for_rows(IS_COPIED, &["t"]);
        end.run("CHECKPOINT");
    }
    restart_pgsub(&mut relay, &load);
    restart_postgres(&mut source, &load);
    for end in &mut ends {
        restart_postgres(end, &load);
        restart_pgsub(&mut relay, &load);
        assert_eq!(end.value("SELECT sum(balance) FROM accounts"), "0", "a transaction arrived in part");
    }
    drop(load);
    source.run("TRUNCATE moves; INSERT INTO moves VALUES (0, 0)");
    for end in &ends {
        TABLES.iter().for_each(|table| wait_until_same(&source, end, table));
    }
    let lags = "SELECT application_name, state, pg_wal_lsn_diff(pg_current_wal_lsn(), replay_lsn) FROM pg_stat_replication ORDER BY 1";
    relay.wait_for_rows(lags, &["new|streaming|0", "old|streaming|0"]);
    ends[0].run("DROP SUBSCRIPTION old");
    ends[1].run("DROP SUBSCRIPTION new");
    assert_eq!(relay.value("SELECT count(*) FROM pg_replication_slots"), "0");
}

#[test]
fn a_migration_reaches_the_end_of_a_cascade() {
    let (mut source, mut relay, load) = source_and_relay();
    let mut end = Pgsub::mirror(&relay, "everything");
    retry_quickly(&end);
    restart_pgsub(&mut end, &load);
    source.run("ALTER TABLE accounts ADD note text DEFAULT 'none'; CREATE TABLE later AS SELECT 1 AS id; ALTER TABLE later ADD PRIMARY KEY (id)");
    restart_pgsub(&mut relay, &load);
    source.run("ALTER TYPE tier ADD VALUE 'gold'");
    source.run("ALTER TABLE accounts ADD luck float8 DEFAULT random(); UPDATE accounts SET tier = 'gold' WHERE id = 1");
    restart_postgres(&mut source, &load);
    source.run("ALTER TABLE accounts RENAME note TO remark; CREATE INDEX by_amount ON moves (amount); INSERT INTO later VALUES (2)");
    restart_pgsub(&mut end, &load);
    drop(load);
    let outline = [
        "SELECT * FROM later",
        "SELECT remark FROM accounts",
        "SELECT indexname FROM pg_indexes WHERE schemaname = 'public'",
    ];
    TABLES.iter().chain(&outline).for_each(|query| wait_until_same(&source, &end, query));
}

#[test]
fn postgres_and_pgsub_feed_each_other_and_nothing_echoes() {
    let Some(mut postgres) = Postgres::start_version(18) else { return };
    postgres.run(&format!("{SCHEMA}; {ACCOUNTS}; INSERT INTO moves VALUES (0, 0)"));
    let mut pgsub = Pgsub::start();
    // Its slot is there before the first copy, which must not come back either.
    pgsub.run(SCHEMA);
    subscribe(&postgres, "home", &pgsub, "origin = none, copy_data = false");
    subscribe(&pgsub, "away", &postgres, "origin = none");
    pgsub.wait_for_rows(IS_COPIED, &["t"]);
    [&*postgres, &*pgsub].into_iter().for_each(retry_quickly);
    let loads = [Load::transfers(&postgres, 1, 20), Load::transfers(&pgsub, 21, 40)];
    restart_pgsub(&mut pgsub, &loads[1]);
    restart_postgres(&mut postgres, &loads[0]);
    restart_pgsub(&mut pgsub, &loads[1]);
    loads.iter().for_each(Load::wait_for_more);
    drop(loads);
    pgsub.run("SELECT pgsub.wait_for('away', timeout => '100s')");
    wait_until_confirmed(&pgsub);
    TABLES.iter().for_each(|table| wait_until_same(&postgres, &pgsub, table));
    assert_eq!(pgsub.value("SELECT sum(balance), count(*) FROM accounts"), "0|1000");
    assert_eq!(postgres.value("SELECT count(*) FROM moves WHERE account = 0"), "1");
    assert_eq!(pgsub.value("SELECT count(*) FROM pgsub.conflicts WHERE kind NOT LIKE '%origin_differs'"), "0");
}

#[test]
fn copying_again_takes_back_the_rows_that_went_home() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    postgres.run(&format!("{SCHEMA}; {ACCOUNTS}; INSERT INTO moves VALUES (0, 0)"));
    let pgsub = Pgsub::start();
    subscribe(&pgsub, "away", &postgres, "origin = none");
    pgsub.run("SELECT pgsub.wait_for('away', timeout => '100s'); CREATE PUBLICATION everything FOR ALL TABLES");
    subscribe(&postgres, "home", &pgsub, "origin = none, copy_data = false");
    let load = Load::start(&pgsub, 1, |random| {
        let id = random.random_range(1001..i32::MAX);
        format!(
            "INSERT INTO accounts VALUES ({id}, 1); INSERT INTO moves VALUES ({id}, 1); UPDATE accounts SET balance = {id} WHERE id = 1"
        )
    });
    load.wait_for_more();
    pgsub.run("ALTER SUBSCRIPTION away RESYNC");
    pgsub.run("SELECT pgsub.wait_for('away', timeout => '100s')");
    load.wait_for_more();
    postgres.run("ALTER TABLE accounts ALTER balance TYPE numeric(20) USING balance + 0; ALTER TABLE moves ALTER amount TYPE bigint");
    pgsub.run("SELECT pgsub.wait_for('away', timeout => '100s')");
    drop(load);
    postgres.run("ALTER SUBSCRIPTION home DISABLE");
    pgsub.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
    pgsub.run("UPDATE accounts SET balance = -1 WHERE id = 2");
    pgsub.run("ALTER SUBSCRIPTION away RESYNC");
    pgsub.wait_for_rows("SELECT last_error ~ 'until the publisher has applied' FROM pgsub.subscriptions", &["t"]);
    postgres.run("ALTER SUBSCRIPTION home ENABLE");
    pgsub.run("SELECT pgsub.wait_for('away', timeout => '100s')");
    wait_until_confirmed(&pgsub);
    TABLES.iter().for_each(|table| wait_until_same(&postgres, &pgsub, table));
    assert_eq!(pgsub.value("SELECT count(*) - count(DISTINCT account) FROM moves"), "0");
}

#[test]
fn copying_again_doubles_no_row_without_a_key_that_went_home_through_a_filter() {
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    postgres.run(&format!("{SCHEMA}; INSERT INTO moves VALUES (1, 1)"));
    subscribe(&pgsub, "away", &postgres, "origin = none");
    let catch_up = "SELECT pgsub.wait_for('away', timeout => '100s')";
    pgsub.run(&format!("{catch_up}; CREATE PUBLICATION everything FOR TABLE moves WHERE (amount > 0)"));
    subscribe(&postgres, "home", &pgsub, "origin = none, copy_data = false");
    pgsub.run("INSERT INTO moves VALUES (1, 1), (2, 2), (2, 2), (3, -3)");
    postgres.wait_for_rows("SELECT count(*) FROM moves", &["4"]);
    pgsub.run("ALTER SUBSCRIPTION away RESYNC");
    pgsub.run(catch_up);
    assert_eq!(pgsub.rows("SELECT * FROM moves ORDER BY 1"), ["1|1", "1|1", "2|2", "2|2", "3|-3"]);
    wait_until_confirmed(&pgsub);
    assert_eq!(postgres.value("SELECT count(*) FROM moves"), "4");
}

#[test]
fn one_table_gathers_shards_that_are_truncated_and_copied_apart() {
    let (postgres, pgsub) = (Postgres::start(), Pgsub::start());
    let table = "CREATE TABLE orders (region text, id bigint, total numeric, PRIMARY KEY (region, id))";
    pgsub.run(table);
    let [east, west] = ["east", "west"].map(|region| {
        postgres.run(&format!("CREATE DATABASE {region}"));
        let shard = postgres.named(region);
        shard.run(&format!(
            "{table}; INSERT INTO orders VALUES ('{region}', 1, 1); CREATE PUBLICATION everything FOR TABLE orders"
        ));
        subscribe(&pgsub, region, &shard, "");
        shard
    });
    pgsub.wait_for_rows(IS_COPIED, &["t"]);
    east.run("TRUNCATE orders; INSERT INTO orders VALUES ('east', 2, 2)");
    west.run("INSERT INTO orders VALUES ('west', 2, 2)");
    pgsub.run("ALTER SUBSCRIPTION west RESYNC");
    pgsub.run("SELECT pgsub.wait_for(name, timeout => '100s') FROM pgsub.subscriptions");
    assert_eq!(pgsub.rows("TABLE orders ORDER BY 1, 2"), ["east|2|2", "west|1|1", "west|2|2"]);
}

/// `PAIR_SEED` makes other runs.
#[test]
fn two_pgsubs_converge_after_conflicting_writes_and_deletes() {
    let seed = std::env::var("PAIR_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut pair = [Pgsub::start(), Pgsub::start()];
    pair.iter().for_each(|node| node.run(SCHEMA));
    for (node, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
        retry_quickly(node);
        subscribe(node, "peer", other, "origin = none, copy_data = false, on_conflict = latest_wins");
    }
    let write = |random: &mut StdRng| {
        let mut one = || {
            let (id, other, value) = (random.random_range(0..40), random.random_range(0..40), random.random::<u32>());
            match random.random_range(0..6) {
                0 | 1 => format!("DELETE FROM accounts WHERE id = {id}"),
                2 => format!("UPDATE accounts SET balance = {value} WHERE id = {id}"),
                3 => format!(
                    "UPDATE accounts SET id = {other} WHERE id = {id} AND NOT EXISTS (SELECT FROM accounts WHERE id = {other})"
                ),
                _ => format!(
                    "INSERT INTO accounts VALUES ({id}, {value}) ON CONFLICT (id) DO UPDATE SET balance = {value}"
                ),
            }
        };
        [one(), one(), one()].join("; ")
    };
    // Later writes would mend a disagreement, so the two are compared after each round.
    for round in 0..4 {
        let is_apart = round % 2 == 0;
        if is_apart {
            pair.iter().for_each(|node| node.run("ALTER SUBSCRIPTION peer DISABLE"));
        }
        let loads = [0, 1].map(|node| Load::start(&pair[node], seed * 100 + round * 2 + node as u64, write));
        let victim = round as usize / 2;
        restart_pgsub(&mut pair[victim], &loads[victim]);
        loads.iter().for_each(Load::wait_for_more);
        drop(loads);
        pair.iter().for_each(|node| node.run("ALTER SUBSCRIPTION peer ENABLE"));
        pair.iter().for_each(|node| node.run("SELECT pgsub.wait_for('peer', timeout => '100s')"));
        let [first, second] = pair.each_ref().map(|node| node.rows("SELECT * FROM accounts ORDER BY id"));
        assert_eq!(first, second, "after round {round}");
    }
    assert_ne!(pair[0].value("SELECT count(*) FROM pgsub.conflicts WHERE resolution = 'skipped'"), "0");
}
