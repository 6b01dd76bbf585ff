//! A mixed load whose results can be checked after any crash. The publisher sends small, large and prepared
//! transactions, and migrations; clients read and write the replica; and a PostgreSQL subscriber follows it in turn.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use pgsub_harness::{Database, Installation, Pgsub, Postgres, Report, Session, wait_until, wait_until_same};

/// So many steps of either writer hold one of each kind.
const CYCLE: u64 = 24;
const PAUSE: Duration = Duration::from_millis(10);

const PUBLISHED: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, filler text);
    INSERT INTO accounts SELECT generate_series(0, 1999), 0;
    CREATE TABLE history (amount bigint);
    CREATE TABLE migrated (id int PRIMARY KEY, n int); INSERT INTO migrated VALUES (1, 0);
    CREATE PUBLICATION bank FOR ALL TABLES";

const LOCAL: &str = "
    CREATE TABLE ledger (step bigint); INSERT INTO ledger VALUES (0);
    CREATE TABLE tally (id int PRIMARY KEY, step bigint, filler text); CREATE INDEX ON tally (step);
    INSERT INTO tally SELECT generate_series(0, 299), 0;
    CREATE VIEW latest AS SELECT 0 AS step";

const BALANCES: &str = "SELECT count(*), sum(balance) - (SELECT coalesce(sum(amount), 0) FROM history) FROM accounts";

pub struct Load {
    pub replica: Pgsub,
    pub publisher: Postgres,
    /// A migration makes the replica copy a table again, and while it does so it commits nothing else.
    pub migrates: bool,
    published_steps: AtomicU64,
    /// The last local step that was acknowledged.
    acknowledged: AtomicU64,
    /// Where in the replica's log the first copy was over.
    copied_at: usize,
}

/// Each transaction adds to `history` what it adds to `accounts`.
fn publish(session: &mut Session, step: u64, migrates: bool) {
    let transfer = format!(
        "UPDATE accounts SET balance = balance + {step} WHERE id = {step} * 7 % 2000; INSERT INTO history VALUES ({step})"
    );
    let statements = match step % CYCLE {
        4 => vec![format!(
            "UPDATE accounts SET balance = balance + 1, filler = repeat(md5('{step}'), 60) WHERE id < 800;
            INSERT INTO history VALUES (800)"
        )],
        7 => vec![format!("BEGIN; {transfer}; PREPARE TRANSACTION 'p'"), "COMMIT PREPARED 'p'".into()],
        10 => vec![format!("BEGIN; {transfer}; PREPARE TRANSACTION 'p'"), "ROLLBACK PREPARED 'p'".into()],
        13 if migrates => vec![format!(
            "ALTER TABLE migrated ADD IF NOT EXISTS extra int; UPDATE migrated SET extra = {step}; {transfer}"
        )],
        16 if migrates => {
            vec![format!("ALTER TABLE migrated DROP IF EXISTS extra; UPDATE migrated SET n = {step}; {transfer}")]
        }
        19 if migrates => vec!["ALTER TABLE migrated ALTER n TYPE int USING n + 1".into(), transfer],
        _ => vec![transfer],
    };
    statements.iter().for_each(|sql| _ = session.run(sql));
}

/// One transaction, which leaves its step in `ledger` and `tally`, and now and then in `latest`.
fn local_step(step: u64) -> String {
    let more = match step % CYCLE {
        6 => format!("UPDATE tally SET step = {step}, filler = repeat(md5('{step}'), 150)"),
        12 => format!("DROP VIEW latest; CREATE VIEW latest AS SELECT {step} AS step"),
        _ => String::new(),
    };
    format!("INSERT INTO ledger VALUES ({step}); UPDATE tally SET step = {step} WHERE id = 0; {more}")
}

/// Gives the last local step, once it has checked that all up to it are there, whole and once.
fn check_local_steps(session: &mut Session, acknowledged: u64) -> Result<u64, Report> {
    let state = "SELECT max(step), count(*), count(DISTINCT step), (SELECT step FROM latest),
        (SELECT step FROM tally WHERE id = 0), (SELECT string_agg(DISTINCT step::text, ',') FROM tally WHERE id > 0),
        (SELECT count(*) FROM tally WHERE step >= 0) FROM ledger";
    let found = session.try_run(state)?.lines().remove(0);
    let last: u64 = found.split('|').next().unwrap().parse().unwrap();
    assert!(last >= acknowledged, "step {acknowledged} was acknowledged, but {last} are left");
    let last_of_kind = |kind| (1..=last).rev().find(|step| step % CYCLE == kind).unwrap_or(0);
    assert_eq!(found, format!("{last}|{0}|{0}|{1}|{last}|{2}|300", last + 1, last_of_kind(12), last_of_kind(6)));
    Ok(last)
}

/// Works on the replica until that is done, or the round is over. Only a lost connection is forgiven.
fn use_replica(replica: &Database, is_over: &AtomicBool, mut work: impl FnMut(&mut Session) -> Result<(), Report>) {
    while !is_over.load(SeqCst) {
        match Session::open(replica).and_then(|mut session| work(&mut session)) {
            Ok(()) => return,
            Err(error) => assert_eq!(error.code, "08006", "{error}"),
        }
        thread::sleep(PAUSE);
    }
}

