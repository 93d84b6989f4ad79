//! Runs each example on the stand-ins, in an empty folder and with a cleared environment.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio, time::Duration};

use papercup_audio::{Audio, SampleRate, file};
use papercup_testkit::{
    discord::Discord,
    model::{ModelServer, Reply},
    realtime::{RealtimeServer, Response, tone},
    room::{Room, Side, rms},
};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::timeout,
};

const DEADLINE: Duration = Duration::from_secs(120);
const SPEECH: &str =
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0880.wav";

papercup_testkit::conformance!(without_model: shout_backend::SHOUT);

fn example(program: &str, folder: &TempDir) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", folder.path()).env("PATH", folder.path());
    command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    command
}

async fn printed(command: &mut Command) -> String {
    let output = timeout(DEADLINE, command.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn one_turn() {
    let (folder, model) = (tempdir().unwrap(), ModelServer::start().await);
    model.require_key("the-key").when("Who is there?", Reply::text("Only me."));
    let mut turn = example(env!("CARGO_BIN_EXE_turn"), &folder);
    turn.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "the-key");
    assert_eq!(printed(turn.args(["anthropic-api", "Who is there?"])).await, "Only me.\n");
}

#[tokio::test]
async fn a_turn_tells_of_a_retry() {
    let (folder, model) = (tempdir().unwrap(), ModelServer::start().await);
    model.when("Hello", Reply::status(500).times(1));
    let mut turn = example(env!("CARGO_BIN_EXE_turn"), &folder);
    turn.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", ModelServer::KEY);
    let output = turn.args(["anthropic-api", "Hello"]).output();
    let output = timeout(DEADLINE, output).await.unwrap().unwrap();
    assert!(output.status.success() && !output.stderr.is_empty(), "{output:?}");
}

#[tokio::test]
async fn a_custom_binary_lists_and_runs_the_backend_that_it_links() {
    let folder = tempdir().unwrap();
    let binary = || example(env!("CARGO_BIN_EXE_custom-binary"), &folder);
    let list = printed(binary().arg("backends")).await;
    assert!(list.contains("Repeats you, louder") && list.contains("anthropic-api"), "{list}");
    let reply = printed(binary().args(["ask", "--backend", "shout", "hello"])).await;
    assert_eq!(reply.trim(), "HELLO");
}

#[tokio::test]
async fn a_new_cli_agent_gets_the_prompt_and_no_keys() {
    let folder = tempdir().unwrap();
    let program = folder.path().join("ollama");
    fs::write(&program, "#!/bin/sh\nread -r prompt\nprintf %s \"$*|$prompt|$OPENAI_API_KEY\"")
        .unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let mut agent = example(env!("CARGO_BIN_EXE_cli-agent"), &folder);
    agent.env("OPENAI_API_KEY", "not for ollama").args(["tiny", "hello"]);
    assert_eq!(printed(&mut agent).await, "run --nowordwrap -- tiny|hello|\n");
}

#[tokio::test]
async fn a_second_process_goes_on_from_a_saved_approval() {
    for (answer, told, outcome) in
        [("allow", "Announced.", "succeeded"), ("deny", "The user said no", "approval_rejected")]
    {
        let folder = tempdir().unwrap();
        let run = || example(env!("CARGO_BIN_EXE_saved-approval"), &folder);
        let is_announced = || folder.path().join("announcement.txt").exists();
        assert!(printed(run().arg("start")).await.starts_with("announce"));
        assert!(!is_announced());

        let results = printed(run().arg(answer)).await;
        assert!(results.contains("check is out of order.") && results.contains(told), "{results}");
        assert!(!results.contains("hunter2"));
        assert_eq!(is_announced(), answer == "allow");
        assert!(!run().arg("allow").output().await.unwrap().status.success());

        let log = fs::read_to_string(folder.path().join("audit.jsonl")).unwrap();
        let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let ends = entries.filter(|entry| entry["event"] == "end");
        let ends: Value = ends.map(|end| json!([end["tool"], end["outcome"]])).collect();
        assert_eq!(ends, json!([["check", "tool_exception"], ["announce", outcome]]));
    }
}

#[tokio::test]
async fn a_realtime_call_speaks_the_agents_answer() {
    let (folder, server) = (tempdir().unwrap(), RealtimeServer::start().await);
    server.transcribe_next("Where am I?");
    server.when("Where am I", Response::delegate("name the folder"));
    server.when("The folder is /", Response::say("You are at home."));
    let mut samples = tone(Duration::from_millis(400));
    samples.resize(samples.len() * 5, 0.0);
    let question = Audio { samples, rate: papercup_realtime::RATE };
    file::write_wav(folder.path().join("in.wav"), &question).unwrap();

    let mut call = example(env!("CARGO_BIN_EXE_realtime-call"), &folder);
    call.env("OPENAI_BASE_URL", server.url()).env("OPENAI_API_KEY", RealtimeServer::KEY);
    let captions = printed(call.args(["in.wav", "out.wav"])).await;
    assert!(captions.contains(r#"assistant: "You are at home.""#), "{captions}");
    let heard = file::read(folder.path().join("out.wav"), SampleRate::SPEECH).unwrap();
    assert!(heard.samples.iter().any(|sample| *sample > 0.2));
    assert_eq!(server.violations(), [""; 0]);
}

#[tokio::test]
async fn a_capture_has_the_caller_and_not_the_echo() {
    let (folder, room, rate) = (tempdir().unwrap(), Room::with_echo(), SampleRate::SPEECH);
    let speech = file::read(SPEECH, rate).expect("a recording that `cargo xtask setup` installs");
    let mut capture = example(env!("CARGO_BIN_EXE_capture"), &folder);
    capture.env("PATH", "/usr/bin:/bin").envs(room.env()).args([SPEECH, "out.wav"]);
    let mut capture = capture.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(capture.stdout.take().unwrap()).lines();
    for expected in ["recording", "the file is over"] {
        let line = timeout(DEADLINE, lines.next_line()).await.unwrap().unwrap().unwrap();
        assert!(line.starts_with(expected), "{line}");
    }
    assert!(!room.sounds(Side::Microphone, Duration::ZERO..room.now()).is_empty(), "no echo");
    room.say(&speech.samples);
    assert!(timeout(DEADLINE, capture.wait()).await.unwrap().unwrap().success());

    let recorded = file::read(folder.path().join("out.wav"), rate).unwrap().samples;
    let (echo, caller) = recorded.split_at(speech.samples.len());
    let (echo, caller, spoken) = (rms(echo), rms(caller), rms(&speech.samples));
    assert!(echo < spoken / 3.0 && caller > spoken / 3.0, "{echo} and {caller} of {spoken}");
}

#[tokio::test]
async fn a_custom_bot_has_its_command_and_its_tool() {
    let (folder, model) = (tempdir().unwrap(), ModelServer::start().await);
    let count = Reply::tool("count_words", json!({"text": "one two three"}));
    model.when("How long", count.then(Reply::text("Quite short. My key is opening-walrus.")));
    let discord = Discord::start().await;
    discord.set_acknowledgement_deadline(DEADLINE);
    let mut bot = example(env!("CARGO_BIN_EXE_discord-bot"), &folder);
    bot.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "opening-walrus");
    bot.env("DISCORD_API_URL", discord.api_url()).env("DISCORD_TOKEN", Discord::TOKEN);
    let bot = bot.env("SSL_CERT_FILE", discord.certificate()).arg(folder.path().join("state"));
    let mut bot = bot.spawn().unwrap();
    discord.online().await;

    let owner = discord.owner();
    assert_eq!(owner.command(Discord::TEXT, "ping", json!({})).response().await.content, "pong");
    owner.say(owner.dm(), "How long is it?");
    discord.bot_says("Quite short. My key is [redacted].").await;
    assert_eq!(model.last_request().tool_results(), ["3 words"]);
    discord.assert_no_violations();
    bot.kill().await.unwrap();
}
