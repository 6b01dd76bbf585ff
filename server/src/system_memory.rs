//! How much memory the system allows this process.

use std::fs::read_to_string;
use std::path::Path;

/// The least of the machine's memory and the limits of the control groups around us, of either version.
pub fn allowed_bytes() -> usize {
    let machine = rustix::system::sysinfo();
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(limit_place).flat_map(|(root, group, file)| {
        let read = move |group| read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read)
    });
    limits.fold((machine.totalram as usize).saturating_mul(machine.mem_unit as usize), usize::min)
}

/// For a line of `/proc/self/cgroup`: the hierarchy's folder, the group within it, and the file with its limit.
fn limit_place(line: &str) -> Option<(&'static str, &str, &'static str)> {
    match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    }
}
