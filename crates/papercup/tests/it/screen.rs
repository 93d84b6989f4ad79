//! The screen of the real binary, in tmux.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use papercup_testkit::{model::Reply, pins};
use serde_json::json;

use crate::{app::App, tmux::Tmux};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_chat_completes_pastes_cancels_and_gives_the_terminal_back() {
    let mut app = App::with_api();
    app.sandbox.set("PAPERCUP_LOG", "papercup=debug");
    app.model.when("둘째 줄", Reply::text("알겠습니다.\u{1b}]2;owned\u{7}"));
    app.model.when("forever", Reply::text("Starting on it now.\n").and_stall());
    let tmux = Tmux::start(&app, &["chat"]);
    tmux.expect("openai-compat");
    tmux.press(&["/ren", "Tab", "parser", "Enter"]);
    tmux.expect("papercup  parser");

    tmux.run(&["set-buffer", "첫째 줄\n둘째 줄"]);
    tmux.run(&["paste-buffer", "-p"]);
    tmux.press(&["Enter"]);
    tmux.expect("알겠습니다.\\u{1b}]2;owned");
    assert!(app.model.last_request().prompt().contains("첫째 줄\n둘째 줄"));

    tmux.type_line("go on forever");
    tmux.expect("Starting");
    tmux.press(&["C-c"]);
    tmux.expect("the turn was cancelled");
    tmux.press(&["Up", "Up", "Up"]);
    tmux.expect("> /rename parser");
    tmux.press(&["C-u", "C-c"]);
    tmux.expect_clean_exit();
    tmux.expect("papercup chat --session parser");
}

#[test]
fn a_key_allows_a_command_and_a_signal_gives_the_terminal_back() {
    let app = App::with_agent(pins::CLAUDE);
    let command = json!({ "command": "touch granted" });
    app.model.when("make it", Reply::tool("Bash", command).then(Reply::text("Made.")));
    let tmux = Tmux::start(&app, &["chat", "--permission-mode", "default"]);
    tmux.expect("papercup");
    tmux.type_line("make it");
    tmux.expect("wants to run `touch granted`");
    sleep(2 * SECOND);
    tmux.type_line("y");
    tmux.expect("Made.");
    assert!(app.sandbox.project().join("granted").exists());

    let shell = tmux.run(&["display", "-p", "#{pane_pid}"]);
    let child = std::process::Command::new("pgrep").args(["-P", shell.trim()]).output().unwrap();
    let pid = String::from_utf8(child.stdout).unwrap().trim().parse().unwrap();
    kill(Pid::from_raw(pid), Signal::SIGTERM).unwrap();
    tmux.expect_clean_exit();
}

