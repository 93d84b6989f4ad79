//! Whole runs of papercup on a store that has seen much use.

use std::{path::Path, time::Instant};

use papercup_agent::{SessionSettings, Store, Switchboard};
use papercup_backend::Registry;

use crate::{app::App, figures::Figures, long_session, sizes};

const SESSIONS: usize = 10_000;
const RUNS: usize = 21;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only these parts
    #[arg(default_values = ["many", "long", "sizes"])]
    parts: Vec<Part>,
}

#[derive(Clone, clap::ValueEnum)]
enum Part {
    /// Listing and resuming among 10,000 sessions
    Many,
    /// The cost of a turn, early and late in a session of 2,000
    Long,
    /// The cost of small and large prompts and replies
    Sizes,
}

pub(crate) fn run(binary: &Path, options: &Options) {
    for part in &options.parts {
        match part {
            Part::Many => among_many(binary),
            Part::Long => long_session::run(binary),
            Part::Sizes => sizes::run(binary),
        }
    }
}

fn among_many(binary: &Path) {
    let mut app = App::bare();
    app.binary = binary.into();
    app.sandbox.set("AGENT_BACKEND", "echo");
    app.runtime.block_on(fill(&app));

    Figures::print_header(&format!("With {SESSIONS} sessions, start to exit"));
    for (name, args, input, expected) in [
        ("papercup sessions", &["sessions"][..], "", "work-5000"),
        ("papercup sessions --json", &["sessions", "--json"], "", "work-5000"),
        ("papercup chat: /sessions", &["chat"], "/sessions\n", "work-9999"),
        ("papercup chat: /resume", &["chat"], "/resume work-5000\n", "Resumed"),
        ("papercup ask --session", &["ask", "--session", "work-17", "again"], "", "again"),
    ] {
        let once = |_| {
            let began = Instant::now();
            let ran = app.run_with_input(args, input);
            let time = began.elapsed();
            assert!(ran.ok().contains(expected));
            time
        };
        (0..RUNS).map(once).collect::<Figures>().print(name);
    }
}

async fn fill(app: &App) {
    let store = Store::open(app.sandbox.home().join("papercup/state")).await.unwrap();
    let board = Switchboard::new(Registry::linked().unwrap(), store, Default::default());
    for number in 0..SESSIONS {
        let directories = vec![app.sandbox.project()];
        let choices =
            SessionSettings { backend: Some("echo".into()), directories, ..Default::default() };
        let (agent, _) =
            board.pickup(format!("work-{number}").parse().ok(), choices).await.unwrap();
        agent
            .turn("Why does the parser fail on an empty file?")
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        agent.stop().await;
    }
}
