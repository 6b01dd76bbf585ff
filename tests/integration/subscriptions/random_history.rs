//! Seeded histories of DDL, changes, local writes, lost links and kills.
//!
//! `HISTORY_SEEDS=100..200` makes other and longer runs.

use std::collections::BTreeSet;

use pgsub_harness::{Session, wait_until};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::pair::{Pair, on_versions};

const STEPS: usize = 70;
const TABLES: [&str; 4] = ["a", "b", "c", "d"];
const COLUMNS: [&str; 3] = ["x", "y", "z"];

/// `$t` and `$u` are tables, `$c` and `$d` columns, `$y` a type, `$n` and `$m` small numbers and `$k` a key that is
/// new. Many of them fail, for want of the table or column, and that is as good a step as any.
const CHANGES: &[&str] = &[
    "INSERT INTO $t (id, note) SELECT $k + n, 'theirs' FROM generate_series(0, $n) n",
    "INSERT INTO $t (id, $c) VALUES ($k, '$n')",
    "INSERT INTO $t (id, note) SELECT $k + n, repeat('wide', 100) FROM generate_series(0, 199) n",
    "UPDATE $t SET $c = '$m' WHERE id % 3 = $n % 3",
    "UPDATE $t SET $c = '$n', $d = '$m'",
    "UPDATE $t SET note = (SELECT string_agg(md5(n::text), '') FROM generate_series($n, 150) n) WHERE id % 50 = $m",
    "UPDATE $t SET id = $k WHERE id = (SELECT min(id) FROM $t)",
    "DELETE FROM $t WHERE id % 4 = $n % 4",
];

const DDL: &[&str] = &[
    "CREATE TABLE $t (id int PRIMARY KEY, note text, $c $y)",
    "CREATE TABLE $t (id int, note text); ALTER TABLE $t REPLICA IDENTITY FULL",
    "CREATE TABLE $t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
     CREATE TABLE part_$k PARTITION OF $t FOR VALUES FROM (MINVALUE) TO ($k + 5000)",
    "DO $$ BEGIN EXECUTE format('CREATE TABLE part_$k PARTITION OF $t FOR VALUES FROM (%s) TO ($k + 9000)', (SELECT max(
        substring(pg_get_expr(relpartbound, oid) FROM 'TO \\((\\d+)')::int) FROM pg_class JOIN pg_inherits ON inhrelid = oid
        WHERE inhparent = '$t'::regclass)); END $$",
    "DROP TABLE $t",
    "TRUNCATE $t",
    "VACUUM FULL $t",
    "ALTER TABLE $t RENAME TO $u",
    "ALTER TABLE $t RENAME TO swapped; ALTER TABLE $u RENAME TO $t; ALTER TABLE swapped RENAME TO $u",
    "ALTER TABLE $t ADD $c $y",
    "ALTER TABLE $t ADD $c $y DEFAULT '$n'",
    "ALTER TABLE $t ADD $c $y NOT NULL DEFAULT '$n'",
    "ALTER TABLE $t ADD $c int DEFAULT random() * 9",
    "ALTER TABLE $t DROP $c",
    "ALTER TABLE $t DROP $c, ADD $c $y",
    "ALTER TABLE $t RENAME $c TO $d",
    "ALTER TABLE $t RENAME $c TO swapped; ALTER TABLE $t RENAME $d TO $c; ALTER TABLE $t RENAME swapped TO $d",
    "ALTER TABLE $t ALTER $c DROP DEFAULT, ALTER $c TYPE $y USING length($c::text) + $n",
    "ALTER TABLE $t ALTER $c SET DEFAULT '$m'",
    "ALTER TABLE $t REPLICA IDENTITY FULL",
    "CREATE INDEX ON $t ($c)",
    "CREATE UNIQUE INDEX ON $t (id, $c)",
    "ALTER PUBLICATION p DROP TABLE $t",
];

struct History<'a> {
    pair: &'a mut Pair,
    random: StdRng,
    publisher: Session,
    last_key: u32,
    acknowledged: BTreeSet<String>,
}

