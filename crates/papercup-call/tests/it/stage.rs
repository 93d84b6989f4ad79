//! A line, ears, a voice and an agent that are all scripted.

use std::{
    iter::repeat_n,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use papercup_agent::{Engine, SessionSettings, SpeakerAgent, Store, Switchboard};
use papercup_audio::{Audio, Capture, Hangup, Line, Playback};
use papercup_backend::*;
use papercup_call::{Call, CallEvent};
use papercup_speech::{self as speech, GateOptions, SpeechGate, Transcript};
use tokio::{sync::mpsc, time::sleep};

pub(crate) const RATE: papercup_audio::SampleRate = Call::CAPTURE_RATE;
pub(crate) const FRAME: Duration = Duration::from_millis(10);
const SAMPLES_PER_MS: usize = 16;

/// Sound with no words.
pub(crate) const COUGH: &str = "";
/// Makes the transcriber fail.
pub(crate) const UNHEARABLE: &str = "(unhearable)";
/// Stands among the prompts where the agent was told to forget the last one.
pub(crate) const DISCARD: &str = "(discard)";
const VOCABULARY: [&str; 22] = [
    COUGH,
    "story",
    "stop",
    "hello",
    "ponder",
    "fail",
    "edit",
    "make",
    "yes",
    "no",
    "okay",
    "here",
    "to",
    "dawdle",
    "that",
    UNHEARABLE,
    "thai",
    "ตกลง",
    "ใช่",
    "ແມ່ນ",
    "ตกลงจะลบไฟล์นี้",
    "over",
];

pub(crate) enum Sound {
    /// Half a second of one word.
    Say(&'static str),
    /// Milliseconds of silence.
    Wait(usize),
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) prompts: Vec<String>,
    pub(crate) synthesized: Vec<String>,
    pub(crate) heard_ms: usize,
    pub(crate) events: Vec<CallEvent>,
}

thread_local! {
    // A backend's constructor takes no state, and each test has a thread of its own.
    static PROMPTS: Mutex<Vec<String>> = Mutex::default();
}

fn level(word: &str) -> f32 {
    (VOCABULARY.iter().position(|known| *known == word).unwrap() + 1) as f32 / 10.0
}

pub(crate) struct Ears;

impl speech::VoiceDetector for Ears {
    fn frame_len(&self) -> usize {
        RATE.samples_in(FRAME)
    }

    fn probability(&mut self, frame: &[f32]) -> f32 {
        f32::from(frame[0] > 0.0)
    }
}

#[async_trait]
impl speech::Transcriber for Ears {
    async fn transcribe_with(
        &self,
        mut audio: Audio,
        _: &speech::Hints,
    ) -> speech::Result<Transcript> {
        sleep(Duration::from_millis(100)).await;
        audio.samples.dedup();
        let word = |sample: &f32| VOCABULARY.into_iter().find(|word| level(word) == *sample);
        let words: Vec<_> = audio.samples.iter().filter_map(word).collect();
        if words.contains(&UNHEARABLE) {
            return Err(speech::SpeechError::Engine("it broke".into()));
        }
        let text = words.join(" ");
        Ok(Transcript { text, language: Some("en".into()), may_be_cut_off: false })
    }
}

/// Every clause takes one second.
#[derive(Default)]
pub(crate) struct Voice(Mutex<Vec<String>>);

#[async_trait]
impl speech::Synthesizer for Voice {
    async fn synthesize_in(&self, text: &str, _: Option<&str>) -> speech::Result<Audio> {
        self.0.lock().unwrap().push(text.into());
        Ok(Audio { samples: vec![0.5; RATE.hz() as usize], rate: RATE })
    }
}

struct Agent;

#[async_trait]
impl AgentBackend for Agent {
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        PROMPTS.with(|prompts| prompts.lock().unwrap().push(prompt.full_text().into()));
        let work = async {
            match prompt.text.as_str() {
                "fail" => {
                    return Err(BackendError::RateLimited {
                        message: "429".into(),
                        retry_after: None,
                    });
                }
                verb @ ("edit" | "make") => {
                    let action = match verb {
                        "edit" => {
                            Action::Edit { paths: vec!["main.rs".into()], diff: String::new() }
                        }
                        _ => Action::Command { command: verb.into() },
                    };
                    turn.text(format!("{:?}.", turn.ask(action).await)).await;
                }
                "dawdle" => {
                    sleep(Duration::from_secs(3)).await;
                    turn.text("Fine.").await;
                }
                "thai" => turn.text("ตกลงจะลบไฟล์นี้ใช่ไหม ແມ່ນບໍ?").await,
                "ponder" => sleep(Duration::from_secs(60)).await,
                "story" => {
                    for line in 0..10 {
                        turn.text(format!("Line {line} is **here**. ")).await;
                        sleep(Duration::from_millis(500)).await;
                    }
                }
                _ => turn.text("Fine.").await,
            }
            Ok(StopReason::Finished)
        };
        turn.unless_cancelled(work).await.unwrap_or(Ok(StopReason::Cancelled))
    }

    async fn discard_turn(&mut self) -> Result<()> {
        PROMPTS.with(|prompts| prompts.lock().unwrap().push(DISCARD.into()));
        Ok(())
    }
}

