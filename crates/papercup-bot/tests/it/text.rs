//! Text sessions.

use std::time::Duration;

use papercup_agent::Bulletin;
use papercup_bot::Bot;
use papercup_testkit::discord::{Discord, File, Permission};
use serde_json::json;

use crate::rig::{LOOSE, Rig, SECRET};

#[tokio::test]
async fn a_mention_starts_a_thread_that_needs_no_more_mentions() {
    let mut rig = Rig::started().await;
    rig.owner.say(Discord::TEXT, "not for the bot");
    let asked = rig.owner.mention(Discord::TEXT, "hello");
    assert_eq!(rig.discord.bot_says("got: hello").await.channel, asked);
    rig.discord.message(|message| message.id == asked && message.reactions == ["👀"]).await;
    rig.owner.say(Discord::TEXT, "not for the bot either");
    rig.owner.say(asked, "again");
    assert_eq!(rig.discord.bot_says("got: again").await.channel, asked);

    assert!(rig.command(asked, "hangup", json!({})).await.contains("Hung up"));
    rig.owner.say(asked, "not for the bot now");
    let resumed = rig.command(Discord::TEXT, "resume", json!({})).await;
    assert!(resumed.contains(&format!("<#{asked}>")), "{resumed:?}");
    rig.owner.say(asked, "back");
    rig.discord.bot_says("got: back").await;
    rig.finish().await;
    assert!(rig.said("not for the bot").is_empty());
}

#[tokio::test]
async fn a_bound_channel_answers_in_place_until_it_is_unbound() {
    let mut rig = Rig::started().await;
    rig.command(Discord::TEXT, "bind", json!({})).await;
    rig.owner.say(Discord::TEXT, "one");
    assert_eq!(rig.discord.bot_says("got: one").await.channel, Discord::TEXT);
    rig.command(Discord::TEXT, "unbind", json!({})).await;
    rig.owner.say(Discord::TEXT, "two");
    rig.owner.mention(Discord::TEXT, "three");
    assert_ne!(rig.discord.bot_says("got: three").await.channel, Discord::TEXT);
    rig.finish().await;
    assert!(rig.said("got: two").is_empty());
}

#[tokio::test]
async fn a_reply_streams_by_edits_and_outlives_the_interaction() {
    let mut rig = Rig::started().await;
    rig.command(Discord::TEXT, "pickup", json!({"name": "work", "mode": "text"})).await;
    let thread = rig.discord.channel(|it| it.parent() == Some(Discord::TEXT)).await;
    assert_eq!(thread.name, "work");
    rig.command(thread.id, "streaming", json!({"mode": "summary"})).await;
    rig.discord.expire_interactions();
    rig.owner.say(thread.id, "drip needle");
    let reply = rig.discord.bot_says("word99").await;
    assert!(reply.content.starts_with("word0 ") && !reply.earlier.is_empty(), "{reply:?}");
    assert!(rig.discord.bot_says("Grep \"needle\"").await.id < reply.id);
    rig.finish().await;
    assert!(!rig.discord.log().iter().any(|line| line.contains("rate limited")));
}

#[tokio::test]
async fn long_replies_split_and_very_long_ones_become_a_file() {
    let mut rig = Rig::started().await;
    rig.owner.say(rig.owner.dm(), "code 300");
    rig.discord.bot_says("The end.").await;
    let parts = rig.said("let line");
    assert!(parts.len() > 2 && parts.iter().all(|part| part.content.starts_with("```rust\n")));
    assert_eq!(parts.iter().map(|it| it.content.matches("let line").count()).sum::<usize>(), 300);

    rig.owner.say(rig.owner.dm(), "code 3000");
    let file = rig.discord.message(|message| !message.files.is_empty()).await.files.remove(0);
    assert_eq!(String::from_utf8(file.bytes).unwrap().matches("let line").count(), 3000);
    rig.finish().await;
}

#[tokio::test]
async fn replies_ping_nobody_hold_no_secret_and_survive_lost_responses_once() {
    let mut rig = Rig::started().await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({"name": "work"})).await;
    // Nothing else is under way, so the lost response is that of this message.
    rig.discord.lose_next_response(&format!("channels/{dm}/messages"));
    let store = rig.board().await.store().clone();
    let session = store.session_named(&"work".parse().unwrap()).await.unwrap().id;
    let text = format!("Once, {SECRET}");
    store
        .post(session, Bulletin { headline: text.clone(), text, follow_ups: Vec::new() })
        .await
        .unwrap();
    rig.discord.logged(&format!("POST channels/{dm}/messages"), 2).await;
    rig.discord.rate_limit_next(&format!("channels/{dm}/messages"), Duration::from_millis(300));
    rig.owner.say(dm, &format!("@everyone <@{}> {SECRET} {} end", Discord::OWNER, Discord::TOKEN));
    rig.discord.bot_says(" end").await;
    rig.finish().await;
    assert!(rig.said(SECRET).is_empty() && rig.said(Discord::TOKEN).is_empty());
    assert_eq!(rig.said("Once, ").len(), 1);
}

