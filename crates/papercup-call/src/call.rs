use std::sync::Arc;

use papercup_agent::{Engine, SpeakerAgent};
use papercup_audio::{Line, SampleRate};
use papercup_speech::{SpeechGate, Synthesizer, Transcriber, TurnDetector};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    CallError, CallEvent, CallHandle, RealtimeOptions,
    event::Reporter,
    handle::Request,
    inbox::Inbox,
    local::{self, ClosingWord, Ears, Listener},
    questions::Questions,
    realtime::{self, Handover},
};

/// A call that is ready to run on a line, on the engine that its session has chosen.
pub struct Call {
    agent: SpeakerAgent,
    ears: Ears,
    synthesizer: Arc<dyn Synthesizer>,
    realtime: Option<RealtimeOptions>,
    questions: Questions,
    handle: CallHandle,
    requests: mpsc::Receiver<Request>,
}

impl Call {
    /// The rate at which a call's line must capture.
    pub const CAPTURE_RATE: SampleRate = SampleRate::SPEECH;

    /// A call with `agent`. Several calls can share the same models.
    pub fn new(
        agent: SpeakerAgent,
        transcriber: Arc<dyn Transcriber>,
        synthesizer: Arc<dyn Synthesizer>,
    ) -> Self {
        let (handle, requests) = CallHandle::new(agent.clone());
        let (gate, questions) = (SpeechGate::default().for_one_caller(), Questions::default());
        let ears = Ears {
            gate,
            transcriber,
            turn_detector: None,
            closing_word: None,
            names: Arc::default(),
        };
        Self { agent, ears, synthesizer, realtime: None, questions, handle, requests }
    }

    /// Uses another voice detector, or other thresholds, on the local engine. Other people are kept
    /// out only by a gate [for one caller](SpeechGate::for_one_caller), as the default is.
    #[must_use]
    pub fn with_gate(mut self, gate: SpeechGate) -> Self {
        self.ears.gate = gate;
        self
    }

    /// Also judges by their sound whether the caller has finished, on the local engine. Either
    /// that or the words can earn them time to think.
    #[must_use]
    pub fn with_turn_detector(mut self, detector: Arc<dyn TurnDetector>) -> Self {
        self.ears.turn_detector = Some(detector);
        self
    }

    /// Lets the caller end a turn with a word or phrase such as "over", on the local engine, even
    /// in noise that never stops. A silence then ends it only after 4 s. A phrase without letters
    /// or digits turns this off.
    #[must_use]
    pub fn with_closing_word(mut self, phrase: &str) -> Self {
        self.ears.closing_word = ClosingWord::new(phrase);
        self
    }

    /// How to reach OpenAI Realtime. Without this, a session that has chosen it is told so and
    /// gets the local engine.
    #[must_use]
    pub fn with_realtime(mut self, options: RealtimeOptions) -> Self {
        self.realtime = Some(options);
        self
    }

    /// Lets a spoken yes allow a shell command, which otherwise takes a key or a button.
    #[must_use]
    pub fn with_spoken_command_approval(mut self, allowed: bool) -> Self {
        self.questions.allow_commands = allowed;
        self
    }

    /// For typing into the call, muting it and so on. Like the call, it keeps the agent running.
    pub fn handle(&self) -> CallHandle {
        self.handle.clone()
    }

    /// Holds the call until `hang_up` resolves, or until the line's input has ended and the last
    /// reply has been spoken. Then it closes the line, and cancels any turn that it was telling.
    ///
    /// Keep reading `events`, or drop their receiver: a full queue holds up the call.
    ///
    /// # Errors
    /// If the line fails or the agent has stopped. Anything less is a [`CallEvent::Problem`].
    ///
    /// # Panics
    /// If the line does not capture at [`CAPTURE_RATE`](Self::CAPTURE_RATE).
    pub async fn run(
        self,
        line: Line,
        events: mpsc::Sender<CallEvent>,
        hang_up: impl Future<Output = ()>,
    ) -> Result<(), CallError> {
        let Line { mut capture, playback, hangup } = line;
        assert_eq!(capture.rate(), Self::CAPTURE_RATE, "the line captures at the wrong rate");
        let (engine, microphone) = (self.agent.session().settings.engine, self.handle.microphone());
        let mut inbox = Inbox::new(self.agent, self.requests, Reporter(events), self.questions);
        let conversation = async move {
            if engine == Some(Engine::Realtime) {
                let held =
                    realtime::hold(self.realtime, &mut capture, &playback, &microphone, &mut inbox);
                if held.await? == Handover::CallIsOver {
                    return Ok(());
                }
            }
            inbox.reporter.send(CallEvent::Engine(Engine::Local)).await;
            let (board, settings) =
                (inbox.agent.switchboard().clone(), inbox.agent.session().settings);
            let names = self.ears.names.clone();
            let gather = async move {
                let found = board.project_names(&settings).await;
                names.set(found.into()).ok()
            };
            let _gathering = AbortOnDropHandle::new(tokio::spawn(gather));
            let listener = Listener::new(capture, microphone, self.ears);
            local::hold(listener, self.synthesizer, playback, inbox).await
        };
        let outcome = tokio::select! {
            outcome = conversation => outcome,
            () = hang_up => Ok(()),
        };
        let closed = hangup.close().await;
        outcome.and(closed.map_err(CallError::from))
    }
}
