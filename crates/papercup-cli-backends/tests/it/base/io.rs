//! What goes into a process, and what is made of its output.

use papercup_backend::BackendError;
use papercup_cli_backends::IDLE_TIMEOUT;

use super::*;

#[tokio::test]
async fn the_environment_holds_only_what_the_agent_should_see() {
    let state = TempDir::new().unwrap();
    let kept = ["OPENAI_API_KEY", "GITHUB_TOKEN", "GEMINI_BASE_URL"];
    let withheld = ["DISCORD_TOKEN", "OPENAI_COMPAT_API_KEY", "ANTHROPIC_API_KEY", "PAPERCUP_HOME"];
    let config = config(state.path())
        .with_environment(kept.iter().chain(&withheld).map(|name| (name, "x")))
        .with_environment([("PATH", ".:/usr/bin::node_modules/.bin:/bin")]);
    let mut backend = start(&config, Mode::Text).await;
    let seen = run(&mut backend, "say $(env | cut -d= -f1) $PATH; end").await.unwrap();
    let seen: Vec<_> = seen.split(' ').collect();
    assert!(kept.iter().chain(&["/usr/bin:/bin"]).all(|name| seen.contains(name)), "{seen:?}");
    assert!(!withheld.iter().chain(&["CARGO", "HOME"]).any(|name| seen.contains(name)), "{seen:?}");
}

#[test]
fn a_relative_path_entry_is_not_searched() {
    let upwards = "../".repeat(40);
    for path in [format!("{upwards}bin"), "bin".into(), String::new()] {
        let created = SHELL.create(&BackendConfig::default().with_environment([("PATH", path)]));
        assert!(matches!(created, Err(BackendError::NotInstalled { .. })), "{created:?}");
    }
}

#[tokio::test]
async fn bad_settings_and_folders_are_named() {
    let state = TempDir::new().unwrap();
    let created = SHELL.create(&config(state.path()).with_setting(IDLE_TIMEOUT.name, "-1"));
    assert!(created.unwrap_err().to_string().starts_with(IDLE_TIMEOUT.name));

    let mut options = SessionOptions::new(Mode::Text);
    options.directories = vec![state.path().join("gone")];
    let started = SHELL.create(&config(state.path())).unwrap().start(options, None).await;
    assert!(started.unwrap_err().to_string().contains("/gone is not"));
}

#[tokio::test]
async fn without_a_project_it_runs_in_an_empty_private_folder() {
    let (state, mut backend) = shell().await;
    let seen = run(&mut backend, "say $PWD $(ls -A) $(ls -ld . | cut -c1-10); end").await.unwrap();
    assert_eq!(seen, format!("{}/agents/sh/no-project drwx------", state.path().display()));
}

#[tokio::test]
async fn a_long_prompt_gets_past_an_agent_that_floods_both_pipes_first() {
    let (_state, mut backend) = shell().await;
    let flood = "yes 'not json' | head -n 50000; head -c 5000000 /dev/zero >&2";
    let prompt = format!("{flood}\nx={}; say ${{#x}}; end", "x".repeat(200_000));
    assert_eq!(run(&mut backend, &prompt).await.unwrap(), "200000");
}

#[tokio::test]
async fn unknown_events_and_broken_bytes_are_skipped() {
    let (_state, mut backend) = shell().await;
    let script = r#"printf '{"new":1}\r\n\377\376\n[1]\n{"text":\n\n'; say ok; end"#;
    assert_eq!(run(&mut backend, script).await.unwrap(), "ok");
}

#[tokio::test]
async fn an_endless_line_is_refused_and_the_next_turn_works() {
    let (_state, mut backend) = shell().await;
    let error = run(&mut backend, "cat /dev/zero").await.unwrap_err();
    assert_eq!(error.to_string(), "the agent printed a line of more than 32 MiB");
    assert_eq!(run(&mut backend, "say ok; end").await.unwrap(), "ok");
}

