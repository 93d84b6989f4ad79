//! From a voice's name to the loaded voice, by way of the cache and the hub.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::accent::Accent;
use super::espeak::Espeak;
use super::kokoro::{self, Kokoro, Styles};
use super::neural::{Engine, Neural};
use super::piper::{self, Piper};
use crate::job::Job;
use crate::language::{ENGLISH, Language};
use crate::{ModelStore, Result, SpeechError};

/// A voice that has not been loaded.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) name: String,
    /// Kokoro's voices have one, and Piper's have none.
    accent: Option<Accent>,
    /// `None` where the name is a path.
    on_hub: Option<String>,
}

impl Source {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let stem = Path::new(name).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let (accent, on_hub) = match (Accent::of(stem), piper::hub_folder(name)) {
            _ if name.ends_with(".onnx") => (None, None),
            (_, Some(folder)) => (None, Some(format!("{folder}/{name}.onnx"))),
            (Some(accent), _) if name.ends_with(".bin") => (Some(accent), None),
            (Some(accent), _) if is_plain => (Some(accent), Some(format!("voices/{name}.bin"))),
            _ => return Err(SpeechError::UnknownVoice(name.into())),
        };
        Ok(Self { name: name.into(), accent, on_hub })
    }

    /// One that Whisper lacks counts as English, so that the voice is still heard.
    pub(super) async fn language(&self) -> Result<&'static Language> {
        let name = self.name.clone();
        let tag = match (&self.accent, &self.on_hub) {
            (Some(accent), _) => accent.language.into(),
            (None, Some(_)) => name,
            (None, None) => Job::run(move |_| piper::language_of(name.as_ref())).await?,
        };
        Ok(Language::named(&tag).unwrap_or(ENGLISH))
    }
}

pub(super) struct Loader {
    pub(super) espeak: Espeak,
    /// All of Kokoro's voices share it.
    kokoro: OnceCell<Arc<Kokoro>>,
}

impl Loader {
    pub(super) fn new(espeak: Espeak) -> Self {
        Self { espeak, kokoro: OnceCell::new() }
    }

    pub(super) async fn load(&self, store: &ModelStore, source: &Source) -> Result<Neural> {
        let Source { name, accent, on_hub } = source;
        let Some(on_hub) = on_hub.clone() else {
            return self.open(store, source, name.into()).await;
        };
        let (repository, files) = match accent {
            Some(_) => (kokoro::REPOSITORY, vec![(on_hub, format!("{name}.bin"))]),
            None => (
                piper::REPOSITORY,
                vec![
                    (on_hub.clone(), format!("{name}.onnx")),
                    (on_hub + ".json", format!("{name}.onnx.json")),
                ],
            ),
        };
        let path = store.path(&files[0].1);
        fetched(store, repository, &files, || self.open(store, source, path.clone())).await
    }

    async fn open(&self, store: &ModelStore, source: &Source, path: PathBuf) -> Result<Neural> {
        let same = path.clone();
        let engine = match source.accent.clone() {
            None => Engine::Piper(Box::new(Job::run(move |_| Piper::open(&same)).await?)),
            Some(accent) => {
                let styles = Job::run(move |_| Styles::open(&same)).await?;
                let kokoro = self.kokoro.get_or_try_init(|| shared_model(store)).await?;
                Engine::Kokoro(Arc::clone(kokoro), styles, accent)
            }
        };
        Neural::tried(engine, &self.espeak).await.map_err(|error| match error {
            SpeechError::Engine(problem) => SpeechError::BadModel {
                path,
                problem: problem.to_string(),
                fix: "get the voice's files again, or choose another voice",
            },
            other => other,
        })
    }
}

async fn shared_model(store: &ModelStore) -> Result<Arc<Kokoro>> {
    let files = [("onnx/model.onnx", "kokoro.onnx"), ("tokenizer.json", "kokoro.json")];
    let open = || {
        let [model, tokenizer] = files.map(|(_, file)| store.path(file));
        Job::run(move |_| Kokoro::open(&model, &tokenizer))
    };
    let files = files.map(|(on_hub, file)| (on_hub.into(), file.into()));
    Ok(Arc::new(fetched(store, kokoro::REPOSITORY, &files, open).await?))
}

/// Opens a model, and fetches its `files` first if one is missing or damaged. Each is given by its
/// path in `repository` and its name in the store.
async fn fetched<T, F: Future<Output = Result<T>>>(
    store: &ModelStore,
    repository: &str,
    files: &[(String, String)],
    open: impl Fn() -> F,
) -> Result<T> {
    let is_ours = |error: &SpeechError| {
        matches!(error, SpeechError::BadModel { path, .. }
            if files.iter().any(|(_, file)| store.path(file) == *path))
    };
    match open().await {
        Err(error) if is_ours(&error) => {}
        outcome => return outcome,
    }
    let name = Path::new(&files[0].1).file_stem().unwrap_or_default().to_string_lossy();
    if store.is_offline() {
        return Err(SpeechError::NotDownloaded(repository.into()));
    }
    let _lock = store.lock(&name).await?;
    // Another process may have fetched it meanwhile.
    match open().await {
        Err(error) if !is_ours(&error) => return Err(error),
        Err(SpeechError::BadModel { path, problem, .. }) if path.exists() => {
            tracing::warn!("cannot use {}: {problem}; fetching it again", path.display());
        }
        Err(_) => {}
        voice => return voice,
    }
    // The small file first: a wrong name then costs nothing.
    for (on_hub, file) in files.iter().rev() {
        store.download(repository, on_hub, &store.path(file)).await?;
    }
    open().await
}
