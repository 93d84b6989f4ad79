//! Gets a message's pictures, files and voice to the agent.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use cap_std::fs::{Dir, OpenOptions};
use papercup_agent::{AgentError, Result};
use papercup_backend::Image;
use twilight_model::channel::{Attachment, Message};

use crate::{MessageId, error::BotError, hub::Hub};

/// Of all the files of one message together, with those that it quotes.
const MOST_BYTES: u64 = 50 << 20;
/// What every model's API takes, once it is in base64. A larger picture is saved as a file.
const LARGEST_IMAGE: usize = 3_750_000;
/// Discord turns a long message into such a file.
const LARGEST_INLINE_TEXT: usize = 64 << 10;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Inside the project, since that is all that some agents may read.
const FOLDER: &str = ".papercup/attachments";
const DOWNLOAD_TIME: Duration = Duration::from_secs(120);

/// The files of one prompt.
pub(super) struct Attachments<'a> {
    hub: &'a Hub,
    project: Option<&'a Path>,
    /// Saved files are named after it, also those that it quotes.
    message: MessageId,
    count: usize,
    bytes: u64,
    pub(super) images: Vec<Image>,
}

/// What a file has become.
pub(super) enum Taken {
    /// The last of [`Attachments::images`].
    Picture,
    /// The words of a voice message.
    Speech(String),
    /// Its content, or where it is saved.
    Text(String),
}

impl<'a> Attachments<'a> {
    /// Refuses a message whose own files are too large, before any is downloaded.
    pub(super) fn new(hub: &'a Hub, project: Option<&'a Path>, message: &Message) -> Result<Self> {
        if message.attachments.iter().map(|file| file.size).sum::<u64>() > MOST_BYTES {
            return Err(AgentError::refused(too_large()));
        }
        Ok(Self { hub, project, message: message.id, count: 0, bytes: 0, images: Vec::new() })
    }

    pub(super) async fn take(&mut self, file: &Attachment) -> Result<Taken> {
        let name = safe_name(&file.filename);
        let taken = self.convert(file, &name).await;
        taken.map_err(|why| AgentError::refused(format!("cannot take `{name}`: {why}")))
    }

    async fn convert(&mut self, file: &Attachment, name: &str) -> Result<Taken, String> {
        if self.bytes + file.size > MOST_BYTES {
            return Err(too_large());
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + file.size);
        let bytes = download(&self.hub.downloads, file).await?;
        if file.waveform.is_some() {
            return self.hub.phone.transcribe(bytes).await.map(Taken::Speech);
        }
        if let Some(media_type) = image_type(file).filter(|_| bytes.len() <= LARGEST_IMAGE) {
            self.images.push(Image { media_type: media_type.into(), bytes: bytes.into() });
            return Ok(Taken::Picture);
        }
        if let Some(content) = short_text(&bytes) {
            return Ok(Taken::Text(format!("The attached file {name} holds:\n{content}")));
        }
        let project = self.project.ok_or("this session has no project")?.to_owned();
        let (id, name) = (self.message, format!("{}-{name}", self.count));
        let saved = tokio::task::spawn_blocking(move || save(&project, id, &name, &bytes));
        let path = saved.await.map_err(io::Error::other).and_then(|saved| saved);
        let path = path.map_err(|error| format!("{FOLDER} in the project: {error}"))?;
        // Deleting a session finds its files by these words.
        Ok(Taken::Text(format!("An attached file is at {}", path.display())))
    }
}

/// Whether the message has any, or one that it forwards or replies to.
pub(crate) fn has_pictures(message: &Message) -> bool {
    let forwarded = message.message_snapshots.iter().flat_map(|it| &it.message.attachments);
    message.attachments.iter().chain(forwarded).any(|file| image_type(file).is_some())
        || message.referenced_message.as_deref().is_some_and(has_pictures)
}

/// Deletes the files that were saved for a message.
pub(crate) async fn remove(project: Option<PathBuf>, message: MessageId) {
    let Some(project) = project else { return };
    let removed = tokio::task::spawn_blocking(move || {
        let root = Dir::open_ambient_dir(project, cap_std::ambient_authority())?;
        for entry in root.read_dir(FOLDER)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(&format!("{message}-")) {
                entry.remove_file()?;
            }
        }
        Ok(())
    });
    if let Err(error) = removed.await.map_err(io::Error::other).and_then(|removed| removed)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%message, "cannot delete its files in {FOLDER}: {error}");
    }
}

fn too_large() -> String {
    format!(
        "the files of a message may come to {} MiB; send fewer or smaller ones",
        MOST_BYTES >> 20
    )
}

fn image_type(file: &Attachment) -> Option<&str> {
    file.content_type.as_deref().filter(|media_type| IMAGE_TYPES.contains(media_type))
}

async fn download(client: &reqwest::Client, file: &Attachment) -> Result<Vec<u8>, String> {
    let explain = |error: reqwest::Error| BotError::unreachable(&error.without_url()).to_string();
    let sent = client.get(&file.url).timeout(DOWNLOAD_TIME).send().await;
    let mut response = sent.and_then(|response| response.error_for_status()).map_err(explain)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MOST_BYTES {
            return Err("it is larger than Discord said".into());
        }
    }
    Ok(bytes)
}

fn short_text(bytes: &[u8]) -> Option<&str> {
    (bytes.len() <= LARGEST_INLINE_TEXT && !bytes.contains(&0))
        .then(|| str::from_utf8(bytes).ok())?
}

/// One part of a path. Its end is kept, for the extension.
fn safe_name(name: &str) -> String {
    let tail = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
    tail.replace(|c: char| !c.is_alphanumeric() && !".-_".contains(c), "_")
}

/// The project's own links cannot lead this out of it, nor over one of its files.
fn save(project: &Path, message: MessageId, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let root = Dir::open_ambient_dir(project, cap_std::ambient_authority())?;
    let create = |path: &Path, bytes: &[u8]| {
        root.open_with(path, OpenOptions::new().write(true).create_new(true))?.write_all(bytes)
    };
    root.create_dir_all(FOLDER)?;
    match create(&Path::new(FOLDER).join(".gitignore"), b"*\n") {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        created => created?,
    }
    let path = Path::new(FOLDER).join(format!("{message}-{name}"));
    // A run that crashed may have left a part of it.
    root.remove_file(&path).ok();
    create(&path, bytes)?;
    Ok(project.join(path))
}
