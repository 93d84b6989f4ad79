//! Decoding each speaker and mixing them, with silence by the clock in between.
//!
//! A line's reader is no sound card and takes bursts, so there is no playout buffer: audio goes
//! on as soon as every user who is talking has delivered it.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use opus2::{Channels, Decoder};
use papercup_audio::loudness;

use super::{
    FRAME, RATE, UserId,
    packet::{Packet, SILENCE},
    reorder::Reorder,
};

/// A speaker who sends nothing for this long has stopped, and is no longer waited for.
const PAUSE: Duration = Duration::from_millis(100);
/// The same after a silence frame. A longer wait would delay the end of every turn.
const SIGNED_OFF: Duration = Duration::from_millis(25);
/// The most that Opus puts in a packet, which also limits how much loss is concealed.
const LONGEST_PACKET: usize = 6 * FRAME;
/// How many samples one speaker may get ahead of another.
const LONGEST_LEAD: usize = 5 * FRAME;
/// Without any packet for this long after one was due, the path from Discord is broken.
const DEAF_AFTER: Duration = Duration::from_secs(8);
/// More silence than this is not made up for, as after the computer has slept.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
/// A call sets a much quieter voice aside as a bystander's. So a user is raised to this share of the
/// loudest one's level, by this factor at most.
const LEAST_SHARE: f32 = 0.5;
const MOST_GAIN: f32 = 10.0;
/// With each packet, so that a shout is forgotten after some seconds of speech.
const PEAK_DECAY: f32 = 0.998;
/// A user's level is unknown until this much of them has been heard, since speech begins softly.
const TELLS_LEVEL: usize = 50 * FRAME;

struct Speaker {
    user: UserId,
    reorder: Reorder<Packet>,
    decoder: Decoder,
    samples: VecDeque<f32>,
    /// While the user talks: when the last packet came.
    last_packet: Option<Instant>,
    next_timestamp: Option<u32>,
    is_mid_speech: bool,
    /// Whether this client has been seen to end its speech with silence frames.
    signs_off: bool,
    /// The level of their loudest recent packet.
    peak: f32,
    samples_heard: usize,
}

impl Speaker {
    fn advance(&mut self, now: Instant) {
        while let Some(packet) = self.reorder.pop(now) {
            if !packet.opus.is_empty() {
                self.take(&packet);
            }
        }
        let patience =
            if self.is_mid_speech || self.next_timestamp.is_none() { PAUSE } else { SIGNED_OFF };
        if self.last_packet.take_if(|last| now >= *last + patience).is_some() {
            self.next_timestamp = None;
        }
    }

    fn take(&mut self, packet: &Packet) {
        // Sequence numbers cannot tell how much is missing: padding takes them too.
        let missing =
            self.next_timestamp.map_or(0, |next| packet.timestamp.wrapping_sub(next) as usize);
        if (1..=LONGEST_PACKET).contains(&missing) {
            // Opus uses the packet's redundant copy of the frame before it, or else extrapolates.
            self.decode(&packet.opus, missing, true);
        }
        let count = self.decode(&packet.opus, LONGEST_PACKET, false);
        self.next_timestamp = Some(packet.timestamp.wrapping_add(count as u32));
        self.is_mid_speech = packet.opus != SILENCE;
        self.signs_off |= !self.is_mid_speech;
    }

    fn decode(&mut self, opus: &[u8], most: usize, is_for_loss: bool) -> usize {
        let mut samples = [0.0; LONGEST_PACKET];
        let decoded = self.decoder.decode_float(opus, &mut samples[..most], is_for_loss);
        let count =
            decoded.inspect_err(|error| tracing::debug!(%error, "bad Opus packet")).unwrap_or(0);
        self.peak = loudness(&samples[..count]).max(self.peak * PEAK_DECAY);
        self.samples_heard = self.samples_heard.saturating_add(count);
        self.samples.extend(&samples[..count]);
        count
    }

    fn gain(&self, loudest_peak: f32) -> f32 {
        if self.samples_heard < TELLS_LEVEL {
            return 1.0;
        }
        (LEAST_SHARE * loudest_peak / self.peak.max(f32::MIN_POSITIVE)).clamp(1.0, MOST_GAIN)
    }
}

