//! Makes a prompt of a message: the user's own words and files, and then all that it quotes.

pub(crate) mod attachments;
mod body;
pub(crate) mod markup;
mod quote;
mod sources;

use std::path::Path;

use papercup_agent::Result;
use papercup_backend::Prompt;
use twilight_model::channel::Message;

pub(crate) use self::sources::replied_to;
use self::{
    attachments::{Attachments, Taken},
    body::Body,
    markup::{Names, OwnMention},
    quote::Quote,
    sources::Sources,
};
use crate::{hub::Hub, place::Place, post::Post};

const NO_WORDS: &str = "[The user sent this with no words of their own.]";

/// What the user wrote, without the mention of the bot.
pub(crate) async fn own_words(hub: &Hub, message: &Message) -> String {
    let Body { text, mentions, .. } = Body::written(message);
    Names::new(hub, message.guild_id).fill_in(&text, &mentions, OwnMention::Dropped).await
}

/// `None` if the message holds nothing for the agent. Files may be saved in `project`.
///
/// A file of the user's own that cannot be taken is an error. What is only quoted and cannot be
/// read is left out, and both the agent and the user are told.
pub(crate) async fn prompt(
    place: &Place,
    project: Option<&Path>,
    message: &Message,
) -> Result<Option<Prompt>> {
    let hub = &*place.hub;
    let mut files = Attachments::new(hub, project, message)?;
    let mut parts = vec![own_words(hub, message).await];
    for file in &message.attachments {
        match files.take(file).await? {
            Taken::Speech(words) => {
                place.writer.post(Post::heard(&words)).await;
                parts.push(words);
            }
            Taken::Text(text) => parts.push(text),
            Taken::Picture => {}
        }
    }
    parts.retain(|part| !part.is_empty());

    let is_first = place.record().first.is_none_or(|first| first == message.id);
    // Messages are large, and a future that holds several would fill the stack of a debug build.
    let Sources { quotes, mut problems } = Box::pin(Sources::find(hub, message, is_first)).await;
    if parts.is_empty() && !quotes.is_empty() {
        parts.push(NO_WORDS.into());
    }
    parts.extend(problems.iter().map(|problem| format!("[{problem}]")));
    let mut names = Names::new(hub, message.guild_id);
    for quote in &quotes {
        parts.push(quotation(quote, &mut names, &mut files, &mut problems).await);
    }
    for problem in problems {
        place.writer.post(Post::aside(problem)).await;
    }

    let mut prompt = Prompt::from(parts.join("\n\n"));
    prompt.images = files.images;
    Ok((!prompt.text.is_empty() || !prompt.images.is_empty()).then_some(prompt))
}

async fn quotation(
    quote: &Quote,
    names: &mut Names<'_>,
    files: &mut Attachments<'_>,
    problems: &mut Vec<String>,
) -> String {
    let Body { text, mentions, files: attached } = &quote.body;
    let mut lines = vec![names.fill_in(text, mentions, OwnMention::Named).await];
    for file in attached {
        lines.push(match files.take(file).await {
            Ok(Taken::Speech(words)) => format!("A voice message says: {words}"),
            Ok(Taken::Text(text)) => text,
            Ok(Taken::Picture) => format!("Attached picture {} is from here.", files.images.len()),
            Err(error) => {
                problems.push(format!("Note: {error}."));
                format!("A file is missing: {error}")
            }
        });
    }
    quote.mark(lines.join("\n").trim())
}
