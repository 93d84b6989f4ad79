use std::{fs, path::PathBuf, time::Duration};

use nix::sys::signal::Signal;
use papercup_audio::{Audio, SampleRate, file, loudness};
use papercup_speech::{SmartTurn, TurnDetector};
use papercup_testkit::{
    model::Reply,
    pins,
    room::{Room, Side},
};

use crate::{
    app::{App, PATIENCE},
    voices::{ALL, AMIABLE, SELFISH, Voice, YOUNG_MAN, assert_says, words},
};

#[test]
fn a_human_voice_reaches_claude_code_and_its_reply_is_spoken() {
    let app = App::with_agent(pins::CLAUDE).with_speech();
    app.model.otherwise(Reply::text("The **build** is green, and all of the tests have passed."));
    let clip = AMIABLE.path();
    let printed = app.run(&["talk", "--input", clip.to_str().unwrap(), "--output", "out.wav"]).ok();
    assert!(
        printed.starts_with("you: ") && printed.contains("\nagent: The **build**"),
        "{printed}"
    );

    let request = app.model.last_request();
    assert!(words(&request.prompt()).contains(AMIABLE.says), "{}", request.prompt());
    assert!(request.system_text().contains("phone call"));
    assert!(
        !request.tool_names().iter().any(|name| ["Bash", "Edit", "Write"].contains(&&name[..]))
    );
    let spoken = app.run(&["transcribe", "out.wav"]).ok();
    assert_says(&spoken, "The build is green, and all of the tests have passed.");
    assert_eq!(app.sandbox.processes().len(), 0);
}

#[test]
fn silence_and_noise_never_become_a_prompt() {
    let app = App::with_api().with_speech();
    let mut seed = 1_u32;
    let mut hiss = |level: f32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        level * (seed as i32 as f32 / i32::MAX as f32)
    };
    let bursts = [0.0, 0.3, 0.01, 0.5, 0.0, 0.05].into_iter().flat_map(|level| [level; 8000]);
    let noise = Audio { samples: bursts.map(&mut hiss).collect(), rate: SampleRate::SPEECH };
    file::write_wav(app.sandbox.project().join("in.wav"), &noise).unwrap();
    assert_eq!(app.run(&["talk", "--input", "in.wav", "--output", "out.wav"]).ok(), "");
    assert!(app.model.requests().is_empty());
}

#[test]
fn a_bystander_neither_prompts_the_agent_nor_keeps_the_callers_turn_from_ending() {
    let app = App::with_api().with_speech();
    let pause = |seconds: usize| vec![0.0; seconds * 16_000];
    let mut samples = [SELFISH.samples(), pause(8), YOUNG_MAN.samples(), pause(5)].concat();
    // From the end of the first turn on, somebody names cards, 23 dB below the caller.
    let level = loudness(&SELFISH.samples()) / 14.0;
    let phrase = |voice: &Voice| {
        let gain = level / loudness(&voice.samples());
        voice.samples().into_iter().map(move |sample| sample * gain)
    };
    let cards: Vec<f32> = ALL[5..].iter().flat_map(phrase).collect();
    let later = samples[SELFISH.samples().len() + 3 * 16_000..].iter_mut();
    later.zip(cards.iter().cycle()).for_each(|(sum, card)| *sum += card);
    let call = Audio { samples, rate: SampleRate::SPEECH };
    file::write_wav(app.sandbox.project().join("in.wav"), &call).unwrap();

    let ran = app.run(&["talk", "--input", "in.wav", "--output", "out.wav"]);
    assert!(ran.stderr.contains("set aside as background"), "{}", ran.stderr);
    let printed = ran.ok();
    let heard: Vec<_> = printed.lines().filter(|it| it.starts_with("you: ")).map(words).collect();
    let [first, second] = &heard[..] else { panic!("{printed}") };
    assert!(first.contains(SELFISH.says) && second.contains(YOUNG_MAN.says), "{printed}");
    assert!(second.split(' ').count() < 14, "{printed}");
}

#[test]
fn a_closing_word_outwaits_a_pause_and_ends_the_turn_while_somebody_talks_on() {
    let mut app = App::with_api().with_speech();
    let input = app.sandbox.project().join("in.wav");
    let said = |text| {
        app.run(&["say", text, "--output", "in.wav"]).ok();
        file::read(&input, SampleRate::SPEECH).unwrap().samples
    };
    let (first, second) = (said("Run the tests."), said("Then tell me what failed. Over."));
    let pause = vec![0.0; 2 * 16_000];
    let samples = [pause.clone(), first, pause, second, SELFISH.samples()].concat();
    file::write_wav(&input, &Audio { samples, rate: SampleRate::SPEECH }).unwrap();

    let talk = ["talk", "--input", "in.wav", "--output", "out.wav"];
    app.sandbox.set("CLOSING_WORD", "!");
    app.run(&talk).fails_with(&["CLOSING_WORD", "no word"]);
    app.sandbox.set("CLOSING_WORD", "over");
    let printed = app.run(&talk).ok();
    let heard = printed.lines().find(|line| line.starts_with("you: ")).map(words).unwrap();
    assert!(heard.contains("the tests") && heard.ends_with("what failed"), "{printed}");
}