pub(super) struct Mixer {
    is_heard: Box<dyn Fn(UserId) -> bool + Send>,
    /// By SSRC.
    speakers: HashMap<u32, Speaker>,
    mixed_until: Instant,
    /// Since when a packet has been due from this user, with none coming from anybody.
    awaited: Option<(UserId, Instant)>,
}

impl Mixer {
    pub(super) fn new(is_heard: Box<dyn Fn(UserId) -> bool + Send>, now: Instant) -> Self {
        Self { is_heard, speakers: HashMap::new(), mixed_until: now, awaited: None }
    }

    pub(super) fn announce(&mut self, user: UserId, ssrc: u32, is_speaking: bool, now: Instant) {
        if let Some(speaker) = self.speakers.get(&ssrc).filter(|speaker| speaker.user == user) {
            // A first announcement promises nothing: it is also sent for users who are quiet.
            if !is_speaking {
                self.awaited.take_if(|(awaited, _)| *awaited == user);
            } else if speaker.last_packet.is_none() && (self.is_heard)(user) {
                self.awaited.get_or_insert((user, now));
            }
            return;
        }
        self.remove(user);
        let decoder = match Decoder::new(RATE.hz(), Channels::Mono) {
            Ok(decoder) => decoder,
            Err(error) => return tracing::error!(%error, %user, "cannot make an Opus decoder"),
        };
        let speaker = Speaker {
            user,
            reorder: Reorder::new(),
            decoder,
            samples: VecDeque::new(),
            last_packet: None,
            next_timestamp: None,
            is_mid_speech: false,
            signs_off: false,
            peak: 0.0,
            samples_heard: 0,
        };
        self.speakers.insert(ssrc, speaker);
    }

    pub(super) fn remove(&mut self, user: UserId) {
        self.speakers.retain(|_, speaker| speaker.user != user);
        self.awaited.take_if(|(awaited, _)| *awaited == user);
    }

    /// SSRCs belong to one connection.
    pub(super) fn remove_all(&mut self) {
        self.speakers.clear();
        self.awaited = None;
    }

    pub(super) fn push(&mut self, packet: Packet, now: Instant) {
        self.awaited = None;
        let speaker = self.speakers.get_mut(&packet.ssrc);
        let Some(speaker) = speaker.filter(|speaker| (self.is_heard)(speaker.user)) else { return };
        if !packet.opus.is_empty() {
            speaker.last_packet = Some(now);
        }
        speaker.reorder.push(packet.sequence, packet, now);
        speaker.advance(now);
    }

    /// The audio that is complete by `now`.
    pub(super) fn mix(&mut self, now: Instant) -> Vec<f32> {
        for speaker in self.speakers.values_mut() {
            let was_talking = speaker.last_packet.is_some();
            speaker.advance(now);
            let has_stopped = was_talking && speaker.last_packet.is_none();
            if has_stopped && speaker.is_mid_speech && speaker.signs_off {
                self.awaited.get_or_insert((speaker.user, now));
            }
        }
        let ready = |speaker: &Speaker| speaker.samples.len();
        let most = self.speakers.values().map(ready).max().unwrap_or(0);
        let talking = self.speakers.values().filter(|speaker| speaker.last_packet.is_some());
        let count = match talking.map(ready).min() {
            Some(least) => least.max(most.saturating_sub(LONGEST_LEAD)),
            None => most.max(RATE.samples_in(LONGEST_SILENCE.min(now - self.mixed_until))),
        };
        if count > 0 {
            self.mixed_until = now.max(self.mixed_until);
        }
        let mut mix = vec![0.0_f32; count];
        let loudest = self.speakers.values().map(|speaker| speaker.peak).fold(0.0, f32::max);
        for speaker in self.speakers.values_mut() {
            let (gain, samples) = (speaker.gain(loudest), &mut speaker.samples);
            for (sum, sample) in mix.iter_mut().zip(samples.drain(..count.min(samples.len()))) {
                *sum = (*sum + sample * gain).clamp(-1.0, 1.0);
            }
        }
        mix
    }

