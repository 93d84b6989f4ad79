//! The screen's side of the desk: it runs what the user types, and follows them from session to session.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use papercup_agent::{
    AgentError, Desk, Frontend, Placement, Reply, Role, SpeakerAgent, Submission,
};
use papercup_backend::{Mode, async_trait};
use tokio::sync::mpsc;

use super::{
    Outbox,
    phone::Phone,
    ui::{Kind, Tally, Update},
};
use crate::desk::Choice;

const RECALLED_MESSAGES: u32 = 30;
/// Extensions work and spend in other processes, so these figures are looked up.
const TALLY_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Seat {
    pub(super) outbox: Outbox,
    pub(super) phone: Arc<Phone>,
    /// Takes the replies that are not spoken.
    pub(super) replies: mpsc::Sender<Reply>,
}

#[async_trait]
impl Frontend for Seat {
    /// Going to another session never turns the microphone on or off by itself.
    fn mode(&self, _: Option<Mode>) -> Mode {
        if self.phone.call().is_some() { Mode::Voice } else { Mode::Text }
    }

    async fn confirm(&self, question: &str) -> bool {
        self.outbox.confirm(question).await
    }

    async fn connect(&self, agent: &SpeakerAgent) -> Result<Option<String>, AgentError> {
        let store = agent.switchboard().store();
        for message in store.transcript(agent.id(), RECALLED_MESSAGES).await? {
            let kind = match message.role {
                Role::User => Kind::You,
                Role::Agent => Kind::Agent,
                Role::Voice => Kind::Voice,
                _ => Kind::Note,
            };
            self.outbox.line(kind, message.text).await;
        }
        match agent.status().mode {
            Mode::Voice => self.phone.start(agent).await.map_err(super::refusal)?,
            _ => self.phone.stop().await,
        }
        Ok(None)
    }

    async fn disconnect(&self) {
        self.phone.stop().await;
    }

    async fn say(&self, text: &str) -> Result<(), AgentError> {
        let no_call =
            || AgentError::refused("there is no call to say it in; start one with /voice");
        self.phone.call().ok_or_else(no_call)?.say(text)
    }
}

impl Seat {
    /// Opens the first session, and then takes each line after the one before it.
    pub(super) async fn serve(
        &self,
        desk: &Desk,
        (name, choices): Choice,
        mut lines: mpsc::Receiver<String>,
    ) -> Result<()> {
        self.outbox.send(Update::Busy(Some("starting".into()))).await;
        for notice in desk.pickup(name, choices).await?.1 {
            self.outbox.line(Kind::Note, notice).await;
        }
        loop {
            self.outbox.send(Update::Busy(None)).await;
            let Some(line) = lines.recv().await else { return Ok(()) };
            let command = line.split_whitespace().next().filter(|_| Desk::is_command(&line));
            self.outbox.send(Update::Busy(command.map(String::from))).await;
            self.take(desk, line).await;
        }
    }

    pub(super) async fn take(&self, desk: &Desk, line: String) {
        if let Err(error) = self.try_take(desk, line).await {
            self.outbox.line(Kind::Problem, error).await;
        }
    }

    async fn try_take(&self, desk: &Desk, mut line: String) -> Result<(), AgentError> {
        if Desk::is_command(&line) {
            let output = desk.run_line(&line).await?;
            self.outbox.output(&output).await;
            let Some(prompt) = output.prompt else { return Ok(()) };
            line = prompt;
        }
        let mut message = Submission::from(line);
        message.steer = true;
        match self.phone.call() {
            Some(call) => _ = call.send(message).await?,
            None => {
                let reply = desk.agent()?.turn(message).await?;
                // The screen shows a queued message as waiting, which a power cut must not undo.
                let synced = match reply.placement() {
                    Placement::Queued => desk.switchboard().store().sync().await,
                    _ => Ok(()),
                };
                self.replies.send(reply).await.ok();
                synced?;
            }
        }
        Ok(())
    }

    /// Keeps today's cost and the running extensions up to date.
    pub(super) async fn keep_tally(&self, desk: &Desk) -> Infallible {
        let mut shown = Tally::default();
        loop {
            match tally(desk).await {
                Ok(tally) if tally == shown => {}
                Ok(tally) => {
                    shown = tally.clone();
                    self.outbox.send(Update::Tally(tally)).await;
                }
                Err(error) => tracing::debug!(%error, "could not look up the day's figures"),
            }
            tokio::time::sleep(TALLY_PERIOD).await;
        }
    }
}

async fn tally(desk: &Desk) -> Result<Tally, AgentError> {
    let (board, session) = (desk.switchboard(), desk.agent().ok().map(|agent| agent.id()));
    let extensions = board.extensions(session).await?.into_iter();
    Ok(Tally {
        usd_today: board.budget().usd_today().await?,
        extensions: extensions.filter(|it| it.state.is_active()).map(|it| it.name).collect(),
    })
}
