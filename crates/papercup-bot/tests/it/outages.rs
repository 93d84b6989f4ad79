//! What must not be lost when Discord or the store fails.

use papercup_testkit::discord::{Discord, Permission};
use serde_json::json;

use crate::rig::Rig;

/// It waits out the bot's real pauses, which come to over two minutes.
#[tokio::test]
async fn a_reply_outlasts_a_long_outage() {
    const FAILURES: usize = 17;
    let mut rig = Rig::started().await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({})).await;
    let request = format!("POST channels/{dm}/messages");
    rig.discord.fail_next(&request, FAILURES);
    rig.owner.say(dm, "code 3000");
    for attempts in 1..=FAILURES {
        rig.discord.logged(&request, attempts).await;
    }
    rig.discord.message(|message| !message.files.is_empty()).await;
    rig.finish().await;
}

#[tokio::test]
async fn missed_messages_are_found_in_every_channel_however_many() {
    const CHANNELS: u64 = 210;
    let mut rig = Rig::new().await;
    let store = rig.board().await.store().clone();
    let channels: Vec<_> = (0..CHANNELS).map(|_| rig.discord.add_text_channel("work")).collect();
    for &channel in &channels {
        let record = json!({"is_bound": true, "seen": channel.to_string()});
        store.set_memo("discord-channels", channel, Some(record)).await.unwrap();
    }
    rig.owner.say(channels[0], "in the oldest");
    rig.owner.say(channels[1], "missed");
    rig.start(|bot| bot).await;
    // A new message does not overtake a missed one, though the search has not got this far.
    rig.owner.say(channels[1], "live");
    let live = rig.discord.bot_says("got: live").await;
    assert!(rig.said("got: missed").first().is_some_and(|missed| missed.id < live.id));
    rig.discord.bot_says("got: in the oldest").await;
    rig.finish().await;
}

#[tokio::test]
async fn a_move_that_cannot_be_recorded_leaves_the_session_where_it_was() {
    let mut rig = Rig::started().await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({"name": "work"})).await;
    let database = rusqlite::Connection::open(rig.root.path().join("state/papercup.db")).unwrap();
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON memos WHEN NEW.topic = 'discord-homes'
                 BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute_batch(fault).unwrap();
    let refusal = rig.command(Discord::VOICE, "resume", json!({"name": "work"})).await;
    assert!(refusal.contains("⚠️"), "{refusal:?}");
    database.execute_batch("DROP TRIGGER fault").unwrap();
    let status = rig.command(dm, "status", json!({})).await;
    assert!(status.contains("`work`"), "{status:?}");

    rig.command(Discord::VOICE, "resume", json!({"name": "work"})).await;
    assert!(rig.command(dm, "status", json!({})).await.contains("no session"));
    assert!(rig.command(Discord::VOICE, "status", json!({})).await.contains("`work`"));
    rig.finish().await;
}

#[tokio::test]
async fn a_user_whom_the_bot_may_not_answer_in_a_channel_is_told_directly() {
    let mut rig = Rig::started().await;
    rig.discord.deny_in(Discord::TEXT, Permission::SendMessagesInThreads);
    rig.owner.mention(Discord::TEXT, "hello");
    assert_eq!(rig.discord.bot_says("Send Messages in Threads").await.channel, rig.owner.dm());
    rig.stop().await;
}
