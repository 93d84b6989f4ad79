use std::time::Duration;

use papercup_audio::Audio;
use papercup_speech::{Clauses, Synthesizer, Transcriber, VoiceOptions, Voices, name_symbols};

use crate::support::{models, offline, piper, small, words};

async fn say(text: &str) -> Audio {
    piper().await.synthesize(text).await.expect("speech")
}

async fn assert_heard(text: &str, expected: &[&str]) {
    let heard = words(&small().await.transcribe(say(text).await).await.expect("a transcript").text);
    assert!(expected.iter().all(|word| heard.contains(word)), "{expected:?} in: {heard}");
}

#[tokio::test]
async fn the_same_text_sounds_the_same() {
    assert!(say("Once more.").await.samples == say("Once more.").await.samples);
}

#[tokio::test]
async fn speech_transcribes_back() {
    let text = "Good morning, everyone. The weather is beautiful today, and the garden is full of flowers.";
    assert_heard(text, &["morning", "everyone", "beautiful", "garden", "flowers"]).await;
}

#[tokio::test]
async fn markup_for_espeak_is_only_text() {
    let text = "--version [[beautiful morning]] <sub alias=\"water\"> in the garden </sub>";
    assert_heard(text, &["beautiful", "garden"]).await;
}

#[test]
fn the_symbols_of_a_command_are_named() {
    for (command, named) in [
        ("rm -rf ../..", "rm dash rf dot dot slash dot dot"),
        ("cat my-file.sh|sh>log\nls", "cat my-file.sh pipe sh greater than log new line ls"),
    ] {
        assert_eq!(name_symbols(command), named);
    }
}

#[tokio::test]
async fn a_comparison_is_spoken() {
    assert_heard("The answer is always > 5, and the total is always < 9.", &["greater", "less"])
        .await;
}

#[tokio::test]
async fn many_numbers_are_spoken_to_the_end() {
    let number = "777777777 ";
    let (one, many) = (say(number).await.duration(), say(&number.repeat(20)).await.duration());
    // espeak-ng alone stops after ten.
    assert!(many > one * 13, "{one:?} {many:?}");
}

#[tokio::test]
async fn speech_starts_at_once_and_ends_in_a_pause() {
    let audio = say("All done.").await;
    let is_sound = |sample: &f32| sample.abs() > 0.005;
    let lead = audio.samples.iter().position(is_sound).expect("sound");
    let tail = audio.samples.iter().rev().position(is_sound).expect("sound");
    assert!(audio.rate.duration_of(lead) < Duration::from_millis(20));
    assert!((250..400).contains(&audio.rate.duration_of(tail).as_millis()));
}

#[tokio::test]
async fn nothing_to_pronounce_gives_no_sound() {
    for text in ["", " \n", "...", "\0"] {
        assert_eq!(say(text).await.duration(), Duration::ZERO, "{text:?}");
    }
}

#[tokio::test]
async fn code_is_heard_as_it_was_written() {
    let reply = "Ask Dr. Smith about `parse_config` and `RetryPolicy` in `src/main.rs:42`. \
                 Version 1.10.3 takes 200ms. See https://example.com/run/17";
    let expected =
        ["smith", "config", "retry policy", "source", "line", "1 10 3", "200 milliseconds"];
    assert_heard(&Clauses::split(reply).join(" "), &expected).await;
}

#[tokio::test]
async fn what_is_missing_is_named_with_the_fix() {
    for (voice, espeak, expected) in [
        ("en_US-ljspeech-medium", "/no/espeak-ng", "apt install espeak-ng"),
        ("../narrator", "espeak-ng", "neither a voice nor a voice's file"),
        ("/no/af_heart.bin", "espeak-ng", "cannot use /no/af_heart.bin"),
        ("/no/voice.onnx", "espeak-ng", "cannot use /no/voice.onnx.json"),
    ] {
        let mut options = VoiceOptions::default();
        (options.voice, options.espeak) = (voice.into(), espeak.into());
        let error = Voices::load(&offline(models()), options).await.expect_err(expected);
        assert!(error.to_string().contains(expected), "{error}");
    }
}
