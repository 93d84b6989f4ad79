//! The ways to address the bot in a channel that holds no session.

use papercup_bot::UserId;
use papercup_testkit::discord::Discord;
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn its_own_role_addresses_the_bot_and_a_shared_one_does_not() {
    let mut rig = Rig::new().await;
    let (tape, friend) = (rig.tape(), rig.discord.add_user("friend"));
    let allowed = [Discord::OWNER, friend.id()].map(UserId::new);
    rig.run(rig.recorded_bot().await.with_allowed_users(allowed)).await;
    let own = format!("<@&{}>", Discord::BOT_ROLE);
    rig.owner.say(Discord::TEXT, "@everyone lunch");
    rig.owner.say(Discord::TEXT, &format!("<@&{}> lunch", Discord::MEMBER_ROLE));
    rig.discord.add_user("stranger").say(Discord::TEXT, &format!("{own} let me in"));
    let asked = rig.owner.say(Discord::TEXT, &format!("{own} one"));
    assert_eq!(rig.discord.bot_says("done 1.").await.channel, asked);
    rig.discord.message(|it| it.id == asked && it.reactions == ["👀"]).await;
    assert_eq!(rig.discord.channel(|it| it.id == asked).await.name, "one");
    // This one may not ping the role, so `mention_roles` is empty.
    friend.say(Discord::TEXT, &format!("two {own}"));
    rig.answered(&tape, 2).await;
    rig.finish().await;
    assert_eq!(tape.texts(), ["one", "two"]);
}

#[tokio::test]
async fn a_reply_to_the_bot_addresses_it_with_or_without_the_ping() {
    let (mut rig, tape) = Rig::recording().await;
    let by_bot = rig.command(Discord::TEXT, "status", json!({})).await.id;
    let by_owner = rig.owner.say(Discord::TEXT, "a remark");
    rig.owner.reply(by_owner, "not for the bot", false);
    rig.owner.reply(by_bot, "one", true);
    assert!(rig.answered(&tape, 1).await.text.starts_with("one\n"));
    rig.owner.reply(by_bot, "two", false);
    assert!(rig.answered(&tape, 2).await.text.starts_with("two\n"));

    rig.discord.omit_referenced_messages();
    rig.owner.reply(by_owner, "not for the bot", false);
    rig.owner.reply(by_bot, "three", false);
    let prompt = rig.answered(&tape, 3).await.text;
    assert!(prompt.starts_with("three\n") && prompt.contains("no session is open"), "{prompt}");
    rig.finish().await;
    assert!(!tape.has("not for the bot"));
}

#[tokio::test]
async fn an_edit_that_adds_the_mention_is_answered_once() {
    let (mut rig, tape) = Rig::recording().await;
    let asked = rig.owner.say(Discord::TEXT, "one");
    rig.owner.edit(asked, "still not for the bot");
    rig.owner.edit(asked, &format!("<@{}> one", Discord::BOT));
    assert_eq!(rig.discord.bot_says("done 1.").await.channel, asked);
    rig.discord.message(|it| it.id == asked && it.reactions == ["👀"]).await;
    rig.owner.edit(asked, &format!("<@{}> one, after its answer", Discord::BOT));
    rig.owner.mention(Discord::TEXT, "two");
    rig.answered(&tape, 2).await;

    // What was said between a message and its edit was not for the bot, also after a restart.
    let in_place = rig.owner.say(Discord::VOICE, "three");
    rig.owner.say(Discord::VOICE, "chatter");
    rig.owner.edit(in_place, &format!("<@&{}> three", Discord::BOT_ROLE));
    rig.answered(&tape, 3).await;
    rig.stop().await;
    rig.owner.say(Discord::VOICE, "four");
    rig.run(rig.recorded_bot().await).await;
    rig.answered(&tape, 4).await;
    rig.stop().await;
    assert_eq!(tape.texts(), ["one", "two", "three", "four"]);
}

#[tokio::test]
async fn a_bare_mention_is_answered_in_words() {
    let (mut rig, tape) = Rig::recording().await;
    let thread = rig.owner.mention(Discord::TEXT, "");
    let first = rig.discord.bot_says("What shall I do?").await;
    assert_eq!(first.channel, thread);
    rig.owner.say(thread, &format!("<@&{}>", Discord::BOT_ROLE));
    rig.discord.message(|it| it.id > first.id && it.contains("What shall I do?")).await;
    rig.finish().await;
    assert!(tape.texts().is_empty());
}

#[tokio::test]
async fn what_addressed_the_bot_anywhere_while_it_was_down_is_answered_once() {
    let mut rig = Rig::new().await;
    let tape = rig.tape();
    rig.owner.mention(Discord::TEXT, "before its first start");
    rig.run(rig.recorded_bot().await).await;
    let by_bot = rig.command(Discord::VOICE, "status", json!({})).await.id;
    rig.owner.mention(Discord::TEXT, "zero");
    rig.answered(&tape, 1).await;
    rig.stop().await;

    rig.owner.say(Discord::TEXT, "chatter");
    rig.owner.say(Discord::TEXT, &format!("<@&{}> by role", Discord::BOT_ROLE));
    rig.owner.reply(by_bot, "by reply", false);
    rig.owner.say(rig.owner.dm(), "directly");
    let forum = rig.discord.add_forum("bugs");
    rig.owner.post_in_forum(forum, "A title", &format!("<@{}> by post", Discord::BOT));
    rig.run(rig.recorded_bot().await).await;
    for number in 2..=5 {
        rig.answered(&tape, number).await;
    }
    rig.stop().await;
    rig.run(rig.recorded_bot().await).await;
    rig.owner.mention(Discord::TEXT, "last");
    rig.answered(&tape, 6).await;
    rig.stop().await;
    let mut texts: Vec<_> =
        tape.texts().iter().map(|it| it.lines().next().unwrap().to_owned()).collect();
    texts.sort();
    assert_eq!(texts, ["by post", "by reply", "by role", "directly", "last", "zero"]);
}
