//! Streams on a PulseAudio or PipeWire server.
//!
//! They use the protocol crate under cpal's PulseAudio host, and not that host, because it ties
//! the size of the server's buffers to the period. With a short period, a busy machine then
//! loses captured sound, and the server wakes every half millisecond.

use std::{
    ffi::CString,
    time::{Duration, Instant, SystemTime},
};

use pulseaudio::protocol::{
    ChannelMap, Command, CreatePlaybackStreamReply, CreateRecordStreamReply, LatencyParams,
    PlaybackLatency, PlaybackStreamParams, RecordStreamParams, SampleFormat, SampleSpec,
    stream::{BufferAttr, StreamFlags},
};

use super::{
    endpoint::{Endpoint, Failed, Heard, Render, Running, no_loudspeaker, no_microphone},
    pulse_link::{Link, Message},
};
use crate::{AudioError, SampleRate};

const RATE: SampleRate = SampleRate::FULL;
const SAMPLE_SIZE: usize = size_of::<f32>();
const SPEC: SampleSpec =
    SampleSpec { format: SampleFormat::Float32Le, channels: 1, sample_rate: RATE.hz() };
/// Captured sound is sent this often. The server keeps all that we are late for.
const FRAGMENT: Duration = Duration::from_millis(20);
/// Sound on its way to the loudspeaker, device included, and how much is topped up at a time.
const PLAYBACK_BUFFER: Duration = Duration::from_millis(40);
const TOP_UP: Duration = Duration::from_millis(10);
/// How often the server is asked for its latency.
const POLL: Duration = Duration::from_millis(100);

pub(super) struct Device {
    name: CString,
}

impl Device {
    /// The source or sink called `name`.
    pub(super) fn named(name: &str) -> Box<dyn Endpoint> {
        Box::new(Self { name: CString::new(name).unwrap_or_default() })
    }
}

impl Endpoint for Device {
    fn rate(&self) -> SampleRate {
        RATE
    }

    fn record(&self, mut heard: Heard, failed: Failed) -> Result<Running, AudioError> {
        let parameters = RecordStreamParams {
            source_name: Some(self.name.clone()),
            sample_spec: SPEC,
            channel_map: ChannelMap::mono(),
            buffer_attr: BufferAttr { fragment_size: bytes_in(FRAGMENT), ..Default::default() },
            flags: StreamFlags { adjust_latency: true, ..Default::default() },
            ..Default::default()
        };
        let mut link = Link::open().map_err(no_microphone)?;
        let create = Command::CreateRecordStream(parameters);
        link.ask::<CreateRecordStreamReply>(&create).map_err(no_microphone)?;
        let mut samples = Vec::new();
        let step = move |link: &mut Link| {
            if let Message::Sound(bytes) = link.receive()? {
                samples.clear();
                samples.extend(bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)));
                heard(&samples);
            }
            Ok(())
        };
        link.run(step, failed).map_err(no_microphone)
    }

    fn play(&self, mut render: Render, failed: Failed) -> Result<Running, AudioError> {
        let parameters = PlaybackStreamParams {
            sink_name: Some(self.name.clone()),
            sample_spec: SPEC,
            channel_map: ChannelMap::mono(),
            buffer_attr: BufferAttr {
                target_length: bytes_in(PLAYBACK_BUFFER),
                minimum_request_length: bytes_in(TOP_UP),
                pre_buffering: bytes_in(TOP_UP),
                ..Default::default()
            },
            flags: StreamFlags { adjust_latency: true, ..Default::default() },
            ..Default::default()
        };
        let mut link = Link::open().map_err(no_loudspeaker)?;
        let CreatePlaybackStreamReply { channel, requested_bytes, .. } =
            link.ask(&Command::CreatePlaybackStream(parameters)).map_err(no_loudspeaker)?;
        // A sample of the stream, and when it is heard.
        let (mut sample, mut heard_at) = (0, Instant::now());
        let (mut samples, mut written) = (Vec::new(), 0_usize);
        let (mut wanted, mut asked) = (requested_bytes as usize, Instant::now());
        let step = move |link: &mut Link| {
            if wanted >= SAMPLE_SIZE {
                let due = heard_at + RATE.duration_of(written.wrapping_sub(sample));
                samples.resize(wanted / SAMPLE_SIZE, 0.0);
                render(&mut samples, due.duration_since(Instant::now()));
                link.send_sound(channel, &samples)?;
                (written, wanted) = (written.wrapping_add(samples.len()), wanted % SAMPLE_SIZE);
            }
            if asked.elapsed() >= POLL {
                asked = Instant::now();
                let question = LatencyParams { channel, now: SystemTime::now() };
                link.send(&Command::GetPlaybackLatency(question))?;
            }
            match link.receive()? {
                Message::Request(bytes) => wanted += bytes,
                Message::Reply(reply) => {
                    let timing: PlaybackLatency = reply.parse()?;
                    heard_at = Instant::now() + Duration::from_micros(timing.sink_usec);
                    let offset = timing.read_offset.min(timing.write_offset).max(0);
                    sample = (offset / SAMPLE_SIZE as i64) as usize;
                }
                Message::Sound(_) | Message::Other => {}
            }
            Ok(())
        };
        link.run(step, failed).map_err(no_loudspeaker)
    }
}

fn bytes_in(duration: Duration) -> u32 {
    (RATE.samples_in(duration) * SAMPLE_SIZE) as u32
}
