//! The one server to answer in.

use papercup_bot::GuildId;
use papercup_testkit::discord::Discord;
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn another_server_gets_no_answer_also_to_messages_that_were_missed() {
    let mut rig = Rig::started().await;
    let channel = rig.discord.add_text_channel("elsewhere");
    rig.command(channel, "bind", json!({})).await;
    rig.owner.say(channel, "first");
    rig.discord.bot_says("got: first").await;
    rig.stop().await;

    rig.discord.put_in_guild(channel, Discord::GUILD + 1000);
    rig.owner.say(channel, "missed, from outside");
    let fetch = format!("GET channels/{channel}");
    let fetches = rig.discord.log().iter().filter(|line| line.contains(&fetch)).count();
    rig.start(|bot| bot.with_guild(GuildId::new(Discord::GUILD))).await;
    // Its missed messages, and then the channel itself.
    rig.discord.logged(&fetch, fetches + 2).await;
    rig.owner.mention(channel, "live, from outside");

    rig.discord.put_in_guild(channel, Discord::GUILD);
    rig.owner.say(channel, "last");
    rig.discord.bot_says("got: last").await;
    rig.stop().await;
    assert!(rig.said("from outside").is_empty());
}
