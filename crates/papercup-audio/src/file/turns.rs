//! Where different people speak at once on different channels, puts them one after the other.
//! Mixed together, at most one of them would be understood.

use std::{ops::Range, time::Duration};

use realfft::{RealFftPlanner, num_complex::Complex};

use crate::{
    SampleRate, loudness,
    voice_band::{BAND_RATE, voice_band},
};

const FRAME: Duration = Duration::from_millis(20);
/// Frames that are looked at together: 20 s.
const BATCH: usize = 1000;
/// More channels than these are not a microphone for each speaker.
const MOST_CHANNELS: usize = 8;
/// Frames around a sound that belong to it. Twice as many make a pause.
const MARGIN: usize = 8;
/// Frames of silence that are put between two speakers.
const BETWEEN_TURNS: usize = 25;
/// A sound is this many times louder than its channel's background.
const ABOVE_BACKGROUND: f32 = 4.0;
/// It is also at most this many times quieter than its channel's loudest.
const SOUND_RANGE: f32 = 25.0;
/// Frames in which both channels have sound that make an overlap. Fewer cost a word at most.
const SHORTEST_OVERLAP: usize = 15;
/// Channels whose [`likeness`] is above this carry one voice, even if one has only its reverberation.
const SAME_VOICE: f32 = 0.055;
/// How much later a voice may reach another channel: 125 ms.
const LONGEST_DELAY: usize = BAND_RATE / 8;

pub(super) struct Turns {
    channels: usize,
    rate: SampleRate,
    /// Interleaved samples that do not yet fill a batch.
    pending: Vec<f32>,
}

impl Turns {
    /// `None` if so many channels cannot be speakers who overlap.
    pub(super) fn new(channels: usize, rate: SampleRate) -> Option<Self> {
        let pending = Vec::new();
        (2..=MOST_CHANNELS).contains(&channels).then_some(Self { channels, rate, pending })
    }

    /// Takes interleaved samples, and returns those that are ready.
    pub(super) fn push(&mut self, interleaved: Vec<f32>) -> Vec<f32> {
        self.pending.extend(interleaved);
        if self.pending.len() < BATCH * self.frame_len() {
            return Vec::new();
        }
        let channels = self.measure();
        let level = |frame: &usize| -> f32 {
            channels
                .iter()
                .flat_map(|channel| &channel.levels[frame - MARGIN..frame + MARGIN])
                .sum()
        };
        let quietest = (BATCH / 2..BATCH - MARGIN).min_by(|a, b| level(a).total_cmp(&level(b)));
        self.take(&channels, quietest.unwrap_or(BATCH))
    }

    /// Returns the rest.
    pub(super) fn finish(&mut self) -> Vec<f32> {
        self.take(&self.measure(), self.pending.len().div_ceil(self.frame_len()))
    }

    /// In interleaved samples.
    fn frame_len(&self) -> usize {
        self.rate.samples_in(FRAME) * self.channels
    }

    fn measure(&self) -> Vec<Channel> {
        let samples = |index| self.pending.iter().skip(index).step_by(self.channels).copied();
        (0..self.channels).map(|index| Channel::new(samples(index).collect(), self.rate)).collect()
    }

    /// Takes so many `frames`. Each stretch between pauses comes once for each speaker in it, with
    /// the others' channels silent.
    fn take(&mut self, channels: &[Channel], frames: usize) -> Vec<f32> {
        let is_busy = |frame: usize| {
            let nearby = frame.saturating_sub(MARGIN)..frames.min(frame + MARGIN);
            channels.iter().any(|channel| channel.has_sound[nearby.clone()].contains(&true))
        };
        let (mut output, mut start) = (Vec::new(), 0);
        let mut samples = &self.pending[..];
        for run in (0..frames).map(is_busy).collect::<Vec<_>>().chunk_by(|a, b| a == b) {
            let stretch;
            (stretch, samples) = samples.split_at(samples.len().min(run.len() * self.frame_len()));
            for (turn, speaker) in speakers(channels, start..start + run.len()).iter().enumerate() {
                if turn > 0 {
                    output.resize(output.len() + BETWEEN_TURNS * self.frame_len(), 0.0);
                }
                let is_kept = (0..self.channels).map(|index| speaker.contains(&index)).cycle();
                let kept = |(&sample, is_kept)| if is_kept { sample } else { 0.0 };
                output.extend(stretch.iter().zip(is_kept).map(kept));
            }
            start += run.len();
        }
        self.pending = samples.to_vec();
        output
    }
}

