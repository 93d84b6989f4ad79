//! The thread that opens the devices, watches them and cleans up. All of that blocks.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::{sync::oneshot, time::timeout};

use super::{
    Devices, EchoControl, Options,
    canceller::Canceller,
    endpoint::{Endpoint, Failed, Running},
    system::System,
};
use crate::{AudioError, Capture, Hangup, Loudspeaker, Microphone, Playback, SampleRate, blocking};

/// Long enough to answer the system's question about access to the microphone.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
/// A loudspeaker takes silence too, so this long without a callback means that it is broken.
const STALL: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the sound system does not answer";

enum Ending {
    Closed,
    Failed(String),
}

/// What the devices' callbacks work on. Each holds the lock for well under a millisecond.
#[derive(Default)]
struct Ends {
    microphone: Option<Microphone>,
    loudspeaker: Option<Loudspeaker>,
    canceller: Option<Canceller>,
    last_render: Option<Instant>,
}

#[derive(Clone)]
struct Shared {
    ends: Arc<Mutex<Ends>>,
    /// Holds one message: the first ending counts.
    ending: SyncSender<Ending>,
}

impl Shared {
    fn ends(&self) -> MutexGuard<'_, Ends> {
        self.ends.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fail(&self, reason: String) {
        let _ = self.ending.try_send(Ending::Failed(reason));
    }

    fn heard(&self, samples: &[f32]) {
        let Ends { microphone: Some(microphone), canceller, .. } = &mut *self.ends() else {
            return;
        };
        let Some(canceller) = canceller else {
            return microphone.push(samples);
        };
        if let Err(error) = canceller.heard(samples, |clean| microphone.push(clean)) {
            self.fail(format!("echo cancellation failed ({error})"));
        }
    }

    fn render(&self, out: &mut [f32], latency: Duration) {
        let ends = &mut *self.ends();
        ends.last_render = Some(Instant::now());
        match &mut ends.loudspeaker {
            Some(loudspeaker) => _ = loudspeaker.render(out, latency),
            None => out.fill(0.0),
        }
        if let Some(Err(error)) = ends.canceller.as_mut().map(|c| c.played(out)) {
            self.fail(format!("echo cancellation failed ({error})"));
        }
    }

    fn on_error(&self) -> Failed {
        let shared = self.clone();
        Box::new(move |error| {
            shared.fail(format!("the device or sound server went away ({error})"))
        })
    }
}

pub(super) struct Session {
    streams: Vec<Running>,
    system: System,
    shared: Shared,
}

/// Runs `open` on a new session's thread.
pub(super) async fn start<T: Send + 'static>(
    open: impl FnOnce(&mut Session) -> Result<T, AudioError> + Send + 'static,
) -> Result<(T, Hangup), AudioError> {
    let (ending, ended) = mpsc::sync_channel(1);
    let (opened_tx, opened) = oneshot::channel();
    let (closed_tx, closed) = mpsc::sync_channel(1);
    let shared = Shared { ends: Arc::default(), ending: ending.clone() };
    thread::spawn(move || {
        // ALSA prints its complaints on stderr unless this thread has a place for them.
        #[cfg(target_os = "linux")]
        let _alsa_messages = alsa::Output::local_error_handler();
        let mut session = Session { streams: Vec::new(), system: System::connect(), shared };
        let result = open(&mut session);
        let is_open = result.is_ok();
        let _ = opened_tx.send(result);
        if is_open {
            session.watch(&ended);
        }
        let _ = closed_tx.send(session.close());
    });

    let mut handle = Handle { ending, closed: Some(closed) };
    let hangup = Hangup::new(blocking(move || handle.close()));
    let error = match timeout(OPEN_TIMEOUT, opened).await {
        Ok(Ok(Ok(opened))) => return Ok((opened, hangup)),
        Ok(Ok(Err(error))) => error,
        _ => AudioError::Lost(NO_ANSWER.into()),
    };
    let _ = hangup.close().await;
    Err(error)
}

struct Handle {
    ending: SyncSender<Ending>,
    closed: Option<Receiver<Result<(), AudioError>>>,
}

impl Handle {
    fn close(&mut self) -> Result<(), AudioError> {
        let Some(closed) = self.closed.take() else {
            return Ok(());
        };
        let _ = self.ending.try_send(Ending::Closed);
        (closed.recv_timeout(CLOSE_TIMEOUT)).unwrap_or(Err(AudioError::Lost(NO_ANSWER.into())))
    }
}

impl Drop for Handle {
    /// Waits, or a program on its way out would leave the sound server's canceller behind.
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::warn!("{error}");
        }
    }
}

impl Session {
    pub(super) fn devices(&self) -> Result<Devices, AudioError> {
        self.system.devices()
    }

    pub(super) fn open_loudspeaker(&mut self, id: Option<&str>) -> Result<Playback, AudioError> {
        self.play(&*self.system.loudspeaker(id)?)
    }

    pub(super) fn open_line(
        &mut self,
        options: &Options,
        rate: SampleRate,
    ) -> Result<(Capture, Playback, EchoControl), AudioError> {
        let (input, output, echo) = self.system.duplex(options)?;
        let mut microphone_rate = input.rate();
        if let EchoControl::InProcess { .. } = echo {
            microphone_rate = Canceller::rate_for(rate);
            let canceller = Canceller::new(input.rate(), output.rate(), microphone_rate);
            self.shared.ends().canceller = Some(canceller);
        }
        let playback = self.play(&*output)?;
        let shared = self.shared.clone();
        let heard = Box::new(move |samples: &[f32]| shared.heard(samples));
        self.streams.push(input.record(heard, self.shared.on_error())?);
        let (capture, microphone) = Capture::new(microphone_rate, rate);
        self.shared.ends().microphone = Some(microphone);
        self.streams.extend(self.system.watch_devices(self.shared.on_error())?);
        Ok((capture, playback, echo))
    }

    fn play(&mut self, output: &dyn Endpoint) -> Result<Playback, AudioError> {
        let (playback, loudspeaker) = Playback::new(output.rate());
        self.shared.ends().loudspeaker = Some(loudspeaker);
        let shared = self.shared.clone();
        let render = Box::new(move |out: &mut [f32], latency| shared.render(out, latency));
        self.streams.push(output.play(render, self.shared.on_error())?);
        Ok(playback)
    }

    /// Waits for the end of the line, and tells both of its halves.
    fn watch(&self, ended: &Receiver<Ending>) {
        let mut last_render = None;
        let ending = loop {
            match ended.recv_timeout(STALL) {
                Ok(ending) => break ending,
                Err(RecvTimeoutError::Disconnected) => break Ending::Closed,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let latest = self.shared.ends().last_render;
            if std::mem::replace(&mut last_render, latest) == latest {
                break Ending::Failed("the loudspeaker has stopped taking sound".into());
            }
        };
        let Ends { microphone, loudspeaker, .. } = std::mem::take(&mut *self.shared.ends());
        match ending {
            Ending::Closed => microphone.into_iter().for_each(Microphone::finish),
            Ending::Failed(reason) => {
                let reason = format!("{reason}; check the sound settings and call again");
                if let Some(microphone) = microphone {
                    microphone.fail(AudioError::Lost(reason.clone()));
                }
                if let Some(loudspeaker) = loudspeaker {
                    loudspeaker.fail(reason);
                }
            }
        }
    }

    fn close(self) -> Result<(), AudioError> {
        // Streams first, or a sound server would move them to the bare devices.
        drop(self.streams);
        self.system.close()
    }
}