impl Load {
    /// The replica has not yet been started.
    pub fn new() -> Load {
        let publisher = Installation::newest().start(&[
            "max_prepared_transactions=2",
            "logical_decoding_work_mem=64kB",
            "wal_retrieve_retry_interval=500ms",
            "max_slot_wal_keep_size=-1",
        ]);
        publisher.run("CREATE DATABASE downstream");
        publisher.run(PUBLISHED);
        let replica = Pgsub::new(&["--memory", "16MB", "--publisher", &publisher.conninfo()]);
        Load { replica, publisher, migrates: false, published_steps: 0.into(), acknowledged: 0.into(), copied_at: 0 }
    }

    pub fn subscription(&self) -> String {
        self.replica.value("SELECT subname FROM pg_subscription")
    }

    /// Lets the first copy finish, sets up the rest, and stops the replica.
    pub fn prepare(&mut self) {
        self.replica.start_again();
        self.catch_up();
        let alter = format!("ALTER SUBSCRIPTION {}", self.subscription());
        self.replica.run(&format!("{alter} DISABLE"));
        self.publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["f"]);
        wait_until("its worker has gone", || {
            self.replica.connect().try_run(&format!("{alter} SET (two_phase = true)")).is_ok()
        });
        self.replica.run(&format!("{alter} ENABLE; {LOCAL}; CREATE PUBLICATION onward FOR TABLE ledger, history"));
        self.catch_up();
        let downstream = self.publisher.named("downstream");
        downstream.run("CREATE TABLE ledger (step bigint); CREATE TABLE history (amount bigint)");
        downstream
            .run(&format!("CREATE SUBSCRIPTION onward CONNECTION '{}' PUBLICATION onward", self.replica.conninfo()));
        downstream.wait_for_rows("SELECT srsubstate FROM pg_subscription_rel", &["r", "r"]);
        self.replica.stop();
        self.copied_at = self.replica.log().len();
    }

    /// Starts the replica under load. `end` must see it dead; it can ask whether a read and a write have succeeded.
    pub fn round(&mut self, end: impl FnOnce(&mut Pgsub, &dyn Fn() -> bool)) {
        let Load { replica, publisher, migrates, published_steps, acknowledged, .. } = self;
        let (source, target): (&Database, Database) = (publisher, replica.clone());
        let [is_over, has_read, has_written] = [false; 3].map(AtomicBool::new);
        let steps = || (0..CYCLE).take_while(|_| !is_over.load(SeqCst)).inspect(|_| thread::sleep(PAUSE));
        replica.spawn();
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut session = source.connect();
                steps().for_each(|_| publish(&mut session, published_steps.fetch_add(1, SeqCst), *migrates));
            });
            let writer = scope.spawn(|| {
                use_replica(&target, &is_over, |session| {
                    let last = check_local_steps(session, acknowledged.load(SeqCst))?;
                    for step in steps().map(|count| last + 1 + count) {
                        session.try_run(&local_step(step))?;
                        acknowledged.store(step, SeqCst);
                        has_written.store(true, SeqCst);
                    }
                    session.try_run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'spare'")?;
                    session.try_run("SELECT pg_create_logical_replication_slot('spare', 'pgoutput')").map(drop)
                })
            });
            let reader = scope.spawn(|| {
                use_replica(&target, &is_over, |session| {
                    while !is_over.load(SeqCst) {
                        assert_eq!(session.try_run(BALANCES)?.lines(), ["2000|0"], "part of a transaction shows");
                        has_read.store(true, SeqCst);
                        thread::sleep(2 * PAUSE);
                    }
                    Ok(())
                })
            });
            let is_in_use = || {
                (has_read.load(SeqCst) || reader.is_finished()) && (has_written.load(SeqCst) || writer.is_finished())
            };
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| end(replica, &is_in_use)));
            is_over.store(true, SeqCst);
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }

    pub fn catch_up(&self) {
        let patience = pgsub_harness::patience().as_secs();
        self.replica.run(&format!("SELECT pgsub.wait_for(subname, timeout => '{patience} s') FROM pg_subscription"));
    }

    /// Starts the replica, and compares all three servers.
    pub fn check(&mut self) {
        self.replica.start_again();
        self.catch_up();
        check_local_steps(&mut self.replica.connect(), self.acknowledged.load(SeqCst)).unwrap();
        for table in ["accounts", "history", "migrated"] {
            wait_until_same(&self.publisher, &self.replica, &format!("SELECT * FROM {table}"));
        }
        for table in ["ledger", "history"] {
            wait_until_same(&self.replica, &self.publisher.named("downstream"), &format!("SELECT * FROM {table}"));
        }
        self.publisher.wait_for_rows("SELECT active FROM pg_replication_slots", &["t"]);
        // Had a confirmed position been lost, a new copy would have hidden that.
        let log = self.replica.log();
        assert!(log[..self.copied_at].contains("table \"history\" has finished"));
        assert!(!log[self.copied_at..].contains("table \"history\" has finished") && !log.contains("panicked"));
    }
}
