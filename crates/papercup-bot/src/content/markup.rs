//! Turns markup such as `<@123>` into the names that the user saw.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use regex_lite::{Captures, Regex};
use twilight_model::{channel::message::Mention, util::Timestamp};

use crate::{ChannelId, GuildId, RoleId, UserId, hub::Hub, lookup::Role};

const MOST_CHANNELS_LOOKED_UP: usize = 10;
const LONGEST_NAME: usize = 40;

/// Code and escapes come first, so that markup in them stays as it is.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let markup = r"<(?<kind>@[!&]?|#|t:|a?:(?<emoji>\w+):|(?<command>/[^:<>\n]+):)(?<number>\d+)(?::[a-zA-Z])?>";
    Regex::new(&format!(r"(?s)```.*?```|``.*?``|`[^`]*`|\\.|{markup}")).expect("a valid pattern")
});

#[derive(PartialEq)]
pub(crate) enum Markup {
    User(UserId),
    Role(RoleId),
    Channel(ChannelId),
    /// An emoji, a time or a command, as it reads.
    Text(String),
}

impl Markup {
    pub(crate) fn find(text: &str) -> Vec<(Range<usize>, Self)> {
        let tokens = TOKEN.captures_iter(text);
        tokens.filter_map(|token| Some((token.get(0)?.range(), Self::parse(&token)?))).collect()
    }

    fn parse(token: &Captures) -> Option<Self> {
        let part = |name| token.name(name).map(|part| part.as_str());
        let number = part("number")?;
        Some(match (part("kind")?, part("emoji")) {
            ("@" | "@!", _) => Self::User(number.parse().ok()?),
            ("@&", _) => Self::Role(number.parse().ok()?),
            ("#", _) => Self::Channel(number.parse().ok()?),
            ("t:", _) => {
                let time = Timestamp::from_secs(number.parse().ok()?).ok()?;
                Self::Text(time.iso_8601().with_microseconds(false).to_string())
            }
            (_, Some(emoji)) => Self::Text(format!(":{emoji}:")),
            _ => Self::Text(part("command")?.into()),
        })
    }
}

/// Looks up each name once.
pub(super) struct Names<'a> {
    hub: &'a Hub,
    guild: Option<GuildId>,
    roles: Option<Vec<Role>>,
    channels: HashMap<ChannelId, Option<String>>,
}

/// What becomes of a mention of the bot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OwnMention {
    Dropped,
    Named,
}

impl<'a> Names<'a> {
    pub(super) fn new(hub: &'a Hub, guild: Option<GuildId>) -> Self {
        Self { hub, guild, roles: None, channels: HashMap::new() }
    }

    /// Markup whose name cannot be found stays as it is.
    pub(super) async fn fill_in(
        &mut self,
        text: &str,
        users: &[Mention],
        own: OwnMention,
    ) -> String {
        let (mut filled, mut done) = (String::new(), 0);
        for (range, markup) in Markup::find(text) {
            if let Some(name) = self.name(markup, users, own).await {
                filled += &text[done..range.start];
                filled += &name;
                done = range.end;
            }
        }
        (filled + &text[done..]).trim().into()
    }

    async fn name(&mut self, markup: Markup, users: &[Mention], own: OwnMention) -> Option<String> {
        let (me, drops_own) = (self.hub.me, own == OwnMention::Dropped);
        let (sign, name, id) = match markup {
            Markup::Text(text) => return Some(text),
            Markup::User(id) if id == me && drops_own => return Some(String::new()),
            Markup::User(id) => ('@', &users.iter().find(|user| user.id == id)?.name, id.get()),
            Markup::Role(id) => {
                let role = self.role(id).await?;
                if role.belongs_to(me) && drops_own {
                    return Some(String::new());
                }
                ('@', &role.name, id.get())
            }
            Markup::Channel(id) => ('#', self.channel(id).await?, id.get()),
        };
        Some(format!("{sign}{} (id {id})", plain_name(name).replace(' ', "-")))
    }

    async fn role(&mut self, id: RoleId) -> Option<&Role> {
        if self.roles.is_none() {
            self.roles = Some(self.hub.rest.roles(self.guild?).await.unwrap_or_default());
        }
        self.roles.as_ref()?.iter().find(|role| role.id == id)
    }

    async fn channel(&mut self, id: ChannelId) -> Option<&String> {
        if !self.channels.contains_key(&id) && self.channels.len() < MOST_CHANNELS_LOOKED_UP {
            self.channels.insert(id, self.hub.rest.channel(id).await.ok().and_then(|it| it.name));
        }
        self.channels.get(&id)?.as_ref()
    }
}

/// A name that a stranger may have chosen, made fit to stand among the user's own words.
pub(super) fn plain_name(name: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || " ._".contains(c) { c } else { '-' };
    name.chars().take(LONGEST_NAME).map(plain).collect()
}
