//! What a server uses, read from `/proc` and the file system.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A process and its children.
fn family(pid: u32) -> impl Iterator<Item = u32> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let children: Vec<u32> = children.split_whitespace().map(|child| child.parse().unwrap()).collect();
    children.into_iter().chain([pid])
}

/// The user and system time of a process and its children, living or ended.
pub fn cpu_seconds(pid: u32) -> f64 {
    let ticks = || {
        let stats = family(pid).map(|pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        let times = |stat: String| {
            let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
            after_name.skip(11).take(4).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
        };
        stats.map(|stat| stat.map(times)).sum::<Option<f64>>()
    };
    // A child that ends during a reading would be counted twice or not at all.
    loop {
        if let (Some(first), Some(second)) = (ticks(), ticks())
            && (first - second).abs() < 3.0
        {
            return second / rustix::param::clock_ticks_per_second() as f64;
        }
    }
}

fn megabytes(pid: u32, file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    value.map_or(0.0, |kibibytes| kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6)
}

/// Resident memory of a process and its children, with shared pages counted once.
pub fn memory_megabytes(pid: u32) -> f64 {
    family(pid).map(|pid| megabytes(pid, "smaps_rollup", "Pss:")).sum()
}

pub fn peak_memory_megabytes(pid: u32) -> f64 {
    megabytes(pid, "status", "VmHWM:")
}

pub fn disk_megabytes(path: &Path) -> f64 {
    let Ok(metadata) = fs::metadata(path) else { return 0.0 };
    let within = fs::read_dir(path).into_iter().flatten().map(|entry| disk_megabytes(&entry.unwrap().path()));
    metadata.blocks() as f64 * 512.0 / 1e6 + within.sum::<f64>()
}
