//! Chooses between a sound server and the platform's own devices, and how echo is cancelled.

use super::{
    Devices, EchoControl, Options,
    endpoint::{Endpoint, Failed, Running},
    native,
};
#[cfg(target_os = "linux")]
use super::{
    pulse,
    pulse_stream::Device,
    route::{self, Route},
};
use crate::AudioError;

type Duplex = (Box<dyn Endpoint>, Box<dyn Endpoint>, EchoControl);

pub(super) enum System {
    Native,
    #[cfg(target_os = "linux")]
    Server(Option<Route>),
}

impl System {
    pub(super) fn connect() -> Self {
        #[cfg(target_os = "linux")]
        if pulse::answers() {
            route::remove_abandoned();
            return Self::Server(None);
        }
        Self::Native
    }

    pub(super) fn devices(&self) -> Result<Devices, AudioError> {
        match self {
            Self::Native => native::devices(),
            #[cfg(target_os = "linux")]
            Self::Server(_) => pulse::devices(),
        }
    }

    pub(super) fn loudspeaker(&self, id: Option<&str>) -> Result<Box<dyn Endpoint>, AudioError> {
        match self {
            Self::Native => native::loudspeaker(id),
            #[cfg(target_os = "linux")]
            Self::Server(_) => Ok(Device::named(&pulse::loudspeaker(id)?)),
        }
    }

    /// The microphone, the loudspeaker, and what is to keep one out of the other.
    pub(super) fn duplex(&mut self, options: &Options) -> Result<Duplex, AudioError> {
        let mut echo = EchoControl::Headset;
        let (input, output) = (options.microphone.as_deref(), options.loudspeaker.as_deref());
        match self {
            Self::Native => {
                if !options.headset {
                    let reason = "no PulseAudio or PipeWire server".into();
                    echo = EchoControl::InProcess { reason };
                }
                Ok((native::microphone(input)?, native::loudspeaker(output)?, echo))
            }
            #[cfg(target_os = "linux")]
            Self::Server(route) => {
                let (mut source, mut sink) =
                    (pulse::microphone(input)?, pulse::loudspeaker(output)?);
                if !options.headset {
                    echo = match Route::load(&source, &sink) {
                        Ok(loaded) => {
                            (*route, source, sink) = (Some(loaded.0), loaded.1, loaded.2);
                            EchoControl::SoundServer
                        }
                        Err(reason) => EchoControl::InProcess { reason },
                    };
                }
                Ok((Device::named(&source), Device::named(&sink), echo))
            }
        }
    }

    /// For a system whose streams outlive their devices.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn watch_devices(&self, failed: Failed) -> Result<Option<Running>, AudioError> {
        match self {
            Self::Native => Ok(None),
            #[cfg(target_os = "linux")]
            Self::Server(_) => pulse::watch_devices(failed).map(Some),
        }
    }

    pub(super) fn close(self) -> Result<(), AudioError> {
        match self {
            Self::Native => Ok(()),
            #[cfg(target_os = "linux")]
            Self::Server(route) => {
                route.map_or(Ok(()), |mut route| route.unload().map_err(AudioError::Unload))
            }
        }
    }
}
