//! Timing the first copy and catch-up.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::BufRead;
use std::thread;
use std::time::{Duration, Instant};

use pgsub_harness::{Database, Installation, Pgsub, Postgres, Session, wait_until};

use crate::report::{Cost, Report};
use crate::side::Side;
use crate::{Options, usage};

const PUBLISHER_SETTINGS: &[&str] =
    &["shared_buffers=512MB", "max_wal_size=8GB", "autovacuum=off", "jit=off", "max_locks_per_transaction=1024"];

/// Its one row tells when a backlog has been applied.
const MARKER: &str = "CREATE TABLE marker (id int PRIMARY KEY, round int NOT NULL)";

/// One workload's publisher, and the subscribers that its last copy filled.
pub struct Race<'a> {
    postgres: &'a Installation,
    pub report: &'a mut Report,
    pub publisher: Postgres,
    /// pgsub is the last.
    sides: Vec<Side>,
    is_alone: bool,
    tables: Vec<String>,
    pub scale: f64,
    pub rounds: usize,
}

impl<'a> Race<'a> {
    pub fn new(postgres: &'a Installation, report: &'a mut Report, options: &Options) -> Self {
        let (scale, rounds, is_alone) = (options.scale, options.rounds.into(), options.alone);
        let publisher = postgres.start(PUBLISHER_SETTINGS);
        Race { postgres, report, publisher, sides: Vec::new(), is_alone, tables: Vec::new(), scale, rounds }
    }

    pub fn scaled(&self, rows: u64) -> u64 {
        ((rows as f64 * self.scale) as u64).max(1)
    }

    pub fn sides(&self) -> &[Side] {
        &self.sides
    }

    pub fn sides_mut(&mut self) -> &mut [Side] {
        &mut self.sides
    }

    /// Native's figure and pgsub's, taken in the order that `round` gives. A side that does not run has zero.
    pub fn in_turn<T: Default>(&self, round: usize, mut run: impl FnMut(&Side) -> T) -> [T; 2] {
        let mut figures = <[T; 2]>::default();
        for side in self.sides.iter().cycle().skip(round).take(self.sides.len()) {
            figures[side.place()] = run(side);
        }
        figures
    }

    /// Reports the medians of `round`, which measures both sides.
    fn medians(&mut self, work: &str, mut round: impl FnMut(&mut Self, usize) -> [Cost; 2]) -> [Cost; 2] {
        let runs: Vec<[Cost; 2]> = (0..self.rounds).map(|number| round(self, number)).collect();
        let median = |side: usize| Cost::median(&runs.iter().map(|run| run[side]).collect::<Vec<_>>());
        let medians = [median(0), median(1)];
        self.report.times(work, medians);
        self.report.note_peak_memory(self.in_turn(0, |side| usage::peak_memory_megabytes(side.pid()))[1]);
        medians
    }

    pub fn compare(&mut self, work: &str, mut run: impl FnMut(&Side) -> Cost) -> [Cost; 2] {
        self.medians(work, |race, round| race.in_turn(round, &mut run))
    }

    /// Times CREATE SUBSCRIPTION until every table is readable with its indexes.
    pub fn copy(&mut self, what: &str, schema: &str, rows: &str) {
        self.copy_filled(what, schema, |publisher| publisher.run(rows));
    }

    pub fn copy_filled(&mut self, what: &str, schema: &str, fill: impl FnOnce(&Database)) {
        let schema = format!("{MARKER}; {schema}");
        self.publisher.run(&format!("{schema}; INSERT INTO marker VALUES (1, 0)"));
        fill(&self.publisher);
        self.publisher.run("CREATE PUBLICATION everything FOR ALL TABLES");
        self.publisher.run("VACUUM ANALYZE");
        self.publisher.run("CHECKPOINT");
        self.tables = self.publisher.rows("SELECT tablename FROM pg_publication_tables");

        self.medians(&format!("First copy: {what}"), |race, round| {
            for side in race.sides.drain(..) {
                side.run(&format!("DROP SUBSCRIPTION {}", side.name()));
            }
            race.sides.extend((!race.is_alone).then(|| Side::start_native(race.postgres, &schema)));
            race.sides.push(Side::Pgsub(Pgsub::start()));
            race.in_turn(round, |side| {
                let (name, conninfo) = (side.name(), race.publisher.conninfo());
                let subscribe = format!(
                    "CREATE SUBSCRIPTION {name} CONNECTION '{conninfo}' PUBLICATION everything WITH (binary = true)"
                );
                let copied = "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate IN ('s', 'r')";
                let cost = race.time_until(side, &subscribe, copied, &race.tables.len().to_string());
                side.settle();
                cost
            })
        });
        self.assert_tables_equal();
        self.note_sizes(what);
    }

