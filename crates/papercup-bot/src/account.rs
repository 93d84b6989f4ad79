//! The bot's token, and whether Discord is set up for it.

use std::{sync::Arc, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use twilight_http::Client;
use twilight_http_ratelimiting::RateLimiter;
use twilight_model::{
    guild::Permissions,
    oauth::{Application, ApplicationFlags},
    user::CurrentUserGuild,
};

use crate::{
    GuildId, UserId,
    error::{BotError, Result},
    rest::{Request, Rest},
};

/// Half of Discord's global limit, since one of its seconds can overlap two of twilight's.
const REQUESTS_PER_SECOND: u16 = 25;

const PERMISSIONS: [(Permissions, &str); 9] = [
    (Permissions::VIEW_CHANNEL, "View Channels"),
    (Permissions::SEND_MESSAGES, "Send Messages"),
    (Permissions::SEND_MESSAGES_IN_THREADS, "Send Messages in Threads"),
    (Permissions::CREATE_PUBLIC_THREADS, "Create Public Threads"),
    (Permissions::READ_MESSAGE_HISTORY, "Read Message History"),
    (Permissions::ADD_REACTIONS, "Add Reactions"),
    (Permissions::ATTACH_FILES, "Attach Files"),
    (Permissions::CONNECT, "Connect"),
    (Permissions::SPEAK, "Speak"),
];

/// A bot's login.
#[derive(Debug, Clone)]
pub struct Account {
    token: SecretString,
    /// A host, and whether it is reached without TLS.
    api: Option<(String, bool)>,
}

/// What Discord says about an [`Account`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Checkup {
    /// The application's name.
    pub name: String,
    /// Adds the bot to a server, with the permissions that it needs.
    pub invite_link: String,
    /// A missing intent, server or permission.
    pub problems: Vec<BotError>,
}

impl Account {
    /// The token may have `Bot ` in front.
    pub fn new(token: impl Into<SecretString>) -> Self {
        let token: SecretString = token.into();
        let bare = match token.expose_secret().trim().split_once(' ') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("bot") => rest.trim(),
            _ => token.expose_secret().trim(),
        };
        Self { token: bare.into(), api: None }
    }

    /// Uses a proxy or a stand-in instead of `https://discord.com`.
    ///
    /// # Errors
    /// If `url` is more or less than a scheme, a host and a port.
    pub fn with_api_url(self, url: &str) -> Result<Self> {
        let url = reqwest::Url::parse(url).map_err(|_| BotError::ApiUrl)?;
        if !matches!(url.scheme(), "http" | "https") || url.path() != "/" {
            return Err(BotError::ApiUrl);
        }
        Ok(Self { api: Some((url.authority().into(), url.scheme() == "http")), ..self })
    }

    /// The token, with nothing in front.
    pub fn token(&self) -> &SecretString {
        &self.token
    }

    /// Asks Discord about the intents, and the permissions in `guild` or else in every server.
    /// A channel's own overrides are not looked at.
    ///
    /// # Errors
    /// If the token is refused, or Discord cannot be reached.
    pub async fn check(&self, guild: Option<GuildId>) -> Result<Checkup> {
        Ok(inspect(&self.rest()?, guild).await?.1)
    }

    pub(crate) fn rest(&self) -> Result<Rest> {
        let token = self.token.expose_secret();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BotError::BadToken);
        }
        crate::install_tls();
        let mut client = Client::builder()
            .token(token.into())
            .timeout(Duration::from_secs(30))
            .ratelimiter(Some(RateLimiter::new(REQUESTS_PER_SECOND)));
        if let Some((host, is_plain)) = self.api.clone() {
            client = client.proxy(host, is_plain);
        }
        Ok(Rest(Arc::new(client.build())))
    }
}

pub(crate) async fn inspect(rest: &Rest, guild: Option<GuildId>) -> Result<(Application, Checkup)> {
    let application: Application = rest.fetch(Request::get("applications/@me")).await?;
    let mut guilds: Vec<CurrentUserGuild> = rest.fetch(Request::get("users/@me/guilds")).await?;
    guilds.retain(|joined| guild.is_none_or(|wanted| wanted == joined.id));
    let invite_link = format!(
        "https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands&permissions={}",
        application.id,
        PERMISSIONS.iter().map(|(permission, _)| permission.bits()).sum::<u64>(),
    );

    let mut problems = Vec::new();
    let reads = ApplicationFlags::GATEWAY_MESSAGE_CONTENT
        | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
    if !application.flags.is_some_and(|flags| flags.intersects(reads)) {
        problems.push(BotError::MissingIntent);
    }
    if guilds.is_empty() {
        let server = guild.map_or("any server".into(), |id| format!("the server {id}"));
        problems.push(BotError::NotInvited { server, invite_link: invite_link.clone() });
    }
    problems.extend(guilds.into_iter().filter_map(missing_permissions));
    let name = application.name.clone();
    Ok((application, Checkup { name, invite_link, problems }))
}

/// A team's application names a pseudo-user as its owner.
pub(crate) fn owner(application: &Application) -> Option<UserId> {
    match &application.team {
        Some(team) => Some(team.owner_user_id),
        None => application.owner.as_ref().map(|owner| owner.id),
    }
}

fn missing_permissions(guild: CurrentUserGuild) -> Option<BotError> {
    let lacks = |needed| !guild.permissions.intersects(needed | Permissions::ADMINISTRATOR);
    let missing: Vec<_> =
        PERMISSIONS.iter().filter(|(needed, _)| lacks(*needed)).map(|(_, name)| *name).collect();
    (!missing.is_empty()).then(|| BotError::Forbidden {
        place: format!("the server `{}`", guild.name),
        needed: missing.join(", "),
    })
}
