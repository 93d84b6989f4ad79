//! From a model's name to the loaded network, downloading and converting it the first time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::checkpoint::{Checkpoint, FILES, unusable};
use super::model::Model;
use super::weights::{Conversion, Weights};
use crate::job::Job;
use crate::part_file::PartFile;
use crate::{ModelStore, Result, SpeechError, Step};

/// Changes whenever the meaning of the records does.
const FORMAT: &str = "papercup whisper 1";

const NAMES: [&str; 12] = [
    "tiny",
    "base",
    "small",
    "medium",
    "large",
    "large-v2",
    "large-v3",
    "large-v3-turbo",
    "tiny.en",
    "base.en",
    "small.en",
    "medium.en",
];

/// One converted model in the store.
#[derive(Clone)]
struct Entry {
    store: ModelStore,
    name: String,
    /// Where the checkpoint is, or is downloaded to.
    folder: PathBuf,
    /// Where the checkpoint comes from, unless the folder is the user's.
    repository: Option<String>,
    /// Identifies the checkpoint, so that a changed folder is converted again.
    stamp: String,
}

pub(super) async fn load(store: &ModelStore, model: &str) -> Result<Model> {
    let (store, model) = (store.clone(), model.to_owned());
    let entry = Job::run(move |_| Entry::find(store, model)).await?;
    if let Ok(model) = entry.cached().await {
        return Ok(model);
    }
    let lock = entry.store.lock(&entry.name).await?;
    match entry.cached().await {
        // Another process made it meanwhile.
        Ok(model) => return Ok(model),
        Err(_) if tokio::fs::metadata(entry.path()).await.is_err() => {}
        Err(_) => tracing::warn!("{} is damaged or out of date; rebuilding it", entry.name),
    }
    entry.download().await?;
    Job::run(move |job| {
        let _lock = lock;
        let model = entry.convert(job);
        // A download is kept only while a later attempt could succeed with it.
        let spent = matches!(model, Ok(_) | Err(SpeechError::BadModel { .. }));
        if spent && entry.repository.is_some() {
            fs::remove_dir_all(&entry.folder).map_err(SpeechError::cache(&entry.folder))?;
        }
        model
    })
    .await
}

impl Entry {
    fn find(store: ModelStore, model: String) -> Result<Self> {
        let lower = model.to_ascii_lowercase();
        let size = lower.strip_prefix("openai/whisper-").unwrap_or(&lower);
        if NAMES.contains(&size) {
            let name = format!("whisper-{size}");
            return Ok(Self {
                folder: store.path(&format!("{name}.download")),
                repository: Some(format!("openai/{name}")),
                stamp: FORMAT.into(),
                store,
                name,
            });
        }
        let Some(folder) = fs::canonicalize(&model).ok().filter(|path| path.is_dir()) else {
            return Err(SpeechError::UnknownModel { name: model, known: NAMES.join(", ") });
        };
        let mut stamp = FORMAT.to_owned();
        for file in FILES {
            stamp += &version_of(&folder.join(file))?;
        }
        let id = crc32fast::hash(folder.as_os_str().as_encoded_bytes());
        Ok(Self {
            store,
            name: format!("whisper-folder-{id:08x}"),
            folder,
            repository: None,
            stamp,
        })
    }

    fn path(&self) -> PathBuf {
        self.store.path(&format!("{}.int8", self.name))
    }

    async fn cached(&self) -> Result<Model> {
        let entry = self.clone();
        Job::run(move |job| {
            let path = entry.path();
            let cache = File::open(&path).map_err(|problem| unusable(&path, problem))?;
            entry.build(job, &cache, None)
        })
        .await
    }

    async fn download(&self) -> Result<()> {
        let Some(repository) = &self.repository else {
            return Ok(());
        };
        tokio::fs::create_dir_all(&self.folder).await.map_err(SpeechError::cache(&self.folder))?;
        for file in FILES {
            let target = self.folder.join(file);
            if tokio::fs::metadata(&target).await.is_err() {
                self.store.download(repository, file, &target).await?;
            }
        }
        Ok(())
    }

    fn convert(&self, job: &Job) -> Result<Model> {
        let checkpoint = Checkpoint::open(&self.folder)?;
        let total = checkpoint.total_bytes();
        let report = |done| (self.store).report(Step::Convert, &self.name, done, Some(total));
        let conversion = Conversion { folder: &self.folder, checkpoint, progress: &report };
        let draft = PartFile::of(&self.path());
        let cache = File::create(draft.path()).map_err(SpeechError::cache(draft.path()))?;
        let model = self.build(job, &cache, Some(conversion))?;
        cache.sync_all().map_err(SpeechError::cache(draft.path()))?;
        draft.publish()?;
        report(total);
        Ok(model)
    }

    fn build(&self, job: &Job, cache: &File, conversion: Option<Conversion<'_>>) -> Result<Model> {
        let mut weights = Weights { job, cache, cache_path: &self.path(), conversion };
        weights.stamp(&self.stamp)?;
        Model::load(&mut weights)
    }
}

fn version_of(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).map_err(|problem| unusable(path, problem))?;
    let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
    Ok(format!(" {path:?} {} {modified:?}", metadata.len()))
}
