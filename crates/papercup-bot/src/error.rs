use papercup_agent::{AgentError, StoreError};
use papercup_backend::RegistryError;

const PORTAL: &str = "https://discord.com/developers/applications";

pub(crate) type Result<T, E = BotError> = std::result::Result<T, E>;

/// Why the bot could not do something. Each message names its fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BotError {
    /// Discord does not know the token.
    #[error(
        "Discord refused the token; open your application at {PORTAL}, choose Bot, then Reset Token, and put the new one in DISCORD_TOKEN"
    )]
    BadToken,
    /// The bot may not read what people write.
    #[error(
        "the bot may not read messages; open your application at {PORTAL}, choose Bot, and turn on Message Content Intent"
    )]
    MissingIntent,
    /// The bot has not been added to the server.
    #[error("the bot is not in {server}; add it with {invite_link}")]
    NotInvited {
        /// Which, in words.
        server: String,
        /// Adds the bot with the permissions that it needs.
        invite_link: String,
    },
    /// The bot lacks permissions.
    #[error("the bot needs these permissions in {place}: {needed}; grant them to its role there")]
    Forbidden {
        /// Where, in words.
        place: String,
        /// Their names, as Discord shows them.
        needed: String,
    },
    /// A link leads to a message that the bot does not pass on.
    #[error(
        "it is in another conversation's DM, or in a server where the bot does not answer; forward it instead"
    )]
    OutOfReach,
    /// Discord refused a request for another reason.
    #[error("Discord refused a request: {message} (code {code})")]
    Refused {
        /// Discord's error code.
        code: u64,
        /// Discord's words.
        message: String,
    },
    /// There was no usable answer.
    #[error("cannot reach Discord: {0}; check the network")]
    Unreachable(String),
    /// The gateway closed with a code after which reconnecting is not allowed.
    #[error("Discord closed the connection for good, with code {0}")]
    Closed(u16),
    /// The address given to [`Account::with_api_url`](crate::Account::with_api_url) is none.
    #[error("the address of Discord's API must be like https://discord.com, with no path")]
    ApiUrl,
    /// The store could not be used.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Two backends have one id.
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

impl BotError {
    pub(crate) const UNKNOWN_CHANNEL: u64 = 10003;
    const UNKNOWN_MESSAGE: u64 = 10008;
    pub(crate) const ALREADY_ACKNOWLEDGED: u64 = 40060;
    pub(crate) const THREAD_EXISTS: u64 = 160_004;

    pub(crate) fn has_code(&self, wanted: u64) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// Whether the message or its channel has been deleted.
    pub(crate) fn is_gone(&self) -> bool {
        self.has_code(Self::UNKNOWN_MESSAGE) || self.has_code(Self::UNKNOWN_CHANNEL)
    }

    /// Says what lies at the root of `error`.
    pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last();
        Self::Unreachable(root.unwrap_or(error).to_string())
    }
}

impl From<BotError> for AgentError {
    fn from(error: BotError) -> Self {
        Self::refused(error)
    }
}