    /// Discord sends nothing while nobody speaks, so only speech that fails to arrive shows this.
    pub(super) fn is_deaf(&self, now: Instant) -> bool {
        self.awaited.is_some_and(|(_, since)| now >= since + DEAF_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use opus2::{Application, Encoder};

    use super::*;

    const USER: UserId = UserId::new(1);

    fn mixer() -> (Mixer, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        let mut mixer = Mixer::new(Box::new(|_| true), start);
        mixer.announce(USER, 1, true, start);
        (mixer, move |ms| start + Duration::from_millis(ms))
    }

    fn packet(sequence: u16, frame: u32, opus: &[u8]) -> Packet {
        Packet { ssrc: 1, sequence, timestamp: frame * FRAME as u32, opus: opus.into() }
    }

    fn sound() -> Vec<u8> {
        tone(0.3, 1).remove(0)
    }

    fn tone(amplitude: f32, frames: usize) -> Vec<Vec<u8>> {
        let tone: Vec<_> =
            (0..frames * FRAME).map(|n| (n as f32 * 0.1).sin() * amplitude).collect();
        let mut encoder = Encoder::new(RATE.hz(), Channels::Mono, Application::Voip).unwrap();
        tone.chunks(FRAME).map(|frame| encoder.encode_vec_float(frame, 500).unwrap()).collect()
    }

    #[test]
    fn audio_is_not_delayed_and_keeps_time_through_loss_and_silence() {
        let (mut mixer, at) = mixer();
        assert_eq!(mixer.mix(at(20)), [0.0; FRAME]);
        mixer.push(packet(0, 0, &sound()), at(40));
        assert_eq!(mixer.mix(at(40)).len(), FRAME);
        // One packet of audio and one of padding are lost.
        mixer.push(packet(3, 2, &sound()), at(80));
        assert!(mixer.mix(at(80)).is_empty());
        let concealed = mixer.mix(at(120));
        assert_eq!(concealed.len(), 2 * FRAME);
        assert!(concealed[..FRAME].iter().any(|sample| sample.abs() > 0.05));
        assert_eq!(mixer.mix(at(320)), [0.0; 10 * FRAME]);
    }

    #[test]
    fn a_user_with_a_quiet_microphone_is_raised_towards_the_others() {
        let (mut mixer, at) = mixer();
        mixer.announce(UserId::new(2), 2, true, at(0));
        let mut levels_of = |ssrc, amplitude, start: u64| {
            let level = |(frame, opus): (u16, Vec<u8>)| {
                let now = at(start + 20 * u64::from(frame));
                mixer.push(Packet { ssrc, ..packet(frame, frame.into(), &opus) }, now);
                loudness(&mixer.mix(now))
            };
            (0..).zip(tone(amplitude, 60)).map(level).collect::<Vec<_>>()
        };
        let (loud, quiet) = (levels_of(1, 0.3, 0), levels_of(2, 0.03, 1200));
        let share = |frame: usize| quiet[frame] / loud[frame];
        assert!(share(20) < 0.15, "raised before their level was known");
        assert!((0.4..0.6).contains(&share(59)), "{}", share(59));
    }

    #[test]
    fn silence_follows_at_once_when_a_speaker_has_signed_off() {
        let (mut mixer, at) = mixer();
        mixer.push(packet(0, 0, &sound()), at(0));
        mixer.push(packet(1, 1, &SILENCE), at(20));
        assert_eq!(mixer.mix(at(20)).len(), 2 * FRAME);
        assert_eq!(mixer.mix(at(60)), [0.0; 2 * FRAME]);
    }

    #[test]
    fn only_speech_that_breaks_off_counts_as_deafness() {
        let (mut mixer, at) = mixer();
        let mut is_deaf_after = |number: u16, opus: &[u8]| {
            let ms = u64::from(number) * 60_000;
            mixer.push(packet(number, number.into(), opus), at(ms));
            mixer.mix(at(ms + 200));
            mixer.is_deaf(at(ms + 50_000))
        };
        assert!(!is_deaf_after(0, &sound()), "this client may never send silence frames");
        assert!(!is_deaf_after(1, &SILENCE));
        assert!(is_deaf_after(2, &sound()));
    }
}
