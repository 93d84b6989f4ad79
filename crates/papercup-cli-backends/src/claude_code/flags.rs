//! Turning a session's options into Claude Code's flags and settings.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use papercup_backend::{Effort, PermissionMode, SessionOptions, ToolServer};
use papercup_tools::HiddenFiles;
use serde_json::{Map, Value, json};
use tokio::fs;

use super::TRUST_PROJECT;
use crate::{Cli, Launch, Session, file_server::FileServer, json::list, trust::Trust};

/// It searches with the [`FileServer`]'s tools.
const LOOKUP_TOOLS: &str = "Read";
const PLAN_TOOLS: &str = "Read,Glob,Grep,WebFetch,WebSearch";
const TOOLS_WITHOUT_FILES: &str = "WebFetch,WebSearch";

/// These need a dialog of their own, change the permission mode or the project, or start turns
/// that nobody is listening to.
const UNSUITED_TOOLS: &str = "AskUserQuestion,EnterPlanMode,ExitPlanMode,EnterWorktree,\
    ExitWorktree,CronCreate,CronDelete,CronList,ScheduleWakeup,Monitor";

/// Claude Code runs these unasked, since they change nothing, but they can print a secret file.
const PRINTING_COMMANDS: &str = "awk base64 cat column comm cut diff egrep expand fgrep fmt fold \
    grep head hexdump jq nl od paste pr rev rg sed sort strings tac tail tr unexpand uniq xargs xxd";
/// Its own prompt has it search with those commands.
const SEARCH_ADVICE: &str = "Search with mcp__project__Grep and mcp__project__Glob, and read with \
    Read. Shell commands such as grep and cat make the user stop to approve them.";

/// What a call still needs of the user's settings, all of which `--restricted` ignores.
const CALL_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "customHeadersHelper",
    "env",
    "fastMode",
    "fastModePerSessionOptIn",
    "gcpAuthRefresh",
    "model",
    "proxyAuthHelper",
];

