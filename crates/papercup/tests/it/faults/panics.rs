//! papercup has no way to be made to panic, so here it runs with a backend that does.

use std::{env, process::ExitCode};

use papercup_backend::{
    AgentBackend, BackendInfo, Capability, Prompt, Result, StopReason, TurnContext, async_trait,
    register_backend,
};

use crate::{app::App, tmux::Tmux};

const ARGS: &str = "FRAGILE_PAPERCUP_ARGS";
pub(crate) const FRAGILE: BackendInfo =
    BackendInfo::new("fragile", "Panics", |_| Ok(Box::new(Fragile)))
        .with_capabilities(Capability::TOOLLESS);

register_backend!(FRAGILE);

struct Fragile;

#[async_trait]
impl AgentBackend for Fragile {
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        assert!(prompt.text != "Panic.", "the backend has a bug");
        turn.text(format!("Got: {}\n", prompt.text)).await;
        if prompt.text == "Wait." {
            turn.cancelled().await;
        }
        Ok(StopReason::Finished)
    }
}

/// An app whose papercup is the calling test, run again in a process of its own. In that process,
/// this does not return.
fn fragile_app() -> App {
    if let Ok(args) = env::var(ARGS) {
        let status = papercup::run_from(args.split(' '));
        std::process::exit((status != ExitCode::SUCCESS).into());
    }
    let (mut app, tests, test) = (App::bare(), env::current_exe().unwrap(), std::thread::current());
    let again = format!("'{}' --exact {} --nocapture", tests.display(), test.name().unwrap());
    app.sandbox.script("fragile", &format!("#!/bin/sh\n{ARGS}=\"papercup $*\" exec {again}\n"));
    app.sandbox.set("AGENT_BACKEND", FRAGILE.id);
    app.binary = app.sandbox.root().join("bin/fragile");
    app
}

#[test]
fn a_panic_gives_the_terminal_back_and_the_session_can_go_on() {
    let app = fragile_app();
    let tmux = Tmux::start(&app, &["chat", "--session", "work"]);
    tmux.expect("work · fragile");
    tmux.type_line("Panic.");
    tmux.expect("icanon");
    let screen = tmux.run(&["capture-pane", "-p", "-J", "-S", "-"]);
    for text in ["the backend has a bug", "papercup chat --session work", "status=1"] {
        assert!(screen.contains(text) && !screen.contains("-icanon"), "{text} in: {screen}");
    }
    assert_eq!(tmux.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    assert!(app.run(&["ask", "--session", "work", "Hello."]).ok().contains("Got: Hello."));
}

#[cfg(feature = "discord")]
#[test]
fn a_panic_in_one_of_the_bots_sessions_ends_no_other() {
    use papercup_testkit::discord::Discord;

    use crate::on_discord::{stand_in, start_bot};

    let mut app = fragile_app();
    let discord = stand_in(&mut app);
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    app.runtime.block_on(async {
        let thread = owner.mention(Discord::TEXT, "Wait.");
        discord.bot_says("Got: Wait.").await;
        owner.say(owner.dm(), "Panic.");
        discord.bot_says("the backend crashed").await;
        owner.say(owner.dm(), "And now?");
        discord.bot_says("Got: And now?").await;
        let cancelled = owner.command(thread, "cancel", serde_json::json!({})).response().await;
        assert!(cancelled.contains("Cancelled"), "{cancelled:?}");
    });
}
