//! A Piper voice: an ONNX model from phoneme ids to samples, and the JSON file beside it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use papercup_audio::SampleRate;
use rten::{Model, NodeId, Value};
use rten_onnx::onnx::{GraphProto, ValueInfoProto};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::espeak::Reading;
use super::graph::{self, Problem};
use crate::{Result, SpeechError};

pub(super) const REPOSITORY: &str = "rhasspy/piper-voices";
const START: char = '^';
const GAP: char = '_';
const END: char = '$';
/// How many frames to either side a sample depends on, in the largest of Piper's vocoders.
const CONTEXT: usize = 12;
/// The most words of a short sentence, and the most noise that it is made with.
const SHORT_WORDS: usize = 3;
const SHORT_NOISE: f32 = 0.3;

/// What the vocoder turns into sound, with a frame for about each 12 ms.
pub(super) struct Frames(NdTensor<f32, 3>);

impl Frames {
    pub(super) fn len(&self) -> usize {
        self.0.size(2)
    }
}

#[derive(Deserialize)]
struct Config {
    audio: AudioConfig,
    espeak: EspeakConfig,
    inference: InferenceConfig,
    phoneme_type: Option<String>,
    #[serde(default)]
    phoneme_map: HashMap<String, Vec<String>>,
    phoneme_id_map: HashMap<String, Vec<i32>>,
    /// Runs of phonemes that count as one.
    vowel_clusters: Option<Vec<Vec<String>>>,
    #[serde(default)]
    default_speaker_id: i32,
}

#[derive(Deserialize)]
struct AudioConfig {
    sample_rate: u32,
}

#[derive(Deserialize)]
struct EspeakConfig {
    voice: String,
}

#[derive(Deserialize)]
struct InferenceConfig {
    noise_scale: f32,
    length_scale: f32,
    noise_w: f32,
}

impl Config {
    fn beside(model: &Path) -> Result<Self> {
        let path = model.with_added_extension("json");
        let json = std::fs::read(&path).map_err(|e| unusable(&path, e))?;
        serde_json::from_slice(&json).map_err(|e| unusable(&path, e))
    }
}

/// espeak-ng's name for the language of the voice in this file.
pub(super) fn language_of(path: &Path) -> Result<String> {
    Ok(Config::beside(path)?.espeak.voice)
}

pub(super) struct Piper {
    model: Model,
    /// The vocoder's input.
    frames: NodeId,
    config: Config,
    pub(super) reading: Reading,
    pub(super) rate: SampleRate,
}

impl Piper {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let config = Config::beside(path)?;
        if config.phoneme_type.as_ref().is_some_and(|kind| kind != "espeak") {
            return Err(SpeechError::OtherPhonemes(path.to_owned()));
        }
        let rate = SampleRate::new(config.audio.sample_rate)
            .ok_or_else(|| unusable(path, "its sample rate is out of range"))?;
        let (model, frames) = graph::load(path, expose_frames).map_err(|e| unusable(path, e))?;
        model.node_id("scales").map_err(|e| unusable(path, e))?;
        let frames = model.node_id(&frames).map_err(|e| unusable(path, e))?;
        Ok(Self { model, frames, reading: Reading::ipa(&config.espeak.voice), config, rate })
    }

    pub(super) fn frames(&self, phonemes: &str) -> Result<Frames> {
        let inference = &self.config.inference;
        let (mut phonemes, mut noise) = (phonemes.to_owned(), inference.noise_scale);
        // The voices learnt from long sentences, whose ends fall away. A short sentence is all end,
        // and "Done." comes out as "Don't". Said as an opening, and more steadily, it is clear.
        if self.config.espeak.voice.starts_with("en")
            && phonemes.split_whitespace().count() <= SHORT_WORDS
        {
            phonemes = phonemes.replace(['.', '!'], ",");
            noise = noise.min(SHORT_NOISE);
        }
        // With no word boundary before it, the voice slurs the first sound: "Yes" becomes "Ness".
        let ids = self.ids(&format!(" {phonemes}"));
        let scales = [noise, inference.length_scale, inference.noise_w];
        let inputs: [(&str, Value); 4] = [
            ("input_lengths", NdTensor::from([ids.len() as i32]).into()),
            ("input", NdTensor::from_data([1, ids.len()], ids).into()),
            ("scales", NdTensor::from(scales).into()),
            // Only voices with several speakers have this input.
            ("sid", NdTensor::from([self.config.default_speaker_id]).into()),
        ];
        let inputs = inputs
            .into_iter()
            .filter_map(|(name, value)| Some((self.model.find_node(name)?, value.into())));
        let frames = graph::run(&self.model, inputs.collect(), self.frames)?;
        Ok(Frames(frames.try_into().map_err(SpeechError::engine)?))
    }

    /// The sound of `part` of the frames. Parts join into just what the whole would give.
    pub(super) fn sound(&self, frames: &Frames, part: Range<usize>) -> Result<Vec<f32>> {
        let wider = part.start.saturating_sub(CONTEXT)..frames.len().min(part.end + CONTEXT);
        let input = frames.0.slice((.., .., wider.clone())).to_tensor();
        let output = self.model.node_id("output").map_err(SpeechError::engine)?;
        let samples = graph::run(&self.model, vec![(self.frames, input.into())], output)?;
        let samples = graph::samples(samples)?;
        let per_frame = samples.len() / wider.len();
        Ok(samples[(part.start - wider.start) * per_frame..][..part.len() * per_frame].into())
    }

    /// As in training: decomposed code points, each followed by a gap. Unknown ones are skipped.
    fn ids(&self, phonemes: &str) -> Vec<i32> {
        let ids_of = |symbol: &str| self.config.phoneme_id_map.get(symbol);
        let gap = ids_of(&GAP.to_string());
        let mut ids = Vec::new();
        let symbols: Vec<String> =
            [START].into_iter().chain(phonemes.nfd()).map(String::from).collect();
        let mut rest = &symbols[..];
        while !rest.is_empty() {
            let clusters = self.config.vowel_clusters.iter().flatten();
            let len = clusters.filter(|it| rest.starts_with(it)).map(Vec::len).fold(1, usize::max);
            let symbol = rest[..len].concat();
            rest = &rest[len..];
            let replaced = self.config.phoneme_map.get(&symbol);
            let symbols = replaced.map_or(std::slice::from_ref(&symbol), Vec::as_slice);
            for known in symbols.iter().filter_map(|symbol| ids_of(symbol)) {
                ids.extend(known.iter().chain(gap.into_iter().flatten()));
            }
        }
        ids.extend(ids_of(&END.to_string()).into_iter().flatten());
        ids
    }
}

