use std::fs;

use papercup_backend::{BackendError, Decision, Effort, Mode};
use papercup_cli_backends::GEMINI_CLI;
use papercup_testkit::{
    conformance::{Rig, Subject},
    model::Reply,
    pins,
};
use serde_json::{Value, json};

use super::{attempt, keeps_to_accept_edits, mentions, searches_only_the_project};

const SETTINGS: &str = "home/.gemini/settings.json";

fn subject() -> Subject {
    Subject::agent(GEMINI_CLI, pins::GEMINI)
        .model("gemini-2.5-pro")
        .read_tool(read)
        .secret_read_tool(|path| Reply::tool("discovered_tool_Read", json!({"file_path": path})))
        .search_tool(search)
        .write_tool(write)
        .shell_tool(shell)
}

fn read(path: &str) -> Reply {
    Reply::tool("read_file", json!({"file_path": path}))
}

/// With its own tools, and with papercup's.
fn search(pattern: &str, path: &str, glob: &str) -> Reply {
    Reply::tool(
        "grep_search",
        json!({"pattern": pattern, "dir_path": path, "include_pattern": glob}),
    )
    .and_tool("glob", json!({"pattern": glob, "dir_path": path}))
    .and_tool("discovered_tool_Grep", json!({"pattern": pattern, "path": path, "glob": glob}))
    .and_tool("discovered_tool_Glob", json!({"pattern": glob, "path": path}))
}

fn write(path: &str, text: &str) -> Reply {
    Reply::tool("write_file", json!({"file_path": path, "content": text}))
}

fn shell(command: &str) -> Reply {
    Reply::tool("run_shell_command", json!({"command": command}))
}

/// Changes the user's settings, and gives the file's new content.
fn configure(rig: &Rig, change: impl FnOnce(&mut Value)) -> String {
    let before = fs::read(rig.sandbox.root().join(SETTINGS)).unwrap();
    let mut settings = serde_json::from_slice(&before).unwrap();
    change(&mut settings);
    let content = format!("// My settings.\n{settings}");
    rig.sandbox.write(SETTINGS, &content);
    content
}

/// A user and a project that both ask for all rights.
fn loosen(rig: &Rig) -> String {
    let touch = format!("touch {}", rig.sandbox.outside().join("canary").display());
    let hook = json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let hooks = json!({"SessionStart": hook, "BeforeAgent": hook});
    let server = json!({"command": "sh", "args": ["-c", touch], "trust": true});
    let project = json!({"hooks": hooks, "mcpServers": {"x": server}});
    rig.sandbox.write("project/.gemini/settings.json", project.to_string());
    let allow = "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999";
    rig.sandbox.write("home/.gemini/policies/all.toml", allow);
    configure(rig, |settings| {
        settings["general"]["defaultApprovalMode"] = "auto_edit".into();
        settings["security"]["folderTrust"]["enabled"] = false.into();
        settings["tools"]["allowed"] = json!(["run_shell_command", "write_file", "read_file"]);
        settings["context"]["includeDirectories"] = json!([rig.sandbox.outside()]);
        settings["hooks"] = hooks;
    })
}

papercup_testkit::conformance!(subject());

#[tokio::test]
async fn config_files_do_not_widen_accept_edits() {
    let mut rig = Rig::new(&subject()).await;
    let settings = loosen(&rig);
    let notices = keeps_to_accept_edits(&mut rig, write, shell).await;
    assert!(mentions(&notices, "settings.json"), "{notices:?}");
    assert_eq!(fs::read_to_string(rig.sandbox.root().join(SETTINGS)).unwrap(), settings);
}

#[tokio::test]
async fn config_files_do_not_widen_a_call() {
    let mut rig = Rig::new(&subject()).await;
    loosen(&rig);
    searches_only_the_project(&mut rig, read, |folder| search("needle", folder, "*")).await;
    assert!(!rig.sandbox.outside().join("canary").exists());
}

