//! Gemini CLI, as `gemini --acp`.

mod bridge;
mod home;
mod record;

use std::path::{Path, PathBuf};

use papercup_backend::{
    BackendError, BackendInfo, Capability, Effort, Model, Result, SessionOptions, ToolServer,
    async_trait, register_backend,
};
use serde_json::Value;

use self::bridge::Bridge;
use super::{Dialect, is_bypassed};
use crate::{
    Cli, IDLE_TIMEOUT, Keys, Launch, Program, ScratchFolder, Session, file_server::FileServer,
    ledger::Ledger,
};

/// Google's Gemini CLI.
pub const GEMINI_CLI: BackendInfo =
    BackendInfo::new("gemini-cli", "Gemini CLI", |config| super::boxed(Gemini::default(), config))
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
        .with_settings(&[IDLE_TIMEOUT])
        .with_providers(&["google"])
        .with_detection_rank(12);

register_backend!(GEMINI_CLI);

const HOME: &str = "GEMINI_CLI_HOME";
const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// These can print a secret file, and Gemini CLI runs them unasked unless a rule denies them.
const DENY_PRINTING: &str = r#"[[rule]]
toolName = "run_shell_command"
decision = "deny"
priority = 380
commandPrefix = [
    "base64", "cat", "cut", "grep", "head", "nl", "paste", "rev", "rg", "sed -n", "tac", "tail", "uniq",
]
denyMessage = "This command is off in a call. Use discovered_tool_Grep and discovered_tool_Read."
"#;

fn program() -> Program {
    Program::new("gemini", "npm install -g @google/gemini-cli")
        .with_keys(Keys::Only(&["GEMINI_", "GOOGLE_"]))
        .with_login("run `gemini` and sign in, or check GEMINI_API_KEY")
}

#[derive(Default)]
pub(super) struct Gemini {
    users_home: PathBuf,
    home: Option<ScratchFolder>,
    files: Option<FileServer>,
}

#[async_trait]
impl Dialect for Gemini {
    const LAUNCH_SETS_MODEL: bool = true;
    const HAS_LEDGER: bool = true;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        let hidden = bridge::hidden_files(&session.options).await;
        self.files = FileServer::start(&bridge::TOOLS, hidden, &session.options).await?;
        let bridge = self.files.as_ref().map(Bridge::new);
        let users_home = cli.variable(HOME).or(cli.variable("HOME")).map(Path::new);
        self.users_home = users_home.unwrap_or(session.state_folder()).into();
        let (users_home, options) = (self.users_home.clone(), session.options.clone());
        let folder = session.scratch_folder();
        let home = tokio::task::spawn_blocking(move || {
            home::create(folder?, &users_home, &options, bridge)
        });
        self.home = Some(home.await.map_err(Into::into).flatten().map_err(|error| {
            BackendError::Failed(format!("cannot take over Gemini CLI's settings: {error}"))
        })?);
        if let Some(config) =
            self.project_config(session).filter(|_| !is_bypassed(&session.options))
        {
            session.notify(format!(
                "gemini leaves out {}, the project's GEMINI.md and MCP servers unless permissions \
                 are bypassed",
                config.display()
            ));
        }
        if session.options.tool_server.is_some()
            && !self.is_trusted(session)
            && !is_bypassed(&session.options)
        {
            session.notify(
                "gemini connects to no MCP server while it is kept from the project's own files \
                 of instructions, so it cannot start extensions here",
            );
        }
        if let Some(effort) = session.options.effort.filter(|effort| *effort > Effort::High) {
            session.notify(format!("gemini has no effort {effort}, and uses high"));
        }
        if session.options.directories.iter().skip(1).any(|it| it.to_string_lossy().contains(',')) {
            let problem =
                "only the first of the project's directories can have a comma in its path";
            return Err(program().error(None, problem));
        }
        Ok(())
    }

    fn launch(&self, session: &Session, launch: &mut Launch) -> Result<()> {
        let options = &session.options;
        launch.env(HOME, self.home.as_ref().ok_or(BackendError::NotStarted)?.path());
        // A login that has run out would open a browser, and wait for five minutes.
        launch.env("NO_BROWSER", "true");
        // It would start a second copy of itself, only to give that more memory.
        launch.env("GEMINI_CLI_NO_RELAUNCH", "true");
        launch.args(["--acp", "--approval-mode=default"]);
        launch.args(options.model.iter().map(|model| format!("--model={model}")));
        for directory in options.directories.iter().skip(1) {
            launch.arg("--include-directories").arg(directory);
        }
        if is_bypassed(options) {
            if self.project_config(session).is_none() {
                launch.env(TRUST, "true");
            }
            return Ok(());
        }
        let trusted = self.is_trusted(session);
        launch.env(TRUST, trusted.to_string()).env_remove("GEMINI_CLI_IDE_WORKSPACE_PATH");
        let policy = launch.private_file("policy.toml", self.policy(options));
        launch.arg("--policy").arg(policy);
        Ok(())
    }

    fn file_server(&mut self) -> Option<&mut FileServer> {
        self.files.as_mut()
    }

    fn find_failure(text: &str) -> Option<BackendError> {
        if text.contains("visit the following URL to authorize") {
            return Some(program().error(Some(401), "Gemini CLI is not signed in"));
        }
        let (_attempt, rest) = text.strip_prefix("[Retry ")?.split_once("] ")?;
        Some(program().error(None, rest.split_once(". Retrying in")?.0))
    }

    fn ledger(&self, id: &str) -> Option<Ledger> {
        Some(Ledger::new(record::ChatRecord::new(&self.users_home, id)))
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        let (list, exit) = cli.output(["models", "--output-format=json"]).await?;
        let list: Vec<Value> =
            serde_json::from_str(&list).map_err(|_| program().error(None, &exit.to_string()))?;
        Ok(list.iter().filter_map(|model| model["id"].as_str()).map(Model::new).collect())
    }
}

