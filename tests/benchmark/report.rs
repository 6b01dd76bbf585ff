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
        let median = |figure: fn(&Cost) -> f64| percentile(runs.iter().map(figure).collect(), 0.5);
        Cost {
            wall: median(|run| run.wall),
            cpu: median(|run| run.cpu),
            publisher_cpu: median(|run| run.publisher_cpu),
        }
    }
}

pub fn percentile(mut figures: Vec<f64>, share: f64) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get((figures.len() as f64 * share) as usize).or(figures.last()).copied().unwrap_or_default()
}

pub fn geometric_mean(figures: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = figures.len() as f64;
    (figures.map(f64::ln).sum::<f64>() / count).exp()
}

pub struct Report {
    /// Of elapsed times. A group of rows has one, their geometric mean.
    ratios: Vec<(String, f64)>,
    sizes: Vec<String>,
    remarks: Vec<String>,
    peak_memory_megabytes: f64,
}

impl Report {
    pub fn start() -> Report {
        println!("| Work | Native | pgsub | Ratio | Native CPU | pgsub CPU | Ratio | Publisher CPU (native, pgsub) |");
        println!("|---|--:|--:|--:|--:|--:|--:|--:|");
        Report { ratios: Vec::new(), sizes: Vec::new(), remarks: Vec::new(), peak_memory_megabytes: 0.0 }
    }

    pub fn times(&mut self, work: &str, [native, pgsub]: [Cost; 2]) {
        self.ratios.push((work.into(), native.wall / pgsub.wall));
        let publisher = match pgsub.publisher_cpu {
            0.0 => String::new(),
            _ => format!("{}, {}", time(native.publisher_cpu), time(pgsub.publisher_cpu)),
        };
        println!(
            "| {work} | {} | {} | {publisher} |",
            compared(native.wall, pgsub.wall),
            compared(native.cpu, pgsub.cpu)
        );
    }

    /// Times that have no CPU cost of their own.
    pub fn waits(&mut self, work: &str, [native, pgsub]: [f64; 2]) {
        self.ratios.push((work.into(), native / pgsub));
        println!("| {work} | {} | | | | |", compared(native, pgsub));
    }

    /// Sums up the latest rows whose names begin so.
    pub fn mean(&mut self, prefix: &str) {
        let count = self.ratios.iter().rev().take_while(|(work, _)| work.starts_with(prefix)).count();
        let group = self.ratios.split_off(self.ratios.len() - count);
        let mean = geometric_mean(group.iter().map(|(_, ratio)| *ratio));
        let work = format!("{prefix}: geometric mean of {count}");
        println!("| **{work}** | | | **{}** | | | | |", ratio(mean));
        self.ratios.push((work, mean));
    }

    pub fn chart(&self) -> String {
        crate::chart::draw(&self.ratios)
    }

    pub fn sizes(&mut self, what: &str, [native, pgsub]: [f64; 2]) {
        self.sizes.push(format!("| {what} | {} | {} | {} |", size(native), size(pgsub), ratio(native / pgsub)));
    }

    /// For a figure that is no comparison with native.
    pub fn remark(&mut self, text: String) {
        self.remarks.push(text);
    }

    pub fn note_peak_memory(&mut self, megabytes: f64) {
        self.peak_memory_megabytes = self.peak_memory_megabytes.max(megabytes);
    }

    pub fn finish(self) {
        println!("\n| Size | Native | pgsub | Ratio |\n|---|--:|--:|--:|\n{}", self.sizes.join("\n"));
        self.remarks.iter().for_each(|remark| println!("\n{remark}"));
        println!(
            "\npgsub's peak resident memory: {:.0} MB. Whatever was compared was equal.",
            self.peak_memory_megabytes
        );
    }
}

fn compared(native: f64, pgsub: f64) -> String {
    format!("{} | {} | {}", time(native), time(pgsub), ratio(native / pgsub))
}

/// Zero is the figure of a side that did not run.
fn unless_zero(figure: f64, text: String) -> String {
    if figure > 0.0 { text } else { "-".into() }
}

fn ratio(ratio: f64) -> String {
    unless_zero(ratio, format!("{ratio:.1}x"))
}

fn size(megabytes: f64) -> String {
    unless_zero(megabytes, format!("{megabytes:.0} MB"))
}

pub fn time(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.01.. => format!("{:.0} ms", seconds * 1e3),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => unless_zero(seconds, format!("{:.0} µs", seconds * 1e6)),
    }
}