/// Plays `script` into a call, and waits for its end.
pub(crate) async fn call(script: &[Sound]) -> Record {
    call_with(script, |call, _| call).await
}

pub(crate) async fn call_with(
    script: &[Sound],
    prepare: impl FnOnce(Call, &SpeakerAgent) -> Call,
) -> Record {
    call_on(Capability::TOOLLESS, None, script, prepare).await
}

/// In a session that has chosen the Realtime engine.
pub(crate) async fn realtime_call(
    script: &[Sound],
    prepare: impl FnOnce(Call, &SpeakerAgent) -> Call,
) -> Record {
    call_on(Capability::TOOLLESS, Some(Engine::Realtime), script, prepare).await
}

/// With an agent that can take a turn back, and so is asked on a guess.
pub(crate) async fn hasty_call(script: &[Sound]) -> Record {
    use Capability::{Approvals, ConfinedReads, Discard, ReadOnly};
    call_on(&[Approvals, ReadOnly, ConfinedReads, Discard], None, script, |call, _| call).await
}

/// A voice session with the scripted agent.
pub(crate) async fn pick_up(
    state: &Path,
    capabilities: &'static [Capability],
    engine: Option<Engine>,
) -> SpeakerAgent {
    let info =
        BackendInfo::new("agent", "", |_| Ok(Box::new(Agent))).with_capabilities(capabilities);
    let store = Store::open(state).await.unwrap();
    let board = Switchboard::new(Registry::new([info]).unwrap(), store, Default::default());
    let choices = SessionSettings {
        backend: Some(info.id.into()),
        mode: Some(Mode::Voice),
        engine,
        ..Default::default()
    };
    board.pickup(None, choices).await.unwrap().0
}

async fn call_on(
    capabilities: &'static [Capability],
    engine: Option<Engine>,
    script: &[Sound],
    prepare: impl FnOnce(Call, &SpeakerAgent) -> Call,
) -> Record {
    let state = tempfile::tempdir().unwrap();
    let agent = pick_up(state.path(), capabilities, engine).await;

    let (capture, mut microphone) = Capture::new(RATE, RATE);
    let (playback, mut loudspeaker) = Playback::new(RATE);
    let sound = script.iter().flat_map(|sound| match sound {
        Sound::Say(word) => repeat_n(level(word), 500 * SAMPLES_PER_MS),
        Sound::Wait(ms) => repeat_n(0.0, ms * SAMPLES_PER_MS),
    });
    let sound: Vec<_> = sound.collect();
    tokio::spawn(async move {
        for frame in sound.chunks(RATE.samples_in(FRAME)) {
            sleep(FRAME).await;
            microphone.push(frame);
        }
        microphone.finish();
    });

    let voice = Arc::new(Voice::default());
    let (events, mut received) = mpsc::channel(1000);
    let call = prepare(Call::new(agent.clone(), Arc::new(Ears), voice.clone()), &agent)
        .with_gate(SpeechGate::new(Ears, GateOptions::default()))
        .run(Line { capture, playback, hangup: Hangup::default() }, events, std::future::pending());
    let mut heard = 0;
    tokio::select! {
        outcome = call => outcome.unwrap(),
        () = async {
            loop {
                heard += loudspeaker.render(&mut vec![0.0; RATE.samples_in(FRAME)], Duration::ZERO);
                sleep(FRAME).await;
            }
        } => {}
    }

    let mut record = Record { heard_ms: heard / SAMPLES_PER_MS, ..Record::default() };
    record.prompts = PROMPTS.with(|prompts| std::mem::take(&mut *prompts.lock().unwrap()));
    record.synthesized = voice.0.lock().unwrap().clone();
    received.recv_many(&mut record.events, usize::MAX).await;
    record
}
