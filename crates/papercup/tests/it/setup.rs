//! From nothing to a working call: `init` and `doctor`.

use std::fs;

use papercup_testkit::pins;

use crate::{app::App, tmux::Tmux};

fn config(app: &App) -> String {
    fs::read_to_string(app.sandbox.home().join("papercup/config.toml")).unwrap_or_default()
}

#[track_caller]
fn assert_finds(report: &str, verdict: &str, words: &str) {
    let found = report.lines().any(|line| line.starts_with(verdict) && line.contains(words));
    assert!(found, "no `{verdict}` line with `{words}` in:\n{report}");
}

#[test]
fn init_asks_for_what_a_backend_lacks_and_saves_it_only_if_it_works() {
    let app = App::bare();
    app.model.require_key("opening-walrus");
    assert_finds(&app.run(&["doctor"]).stdout, "FAIL", "papercup init agent");
    let unanswered = app.run(&["init"]);
    assert_eq!(unanswered.status.code(), Some(1));
    assert_eq!(unanswered.stdout, "Still to do: `papercup init agent`.\n");

    let init = |answers: &str| app.run_with_input(&["init", "agent"], answers);
    init("codex\n").fails_with(&["install it with"]);
    assert!(!init("opening-walrus\n").fails_with(&["backends"]).stderr.contains("walrus"));
    let address = format!("openai-compat\n{}", app.model.url());
    init(&format!("{address}\nwrong\n")).fails_with(&["check OPENAI_COMPAT_API_KEY"]);
    assert_eq!(config(&app), "");

    assert!(!init(&format!("{address}\nopening-walrus\n")).ok().contains("walrus"));
    app.run(&["ask", "hi"]).ok();
    assert_finds(&app.run(&["doctor"]).stdout, "ok", "openai-compat is in use");
}

#[test]
fn an_agent_that_is_logged_out_fails_only_while_it_is_the_one_in_use() {
    let mut app = App::with_agent(pins::CLAUDE);
    app.sandbox.set("ANTHROPIC_API_KEY", "").set("OPENAI_COMPAT_BASE_URL", app.model.url());
    assert_finds(&app.run(&["doctor"]).stdout, "FAIL", "login");
    app.run_with_input(&["init", "agent"], "\n").ok();
    let report = app.run(&["doctor"]).stdout;
    assert_finds(&report, "ok", "openai-compat is in use");
    assert_finds(&report, "note", "claude-code");
}

#[test]
fn doctor_refuses_an_old_git_and_an_unknown_backend() {
    let mut app = App::bare();
    let git = app.sandbox.root().join("bin/git");
    fs::remove_file(git).unwrap();
    app.sandbox.script("git", "#!/bin/sh\necho git version 2.9.5");
    app.sandbox.set("AGENT_BACKEND", "codx");
    let report = app.run(&["doctor"]).stdout;
    assert_finds(&report, "FAIL", "2.38 or later");
    assert_finds(&report, "FAIL", "no backend `codx`");
}

#[test]
fn at_a_keyboard_a_key_is_hidden_and_asked_again_though_the_output_is_redirected() {
    let mut app = App::bare();
    app.model.require_key("opening-walrus");
    app.sandbox.set("ANTHROPIC_BASE_URL", app.model.url());
    let script = format!("#!/bin/sh\nexec {} \"$@\" >log", app.binary.display());
    app.sandbox.script("redirected", &script);
    app.binary = app.sandbox.root().join("bin/redirected");

    let tmux = Tmux::start(&app, &["init", "agent"]);
    for (key, outcome) in [("wrong-walrus", "was refused"), ("opening-walrus", "status=0")] {
        tmux.expect("Which should answer?");
        tmux.type_line("anthropic-api");
        tmux.expect_no_echo();
        tmux.type_line(key);
        assert!(!tmux.expect(outcome).contains("walrus"));
    }
    tmux.expect_clean_exit();
    assert!(config(&app).contains("ANTHROPIC_API_KEY = \"opening-walrus\""));
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let app = App::bare();
    assert!(app.run(&["completions", "bash"]).ok().contains("--permission-mode"));
    app.run(&["man", "pages"]).ok();
    let page = fs::read_to_string(app.sandbox.project().join("pages/papercup-ask.1")).unwrap();
    assert!(page.contains("Ask the agent one thing"), "{page}");
}

