use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate, file};
use papercup_speech::{
    Draft, Hints, Result, SpeechGate, Synthesizer, Transcriber, Transcript, Whisper,
    transcribe_recording,
};

use crate::support::*;

async fn hear(whisper: &Whisper, audio: Audio) -> Transcript {
    whisper.transcribe(audio).await.expect("a transcript")
}

#[tokio::test]
async fn a_person_is_understood_at_any_rate() {
    let heard = hear(small().await, audio(cold_hearted()).resampled(SampleRate::FULL)).await;
    let said = "unless to be rather cold hearted and rather selfish is to be ill disposed";
    assert_eq!(words(&heard.text), said);
    assert_eq!(heard.language.as_deref(), Some("en"));
}

#[tokio::test]
async fn short_answers_survive() {
    let heard = hear(small().await, audio(ten_of_clubs())).await;
    assert_eq!(words(&heard.text).replace("10", "ten"), "ten of clubs");
    for answer in ["yes", "no"] {
        assert_eq!(words(&hear(small().await, robotic("en-us", answer)).await.text), answer);
    }
}

fn robotic(language: &str, text: &str) -> Audio {
    let folder = tempfile::tempdir().expect("a folder");
    let (mut espeak, path) = (Command::new("espeak-ng"), folder.path().join("speech.wav"));
    espeak.args(["-v", language, "-w"]).arg(&path).arg(text);
    assert!(espeak.status().expect("run `cargo xtask setup`").success());
    file::read(path, SampleRate::SPEECH).expect("speech")
}

#[tokio::test]
async fn noise_gives_no_words() {
    for (name, noise) in
        noises().into_iter().chain([("nothing", vec![]), ("NaN", vec![f32::NAN; 999])])
    {
        assert_eq!(hear(small().await, audio(noise)).await, Transcript::default(), "{name}");
    }
}

#[tokio::test]
async fn music_that_passes_for_a_voice_gives_no_words() {
    let vibrato = sound(|t| note(220.0 * t + (31.0 * t).sin() / 6.0) * f32::from(t % 1.0 > 0.3));
    assert!(!SpeechGate::default().push(&vibrato).is_empty());
    assert_eq!(hear(small().await, audio(vibrato)).await, Transcript::default());
}

#[tokio::test]
async fn the_language_is_detected_or_fixed() {
    let spoken = piper().await.synthesize("Привет, как дела? Сегодня очень хорошая погода.").await;
    let heard = hear(small().await, spoken.expect("speech")).await;
    assert_eq!(heard.language.as_deref(), Some("ru"), "{heard:?}");
    assert!(heard.text.contains("погода"), "{heard:?}");

    let fixed = |code: &str| {
        let mut tiny = options("tiny");
        tiny.language = Some(code.into());
        tiny
    };
    let heard = hear(&load(fixed("de")).await, audio(young_man())).await;
    assert_eq!(heard.language.as_deref(), Some("de"));
    let error =
        Whisper::load(&offline(models()), fixed("klingon")).await.expect_err("no such language");
    assert!(error.to_string().contains("no language `klingon`; use one of af, am"), "{error}");
}

#[tokio::test]
async fn a_long_recording_loses_and_doubles_nothing() {
    let pair = [young_man(), cold_hearted()].concat();
    let recording = [pair.repeat(3), silence(40), pair].concat();
    let heard = words(&hear(&load(options("tiny")).await, audio(recording)).await.text);
    for phrase in ["he was not", "young man", "rather selfish"] {
        assert_eq!(heard.matches(phrase).count(), 4, "{phrase}: {heard}");
    }
}

