//! All that the stand-in knows, behind one lock, and waiting for it to change.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{Display, Write},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use tokio::{sync::Notify, time::timeout};

use super::{
    Channel, ChannelKind, Discord, Id, Message, Permission, Violation, commands::Commands,
    gateway::Session, interactions::Record, presence::Presence, rate_limits::RateLimits,
};

const PATIENCE: Duration = Duration::from_secs(120);
/// Snowflakes count milliseconds from the start of 2015.
pub(super) const EPOCH_MS: u64 = 1_420_070_400_000;

pub(super) struct Shared {
    world: Mutex<World>,
    changed: Notify,
}

impl Shared {
    pub(super) fn new(world: World) -> Arc<Self> {
        Arc::new(Self { world: Mutex::new(world), changed: Notify::new() })
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&World) -> T) -> T {
        look(&self.world.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn change<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let result = act(&mut self.world.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.notify_waiters();
        result
    }

    pub(super) async fn wait<T>(
        &self,
        what: impl Display,
        find: impl Fn(&World) -> Option<T>,
    ) -> T {
        let found = timeout(PATIENCE, async {
            loop {
                let changed = self.changed.notified();
                if let Some(found) = self.read(&find) {
                    return found;
                }
                changed.await;
            }
        });
        let Ok(found) = found.await else {
            panic!("waited {PATIENCE:?} for {what}\n{}", self.read(World::account));
        };
        found
    }
}

pub(super) struct Account {
    pub(super) name: String,
    pub(super) is_bot: bool,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) api_url: String,
    pub(super) gateway_url: String,
    last_id: Id,
    pub(super) accounts: BTreeMap<Id, Account>,
    pub(super) team: Vec<Id>,
    pub(super) may_read_content: bool,
    pub(super) permissions: u64,
    pub(super) channels: BTreeMap<Id, Channel>,
    pub(super) messages: BTreeMap<Id, Message>,
    /// Of messages and channels.
    pub(super) deleted: BTreeSet<Id>,
    pub(super) omits_referenced_messages: bool,
    pub(super) commands: Commands,
    pub(super) interactions: BTreeMap<Id, Record>,
    pub(super) acknowledgement_deadline: Duration,
    pub(super) sessions: Vec<Session>,
    pub(super) heartbeat_interval: Duration,
    pub(super) rate_limits: RateLimits,
    pub(super) response_to_lose: Option<String>,
    /// The start of the requests that fail, and how many more do.
    pub(super) outage: Option<(String, usize)>,
    pub(super) presence: Presence,
    #[cfg(feature = "discord-voice")]
    pub(super) voice: super::voice::Voice,
    pub(super) pings: Vec<String>,
    pub(super) violations: Vec<Violation>,
    pub(super) log: Vec<String>,
}

impl World {
    pub(super) fn new(api_url: String, gateway_url: String) -> Self {
        let account = |name: &str, is_bot| Account { name: name.into(), is_bot };
        let channel = |id, name, kind| (id, Channel::new(id, name, kind));
        Self {
            api_url,
            gateway_url,
            accounts: [
                (Discord::BOT, account("bot", true)),
                (Discord::OWNER, account("owner", false)),
            ]
            .into(),
            channels: [
                channel(Discord::TEXT, "general", ChannelKind::Text),
                channel(Discord::VOICE, "General", ChannelKind::Voice),
            ]
            .into(),
            may_read_content: true,
            permissions: Permission::ALL,
            acknowledgement_deadline: Duration::from_secs(3),
            heartbeat_interval: Duration::from_millis(41_250),
            ..Self::default()
        }
    }

    pub(super) fn new_id(&mut self) -> Id {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let from_clock = (now.as_millis() as u64).saturating_sub(EPOCH_MS) << 22;
        self.last_id = from_clock.max(self.last_id + 1);
        self.last_id
    }

    /// An id whose timestamp is later than all so far.
    pub(super) fn next_moment(&mut self) -> Id {
        self.last_id += 1 << 22;
        self.new_id()
    }

    pub(super) fn add_account(&mut self, name: &str, is_bot: bool) -> Id {
        let id = self.new_id();
        self.accounts.insert(id, Account { name: name.into(), is_bot });
        id
    }

    pub(super) fn violate(&mut self, code: u32, what: impl Into<String>) {
        self.violations.push(Violation { code, what: what.into() });
    }

    /// What a test that has waited in vain needs to see.
    fn account(&self) -> String {
        let mut text = format!("violations: {:#?}\nlatest messages:\n", self.violations);
        for message in self.messages.values().skip(self.messages.len().saturating_sub(30)) {
            let (author, channel) = (&self.accounts[&message.author].name, message.channel);
            let Message { content, embeds, reactions, .. } = message;
            let labels: Vec<_> = message.buttons().into_iter().map(|b| b.label).collect();
            let _ = writeln!(
                text,
                "  {author} in {channel}: {content:?} {embeds:?} {labels:?} {reactions:?}"
            );
        }
        let latest = &self.log[self.log.len().saturating_sub(30)..];
        format!("{text}end of the log:\n  {}", latest.join("\n  "))
    }
}