#[cfg(feature = "voice")]
mod sound {
    use papercup_testkit::room::{Room, Side};

    use super::*;
    use crate::{
        realtime::Line,
        speech_server::{AudioServer, KEY},
        voices::{YOUNG_MAN, words},
    };

    #[test]
    fn doctor_downloads_nothing_and_misses_the_microphone() {
        let app = App::with_api();
        app.sandbox.link(which::which("espeak-ng").expect("run `cargo xtask setup`"));
        app.sandbox.write("home/.asoundrc", "pcm.!default { type hw; card 31 }");
        let report = app.run(&["doctor"]).stdout;
        assert_finds(&report, "note", "has not been downloaded");
        assert_finds(&report, "FAIL", "no usable microphone");
    }

    #[test]
    fn doctor_tries_each_speech_server() {
        let mut app = App::with_api();
        app.sandbox.write("home/.asoundrc", "pcm.!default { type hw; card 31 }");
        let server = app.runtime.block_on(AudioServer::start());
        for (name, value) in [
            ("TRANSCRIPTION_BASE_URL", &*server.url),
            ("TRANSCRIPTION_API_KEY", KEY),
            ("TRANSCRIPTION_MODEL", "whisper-1"),
            ("SPEECH_BASE_URL", &*server.url),
            ("SPEECH_API_KEY", KEY),
            ("SPEECH_MODEL", "tts-1"),
            ("SPEECH_VOICE", "marin"),
        ] {
            app.sandbox.set(name, value);
        }
        let report = app.run(&["doctor"]).stdout;
        assert_finds(&report, "ok", "whisper-1 at TRANSCRIPTION_BASE_URL answered");
        assert_finds(&report, "ok", "marin at SPEECH_BASE_URL answered");

        app.sandbox.set("TRANSCRIPTION_API_KEY", "sk-a-walrus").set("SPEECH_VOICE", "nobody");
        let report = app.run(&["doctor"]).stdout;
        assert_finds(&report, "FAIL", "Incorrect API key: [key]; check TRANSCRIPTION_BASE_URL");
        assert_finds(&report, "FAIL", "The voice does not exist; check SPEECH_BASE_URL");
    }

    #[test]
    fn doctor_tries_speech_realtime_and_the_devices_in_silence() {
        let mut line = Line::new(App::with_api());
        line.app.sandbox.set("VOICE_ENGINE", "realtime").set("WHISPER_MODEL", "tiny");
        let report = line.app.run(&["doctor"]).ok();
        assert_finds(&report, "ok", "Whisper tiny heard");
        assert_finds(&report, "ok", "the key opens a session");
        assert_finds(&report, "note", "pure silence");
        assert_finds(&report, "ok", "echo cancellation by the sound server");
        assert_eq!(line.room.sounds(Side::Loudspeaker, Default::default()..line.room.now()), []);
        assert!(!line.room.pactl(&["list", "short", "modules"]).contains("module-echo-cancel"));
    }

    #[test]
    fn init_greets_the_user_and_repeats_what_they_said() {
        let (room, mut app) = (Room::start(), App::bare().with_speech());
        for (name, value) in room.env() {
            app.sandbox.set(name, value);
        }
        app.sandbox.set("WHISPER_MODEL", "tiny");
        let mut init = app.spawn(&["init", "sound"]);
        init.expect("Speak now");
        let spoken = room.say(&YOUNG_MAN.samples());
        assert!(!room.sounds(Side::Loudspeaker, Default::default()..spoken.start).is_empty());
        init.expect("the greeting did not come back");
        let finding = init.expect("microphone");
        assert!(finding.starts_with("ok") && words(&finding).contains(YOUNG_MAN.says), "{finding}");
        assert!(init.child.wait().unwrap().success());
    }
}
