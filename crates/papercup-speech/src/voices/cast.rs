//! The voice of each language, loaded when it is first wanted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::loader::{Loader, Source};
use super::neural::Neural;
use crate::language::Language;
use crate::{ModelStore, SpeechError};

/// After a download has failed.
const RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone)]
enum State {
    /// From the cache, which takes a moment.
    Opening,
    Fetching,
    Ready(Arc<Neural>),
    Unfetched(Instant),
    Lacking,
}

struct Part {
    state: watch::Receiver<State>,
    _loading: Option<AbortOnDropHandle<()>>,
}

pub(super) struct Cast {
    loader: Arc<Loader>,
    store: ModelStore,
    /// By language. The others have their default.
    chosen: HashMap<&'static str, Source>,
    waits_for_downloads: bool,
    parts: Mutex<HashMap<&'static str, Part>>,
}

impl Cast {
    pub(super) fn new(
        loader: Arc<Loader>,
        store: &ModelStore,
        chosen: HashMap<&'static str, Source>,
        waits_for_downloads: bool,
    ) -> Self {
        // Progress is shown to someone who waits, and not in the middle of a call.
        let store = store.clone();
        let store = if waits_for_downloads { store } else { store.with_progress(|_| {}) };
        Self { loader, store, chosen, waits_for_downloads, parts: Mutex::default() }
    }

    pub(super) fn add(&self, language: &Language, voice: Neural) {
        let state = watch::channel(State::Ready(Arc::new(voice))).1;
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        parts.insert(language.code, Part { state, _loading: None });
    }

    /// The voice if it is loaded. A quoted word is no reason to fetch one.
    pub(super) fn present(&self, language: &Language) -> Option<Arc<Neural>> {
        ready(&self.parts.lock().ok()?.get(language.code)?.state.borrow())
    }

    /// `None` while espeak-ng has to speak, which the user has been told.
    pub(super) async fn voice(&self, language: &'static Language) -> Option<Arc<Neural>> {
        let is_settled = |state: &State| match state {
            State::Opening => false,
            State::Fetching => !self.waits_for_downloads,
            _ => true,
        };
        let mut state = self.state_of(language);
        ready(&*state.wait_for(is_settled).await.ok()?)
    }

    fn state_of(&self, language: &'static Language) -> watch::Receiver<State> {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = |part: &Part| matches!(*part.state.borrow(), State::Unfetched(at) if at.elapsed() > RETRY_AFTER);
        let is_retry = parts.get(language.code).is_some_and(is_due);
        if is_retry {
            parts.remove(language.code);
        }
        parts.entry(language.code).or_insert_with(|| self.begin(language, is_retry)).state.clone()
    }

    fn begin(&self, language: &'static Language, is_retry: bool) -> Part {
        let code = language.code;
        let default = || Source::parse(language.voice?).ok();
        let Some(source) = self.chosen.get(code).cloned().or_else(default) else {
            tracing::warn!(
                "espeak-ng speaks the language `{code}`, which has no default neural voice; \
                 you can name one from huggingface.co/rhasspy/piper-voices"
            );
            return Part { state: watch::channel(State::Lacking).1, _loading: None };
        };
        let (report, state) = watch::channel(State::Opening);
        let (loader, store) = (Arc::clone(&self.loader), self.store.clone());
        let is_news = !is_retry && !self.waits_for_downloads && !store.is_offline();
        let load = async move {
            let name = &source.name;
            let mut loaded = loader.load(&store.clone().offline(), &source).await;
            if matches!(loaded, Err(SpeechError::NotDownloaded(_))) {
                if is_news {
                    tracing::warn!("fetching the voice {name}; espeak-ng speaks until it is here");
                }
                report.send_replace(State::Fetching);
                loaded = loader.load(&store, &source).await;
            }
            if let (Err(error), false) = (&loaded, is_retry) {
                tracing::warn!("espeak-ng speaks in place of the voice {name}: {error}");
            }
            report.send_replace(match loaded {
                Ok(voice) => State::Ready(Arc::new(voice)),
                Err(SpeechError::Download { .. }) => State::Unfetched(Instant::now()),
                Err(_) => State::Lacking,
            });
        };
        Part { state, _loading: Some(AbortOnDropHandle::new(tokio::spawn(load))) }
    }
}

fn ready(state: &State) -> Option<Arc<Neural>> {
    match state {
        State::Ready(voice) => Some(Arc::clone(voice)),
        _ => None,
    }
}
