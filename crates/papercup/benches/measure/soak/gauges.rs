//! Watching a process for leaks.

use crate::{app::Process, usage};

struct Gauge {
    name: &'static str,
    read: fn(u32) -> usize,
    /// How far two medians may differ by chance. Hundreds of sessions lie between them, so one
    /// descriptor, thread or process lost for each is far more.
    slack: usize,
}

const GAUGES: [Gauge; 4] = [
    // The pages of files are left out: the system takes them back as it likes.
    Gauge { name: "memory, MiB", read: |pid| usage::status(pid, "RssAnon") >> 10, slack: 8 },
    Gauge { name: "descriptors", read: usage::descriptors, slack: 50 },
    Gauge { name: "threads", read: |pid| usage::status(pid, "Threads"), slack: 8 },
    Gauge { name: "processes", read: usage::descendants, slack: 2 },
];

pub(super) struct Gauges {
    command: &'static str,
    pid: u32,
    samples: Vec<[usize; GAUGES.len()]>,
}

impl Gauges {
    pub(super) fn new(command: &'static str, process: &Process) -> Self {
        Self { command, pid: process.child.id(), samples: Vec::new() }
    }

    pub(super) fn sample(&mut self) {
        self.samples.push(GAUGES.map(|gauge| (gauge.read)(self.pid)));
    }

    pub(super) fn print_header() {
        println!("{:<15}{}", "minute", GAUGES.map(|gauge| format!("{:>13}", gauge.name)).concat());
    }

    pub(super) fn print_latest(&self, minute: u64) {
        let latest = self.samples.last().unwrap().map(|value| format!("{value:>13}"));
        println!("{minute:<7}{:<8}{}", self.command, latest.concat());
    }

    /// The first third of the run is its warm-up. Compares the first quarter of the rest with the
    /// last, and returns what has grown.
    pub(super) fn judge(&self) -> Vec<String> {
        let warm = &self.samples[self.samples.len() / 3..];
        let (early, late) = (&warm[..warm.len() / 4], &warm[warm.len() - warm.len() / 4..]);
        let mut grown = Vec::new();
        for (index, Gauge { name, slack, .. }) in GAUGES.into_iter().enumerate() {
            let [early, late] = [early, late].map(|samples| {
                let mut values: Vec<_> = samples.iter().map(|sample| sample[index]).collect();
                values.sort_unstable();
                values[values.len() / 2]
            });
            let peak = self.samples.iter().map(|sample| sample[index]).max().unwrap();
            let command = self.command;
            println!(
                "{command:<8}{name:<12} {early:>4} after warm-up, {late:>4} at the end, {peak:>4} at most"
            );
            grown.extend((late > early + slack).then(|| format!("`{command}`'s {name}")));
        }
        grown
    }
}
