//! What a turn costs late in a long session, beside what it costs early on.

use std::{path::Path, time::Duration};

use nix::sys::signal::Signal;

use crate::{app::App, parrot::Parrot, usage};

const TURNS: u32 = 2000;
/// Enough turns to fill many ticks of the CPU's clock.
const WINDOW: u32 = 250;
const RUNS: u32 = 25;
const PROMPT: &str = "Why does the parser fail on an empty file, and what would you change? Over.";

pub(crate) fn run(binary: &Path) {
    println!("\n{:<52} {:>9} {:>9}", format!("CPU ms, in {TURNS} turns"), "early", "late");
    for backend in ["echo", "openai-compat"] {
        let mut app = App::bare();
        app.binary = binary.into();
        let parrot = Parrot::serve(&mut app);
        parrot.say(&("It reads a token before it looks for the end. ".repeat(8) + "Over."), 40);
        app.sandbox.set("AGENT_BACKEND", backend);
        let print = |what: &str, times: [Duration; 2]| {
            let [early, late] = times.map(|time| time.as_secs_f64() * 1000.0);
            println!("{:<52} {early:>9.2} {late:>9.2}", format!("{backend}: {what}"));
        };

        let mut chat = app.spawn(&["chat", "--session", "long"]);
        let mut window = |_| {
            let before = usage::cpu_time(chat.child.id());
            for _ in 0..WINDOW {
                chat.type_line(PROMPT);
                chat.expect("Over.");
            }
            ((usage::cpu_time(chat.child.id()) - before) / WINDOW, parrot.request_bytes())
        };
        let windows: Vec<_> = (0..TURNS / WINDOW).map(&mut window).collect();
        chat.stop(Signal::SIGTERM);
        let [early, late] = [windows[0], windows[windows.len() - 1]];
        print(&format!("a turn of `chat`, first and last {WINDOW}"), [early.0, late.0]);

        app.run(&["ask", "--session", "short", PROMPT]).ok();
        let whole_runs = |args: &[&str]| {
            ["short", "long"].map(|session| {
                let args = [args, &["--session", session]].concat();
                let runs = || (0..RUNS).for_each(|_| drop(app.run(&args).ok()));
                usage::cpu_time_of_children(runs) / RUNS
            })
        };
        print("resuming in `chat`, start to exit", whole_runs(&["chat"]));
        print("`ask --session`, start to exit", whole_runs(&["ask", PROMPT]));
        if late.1 > 0 {
            println!(
                "A request has {} kB after turn {WINDOW}, and {} kB at last.",
                early.1 / 1000,
                late.1 / 1000
            );
        }
    }
}
