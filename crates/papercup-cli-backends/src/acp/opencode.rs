//! OpenCode, as `opencode acp`.

use std::path::PathBuf;

use papercup_backend::{
    BackendConfig, BackendError, BackendInfo, Capability, Model, Result, SessionOptions, Setting,
    ToolServer, async_trait, register_backend,
};
use serde_json::{Map, Value, json};
use tokio::fs;
use uuid::Uuid;

use super::{
    Dialect, is_bypassed,
    opencode_record::{SessionTotals, database_path},
    permission::may_go_unasked,
};
use crate::{
    Cli, IDLE_TIMEOUT, Keys, Launch, Program, Session, file_server::FileServer, ledger::Ledger,
    trust::Trust,
};

const TRUST_PROJECT: Setting = Setting::plain(
    "OPENCODE_TRUST_PROJECT",
    "true, to let OpenCode follow a project's own config and run its plugins",
);

/// OpenCode.
pub const OPENCODE_CLI: BackendInfo = BackendInfo::new("opencode-cli", "OpenCode", |config| {
    super::boxed(OpenCode::new(config)?, config)
})
.with_capabilities(&[
    Capability::Edits,
    Capability::Deltas,
    Capability::Resume,
    Capability::Warm,
    Capability::Approvals,
    Capability::ReadOnly,
    Capability::ConfinedReads,
    Capability::Effort,
    Capability::Mcp,
    Capability::Images,
    Capability::Usage,
])
.with_settings(&[IDLE_TIMEOUT, TRUST_PROJECT])
.with_detection_rank(13);

register_backend!(OPENCODE_CLI);

/// An agent's permissions outrank the global ones, and one of our own has none but ours.
const AGENT: &str = "papercup";
const CONFIG_FILES: &[&str] =
    &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

fn program() -> Program {
    Program::new("opencode", "npm install -g opencode-ai")
        .with_keys(Keys::Any)
        .with_login("run `opencode auth login`")
}

pub(super) struct OpenCode {
    trust: Trust,
    database: Option<PathBuf>,
    files: Option<FileServer>,
    /// Named one by one, since OpenCode skips them along with the project's config.
    project_instructions: Option<PathBuf>,
}

