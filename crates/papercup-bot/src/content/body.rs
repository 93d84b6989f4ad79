//! The parts of one message as text: its words, embeds, components, poll and stickers.

use twilight_model::{
    channel::{
        Attachment, Message,
        message::{Component, Embed, Mention, MessageSnapshot, MessageSticker},
    },
    poll::Poll,
};

use super::markup::plain_name;

#[derive(Default)]
pub(super) struct Body {
    /// Its markup is still raw.
    pub(super) text: String,
    pub(super) mentions: Vec<Mention>,
    pub(super) files: Vec<Attachment>,
}

impl Body {
    /// What the author wrote, without forwarded messages and link previews.
    pub(super) fn written(message: &Message) -> Self {
        let embeds = message.embeds.iter().filter(|embed| !is_preview(message, embed));
        let lines = [message.content.clone()]
            .into_iter()
            .chain(embeds.map(embed))
            .chain(message.components.iter().map(component))
            .chain(message.poll.iter().map(poll))
            .chain(message.sticker_items.iter().map(sticker));
        Self {
            text: join(lines),
            mentions: message.mentions.clone(),
            files: message.attachments.clone(),
        }
    }

    pub(super) fn forwarded(MessageSnapshot { message, .. }: &MessageSnapshot) -> Self {
        let lines = [message.content.clone()]
            .into_iter()
            .chain(message.embeds.iter().map(embed))
            .chain(message.components.iter().map(component))
            .chain(message.sticker_items.iter().map(sticker));
        Self {
            text: join(lines),
            mentions: message.mentions.clone(),
            files: message.attachments.clone(),
        }
    }

    /// What Discord took from the pages that the message links to.
    pub(super) fn previews(message: &Message) -> Option<Self> {
        let text = join(message.embeds.iter().filter(|it| is_preview(message, it)).map(embed));
        (!text.is_empty()).then(|| Self { text, ..Self::default() })
    }
}

/// Only bots can write embeds. A preview's type does not tell, since it can be `rich` too.
fn is_preview(message: &Message, embed: &Embed) -> bool {
    let is_linked = embed.url.as_ref().is_some_and(|url| message.content.contains(url));
    !message.author.bot || embed.kind != "rich" || is_linked
}

fn embed(embed: &Embed) -> String {
    let author = embed.author.as_ref().map(|author| author.name.clone());
    let head = [author, embed.title.clone(), embed.url.clone(), embed.description.clone()];
    let fields = embed.fields.iter().map(|field| format!("{}: {}", field.name, field.value));
    let image = embed.image.as_ref().map(|image| format!("Picture: {}", image.url));
    let footer = embed.footer.as_ref().map(|footer| footer.text.clone());
    join(head.into_iter().flatten().chain(fields).chain(image).chain(footer))
}

fn component(part: &Component) -> String {
    match part {
        Component::TextDisplay(text) => text.content.clone(),
        Component::ActionRow(row) => join(row.components.iter().map(component)),
        Component::Container(container) => join(container.components.iter().map(component)),
        Component::Section(section) => {
            join(section.components.iter().chain([&*section.accessory]).map(component))
        }
        Component::Button(button) => {
            let words: Vec<_> = button.label.iter().chain(&button.url).cloned().collect();
            format!("Button: {}", words.join(" "))
        }
        Component::SelectMenu(menu) => {
            join(menu.options.iter().flatten().map(|option| format!("Choice: {}", option.label)))
        }
        Component::MediaGallery(gallery) => {
            join(gallery.items.iter().map(|item| format!("Picture: {}", item.media.url)))
        }
        Component::Thumbnail(thumbnail) => format!("Picture: {}", thumbnail.media.url),
        Component::File(file) => format!("File: {}", file.file.url),
        _ => String::new(),
    }
}

fn poll(poll: &Poll) -> String {
    let question = poll.question.text.iter().map(|text| format!("Poll: {text}"));
    let answers = poll.answers.iter().filter_map(|answer| answer.poll_media.text.as_ref());
    join(question.chain(answers.map(|text| format!("- {text}"))))
}

fn sticker(sticker: &MessageSticker) -> String {
    format!("Sticker: {}", plain_name(&sticker.name))
}

fn join(lines: impl Iterator<Item = String>) -> String {
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
