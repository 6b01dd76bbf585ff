//! Timing how long a commit takes to show on a subscriber that is keeping up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::replicate::Race;
use crate::report::percentile;
use crate::side::Side;

const PROBES: usize = 1000;
/// The pause between the other writer's transactions, and between probes.
const PAUSE: Duration = Duration::from_millis(1);

impl Race<'_> {
    /// Times single commits while `load` runs about a thousand times a second.
    pub fn delay(&mut self, load: &str) {
        let mut delays = [Vec::new(), Vec::new()];
        for round in 0..self.rounds {
            self.in_turn(round, |side| {
                self.sides().iter().for_each(|side| self.disable(side));
                side.run(&format!("ALTER SUBSCRIPTION {} ENABLE", side.name()));
                delays[side.place()].extend(self.probe_under_load(side, load));
            });
        }
        for (name, share) in [("median", 0.5), ("99th percentile", 0.99)] {
            self.report
                .waits(&format!("Commit to visible: {name}"), delays.clone().map(|side| percentile(side, share)));
        }
    }

    fn probe_under_load(&self, side: &Side, load: &str) -> Vec<f64> {
        let (mut loader, mut writer, mut reader) = (self.publisher.connect(), self.publisher.connect(), side.connect());
        let mut probe = || {
            thread::sleep(PAUSE);
            let start = Instant::now();
            let marker = writer.value("UPDATE marker SET round = round + 1 RETURNING round");
            while reader.value("SELECT round FROM marker WHERE id = 1") != marker {
                assert!(start.elapsed() < Duration::from_secs(600), "a commit never arrived");
            }
            start.elapsed().as_secs_f64()
        };
        // This one waits for the side to catch up.
        probe();
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    loader.run(load);
                    thread::sleep(PAUSE);
                }
            });
            let delays = (0..PROBES).map(|_| probe()).collect();
            is_over.store(true, Ordering::Relaxed);
            delays
        })
    }
}