#[async_trait]
impl Dialect for OpenCode {
    const HAS_LEDGER: bool = true;
    const MODE: Option<&'static str> = Some(AGENT);
    const READ_ALONGSIDE: &'static [&'static str] = &["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        self.files =
            FileServer::start(&FileServer::SEARCH_TOOLS, Vec::new(), &session.options).await?;
        self.database = database_path(cli);
        self.project_instructions = None;
        if self.trust.covers(&session.options) {
            return Ok(());
        }
        for name in ["opencode.json", "opencode.jsonc", ".opencode"] {
            if fs::try_exists(session.working_dir().join(name)).await.unwrap_or(false) {
                session.notify(format!(
                    "opencode leaves out the project's {name}; set {} to true to use it",
                    TRUST_PROJECT.name
                ));
            }
        }
        for path in Self::READ_ALONGSIDE.iter().map(|name| session.working_dir().join(name)) {
            if fs::try_exists(&path).await.unwrap_or(false)
                && may_go_unasked(&path, &session.options).await
            {
                self.project_instructions.get_or_insert(path);
            }
        }
        Ok(())
    }

    fn launch(&self, session: &Session, launch: &mut Launch) -> Result<()> {
        let options = &session.options;
        let users = launch.variable(INLINE_CONFIG).filter(|config| !config.is_empty());
        let users = users.map_or(&b"{}"[..], |config| config.as_encoded_bytes());
        let mut config: Map<_, _> = serde_json::from_slice(users).map_err(|error| {
            BackendError::Failed(format!("{INLINE_CONFIG} is not a JSON object: {error}"))
        })?;
        let prompt = options.system_prompt.as_deref();
        let prompt = prompt.map(|prompt| launch.private_file("instructions.md", prompt));
        let files = self.project_instructions.iter().chain(&prompt);
        let files = files.map(|file| json!(file.to_string_lossy()));
        if let Value::Array(list) = config.entry("instructions").or_insert(json!([])) {
            list.extend(files);
        }
        if let Value::Object(agents) = config.entry("agent").or_insert(json!({})) {
            let permission = self.permissions(options);
            agents.insert(AGENT.into(), json!({"mode": "primary", "permission": permission}));
        }
        if let Some(files) = self.files.as_ref().map(FileServer::address)
            && let Value::Object(servers) = config.entry("mcp").or_insert(json!({}))
        {
            let headers = json!({"Authorization": files.authorization()});
            let entry =
                json!({"type": "remote", "url": files.url, "headers": headers, "oauth": false});
            servers.insert(FileServer::NAME.into(), entry);
        }
        if let Value::Object(flags) = config.entry("experimental").or_insert(json!({})) {
            // Otherwise a denial ends the turn without a word.
            flags.insert("continue_loop_on_deny".into(), true.into());
            if options.tool_server.is_some() {
                // A call can be waiting for the user.
                let milliseconds = options.turn_timeout.as_secs().saturating_mul(1000);
                flags.entry("mcp_timeout").or_insert(milliseconds.into());
            }
        }
        if !is_bypassed(options) {
            // These run programs from the project, unasked, when a file is read or changed.
            config.extend([("lsp".into(), false.into()), ("formatter".into(), false.into())]);
        }
        if !self.trust.covers(options) {
            self.refuse_plugins(session, launch)?;
            launch.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        }
        launch.env(INLINE_CONFIG, Value::Object(config).to_string());
        // It also serves HTTP on loopback, by default to every user of the machine.
        launch.env("OPENCODE_SERVER_PASSWORD", Uuid::new_v4().to_string());
        launch.args(["acp", "--hostname=127.0.0.1", "--print-logs", "--log-level=ERROR"]);
        Ok(())
    }

    fn find_failure(line: &str) -> Option<BackendError> {
        let (context, error) = line.split_once(" error.error=")?;
        // The small model only writes titles.
        (context.contains(r#"message="stream error""#) && context.contains("small=false"))
            .then(|| program().error(None, error.trim_matches('"')))
    }

    fn ledger(&self, id: &str) -> Option<Ledger> {
        Some(Ledger::new(SessionTotals::new(self.database.as_ref()?, id)))
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        match cli.output(["models"]).await? {
            (list, exit) if exit.success() => Ok(list.lines().map(Model::new).collect()),
            (_, exit) => Err(program().error(None, &exit.to_string())),
        }
    }
}

impl OpenCode {
    fn new(config: &BackendConfig) -> Result<Self> {
        let trust = Trust::new(TRUST_PROJECT, config)?;
        Ok(Self { trust, database: None, files: None, project_instructions: None })
    }

    /// No flag keeps OpenCode from running a project's plugins, not even `--pure`. They are looked
    /// for at every launch, since an edit or a checkout can bring one.
    fn refuse_plugins(&self, session: &Session, launch: &Launch) -> Result<()> {
        // An escape could spell the key.
        let names_plugins = |config: &PathBuf| {
            let text = std::fs::read(config).unwrap_or_default();
            ["\"plugin", "\\u00"].iter().any(|sign| String::from_utf8_lossy(&text).contains(sign))
        };
        let folders = self.trust.find(&[".opencode/plugin", ".opencode/plugins"], session, launch);
        let configs = self.trust.find(CONFIG_FILES, session, launch).filter(names_plugins);
        folders.chain(configs).next().map_or(Ok(()), |found| Err(self.trust.refusal(&found)))
    }

    /// The last rule that matches wins.
    fn permissions(&self, options: &SessionOptions) -> Value {
        if is_bypassed(options) {
            return json!({});
        }
        let otherwise = if options.read_only() { "deny" } else { "ask" };
        let mut outside = json!({"*": otherwise});
        for directory in &options.directories {
            outside[&*directory.join("*").to_string_lossy()] = "allow".into();
        }
        // Its own check follows links out of the project, so in a call it asks us each time.
        let read = if options.guards_secret_files() { "ask" } else { "allow" };
        let search = if options.guards_secret_files() { "deny" } else { "allow" };
        let mut rules = json!({
            "*": otherwise,
            "external_directory": outside,
            "glob": search,
            "grep": search,
            "read": read,
            "todowrite": if options.lookup_only() { "deny" } else { "allow" },
            // A sub-agent would go by the global permissions, and questions have no way to the user.
            "task": "deny",
            "question": "deny",
        });
        for tool in options.tools.iter().filter(|_| options.tool_server.is_some()) {
            rules[format!("{}_{}", ToolServer::NAME, tool.spec().name)] = "allow".into();
        }
        for tool in FileServer::SEARCH_TOOLS.iter().filter(|_| self.files.is_some()) {
            rules[format!("{}_{tool}", FileServer::NAME)] = "allow".into();
        }
        rules
    }
}
