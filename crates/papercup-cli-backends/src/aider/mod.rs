//! Aider, as a process per turn.

mod chat_log;
mod flags;
mod usage;

use std::time::Duration;

use papercup_backend::{
    BackendError, BackendInfo, Capability, Notice, Prompt, Result, Setting, StopReason, ToolCall,
    ToolCallId, ToolResult, TurnContext, TurnEvent, async_trait, register_backend,
};
use serde_json::json;

use self::{chat_log::Run, flags::Flags};
use crate::{
    BaseCliBackend, Cli, CliAgent, Keys, Launch, Lifetime, Pipes, Program, ScratchFolder, Session,
    transcript::Transcript, trust::Trust,
};

/// Aider would go on for over a minute, and its library makes three attempts each time.
const MOST_RETRIES: usize = 3;

const TRUST_PROJECT: Setting = Setting::plain(
    "AIDER_TRUST_PROJECT",
    "true, to let Aider follow a project's own .aider.conf.yml, model settings and .env",
);

const PROJECT_FILES: &[&str] =
    &[".aider.conf.yml", ".aider.model.metadata.json", ".aider.model.settings.yml"];
/// The first version whose `python-dotenv` is known to heed `PYTHON_DOTENV_DISABLED`.
const SKIPS_DOTENV_SINCE: [u32; 3] = [0, 86, 2];

/// Aider.
pub const AIDER_CLI: BackendInfo = BackendInfo::new("aider-cli", "Aider", |config| {
    let (transcript, flags, can_skip_dotenv, log) = Default::default();
    let trust = Trust::new(TRUST_PROJECT, config)?;
    let aider = Aider { transcript, flags, trust, can_skip_dotenv, log };
    Ok(aider.transcript.clone().keep_for(BaseCliBackend::boxed(aider, config)?))
})
.with_capabilities(&[
    Capability::Edits,
    Capability::Resume,
    Capability::ReadOnly,
    Capability::Effort,
    Capability::Usage,
])
.with_settings(&[TRUST_PROJECT])
.with_providers(&["anthropic", "openai"])
.with_detection_rank(15);

register_backend!(AIDER_CLI);

fn program() -> Program {
    Program::new("aider", "pipx install aider-chat")
        .with_keys(Keys::Any)
        .with_login("set the key of the model's provider, such as OPENAI_API_KEY")
}

struct Aider {
    transcript: Transcript,
    flags: Flags,
    trust: Trust,
    can_skip_dotenv: bool,
    /// On its way from `launch` to `connect`.
    log: Option<ChatLog>,
}

/// Not a private file of the launch, since it is read after the process has gone.
struct ChatLog {
    file: std::path::PathBuf,
    _folder: ScratchFolder,
    restored_bytes: usize,
}

impl ChatLog {
    async fn read(&self) -> Result<Run> {
        let log = tokio::fs::read(&self.file).await.map_err(log_error)?;
        Ok(Run::parse(&String::from_utf8_lossy(log.get(self.restored_bytes..).unwrap_or_default())))
    }
}

fn log_error(error: std::io::Error) -> BackendError {
    BackendError::Failed(format!("cannot use Aider's history file: {error}"))
}

