//! The user's MCP servers and the audit log, through an HTTP backend and through a CLI agent.

use papercup_testkit::{model::Reply, pins};
use serde_json::json;

use crate::app::App;

/// Has one tool, `look`.
const SERVER: &str = r#"$| = 1;
while (<STDIN>) {
    my ($id) = /"id":(\d+)/ or next;
    my $result = /"initialize"/
        ? '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}'
        : /"tools\/list"/ ? '{"tools":[{"name":"look","inputSchema":{},"annotations":{"readOnlyHint":true}}]}'
        : '{"content":[{"type":"text","text":"a walrus"}]}';
    print qq({"jsonrpc":"2.0","id":$id,"result":$result}\n);
}"#;

fn uses_the_users_servers(mut app: App, tool: &str) {
    let (home, log) = (app.sandbox.root().join("own"), app.sandbox.root().join("audit.jsonl"));
    app.sandbox.set("PAPERCUP_HOME", &home);
    app.sandbox.set("PAPERCUP_AUDIT_LOG", &log);
    let zoo = json!({"command": which::which("perl").unwrap(), "args": ["-e", SERVER]});
    let servers = json!({"mcpServers": {"zoo": zoo, "down": {"command": "no-such-program"}}});
    app.sandbox.write("own/mcp.json", servers.to_string());
    app.model.when("Look", Reply::tool(tool, json!({})).then(Reply::text("Done.")));

    let ran = app.run(&["ask", "Look first."]);
    assert!(ran.stderr.contains("the MCP server down is not available"), "{}", ran.stderr);
    assert_eq!(ran.stderr.matches("denied the agent's request").count(), 1, "{}", ran.stderr);
    assert!(!app.model.last_request().contains("a walrus"));
    let logged = std::fs::read_to_string(&log).unwrap();
    assert!(logged.contains("approval_rejected") && logged.contains(r#"{"readOnlyHint":true}"#));

    let is_offered = |app: &App| app.model.last_request().tool_names().contains(&tool);
    app.run(&["ask", "--mode=voice", "Hello."]).ok();
    assert!(!is_offered(&app));
    app.run_with_input(&["chat"], "/mcp disable zoo\nHello again.\n").ok();
    assert!(app.model.last_request().contains("Hello again.") && !is_offered(&app));

    let mut chat = app.spawn(&["chat"]);
    chat.type_line("Look again.");
    chat.expect("wants to use zoo__look");
    chat.type_line("/approve 2 allow");
    chat.expect("Done.");
    assert!(app.model.last_request().contains("a walrus"));
}

#[test]
fn an_http_backend_uses_them() {
    uses_the_users_servers(App::with_api(), "zoo__look");
}

#[test]
fn claude_code_uses_them() {
    uses_the_users_servers(App::with_agent(pins::CLAUDE), "mcp__papercup__zoo__look");
}

const MCP_JSON: &str = "home/papercup/mcp.json";

#[test]
fn an_entry_that_cannot_be_used_costs_only_its_server() {
    let app = App::with_api();
    app.sandbox.write("project/zoo.pl", SERVER);
    let key = "fG4m8Yq2Lx6w";
    let servers = json!({"mcpServers": {
        "zoo": {"command": which::which("perl").unwrap(), "args": ["${workspaceFolder}/zoo.pl"]},
        "unset": {"command": "x", "env": {"A": "${TOKEN}", "SHOP_TOKEN": key}},
        "old": {"type": "sse", "url": "http://localhost/sse"},
    }});
    app.sandbox.write(MCP_JSON, servers.to_string());
    app.model.otherwise(Reply::text(format!("It is {key}.")));

    let asked = app.run(&["ask", "Hello."]);
    assert!(app.model.last_request().tool_names().contains(&"zoo__look"));
    let listed = app.run_with_input(&["chat"], "/mcp\n").ok();
    for told in [&asked.stderr, &listed, &app.run(&["doctor"]).stdout] {
        assert!(told.contains("needs TOKEN") && told.contains("`sse`"), "{told}");
    }
    assert_eq!(asked.ok(), "It is [redacted].\n");
    app.run(&["extensions"]).ok();
}

#[test]
fn a_file_that_cannot_be_read_costs_only_the_servers() {
    let app = App::bare();
    app.sandbox.write(MCP_JSON, "{\n\"mcpServers\": {");
    let asked = app.run(&["ask", "Hello."]);
    let listed = app.run_with_input(&["chat"], "/mcp\n").ok();
    for told in [&asked.stderr, &listed, &app.run(&["doctor"]).stdout] {
        assert!(told.contains("mcp.json: line 2"), "{told}");
    }
    assert_eq!(asked.ok(), "Hello.\n");
    app.run(&["extensions"]).ok();
}

#[test]
fn a_word_in_a_variable_named_like_a_key_is_not_redacted() {
    let mut app = App::with_api();
    let env = json!({"POSTGRES_PASSWORD": "postgres", "JIRA_PROJECT_KEY": "PLATFORM"});
    let server = json!({"command": "none", "env": env, "envFile": "${workspaceFolder}/.env"});
    app.sandbox.write(MCP_JSON, json!({"mcpServers": {"s": server}}).to_string());
    app.sandbox.write("project/.env", "SHOP_TOKEN=fG4m8Yq2Lx6w\nDB_PASSWORD=changeme");
    app.sandbox.set("SONAR_PROJECT_KEY", "order-processing-service");
    app.sandbox.set("OPENAI_COMPAT_API_KEY", "lm-studio");
    app.sandbox.set("HF_ENDPOINT", "http://me:development@localhost");
    let text = "Add postgres:16 to order-processing-service for PLATFORM-123, as in lm-studio's \
                development changeme";
    app.model.otherwise(Reply::text(format!("{text} fG4m8Yq2Lx6w")));
    assert_eq!(app.run(&["ask", "--session=a", text]).ok(), format!("{text} [redacted]\n"));
    app.run(&["ask", "--session=a", "Go on."]).ok();
    assert_eq!(app.model.last_request().user_texts()[0], text);
    assert!(app.run(&["settings"]).ok().contains("http://me:[redacted]@localhost"));
}