impl History<'_> {
    fn fill_in(&mut self, templates: &[&str]) -> String {
        let mut sql = templates.choose(&mut self.random).unwrap().to_string();
        self.last_key += 200;
        let numbers = ["1", "2", "3", "5", "8"];
        let choices: [(&str, &[&str]); 7] = [
            ("$t", &TABLES),
            ("$u", &TABLES),
            ("$c", &COLUMNS),
            ("$d", &COLUMNS),
            ("$y", &["int", "bigint", "text", "varchar(9)", "numeric"]),
            ("$n", &numbers),
            ("$m", &numbers),
        ];
        for (blank, choices) in choices {
            sql = sql.replace(blank, choices.choose(&mut self.random).unwrap());
        }
        sql.replace("$k", &self.last_key.to_string())
    }

    fn publish(&mut self, sql: &str) {
        if self.publisher.try_run(sql).is_ok() {
            println!("P: {sql};");
        }
    }

    fn write_locally(&mut self) {
        let sql = self.fill_in(&[
            "INSERT INTO $t (id, note) VALUES (-$k, 'local $k') RETURNING note",
            "UPDATE $t SET note = 'local $k' WHERE id = (SELECT max(id) FROM $t WHERE note NOT LIKE 'local%') RETURNING note",
        ]);
        match self.pair.replica.connect().try_run(&sql) {
            Ok(answer) => {
                println!("S: {sql};");
                self.acknowledged.extend(answer.lines());
            }
            Err(error) => {
                assert!(["23", "40", "55"].contains(&&error.code[..2]) || error.code == "42P01", "{sql}: {error}")
            }
        }
    }

    fn step(&mut self) {
        let kind = self.random.random_range(0..100);
        match kind {
            0..70 => {
                let mut statements = Vec::new();
                while statements.is_empty() || self.random.random_ratio(1, 4) {
                    let templates = if self.random.random_ratio(1, 2) { DDL } else { CHANGES };
                    statements.push(self.fill_in(templates));
                }
                self.publish(&statements.join("; "));
            }
            70..74 => self.publish_every_table(),
            74..86 => self.write_locally(),
            86..89 => self.publish(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reader' AND datname = current_database()",
            ),
            89..92 => {
                println!("S: kill -9");
                self.pair.restart_after_kill();
            }
            _ => {
                let action = if kind < 94 { "DISABLE" } else { "ENABLE" };
                println!("S: {action}");
                self.pair.alter(action);
                if kind >= 96 {
                    self.catch_up();
                }
            }
        }
    }

    /// Gives up the last changes of a table that has left while it needed a new copy. It is copied when it returns.
    fn catch_up(&self) {
        let mut replica = self.pair.replica.connect();
        wait_until("the replica has caught up", || {
            let Err(error) = replica.try_run("SELECT pgsub.wait_for('s', timeout => '1 s')") else { return true };
            assert_eq!(error.code, "57014", "{error}");
            println!("S: {}", error.detail);
            if error.detail.contains("has left the publication") {
                replica.run("ALTER SUBSCRIPTION s REFRESH PUBLICATION");
            }
            false
        });
    }

    /// These fail if the publication has all tables.
    fn publish_every_table(&mut self) {
        TABLES.iter().for_each(|table| self.publish(&format!("ALTER PUBLICATION p ADD TABLE {table}")));
    }

    fn check(mut self) {
        self.publish_every_table();
        self.pair.alter("ENABLE");
        self.pair.catch_up();
        let mut replica = self.pair.replica.connect();
        let tables =
            "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')";
        for table in self.publisher.rows(tables) {
            let edited =
                replica.value(&format!("SELECT coalesce(array_agg(id), '{{}}') FROM {table} WHERE note LIKE 'local%'"));
            // Columns are matched by name: one that is published again comes last here.
            let rows = format!("SELECT to_jsonb(t) FROM {table} t WHERE id <> ALL ('{edited}')");
            self.pair.assert_same(&[&rows, &format!("SELECT id FROM {table} WHERE id > 0")]);
        }
        let mut kept = BTreeSet::from_iter(replica.rows("SELECT local_row->>'note' FROM pgsub.conflicts"));
        for table in replica.rows(tables) {
            kept.extend(replica.rows(&format!("SELECT note FROM \"{table}\" WHERE note LIKE 'local%'")));
        }
        assert_eq!(Vec::from_iter(self.acknowledged.difference(&kept)), [""; 0], "local writes have vanished");
        let slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()";
        self.pair.publisher.wait_for_rows(slots, &["1"]);
    }
}

#[test]
fn tables_end_equal_and_no_local_write_vanishes() {
    let seeds = std::env::var("HISTORY_SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").expect("HISTORY_SEEDS is a range");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let scope = if seed / 2 % 2 == 0 { "ALL TABLES" } else { "TABLE a, b" };
        let setup = format!(
            "CREATE TABLE a (id int PRIMARY KEY, note text, x int); INSERT INTO a SELECT n, 'theirs', n FROM generate_series(1, 20) n;
             CREATE TABLE b AS TABLE a; ALTER TABLE b REPLICA IDENTITY FULL;
             CREATE PUBLICATION p FOR {scope} WITH (publish_via_partition_root = {})",
            seed / 4 % 2 == 1
        );
        on_versions(&[if seed % 2 == 0 { 18 } else { 14 }], &setup, |pair| {
            println!("seed {seed}: {setup}");
            pair.replica.run(&pair.create_subscription("p", &["on_conflict = publisher_wins"]));
            let (random, publisher) = (StdRng::seed_from_u64(seed), pair.publisher.connect());
            let mut history = History { pair, random, publisher, last_key: 0, acknowledged: BTreeSet::new() };
            (0..STEPS).for_each(|_| history.step());
            history.check();
        });
    }
}
