//! A server with a local engine behind it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::Audio;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::{Hints, Result, SpeechError, Synthesizer, Transcriber, Transcript, pieces};

const FIRST_RETRY: Duration = Duration::from_secs(15);
/// The wait doubles this many times.
const MAX_DOUBLINGS: u32 = 4;

/// A [`Transcriber`] or [`Synthesizer`] that uses a server, and a local one while that fails.
///
/// Only the request that meets a failure waits for it. From then on the local engine answers, and
/// now and then a copy of a request tries the server in the background. Both changes are logged as
/// warnings.
#[derive(Debug)]
pub struct Fallback<S, L> {
    server: Arc<S>,
    local: Arc<L>,
    first_retry: Duration,
    health: Health,
}

#[derive(Debug, Clone, Default)]
struct Health(Arc<Mutex<Option<Outage>>>);

#[derive(Debug)]
struct Outage {
    last_try: Instant,
    retries: u32,
}

impl Health {
    fn outage(&self) -> MutexGuard<'_, Option<Outage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_up(&self) -> bool {
        self.outage().is_none()
    }

    fn fail(&self, job: &str, error: &SpeechError) {
        self.outage().get_or_insert_with(|| {
            tracing::warn!("{job} runs on this machine for now, since {error}");
            Outage { last_try: Instant::now(), retries: 0 }
        });
    }

    /// Runs `probe` in the background, if it is time.
    fn retry<T, F>(&self, job: &'static str, first: Duration, probe: impl FnOnce() -> F)
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut outage = self.outage();
        let is_due = |it: &&mut Outage| it.last_try.elapsed() >= first * (1 << it.retries);
        let Some(outage) = outage.as_mut().filter(is_due) else { return };
        *outage =
            Outage { last_try: Instant::now(), retries: MAX_DOUBLINGS.min(outage.retries + 1) };
        let (health, probe) = (self.clone(), probe());
        tokio::spawn(async move {
            if probe.await.is_ok() && health.outage().take().is_some() {
                tracing::warn!("{job} is back on its server");
            }
        });
    }
}

impl<S, L> Fallback<S, L> {
    /// `local` is not used until `server` has failed.
    pub fn new(server: S, local: Arc<L>) -> Self {
        Self {
            server: Arc::new(server),
            local,
            first_retry: FIRST_RETRY,
            health: Health::default(),
        }
    }

    /// How long after a failure the server is first tried again, 15 s by default. The wait then
    /// doubles, up to 16 times this.
    #[must_use]
    pub fn with_first_retry(self, first_retry: Duration) -> Self {
        Self { first_retry, ..self }
    }
}

#[async_trait]
impl<S: Transcriber + 'static, L: Transcriber> Transcriber for Fallback<S, L> {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> Result<Transcript> {
        const JOB: &str = "transcription";
        self.health.retry(JOB, self.first_retry, || {
            let (server, audio) = (Arc::clone(&self.server), audio.clone());
            async move { server.transcribe(audio).await }
        });
        if self.health.is_up() {
            match self.server.transcribe_with(audio.clone(), hints).await {
                Ok(transcript) => return Ok(transcript),
                Err(error) => self.health.fail(JOB, &error),
            }
        }
        self.local.transcribe_with(audio, hints).await
    }

    fn takes_drafts(&self) -> bool {
        if self.health.is_up() { self.server.takes_drafts() } else { self.local.takes_drafts() }
    }
}

#[async_trait]
impl<S: Synthesizer + 'static, L: Synthesizer> Synthesizer for Fallback<S, L> {
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio> {
        pieces::joined(self, text, language).await
    }

    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: mpsc::Sender<Audio>,
    ) -> Result<()> {
        const JOB: &str = "speech";
        self.health.retry(JOB, self.first_retry, || {
            let (server, text) = (Arc::clone(&self.server), text.to_owned());
            async move { server.synthesize(&text).await }
        });
        if self.health.is_up() {
            match self.server.speak(text, language, pieces.clone()).await {
                Err(error) if !pieces.is_closed() => self.health.fail(JOB, &error),
                outcome => return outcome,
            }
        }
        // From its start, even if the server got partway: a repeated word is better than a lost one.
        self.local.speak(text, language, pieces).await
    }
}
