//! Faults of the bot that a random kill would seldom find.

use std::time::Duration;

use nix::sys::signal::Signal;
use papercup_testkit::{discord::Discord, model::Reply};
use serde_json::json;

use super::sigkill;
use crate::{
    app::{App, Process},
    extensions::wait_until,
    on_discord::{stand_in, start_bot},
};

pub(super) fn crash_and_restart(app: &mut App, discord: &Discord, bot: &mut Process) {
    bot.stop(Signal::SIGKILL);
    app.runtime.block_on(discord.offline());
    *bot = start_bot(app, discord);
}

#[test]
fn a_reply_goes_on_and_no_message_is_missed_while_the_gateway_is_away() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    let slow = Reply::text("It begins, and goes on, and ends.");
    app.model.when("One.", slow.token_delay(Duration::from_millis(100)));
    app.model.when("Two.", Reply::text("Resumed.")).when("Three.", Reply::text("Found."));
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    app.runtime.block_on(async {
        owner.say(owner.dm(), "One.");
        discord.bot_says("It begins").await;
        discord.drop_gateway();
        discord.bot_says("and ends.").await;
        discord.drop_gateway();
        owner.say(owner.dm(), "Two.");
        discord.bot_says("Resumed.").await;
        // After this one, nothing is replayed.
        discord.close_gateway(4009);
        owner.say(owner.dm(), "Three.");
        discord.bot_says("Found.").await;
    });
    assert_eq!(app.model.requests().len(), 3);
}

#[test]
fn what_was_acknowledged_while_the_agent_was_starting_is_answered_after_a_crash() {
    let mut app = App::bare().with_stub();
    let discord = stand_in(&mut app);
    app.sandbox.set("ACP_COMMAND", "sleep 600");
    let (mut bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    app.runtime.block_on(async {
        let thread = owner.mention(Discord::TEXT, "One.");
        discord.channel(|channel| channel.id == thread).await;
        wait_until("the agent is starting", || !app.running("sleep 600").is_empty());
        for id in [owner.say(thread, "Two."), owner.mention(Discord::TEXT, "Three.")] {
            discord.message(|message| message.id == id && !message.reactions.is_empty()).await;
        }
    });
    app.sandbox.set("AGENT_BACKEND", "echo");
    crash_and_restart(&mut app, &discord, &mut bot);
    for echo in ["One.", "Two.", "Three."] {
        app.runtime.block_on(discord.bot_says(echo));
    }
}

#[test]
fn a_message_that_cannot_be_recorded_gets_a_warning_and_no_acknowledgement() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    let database = rusqlite::Connection::open(app.database()).unwrap();
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON memos BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute_batch(fault).unwrap();
    let first = owner.say(owner.dm(), "One.");
    app.runtime.block_on(discord.bot_says("could not record your message"));

    database.execute_batch("DROP TRIGGER fault").unwrap();
    let second = owner.say(owner.dm(), "Two.");
    app.runtime.block_on(async {
        discord.message(|message| message.id == second && !message.reactions.is_empty()).await;
        assert!(discord.message(|message| message.id == first).await.reactions.is_empty());
    });
}

#[test]
fn a_worker_that_dies_with_no_session_open_is_reported_and_its_agent_stopped() {
    let mut app = App::with_api_and_stub();
    let discord = stand_in(&mut app);
    app.model.otherwise(Reply::tool("spawn_extension", json!({"task": "Hang.", "name": "errand"})));
    let (mut bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    owner.say(owner.dm(), "Delegate.");
    app.runtime.block_on(discord.bot_says("Done."));
    wait_until("the agent hangs", || !app.running("sleep 600").is_empty());
    app.runtime.block_on(owner.command(owner.dm(), "hangup", json!({})).response());
    crash_and_restart(&mut app, &discord, &mut bot);

    assert!(sigkill(app.running("papercup worker")[0]));
    app.runtime.block_on(discord.bot_says("The extension errand was interrupted."));
    assert_eq!(app.running("sleep 600"), [0; 0]);
}
