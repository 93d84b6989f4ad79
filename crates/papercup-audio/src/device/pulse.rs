//! Streams on a PulseAudio or PipeWire server.
//!
//! They use the protocol crate under cpal's PulseAudio host, and not that host, because it ties
//! the size of the server's buffers to the period. With a short period, a busy machine then
//! loses captured sound, and the server wakes every half millisecond.

use std::{
    ffi::CString,
    fmt::Display,
    mem,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use futures_executor::block_on;
use nix::sys::signal::{SigSet, SigmaskHow::SIG_BLOCK};
use pulseaudio::{
    Client, ClientError,
    protocol::{
        ChannelMap, Command, CreatePlaybackStreamReply, CreateRecordStreamReply, LatencyParams,
        PlaybackLatency, PlaybackStreamParams, RecordStreamParams, SampleFormat, SampleSpec,
        stream::{BufferAttr, StreamFlags},
    },
};

use super::{
    Devices,
    endpoint::{
        Endpoint, Failed, Heard, NONE, Render, Running, absent, no_loudspeaker, no_microphone,
    },
    pulse_link::{self, Link, Message, Plug},
    route,
};
use crate::{AudioError, SampleRate};

const RATE: SampleRate = SampleRate::FULL;
const SAMPLE_SIZE: usize = size_of::<f32>();
const SPEC: SampleSpec =
    SampleSpec { format: SampleFormat::Float32Le, channels: 1, sample_rate: RATE.hz() };
/// Captured sound is sent this often. The server keeps all that we are late for. Waking for each
/// message is most of what a silent call costs.
const FRAGMENT: Duration = Duration::from_millis(20);
/// Sound on its way to the loudspeaker, device included, and how much is topped up at a time.
const PLAYBACK_BUFFER: Duration = Duration::from_millis(40);
const TOP_UP: Duration = Duration::from_millis(10);
/// How often the server is asked for its latency.
const POLL: Duration = Duration::from_millis(100);
/// How often it is asked whether the devices are still there.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// What the server offers when there is no sound card.
const DUMMY_SINK: &str = "auto_null";

pub(super) struct Server {
    client: Client,
    _plug: Plug,
}

impl Server {
    /// Connects to the user's server, if one answers.
    pub(super) fn connect() -> Option<Self> {
        let connect = || -> pulse_link::Result<Self> {
            let (socket, cookie) = pulse_link::dial()?;
            let _plug = Plug(socket.try_clone()?);
            // The client's thread inherits this mask. A signal handled there would end it.
            let mask = SigSet::all().thread_swap_mask(SIG_BLOCK)?;
            let client = Client::new_unix(c"papercup", socket, Some(cookie));
            mask.thread_set_mask()?;
            Ok(Self { client: client?, _plug })
        };
        connect().inspect_err(|error| tracing::debug!(%error, "no sound server")).ok()
    }

    /// The names of the default source and sink.
    pub(super) fn defaults(&self) -> Result<(Option<String>, Option<String>), ClientError> {
        defaults(&self.client)
    }

    pub(super) fn devices(&self) -> Result<Devices, AudioError> {
        devices(&self.client)
    }

    /// When the last microphone or loudspeaker is unplugged, the server moves its stream to a
    /// monitor or the dummy sink, and the call would go on deaf or mute.
    pub(super) fn watch_devices(&self, failed: Failed) -> Result<Running, AudioError> {
        let (client, at_first, mut was_missing) = (self.client.clone(), self.devices()?, false);
        let look = move || {
            // The streams report a server that has gone.
            let Ok(now) = devices(&client) else { return Ok(()) };
            let kinds = [
                ("microphone", &at_first.microphones, now.microphones),
                ("loudspeaker", &at_first.loudspeakers, now.loudspeakers),
            ];
            let missing = kinds.iter().find(|(_, then, now)| !then.is_empty() && now.is_empty());
            // A headset is away for a moment as it changes its profile.
            match (mem::replace(&mut was_missing, missing.is_some()), missing) {
                (true, Some((kind, ..))) => Err(format!("no {kind} is left")),
                _ => Ok(()),
            }
        };
        Ok(poll(BETWEEN_LOOKS, look, failed))
    }

    pub(super) fn microphone(&self, id: Option<&str>) -> Result<String, AudioError> {
        if let Some(id) = id {
            return among(self.devices()?.microphones, id).map_err(no_microphone);
        }
        let (source, sink) = self.defaults().map_err(no_microphone)?;
        // With no microphone, the default source is the loudspeaker's own sound.
        let monitor = sink.map(|sink| format!("{sink}.monitor"));
        source.filter(|source| Some(source) != monitor.as_ref()).ok_or_else(|| no_microphone(NONE))
    }

    pub(super) fn loudspeaker(&self, id: Option<&str>) -> Result<String, AudioError> {
        if let Some(id) = id {
            return among(self.devices()?.loudspeakers, id).map_err(no_loudspeaker);
        }
        let (_, sink) = self.defaults().map_err(no_loudspeaker)?;
        sink.filter(|sink| sink != DUMMY_SINK).ok_or_else(|| no_loudspeaker(NONE))
    }

    /// The source or sink called `name`.
    pub(super) fn device(&self, name: &str) -> Box<dyn Endpoint> {
        let name = CString::new(name).unwrap_or_default();
        Box::new(Device { name })
    }
}

fn defaults(client: &Client) -> Result<(Option<String>, Option<String>), ClientError> {
    let info = block_on(client.server_info())?;
    Ok((info.default_source_name.map(text), info.default_sink_name.map(text)))
}

/// Leaves out monitors, the dummy sink and the routes of calls.
fn devices(client: &Client) -> Result<Devices, AudioError> {
    let (source, sink) = defaults(client).map_err(no_microphone)?;
    let entry = |name, description: Option<CString>, default: &Option<String>| {
        let id = text(name);
        let is_default = Some(&id) == default.as_ref();
        let name = description.map_or_else(|| id.clone(), text);
        let is_real = id != DUMMY_SINK && !id.starts_with(route::PREFIX);
        is_real.then_some(super::Device { id, name, is_default })
    };
    let sources = block_on(client.list_sources()).map_err(no_microphone)?.into_iter();
    let sinks = block_on(client.list_sinks()).map_err(no_loudspeaker)?.into_iter();
    let sources = sources.filter(|info| info.monitor_of_sink_index.is_none());
    Ok(Devices {
        microphones: sources.filter_map(|it| entry(it.name, it.description, &source)).collect(),
        loudspeakers: sinks.filter_map(|it| entry(it.name, it.description, &sink)).collect(),
    })
}

fn text(name: CString) -> String {
    name.to_string_lossy().into_owned()
}

fn among(devices: Vec<super::Device>, id: &str) -> Result<String, String> {
    devices.into_iter().map(|device| device.id).find(|it| it == id).ok_or_else(|| absent(id))
}

struct Device {
    name: CString,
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

/// Calls `ask` regularly, until it fails or the result is dropped.
fn poll<E: Display>(
    period: Duration,
    mut ask: impl FnMut() -> Result<(), E> + Send + 'static,
    mut failed: Failed,
) -> Running {
    let (running, stopped) = mpsc::sync_channel::<()>(0);
    thread::spawn(move || {
        while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
            if let Err(error) = ask() {
                return failed(error.to_string());
            }
        }
    });
    Box::new(running)
}

fn bytes_in(duration: Duration) -> u32 {
    (RATE.samples_in(duration) * SAMPLE_SIZE) as u32
}
