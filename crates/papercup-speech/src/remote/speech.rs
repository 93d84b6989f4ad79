//! `POST /audio/speech`.

use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::Audio;
use reqwest::Method;
use serde_json::json;
use tokio::sync::mpsc;

use super::SpeechServer;
use crate::job::Abandoned;
use crate::text::final_mark;
use crate::utterance::Utterance;
use crate::wav::WavStream;
use crate::{Result, Synthesizer, pieces};

/// The shortest piece, which is also how late the network may be without a gap.
const MIN_PIECE: Duration = Duration::from_millis(200);
/// More than the longest input can take, so that a server cannot stream for ever.
const MAX_SOUND: Duration = Duration::from_secs(600);

/// A [`Synthesizer`] on a server. Its sound is passed on as it arrives.
#[derive(Debug, Clone)]
pub struct RemoteVoice {
    server: SpeechServer,
    model: String,
    voice: String,
}

impl RemoteVoice {
    /// Asks `server` for one of its models and voices.
    pub fn new(server: SpeechServer, model: impl Into<String>, voice: impl Into<String>) -> Self {
        Self { server, model: model.into(), voice: voice.into() }
    }
}

#[async_trait]
impl Synthesizer for RemoteVoice {
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio> {
        pieces::joined(self, text, language).await
    }

    async fn speak(&self, text: &str, _: Option<&str>, pieces: mpsc::Sender<Audio>) -> Result<()> {
        let Self { server, model, voice } = self;
        if !text.contains(char::is_alphanumeric) {
            return Ok(());
        }
        // Unlike `pcm`, it says its rate, which differs among servers.
        let body = json!({"model": model, "voice": voice, "input": text, "response_format": "wav"});
        let request = server.request(Method::POST, "audio/speech").json(&body);
        let mut response = server.within(Duration::ZERO, server.send(request)).await?;

        let (mut wav, mut utterance, mut heard) = (WavStream::default(), None, Duration::ZERO);
        loop {
            let next = async { response.chunk().await.map_err(|error| server.broke(&error)) };
            let Some(chunk) = server.within(Duration::ZERO, next).await? else { break };
            let Some(audio) = wav.push(&chunk).map_err(|problem| server.failure(problem))? else {
                continue;
            };
            heard += audio.duration();
            if heard > MAX_SOUND {
                return Err(server.failure("its sound does not end"));
            }
            let utterance = utterance.get_or_insert_with(|| Utterance::new(audio.rate, 1.0));
            utterance.push(&audio.samples);
            if utterance.ready() >= MIN_PIECE {
                pieces.send(utterance.take()).await.map_err(|_| Abandoned)?;
            }
        }
        let rest = utterance.map(|utterance| utterance.finish(final_mark(text.trim_end())));
        let rest = rest.filter(|rest| !rest.samples.is_empty());
        let rest = rest.ok_or_else(|| server.failure("it sent no sound"))?;
        Ok(pieces.send(rest).await.map_err(|_| Abandoned)?)
    }
}
