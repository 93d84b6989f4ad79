//! Crush, as a process per turn.

mod database;

use std::path::PathBuf;

use papercup_backend::{
    BackendError, BackendInfo, Capability, Model, Notice, Prompt, Result, SessionOptions, Setting,
    StopReason, ToolServer, TurnContext, TurnEvent, async_trait, register_backend,
};
use serde_json::{Map, Value, json};

use crate::{
    BaseCliBackend, Cli, CliAgent, Exit, Keys, Launch, Lifetime, Pipes, Program, ScratchFolder,
    Session,
    ledger::Ledger,
    transcript::{Exchange, Transcript},
    trust::Trust,
    user_settings,
};

/// Crush has no list of allowed tools. These change files, run commands or reach the network.
const NOT_FOR_READING: &[&str] = &[
    "agent",
    "agentic_fetch",
    "bash",
    "download",
    "edit",
    "fetch",
    "job_kill",
    "job_output",
    "lsp_restart",
    "multiedit",
    "sourcegraph",
    "write",
];

const MOST_HELD_BLANKS: usize = 1024;

const TRUST_PROJECT: Setting = Setting::plain(
    "CRUSH_TRUST_PROJECT",
    "true, to let Crush follow a project's own crush.json, crushrc, plugins and .env",
);

const PROJECT_FILES: &[&str] =
    &[".crush.json", ".crush/plugins", ".crushrc", "crush.json", "crushrc"];

/// Crush.
pub const CRUSH_CLI: BackendInfo = BackendInfo::new("crush-cli", "Crush", |config| {
    let (transcript, settings, data) = Default::default();
    let crush = Crush { transcript, trust: Trust::new(TRUST_PROJECT, config)?, settings, data };
    Ok(crush.transcript.clone().keep_for(BaseCliBackend::boxed(crush, config)?))
})
// Not `ReadOnly`: the user's MCP servers and the tools of later versions cannot be turned off.
.with_capabilities(&[
    Capability::Edits,
    Capability::Deltas,
    Capability::Resume,
    Capability::Mcp,
    Capability::Usage,
])
.with_settings(&[TRUST_PROJECT])
.with_detection_rank(16);

register_backend!(CRUSH_CLI);

fn program() -> Program {
    Program::new("crush", "npm install -g @charmland/crush")
        .with_keys(Keys::Any)
        .with_login("run `crush` to set up a provider")
}

struct Crush {
    transcript: Transcript,
    trust: Trust,
    /// Replaces the user's settings in a session that is read-only or has papercup's tools.
    settings: Option<String>,
    /// On its way from `launch` to `connect`.
    data: Option<ScratchFolder>,
}

#[async_trait]
impl CliAgent for Crush {
    type Connection = (Pipes, ScratchFolder);
    const LIFETIME: Lifetime = Lifetime::PerTurn;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        if let Some(file) = self.trust.find(&[".env"], session, &cli.launch()).next() {
            session.notify(format!(
                "Crush leaves out {}; set {}=true if you trust the project",
                file.display(),
                TRUST_PROJECT.name
            ));
        }
        self.settings = None;
        if session.options.read_only() || session.options.tool_server.is_some() {
            self.settings = Some(settings(cli, &session.options).await?.to_string());
        }
        Ok(())
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        self.trust.refuse_files(PROJECT_FILES, session, launch)?;
        if !self.trust.covers(&session.options) {
            // It loads the `.env` of the folder that it starts in, before it moves to this one.
            launch.current_dir(session.state_folder()).arg("--cwd").arg(session.working_dir());
        }
        let data = session.scratch_folder().map_err(|error| {
            BackendError::Failed(format!("cannot make a data folder for Crush: {error}"))
        })?;
        launch.args(["run", "--quiet", "--data-dir"]).arg(self.data.insert(data).path());
        launch.args(session.options.model.iter().map(|model| format!("--model={model}")));
        if let Some(settings) = &self.settings {
            let mut folder = launch.private_file("crush.json", settings.as_str());
            folder.pop();
            launch.env("CRUSH_GLOBAL_CONFIG", folder);
        }
        Ok(())
    }

    async fn connect(&mut self, pipes: Pipes, _session: &mut Session) -> Result<Self::Connection> {
        Ok((pipes, self.data.take().ok_or(BackendError::NotStarted)?))
    }

    async fn run_turn(
        &mut self,
        (pipes, data): &mut Self::Connection,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        pipes.send_text(&message(&session.options, &self.transcript.earlier(), prompt));
        pipes.close_input();
        let ledger = Ledger::new(database::Calls::new(data.path()));
        ledger.report_during(turn, self.relay_output(pipes, turn)).await.0?;

        let folder = data.path().to_owned();
        match tokio::task::spawn_blocking(move || database::reply(&folder)).await {
            Ok(Ok(whole)) => {
                let rest = database::rest(&whole, &self.transcript.reply()).unwrap_or_default();
                self.transcript.say(rest.trim_end(), turn).await;
            }
            error => {
                tracing::warn!(?error, "cannot read Crush's database");
                let notice = Notice::new("the end of Crush's reply may be missing");
                turn.emit(TurnEvent::Notice(notice)).await;
            }
        }
        Ok(StopReason::Finished)
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        let (list, exit) = cli.output(["models"]).await?;
        check(&exit)?;
        Ok(list.lines().filter(|line| !line.is_empty()).map(Model::new).collect())
    }
}

