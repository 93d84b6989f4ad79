//! The server and the client, against each other and against a stdio server.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    future::ready,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use papercup_backend::{Decision, PermissionMode, Tool};
use papercup_tools::{McpEndpoint, McpServer};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::mpsc,
};

use crate::runner::runner;

const PATIENCE: Duration = Duration::from_secs(60);

async fn connect(server: &McpServer) -> Vec<Arc<dyn Tool>> {
    let headers = BTreeMap::from([("Authorization".into(), server.address().authorization())]);
    let endpoint = McpEndpoint::Http { url: server.address().url.clone(), headers };
    endpoint.connect("ours", PATIENCE).await.unwrap()
}

/// The whole HTTP response to a stateless call of `ring`.
async fn post(server: &McpServer, headers: &str) -> String {
    let host = server.address().url.split('/').nth(2).unwrap();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "ring", "_meta": meta});
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\
         Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
         MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: ring\r\n\
         {headers}\r\n{body}",
        body.len()
    );
    let (mut stream, mut response) = (TcpStream::connect(host).await.unwrap(), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

const ENVIRONMENT: [(&str, &str); 6] = [
    ("PATH", "/usr/bin:/bin"),
    ("OPENAI_API_KEY", "ours"),
    ("GIVEN", "yes"),
    ("GH", "vB8n3Xq6Lw1z"),
    ("HOME", "/home/me"),
    ("LANG", "C"),
];

fn environment() -> impl Iterator<Item = (OsString, OsString)> {
    ENVIRONMENT.into_iter().map(|(name, value)| (name.into(), value.into()))
}

/// A folder with this `mcp.json`, and the file's path.
fn file(text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mcp.json");
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

/// A server for a session with no project.
fn read(entry: Value) -> (TempDir, Result<McpEndpoint, String>) {
    let (folder, path) = file(&json!({"mcpServers": {"s": entry}}).to_string());
    let server = McpEndpoint::read_all(&path, environment()).unwrap()["s"].resolve("s", &[]);
    (folder, server.map_err(|error| error.to_string()))
}

#[test]
fn a_file_from_an_editor_is_read_as_the_editor_does() {
    let (folder, path) = file(
        r#"// Mine.
        {
          "inputs": [{"type": "promptString", "id": "key", "password": true}],
          "servers": {
            /* A program. */
            "local": {
              "type": "stdio",
              "command": "${userHome}${/}bin${pathSeparator}db",
              "args": ["--port", 5432, "${workspaceFolderBasename}", "${workspaceFolder:docs}", "a//b",],
              "cwd": "${workspaceFolder}",
              "envFile": "${workspaceFolder}/.env",
              "env": {"PORT": 80, "RATE": 0.5, "ON": true, "LANG": null, "A": "${env:GIVEN}", "B": "${NO:-b}"},
              "dev": {"watch": "src/**"},
            },
            "line": {"command": "npx -y 'a b'", "args": ["c"], "env": null, "url": ""},
            "web": {"type": "Streamable-HTTP", "url": "http://localhost/mcp", "headers": {"N": 1}},
            "off": {"command": "x", "enabled": false},
          },
          "mcpServers": {"gone": {"disabled": true}, "bare": {"url": "https://example.com"}},
        }"#,
    );
    let projects = ["shop", "docs"].map(|name| folder.path().join(name));
    std::fs::create_dir(&projects[0]).unwrap();
    let dotenv = "# mine\r\nexport A=no\r\nC=\"one\r\ntwo\"\r\nD=pa$$ # why\r\n";
    std::fs::write(projects[0].join(".env"), dotenv).unwrap();
    let servers = McpEndpoint::read_all(&path, environment()).unwrap();
    assert_eq!(Vec::from_iter(servers.keys()), ["bare", "line", "local", "web"]);
    let server = |name| servers[name].resolve(name, &projects).unwrap();

    let McpEndpoint::Stdio { command, args, env, cwd } = server("local") else { panic!() };
    assert_eq!((&*command, &cwd), ("/home/me/bin/db", &projects[0]));
    assert_eq!(args, ["--port", "5432", "shop", projects[1].to_str().unwrap(), "a//b"]);
    let env = env.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    assert_eq!(
        env.collect::<Vec<_>>().join(" "),
        "A=yes B=b C=one\ntwo D=pa$$ HOME=/home/me ON=true PATH=/usr/bin:/bin PORT=80 RATE=0.5"
    );
    let McpEndpoint::Stdio { command, args, .. } = server("line") else { panic!() };
    assert_eq!([command, args.join("|")], ["npx", "-y|a b|c"]);
    let McpEndpoint::Http { headers, .. } = server("web") else { panic!() };
    assert_eq!(headers["N"], "1");
}

#[test]
fn a_file_without_servers_is_fine_and_a_broken_one_is_named() {
    let read = |text| McpEndpoint::read_all(&file(text).1, environment());
    for text in ["", "\u{feff}\r\n", "// later", "{}", r#"{"inputs": []}"#, r#"{"servers": null}"#]
    {
        assert!(read(text).unwrap().is_empty(), "{text}");
    }
    for (text, problem) in [
        ("{\n\"servers\": hunter2}", "line 2"),
        (r#"{"mcpservers": {}}"#, "the form"),
        (r#"{"servers": ["hunter2"]}"#, "the form"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn keys_are_found_also_in_entries_that_are_not_used_and_words_are_not() {
    let text = r#"{"mcpServers": {
        "old": {"type": "sse", "url": "https://a.example/sse?api_key=aK3x9Qz7Lm2w&v=1",
                "headers": {"Authorization": "Bearer ${GH}"}},
        "off": {"disabled": true, "command": "docker",
                "args": ["-e", "GITHUB_TOKEN", "ghcr.io/github/github-mcp-server", "--token", "bT5y8Wn2Kq4x",
                         "--api-key=cR7u1Zm6Jp3v", "X-Api-Key: dH2k9Xw4Nq8z", "postgres://me:eF6j3Vx1Mz7q@db/shop"]},
        "unset": {"command": "${UNSET}", "env": {"SHOP_TOKEN": "fG4m8Yq2Lx6w",
                  "HEADERS": "{\"Authorization\": \"Bearer gJ9p5Zk3Wv1x\"}",
                  "POSTGRES_PASSWORD": "postgres", "JIRA_PROJECT_KEY": "PLATFORM",
                  "DATABASE_URL": "postgres://postgres:postgres@localhost/shop"}}
    }}"#;
    let expected = "aK3x9Qz7Lm2w bT5y8Wn2Kq4x cR7u1Zm6Jp3v dH2k9Xw4Nq8z eF6j3Vx1Mz7q fG4m8Yq2Lx6w \
                    gJ9p5Zk3Wv1x vB8n3Xq6Lw1z";
    for text in [text.to_owned(), format!("\"broken\n{text}")] {
        let secrets = McpEndpoint::read_secrets(&file(&text).1, environment());
        let secrets = BTreeSet::from_iter(secrets.iter().map(ExposeSecret::expose_secret));
        assert_eq!(Vec::from_iter(secrets).join(" "), expected);
    }
}

#[tokio::test]
async fn the_server_wants_its_token_and_no_origin() {
    let (runner, ran) = runner(PermissionMode::Default);
    let server = McpServer::start(runner, |_, _| ready(Decision::Deny)).await.unwrap();
    let token = format!("Authorization: {}\r\n", server.address().authorization());
    for (headers, status) in [
        (String::new(), "401"),
        (format!("Authorization: Bearer {}\r\n", "0".repeat(64)), "401"),
        (format!("{token}Origin: https://example.com\r\n"), "403"),
    ] {
        let response = post(&server, &headers).await;
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{response}");
    }
    assert!(ran.lock().unwrap().is_empty());
    let response = post(&server, &token).await;
    assert!(response.contains("ring ran"), "{response}");
}

#[tokio::test]
async fn the_server_asks_hides_exceptions_and_withdraws_when_cancelled() {
    let (runner, ran) = runner(PermissionMode::Default);
    let (asked, mut questions) = mpsc::channel(1);
    let server = McpServer::start(runner, move |_, withdrawn| {
        asked.try_send(()).unwrap();
        async move {
            withdrawn.cancelled().await;
            Decision::Allow
        }
    });
    let server = server.await.unwrap();
    let tools = connect(&server).await;
    assert!(tools[0].spec().name == "ours__ring" && tools[0].spec().needs_approval);
    let (paid, ()) = tokio::join!(tools[1].call(json!({})), async {
        questions.recv().await;
        server.cancel_calls();
    });
    assert!(paid.unwrap_err().to_string().contains("cancelled"));
    assert_eq!(tools[0].call(json!({})).await.unwrap(), "ring ran");
    let crash = tools[2].call(json!({})).await.unwrap_err().to_string();
    assert_eq!(crash, "The tool failed with an internal error.");
    assert_eq!(*ran.lock().unwrap(), ["ring", "crash"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_stdio_server_gets_no_keys_is_bounded_and_is_cleaned_up() {
    let script = include_str!("../fixtures/server.pl");
    let (_folder, server) = read(
        json!({"command": "perl", "args": ["-e", script], "env": {"OWN": "${GIVEN}", "HOME": null, "LANG": null}}),
    );
    let tools = server.unwrap().connect("my db", PATIENCE).await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool.spec().name.as_str()).collect();
    assert_eq!(names[..2], ["my_db__env_list", "my_db__env_list_2"]);
    assert_eq!(names[2].len(), 49);
    assert_eq!(json!(tools[0].spec().annotations), json!({"readOnlyHint": true}));
    assert!(tools[0].spec().needs_approval && tools[1].spec().annotations.is_none());
    assert_eq!(tools[0].call(json!({})).await.unwrap(), "OWN=yes");
    let long = tools[2].call(json!({})).await.unwrap();
    assert!(long.len() < 33 << 10 && long.ends_with("[cut from 100000 bytes]"));

    let grandchild = tools[3].call(json!({})).await.unwrap();
    let is_running = || {
        let state =
            std::process::Command::new("ps").args(["-o", "stat=", "-p", &grandchild]).output();
        state.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    assert!(is_running());
    drop(tools);
    let gone = async {
        while is_running() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, gone).await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn a_bad_entry_or_server_is_named() {
    for (entry, patience, problem) in [
        (json!({"command": "no-such-program"}), PATIENCE, "cannot run no-such-program"),
        (json!({"command": "sh", "args": ["-c", "echo no login >&2"]}), PATIENCE, "said: no login"),
        (json!({"command": "sleep", "args": ["60"]}), Duration::from_millis(100), "did not answer"),
    ] {
        let (_folder, server) = read(entry);
        let error = server.unwrap().connect("s", patience).await.unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    for (entry, problem) in [
        (json!({}), "either a `command` or a `url`"),
        (json!({"command": "${UNSET}"}), "needs UNSET"),
        (json!({"command": "a", "env": "hunter2"}), "its `env` must be"),
        (json!({"command": "a", "args": "hunter2"}), "its `args` must be"),
        (json!({"command": ["hunter2"]}), "its `command` must be"),
        (json!("hunter2"), "either a `command` or a `url`"),
        (json!({"type": "sse", "url": "http://localhost"}), "`sse`"),
        (json!({"type": "ws", "url": "ws://hunter2"}), "the `type`"),
        (json!({"url": "hunter2"}), "starts with https://"),
        (json!({"command": "${env:UNSET}"}), "needs UNSET"),
        (
            json!({"command": "a", "env": {"K": "${input:key}"}}),
            "${input:key}, which only an editor",
        ),
        (json!({"command": "${workspaceFolder}/a"}), "needs a project"),
        (json!({"command": "a", "envFile": "gone.env"}), "gone.env cannot be read"),
        (json!({"command": "a", "sandboxEnabled": true}), "no sandbox"),
    ] {
        let error = read(entry).1.unwrap_err();
        assert!(error.contains(problem) && !error.contains("hunter2"), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn no_part_of_a_key_is_left_where_a_complaint_is_cut() {
    let long = "z".repeat(400);
    for (name, key) in [("MY_KEY", format!("{long} zzz zzz")), ("UNMARKED", long.clone())] {
        let args = ["-c".into(), format!("echo ${name} is wrong >&2")];
        let (_folder, server) = read(json!({"command": "sh", "args": args, "env": {name: key}}));
        let error = server.unwrap().connect("s", PATIENCE).await.unwrap_err().to_string();
        assert!(error.ends_with("is wrong") && !error.contains('z'), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_is_told_of_a_call_that_is_dropped() {
    let script = include_str!("../fixtures/server.pl");
    let (_folder, server) = read(json!({"command": "perl", "args": ["-e", script]}));
    let tools = server.unwrap().connect("s", PATIENCE).await.unwrap();
    let until = async |state: &str| {
        while tools[0].call(json!({"stalled": "?"})).await.unwrap() != state {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        ended = tools[0].call(json!({"stall": true})) => panic!("it did not stall: {ended:?}"),
        seen = tokio::time::timeout(PATIENCE, until("running")) => seen.unwrap(),
    }
    tokio::time::timeout(PATIENCE, until("cancelled")).await.unwrap();
}
