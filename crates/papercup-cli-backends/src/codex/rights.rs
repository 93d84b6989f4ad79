//! The thread settings that hold Codex to a permission mode, whatever its own config says.

use std::path::Path;

use papercup_backend::{PermissionMode, Result};
use serde_json::{Map, Value, json};
use tokio::fs;

use super::rpc::Rpc;
use crate::{
    Session,
    json::{list, text},
};

/// What acts outside the sandbox, or can answer an approval in the user's place.
const UNGUARDED_FEATURES: &[&str] = &["apps", "browser_use", "computer_use", "hooks", "plugins"];
const FEATURES_BEYOND_LOOKUP: &[&str] = &["goals", "image_generation", "multi_agent", "view_image"];
const PROFILE: &str = "papercup-read-only";

/// Parameters for `thread/start` and `thread/resume`.
pub(super) async fn settings(rpc: &mut Rpc, home: &Path, session: &mut Session) -> Result<Value> {
    if session.options.permission_mode == PermissionMode::BypassPermissions {
        // With `never`, what Codex would ask about is refused.
        return Ok(asking_us("danger-full-access", json!({})));
    }
    let query = json!({"includeLayers": true, "cwd": session.working_dir().to_string_lossy()});
    let current = rpc.call("config/read", query).await?;
    let mut config = json!({});
    for feature in UNGUARDED_FEATURES {
        config["features"][feature] = false.into();
    }
    for layer in list(&current["layers"]).filter(|layer| layer["disabledReason"].is_null()) {
        let folder = Path::new(text(&layer["name"]["dotCodexFolder"]));
        if let Some(project) = folder.parent() {
            config["projects"][&*project.to_string_lossy()] = json!({"trust_level": "untrusted"});
            session.notify(format!(
                "codex leaves out {} and the project's AGENTS.md unless permissions are bypassed",
                folder.display()
            ));
        } else {
            guard_mcp_servers(&layer["config"], session.options.read_only(), &mut config);
        }
    }
    if session.options.read_only() {
        forbid_changes(session, home, &mut config);
        return Ok(json!({"approvalPolicy": "never", "config": config}));
    }
    if has_allow_rules(home).await {
        let rules = home.join("rules");
        session.notify(format!("codex does not ask about what {} allows", rules.display()));
    }
    // Also for `acceptEdits`: a writable sandbox would let any command change the project unasked.
    Ok(asking_us("read-only", config))
}

fn asking_us(sandbox: &str, config: Value) -> Value {
    json!({
        "sandbox": sandbox,
        "approvalPolicy": "on-request",
        "approvalsReviewer": "user",
        "config": config,
    })
}

fn guard_mcp_servers(layer: &Value, read_only: bool, config: &mut Value) {
    for (name, server) in layer["mcp_servers"].as_object().into_iter().flatten() {
        let guarded = &mut config["mcp_servers"][name];
        if read_only {
            guarded["enabled"] = false.into();
        }
        guarded["default_tools_approval_mode"] = "prompt".into();
        for tool in server["tools"].as_object().into_iter().flat_map(Map::keys) {
            guarded["tools"][tool]["approval_mode"] = "prompt".into();
        }
    }
}

fn forbid_changes(session: &Session, home: &Path, config: &mut Value) {
    let options = &session.options;
    // A command that the user's rules allow leaves the sandbox, unless the sandbox hides something.
    let login = home.join("auth.json");
    let mut files = json!({":root": "read"});
    for hidden in options.private_paths.iter().chain([&login]) {
        if !session.working_dir().starts_with(hidden) {
            files[&*hidden.to_string_lossy()] = "deny".into();
        }
    }
    config["default_permissions"] = PROFILE.into();
    config["permissions"][PROFILE]["filesystem"] = files;
    if options.lookup_only() {
        config["web_search"] = "disabled".into();
        config["agents"]["enabled"] = false.into();
        for feature in FEATURES_BEYOND_LOOKUP {
            config["features"][feature] = false.into();
        }
    }
}

/// The app server has no way to leave these out.
async fn has_allow_rules(home: &Path) -> bool {
    let Ok(mut files) = fs::read_dir(home.join("rules")).await else { return false };
    while let Ok(Some(file)) = files.next_entry().await {
        // A rule that names no decision allows.
        let rules = fs::read_to_string(file.path()).await.unwrap_or_default();
        let count = |word| rules.matches(word).count();
        if count("prefix_rule") > count("\"prompt\"") + count("\"forbidden\"") {
            return true;
        }
    }
    false
}
