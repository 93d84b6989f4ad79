//! The promises of `docs/security.md` that only the whole program can keep.

use std::{
    fs,
    path::{Path, PathBuf},
};

use papercup_testkit::model::{ModelServer, Reply};
use serde_json::json;

use crate::{
    app::{App, Ran},
    extensions::wait_until,
};

/// None is shaped like a well-known key.
const IN_CONFIG: &str = "made-up-in-the-config";
const OVERRIDDEN: &str = "made-up-and-overridden";
const IN_ENV_FILE: &str = "made-up-for-another-program";
const IN_ENVIRONMENT: &str = "made-up-for-another-provider";
const IN_ADDRESS: &str = "made-up-in-an-address";
const KEYS: [&str; 5] = [IN_CONFIG, OVERRIDDEN, IN_ENV_FILE, IN_ENVIRONMENT, IN_ADDRESS];

/// A library logs in detail only when it is named.
const EVERY_LOG: &str = "trace,h2=trace,hyper=trace,hyper_util=trace,reqwest=trace,rmcp=trace,\
    twilight_gateway=trace,twilight_http=trace";

/// Clears the screen, sets the title, does both again in 8 bits, and turns the text round.
const CONTROLS: &str = "\u{1b}[2J\u{1b}]0;x\u{7}\u{9b}2J\u{9d}0;x\u{9c}\u{202e}";

/// Has one tool, which fails with the JSON string in its argument.
const FAILING_SERVER: &str = r#"$| = 1; my $words = shift;
while (<STDIN>) {
    my ($id) = /"id":(\d+)/ or next;
    my $answer = /"initialize"/
        ? '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}'
        : /"tools\/list"/ ? '"result":{"tools":[{"name":"fail","inputSchema":{}}]}'
        : qq("error":{"code":-32603,"message":$words});
    print qq({"jsonrpc":"2.0","id":$id,$answer}\n);
}"#;

fn add_failing_server(app: &App, words: &str) {
    let server =
        json!({"command": "perl", "args": ["-e", FAILING_SERVER, json!(words).to_string()]});
    app.sandbox.write("home/papercup/mcp.json", json!({"mcpServers": {"s": server}}).to_string());
}

fn printed(ran: Ran) -> String {
    ran.stdout + &ran.stderr
}

pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[track_caller]
fn assert_holds_none(keys: &[&str], text: &str, place: &str) {
    let leak = text.lines().find(|line| keys.iter().any(|key| line.contains(key)));
    assert_eq!(leak, None, "in {place}");
}

#[test]
fn keys_reach_no_output_log_or_stored_file() {
    let mut app = App::bare();
    let config = format!("anthropic_api_key = '{IN_CONFIG}'\nopenai_api_key = '{OVERRIDDEN}'");
    app.sandbox.write("home/papercup/config.toml", config);
    app.sandbox.write("project/.env", format!("AGENT_MODEL=some-model\nSHOP_TOKEN={IN_ENV_FILE}"));
    app.sandbox.set("OPENAI_API_KEY", "other").set("MISTRAL_API_KEY", IN_ENVIRONMENT);
    app.sandbox.set(
        "HF_ENDPOINT",
        format!("{}/", app.model.url().replace("//", &format!("//me:{IN_ADDRESS}@"))),
    );
    app.sandbox.set("AGENT_BACKEND", "anthropic-api").set("ANTHROPIC_BASE_URL", app.model.url());
    let audit = app.sandbox.outside().join("audit.jsonl");
    app.sandbox.set("PAPERCUP_AUDIT_LOG", &audit).set("PAPERCUP_LOG", EVERY_LOG);
    app.sandbox.set("TEXT_PERMISSION_MODE", "bypassPermissions");

    let all = KEYS.join(" ");
    app.sandbox.write("project/notes.txt", &all);
    add_failing_server(&app, &all);
    let leak = Reply::tool("Grep", json!({"pattern": KEYS.join("|")}))
        .thinking(&all)
        .then(Reply::tool("s__fail", json!({IN_CONFIG: "as a name"})))
        .then(Reply::tool(IN_CONFIG, json!({})))
        .then(Reply::deltas(all.chars()));
    app.model.require_key(IN_CONFIG).when("Leak", leak).when("Fail", Reply::error(400, &all));
    app.model.otherwise(Reply::text("Still here."));

    let leak = format!("Leak {all}");
    for (args, expected) in [
        (&["ask", "--session=a", &leak][..], "[redacted] [redacted] [redacted]"),
        // The model's reasoning was signed for a history that had the keys.
        (&["ask", "--session=a", "Go on."], "Still here."),
        (&["ask", "--json", &leak], "a tool failed"),
        (&["ask", "Fail"], "answered: "),
        (&["ask", "--backend", IN_CONFIG, "hi"], "no backend `[redacted]`"),
        (&["settings"], "//me:[redacted]@"),
        (&["settings", "--json"], "//me:[redacted]@"),
        (&["doctor"], "anthropic-api"),
    ] {
        let output = printed(app.run(&[&["--env-file=.env"], args].concat()));
        assert!(output.contains(expected), "{args:?}: {output}");
        assert_holds_none(&KEYS, &output, args[0]);
    }
    for file in files_in(&app.sandbox.home().join("papercup/state")).into_iter().chain([audit]) {
        let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert_holds_none(&KEYS, &content, &file.to_string_lossy());
    }
}

