//! Settings as people write them: each form works as the clean one does, or is refused by name.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::app::App;

const CONFIG: &str = "home/papercup/config.toml";

/// The settings that have a value.
fn in_force(app: &App, args: &[&str]) -> BTreeMap<String, String> {
    let ran = app.run(&[&["settings", "--json"], args].concat());
    assert_eq!(ran.stderr, "");
    let rows: Vec<Value> = serde_json::from_str(&ran.ok()).unwrap();
    let entry = |row: &Value| Some((row["name"].as_str()?.into(), row["value"].as_str()?.into()));
    rows.iter().filter_map(entry).collect()
}

#[test]
fn an_env_file_is_read_as_it_was_meant() {
    let app = App::bare();
    let lines = [
        ("\u{feff}AGENT_MODEL=m#1  # it's the fast one", "AGENT_MODEL", "m#1"),
        ("  export  agent_backend = 'echo' # that's all", "AGENT_BACKEND", "echo"),
        ("BOT_ALLOWED_USERS=12, 13,", "BOT_ALLOWED_USERS", "12, 13,"),
        ("BOT_DAILY_BUDGET_USD=$5.50", "BOT_DAILY_BUDGET_USD", "$5.50"),
        ("DISCORD_TOKEN=Bot abc", "DISCORD_TOKEN", "(set)"),
        (
            r#"EXTENSION_CHECK="test \"$CI\" = '1' # x""#,
            "EXTENSION_CHECK",
            r#"test "$CI" = '1' # x"#,
        ),
        (r"EXTENSION_SETUP=printf 'a\n' && make", "EXTENSION_SETUP", r"printf 'a\n' && make"),
        ("PROJECT_DIRS=\t~/Zoë's 코드 ", "PROJECT_DIRS", "~/Zoë's 코드"),
    ];
    let foreign = "\n\n# AGENT_MODEL=old\nGH_TOKEN=x\nPEM=\"a\nAGENT_MODEL=b\nc\"\nsource ~/more\nHF_TOKEN= # none\n";
    let expected = BTreeMap::from(lines.map(|(_, name, value)| (name.into(), value.into())));
    for line_end in ["\n", "\r\n", "\r"] {
        let text = lines.map(|(line, ..)| line).join(foreign).replace('\n', line_end);
        app.sandbox.write("home/설정.env", text);
        assert_eq!(in_force(&app, &["--env-file=~/설정.env"]), expected);
    }
}

#[test]
fn a_line_that_cannot_be_read_names_its_setting() {
    let app = App::bare();
    for line in ["AGENT_MODEL: m", "AGENT_MODEL m", "AGENT_MODEL=\"m", "AGENT_MODEL='a' b"] {
        app.sandbox.write("project/.env", format!("# mine\n{line}\n"));
        app.run(&["settings", "--env-file=.env"]).fails_with(&["line 2", "AGENT_MODEL="]);
    }
    for text in [
        "agent_model = fast",
        "agent_model = “fast”",
        "agent_model = 'a'\nagent_model = 'b'",
        "agent_model = 'a'\nAGENT_MODEL = 'b'",
        "[agent_model]",
        "agent_model = ['a', 'b']",
    ] {
        app.sandbox.write(CONFIG, text);
        app.run(&["settings"]).fails_with(&["config.toml", "AGENT_MODEL"]);
    }
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let app = App::bare();
    for (key, hint) in [
        ("agent-backend", "did you mean AGENT_BACKEND"),
        ("backend", "did you mean AGENT_BACKEND"),
        ("discord_bot_token", "did you mean DISCORD_TOKEN"),
        ("daily_budget", "did you mean BOT_DAILY_BUDGET_USD"),
        ("papercup_home", "only from the environment"),
        ("colour", "see `papercup settings`"),
    ] {
        app.sandbox.write(CONFIG, format!("{key} = 'x'"));
        app.run(&["settings"]).fails_with(&[hint]);
    }
    app.sandbox.write(CONFIG, "");
    app.sandbox.write("project/.env", "BOT_ALOWED_USER=1\nPAPERCUP_HOME=x\nPORT=80");
    let ran = app.run(&["settings", "--env-file=.env"]);
    let warnings: Vec<_> = ran.stderr.lines().collect();
    let expected = ["did you mean BOT_ALLOWED_USERS", "PAPERCUP_HOME", "none of papercup's"];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert!(warnings.iter().zip(expected).all(|(line, text)| line.contains(text)), "{warnings:?}");
    ran.ok();
}

