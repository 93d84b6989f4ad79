use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use papercup_backend::{ToolCall, ToolHook, ToolOutcome, ToolResult, ToolSpec, async_trait};
use serde_json::{Value, json};

/// A [`ToolHook`] that appends a line of JSON to a file when a tool starts and when a call ends.
/// It records arguments, and of the output only its size.
#[derive(Clone)]
pub struct AuditLog {
    path: PathBuf,
    file: Arc<File>,
    session: Option<String>,
    redact: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

impl AuditLog {
    /// Opens or creates the file, and makes it readable by its owner alone.
    ///
    /// # Errors
    /// If either cannot be done.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(&path)?;
        #[cfg(unix)]
        if file.metadata()?.is_file() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        Ok(Self {
            path: std::path::absolute(path)?,
            file: Arc::new(file),
            session: None,
            redact: Arc::new(str::to_owned),
        })
    }

    /// Passes all that the model wrote through `redact` first.
    #[must_use]
    pub fn redacting(mut self, redact: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.redact = Arc::new(redact);
        self
    }

    /// The same log, with `session` named in each line that it writes.
    #[must_use]
    pub fn for_session(&self, session: impl ToString) -> Self {
        Self { session: Some(session.to_string()), ..self.clone() }
    }

    /// Overwrites the lines of `session`, and those that name no session and that `is_its_own`
    /// picks. Each keeps its time and its length, so other processes can go on appending. This blocks.
    ///
    /// # Errors
    /// If the file cannot be read or written.
    pub fn erase_session(
        &self,
        session: impl ToString,
        is_its_own: impl Fn(&Value) -> bool,
    ) -> io::Result<()> {
        // What went into a pipe or a terminal is out of reach.
        if !self.file.metadata()?.is_file() {
            return Ok(());
        }
        let (session, mut start) = (session.to_string(), 0);
        let mut writer = File::options().write(true).open(&self.path)?;
        for line in BufReader::new(File::open(&self.path)?).split(b'\n') {
            let line = line?;
            let entry: Value = serde_json::from_slice(&line).unwrap_or_default();
            if entry["session"].as_str().map_or_else(|| is_its_own(&entry), |id| id == session) {
                let mut blank =
                    json!({"event": "deleted", "time": entry["time"]}).to_string().into_bytes();
                blank.resize(line.len(), b' ');
                writer.seek(SeekFrom::Start(start))?;
                writer.write_all(&blank)?;
            }
            start += line.len() as u64 + 1;
        }
        writer.sync_data()
    }

    fn redacted(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => (self.redact)(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redacted(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, item)| ((self.redact)(key), self.redacted(item))).collect()
            }
            other => other.clone(),
        }
    }

    async fn write(&self, mut entry: Value, call: &ToolCall, tool: Option<&ToolSpec>) {
        entry["time"] = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().into();
        if let Some(session) = &self.session {
            entry["session"] = json!(session);
        }
        entry["call"] = json!(call.id);
        entry["tool"] = (self.redact)(&call.name).into();
        entry["input"] = self.redacted(&call.input);
        if let Some(annotations) = tool.and_then(|tool| tool.annotations.as_ref()) {
            entry["annotations"] = json!(annotations);
        }
        // In one write, so that the lines of several processes do not mix.
        let (file, line) = (self.file.clone(), format!("{entry}\n"));
        let written = tokio::task::spawn_blocking(move || (&*file).write_all(line.as_bytes()));
        if let Err(error) = written.await.map_err(io::Error::from).flatten() {
            tracing::error!(%error, "cannot write to the audit log");
        }
    }
}

#[async_trait]
impl ToolHook for AuditLog {
    async fn on_start(&self, call: &ToolCall, tool: &ToolSpec) {
        self.write(json!({"event": "start"}), call, Some(tool)).await;
    }

    async fn on_end(
        &self,
        call: &ToolCall,
        tool: Option<&ToolSpec>,
        outcome: ToolOutcome,
        result: &ToolResult,
    ) {
        let (outcome, bytes) = (outcome.to_string(), result.output.len());
        let entry = json!({"event": "end", "outcome": outcome, "output_bytes": bytes});
        self.write(entry, call, tool).await;
    }
}
