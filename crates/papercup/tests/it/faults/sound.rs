//! Faults in a call: of the devices, the sockets and the speech models.

use std::time::Duration;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use papercup_audio::{Audio, file};
use papercup_testkit::{
    model::Reply,
    pins,
    realtime::{RealtimeServer, Response, tone},
    room::Room,
};
use serde_json::json;

use crate::{
    app::{App, Process},
    realtime::Line,
};

fn talk(app: &App) -> Process {
    let mut talk = app.spawn(&["talk", "--engine", "realtime", "--session", "work"]);
    talk.expect("listening");
    talk
}

/// The scripted Realtime server takes this for speech.
fn beep() -> Vec<f32> {
    let mut samples = tone(Duration::from_millis(400));
    samples.resize(samples.len() * 2, 0.0);
    samples
}

#[test]
fn a_call_whose_microphone_or_sound_server_vanishes_says_so_and_the_next_works() {
    let mut line = Line::new(App::with_api());
    let unplug: fn(&mut Room) = |room| _ = room.pactl(&["unload-module", "module-remap-source"]);
    for vanish in [unplug, Room::kill_server] {
        let mut call = talk(&line.app);
        vanish(&mut line.room);
        call.expect("check the sound settings and call again");
        assert_eq!(call.child.wait().unwrap().code(), Some(1));
        line.room = Room::start();
        for (name, value) in line.room.env() {
            line.app.sandbox.set(name, value);
        }
    }
    let mut call = talk(&line.app);
    line.server.transcribe_next("Are you there?");
    line.room.say(&beep());
    call.expect("voice: Okay.");
    assert!(call.stop(Signal::SIGINT).success());
}

#[test]
fn a_call_ends_well_whichever_of_its_threads_the_signal_reaches() {
    let line = Line::new(App::with_api());
    for index in 0.. {
        let mut call = talk(&line.app);
        let mut threads = std::fs::read_dir(format!("/proc/{}/task", call.child.id())).unwrap();
        let Some(thread) = threads.nth(index) else { break };
        // Linux offers a signal first to the thread whose id it was sent to, if that still runs.
        let id = thread.unwrap().file_name().to_str().unwrap().parse().unwrap();
        let status = match kill(Pid::from_raw(id), Signal::SIGTERM) {
            Ok(()) => call.child.wait().unwrap(),
            Err(_) => call.stop(Signal::SIGTERM),
        };
        assert!(status.success(), "thread {index}: {}", call.rest_of_output());
    }
}

#[test]
fn the_caller_hears_that_words_were_lost_with_the_realtime_socket() {
    let Line { server, app, room: _room } = &Line::new(App::with_api());
    server.when("missed your last words", Response::say("Please say that again."));
    let mut call = talk(app);
    app.runtime.block_on(server.wait_until(|it| !it.sent("session.updated").is_empty()));
    for (event, time) in [("speech_started", "audio_start_ms"), ("speech_stopped", "audio_end_ms")]
    {
        server.send(
            json!({"type": format!("input_audio_buffer.{event}"), "item_id": "lost", time: 0}),
        );
    }
    server.send_error("marker", "both have arrived");
    call.expect("both have arrived");
    server.drop_connections();
    call.expect("your last words may have been lost");
    call.expect("voice: Please say that again.");
    assert!(call.stop(Signal::SIGINT).success());
}

#[test]
fn on_realtime_a_request_is_denied_once_the_input_has_ended() {
    let mut app = App::with_agent(pins::CLAUDE).with_speech();
    let server = app.runtime.block_on(RealtimeServer::start());
    app.sandbox.set("OPENAI_BASE_URL", server.url()).set("OPENAI_API_KEY", RealtimeServer::KEY);
    let made = app.sandbox.outside().join("made");
    let touch = Reply::tool("Bash", json!({"command": format!("touch {}", made.display())}));
    app.model.otherwise(touch.then(Reply::text("I was not let.")));
    server.transcribe_next("A file, now.");
    server.when("A file", Response::delegate("make a file").times(1));
    let input = Audio { samples: beep(), rate: papercup_realtime::RATE };
    file::write_wav(app.sandbox.project().join("in.wav"), &input).unwrap();

    let args =
        "talk --engine realtime --permission-mode acceptEdits --input in.wav --output out.wav";
    let mut call = app.spawn(&args.split(' ').collect::<Vec<_>>());
    call.expect("the input ended with no answer");
    call.expect("I was not let.");
    assert!(call.child.wait().unwrap().success() && !made.exists());
}

#[cfg(feature = "discord")]
mod on_discord {
    use std::fs;

    use papercup_testkit::discord::{Discord, Network};

    use super::*;
    use crate::{
        faults::bot::crash_and_restart,
        on_discord::{call, recording, stand_in, start_bot},
        voices::YOUNG_MAN,
    };

    #[test]
    fn a_call_outlives_its_sockets_and_after_a_crash_is_said_to_be_over() {
        let mut app = App::with_api().with_speech();
        let (discord, server) = (stand_in(&mut app), app.runtime.block_on(RealtimeServer::start()));
        app.sandbox.set("OPENAI_BASE_URL", server.url()).set("OPENAI_API_KEY", RealtimeServer::KEY);
        app.sandbox.set("AGENT_BACKEND", "openai-compat").set("VOICE_ENGINE", "realtime");
        let (mut bot, owner) = (start_bot(&mut app, &discord), discord.owner());
        let is_heard = async |words| {
            server.transcribe_next(words);
            owner.speak(&beep(), Network::default()).await;
            discord.bot_says(words).await;
        };
        app.runtime.block_on(async {
            call(&discord, &owner, "work").await;
            discord.drop_gateway();
            discord.drop_voice_socket();
            discord.logged("voice resume", 1).await;
            is_heard("Still there?").await;
        });
        crash_and_restart(&mut app, &discord, &mut bot);
        app.runtime.block_on(async {
            discord.bot_says("stopped in the middle of the call").await;
            let resumed = owner.command(Discord::TEXT, "resume", json!({})).response().await;
            assert!(resumed.contains("in voice mode"), "{resumed:?}");
            discord.voice_ready().await;
            is_heard("Back again?").await;
        });
    }

    #[test]
    fn a_damaged_model_that_cannot_be_fetched_again_is_named_and_tried_again() {
        let mut app = App::with_api().with_speech();
        let discord = stand_in(&mut app);
        let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let models = app.sandbox.home().join(cache).join("papercup/models");
        let good = fs::read(models.join("whisper-tiny.int8")).unwrap();
        // It is a link to the user's own.
        fs::remove_file(&models).unwrap();
        let model = app.sandbox.write(models.join("whisper-tiny.int8"), &good[..good.len() / 2]);
        app.sandbox.set("WHISPER_MODEL", "tiny").set("WHISPER_LANGUAGE", "en");
        app.sandbox.set("HF_ENDPOINT", app.model.url());
        let (mut bot, owner) = (start_bot(&mut app, &discord), discord.owner());

        owner.voice_message(owner.dm(), &recording(YOUNG_MAN));
        bot.expect("whisper-tiny is damaged");
        app.runtime.block_on(discord.bot_says("openai/whisper-tiny"));
        fs::write(model, good).unwrap();
        owner.voice_message(owner.dm(), &recording(YOUNG_MAN));
        app.runtime.block_on(discord.bot_says("young man"));
    }
}
