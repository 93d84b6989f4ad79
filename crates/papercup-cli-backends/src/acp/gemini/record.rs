//! Gemini CLI's record of a conversation, which has each model call's tokens.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use papercup_backend::Usage;
use serde_json::Value;

use crate::ledger::UsageRecord;

/// A record's name ends in this many characters of its session's id.
const ID_IN_NAME: usize = 8;

pub(super) struct ChatRecord {
    /// Holds a folder for each project, and in that `chats`.
    projects: PathBuf,
    session: String,
    /// How far each file has been read.
    files: HashMap<PathBuf, u64>,
    /// A message is written again whenever it changes.
    counted: HashSet<String>,
}

impl ChatRecord {
    pub(super) fn new(users_home: &Path, session: &str) -> Self {
        Self {
            projects: users_home.join(".gemini/tmp"),
            session: session.into(),
            files: HashMap::new(),
            counted: HashSet::new(),
        }
    }

    fn find_files(&mut self) {
        let short_id: String = self.session.chars().take(ID_IN_NAME).collect();
        let ending = format!("-{short_id}.jsonl");
        if self.files.is_empty() {
            let all = entries(&self.projects).flat_map(|project| entries(&project.join("chats")));
            let own = all.filter(|file| file.to_string_lossy().ends_with(&ending));
            self.files.extend(own.map(|file| (file, 0)));
        }
        // Sub-agents have their records in a folder named after the session.
        let folders: Vec<_> =
            self.files.keys().map(|it| it.with_file_name(&self.session)).collect();
        for file in folders.iter().flat_map(|folder| entries(folder)) {
            self.files.entry(file).or_default();
        }
    }
}

impl UsageRecord for ChatRecord {
    fn read_new(&mut self) -> Vec<Usage> {
        self.find_files();
        let mut used = Vec::new();
        for (file, position) in &mut self.files {
            let count = |message: Value| {
                if let Some(id) = message["id"].as_str().filter(|_| message["tokens"].is_object())
                    && self.counted.insert(id.into())
                {
                    used.push(usage(&message));
                }
            };
            if let Err(error) = read_on(file, position, count) {
                tracing::debug!("cannot read {}: {error}", file.display());
            }
        }
        used
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Gives each whole line after `position` to `take`, and moves `position` past it.
fn read_on(path: &Path, position: &mut u64, mut take: impl FnMut(Value)) -> io::Result<()> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() < *position {
        *position = 0;
    }
    file.seek(SeekFrom::Start(*position))?;
    let (mut lines, mut line) = (BufReader::new(file), Vec::new());
    while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *position += line.len() as u64;
        take(serde_json::from_slice(&line).unwrap_or_default());
        line.clear();
    }
    Ok(())
}

fn usage(message: &Value) -> Usage {
    let tokens = |name: &str| message["tokens"][name].as_u64().unwrap_or(0);
    Usage {
        model: message["model"].as_str().map(Into::into),
        input_tokens: tokens("input").saturating_sub(tokens("cached")),
        cache_read_tokens: tokens("cached"),
        output_tokens: tokens("output").saturating_add(tokens("thoughts")),
        ..Usage::default()
    }
}