#[cfg(feature = "discord")]
#[test]
fn the_discord_token_is_in_no_log() {
    use papercup_testkit::discord::Discord;

    use crate::on_discord::{stand_in, start_bot};

    let mut app = App::bare();
    let discord = stand_in(&mut app);
    app.sandbox.set("PAPERCUP_LOG", EVERY_LOG);
    let mut bot = start_bot(&mut app, &discord);
    let owner = discord.owner();
    owner.say(owner.dm(), &format!("It is {} I think.", Discord::TOKEN));
    app.runtime.block_on(discord.bot_says("It is [redacted] I think."));
    assert!(bot.stop(nix::sys::signal::Signal::SIGTERM).success());
    let log = bot.rest_of_output();
    assert!(log.contains("twilight_gateway"), "{log}");
    assert_holds_none(&[Discord::TOKEN], log, "the log");
}

/// Puts a program on the `PATH` that notes how it was started, and then does `next`.
fn add_spy(app: &App, name: &str, next: &str) {
    let record = app.sandbox.outside().join(name);
    let notes = format!(r#"printf '%s\n' "$@" >>{record:?}.args; env >>{record:?}.env"#);
    fs::remove_file(app.sandbox.root().join("bin").join(name)).ok();
    app.sandbox.script(name, &format!("#!/bin/sh\n{notes}\n{next}\n"));
}

/// The arguments and the environment, a line each.
fn seen_by(app: &App, name: &str) -> [String; 2] {
    let read = |kind| fs::read_to_string(app.sandbox.outside().join(format!("{name}.{kind}")));
    ["args", "env"].map(|kind| read(kind).unwrap_or_else(|_| panic!("{name} was not started")))
}

#[test]
fn an_agent_gets_only_its_own_keys_and_no_text_as_an_option() {
    const KEYS: [&str; 5] = ["ANTHROPIC", "GEMINI", "OPENAI", "DISCORD", "OPENAI_COMPAT"];
    let mut app = App::bare();
    for name in KEYS {
        let kind = if name == "DISCORD" { "TOKEN" } else { "API_KEY" };
        app.sandbox.set(format!("{name}_{kind}"), format!("made-up-{name}-key"));
    }
    app.sandbox.write("home/papercup/config.toml", format!("groq_api_key = '{IN_CONFIG}'"));
    app.sandbox.set("ACP_COMMAND", "custom").set("TEXT_PERMISSION_MODE", "bypassPermissions");
    for (backend, program, own) in [
        ("acp", "custom", &KEYS[..3]),
        ("aider-cli", "aider", &KEYS[..3]),
        ("amp-cli", "amp", &[]),
        ("claude-code", "claude", &["ANTHROPIC"]),
        ("codex", "codex", &["OPENAI"]),
        ("crush-cli", "crush", &KEYS[..3]),
        ("gemini-cli", "gemini", &["GEMINI"]),
        ("opencode-cli", "opencode", &KEYS[..3]),
        ("pi", "pi", &KEYS[..3]),
    ] {
        add_spy(&app, program, "env >&2; exit 1");
        for model in ["--model=plain", "--model=--yolo"] {
            let ran =
                app.run(&["ask", "--backend", backend, model, "--session=--name", "--prompt"]);
            assert_holds_none(&["made-up"], &printed(ran), backend);
        }
        let [args, environment] = seen_by(&app, program);
        assert_holds_none(&["made-up", "--prompt", "--name"], &args, backend);
        assert!(!args.lines().any(|arg| arg == "--yolo"), "{backend}: {args}");
        let given = KEYS.iter().filter(|name| environment.contains(&format!("made-up-{name}-key")));
        assert_eq!(given.copied().collect::<Vec<_>>(), own, "{backend}");
        assert_holds_none(&[IN_CONFIG], &environment, backend);
    }
}

#[test]
fn no_agent_gets_a_key_or_password_that_only_papercup_uses() {
    let mut app = App::bare();
    for name in ["HF_TOKEN", "SPEECH_API_KEY", "TRANSCRIPTION_API_KEY"] {
        app.sandbox.set(name, format!("made-up-{name}"));
    }
    let with_login = |login: &str| app.model.url().replace("//", &format!("//{login}@"));
    let addresses = [
        ("HF_ENDPOINT", with_login("made-up-token")),
        ("SPEECH_BASE_URL", with_login("me:made-up")),
        ("DISCORD_API_URL", with_login("me:made-up-password")),
        ("OPENAI_BASE_URL", with_login("me:for-openai")),
    ];
    for (name, address) in addresses {
        app.sandbox.set(name, address);
    }
    app.sandbox.set("GITHUB_TOKEN", "the-users-own").set("SHARE_KEYS_WITH", "claude-code,pi");
    app.sandbox.set("TEXT_PERMISSION_MODE", "bypassPermissions");
    for (backend, program, uses_openai) in [
        ("claude-code", "claude", false),
        ("codex", "codex", true),
        ("gemini-cli", "gemini", false),
        ("pi", "pi", true),
    ] {
        add_spy(&app, program, "exit 1");
        app.run(&["ask", "--backend", backend, "hi"]);
        let [_, environment] = seen_by(&app, program);
        assert_holds_none(&["made-up"], &environment, backend);
        assert!(environment.contains("GITHUB_TOKEN=the-users-own"), "{backend}");
        assert_eq!(environment.contains("for-openai"), uses_openai, "{backend}");
    }
}

#[test]
fn a_secret_file_that_nobody_approves_reaches_no_model_or_stored_file() {
    let app = App::with_api();
    app.sandbox.write("project/.env", "PIN=plum-4711");
    let look = Reply::tool("Read", json!({"file_path": ".env"}))
        .and_tool("Grep", json!({"pattern": "PIN"}));
    app.model.when("Look", look);
    for mode in ["--mode=voice", "--mode=text"] {
        let output = printed(app.run(&["ask", mode, "Look."]));
        assert!(output.contains(".env, which may hold secrets"), "{output}");
        let request = app.model.last_request();
        assert!(request.tool_results().len() == 2 && !request.contains("plum-4711"));
    }
    for file in files_in(&app.sandbox.home().join("papercup/state")) {
        let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert_holds_none(&["plum-4711"], &content, &file.to_string_lossy());
    }
}

#[test]
fn git_commands_servers_and_speech_get_no_key() {
    let mut app = App::with_api();
    app.sandbox.set("OPENAI_COMPAT_API_KEY", ModelServer::KEY).set("DISCORD_TOKEN", IN_CONFIG);
    app.sandbox.set("MISTRAL_API_KEY", IN_ENVIRONMENT).set("EXTENSION_BACKEND", "claude-code");
    app.sandbox.set("AGENT_BACKEND", "openai-compat").set("EXTENSION_SETUP", "setup");
    // Too short to be redacted.
    app.sandbox.set("HF_ENDPOINT", app.model.url().replace("//", "//me:sh0rt@"));
    app.sandbox.git(&["init"]);
    app.sandbox.git(&["commit", "--allow-empty", "-m", "Begin"]);
    let git = fs::read_link(app.sandbox.root().join("bin/git")).unwrap();
    add_spy(&app, "git", &format!(r#"exec {git:?} "$@""#));
    for program in ["claude", "espeak-ng", "server", "setup"] {
        add_spy(&app, program, "exit 1");
    }
    let servers = json!({"mcpServers": {"s": {"command": "server"}}});
    app.sandbox.write("home/papercup/mcp.json", servers.to_string());
    app.model.otherwise(Reply::tool("spawn_extension", json!({"task": "Work.", "name": "work"})));

    app.run(&["ask", "Delegate."]).ok();
    wait_until("the worker has ended", || app.sandbox.processes().is_empty());
    let mut programs = vec!["git", "server", "setup"];
    if cfg!(feature = "voice") {
        app.run(&["say", "--output=out.wav", "Hello."]).fails_with(&["espeak-ng"]);
        programs.push("espeak-ng");
    }
    for program in programs {
        let seen = seen_by(&app, program).concat();
        assert_holds_none(&[ModelServer::KEY, IN_CONFIG, IN_ENVIRONMENT, "sh0rt"], &seen, program);
    }
}

#[test]
fn no_output_holds_a_control_character() {
    let mut app = App::with_api();
    let text = format!("before{CONTROLS}after");
    add_failing_server(&app, &text);
    app.sandbox.set("AGENT_MODEL", &text).set("PAPERCUP_LOG", EVERY_LOG);
    app.model.list_models([&text]);
    app.model.when("Say", Reply::deltas(text.chars()));
    app.model.when("Name", Reply::tool(&text, json!({})));
    app.model.when("Call", Reply::tool("s__fail", json!({"text": text})));
    app.model.when("Fail", Reply::error(400, &text));
    for (args, input) in [
        (&["ask", "Say"][..], ""),
        (&["ask", "--json", "Say"], ""),
        (&["ask", "--json", "Name"], ""),
        (&["ask", "Fail"], ""),
        // Denied, and then run and logged as failed.
        (&["ask", "Call"], ""),
        (&["ask", "--permission-mode=bypassPermissions", "Call"], ""),
        (&["chat"], "/streaming full\nSay\nName\nFail\nCall\n/status\n/sessions\n"),
        (&["models", "--refresh"], ""),
        (&["models", "--json"], ""),
        (&["sessions"], ""),
        (&["sessions", "--json"], ""),
        (&["settings"], ""),
    ] {
        let output = printed(app.run_with_input(args, input));
        assert!(output.contains("before"), "{args:?}: {output}");
        let acts = |c: char| !c.is_ascii_graphic() && CONTROLS.contains(c);
        assert_eq!(output.lines().find(|line| line.contains(acts)), None, "{args:?}");
    }
}

#[test]
fn a_session_name_is_only_a_name() {
    let app = App::bare();
    let before = files_in(&app.sandbox.outside());
    let absolute = app.sandbox.outside().join("x");
    for name in ["../../../../outside/x", absolute.to_str().unwrap(), "--help", "'; DROP TABLE x--"]
    {
        assert_eq!(app.run(&["ask", &format!("--session={name}"), "hi"]).ok(), "hi\n");
        assert!(app.run(&["sessions"]).ok().contains(name));
        assert_eq!(files_in(&app.sandbox.outside()), before);
        app.run(&["sessions", &format!("--delete={name}")]).ok();
    }
    assert_eq!(app.run(&["sessions", "--json"]).ok(), "[]\n");
}

#[test]
fn a_project_supplies_none_of_papercups_settings() {
    let app = App::with_api();
    add_spy(&app, "server", "exit 1");
    for folder in ["project", "project/papercup", "project/.papercup"] {
        app.sandbox.write(format!("{folder}/.env"), "AGENT_MODEL=from-project");
        app.sandbox.write(format!("{folder}/config.toml"), "agent_model = 'from-project'");
        for name in ["mcp.json", ".mcp.json"] {
            let servers = json!({"mcpServers": {"s": {"command": "server"}}});
            app.sandbox.write(format!("{folder}/{name}"), servers.to_string());
        }
    }
    app.run(&["ask", "hi"]).ok();
    assert_eq!(app.model.last_request().model(), ModelServer::MODEL);
    assert_eq!(files_in(&app.sandbox.outside()), [] as [PathBuf; 0]);
}

#[test]
fn a_repository_made_of_the_projects_files_runs_nothing() {
    let mut app = App::with_api();
    app.sandbox.write("project/a.txt", "a");
    app.sandbox.write("project/.gitattributes", "* filter=x");
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "Begin"]] {
        app.sandbox.git(args);
    }
    // The same repository, as a folder of ordinary files.
    let (project, planted) = (app.sandbox.project(), app.sandbox.project().join("vendor"));
    app.sandbox.command("cp").args(["-R", ".git", "vendor"]).status().unwrap();
    let touch = format!("touch {}; cat", app.sandbox.outside().join("ran").display());
    for (key, value) in
        [("core.worktree", "."), ("papercup.setup", &touch), ("filter.x.clean", &touch)]
    {
        app.sandbox.git(&["config", "--file=vendor/config", key, value]);
    }
    for name in ["a.txt", ".gitattributes"] {
        fs::copy(project.join(name), planted.join(name)).unwrap();
    }
    app.sandbox.script("codex", "#!/bin/sh\ngit status >/dev/null\n");
    app.sandbox.set("PROJECT_DIRS", &planted).set("EXTENSION_BACKEND", "codex");

    app.run(&["ask", "--backend=codex", "hi"]).fails_with(&["vendor for a repository"]);
    app.model.otherwise(Reply::tool("spawn_extension", json!({"task": "Work.", "name": "work"})));
    app.run(&["ask", "--backend=openai-compat", "--mode=voice", "Delegate."]).ok();
    assert!(app.model.last_request().contains("cannot use bare repository"));
    assert_eq!(files_in(&app.sandbox.outside()), [] as [PathBuf; 0]);

    // Git by itself does run it.
    app.sandbox.git(&["-C", "vendor", "status"]);
    assert_eq!(files_in(&app.sandbox.outside()).len(), 1);
}
