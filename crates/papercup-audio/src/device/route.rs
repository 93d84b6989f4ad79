//! A private source and sink on the sound server, with its echo canceller between them.

use std::{
    process,
    time::{Duration, SystemTime},
};

use nix::{errno::Errno, sys::signal::kill, unistd::Pid};

use super::{
    pactl::{list, pactl},
    pulse,
};

/// Routes are named `papercup_<pid>_<creation time in nanoseconds>`.
pub(super) const PREFIX: &str = "papercup_";
/// A call connects to its route well within this time, and stays connected to the end.
const START_UP: Duration = Duration::from_secs(60);
/// Cancel echo and do nothing else. Analog gain control would turn the user's microphone volume
/// up and down, and noise suppression takes the edges off words. The extended filter
/// holds on to an echo whose delay wanders.
const AEC_ARGS: &str =
    "analog_gain_control=0 digital_gain_control=0 noise_suppression=0 extended_filter=1";
/// Without a role and with no priority, no other program's sound is drawn to the route.
const PROPERTIES: &str =
    "device.description=papercup device.intended_roles=none priority.session=0";

/// A loaded `module-echo-cancel`, which is unloaded on drop.
pub(super) struct Route {
    /// `None` once unloaded.
    name: Option<String>,
}

impl Route {
    /// Loads a route in front of two devices, and returns it with the names of its source and sink.
    pub(super) fn load(
        source_master: &str,
        sink_master: &str,
    ) -> Result<(Self, String, String), String> {
        let id = format!("{PREFIX}{}_{}", process::id(), since_epoch().as_nanos());
        let (source, sink) = (format!("{id}_source"), format!("{id}_sink"));
        let (usual_source, usual_sink) = pulse::defaults().map_err(|e| e.to_string())?;
        // Made first: a load that timed out may have happened all the same.
        let route = Self { name: Some(id) };
        pactl(&[
            "load-module",
            "module-echo-cancel",
            "aec_method=webrtc",
            &format!("aec_args='{AEC_ARGS}'"),
            "rate=48000 channels=1",
            &format!("source_name={source} source_properties='{PROPERTIES}'"),
            &format!("sink_name={sink} sink_properties='{PROPERTIES}'"),
            &format!("source_master={}", quoted(source_master)),
            &format!("sink_master={}", quoted(sink_master)),
        ])?;

        // Some servers make every new device the default.
        let (default_source, default_sink) = pulse::defaults().map_err(|e| e.to_string())?;
        if default_source.as_ref() == Some(&source) {
            pactl(&["--", "set-default-source", usual_source.as_deref().unwrap_or(source_master)])?;
        }
        if default_sink.as_ref() == Some(&sink) {
            pactl(&["--", "set-default-sink", usual_sink.as_deref().unwrap_or(sink_master)])?;
        }
        Ok((route, source, sink))
    }

    pub(super) fn unload(&mut self) -> Result<(), String> {
        // Looked up by name, since a server that has restarted gives old indices to new modules.
        match self.name.take() {
            Some(own) => unload_where(|name| Ok(name == own)),
            None => Ok(()),
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Err(reason) = self.unload() {
            tracing::debug!(reason, "could not unload the echo canceller");
        }
    }
}

/// Unloads the routes of calls that were killed.
pub(super) fn remove_abandoned() {
    if let Err(reason) = unload_where(|name| Ok(is_past_start_up(name) && !is_in_use(name)?)) {
        tracing::debug!(reason, "could not look for abandoned echo cancellers");
    }
}

/// A missing process alone proves nothing, since the owner may be in a container; nor does a
/// present one, since process ids are reused. It only shortens the wait.
fn is_past_start_up(name: &str) -> bool {
    let parsed = name.strip_prefix(PREFIX).and_then(|rest| {
        let (pid, created) = rest.split_once('_')?;
        Some((Pid::from_raw(pid.parse().ok()?), Duration::from_nanos(created.parse().ok()?)))
    });
    parsed.is_some_and(|(pid, created)| {
        kill(pid, None) == Err(Errno::ESRCH) || since_epoch() > created + START_UP
    })
}

fn is_in_use(name: &str) -> Result<bool, String> {
    let sink = format!("{name}_sink");
    let index = list("sinks")?.into_iter().find(|(_, name)| *name == sink).map(|(index, _)| index);
    Ok(list("sink-inputs")?.into_iter().any(|(_, sink)| Some(sink) == index))
}

fn unload_where(condition: impl Fn(&str) -> Result<bool, String>) -> Result<(), String> {
    for module in pactl(&["list", "short", "modules"])?.lines() {
        let mut words = module.split_whitespace();
        if let (Some(index), Some("module-echo-cancel")) = (words.next(), words.next())
            && let Some(name) =
                words.find_map(|w| w.strip_prefix("sink_name=")?.strip_suffix("_sink"))
            && condition(name)?
        {
            pactl(&["unload-module", index])?;
        }
    }
    Ok(())
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
