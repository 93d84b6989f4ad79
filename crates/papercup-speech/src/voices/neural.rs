//! One loaded voice, of either kind.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use papercup_audio::{Audio, SampleRate};
use tokio::sync::mpsc;

use super::accent::Accent;
use super::espeak::{Espeak, Reading};
use super::kokoro::{self, Kokoro, Styles};
use super::phrase::Phrase;
use super::piper::Piper;
use crate::job::{Abandoned, Job};
use crate::utterance::{Utterance, gain_for};
use crate::{Result, SpeechError};

/// Frames in the first slice of a sentence. Each further one has [`GROWTH`] times as many, up to
/// the most.
const FIRST_SLICE: usize = 16;
const GROWTH: u8 = 3;
const MAX_SLICE: usize = 128;

pub(super) enum Engine {
    Piper(Box<Piper>),
    Kokoro(Arc<Kokoro>, Styles, Accent),
}

pub(super) struct Neural {
    engine: Arc<Engine>,
    gain: f32,
}

impl Neural {
    /// Has the voice say two words, which shows how loud it is and that it works.
    pub(super) async fn tried(engine: Engine, espeak: &Espeak) -> Result<Self> {
        let engine = Arc::new(engine);
        let (phonemes, same) = (engine.phonemes(espeak, "1 2").await?, Arc::clone(&engine));
        let sample = Job::run(move |job| {
            let mut sample = Vec::new();
            same.make(job, &phonemes, |samples, _| {
                sample.extend(samples);
                Ok(())
            })?;
            Ok(sample)
        });
        let gain = gain_for(&sample.await?).ok_or_else(|| SpeechError::engine("it is silent"))?;
        Ok(Self { engine, gain })
    }

    pub(super) fn reading(&self) -> &Reading {
        match &*self.engine {
            Engine::Piper(piper) => &piper.reading,
            Engine::Kokoro(_, _, accent) => &accent.reading,
        }
    }

    /// With the punctuation, and a space after each phrase.
    pub(super) async fn phonemes(&self, espeak: &Espeak, phrases: &[Phrase<'_>]) -> Result<String> {
        let mut phonemes = String::new();
        for phrase in phrases {
            let words = self.engine.phonemes(espeak, phrase.text).await?;
            if !words.is_empty() {
                phonemes.push_str(&words);
                phonemes.extend(phrase.mark);
                phonemes.push(' ');
            }
        }
        Ok(phonemes)
    }

    pub(super) async fn say(
        &self,
        espeak: &Espeak,
        phrases: &[Phrase<'_>],
        pieces: &mpsc::Sender<Audio>,
    ) -> Result<()> {
        let phonemes = self.phonemes(espeak, phrases).await?;
        if phonemes.is_empty() {
            return Ok(());
        }
        let mark = phrases.last().and_then(|phrase| phrase.mark);
        let mut utterance = Utterance::new(self.engine.rate(), self.gain);
        let (engine, pieces) = (Arc::clone(&self.engine), pieces.clone());
        Job::run(move |job| {
            let send = |piece| pieces.blocking_send(piece).map_err(|_| Abandoned);
            engine.make(job, &phonemes, |samples, began| {
                utterance.push(&samples);
                // On a slow machine a late start is better than a gap within a word.
                if utterance.ready() > began.elapsed() * u32::from(GROWTH + 1) {
                    send(utterance.take())?;
                }
                Ok(())
            })?;
            Ok(send(utterance.finish(mark))?)
        })
        .await
    }
}

impl Engine {
    fn rate(&self) -> SampleRate {
        match self {
            Self::Piper(piper) => piper.rate,
            Self::Kokoro(..) => kokoro::RATE,
        }
    }

    async fn phonemes(&self, espeak: &Espeak, text: &str) -> Result<String> {
        match self {
            Self::Piper(piper) => espeak.phonemes(&piper.reading, text).await,
            Self::Kokoro(_, _, accent) => accent.phonemes(espeak, text).await,
        }
    }

    /// Gives `made` each part of the sound in turn, and the time at which work on it began.
    fn make(
        &self,
        job: &Job,
        phonemes: &str,
        mut made: impl FnMut(Vec<f32>, Instant) -> Result<(), Abandoned>,
    ) -> Result<()> {
        match self {
            Self::Piper(piper) => {
                let frames = job.step(|| piper.frames(phonemes))??;
                for slice in slices(frames.len()) {
                    let began = Instant::now();
                    made(job.step(|| piper.sound(&frames, slice))??, began)?;
                }
            }
            // It normalises over the whole of its input, so it cannot be run in slices.
            Self::Kokoro(kokoro, styles, _) => {
                for part in kokoro.parts(phonemes) {
                    let began = Instant::now();
                    made(job.step(|| kokoro.sound(&part, styles))??, began)?;
                }
            }
        }
        Ok(())
    }
}

fn slices(frames: usize) -> impl Iterator<Item = Range<usize>> {
    let next = |last: &Range<usize>| {
        Some(last.end..last.end + MAX_SLICE.min(usize::from(GROWTH) * last.len()))
    };
    std::iter::successors(Some(0..FIRST_SLICE), next)
        .take_while(move |slice| slice.start < frames)
        .map(move |slice| slice.start..frames.min(slice.end))
}
