//! The model cache, and downloads into it.

use std::error::Error;
use std::fmt;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::job::Job;
use crate::part_file::PartFile;
use crate::{Result, SpeechError, http};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
const LOCK_POLL: Duration = Duration::from_millis(100);

/// What is being done to a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// A file is being fetched from the hub.
    Download,
    /// Weights are being converted to 8 bits.
    Convert,
}

/// How far a [`Step`] has come. Its last report, if it succeeds, has `total == Some(done)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done.
    pub step: Step,
    /// The file or model that it is done to.
    pub name: &'a str,
    /// Bytes so far.
    pub done: u64,
    /// Bytes in all, where known.
    pub total: Option<u64>,
}

/// A folder of models, filled from the Hugging Face hub on first use.
///
/// Any number of processes may share the folder. A cached model is loaded without the network.
#[derive(Clone)]
pub struct ModelStore {
    folder: PathBuf,
    endpoint: String,
    token: Option<SecretString>,
    is_offline: bool,
    progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
}

impl fmt::Debug for ModelStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelStore").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl ModelStore {
    /// A store in `folder`, which is created when first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            endpoint: "https://huggingface.co".into(),
            token: None,
            is_offline: false,
            progress: Arc::new(|_| {}),
        }
    }

    /// Downloads from a mirror of the hub.
    #[must_use]
    pub fn with_endpoint(mut self, endpoint: impl AsRef<str>) -> Self {
        self.endpoint = endpoint.as_ref().trim_end_matches('/').into();
        self
    }

    /// Sends an access token to the hub. The default models need none.
    #[must_use]
    pub fn with_token(mut self, token: SecretString) -> Self {
        self.token = Some(token);
        self
    }

    /// Never downloads: a model that is not there is [`SpeechError::NotDownloaded`].
    #[must_use]
    pub fn offline(mut self) -> Self {
        self.is_offline = true;
        self
    }

    /// Reports downloads and conversions, often and from any thread.
    #[must_use]
    pub fn with_progress(mut self, report: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(report);
        self
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.is_offline
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub(crate) fn report(&self, step: Step, name: &str, done: u64, total: Option<u64>) {
        (self.progress)(Progress { step, name, done, total });
    }

    /// Waits for the sole right to write the model `name`, which lasts until the file is closed.
    pub(crate) async fn lock(&self, name: &str) -> Result<File> {
        let path = self.path(&format!("{name}.lock"));
        let acquire = async {
            tokio::fs::create_dir_all(&self.folder).await?;
            let file = tokio::fs::File::create(&path).await?.into_std().await;
            let mut announced = false;
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(file),
                    Err(TryLockError::Error(error)) => return Err(error),
                    Err(TryLockError::WouldBlock) if announced => {}
                    Err(TryLockError::WouldBlock) => {
                        tracing::warn!("waiting for another process to fetch {name}");
                        announced = true;
                    }
                }
                tokio::time::sleep(LOCK_POLL).await;
            }
        };
        acquire.await.map_err(SpeechError::cache(&self.folder))
    }

    /// Fetches `file` of the hub's `repository` to `target`. The caller holds the model's lock.
    pub(crate) async fn download(&self, repository: &str, file: &str, target: &Path) -> Result<()> {
        if self.is_offline {
            return Err(SpeechError::NotDownloaded(repository.into()));
        }
        let url = format!("{}/{repository}/resolve/main/{file}", self.endpoint);
        let name = file.rsplit('/').next().unwrap_or(file);
        let mut response = self.request(&url).await?;
        let total = response.content_length();

        let draft = PartFile::of(target);
        let unwritable = || SpeechError::cache(target);
        let output = tokio::fs::File::create(draft.path()).await;
        let mut output = BufWriter::with_capacity(1 << 20, output.map_err(unwritable())?);
        let mut done = 0;
        // A body that ends before its declared length is an error of `chunk`.
        while let Some(chunk) = response.chunk().await.map_err(|e| unreachable(&url, &e))? {
            self.report(Step::Download, name, done, total);
            output.write_all(&chunk).await.map_err(unwritable())?;
            done += chunk.len() as u64;
        }
        output.flush().await.map_err(unwritable())?;
        output.get_ref().sync_all().await.map_err(unwritable())?;
        draft.publish()?;
        self.report(Step::Download, name, done, Some(done));
        Ok(())
    }

    async fn request(&self, url: &str) -> Result<Response> {
        let builder = http::client().connect_timeout(CONNECT_TIMEOUT).read_timeout(STALL_TIMEOUT);
        // Building reads the system's certificates from disk, perhaps in the middle of a call.
        let client = Job::run(move |_| Ok(builder.build())).await?;
        let mut request = client.map_err(|e| unreachable(url, &e))?.get(url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let response = request.send().await.map_err(|e| unreachable(url, &e))?;
        let fix = match response.status() {
            StatusCode::OK => return Ok(response),
            StatusCode::NOT_FOUND => "check the model's name",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "check the model's name, and the hub token if you have set one"
            }
            _ => "try again later",
        };
        Err(SpeechError::Download {
            url: url.into(),
            problem: format!("the server answered {}", response.status()),
            fix,
        })
    }
}

fn unreachable(url: &str, error: &dyn Error) -> SpeechError {
    SpeechError::Download {
        url: url.into(),
        problem: http::cause(error),
        fix: "check the network and try again, or give the path of a model that you have",
    }
}