#[async_trait]
impl CliAgent for Aider {
    type Connection = (Pipes, ChatLog);
    const LIFETIME: Lifetime = Lifetime::PerTurn;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        self.can_skip_dotenv = false;
        // Most projects have one, so it is skipped where that is possible, and not refused.
        if let Some(file) = self.trust.find(&[".env"], session, &cli.launch()).next() {
            let version = cli.version().await?;
            let numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
            self.can_skip_dotenv = numbers.ge(SKIPS_DOTENV_SINCE);
            if !self.can_skip_dotenv {
                return Err(self.trust.refusal(&file));
            }
            session.notify(format!(
                "Aider leaves out {}, and with it your own .env files and saved OpenRouter \
                 login; set {}=true if you trust the project",
                file.display(),
                TRUST_PROJECT.name
            ));
        }
        self.flags = Flags::new(session).await;
        Ok(())
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        self.trust.refuse_files(PROJECT_FILES, session, launch)?;
        if self.can_skip_dotenv {
            launch.env("PYTHON_DOTENV_DISABLED", "1");
        } else {
            self.trust.refuse_files(&[".env"], session, launch)?;
        }
        let earlier = chat_log::write(&self.transcript.earlier());
        let folder = session.scratch_folder().map_err(log_error)?;
        let file = folder.path().join("history.md");
        std::fs::write(&file, &earlier).map_err(log_error)?;
        launch.args(["--restore-chat-history", "--chat-history-file"]).arg(&file);
        self.flags.apply(&session.options, launch);
        self.log = Some(ChatLog { file, _folder: folder, restored_bytes: earlier.len() });
        Ok(())
    }

    async fn connect(&mut self, pipes: Pipes, _session: &mut Session) -> Result<Self::Connection> {
        Ok((pipes, self.log.take().ok_or(BackendError::NotStarted)?))
    }

    async fn run_turn(
        &mut self,
        (pipes, log): &mut Self::Connection,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let text = prompt.full_text();
        // Only the very first character makes a message a command.
        if text.starts_with(['/', '!']) {
            pipes.send_text(" ");
        }
        pipes.send_text(&text);
        pipes.close_input();
        let mut reported = 0;
        watch(pipes, log, &mut reported, turn).await?;
        let run = log.read().await?;
        for line in &run.banner {
            if line.contains("does not support 'reasoning_effort'")
                && session.options.insists_on_effort()
            {
                session.notify("Aider knows of no effort for this model, and goes on without");
            }
        }
        self.transcript.say(&run.replies.join("\n\n"), turn).await;
        report_usage(&run, &mut reported, turn).await;
        for (index, path) in run.edited.iter().enumerate() {
            report_edit(ToolCallId(format!("edit-{index}")), path, turn).await;
        }
        // Only now, so that the reply does not wait for the clean-up after the process.
        let exit = pipes.finish().await;
        let at_a_limit = |remark: &String| {
            remark.ends_with("has hit a token limit!") || remark.ends_with("allowed, stopping.")
        };
        match run.api_error() {
            Some(error) => Err(program().error(None, error)),
            None if run.replies.is_empty() || !exit.success() => {
                let said = if run.remarks.is_empty() { &run.banner } else { &run.remarks };
                // The banner's first line is the command line.
                let said = said.iter().filter(|line| !line.contains("--message-file"));
                let said: Vec<_> = said.map(String::as_str).collect();
                Err(BackendError::Failed(format!("aider failed: {} ({exit})", said.join("; "))))
            }
            None if run.remarks.iter().any(at_a_limit) => Ok(StopReason::Truncated),
            None => Ok(StopReason::Finished),
        }
    }
}

/// Reads the output to its end, unless Aider begins a wait that is not worth sitting out.
async fn watch(
    pipes: &mut Pipes,
    log: &ChatLog,
    reported: &mut usize,
    turn: &TurnContext,
) -> Result<()> {
    let mut retries = 0;
    while let Some(line) = pipes.next_line().await? {
        // The model may write these words too, so the log decides.
        if line.starts_with("Retrying in ")
            && let Some(error) = log.read().await?.api_error()
        {
            let error = program().error(None, error);
            if turn.waits_out(&error, retry_delay(&line)).await {
                continue;
            }
            retries += 1;
            match error {
                BackendError::Failed(_) | BackendError::Unavailable(_) if retries == 1 => {
                    let notice = Notice::new("the model failed, and Aider is trying again");
                    turn.emit(TurnEvent::Notice(notice)).await;
                }
                BackendError::Failed(_) | BackendError::Unavailable(_)
                    if retries <= MOST_RETRIES => {}
                error => return Err(error),
            }
        } else if line.starts_with(usage::MARK) {
            report_usage(&log.read().await?, reported, turn).await;
        } else if wants_login(&line) && log.read().await?.banner.iter().any(|l| wants_login(l)) {
            return Err(program().error(Some(401), &line));
        }
    }
    Ok(())
}

/// From `Retrying in 0.2 seconds...`.
fn retry_delay(line: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(line.split(' ').nth(2)?.parse().ok()?).ok()
}

/// Reports the model calls after the first `reported`.
async fn report_usage(run: &Run, reported: &mut usize, turn: &TurnContext) {
    for usage in run.usage.iter().skip(*reported) {
        turn.emit(TurnEvent::Usage(usage.clone())).await;
    }
    *reported = run.usage.len();
}

/// After these it would wait five minutes for a login in the browser.
fn wants_login(line: &str) -> bool {
    line.starts_with("No LLM model was specified") || line.contains("requires an OpenRouter API")
}

async fn report_edit(id: ToolCallId, path: &str, turn: &TurnContext) {
    let call = ToolCall { id: id.clone(), name: "edit".into(), input: json!({"path": path}) };
    turn.emit(TurnEvent::ToolStart(call)).await;
    let output = format!("edited {path}");
    turn.emit(TurnEvent::ToolResult(ToolResult { id, output, is_error: false })).await;
}
