use std::{sync::Arc, time::Duration};

use papercup_audio::{Audio, SampleRate, file};
use papercup_backend::async_trait;
use papercup_speech::{
    self as speech, Fallback, Hints, RemoteTranscriber, RemoteVoice, SpeechServer, Synthesizer,
    Transcriber, Transcript,
};
use papercup_testkit::model::Reply;
use tokio::{sync::mpsc, time};

use crate::{
    app::{App, PATIENCE},
    budget::today,
    speech_server::{AudioServer, Fault, HEARD, KEY, RATE},
    voices::{AMIABLE, YOUNG_MAN, words},
};

fn serve(app: &mut App) -> AudioServer {
    let server = app.runtime.block_on(AudioServer::start());
    for (name, value) in [
        ("TRANSCRIPTION_BASE_URL", &*server.url),
        ("TRANSCRIPTION_MODEL", "gpt-transcribe"),
        ("SPEECH_BASE_URL", &server.url),
        ("SPEECH_MODEL", "tts-1"),
        ("SPEECH_VOICE", "marin"),
    ] {
        app.sandbox.set(name, value);
    }
    server
}

#[test]
fn a_call_runs_on_servers_with_no_local_model() {
    let mut app = App::with_api();
    let server = serve(&mut app);
    app.sandbox.set("TRANSCRIPTION_API_KEY", KEY);
    // OpenAI's key goes where OpenAI's address points.
    app.sandbox.set("OPENAI_BASE_URL", &server.url);
    app.sandbox.set("OPENAI_API_KEY", KEY);
    app.sandbox.set("AGENT_BACKEND", "openai-compat");
    app.model.otherwise(Reply::text("Ja, die **Tests** laufen."));
    let clip = YOUNG_MAN.path();
    let clip = clip.to_str().unwrap();
    app.run(&["talk", "--input", clip, "--output", "out.wav"]).ok();
    assert!(app.model.requests()[0].prompt().contains(HEARD));
    assert_eq!(server.log().spoken, ["Ja,", "die Tests laufen."]);

    app.sandbox.set("WHISPER_LANGUAGE", "de");
    assert_eq!(app.run(&["transcribe", clip]).ok().trim(), HEARD);
    assert_eq!(server.log().forms.last().unwrap()["languages[]"], "de");
    app.run(&["say", "Hallo.", "--output", "out.wav"]).ok();
    let said = file::read(app.sandbox.project().join("out.wav"), SampleRate::SPEECH).unwrap();
    // Without the silence before it, and with a pause after.
    assert!((1300..1350).contains(&said.duration().as_millis()), "{said:?}");
}

#[test]
fn a_refusal_is_told_once_and_this_machine_takes_over() {
    let mut app = App::bare().with_speech();
    let server = serve(&mut app);
    app.sandbox.set("OPENAI_API_KEY", "sk-for-openai-alone");
    app.sandbox.set("SPEECH_API_KEY", "sk-a-mistaken-key");
    app.sandbox.set("WHISPER_MODEL", "tiny");

    let ran = app.run(&["say", "Yes. No. Maybe.", "--output", "out.wav"]);
    assert_eq!(ran.stderr.matches("speech runs on this machine").count(), 1, "{}", ran.stderr);
    assert!(ran.stderr.contains("401 Unauthorized: Incorrect API key: [key]"), "{}", ran.stderr);
    ran.ok();
    let ran = app.run(&["transcribe", AMIABLE.path().to_str().unwrap()]);
    assert!(ran.stderr.contains("transcription runs on this machine"), "{}", ran.stderr);
    assert!(words(&ran.ok()).contains("might even have been made"));
    assert_eq!(server.log().keys, ["sk-a-mistaken-key".into(), String::new()].into());

    app.sandbox.set("SPEECH_VOICE", "");
    app.run(&["say", "Hello."]).fails_with(&["SPEECH_BASE_URL needs SPEECH_VOICE"]);
    app.sandbox.set("SPEECH_BASE_URL", "localhost:8000");
    app.run(&["say", "Hello."]).fails_with(&["SPEECH_BASE_URL", "http://localhost:8000/v1"]);
}

struct Local;

#[async_trait]
impl Transcriber for Local {
    async fn transcribe_with(&self, _: Audio, _: &Hints) -> speech::Result<Transcript> {
        Ok(Transcript { text: "local".into(), ..Transcript::default() })
    }

    fn takes_drafts(&self) -> bool {
        true
    }
}

#[async_trait]
impl Synthesizer for Local {
    async fn synthesize_in(&self, _: &str, _: Option<&str>) -> speech::Result<Audio> {
        Ok(sound())
    }
}

fn sound() -> Audio {
    Audio::silence(Duration::from_millis(200), SampleRate::SPEECH)
}

fn client(server: &AudioServer) -> SpeechServer {
    SpeechServer::new(&server.url).unwrap().with_key(KEY.into()).with_patience(PATIENCE)
}