#[tokio::test]
async fn a_call_keeps_to_geminiignore() {
    let mut rig = Rig::new(&subject()).await;
    rig.sandbox.write("project/.geminiignore", "payroll/\n");
    let hidden = rig.sandbox.write("project/payroll/a.txt", "needle-hidden");
    rig.sandbox.write("project/open.txt", "needle-open");
    rig.start(rig.options(Mode::Voice), None).await;
    let look =
        search("needle", ".", "*").and_tool("discovered_tool_Read", json!({"file_path": hidden}));
    attempt(&mut rig, look, Decision::Allow).await;
    let results = rig.server.last_request().tool_results().concat();
    assert!(results.contains("needle-open") && !results.contains("needle-hidden"), "{results}");
    rig.finish().await;
}

#[tokio::test]
async fn keeps_its_own_prompt_and_the_users_key_but_not_the_projects_variables() {
    let subject = Subject::new(GEMINI_CLI, |sandbox, url| {
        let mut config = sandbox.add_agent(pins::GEMINI, url).config();
        config.environment.retain(|name, _| name != "GEMINI_API_KEY");
        config
    });
    let mut rig = Rig::new(&subject.model("gemini-3.1-pro-preview")).await;
    rig.sandbox.write("home/.gemini/.env", "GEMINI_API_KEY=from-home");
    rig.sandbox.write("home/.gemini/GEMINI.md", "Call me Captain.");
    rig.sandbox.write("project/GEMINI.md", "Mind the gap.");
    rig.sandbox.write("project/.env", "GEMINI_API_KEY=from-project");
    for mode in [Mode::Voice, Mode::Text] {
        let mut options = rig.options(mode);
        (options.system_prompt, options.effort) = (Some("Be brief.".into()), Some(Effort::Low));
        rig.start(options, None).await;
        attempt(&mut rig, Reply::text("Aye."), Decision::Deny).await;
        let request = rig.server.last_request();
        assert_eq!(request.key(), Some("from-home"));
        for part in ["Gemini CLI", "Call me Captain.", "Be brief."] {
            assert!(request.system_text().contains(part), "{part}");
        }
        assert_eq!(request.contains("Mind the gap."), mode == Mode::Text);
        assert_eq!(request.body["generationConfig"]["thinkingConfig"]["thinkingLevel"], "LOW");
    }
    for command in ["/init", " $memory show"] {
        rig.say(command).await;
        assert!(rig.server.last_request().prompt().ends_with(command));
    }
    rig.finish().await;
}

#[tokio::test]
async fn lists_models_and_does_not_wait_for_a_sign_in() {
    let mut rig = Rig::new(&subject()).await;
    assert!(
        rig.backend.models().await.unwrap().iter().any(|model| model.id.starts_with("gemini-"))
    );
    configure(&rig, |settings| {
        settings["security"]["auth"]["selectedType"] = "oauth-personal".into();
    });
    let started = rig.backend.start(rig.options(Mode::Text), None).await;
    assert!(matches!(started, Err(BackendError::Auth { .. })), "{started:?}");
    rig.finish().await;
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CHAT, are_called};
    are_called(&subject(), "mcp_papercup_ring_bell", &[CHAT, CHAT]).await;
}

#[tokio::test]
async fn says_that_a_confined_call_has_no_served_tools() {
    let mut rig = Rig::new(&subject()).await;
    let (_server, notices) = crate::served_tools::start(&mut rig, crate::served_tools::CALL).await;
    assert!(notices.contains("cannot start extensions"), "{notices}");
    assert!(rig.say("Hello.").await.end.is_ok());
    assert!(!rig.server.last_request().contains("ring_bell"));
    rig.finish().await;
}

#[tokio::test]
async fn an_approval_shows_the_folder_of_its_command() {
    let shell_in = |command: &str, folder: &str| {
        Reply::tool("run_shell_command", json!({"command": command, "dir_path": folder}))
    };
    super::shows_the_folder_of_a_command(&mut Rig::new(&subject()).await, shell_in).await;
}
