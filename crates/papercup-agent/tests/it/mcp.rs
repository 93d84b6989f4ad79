//! The user's MCP servers.

use std::{collections::BTreeMap, future::ready, sync::Arc};

use papercup_agent::{SessionSettings, Store, Switchboard};
use papercup_backend::{Capability, Decision, ECHO, Mode, PermissionMode, Registry, Tool};
use papercup_tools::{FunctionTool, McpEndpoint, McpServer, ToolRunner};

use crate::office::Office;

#[tokio::test]
async fn a_server_whose_tool_names_are_taken_is_left_out_with_a_notice() {
    use Capability::{Approvals, ConfinedReads, ReadOnly, Tools};

    let look = FunctionTool::new("look", "", |_: BTreeMap<String, String>| ready(Ok("".into())));
    let runner = ToolRunner::new([Arc::new(look) as Arc<dyn Tool>], PermissionMode::Default);
    let server = McpServer::start(runner, |_, _| ready(Decision::Deny)).await.unwrap();
    let headers = BTreeMap::from([("Authorization".into(), server.address().authorization())]);
    let endpoint = McpEndpoint::Http { url: server.address().url.clone(), headers };
    let Office { root, mut config } = Office::new();
    config.mcp_servers = ["a-b", "a_b", "c"].map(|name| (name.into(), endpoint.clone())).into();
    config.defaults.backend = Some(ECHO.id.into());
    let backend = ECHO.with_capabilities(&[Approvals, ConfinedReads, ReadOnly, Tools]);
    let store = Store::open(root.path().join("state")).await.unwrap();
    let board = Switchboard::new(Registry::new([backend]).unwrap(), store, config);

    let choices = SessionSettings { mode: Some(Mode::Text), ..Default::default() };
    let (_agent, notices) = board.pickup(None, choices).await.unwrap();
    let notices: String = notices.iter().map(ToString::to_string).collect();
    assert!(notices.contains("a_b is left out") && notices.contains("a_b__look"), "{notices}");
    assert_eq!(notices.matches("the MCP server").count(), 1, "{notices}");
}

#[tokio::test]
async fn any_redactor_knows_a_servers_token() {
    let runner = ToolRunner::new([], PermissionMode::Default);
    let server = McpServer::start(runner, |_, _| ready(Decision::Deny)).await.unwrap();
    let header = server.address().authorization();
    assert_eq!(papercup_agent::Redactor::default().redact(&header), "Bearer [redacted]");
}