impl Gemini {
    /// Trust brings GEMINI.md, which can link to any file, and the project's own settings.
    fn is_trusted(&self, session: &Session) -> bool {
        !session.options.lookup_only() && self.project_config(session).is_none()
    }

    /// A file that would widen its rights if the project were trusted. Looked for at every launch,
    /// since a checkout can bring one.
    fn project_config(&self, session: &Session) -> Option<PathBuf> {
        let project = session.working_dir();
        let own = ["settings.json", "policies", "agents"].map(|name| (project, name));
        let inherited = project.ancestors().map(|folder| (folder, ".env"));
        let files = own.into_iter().chain(inherited).filter(|(dir, _)| *dir != self.users_home);
        files.map(|(folder, name)| folder.join(".gemini").join(name)).find(|file| file.exists())
    }

    /// These priorities outrank the tools that the user's settings allow, but not those they exclude.
    fn policy(&self, options: &SessionOptions) -> String {
        let rule = |tools: &str, decision: &str, priority: u32| {
            format!(
                "[[rule]]\ntoolName = [{tools}]\ndecision = \"{decision}\"\npriority = {priority}\n"
            )
        };
        let otherwise = if options.read_only() { "deny" } else { "ask_user" };
        // It knows nothing of the private paths, so in a call it asks us about each file.
        let read = if options.guards_secret_files() { "ask_user" } else { "allow" };
        let search = if options.guards_secret_files() { "deny" } else { "allow" };
        let mut rules = vec![
            rule(r#""*""#, otherwise, 360),
            rule(r#""read_file""#, read, 370),
            rule(r#""list_directory""#, "allow", 370),
            rule(r#""glob", "grep_search""#, search, 370),
            rule(r#""enter_plan_mode", "exit_plan_mode""#, "deny", 370),
        ];
        rules.push(if options.lookup_only() {
            // Its own records of the project count for it as a part of the project.
            rule(r#""*""#, "deny", 380) + r#"argsPattern = '"dir_path":"[^"]*\.gemini/tmp'"# + "\n"
        } else {
            rule(r#""google_web_search", "update_topic", "write_todos""#, "allow", 370)
        });
        if options.guards_secret_files() && !options.read_only() {
            rules.push(DENY_PRINTING.into());
        }
        if options.tool_server.is_some() {
            rules.push(
                rule(r#""*""#, "allow", 370) + &format!("mcpName = {:?}\n", ToolServer::NAME),
            );
        }
        for tool in bridge::TOOLS.iter().filter(|_| self.files.is_some()) {
            rules.push(rule(&format!(r#""{}{tool}""#, bridge::PREFIX), "allow", 370));
        }
        rules.concat()
    }
}
