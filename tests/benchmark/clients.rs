//! Timing what clients do on a filled subscriber.

use std::fmt::Debug;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::replicate::{Race, checksums};
use crate::report::{Cost, percentile};
use crate::side::Side;
use crate::usage;

/// Long enough for CPU time, which the kernel counts in hundredths of a second.
const SHORTEST_RUN: Duration = Duration::from_millis(500);

/// Long enough for pgsub to give back what its connections have freed.
const IDLE: Duration = Duration::from_secs(8);

impl Race<'_> {
    /// Times a query whose rows come in a fixed order.
    pub fn query(&mut self, work: &str, sql: &str) -> [Cost; 2] {
        self.assert_same_answer(sql);
        self.compare(work, |side| {
            let mut session = side.connect();
            session.run(sql);
            let (cost, runs) = side.measure(|| {
                let start = Instant::now();
                let mut runs = 0;
                while start.elapsed() < SHORTEST_RUN {
                    session.run(sql);
                    runs += 1;
                }
                runs
            });
            cost.per(runs.into())
        })
    }

    pub fn assert_same_answer(&self, sql: &str) {
        self.assert_same(sql, |side| side.rows(sql));
    }

    fn assert_same<T: PartialEq + Debug>(&self, what: &str, read: impl Fn(&Side) -> T) {
        if let [native, pgsub] = self.sides() {
            assert_eq!(read(pgsub), read(native), "{what}");
        }
    }

    /// Times one run of a pgbench script. The seed is fixed, so both sides get the same statements.
    pub fn pgbench(&mut self, work: &str, script: &str, runs: u32, options: &[&str]) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(script.as_bytes()).unwrap();
        self.pgbench_with(work, runs, &[&["--file", file.path().to_str().unwrap()], options].concat());
    }

    pub fn pgbench_with(&mut self, work: &str, runs: u32, options: &[&str]) {
        let transactions = format!("--transactions={}", runs / 2);
        let arguments =
            [&["--no-vacuum", "--client=2", "--jobs=2", "--random-seed=1", &transactions], options].concat();
        self.compare(work, |side| side.measure(|| side.run_program("pgbench", &arguments)).0.per(runs.into()));
    }

    pub fn copy_out(&mut self, work: &str, table: &str) {
        let copy = format!("\\copy {table} TO /dev/null");
        self.compare(work, |side| side.measure(|| side.psql(&["--command", &copy])).0);
    }

    /// Reports the memory that connections add, each of which has run `sql` once.
    pub fn idle_connections(&mut self, count: usize, sql: &str) {
        let added = self.in_turn(0, |side| {
            let before = usage::memory_megabytes(side.pid());
            let mut sessions: Vec<_> = (0..count).map(|_| side.connect()).collect();
            sessions.iter_mut().for_each(|session| drop(session.run(sql)));
            std::thread::sleep(IDLE);
            usage::memory_megabytes(side.pid()) - before
        });
        self.report.sizes(&format!("Memory: {count} idle connections"), added);
    }

    /// Runs the statements back to back, and reports the slowest too, which is where housekeeping would show.
    pub fn sustain(&mut self, work: &str, statements: &[String]) {
        let mut times = [Vec::new(), Vec::new()];
        self.compare(work, |side| {
            let (mut session, times) = (side.connect(), &mut times[side.place()]);
            let mut time = |sql: &String| {
                let start = Instant::now();
                session.run(sql);
                times.push(start.elapsed().as_secs_f64());
            };
            side.measure(|| statements.iter().for_each(&mut time)).0.per(statements.len() as f64)
        });
        self.report.waits(&format!("{work}, the slowest"), times.map(|times| percentile(times, 1.0)));
    }

    /// Times `fill` on an empty local table.
    pub fn fill(&mut self, work: &str, columns: &str, fill: impl Fn(&Side)) {
        self.compare(work, |side| {
            side.run(&format!("DROP TABLE IF EXISTS filled; CREATE TABLE filled ({columns})"));
            side.measure(|| fill(side)).0
        });
        self.assert_same(work, |side| checksums(side, &["filled".into()]));
    }
}
