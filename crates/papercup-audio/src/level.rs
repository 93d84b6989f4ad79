//! Brings the speech in a recording to an ordinary level.
//!
//! Only voiced sound sets the gain. So noise alone is never raised, and a click does not hold back
//! the quiet speech around it.

use std::{ops::RangeInclusive, time::Duration};

use crate::{
    Audio, loudness,
    voice_band::{BAND_RATE, correlation, voice_band},
};

const FRAME: Duration = Duration::from_millis(20);
/// Frames on each side in which the background and the offset are measured.
const CONTEXT: usize = 25;
/// A voice is this many times louder than the background before and after it.
const ABOVE_BACKGROUND: f32 = 2.0;
/// The periods of a voice's pitch, from 400 Hz down to 70 Hz.
const PITCH_PERIODS: RangeInclusive<usize> = BAND_RATE / 400..=BAND_RATE / 70;
/// A voice matches itself at least this well one period later.
const VOICED_CORRELATION: f32 = 0.5;
/// Voiced frames in a row that make a syllable.
const SHORTEST_SYLLABLE: usize = 3;
/// Frames of syllables that make speech.
const SHORTEST_SPEECH: usize = 5;
/// Frames that a passage needs to get a gain of its own.
const SHORTEST_PASSAGE: usize = 25;
/// Syllables that are this many times quieter than the loudest belong to another passage.
const PASSAGE_RANGE: f32 = 10.0;
/// The level that a typical syllable is brought to: -24 dBFS.
const TARGET: f32 = 0.063;
/// A typical syllable above this level is out of range, as floating-point samples can be.
const TOO_LOUD: f32 = 0.5;
/// No frame of a changed passage ends up above this level.
const CEILING: f32 = 2.0 * TARGET;
const LARGEST_GAIN: f32 = 10_000.0;
/// A smaller offset does no harm unless it is amplified.
const HARMLESS_OFFSET: f32 = 0.02;
/// Keeps sums of squares finite.
const LARGEST_SAMPLE: f32 = 1e12;

struct Frame {
    offset: f32,
    /// The root mean square, without the offset.
    level: f32,
    peak: f32,
    /// The highest level in the syllable that this frame is part of.
    syllable: Option<f32>,
    gain: f32,
}

impl Audio {
    /// Prepares a whole recording for speech recognition: raises quiet speech passage by passage,
    /// lowers what is beyond full scale, and removes a constant offset.
    ///
    /// Speech at an ordinary level and noise alone stay as they are.
    pub fn level_speech(&mut self) {
        self.level_with(|frames| choose_gains(frames, 1.0));
    }

    /// Like [`level_speech`](Self::level_speech), but with one gain for all of it, which the loudest
    /// speech sets. So a distant voice stays distant, as it would on a microphone.
    pub fn level_loudest_speech(&mut self) {
        self.level_with(choose_one_gain);
    }

    fn level_with(&mut self, choose_gains: impl FnOnce(&mut [Frame])) {
        for sample in &mut self.samples {
            *sample = if sample.abs() <= LARGEST_SAMPLE { *sample } else { 0.0 };
        }
        let frame_len = self.rate.samples_in(FRAME);
        let mut frames = measure(&self.samples, frame_len);
        mark_syllables(&mut frames, &voiced_frames(self, frame_len));
        choose_gains(&mut frames);
        for frame in &mut frames {
            frame.gain = frame.gain.min(1.0 / frame.peak);
        }
        if frames.iter().any(|frame| frame.gain != 1.0 || frame.offset.abs() > HARMLESS_OFFSET) {
            apply(&frames, &mut self.samples, frame_len);
        }
    }
}

fn measure(samples: &[f32], frame_len: usize) -> Vec<Frame> {
    let mean = |chunk: &[f32]| chunk.iter().sum::<f32>() / chunk.len() as f32;
    let means: Vec<f32> = samples.chunks(frame_len).map(mean).collect();
    let frame = |(index, chunk): (usize, &[f32])| {
        // A median follows the step between two recordings, which a mean would smear.
        let offset = median(around(&means, index, CONTEXT).to_vec());
        let centred: Vec<f32> = chunk.iter().map(|sample| (sample - offset).abs()).collect();
        let (level, peak) = (loudness(&centred), largest(centred));
        Frame { offset, level, peak, syllable: None, gain: 1.0 }
    };
    samples.chunks(frame_len).enumerate().map(frame).collect()
}

