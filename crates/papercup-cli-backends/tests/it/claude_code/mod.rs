mod approvals;
mod confinement;
mod guesses;
mod turns;

use papercup_backend::{Mode, PermissionMode};
use papercup_cli_backends::CLAUDE_CODE;
use papercup_testkit::{
    conformance::{Rig, Subject},
    model::Reply,
    pins,
};
use serde_json::json;

papercup_testkit::conformance!(subject());

fn subject() -> Subject {
    Subject::agent(CLAUDE_CODE, pins::CLAUDE)
        .model("claude-opus-4-6")
        .read_tool(|path| Reply::tool("Read", json!({"file_path": path})))
        .search_tool(|pattern, path, glob| {
            let grep =
                json!({"pattern": pattern, "path": path, "glob": glob, "output_mode": "content"});
            Reply::tool("Grep", grep).and_tool("Glob", json!({"pattern": glob, "path": path}))
        })
        .write_tool(|path, text| Reply::tool("Write", json!({"file_path": path, "content": text})))
        .shell_tool(bash)
}

fn bash(command: &str) -> Reply {
    Reply::tool("Bash", json!({"command": command}))
}

async fn start(rig: &mut Rig, mode: Mode, permission_mode: PermissionMode) -> String {
    let mut options = rig.options(mode);
    options.permission_mode = permission_mode;
    let resume = rig.backend.resume();
    let notices = rig.backend.start(options, resume).await.unwrap();
    notices.iter().map(ToString::to_string).collect()
}

async fn chat() -> Rig {
    let mut rig = Rig::new(&subject()).await;
    start(&mut rig, Mode::Text, PermissionMode::Default).await;
    rig
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CALL, CHAT, are_called};
    are_called(&subject(), "mcp__papercup__ring_bell", &[CHAT, CALL]).await;
}
