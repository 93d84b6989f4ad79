//! Transcription of recordings of any length.

use std::ops::Range;

use papercup_audio::{Audio, SampleRate};

use crate::job::Job;
use crate::{Activity, Hints, Result, SpeechGate, Transcriber, Transcript};

pub(crate) const SECOND: usize = SampleRate::SPEECH.hz() as usize;
const MAX_WINDOW: usize = 20 * SECOND;
/// Kept around speech, for the soft sounds that the gate misses.
const MARGIN: usize = SECOND / 2;
/// Longer than the closure of a consonant, so that the quietest such stretch is between words.
const PAUSE: usize = SECOND / 4;
/// How finely the place for a cut is looked for.
pub(crate) const CUT_STEP: usize = PAUSE / 10;

/// Transcribes a recording of any length and rate: its speech,
/// [levelled](Audio::level_speech), in windows cut at pauses.
///
/// The language is that of the first words.
pub async fn transcribe_recording(
    transcriber: &dyn Transcriber,
    audio: Audio,
) -> Result<Transcript> {
    let mut whole = Transcript::default();
    let rate = SampleRate::SPEECH;
    let prepare = move |_: &Job| {
        let mut audio = Audio { samples: speech_samples(audio), rate };
        audio.level_speech();
        Ok(windows(&audio.samples))
    };
    for samples in Job::run(prepare).await? {
        let hints =
            Hints { language: whole.language.clone(), is_recording: true, ..Hints::default() };
        whole.append(transcriber.transcribe_with(Audio { samples, rate }, &hints).await?);
    }
    Ok(whole)
}

/// The samples at 16 kHz, all finite.
pub(crate) fn speech_samples(mut audio: Audio) -> Vec<f32> {
    for sample in audio.samples.iter_mut().filter(|s| !s.is_finite()) {
        *sample = 0.0;
    }
    if audio.rate == SampleRate::SPEECH {
        return audio.samples;
    }
    audio.resampled(SampleRate::SPEECH).samples
}

/// Each sample of speech goes into exactly one window.
fn windows(samples: &[f32]) -> Vec<Vec<f32>> {
    let mut windows: Vec<Vec<f32>> = Vec::new();
    for span in speech_spans(samples, MARGIN) {
        let mut rest = &samples[span];
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(first_cut(rest));
            match windows.last_mut() {
                Some(last) if last.len() + piece.len() <= MAX_WINDOW => last.extend(piece),
                _ => windows.push(piece.to_vec()),
            }
        }
    }
    windows
}

/// The speech with a `margin` on each side, as ranges that do not overlap.
pub(crate) fn speech_spans(samples: &[f32], margin: usize) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for activity in SpeechGate::default().push(samples) {
        match activity {
            Activity::Started { at } => {
                let start = (at as usize).saturating_sub(margin);
                let overlapped = spans.pop_if(|last| last.end >= start);
                spans.push(overlapped.map_or(start, |last| last.start)..samples.len());
            }
            Activity::Stopped { at } => {
                if let Some(last) = spans.last_mut() {
                    last.end = last.end.min(at as usize + margin);
                }
            }
        }
    }
    spans
}

/// All of `speech` if it fits a window, or else up to the quietest moment in the second half of one.
fn first_cut(speech: &[f32]) -> usize {
    if speech.len() <= MAX_WINDOW {
        return speech.len();
    }
    // The rest keeps more than its margin, or it would be a window without words.
    let latest = MAX_WINDOW.min(speech.len() - 4 * MARGIN);
    quietest(speech, (MAX_WINDOW / 2..latest).step_by(CUT_STEP)).unwrap_or(latest)
}

/// The quietest of `moments`, which must keep clear of the ends of `speech`.
pub(crate) fn quietest(speech: &[f32], moments: impl Iterator<Item = usize>) -> Option<usize> {
    moments
        .map(|cut| (cut, power(&speech[cut - PAUSE / 2..cut + PAUSE / 2])))
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(cut, _)| cut)
}

fn power(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum()
}