#[test]
fn on_real_devices_talking_over_the_reply_stops_it_and_hanging_up_leaves_nothing() {
    let (room, mut app) = (Room::start(), App::with_api().with_speech());
    for (name, value) in room.env() {
        app.sandbox.set(name, value);
    }
    app.model.otherwise(Reply::text("Here is a very long story about the parser. ".repeat(60)));
    app.model.when("selfish", Reply::text("Understood."));
    let mut talk = app.spawn(&["talk"]);
    talk.expect("listening");
    assert!(room.pactl(&["list", "short", "modules"]).contains("module-echo-cancel"));

    let asked = room.say(&YOUNG_MAN.samples());
    let reply = room.await_sound(Side::Loudspeaker, asked.end, PATIENCE).unwrap();
    room.await_time(reply + Duration::from_secs(2));
    let over = room.say(&SELFISH.samples());
    assert_eq!(room.sounds(Side::Loudspeaker, over.end - Duration::from_secs(2)..over.end), []);
    talk.expect("Understood.");
    let prompt = app.model.last_request().prompt();
    assert!(
        prompt.contains("only as far as: \"Here is") && words(&prompt).contains(SELFISH.says),
        "{prompt}"
    );

    assert!(talk.stop(Signal::SIGINT).success());
    assert!(!room.pactl(&["list", "short", "modules"]).contains("module-echo-cancel"));
}

#[test]
fn a_refused_key_ends_the_call_before_it_begins() {
    let app = App::with_api().with_speech();
    app.model.require_key("another");
    let clip = AMIABLE.path();
    app.run(&["talk", "--input", clip.to_str().unwrap(), "--output", "out.wav"])
        .fails_with(&["OPENAI_COMPAT_API_KEY"]);
}

fn smart_turn() -> PathBuf {
    pins::SMART_TURN.folder().join("pipecat/audio/turn/smart_turn/data/smart-turn-v3.2-cpu.onnx")
}

#[tokio::test]
async fn smart_turn_tells_a_whole_sentence_from_one_that_breaks_off() {
    let detector = SmartTurn::load(smart_turn()).await.expect("run `cargo xtask setup`");
    let judge = |samples: &[f32]| {
        detector.is_finished(Audio { samples: samples.into(), rate: SampleRate::SPEECH })
    };
    let sentence = SELFISH.samples();
    assert!(judge(&sentence).await.unwrap());
    assert!(!judge(&[&sentence[..sentence.len() / 2], &[0.0; 1600]].concat()).await.unwrap());
}

#[test]
fn a_pause_in_mid_sentence_is_waited_out_and_the_projects_names_are_spelt_its_way() {
    let mut app = App::with_api().with_speech();
    app.model.otherwise(Reply::text("Done."));
    let project = app.sandbox.project();
    fs::write(project.join("lib.rs"), "pub struct ToolRunner;\n").unwrap();
    let said = |text| {
        app.run(&["say", text, "--output", "in.wav"]).ok();
        file::read(project.join("in.wav"), SampleRate::SPEECH).unwrap().samples
    };
    let pause = vec![0.0; 14_400];
    let samples = [
        pause.clone(),
        said("Please rename the tool runner function to"),
        pause,
        said("something shorter."),
    ]
    .concat();
    file::write_wav(project.join("in.wav"), &Audio { samples, rate: SampleRate::SPEECH }).unwrap();

    let talk = ["talk", "--input", "in.wav", "--output", "out.wav"];
    app.sandbox.set("TURN_MODEL", "lib.rs");
    app.run(&talk).fails_with(&["TURN_MODEL", "lib.rs"]);
    app.sandbox.set("TURN_MODEL", smart_turn());
    let printed = app.run(&talk).ok();
    assert_eq!(printed.matches("you: ").count(), 1, "{printed}");
    let prompt = app.model.last_request().prompt();
    assert!(prompt.contains("ToolRunner") && words(&prompt).ends_with("shorter"), "{prompt}");
}

#[test]
fn in_a_room_with_a_loud_echo_it_does_not_answer_itself() {
    let (room, mut app) = (Room::with_echo(), App::with_api().with_speech());
    for (name, value) in room.env() {
        app.sandbox.set(name, value);
    }
    app.model.otherwise(Reply::text("The release build got slower when the new index was added."));
    let mut talk = app.spawn(&["talk"]);
    talk.expect("listening");
    let asked = room.say(&YOUNG_MAN.samples());
    room.await_sound(Side::Loudspeaker, asked.end, PATIENCE).unwrap();
    let requests = app.model.requests().len();
    assert!(room.await_quiet(Side::Loudspeaker, Duration::from_secs(3), PATIENCE));
    assert_eq!(app.model.requests().len(), requests, "{}", app.model.last_request().prompt());
}

#[test]
fn the_locale_and_earlier_calls_settle_a_word_of_doubtful_language() {
    let french = |name| format!("/usr/share/asterisk/sounds/fr_CA_f_June/{name}.wav");
    let is_french =
        |app: &App| words(&app.run(&["transcribe", &french("queue-seconds")]).ok()) == "seconde";
    let mut app = App::with_api().with_speech();
    app.model.otherwise(Reply::text("Done."));
    app.sandbox.set("LC_ALL", "fr_CA.UTF-8");
    assert!(is_french(&app));
    app.sandbox.set("LC_ALL", "C");
    assert!(!is_french(&app));

    let sentence = file::read(french("conf-onlyperson"), SampleRate::SPEECH).unwrap();
    let samples = [sentence.samples, vec![0.0; 16_000]].concat().repeat(3);
    file::write_wav(app.sandbox.project().join("in.wav"), &Audio { samples, ..sentence }).unwrap();
    let printed = app.run(&["talk", "--input", "in.wav", "--output", "out.wav"]).ok();
    assert!(printed.contains("le seul participant"), "{printed}");
    assert!(is_french(&app));
}