#[tokio::test]
async fn pictures_and_files_reach_the_agent_and_stay_in_their_folder() {
    let mut rig = Rig::started().await;
    let files = vec![
        File::new("shot.png", "image/png", b"\x89PNG".to_vec()),
        File::new("message.txt", "text/plain", b"a long paste".to_vec()),
        File::new("../../out.bin", "application/octet-stream", vec![0, 1, 2]),
    ];
    rig.owner.attach(rig.owner.dm(), "look", files);
    let reply = rig.discord.bot_says("image/png").await.content;
    assert!(reply.contains("got: look") && reply.contains("a long paste"), "{reply}");
    let path = reply.rsplit(" at ").next().unwrap().trim_end_matches("image/png");
    let folder = rig.root.path().join("project/.papercup/attachments");
    assert_eq!(std::path::Path::new(path).parent(), Some(&*folder));
    assert_eq!(std::fs::read(path).unwrap(), [0, 1, 2]);

    #[cfg(unix)]
    {
        std::fs::remove_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(rig.root.path(), &folder).unwrap();
        rig.owner.attach(rig.owner.dm(), "", vec![File::new("b.bin", "x/y", vec![0])]);
        rig.discord.bot_says("cannot take `b.bin`").await;
        assert!(!rig.root.path().join(".gitignore").exists());
    }
    rig.owner.attach(rig.owner.dm(), "", vec![File::new("big", "x/y", vec![0; 51 << 20])]);
    rig.discord.bot_says("50 MiB").await;
    rig.finish().await;
}

#[tokio::test]
async fn stored_and_missed_messages_are_answered_once_and_in_order_after_a_crash() {
    let mut rig = Rig::new().await;
    let dm = rig.owner.dm();
    rig.crash_after(async {
        rig.owner.say(dm, "zero");
        rig.discord.bot_says("got: zero").await;
        rig.owner.say(dm, "hang");
        let queued = rig.owner.say(dm, "one");
        rig.discord.message(|it| it.id == queued && it.reactions == ["👀", "⏳"]).await;
    })
    .await;
    rig.owner.say(dm, "two");
    rig.owner.say(dm, "three");
    rig.start(|bot| bot).await;
    rig.owner.say(dm, "four");
    rig.discord.bot_says("got: four").await;
    rig.discord.bot_says("stopped while it was answering").await;
    rig.stop().await;
    rig.start(|bot| bot).await;
    rig.owner.say(dm, "five");
    rig.discord.bot_says("got: five").await;
    rig.stop().await;
    let replies: Vec<_> =
        rig.said("got: ").into_iter().map(|it| it.content[5..].to_owned()).collect();
    assert_eq!(replies, ["zero", "one", "two", "three", "four", "five"]);
    assert_eq!(rig.said("stopped while it was answering").len(), 1);
    // A new process cannot know how much of a rate limit the last one used.
    assert!(rig.discord.take_violations().iter().all(|violation| violation.code == 429));
}

#[tokio::test]
async fn an_idle_session_is_free_for_a_terminal_and_comes_back() {
    let mut rig = Rig::new().await;
    rig.start(|bot| bot.with_idle_time(Duration::from_secs(1))).await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({"name": "work"})).await;
    let terminal = rig.board().await;
    let agent = rig.when_free(&terminal, "work").await;
    rig.owner.say(dm, "one");
    rig.discord.bot_says("open elsewhere").await;
    agent.stop().await;
    rig.owner.say(dm, "two");
    rig.discord.bot_says("got: two").await;
    assert!(rig.command(dm, "status", json!({})).await.contains("`work`"));
    rig.finish().await;
}

#[tokio::test]
async fn a_session_keeps_its_settings_through_a_restart_before_its_first_message() {
    let mut rig = Rig::started().await;
    rig.command(rig.owner.dm(), "pickup", json!({"permission-mode": "plan"})).await;
    rig.stop().await;
    rig.start(|bot| bot).await;
    let status = rig.command(rig.owner.dm(), "status", json!({})).await;
    assert!(status.contains("Permissions: plan"), "{status:?}");
    rig.finish().await;
}

#[tokio::test]
async fn a_hung_turn_a_panic_and_a_dropped_gateway_hold_up_nothing() {
    let mut rig = Rig::started().await;
    let thread = rig.owner.mention(Discord::TEXT, "hang");
    rig.discord.bot_says("hanging").await;
    rig.owner.say(rig.owner.dm(), "panic");
    rig.discord.bot_says("crashed").await;
    rig.discord.drop_gateway();
    rig.owner.say(rig.owner.dm(), "still there");
    rig.discord.bot_says("got: still there").await;
    assert!(rig.command(thread, "cancel", json!({})).await.contains("Cancelled"));
    rig.finish().await;
}