#[tokio::test]
async fn drafts_end_in_the_same_words_even_if_one_was_abandoned() {
    let (whisper, speech) = (small().await, cold_hearted());
    let mut hints = Hints::default();
    (hints.draft, hints.is_early) = (Some(Draft::default()), true);
    let until = |tenths: usize| audio(speech[..tenths * SECOND / 10].to_vec());
    for tenths in [10, 17, 31] {
        whisper.transcribe_with(until(tenths), &hints).await.expect("a draft");
    }
    let abandoned = whisper.transcribe_with(until(45), &hints);
    tokio::time::timeout(Duration::from_millis(60), abandoned).await.ok();
    hints.is_early = false;
    let heard = whisper.transcribe_with(audio(speech.clone()), &hints).await.expect("a transcript");
    assert_eq!(words(&heard.text), words(&hear(whisper, audio(speech)).await.text));
}

#[tokio::test]
async fn a_projects_names_are_spelt_its_way_and_other_words_are_left_alone() {
    let mut hints = Hints::default();
    hints.names = ["ill_timed", "ToolRunner", "young", "tokio"].map(String::from).into();
    let spoken = piper()
        .await
        .synthesize("Does the tool runner function drop any names?")
        .await
        .expect("speech");
    assert!(!hear(small().await, spoken.clone()).await.text.contains("ToolRunner"));
    let heard = small().await.transcribe_with(spoken, &hints).await.expect("a transcript");
    assert!(heard.text.contains("ToolRunner"), "{heard:?}");
    let heard =
        small().await.transcribe_with(audio(young_man()), &hints).await.expect("a transcript");
    assert_eq!(words(&heard.text), "he was not an ill disposed young man");
}

#[tokio::test]
async fn the_last_language_settles_a_short_utterance_and_not_a_clear_sentence() {
    let (whisper, mut hints) = (load(options("tiny")).await, Hints::default());
    let word = robotic("es", "vale");
    assert_ne!(hear(&whisper, word.clone()).await.language.as_deref(), Some("es"));
    hints.language = Some("es".into());
    assert_eq!(
        whisper.transcribe_with(word, &hints).await.expect("a word").language,
        hints.language
    );
    let heard = whisper.transcribe_with(audio(cold_hearted()), &hints).await.expect("words");
    assert_eq!(heard.language.as_deref(), Some("en"));
}

#[derive(Default)]
struct Tape(Mutex<Vec<Vec<f32>>>);

#[async_trait]
impl Transcriber for Tape {
    async fn transcribe_with(&self, audio: Audio, _: &Hints) -> Result<Transcript> {
        self.0.lock().expect("no panic").push(audio.samples);
        Ok(Transcript::default())
    }
}

#[tokio::test]
async fn unbroken_speech_is_cut_into_windows_that_add_up_to_it() {
    let speech = cold_hearted().repeat(12);
    let tape = Tape::default();
    transcribe_recording(&tape, audio(speech.clone())).await.expect("a transcript");
    let windows = tape.0.into_inner().expect("no panic");
    assert!(windows.iter().all(|window| window.len() <= 20 * SECOND));
    assert!(windows.concat() == speech);
}

#[tokio::test]
async fn plain_speech_is_not_rewritten_as_a_name_that_is_made_of_its_words() {
    let mut rewritten = Vec::new();
    for (speech, names) in [
        (young_man(), ["young_man", "YoungMan", "youngMan", "young-man", "ill_disposed"]),
        (
            cold_hearted(),
            ["cold_hearted", "ColdHearted", "RatherSelfish", "rather/selfish", "to_be"],
        ),
        (ten_of_clubs(), ["of_clubs", "OfClubs", "Clubs", "CLUBS", "ten_of_clubs"]),
    ] {
        let plain = hear(small().await, audio(speech.clone())).await.text;
        for name in names {
            let mut hints = Hints::default();
            hints.names = [name.to_owned()].into();
            let heard = small().await.transcribe_with(audio(speech.clone()), &hints).await;
            rewritten.extend(Some(heard.expect("a transcript").text).filter(|text| *text != plain));
        }
    }
    assert!(rewritten.is_empty(), "{rewritten:#?}");
}

