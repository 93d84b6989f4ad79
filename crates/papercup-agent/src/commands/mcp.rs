//! Choosing which of the user's MCP servers a session uses.

use papercup_tools::McpError;

use super::{
    Args, BuiltIn, CommandSpec, Output,
    ParamKind::{Choice, Text},
    command,
};
use crate::{AgentError, Desk, Result, SessionSettings};

pub(super) fn commands() -> Vec<BuiltIn> {
    let spec = CommandSpec::new("mcp", "List your MCP servers, or turn one on or off")
        .optional("action", "What to do", Choice(&["list", "enable", "disable"]))
        .optional("name", "The server", Text);
    vec![command!(spec, mcp)]
}

async fn mcp(desk: &Desk, args: &Args) -> Result<Output> {
    let board = desk.switchboard();
    let servers = &board.config().mcp_servers;
    let mut notices = Vec::new();
    if let Some(action) = args.text("action").filter(|it| !it.eq_ignore_ascii_case("list")) {
        let (enable, name) =
            (action.eq_ignore_ascii_case("enable"), args.require::<String>("name")?);
        if !servers.contains_key(&name) {
            return Err(AgentError::refused(format!("there is no MCP server `{name}`; see /mcp")));
        }
        let edit = move |settings: &mut SessionSettings| {
            match enable {
                true => settings.disabled_servers.remove(&name),
                false => settings.disabled_servers.insert(name),
            };
        };
        notices = desk.change(edit).await?;
    }
    if let Some(problem) = &board.config().mcp_problem {
        return Ok(format!("Problem: {problem}").into());
    }
    if servers.is_empty() {
        return Ok("There are no MCP servers. List them in mcp.json, beside config.toml.".into());
    }
    let settings = desk.agent().map(|agent| agent.session().settings);
    let settings = settings.unwrap_or_else(|_| board.config().defaults.clone());
    let lines = board.mcp_servers(&settings.directories).await.into_iter().map(|(name, server)| {
        let state = if settings.disabled_servers.contains(&name) { "disabled" } else { "enabled" };
        match server {
            Ok(server) => format!("- `{name}` ({server}): {state}"),
            Err(McpError::Unavailable { problem, .. }) => {
                format!("- `{name}` cannot be used: {problem}")
            }
            Err(error) => format!("- {error}"),
        }
    });
    let mut text = lines.collect::<Vec<_>>().join("\n");
    if board.options(&settings).lookup_only() {
        text += "\nIn a call they are left out, unless /permissions allows edits.";
    }
    Ok(Output::with_notices(text, notices))
}