#[tokio::test]
async fn a_crash_tells_its_status_and_last_words_without_keys() {
    let state = TempDir::new().unwrap();
    let config = config(state.path()).with_environment([("OPENAI_API_KEY", "sk-very-private")]);
    let mut backend = start(&config, Mode::Text).await;
    // The child keeps both pipes open.
    let script = "sleep 600 & seq 100000 >&2; echo choked on $OPENAI_API_KEY >&2; exit 3";
    let Err(BackendError::Disconnected(message)) = run(&mut backend, script).await else {
        panic!("no crash was reported");
    };
    assert!(message.starts_with("sh stopped unexpectedly (exit status: 3; "), "{message}");
    assert!(message.ends_with("choked on $OPENAI_API_KEY)") && message.len() < 5000, "{message}");
    assert_eq!(run(&mut backend, "say $resumed; end").await.unwrap(), "the-id");
}

#[test]
fn failures_are_told_apart() {
    let kind = |status, text| match Shell.program().error(status, text) {
        BackendError::Auth { .. } => "auth",
        BackendError::RateLimited { .. } => "limit",
        _ => "other",
    };
    assert_eq!(kind(Some(401), "no"), "auth");
    assert_eq!(kind(Some(400), "API key not valid"), "auth");
    assert_eq!(kind(None, "Error: 401 (no body)"), "auth");
    assert_eq!(kind(None, "litellm.RateLimitError"), "limit");
    assert_eq!(kind(None, r#"{"code":429}"#), "limit");
    assert_eq!(kind(Some(500), "rate limiter is down"), "other");
    assert_eq!(kind(None, "at main.js:401:7"), "other");
    assert_eq!(kind(None, "write failed: Disk quota exceeded"), "other");
    assert_eq!(kind(None, "unterminated quotation"), "other");
}

#[test]
fn only_a_failure_that_will_pass_is_temporary() {
    let quota = "You exceeded your current quota, please check your plan and billing details.";
    let google = |limit| format!("{quota} Quota exceeded for metric: x, limit: {limit}, model: y");
    let too_large = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested \
        40000. The input or output tokens must be reduced in order to run successfully.";
    let lasting = [
        "Quota exceeded. Check your plan and billing details.",
        &format!("{quota} For more information on this error, read the docs: https://example.com"),
        &google(0),
        too_large,
    ];
    for text in lasting {
        assert!(!Shell.program().error(Some(429), text).is_temporary(), "{text}");
    }
    let passing = [
        &google(20),
        "Rate limit reached: Limit 6000, Used 5800, Requested 402. Please try again in 2s.",
        "This model is currently experiencing high demand.",
    ];
    for text in passing {
        assert!(Shell.program().error(None, text).is_temporary(), "{text}");
    }
}

#[tokio::test]
async fn probe_reports_a_program_that_does_not_work() {
    let state = TempDir::new().unwrap();
    std::os::unix::fs::symlink(which::which("false").unwrap(), state.path().join("sh")).unwrap();
    let config = config(state.path()).with_environment([("PATH", state.path())]);
    let error = SHELL.create(&config).unwrap().probe().await.unwrap_err();
    assert!(error.to_string().starts_with("sh failed: exit status: 1"), "{error}");
}

#[tokio::test]
async fn the_tool_server_is_exempt_from_proxies() {
    use papercup_backend::{Mode, SessionOptions, ToolServer};

    let state = tempfile::tempdir().unwrap();
    for (given, is_served, expected) in [
        ("", true, "127.0.0.1 127.0.0.1"),
        ("intranet", true, "intranet,127.0.0.1 intranet,127.0.0.1"),
        ("*", true, "* *"),
        ("intranet", false, "intranet "),
    ] {
        let config = super::config(state.path()).with_environment([("NO_PROXY", given)]);
        let mut options = SessionOptions::new(Mode::Text);
        options.tool_server = is_served
            .then(|| ToolServer { url: "http://127.0.0.1/mcp".into(), token: "token".into() });
        let mut backend = super::SHELL.create(&config).unwrap();
        backend.start(options, None).await.unwrap();
        let seen = super::run(&mut backend, r#"say "$NO_PROXY $no_proxy"; end"#).await;
        assert_eq!(seen.unwrap(), expected);
    }
}
