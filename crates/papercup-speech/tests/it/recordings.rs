//! From a file to its words, as `papercup transcribe` and voice messages go, and from a file to the
//! speech that a call detects.

use std::path::Path;

use hound::{SampleFormat, WavSpec, WavWriter};
use papercup_audio::{SampleRate, file, loudness};
use papercup_speech::{Activity, SpeechGate, transcribe_recording};

use crate::support::*;

const FIRST: &str = "young man";
const SECOND_SENTENCE: &str = "rather selfish";

/// Writes floating-point samples, which may be of any size. Short channels end in silence.
fn write(path: &Path, channels: &[Vec<f32>]) {
    let spec = WavSpec {
        channels: channels.len() as u16,
        sample_rate: SECOND as u32,
        bits_per_sample: 32,
        sample_format: SampleFormat::Float,
    };
    let mut writer = WavWriter::create(path, spec).expect("a file");
    for index in 0..channels.iter().map(Vec::len).max().expect("a channel") {
        for channel in channels {
            writer.write_sample(channel.get(index).copied().unwrap_or(0.0)).expect("a file");
        }
    }
    writer.finalize().expect("a file");
}

async fn hear(channels: &[Vec<f32>]) -> String {
    let saved = tempfile::NamedTempFile::new().expect("a file");
    write(saved.path(), channels);
    let audio = file::read_speech(saved.path(), SampleRate::SPEECH).expect("sound");
    words(&transcribe_recording(small().await, audio).await.expect("a transcript").text)
}

/// A name, a recording's channels, and the phrases that must be heard.
type Case<'a> = (&'a str, Vec<Vec<f32>>, &'a [&'a str]);

