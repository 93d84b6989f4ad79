//! What many sessions, messages and deltas do to the bot.

use std::time::Duration;

use fastrand::Rng;
use papercup_agent::Bulletin;
use papercup_backend::*;
use papercup_bot::{Bot, UserId, split_message};
use papercup_testkit::discord::Discord;
use serde_json::json;
use tokio::{
    runtime::Runtime,
    time::{sleep, timeout},
};

use crate::{rig::Rig, split::document};

const PATIENCE: Duration = Duration::from_secs(120);

/// Leave a margin in `tasks`: kept connections have one each.
async fn settles_below(runtime: &Runtime, tasks: usize) -> bool {
    let settled = async {
        while runtime.metrics().num_alive_tasks() >= tasks {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, settled).await.is_ok()
}

#[tokio::test]
async fn closed_sessions_leave_no_task_and_still_get_their_news() {
    const THREADS: usize = 12;
    let rig = Rig::new().await;
    let runtime = Runtime::new().unwrap();
    let bot = rig.bot().await.with_idle_time(Duration::from_secs(1));
    runtime.spawn(bot.run(std::future::pending()));
    rig.discord.online().await;
    let at_first = runtime.metrics().num_alive_tasks();

    let mut threads = Vec::new();
    for number in 0..THREADS {
        let channel = rig.discord.add_text_channel("work");
        rig.command(channel, "pickup", json!({"name": format!("work-{number}")})).await;
        let thread = rig.discord.channel(|it| it.parent() == Some(channel)).await.id;
        rig.owner.say(thread, "hello");
        threads.push(thread);
    }
    for &thread in &threads {
        rig.discord.message(|it| it.channel == thread && it.contains("got: hello")).await;
    }
    // The others are left open.
    for &thread in &threads[..THREADS / 2] {
        rig.command(thread, "hangup", json!({})).await;
    }
    let has_settled = settles_below(&runtime, at_first + THREADS).await;

    let store = rig.board().await.store().clone();
    let session = store.session_named(&"work-0".parse().unwrap()).await.unwrap().id;
    for text in ["First news.", "Second news."].map(String::from) {
        let news = Bulletin { headline: text.clone(), text: text.clone(), follow_ups: Vec::new() };
        store.post(session, news).await.unwrap();
        assert_eq!(rig.discord.bot_says(&text).await.channel, threads[0]);
    }
    rig.owner.say(threads[THREADS - 1], "again");
    rig.discord.bot_says("got: again").await;
    runtime.shutdown_background();
    assert!(has_settled, "tasks were left");
    assert_eq!(rig.said(" news.").len(), 2);
    rig.discord.assert_no_violations();
}

#[tokio::test]
async fn channels_where_a_bot_wrote_last_leave_no_task_and_keep_its_cap() {
    const CHANNELS: usize = 12;
    let rig = Rig::new().await;
    let friend = rig.discord.add_bot("friend");
    let allowed = [Discord::OWNER, friend.id()].map(UserId::new);
    let runtime = Runtime::new().unwrap();
    let bot = rig.bot().await.with_allowed_users(allowed).with_idle_time(Duration::from_secs(1));
    runtime.spawn(bot.run(std::future::pending()));
    rig.discord.online().await;
    let at_first = runtime.metrics().num_alive_tasks();

    for _ in 0..6 {
        friend.mention(Discord::TEXT, "looping");
    }
    rig.discord.bot_says("Bots are ignored").await;
    for _ in 0..CHANNELS {
        let thread = friend.mention(rig.discord.add_text_channel("work"), "hello");
        rig.discord.message(|it| it.channel == thread && it.contains("got: hello")).await;
    }
    let has_settled = settles_below(&runtime, at_first + CHANNELS).await;

    let capped = friend.mention(Discord::TEXT, "once more");
    rig.owner.mention(Discord::TEXT, "enough");
    rig.discord.bot_says("got: enough").await;
    runtime.shutdown_background();
    assert!(has_settled, "tasks were left");
    assert!(rig.discord.message(|it| it.id == capped).await.reactions.is_empty());
}

#[tokio::test]
async fn a_flood_of_messages_is_refused_in_words() {
    let rig = Rig::new().await;
    rig.crash_after(async {
        // More than the channel's queue and the agent's hold together.
        for _ in 0..140 {
            rig.owner.say(rig.owner.dm(), "hang");
        }
        rig.discord.bot_says("too many messages are waiting").await;
    })
    .await;
}

/// Says the document whose seed is the prompt, slowly enough for several edits.
struct Reader;

#[async_trait]
impl AgentBackend for Reader {
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let seed = prompt.text.parse().unwrap();
        let (text, mut random) = (excerpt(seed), Rng::with_seed(seed));
        let deltas: Vec<_> = text.split_inclusive(|_| random.u8(..10) == 0).collect();
        for burst in deltas.chunks(deltas.len() / 10 + 1) {
            for delta in burst {
                turn.text(*delta).await;
            }
            sleep(Duration::from_millis(random.u64(..600))).await;
        }
        Ok(StopReason::Finished)
    }
}

/// Short enough not to become a file.
fn excerpt(seed: u64) -> String {
    document(seed).chars().take(4200).chain("\nThe end.".chars()).collect()
}

#[tokio::test]
async fn the_messages_do_not_depend_on_how_a_reply_was_streamed() {
    let mut rig = Rig::new().await;
    let reader = BackendInfo::new("reader", "", |_| Ok(Box::new(Reader)));
    let builder = Bot::builder(rig.account(Discord::TOKEN), rig.root.path().join("state"))
        .backend(reader.with_capabilities(Capability::TOOLLESS));
    rig.run(builder.build().await.unwrap()).await;
    let ask = |seed: u64| rig.owner.mention(rig.discord.add_text_channel("any"), &seed.to_string());
    let threads: Vec<_> = (0..6).map(ask).collect();
    for &thread in &threads {
        rig.discord.message(|it| it.channel == thread && it.contains("The end.")).await;
    }
    rig.finish().await;
    for (seed, thread) in (0..).zip(threads) {
        let shown = rig.discord.messages_in(thread).into_iter().map(|it| it.content);
        let shown: Vec<_> = shown.filter(|content| !content.starts_with("-# Picked up")).collect();
        let whole = split_message(&excerpt(seed));
        assert_eq!(shown, whole.iter().map(|it| it.trim()).collect::<Vec<_>>(), "seed {seed}");
    }
}
