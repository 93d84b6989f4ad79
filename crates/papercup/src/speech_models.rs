//! Loads the speech models that the settings name, showing the progress of first-time work.

use std::{
    collections::{BTreeSet, HashMap},
    fs::DirEntry,
    io::IsTerminal,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use papercup_backend::Setting;
use papercup_speech::{ModelStore, Piper, PiperOptions, Progress, Step, Whisper, WhisperOptions};

use crate::{
    context,
    settings::{self, Settings},
};

#[derive(Clone)]
pub(crate) struct SpeechModels {
    settings: Arc<Settings>,
    store: ModelStore,
    pub(crate) whisper_model: String,
    pub(crate) voice: String,
}

impl SpeechModels {
    pub(crate) fn new(settings: &Arc<Settings>) -> Result<Self> {
        let bars = Bars::default();
        let mut store =
            ModelStore::new(folder()?).with_progress(move |progress| bars.show(&progress));
        if let Some(endpoint) = settings.get(&settings::HUB_ENDPOINT) {
            store = store.with_endpoint(endpoint);
        }
        if let Some(token) = settings.get(&settings::HUB_TOKEN) {
            store = store.with_token(token.into());
        }
        let whisper_model = name_or_path(settings, &settings::WHISPER_MODEL)
            .unwrap_or(WhisperOptions::default().model);
        let voice =
            name_or_path(settings, &settings::PIPER_VOICE).unwrap_or(PiperOptions::default().voice);
        Ok(Self { settings: settings.clone(), store, whisper_model, voice })
    }

    /// Only those that have been downloaded.
    pub(crate) fn offline(self) -> Self {
        Self { store: self.store.offline(), ..self }
    }

    pub(crate) async fn whisper(&self) -> Result<Whisper> {
        let mut options = WhisperOptions::default();
        options.model.clone_from(&self.whisper_model);
        options.language = self.settings.parse(&settings::WHISPER_LANGUAGE)?;
        Ok(Whisper::load(&self.store, options).await?)
    }

    pub(crate) async fn piper(&self) -> Result<Piper> {
        let mut options = PiperOptions::default();
        options.voice.clone_from(&self.voice);
        Ok(Piper::load(&self.store, options).await?)
    }

    /// The Piper voices that have been downloaded.
    pub(crate) async fn voices_at_hand(&self) -> Result<Vec<String>> {
        let folder = folder()?;
        let list = move || {
            let files = folder.read_dir().into_iter().flatten().flatten();
            let voice = |file: DirEntry| {
                Some(file.file_name().to_str()?.strip_suffix(".onnx.json")?.into())
            };
            files.filter_map(voice).collect::<BTreeSet<String>>()
        };
        Ok(tokio::task::spawn_blocking(list).await?.into_iter().collect())
    }
}

fn folder() -> Result<PathBuf> {
    Ok(context::user_dirs()?.cache_dir().join("models"))
}

fn name_or_path(settings: &Settings, setting: &Setting) -> Option<String> {
    Some(settings::expand_home(settings.get(setting)?).to_string_lossy().into())
}

#[derive(Default)]
struct Bars {
    screen: MultiProgress,
    by_task: Mutex<HashMap<String, ProgressBar>>,
}

impl Bars {
    #[expect(clippy::print_stderr, reason = "called from the loader's own thread")]
    fn show(&self, progress: &Progress<'_>) {
        let verb = if progress.step == Step::Download { "downloading" } else { "converting" };
        let Ok(mut bars) = self.by_task.lock() else { return };
        let task = format!("{verb} {}", progress.name);
        let bar = bars.entry(task).or_insert_with_key(|task| self.new_bar(task));
        // Where no bar can be drawn, each fifth gets a line.
        let fifths = |done: u64| (done * 5).checked_div(progress.total?);
        if !std::io::stderr().is_terminal()
            && let Some(reached) =
                fifths(progress.done).filter(|now| Some(*now) > fifths(bar.position()))
        {
            eprintln!("papercup: {}: {}%", bar.message(), reached * 20);
        }
        bar.set_length(progress.total.unwrap_or(progress.done));
        bar.set_position(progress.done);
        if progress.total == Some(progress.done) {
            bar.finish_and_clear();
        }
    }

    #[expect(clippy::print_stderr, reason = "called from the loader's own thread")]
    fn new_bar(&self, task: &str) -> ProgressBar {
        if !std::io::stderr().is_terminal() {
            eprintln!("papercup: {task}");
        }
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        self.screen.add(bar.with_message(task.to_owned()).with_finish(ProgressFinish::AndClear))
    }
}
