//! Deleting and editing messages.

use papercup_testkit::discord::{Discord, File};
use serde_json::json;

use crate::{rig::Rig, text::rig_that_needs_consent};

const WITHDRAWN: &str = "will not be answered";
const EDITED: &str = "I will use the edited text";

#[tokio::test]
async fn deleted_messages_that_wait_never_reach_the_model_and_leave_no_file() {
    let (mut rig, tape) = Rig::recording().await;
    let thread = rig.owner.mention(Discord::TEXT, "hold");
    rig.discord.bot_says("holding 1.").await;
    let file = File::new("core.bin", "x/y", vec![0]);
    let single = rig.queued(rig.owner.attach(thread, "walrus", vec![file])).await;
    let bulk = ["walrus two", "walrus three"].map(|text| rig.owner.say(thread, text));
    rig.queued(rig.owner.say(thread, "kept")).await;
    rig.owner.delete(single);
    let told = rig.discord.bot_says(WITHDRAWN).await;
    rig.discord.bulk_delete(&bulk);
    rig.discord.message(|it| it.id > told.id && it.contains(WITHDRAWN)).await;
    tape.release();
    rig.answered(&tape, 2).await;

    // This backend cannot resume, so it is handed the transcript.
    rig.stop().await;
    rig.run(rig.recorded_bot().await).await;
    rig.owner.say(thread, "last");
    assert!(rig.answered(&tape, 3).await.full_text().contains("[USER] kept"));
    rig.stop().await;
    assert!(!tape.has("walrus"), "{:?}", tape.prompts());
    let saved = std::fs::read_dir(rig.root.path().join("project/.papercup/attachments")).unwrap();
    assert_eq!(saved.map(|it| it.unwrap().file_name()).collect::<Vec<_>>(), [".gitignore"]);
}

#[tokio::test]
async fn an_edited_message_keeps_its_place_and_a_preview_is_no_edit() {
    let (mut rig, tape) = Rig::recording().await;
    let dm = rig.owner.dm();
    let running = rig.owner.say(dm, "hold https://example.com");
    let edited = rig.owner.say(dm, "walrus");
    rig.queued(rig.owner.say(dm, "three")).await;
    let preview = json!({"type": "link", "title": "A page"});
    rig.discord.unfurl(running, preview.clone());
    rig.owner.edit(edited, "hold two");
    rig.discord.bot_says(EDITED).await;
    tape.release();
    rig.discord.bot_says("holding 2.").await;
    rig.discord.unfurl(edited, preview);
    rig.queued(rig.owner.say(dm, "four")).await;
    tape.release();
    rig.answered(&tape, 4).await;
    rig.finish().await;
    assert_eq!(tape.texts(), ["hold https://example.com", "hold two", "three", "four"]);
}

#[tokio::test]
async fn a_running_message_is_stopped_by_its_deletion_and_begun_anew_by_its_edit() {
    let (mut rig, tape) = Rig::recording().await;
    let thread = rig.owner.mention(Discord::TEXT, "hold walrus");
    rig.discord.bot_says("holding 1.").await;
    rig.owner.edit(thread, &format!("<@{}> hold narwhal", Discord::BOT));
    assert_eq!(rig.discord.bot_says("start again with the edited text").await.channel, thread);
    rig.discord.bot_says("holding 2.").await;
    rig.owner.delete(thread);
    assert_eq!(rig.discord.bot_says("was deleted, so I stopped").await.channel, thread);
    rig.owner.say(thread, "next");
    let next = rig.answered(&tape, 3).await.full_text().into_owned();
    assert!(next.contains("withdrew") && !next.contains("narwhal"), "{next}");
    assert!(!tape.prompts()[1].full_text().contains("walrus"));
    rig.finish().await;
}

#[tokio::test]
async fn changes_count_while_the_agent_is_still_starting() {
    let mut rig = rig_that_needs_consent().await;
    let dm = rig.owner.dm();
    let [first, second, third] = ["walrus", "narwhal", "seal"].map(|text| rig.owner.say(dm, text));
    let consent = rig.discord.message(|message| !message.buttons().is_empty()).await;
    rig.owner.delete(first);
    rig.owner.edit(second, "two");
    rig.owner.delete(third);
    rig.owner.say(dm, "last");
    rig.owner.click(&consent, "Accept");
    rig.discord.bot_says("got: last").await;
    rig.finish().await;
    let replies: Vec<_> = rig.said("got: ").into_iter().map(|it| it.content).collect();
    assert_eq!(replies, ["got: two", "got: last"]);
}

