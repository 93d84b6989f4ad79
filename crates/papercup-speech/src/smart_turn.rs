//! Judges the end of a turn by its sound, with Smart Turn v3.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};
use rten::Model;
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};

use crate::job::Job;
use crate::mel::{HOP, Mel};
use crate::recording::speech_samples;
use crate::{Result, SpeechError, TurnDetector};

/// The model hears the last 8 s, with silence before them if there are fewer.
const SAMPLES: usize = 8 * SampleRate::SPEECH.hz() as usize;
const BANDS: usize = 80;

/// A [`TurnDetector`] that runs a Smart Turn v3 model. Clones share it.
#[derive(Clone)]
pub struct SmartTurn(Arc<(Model, Mel)>);

impl fmt::Debug for SmartTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SmartTurn").finish_non_exhaustive()
    }
}

impl SmartTurn {
    /// Loads an `.onnx` file, such as `smart-turn-v3.2-cpu.onnx` of `pipecat-ai/smart-turn-v3`.
    pub async fn load(path: PathBuf) -> Result<Self> {
        Job::run(move |_| {
            let unusable = |problem: String| SpeechError::BadModel {
                path: path.clone(),
                problem,
                fix: "use an .onnx file of pipecat-ai/smart-turn-v3",
            };
            let model = Model::load_file(&path).map_err(|error| unusable(error.to_string()))?;
            model
                .node_id("input_features")
                .map_err(|_| unusable("it is not a Smart Turn v3 model".into()))?;
            Ok(Self(Arc::new((model, Mel::new(BANDS)))))
        })
        .await
    }
}

#[async_trait]
impl TurnDetector for SmartTurn {
    async fn is_finished(&self, audio: Audio) -> Result<bool> {
        let shared = self.0.clone();
        Job::run(move |job| {
            let ((model, mel), frames) = (&*shared, SAMPLES / HOP);
            let window = standardized_end(&speech_samples(audio));
            let rows = NdTensor::from_data(
                [1, frames, BANDS],
                job.step(|| mel.spectrogram(&window, 0..frames))?,
            );
            let output = model
                .run_one(rows.permuted([0, 2, 1]).into(), None)
                .map_err(SpeechError::engine)?;
            let probability = Tensor::<f32>::try_from(output).map_err(SpeechError::engine)?;
            Ok(probability.iter().all(|&finished| finished > 0.5))
        })
        .await
    }
}

/// The model's window, with a mean of zero and a variance of one.
fn standardized_end(samples: &[f32]) -> Vec<f32> {
    let mut window = vec![0.0; SAMPLES.saturating_sub(samples.len())];
    window.extend(&samples[samples.len().saturating_sub(SAMPLES)..]);
    let mean = window.iter().sum::<f32>() / SAMPLES as f32;
    let variance =
        window.iter().map(|sample| (sample - mean).powi(2)).sum::<f32>() / SAMPLES as f32;
    window.iter().map(|sample| (sample - mean) / (variance + 1e-7).sqrt()).collect()
}
