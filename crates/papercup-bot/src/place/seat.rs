//! A place as the commands see it.

use std::sync::Arc;

use papercup_agent::{AgentError, Frontend, Result, SessionId, SpeakerAgent};
use papercup_backend::{Mode, async_trait};
use twilight_model::channel::ChannelType;

use super::Place;
use crate::{MessageId, UserId, calls, news};

pub(crate) struct Seat {
    pub(crate) place: Arc<Place>,
    /// Who gave the command, and an id from that moment. `None` when the place itself opens its
    /// session, which then stays where it is.
    pub(crate) user: Option<(UserId, MessageId)>,
}

#[async_trait]
impl Frontend for Seat {
    fn mode(&self, last: Option<Mode>) -> Mode {
        let can_call = self.user.is_some_and(|(user, _)| self.place.hub.phone.can_call(user));
        if can_call { last.unwrap_or(Mode::Voice) } else { Mode::Text }
    }

    fn check(&self, mode: Mode, session: Option<SessionId>) -> Result<()> {
        match (self.user, mode) {
            (Some((user, _)), Mode::Voice) => calls::check(&self.place, user, session).map(drop),
            _ => Ok(()),
        }
    }

    async fn confirm(&self, question: &str) -> bool {
        self.place.hub.consents.ask(&self.place.outbox, question).await
    }

    async fn connect(&self, agent: &SpeakerAgent) -> Result<Option<String>> {
        let Some((user, now)) = self.user else { return Ok(None) };
        if agent.status().mode == Mode::Voice {
            return calls::start(&self.place, agent, user, now).await.map(|()| None);
        }
        if !self.place.wants_threads().await? {
            return self.place.hold(agent, now, false).await.map(|()| None);
        }
        let thread = self.thread_for(agent, user).await?;
        thread.hold(agent, now, false).await?;
        Ok(Some(format!("write to it in <#{}>", thread.id)))
    }

    async fn disconnect(&self) {
        self.place.log(self.place.close().await);
    }

    async fn say(&self, text: &str) -> Result<()> {
        let call = self.place.active_call();
        call.ok_or_else(|| AgentError::refused("there is no call here to say it in"))?.say(text)
    }
}

impl Seat {
    /// The thread that the session had under this channel, or a new one.
    async fn thread_for(&self, agent: &SpeakerAgent, user: UserId) -> Result<Arc<Place>> {
        let hub = &self.place.hub;
        if let Some(home) = news::home(hub, agent.id()).await? {
            let home = hub.place(home);
            let is_free = home.record().session.is_none_or(|held| held == agent.id());
            let parent = hub.rest.channel(home.id).await.ok().and_then(|channel| channel.parent_id);
            if is_free && parent == Some(self.place.id) {
                return Ok(home);
            }
        }
        let name = agent.session().name.to_string();
        Ok(hub.place(self.place.outbox.start_thread_for(user, &name).await?))
    }
}

impl Place {
    /// Whether a text session that is started here goes in a thread of its own.
    pub(super) async fn wants_threads(&self) -> Result<bool> {
        let record = self.record();
        Ok(!record.is_bound
            && !record.is_direct
            && self.hub.rest.channel(self.id).await?.kind == ChannelType::GuildText)
    }
}