/// Groups the channels' indices so that no two in a group overlap, in the order that they begin.
fn speakers(channels: &[Channel], frames: Range<usize>) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..channels.len()).collect();
    order.sort_by_key(|&index| {
        channels[index].has_sound[frames.clone()].iter().take_while(|&&has| !has).count()
    });
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in order {
        let overlaps = |&other: &usize| channels[index].overlaps(&channels[other], frames.clone());
        match groups.iter_mut().find(|group| !group.iter().any(overlaps)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

struct Channel {
    rate: SampleRate,
    samples: Vec<f32>,
    /// These two have a value for each frame.
    levels: Vec<f32>,
    has_sound: Vec<bool>,
}

impl Channel {
    fn new(samples: Vec<f32>, rate: SampleRate) -> Self {
        let frames = samples.chunks(rate.samples_in(FRAME));
        let levels: Vec<f32> = frames.map(|frame| loudness(&voice_band(frame, rate))).collect();
        let mut sorted = levels.clone();
        sorted.sort_by(f32::total_cmp);
        let background = sorted.get(sorted.len() / 10).unwrap_or(&0.0);
        let loudest = sorted.last().unwrap_or(&0.0);
        let threshold = (background * ABOVE_BACKGROUND).max(loudest / SOUND_RANGE);
        let has_sound = levels.iter().map(|&level| level > threshold).collect();
        Self { rate, samples, levels, has_sound }
    }

    /// Whether both have sound at once in `frames`, and not the same sound.
    fn overlaps(&self, other: &Self, frames: Range<usize>) -> bool {
        let both = frames.clone().filter(|&frame| self.has_sound[frame] && other.has_sound[frame]);
        both.count() >= SHORTEST_OVERLAP
            && likeness(self.band(&frames), other.band(&frames)) < SAME_VOICE
    }

    fn band(&self, frames: &Range<usize>) -> Vec<f32> {
        let frame_len = self.rate.samples_in(FRAME);
        let end = self.samples.len().min(frames.end * frame_len);
        voice_band(&self.samples[frames.start * frame_len..end], self.rate)
    }
}

/// The peak of the cross-correlation with every frequency weighted alike (GCC-PHAT). It is 1 for
/// copies of one sound with a short delay and either polarity, and near 0 for two voices even at one pitch.
fn likeness(first: Vec<f32>, second: Vec<f32>) -> f32 {
    const SIZED: &str = "the buffers are those of a real transform of this length";
    let (len, mut planner) = (first.len().next_power_of_two(), RealFftPlanner::new());
    let (forward, inverse) = (planner.plan_fft_forward(len), planner.plan_fft_inverse(len));
    let [first, second] = [first, second].map(|mut samples| {
        let mut spectrum = forward.make_output_vec();
        samples.resize(len, 0.0);
        forward.process(&mut samples, &mut spectrum).expect(SIZED);
        spectrum
    });
    let phase =
        |bin: &Complex<f32>| if bin.norm().is_normal() { bin / bin.norm() } else { 0.0.into() };
    let mut phases: Vec<_> =
        first.iter().zip(&second).map(|(a, b)| phase(a) * phase(b).conj()).collect();
    let mut by_delay = inverse.make_output_vec();
    inverse.process(&mut phases, &mut by_delay).expect(SIZED);
    // Negative delays are at the end.
    let near = by_delay.iter().take(LONGEST_DELAY).chain(by_delay.iter().rev().take(LONGEST_DELAY));
    near.fold(0.0, |peak: f32, value| peak.max(value.abs())) / len as f32
}