#[cfg(feature = "voice")]
#[test]
fn a_chat_becomes_a_call_whose_voice_and_loudspeaker_can_be_picked() {
    use papercup_testkit::realtime::{RealtimeServer, Response, tone};

    let mut line = crate::realtime::Line::new(App::with_api());
    line.app.sandbox.set("VOICE_ENGINE", "realtime");
    let (app, room, server) = (&line.app, &line.room, &line.server);
    let sink = "sink_name=other sink_properties=device.description=Headphones";
    room.pactl(&["load-module", "module-null-sink", sink]);
    app.sandbox.write("project/parser.rs", "fn parse() {}\n");
    let answer = "`parse` drops the last token when the input has no final newline. \
                  One more `flush()` after the loop fixes it.";
    let read = Reply::tool("Read", json!({ "file_path": "parser.rs" })).first_token_delay(SECOND);
    app.model.when("parser test", read.then(Reply::text(answer)));
    server.when(
        "Why does",
        Response::say("Let me look.")
            .and_call("background_agent", json!({ "prompt": "why does the parser test fail" }))
            .times(1),
    );
    server.when(
        "One more",
        Response::say("It loses the last token. Shall I have that fixed?").times(1),
    );
    server.when("한국어로", Response::speak("입력이 줄바꿈 없이 끝나면 파서가 마지막 토큰을 잃어버립니다. 반복문 뒤에서 한 번 더 비워 주면 해결됩니다.", tone(SECOND)).times(1));

    let tmux = Tmux::start(app, &["chat", "--session", "parser"]);
    tmux.expect("openai-compat");
    tmux.type_line("/voice");
    tmux.expect("● listening");
    line.say("Why does the parser test fail?");
    tmux.expect("voice It loses the last token.");
    line.say("한국어로 설명해 줄래?");
    tmux.expect("you   한국어로 설명해 줄래?");
    tmux.expect("해결됩니다.");
    tmux.expect("last reply");
    tmux.expect("● listening");
    tmux.press(&["F9"]);
    tmux.expect("● muted");

    tmux.type_line("/voice settings");
    tmux.expect("› Voice");
    tmux.press(&["Enter"]);
    tmux.expect("› marin");
    // The call, and one connection for each voice that is heard, however often.
    for (key, connections) in [("Down", 2), ("Up", 3), ("Down", 3)] {
        let before = room.now();
        tmux.press(&[key]);
        line.hear_out(before);
        assert_eq!(server.connections(), connections);
    }
    tmux.press(&["Enter"]);
    tmux.expect("Voice        cedar");
    tmux.press(&["Down", "Down", "Enter"]);
    tmux.expect("Headphones");
    tmux.press(&["Up", "Enter"]);
    tmux.expect("Loudspeaker  Headphones");
    tmux.press(&["Escape"]);
    tmux.expect("in use now");
    let modules = room.pactl(&["list", "short", "modules"]);
    assert_eq!(modules.matches("module-echo-cancel").count(), 1, "{modules}");
    assert!(modules.contains("sink_master=\"other\""), "{modules}");

    tmux.type_line("/voice status");
    let status = tmux.expect("Echo: echo cancellation by the sound server");
    for fact in ["Call: on, muted", "Voice: cedar", "OPENAI_API_KEY, from the environment"] {
        assert!(status.contains(fact) && !status.contains(RealtimeServer::KEY), "{status}");
    }
    tmux.type_line("/voice stop");
    tmux.expect("In a chat.");
    assert!(!room.pactl(&["list", "short", "modules"]).contains("module-echo-cancel"));
    tmux.press(&["C-d"]);
    tmux.expect_clean_exit();
    drop(tmux);

    let mut talk = app.spawn(&["talk"]);
    talk.expect("listening");
    assert!(room.pactl(&["list", "short", "modules"]).contains("sink_master=\"other\""));
    assert!(talk.stop(Signal::SIGINT).success());
    assert_eq!(server.violations(), [""; 0]);
}

#[cfg(feature = "voice")]
#[test]
fn a_speech_servers_voice_cannot_be_picked_as_a_local_one() {
    let mut line = crate::realtime::Line::new(App::with_api());
    let app = &mut line.app;
    app.sandbox.set("SPEECH_BASE_URL", app.model.url());
    app.sandbox.set("SPEECH_MODEL", "tts-1").set("SPEECH_VOICE", "marin");
    let tmux = Tmux::start(app, &["chat"]);
    tmux.expect("openai-compat");
    tmux.type_line("/voice settings");
    tmux.expect("› Voice");
    tmux.press(&["Enter"]);
    tmux.expect("SPEECH_BASE_URL sets the voice");
}

#[cfg(feature = "voice")]
#[test]
fn a_local_call_speaks_a_typed_message_while_muted_and_ends_with_its_terminal() {
    let mut line = crate::realtime::Line::new(App::with_api());
    line.app.sandbox.set("MUTE_ON_START", "true");
    line.app.model.otherwise(Reply::text("The build is green."));
    let tmux = Tmux::start(&line.app, &["talk"]);
    tmux.expect("● muted");
    tmux.type_line("How is the build?");
    tmux.expect("agent The build is green.");
    line.hear_out(Duration::ZERO);
    let before = line.room.now();
    tmux.type_line("/say Hello there.");
    line.hear_out(before);

    tmux.press(&["F8"]);
    tmux.expect("● talk now");
    line.room.say(&crate::voices::YOUNG_MAN.samples());
    tmux.press(&["F8"]);
    tmux.expect("young man");
    tmux.expect("● muted");

    drop(tmux);
    let deadline = Instant::now() + crate::app::PATIENCE;
    while line.room.pactl(&["list", "short", "modules"]).contains("module-echo-cancel") {
        assert!(Instant::now() < deadline, "the echo canceller was left loaded");
        sleep(SECOND / 10);
    }
}
