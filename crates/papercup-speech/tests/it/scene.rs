//! Recorded people in simulated rooms. The benchmark of a call uses this too.

use std::ops::Range;

use papercup_audio::{SampleRate, file, loudness};

pub(crate) const SECOND: usize = 16_000;
const FOLDER: &str = "/usr/share/pocketsphinx/test/data";
pub(crate) const CALLER_LEVEL: f32 = 0.05;
/// The caller's sentences are this far apart, which leaves time for a reply.
const BETWEEN_TURNS: usize = 7 * SECOND;

pub(crate) fn recording(name: &str, level: f32) -> Vec<f32> {
    let samples = file::read(format!("{FOLDER}/{name}.wav"), SampleRate::SPEECH).unwrap().samples;
    at_level(&samples, level)
}

pub(crate) fn at_level(samples: &[f32], level: f32) -> Vec<f32> {
    let gain = level / loudness(samples);
    samples.iter().map(|sample| sample * gain).collect()
}

pub(crate) fn below_caller(decibels: f32) -> f32 {
    CALLER_LEVEL / 10_f32.powf(decibels / 20.0)
}

pub(crate) fn sentence(index: usize, level: f32) -> Vec<f32> {
    let number = ["0880", "0930", "0890", "0920", "0870"][index % 5];
    recording(&format!("librivox/sense_and_sensibility_01_austen_64kb-{number}"), level)
}

/// Another person, who names cards with a breath between.
pub(crate) fn bystander() -> Vec<f32> {
    let phrases = (1..=5).map(|number| recording(&format!("cards/00{number}"), 1.0));
    phrases.flat_map(|phrase| [phrase, vec![0.0; SECOND / 4]]).flatten().collect()
}

/// Eight voices at once.
pub(crate) fn babble() -> Vec<f32> {
    let mut voices: Vec<f32> = (0..5).flat_map(|index| sentence(index, 1.0)).collect();
    voices.extend(bystander());
    let at = |index: usize, voice: usize| voices[(index + voice * voice * 9_973) % voices.len()];
    (0..voices.len()).map(|index| (1..=8).map(|voice| at(index, voice)).sum()).collect()
}

pub(crate) struct Scene {
    pub(crate) samples: Vec<f32>,
    /// Where the caller speaks.
    pub(crate) sentences: Vec<Range<usize>>,
}

impl Scene {
    pub(crate) fn new(utterances: impl IntoIterator<Item = Vec<f32>>) -> Self {
        let mut scene = Self { samples: vec![0.0; SECOND], sentences: Vec::new() };
        for utterance in utterances {
            let start = scene.samples.len();
            scene.sentences.push(start..start + utterance.len());
            scene.samples.extend(utterance.into_iter().chain(vec![0.0; BETWEEN_TURNS]));
        }
        scene
    }

    pub(crate) fn of_six_turns() -> Self {
        Self::new((0..6).map(|index| sentence(index, CALLER_LEVEL)))
    }

    pub(crate) fn with_noise(mut self, noise: &[f32], decibels_below: f32, from: usize) -> Self {
        let noise = at_level(noise, below_caller(decibels_below));
        self.samples[from..].iter_mut().zip(noise.iter().cycle()).for_each(|(sum, it)| *sum += it);
        self
    }
}
