//! The screen's call, if there is one.

mod command;
mod previews;
mod settings;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use papercup_agent::{Command, Engine, News, SpeakerAgent};
use papercup_audio::device::{self, EchoControl};
use papercup_call::{Call, CallEvent, CallHandle};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use super::{
    CallFlags, Outbox, outbox,
    ui::{Kind, Update},
};
use crate::{
    call_choices::CallChoices, calls::Calls, context::Context, desk, settings::Settings, turn_view,
};

const WAITING_EVENTS: usize = 1024;

pub(super) struct Phone {
    settings: Arc<Settings>,
    calls: Calls,
    outbox: Outbox,
    flags: CallFlags,
    live: Mutex<Option<Live>>,
    /// Kept until it has ended, so that no exit leaves the devices half closed.
    task: tokio::sync::Mutex<Option<JoinHandle<()>>>,
}

struct Live {
    handle: CallHandle,
    /// Dropping it hangs up, and it is closed when the call is over.
    hang_up: oneshot::Sender<()>,
    wiring: Wiring,
}

/// What a call runs on.
#[derive(Clone)]
struct Wiring {
    engine: Engine,
    devices: device::Options,
    echo_control: EchoControl,
    choices: CallChoices,
}

impl Phone {
    pub(super) fn new(context: &Context, outbox: Outbox, flags: CallFlags) -> Result<Self> {
        let (settings, calls) = (context.settings.clone(), Calls::new(context)?);
        Ok(Self { settings, calls, outbox, flags, live: None.into(), task: None.into() })
    }

    pub(super) fn commands(self: &Arc<Self>) -> Vec<Arc<dyn Command>> {
        vec![Arc::new(command::Voice::new(self.clone()))]
    }

    pub(super) fn call(&self) -> Option<CallHandle> {
        self.with_live(|live| live.handle.clone())
    }

    /// Starts a call in place of any other. The microphone stays as muted as it was.
    pub(super) async fn start(self: &Arc<Self>, agent: &SpeakerAgent) -> Result<()> {
        let choices = CallChoices::load(agent.switchboard().store()).await?;
        let calls = choices.voices(&self.calls, &self.settings);
        let (call, ()) = tokio::try_join!(calls.prepare(agent), desk::check_login(agent))?;
        let handle = call.handle();
        if let Some(earlier) = self.call() {
            handle.set_muted(earlier.is_muted() || earlier.is_talking());
        }
        self.stop().await;

        let mut task = self.task.lock().await;
        let devices = choices.devices(self.flags.headset).await?;
        let (line, echo_control) = device::line(devices.clone(), Call::CAPTURE_RATE).await?;
        let engine = agent.session().settings.engine.unwrap_or_default();
        let (hang_up, hung_up) = oneshot::channel();
        let wiring = Wiring { engine, devices, echo_control, choices };
        *self.live() = Some(Live { handle, hang_up, wiring });

        let (phone, agent) = (self.clone(), agent.clone());
        *task = Some(tokio::spawn(async move {
            let (events, received) = mpsc::channel(WAITING_EVENTS);
            let held = call.run(line, events, async { _ = hung_up.await });
            if let (Err(error), ()) = tokio::join!(held, phone.relay(&agent, received)) {
                let problem = format!("the call ended: {error}; /voice starts another");
                phone.outbox.line(Kind::Problem, problem).await;
            }
        }));
        Ok(())
    }

    pub(super) async fn stop(&self) {
        *self.live() = None;
        let mut task = self.task.lock().await;
        if let Some(running) = &mut *task {
            running.await.ok();
        }
        *task = None;
    }

    async fn relay(&self, agent: &SpeakerAgent, mut events: mpsc::Receiver<CallEvent>) {
        while let Some(event) = events.recv().await {
            let update = match event {
                CallEvent::Engine(engine) => {
                    self.with_live(|live| live.wiring.engine = engine);
                    Update::Engine(engine.to_string())
                }
                CallEvent::State(state) => Update::CallState(state.to_string()),
                CallEvent::Heard(words) => Update::Line(Kind::You, words),
                CallEvent::Voice { text, is_final: false } => Update::Caption(text),
                CallEvent::Voice { text, is_final: true } => {
                    self.outbox.send(Update::Caption(String::new())).await;
                    Update::Line(Kind::Voice, text)
                }
                CallEvent::Agent(event) => {
                    match outbox::of_turn(event, agent.session().preferences.streaming) {
                        Some(update) => update,
                        None => continue,
                    }
                }
                CallEvent::Latency(latency) => Update::Latency(latency),
                CallEvent::Timing(timing) if self.flags.timings => {
                    Update::Line(Kind::Note, turn_view::stages(timing))
                }
                CallEvent::News(News::Bulletin(bulletin)) => outbox::of_bulletin(&bulletin),
                CallEvent::Notice(notice) => Update::Line(Kind::Note, notice),
                CallEvent::Problem(problem) => Update::Line(Kind::Problem, problem.to_string()),
                _ => continue,
            };
            self.outbox.send(update).await;
        }
    }

    fn with_live<T>(&self, read: impl FnOnce(&mut Live) -> T) -> Option<T> {
        self.live().as_mut().filter(|live| !live.hang_up.is_closed()).map(read)
    }

    fn live(&self) -> MutexGuard<'_, Option<Live>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
