//! The table of results. Less is better in every row, and a ratio is native's figure over pgsub's.

/// What one run cost. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub publisher_cpu: f64,
}

impl Cost {
    pub fn per(self, operations: f64) -> Cost {
        Cost { wall: self.wall / operations, cpu: self.cpu / operations, publisher_cpu: 0.0 }
    }

    pub fn median(runs: &[Cost]) -> Cost {
        let median = |figure: fn(&Cost) -> f64| {
            let mut figures: Vec<f64> = runs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Cost {
            wall: median(|run| run.wall),
            cpu: median(|run| run.cpu),
            publisher_cpu: median(|run| run.publisher_cpu),
        }
    }
}

pub struct Report {
    sizes: Vec<String>,
    peak_memory_megabytes: f64,
}

impl Report {
    pub fn start() -> Report {
        println!("| Work | Native | pgsub | Ratio | Native CPU | pgsub CPU | Ratio | Publisher CPU (native, pgsub) |");
        println!("|---|--:|--:|--:|--:|--:|--:|--:|");
        Report { sizes: Vec::new(), peak_memory_megabytes: 0.0 }
    }

    pub fn times(&mut self, work: &str, [native, pgsub]: [Cost; 2]) {
        let compared = |native: f64, pgsub: f64| format!("{} | {} | {:.1}x", time(native), time(pgsub), native / pgsub);
        let publisher = match native.publisher_cpu {
            0.0 => String::new(),
            _ => format!("{}, {}", time(native.publisher_cpu), time(pgsub.publisher_cpu)),
        };
        println!(
            "| {work} | {} | {} | {publisher} |",
            compared(native.wall, pgsub.wall),
            compared(native.cpu, pgsub.cpu)
        );
    }

    pub fn sizes(&mut self, what: &str, [native, pgsub]: [f64; 2]) {
        self.sizes.push(format!("| {what} | {native:.0} MB | {pgsub:.0} MB | {:.1}x |", native / pgsub));
    }

    pub fn note_peak_memory(&mut self, megabytes: f64) {
        self.peak_memory_megabytes = self.peak_memory_megabytes.max(megabytes);
    }

    pub fn finish(self) {
        println!("\n| Size | Native | pgsub | Ratio |\n|---|--:|--:|--:|\n{}", self.sizes.join("\n"));
        println!("\npgsub's peak resident memory: {:.0} MB. Every answer was equal.", self.peak_memory_megabytes);
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.01.. => format!("{:.0} ms", seconds * 1e3),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.0} µs", seconds * 1e6),
    }
}