#[tokio::test]
async fn a_turn_that_goes_on_after_a_pause_keeps_both_of_its_parts() {
    let (whisper, mut hints) = (small().await, Hints::default());
    for (sequel, said, count) in [(ten_of_clubs(), "of clubs", 1), (young_man(), "young man", 2)] {
        hints.draft = Some(Draft::default());
        whisper.transcribe_with(audio(young_man()), &hints).await.expect("a first try");
        let whole = audio([young_man(), sequel].concat());
        let heard = words(&whisper.transcribe_with(whole, &hints).await.expect("words").text);
        assert!(heard.starts_with("he was not") && heard.matches(said).count() == count, "{heard}");
    }
}

/// A prompt from Debian's `asterisk-core-sounds-fr-wav`.
fn french(name: &str) -> Vec<f32> {
    let path = format!("/usr/share/asterisk/sounds/fr_CA_f_June/{name}.wav");
    file::read(path, SampleRate::SPEECH).expect("run `cargo xtask setup`").samples
}

#[tokio::test]
async fn the_speakers_languages_settle_doubt_and_not_a_clear_sentence() {
    let (word, sentence) = (french("vm-received"), french("conf-onlyperson"));
    for (spoken, speech, wanted) in [
        ("en", &word, "en"),
        ("en fr", &word, "fr"),
        ("en", &sentence, "fr"),
        ("fr", &young_man(), "en"),
    ] {
        let codes: Vec<String> = spoken.split(' ').map(Into::into).collect();
        let heard = hear(&small().await.expecting(&codes), audio(speech.clone())).await;
        assert_eq!(heard.language.as_deref(), Some(wanted), "{spoken}: {heard:?}");
    }
}

#[tokio::test]
async fn sentences_in_two_languages_with_no_pause_between_are_both_heard() {
    let trimmed = |samples: Vec<f32>| {
        let loud = |sample: &f32| sample.abs() > 0.03;
        let (start, end) = (samples.iter().position(loud), samples.iter().rposition(loud));
        samples[start.expect("sound")..end.expect("sound")].to_vec()
    };
    let (english, french) = (trimmed(young_man()), trimmed(french("conf-onlyperson")));
    let whisper = small().await.expecting(&["en".into()]);
    for [first, second] in [[&english, &french], [&french, &english]] {
        let speech = [first, &[0.0; SECOND / 20][..], second].concat();
        let recorded = transcribe_recording(&whisper, audio(speech.clone())).await;

        let mut hints = Hints::default();
        (hints.draft, hints.is_early) = (Some(Draft::default()), true);
        for end in (SECOND..speech.len()).step_by(SECOND) {
            whisper.transcribe_with(audio(speech[..end].to_vec()), &hints).await.expect("a draft");
        }
        hints.is_early = false;
        let in_a_call = whisper.transcribe_with(audio(speech), &hints).await;
        for heard in [recorded, in_a_call].map(|heard| words(&heard.expect("words").text)) {
            let said = ["he was not an ill disposed young man", "le seul participant"];
            assert!(said.iter().all(|words| heard.contains(words)), "{heard}");
        }
    }
}

#[tokio::test]
async fn a_files_name_is_found_by_its_sound_and_a_command_stays_words() {
    let mut hints = Hints::default();
    hints.names = ["routes.go", "RunGoTest", "TestGenerate", "hostName"].map(String::from).into();
    for (said, has_file) in [
        ("What is in routes dot go?", true),
        ("Create a file called rates dot go.", false),
        ("Run go test dash run Test Generate.", false),
        ("What is the host name of that machine?", false),
    ] {
        let speech = piper().await.synthesize(said).await.expect("speech");
        let heard = small().await.transcribe_with(speech, &hints).await.expect("a transcript").text;
        let found: Vec<_> = hints.names.iter().filter(|name| heard.contains(*name)).collect();
        assert_eq!(found, Vec::from_iter(has_file.then_some("routes.go")), "{heard}");
    }
}
