//! Amp, as a process per turn that speaks a dialect of Claude Code's `stream-json`.

use std::path::PathBuf;

use papercup_backend::{
    BackendError, BackendInfo, Capability, Effort, NativeId, PermissionMode, Prompt, Result,
    SessionOptions, Setting, StopReason, TurnContext, TurnEvent, async_trait, register_backend,
};
use serde_json::{Value, json};

use crate::{
    BaseCliBackend, Cli, CliAgent, Exit, Keys, Launch, Lifetime, Pipes, Program, Session,
    json::text,
    stream_json::{message_usage, report_message, report_tool_results},
    trust::Trust,
    user_settings,
};

/// Its shell stays, since Amp has no other way to read a file.
const NOT_FOR_READING: &[&str] = &[
    "apply_patch",
    "create_file",
    "download_thread_changes",
    "download_thread_file",
    "edit_file",
    "load_plugin",
    "mcp__*",
    "upload_thread_file",
];

const TRUST_PROJECT: Setting = Setting::plain(
    "AMP_TRUST_PROJECT",
    "true, to let Amp follow a project's own settings and run its plugins",
);

const PROJECT_FILES: &[&str] = &[".amp/plugins", ".amp/settings.json", ".amp/settings.jsonc"];

/// Amp.
pub const AMP_CLI: BackendInfo = BackendInfo::new("amp-cli", "Amp", |config| {
    let trust = Trust::new(TRUST_PROJECT, config)?;
    BaseCliBackend::boxed(Amp { trust, settings: None, preamble: String::new() }, config)
})
.with_capabilities(&[Capability::Edits, Capability::Resume, Capability::Effort, Capability::Usage])
.with_settings(&[TRUST_PROJECT])
.with_detection_rank(17);

register_backend!(AMP_CLI);

fn program() -> Program {
    Program::new("amp", "npm install -g @ampcode/cli")
        .with_keys(Keys::Only(&["AMP_"]))
        .with_login("run `amp login`, or check AMP_API_KEY")
}

struct Amp {
    trust: Trust,
    /// Replaces the user's settings, where the permission mode needs that.
    settings: Option<String>,
    /// Amp takes no system prompt, so this leads each message until the model has answered one.
    preamble: String,
}

#[async_trait]
impl CliAgent for Amp {
    type Connection = Pipes;
    const LIFETIME: Lifetime = Lifetime::PerTurn;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        if let Some(id) = session.id().filter(|id| !id.as_str().starts_with("T-")) {
            return Err(BackendError::SessionLost(format!("{id} is no thread of Amp's")));
        }
        if let Some(model) = session.options.model.clone() {
            session.notify(format!("Amp chooses its model by the effort, so {model} is not used"));
        }
        self.settings = settings(cli, &session.options).await?;
        self.preamble = preamble(session);
        Ok(())
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        self.trust.refuse_files(PROJECT_FILES, session, launch)?;
        if let Some(id) = session.id() {
            launch.args(["threads", "continue", id.as_str()]);
        }
        launch.args(["--execute", "--stream-json", "--stream-json-input", "--no-ide"]);
        // An archived thread cannot be continued.
        launch.arg("--no-archive-after-execute");
        if let Some(effort) = session.options.effort {
            launch.arg("--mode").arg(match effort {
                Effort::Max => "ultra".into(),
                effort => effort.clamp(Effort::Low, Effort::High).to_string(),
            });
        }
        if let Some(settings) = &self.settings {
            let path = launch.private_file("settings.json", settings.as_str());
            launch.arg("--settings-file").arg(path);
        }
        Ok(())
    }

    async fn connect(&mut self, pipes: Pipes, _session: &mut Session) -> Result<Pipes> {
        Ok(pipes)
    }

    async fn run_turn(
        &mut self,
        pipes: &mut Pipes,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let words = self.preamble.clone() + &without_mentions(&prompt.full_text());
        let message = json!({"role": "user", "content": [{"type": "text", "text": words}]});
        pipes.send(&json!({"type": "user", "message": message}));
        pipes.close_input();
        let mut reason = StopReason::Finished;
        while let Some(line) = pipes.next_line().await? {
            if line.starts_with("No API key found") {
                return Err(program().error(Some(401), "Amp is not logged in"));
            }
            let event: Value = serde_json::from_str(&line).unwrap_or_default();
            let (message, is_own) = (&event["message"], event["parent_tool_use_id"].is_null());
            match text(&event["type"]) {
                "system" if event["subtype"] == "init" => {
                    session.set_id(NativeId::new(text(&event["session_id"])), turn).await;
                }
                "assistant" => {
                    self.preamble.clear();
                    if is_own {
                        report_message(message, false, turn).await;
                        reason = match text(&message["stop_reason"]) {
                            "max_tokens" => StopReason::Truncated,
                            _ => StopReason::Finished,
                        };
                    }
                    if message["usage"].is_object() {
                        turn.emit(TurnEvent::Usage(message_usage(message))).await;
                    }
                }
                "user" if is_own => report_tool_results(message, turn).await,
                "result" if event["subtype"] == "error_max_turns" => {
                    return Ok(StopReason::Truncated);
                }
                "result" if event["is_error"] == true => {
                    let error = text(&event["error"]);
                    return Err(lost_thread(error).unwrap_or_else(|| program().error(None, error)));
                }
                "result" => return Ok(reason),
                _ => {}
            }
        }
        Err(BackendError::Disconnected("Amp stopped without a result".into()))
    }

    fn explain_exit(&self, exit: &Exit) -> Option<BackendError> {
        lost_thread(&exit.stderr)
    }
}

async fn settings(cli: &Cli, options: &SessionOptions) -> Result<Option<String>> {
    if !options.read_only() && options.permission_mode != PermissionMode::BypassPermissions {
        return Ok(None);
    }
    let mut path = user_settings::config_home(cli).map(|home| home.join("amp/settings.json"));
    if let Some(path) = &mut path
        && !tokio::fs::try_exists(&path).await.unwrap_or(true)
    {
        path.set_extension("jsonc");
    }
    let path = cli.variable("AMP_SETTINGS_FILE").map(PathBuf::from).or(path);
    let mut settings = Value::from(user_settings::read(path).await?);
    settings["amp.dangerouslyAllowAll"] = (!options.read_only()).into();
    if options.read_only() {
        user_settings::extend(&mut settings["amp.tools.disable"], NOT_FOR_READING);
    }
    Ok(Some(settings.to_string()))
}

fn preamble(session: &Session) -> String {
    let mut lines = Vec::from_iter(session.instructions());
    if session.options.read_only() {
        lines.push("Only read: run no command that changes anything.".into());
    }
    if lines.is_empty() {
        return String::new();
    }
    format!(
        "<instructions>\nThese replace any earlier ones.\n{}\n</instructions>\n",
        lines.join("\n")
    )
}

/// Amp attaches the file or thread that `@name` mentions. An invisible space breaks the mention.
fn without_mentions(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut previous = ' ';
    for letter in text.chars() {
        safe.push(letter);
        if letter == '@' && !previous.is_alphanumeric() {
            safe.push('\u{200b}');
        }
        previous = letter;
    }
    safe
}

fn lost_thread(error: &str) -> Option<BackendError> {
    let line = error.lines().find(|line| {
        let line = line.to_lowercase();
        let signs = ["invalid thread", "is archived", "not found", "does not exist"];
        line.contains("thread") && signs.iter().any(|sign| line.contains(sign))
    })?;
    Some(BackendError::SessionLost(line.trim_start_matches("Error: ").into()))
}
