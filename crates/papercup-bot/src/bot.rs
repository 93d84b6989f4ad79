use std::{fmt, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use futures_util::future::join_all;
use papercup_agent::{Redactor, Switchboard};
use secrecy::ExposeSecret;
use serde::Deserialize;
use twilight_gateway::{ConfigBuilder, Shard, ShardId};
use twilight_model::gateway::connection_info::BotConnectionInfo;

use crate::{
    Account, BotBuilder, GuildId, UserId,
    access::Access,
    account,
    calls::Phone,
    error::{BotError, Result},
    gateway,
    hub::Hub,
    lock,
    missed::Missed,
    news,
    records::Records,
    rest::Request,
    slash,
};

/// How long the last messages get to go out.
const TIME_TO_FLUSH: Duration = Duration::from_secs(10);

/// A Discord bot in front of a [`Switchboard`], whose commands become its slash commands.
pub struct Bot {
    account: Account,
    board: Switchboard,
    users: Vec<UserId>,
    guild: Option<GuildId>,
    idle_time: Duration,
    pub(crate) phone: Phone,
}

impl Bot {
    /// A text-only bot that admits its application's owner and nobody else.
    pub fn new(account: Account, board: Switchboard) -> Self {
        let (idle_time, phone) = (Duration::from_secs(5 * 60), Phone::default());
        Self { account, board, users: Vec::new(), guild: None, idle_time, phone }
    }

    /// For a bot with commands, tools, hooks or backends of its own. It keeps its sessions in
    /// `state_folder`.
    pub fn builder(account: Account, state_folder: impl Into<PathBuf>) -> BotBuilder {
        BotBuilder::new(account, state_folder.into())
    }

    /// Admits these users or bots instead of the owner. With none, the owner stays.
    #[must_use]
    pub fn with_allowed_users(mut self, users: impl IntoIterator<Item = UserId>) -> Self {
        self.users = users.into_iter().collect();
        self
    }

    /// Answers in this server and in direct messages, and in no other server.
    #[must_use]
    pub fn with_guild(mut self, guild: GuildId) -> Self {
        self.guild = Some(guild);
        self
    }

    /// How long a text session's agent keeps running after its last use: by default five minutes,
    /// and at least a second. The next message starts it again.
    #[must_use]
    pub fn with_idle_time(mut self, time: Duration) -> Self {
        self.idle_time = time.max(Duration::from_secs(1));
        self
    }

    /// Its switchboard.
    pub fn switchboard(&self) -> &Switchboard {
        &self.board
    }

    /// Runs until `stop` resolves. Then it hangs up its calls and stops every agent of its
    /// switchboard. Text sessions go on in the next run.
    ///
    /// # Errors
    /// If Discord cannot be reached at the start, or refuses the token or an intent at any time.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let (running, mut shard) = tokio::select! {
            started = self.start() => started?,
            () = &mut stop => return Ok(()),
        };
        let hub = &running.0;
        let stopped = async {
            stop.await;
            shut_down(hub).await;
        };
        // The gateway is needed to leave voice channels, so it goes on during a shutdown.
        let failure = tokio::select! {
            failure = gateway::listen(hub, &mut shard) => Some(failure),
            () = stopped => None,
        };
        match failure {
            Some(_) => shut_down(hub).await,
            None => gateway::close(&mut shard).await,
        }
        failure.map_or(Ok(()), Err)
    }

    async fn start(self) -> Result<(Running, Shard)> {
        #[derive(Deserialize)]
        struct Me {
            id: UserId,
        }

        let Self { account, board, mut users, guild, idle_time, phone } = self;
        let rest = account.rest()?;
        let (application, checkup) = account::inspect(&rest, guild).await?;
        for problem in checkup.problems {
            match problem {
                BotError::MissingIntent => return Err(problem),
                BotError::NotInvited { .. } if guild.is_some() => return Err(problem),
                _ => tracing::warn!("{problem}"),
            }
        }
        if users.is_empty() {
            users.extend(account::owner(&application));
        }
        slash::register(&rest, &board, application.id, guild).await?;
        let me: Me = rest.fetch(Request::get("users/@me")).await?;
        let address: BotConnectionInfo = rest.fetch(Request::get("gateway/bot")).await?;
        let records = Records::load(board.store().clone()).await?;
        let missed = Missed::load(board.store().clone()).await?;

        let config = ConfigBuilder::new(account.token().expose_secret().into(), gateway::INTENTS);
        let shard = Shard::with_config(ShardId::ONE, config.proxy_url(address.url).build());
        let downloads = reqwest::Client::builder().no_proxy().build();
        let secrets = board.config().secrets.iter().chain([account.token()]).cloned();
        let redactor = Redactor::new(secrets);
        let running = Running(Arc::new(Hub {
            board,
            redactor,
            rest,
            downloads: downloads.map_err(|error| BotError::unreachable(&error))?,
            gateway: shard.sender(),
            me: me.id,
            access: Access { users: users.into(), guild },
            idle_time,
            phone,
            records,
            followers: Default::default(),
            consents: Default::default(),
            changes: Default::default(),
            missed,
            places: Default::default(),
            stopping: Default::default(),
            stopped: Default::default(),
        }));
        running.0.missed.save().await?;
        news::start(&running.0).await?;
        running.0.spawn(running.0.board.clone().patrol_extensions(running.0.stopping.clone()));
        Ok((running, shard))
    }
}

impl fmt::Debug for Bot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { users, guild, .. } = self;
        f.debug_struct("Bot").field("users", users).field("guild", guild).finish_non_exhaustive()
    }
}

async fn shut_down(hub: &Hub) {
    hub.stopping.cancel();
    if let Err(error) = hub.missed.save().await {
        tracing::warn!("{error}");
    }
    let places: Vec<_> = lock(&hub.places).values().cloned().collect();
    let hang_ups: Vec<_> = places.iter().map(|place| place.shut_down()).collect();
    tokio::time::timeout(TIME_TO_FLUSH, join_all(hang_ups)).await.ok();
    hub.board.shut_down().await;
    let flushes: Vec<_> = places.iter().map(|place| place.flush()).collect();
    tokio::time::timeout(TIME_TO_FLUSH, join_all(flushes)).await.ok();
}

/// Ends the bot's tasks, also if [`Bot::run`] is dropped.
struct Running(Arc<Hub>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.stopping.cancel();
        self.0.stopped.cancel();
        lock(&self.0.places).clear();
    }
}
