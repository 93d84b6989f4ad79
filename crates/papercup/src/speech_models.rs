//! Loads the speech models that the settings name, showing the progress of first-time work.

use std::{
    collections::{BTreeSet, HashMap},
    fs::DirEntry,
    io::IsTerminal,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::{Result, ensure};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use papercup_speech::{
    ModelStore, Progress, SpeechError, Step, VoiceOptions, Voices, Whisper, WhisperOptions,
};

use crate::{
    context,
    settings::{self, Settings},
};

#[derive(Clone)]
pub(crate) struct SpeechModels {
    pub(crate) settings: Arc<Settings>,
    store: ModelStore,
    pub(crate) whisper_model: String,
    /// The first, which is loaded at once.
    pub(crate) voice: String,
    is_patient: bool,
}

impl SpeechModels {
    pub(crate) fn new(settings: &Arc<Settings>) -> Result<Self> {
        let bars = Bars::default();
        let mut store =
            ModelStore::new(folder()?).with_progress(move |progress| bars.show(&progress));
        if let Some(endpoint) = settings.get(&settings::HUB_ENDPOINT) {
            let is_address = endpoint.starts_with("https://") || endpoint.starts_with("http://");
            ensure!(
                is_address,
                settings::HUB_ENDPOINT.invalid("it must be an http:// or https:// address")
            );
            store = store.with_endpoint(endpoint);
        }
        if let Some(token) = settings.get(&settings::HUB_TOKEN) {
            store = store.with_token(token.into());
        }
        let whisper_model = settings.get(&settings::WHISPER_MODEL).map(name_or_path);
        let voice = settings.list(&settings::LOCAL_VOICE).next().map(name_or_path);
        Ok(Self {
            settings: settings.clone(),
            store,
            whisper_model: whisper_model.unwrap_or(WhisperOptions::default().model),
            voice: voice.unwrap_or(VoiceOptions::default().voice),
            is_patient: false,
        })
    }

    /// Waits for each language's voice to download, as a call must not.
    pub(crate) fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    /// Only those that have been downloaded.
    pub(crate) fn offline(self) -> Self {
        Self { store: self.store.offline(), ..self }
    }

    pub(crate) async fn whisper(&self) -> Result<Whisper> {
        let mut options = WhisperOptions::default();
        options.model.clone_from(&self.whisper_model);
        options.language = self.settings.parse(&settings::WHISPER_LANGUAGE)?;
        Whisper::load(&self.store, options).await.map_err(with_its_setting)
    }

    pub(crate) async fn voices(&self) -> Result<Voices> {
        let mut options = VoiceOptions::default();
        options.voice.clone_from(&self.voice);
        options.others =
            self.settings.list(&settings::LOCAL_VOICE).skip(1).map(name_or_path).collect();
        options.waits_for_downloads = self.is_patient;
        Voices::load(&self.store, options).await.map_err(with_its_setting)
    }

    /// The voices that have been downloaded.
    pub(crate) async fn voices_at_hand(&self) -> Result<Vec<String>> {
        let folder = folder()?;
        let list = move || {
            let files = folder.read_dir().into_iter().flatten().flatten();
            let voice = |file: DirEntry| {
                let name = file.file_name().into_string().ok()?;
                Some(name.strip_suffix(".onnx.json").or(name.strip_suffix(".bin"))?.into())
            };
            files.filter_map(voice).collect::<BTreeSet<String>>()
        };
        Ok(tokio::task::spawn_blocking(list).await?.into_iter().collect())
    }
}

fn with_its_setting(error: SpeechError) -> anyhow::Error {
    let setting = match error {
        SpeechError::UnknownModel { .. } => settings::WHISPER_MODEL,
        SpeechError::UnknownLanguage { .. } => settings::WHISPER_LANGUAGE,
        SpeechError::UnknownVoice(_) => settings::LOCAL_VOICE,
        _ => return error.into(),
    };
    anyhow::Error::new(error).context(setting.name)
}

fn folder() -> Result<PathBuf> {
    Ok(context::user_dirs()?.cache_dir().join("models"))
}

fn name_or_path(value: &str) -> String {
    settings::expand_home(value).to_string_lossy().into()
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
