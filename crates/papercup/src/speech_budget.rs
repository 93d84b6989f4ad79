//! Counts a paid speech server's requests towards the daily budget.

use std::{error::Error, sync::Arc};

use futures_util::future::{BoxFuture, Shared};
use papercup_agent::{AgentError, Budget, SpeechPrice, Spender, Spending};
use papercup_audio::Audio;
use papercup_backend::async_trait;
use papercup_speech::{Hints, Result, SpeechError, Synthesizer, Transcriber, Transcript};
use tokio::sync::mpsc;

/// Opens the store when it is first awaited, so that a free server needs none.
pub(crate) type LazyBudget = Shared<BoxFuture<'static, Result<Budget, Arc<str>>>>;

/// A server's engine that fails once the budget is spent, so that the local one takes over.
#[derive(Clone)]
pub(crate) struct Metered<T> {
    pub(crate) engine: T,
    /// `None` if it is free, or not known.
    pub(crate) price: Option<SpeechPrice>,
    pub(crate) budget: LazyBudget,
}

impl<T> Metered<T> {
    async fn charge<R>(
        &self,
        usd: impl FnOnce(&SpeechPrice) -> f64,
        request: impl Future<Output = Result<R>>,
    ) -> Result<R> {
        let Some(usd) = self.price.as_ref().map(usd) else { return request.await };
        let budget = self.budget.clone().await.map_err(|error| failure(&*error))?;
        budget.check().await.map_err(failure)?;
        let count = async |usd| match budget.spend(Spender::Speech, Spending::estimate(usd)).await {
            Ok(()) | Err(AgentError::OverBudget { .. }) => {}
            Err(error) => tracing::warn!("the cost of speech was not counted: {error}"),
        };
        // Counted as it is sent, since a request that the caller interrupts is billed too.
        let (outcome, ()) = tokio::join!(request, count(usd));
        if matches!(outcome, Err(SpeechError::Server { .. })) {
            count(-usd).await;
        }
        outcome
    }
}

fn failure(error: impl Into<Box<dyn Error + Send + Sync>>) -> SpeechError {
    SpeechError::Engine(error.into())
}

#[async_trait]
impl<T: Transcriber> Transcriber for Metered<T> {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> Result<Transcript> {
        let sound = audio.duration();
        self.charge(|price| price.of_hearing(sound), self.engine.transcribe_with(audio, hints))
            .await
    }

    fn takes_drafts(&self) -> bool {
        self.engine.takes_drafts()
    }
}

#[async_trait]
impl<T: Synthesizer> Synthesizer for Metered<T> {
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio> {
        self.charge(|price| price.of_speaking(text), self.engine.synthesize_in(text, language))
            .await
    }

    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: mpsc::Sender<Audio>,
    ) -> Result<()> {
        self.charge(|price| price.of_speaking(text), self.engine.speak(text, language, pieces))
            .await
    }
}
