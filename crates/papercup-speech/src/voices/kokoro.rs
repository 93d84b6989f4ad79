//! Kokoro: one ONNX model from phoneme ids to samples, and a small file of styles for each voice.

use std::collections::HashMap;
use std::path::Path;

use papercup_audio::SampleRate;
use rten::Model;
use rten_onnx::onnx::{DataType, GraphProto, NodeProto, TensorProto};
use rten_tensor::NdTensor;
use serde::Deserialize;

use super::graph::{self, Problem};
use crate::{Result, SpeechError};

pub(super) const REPOSITORY: &str = "onnx-community/Kokoro-82M-v1.0-ONNX";
pub(super) const RATE: SampleRate = SampleRate::new(24_000).expect("a usual rate");
const STYLE: usize = 256;
/// There is a style for each number of phonemes, up to this.
const STYLES: usize = 510;
/// Phonemes in one run, which bounds its memory.
const MAX_PHONEMES: usize = 300;

#[derive(Deserialize)]
struct Tokenizer {
    model: Vocabulary,
}

#[derive(Deserialize)]
struct Vocabulary {
    vocab: HashMap<char, i32>,
}

pub(super) struct Kokoro {
    model: Model,
    ids: HashMap<char, i32>,
}

pub(super) struct Styles(Vec<f32>);

impl Styles {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|e| unusable(path, e))?;
        let values: Vec<f32> =
            bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect();
        if values.len() < STYLES * STYLE || !values.iter().all(|value| value.is_finite()) {
            return Err(unusable(path, "it is damaged or no Kokoro voice"));
        }
        Ok(Self(values))
    }
}

impl Kokoro {
    pub(super) fn open(model: &Path, tokenizer: &Path) -> Result<Self> {
        let json = std::fs::read(tokenizer).map_err(|e| unusable(tokenizer, e))?;
        let Tokenizer { model: Vocabulary { vocab: ids } } =
            serde_json::from_slice(&json).map_err(|e| unusable(tokenizer, e))?;
        let (model, ()) = graph::load(model, guard_phase).map_err(|e| unusable(model, e))?;
        Ok(Self { model, ids })
    }

    /// The ids of `phonemes`, in parts that the model can take. Unknown ones are skipped.
    pub(super) fn parts(&self, phonemes: &str) -> Vec<Vec<i32>> {
        let ids: Vec<i32> =
            phonemes.trim().chars().filter_map(|c| self.ids.get(&c)).copied().collect();
        let (mut parts, mut rest) = (Vec::new(), &ids[..]);
        while rest.len() > MAX_PHONEMES {
            let last =
                |mark| rest[..MAX_PHONEMES].iter().rposition(|id| Some(id) == self.ids.get(&mark));
            let cut = last(',').or_else(|| last(' ')).map_or(MAX_PHONEMES, |at| at + 1);
            parts.push(rest[..cut].to_vec());
            rest = &rest[cut..];
        }
        parts.extend((!rest.is_empty()).then(|| rest.to_vec()));
        parts
    }

    pub(super) fn sound(&self, part: &[i32], styles: &Styles) -> Result<Vec<f32>> {
        let style = styles.0[part.len() * STYLE..][..STYLE].to_vec();
        let ids = [&[0], part, &[0]].concat();
        let node = |name| self.model.node_id(name).map_err(SpeechError::engine);
        let inputs = vec![
            (node("input_ids")?, NdTensor::from_data([1, ids.len()], ids).into()),
            (node("style")?, NdTensor::from_data([1, STYLE], style).into()),
            (node("speed")?, NdTensor::from([1.0_f32]).into()),
        ];
        graph::samples(graph::run(&self.model, inputs, node("waveform")?)?)
    }
}

/// The model takes a phase as `atan(y / x)`. In silence rten's spectrum is exactly zero, and the
/// NaN of 0 / 0 would spread to every sample. Such a phase is made zero.
fn guard_phase(graph: &mut GraphProto) -> Result<(), Problem> {
    let at = graph.node.iter().position(|node| node.op_type.as_deref() == Some("Atan"));
    let at = at.ok_or("it is not Kokoro")?;
    let input = graph.node[at].input.first_mut().ok_or("it is not Kokoro")?;
    let ratio = std::mem::replace(input, "phase/ratio".into());
    let node = |kind: &str, inputs: &[&str], output: &str| NodeProto {
        op_type: Some(kind.into()),
        input: inputs.iter().map(|&name| name.into()).collect(),
        output: vec![output.into()],
        ..NodeProto::default()
    };
    let guard = [
        node("IsNaN", &[&ratio], "phase/undefined"),
        node("Where", &["phase/undefined", "phase/zero", &ratio], "phase/ratio"),
    ];
    graph.node.splice(at..at, guard);
    graph.initializer.push(TensorProto {
        name: Some("phase/zero".into()),
        data_type: Some(DataType::FLOAT),
        float_data: vec![0.0],
        ..TensorProto::default()
    });
    Ok(())
}

fn unusable(path: &Path, problem: impl ToString) -> SpeechError {
    SpeechError::BadModel {
        path: path.to_owned(),
        problem: problem.to_string(),
        fix: "Kokoro needs its files whole, as in huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX",
    }
}
