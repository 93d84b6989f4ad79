//! The voices and devices that the user has picked for calls on this machine.

use anyhow::Result;
use papercup_agent::{Engine, Store};
use papercup_audio::device::{self, Device};
use serde::{Deserialize, Serialize};

use crate::{
    calls::Calls,
    settings::{LOCAL_VOICE, REALTIME_VOICE, Settings},
    terminal,
};

const TOPIC: &str = "terminal";
const KEY: &str = "call";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallChoices {
    pub(crate) microphone: Option<String>,
    pub(crate) loudspeaker: Option<String>,
    local_voice: Option<String>,
    realtime_voice: Option<String>,
}

impl CallChoices {
    pub(crate) async fn load(store: &Store) -> Result<Self> {
        Ok(store.memo(TOPIC, KEY).await?.unwrap_or_default())
    }

    pub(crate) async fn save(&self, store: &Store) -> Result<()> {
        Ok(store.set_memo(TOPIC, KEY, Some(self.clone())).await?)
    }

    pub(crate) fn set_voice(&mut self, engine: Engine, voice: String) {
        match engine {
            Engine::Realtime => self.realtime_voice = Some(voice),
            _ => self.local_voice = Some(voice),
        }
    }

    /// `calls` with the picked voices, except where a setting names one.
    pub(crate) fn voices(&self, calls: &Calls, settings: &Settings) -> Calls {
        let mut calls = calls.clone();
        if let (Some(voice), None) = (&self.local_voice, settings.get(&LOCAL_VOICE)) {
            calls.set_local_voice(voice);
        }
        let voice = self.realtime_voice.as_ref().and_then(|name| name.parse().ok());
        if let (Some(options), Some(voice), None) =
            (&mut calls.realtime, voice, settings.get(&REALTIME_VOICE))
        {
            options.session.voice = voice;
        }
        calls
    }

    /// The picked devices. For one that is not connected the user is told, and gets the default.
    pub(crate) async fn devices(&self, headset: bool) -> Result<device::Options> {
        let (mut microphone, mut loudspeaker) = (self.microphone.clone(), self.loudspeaker.clone());
        if microphone.is_some() || loudspeaker.is_some() {
            let listed = device::list().await?;
            for (id, devices) in
                [(&mut microphone, listed.microphones), (&mut loudspeaker, listed.loudspeakers)]
            {
                if let Some(gone) = id.take_if(|id| devices.iter().all(|device| device.id != *id)) {
                    terminal::note(format!("`{gone}` is not connected, so the default is used"))
                        .await;
                }
            }
        }
        Ok(device::Options { headset, microphone, loudspeaker })
    }
}

/// What to call the device with this id, or the default.
pub(crate) fn name_of(devices: &[Device], id: Option<&str>) -> String {
    let found = devices.iter().find(|device| id.map_or(device.is_default, |id| device.id == id));
    match (id, found) {
        (Some(_), Some(device)) => device.name.clone(),
        (Some(id), None) => format!("{id} (not connected)"),
        (None, Some(device)) => format!("default ({})", device.name),
        (None, None) => "default".into(),
    }
}
