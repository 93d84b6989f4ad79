use std::{fs, process::Command};

use papercup_audio::{SampleRate, file};

use crate::{
    app::App,
    voices::{AMIABLE, Voice, YOUNG_MAN, assert_says, words},
};

#[test]
fn every_ordinary_format_is_transcribed_and_a_bad_file_keeps_its_line() {
    let mut app = App::bare().with_speech();
    app.sandbox.set("WHISPER_MODEL", "tiny");
    let forms = [
        ("a.wav", "96000", "6"),
        ("b.flac", "44100", "2"),
        ("c.mp3", "48000", "2"),
        ("d.ogg", "22050", "1"),
    ];
    for (name, rate, channels) in forms {
        let mut ffmpeg = Command::new("ffmpeg");
        ffmpeg.args(["-nostdin", "-v", "error", "-i"]).arg(AMIABLE.path());
        ffmpeg.args(["-ar", rate, "-ac", channels]).arg(app.sandbox.project().join(name));
        assert!(ffmpeg.status().expect("run `cargo xtask setup`").success());
    }
    app.sandbox.write("project/notes.wav", "not audio");
    let ran = app.run(&["transcribe", "a.wav", "b.flac", "notes.wav", "c.mp3", "d.ogg"]);
    let ran = ran.fails_with(&["notes.wav is not audio"]);
    let heard: Vec<_> =
        ran.stdout.lines().map(|line| words(line).contains("might even have been made")).collect();
    assert_eq!(heard, [true, true, false, true, true], "{}", ran.stdout);
}

#[test]
fn joined_files_are_transcribed_to_their_end_and_silence_is_named() {
    let app = App::bare().with_speech();
    let encode = |voice: Voice, options: &str| {
        let mut ffmpeg = Command::new("ffmpeg");
        ffmpeg.args(["-nostdin", "-v", "error", "-i"]).arg(voice.path());
        ffmpeg.args(options.split(' ')).arg("-").output().expect("run `cargo xtask setup`").stdout
    };
    let project = app.sandbox.project();
    let quiet_and_inverted = "-af pan=stereo|c0=0.01*c0|c1=-0.01*c0 -c:a libopus -f webm";
    let joined = [encode(AMIABLE, "-f mp3"), encode(YOUNG_MAN, quiet_and_inverted)].concat();
    fs::write(project.join("joined"), joined).unwrap();
    fs::write(project.join("silent"), encode(AMIABLE, "-af volume=0 -f wav")).unwrap();

    let ran = app.run(&["transcribe", "joined", "silent"]);
    assert!(ran.stderr.contains("no speech was heard in silent"), "{}", ran.stderr);
    let printed = ran.ok();
    let [heard, ""] = printed.lines().collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert!([AMIABLE, YOUNG_MAN].iter().all(|voice| words(heard).contains(voice.says)), "{heard}");
}

#[test]
fn markdown_is_spoken_as_prose() {
    let app = App::bare().with_speech();
    let text = "# Here is some good news\n\nAll of the **tests** are [passing](https://example.com/run/1) \
                again this morning.\n\n```sh\nremove every yellow banana\n```";
    app.run(&["say", text, "--output", "out.wav"]).ok();
    let heard = app.run(&["transcribe", "out.wav"]).ok();
    assert!(!heard.contains("banana") && !heard.contains("example"), "{heard}");
    let said = "Here is some good news. All of the tests are passing again this morning.";
    assert_says(&heard, &format!("{said} The code is on screen."));
}

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let mut app = App::bare().with_speech();
    let clip = AMIABLE.path();
    app.run(&["transcribe", "gone.wav"]).fails_with(&["cannot read gone.wav"]);
    app.run(&["say", "Hello.", "--output", "no/such/out.wav"])
        .fails_with(&["cannot write no/such/out.wav"]);
    app.run(&["talk", "--input", "gone.wav", "--output", "out.wav"])
        .fails_with(&["cannot read gone.wav"]);
    app.sandbox.set("WHISPER_MODEL", "smal");
    app.run(&["transcribe", clip.to_str().unwrap()]).fails_with(&["smal", "small"]);

    let mut without_espeak = App::bare().with_speech();
    without_espeak.sandbox.set("PATH", "/nowhere");
    without_espeak
        .run(&["say", "Hello.", "--output", "out.wav"])
        .fails_with(&["espeak-ng", "install"]);
}

#[test]
fn a_voice_that_cannot_be_had_is_told_once_and_espeak_speaks() {
    let mut app = App::bare().with_speech();
    // It has no such path.
    app.sandbox.set("HF_ENDPOINT", app.model.url());
    app.sandbox.set("LOCAL_VOICE", "en_US-ljspeech-medium, ko_KR-absent-medium");
    let text = "안녕하세요. 테스트가 통과했습니다. Merhaba, bütün değişiklikler başarıyla gönderildi \
                ve çalışıyor. Her şey yolunda.";
    let ran = app.run(&["say", text, "--output", "out.wav"]);
    for notice in ["in place of the voice ko_KR-absent-medium: cannot download", "language `tr`"] {
        assert_eq!(ran.stderr.matches(notice).count(), 1, "{}", ran.stderr);
    }
    ran.ok();
    let said = file::read(app.sandbox.project().join("out.wav"), SampleRate::SPEECH).unwrap();
    assert!(said.duration().as_secs() >= 6, "{said:?}");
}