#[tokio::test]
async fn changes_count_that_were_made_while_the_bot_was_down() {
    let mut rig = Rig::new().await;
    let (tape, dm) = (rig.tape(), rig.owner.dm());
    let picture = File::new("shot.png", "image/png", b"\x89PNG".to_vec());
    let [running, deleted, edited] = rig
        .crash(rig.recorded_bot().await, async {
            let ids = ["hold orca", "walrus", "narwhal"].map(|text| rig.owner.say(dm, text));
            rig.queued(rig.owner.attach(dm, "", vec![picture])).await;
            ids
        })
        .await;
    rig.owner.delete(running);
    rig.owner.delete(deleted);
    rig.owner.edit(edited, "two");
    rig.run(rig.recorded_bot().await).await;
    let second = rig.answered(&tape, 2).await;
    assert!(second.text == "two" && !second.full_text().contains("orca"), "{second:?}");
    assert_eq!(rig.answered(&tape, 3).await.images.len(), 1);
    rig.stop().await;
    assert!(!tape.has("walrus") && !tape.has("narwhal"));
}

#[tokio::test]
async fn a_deletion_counts_that_the_gateway_never_told_of() {
    let (mut rig, tape) = Rig::recording().await;
    let dm = rig.owner.dm();
    rig.owner.say(dm, "hold");
    let deleted = rig.queued(rig.owner.say(dm, "walrus")).await;
    // After this one, nothing is replayed.
    rig.discord.close_gateway(4009);
    rig.owner.delete(deleted);
    rig.discord.bot_says(WITHDRAWN).await;
    tape.release();
    rig.owner.say(dm, "last");
    assert_eq!(rig.answered(&tape, 2).await.full_text(), "last");
    rig.finish().await;
}

#[tokio::test]
async fn changes_count_after_a_hangup_also_for_a_terminal() {
    let (mut rig, _) = Rig::recording().await;
    let dm = rig.owner.dm();
    rig.command(dm, "pickup", json!({"name": "work"})).await;
    let [_, deleted, edited] = ["hold", "walrus", "narwhal"].map(|text| rig.owner.say(dm, text));
    rig.queued(edited).await;
    rig.command(dm, "hangup", json!({})).await;
    rig.discord.bot_says("Not all has been answered. /resume `work`").await;
    rig.owner.delete(deleted);
    rig.owner.edit(edited, "two");
    rig.discord.bot_says(WITHDRAWN).await;
    rig.discord.bot_says(EDITED).await;
    rig.finish().await;
    let store = rig.board().await.store().clone();
    let session = store.session_named(&"work".parse().unwrap()).await.unwrap().id;
    let transcript = format!("{:?}", store.transcript(session, 10).await.unwrap());
    assert!(transcript.contains("\"two\""), "{transcript}");
    assert!(!transcript.contains("walrus") && !transcript.contains("narwhal"), "{transcript}");
}

#[tokio::test]
async fn deleting_a_thread_or_its_channel_withdraws_its_messages_and_frees_the_session() {
    for deletes_parent in [false, true] {
        let (mut rig, tape) = Rig::recording().await;
        rig.command(Discord::TEXT, "pickup", json!({"name": "work"})).await;
        let thread = rig.discord.channel(|it| it.parent().is_some()).await.id;
        rig.owner.say(thread, "hold");
        rig.queued(rig.owner.say(thread, "walrus")).await;
        rig.discord.bot_says("holding 1.").await;
        rig.discord.delete_channel(if deletes_parent { Discord::TEXT } else { thread });

        let terminal = rig.recorded_bot().await.switchboard().clone();
        let agent = rig.when_free(&terminal, "work").await;
        assert!(agent.take_up_waiting().await.unwrap().is_empty());
        agent.turn("next").await.unwrap().text().await.unwrap();
        assert!(!tape.has("walrus"), "{:?}", tape.prompts());
        rig.finish().await;
    }
}
