//! `/voice`.

use std::sync::Arc;

use anyhow::{Context, Result};
use papercup_agent::{AgentError, Args, Command, CommandSpec, Desk, Engine, Output, ParamKind};
use papercup_audio::device;
use papercup_backend::{Mode, async_trait};
use papercup_call::CallHandle;

use super::Phone;
use crate::{
    call_choices::{self, CallChoices},
    screen::{refusal, ui::Kind},
    settings::OPENAI_KEY,
};

const ACTIONS: &[&str] = &["start", "stop", "talk", "mute", "unmute", "status", "settings"];

pub(super) struct Voice {
    spec: CommandSpec,
    phone: Arc<Phone>,
}

impl Voice {
    pub(super) fn new(phone: Arc<Phone>) -> Self {
        let spec = CommandSpec::new("voice", "Turn this chat into a call, or back").optional(
            "action",
            "What to do instead",
            ParamKind::Choice(ACTIONS),
        );
        Self { spec, phone }
    }

    async fn start(&self, desk: &Desk) -> Result<String> {
        if self.phone.call().is_some() {
            return Ok("The call is already on.".into());
        }
        self.set_mode(desk, Mode::Voice).await?;
        if let Err(error) = self.phone.start(&desk.agent()?).await {
            self.set_mode(desk, Mode::Text).await?;
            return Err(error);
        }
        Ok(format!("In a call. Permissions: {}", desk.agent()?.status().permission_mode))
    }

    async fn stop(&self, desk: &Desk) -> Result<String> {
        let was_answering =
            self.phone.call().is_some() && desk.agent()?.status().unfinished_turns > 0;
        self.phone.stop().await;
        if was_answering {
            self.phone
                .outbox
                .line(Kind::Note, "the turn that was running has been cancelled")
                .await;
        }
        self.set_mode(desk, Mode::Text).await?;
        Ok(format!("In a chat. Permissions: {}", desk.agent()?.status().permission_mode))
    }

    async fn set_mode(&self, desk: &Desk, mode: Mode) -> Result<()> {
        if desk.agent()?.status().mode != mode {
            for notice in desk.change(move |settings| settings.mode = Some(mode)).await? {
                self.phone.outbox.line(Kind::Note, notice).await;
            }
        }
        Ok(())
    }

    fn call(&self) -> Result<CallHandle> {
        self.phone.call().context("there is no call; start one with /voice")
    }

    fn mute(&self, muted: bool) -> Result<String> {
        self.call()?.set_muted(muted);
        Ok(format!("Microphone: {}", if muted { "muted" } else { "on" }))
    }

    fn talk(&self) -> Result<String> {
        let call = self.call()?;
        call.set_talking(!call.is_talking());
        Ok(if call.is_talking() { "Talk now; /voice talk sends it." } else { "Microphone: muted" }
            .into())
    }

    /// Of the call, or else of the next one.
    async fn status(&self, desk: &Desk) -> Result<String> {
        let phone = &self.phone;
        let (state, engine, choices, devices, echo_control) =
            match phone.with_live(|live| (live.handle.is_muted(), live.wiring.clone())) {
                Some((muted, it)) => {
                    let state = if muted { "on, muted" } else { "on" };
                    (state, it.engine, it.choices, it.devices, it.echo_control.to_string())
                }
                None => {
                    let choices = CallChoices::load(desk.switchboard().store()).await?;
                    let devices = choices.devices(phone.flags.headset).await?;
                    let engine = desk.agent()?.session().settings.engine.unwrap_or_default();
                    ("off", engine, choices, devices, "settled when a call starts".into())
                }
            };
        let calls = choices.voices(&phone.calls, &phone.settings);
        let credential = match (engine, phone.settings.origin(&OPENAI_KEY)) {
            (Engine::Realtime, Some(origin)) => format!("{}, from {origin}", OPENAI_KEY.name),
            (Engine::Realtime, None) => format!("{} is not set", OPENAI_KEY.name),
            _ => "none needed".into(),
        };
        let (voice, model) = calls.voice_and_model(engine);
        let listed = device::list().await?;
        let microphone = call_choices::name_of(&listed.microphones, devices.microphone.as_deref());
        let loudspeaker =
            call_choices::name_of(&listed.loudspeakers, devices.loudspeaker.as_deref());
        Ok(format!(
            "Call: {state}\nEngine: {engine}\nVoice: {voice}\nModel: {model}\nCredential: {credential}\n\
             Microphone: {microphone}\nLoudspeaker: {loudspeaker}\nEcho: {echo_control}"
        ))
    }
}

#[async_trait]
impl Command for Voice {
    fn spec(&self) -> &CommandSpec {
        &self.spec
    }

    async fn run(&self, desk: &Desk, args: &Args) -> Result<Output, AgentError> {
        let toggle = if self.phone.call().is_some() { "stop" } else { "start" };
        let text = match args.text("action").unwrap_or(toggle).to_ascii_lowercase().as_str() {
            "start" => self.start(desk).await,
            "stop" => self.stop(desk).await,
            "talk" => self.talk(),
            "mute" => self.mute(true),
            "unmute" => self.mute(false),
            "settings" => self.phone.edit_settings(desk).await,
            _ => self.status(desk).await,
        };
        text.map(Output::from).map_err(refusal)
    }
}
