//! pgsub beside a tuned native PostgreSQL 18 subscriber, on one publisher, in one run. `docs/performance.md` has the
//! method and the figures.

mod chart;
mod clients;
mod delay;
mod duckdb;
mod publish;
mod replicate;
mod report;
mod shapes;
mod side;
mod usage;
mod workloads;

use std::path::PathBuf;

use clap::Parser;
use pgsub_harness::Installation;

use crate::replicate::Race;
use crate::report::Report;
use crate::workloads::WORKLOADS;

#[derive(Parser)]
pub struct Options {
    /// The workloads to run; all by default
    #[arg(value_parser = WORKLOADS.map(|workload| workload.name))]
    workloads: Vec<String>,
    /// Multiplies the number of rows
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Each figure is the median of this many alternating runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Times pgsub without native, to see how it grows with the scale
    #[arg(long, conflicts_with = "chart")]
    alone: bool,
    /// Draws the ratios into this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let postgres = Installation::of_version(18).expect("the benchmark needs PostgreSQL 18");
    let mut report = Report::start();
    for workload in WORKLOADS {
        if options.workloads.is_empty() || options.workloads.iter().any(|name| name == workload.name) {
            (workload.run)(&mut Race::new(&postgres, &mut report, &options));
        }
    }
    if let Some(path) = options.chart {
        std::fs::write(path, report.chart()).expect("the chart can be written");
    }
    report.finish();
}
