use std::{
    io,
    path::{Path, PathBuf},
};

use papercup_backend::{
    BackendError, NativeId, Notice, PermissionMode, Result, SessionOptions, TurnContext, TurnEvent,
};

use super::{
    Cli, ConversationFolder, ScratchFolder, blocking, conversations::CONVERSATIONS,
    create_private_folder, registry::Slot,
};

/// A conversation, which outlasts the processes that serve it.
#[derive(Debug)]
pub struct Session {
    /// What the caller asked for.
    pub options: SessionOptions,
    id: Option<NativeId>,
    working_dir: PathBuf,
    state_dir: PathBuf,
    state_folder: PathBuf,
    notices: Vec<Notice>,
    delivered: usize,
}

impl Session {
    pub(super) async fn open(
        options: SessionOptions,
        id: Option<NativeId>,
        cli: &Cli,
    ) -> Result<Self> {
        let (state_dir, state_folder) = (cli.state_dir.clone(), cli.state_folder());
        // Always the same folder, since agents file their conversations by where they ran.
        let no_project = state_folder.join("no-project");
        let working_dir = options.directories.first().unwrap_or(&no_project).clone();
        let directories = options.directories.clone();
        let checked = blocking(move || {
            create_private_folder(&no_project)?;
            Ok(directories.into_iter().find(|path| !path.is_absolute() || !path.is_dir()))
        });
        match checked.await.flatten() {
            Ok(None) => Ok(Self {
                options,
                id,
                working_dir,
                state_dir,
                state_folder,
                notices: vec![],
                delivered: 0,
            }),
            Ok(Some(path)) => Err(BackendError::Failed(format!(
                "the project {} is not the absolute path of a folder",
                path.display()
            ))),
            Err(error) => Err(BackendError::Failed(error.to_string())),
        }
    }

    /// The conversation that a new process must go on with.
    pub fn id(&self) -> Option<&NativeId> {
        self.id.as_ref()
    }

    /// Records the agent's id for the conversation, and tells the caller if it is new.
    ///
    /// Call it only once the agent has something to resume. An id that was merely allocated would
    /// be reported as a lost conversation later.
    pub async fn set_id(&mut self, id: NativeId, turn: &TurnContext) {
        if self.id.as_ref() != Some(&id) {
            self.id = Some(id.clone());
            turn.emit(TurnEvent::NativeId(id)).await;
        }
    }

    /// Tells the user something, once however often it is said: from `start`, or in the next turn.
    pub fn notify(&mut self, text: impl Into<String>) {
        let notice = Notice::new(text);
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Where the agent runs: the first of the directories, or else an empty private folder.
    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    /// A private folder that all sessions with this program share. It lasts between runs if
    /// [`BackendConfig::state_dir`](papercup_backend::BackendConfig::state_dir) is set.
    pub fn state_folder(&self) -> &Path {
        &self.state_folder
    }

    /// A new folder for temporary files, which even a crash does not leave behind for good.
    ///
    /// # Errors
    /// If it cannot be made.
    pub fn scratch_folder(&self) -> io::Result<ScratchFolder> {
        Slot::new(&self.state_dir).take().map(ScratchFolder)
    }

    /// The folder for the conversation with this id, which goes when its session is deleted. Hold
    /// it for as long as the agent may write there.
    ///
    /// # Errors
    /// If it cannot be made.
    pub fn conversation_folder(&self, id: &str) -> io::Result<ConversationFolder> {
        ConversationFolder::open(self.state_folder.join(CONVERSATIONS).join(id))
    }

    /// A clone or an edit cannot supply a `.git`, but it can supply a folder that git takes for a
    /// repository. Some agents run `git status` as they start, and so the commands in its config.
    pub(super) async fn refuse_planted_repository(&self) -> Result<()> {
        let Some(project) = self.options.directories.first().cloned() else { return Ok(()) };
        let planted = blocking(move || {
            let project = project.canonicalize().unwrap_or(project);
            let has = |folder: &Path, name| folder.join(name).exists();
            let mut folders = project
                .ancestors()
                .take_while(|folder| !has(folder, ".git/HEAD") && !folder.join(".git").is_file());
            folders
                .find(|it| has(it, "HEAD") && (has(it, "refs") || has(it, "commondir")))
                .map(PathBuf::from)
        });
        match planted.await.map_err(|error| BackendError::Failed(error.to_string()))? {
            Some(folder) if self.options.permission_mode != PermissionMode::BypassPermissions => {
                Err(BackendError::Failed(format!(
                    "git would take {} for a repository, whose config can run commands with all \
                     your rights; choose a project outside it",
                    folder.display()
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn take_notices(&mut self) -> Vec<Notice> {
        let delivered = std::mem::replace(&mut self.delivered, self.notices.len());
        self.notices[delivered..].to_vec()
    }
}
