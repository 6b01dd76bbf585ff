//! DuckDB's times for TPC-H, as a mark of what an engine that does nothing else can reach.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::process::Command;

use pgsub_harness::tpch;

use crate::report::percentile;

const RUNS: usize = 3;

/// The median seconds of each query, on tables in memory with no further index. `None` if `duckdb` is not on the `PATH`.
pub fn time_tpch(scale: f64) -> Option<Vec<f64>> {
    match Command::new("duckdb").arg("--version").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        found => found.unwrap(),
    };
    let folder = tempfile::tempdir().unwrap();
    let tables = tpch::SCHEMA.split_inclusive(';').filter(|statement| statement.contains("CREATE TABLE"));
    let mut script = tables.collect::<String>() + "\n";
    tpch::generate(scale, &mut |table, lines| {
        let mut file = BufWriter::new(File::create(folder.path().join(table)).unwrap());
        lines.for_each(|line| writeln!(file, "{line}").unwrap());
        file.flush().unwrap();
        writeln!(script, "COPY {table} FROM '{table}' (FORMAT csv, DELIMITER '|', HEADER false);").unwrap();
    });
    script.push_str(".mode trash\n.timer on\n");
    for query in tpch::queries() {
        script.push_str(&format!("{};\n", query.trim_end().trim_end_matches(';')).repeat(RUNS));
    }
    std::fs::write(folder.path().join("script.sql"), script).unwrap();
    let output = Command::new("duckdb").args(["-bail", "-f", "script.sql"]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let seconds = |line: &str| line.strip_prefix("Run Time (s): real ")?.split(' ').next()?.parse().ok();
    let times: Vec<f64> = String::from_utf8(output.stdout).unwrap().lines().filter_map(seconds).collect();
    assert_eq!(times.len(), tpch::queries().count() * RUNS);
    Some(times.chunks(RUNS).map(|runs| percentile(runs.to_vec(), 0.5)).collect())
}