/// Makes the input of the vocoder's first upsampling an output, and returns its name. The names
/// differ from voice to voice.
fn expose_frames(graph: &mut GraphProto) -> Result<String, Problem> {
    let first = graph.node.iter().find(|node| node.op_type.as_deref() == Some("ConvTranspose"));
    let name = first.and_then(|node| node.input.first()).ok_or("it is no Piper voice")?;
    graph.output.push(ValueInfoProto { name: Some(name.clone()), r#type: None });
    Ok(name.clone())
}

/// `en_US-ljspeech-medium` is in `en/en_US/ljspeech/medium`.
pub(super) fn hub_folder(name: &str) -> Option<String> {
    let is_part =
        |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
    let parts: Vec<&str> = name.split('-').collect();
    let (language, _) = parts[0].split_once('_')?;
    (parts.len() == 3 && parts.iter().all(is_part))
        .then(|| format!("{language}/{}", parts.join("/")))
}

fn unusable(path: &Path, problem: impl ToString) -> SpeechError {
    SpeechError::BadModel {
        path: path.to_owned(),
        problem: problem.to_string(),
        fix: "a Piper voice needs NAME.onnx and NAME.onnx.json, whole and side by side, \
              as in huggingface.co/rhasspy/piper-voices",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn voice() -> Piper {
        let cache = directories::BaseDirs::new().expect("a home folder");
        let path = cache.cache_dir().join("papercup/models/en_US-ljspeech-medium.onnx");
        Piper::open(&path).expect("run `cargo xtask setup`")
    }

    #[test]
    fn slices_join_into_the_whole() {
        let voice = voice();
        let frames = voice.frames("həlˈoʊ ðˈɛɹ.").expect("frames");
        let sound = |part| voice.sound(&frames, part).expect("sound");
        let whole = sound(0..frames.len());
        let joined = [sound(0..20), sound(20..33), sound(33..frames.len())].concat();
        assert_eq!(whole.len(), joined.len());
        assert!(whole.iter().zip(joined).all(|(a, b)| (a - b).abs() < 1e-4));
    }

    #[test]
    fn a_cluster_of_vowels_has_one_id() {
        let mut voice = voice();
        voice.config.phoneme_id_map.insert("aɪ".into(), vec![161]);
        assert_eq!(voice.ids("aɪa"), [1, 0, 14, 0, 74, 0, 14, 0, 2]);
        voice.config.vowel_clusters = Some(vec![vec!["a".into(), "ɪ".into()]]);
        assert_eq!(voice.ids("aɪa"), [1, 0, 161, 0, 14, 0, 2]);
    }
}
