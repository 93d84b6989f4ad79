//! Finds the other messages that a message refers to.

use std::sync::LazyLock;

use regex_lite::Regex;
use twilight_model::channel::{Message, message::MessageType};

use super::{body::Body, quote::Quote};
use crate::{
    error::{BotError, Result},
    hub::Hub,
    key::MessageKey,
    snowflake,
};

const MOST_LINKS: usize = 5;
/// Discord sends a forward's comment at once, as a message of its own.
const SECONDS_TO_COMMENT: u64 = 60;

const REPLIED: &str = "the message that this one replies to";
const LINKED: &str = "a message that this one links to";
const THREAD_TITLE: &str = "the title of this thread";
const THREAD_START: &str = "the message that started this thread";
const PRECEDING: &str = "the message before this one";

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let link = r"https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:\d+|@me)/(\d+)/(\d+)";
    Regex::new(link).expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct Sources {
    pub(super) quotes: Vec<Quote>,
    /// A sentence for each one that could not be read.
    pub(super) problems: Vec<String>,
}

impl Sources {
    /// What led up to a message counts only if it `is_first` of its session in its channel.
    pub(super) async fn find(hub: &Hub, message: &Message, is_first: bool) -> Self {
        let mut found = Self { quotes: Quote::inside(message), problems: Vec::new() };
        found.add(hub, REPLIED, replied_to(hub, message).await);
        let links = links(&message.content);
        for &key in links.iter().take(MOST_LINKS) {
            found.add(hub, LINKED, linked(hub, message, key).await.map(Some));
        }
        if links.len() > MOST_LINKS {
            found.problems.push(format!("Only the first {MOST_LINKS} linked messages were read."));
        }
        if is_first && message.guild_id.is_some() {
            let start = found.thread_start(hub, message).await;
            found.add(hub, THREAD_START, start);
            found.add(hub, PRECEDING, commented_forward(hub, message).await);
        }
        found
    }

    fn add(&mut self, hub: &Hub, source: &'static str, message: Result<Option<Message>>) {
        let why = match message {
            Ok(None) => return,
            Ok(Some(message)) => {
                return self.quotes.extend(Quote::of_message(hub, source, &message));
            }
            Err(error) if error.is_gone() => "it has been deleted".into(),
            Err(error) => error.to_string(),
        };
        self.problems.push(format!("Note: {source} could not be read: {why}."));
    }

    /// Also adds the title. The bot's own threads start with nothing that the agent lacks.
    async fn thread_start(&mut self, hub: &Hub, message: &Message) -> Result<Option<Message>> {
        let thread = hub.rest.channel(message.channel_id).await?;
        if !thread.kind.is_thread() || thread.owner_id == Some(hub.me) {
            return Ok(None);
        }
        let title = Body { text: thread.name.unwrap_or_default(), ..Body::default() };
        self.quotes.push(Quote::anonymous(THREAD_TITLE, title));
        let start = snowflake::just_before(thread.id.cast());
        match hub.rest.messages_after(thread.id, start, 1).await?.pop() {
            Some(first) if first.kind == MessageType::ThreadStarterMessage => {
                referenced(hub, &first).await
            }
            first => Ok(first.filter(|first| first.id < message.id)),
        }
    }
}

/// `None` if the message is no reply.
pub(crate) async fn replied_to(hub: &Hub, message: &Message) -> Result<Option<Message>> {
    if message.kind == MessageType::Reply { referenced(hub, message).await } else { Ok(None) }
}

/// Discord may leave the message out, and gives null for a deleted one.
async fn referenced(hub: &Hub, message: &Message) -> Result<Option<Message>> {
    if let Some(referenced) = &message.referenced_message {
        return Ok(Some((**referenced).clone()));
    }
    let ids = message.reference.as_ref().and_then(|it| it.channel_id.zip(it.message_id));
    let Some((channel, message)) = ids else { return Ok(None) };
    hub.rest.message(MessageKey { channel, message }).await.map(Some)
}

fn links(text: &str) -> Vec<MessageKey> {
    let mut keys = Vec::new();
    for link in LINK.captures_iter(text) {
        if let (Ok(channel), Ok(message)) = (link[1].parse(), link[2].parse())
            && !keys.contains(&MessageKey { channel, message })
        {
            keys.push(MessageKey { channel, message });
        }
    }
    keys
}

/// The bot can read more than it should pass on: other people's DMs, and other servers.
async fn linked(hub: &Hub, from: &Message, key: MessageKey) -> Result<Message> {
    if key.channel != from.channel_id {
        let guild = hub.rest.channel(key.channel).await?.guild_id;
        if guild.is_none() || !hub.access.admits(from.author.id, guild) {
            return Err(BotError::OutOfReach);
        }
    }
    hub.rest.message(key).await
}

/// A forward cannot mention the bot, but the comment that follows it can.
async fn commented_forward(hub: &Hub, comment: &Message) -> Result<Option<Message>> {
    Ok(hub.rest.message_before(MessageKey::of(comment)).await?.filter(|before| {
        !before.message_snapshots.is_empty()
            && before.author.id == comment.author.id
            && snowflake::seconds_between(before.id, comment.id) < SECONDS_TO_COMMENT
    }))
}