#[test]
fn ids_work_in_any_case_and_paths_with_a_tilde_and_any_letters() {
    let mut app = App::bare();
    app.sandbox.set("PAPERCUP_HOME", "~/내 폴더");
    let (first, second) = ("~/Zoë's 코드", "~/двa");
    for folder in [first, second] {
        app.sandbox.write(folder.replace('~', "home") + "/a.txt", "");
    }
    let config = format!(
        "\u{feff}Agent_Backend = ' OpenAI-Compat '\r\nopenai_compat_provider = 'vLLM'\r\n\
         openai_compat_base_url = '{}/'\r\nproject_dirs = [\"{first}/\", ' {second}',]\r\n\
         text_permission_mode = 'PLAN'\r\nvoice_engine = 'Realtime'\r\n\
         trusted_backends = ' Codex , PI, '\r\nshare_keys_with = ['Claude-Code']\r\n\
         extension_backend = 'CODEX'\r\npapercup_log = 'ERROR, rmcp = Off,'\r\n\
         papercup_audit_log = '~/기록.jsonl'\r\nbot_daily_budget_usd = '$2.50'\r\n",
        app.model.url()
    );
    app.sandbox.write("home/내 폴더/config.toml", config);
    app.sandbox.script("note", "#!/bin/sh\necho \"$1\" >noted\n");
    std::fs::rename(app.sandbox.root().join("bin/note"), app.sandbox.home().join("note")).unwrap();
    let server = json!({"command": "~/note", "args": ["~/x"], "cwd": second});
    app.sandbox.write("home/내 폴더/mcp.json", json!({"mcpServers": {"s": server}}).to_string());

    let input =
        "/STATUS\n/effort HIGH\n/permissions AcceptEdits\n/backend ECHO\n/budget\n/status\n";
    let printed = app.run_with_input(&["chat", "--effort=Low"], input).ok();
    for expected in ["openai-compat", "plan", "Zoë's 코드", "acceptEdits", "echo", "2.50"] {
        assert!(printed.contains(expected), "{expected} in: {printed}");
    }
    let home = app.sandbox.home();
    assert!(home.join("기록.jsonl").exists() && home.join("내 폴더/state").exists());
    let noted = std::fs::read_to_string(home.join(&second[2..]).join("noted")).unwrap();
    assert_eq!(noted.trim_end(), home.join("x").to_str().unwrap());
}

#[test]
fn a_comma_in_a_folders_name_does_not_split_it() {
    let mut app = App::bare();
    for folder in ["Smith, Jones", "a,b", "Smith"] {
        app.sandbox.write(format!("home/{folder}/file"), "");
    }
    let home = app.sandbox.home().canonicalize().unwrap();
    let expected = format!("Project: {0}/Smith, Jones, {0}/a,b, {0}/Smith\n", home.display());
    app.sandbox.write(CONFIG, "project_dirs = ['~/Smith, Jones', '~/a,b', '~/Smith']");
    for in_environment in ["", "~/Smith, Jones,~/a,b, ~/Smith,"] {
        app.sandbox.set("PROJECT_DIRS", in_environment);
        let status = app.run_with_input(&["chat"], "/status\n").ok();
        assert!(status.contains(&expected), "{status}");
    }
}

#[test]
fn a_value_that_cannot_be_used_names_its_setting() {
    let mut app = App::with_api();
    app.sandbox.set("OPENAI_API_KEY", "key");
    app.sandbox.script("claude", "#!/bin/sh\n");
    for (name, value, backend) in [
        ("AGENT_BACKEND", "claude", "echo"),
        ("BOT_DAILY_BUDGET_USD", "2,50", "echo"),
        ("CLAUDE_TRUST_PROJECT", "sure", "claude-code"),
        ("EXTENSION_BACKEND", "codex, pi", "echo"),
        ("OPENAI_BASE_URL", "example.invalid/v1", "openai-api"),
        ("OPENAI_CONVERSATIONS", "sure", "openai-api"),
        ("PAPERCUP_AUDIT_LOG", "$HOME/audit", "echo"),
        ("PAPERCUP_LOG", "verbose", "echo"),
        ("SHARE_KEYS_WITH", "codex pi", "echo"),
        ("TEXT_PERMISSION_MODE", "accept edits", "echo"),
        ("VOICE_ENGINE", "cloud", "echo"),
    ] {
        app.sandbox.set(name, value);
        app.run(&["ask", "--backend", backend, "hi"]).fails_with(&[name]);
        app.sandbox.set(name, "");
    }
}

#[cfg(feature = "voice")]
#[test]
fn speech_takes_the_same_forms() {
    let mut app = App::bare().with_speech();
    app.sandbox.set("WHISPER_MODEL", "Tiny").set("WHISPER_LANGUAGE", "EN");
    app.run(&["say", "--output=~/인사.wav", "Good morning."]).ok();
    assert!(app.run(&["transcribe", "~/인사.wav"]).ok().to_lowercase().contains("morning"));
    for (name, value) in
        [("WHISPER_LANGUAGE", "english"), ("WHISPER_MODEL", "huge"), ("HF_ENDPOINT", "mirror")]
    {
        app.sandbox.set(name, value);
        app.run(&["transcribe", "~/인사.wav"]).fails_with(&[name]);
    }
}
