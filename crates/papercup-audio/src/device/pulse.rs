//! The devices of a PulseAudio or PipeWire server.

use std::{ffi::CString, io, mem, thread, time::Duration};

use pulseaudio::protocol::{Command, ServerInfo, SinkInfoList, SourceInfoList};

use super::{
    Device, Devices,
    endpoint::{Failed, NONE, Running, absent, no_loudspeaker, no_microphone},
    pulse_link::{self, Link},
    route,
};
use crate::AudioError;

/// How often the server is asked whether the devices are still there.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// What the server offers when there is no sound card.
const DUMMY_SINK: &str = "auto_null";

pub(super) fn answers() -> bool {
    Link::open().inspect_err(|error| tracing::debug!(%error, "no sound server")).is_ok()
}

/// The names of the default source and sink.
pub(super) fn defaults() -> pulse_link::Result<(Option<String>, Option<String>)> {
    defaults_on(&mut Link::open()?)
}

pub(super) fn devices() -> Result<Devices, AudioError> {
    Link::open().and_then(|mut link| devices_on(&mut link)).map_err(no_microphone)
}

pub(super) fn microphone(id: Option<&str>) -> Result<String, AudioError> {
    if let Some(id) = id {
        return among(devices()?.microphones, id).map_err(no_microphone);
    }
    let (source, sink) = defaults().map_err(no_microphone)?;
    // With no microphone, the default source is the loudspeaker's own sound.
    let monitor = sink.map(|sink| format!("{sink}.monitor"));
    source.filter(|source| Some(source) != monitor.as_ref()).ok_or_else(|| no_microphone(NONE))
}

pub(super) fn loudspeaker(id: Option<&str>) -> Result<String, AudioError> {
    if let Some(id) = id {
        return among(devices()?.loudspeakers, id).map_err(no_loudspeaker);
    }
    let (_, sink) = defaults().map_err(no_loudspeaker)?;
    sink.filter(|sink| sink != DUMMY_SINK).ok_or_else(|| no_loudspeaker(NONE))
}

/// When the last microphone or loudspeaker is unplugged, the server moves its stream to a
/// monitor or the dummy sink, and the call would go on deaf or mute.
pub(super) fn watch_devices(failed: Failed) -> Result<Running, AudioError> {
    let mut link = Link::open().map_err(no_microphone)?;
    let (at_first, mut was_missing) = (devices_on(&mut link).map_err(no_microphone)?, false);
    let look = move |link: &mut Link| {
        thread::sleep(BETWEEN_LOOKS);
        let now = match devices_on(link) {
            Ok(now) => now,
            Err(error) if error.is::<io::Error>() => return Err(error),
            // A list that cannot be read is no reason to end a call that works.
            Err(error) => {
                tracing::debug!(%error, "could not list the devices");
                return Ok(());
            }
        };
        let kinds = [
            ("microphone", &at_first.microphones, now.microphones),
            ("loudspeaker", &at_first.loudspeakers, now.loudspeakers),
        ];
        let missing = kinds.iter().find(|(_, then, now)| !then.is_empty() && now.is_empty());
        // A headset is away for a moment as it changes its profile.
        match (mem::replace(&mut was_missing, missing.is_some()), missing) {
            (true, Some((kind, ..))) => Err(format!("no {kind} is left").into()),
            _ => Ok(()),
        }
    };
    link.run(look, failed).map_err(no_microphone)
}

fn defaults_on(link: &mut Link) -> pulse_link::Result<(Option<String>, Option<String>)> {
    let info: ServerInfo = link.ask(&Command::GetServerInfo)?;
    Ok((info.default_source_name.map(text), info.default_sink_name.map(text)))
}

/// Leaves out monitors, the dummy sink and the routes of calls.
fn devices_on(link: &mut Link) -> pulse_link::Result<Devices> {
    let (source, sink) = defaults_on(link)?;
    let entry = |name, description: Option<CString>, default: &Option<String>| {
        let id = text(name);
        let is_default = Some(&id) == default.as_ref();
        let name = description.map_or_else(|| id.clone(), text);
        let is_real = id != DUMMY_SINK && !id.starts_with(route::PREFIX);
        is_real.then_some(Device { id, name, is_default })
    };
    let sources = link.ask::<SourceInfoList>(&Command::GetSourceInfoList)?.into_iter();
    let sinks = link.ask::<SinkInfoList>(&Command::GetSinkInfoList)?.into_iter();
    let sources = sources.filter(|info| info.monitor_of_sink_index.is_none());
    Ok(Devices {
        microphones: sources.filter_map(|it| entry(it.name, it.description, &source)).collect(),
        loudspeakers: sinks.filter_map(|it| entry(it.name, it.description, &sink)).collect(),
    })
}

fn text(name: CString) -> String {
    name.to_string_lossy().into_owned()
}

fn among(devices: Vec<Device>, id: &str) -> Result<String, String> {
    devices.into_iter().map(|device| device.id).find(|it| it == id).ok_or_else(|| absent(id))
}