#[tokio::test]
async fn a_missing_permission_is_named() {
    let mut rig = Rig::started().await;
    rig.discord.deny_in(Discord::TEXT, Permission::CreatePublicThreads);
    rig.owner.mention(Discord::TEXT, "hello");
    rig.discord.bot_says("Create Public Threads").await;
    assert_eq!(rig.discord.take_violations().len(), 1);
    rig.finish().await;
}

/// Its agents do not start until the owner has consented.
pub(crate) async fn bot_that_needs_consent(rig: &Rig) -> Bot {
    let builder = Bot::builder(rig.account(Discord::TOKEN), rig.root.path().join("state"))
        .backend(LOOSE)
        .configure(|config| config.defaults.directories = vec![rig.root.path().join("project")]);
    builder.build().await.unwrap()
}

pub(crate) async fn rig_that_needs_consent() -> Rig {
    let mut rig = Rig::new().await;
    let bot = bot_that_needs_consent(&rig).await;
    rig.run(bot).await;
    rig
}

#[tokio::test]
async fn messages_are_acknowledged_while_the_agent_is_still_starting() {
    let mut rig = rig_that_needs_consent().await;
    let thread = rig.owner.mention(Discord::TEXT, "one");
    let consent = rig.discord.message(|message| !message.buttons().is_empty()).await;
    for id in [rig.owner.say(thread, "two"), rig.owner.mention(Discord::TEXT, "three")] {
        rig.discord.message(|message| message.id == id && message.reactions == ["👀"]).await;
    }
    rig.owner.click(&consent, "Accept");
    assert!(rig.discord.bot_says("got: one").await.id < rig.discord.bot_says("got: two").await.id);
    rig.discord.bot_says("got: three").await;
    rig.finish().await;
}

#[tokio::test]
async fn a_channel_with_too_much_waiting_is_warned_that_missed_messages_are_not_looked_for() {
    const WAITING_MESSAGES: usize = 64;
    let mut rig = rig_that_needs_consent().await;
    let dm = rig.owner.dm();
    rig.owner.say(dm, "first");
    rig.discord.message(|message| !message.buttons().is_empty()).await;
    for _ in 0..=WAITING_MESSAGES {
        rig.owner.say(dm, "more");
    }
    rig.discord.bot_says("too many messages are waiting").await;
    // After this one, nothing is replayed.
    rig.discord.close_gateway(4009);
    let warning = rig.discord.bot_says("too much is waiting here to look for missed").await;
    assert_eq!(warning.channel, dm);
    rig.finish().await;
}

#[tokio::test]
async fn acknowledged_messages_outlast_a_crash_after_their_channel_was_closed() {
    let mut rig = Rig::new().await;
    rig.crash(bot_that_needs_consent(&rig).await, async {
        rig.command(Discord::TEXT, "bind", json!({})).await;
        for text in ["one", "two"] {
            let id = rig.owner.say(Discord::TEXT, text);
            rig.discord.message(|message| message.id == id && message.reactions == ["👀"]).await;
        }
        rig.discord.message(|message| !message.buttons().is_empty()).await;
        assert!(rig.command(Discord::TEXT, "unbind", json!({})).await.contains("Unbound"));
    })
    .await;
    rig.owner.say(Discord::TEXT, "not for the bot");
    rig.start(|bot| bot).await;
    rig.owner.mention(Discord::TEXT, "three");
    for reply in ["got: one", "got: two", "got: three"] {
        rig.discord.bot_says(reply).await;
    }
    rig.stop().await;
    assert_eq!(rig.said("got: ").len(), 3);
}

#[tokio::test]
async fn a_pickup_stands_against_a_first_message_whose_agent_was_still_starting() {
    let mut rig = rig_that_needs_consent().await;
    let dm = rig.owner.dm();
    rig.owner.say(dm, "marmalade");
    let consent = rig.discord.message(|message| !message.buttons().is_empty()).await;
    let pickup = rig.command(dm, "pickup", json!({"name": "work", "backend": "echo"})).await;
    assert!(pickup.contains("Picked up"), "{pickup:?}");
    rig.owner.click(&consent, "Accept");
    rig.discord.bot_says("marmalade").await;
    let status = rig.command(dm, "status", json!({})).await;
    assert!(status.contains("`work`"), "{status:?}");
    rig.finish().await;
}

#[tokio::test]
async fn a_pickup_that_cannot_be_recorded_leaves_the_earlier_session() {
    let mut rig = Rig::started().await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({"name": "old"})).await;
    let database = rusqlite::Connection::open(rig.root.path().join("state/papercup.db")).unwrap();
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON memos BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute_batch(fault).unwrap();
    let refusal = rig.command(dm, "pickup", json!({"name": "new"})).await;
    assert!(!refusal.contains("Picked up"), "{refusal:?}");
    database.execute_batch("DROP TRIGGER fault").unwrap();
    rig.owner.say(dm, "one");
    rig.discord.bot_says("got: one").await;
    rig.stop().await;
    rig.start(|bot| bot).await;
    let status = rig.command(dm, "status", json!({})).await;
    assert!(status.contains("`old`"), "{status:?}");
    rig.finish().await;
}
