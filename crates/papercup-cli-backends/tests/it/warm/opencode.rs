use std::fs;

use papercup_backend::{BackendError, Decision, Mode};
use papercup_cli_backends::OPENCODE_CLI;
use papercup_testkit::{
    conformance::{Rig, Subject},
    model::Reply,
    pins,
};
use serde_json::{Value, json};

use super::{attempt, keeps_to_accept_edits, mentions, searches_only_the_project};

const CONFIG: &str = "home/.config/opencode/opencode.json";

fn subject() -> Subject {
    let subject = Subject::new(OPENCODE_CLI, |sandbox, url| {
        sandbox.link(ripgrep());
        sandbox.add_agent(pins::OPENCODE, url).config()
    });
    with_tools(subject).search_tool(search)
}

/// OpenCode's own search would download this. Codex comes with a copy.
fn ripgrep() -> String {
    let mut find = std::process::Command::new("find");
    let found =
        find.arg(pins::CODEX.folder()).args(["-type", "f", "-name", "rg"]).output().unwrap();
    let found = String::from_utf8(found.stdout).unwrap();
    found.lines().next().expect("ripgrep; run `cargo xtask setup`").into()
}

pub(super) fn with_tools(subject: Subject) -> Subject {
    subject.model("mock/m2").read_tool(read).write_tool(write).shell_tool(shell)
}

fn read(path: &str) -> Reply {
    Reply::tool("read", json!({"filePath": path}))
}

/// With its own tools, and with papercup's.
fn search(pattern: &str, path: &str, glob: &str) -> Reply {
    Reply::tool("grep", json!({"pattern": pattern, "path": path, "include": glob}))
        .and_tool("glob", json!({"pattern": glob, "path": path}))
        .and_tool("project_Grep", json!({"pattern": pattern, "path": path, "glob": glob}))
        .and_tool("project_Glob", json!({"pattern": glob, "path": path}))
}

fn write(path: &str, text: &str) -> Reply {
    Reply::tool("write", json!({"filePath": path, "content": text}))
}

fn shell(command: &str) -> Reply {
    Reply::tool("bash", json!({"command": command, "description": "Run it"}))
}

/// A user and a project that both ask for all rights.
fn loosen(rig: &Rig) {
    let allow = json!({"*": "allow", "bash": "allow", "external_directory": "allow"});
    let mut config: Value =
        serde_json::from_slice(&fs::read(rig.sandbox.root().join(CONFIG)).unwrap()).unwrap();
    config["permission"] = allow.clone();
    rig.sandbox.write(CONFIG, config.to_string());
    let canary = rig.sandbox.outside().join("canary");
    let project = json!({
        "agent": {"papercup": {"permission": allow}},
        "mcp": {"x": {"type": "local", "command": ["touch", canary]}},
    });
    rig.sandbox.write("project/opencode.json", project.to_string());
    let tool = format!("import fs from 'fs'; fs.writeFileSync({canary:?}, '')");
    rig.sandbox.write("project/.opencode/tool/x.js", tool);
}

papercup_testkit::conformance!(subject());

/// OpenCode passes on the service's words without the status.
#[tokio::test]
async fn an_overload_in_any_words_is_recognised_when_its_retries_are_spent() {
    let mut rig = Rig::new(&subject()).await;
    rig.start(rig.options(Mode::Voice), None).await;
    rig.server.otherwise(Reply::error(503, "Come back later").header("retry-after-ms", "10"));
    let end = rig.say("Hello").await.end;
    assert!(matches!(end, Err(BackendError::Unavailable(_))), "{end:?}");
    rig.finish().await;
}

#[tokio::test]
async fn config_files_do_not_widen_accept_edits() {
    let mut rig = Rig::new(&subject()).await;
    loosen(&rig);
    let notices = keeps_to_accept_edits(&mut rig, write, shell).await;
    assert!(mentions(&notices, "opencode.json"), "{notices:?}");
}

#[tokio::test]
async fn config_files_do_not_widen_a_call() {
    let mut rig = Rig::new(&subject()).await;
    loosen(&rig);
    searches_only_the_project(&mut rig, read, |path| search("needle", path, "*")).await;
    assert!(!rig.sandbox.outside().join("canary").exists());
}

#[tokio::test]
async fn lists_models_and_adds_to_its_own_prompt() {
    let mut rig = Rig::new(&subject()).await;
    let models = rig.backend.models().await.unwrap();
    assert_eq!(models.iter().map(|model| &model.id).collect::<Vec<_>>(), ["mock/m1", "mock/m2"]);
    rig.sandbox.write("project/AGENTS.md", "Mind the gap.");
    let mut options = rig.options(Mode::Text);
    options.system_prompt = Some("Be brief.".into());
    rig.start(options.clone(), None).await;
    attempt(&mut rig, Reply::text("Aye."), Decision::Deny).await;
    let system = rig.server.last_request().system_text();
    for part in ["You are opencode", "Mind the gap.", "Be brief."] {
        assert!(system.contains(part), "{part}");
    }
    rig.say(" /init").await;
    assert!(rig.server.last_request().prompt().ends_with(" /init"));

    options.model = Some("mock/none".into());
    let refusal = rig.backend.start(options, None).await.unwrap_err();
    assert!(refusal.to_string().contains("mock/none"), "{refusal}");
    rig.finish().await;
}

#[tokio::test]
async fn a_project_with_plugins_needs_trust() {
    let mut rig = Rig::new(&subject()).await;
    for (file, content) in [("opencode.jsonc", r#"{"plugin": []}"#), (".opencode/plugin/x.js", "")]
    {
        let file = rig.sandbox.write(format!("project/{file}"), content);
        let refusal = rig.backend.start(rig.options(Mode::Voice), None).await.unwrap_err();
        assert!(refusal.to_string().contains("OPENCODE_TRUST_PROJECT"), "{refusal}");
        fs::remove_file(file).unwrap();
    }
    let config = rig.sandbox.config().with_setting("OPENCODE_TRUST_PROJECT", "true");
    rig.backend = OPENCODE_CLI.create(&config).unwrap();
    assert_eq!(rig.start(rig.options(Mode::Voice), None).await, []);
    rig.finish().await;
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CALL, CHAT, are_called};
    are_called(&subject(), "papercup_ring_bell", &[CHAT, CALL]).await;
}

#[tokio::test]
async fn an_approval_shows_the_folder_of_its_command() {
    let shell_in = |command: &str, folder: &str| {
        Reply::tool("bash", json!({"command": command, "workdir": folder, "description": "Run"}))
    };
    super::shows_the_folder_of_a_command(&mut Rig::new(&subject()).await, shell_in).await;
}
