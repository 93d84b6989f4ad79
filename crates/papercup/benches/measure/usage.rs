//! What a process uses, as Linux tells it.

use std::{fs, time::Duration};

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// The CPU time of a running process, without its children's.
pub(crate) fn cpu_time(pid: u32) -> Duration {
    let fields = stat(pid).expect("the process has ended");
    TICK * (fields[11] + fields[12])
}

/// The CPU time of the children that `work` starts and waits for.
pub(crate) fn cpu_time_of_children(work: impl FnOnce()) -> Duration {
    let so_far = || stat(std::process::id()).map(|fields| TICK * (fields[13] + fields[14]));
    let before = so_far().unwrap();
    work();
    so_far().unwrap() - before
}

/// A number from `/proc/PID/status`, such as `Threads`. Sizes are in KiB.
pub(crate) fn status(pid: u32, name: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.expect("the process has ended").trim().trim_end_matches(" kB").parse().unwrap()
}

pub(crate) fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Counts those that have ended and have not been waited for, too.
pub(crate) fn descendants(pid: u32) -> usize {
    let with_parent = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        Some((pid, stat(pid)?[1]))
    };
    let all: Vec<_> = fs::read_dir("/proc").unwrap().flatten().filter_map(with_parent).collect();
    count_below(pid, &all)
}

fn count_below(ancestor: u32, all: &[(u32, u32)]) -> usize {
    let children = all.iter().filter(|(_, parent)| *parent == ancestor);
    children.map(|(child, _)| 1 + count_below(*child, all)).sum()
}

/// The fields of `/proc/PID/stat` that follow the name. Any that is no small number is 0.
fn stat(pid: u32) -> Option<Vec<u32>> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(line.rsplit_once(") ")?.1.split(' ').map(|field| field.parse().unwrap_or(0)).collect())
}