/// For each frame, whether it stands out of the background and has a pitch.
fn voiced_frames(audio: &Audio, frame_len: usize) -> Vec<bool> {
    let band_level = |chunk| loudness(&voice_band(chunk, audio.rate));
    let levels: Vec<f32> = audio.samples.chunks(frame_len).map(band_level).collect();
    let least = |levels: &[f32]| levels.iter().copied().fold(f32::INFINITY, f32::min);
    let stands_out = |index: usize| {
        let before = least(&levels[index.saturating_sub(CONTEXT)..=index]);
        let after = least(&levels[index..levels.len().min(index + CONTEXT)]);
        levels[index] > ABOVE_BACKGROUND * before.max(after)
    };
    let has_pitch = |index: usize| {
        let Some(two_frames) = audio.samples.get(index * frame_len..(index + 2) * frame_len) else {
            return false;
        };
        let band = voice_band(two_frames, audio.rate);
        let mut shifted = PITCH_PERIODS.filter_map(|period| band.get(period..));
        shifted.any(|later| correlation(&band, later) > VOICED_CORRELATION)
    };
    (0..levels.len()).map(|index| stands_out(index) && has_pitch(index)).collect()
}

fn mark_syllables(frames: &mut [Frame], voiced: &[bool]) {
    let mut start = 0;
    for run in voiced.chunk_by(|a, b| a == b) {
        let frames = &mut frames[start..start + run.len()];
        if run[0] && run.len() >= SHORTEST_SYLLABLE {
            let level = largest(frames.iter().map(|frame| frame.level));
            frames.iter_mut().for_each(|frame| frame.syllable = Some(level));
        }
        start += run.len();
    }
}

/// Sets one gain for the loudest speech in `passage`, then others for the much quieter passages
/// between its syllables. `outer_gain` is that of the passage around this one.
fn choose_gains(passage: &mut [Frame], outer_gain: f32) {
    let mut syllables: Vec<f32> = passage.iter().filter_map(|frame| frame.syllable).collect();
    if syllables.len() < SHORTEST_SPEECH {
        return;
    }
    let quietest = largest(syllables.iter().copied()) / PASSAGE_RANGE;
    syllables.retain(|&level| level >= quietest);
    let typical = median(syllables);
    let mut gain = 1.0;
    if outer_gain != 1.0 || !(TARGET..TOO_LOUD).contains(&typical) {
        gain = (TARGET / typical).min(LARGEST_GAIN);
        passage.iter_mut().for_each(|frame| frame.gain = gain.min(CEILING / frame.level));
    }
    let is_loud = |frame: &Frame| frame.syllable.is_some_and(|level| level >= quietest);
    for inner in passage.split_mut(is_loud).filter(|inner| inner.len() >= SHORTEST_PASSAGE) {
        choose_gains(inner, gain);
    }
}

fn choose_one_gain(frames: &mut [Frame]) {
    let loudest = largest(frames.iter().filter_map(|frame| frame.syllable));
    if loudest > 0.0 && !(CEILING..TOO_LOUD).contains(&loudest) {
        let gain = (CEILING / loudest).min(LARGEST_GAIN);
        frames.iter_mut().for_each(|frame| frame.gain = gain);
    }
}

/// The gain glides across each frame, and is never above that of the frame.
fn apply(frames: &[Frame], samples: &mut [f32], frame_len: usize) {
    for (index, (frame, chunk)) in frames.iter().zip(samples.chunks_mut(frame_len)).enumerate() {
        let before = &frames[index.saturating_sub(1)];
        let after = frames.get(index + 1).unwrap_or(frame);
        let (first, last) = (frame.gain.min(before.gain), frame.gain.min(after.gain));
        for (position, sample) in chunk.iter_mut().enumerate() {
            let gain = first + (last - first) * position as f32 / frame_len as f32;
            *sample = (*sample - frame.offset) * gain;
        }
    }
}

fn around(values: &[f32], index: usize, reach: usize) -> &[f32] {
    &values[index.saturating_sub(reach)..values.len().min(index + reach + 1)]
}

fn largest(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().fold(0.0, f32::max)
}

/// `values` is not empty.
fn median(mut values: Vec<f32>) -> f32 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}