    pub fn note_sizes(&mut self, when: &str) {
        let disk = self.in_turn(0, Side::disk_megabytes);
        let memory = self.in_turn(0, |side| usage::memory_megabytes(side.pid()));
        self.report.sizes(&format!("Disk: {when}"), disk);
        self.report.sizes(&format!("Memory: {when}"), memory);
    }

    /// Times ENABLE until a backlog, written while both subscriptions were disabled, is readable.
    pub fn catch_up(&mut self, what: &str, backlog: impl Fn(usize) -> String) {
        self.medians(&format!("Catch-up: {what}"), |race, round| {
            race.sides().iter().for_each(|side| race.disable(side));
            race.publisher.run(&backlog(round));
            let marker = race.publisher.value("UPDATE marker SET round = round + 1 RETURNING round");
            race.publisher.run("CHECKPOINT");
            race.in_turn(round, |side| {
                let enable = format!("ALTER SUBSCRIPTION {} ENABLE", side.name());
                let cost = race.time_until(side, &enable, "SELECT round FROM marker", &marker);
                side.settle();
                race.wait_for_slot_to_advance(side);
                cost
            })
        });
        self.assert_tables_equal();
    }

    /// A walsender reads again from `restart_lsn`, so one round's WAL would otherwise be timed in the next. Each
    /// checkpoint writes a record that lets it advance.
    fn wait_for_slot_to_advance(&self, side: &Side) {
        let position = self.publisher.value("SELECT pg_current_wal_lsn()");
        let name = side.name();
        let advanced =
            format!("SELECT restart_lsn >= '{position}' FROM pg_replication_slots WHERE slot_name = '{name}'");
        wait_until("the slot advances", || {
            self.publisher.run("CHECKPOINT");
            self.publisher.value(&advanced) == "t"
        });
    }

    pub fn disable(&self, side: &Side) {
        side.run(&format!("ALTER SUBSCRIPTION {} DISABLE", side.name()));
        let active = format!("SELECT active FROM pg_replication_slots WHERE slot_name = '{}'", side.name());
        self.publisher.wait_for_rows(&active, &["f"]);
    }

    fn time_until(&self, side: &Side, start: &str, probe: &str, expected: &str) -> Cost {
        let mut session = side.connect();
        let publisher_cpu = usage::cpu_seconds(self.publisher.pid());
        let (cost, ()) = side.measure(|| {
            session.run(start);
            poll(&mut session, probe, expected);
        });
        Cost { publisher_cpu: usage::cpu_seconds(self.publisher.pid()) - publisher_cpu, ..cost }
    }

    fn assert_tables_equal(&self) {
        let expected = checksums(&self.publisher, &self.tables);
        for side in self.sides() {
            assert_eq!(checksums(side, &self.tables), expected, "{} differs from the publisher", side.name());
        }
    }
}

fn poll(session: &mut Session, probe: &str, expected: &str) {
    let start = Instant::now();
    while session.value(probe) != expected {
        assert!(start.elapsed() < Duration::from_secs(1800), "{probe} never gave {expected}");
        thread::sleep(Duration::from_millis(10).max(start.elapsed() / 100));
    }
}

/// For each table, a hash of its rows as text that does not depend on their order.
pub fn checksums(database: &Database, tables: &[String]) -> Vec<u64> {
    let mut client = database.client();
    client.batch_execute("SET TimeZone = 'UTC'").unwrap();
    let checksum = |table: &String| {
        client.copy_out(&format!("COPY {table} TO STDOUT")).unwrap().split(b'\n').fold(0_u64, |sum, line| {
            let mut hasher = DefaultHasher::new();
            line.unwrap().hash(&mut hasher);
            sum.wrapping_add(hasher.finish())
        })
    };
    tables.iter().map(checksum).collect()
}