async fn assert_heard(cases: &[Case<'_>]) {
    let mut failures = Vec::new();
    for (name, channels, phrases) in cases {
        let heard = hear(channels).await;
        if !phrases.iter().all(|phrase| heard.contains(phrase)) {
            failures.push(format!("{name}: {heard:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn scaled(samples: &[f32], factor: f32) -> Vec<f32> {
    samples.iter().map(|sample| sample * factor).collect()
}

/// At a mean level of `decibels` below full scale, rounded to 16 bits.
fn at_level(samples: &[f32], decibels: f32) -> Vec<f32> {
    let samples = scaled(samples, 10_f32.powf(decibels / 20.0) / loudness(samples));
    samples.iter().map(|sample| (sample * 32768.0).round() / 32768.0).collect()
}

fn plus(samples: &[f32], other: &[f32]) -> Vec<f32> {
    samples.iter().zip(other.iter().cycle()).map(|(a, b)| a + b).collect()
}

#[tokio::test]
async fn channels_never_cancel_or_hide_speech() {
    let (voice, other) = (young_man(), cold_hearted());
    let (inverted, both) = (scaled(&voice, -1.0), [&voice[..], &other].concat());
    let hum = sound(|t| (t * 50.0 * std::f32::consts::TAU).sin() * 0.2);
    let mut one_of_six = vec![Vec::new(); 6];
    one_of_six[3] = at_level(&voice, -50.0);
    let turn_inverted = [voice.clone(), scaled(&other, -1.0)].concat();
    let second_turn = [vec![0.0; voice.len()], at_level(&other, -60.0)].concat();
    assert_heard(&[
        ("inverted", vec![voice.clone(), inverted.clone()], &[FIRST]),
        ("inverted and weaker", vec![voice.clone(), scaled(&voice, -0.99)], &[FIRST]),
        ("inverted under hum", vec![plus(&voice, &hum), plus(&inverted, &hum)], &[FIRST]),
        (
            "three of six inverted",
            [[&voice; 3], [&inverted; 3]].concat().into_iter().cloned().collect(),
            &[FIRST],
        ),
        ("inverted from halfway", vec![both, turn_inverted], &[FIRST, SECOND_SENTENCE]),
        ("one of six", one_of_six, &[FIRST]),
        ("both at once", vec![voice.clone(), other], &[FIRST, SECOND_SENTENCE]),
        ("a channel each", vec![voice, second_turn], &[FIRST, SECOND_SENTENCE]),
    ])
    .await;
}

#[test]
fn one_voice_on_two_microphones_is_not_taken_for_two_speakers() {
    let voice = [young_man(), cold_hearted()].concat().repeat(4);
    let delayed = |samples: usize, factor| [vec![0.0; samples], scaled(&voice, factor)].concat();
    let echoes =
        [(400, -0.4), (730, 0.3), (1300, 0.2)].map(|(delay, factor)| delayed(delay, factor));
    let distant = echoes.iter().fold(delayed(150, 0.4), |sum, echo| plus(&sum, echo));
    let saved = tempfile::NamedTempFile::new().expect("a file");
    for other in [voice.clone(), delayed(100, -0.5), distant, hiss(0.05).repeat(12)] {
        write(saved.path(), &[voice.clone(), other]);
        let mixed = file::read(saved.path(), SampleRate::SPEECH).expect("sound");
        assert_eq!(file::read_speech(saved.path(), SampleRate::SPEECH).expect("sound"), mixed);
    }
}

#[tokio::test]
async fn speech_is_heard_at_any_level() {
    let (voice, loud) = (young_man(), at_level(&cold_hearted(), -18.0));
    let quiet = at_level(&voice, -62.0);
    let click = [silence(1), vec![1.0; 80], vec![0.0; 2000]].concat();
    assert_heard(&[
        ("quiet", vec![quiet.clone()], &[FIRST]),
        ("very quiet", vec![at_level(&voice, -75.0)], &[FIRST]),
        ("quiet in hiss", vec![plus(&quiet, &at_level(&hiss(1.0), -77.0))], &[FIRST]),
        ("quiet with an offset", vec![plus(&quiet, &[0.4])], &[FIRST]),
        ("after a click", vec![[&click[..], &quiet].concat()], &[FIRST]),
        ("after a loud speaker", vec![[&loud[..], &quiet].concat()], &[FIRST, SECOND_SENTENCE]),
        ("before a loud speaker", vec![[&quiet[..], &loud].concat()], &[FIRST, SECOND_SENTENCE]),
        ("beyond full scale", vec![scaled(&voice, 32_768.0)], &[FIRST]),
        ("offset beyond full scale", vec![plus(&voice, &[1.5])], &[FIRST]),
    ])
    .await;
}

#[tokio::test]
async fn a_sentence_that_is_repeated_or_in_another_voice_is_not_left_out() {
    let heard = hear(&[[young_man(), ten_of_clubs()].concat()]).await;
    assert!(heard.contains(FIRST) && heard.contains("of clubs"), "{heard}");
    let heard = hear(&[[young_man().repeat(5), cold_hearted()].concat()]).await;
    assert_eq!([FIRST, SECOND_SENTENCE].map(|said| heard.matches(said).count()), [5, 1], "{heard}");
}

#[tokio::test]
async fn halting_speech_is_not_broken_into_fragments() {
    let speech = cold_hearted();
    let halting: Vec<f32> = speech
        .chunks(SECOND * 3 / 4)
        .flat_map(|piece| [piece, &[0.0; SECOND / 2]].concat())
        .collect();
    let heard = hear(&[halting]).await;
    assert!(heard.contains("cold hearted and rather selfish"), "{heard}");
}

#[tokio::test]
async fn quiet_noise_gives_no_words_alone_or_between_sentences() {
    for (name, noise) in noises() {
        let quiet = [silence(1), scaled(&noise, 0.003), silence(1)].concat();
        assert_eq!(hear(&[quiet]).await, "", "{name}");
    }
    let quiet: Vec<f32> = noises().iter().flat_map(|(_, noise)| scaled(noise, 0.003)).collect();
    let heard = hear(&[[young_man(), quiet, ten_of_clubs()].concat()]).await;
    assert_eq!(heard.replace("10", "ten"), "he was not an ill disposed young man ten of clubs");
}

#[tokio::test]
async fn a_call_from_a_file_hears_quiet_speech() {
    let saved = tempfile::NamedTempFile::new().expect("a file");
    write(saved.path(), &[at_level(&ten_of_clubs(), -70.0)]);
    let mut line = file::line(saved.path(), None, SampleRate::SPEECH).await.expect("a line");
    let (mut gate, mut activity) = (SpeechGate::default(), Vec::new());
    while let Some(frame) = line.capture.next().await {
        activity.extend(gate.push(&frame.expect("sound").samples));
    }
    let [Activity::Started { at: start }, .., Activity::Stopped { at: end }] = activity[..] else {
        panic!("{activity:?}");
    };
    assert!(end - start > SECOND as u64 / 2, "{activity:?}");
}
