//! Turning a session's options into Claude Code's flags and settings.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use papercup_backend::{PermissionMode, SessionOptions, ToolServer};
use serde_json::{Map, Value, json};
use tokio::fs;

use super::TRUST_PROJECT;
use crate::{Cli, Launch, Session, json::list, trust::Trust};

const LOOKUP_TOOLS: &str = "Read,Glob,Grep";
const PLAN_TOOLS: &str = "Read,Glob,Grep,WebFetch,WebSearch";
const TOOLS_WITHOUT_FILES: &str = "WebFetch,WebSearch";

/// These need a dialog of their own, change the permission mode or the project, or start turns
/// that nobody is listening to.
const UNSUITED_TOOLS: &str = "AskUserQuestion,EnterPlanMode,ExitPlanMode,EnterWorktree,\
    ExitWorktree,CronCreate,CronDelete,CronList,ScheduleWakeup,Monitor";

/// What a call still needs of the user's settings, all of which `--restricted` ignores.
const LOGIN_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "customHeadersHelper",
    "env",
    "gcpAuthRefresh",
    "model",
    "proxyAuthHelper",
];

const PROJECT_FILES: &[&str] =
    &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];

pub(super) fn stream_json(launch: &mut Launch) {
    launch
        .args(["--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose"])
        .env("CLAUDE_CODE_STARTUP_FAILURE_RESULTS", "1")
        // It is set when papercup was itself started from Claude Code.
        .env_remove("CLAUDECODE");
}

/// The part of a launch that depends on files, and so is worked out ahead.
#[derive(Default)]
pub(super) struct Flags {
    settings: Value,
    follows_project: bool,
}

impl Flags {
    pub(super) async fn new(cli: &Cli, session: &mut Session, trust: &Trust) -> Self {
        let options = &session.options;
        let mut denied = private_rules(options).await;
        let mut settings = Map::new();
        if options.lookup_only() {
            let user = user_settings(cli).await;
            let kept = LOGIN_SETTINGS.iter().filter_map(|key| Some((*key, user.get(key)?)));
            settings.extend(kept.map(|(key, value)| (key.to_owned(), value.clone())));
            denied.extend(list(&user["permissions"]["deny"]).cloned());
            // Memory files lie outside the project.
            settings.insert("autoMemoryEnabled".into(), false.into());
        }
        settings.insert("permissions".into(), json!({"deny": denied}));

        // A project's settings can run commands and grant rights before the model has said a word.
        let may_follow = !options.read_only();
        let follows_project = may_follow && trust.covers(options);
        if may_follow && !follows_project && has_settings(session.working_dir()).await {
            session.notify(format!(
                "Claude Code ignores this project's own settings, hooks and MCP servers; \
                 set {}=true if you trust them",
                TRUST_PROJECT.name
            ));
        }
        Self { settings: settings.into(), follows_project }
    }

    pub(super) fn apply(&self, options: &SessionOptions, launch: &mut Launch) {
        launch
            .args(["--include-partial-messages", "--permission-prompt-tool=stdio"])
            // Otherwise a resumed conversation keeps the system prompt that it began with.
            .arg("--system-prompt-snapshot=off")
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
            .args(options.model.iter().map(|model| format!("--model={model}")))
            .args(options.effort.iter().map(|effort| format!("--effort={effort}")));
        let settings = launch.private_file("settings.json", self.settings.to_string());
        launch.arg(path_flag("--settings=", &settings));
        if let Some(prompt) = &options.system_prompt {
            let file = launch.private_file("system-prompt.md", prompt.as_str());
            launch.arg(path_flag("--append-system-prompt-file=", &file));
        }
        if let Some(server) = &options.tool_server {
            let headers = json!({"Authorization": server.authorization()});
            let entry =
                json!({"type": "http", "url": server.url, "headers": headers, "alwaysLoad": true});
            let servers = json!({"mcpServers": {ToolServer::NAME: entry}});
            let file = launch.private_file("mcp.json", servers.to_string());
            launch.arg(path_flag("--mcp-config=", &file));
            launch.arg(format!("--allowed-tools=mcp__{}", ToolServer::NAME));
        }

        // Naming the working directory again keeps its CLAUDE.md when its settings are ignored.
        let directories = options.directories.iter().skip(self.follows_project.into());
        launch
            .args(directories.map(|directory| path_flag("--add-dir=", directory)))
            .env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");

        if options.lookup_only() {
            launch.args(["--restricted", "--permission-mode=dontAsk"]);
        } else {
            // Its own `plan` mode leaves the user's allow rules in force, so tools are removed instead.
            let mode = match options.permission_mode {
                PermissionMode::Plan => PermissionMode::Default,
                mode => mode,
            };
            launch
                .arg(format!("--permission-mode={mode}"))
                .arg(format!("--disallowed-tools={UNSUITED_TOOLS}"))
                .args((!self.follows_project).then_some("--setting-sources=user"));
        }
        let tools = match (options.directories.is_empty(), options.lookup_only()) {
            (true, true) => Some(""),
            (true, false) => Some(TOOLS_WITHOUT_FILES),
            (false, true) => Some(LOOKUP_TOOLS),
            (false, false) => options.read_only().then_some(PLAN_TOOLS),
        };
        launch
            .args(tools.map(|tools| format!("--tools={tools}")))
            .args(options.read_only().then_some("--strict-mcp-config"));
    }
}

/// Rules that keep the file tools out of the private paths, under each of their spellings.
async fn private_rules(options: &SessionOptions) -> Vec<Value> {
    let mut spellings = BTreeSet::new();
    for path in &options.private_paths {
        // A project may have been put there on purpose, as a worktree is.
        if options.lookup_only() || !options.directories.iter().any(|dir| dir.starts_with(path)) {
            spellings.insert(path.components().collect());
            spellings.extend(fs::canonicalize(path).await);
        }
    }
    let patterns = spellings.iter().map(|path: &PathBuf| literal_pattern(path));
    patterns
        .flat_map(|pattern| ["Read", "Edit"].map(|tool| format!("{tool}(/{pattern})").into()))
        .collect()
}

/// Rules are gitignore patterns, in which `//` stands for the root.
fn literal_pattern(path: &Path) -> String {
    // No escape means the same to the rule parser and to the pattern matchers behind it.
    let is_special = |c: char| c.is_ascii_whitespace() || r"*[]{}()\".contains(c);
    path.to_string_lossy().replace(is_special, "?").replace(char::REPLACEMENT_CHARACTER, "*")
}

async fn user_settings(cli: &Cli) -> Value {
    let in_home = || Some(Path::new(cli.variable("HOME")?).join(".claude"));
    let Some(folder) = cli.variable("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(in_home) else {
        return Value::Null;
    };
    // Claude Code too goes on without a file that is missing or broken.
    let text = fs::read(folder.join("settings.json")).await.unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

async fn has_settings(project: &Path) -> bool {
    for file in PROJECT_FILES {
        if fs::metadata(project.join(file)).await.is_ok() {
            return true;
        }
    }
    false
}

/// In one argument, since several of these flags would swallow what follows.
fn path_flag(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}