/// papercup's own MCP servers, which themselves ask for any approval that their tools need.
pub(super) const OWN_SERVERS: [&str; 2] = [ToolServer::NAME, FileServer::NAME];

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
            let kept = CALL_SETTINGS.iter().filter_map(|key| Some((*key, user.get(key)?)));
            settings.extend(kept.map(|(key, value)| (key.to_owned(), value.clone())));
            denied.extend(list(&user["permissions"]["deny"]).cloned());
            // Memory files lie outside the project.
            settings.insert("autoMemoryEnabled".into(), false.into());
            settings.insert("claudeMdExcludes".into(), excluded_instructions(options).await);
        }
        let asked = ask_rules(options).await;
        if options.effort.is_some_and(Effort::is_least) {
            // It goes on thinking with the models that cannot do without.
            settings.insert("alwaysThinkingEnabled".into(), false.into());
        }
        settings.insert("permissions".into(), json!({"ask": asked, "deny": denied}));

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

    pub(super) fn apply(
        &self,
        options: &SessionOptions,
        files: Option<&FileServer>,
        launch: &mut Launch,
    ) {
        launch
            .args(["--include-partial-messages", "--permission-prompt-tool=stdio"])
            // Otherwise a resumed conversation keeps the system prompt that it began with.
            .arg("--system-prompt-snapshot=off")
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
            .args(options.model.iter().map(|model| format!("--model={model}")))
            .args(
                options
                    .effort
                    .iter()
                    .map(|effort| format!("--effort={}", effort.max(&Effort::Low))),
            );
        let settings = launch.private_file("settings.json", self.settings.to_string());
        launch.arg(path_flag("--settings=", &settings));
        let advice = (files.is_some() && !options.lookup_only()).then_some(SEARCH_ADVICE);
        let prompt = Vec::from_iter(options.system_prompt.as_deref().into_iter().chain(advice));
        if !prompt.is_empty() {
            let file = launch.private_file("system-prompt.md", prompt.join("\n\n"));
            launch.arg(path_flag("--append-system-prompt-file=", &file));
        }
        let servers = options.tool_server.iter().map(|server| (ToolServer::NAME, server));
        let files = files.map(|files| (FileServer::NAME, files.address()));
        add_servers(&Vec::from_iter(servers.chain(files)), launch);

        // Naming the working directory again keeps its CLAUDE.md when its settings are ignored.
        let directories = options.directories.iter().skip(self.follows_project.into());
        launch
            .args(directories.map(|directory| path_flag("--add-dir=", directory)))
            .env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");

        if options.lookup_only() {
            launch.args(["--restricted", "--permission-mode=default"]);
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

fn add_servers(servers: &[(&str, &ToolServer)], launch: &mut Launch) {
    if servers.is_empty() {
        return;
    }
    let mut config = json!({});
    for (name, server) in servers {
        let headers = json!({"Authorization": server.authorization()});
        config["mcpServers"][name] =
            json!({"type": "http", "url": server.url, "headers": headers, "alwaysLoad": true});
    }
    let file = launch.private_file("mcp.json", config.to_string());
    let tools: Vec<_> = servers.iter().map(|(name, _)| format!("mcp__{name}")).collect();
    launch
        .arg(path_flag("--mcp-config=", &file))
        .arg(format!("--allowed-tools={}", tools.join(",")));
}

/// Only papercup can tell which files hold secrets, so it has to be asked about each read. In a
/// call that only reads it is asked about every tool, since none may run while the turn is a guess.
async fn ask_rules(options: &SessionOptions) -> Vec<String> {
    if options.lookup_only() {
        let servers = OWN_SERVERS.map(|name| format!("mcp__{name}"));
        return [LOOKUP_TOOLS.into()].into_iter().chain(servers).collect();
    }
    let mut rules = Vec::new();
    if options.guards_secret_files() {
        rules.extend(PRINTING_COMMANDS.split(' ').map(|command| format!("Bash({command}:*)")));
        for directory in &options.directories {
            let patterns = literal_patterns(directory).await;
            rules.extend(patterns.iter().map(|pattern| format!("Read(/{pattern}/**)")));
        }
    }
    rules
}

/// Rules that keep the file tools out of the private paths, under each of their spellings.
async fn private_rules(options: &SessionOptions) -> Vec<Value> {
    let mut patterns = BTreeSet::new();
    for path in &options.private_paths {
        // A project may have been put there on purpose, as a worktree is.
        if options.lookup_only() || !options.directories.iter().any(|dir| dir.starts_with(path)) {
            patterns.extend(literal_patterns(path).await);
        }
    }
    patterns
        .iter()
        .flat_map(|pattern| ["Read", "Edit"].map(|tool| format!("{tool}(/{pattern})").into()))
        .collect()
}

/// What the user's `Read` deny rules keep from Claude Code's own search.
pub(super) async fn hidden_files(cli: &Cli, options: &SessionOptions) -> Vec<HiddenFiles> {
    let user = user_settings(cli).await;
    let rules = list(&user["permissions"]["deny"]).filter_map(Value::as_str);
    let patterns = rules.filter_map(|rule| match rule {
        "Read" => Some("*"),
        _ => rule.strip_prefix("Read(")?.strip_suffix(')'),
    });
    let mut hidden = Vec::new();
    for pattern in patterns {
        if let Some(path) = pattern.strip_prefix("//") {
            hidden.push(HiddenFiles::new("/", format!("/{path}")));
        } else if let Some((path, home)) = pattern.strip_prefix("~/").zip(cli.variable("HOME")) {
            hidden.push(HiddenFiles::new(home, format!("/{path}")));
        } else {
            let pattern = pattern.trim_start_matches("./");
            hidden.extend(options.directories.iter().map(|it| HiddenFiles::new(it, pattern)));
        }
    }
    hidden
}

/// Claude Code sends each CLAUDE.md, and every file that one imports, without asking. These patterns
/// leave it the Markdown files, less those that are only links to a file with secrets.
async fn excluded_instructions(options: &SessionOptions) -> Value {
    let links = papercup_tools::links_to_secrets(&options.directories).await;
    let links = links.iter().map(|link| format!("**/{}", literal_pattern(link)));
    links.chain(["**/!(*.md)".into()]).collect()
}

/// For `path` as it is written, and with its links followed.
async fn literal_patterns(path: &Path) -> BTreeSet<String> {
    let spellings = [Some(path.components().collect()), fs::canonicalize(path).await.ok()];
    spellings.iter().flatten().map(|path: &PathBuf| literal_pattern(path)).collect()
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
