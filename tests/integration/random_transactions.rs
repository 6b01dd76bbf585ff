//! Two sessions take turns at seeded random statements over a few rows, on PostgreSQL and on pgsub.
//! `RANDOM_SEEDS=a..b` runs other seeds.
//!
//! When one has to wait, the other ends its transaction or goes back to a savepoint, so there is no deadlock and the
//! outcome hangs on no timing. A fixed snapshot inserts only new primary keys: where PostgreSQL would show it two rows
//! with one key, pgsub asks for a retry.

use pgsub_harness::{Database, Pgsub, Postgres, Session, wait_until};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCHEMA: &str = "
    DROP TABLE IF EXISTS note, item, account;
    CREATE TABLE account (id int PRIMARY KEY, tag int UNIQUE, balance int);
    CREATE TABLE item (id int PRIMARY KEY, tag int REFERENCES account (tag) ON DELETE CASCADE, amount int);
    CREATE OR REPLACE FUNCTION any_id(used int, unused int) RETURNS int
        RETURN CASE current_setting('transaction_isolation') WHEN 'read committed' THEN used ELSE unused END;
    CREATE TABLE note (account int REFERENCES account ON UPDATE CASCADE, mark int);
    CREATE INDEX ON account (balance);
    CREATE UNIQUE INDEX ON account (id) WHERE balance < 3;
    INSERT INTO account SELECT n, n, n FROM generate_series(1, 4) n;
    INSERT INTO item SELECT n, n / 2 + 1, n FROM generate_series(1, 4) n;
    INSERT INTO note VALUES (3, 3), (4, 4)";

/// `@` stands for a small number, and `#` for one that has not been used.
const STATEMENTS: &[&str] = &[
    "COMMIT; BEGIN",
    "COMMIT; BEGIN",
    "ROLLBACK; BEGIN",
    "COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ",
    "SAVEPOINT s",
    "ROLLBACK TO s",
    "SELECT * FROM account LEFT JOIN item USING (tag)",
    "SELECT * FROM account WHERE balance <= @ FOR UPDATE",
    "SELECT * FROM account WHERE tag = @ FOR KEY SHARE",
    "SELECT * FROM account ORDER BY tag LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED",
    "SELECT * FROM account JOIN item USING (tag) WHERE item.id = @ FOR SHARE",
    "UPDATE account SET balance = balance % 5 + 1 WHERE tag = @ RETURNING *",
    "UPDATE account SET balance = @ WHERE balance = @ RETURNING old.balance, *",
    "UPDATE account SET id = # WHERE tag = @ RETURNING *",
    "UPDATE account SET balance = amount FROM item WHERE item.id = @ AND item.tag = account.tag RETURNING *",
    "UPDATE item SET tag = @ WHERE id = @ RETURNING *",
    "UPDATE item SET amount = (SELECT balance FROM account WHERE tag = item.tag) WHERE amount >= @ RETURNING *",
    "INSERT INTO item VALUES (#, @, @)",
    "INSERT INTO account VALUES (#, @, @)",
    "INSERT INTO account VALUES (#, @, @) ON CONFLICT DO NOTHING",
    "INSERT INTO account VALUES (#, @, @) ON CONFLICT (tag) DO UPDATE SET balance = account.balance + 1 RETURNING *",
    "INSERT INTO account VALUES (any_id(@, #), #, @)",
    "INSERT INTO account VALUES (any_id(@, #), #, @) ON CONFLICT (id) DO NOTHING",
    "INSERT INTO account VALUES (any_id(@, #), #, 1) ON CONFLICT (id) DO UPDATE SET balance = 1 WHERE account.balance > @",
    "WITH gone AS (DELETE FROM item WHERE id = @ RETURNING *) INSERT INTO item SELECT * FROM gone",
    "DELETE FROM account WHERE tag = @ AND balance > @ RETURNING *",
    "INSERT INTO note VALUES (@, @)",
    "DELETE FROM note WHERE mark >= @",
    "DELETE FROM item WHERE amount = @ RETURNING *",
    "MERGE INTO account USING (SELECT @ AS wanted) s ON tag = wanted WHEN MATCHED AND balance > 3 THEN DELETE \
     WHEN MATCHED THEN UPDATE SET balance = balance + 1 WHEN NOT MATCHED THEN INSERT VALUES (#, wanted, 1) RETURNING *",
];

fn outcome(session: &mut Session) -> String {
    session.receive().map_or_else(
        |error| error.code,
        |mut answer| {
            answer.rows.sort();
            format!("{} {:?}", answer.tag, answer.lines())
        },
    )
}

/// Whether the statement with this mark has come to wait, once it has done that or ended.
fn waits(watcher: &mut Session, mark: &str) -> bool {
    let question = format!(
        "SELECT state = 'active' FROM pg_stat_activity
         WHERE starts_with(query, '{mark}') AND (state <> 'active' OR cardinality(pg_blocking_pids(pid)) > 0)"
    );
    let mut answer = Vec::new();
    wait_until("the statement ends or waits", || {
        answer = watcher.rows(&question);
        !answer.is_empty()
    });
    answer == ["t"]
}

/// Each statement with what came of it.
fn history(database: &Database, seed: u64) -> Vec<String> {
    let (mut random, mut watcher) = (StdRng::seed_from_u64(seed), database.connect());
    watcher.run(SCHEMA);
    let mut sessions = [database.connect(), database.connect()];
    sessions.iter_mut().for_each(|session| drop(session.run("BEGIN")));
    let step = |step: usize| {
        let (turn, mark) = (random.random_range(0..2), format!("/* {seed} {step} */"));
        let pieces = STATEMENTS.choose(&mut random).unwrap().split('@').map(str::to_owned);
        let sql = pieces.reduce(|text, rest| format!("{text}{}{rest}", random.random_range(1..5))).unwrap();
        let mut line = format!("{mark} {}", sql.replace('#', &(step + 10).to_string()));
        sessions[turn].send(&line).unwrap();
        let mut endings = ["ROLLBACK TO s", "ROLLBACK; BEGIN", "COMMIT; BEGIN", "COMMIT; BEGIN"].as_slice();
        while waits(&mut watcher, &mark) {
            let ending = endings.choose(&mut random).unwrap();
            line +=
                &format!(" waits for {ending} {:?}", sessions[1 - turn].try_run(ending).map_err(|it| it.code).err());
            endings = &endings[1..];
        }
        let outcome = outcome(&mut sessions[turn]);
        if outcome == "25P02" {
            sessions[turn].run("ROLLBACK; BEGIN");
        }
        format!("{turn}: {line} => {outcome}")
    };
    (0..40).map(step).collect()
}

#[test]
fn sessions_meet_as_they_do_in_postgres() {
    let Some(postgres) = Postgres::start_version(18) else { return };
    let pgsub = Pgsub::start();
    let (mut waits, mut differences) = (0, 0);
    for seed in crate::seeds(0..10) {
        let [expected, found] = [&*postgres, &*pgsub].map(|database| history(database, seed));
        waits += expected.iter().filter(|line| line.contains("waits for")).count();
        if let Some(step) = expected.iter().zip(&found).position(|(expected, found)| expected != found) {
            println!("seed {seed}:\n{}\nbut pgsub has\n{}\n", expected[..=step].join("\n"), found[step]);
            differences += 1;
        }
    }
    assert_eq!(differences, 0);
    assert!(waits > 0);
}