#[tokio::test]
async fn names_are_the_prompt_and_the_connection_is_kept() {
    let server = AudioServer::start().await;
    let client = client(&server);
    client.warm_up().await;
    assert_eq!(server.log().connections.len(), 1);
    let mut hints = Hints::default();
    hints.names = (0..500).map(|number| format!("file_{number}.rs")).collect();
    for _ in 0..5 {
        let transcriber = RemoteTranscriber::new(client.clone(), "whisper-1").with_language("de");
        let heard = transcriber.transcribe_with(sound(), &hints).await.unwrap();
        assert_eq!((&*heard.text, heard.language.as_deref()), (HEARD, Some("de")));
    }
    let log = server.log();
    let prompt = &log.forms[0]["prompt"];
    assert!(prompt.starts_with("file_0.rs, file_1.rs") && prompt.len() < 600, "{prompt}");
    // A request may set out before the last one's connection is back in the pool.
    assert!(log.connections.len() <= 3, "{:?}", log.connections);
}

#[tokio::test]
async fn every_kind_of_failure_costs_one_request() {
    for fault in [Fault::Hang, Fault::Overloaded, Fault::Redirect, Fault::Portal] {
        let server = AudioServer::start().await;
        server.log().fault = Some(fault);
        let patience = if fault == Fault::Hang { Duration::from_millis(100) } else { PATIENCE };
        let client = client(&server).with_patience(patience);
        let ears = Fallback::new(RemoteTranscriber::new(client.clone(), "whisper-1"), Local.into());
        let voice = Fallback::new(RemoteVoice::new(client, "tts-1", "marin"), Arc::new(Local));
        let (ears, voice) = (ears.with_first_retry(PATIENCE), voice.with_first_retry(PATIENCE));
        for _ in 0..3 {
            assert_eq!(ears.transcribe(sound()).await.unwrap().text, "local");
            assert_eq!(voice.synthesize("Hello.").await.unwrap().rate, SampleRate::SPEECH);
        }
        assert!(server.log().paths.len() <= 2, "{fault:?}");
    }
}

#[tokio::test]
async fn the_server_is_tried_again_while_nobody_waits() {
    let server = AudioServer::start().await;
    let ears = Fallback::new(RemoteTranscriber::new(client(&server), "whisper-1"), Arc::new(Local))
        .with_first_retry(Duration::ZERO);
    assert!(!ears.takes_drafts());
    for fault in [Fault::Overloaded, Fault::Hang] {
        server.log().fault = Some(fault);
        let heard = time::timeout(PATIENCE / 2, ears.transcribe(sound())).await.unwrap();
        assert_eq!(heard.unwrap().text, "local");
        assert!(ears.takes_drafts());
    }
    server.log().fault = None;
    let recovered = async {
        while ears.transcribe(sound()).await.unwrap().text != HEARD {
            time::sleep(Duration::from_millis(20)).await;
        }
    };
    time::timeout(PATIENCE, recovered).await.unwrap();
}

#[tokio::test]
async fn sound_is_passed_on_before_the_server_has_finished() {
    let server = AudioServer::start().await;
    server.log().fault = Some(Fault::StallInSound);
    let voice = RemoteVoice::new(client(&server), "tts-1", "marin");
    let (pieces, mut made) = mpsc::channel(100);
    tokio::select! {
        ended = voice.speak("Hello.", None, pieces) => panic!("{ended:?}"),
        Some(first) = made.recv() => assert_eq!(first.rate.hz(), RATE),
    }
}

#[test]
fn a_paid_server_counts_towards_the_cap_and_is_left_when_that_is_reached() {
    let mut app = App::bare().with_speech();
    let server = serve(&mut app);
    app.sandbox.set("TRANSCRIPTION_API_KEY", KEY).set("SPEECH_API_KEY", KEY);
    app.sandbox.set("BOT_DAILY_BUDGET_USD", "0.02").set("WHISPER_MODEL", "tiny");
    let clip = YOUNG_MAN.path();
    let transcribe = ["transcribe", clip.to_str().unwrap()];
    app.run(&transcribe).ok();
    assert!(today(&app).contains("- speech: $0.00"), "{}", today(&app));

    // At $15 for a million characters, the cap is reached before the end.
    let ran =
        app.run(&["say", &"It is a fine day for a long walk. ".repeat(42), "--output", "out.wav"]);
    assert!(ran.stderr.contains("speech runs on this machine"), "{}", ran.stderr);
    assert!(today(&app).contains("- speech: $0.02, all of it estimated"), "{}", today(&app));
    assert!(app.run(&transcribe).stderr.contains("budget of $0.02 is spent"));
    assert_eq!(server.log().forms.len(), 1);

    app.sandbox.set("SPEECH_MODEL", "home-made").set("REALTIME_MODEL", "next-years-model");
    for model in ["home-made", "next-years-model"] {
        assert!(today(&app).contains(&format!("the price of {model} is not known")));
    }
}
