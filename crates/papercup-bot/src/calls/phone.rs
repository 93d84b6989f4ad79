//! What the bot needs for calls, and who is in which voice channel.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::{Arc, Mutex},
};

use futures_util::{FutureExt, future::BoxFuture};
use papercup_agent::{AgentError, SpeakerAgent};
use papercup_audio::{SampleRate, file};
use papercup_call::Call;
use papercup_speech::{Transcriber, transcribe_recording};
use tokio::sync::watch;
use twilight_gateway::Event;
use twilight_model::{gateway::payload::incoming::GuildCreate, voice::VoiceState};

use crate::{Bot, ChannelId, GuildId, UserId, hub::Hub, lock, voice::Link};

pub(super) type Factory =
    Box<dyn Fn(SpeakerAgent) -> BoxFuture<'static, Result<Call, AgentError>> + Send + Sync>;

/// Where the bot and the allowed users are.
pub(super) type Presences = HashMap<(GuildId, UserId), Presence>;

#[derive(Clone, Copy)]
pub(super) struct Presence {
    pub(super) channel: ChannelId,
    /// By the server, not by their own choice.
    pub(super) is_silenced: bool,
}

#[derive(Default)]
pub(crate) struct Phone {
    pub(super) factory: Option<Factory>,
    transcriber: Option<Arc<dyn Transcriber>>,
    pub(super) presences: watch::Sender<Presences>,
    /// Each server's call, with the channel that holds its session.
    pub(super) lines: Mutex<HashMap<GuildId, (ChannelId, Link)>>,
}

impl Bot {
    /// Takes calls. `prepare` makes each one for its agent, and may take its time to load models.
    #[must_use]
    pub fn with_calls<F, E>(
        mut self,
        prepare: impl Fn(SpeakerAgent) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Call, E>> + Send + 'static,
        E: Display,
    {
        self.phone.factory = Some(Box::new(move |agent| {
            let call = prepare(agent);
            async move { call.await.map_err(|error| AgentError::refused(format!("{error:#}"))) }
                .boxed()
        }));
        self
    }

    /// Transcribes voice messages.
    #[must_use]
    pub fn with_transcriber(mut self, transcriber: Arc<dyn Transcriber>) -> Self {
        self.phone.transcriber = Some(transcriber);
        self
    }
}

impl Phone {
    /// Takes every event of the gateway.
    pub(crate) fn update(&self, hub: &Hub, event: &Event) {
        lock(&self.lines).values().for_each(|(_, link)| link.update(event));
        match event {
            Event::GuildCreate(created) => {
                let GuildCreate::Available(guild) = &**created else { return };
                self.presences.send_modify(|presences| {
                    presences.retain(|(known, _), _| *known != guild.id);
                    guild.voice_states.iter().for_each(|it| note(hub, presences, guild.id, it));
                });
            }
            Event::VoiceStateUpdate(update) => {
                let Some(guild) = update.0.guild_id else { return };
                self.presences.send_modify(|presences| note(hub, presences, guild, &update.0));
            }
            _ => {}
        }
    }

    pub(crate) fn can_call(&self, user: UserId) -> bool {
        self.factory.is_some() && self.find(user).is_some()
    }

    pub(super) fn find(&self, user: UserId) -> Option<(GuildId, ChannelId)> {
        let presences = self.presences.borrow();
        let found = presences.iter().find(|((_, who), _)| *who == user);
        found.map(|((guild, _), presence)| (*guild, presence.channel))
    }

    /// The words of a voice message.
    pub(crate) async fn transcribe(&self, recording: Vec<u8>) -> Result<String, String> {
        let transcriber = self.transcriber.as_deref().ok_or("this bot cannot transcribe")?;
        let decode = move || {
            let saved = tempfile::NamedTempFile::with_suffix(".ogg").map_err(text)?;
            std::fs::write(saved.path(), recording).map_err(text)?;
            file::read_speech(saved.path(), SampleRate::SPEECH).map_err(text)
        };
        let audio = tokio::task::spawn_blocking(decode).await.map_err(text)??;
        let words = transcribe_recording(transcriber, audio).await.map_err(text)?.text;
        if words.trim().is_empty() { Err("no words were heard in it".into()) } else { Ok(words) }
    }
}

fn text(error: impl Display) -> String {
    error.to_string()
}

fn note(hub: &Hub, presences: &mut Presences, guild: GuildId, state: &VoiceState) {
    let (user, is_silenced) = (state.user_id, state.mute || state.deaf || state.suppress);
    match state.channel_id.filter(|_| user == hub.me || hub.access.admits(user, Some(guild))) {
        Some(channel) => _ = presences.insert((guild, user), Presence { channel, is_silenced }),
        None => _ = presences.remove(&(guild, user)),
    }
}
