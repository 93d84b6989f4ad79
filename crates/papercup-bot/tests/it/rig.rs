//! A bot in this process, on the stand-in, with a backend that does what its prompt says.

use std::time::Duration;

use papercup_agent::{SessionSettings, SpeakerAgent, Store, Switchboard, SwitchboardConfig};
use papercup_backend::*;
use papercup_bot::{Account, Bot, BotError};
use papercup_testkit::discord::{Discord, Id, Message, User};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{sync::oneshot, task::JoinHandle};

pub(crate) const SECRET: &str = "correct horse battery!";

const fn puppet(id: &'static str, capabilities: &'static [Capability]) -> BackendInfo {
    BackendInfo::new(id, "", |_| Ok(Box::new(Puppet))).with_capabilities(capabilities)
}

const PUPPET: BackendInfo = puppet(
    "puppet",
    &[Capability::Approvals, Capability::ReadOnly, Capability::ConfinedReads, Capability::Images],
);
/// Enforces nothing, and so needs consent.
pub(crate) const LOOSE: BackendInfo = puppet("loose", &[]);

struct Puppet;

#[async_trait]
impl AgentBackend for Puppet {
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let (verb, rest) = prompt.text.split_once(' ').unwrap_or((&prompt.text, ""));
        match verb {
            "panic" => panic!("a bug in the backend"),
            "hang" => {
                turn.text("hanging ").await;
                turn.unless_cancelled(std::future::pending::<()>()).await;
                return Ok(StopReason::Cancelled);
            }
            "run" => {
                let decision = turn.ask(Action::Command { command: rest.into() }).await;
                turn.text(format!("decided: {decision:?}")).await;
            }
            "edit" => {
                let edit = Action::Edit { paths: vec![rest.into()], diff: "+a\u{200b}b".into() };
                turn.ask(edit).await;
            }
            "drip" => {
                let (id, name) = (ToolCallId("1".into()), "Grep".into());
                turn.emit(TurnEvent::ToolStart(ToolCall { id, name, input: rest.into() })).await;
                for word in 0..100 {
                    turn.text(format!("word{word} ")).await;
                    tokio::time::sleep(Duration::from_millis(40)).await;
                }
            }
            "code" => {
                let lines = (0..rest.parse().unwrap()).map(|n| format!("let line{n} = {n};\n"));
                turn.text(format!("```rust\n{}```\nThe end.", lines.collect::<String>())).await;
            }
            _ => {
                let images: String = prompt.images.iter().map(|it| it.media_type.clone()).collect();
                turn.text(format!("got: {}{images}", prompt.text)).await;
            }
        }
        Ok(StopReason::Finished)
    }
}

type Run = JoinHandle<Result<(), BotError>>;

pub(crate) struct Rig {
    pub(crate) discord: Discord,
    pub(crate) owner: User,
    pub(crate) root: TempDir,
    running: Option<(oneshot::Sender<()>, Run)>,
}

impl Rig {
    pub(crate) async fn new() -> Self {
        let (discord, root) = (Discord::start().await, tempfile::tempdir().unwrap());
        discord.set_acknowledgement_deadline(Duration::from_secs(60));
        std::fs::create_dir_all(root.path().join("project/parser")).unwrap();
        Self { owner: discord.owner(), discord, root, running: None }
    }

    pub(crate) async fn started() -> Self {
        let mut rig = Self::new().await;
        rig.start(|bot| bot).await;
        rig
    }

    pub(crate) fn account(&self, token: &str) -> Account {
        Account::new(token).with_api_url(self.discord.api_url()).unwrap()
    }

    /// As another process would open it.
    pub(crate) async fn board(&self) -> Switchboard {
        let mut config = SwitchboardConfig::default();
        config.defaults.backend = Some(PUPPET.id.into());
        config.defaults.directories = vec![self.root.path().join("project")];
        config.secrets = vec![SECRET.into()];
        let store = Store::open(self.root.path().join("state")).await.unwrap();
        Switchboard::new(Registry::new([PUPPET, LOOSE]).unwrap(), store, config)
    }

    pub(crate) async fn bot(&self) -> Bot {
        Bot::new(self.account(Discord::TOKEN), self.board().await)
    }

    pub(crate) async fn start(&mut self, set_up: impl FnOnce(Bot) -> Bot) {
        let bot = set_up(self.bot().await);
        self.run(bot).await;
    }

    pub(crate) async fn run(&mut self, bot: Bot) {
        let (stop, stopped) = oneshot::channel();
        self.running = Some((stop, tokio::spawn(bot.run(async { _ = stopped.await }))));
        self.discord.online().await;
    }

    /// Runs a bot on a runtime of its own until `work` is done, and drops it as a crash would.
    pub(crate) async fn crash_after<T>(&self, work: impl Future<Output = T>) -> T {
        self.crash(self.bot().await, work).await
    }

    /// The same with a given bot.
    pub(crate) async fn crash<T>(&self, bot: Bot, work: impl Future<Output = T>) -> T {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.spawn(bot.run(std::future::pending()));
        self.discord.online().await;
        let value = work.await;
        tokio::task::spawn_blocking(move || drop(runtime)).await.unwrap();
        self.discord.offline().await;
        value
    }

    pub(crate) async fn stop(&mut self) {
        let (stop, running) = self.running.take().unwrap();
        drop(stop);
        running.await.unwrap().unwrap();
        self.discord.offline().await;
    }

    /// Stops the bot, and checks that it kept Discord's rules and pinged nobody.
    pub(crate) async fn finish(&mut self) {
        self.stop().await;
        self.discord.assert_no_violations();
        assert_eq!(self.discord.pings(), Vec::<String>::new());
    }

    /// The owner's command, and the response.
    pub(crate) async fn command(&self, channel: Id, name: &str, options: Value) -> Message {
        self.owner.command(channel, name, options).response().await
    }

    /// Opens a session on `board` as soon as the bot has let go of it.
    pub(crate) async fn when_free(&self, board: &Switchboard, name: &str) -> SpeakerAgent {
        let take = async {
            loop {
                match board.pickup(Some(name.parse().unwrap()), SessionSettings::default()).await {
                    Ok((agent, _)) => break agent,
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(120), take).await.unwrap()
    }

    /// The bot's messages that contain `text`.
    pub(crate) fn said(&self, text: &str) -> Vec<Message> {
        let messages = self.discord.messages().into_iter();
        messages
            .filter(|message| message.author == Discord::BOT && message.contains(text))
            .collect()
    }
}