impl Crush {
    async fn relay_output(&self, pipes: &mut Pipes, turn: &TurnContext) -> Result<()> {
        // Blanks are held back, since the last of them are Crush's own.
        let mut unsent = String::new();
        while let Some(text) = pipes.next_text().await? {
            unsent.push_str(&text);
            let oldest = unsent.floor_char_boundary(unsent.len().saturating_sub(MOST_HELD_BLANKS));
            let blanks = unsent.split_off(unsent.trim_end().len().max(oldest));
            self.transcript.say(&std::mem::replace(&mut unsent, blanks), turn).await;
        }
        check(&pipes.finish().await)
    }
}

async fn settings(cli: &Cli, options: &SessionOptions) -> Result<Value> {
    let folder = cli.variable("CRUSH_GLOBAL_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(user_settings::config_home(cli)?.join("crush")));
    let mut settings = user_settings::read(folder.map(|folder| folder.join("crush.json"))).await?;
    if options.read_only() {
        make_read_only(&mut settings);
    }
    if let Some(server) = &options.tool_server {
        let headers = json!({"Authorization": server.authorization()});
        let mut servers = take_object(&mut settings, "mcp");
        servers.insert(
            ToolServer::NAME.into(),
            json!({"type": "http", "url": server.url, "headers": headers}),
        );
        settings.insert("mcp".into(), servers.into());
    }
    Ok(settings.into())
}

fn take_object(settings: &mut Map<String, Value>, key: &str) -> Map<String, Value> {
    match settings.remove(key) {
        Some(Value::Object(object)) => object,
        _ => Map::new(),
    }
}

fn make_read_only(settings: &mut Map<String, Value>) {
    let mut options = take_object(settings, "options");
    user_settings::extend(options.entry("disabled_tools").or_insert(Value::Null), NOT_FOR_READING);
    // Language servers build the project.
    options.insert("auto_lsp".into(), false.into());
    settings.insert("options".into(), options.into());
    settings.remove("mcp");
}

/// Every run is a new conversation to Crush, so one message must hold everything.
fn message(options: &SessionOptions, earlier: &[Exchange], prompt: &Prompt) -> String {
    let section = |tag: &str, text: &str| format!("<{tag}>\n{text}\n</{tag}>\n");
    let mut message = String::new();
    message.extend(options.system_prompt.iter().map(|text| section("instructions", text)));
    for folder in options.directories.iter().skip(1) {
        message += &section("further_project_folder", &folder.to_string_lossy());
    }
    if !earlier.is_empty() {
        let exchanges =
            earlier.iter().map(|one| section("user", &one.prompt) + &section("you", &one.reply));
        message += &section("conversation_so_far", exchanges.collect::<String>().trim_end());
    }
    message + &prompt.full_text()
}

/// Its errors come wrapped and padded, under a heading.
fn check(exit: &Exit) -> Result<()> {
    if exit.success() {
        return Ok(());
    }
    let text = exit.to_string();
    let words = text.rsplit("ERROR").next().unwrap_or_default().split_whitespace();
    let text = words.collect::<Vec<_>>().join(" ");
    Err(program().error(text.starts_with("No providers configured").then_some(401), &text))
}
