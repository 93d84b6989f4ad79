//! A Piper voice: an ONNX model from phoneme ids to samples, and the JSON file beside it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use papercup_audio::SampleRate;
use rten::{Model, NodeId, Value, ValueOrView};
use rten_onnx::onnx::{GraphProto, ValueInfoProto};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::graph::{self, Problem};
use crate::job::Job;
use crate::{ModelStore, Result, SpeechError};

const REPOSITORY: &str = "rhasspy/piper-voices";
const START: char = '^';
const GAP: char = '_';
const END: char = '$';
/// How many frames to either side a sample depends on, in the largest of Piper's vocoders.
const CONTEXT: usize = 12;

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

pub(super) struct Voice {
    model: Model,
    /// The vocoder's input.
    frames: NodeId,
    config: Config,
    pub(super) rate: SampleRate,
}

impl Voice {
    /// Loads a voice by its name on the hub, or by the path of its `.onnx` file.
    pub(super) async fn load(store: &ModelStore, name: &str) -> Result<Self> {
        if name.ends_with(".onnx") {
            return Self::open(name.into()).await;
        }
        let folder = hub_folder(name).ok_or_else(|| SpeechError::UnknownVoice(name.into()))?;
        let path = store.path(&format!("{name}.onnx"));
        if let Ok(voice) = Self::open(path.clone()).await {
            return Ok(voice);
        }
        let _lock = store.lock(name).await?;
        // Another process may have fetched it meanwhile.
        if let Ok(voice) = Self::open(path.clone()).await {
            return Ok(voice);
        }
        for file in [format!("{name}.onnx.json"), format!("{name}.onnx")] {
            let source = format!("{folder}/{file}");
            store.download(REPOSITORY, &source, &store.path(&file)).await?;
        }
        Self::open(path).await
    }

    async fn open(path: PathBuf) -> Result<Self> {
        Job::run(move |_| {
            let config_path = path.with_added_extension("json");
            let json = std::fs::read(&config_path).map_err(|e| unusable(&config_path, e))?;
            let config: Config =
                serde_json::from_slice(&json).map_err(|e| unusable(&config_path, e))?;
            if config.phoneme_type.as_ref().is_some_and(|kind| kind != "espeak") {
                return Err(unusable(&config_path, "it does not use espeak-ng's phonemes"));
            }
            let rate = SampleRate::new(config.audio.sample_rate)
                .ok_or_else(|| unusable(&config_path, "its sample rate is out of range"))?;
            let (model, frames) =
                graph::load(&path, expose_frames).map_err(|e| unusable(&path, e))?;
            model.node_id("scales").map_err(|e| unusable(&path, e))?;
            let frames = model.node_id(&frames).map_err(|e| unusable(&path, e))?;
            Ok(Self { model, frames, config, rate })
        })
        .await
    }

    pub(super) fn espeak_voice(&self) -> &str {
        &self.config.espeak.voice
    }

    pub(super) fn frames(&self, phonemes: &str) -> Result<Frames> {
        // With no word boundary before it, the voice slurs the first sound: "Yes" becomes "Ness".
        let ids = self.ids(&format!(" {phonemes}"));
        let inference = &self.config.inference;
        let scales = [inference.noise_scale, inference.length_scale, inference.noise_w];
        let inputs: [(&str, Value); 4] = [
            ("input_lengths", NdTensor::from([ids.len() as i32]).into()),
            ("input", NdTensor::from_data([1, ids.len()], ids).into()),
            ("scales", NdTensor::from(scales).into()),
            // Only voices with several speakers have this input.
            ("sid", NdTensor::from([0]).into()),
        ];
        let inputs = inputs
            .into_iter()
            .filter_map(|(name, value)| Some((self.model.find_node(name)?, value.into())));
        let frames = self.run(inputs.collect(), self.frames)?;
        Ok(Frames(frames.try_into().map_err(SpeechError::engine)?))
    }

    /// The sound of `part` of the frames. Parts join into just what the whole would give.
    pub(super) fn sound(&self, frames: &Frames, part: Range<usize>) -> Result<Vec<f32>> {
        let wider = part.start.saturating_sub(CONTEXT)..frames.len().min(part.end + CONTEXT);
        let input = frames.0.slice((.., .., wider.clone())).to_tensor();
        let output = self.model.node_id("output").map_err(SpeechError::engine)?;
        let output = self.run(vec![(self.frames, input.into())], output)?;
        let samples = output.into_tensor::<f32>().map(|tensor| tensor.into_data());
        let samples = samples.filter(|samples| samples.iter().all(|sample| sample.is_finite()));
        let samples = samples.ok_or_else(|| {
            SpeechError::engine("the voice made no valid sound; its file may be damaged")
        })?;
        let per_frame = samples.len() / wider.len();
        Ok(samples[(part.start - wider.start) * per_frame..][..part.len() * per_frame].into())
    }

    fn run(&self, inputs: Vec<(NodeId, ValueOrView<'_>)>, output: NodeId) -> Result<Value> {
        let [value] = self.model.run_n(inputs, [output], None).map_err(SpeechError::engine)?;
        Ok(value)
    }

    /// As in training: decomposed code points, each followed by a gap. Unknown ones are skipped.
    fn ids(&self, phonemes: &str) -> Vec<i32> {
        let ids_of = |symbol: &str| self.config.phoneme_id_map.get(symbol);
        let gap = ids_of(&GAP.to_string());
        let mut ids = Vec::new();
        for symbol in [START].into_iter().chain(phonemes.nfd()).map(String::from) {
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
fn hub_folder(name: &str) -> Option<String> {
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
